/* Applies one event: gives the time before it to whoever used it, then calls its handler. */
#include "profile/builder/state.h"

/* A thread that takes longer than this to notice work was spinning, or barred from taking it. */
#define LONGEST_OVERHEAD_NS 20000
#define LONGEST_PAUSE_NS 300000
/* Of the recorder's cost: how many events' worth may stay owed, and the most thousandths of an
 * interval that it may be. An empty event costs more than one that overlaps with real work. */
#define MOST_OWED_EVENTS 3
#define LARGEST_OWN_SHARE 600
/* Less than this between two calls to MPI is a loop that polls, and the recorder's own cost. */
#define LONGEST_POLL_GAP_NS 250

static void on_nothing(ParspanBuilder *builder, Stream *stream) {}

static void on_wait(ParspanBuilder *builder, Stream *stream) {
  stream->top->state = TASK_WAITING;
}

static void on_manage(ParspanBuilder *builder, Stream *stream) {
  stream->top->state = TASK_MANAGING;
}

static bool is_mpi(const ParspanBuilder *builder, uint32_t site) {
  return builder->sites->at[site].kind == PARSPAN_SITE_MPI;
}

static void on_opaque_wait(ParspanBuilder *builder, Stream *stream) {
  on_wait(builder, stream);
  stream->opaque_site = site_operand(builder, stream);
  builder->graph->facts[stream->opaque_site].waits += !builder->graph->is_outside;
  if (!stream->top->is_main && !is_mpi(builder, stream->opaque_site) &&
      !builder->graph->is_outside) /* the main thread's node gets its site only later */
    facts_of_node(builder, stream->top->node)->unmodelled = true;
}

typedef struct {
  EventFunc *apply;
  ReadyFunc *is_ready;
  bool needs_no_task;
} Handler;

