#include "command/query.h"

#include "verbs/predict/predict.h"

#define USUAL_CORES "1,2,4,8,16,32,64"

static gboolean predict(const ParspanQuery *query, GError **error) {
  g_autoptr(GArray) cores = parspan_query_cores(query, USUAL_CORES, error);
  if (!cores)
    return FALSE;
  g_autoptr(ParspanPrediction) prediction = parspan_prediction_new();
  for (char **profile = query->profiles; *profile; profile++) {
    ParspanReport *report = parspan_query_read(query, *profile, error);
    if (!report || !parspan_prediction_add(prediction, *profile, report, error))
      return FALSE;
  }
  parspan_prediction_finish(prediction, cores);
  return parspan_output_print(&query->output, parspan_prediction_document(prediction), error);
}

int parspan_cmd_predict(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanQuery) query = {0};
  GOptionContext *context = parspan_query_add_options(
      &query, "[PROFILE]...",
      "Predicts the time on any number of cores. Profiles at several thread counts\n"
      "show how the work grows with them. For example:\n  parspan predict --cores 8,64 one.data "
      "two.data",
      PARSPAN_OFFER_PATH | PARSPAN_OFFER_ALL_ROWS, "A list of core counts (" USUAL_CORES ")");
  return parspan_query_parse(&query, context, argv, true, &error) && predict(&query, &error)
             ? EXIT_SUCCESS
             : parspan_complain(error);
}
