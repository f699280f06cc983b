/* Edges between threads that meet at condition variables, semaphores, barriers and futexes. */
#include "profile/builder/state.h"

#include "format/hand-overs.h"

/* What a fold keeps: hand-overs of all keys together, and keys that have not been used lately. */
#define MOST_KEPT 1024U
#define MOST_IDLE_KEYS 256U
/* Threads take over at about the same time, but not in the order of their numbers. */
#define KEPT_AFTER_TAKING 16U
/* A thread that does less than this after a wait has only looked, and found nothing. */
#define LONGEST_LOOK_NS 500000
/* In a running process, a hand-over that is this late is lost. */
#define LONGEST_DELAY_NS 1000000000

typedef struct {
  uint64_t number;
  uint64_t time_ns;
  uint32_t strand; /* it follows this hand-over and all earlier ones */
} HandOver;

typedef struct Meeting {
  uint64_t given; /* the highest numbers so far */
  uint64_t taken;
  PARSPAN_VECTOR(HandOver) kept;
  PARSPAN_VECTOR(uint32_t) givers; /* sites, to be marked once somebody follows them */
  const Stream *follower;          /* whose thread's own code already follows all of them */
  bool is_recent;                  /* used since the last fold */
} Meeting;

static Meeting *meeting_of(ParspanBuilder *builder, const Stream *stream) {
  if (!builder->meetings)
    builder->meetings = g_new0(Meeting, PARSPAN_HAND_OVER_KEYS);
  return &builder->meetings[stream->event.operands[0] % PARSPAN_HAND_OVER_KEYS];
}

static bool is_giving(const Stream *stream) {
  return stream->event.tag == PARSPAN_EVENT_HAND_OVER;
}

static uint64_t needed_number(const Stream *stream) {
  uint64_t operand = stream->event.operands[1];
  return is_giving(stream) ? MAX(operand, 1) - 1 : operand / PARSPAN_N_TAKINGS;
}

static ParspanTaking taking_of(const Stream *stream) {
  return (ParspanTaking)(stream->event.operands[1] % PARSPAN_N_TAKINGS);
}

/* The hand-over of that number, or a later one if a fold has dropped it, or NULL. */
static const HandOver *find_hand_over(const Meeting *meeting, uint64_t number) {
  if (!number || !meeting->kept.count)
    return NULL;
  uint32_t low = 0;
  for (uint32_t high = meeting->kept.count - 1; low < high;) {
    uint32_t middle = low + (high - low) / 2;
    if (meeting->kept.at[middle].number < number)
      low = middle + 1;
    else
      high = middle;
  }
  return &meeting->kept.at[low];
}

static uint64_t sleep_key(const Meeting *meeting, uint64_t number) {
  return (uintptr_t)meeting + (number << 48);
}

bool parspan_hand_over_is_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  const Meeting *meeting = meeting_of(builder, stream);
  uint64_t number = needed_number(stream);
  *ready_ns = UINT64_MAX;
  stream->lacks_hand_over = number > meeting->given;
  if (stream->lacks_hand_over)
    return not_until(builder, sleep_key(meeting, number));
  bool was_woken = !is_giving(stream) && taking_of(stream) == PARSPAN_TAKEN_AFTER_WAIT;
  const HandOver *cause = was_woken ? find_hand_over(meeting, number) : NULL;
  if (cause)
    *ready_ns = cause->time_ns;
  return true;
}

/* The main thread's node gets its site only later. */
static uint32_t site_of(const ParspanBuilder *builder, const Task *task) {
  bool has_site = !task->is_main && !builder->graph->is_outside;
  return has_site ? builder->graph->nodes.at[task->node].site : 0;
}

static void note_giver(Meeting *meeting, uint32_t site) {
  for (uint32_t i = 0; i < meeting->givers.count; i++)
    if (meeting->givers.at[i] == site)
      return;
  PARSPAN_VECTOR_PUSH(meeting->givers, site);
}

static bool follows_all(const Meeting *meeting, const Stream *stream) {
  return meeting->follower == stream && stream->top->is_thread;
}

