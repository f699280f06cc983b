/* The sentences on what a report's figures mean. They name the first thing that holds the program
 * back, and are hopeful only when nothing known speaks against it. */
#include "findings/findings.h"

#include "profiles/job.h"

#include <string.h>

static void add_sentence(GString *verdict, const ParspanFinding *finding) {
  g_autofree char *sentence = finding ? parspan_finding_describe(finding, "") : NULL;
  if (sentence)
    g_string_append_printf(verdict, "%s ", sentence);
}

static void add_span(const ParspanReport *report, GString *verdict) {
  if (report->outcome->rows->len == 0) {
    g_string_append(verdict, "Nothing was recorded. ");
    return;
  }
  const ParspanRow *top = report->outcome->rows->pdata[0];
  g_autofree char *place = parspan_row_describe(top);
  /* A job's verdict has said where its own path is. */
  g_autofree char *path =
      report->outcome->job
          ? g_strdup("")
          : g_strdup_printf(", and %s of the critical path is %s%s",
                            PARSPAN_PERCENT(top->cost.critical_ns, report->span_ns), place,
                            2 * (top->fault_ns + top->map_ns) > top->cost.own_work_ns
                                ? ", which mostly gets and gives back memory in the kernel"
                                : "");
  double ceiling = parspan_outcome_ceiling(report->outcome);
  g_string_append_printf(
      verdict, "%s more than %s times as fast as one%s. ",
      parspan_report_find_cap(report) || parspan_report_find_pool(report)
          ? "As this run divided its work, no number of cores can make this program"
      : ceiling < PARSPAN_SERIAL_CEILING
          ? "This program is mostly serial: no number of cores can make it"
          : "No number of cores can make this program",
      parspan_figure_ratio(ceiling).text, path);
}

static void add_outlook(const ParspanReport *report, const GPtrArray *findings, GString *verdict) {
  const ParspanFinding *doubt = parspan_findings_voiced(findings, PARSPAN_VOICE_DOUBTS);
  bool is_opened = parspan_findings_voiced(findings, PARSPAN_VOICE_OPENS);
  double ceiling = parspan_outcome_ceiling(report->outcome);
  if (ceiling < PARSPAN_MANY_CORES)
    add_span(report, verdict);
  if (doubt && !is_opened && ceiling >= PARSPAN_SERIAL_CEILING)
    g_string_append_printf(verdict, "It may gain much less: %s. ", doubt->evidence);
}

/* A ceiling that the next recording will lift is not worth stating. */
static char *write_verdict(const ParspanReport *report, const GPtrArray *findings) {
  const ParspanFinding *alone = parspan_findings_voiced(findings, PARSPAN_VOICE_ALONE);
  const ParspanFinding *limit = parspan_findings_voiced(findings, PARSPAN_VOICE_REPLACES);
  if (alone)
    return parspan_finding_describe(alone, "");
  GString *verdict = g_string_new(
      report->complete ? "" : "This profile is incomplete, and speaks only for what it holds. ");
  if (report->job)
    parspan_job_add_verdict(report, verdict);
  add_sentence(verdict, parspan_findings_voiced(findings, PARSPAN_VOICE_OPENS));
  add_sentence(verdict, limit);
  if (!limit && !report->next_command)
    add_outlook(report, findings, verdict);
  for (guint i = 0; i < findings->len; i++)
    if (((const ParspanFinding *)findings->pdata[i])->voice == PARSPAN_VOICE_CLOSES)
      add_sentence(verdict, findings->pdata[i]);
  g_string_append(verdict, report->next_command ? "To lift the cap, on this same machine:" : "");
  return g_strchomp(g_string_free(verdict, FALSE));
}

/* What the verdict has said is not said again. */
static void warn(ParspanReport *report, const ParspanFinding *finding) {
  g_autofree char *text = parspan_finding_describe(finding, finding->warning);
  g_autofree char *others =
      finding->n_others ? g_strdup_printf(" The like holds for %u more site%s.", finding->n_others,
                                          parspan_plural(finding->n_others))
                        : NULL;
  bool is_minor = finding->is_minor || strstr(report->verdict, finding->evidence + 1);
  g_ptr_array_add(is_minor ? report->notes : report->warnings, g_strconcat(text, others, NULL));
}

ParspanReport *parspan_report_judge(ParspanReport *report) {
  if (!report)
    return NULL;
  report->next_command = parspan_report_lift_cap(report);
  g_autoptr(GPtrArray) findings = parspan_findings_new(report, PARSPAN_MANY_CORES);
  /* After a change, the path may be one that was folded away. */
  report->basis =
      report->base && report->totals.is_folded ? PARSPAN_BASIS_LOWER_BOUND : PARSPAN_BASIS_EXACT;
  report->verdict = write_verdict(report, findings);
  for (guint i = 0; i < findings->len; i++) {
    const ParspanFinding *finding = findings->pdata[i];
    report->basis = MAX(report->basis, finding->kind->basis);
    if (finding->warning)
      warn(report, finding);
  }
  return report;
}

void parspan_report_add_forecast(ParspanReport *report, uint32_t cores) {
  report->forecast = parspan_forecast(report->outcome, cores);
  if (!parspan_report_saw_runtime(report) || report->next_command ||
      parspan_report_find_pool(report))
    return;
  g_autofree char *opening = parspan_forecast_describe(&report->forecast);
  g_autofree char *rest = report->verdict;
  report->verdict = g_strchomp(report->complete ? g_strjoin(" ", opening, rest, NULL)
                                                : g_strjoin(" ", rest, opening, NULL));
}
