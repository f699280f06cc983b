#include "command/query.h"

#include "format/names.h"
#include "profiles/judge.h"
#include "verbs/advise/advise.h"
#include "verbs/report/overview.h"

/* The page has a diagnosis too. */
gboolean parspan_report_print(ParspanQuery *query, const char *profile, GError **error) {
  g_autoptr(ParspanDiagnosis) diagnosis = query->output.format == PARSPAN_FORMAT_HTML
                                              ? parspan_diagnosis_new(PARSPAN_MANY_CORES)
                                              : NULL;
  if (diagnosis)
    query->request = parspan_diagnosis_request(diagnosis);
  g_autoptr(ParspanReport) report = parspan_query_read(query, profile, error);
  if (!report)
    return FALSE;
  g_auto(GStrv) source = parspan_query_source(query, profile);
  parspan_report_add_advice(report, source);
  if (!diagnosis)
    return PARSPAN_QUERY_PRINT(query, parspan_report, report, report, error);
  parspan_diagnosis_finish(diagnosis, report, source);
  return parspan_query_write(query, parspan_overview_to_json(report, diagnosis, source), report,
                             report->warnings, error);
}

int parspan_cmd_report(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanQuery) query = {0};
  GOptionContext *context =
      parspan_query_add_options(&query, "[PROFILE]",
                                "Shows a profile's work, span and critical lines. For example:\n"
                                "  parspan report --format json " PARSPAN_DEFAULT_PROFILE,
                                PARSPAN_OFFER_PATH | PARSPAN_OFFER_ALL_ROWS, NULL);
  return parspan_query_parse(&query, context, argv, false, &error) &&
                 parspan_report_print(&query, query.profiles[0], &error)
             ? EXIT_SUCCESS
             : parspan_complain(error);
}