/* Ends the task's strand, and gives one that follows both it and the earlier hand-overs. */
static uint32_t give_strand(ParspanBuilder *builder, Stream *stream, Meeting *meeting,
                            uint32_t earlier) {
  Task *task = stream->top;
  uint32_t strand = task->strand;
  bool is_enough = !earlier || follows_all(meeting, stream);
  if (!is_enough) {
    strand = parspan_graph_add_strand(builder->graph, 0, 0);
    parspan_graph_add_edge(builder->graph, earlier);
    parspan_graph_add_edge(builder->graph, task->strand);
  }
  meeting->follower = is_enough && task->is_thread ? stream : NULL;
  note_giver(meeting, site_of(builder, task));
  TaskState state = task->state; /* a signal handler may post during a wait */
  parspan_task_continue(builder, task, task->strand);
  task->state = state;
  return strand;
}

void parspan_on_hand_over(ParspanBuilder *builder, Stream *stream) {
  Meeting *meeting = meeting_of(builder, stream);
  const HandOver *latest = find_hand_over(meeting, meeting->given);
  uint32_t strand = latest ? latest->strand : 0;
  if (stream->top)
    strand = give_strand(builder, stream, meeting, strand);
  stream->lacks_hand_over = false;
  meeting->is_recent = true;
  meeting->given = MAX(meeting->given, stream->event.operands[1]);
  PARSPAN_VECTOR_PUSH(meeting->kept, meeting->given, stream->event_ns, strand);
  parspan_schedule_wake(builder, sleep_key(meeting, meeting->given));
}

static void mark(ParspanBuilder *builder, uint32_t site) {
  if (site)
    builder->graph->facts[site].marks |= 1U << PARSPAN_MARK_HANDED_OVER;
}

static void note_missing_edge(ParspanBuilder *builder, const Task *task) {
  if (task && site_of(builder, task))
    facts_of_node(builder, task->node)->unmodelled = true;
}

static void follow(ParspanBuilder *builder, Stream *stream, Meeting *meeting) {
  const HandOver *hand_over = find_hand_over(meeting, needed_number(stream));
  if (!hand_over || !hand_over->strand || follows_all(meeting, stream))
    return;
  parspan_task_join(builder, stream->top);
  parspan_graph_add_edge(builder->graph, hand_over->strand);
  if (hand_over->number == meeting->given && stream->top->is_thread)
    meeting->follower = stream;
  mark(builder, site_of(builder, stream->top));
  while (meeting->givers.count)
    mark(builder, meeting->givers.at[--meeting->givers.count]);
}

/* The runtimes' tasks that all feed one queue must not be put in a row for it. */
void parspan_on_take_over(ParspanBuilder *builder, Stream *stream) {
  Meeting *meeting = meeting_of(builder, stream);
  Task *task = stream->top;
  TaskState state = taking_of(stream) >= PARSPAN_TAKEN_AFTER_WAIT ? TASK_RUNNING : task->state;
  if (stream->lacks_hand_over)
    note_missing_edge(builder, task);
  if (taking_of(stream) != PARSPAN_TAKEN_PERHAPS || task->is_thread)
    follow(builder, stream, meeting);
  stream->lacks_hand_over = false;
  meeting->taken = MAX(meeting->taken, needed_number(stream));
  meeting->is_recent = true;
  task->state = state;
}

static void count_unfollowed(ParspanBuilder *builder, const UnfollowedWait *wait) {
  builder->graph->facts[wait->site].wait_ns += wait->wall_ns;
  if (wait->waiter_site)
    builder->graph->facts[wait->waiter_site].unmodelled = true;
}

void parspan_hand_overs_settle(ParspanBuilder *builder, Stream *stream) {
  UnfollowedWait *wait = &stream->unexplained;
  if (wait->task &&
      (wait->task != stream->top || stream->top->busy_ns - wait->busy_ns > LONGEST_LOOK_NS)) {
    count_unfollowed(builder, wait);
    *wait = (UnfollowedWait){0};
  }
}

/* A time-out or a spurious wake-up hides no edge if the thread only goes back to waiting. Nor does
 * a cancellation, after which the thread unlocks its mutex or ends. */
