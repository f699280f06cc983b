#include "whatif/forecast.h"

#include "profile/timing.h"
#include "whatif/breadth.h"
#include "whatif/demands.h"
#include "whatif/simulate.h"

#include <math.h>

/* About what a steal and the cache misses after it cost. A run on few cores cannot show that. */
#define MIGRATION_NS 2000
#define CILKVIEW_COEFFICIENT 1.7
#define NEARLY_BEST 1.05
/* A machine with this many cores busy may clock them this much lower, or lose it to noise. */
#define FULL_MACHINE 64
#define FULL_MACHINE_DRIFT 0.12
/* Playing this many strands takes about 20 ms. */
#define PLAYED_STRANDS (1U << 17)

static const ParspanOutcome *recorded_of(const ParspanOutcome *outcome) {
  return outcome->base ? outcome->base : outcome;
}

/* NULL for a folded graph. */
static const ParspanLayout *layout_of(const ParspanOutcome *outcome) {
  ParspanForecastCache *cache = recorded_of(outcome)->cache;
  if (!cache->layout && !outcome->totals.is_folded)
    cache->layout = parspan_layout_new(outcome->run->graph, PLAYED_STRANDS);
  return cache->layout;
}

/* Each thread has a core to itself, and the runtime's code for each member shrinks with the team,
 * as does what they all repeat.
 */
static double busy_ns(const ParspanOutcome *outcome, uint32_t cores) {
  const ParspanTotals *totals = &outcome->totals;
  double members =
      parspan_ratio(totals->arrivals, totals->arrivals + totals->tasks + totals->pieces);
  double absent = 1 - MIN(parspan_ratio(cores, MAX(totals->largest_team, 1)), 1);
  double repeats = 1 - MIN(parspan_ratio(cores - 1, MAX(totals->largest_team, 2) - 1), 1);
  return (double)(outcome->work_ns + outcome->core_blocked_ns - outcome->cold_work_ns) -
         (double)outcome->runtime_work_ns * members * absent -
         (double)outcome->surplus_ns * repeats;
}

static uint64_t shortest_with(const ParspanOutcome *outcome, uint64_t span_ns, uint32_t cores) {
  if (cores == 1)
    return outcome->one_core_ns;
  double each_ns = MAX(busy_ns(outcome, cores), (double)outcome->one_core_ns) / cores;
  return MAX(parspan_whole(each_ns), MAX(span_ns, outcome->locked_span_ns));
}

double parspan_forecast_capped_share(const ParspanOutcome *outcome, uint32_t cores) {
  return parspan_ratio(outcome->capped_ns, MAX(outcome->span_ns, outcome->work_ns / cores));
}

/* A larger team may divide what this run's could not. */
static uint64_t shortest_ns(const ParspanOutcome *outcome, uint32_t cores) {
  g_autofree ParspanDemands *demands = parspan_demands_on(outcome, cores, PARSPAN_HOPEFUL);
  bool is_capped = parspan_forecast_capped_share(outcome, cores) >= PARSPAN_CAPPED_SHARE;
  uint64_t capped_ns = is_capped && cores > parspan_outcome_cores(outcome) ? outcome->capped_ns : 0;
  capped_ns +=
      cores > MIN(outcome->totals.threads, parspan_run_cpus(outcome->run)) ? outcome->pooled_ns : 0;
  uint64_t span_ns = outcome->blocked_span_ns - MIN(capped_ns, outcome->blocked_span_ns);
  double ns = MAX((double)shortest_with(outcome, span_ns, cores),
                  (busy_ns(outcome, cores) + demands->added_ns) / cores + demands->team_ns);
  return MIN(parspan_whole(MAX(ns, demands->locked_ns)), parspan_forecast_own_ns(outcome, cores));
}

/* Without a schedule, it is the longest that one takes if no core idles while there is work. */
static double lost_ns(const ParspanOutcome *outcome, const ParspanScenario *scenario,
                      uint32_t cores) {
  const ParspanLayout *layout = layout_of(outcome);
  if (!layout)
    return scenario->overhead_ns / cores + (double)outcome->blocked_span_ns * (1 - 1.0 / cores);
  if (!outcome->cache->breadth)
    outcome->cache->breadth = parspan_breadth_of_stages(outcome->trial, layout->wide_stages);
  return parspan_simulate_loss_ns(layout, scenario, scenario->overhead_ns, cores) +
         parspan_breadth_idle_ns(outcome->cache->breadth, cores) +
         layout->wide_share * scenario->overhead_ns / cores;
}

