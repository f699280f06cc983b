/* What each finding's fix would gain: the forecast with it over the forecast without. */
#include "findings/diagnosis.h"

#include "profile/progress.h"

#define PARTS_PER_CORE 4
/* Coarser tasks still cost something to start. */
#define OVERHEAD_LEFT 0.05
/* Each gain takes two more passes over the graph, so a huge one has them for its worst findings. */
#define MOST_STRAND_PASSES 60000000U
#define LEAST_PASSES 3U

/* A problem's losses in the process with the most work. */
typedef struct {
  ParspanProblem *problem;
  const ParspanRow *row;
  double ns;
  double overhead_ns;
  double *costs; /* by site: the share of its own work that is left without them */
} Subject;

static Subject find_subject(const ParspanReport *report, const GArray *losses,
                            ParspanProblem *problem) {
  Subject subject = {.problem = problem, .costs = g_new(double, report->sites->count)};
  for (uint32_t i = 0; i < report->sites->count; i++)
    subject.costs[i] = 1;
  for (guint i = 0; i < losses->len; i++) {
    const ParspanWaste *loss = &g_array_index(losses, ParspanWaste, i);
    g_autofree char *key = parspan_kind_of(loss) == problem->kind ? parspan_waste_key(loss) : NULL;
    if (g_strcmp0(key, problem->key) != 0)
      continue;
    subject.row = loss->row;
    subject.ns += loss->ns;
    subject.overhead_ns += loss->source == PARSPAN_WASTE_OVERHEAD ? loss->ns : 0;
    if (loss->host) {
      double *cost = &subject.costs[loss->host - report->outcome->all_rows];
      double share = loss->ns / (double)MAX(loss->host->cost.own_work_ns, 1);
      *cost = MAX(*cost - (1 - OVERHEAD_LEFT) * share, OVERHEAD_LEFT);
    }
  }
  return subject;
}

/* NULL if the site cannot be named as a target. */
static ParspanScenario *divide(const ParspanDiagnosis *diagnosis, const Subject *subject,
                               char *const *source) {
  const ParspanReport *base = diagnosis->report;
  const ParspanRow *row = subject->row;
  uint32_t site = row->site->kind == PARSPAN_SITE_BARRIER
                      ? row->facts.idleness.region
                      : (uint32_t)(row - base->outcome->all_rows);
  bool reschedules = subject->problem->kind->cure == PARSPAN_CURE_RESCHEDULE &&
                     !base->totals.is_folded && row->site->kind == PARSPAN_SITE_LOOP &&
                     row->facts.estimated && !row->facts.marks;
  ParspanChange change = {
      .kind = reschedules ? PARSPAN_CHANGE_SCHEDULE : PARSPAN_CHANGE_PARALLELIZE,
      .target = parspan_target_of_site(base->run, site, !reschedules),
      .factor = PARTS_PER_CORE * MAX(parspan_outcome_cores(base->outcome), diagnosis->cores)};
  if (!change.target)
    return NULL;
  g_autoptr(GArray) changes = g_array_append_val(parspan_changes_new(), change);
  if (subject->problem->kind->cure == PARSPAN_CURE_SHARE)
    return parspan_scenario_new(base->run, changes, subject->costs);
  subject->problem->command = parspan_changes_command("whatif", source, changes);
  return parspan_scenario_new(base->run, changes, NULL);
}

/* The run without the runtime's code that the subject has, and without its lock or sleep. */
static ParspanScenario *remove_cause(const ParspanReport *base, const Subject *subject) {
  ParspanScenario *scenario = parspan_scenario_new(base->run, NULL, subject->costs);
  double share = MIN(subject->overhead_ns / (double)MAX(base->totals.overhead_ns, 1), 1);
  scenario->overhead_ns *= 1 - (1 - OVERHEAD_LEFT) * share;
  if (subject->problem->kind->cure == PARSPAN_CURE_LIFT)
    scenario->lifted_site = (uint32_t)(subject->row - base->outcome->all_rows);
  return scenario;
}

/* The wall clock makes sleep a part of the strands' costs, which no scenario can take out. */
static ParspanCure cure_of(const ParspanReport *base, const Subject *subject) {
  ParspanCure cure = subject->row ? subject->problem->kind->cure : PARSPAN_CURE_NONE;
  bool is_in_costs = cure == PARSPAN_CURE_LIFT && base->part->clock == PARSPAN_CLOCK_WALL &&
                     !subject->row->facts.waits;
  return is_in_costs ? PARSPAN_CURE_NONE : cure;
}

/* For time that the graph has no edge, hold or cost for, such as that of handing a lock over or of
 * waking a thread. It comes off the elapsed time, down to `least_ns`. */
static double gain_as_measured(const ParspanReport *base, const Subject *subject, double least_ns) {
  double elapsed_ns = (double)base->elapsed_ns;
  double left_ns = elapsed_ns - subject->ns / parspan_run_threads(base->run);
  return MAX(elapsed_ns / MAX(MAX(left_ns, least_ns), 1), 1);
}

static double least_without_cure(const ParspanReport *base, const Subject *subject) {
  uint64_t asleep_ns = base->part->clock == PARSPAN_CLOCK_WALL ? base->totals.blocked_ns : 0;
  uint32_t threads = MIN(parspan_run_threads(base->run), PARSPAN_MAX_CORES);
  return subject->row ? (double)(base->work_ns - MIN(asleep_ns, base->work_ns)) /
                            parspan_outcome_cores(base->outcome)
                      : (double)parspan_forecast_time_ns(base->outcome, threads);
}

static void predict(const ParspanDiagnosis *diagnosis, const Subject *subject,
                    char *const *source) {
  const ParspanReport *base = diagnosis->report;
  ParspanProblem *problem = subject->problem;
  ParspanCure cure = cure_of(base, subject);
  if (cure == PARSPAN_CURE_NONE) {
    problem->gain = gain_as_measured(base, subject, least_without_cure(base, subject));
    return;
  }
  bool divides = cure <= PARSPAN_CURE_SHARE;
  ParspanScenario *fix = divides ? divide(diagnosis, subject, source) : remove_cause(base, subject);
  if (!fix)
    return;
  g_autoptr(ParspanOutcome) after = parspan_outcome_under(base->outcome, fix);
  uint32_t cores = parspan_outcome_cores(base->outcome);
  problem->many_cores_gain = MAX(parspan_forecast_gain(after, diagnosis->cores), 1);
  problem->gain = MAX(parspan_forecast_gain(after, cores), 1);
  if (cure == PARSPAN_CURE_COARSEN || problem->kind->sources == PARSPAN_WASTE_LOCK) {
    double least_ns = (double)parspan_forecast_time_ns(after, cores);
    problem->gain = MAX(problem->gain, gain_as_measured(base, subject, least_ns));
  }
}

void parspan_diagnosis_predict(ParspanDiagnosis *diagnosis, char *const *source) {
  g_autoptr(GArray) losses = parspan_balance_draw(diagnosis->report).losses;
  uint32_t strands = diagnosis->report->run->graph->strands.count;
  guint count = MIN(diagnosis->problems->len, MAX(MOST_STRAND_PASSES / strands, LEAST_PASSES));
  for (guint i = 0; i < count; i++) {
    Subject subject = find_subject(diagnosis->report, losses, diagnosis->problems->pdata[i]);
    if (subject.ns > 0)
      predict(diagnosis, &subject, source);
    g_free(subject.costs);
    parspan_progress_report("Trying fixes", (i + 1.0) / count);
  }
}
