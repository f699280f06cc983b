/* What each finding's fix would gain: the forecast with it over the forecast without. */
#include "verbs/diagnose/diagnose.h"

#include "render/render.h"
#include "verbs/predict/forecast.h"
#include "verbs/whatif/whatif.h"

#include <math.h>

#define PARTS_PER_CORE 4
/* Coarser tasks still cost something to start. */
#define OVERHEAD_LEFT 0.05
/* Each gain is one more pass over the graph. The worst findings' are simulated. */
#define MOST_STRAND_PASSES 60000000U
#define MOST_SIMULATED_STRANDS 1000000U
#define LEAST_PASSES 3U

typedef struct {
  const ParspanReport *base;
  ParspanLayout *layout;
  uint32_t threads;
  uint32_t cores[2]; /* that the run had, and many */
  uint64_t before_ns[2];
} Forecaster;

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

static void compare(const Forecaster *forecaster, ParspanProblem *finding,
                    const ParspanReport *after, const ParspanLayout *layout) {
  finding->gain = MAX(parspan_ratio(forecaster->before_ns[0],
                                    parspan_forecast_ns(after, layout, forecaster->cores[0])),
                      1);
  finding->many_cores_gain =
      MAX(parspan_ratio(forecaster->before_ns[1],
                        parspan_forecast_ns(after, layout, forecaster->cores[1])),
          1);
}

static void divide(const Forecaster *forecaster, ParspanProblem *finding, const ParspanRow *row,
                   char *const *source) {
  const ParspanReport *base = forecaster->base;
  uint32_t site = row->site->kind == PARSPAN_SITE_BARRIER ? row->facts.ledger.region
                                                          : (uint32_t)(row - base->all_rows);
  bool reschedules = finding->property->cure == PARSPAN_CURE_RESCHEDULE && forecaster->layout &&
                     row->site->kind == PARSPAN_SITE_LOOP && row->facts.estimated &&
                     !row->facts.marks;
  ParspanChange change = {reschedules ? PARSPAN_CHANGE_SCHEDULE : PARSPAN_CHANGE_PARALLELIZE,
                          parspan_target_of_site(base->run, site, !reschedules),
                          PARTS_PER_CORE * MAX(forecaster->cores[0], forecaster->cores[1])};
  if (!change.target)
    return;
  g_autoptr(GArray) changes = g_array_append_val(parspan_changes_new(), change);
  g_autoptr(ParspanReport) after = parspan_report_change(base, changes, NULL);
  compare(forecaster, finding, after, forecaster->layout);
  finding->command = parspan_whatif_command("whatif", source, changes);
}

static void coarsen(const Forecaster *forecaster, ParspanProblem *finding, Subject subject) {
  const ParspanReport *base = forecaster->base;
  g_autofree double *costs = g_new(double, base->sites->count);
  for (uint32_t i = 0; i < base->sites->count; i++)
    costs[i] =
        &base->all_rows[i] != subject.row
            ? 1
            : 1 - (1 - OVERHEAD_LEFT) *
                      MIN(subject.inline_ns / (double)MAX(subject.row->cost.own_work_ns, 1), 1);
  g_autoptr(ParspanReport) lighter = parspan_report_change(base, NULL, costs);
  ParspanReport after = *lighter;
  ParspanLayout layout = forecaster->layout ? *forecaster->layout : (ParspanLayout){0};
  double left = 1 - (1 - OVERHEAD_LEFT) *
                        MIN(subject.overhead_ns / (double)MAX(after.totals.overhead_ns, 1), 1);
  after.totals.overhead_ns = (uint64_t)((double)after.totals.overhead_ns * left);
  layout.start_ns *= left;
  compare(forecaster, finding, &after, forecaster->layout ? &layout : NULL);
}

static void lift(const Forecaster *forecaster, ParspanProblem *finding, const ParspanRow *row) {
  const ParspanReport *base = forecaster->base;
  ParspanScenario *scenario = parspan_scenario_new(base->run, NULL, NULL);
  scenario->lifted_site = (uint32_t)(row - base->all_rows);
  g_autoptr(ParspanReport) after = parspan_report_trial(base, parspan_trial_new(scenario));
  compare(forecaster, finding, after, forecaster->layout);
}