static uint64_t likely_ns(const ParspanOutcome *outcome, uint32_t cores) {
  g_autofree ParspanDemands *demands = parspan_demands_on(outcome, cores, PARSPAN_LIKELY);
  ParspanScenario slowed = *outcome->trial->scenario;
  g_autofree double *inflation = g_new(double, outcome->run->sites->count);
  for (uint32_t i = 0; i < outcome->run->sites->count; i++)
    inflation[i] = demands->sites[i].slowdown * (slowed.inflation ? slowed.inflation[i] : 1);
  slowed.inflation = inflation;
  double ns =
      (busy_ns(outcome, cores) + demands->added_ns) / cores + lost_ns(outcome, &slowed, cores);
  ns = MAX(MAX(ns, demands->locked_ns),
           (double)shortest_with(outcome, outcome->blocked_span_ns, cores));
  return parspan_whole(ns + demands->team_ns);
}

uint64_t parspan_forecast_own_ns(const ParspanOutcome *outcome, uint32_t cores) {
  if (cores == 1)
    return outcome->one_core_ns;
  GArray *times_ns = outcome->cache->times_ns;
  g_array_set_size(times_ns, MAX(times_ns->len, cores + 1));
  uint64_t *time_ns = &g_array_index(times_ns, uint64_t, cores);
  if (!*time_ns)
    *time_ns = likely_ns(outcome, cores);
  return *time_ns;
}

uint64_t parspan_forecast_time_ns(const ParspanOutcome *outcome, uint32_t cores) {
  return parspan_outcome_with_job_ns(outcome, parspan_forecast_own_ns(outcome, cores), cores);
}

uint64_t parspan_forecast_rough_ns(const ParspanOutcome *outcome, uint32_t cores) {
  if (cores == 1)
    return outcome->one_core_ns;
  g_autofree ParspanDemands *demands = parspan_demands_on(outcome, cores, PARSPAN_LIKELY);
  double span_ns = (double)outcome->blocked_span_ns;
  double ns = span_ns + MAX(busy_ns(outcome, cores) + demands->added_ns - span_ns, 0) / cores;
  return parspan_whole(MAX(ns, MAX(demands->locked_ns, (double)outcome->locked_span_ns)) +
                       demands->team_ns);
}

uint64_t parspan_forecast_ideal_ns(const ParspanOutcome *outcome, uint32_t cores) {
  if (cores == 1)
    return MAX(outcome->work_ns + outcome->core_blocked_ns, outcome->blocked_span_ns);
  ParspanScenario free = *outcome->trial->scenario;
  free.overhead_ns = 0;
  return MAX(parspan_whole(busy_ns(outcome, cores) / cores + lost_ns(outcome, &free, cores)),
             shortest_with(outcome, outcome->blocked_span_ns, cores));
}

double parspan_forecast_speedup(const ParspanOutcome *outcome, uint32_t cores) {
  return parspan_ratio(parspan_forecast_time_ns(recorded_of(outcome), 1),
                       parspan_forecast_time_ns(outcome, cores));
}

double parspan_forecast_gain(const ParspanOutcome *changed, uint32_t cores) {
  return parspan_ratio(parspan_forecast_time_ns(changed->base, cores),
                       parspan_forecast_time_ns(changed, cores));
}

typedef struct {
  ParspanSweep sweep;
  uint64_t burden_ns;
  uint64_t span_ns;
} Burden;

static void burdened_costs(const ParspanGraph *graph, void *data, uint32_t first, uint32_t count,
                           uint64_t *work_ns, uint64_t *span_ns) {
  Burden *burden = data;
  parspan_scenario_costs(graph, &burden->sweep, first, count, work_ns, span_ns);
  for (uint32_t i = 0; i < count; i++)
    if (parspan_strand_is_start(graph,
                                first + i)) /* a strand of many parts has that many starts in all */
      span_ns[i] += span_ns[i] >= work_ns[i] ? burden->burden_ns
                                             : burden->burden_ns * span_ns[i] / work_ns[i];
}

