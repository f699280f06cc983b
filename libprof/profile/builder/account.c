/* Keeps the idleness. Events come in the order of their times, and each says what its thread does
 * until its next, so two running sums give any interval its share of the idle threads. */
#include "profile/builder/team.h"

/* A longer gap is not the runtime's doing, unless it starts a team: a new thread may be put on the
 * CPU where libgomp spins for it. */
#define LONGEST_GAP_NS 2e6
#define BRIEF_NS 30000U

static void advance(Account *account, uint64_t now_ns) {
  if (now_ns <= account->now_ns)
    return;
  double ns = (double)(now_ns - account->now_ns);
  ParspanBlame step = {ns, ns * (account->running + account->locking)};
  account->now_ns = now_ns;
  if (account->running)
    parspan_blame_add(&account->sum, step, 1.0 / account->running);
  else if (account->is_inside)
    parspan_blame_add(&account->gap, step, 1);
}

static bool is_spawn(uint8_t tag) {
  return tag == PARSPAN_EVENT_SPAWN || tag == PARSPAN_EVENT_SPAWN_GROUP;
}

static bool comes_with_spawn(uint8_t tag) {
  return tag == PARSPAN_EVENT_DEPEND || tag == PARSPAN_EVENT_MARK || tag == PARSPAN_EVENT_MANAGE ||
         tag == PARSPAN_EVENT_RESUME || tag == PARSPAN_EVENT_TICK;
}

static void blame_code(const Stream *stream, ParspanSiteIdleness *site, ParspanBlame blame,
                       double share) {
  Member *member = parspan_task_member(stream->top);
  bool is_creating = stream->thread_account.has_spawned &&
                     (is_spawn(stream->event.tag) || stream->event.tag == PARSPAN_EVENT_MANAGE);
  bool is_brief = stream->event_ns - stream->thread_account.since_ns < BRIEF_NS;
  parspan_blame_add(is_creating ? &site->creating
                    : is_brief  ? &site->brief
                                : &site->running,
                    blame, share);
  if (!is_creating && !is_brief && member && member->node == stream->top->node)
    parspan_blame_add(&member->since_barrier, blame, share);
}

/* The blame since the thread's last event is divided as that time was spent. */
static void blame_task(ParspanBuilder *builder, Stream *stream, const Interval *interval) {
  ParspanIdleness *idleness = &builder->graph->totals.idleness;
  ParspanSiteIdleness *site = &facts_of_node(builder, stream->top->node)->idleness;
  ThreadAccount *thread_account = &stream->thread_account;
  ParspanBlame blame = builder->account.sum;
  parspan_blame_add(&blame, thread_account->mark, -1);
  double whole_ns =
      (double)MAX(stream->event_ns - thread_account->since_ns, MAX(interval->wall_ns, 1));
  uint64_t preempted_ns = interval->absent_ns - interval->blocked_ns;
  blame_code(stream, site, blame,
             (double)(interval->wall_ns - MIN(interval->absent_ns, interval->wall_ns)) / whole_ns);
  parspan_blame_add(&site->blocked, blame, (double)interval->blocked_ns / whole_ns);
  parspan_blame_add(&idleness->preempted, blame, (double)preempted_ns / whole_ns);
  if (interval->end_ns)
    parspan_blame_add(thread_account->was_held_up ? &idleness->preempted : &idleness->paused, blame,
                      MIN((double)thread_account->paused_ns / whole_ns, 1));
}

void parspan_account_lateness(ParspanBuilder *builder, const Stream *stream, uint64_t late_ns) {
  ParspanIdleness *idleness = &builder->graph->totals.idleness;
  double share = MIN((double)late_ns / MAX(builder->account.gap.elapsed_ns, 1), 1);
  if (stream->top && stream->top->is_thread && !stream->thread_account.takes_part)
    return;
  idleness->preempted_ns += late_ns;
  parspan_blame_add(&idleness->preempted, builder->account.gap, share);
  idleness->preempted.busy_ns += builder->account.gap.elapsed_ns * share;
  parspan_blame_add(&builder->account.gap, builder->account.gap, -share);
}

static uint32_t awaited_site(const ParspanBuilder *builder, const Stream *stream) {
  if (stream->event.tag != PARSPAN_EVENT_JOIN_THREAD)
    return stream->opaque_site;
  void *last = g_hash_table_lookup(builder->ended_threads, as_key(stream->event.operands[0]));
  return parspan_graph_site_of(builder->graph, GPOINTER_TO_UINT(last));
}

static void add_trace_entry(ParspanGraph *graph, const Stream *stream, const Interval *interval) {
  PARSPAN_VECTOR_PUSH(graph->trace_entries, stream->top->strand, stream->number,
                      interval->end_ns - MIN(interval->wall_ns, interval->end_ns),
                      interval->end_ns);
}

