#include "command/query.h"

#include "verbs/variance/variance.h"

static gboolean find_variance(ParspanQuery *query, GError **error) {
  g_autoptr(ParspanVariance) variance = parspan_variance_new();
  query->request = (ParspanRequest){
      .watches = true, .visit_process = parspan_variance_add, .visit_process_data = variance};
  g_autoptr(ParspanReport) report = parspan_query_read(query, query->profiles[0], error);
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
