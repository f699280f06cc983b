#include "whatif/outcome.h"

#include "whatif/job/outcome.h"

#include <math.h>

/* What the runtimes take in a team of one, where nothing is queued, stolen or waited for. */
#define LONE_TASK_NS 50
#define LONE_PIECE_NS 2
#define LONE_BARRIER_NS 200
#define LONE_REGION_NS 1200
#define LONE_LOCK_NS 15
/* What a member's code takes longer when the kernel has just switched its thread in. */
#define COLD_START_NS 300

static void sum_blocking(ParspanOutcome *outcome, const ParspanGraph *graph) {
  outcome->totals.blocked_ns = 0;
  for (uint32_t i = 0; i < graph->notes.count; i++) {
    const ParspanNote *note = &graph->notes.at[i];
    uint64_t blocked_ns =
        note->blocked_ns
            ? (uint64_t)parspan_scenario_cost(outcome->trial->scenario, note->strand).blocked_ns
            : 0;
    outcome->totals.blocked_ns += blocked_ns;
    if (outcome->run->sites->at[parspan_graph_site_of(graph, note->strand)].kind !=
        PARSPAN_SITE_THREAD)
      outcome->core_blocked_ns += blocked_ns;
  }
}

static void find_blocking(ParspanOutcome *outcome, const ParspanGraph *graph) {
  const ParspanScenario *scenario = outcome->trial->scenario;
  bool is_work = outcome->run->part->clock == PARSPAN_CLOCK_WALL;
  outcome->blocked_span_ns = outcome->span_ns;
  if (!graph->totals.blocked_ns)
    return;
  if (!is_work)
    sum_blocking(outcome, graph);
  const ParspanEvaluation *evaluation = outcome->trial->blocking;
  outcome->blocked_span_ns = MAX(outcome->span_ns, evaluation->span_ns);
  for (uint32_t n = 0, i = evaluation->path.count; n < graph->notes.count; n++) {
    const ParspanNote *note = &graph->notes.at[n];
    while (i > 0 && evaluation->path.at[i - 1].strand < note->strand)
      i--;
    if (i == 0 || evaluation->path.at[i - 1].strand != note->strand ||
        !(note->blocked_ns | note->lead_in_blocked_ns))
      continue;
    ParspanStep step = parspan_path_step(evaluation, i - 1);
    double share = note->lead_in_ns
                       ? parspan_ratio(note->lead_in_blocked_ns, note->lead_in_ns)
                       : parspan_ratio(note->blocked_ns, graph->strands.at[step.strand].cost_ns);
    uint64_t blocked_ns =
        (uint64_t)(is_work ? (double)step.span_ns * MIN(share, 1) + 0.5
                           : parspan_scenario_cost(scenario, step.strand).blocked_span_ns);
    outcome->blocked_ns += blocked_ns;
    outcome->all_rows[parspan_graph_site_of(graph, step.strand)].blocked_ns += blocked_ns;
  }
}

static double lone_runtime_ns(const ParspanOutcome *outcome) {
  const ParspanTotals *totals = &outcome->totals;
  double ns = LONE_TASK_NS * (double)totals->tasks + LONE_PIECE_NS * (double)totals->pieces +
              LONE_BARRIER_NS * (double)totals->barriers;
  for (uint32_t i = 0; i < outcome->run->sites->count; i++)
    if (outcome->all_rows[i].facts.team_choices == 1U << PARSPAN_TEAM_SERIAL)
      ns += LONE_REGION_NS * (double)outcome->all_rows[i].cost.instances;
  for (guint i = 0; i < outcome->locks->len; i++)
    ns += LONE_LOCK_NS * (double)((const ParspanRow *)outcome->locks->pdata[i])->facts.waits;
  return ns;
}

/* One thread would merge only its own copy. */
static uint64_t others_merges_ns(const ParspanOutcome *outcome) {
  uint64_t ns = 0;
  for (guint i = 0; i < outcome->locks->len; i++) {
    const ParspanRow *lock = outcome->locks->pdata[i];
    if (lock->merged_site)
      ns += lock->facts.held_ns -
            lock->facts.held_ns / outcome->all_rows[lock->merged_site].facts.largest_team;
  }
  return ns;
}

