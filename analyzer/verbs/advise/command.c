#include "command/query.h"

#include "verbs/advise/document.h"

static gboolean advise(const ParspanQuery *query, GError **error) {
  uint32_t cores = parspan_query_count_cores(query, error);
  g_autoptr(ParspanReport) report =
      cores ? parspan_query_read(query, query->profiles[0], error) : NULL;
  if (!report)
    return FALSE;
  g_auto(GStrv) source = parspan_query_source(query, query->profiles[0]);
  g_autoptr(ParspanAdvice) advice = parspan_advice_new(report, cores, source);
  return parspan_output_print(&query->output, parspan_advice_document(advice), error);
}

int parspan_cmd_advise(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanQuery) query = {0};
  GOptionContext *context = parspan_query_add_options(
      &query, "[PROFILE]",
      "Lists the fixes that give enough parallelism, in order. For example:\n  parspan advise "
      "--cores 16",
      PARSPAN_OFFER_PATH, "The cores to advise for (" PARSPAN_USUAL_CORES ")");
  return parspan_query_parse(&query, context, argv, false, &error) && advise(&query, &error)
             ? EXIT_SUCCESS
             : parspan_complain(error);
}
