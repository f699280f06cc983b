#include "profile/timing.h"

static void trace_path(ParspanEvaluation *result, const ParspanTiming *timing, uint32_t end) {
  uint32_t edge = timing->graph->edges.count;
  result->span_ns = parspan_timing_finish_ns(timing, end);
  for (uint32_t strand = end, before; strand != 0; strand = before) {
    before = parspan_timing_before(timing, strand, &edge);
    uint64_t span_ns =
        parspan_timing_finish_ns(timing, strand) - parspan_timing_finish_ns(timing, before);
    result->sites[parspan_graph_site_of(timing->graph, strand)].critical_ns += span_ns;
    PARSPAN_VECTOR_PUSH(result->path, strand, span_ns);
  }
}

ParspanEvaluation *parspan_evaluate(const ParspanGraph *graph, ParspanCostFunc costs, void *data,
                                    uint32_t end) {
  g_autoptr(ParspanTiming) timing = parspan_timing_new(graph, costs, data, false);
  ParspanEvaluation *result = g_new(ParspanEvaluation, 1);
  *result =
      (ParspanEvaluation){timing->heads.at[0].work_ns, .sites = g_steal_pointer(&timing->sites)};
  trace_path(result, timing, end ? end : timing->last_to_finish);
  return result;
}

void parspan_evaluation_free(ParspanEvaluation *evaluation) {
  g_free(evaluation->sites);
  g_free(evaluation->path.at);
  g_free(evaluation);
}
