#include "whatif/frequency.h"

#include "profile/numbers.h"

/* The share of the work that may have run without its counter. */
#define MOST_UNCOUNTED 0.1

typedef struct {
  ParspanSweep sweep;
  const double *cycles_per_ns; /* by site */
} CycleSweep;

static void cycle_costs(const ParspanGraph *graph, void *data, uint32_t first, uint32_t count,
                        uint64_t *work, uint64_t *span) {
  CycleSweep *cycles = data;
  parspan_scenario_costs(graph, &cycles->sweep, first, count, work, span);
  for (uint32_t i = 0; i < count; i++) {
    uint32_t strand = work[i] || !span[i] ? first + i : parspan_graph_source_of(graph, first + i);
    double rate = cycles->cycles_per_ns[parspan_graph_site_of(graph, strand)];
    work[i] = parspan_whole((double)work[i] * rate);
    span[i] = parspan_whole((double)span[i] * rate);
  }
}

ParspanEvaluation *parspan_trial_in_cycles(const ParspanTrial *trial) {
  const ParspanRun *run = trial->scenario->run;
  if (run->part->ns_per_cycle <= 0)
    return NULL;
  g_autofree double *rates = g_new(double, run->graph->n_sites);
  for (uint32_t site = 0; site < run->graph->n_sites; site++) {
    const ParspanTaskUsage *usage = &run->graph->facts[site].usage;
    rates[site] = usage->counted_ns ? parspan_ratio(usage->cycles, usage->counted_ns)
                                    : 1 / run->part->ns_per_cycle;
  }
  return parspan_evaluate(
      run->skeleton, cycle_costs,
      &(CycleSweep){.sweep = {.scenario = trial->scenario}, .cycles_per_ns = rates}, 0);
}

bool parspan_run_knows_frequency(const ParspanRun *run) {
  double counted_ns = 0;
  for (uint32_t site = 0; site < run->graph->n_sites; site++)
    counted_ns += (double)run->graph->facts[site].usage.counted_ns;
  double uncounted_ns = (double)run->graph->totals.uncounted_ns;
  return run->part->ns_per_cycle > 0 &&
         uncounted_ns < MOST_UNCOUNTED * (counted_ns + uncounted_ns) &&
         !parspan_part_find_notice(run->part, PARSPAN_NOTICE_USER_CYCLES);
}
