/* Limits the graph to one phase of the run. What lies outside keeps its order, but costs nothing.
 */
#include "profile/builder/state.h"

#include <stdlib.h>

bool parspan_phase_holds(const ParspanBuilder *builder, const Stream *stream) {
  const ParspanPhase *phase = &builder->phase;
  return stream->now_ns >= phase->since_ns && stream->now_ns <= phase->until_ns &&
         parspan_phase_has_task(builder, stream->top);
}

bool parspan_phase_has_task(const ParspanBuilder *builder, const Task *task) {
  if (!builder->phase.region)
    return true;
  return task ? builder->graph->contexts.at[task->context].is_chosen : builder->open_phases > 0;
}

static void add_stretch(ParspanBuilder *builder, uint64_t start_ns, uint64_t end_ns) {
  Stretch *last =
      builder->stretches.count ? &builder->stretches.at[builder->stretches.count - 1] : NULL;
  if (last && start_ns <= last->end_ns && end_ns >= last->start_ns)
    *last = (Stretch){MIN(start_ns, last->start_ns), MAX(end_ns, last->end_ns)};
  else
    PARSPAN_VECTOR_PUSH(builder->stretches, start_ns, end_ns);
}

void parspan_phase_cross(ParspanBuilder *builder, Task *task, uint32_t context, uint64_t now_ns) {
  const ParspanContext *contexts = builder->graph->contexts.at;
  if (contexts[context].is_chosen == contexts[task->context].is_chosen)
    return;
  if (contexts[context].is_chosen) {
    builder->open_phases++;
    task->extras->phase_start_ns = now_ns;
  } else {
    builder->open_phases--;
    add_stretch(builder, task->extras->phase_start_ns, MAX(now_ns, task->extras->phase_start_ns));
  }
}

void parspan_phase_clip(ParspanBuilder *builder, const Stream *stream, Interval *interval) {
  const ParspanPhase *phase = &builder->phase;
  uint64_t end_ns = MIN(interval->end_ns, phase->until_ns);
  uint64_t start_ns =
      MAX(interval->end_ns - MIN(interval->wall_ns, interval->end_ns), phase->since_ns);
  bool is_inside = start_ns <= end_ns && parspan_phase_has_task(builder, stream->top);
  bool is_running = stream->top && stream->top->state == TASK_RUNNING;
  uint64_t cost_ns = interval->cost_ns;
  if (!is_inside) {
    *interval = (Interval){0};
  } else if (end_ns - start_ns < interval->wall_ns) {
    double share = (double)(end_ns - start_ns) / (double)interval->wall_ns;
    *interval = (Interval){.wall_ns = end_ns - start_ns,
                           .cost_ns = parspan_share_ns(cost_ns, share),
                           .absent_ns = parspan_share_ns(interval->absent_ns, share),
                           .blocked_ns = parspan_share_ns(interval->blocked_ns, share),
                           .end_ns = end_ns};
  }
  builder->graph->totals.outside_ns += is_running ? cost_ns - MIN(interval->cost_ns, cost_ns) : 0;
  if (phase->region && is_inside && is_running && !builder->open_phases)
    add_stretch(builder, start_ns, end_ns); /* a task that outlives the region it came from */
}

static int by_start(const void *a, const void *b) {
  uint64_t first = ((const Stretch *)a)->start_ns;
  uint64_t second = ((const Stretch *)b)->start_ns;
  return (first > second) - (first < second);
}

uint64_t parspan_phase_elapsed_ns(ParspanBuilder *builder, uint64_t run_ns) {
  if (!builder->phase.region)
    add_stretch(builder, 0, run_ns);
  if (builder->stretches.count)
    qsort(builder->stretches.at, builder->stretches.count, sizeof(Stretch), by_start);
  uint64_t elapsed_ns = 0;
  uint64_t reached_ns = builder->phase.since_ns;
  for (uint32_t i = 0; i < builder->stretches.count; i++) {
    uint64_t start_ns = MAX(builder->stretches.at[i].start_ns, reached_ns);
    uint64_t end_ns = MIN(builder->stretches.at[i].end_ns, builder->phase.until_ns);
    if (end_ns > start_ns) {
      elapsed_ns += end_ns - start_ns;
      reached_ns = end_ns;
    }
  }
  return elapsed_ns;
}