/* For time that the graph has no edge, hold or cost for. What is left still bounds the run. */
static void take_off(const Forecaster *forecaster, ParspanProblem *finding, Subject subject) {
  const ParspanReport *base = forecaster->base;
  uint64_t asleep_ns = base->part->clock == PARSPAN_CLOCK_WALL ? base->totals.blocked_ns : 0;
  double elapsed_ns = (double)base->elapsed_ns;
  double least_ns =
      subject.row ? (double)(base->work_ns - MIN(asleep_ns, base->work_ns)) / forecaster->cores[0]
                  : (double)parspan_forecast_ns(base, forecaster->layout,
                                                MIN(forecaster->threads, PARSPAN_MAX_CORES));
  finding->gain =
      MAX(elapsed_ns / MAX(MAX(elapsed_ns - subject.ns / forecaster->threads, least_ns), 1),
          MAX(finding->gain, 1));
}

static void predict(const Forecaster *forecaster, ParspanProblem *finding, Subject subject,
                    char *const *source) {
  const ParspanRow *row = subject.row;
  switch (row ? finding->property->cure : PARSPAN_CURE_TAKE_OFF) {
  case PARSPAN_CURE_DIVIDE:
  case PARSPAN_CURE_RESCHEDULE:
    divide(forecaster, finding, row, source);
    break;
  case PARSPAN_CURE_COARSEN:
    coarsen(forecaster, finding, subject);
    take_off(forecaster, finding, subject);
    break;
  case PARSPAN_CURE_LIFT:
    if (forecaster->base->part->clock != PARSPAN_CLOCK_WALL || row->facts.waits)
      lift(forecaster, finding, row);
    else
      take_off(forecaster, finding, subject);
    break;
  case PARSPAN_CURE_TAKE_OFF:
    take_off(forecaster, finding, subject);
  }
}

static void forecast_before(Forecaster *forecaster, ParspanLayout *layout) {
  forecaster->layout = layout;
  for (int i = 0; i < 2; i++)
    forecaster->before_ns[i] = parspan_forecast_ns(forecaster->base, layout, forecaster->cores[i]);
}

void parspan_diagnosis_predict(ParspanDiagnosis *diagnosis, char *const *source) {
  const ParspanReport *report = diagnosis->report;
  ParspanBalance balance = parspan_balance_draw(report);
  g_autoptr(GArray) losses = balance.losses;
  g_autoptr(ParspanLayout) layout = parspan_forecast_layout_if_quick(report, NULL);
  Forecaster forecaster = {
      report,
      NULL,
      balance.threads,
      {MIN(MIN(balance.threads, PARSPAN_MAX_CORES), (uint32_t)ceil(report->granted_cpus)),
       diagnosis->cores}};
  uint32_t strands = report->run->graph->strands.count;
  guint most = MAX(MOST_STRAND_PASSES / strands, LEAST_PASSES);
  forecast_before(&forecaster, layout);
  for (guint i = 0; i < MIN(diagnosis->findings->len, most); i++) {
    if (i == MAX(MOST_SIMULATED_STRANDS / strands, LEAST_PASSES))
      forecast_before(&forecaster, NULL);
    ParspanProblem *finding = diagnosis->findings->pdata[i];
    Subject subject = find_subject(losses, finding);
    if (subject.ns > 0)
      predict(&forecaster, finding, subject, source);
  }
}

uint64_t parspan_diagnosis_ideal_ns(const ParspanReport *report) {
  g_autoptr(ParspanLayout) layout = parspan_forecast_layout_if_quick(report, NULL);
  uint32_t threads = MIN(parspan_balance_count_threads(report), PARSPAN_MAX_CORES);
  if (!layout || threads == 1)
    return parspan_forecast_least_ns(report, threads);
  layout->start_ns = 0;
  return parspan_forecast_ns(report, layout, threads);
}