/* Threads that meet in the runtime spend far longer there than one thread does alone, between the
 * strands and inside them. In a crowd they also sleep on its locks, whose holders lack a CPU. No
 * sample shows that, so it is given at most as long as they ran there. The program's own threads
 * still sleep side by side on one core. */
static uint64_t find_one_core_ns(const ParspanOutcome *outcome) {
  double runtime_ns = (double)outcome->runtime_work_ns + outcome->trial->scenario->overhead_ns;
  uint64_t blocked_ns = outcome->core_blocked_ns;
  if (outcome->totals.threads > 1)
    runtime_ns = MIN(runtime_ns, lone_runtime_ns(outcome));
  if (parspan_run_is_crowded(outcome->run))
    blocked_ns -= MIN(blocked_ns, outcome->runtime_work_ns);
  uint64_t own_ns = MAX(outcome->work_ns + blocked_ns, outcome->blocked_span_ns);
  own_ns -= outcome->runtime_work_ns + outcome->cold_work_ns;
  return own_ns - MIN(outcome->surplus_ns + others_merges_ns(outcome), own_ns) +
         parspan_whole(runtime_ns);
}

/* Serial code has the runtime's start and end, which a run on one thread has too. */
static uint64_t sum_runtime_work(const ParspanOutcome *outcome) {
  const ParspanRun *run = outcome->run;
  double sum_ns = 0;
  for (uint32_t m = 1; m < run->mixes->mixes.count; m++) {
    const ParspanMix *mix = &run->mixes->mixes.at[m];
    if (mix->strand || run->sites->at[mix->site].kind == PARSPAN_SITE_SERIAL)
      continue;
    for (uint32_t i = 0; i < mix->n_ingredients; i++) {
      const ParspanIngredient *part = &run->mixes->ingredients.at[mix->first_ingredient + i];
      if (run->origins->by_stack[part->stack].is_in_runtime)
        sum_ns += parspan_scenario_weigh(outcome->trial->scenario, m, part).work_ns *
                  (double)outcome->trial->mix_work_ns[m];
    }
  }
  return MIN(parspan_whole(sum_ns), outcome->work_ns);
}

/* No event or sample shows it, so it is given at most half of the parallel code's time. */
static uint64_t find_cold_work_ns(const ParspanOutcome *outcome) {
  uint64_t other_ns =
      MIN(outcome->serial_ns + outcome->runtime_work_ns + outcome->surplus_ns, outcome->work_ns);
  return parspan_run_is_crowded(outcome->run)
             ? MIN(COLD_START_NS * outcome->totals.arrivals, (outcome->work_ns - other_ns) / 2)
             : 0;
}

static void multiply(uint64_t *count, double factor) {
  *count = parspan_whole((double)*count * factor);
}

/* Gives the total the share that it had of these sums. */
static void grow_total(uint64_t *total, const double sums[2]) {
  multiply(total, sums[0] > 0 ? sums[1] / sums[0] : 1);
}

static void grow_count(uint64_t *count, double factor, double sums[2]) {
  sums[0] += (double)*count;
  multiply(count, factor);
  sums[1] += (double)*count;
}

/* The graph keeps its recorded strands, so what was counted of them is grown here. */
static void grow_counts(ParspanOutcome *outcome) {
  double tasks[2] = {0};
  double pieces[2] = {0};
  double barriers[2] = {0};
  for (uint32_t i = 0; i < outcome->run->graph->n_sites; i++) {
    const ParspanSiteGrowth *growth = &outcome->trial->scenario->growths[i];
    ParspanSiteFacts *facts = &outcome->all_rows[i].facts;
    multiply(&outcome->all_rows[i].cost.instances, growth->starts);
    multiply(&outcome->all_rows[i].fault_ns, MIN(growth->faults / growth->work, 1));
    multiply(&outcome->all_rows[i].map_ns, MIN(growth->faults / growth->work, 1));
    multiply(&facts->queued, growth->starts);
    multiply(&facts->usage.overhead_ns, facts->pieces ? growth->pieces : growth->starts);
    grow_count(&facts->usage.tasks, growth->starts, tasks);
    grow_count(&facts->pieces, growth->pieces, pieces);
    grow_count(&facts->barriers, growth->starts, barriers);
  }
  grow_total(&outcome->totals.tasks, tasks);
  grow_total(&outcome->totals.pieces, pieces);
  grow_total(&outcome->totals.barriers, barriers);
  grow_total(&outcome->totals.arrivals, barriers);
}

