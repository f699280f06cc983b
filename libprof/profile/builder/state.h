/* What the builder holds while it works: only what is live at its place in the run. */
#pragma once

#include "profile/builder/builder.h"
#include "profile/decoder.h"
#include "profile/heap.h"
#include "profile/legs/legs.h"
#include "profile/map.h"
#include "profile/numbers.h"
#include "profile/samples.h"

/* The locks, or joined groups, that a builder which folds always keeps. */
#define MOST_REMEMBERED 16384U

/* A set of tasks that something waits for, and the last strands of those that have ended. */
typedef struct Gate {
  uint32_t references;
  uint32_t pending;
  uint32_t first_cell;
  uint32_t last_cell;
  uint64_t ready_ns;  /* when the latest of them ended */
  uint64_t path_ns;   /* the longest of theirs */
  bool watched;       /* a stream may be asleep on it */
  bool abandoned;     /* its owner has ended, and will never wait */
  struct Gate *outer; /* of a scope: the one around it. Links the free list too. */
} Gate;

typedef struct {
  uint32_t strand;
  uint32_t next;
} Cell;

typedef enum {
  TASK_RUNNING,
  TASK_WAITING,
  TASK_MANAGING, /* the runtime is working for it */
} TaskState;

typedef struct Member Member;
typedef struct Team Team;

typedef struct {
  uint32_t node;  /* 0: none */
  uint64_t parts; /* in each task */
  bool is_serial;
} Batch;

typedef struct {
  uint32_t region;
  uint32_t outer_context;
  uint64_t depth;
} OpenRegion;

/* A task of a loop that a partitioner divides. Its strands are in gates, which a fold renumbers. */
typedef struct {
  Gate *start;  /* the strand that its pieces follow; NULL for any other task */
  Gate *pieces; /* their last strands */
  uint32_t leaf;
  bool has_ended;   /* its range, so that only a reduction's joins are left */
  uint64_t busy_ns; /* the task's, when its present piece or join began */
} RangeTask;

/* What a flow graph's message hands on to the tasks and messages that follow it. */
typedef struct {
  uint16_t marks;   /* a bit for each ParspanMark that makes its order doubtful */
  uint32_t limiter; /* that has admitted it, and has yet to count it out; or 0 */
  uint32_t site;    /* of the node that it was admitted to */
  uint64_t age_ns;  /* the longest path since then. A task has that less its `path_ns`. */
} Baggage;

/* What few tasks need. */
typedef struct {
  GPtrArray *awaited;   /* Gate: its dependences, until it begins or its wait ends */
  GPtrArray *announced; /* Gate: the groups of siblings that later ones may depend on */
  GArray *exclusive;    /* uint64_t: its mutexinoutset addresses */
  GHashTable *accesses; /* its children's dependences, by address */
  Gate *all_memory;     /* the latest child that depends on everything */

  uint64_t parts; /* above 1 while its strands stand for several independent parts */
  double peak;    /* the longest of those over their mean */
  GArray *estimate_notes;
  bool has_lost_estimate; /* a fold has taken some of those */

  Batch open_batch; /* the taskloop whose tasks it is creating */
  Batch own_batch;  /* the one that it belongs to */
  RangeTask range;
  Baggage baggage;
  uint64_t turn_path_ns; /* the task's `path_ns` when its turn in a node began */

  Member *member;
  Team *forked;
  bool has_joined; /* since a worksharing construct last looked */

  PARSPAN_VECTOR(OpenRegion) regions; /* that it has begun itself, each once */
  uint64_t phase_start_ns;
} Extras;

