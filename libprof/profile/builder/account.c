/* Keeps the ledger. Events come in the order of their times, and each says what its thread does
 * until its next, so two running sums give any interval its share of the idle threads. */
#include "profile/builder/team.h"

/* A longer gap is not the runtime's doing. */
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

static void blame_code(const Stream *stream, ParspanSiteLedger *site, ParspanBlame blame,
                       double share) {
  Member *member = parspan_task_member(stream->top);
  bool is_creating = stream->seat.has_spawned &&
                     (is_spawn(stream->event.tag) || stream->event.tag == PARSPAN_EVENT_MANAGE);
  bool is_brief = stream->event_ns - stream->seat.since_ns < BRIEF_NS;
  parspan_blame_add(is_creating ? &site->creating
                    : is_brief  ? &site->brief
                                : &site->running,
                    blame, share);
  if (!is_creating && !is_brief && member && member->node == stream->top->node)
    parspan_blame_add(&member->since_barrier, blame, share);
}

/* The blame since the thread's last event is divided as that time was spent. */
static void blame_task(ParspanBuilder *builder, Stream *stream, const Interval *interval) {
  ParspanLedger *ledger = &builder->graph->totals.ledger;
  ParspanSiteLedger *site = &facts_of_node(builder, stream->top->node)->ledger;
  Seat *seat = &stream->seat;
  ParspanBlame blame = builder->account.sum;
  parspan_blame_add(&blame, seat->mark, -1);
  double whole_ns = (double)MAX(stream->event_ns - seat->since_ns, MAX(interval->wall_ns, 1));
  uint64_t preempted_ns = interval->absent_ns - interval->blocked_ns;
  blame_code(stream, site, blame,
             (double)(interval->wall_ns - MIN(interval->absent_ns, interval->wall_ns)) / whole_ns);
  parspan_blame_add(&site->blocked, blame, (double)interval->blocked_ns / whole_ns);
  parspan_blame_add(&ledger->preempted, blame, (double)preempted_ns / whole_ns);
  if (interval->end_ns)
    parspan_blame_add(seat->was_held_up ? &ledger->preempted : &ledger->paused, blame,
                      MIN((double)seat->paused_ns / whole_ns, 1));
}

void parspan_account_lateness(ParspanBuilder *builder, const Stream *stream, uint64_t late_ns) {
  ParspanLedger *ledger = &builder->graph->totals.ledger;
  double share = MIN((double)late_ns / MAX(builder->account.gap.elapsed_ns, 1), 1);
  if (stream->top && stream->top->is_thread && !stream->seat.takes_part)
    return;
  ledger->preempted_ns += late_ns;
  parspan_blame_add(&ledger->preempted, builder->account.gap, share);
  ledger->preempted.busy_ns += builder->account.gap.elapsed_ns * share;
  parspan_blame_add(&builder->account.gap, builder->account.gap, -share);
}

static uint32_t awaited_site(const ParspanBuilder *builder, const Stream *stream) {
  if (stream->event.tag != PARSPAN_EVENT_JOIN_THREAD)
    return stream->opaque_site;
  void *last = g_hash_table_lookup(builder->ended_threads, as_key(stream->event.operands[0]));
  return parspan_graph_site_of(builder->graph, GPOINTER_TO_UINT(last));
}

void parspan_account_interval(ParspanBuilder *builder, Stream *stream, const Interval *interval,
                              bool is_work) {
  Account *account = &builder->account;
  ParspanLedger *ledger = &builder->graph->totals.ledger;
  Seat *seat = &stream->seat;
  advance(account, stream->event_ns);
  if (seat->is_running && stream->top)
    blame_task(builder, stream, interval);
  if (is_work && builder->phase.is_timed && interval->wall_ns)
    PARSPAN_VECTOR_PUSH(builder->graph->stints, stream->top->strand, stream->number,
                        interval->end_ns - MIN(interval->wall_ns, interval->end_ns),
                        interval->end_ns);
  if (is_work && seat->takes_part) {
    seat->work_ns += interval->cost_ns;
    ledger->busiest_ns = MAX(ledger->busiest_ns, seat->work_ns);
    ledger->preempted_ns += interval->absent_ns - interval->blocked_ns;
    facts_of_node(builder, stream->top->node)->ledger.blocked_ns += interval->blocked_ns;
  } else if (is_work) {
    ledger->outsiders_ns += interval->cost_ns;
  }
  uint32_t awaited = seat->takes_part ? awaited_site(builder, stream) : 0;
  if (awaited) {
    parspan_blame_add(&builder->graph->facts[awaited].ledger.gaps, account->gap, 1);
    account->gap = (ParspanBlame){0};
  }
}

