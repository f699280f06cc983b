#include "command/query.h"

#include "verbs/variance/variance.h"

static gboolean find_variance(ParspanQuery *query, GError **error) {
  g_autoptr(ParspanVariance) variance = parspan_variance_new();
  query->request.watches = true;
  g_autoptr(ParspanReader) reader = parspan_query_open(query, query->profiles[0], error);
  for (const ParspanReport *process; reader && (process = parspan_reader_next_process(reader));)
    parspan_variance_add(variance, process);
  g_autoptr(ParspanReport) report = parspan_query_finish(query, reader, error);
  if (!report)
    return FALSE;
  parspan_variance_finish(variance, report);
  return parspan_output_print(&query->output,
                              parspan_variance_document(variance, query->output.all_rows), error);
}

int parspan_cmd_variance(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanQuery) query = {0};
  GOptionContext *context = parspan_query_add_options(
      &query, "[PROFILE]",
      "Shows when, where and why a run was slowed. For example:\n  parspan variance job.data",
      PARSPAN_OFFER_PATH | PARSPAN_OFFER_ALL_ROWS, NULL);
  return parspan_query_parse(&query, context, argv, false, &error) && find_variance(&query, &error)
             ? EXIT_SUCCESS
             : parspan_complain(error);
}