typedef struct Task {
  uint32_t strand; /* its latest; before it begins, the one that spawned it */
  uint32_t note;   /* that strand's note, counting from 1 */
  uint32_t node;   /* the owner of its strands now */
  uint32_t context;
  TaskState state;
  bool is_live; /* and not on the free list */
  bool started;
  bool is_call; /* the task below it on the thread goes on from its end */
  bool is_main; /* its strands are the program's serial code */
  bool is_thread;
  bool is_splitter;
  bool is_adopted; /* it began from a signal, and was never spawned */
  bool shares_parents_home;
  uint32_t open_scopes;
  uint64_t id;
  uint64_t ready_ns;  /* when it was spawned, or later when it last ran */
  uint64_t busy_ns;   /* its own cost and blocked time so far */
  uint64_t path_ns;   /* the same along the longest chain of its ancestors and joined children */
  uint64_t thread_id; /* a thread's first ID, by which it is joined */
  Gate *children;
  Gate *siblings; /* its parent's `children` */
  Gate *home;     /* the scope, barrier or group that joins it */
  Gate *scope;    /* the one that joins the tasks it spawns now */
  Extras *extras;
  struct Task *below; /* on its thread's stack. Links the free list too. */
} Task;

typedef struct {
  uint64_t address;
  ParspanDependence type;
} Access;

typedef struct {
  uint64_t address;
  uint32_t site;
  uint32_t depth;
  bool shared;
  const Task *holder; /* only compared */
  uint64_t path_ns;
} HeldLock;

/* The time between a thread's last event and this one. */
typedef struct {
  uint64_t wall_ns;
  uint64_t cost_ns;
  uint64_t absent_ns;
  uint64_t blocked_ns; /* part of `absent_ns` */
  uint64_t end_ns;
} Interval;

static inline uint64_t parspan_share_ns(uint64_t ns, double share) {
  return (uint64_t)((double)ns * share + 0.5);
}

typedef struct {
  uint64_t start_ns;
  uint64_t end_ns;
} Stretch;

/* What the idleness and the time bins know of a thread, since the last event that they were shown.
 */
typedef struct {
  bool takes_part;
  bool is_running;
  bool is_locking;
  bool has_spawned;
  bool was_held_up; /* in its pause */
  uint8_t last_tag;
  uint32_t lane; /* counting from 1 */
  uint64_t since_ns;
  uint64_t paused_ns;
  uint64_t passed_ns; /* its work up to the latest of the events that they were not shown */
  uint64_t work_ns;
  uint64_t best_speed_test;
  ParspanBlame mark;  /* the account's sum then */
  uint64_t absent_ns; /* off the CPU at the end of its last team, and not yet judged */
} ThreadAccount;

typedef struct {
  uint64_t now_ns;
  uint32_t running;
  uint32_t locking;
  uint32_t last_site; /* the latest that is not a thread's own code */
  bool is_inside;     /* the phase */
  ParspanBlame sum;   /* what a thread that had always run would have got */
  ParspanBlame gap;   /* since a thread last ran */
} Account;

/* A wait that no hand-over is known to have ended. */
typedef struct {
  uint32_t site;
  uint32_t waiter_site; /* or 0 */
  uint64_t wall_ns;
  const Task *task; /* only compared; NULL if there is no such wait */
  uint64_t busy_ns; /* the task's, when the wait ended */
} UnfollowedWait;

