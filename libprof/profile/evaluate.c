#include "profile/timing.h"

/* The forward pass has not kept the strands' costs, so those on the path are asked for again. */
static void trace_path(ParspanEvaluation *result, const ParspanTiming *timing,
                       ParspanCostFunc costs, void *data, uint32_t end) {
  uint64_t work_ns[PARSPAN_BLOCK];
  uint64_t span_ns[PARSPAN_BLOCK];
  uint32_t edge = timing->graph->edges.count;
  for (uint32_t strand = end; strand != 0;) {
    uint32_t first = strand - strand % PARSPAN_BLOCK;
    costs(timing->graph, data, first, strand - first + 1, work_ns, span_ns);
    for (; strand != 0 && strand >= first; strand = parspan_timing_before(timing, strand, &edge)) {
      uint64_t step_ns = span_ns[strand - first];
      result->span_ns += step_ns;
      result->sites[parspan_graph_site_of(timing->graph, strand)].critical_ns += step_ns;
      uint32_t index =
          PARSPAN_VECTOR_PUSH(result->path, strand, (uint32_t)MIN(step_ns, UINT32_MAX));
      if (step_ns >= UINT32_MAX)
        PARSPAN_VECTOR_PUSH(result->long_steps, index, step_ns);
    }
  }
}

ParspanEvaluation *parspan_evaluate(const ParspanSkeleton *skeleton, ParspanCostFunc costs,
                                    void *data, uint32_t end) {
  g_autoptr(ParspanTiming) timing = parspan_timing_new(skeleton, costs, data, false);
  ParspanEvaluation *result = g_new(ParspanEvaluation, 1);
  *result = (ParspanEvaluation){.work_ns = timing->heads[0].work_ns,
                                .sites = g_steal_pointer(&timing->sites)};
  trace_path(result, timing, costs, data, end ? end : timing->last_to_finish);
  return result;
}

void parspan_evaluation_free(ParspanEvaluation *evaluation) {
  g_free(evaluation->sites);
  g_free(evaluation->path.at);
  g_free(evaluation->long_steps.at);
  g_free(evaluation);
}
