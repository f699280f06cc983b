/* Where a curve is sampled for a picture: at every value that was measured or asked for, and often
 * enough between them for a logarithmic axis. */
#include "verbs/model/model.h"

#include "whatif/series.h"

#include <math.h>

#define STEPS 10
/* It goes at least this many times as far as the runs. */
#define LEAST_REACH 4

static GArray *list_stops(const ParspanModel *model, uint32_t parameter) {
  GArray *stops = g_array_copy(model->study->parameters[parameter].values);
  double reach = LEAST_REACH * g_array_index(stops, double, stops->len - 1);
  g_array_append_val(stops, reach);
  for (guint i = 0; i < model->outlooks->len; i++)
    g_array_append_val(stops, g_array_index(model->outlooks, ParspanOutlook, i).at.of[parameter]);
  parspan_series_sort(stops);
  return stops;
}

static void clear_sample(void *sample) {
  g_free(((ParspanCurveSample *)sample)->by_curve);
}

static void add_sample(GArray *samples, const ParspanModel *model, uint32_t parameter,
                       double value) {
  ParspanSetting at = parspan_study_corner(model->study, true);
  at.of[parameter] = value;
  ParspanCurveSample sample = {value, parspan_model_estimate(model, &at),
                               parspan_memory_miss(model->census.memory, &at)};
  g_array_append_val(samples, sample);
}

GArray *parspan_model_sweep(const ParspanModel *model, uint32_t parameter) {
  g_autoptr(GArray) stops = list_stops(model, parameter);
  const double *at = (const double *)stops->data;
  double longest_step = log(at[stops->len - 1] / at[0]) / STEPS;
  GArray *samples = g_array_new(FALSE, FALSE, sizeof(ParspanCurveSample));
  g_array_set_clear_func(samples, clear_sample);
  for (guint i = 0; i + 1 < stops->len; i++) {
    double ratio = at[i + 1] / at[i];
    int steps = (int)ceil(log(ratio) / longest_step);
    for (int step = 0; step < steps; step++)
      add_sample(samples, model, parameter, at[i] * pow(ratio, (double)step / steps));
  }
  add_sample(samples, model, parameter, at[stops->len - 1]);
  return samples;
}