typedef struct Stream {
  ParspanHeapItem turn; /* first, so that the queue's item is the stream */
  uint64_t birth_ns;
  uint32_t number;
  ParspanDecoder decoder;
  ParspanEvent event; /* the next to apply, where `has_event` */
  bool has_event;
  bool wants_lock;
  bool begins_chunk;    /* its event does */
  bool was_awaited;     /* its fresh task was, when the builder last caught up */
  bool was_cancelled;   /* in the wait that its event ends */
  bool lacks_hand_over; /* its event did, when it was last tested */
  uint32_t mpi_site;    /* of the call that its last event returned from */
  uint32_t opaque_site; /* of the wait that it is in, if that is not a runtime's */
  uint32_t rank;
  uint32_t hold;               /* its latest in the graph, counting from 1 */
  const void *held_lock;       /* that hold's */
  const ParspanSample *sample; /* its next */
  const ParspanSample *samples_end;
  uint64_t cut_ns; /* an event after this may end a slice, or lie in a new leg */
  uint64_t event_ns;
  uint64_t now_ns;
  uint64_t asked_ns; /* the start of the stretch that the next clock record covers */
  uint64_t asked_ticks;
  uint64_t last_id;
  uint64_t held_up_ns;   /* the pause after its event, if it spent that waiting for a CPU */
  uint64_t owed_ps;      /* the recorder's cost that has yet to be taken out */
  uint64_t lock_wait_ns; /* for the next lock that it takes */
  double cycles_per_ns;  /* in the interval before its event; negative if they were not counted */
  Interval skipped;      /* before events of unknown kinds, to be charged with the next */
  Task *top;
  Task *fresh;               /* just spawned: its dependences may follow, or it may begin at once */
  const ParspanChunk *chunk; /* that is being decoded */
  GQueue chunks;
  PARSPAN_VECTOR(Access) accesses;
  PARSPAN_VECTOR(HeldLock) locks;
  struct Message *gathered; /* in a flow graph, or NULL */
  struct Stream *next_sleeper;
  uint64_t absent_ns; /* in the program's own code, so far */
  uint64_t blocked_ns;
  uint64_t joined_sleeper_ns; /* when the last thread ended whose sleep it had to wait for */
  UnfollowedWait unexplained; /* its latest, until it is known to matter */
  ThreadAccount thread_account;
  GArray *samples; /* ParspanSample: a copy, since plans move them */
  ParspanScout scout;
  ParspanLegPlan plan;
  uint32_t slice; /* that it is in, or the plan's count */
  bool has_begun_slice;
} Stream;

struct ParspanBuilder {
  const ParspanPart *part;
  const ParspanSites *sites;
  ParspanGraph *graph;
  uint64_t bytes_added;
  uint64_t bytes_read;
  GDestroyNotify release_chunk;

  uint64_t horizon_ns;
  Account account;
  GHashTable *candidates;     /* for sensors */
  ParspanLegPools *leg_pools; /* NULL if no sample shows what a team did */
  GHashTable *shapes;         /* 1 + their first knots in the graph, by GArray */

  ParspanPhase phase;
  bool has_phase;
  bool is_plain;                     /* it has no phase, no trace and no cycles */
  uint32_t open_phases;              /* tasks that have begun its region */
  PARSPAN_VECTOR(Stretch) stretches; /* of time in that region */

  GHashTable *streams;  /* by number */
  GHashTable *sleepers; /* Stream lists, by what they wait for */
  ParspanHeap queue;    /* of streams, by the time of the next event */
  uint64_t awaited_key; /* set by a test of readiness that fails */

  Task *recent[256];         /* most tasks begin so soon that they never reach `unbegun` */
  GHashTable *unbegun;       /* Task, by ID */
  GHashTable *detached;      /* Task whose body has ended, by ID */
  GHashTable *fulfilled;     /* strands that fulfilled an event early, by ID */
  GHashTable *ended_threads; /* last strands, by ID */
  GHashTable *teams;         /* Team that members have yet to enter, by ID */
  ParspanMap groups;         /* Gate, by token */
  struct Ranges *ranges;     /* NULL until a partitioner has divided a loop */
  struct Flow *flow;         /* NULL until a flow graph has run */
  GHashTable *signals;       /* that nothing has received yet, by key */
  GHashTable *watchers;      /* Stream, by thread ID: ended, and mostly asleep till then */
  struct Meeting *meetings;  /* by key; NULL until the first hand-over */
  GHashTable *locks;         /* totals, by address */
  GHashTable *contexts;      /* by their outer one and region */

  PARSPAN_VECTOR(Cell) cells; /* cell 0 ends a list */
  uint64_t epoch;             /* counts the points where the main thread has joined everything */
  uint64_t epoch_held_ns;     /* of the lock held longest since the last */
  uint64_t whole_strands;     /* that long intervals have filled since the last fold */
  uint32_t free_cell;
  Gate *free_gates;
  Task *free_tasks;
  GPtrArray *all_gates;
  GPtrArray *all_tasks;
  uint64_t folded_ns;    /* how far it had got at the last fold */
  uint32_t open_summary; /* the node that has the folded part of the main thread's serial code */
};

static inline void *as_key(uint64_t number) {
  return GSIZE_TO_POINTER(number);
}