static const Handler handlers[256] = {
    [PARSPAN_EVENT_TICK] = {on_nothing, NULL, true},
    [PARSPAN_EVENT_ROOT] = {parspan_on_root, NULL, true},
    [PARSPAN_EVENT_BEGIN_LAST] = {parspan_on_begin, parspan_begin_is_ready, true},
    [PARSPAN_EVENT_BEGIN_OWN] = {parspan_on_begin, parspan_begin_is_ready, true},
    [PARSPAN_EVENT_BEGIN] = {parspan_on_begin, parspan_begin_is_ready, true},
    [PARSPAN_EVENT_ENTER_TEAM] = {parspan_on_enter_team, parspan_enter_is_ready, true},
    [PARSPAN_EVENT_SPAWN] = {parspan_on_spawn},
    [PARSPAN_EVENT_CALL] = {parspan_on_spawn},
    [PARSPAN_EVENT_SPAWN_SIBLING] = {parspan_on_spawn_sibling},
    [PARSPAN_EVENT_SPAWN_THREAD] = {parspan_on_spawn_thread},
    [PARSPAN_EVENT_SPAWN_GROUP] = {parspan_on_spawn_group},
    [PARSPAN_EVENT_SPAWN_PART] = {parspan_on_spawn_part},
    [PARSPAN_EVENT_MARK] = {parspan_on_mark},
    [PARSPAN_EVENT_CONTINUE] = {parspan_on_continue, parspan_continue_is_ready, true},
    [PARSPAN_EVENT_SIGNAL] = {parspan_on_signal},
    [PARSPAN_EVENT_RECEIVE] = {parspan_on_receive, parspan_signal_is_ready},
    [PARSPAN_EVENT_ADOPT] = {parspan_on_adopt, parspan_signal_is_ready, true},
    [PARSPAN_EVENT_END] = {parspan_on_end},
    [PARSPAN_EVENT_SUSPEND] = {parspan_on_suspend},
    [PARSPAN_EVENT_DETACH] = {parspan_on_detach},
    [PARSPAN_EVENT_FULFIL] = {parspan_on_fulfil},
    [PARSPAN_EVENT_WAIT] = {on_wait},
    [PARSPAN_EVENT_MANAGE] = {on_manage},
    [PARSPAN_EVENT_OPAQUE_WAIT] = {on_opaque_wait},
    [PARSPAN_EVENT_RESUME] = {parspan_on_resume, parspan_resume_is_ready},
    [PARSPAN_EVENT_DEPEND] = {parspan_on_depend},
    [PARSPAN_EVENT_JOIN_CHILDREN] = {parspan_on_join_children, parspan_children_are_ready},
    [PARSPAN_EVENT_OPEN_SCOPE] = {parspan_on_open_scope},
    [PARSPAN_EVENT_JOIN_SCOPE] = {parspan_on_join_scope, parspan_scope_is_ready},
    [PARSPAN_EVENT_JOIN_THREAD] = {parspan_on_join_thread, parspan_thread_is_ready},
    [PARSPAN_EVENT_BATCH] = {parspan_on_batch},
    [PARSPAN_EVENT_END_BATCH] = {parspan_on_end_batch},
    [PARSPAN_EVENT_FORK] = {parspan_on_fork},
    [PARSPAN_EVENT_BARRIER] = {parspan_on_barrier},
    [PARSPAN_EVENT_EXPLICIT_BARRIER] = {parspan_on_barrier},
    [PARSPAN_EVENT_JOIN_BARRIER] = {parspan_on_join_barrier, parspan_barrier_is_ready},
    [PARSPAN_EVENT_LEAVE_TEAM] = {parspan_on_leave_team},
    [PARSPAN_EVENT_JOIN_TEAM] = {parspan_on_join_team, parspan_team_is_ready},
    [PARSPAN_EVENT_CONSTRUCT] = {parspan_on_construct},
    [PARSPAN_EVENT_SOLO] = {parspan_on_solo},
    [PARSPAN_EVENT_PIECE] = {parspan_on_piece},
    [PARSPAN_EVENT_SHARE] = {parspan_on_piece},
    [PARSPAN_EVENT_END_CONSTRUCT] = {parspan_on_end_construct},
    [PARSPAN_EVENT_POST] = {parspan_on_post},
    [PARSPAN_EVENT_AWAIT] = {parspan_on_await, parspan_await_is_ready},
    [PARSPAN_EVENT_LOCK_WAIT] = {on_nothing},
    [PARSPAN_EVENT_LOCK_SPUN] = {on_nothing},
    [PARSPAN_EVENT_LOCK] = {parspan_on_lock},
    [PARSPAN_EVENT_LOCK_SHARED] = {parspan_on_lock},
    [PARSPAN_EVENT_UNLOCK] = {parspan_on_unlock},
    [PARSPAN_EVENT_BEGIN_REGION] = {parspan_on_begin_region},
    [PARSPAN_EVENT_END_REGION] = {parspan_on_end_region},
    [PARSPAN_EVENT_RANK] = {parspan_on_rank, NULL, true},
};

/* Asking for CPU time is where the kernel notices that a time slice is over. Only getting a new
 * chunk takes long by itself. */
static void skip_pause(ParspanBuilder *builder, Stream *stream) {
  ParspanTotals *totals = &builder->graph->totals;
  uint64_t resume_ns = parspan_part_ticks_to_ns(builder->part, stream->event.resume_ticks);
  stream->now_ns = MAX(resume_ns, stream->event_ns);
  if (builder->has_phase && !parspan_phase_holds(builder, stream))
    return;
  uint64_t pause_ns = stream->now_ns - stream->event_ns;
  stream->held_up_ns = pause_ns > LONGEST_PAUSE_NS && !stream->begins_chunk ? pause_ns : 0;
  totals->preempted_ns += stream->held_up_ns;
  totals->paused_ns += pause_ns - stream->held_up_ns;
}

/* A clock record gives the CPU time since the one before. Any interval long enough to have been
 * off the CPU ends in one, so the whole shortfall belongs to the last interval. */