void parspan_hand_overs_end_wait(ParspanBuilder *builder, Stream *stream, uint32_t site,
                                 uint64_t wall_ns) {
  const Task *task = stream->top;
  UnfollowedWait wait = {.site = site,
                         .waiter_site = task ? site_of(builder, task) : 0,
                         .wall_ns = wall_ns,
                         .task = task,
                         .busy_ns = task ? task->busy_ns : 0};
  parspan_hand_overs_settle(builder, stream);
  uint8_t tag = stream->event.tag;
  stream->was_cancelled = tag == PARSPAN_EVENT_UNLOCK && task && task->is_thread;
  if (tag != PARSPAN_EVENT_TAKE_OVER && tag != PARSPAN_EVENT_END && !stream->was_cancelled)
    count_unfollowed(builder, &wait);
  else if (tag == PARSPAN_EVENT_TAKE_OVER && taking_of(stream) != PARSPAN_TAKEN_UNEXPLAINED)
    stream->unexplained = (UnfollowedWait){0};
  else if (stream->unexplained.task)
    stream->unexplained.wall_ns += wall_ns;
  else
    stream->unexplained = wait;
}

static bool sleeps_on_hand_over(ParspanBuilder *builder, const Stream *stream) {
  return stream->lacks_hand_over && needed_number(stream) > meeting_of(builder, stream)->given;
}

/* Takes the missing hand-overs as given, and wakes those who sleep on one of them. */
static void give_up(ParspanBuilder *builder, const Stream *first) {
  Meeting *meeting = meeting_of(builder, first);
  uint64_t given = meeting->given;
  meeting->given = needed_number(first);
  GHashTableIter streams;
  g_hash_table_iter_init(&streams, builder->streams);
  for (Stream *stream; g_hash_table_iter_next(&streams, NULL, (void **)&stream);) {
    if (!stream->lacks_hand_over || meeting_of(builder, stream) != meeting ||
        needed_number(stream) <= given || needed_number(stream) > meeting->given)
      continue;
    note_missing_edge(builder, stream->top);
    parspan_schedule_wake(builder, sleep_key(meeting, needed_number(stream)));
  }
}

bool parspan_hand_overs_give_up(ParspanBuilder *builder) {
  const Stream *first = NULL;
  GHashTableIter streams;
  g_hash_table_iter_init(&streams, builder->streams);
  for (Stream *stream;
       builder->meetings && g_hash_table_iter_next(&streams, NULL, (void **)&stream);)
    if (sleeps_on_hand_over(builder, stream) && (!first || stream->event_ns < first->event_ns))
      first = stream;
  if (!first || builder->queue.count > 0 ||
      (builder->horizon_ns < UINT64_MAX &&
       first->event_ns + LONGEST_DELAY_NS > builder->horizon_ns))
    return false;
  give_up(builder, first);
  return true;
}

/* Keeps the last, and at most `most` others at even steps. */
static void thin_out(Meeting *meeting, uint32_t most) {
  uint64_t oldest = meeting->taken - MIN(meeting->taken, KEPT_AFTER_TAKING);
  uint32_t first = (uint32_t)(find_hand_over(meeting, MAX(oldest, 1)) - meeting->kept.at);
  uint32_t last = meeting->kept.count - 1;
  uint32_t step = (last - first) / (most + 1) + 1;
  meeting->kept.count = 0;
  for (uint32_t i = first + (last - first) % step; i <= last; i += step)
    meeting->kept.at[meeting->kept.count++] = meeting->kept.at[i];
  meeting->kept.capacity = meeting->kept.count;
  meeting->kept.at = g_renew(HandOver, meeting->kept.at, meeting->kept.count);
}

void parspan_hand_overs_refer(ParspanBuilder *builder, GHashTable *strands) {
  uint32_t n_used = 0;
  for (uint32_t key = 0; builder->meetings && key < PARSPAN_HAND_OVER_KEYS; key++)
    n_used += builder->meetings[key].kept.count > 0;
  for (uint32_t key = 0; n_used && key < PARSPAN_HAND_OVER_KEYS; key++) {
    Meeting *meeting = &builder->meetings[key];
    if (meeting->kept.count)
      thin_out(meeting, MOST_KEPT / n_used);
    if (n_used > MOST_IDLE_KEYS && !meeting->is_recent)
      meeting->kept.count = 0;
    meeting->is_recent = false;
    for (uint32_t i = 0; i < meeting->kept.count; i++)
      g_hash_table_add(strands, &meeting->kept.at[i].strand);
  }
}

void parspan_hand_overs_free(ParspanBuilder *builder) {
  for (uint32_t key = 0; builder->meetings && key < PARSPAN_HAND_OVER_KEYS; key++) {
    g_free(builder->meetings[key].kept.at);
    g_free(builder->meetings[key].givers.at);
  }
  g_free(builder->meetings);
}