static inline ParspanSiteFacts *facts_of_node(const ParspanBuilder *builder, uint32_t node) {
  return &builder->graph->facts[builder->graph->nodes.at[node].site];
}

static inline void credit_usage(ParspanBuilder *builder, const Task *task, ParspanTaskUsage usage) {
  parspan_usage_add(&facts_of_node(builder, task->node)->usage, usage);
  if (G_UNLIKELY(task->context))
    parspan_usage_add(&builder->graph->contexts.at[task->context].usage, usage);
}

/* `step` is 1, or -1 for a task that turns out to be the runtime's own. */
static inline void count_task(ParspanBuilder *builder, const Task *task, int64_t step) {
  uint64_t tasks = builder->graph->nodes.at[task->node].is_outside ? 0 : (uint64_t)step;
  builder->graph->totals.tasks += tasks;
  credit_usage(builder, task, (ParspanTaskUsage){.tasks = tasks});
}

static inline uint32_t site_operand(const ParspanBuilder *builder, const Stream *stream) {
  return parspan_sites_find(builder->sites, stream->event.operands[0]);
}

static inline uint64_t issue_id(Stream *stream) {
  return stream->last_id = (stream->last_id + PARSPAN_ID_STEP) & PARSPAN_ID_MASK;
}

/* A test of readiness gives false through this, or else true with `*ready_ns` set to when the
 * event became possible. It may be repeated. A handler must cope if it is overruled. */
static inline bool not_until(ParspanBuilder *builder, uint64_t key) {
  builder->awaited_key = key;
  return false;
}

typedef bool ReadyFunc(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns);
typedef void EventFunc(ParspanBuilder *builder, Stream *stream);

/* schedule.c */
static inline Stream *earliest_stream(const ParspanBuilder *builder) {
  return (Stream *)builder->queue.at[0];
}
void parspan_schedule_add(ParspanBuilder *builder, Stream *stream);
Stream *parspan_schedule_take(ParspanBuilder *builder);
void parspan_schedule_sleep(ParspanBuilder *builder, Stream *stream);
void parspan_schedule_wake(ParspanBuilder *builder, uint64_t key);
/* The sleeper with the earliest event, or NULL. */
Stream *parspan_schedule_take_sleeper(ParspanBuilder *builder);

/* events.c: decodes the stream's next event, if it has one. */
void parspan_stream_read(ParspanBuilder *builder, Stream *stream);
/* Applies events until one is not ready, or another stream is due, and returns how many. Under
 * `overrule`, the first is applied in any case. */
uint64_t parspan_stream_take_turn(ParspanBuilder *builder, Stream *stream, uint64_t budget,
                                  bool overrule);
/* Deals with what the last spawn or wait left open, when no more events will come. */
void parspan_stream_flush(ParspanBuilder *builder, Stream *stream);

/* gates.c. NULL stands for a gate with nothing in it. */
Gate *parspan_gate_new(ParspanBuilder *builder);
/* Ends a pending task and drops its reference. `strand` is 0 if it need not be joined here. */
void parspan_gate_arrive(ParspanBuilder *builder, Gate *gate, uint32_t strand, uint64_t now_ns);
void parspan_gate_add(ParspanBuilder *builder, Gate *gate, uint32_t strand);
bool parspan_gate_is_open(ParspanBuilder *builder, Gate *gate, uint64_t *ready_ns);
/* Joins the ended tasks to the newest strand, and forgets them. */
void parspan_gate_join(ParspanBuilder *builder, Gate *gate);
/* One strand that follows all the ended tasks, for a gate with several waiters. */
uint32_t parspan_gate_collapse(ParspanBuilder *builder, Gate *gate);
void parspan_gate_move(ParspanBuilder *builder, Gate *from, Gate *to);
void parspan_gate_clear(ParspanBuilder *builder, Gate *gate);
void parspan_gate_free(ParspanBuilder *builder, Gate *gate);

static inline Gate *parspan_gate_ref(Gate *gate) {
  if (gate)
    gate->references++;
  return gate;
}

