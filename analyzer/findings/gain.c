/* What each finding's fix would gain: the forecast with it over the forecast without. */
#include "findings/diagnosis.h"

#include "findings/remedy.h"
#include "profile/progress.h"
#include "profiles/order.h"
#include "profiles/source.h"

/* Each gain takes more passes over the graph, so a huge one has them for its worst findings. */
#define MOST_STRAND_PASSES 40000000U
#define LEAST_TRIED 2U
#define MOST_TRIED 16U
/* Each outcome of a job has a cost for up to this many arcs. */
#define MOST_BATCHED_STRANDS 20000000U

/* A problem, and its loss in the process with the most work. */
typedef struct {
  ParspanProblem *problem;
  ParspanWaste loss;
  double measured_ns;
  double share;          /* of the forecast's time, or else of the recorded run's */
  ParspanOutcome *after; /* with its fix, or NULL */
} Subject;

static Subject *subject_of(GArray *subjects, ParspanProblem *problem, const ParspanWaste *loss) {
  for (guint i = 0; i < subjects->len; i++)
    if (g_array_index(subjects, Subject, i).problem == problem)
      return &g_array_index(subjects, Subject, i);
  g_array_append_vals(subjects, &(Subject){.problem = problem, .loss = *loss}, 1);
  return &g_array_index(subjects, Subject, subjects->len - 1);
}

static void add_expected(ParspanDiagnosis *diagnosis, const ParspanReport *report,
                         GArray *subjects) {
  g_autoptr(GArray) losses = parspan_losses_expect(report, diagnosis->cores);
  double all_ns = (double)diagnosis->cores *
                  (double)MAX(parspan_forecast_time_ns(report->outcome, diagnosis->cores), 1);
  for (guint i = 0; i < losses->len; i++) {
    const ParspanWaste *loss = &g_array_index(losses, ParspanWaste, i);
    const ParspanKind *kind = parspan_kind_of(loss);
    if (!kind->name ||
        (!kind->cure && !(loss->source & (PARSPAN_WASTE_IDLE | PARSPAN_WASTE_FAULTS))))
      continue;
    ParspanProblem *problem = parspan_diagnosis_find_problem(diagnosis, loss);
    if (problem->is_of_holder && report == diagnosis->report)
      continue;
    if (report != diagnosis->report) {
      problem->is_of_holder = problem->is_of_rank = true;
      problem->rank = report->part->job.rank;
      g_clear_pointer(&problem->worst_process, g_free);
    }
    subject_of(subjects, problem, loss)->share += loss->ns / all_ns;
    problem->is_expected = true;
    problem->is_unpriced = loss->row->stall && !loss->row->facts.wait_ns;
    problem->n_others = loss->n_others;
    problem->confidence = problem->lost_ns > 0 ? problem->confidence : kind->confidence;
    g_free(problem->explanation);
    problem->explanation = kind->explain ? kind->explain(loss) : NULL;
  }
}

static void add_measured(ParspanDiagnosis *diagnosis, GArray *subjects) {
  g_autoptr(GArray) losses =
      diagnosis->processes ? parspan_balance_draw(diagnosis->report).losses : NULL;
  ParspanWaste imbalance = parspan_report_find_imbalance(diagnosis->report, 0);
  if (losses && imbalance.row)
    g_array_append_val(losses, imbalance);
  for (guint i = 0; losses && i < losses->len; i++) {
    const ParspanWaste *loss = &g_array_index(losses, ParspanWaste, i);
    ParspanProblem *problem =
        parspan_kind_of(loss)->name ? parspan_diagnosis_find_problem(diagnosis, loss) : NULL;
    if (!problem || problem->is_of_holder ||
        (problem->severity < PARSPAN_LEAST_SEVERITY && !problem->is_expected))
      continue;
    Subject *subject = subject_of(subjects, problem, loss);
    /* In a job, some of a rank's waiting in MPI has been blamed on its cause. */
    subject->measured_ns +=
        imbalance.row ? MIN(loss->ns, problem->lost_ns / diagnosis->processes) : loss->ns;
    subject->share = MAX(subject->share, problem->severity);
  }
}

/* For time that the graph has no edge, hold or cost for, such as that of handing a lock over or of
 * waking a thread. It comes off the elapsed time, down to `least_ns`. */
static double gain_as_measured(const ParspanReport *base, const Subject *subject, double least_ns) {
  double elapsed_ns = (double)base->elapsed_ns;
  double left_ns = elapsed_ns - subject->measured_ns / parspan_run_threads(base->run);
  return MAX(elapsed_ns / MAX(MAX(left_ns, least_ns), 1), 1);
}

static double least_without_cure(const ParspanReport *base, const Subject *subject) {
  uint64_t asleep_ns = base->part->clock == PARSPAN_CLOCK_WALL ? base->totals.blocked_ns : 0;
  uint32_t threads = MIN(parspan_run_threads(base->run), PARSPAN_MAX_CORES);
  return subject->loss.row ? (double)(base->work_ns - MIN(asleep_ns, base->work_ns)) /
                                 parspan_outcome_cores(base->outcome)
                           : (double)parspan_forecast_time_ns(base->outcome, threads);
}

/* The wall clock makes sleep a part of the strands' costs, which no scenario can take out. */
static ParspanScenario *scenario_for(const ParspanReport *base, const Subject *subject,
                                     const ParspanRemedy *remedy) {
  bool wakes =
      subject->problem->kind->cure == PARSPAN_CURE_WAKE && base->part->clock != PARSPAN_CLOCK_WALL;
  ParspanScenario *scenario =
      wakes || remedy->changes->len ? parspan_scenario_new(base->run, remedy->changes, NULL) : NULL;
  if (wakes)
    scenario->is_lifted[parspan_outcome_site_of(base->outcome, subject->loss.row)] = true;
  return scenario;
}