ParspanOutcome *parspan_outcome_under(const ParspanOutcome *base, ParspanScenario *scenario) {
  ParspanTrial *trial = parspan_trial_new(scenario);
  ParspanOutcome *outcome = g_new(ParspanOutcome, 1);
  *outcome = (ParspanOutcome){.base = base,
                              .run = scenario->run,
                              .machine = base ? base->machine : parspan_machine_default(),
                              .trial = trial,
                              .totals = scenario->run->graph->totals,
                              .work_ns = trial->evaluation->work_ns,
                              .span_ns = trial->evaluation->span_ns,
                              .cache = g_new0(ParspanForecastCache, 1)};
  outcome->cache->times_ns = g_array_new(FALSE, TRUE, sizeof(uint64_t));
  parspan_outcome_add_rows(outcome);
  find_blocking(outcome, scenario->run->graph);
  parspan_outcome_add_pool(outcome);
  parspan_outcome_add_stalls(outcome);
  parspan_outcome_add_locks(outcome);
  if (scenario->growths)
    grow_counts(outcome);
  outcome->runtime_work_ns = sum_runtime_work(outcome);
  outcome->cold_work_ns = find_cold_work_ns(outcome);
  outcome->one_core_ns = find_one_core_ns(outcome);
  outcome->job = base && base->job ? parspan_job_outcome_new(outcome) : NULL;
  return outcome;
}

ParspanOutcome *parspan_outcome_new(const ParspanRun *run) {
  return parspan_outcome_under(NULL, parspan_scenario_new(run, NULL, NULL));
}

ParspanOutcome *parspan_outcome_change(const ParspanOutcome *base, const GArray *changes) {
  return parspan_outcome_under(base, parspan_scenario_new(base->run, changes, NULL));
}

void parspan_outcome_free(ParspanOutcome *outcome) {
  g_clear_pointer(&outcome->job, parspan_job_outcome_free);
  g_clear_pointer(&outcome->cache->layout, parspan_layout_free);
  g_clear_pointer(&outcome->cache->breadth, g_array_unref);
  g_array_unref(outcome->cache->times_ns);
  g_free(outcome->cache);
  g_array_unref(outcome->path);
  g_ptr_array_unref(outcome->hidden_locks);
  g_ptr_array_unref(outcome->stalls);
  g_array_unref(outcome->site_stalls);
  g_ptr_array_unref(outcome->locks);
  g_ptr_array_unref(outcome->rows);
  g_free(outcome->all_rows);
  parspan_trial_free(outcome->trial);
  g_free(outcome);
}

uint64_t parspan_outcome_with_job_ns(const ParspanOutcome *outcome, uint64_t own_ns,
                                     uint32_t cores) {
  return outcome->job ? parspan_job_outcome_time_ns(outcome->job, own_ns, cores) : own_ns;
}

uint64_t parspan_outcome_count_strands(const ParspanOutcome *outcome) {
  return outcome->job ? outcome->job->graph->n_strands : outcome->run->graph->strands.count;
}

double parspan_outcome_ceiling(const ParspanOutcome *outcome) {
  return parspan_speedup_bound(
      (double)parspan_outcome_with_job_ns(outcome, outcome->one_core_ns, 1),
      (double)parspan_outcome_with_job_ns(outcome, parspan_outcome_least_ns(outcome), 0));
}

double parspan_outcome_lock_bound(const ParspanOutcome *outcome) {
  return parspan_speedup_bound(
      (double)parspan_outcome_with_job_ns(outcome, outcome->one_core_ns, 1),
      (double)parspan_outcome_with_job_ns(outcome, outcome->locked_span_ns, 0));
}

/* Threads that mostly sleep need no CPU each. */
uint32_t parspan_outcome_cores(const ParspanOutcome *outcome) {
  const ParspanTotals *totals = &outcome->totals;
  uint32_t threads = CLAMP(totals->largest_team > 1 ? totals->largest_team : totals->threads, 1,
                           PARSPAN_MAX_CORES);
  bool sleeps = 2 * totals->blocked_ns > outcome->work_ns + outcome->core_blocked_ns;
  return sleeps ? threads : (uint32_t)MIN(threads, ceil(parspan_run_cpus(outcome->run)));
}
