#include "command/query.h"

#include "verbs/diagnose/document.h"

static gboolean diagnose(ParspanQuery *query, GError **error) {
  uint32_t cores = parspan_query_count_cores(query, error);
  if (!cores)
    return FALSE;
  g_autoptr(ParspanDiagnosis) diagnosis = parspan_diagnosis_new(cores);
  query->request.watches = true;
  g_autoptr(ParspanReader) reader = parspan_query_open(query, query->profiles[0], error);
  for (const ParspanReport *process; reader && (process = parspan_reader_next_process(reader));)
    parspan_diagnosis_add(diagnosis, process);
  g_autoptr(ParspanReport) report = parspan_query_finish(query, reader, error);
  if (!report)
    return FALSE;
  g_auto(GStrv) source = parspan_query_source(query, query->profiles[0]);
  parspan_diagnosis_finish(diagnosis, report, source);
  return parspan_output_print(&query->output, parspan_diagnosis_document(diagnosis), error);
}

int parspan_cmd_diagnose(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanQuery) query = {0};
  GOptionContext *context = parspan_query_add_options(
      &query, "[PROFILE]",
      "Lists what lost the threads' time in the recorded run, worst first. For example:\n  parspan "
      "diagnose --since 2 solver.data",
      PARSPAN_OFFER_PATH | PARSPAN_OFFER_ALL_ROWS,
      "Also predict each fix's gain on this many cores (" PARSPAN_USUAL_CORES ")");
  return parspan_query_parse(&query, context, argv, false, &error) && diagnose(&query, &error)
             ? EXIT_SUCCESS
             : parspan_complain(error);
}