static void forecast_gains(const ParspanDiagnosis *diagnosis, const Subject *subject) {
  const ParspanReport *base = subject->loss.report;
  ParspanProblem *problem = subject->problem;
  ParspanCure cure = problem->kind->cure;
  g_autoptr(ParspanOutcome) after = subject->after;
  uint32_t cores = parspan_outcome_cores(base->outcome);
  /* Code that was measured as scheduled may divide further without any fix. */
  bool is_capped = subject->loss.row->own_basis == PARSPAN_BASIS_AS_SCHEDULED &&
                   problem->kind->part == PARSPAN_TIME_IMBALANCE && diagnosis->cores > cores;
  problem->many_cores_gain = is_capped ? 0 : MAX(parspan_forecast_gain(after, diagnosis->cores), 1);
  problem->gain = parspan_forecast_gain(after, cores);
  if (subject->measured_ns > 0 &&
      (cure == PARSPAN_CURE_COARSEN || problem->kind->sources == PARSPAN_WASTE_LOCK))
    problem->gain =
        MAX(problem->gain,
            gain_as_measured(base, subject, (double)parspan_forecast_time_ns(after, cores)));
}

/* Fixes that differ only in their factors are one. A kind's fix for all sites covers each. */
static bool is_new_fix(GHashTable *fixes, const ParspanProblem *problem, const GArray *changes) {
  GString *key = g_string_new(NULL);
  for (guint i = 0; i < changes->len; i++)
    g_string_append_printf(key, "%d %s\n", g_array_index(changes, ParspanChange, i).kind,
                           g_array_index(changes, ParspanChange, i).target->text);
  bool is_new = g_hash_table_add(fixes, g_string_free(key, FALSE)) &&
                !g_hash_table_contains(fixes, problem->kind->name);
  if (problem->n_others)
    g_hash_table_add(fixes, g_strdup(problem->kind->name));
  return is_new;
}

static bool is_much(const Subject *subject, const ParspanRemedy *remedy) {
  return subject->loss.source == PARSPAN_WASTE_FAULTS || remedy->is_too_short
             ? subject->share > 0.25
             : subject->share > 0.5 &&
                   subject->loss.row->cost.critical_ns > PARSPAN_SHORTEST_RUN_NS;
}

static void predict(const ParspanDiagnosis *diagnosis, Subject *subject, GHashTable *fixes,
                    char *const *source) {
  const ParspanReport *base = subject->loss.report;
  ParspanProblem *problem = subject->problem;
  g_auto(ParspanRemedy) remedy = parspan_remedy_find(
      &subject->loss, MAX(diagnosis->cores, parspan_outcome_cores(base->outcome)), false);
  g_free(problem->advice);
  problem->advice = g_steal_pointer(&remedy.advice);
  problem->code = (ParspanSourceName){
      .file = g_strdup(remedy.file), .line = remedy.line, .function = g_strdup(remedy.function)};
  problem->source = parspan_source_line(base->part, remedy.file, remedy.line);
  problem->command =
      remedy.changes->len ? parspan_changes_command("whatif", source, remedy.changes) : NULL;
  ParspanScenario *fix = problem->is_unpriced ? NULL : scenario_for(base, subject, &remedy);
  if (fix)
    subject->after = parspan_outcome_under(base->outcome, fix);
  else if (subject->measured_ns > 0 && !remedy.is_too_short)
    problem->gain = gain_as_measured(base, subject, least_without_cure(base, subject));
  problem->is_moot = problem->command
                         ? !is_new_fix(fixes, problem, remedy.changes)
                         : !fix && problem->kind->cure && problem->kind->cure != PARSPAN_CURE_WAKE;
  problem->is_out_of_reach = !fix && problem->is_expected && is_much(subject, &remedy);
}

static int by_share(const void *a, const void *b) {
  return parspan_ascending_double(&((const Subject *)b)->share, &((const Subject *)a)->share);
}

void parspan_diagnosis_predict(ParspanDiagnosis *diagnosis, char *const *source) {
  g_autoptr(GArray) subjects = g_array_new(FALSE, FALSE, sizeof(Subject));
  g_autoptr(GHashTable) fixes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr(ParspanReport) holder = parspan_report_read_holder(diagnosis->report, diagnosis->cores);
  if (holder)
    add_expected(diagnosis, holder, subjects);
  add_expected(diagnosis, diagnosis->report, subjects);
  add_measured(diagnosis, subjects);
  g_array_sort(subjects, by_share);
  const ParspanOutcome *outcome = diagnosis->report->outcome;
  guint count =
      MIN(subjects->len, CLAMP(MOST_STRAND_PASSES / parspan_outcome_count_strands(outcome),
                               LEAST_TRIED, MOST_TRIED));
  /* A job's ranks are read again once for all the outcomes that are there by then. */
  guint batch =
      outcome->job ? MAX(MOST_BATCHED_STRANDS / parspan_outcome_count_strands(outcome), 1) : 1;
  Subject *all = (Subject *)subjects->data;
  for (guint i = 0, ready = 0; i < count; i++) {
    for (guint end = MIN(i + batch, count); i % batch == 0 && ready < end; ready++)
      predict(diagnosis, &all[ready], fixes, source);
    if (all[i].after)
      forecast_gains(diagnosis, &all[i]);
    parspan_progress_report("Trying fixes", (i + 1.0) / count);
  }
}
