#include "whatif/simulate.h"

/* About what a steal and the cache misses after it cost. A run on few cores cannot show that. */
#define MIGRATION_NS 2000
#define CILKVIEW_COEFFICIENT 1.7

typedef struct {
  ParspanSweep sweep;
  uint64_t burden_ns;
} Burden;

static void burdened_costs(const ParspanGraph *graph, void *data, uint32_t first, uint32_t count,
                           uint64_t *work_ns, uint64_t *span_ns) {
  Burden *burden = data;
  parspan_scenario_costs(graph, &burden->sweep, first, count, work_ns, span_ns);
  for (uint32_t i = 0; i < count; i++)
    span_ns[i] += parspan_strand_is_start(graph, first + i) ? burden->burden_ns : 0;
}

uint64_t parspan_burdened_span_ns(const ParspanLayout *layout, const ParspanScenario *scenario) {
  const ParspanGraph *graph = scenario->run->graph;
  Burden burden = {{scenario, true},
                   (uint64_t)(layout ? layout->start_ns : scenario->task_ns) + MIGRATION_NS};
  g_autoptr(ParspanEvaluation) evaluation = parspan_evaluate(
      scenario->run->skeleton, burdened_costs, &burden, graph->totals.final_strand);
  return evaluation->span_ns;
}

double parspan_burdened_time_ns(double one_core_ns, double burdened_span_ns, double cores) {
  return one_core_ns / cores + CILKVIEW_COEFFICIENT * (1 - 1 / cores) * burdened_span_ns;
}

double parspan_greedy_time_ns(double one_core_ns, double span_ns, double cores) {
  return (one_core_ns - MIN(span_ns, one_core_ns)) / cores + span_ns;
}
