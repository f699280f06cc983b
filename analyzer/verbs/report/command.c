#include "command/query.h"

#include "format/names.h"
#include "verbs/advise/advise.h"
#include "verbs/report/overview.h"

/* The page has a diagnosis too. */
gboolean parspan_report_print(ParspanQuery *query, const char *profile, GError **error) {
  uint32_t cores = parspan_query_count_cores(query, error);
  if (!cores)
    return FALSE;
  query->request.watches = query->output.format == PARSPAN_FORMAT_HTML;
  g_autoptr(ParspanDiagnosis) diagnosis =
      query->request.watches ? parspan_diagnosis_new(cores) : NULL;
  g_autoptr(ParspanReader) reader = parspan_query_open(query, profile, error);
  for (const ParspanReport *process;
       reader && diagnosis && (process = parspan_reader_next_process(reader));)
    parspan_diagnosis_add(diagnosis, process);
  g_autoptr(ParspanReport) report = parspan_query_finish(query, reader, error);
  if (!report)
    return FALSE;
  g_auto(GStrv) source = parspan_query_source(query, profile);
  /* The text shows the forecast only when it is asked for. */
  if (query->cores || query->output.format == PARSPAN_FORMAT_JSON || diagnosis)
    report->forecast = parspan_forecast(report->outcome, cores);
  parspan_report_add_advice(report, cores, source);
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
                                PARSPAN_OFFER_PATH | PARSPAN_OFFER_ALL_ROWS,
                                "The cores that the forecast is for (" PARSPAN_USUAL_CORES ")");
  return parspan_query_parse(&query, context, argv, false, &error) &&
                 parspan_report_print(&query, query.profiles[0], &error)
             ? EXIT_SUCCESS
             : parspan_complain(error);
}