static Interval measure(ParspanBuilder *builder, Stream *stream) {
  const ParspanEvent *event = &stream->event;
  const ParspanPart *part = builder->part;
  Interval interval = {.wall_ns = stream->event_ns - stream->now_ns, .end_ns = stream->event_ns};
  stream->now_ns = stream->event_ns;
  if (G_UNLIKELY(event->resume_ticks != event->ticks))
    skip_pause(builder, stream);
  if (G_UNLIKELY(event->has_clock)) {
    uint64_t stretch_ns = stream->event_ns - stream->asked_ns;
    uint64_t absent_ns = stretch_ns > event->cpu_ns ? stretch_ns - event->cpu_ns : 0;
    interval.absent_ns = MIN(absent_ns, interval.wall_ns);
    interval.blocked_ns = MIN(event->blocked_ns, interval.absent_ns);
    stream->asked_ticks = event->resume_ticks;
    stream->asked_ns = stream->now_ns;
  }
  interval.cost_ns =
      interval.wall_ns - (part->clock == PARSPAN_CLOCK_WALL ? 0 : interval.absent_ns);
  if (G_UNLIKELY(part->clock == PARSPAN_CLOCK_CYCLES)) {
    double counted_ns = (double)(event->cycles_plus_one - 1) * part->ns_per_cycle;
    if (event->cycles_plus_one && part->ns_per_cycle > 0 && counted_ns < (double)INT64_MAX)
      interval.cost_ns = (uint64_t)counted_ns;
    else if (stream->top && stream->top->state == TASK_RUNNING)
      builder->graph->totals.uncounted_ns += interval.cost_ns;
  }
  return interval;
}

static void add_interval(Interval *sum, Interval more) {
  sum->wall_ns += more.wall_ns;
  sum->cost_ns += more.cost_ns;
  sum->absent_ns += more.absent_ns;
  sum->blocked_ns += more.blocked_ns;
}

/* A wait is idle until what it waited for is there, and the runtime's overhead from then on. */
static void charge_wait(ParspanTotals *totals, const Stream *stream, const Interval *interval,
                        uint64_t ready_ns) {
  uint64_t late_ns = stream->event_ns > ready_ns ? stream->event_ns - ready_ns : 0;
  uint64_t overhead_ns = interval->cost_ns;
  if (late_ns < interval->wall_ns)
    overhead_ns = (uint64_t)((double)overhead_ns * (double)late_ns / (double)interval->wall_ns);
  if (ready_ns)
    overhead_ns = MIN(overhead_ns, LONGEST_OVERHEAD_NS);
  totals->overhead_ns += overhead_ns;
  totals->idle_ns += interval->wall_ns - MIN(overhead_ns, interval->wall_ns);
}

static void take_out_spinning(ParspanBuilder *builder, Stream *stream, Interval *interval) {
  const ParspanPart *part = builder->part;
  uint64_t spun_ns = parspan_part_ticks_to_ns(part, part->birth_ticks + stream->event.operands[0]);
  spun_ns = MIN(spun_ns, MIN(interval->cost_ns, interval->wall_ns));
  interval->cost_ns -= spun_ns;
  interval->wall_ns -= spun_ns;
  stream->lock_wait_ns += spun_ns;
  builder->graph->totals.lock_wait_ns += spun_ns;
}

/* An event's cost lies on both sides of its clock reading, so what one interval cannot give, the
 * next few do. None gives a larger share than empty events did in the probe, since the machine may
 * have been slower then. An event that took no time did not read the clock. */
static inline uint64_t take_out_own_cost(ParspanBuilder *builder, Stream *stream,
                                         Interval *interval) {
  const ParspanEventCost *costs = builder->part->costs.of;
  ParspanEventCost cost = costs[costs[stream->event.tag].ps ? stream->event.tag : 0];
  if (!interval->wall_ns)
    return 0;
  stream->owed_ps = MIN(stream->owed_ps, (uint64_t)MOST_OWED_EVENTS * cost.ps) + cost.ps;
  uint64_t most_ps = MIN(interval->cost_ns, UINT32_MAX) * MIN(cost.share, LARGEST_OWN_SHARE);
  uint64_t own_ns = MIN(stream->owed_ps, most_ps) / 1000;
  stream->owed_ps -= own_ns * 1000;
  interval->cost_ns -= own_ns;
  builder->graph->totals.paused_ns += own_ns;
  return own_ns;
}

/* How long a waiting thread was kept off its CPU after it could have gone on. When it leaves a
 * team, only its next wait's end tells since when that was: the join, or a worker's next region. */
static uint64_t lateness(Stream *stream, const Interval *interval, uint64_t ready_ns) {
  uint64_t absent_ns = interval->absent_ns - interval->blocked_ns;
  if (ready_ns == UINT64_MAX) {
    stream->seat.absent_ns += stream->event.tag == PARSPAN_EVENT_LEAVE_TEAM ? absent_ns : 0;
    return 0;
  }
  absent_ns += stream->seat.absent_ns;
  stream->seat.absent_ns = 0;
  return MIN(absent_ns, stream->event_ns - MIN(ready_ns, stream->event_ns));
}

