/* The one evaluator: the longest path and each site's share, under whatever costs it is given. */
#pragma once

#include "profile/skeleton.h"

/* Fills in the work and span costs of `count` strands from `first`. Calls go through all
 * strands in order, and then ask again for some, which must cost the same. */
typedef void (*ParspanCostFunc)(const ParspanGraph *graph, void *data, uint32_t first,
                                uint32_t count, uint64_t *work_ns, uint64_t *span_ns);

typedef struct {
  uint64_t instances;
  uint64_t work_ns; /* over the instances that lie in no other, with their descendants */
  uint64_t span_ns;
  uint64_t own_strands;
  uint64_t own_work_ns;
  uint64_t critical_ns;
} ParspanSiteCost;

typedef struct {
  uint32_t strand;
  uint64_t span_ns;
} ParspanStep;

/* A path may have many millions of steps, and few of them last four seconds. */
typedef struct {
  uint32_t strand;
  uint32_t short_ns; /* UINT32_MAX: it is among the long ones */
} ParspanShortStep;

typedef struct {
  uint32_t index; /* in the path; they are sorted by it */
  uint64_t span_ns;
} ParspanLongStep;

typedef struct {
  uint64_t work_ns;
  uint64_t span_ns;
  ParspanSiteCost *sites;
  PARSPAN_VECTOR(ParspanShortStep) path; /* the critical path, from its end backwards */
  PARSPAN_VECTOR(ParspanLongStep) long_steps;
} ParspanEvaluation;

static inline ParspanStep parspan_path_step(const ParspanEvaluation *evaluation, uint32_t index) {
  ParspanShortStep step = evaluation->path.at[index];
  if (G_LIKELY(step.short_ns < UINT32_MAX))
    return (ParspanStep){step.strand, step.short_ns};
  uint32_t place = PARSPAN_VECTOR_SEEK(evaluation->long_steps, index);
  return (ParspanStep){step.strand, evaluation->long_steps.at[place].span_ns};
}

/* The path ends at strand `end`, or where that is 0, wherever makes it longest. */
ParspanEvaluation *parspan_evaluate(const ParspanSkeleton *skeleton, ParspanCostFunc costs,
                                    void *data, uint32_t end);
void parspan_evaluation_free(ParspanEvaluation *evaluation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanEvaluation, parspan_evaluation_free)
