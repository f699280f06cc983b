#include "whatif/inflation.h"

#include "whatif/demands.h"
#include "whatif/match.h"

/* A site with less of the work than this has too little to tell growth from noise. */
#define LEAST_SHARE 0.005
#define LEAST_GROWTH 1.05
/* A site is saturating if its last threads brought less than this share of their worth. */
#define SATURATED 0.5

typedef struct {
  double threads;
  double work_ns;
} Point;

static void clear_run(void *run) {
  g_array_unref(((ParspanInflationRun *)run)->sites);
}

GArray *parspan_inflation_new(void) {
  GArray *runs = g_array_new(FALSE, FALSE, sizeof(ParspanInflationRun));
  g_array_set_clear_func(runs, clear_run);
  return runs;
}

/* A site's time includes its stalls and its spinning, since those are what more threads add. */
void parspan_inflation_add(GArray *runs, const ParspanOutcome *outcome, uint32_t threads) {
  GArray *sites = parspan_trial_landmarks(outcome->trial);
  for (guint i = 0; i < sites->len; i++)
    g_array_index(sites, ParspanLandmark, i).weight +=
        (double)(outcome->all_rows[i].stalled_ns + outcome->all_rows[i].spin_ns);
  g_array_append_vals(runs, &(ParspanInflationRun){.threads = threads, .sites = sites}, 1);
  g_array_sort(runs, parspan_ascending_u32);
}

/* The site's mean work over the runs from `*next` that have the same threads. `partners` has, by
 * run and site, the same site in that run. */
static Point take_point(const GArray *runs, const GPtrArray *partners, uint32_t site, guint *next) {
  const ParspanInflationRun *all = (const ParspanInflationRun *)runs->data;
  guint first = *next;
  double sum_ns = 0;
  for (; *next < runs->len && all[*next].threads == all[first].threads; ++*next) {
    uint32_t partner = ((const uint32_t *)partners->pdata[*next])[site];
    if (partner != PARSPAN_NO_MATCH)
      sum_ns += g_array_index(all[*next].sites, ParspanLandmark, partner).weight;
  }
  return (Point){.threads = all[first].threads, .work_ns = sum_ns / (*next - first)};
}

/* Work that grows in step with the threads is a resource that they queue for. It is never taken to
 * grow faster than that, which would make more cores slower. */
static double extend(Point before, Point last, double cores, ParspanBeyond beyond) {
  double growth = last.work_ns / before.work_ns;
  double more = last.threads / before.threads;
  bool is_saturating = (more / growth - 1) / (more - 1) < SATURATED;
  if (growth < LEAST_GROWTH || (beyond == PARSPAN_BEYOND_LIKELY && !is_saturating))
    return last.work_ns;
  double slope = MIN((last.work_ns - before.work_ns) / (last.threads - before.threads),
                     last.work_ns / last.threads);
  return last.work_ns + slope * MAX(cores - last.threads, 0);
}

/* 0 if no run had the site. Work that shrinks with more threads is a machine whose speed drifted
 * more often than it is a cache that grew, so it counts as constant. */
static double work_on(const GArray *runs, const GPtrArray *partners, uint32_t site, double cores,
                      double usable, ParspanBeyond beyond) {
  Point before = {0};
  Point last = {0};
  for (guint i = 0; i < runs->len && last.threads < cores;) {
    Point point = take_point(runs, partners, site, &i);
    if (point.work_ns > 0) {
      before = last;
      last = (Point){.threads = point.threads, .work_ns = MAX(point.work_ns, before.work_ns)};
    }
  }
  if (before.threads == 0)
    return last.work_ns;
  if (cores > last.threads)
    return extend(before, last, MIN(cores, usable), beyond);
  return before.work_ns + (last.work_ns - before.work_ns) * (cores - before.threads) /
                              (last.threads - before.threads);
}

double *parspan_inflation_on(const GArray *runs, const ParspanTrial *trial, uint32_t cores,
                             ParspanBeyond beyond) {
  g_autoptr(GArray) sites = parspan_trial_landmarks(trial);
  g_autoptr(GPtrArray) partners = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < runs->len; i++)
    g_ptr_array_add(partners, parspan_landmarks_match(
                                  g_array_index(runs, ParspanInflationRun, i).sites, sites));
  double *factors = g_new0(double, sites->len);
  for (uint32_t i = 0; i < sites->len; i++) {
    double own_ns = (double)trial->evaluation->sites[i].own_work_ns;
    /* No more of a site's strands contend than can run at once. */
    double usable = own_ns / (double)MAX(trial->evaluation->sites[i].critical_ns, 1);
    double work_ns = own_ns > LEAST_SHARE * (double)trial->evaluation->work_ns
                         ? work_on(runs, partners, i, cores, usable, beyond)
                         : 0;
    factors[i] = work_ns > 0 ? work_ns / own_ns : 1;
  }
  return factors;
}

/* With its spinning, which the simulator does not play. */
static double slowdown_of(const ParspanOutcome *base, const ParspanDemands *demands,
                          uint32_t site) {
  return demands->sites[site].slowdown + demands->sites[site].added_ns[PARSPAN_DEMAND_SPIN] /
                                             (double)MAX(base->all_rows[site].cost.own_work_ns, 1);
}

ParspanOutcome *parspan_inflation_apply(const GArray *runs, const ParspanOutcome *base,
                                        uint32_t cores, ParspanBeyond beyond) {
  uint32_t measured = MIN(g_array_index(runs, ParspanInflationRun, runs->len - 1).threads, cores);
  g_autofree double *factors = parspan_inflation_on(runs, base->trial, cores, beyond);
  g_autofree double *known = parspan_inflation_on(runs, base->trial, measured, beyond);
  g_autofree ParspanDemands *before = parspan_demands_on(base, measured, PARSPAN_LIKELY);
  g_autofree ParspanDemands *after = parspan_demands_on(
      base, cores,
      beyond == PARSPAN_BEYOND_WORST && cores > measured ? PARSPAN_FEARFUL : PARSPAN_LIKELY);
  for (uint32_t i = 0; i < base->run->sites->count; i++)
    factors[i] =
        MAX(factors[i], known[i] * slowdown_of(base, after, i) / slowdown_of(base, before, i));
  ParspanScenario *scenario = parspan_scenario_new(base->run, NULL, factors);
  scenario->is_measured = true;
  ParspanOutcome *inflated = parspan_outcome_under(base, scenario);
  inflated->one_core_ns = base->one_core_ns;
  return inflated;
}