void parspan_account_interval(ParspanBuilder *builder, Stream *stream, const Interval *interval,
                              bool is_work) {
  Account *account = &builder->account;
  ParspanIdleness *idleness = &builder->graph->totals.idleness;
  ThreadAccount *thread_account = &stream->thread_account;
  advance(account, stream->event_ns);
  g_assert(stream->top || !is_work);
  if (is_work && builder->phase.is_timed && interval->wall_ns)
    add_trace_entry(builder->graph, stream, interval);
  if (thread_account->is_running && stream->top)
    blame_task(builder, stream, interval);
  if (is_work && thread_account->takes_part) {
    thread_account->work_ns += interval->cost_ns;
    idleness->busiest_ns = MAX(idleness->busiest_ns, thread_account->work_ns);
    idleness->preempted_ns += interval->absent_ns - interval->blocked_ns;
    facts_of_node(builder, stream->top->node)->idleness.blocked_ns += interval->blocked_ns;
  } else if (is_work) {
    idleness->outsiders_ns += interval->cost_ns;
  }
  uint32_t awaited = thread_account->takes_part ? awaited_site(builder, stream) : 0;
  if (awaited) {
    parspan_blame_add(&builder->graph->facts[awaited].idleness.gaps, account->gap, 1);
    account->gap = (ParspanBlame){0};
  }
}

static void note_structure(ParspanBuilder *builder, const Stream *stream) {
  uint8_t tag = stream->event.tag;
  const Task *task = stream->fresh ? stream->fresh : stream->top;
  ParspanSiteIdleness *site = &facts_of_node(builder, task->node)->idleness;
  Member *member = parspan_task_member(stream->top);
  site->is_ordered |= (tag == PARSPAN_EVENT_DEPEND && stream->fresh) || tag == PARSPAN_EVENT_AWAIT;
  if ((tag == PARSPAN_EVENT_PIECE || tag == PARSPAN_EVENT_SHARE) && !builder->graph->is_outside)
    site->parts += MIN(stream->event.operands[0], UINT32_MAX);
  if (member && tag == PARSPAN_EVENT_JOIN_BARRIER && !member->rank && !builder->graph->is_outside)
    site->barriers++;
  if (member && tag == PARSPAN_EVENT_EXPLICIT_BARRIER) {
    uint32_t region = builder->graph->nodes.at[member->node].site;
    ParspanSiteIdleness *barrier = &builder->graph->facts[site_operand(builder, stream)].idleness;
    parspan_blame_add(&builder->graph->facts[region].idleness.running, member->since_barrier, -1);
    parspan_blame_add(&barrier->running, member->since_barrier, 1);
    barrier->region = region;
  }
  if (member && (tag == PARSPAN_EVENT_EXPLICIT_BARRIER || tag == PARSPAN_EVENT_JOIN_BARRIER))
    member->since_barrier = (ParspanBlame){0};
}

static void close_gap(ParspanBuilder *builder, uint8_t tag) {
  Account *account = &builder->account;
  if (account->gap.elapsed_ns < LONGEST_GAP_NS || tag == PARSPAN_EVENT_ENTER_TEAM)
    parspan_blame_add(&builder->graph->facts[account->last_site].idleness.gaps, account->gap, 1);
  account->gap = (ParspanBlame){0};
}

/* Beside a runtime, the program's own threads are outsiders until they use it. */
static bool takes_part(const ParspanBuilder *builder, const Stream *stream) {
  const Task *task = stream->top;
  bool is_new = stream->event.tag == PARSPAN_EVENT_BEGIN || stream->event.tag == PARSPAN_EVENT_ROOT;
  return task->is_main || !task->is_thread || is_spawn(stream->event.tag) ||
         (is_new && !parspan_part_find_notice(builder->part, PARSPAN_NOTICE_RUNTIME));
}

void parspan_account_event(ParspanBuilder *builder, Stream *stream) {
  Account *account = &builder->account;
  ThreadAccount *thread_account = &stream->thread_account;
  const Task *task = stream->top;
  if (task)
    note_structure(builder, stream);
  if (task && !task->is_thread)
    account->last_site = builder->graph->nodes.at[task->node].site;
  thread_account->takes_part |= task && takes_part(builder, stream);
  bool is_active = task && task->state == TASK_RUNNING && thread_account->takes_part;
  account->running += (is_active && !stream->wants_lock) - thread_account->is_running;
  account->locking += (is_active && stream->wants_lock) - thread_account->is_locking;
  account->is_inside = !builder->graph->is_outside;
  thread_account->is_running = is_active && !stream->wants_lock;
  thread_account->is_locking = is_active && stream->wants_lock;
  if (!comes_with_spawn(stream->event.tag))
    thread_account->has_spawned = is_spawn(stream->event.tag);
  thread_account->mark = account->sum;
  thread_account->since_ns = stream->event_ns;
  thread_account->paused_ns = stream->now_ns - stream->event_ns;
  ParspanIdleness *idleness = &builder->graph->totals.idleness;
  thread_account->was_held_up = stream->held_up_ns;
  idleness->preempted_ns += thread_account->is_running ? stream->held_up_ns : 0;
  stream->held_up_ns = 0;
  idleness->most_running = MAX(idleness->most_running, account->running + account->locking);
  if (thread_account->is_running && account->gap.elapsed_ns > 0)
    close_gap(builder, stream->event.tag);
}
