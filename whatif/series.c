#include "whatif/series.h"

#include "profile/vector.h"

#include <math.h>

/* Two or three runs can agree by luck. No machine repeats a time more closely than this. */
#define LEAST_DEVIATION 0.02

GArray *parspan_series_new(void) {
  return g_array_new(FALSE, TRUE, sizeof(double));
}

void parspan_series_sort(GArray *series) {
  g_array_sort(series, parspan_ascending_double);
}

double parspan_series_middle(const GArray *sorted) {
  return sorted->len ? g_array_index(sorted, double, (sorted->len - 1) / 2) : 0;
}

double parspan_series_median(const GArray *series) {
  if (!series || !series->len)
    return 0;
  g_autoptr(GArray) sorted = g_array_copy((GArray *)series);
  parspan_series_sort(sorted);
  return (parspan_series_middle(sorted) + g_array_index(sorted, double, sorted->len / 2)) / 2;
}

/* Returns the logarithms' mean, and adds their squared deviations to `squares`. */
static double mean_log(const GArray *series, double floor, double *squares) {
  double mean = 0;
  for (guint i = 0; i < series->len; i++)
    mean += log(g_array_index(series, double, i) + floor) / series->len;
  for (guint i = 0; i < series->len; i++)
    *squares += pow(log(g_array_index(series, double, i) + floor) - mean, 2);
  return mean;
}

/* P(|T| > t). For whole degrees of freedom it is a finite sum of powers of a cosine. */
static double both_tails(double t, guint degrees) {
  double angle = atan(t / sqrt(degrees));
  double term = degrees % 2 ? cos(angle) : 1;
  double sum = 0;
  for (guint power = degrees % 2; power + 2 <= degrees; power += 2) {
    sum += term;
    term *= pow(cos(angle), 2) * (power + 1) / (power + 2);
  }
  return MAX(1 - (degrees % 2 ? M_2_PI * (angle + sin(angle) * sum) : sin(angle) * sum), 0);
}

double parspan_series_chance(const GArray *base, const GArray *new, double margin, double floor) {
  if (!base->len || !new->len || base->len + new->len < 3)
    return -1;
  guint degrees = base->len + new->len - 2;
  double squares = 0;
  double distance = fabs(mean_log(new, floor, &squares) - mean_log(base, floor, &squares));
  double error =
      MAX(sqrt(squares / degrees), LEAST_DEVIATION) * sqrt(1.0 / base->len + 1.0 / new->len);
  return both_tails(MAX(distance - log(margin), 0) / error, degrees);
}