static inline void parspan_gate_unref(ParspanBuilder *builder, Gate *gate) {
  if (gate && --gate->references == 0)
    parspan_gate_free(builder, gate);
}

/* Adds a pending task, and gives the reference that it is to hold. */
static inline Gate *parspan_gate_expect(Gate *gate) {
  if (gate)
    gate->pending++;
  return parspan_gate_ref(gate);
}

/* strands.c */
Task *parspan_task_new(ParspanBuilder *builder, uint32_t previous, uint32_t node);
void parspan_task_free(ParspanBuilder *builder, Task *task);
Extras *parspan_task_extras(Task *task);
/* Starts the task's next strand after `previous`, and sets it running. */
void parspan_task_continue(ParspanBuilder *builder, Task *task, uint32_t previous);
/* The same after its own last, for a strand that is about to get edges from elsewhere. */
void parspan_task_join(ParspanBuilder *builder, Task *task);
void parspan_task_charge_in_full(ParspanBuilder *builder, Stream *stream, const Interval *interval);
/* The node under which the task's children go. `site` ends a stretch of serial code. */
uint32_t parspan_task_branch(ParspanBuilder *builder, Task *task, uint32_t site);
/* From here the task's strands stand for `parts` equal parts; 0 if their number is unknown. */
void parspan_task_begin_parts(ParspanBuilder *builder, Task *task, uint64_t parts);
/* The longest of them takes `peak` times their mean. */
void parspan_task_skew_parts(ParspanBuilder *builder, Task *task, double peak);
/* Returns how many parts they turned out to stand for. */
uint64_t parspan_task_end_parts(ParspanBuilder *builder, Task *task);

/* A child that runs in its parent's place is one more stretch of each of the parent's parts. */
void parspan_task_lend_parts(ParspanBuilder *builder, const Task *parent, Task *child);
/* Starts the parent's next strand after such a child. */
void parspan_task_take_back(ParspanBuilder *builder, Task *parent, Task *child);

/* Charges the stream's running task. The copy lets the caller's interval stay in registers. */
static inline void parspan_task_charge(ParspanBuilder *builder, Stream *stream,
                                       const Interval *interval) {
  Task *task = stream->top;
  uint32_t *cost_ns = &builder->graph->strands.at[task->strand].cost_ns;
  if (G_UNLIKELY(
          interval->absent_ns || interval->cost_ns > UINT32_MAX - *cost_ns ||
          (stream->sample < stream->samples_end && stream->sample->time_ns <= interval->end_ns))) {
    Interval copy = *interval;
    parspan_task_charge_in_full(builder, stream, &copy);
    return;
  }
  *cost_ns += (uint32_t)interval->cost_ns;
  task->busy_ns += interval->cost_ns;
  task->path_ns += interval->cost_ns;
}

static inline void parspan_stream_push(Stream *stream, Task *task) {
  task->below = stream->top;
  stream->top = task;
}

static inline Task *parspan_stream_pop(Stream *stream) {
  Task *task = stream->top;
  stream->top = task->below;
  return task;
}

/* tasks.c */
ReadyFunc parspan_begin_is_ready, parspan_children_are_ready, parspan_scope_is_ready,
    parspan_thread_is_ready;
EventFunc parspan_on_root, parspan_on_spawn, parspan_on_spawn_sibling, parspan_on_spawn_thread,
    parspan_on_begin, parspan_on_suspend, parspan_on_end, parspan_on_detach, parspan_on_fulfil,
    parspan_on_join_children, parspan_on_open_scope, parspan_on_join_scope, parspan_on_join_thread,
    parspan_on_batch, parspan_on_end_batch, parspan_publish_fresh;
void parspan_tasks_file_recent(ParspanBuilder *builder);
Task *parspan_task_find_unbegun(ParspanBuilder *builder, uint64_t id);
/* Spawns from the stream's running task, and leaves the new one as its `fresh`. */
Task *parspan_task_spawn(ParspanBuilder *builder, Stream *stream, uint32_t node, bool is_call);
/* What a finished wait means for locks: it lengthens the task's holds, and may end a stretch. */
void parspan_task_count_wait(ParspanBuilder *builder, Task *task, const Gate *gate);

