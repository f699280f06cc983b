#include "verbs/predict/predict.h"

#include "findings/findings.h"
#include "profile/error.h"
#include "profile/progress.h"

#include <math.h>
#include <string.h>

#define NOTABLE_ERROR 0.15
#define NOTABLE_ERROR_NS 10000000
#define NOTABLE_GROWTH 1.1

static void clear_check(void *check) {
  g_free(((ParspanCheckedRun *)check)->profile);
}

ParspanPrediction *parspan_prediction_new(void) {
  ParspanPrediction *prediction = g_new(ParspanPrediction, 1);
  *prediction = (ParspanPrediction){.inflation = parspan_inflation_new(),
                                    .least_detail = UINT32_MAX,
                                    .checks = g_array_new(FALSE, FALSE, sizeof(ParspanCheckedRun)),
                                    .points = g_array_new(FALSE, FALSE, sizeof(ParspanPoint)),
                                    .growths = g_array_new(FALSE, FALSE, sizeof(ParspanGrowth)),
                                    .warnings = g_ptr_array_new_with_free_func(g_free)};
  g_array_set_clear_func(prediction->checks, clear_check);
  return prediction;
}

void parspan_prediction_free(ParspanPrediction *prediction) {
  g_clear_pointer(&prediction->report, parspan_report_free);
  g_array_unref(prediction->inflation);
  g_array_unref(prediction->checks);
  g_array_unref(prediction->points);
  g_array_unref(prediction->growths);
  g_ptr_array_unref(prediction->warnings);
  g_free(prediction->verdict);
  g_free(prediction);
}

#define WARN(prediction, ...) g_ptr_array_add((prediction)->warnings, g_strdup_printf(__VA_ARGS__))

static gboolean check_comparable(ParspanPrediction *prediction, const char *profile,
                                 const ParspanReport *report, GError **error) {
  const char *known = parspan_report_program(prediction->report);
  if (strcmp(parspan_report_program(report), known) != 0)
    return parspan_fail(
        error, PARSPAN_ERROR_USAGE,
        "%s is a profile of %s, and those before it are of %s. Give profiles of one program.",
        profile, parspan_report_program(report), known);
  uint32_t sizes[] = {MAX(report->part->job.size, 1), MAX(prediction->report->part->job.size, 1)};
  if (sizes[0] != sizes[1])
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "%s has %u rank%s, and those before it have %u. Give jobs of one size, "
                        "with different numbers of threads.",
                        profile, sizes[0], parspan_plural(sizes[0]), sizes[1]);
  return parspan_report_check_comparable(
      &(ParspanNamedReport){.name = prediction->profile, .report = prediction->report},
      &(ParspanNamedReport){.name = profile, .report = report}, prediction->warnings, error);
}

/* The cores share the recorder's time, unless its pauses were spent waiting for a CPU. */
static void add_check(ParspanPrediction *prediction, const char *profile,
                      const ParspanReport *report) {
  uint32_t cores = parspan_outcome_cores(report->outcome);
  bool shares_cpus = MAX(report->totals.largest_team, report->part->launch_threads) >
                     MAX(cores, ceil(parspan_run_cpus(report->run)));
  uint64_t spare_ns = report->elapsed_ns - MIN(report->work_ns / cores, report->elapsed_ns);
  uint64_t recorder_ns = shares_cpus ? 0 : MIN(report->totals.paused_ns / cores, spare_ns);
  ParspanCheckedRun check = {.profile = g_strdup(profile),
                             .cores = cores,
                             .was_busy = parspan_report_had_busy_machine(report),
                             .shares_cpus = shares_cpus,
                             .measured_ns = report->elapsed_ns - recorder_ns,
                             .elapsed_ns = report->elapsed_ns,
                             .work_ns = report->work_ns};
  g_array_append_val(prediction->checks, check);
}

/* More threads show more of the structure. */
static uint32_t detail_of(const ParspanReport *report) {
  return MAX(report->totals.threads, report->part->launch_threads);
}