static void watch(ParspanBuilder *builder, Stream *stream, const Interval *interval,
                  uint64_t ready_ns, bool is_work) {
  parspan_account_interval(builder, stream, interval, is_work);
  uint64_t late_ns = is_work ? 0 : lateness(stream, interval, ready_ns);
  if (is_work)
    stream->seat.absent_ns = 0;
  if (late_ns)
    parspan_account_lateness(builder, stream, late_ns);
  parspan_sensors_take(builder, stream, interval, is_work, late_ns);
}

static void find_poll_gap(ParspanBuilder *builder, Stream *stream, const Interval *interval) {
  if (stream->event.tag == PARSPAN_EVENT_OPAQUE_WAIT && interval->cost_ns < LONGEST_POLL_GAP_NS &&
      is_mpi(builder, site_operand(builder, stream)))
    stream->opaque_site = stream->mpi_site;
  stream->mpi_site = 0;
}

/* Returns whether the interval was MPI's, and so is charged to nothing else. */
static bool charge_opaque(ParspanBuilder *builder, Stream *stream, const Interval *interval) {
  uint32_t site = stream->opaque_site;
  builder->graph->facts[site].wait_ns += interval->wall_ns;
  stream->opaque_site = 0;
  stream->mpi_site = is_mpi(builder, site) && stream->event.tag == PARSPAN_EVENT_RESUME ? site : 0;
  return is_mpi(builder, site);
}

static void charge(ParspanBuilder *builder, Stream *stream, uint64_t ready_ns) {
  ParspanTotals *totals = &builder->graph->totals;
  Interval interval = measure(builder, stream);
  if (G_UNLIKELY(stream->skipped.wall_ns | stream->skipped.cost_ns)) {
    add_interval(&interval, stream->skipped);
    stream->skipped = (Interval){0};
  }
  uint64_t whole_ns = interval.wall_ns;
  if (G_UNLIKELY(builder->has_phase)) {
    parspan_phase_clip(builder, stream, &interval);
    builder->graph->is_outside = !parspan_phase_holds(builder, stream);
  }
  uint8_t tag = stream->event.tag;
  Task *task = stream->top;
  /* A LOCK_WAIT that no LOCK follows was a failed test, or a nested lock taken again. */
  bool waited =
      stream->wants_lock && (tag == PARSPAN_EVENT_LOCK || tag == PARSPAN_EVENT_LOCK_SHARED);
  if (G_UNLIKELY(tag == PARSPAN_EVENT_LOCK_SPUN))
    take_out_spinning(builder, stream, &interval);
  stream->wants_lock = tag == PARSPAN_EVENT_LOCK_WAIT || tag == PARSPAN_EVENT_LOCK_SPUN;
  if (G_UNLIKELY(stream->mpi_site))
    find_poll_gap(builder, stream, &interval);
  bool is_managing =
      task && (task->state == TASK_MANAGING || (tag == PARSPAN_EVENT_BEGIN_LAST && stream->fresh));
  if (G_UNLIKELY(builder->phase.is_watched))
    watch(builder, stream, &interval,
          waited        ? UINT64_MAX
          : is_managing ? 0
                        : ready_ns,
          !waited && task && task->state == TASK_RUNNING && !is_managing && !stream->opaque_site);
  if (G_UNLIKELY(stream->opaque_site) && charge_opaque(builder, stream, &interval))
    return;
  uint64_t own_ns =
      builder->part->costs.are_known ? take_out_own_cost(builder, stream, &interval) : 0;
  Interval wait = {interval.wall_ns - MIN(own_ns, interval.wall_ns), interval.cost_ns};
  if (waited) {
    totals->lock_wait_ns += wait.wall_ns;
    stream->lock_wait_ns += wait.wall_ns;
  } else if (!task || task->state == TASK_WAITING) {
    charge_wait(totals, stream, &wait, ready_ns);
  } else if (is_managing) {
    charge_wait(totals, stream, &wait, 0);
  } else {
    if (G_UNLIKELY(stream->event.counts.at))
      parspan_counts_take(builder, stream, &interval, whole_ns);
    parspan_task_charge(builder, stream, &interval);
    task->ready_ns = stream->event_ns;
  }
}

/* Most intervals are a running task's and nothing but time, or else are empty. Returns false for
 * any other. */
