/* One process's run, ready to be analysed. */
#pragma once

#include "profile/builder/builder.h"
#include "profile/mixes.h"
#include "profile/origins.h"
#include "profile/skeleton.h"

typedef struct {
  ParspanPart *part;
  ParspanPhase phase;
  ParspanSites *sites;
  ParspanGraph *graph;
  ParspanOrigins *origins;
  ParspanMixes *mixes;
  ParspanSkeleton *skeleton;
} ParspanRun;

/* Takes ownership of `part`. `progress` may be NULL. */
ParspanRun *parspan_run_new(ParspanPart *part, ParspanPhase phase, ParspanProgressFunc progress,
                            void *data, GError **error);
void parspan_run_free(ParspanRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanRun, parspan_run_free)

/* What the runtime took, on average, to start a task, a chunk or a team's member. */
static inline double parspan_run_task_cost_ns(const ParspanRun *run) {
  const ParspanTotals *totals = &run->graph->totals;
  return (double)totals->overhead_ns /
         (double)MAX(totals->tasks + totals->pieces + totals->arrivals, 1);
}