/* groups.c */
ReadyFunc parspan_continue_is_ready, parspan_signal_is_ready;
EventFunc parspan_on_spawn_group, parspan_on_spawn_part, parspan_on_mark, parspan_on_continue,
    parspan_on_signal, parspan_on_receive, parspan_on_adopt;
/* Of very many, those that have been joined, and had ended by `before_ns`, are not joined again. */
void parspan_groups_forget(ParspanBuilder *builder, uint64_t before_ns);
void parspan_groups_close(ParspanBuilder *builder);

/* hand-overs.c */
ReadyFunc parspan_hand_over_is_ready;
EventFunc parspan_on_hand_over, parspan_on_take_over;
/* For an opaque wait at `site`, which the stream's event ends. */
void parspan_hand_overs_end_wait(ParspanBuilder *builder, Stream *stream, uint32_t site,
                                 uint64_t wall_ns);
/* Counts the stream's unexplained wait, if its task has gone on to work or has left the stream. */
EventFunc parspan_hand_overs_settle;
/* Where no stream can go on, lets the earliest that lacks a hand-over do without. */
bool parspan_hand_overs_give_up(ParspanBuilder *builder);
/* Before a fold: drops most hand-overs, and adds the places of the others' strands to a set. */
void parspan_hand_overs_refer(ParspanBuilder *builder, GHashTable *strands);
void parspan_hand_overs_free(ParspanBuilder *builder);

/* watchers.c */
EventFunc parspan_watchers_note_end, parspan_watchers_join;

/* messages.c */
EventFunc parspan_on_outgoing, parspan_on_incoming, parspan_on_unmatched;

/* flow.c */
ReadyFunc parspan_follow_is_ready;
EventFunc parspan_on_follow, parspan_on_pass, parspan_on_doubt, parspan_on_admit,
    parspan_on_release, parspan_on_begin_turn, parspan_on_end_turn;
/* The node in the tree that a flow graph's next task goes under. */
uint32_t parspan_flow_branch(ParspanBuilder *builder, Task *sender, uint32_t site);
/* The stream's fresh task follows the message that it has gathered, and not its spawner. */
void parspan_flow_deliver(ParspanBuilder *builder, Stream *stream);
void parspan_flow_close(ParspanBuilder *builder);

/* ranges.c */
EventFunc parspan_on_range, parspan_on_range_calls, parspan_on_end_range;
void parspan_range_note_split(ParspanBuilder *builder, Task *parent, Task *child);
/* Call where one of a reduction's joins may have ended. */
void parspan_range_note_join(ParspanBuilder *builder, Task *task);
void parspan_range_end_task(ParspanBuilder *builder, Task *task);
/* For any group, once there are ranges. Its tasks end at `end`. Gives what its waiter follows. */
uint32_t parspan_range_end_loop(ParspanBuilder *builder, const Gate *group, uint32_t end);
/* Before a fold. The pieces of tasks that are still running stay whole. */
void parspan_ranges_settle(ParspanBuilder *builder);
void parspan_ranges_close(ParspanBuilder *builder);

/* dependences.c */
ReadyFunc parspan_resume_is_ready;
EventFunc parspan_on_depend, parspan_on_resume, parspan_resolve_accesses;
bool parspan_awaited_are_ready(ParspanBuilder *builder, const Task *task, uint64_t *ready_ns);
/* Starts the task's next strand after everything that it depends on. */
void parspan_join_awaited(ParspanBuilder *builder, Task *task);
void parspan_announce_end(ParspanBuilder *builder, Task *task, uint64_t now_ns);
/* After a wait for all its children, no later one need depend on them. */
void parspan_forget_accesses(ParspanBuilder *builder, Task *task);
void parspan_dependences_free(ParspanBuilder *builder, Task *task);

/* teams.c */
ReadyFunc parspan_enter_is_ready, parspan_barrier_is_ready, parspan_team_is_ready;
EventFunc parspan_on_fork, parspan_on_enter_team, parspan_on_barrier, parspan_on_join_barrier,
    parspan_on_leave_team, parspan_on_join_team, parspan_on_rank;