static inline bool charge_plainly(ParspanBuilder *builder, Stream *stream) {
  const ParspanEvent *event = &stream->event;
  Task *task = stream->top;
  if (!builder->is_plain || !event->is_bare ||
      stream->skipped.wall_ns | stream->opaque_site | stream->mpi_site | stream->wants_lock ||
      event->tag == PARSPAN_EVENT_LOCK_WAIT || event->tag == PARSPAN_EVENT_LOCK_SPUN)
    return false;
  uint64_t ns = stream->event_ns - stream->now_ns;
  if (!task || task->state != TASK_RUNNING ||
      (event->tag == PARSPAN_EVENT_BEGIN_LAST && stream->fresh))
    return !ns;
  Interval interval = {ns, ns, .end_ns = stream->event_ns};
  task->ready_ns = stream->now_ns = stream->event_ns;
  take_out_own_cost(builder, stream, &interval);
  parspan_task_charge(builder, stream, &interval);
  return true;
}

static bool issues_id(uint8_t tag) {
  return tag == PARSPAN_EVENT_SPAWN || tag == PARSPAN_EVENT_CALL ||
         tag == PARSPAN_EVENT_SPAWN_SIBLING || tag == PARSPAN_EVENT_SPAWN_THREAD ||
         tag == PARSPAN_EVENT_SPAWN_GROUP || tag == PARSPAN_EVENT_SPAWN_PART ||
         tag == PARSPAN_EVENT_SUSPEND || tag == PARSPAN_EVENT_FORK;
}

void parspan_stream_flush(ParspanBuilder *builder, Stream *stream) {
  if (stream->accesses.count)
    parspan_resolve_accesses(builder, stream);
  if (stream->fresh)
    parspan_publish_fresh(builder, stream);
}

__attribute__((noinline)) static void charge_and_apply(ParspanBuilder *builder, Stream *stream,
                                                       EventFunc *apply, uint64_t ready_ns) {
  const ParspanTotals *totals = &builder->graph->totals;
  ParspanTaskUsage before = {0, totals->overhead_ns, totals->lock_wait_ns};
  charge(builder, stream, ready_ns);
  if (apply)
    apply(builder, stream);
  else if (issues_id(stream->event.tag))
    issue_id(stream); /* a worker between tasks may start a thread from a destructor */
  if (G_UNLIKELY(builder->phase.is_watched))
    parspan_account_event(builder, stream);
  /* The runtime's time is that of the task which it starts or resumes. */
  ParspanTaskUsage used = {0, totals->overhead_ns - before.overhead_ns,
                           totals->lock_wait_ns - before.lock_wait_ns};
  if ((used.overhead_ns | used.lock_wait_ns) && stream->top)
    credit_usage(builder, stream->top, used);
}

bool parspan_event_apply(ParspanBuilder *builder, Stream *stream, bool overrule) {
  uint8_t tag = stream->event.tag;
  const Handler *handler = &handlers[tag];
  if (G_UNLIKELY(!handler->apply)) { /* it must not part a spawn from its dependences */
    builder->graph->totals.unknown_events++;
    add_interval(&stream->skipped, measure(builder, stream));
    return true;
  }
  if (G_UNLIKELY(stream->accesses.count) && tag != PARSPAN_EVENT_DEPEND)
    parspan_resolve_accesses(builder, stream);
  if (stream->fresh && tag != PARSPAN_EVENT_DEPEND && tag != PARSPAN_EVENT_MARK &&
      tag != PARSPAN_EVENT_BEGIN_LAST)
    parspan_publish_fresh(builder, stream);

  bool applies = stream->top || handler->needs_no_task;
  uint64_t ready_ns = applies && handler->is_ready ? 0 : UINT64_MAX;
  if (applies && handler->is_ready && !handler->is_ready(builder, stream, &ready_ns) && !overrule)
    return false;
  if (!applies || !charge_plainly(builder, stream)) {
    charge_and_apply(builder, stream, applies ? handler->apply : NULL, ready_ns);
    return true;
  }
  handler->apply(builder, stream);
  /* The second half of a SPAWN_BEGUN has nothing to wait for, and took no time. */
  if (parspan_decoder_pay_begin(&stream->decoder, &stream->event))
    parspan_on_begin(builder, stream);
  return true;
}
