/* Gives the time before a thread's event to whoever used it. */
#pragma once

#include "profile/builder/state.h"

/* Of the recorder's cost: how many events' worth may stay owed, and the most thousandths of an
 * interval that it may be. An empty event costs more than one that overlaps with real work. */
#define MOST_OWED_EVENTS 3
#define LARGEST_OWN_SHARE 600
/* An undeferred task can be little more than a call, so recording is most of its time. */
#define LARGEST_CALL_SHARE 850

/* `ready_ns` is when the event became possible. */
void parspan_interval_charge(ParspanBuilder *builder, Stream *stream, uint64_t ready_ns);
/* For an event of an unknown kind: its interval is charged with the next. */
void parspan_interval_skip(ParspanBuilder *builder, Stream *stream);

/* Gives a running task its time, and its share of the counts that cover `whole_ns`. */
static inline void parspan_interval_charge_work(ParspanBuilder *builder, Stream *stream,
                                                const Interval *interval, uint64_t whole_ns) {
  if (G_UNLIKELY(stream->event.counts.at))
    parspan_counts_take(builder, stream, interval, whole_ns);
  if (G_UNLIKELY(builder->part->clock == PARSPAN_CLOCK_CYCLES))
    parspan_counts_take_cycles(builder, stream, interval);
  parspan_task_charge(builder, stream, interval);
}

static inline bool is_mpi(const ParspanBuilder *builder, uint32_t site) {
  return builder->sites->at[site].kind == PARSPAN_SITE_MPI;
}

/* The end of an undeferred task, and its wait for children like it, cost what its start does. */
static inline ParspanEventCost own_cost_of(const ParspanBuilder *builder, const Stream *stream) {
  const ParspanEventCost *costs = builder->part->costs.of;
  uint8_t tag = stream->event.tag;
  if (stream->top && stream->top->is_call &&
      (tag == PARSPAN_EVENT_END || tag == PARSPAN_EVENT_WAIT || tag == PARSPAN_EVENT_JOIN_CHILDREN))
    tag = PARSPAN_EVENT_CALL;
  tag = costs[tag].ps ? tag : 0;
  uint32_t largest = tag == PARSPAN_EVENT_CALL ? LARGEST_CALL_SHARE : LARGEST_OWN_SHARE;
  return (ParspanEventCost){.ps = costs[tag].ps, .share = MIN(costs[tag].share, largest)};
}

/* An event's cost lies on both sides of its clock reading, so what one interval cannot give, the
 * next few do. None gives a larger share than empty events did in the probe, since the machine may
 * have been slower then. An event that took no time did not read the clock. */
static inline uint64_t parspan_interval_take_own_cost(ParspanBuilder *builder, Stream *stream,
                                                      Interval *interval) {
  if (!interval->wall_ns)
    return 0;
  ParspanEventCost cost = own_cost_of(builder, stream);
  stream->owed_ps = MIN(stream->owed_ps, (uint64_t)MOST_OWED_EVENTS * cost.ps) + cost.ps;
  uint64_t most_ps = MIN(interval->cost_ns, UINT32_MAX) * cost.share;
  uint64_t own_ns = MIN(stream->owed_ps, most_ps) / 1000;
  stream->owed_ps -= own_ns * 1000;
  interval->cost_ns -= own_ns;
  builder->graph->totals.paused_ns += own_ns;
  return own_ns;
}

/* A flow graph has a dozen of these for each task. The same task runs on after them, so a watched
 * run takes their intervals together with the next. */
static inline bool goes_unwatched(const Stream *stream) {
  uint8_t tag = stream->event.tag;
  return (tag == PARSPAN_EVENT_FOLLOW || tag == PARSPAN_EVENT_PASS || tag == PARSPAN_EVENT_DOUBT ||
          tag == PARSPAN_EVENT_BEGIN_TURN || tag == PARSPAN_EVENT_END_TURN) &&
         stream->thread_account.is_running;
}

/* Most intervals are a running task's and nothing but time, or else are empty. Returns false for
 * any other. */
static inline bool parspan_interval_charge_plainly(ParspanBuilder *builder, Stream *stream) {
  const ParspanEvent *event = &stream->event;
  Task *task = stream->top;
  bool is_watched = builder->phase.is_watched;
  if (!builder->is_plain || !event->is_bare || (is_watched && !goes_unwatched(stream)) ||
      stream->skipped.wall_ns | stream->opaque_site | stream->mpi_site | stream->wants_lock ||
      event->tag == PARSPAN_EVENT_LOCK_WAIT || event->tag == PARSPAN_EVENT_LOCK_SPUN)
    return false;
  uint64_t ns = stream->event_ns - stream->now_ns;
  if (!task || task->state != TASK_RUNNING || (stream->event_ns > stream->cut_ns && task->extras) ||
      (event->tag == PARSPAN_EVENT_BEGIN_LAST && stream->fresh))
    return !ns;
  Interval interval = {.wall_ns = ns, .cost_ns = ns, .end_ns = stream->event_ns};
  task->ready_ns = stream->now_ns = stream->event_ns;
  if (is_watched) {
    stream->thread_account.passed_ns += ns;
    stream->thread_account.has_spawned = false;
  }
  parspan_interval_take_own_cost(builder, stream, &interval);
  parspan_task_charge(builder, stream, &interval);
  return true;
}
