#include "render/render.h"

#include <inttypes.h>
#include <string.h>

ParspanFigure parspan_figure_count(uint64_t count) {
  char digits[24];
  int length = g_snprintf(digits, sizeof digits, "%" PRIu64, count);
  ParspanFigure figure = {0};
  for (int i = 0, used = 0; i < length; i++) {
    if (i > 0 && (length - i) % 3 == 0)
      figure.text[used++] = ',';
    figure.text[used++] = digits[i];
  }
  return figure;
}

ParspanFigure parspan_figure_ratio(double ratio) {
  if (ratio >= 99.95)
    return parspan_figure_count(parspan_whole(ratio));
  ParspanFigure figure;
  g_snprintf(figure.text, sizeof figure.text, "%.*f", ratio >= 9.995 ? 1 : 2, ratio);
  return figure;
}

ParspanFigure parspan_figure_time(uint64_t ns) {
  static const char *const units[] = {" ns", " us", " ms", " s"};
  double value = (double)ns;
  size_t unit = 0;
  for (; value >= 999.5 && unit + 1 < G_N_ELEMENTS(units); unit++)
    value /= 1000;
  ParspanFigure figure = unit ? parspan_figure_ratio(value) : parspan_figure_count(ns);
  g_strlcat(figure.text, ns ? units[unit] : "", sizeof figure.text);
  return figure;
}

ParspanFigure parspan_figure_percent(double share) {
  ParspanFigure figure;
  g_snprintf(figure.text, sizeof figure.text, "%.*f%%", share > 0 && share < 0.0995, 100 * share);
  return figure;
}