gboolean parspan_prediction_add(ParspanPrediction *prediction, const char *profile,
                                ParspanReport *report, GError **error) {
  g_autoptr(ParspanReport) spare = report;
  if (prediction->report && !check_comparable(prediction, profile, report, error))
    return FALSE;
  add_check(prediction, profile, report);
  if (detail_of(report) < prediction->least_detail) {
    prediction->least_detail = detail_of(report);
    prediction->one_core_ns = report->outcome->one_core_ns;
  }
  uint32_t cores = parspan_outcome_cores(report->outcome);
  if (!parspan_run_is_crowded(report->run)) /* taking turns on a CPU inflates work in another way */
    parspan_inflation_add(prediction->inflation, report->outcome, cores);
  if (!prediction->report || detail_of(report) > detail_of(prediction->report)) {
    spare = prediction->report;
    prediction->report = report;
    prediction->profile =
        g_array_index(prediction->checks, ParspanCheckedRun, prediction->checks->len - 1).profile;
  }
  return TRUE;
}

static bool has_inflation(const ParspanPrediction *prediction) {
  return prediction->most_threads > prediction->fewest_threads;
}

static ParspanForecast forecast_inflated(const ParspanPrediction *prediction, uint32_t cores,
                                         ParspanBeyond beyond) {
  g_autoptr(ParspanOutcome) inflated =
      parspan_inflation_apply(prediction->inflation, prediction->report->outcome, cores, beyond);
  return parspan_forecast(inflated, cores);
}

static ParspanPoint point_on(const ParspanPrediction *prediction, uint32_t cores) {
  ParspanPoint point = {.is_ceiling = !has_inflation(prediction) ||
                                      cores > prediction->most_threads ||
                                      prediction->fewest_threads > 1};
  point.forecast = has_inflation(prediction)
                       ? forecast_inflated(prediction, cores, PARSPAN_BEYOND_LIKELY)
                       : parspan_forecast(prediction->report->outcome, cores);
  if (has_inflation(prediction) && cores > prediction->most_threads) {
    ParspanForecast worst = forecast_inflated(prediction, cores, PARSPAN_BEYOND_WORST);
    point.forecast.longest_ns = MAX(point.forecast.longest_ns, worst.longest_ns);
    point.forecast.least_speedup = MIN(point.forecast.least_speedup, worst.least_speedup);
  }
  return point;
}

static void finish_check(ParspanPrediction *prediction, ParspanCheckedRun *check) {
  check->predicted_ns = point_on(prediction, check->cores).forecast.time_ns;
  double error = fabs(parspan_check_error(check));
  bool is_elsewhere = prediction->report->outcome->machine != parspan_machine_default();
  if (!is_elsewhere && error > NOTABLE_ERROR &&
      error * (double)check->measured_ns > NOTABLE_ERROR_NS)
    WARN(prediction, "The prediction is off by %s for the run that %s recorded%s.",
         parspan_figure_percent(error).text, check->profile,
         check->was_busy ? ". Other programs took that run's CPUs, which may be the whole cause"
                         : ", so it is no better on other numbers of cores");
}

static double added_ns(const ParspanGrowth *growth) {
  return (double)growth->row->cost.own_work_ns * (1 - 1 / growth->inflation);
}

static int by_added_work(const void *a, const void *b) {
  return (added_ns(a) < added_ns(b)) - (added_ns(a) > added_ns(b));
}

static void add_growths(ParspanPrediction *prediction) {
  const ParspanReport *report = prediction->report;
  const uint32_t threads[] = {prediction->fewest_threads, prediction->most_threads,
                              2 * prediction->most_threads};
  double *factors[G_N_ELEMENTS(threads)];
  for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
    factors[i] = parspan_inflation_on(prediction->inflation, report->outcome->trial, threads[i],
                                      PARSPAN_BEYOND_LIKELY);
  for (uint32_t site = 0; site < report->sites->count; site++) {
    ParspanGrowth growth = {.row = &report->outcome->all_rows[site],
                            .inflation = factors[1][site] / factors[0][site],
                            .is_saturating = factors[2][site] > factors[1][site]};
    if (growth.inflation >= NOTABLE_GROWTH && parspan_row_matters(report, growth.row))
      g_array_append_val(prediction->growths, growth);
  }
  g_array_sort(prediction->growths, by_added_work);
  for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
    g_free(factors[i]);
}