/* The path ends with the main thread, if its end is known. */
static void find_end(void *data, uint32_t first, uint32_t count, const uint64_t *work_ns,
                     const uint64_t *span_ns, const uint64_t *finish_ns) {
  Burden *burden = data;
  uint32_t end = burden->sweep.scenario->run->graph->totals.final_strand;
  for (uint32_t i = 0; !end && i < count; i++)
    burden->span_ns = MAX(burden->span_ns, finish_ns[i]);
  if (end && end - first < count)
    burden->span_ns = finish_ns[end - first];
}

/* The span when every start also pays for moving to another core. Blocking counts. */
static uint64_t burdened_span_ns(const ParspanOutcome *outcome) {
  const ParspanScenario *scenario = outcome->trial->scenario;
  if (!outcome->cache->burdened_span_ns) {
    Burden burden = {.sweep = {.scenario = scenario, .add_blocking = true},
                     .burden_ns = parspan_whole(scenario->task_ns) + MIGRATION_NS};
    parspan_timing_walk(outcome->run->skeleton, burdened_costs, find_end, &burden);
    outcome->cache->burdened_span_ns = burden.span_ns;
  }
  return outcome->cache->burdened_span_ns;
}

static uint64_t longest_ns(const ParspanOutcome *outcome, uint32_t cores) {
  if (cores == 1)
    return outcome->one_core_ns;
  g_autofree ParspanDemands *likely = parspan_demands_on(outcome, cores, PARSPAN_LIKELY);
  g_autofree ParspanDemands *feared = parspan_demands_on(outcome, cores, PARSPAN_FEARFUL);
  double path_ns = (double)MAX(burdened_span_ns(outcome), outcome->locked_span_ns);
  double burdened_ns = (busy_ns(outcome, cores) + outcome->trial->scenario->overhead_ns) / cores +
                       CILKVIEW_COEFFICIENT * (1 - 1.0 / cores) * path_ns;
  double slowed_ns = (double)parspan_forecast_own_ns(outcome, cores) +
                     MAX(feared->added_ns - likely->added_ns, 0) / cores + feared->team_ns -
                     likely->team_ns;
  double drift = 1 + FULL_MACHINE_DRIFT * MIN(log2(cores) / log2(FULL_MACHINE), 1);
  return parspan_whole(drift * MAX(MAX(burdened_ns, slowed_ns), feared->locked_ns));
}

/* It tries the powers of two. */
static uint32_t best_cores(const ParspanOutcome *outcome, uint32_t most) {
  uint64_t best_ns = parspan_forecast_time_ns(outcome, most);
  for (uint32_t cores = 1; cores < most; cores *= 2)
    best_ns = MIN(best_ns, parspan_forecast_time_ns(outcome, cores));
  for (uint32_t cores = 1; cores < most; cores *= 2)
    if ((double)parspan_forecast_time_ns(outcome, cores) <= NEARLY_BEST * (double)best_ns)
      return cores;
  return most;
}

ParspanForecast parspan_forecast(const ParspanOutcome *outcome, uint32_t cores) {
  uint64_t one_core_ns = parspan_forecast_time_ns(recorded_of(outcome), 1);
  uint64_t time_ns = parspan_forecast_time_ns(outcome, cores);
  uint64_t least_ns =
      MIN(parspan_outcome_with_job_ns(outcome, shortest_ns(outcome, cores), cores), time_ns);
  uint64_t most_ns =
      MAX(parspan_outcome_with_job_ns(outcome, longest_ns(outcome, cores), cores), time_ns);
  return (ParspanForecast){.machine = outcome->machine->name,
                           .cores = cores,
                           .is_of_job = outcome->job != NULL,
                           .best_cores = best_cores(outcome, cores),
                           .one_core_ns = one_core_ns,
                           .time_ns = time_ns,
                           .shortest_ns = least_ns,
                           .longest_ns = most_ns,
                           .speedup = parspan_forecast_speedup(outcome, cores),
                           .least_speedup = parspan_ratio(one_core_ns, most_ns),
                           .most_speedup = parspan_ratio(one_core_ns, least_ns),
                           .ceiling = parspan_outcome_ceiling(outcome)};
}
