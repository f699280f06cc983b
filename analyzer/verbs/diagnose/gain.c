/* What each finding's fix would gain: the forecast with it over the forecast without. */
#include "verbs/diagnose/diagnose.h"

#include "profile/progress.h"

#define PARTS_PER_CORE 4
/* Coarser tasks still cost something to start. */
#define OVERHEAD_LEFT 0.05
/* Each gain takes two more passes over the graph, so a huge one has them for its worst findings. */
#define MOST_STRAND_PASSES 60000000U
#define LEAST_PASSES 3U

typedef struct {
  const ParspanRow *row;
  double ns;
  double overhead_ns;
  double inline_ns;
} Subject;

/* The finding's part in this process. */
static Subject find_subject(const GArray *losses, const ParspanProblem *finding) {
  Subject subject = {0};
  for (guint i = 0; i < losses->len; i++) {
    const ParspanWaste *loss = &g_array_index(losses, ParspanWaste, i);
    g_autofree char *key =
        parspan_property_of(loss) == finding->property ? parspan_waste_key(loss) : NULL;
    if (g_strcmp0(key, finding->key) == 0)
      subject = (Subject){
          loss->row, subject.ns + loss->ns,
          subject.overhead_ns + (loss->source == PARSPAN_WASTE_OVERHEAD ? loss->ns : 0),
          subject.inline_ns + (loss->source == PARSPAN_WASTE_INLINE_OVERHEAD ? loss->ns : 0)};
  }
  return subject;
}

/* Takes ownership of `scenario`. */
static void try_fix(const ParspanDiagnosis *diagnosis, ParspanProblem *finding,
                    ParspanScenario *scenario) {
  const ParspanOutcome *base = diagnosis->report->outcome;
  g_autoptr(ParspanOutcome) after = parspan_outcome_under(base, scenario);
  finding->gain = MAX(parspan_forecast_gain(after, parspan_outcome_cores(base)), 1);
  finding->many_cores_gain = MAX(parspan_forecast_gain(after, diagnosis->cores), 1);
}

static void divide(const ParspanDiagnosis *diagnosis, ParspanProblem *finding,
                   const ParspanRow *row, char *const *source) {
  const ParspanReport *base = diagnosis->report;
  uint32_t site = row->site->kind == PARSPAN_SITE_BARRIER
                      ? row->facts.ledger.region
                      : (uint32_t)(row - base->outcome->all_rows);
  bool reschedules = finding->property->cure == PARSPAN_CURE_RESCHEDULE &&
                     !base->totals.is_folded && row->site->kind == PARSPAN_SITE_LOOP &&
                     row->facts.estimated && !row->facts.marks;
  ParspanChange change = {reschedules ? PARSPAN_CHANGE_SCHEDULE : PARSPAN_CHANGE_PARALLELIZE,
                          parspan_target_of_site(base->run, site, !reschedules),
                          PARTS_PER_CORE *
                              MAX(parspan_outcome_cores(base->outcome), diagnosis->cores)};
  if (!change.target)
    return;
  g_autoptr(GArray) changes = g_array_append_val(parspan_changes_new(), change);
  try_fix(diagnosis, finding, parspan_scenario_new(base->run, changes, NULL));
  finding->command = parspan_changes_command("whatif", source, changes);
}

static void coarsen(const ParspanDiagnosis *diagnosis, ParspanProblem *finding, Subject subject) {
  const ParspanReport *base = diagnosis->report;
  g_autofree double *costs = g_new(double, base->sites->count);
  for (uint32_t i = 0; i < base->sites->count; i++)
    costs[i] =
        &base->outcome->all_rows[i] != subject.row
            ? 1
            : 1 - (1 - OVERHEAD_LEFT) *
                      MIN(subject.inline_ns / (double)MAX(subject.row->cost.own_work_ns, 1), 1);
  ParspanScenario *scenario = parspan_scenario_new(base->run, NULL, costs);
  scenario->overhead_ns *=
      1 -
      (1 - OVERHEAD_LEFT) * MIN(subject.overhead_ns / (double)MAX(base->totals.overhead_ns, 1), 1);
  try_fix(diagnosis, finding, scenario);
}

static void lift(const ParspanDiagnosis *diagnosis, ParspanProblem *finding,
                 const ParspanRow *row) {
  ParspanScenario *scenario = parspan_scenario_new(diagnosis->report->run, NULL, NULL);
  scenario->lifted_site = (uint32_t)(row - diagnosis->report->outcome->all_rows);
  try_fix(diagnosis, finding, scenario);
}

/* For time that the graph has no edge, hold or cost for. What is left still bounds the run. */
static void take_off(const ParspanDiagnosis *diagnosis, ParspanProblem *finding, Subject subject) {
  const ParspanReport *base = diagnosis->report;
  uint64_t asleep_ns = base->part->clock == PARSPAN_CLOCK_WALL ? base->totals.blocked_ns : 0;
  uint32_t threads = parspan_run_threads(base->run);
  double elapsed_ns = (double)base->elapsed_ns;
  double least_ns = subject.row ? (double)(base->work_ns - MIN(asleep_ns, base->work_ns)) /
                                      parspan_outcome_cores(base->outcome)
                                : (double)parspan_forecast_time_ns(base->outcome,
                                                                   MIN(threads, PARSPAN_MAX_CORES));
  finding->gain = MAX(elapsed_ns / MAX(MAX(elapsed_ns - subject.ns / threads, least_ns), 1),
                      MAX(finding->gain, 1));
}

static void predict(const ParspanDiagnosis *diagnosis, ParspanProblem *finding, Subject subject,
                    char *const *source) {
  const ParspanRow *row = subject.row;
  switch (row ? finding->property->cure : PARSPAN_CURE_TAKE_OFF) {
  case PARSPAN_CURE_DIVIDE:
  case PARSPAN_CURE_RESCHEDULE:
    divide(diagnosis, finding, row, source);
    break;
  case PARSPAN_CURE_COARSEN:
    coarsen(diagnosis, finding, subject);
    take_off(diagnosis, finding, subject);
    break;
  case PARSPAN_CURE_LIFT:
    if (diagnosis->report->part->clock != PARSPAN_CLOCK_WALL || row->facts.waits)
      lift(diagnosis, finding, row);
    else
      take_off(diagnosis, finding, subject);
    break;
  case PARSPAN_CURE_TAKE_OFF:
    take_off(diagnosis, finding, subject);
  }
}

void parspan_diagnosis_predict(ParspanDiagnosis *diagnosis, char *const *source) {
  g_autoptr(GArray) losses = parspan_balance_draw(diagnosis->report).losses;
  uint32_t strands = diagnosis->report->run->graph->strands.count;
  guint count = MIN(diagnosis->findings->len, MAX(MOST_STRAND_PASSES / strands, LEAST_PASSES));
  for (guint i = 0; i < count; i++) {
    ParspanProblem *finding = diagnosis->findings->pdata[i];
    Subject subject = find_subject(losses, finding);
    if (subject.ns > 0)
      predict(diagnosis, finding, subject, source);
    parspan_progress_report("Trying fixes", (i + 1.0) / count);
  }
}
