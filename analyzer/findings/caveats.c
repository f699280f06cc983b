/* What every verb says with a forecast or a fix. */
#include "findings/findings.h"

static void warn_of_cap(const ParspanReport *report, const ParspanRow *cap, GPtrArray *warnings) {
  g_autofree char *place = parspan_row_describe(cap);
  uint32_t threads = MAX(cap->facts.largest_team, 1);
  g_ptr_array_add(warnings,
                  g_strdup_printf("Predictions keep %s in the pieces that it had for %u thread%s, "
                                  "so above that many cores they may be too low.%s%s",
                                  place, threads, parspan_plural(threads),
                                  report->next_command ? " To lift the cap: " : "",
                                  report->next_command ? report->next_command : ""));
}

static void warn_if(GPtrArray *warnings, bool holds, const char *text) {
  if (holds)
    g_ptr_array_add(warnings, g_strdup(text));
}

char *parspan_report_doubt(const ParspanReport *report) {
  g_autoptr(GPtrArray) findings = parspan_findings_new(report, PARSPAN_MANY_CORES);
  const ParspanFinding *doubt = parspan_findings_voiced(findings, PARSPAN_VOICE_OPENS);
  doubt = doubt ? doubt : parspan_findings_voiced(findings, PARSPAN_VOICE_DOUBTS);
  return doubt ? g_strdup(doubt->evidence) : NULL;
}

char *parspan_advice_describe_none(uint32_t cores) {
  return g_strdup_printf(
      "Nothing was found that a known fix would speed up by %.0f%% on %u core%s. To make each core "
      "faster, `parspan loops` says what holds the hot loops back.",
      100 * (PARSPAN_LEAST_GAIN - 1), cores, parspan_plural(cores));
}

void parspan_forecast_warn(const ParspanReport *report, GPtrArray *warnings) {
  const ParspanRow *cap = parspan_report_find_cap(report);
  if (cap)
    warn_of_cap(report, cap, warnings);
  warn_if(warnings, parspan_report_find_pool(report),
          "Predictions keep the work on the threads that the program started in this run, so on "
          "more cores they may be too low.");
  warn_if(warnings, report->totals.is_folded,
          "A folded profile cannot be simulated, so times come from the work and the span alone. "
          "After a change the span may be longer than shown, since the path may move to one that "
          "was folded away. For both, record with a larger --max-size.");
  g_autofree char *doubt = parspan_report_doubt(report);
  if (doubt)
    g_ptr_array_add(warnings,
                    g_strdup_printf("The program may gain much less than predicted: %s.", doubt));
  else
    warn_if(warnings, report->basis == PARSPAN_BASIS_LOWER_BOUND,
            "The span is only a lower bound, so predicted speed-ups may be far too high.");
  g_ptr_array_extend(warnings, report->warnings, (GCopyFunc)(void (*)(void))g_strdup, NULL);
}

static char *change_argument(const ParspanChange *change) {
  if (!parspan_change_has_value(change->kind))
    return g_strdup(change->target->text);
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
