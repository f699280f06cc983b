#include "profile/builder/intervals.h"

#include "profile/builder/team.h"

/* A thread that takes longer than this to notice work was spinning, or barred from taking it. */
#define LONGEST_OVERHEAD_NS 20000
#define LONGEST_PAUSE_NS 300000
/* Less than this between two calls to MPI is a loop that polls, and the recorder's own cost. */
#define LONGEST_POLL_GAP_NS 250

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
  if (G_UNLIKELY(part->clock == PARSPAN_CLOCK_CYCLES))
    stream->cycles_per_ns =
        event->cycles_plus_one ? parspan_ratio(event->cycles_plus_one - 1, interval.cost_ns) : -1;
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
  /* A team's first thread spins until the others have woken, and they may lack a CPU. */
  if (ready_ns || (stream->event.tag == PARSPAN_EVENT_ENTER_TEAM && stream->event.operands[1] > 1))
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

/* How long a waiting thread was kept off its CPU after it could have gone on. When it leaves a
 * team, only its next wait's end tells since when that was: the join, or a worker's next region. */
static uint64_t lateness(Stream *stream, const Interval *interval, uint64_t ready_ns) {
  uint64_t absent_ns = interval->absent_ns - interval->blocked_ns;
  if (ready_ns == UINT64_MAX) {
    stream->thread_account.absent_ns +=
        stream->event.tag == PARSPAN_EVENT_LEAVE_TEAM ? absent_ns : 0;
    return 0;
  }
  absent_ns += stream->thread_account.absent_ns;
  stream->thread_account.absent_ns = 0;
  return MIN(absent_ns, stream->event_ns - MIN(ready_ns, stream->event_ns));
}

static void watch(ParspanBuilder *builder, Stream *stream, Interval last, uint64_t ready_ns,
                  bool is_work, bool is_sliced) {
  const Interval *interval = &last;
  last.wall_ns += stream->thread_account.passed_ns;
  last.cost_ns += stream->thread_account.passed_ns;
  stream->thread_account.passed_ns = 0;
  if (!is_sliced)
    parspan_account_interval(builder, stream, interval, is_work);
  uint64_t late_ns = is_work ? 0 : lateness(stream, interval, ready_ns);
  if (is_work)
    stream->thread_account.absent_ns = 0;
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
  if (is_mpi(builder, site))
    builder->graph->facts[site].wait_ns += interval->wall_ns;
  else
    parspan_hand_overs_end_wait(builder, stream, site, interval->wall_ns);
  stream->opaque_site = 0;
  stream->mpi_site = is_mpi(builder, site) && stream->event.tag == PARSPAN_EVENT_RESUME ? site : 0;
  return is_mpi(builder, site);
}

static uint64_t take_counting_cost(ParspanBuilder *builder, const Stream *stream,
                                   Interval *interval) {
  ParspanEventCost cost = builder->part->costs.of[PARSPAN_RECORD_HOLDS];
  double ps = MIN((double)parspan_locks_number_counted(builder, stream) * cost.ps,
                  (double)interval->cost_ns * MIN(cost.share, LARGEST_OWN_SHARE));
  uint64_t own_ns = (uint64_t)(ps / 1000);
  interval->cost_ns -= own_ns;
  builder->graph->totals.paused_ns += own_ns;
  return own_ns;
}

/* A team of one has nobody to wait for. */
static bool is_leaving_alone(const Task *task, uint8_t tag) {
  const Member *member = task && tag == PARSPAN_EVENT_LEAVE_TEAM ? parspan_task_member(task) : NULL;
  return member && member->team->is_serial;
}

void parspan_interval_charge(ParspanBuilder *builder, Stream *stream, uint64_t ready_ns) {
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
  bool is_work =
      !waited && task && task->state == TASK_RUNNING && !is_managing && !stream->opaque_site;
  bool is_sliced = is_work && stream->event_ns > stream->cut_ns && task->extras && whole_ns;
  if (G_UNLIKELY(builder->phase.is_watched))
    watch(builder, stream, interval,
          waited        ? UINT64_MAX
          : is_managing ? 0
                        : ready_ns,
          is_work, is_sliced);
  if (G_UNLIKELY(stream->opaque_site) && charge_opaque(builder, stream, &interval))
    return;
  uint64_t own_ns = builder->part->costs.are_known
                        ? parspan_interval_take_own_cost(builder, stream, &interval)
                        : 0;
  if (G_UNLIKELY(stream->event.holds.at))
    own_ns += take_counting_cost(builder, stream, &interval);
  Interval wait = {.wall_ns = interval.wall_ns - MIN(own_ns, interval.wall_ns),
                   .cost_ns = interval.cost_ns};
  if (waited) {
    totals->lock_wait_ns += wait.wall_ns;
    stream->lock_wait_ns += wait.wall_ns;
  } else if (!task || task->state == TASK_WAITING) {
    charge_wait(totals, stream, &wait, is_leaving_alone(task, tag) ? 0 : ready_ns);
  } else if (is_managing) {
    charge_wait(totals, stream, &wait, 0);
  } else {
    if (is_sliced)
      parspan_slices_charge(builder, stream, interval, whole_ns);
    else
      parspan_interval_charge_work(builder, stream, &interval, whole_ns);
    task->ready_ns = stream->event_ns;
    stream->absent_ns += interval.absent_ns;
    stream->blocked_ns += interval.blocked_ns;
  }
}

void parspan_interval_skip(ParspanBuilder *builder, Stream *stream) {
  add_interval(&stream->skipped, measure(builder, stream));
}
