#include "whatif/breadth.h"

#include "profile/timing.h"

typedef struct {
  uint32_t count;
  double bin_ns;
  double *work_ns; /* by bin, from strands that begin or end in it */
  double *steps;   /* by bin: the change in the cores of those that cover whole bins */
} Bins;

static void spread(const Bins *bins, double work_ns, double start_ns, double finish_ns) {
  uint32_t first = (uint32_t)MIN(start_ns / bins->bin_ns, bins->count - 1);
  uint32_t last = (uint32_t)MIN(finish_ns / bins->bin_ns, bins->count - 1);
  if (first == last) {
    bins->work_ns[first] += work_ns;
    return;
  }
  double cores = work_ns / (finish_ns - start_ns);
  bins->work_ns[first] += cores * ((first + 1) * bins->bin_ns - start_ns);
  bins->work_ns[last] += cores * (finish_ns - last * bins->bin_ns);
  bins->steps[first + 1] += cores;
  bins->steps[last] -= cores;
}

static void spread_strands(const Bins *bins, const ParspanScenario *scenario) {
  const ParspanGraph *graph = scenario->run->graph;
  g_autoptr(ParspanTiming) timing = parspan_timing_new(
      scenario->run->skeleton, parspan_scenario_costs, &(ParspanSweep){scenario}, true);
  ParspanSweep sweep = {scenario};
  uint64_t work_ns[PARSPAN_BLOCK];
  uint64_t span_ns[PARSPAN_BLOCK];
  for (uint32_t i = 0; i < graph->strands.count; i++) {
    if (i % PARSPAN_BLOCK == 0)
      parspan_scenario_costs(graph, &sweep, i, MIN(PARSPAN_BLOCK, graph->strands.count - i),
                             work_ns, span_ns);
    uint64_t finish_ns = parspan_timing_finish_ns(timing, i);
    spread(bins, (double)work_ns[i % PARSPAN_BLOCK],
           (double)(finish_ns - span_ns[i % PARSPAN_BLOCK]), (double)finish_ns);
  }
}

/* A majority vote, in one pass: right wherever one site has over half of the bin. */
static void find_sites(const Bins *bins, const ParspanTrial *trial, uint32_t *sites) {
  const ParspanEvaluation *evaluation = trial->evaluation;
  g_autofree double *leads = g_new0(double, bins->count);
  double start_ns = 0;
  for (uint32_t i = evaluation->path.count; i-- > 0;
       start_ns += (double)parspan_path_step(evaluation, i).span_ns) {
    uint32_t site =
        parspan_graph_site_of(trial->scenario->run->graph, evaluation->path.at[i].strand);
    double finish_ns = start_ns + (double)parspan_path_step(evaluation, i).span_ns;
    for (uint32_t bin = (uint32_t)(start_ns / bins->bin_ns);
         bin < bins->count && bin * bins->bin_ns < finish_ns; bin++) {
      double ns = MIN(finish_ns, (bin + 1) * bins->bin_ns) - MAX(start_ns, bin * bins->bin_ns);
      leads[bin] += sites[bin] == site ? ns : -ns;
      sites[bin] = leads[bin] < 0 ? site : sites[bin];
      leads[bin] = ABS(leads[bin]);
    }
  }
}

void parspan_breadth_measure(const ParspanTrial *trial, uint32_t count, double *parallelism,
                             uint32_t *sites) {
  g_autofree double *work_ns = g_new0(double, count);
  g_autofree double *steps = g_new0(double, count);
  Bins bins = {count, (double)MAX(trial->evaluation->span_ns, 1) / count, work_ns, steps};
  spread_strands(&bins, trial->scenario);
  double cores = 0;
  for (uint32_t i = 0; i < count; i++) {
    cores += steps[i];
    parallelism[i] = cores + work_ns[i] / bins.bin_ns;
    sites[i] = 0;
  }
  find_sites(&bins, trial, sites);
}