static void note_structure(ParspanBuilder *builder, const Stream *stream) {
  uint8_t tag = stream->event.tag;
  const Task *task = stream->fresh ? stream->fresh : stream->top;
  ParspanSiteLedger *site = &facts_of_node(builder, task->node)->ledger;
  Member *member = parspan_task_member(stream->top);
  site->is_ordered |= (tag == PARSPAN_EVENT_DEPEND && stream->fresh) || tag == PARSPAN_EVENT_AWAIT;
  if ((tag == PARSPAN_EVENT_PIECE || tag == PARSPAN_EVENT_SHARE) && !builder->graph->is_outside)
    site->parts += MIN(stream->event.operands[0], UINT32_MAX);
  if (member && tag == PARSPAN_EVENT_JOIN_BARRIER && !member->rank && !builder->graph->is_outside)
    site->barriers++;
  if (member && tag == PARSPAN_EVENT_EXPLICIT_BARRIER) {
    uint32_t region = builder->graph->nodes.at[member->node].site;
    ParspanSiteLedger *barrier = &builder->graph->facts[site_operand(builder, stream)].ledger;
    parspan_blame_add(&builder->graph->facts[region].ledger.running, member->since_barrier, -1);
    parspan_blame_add(&barrier->running, member->since_barrier, 1);
    barrier->region = region;
  }
  if (member && (tag == PARSPAN_EVENT_EXPLICIT_BARRIER || tag == PARSPAN_EVENT_JOIN_BARRIER))
    member->since_barrier = (ParspanBlame){0};
}

static void close_gap(ParspanBuilder *builder) {
  Account *account = &builder->account;
  if (account->gap.elapsed_ns < LONGEST_GAP_NS)
    parspan_blame_add(&builder->graph->facts[account->last_site].ledger.gaps, account->gap, 1);
  account->gap = (ParspanBlame){0};
}

void parspan_account_event(ParspanBuilder *builder, Stream *stream) {
  Account *account = &builder->account;
  Seat *seat = &stream->seat;
  const Task *task = stream->top;
  if (task)
    note_structure(builder, stream);
  if (task && !task->is_thread)
    account->last_site = builder->graph->nodes.at[task->node].site;
  seat->takes_part |= task && (task->is_main || !task->is_thread || is_spawn(stream->event.tag));
  bool is_active = task && task->state == TASK_RUNNING && seat->takes_part;
  account->running += (is_active && !stream->wants_lock) - seat->is_running;
  account->locking += (is_active && stream->wants_lock) - seat->is_locking;
  account->is_inside = !builder->graph->is_outside;
  seat->is_running = is_active && !stream->wants_lock;
  seat->is_locking = is_active && stream->wants_lock;
  if (!comes_with_spawn(stream->event.tag))
    seat->has_spawned = is_spawn(stream->event.tag);
  seat->mark = account->sum;
  seat->since_ns = stream->event_ns;
  seat->paused_ns = stream->now_ns - stream->event_ns;
  ParspanLedger *ledger = &builder->graph->totals.ledger;
  seat->was_held_up = stream->held_up_ns;
  ledger->preempted_ns += seat->is_running ? stream->held_up_ns : 0;
  stream->held_up_ns = 0;
  ledger->most_running = MAX(ledger->most_running, account->running + account->locking);
  if (seat->is_running && account->gap.elapsed_ns > 0)
    close_gap(builder);
}
