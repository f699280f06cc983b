/* Where a curve is sampled for a picture: at every value that was measured or asked for, and often
 * enough between them for a logarithmic axis. */
#include "model/model.h"

#include <math.h>

#define STEPS 12
/* It goes at least this many times as far as the runs. */
#define LEAST_REACH 4

static int by_value(const void *a, const void *b) {
  double first = *(const double *)a;
  double second = *(const double *)b;
  return (first > second) - (first < second);
}

static GArray *list_stops(const ParspanModel *model, uint32_t parameter) {
  GArray *stops = g_array_copy(model->study->parameters[parameter].values);
  double reach = LEAST_REACH * g_array_index(stops, double, stops->len - 1);
  g_array_append_val(stops, reach);
  for (guint i = 0; i < model->outlooks->len; i++)
    g_array_append_val(stops, g_array_index(model->outlooks, ParspanOutlook, i).at.of[parameter]);
  g_array_sort(stops, by_value);
  return stops;
}

GArray *parspan_model_sweep(const ParspanModel *model, uint32_t parameter) {
  g_autoptr(GArray) stops = list_stops(model, parameter);
  const double *at = (const double *)stops->data;
  double longest_step = log(at[stops->len - 1] / at[0]) / STEPS;
  GArray *values = g_array_new(FALSE, FALSE, sizeof(double));
  for (guint i = 0; i + 1 < stops->len; i++) {
    double ratio = at[i + 1] / at[i];
    int steps = (int)ceil(log(ratio) / longest_step);
    for (int step = 0; step < steps; step++)
      g_array_append_vals(values, &(double){at[i] * pow(ratio, (double)step / steps)}, 1);
  }
  return g_array_append_val(values, at[stops->len - 1]);
}
