/* What every verb says with a forecast or a fix. */
#include "profiles/judge.h"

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

char *parspan_schedule_caveat(const ParspanReport *report, uint32_t site) {
  double excess_ns = MAX(parspan_row_excess_ns(&report->outcome->all_rows[site]), 1);
  return g_strdup_printf("The profile cannot show how the slowest share's extra %s is spread. If "
                         "it is all in one iteration, no schedule gives a speed-up above %s.",
                         PARSPAN_TIME(parspan_whole(excess_ns)),
                         parspan_figure_ratio(MAX((double)report->work_ns / excess_ns, 1)).text);
}

static char *change_argument(const ParspanChange *change) {
  if (change->kind == PARSPAN_CHANGE_SCHEDULE)
    return g_strconcat(change->target->text, "=dynamic", NULL);
  return g_strdup_printf("%s=%.12g", change->target->text, change->factor);
}

char *parspan_changes_command(const char *verb, char *const *source, const GArray *changes) {
  g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
  g_ptr_array_add(words, g_strdup("parspan"));
  g_ptr_array_add(words, g_strdup(verb));
  for (guint i = 0; changes && i < changes->len; i++) {
    const ParspanChange *change = &g_array_index(changes, ParspanChange, i);
    g_ptr_array_add(words, g_strconcat("--", parspan_change_kind_name(change->kind), NULL));
    g_ptr_array_add(words, change_argument(change));
  }
  for (; source && *source; source++)
    g_ptr_array_add(words, g_strdup(*source));
  g_ptr_array_add(words, NULL);
  return parspan_text_command((char **)words->pdata);
}
