/* The sentences on what a report's figures mean. They name the first thing that holds the program
 * back, and are hopeful only when nothing known speaks against it. */
#include "findings/findings.h"

#include "profiles/job.h"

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
  double ceiling = parspan_outcome_ceiling(report->outcome);
  g_string_append_printf(
      verdict, "%s more than %s times as fast as one, and %s of the critical path is %s. ",
      parspan_report_find_cap(report)
          ? "As this run divided its work, no number of cores can make this program"
      : ceiling < PARSPAN_SERIAL_CEILING
          ? "This program is mostly serial: no number of cores can make it"
          : "No number of cores can make this program",
      parspan_figure_ratio(ceiling).text, PARSPAN_PERCENT(top->cost.critical_ns, report->span_ns),
      place);
}

static void add_outlook(const ParspanReport *report, const GPtrArray *findings, GString *verdict) {
  const ParspanFinding *doubt = parspan_findings_voiced(findings, PARSPAN_VOICE_DOUBTS);
  bool is_opened = parspan_findings_voiced(findings, PARSPAN_VOICE_OPENS);
  double ceiling = parspan_outcome_ceiling(report->outcome);
  if (!doubt && !is_opened && ceiling >= PARSPAN_AMPLE * PARSPAN_MANY_CORES &&
      !(report->job && report->job->with[PARSPAN_RANK_WAITING]->len)) {
    g_string_append_printf(
        verdict,
        "The program's structure leaves enough parallelism for %d cores. Memory bandwidth and "
        "contention may still limit it: they show as work that grows with --threads. ",
        PARSPAN_MANY_CORES);
    return;
  }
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

static void warn(ParspanReport *report, const ParspanFinding *finding) {
  g_autofree char *text = parspan_finding_describe(finding, finding->warning);
  if (finding->n_others)
    parspan_report_warn(report, "%s The like holds for %u more site%s.", text, finding->n_others,
                        parspan_plural(finding->n_others));
  else
    parspan_report_warn(report, "%s", text);
}

ParspanReport *parspan_report_judge(ParspanReport *report) {
  if (!report)
    return NULL;
  report->next_command = parspan_report_lift_cap(report);
  g_autoptr(GPtrArray) findings = parspan_findings_new(report, PARSPAN_MANY_CORES);
  /* After a change, the path may be one that was folded away. */
  report->basis =
      report->base && report->totals.is_folded ? PARSPAN_BASIS_LOWER_BOUND : PARSPAN_BASIS_EXACT;
  for (guint i = 0; i < findings->len; i++) {
    const ParspanFinding *finding = findings->pdata[i];
    report->basis = MAX(report->basis, finding->kind->basis);
    if (finding->warning)
      warn(report, finding);
  }
  report->verdict = write_verdict(report, findings);
  return report;
}