static char *judge(const ParspanPrediction *prediction) {
  const ParspanPoint *last = &g_array_index(prediction->points, ParspanPoint, 0);
  for (guint i = 1; i < prediction->points->len; i++)
    if (g_array_index(prediction->points, ParspanPoint, i).forecast.cores > last->forecast.cores)
      last = &g_array_index(prediction->points, ParspanPoint, i);
  g_autofree char *opening = parspan_forecast_describe(&last->forecast);
  GString *verdict = g_string_new(opening);
  if (prediction->report->basis == PARSPAN_BASIS_AS_SCHEDULED)
    g_string_append(verdict, " That is for the work as the recorded run divided it.");
  g_autofree char *doubt = parspan_report_doubt(prediction->report);
  if (doubt && !has_inflation(prediction))
    g_string_append_printf(verdict, " It may gain much less: %s.", doubt);
  if (prediction->growths->len) {
    const ParspanGrowth *growth = &g_array_index(prediction->growths, ParspanGrowth, 0);
    g_autofree char *place = parspan_row_describe(growth->row);
    g_string_append_printf(verdict,
                           " The work of %s was %s times as much on %u threads as on %u%s.", place,
                           parspan_figure_ratio(growth->inflation).text, prediction->most_threads,
                           prediction->fewest_threads,
                           growth->is_saturating ? ", as when threads queue for memory or a cache "
                                                   "line, and is taken to grow on at that rate"
                                                 : "");
  }
  return g_string_free(verdict, FALSE);
}

void parspan_prediction_finish(ParspanPrediction *prediction, const GArray *cores) {
  const ParspanInflationRun *runs = (const ParspanInflationRun *)prediction->inflation->data;
  guint n_runs = prediction->inflation->len;
  uint32_t own_cores = parspan_outcome_cores(prediction->report->outcome);
  prediction->fewest_threads = n_runs ? runs[0].threads : own_cores;
  prediction->most_threads = n_runs ? runs[n_runs - 1].threads : own_cores;
  prediction->report->outcome->one_core_ns = prediction->one_core_ns;
  for (guint i = 0; i < cores->len; i++) {
    ParspanPoint point = point_on(prediction, g_array_index(cores, uint32_t, i));
    g_array_append_val(prediction->points, point);
    parspan_progress_report("Simulating", (i + 1.0) / cores->len);
  }
  for (guint i = 0; i < prediction->checks->len; i++)
    finish_check(prediction, &g_array_index(prediction->checks, ParspanCheckedRun, i));
  add_growths(prediction);
  prediction->verdict = judge(prediction);
  bool goes_beyond = false;
  for (guint i = 0; i < cores->len; i++)
    goes_beyond |= g_array_index(cores, uint32_t, i) > prediction->most_threads;
  if (has_inflation(prediction) && goes_beyond)
    WARN(prediction,
         "Inflation was measured on up to %u threads. Above that it comes from the model, and the "
         "longest time is for all work growing on at its last rate.",
         prediction->most_threads);
  if (has_inflation(prediction) && prediction->fewest_threads > 1)
    WARN(prediction,
         "No profile has one thread, so the speed-ups leave out the inflation up to %u.",
         prediction->fewest_threads);
  if (!has_inflation(prediction) && prediction->checks->len > MAX(n_runs, 1))
    WARN(prediction, "A profile with far more threads than CPUs shows no inflation. Add one with a "
                     "thread for each CPU.");
  else if (!has_inflation(prediction) && prediction->checks->len > 1)
    WARN(prediction,
         "All the profiles had %u thread%s on a CPU at once, so they show no inflation.",
         prediction->most_threads, parspan_plural(prediction->most_threads));
  parspan_forecast_warn(prediction->report, prediction->warnings);
}
