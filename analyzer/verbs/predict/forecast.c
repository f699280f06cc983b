#include "verbs/predict/forecast.h"

#include "profiles/judge.h"

#include <math.h>

#define QUICK_STRANDS 300000

uint64_t parspan_forecast_one_core_ns(const ParspanReport *report) {
  return report->work_ns + report->totals.overhead_ns + report->core_blocked_ns;
}

uint64_t parspan_forecast_least_ns(const ParspanReport *report, uint32_t cores) {
  return MAX((report->work_ns + report->core_blocked_ns) / cores,
             MAX(report->blocked_span_ns, report->locked_span_ns));
}

uint64_t parspan_forecast_ns(const ParspanReport *report, const ParspanLayout *layout,
                             uint32_t cores) {
  uint64_t one_core_ns = parspan_forecast_one_core_ns(report);
  uint64_t time_ns = layout && cores > 1
                         ? parspan_simulate(layout, report->trial->scenario, cores)
                         : (uint64_t)parspan_greedy_time_ns((double)one_core_ns,
                                                            (double)report->blocked_span_ns, cores);
  return MAX(time_ns, parspan_forecast_least_ns(report, cores));
}

ParspanLayout *parspan_forecast_layout_if_quick(const ParspanReport *report,
                                                const GArray *changes) {
  bool is_needed = false; /* the bounds know nothing of schedules */
  for (guint i = 0; changes && i < changes->len; i++)
    is_needed |= g_array_index(changes, ParspanChange, i).kind == PARSPAN_CHANGE_SCHEDULE;
  const ParspanGraph *graph = report->run->graph;
  return is_needed || graph->strands.count <= QUICK_STRANDS ? parspan_layout_new(graph) : NULL;
}

/* Threads that mostly sleep need no CPU each. */
uint32_t parspan_forecast_recorded_cores(const ParspanReport *report) {
  const ParspanTotals *totals = &report->totals;
  uint32_t threads = CLAMP(totals->largest_team > 1 ? totals->largest_team : totals->threads, 1,
                           PARSPAN_MAX_CORES);
  bool sleeps = 2 * totals->blocked_ns > report->work_ns + report->core_blocked_ns;
  return sleeps ? threads : (uint32_t)MIN(threads, ceil(report->granted_cpus));
}

void parspan_forecast_warn(const ParspanReport *report, bool is_alone, GPtrArray *warnings) {
  const ParspanRow *capped = parspan_judge_capped(report);
  if (is_alone)
    g_ptr_array_add(
        warnings,
        g_strdup(
            "Predicted speed-ups are a ceiling: one profile cannot show how memory bandwidth and "
            "contention slow the work on more cores. To measure that, give `parspan predict` "
            "profiles at several thread counts."));
  if (capped) {
    g_autofree char *place = parspan_row_describe(capped);
    g_ptr_array_add(warnings,
                    g_strdup_printf("Predictions keep %s in the pieces that it had for %u "
                                    "thread%s, so above that many cores they may be too low.%s%s",
                                    place, MAX(capped->facts.largest_team, 1),
                                    parspan_plural(MAX(capped->facts.largest_team, 1)),
                                    report->next_command ? " To lift the cap: " : "",
                                    report->next_command ? report->next_command : ""));
  }
  if (report->totals.is_folded)
    g_ptr_array_add(
        warnings,
        g_strdup("A folded profile cannot be simulated, so times come from the work and the span "
                 "alone. After a change the span may be longer than shown, since the path may move "
                 "to one that was folded away. For both, record with a larger --max-size."));
  if (report->basis == PARSPAN_BASIS_LOWER_BOUND)
    g_ptr_array_add(
        warnings,
        g_strdup("The span is only a lower bound, so predicted speed-ups may be far too high."));
  g_autoptr(GArray) doubts = parspan_report_list_doubts(report);
  if (doubts->len)
    g_ptr_array_add(warnings, g_strdup_printf("The program may gain much less than predicted: %s.",
                                              g_array_index(doubts, ParspanDoubt, 0).clause));
  g_ptr_array_extend(warnings, report->warnings, (GCopyFunc)(void (*)(void))g_strdup, NULL);
}

void parspan_forecast_point(ParspanPoint *point, const ParspanLayout *layout,
                            const ParspanReport *likely, const ParspanReport *worst,
                            uint64_t burdened_ns) {
  point->time_ns = parspan_forecast_ns(likely, layout, point->cores);
  point->lower_ns = parspan_forecast_least_ns(likely, point->cores);
  double upper_ns =
      parspan_burdened_time_ns((double)parspan_forecast_one_core_ns(worst),
                               (double)MAX(burdened_ns, worst->locked_span_ns), point->cores);
  point->upper_ns = MAX(parspan_whole(upper_ns), point->time_ns);
}