void parspan_team_unref(ParspanBuilder *builder, Team *team);
void parspan_member_free(ParspanBuilder *builder, Member *member);

/* constructs.c */
ReadyFunc parspan_await_is_ready;
EventFunc parspan_on_construct, parspan_on_solo, parspan_on_piece, parspan_on_end_construct,
    parspan_on_post, parspan_on_await, parspan_on_iterations;

/* slices.c */
void parspan_slices_read_ahead(ParspanBuilder *builder, Stream *stream, const ParspanChunk *chunk);
/* Charges a running task's interval that ends after `cut_ns`, and accounts for it. */
void parspan_slices_charge(ParspanBuilder *builder, Stream *stream, Interval interval,
                           uint64_t whole_ns);

/* regions.c */
EventFunc parspan_on_begin_region, parspan_on_end_region;
void parspan_regions_end_with_task(ParspanBuilder *builder, Task *task);

/* phase.c */
bool parspan_phase_holds(const ParspanBuilder *builder, const Stream *stream);
/* A thread with no task is in a region's phase while any task is. */
bool parspan_phase_has_task(const ParspanBuilder *builder, const Task *task);
/* Call before a task's own begin or end changes its context. */
void parspan_phase_cross(ParspanBuilder *builder, Task *task, uint32_t context, uint64_t now_ns);
void parspan_phase_clip(ParspanBuilder *builder, const Stream *stream, Interval *interval);
uint64_t parspan_phase_elapsed_ns(ParspanBuilder *builder, uint64_t run_ns);

/* hits.c */
void parspan_hits_start(ParspanBuilder *builder, Stream *stream);
void parspan_hits_add(Stream *stream, ParspanSample sample);
/* Gives the samples in `interval` to the running strand, and drops those before it. */
void parspan_hits_take(ParspanBuilder *builder, Stream *stream, const Interval *interval);
/* What samples show of a thread after its last event. */
Interval parspan_hits_tail(const Stream *stream);

/* counts.c: gives the event's counts to the running strand. `interval` may be only part of the
 * `whole_ns` that they cover, and then gets its share. */
void parspan_counts_take(ParspanBuilder *builder, const Stream *stream, const Interval *interval,
                         uint64_t whole_ns);
/* Likewise for its cycles, which go to the strand's site. */
void parspan_counts_take_cycles(ParspanBuilder *builder, const Stream *stream,
                                const Interval *interval);
/* For work that no event ends, and so no count covers. */
void parspan_counts_miss(ParspanBuilder *builder, const Interval *interval);

/* account.c and sensors.c, for a watched run. The interval is the one that ends at the stream's
 * event, which has yet to be applied. */
void parspan_account_interval(ParspanBuilder *builder, Stream *stream, const Interval *interval,
                              bool is_work);
/* The thread's wait was over this long before it had a CPU to go on with. */
void parspan_account_lateness(ParspanBuilder *builder, const Stream *stream, uint64_t late_ns);
void parspan_account_event(ParspanBuilder *builder, Stream *stream);
void parspan_sensors_take(ParspanBuilder *builder, Stream *stream, const Interval *interval,
                          bool is_work, uint64_t late_ns);

/* locks.c */
EventFunc parspan_on_lock, parspan_on_unlock, parspan_locks_close;
/* Of very many, those that were held less than most start again from nothing. No stream may have a
 * hold. */
void parspan_locks_forget(ParspanBuilder *builder);
/* For an event with a HOLDS record. The second comes after its task has been charged `busy_ns`. */
uint64_t parspan_locks_number_counted(const ParspanBuilder *builder, const Stream *stream);
void parspan_locks_take_counted(ParspanBuilder *builder, Stream *stream, uint64_t busy_ns);
/* Locks held after this cannot overlap with those held before. */
void parspan_locks_end_epoch(ParspanBuilder *builder);
/* A task that held the lock all its life. */
void parspan_lock_add_task(ParspanBuilder *builder, uint64_t address, uint32_t site,
                           const Task *task);
