#include "verbs/model/fit.h"

#include <math.h>

/* Errors are relative, but small runs say less about large ones: a datum's error counts as larger
 * by this power of how much smaller it is, and none as smaller than this share of the largest. */
#define DISCOUNT 0.08
#define LEAST_SCALE 0.0005
/* Where counts show the shape, the times give the cost of one, and the largest runs show it best.
 */
#define COUNTED_DISCOUNT 0.3
/* A bend is looked for from this error and size, and must explain this much of the error. */
#define BEND_ERROR 0.03
#define BEND_LEAST_NS 1e6
#define BEND_GAIN 3
#define PLATEAU 1.12
/* A jump leaves a fit below the largest runs by this factor and this much. */
#define JUMP 1.5
#define JUMP_LEAST_NS 1e6
/* The steepest shape has the power 4. */
#define STEEP_POWER 4.4
#define STEEP_LEAST_NS 2e6
#define STEEP_GROWTH 3

void parspan_fit_free(ParspanFit *fit) {
  g_array_unref(fit->candidates);
  g_free(fit->held_out_ns);
  g_free(fit);
}

double parspan_fit_value(const ParspanFit *fit, const ParspanSetting *at) {
  return fmax(parspan_formula_value(parspan_fit_formula(fit), at), fit->least_ns);
}

double parspan_relative_error(const double *measured, const double *predicted, uint32_t count) {
  double errors = 0;
  double values = 0;
  for (uint32_t i = 0; i < count; i++) {
    errors += 2 * fabs(measured[i] - predicted[i]);
    values += measured[i] + predicted[i];
  }
  return values > 0 ? errors / values : 0;
}

static const ParspanDatum *extreme(const ParspanEvidence *evidence, int sign) {
  const ParspanDatum *found = evidence->data;
  for (uint32_t i = 1; i < evidence->count; i++)
    found = sign * evidence->data[i].ns > sign * found->ns ? &evidence->data[i] : found;
  return found;
}

static double error_of(const ParspanEvidence *evidence, const double *predicted) {
  g_autofree double *measured = g_new(double, evidence->count);
  for (uint32_t i = 0; i < evidence->count; i++)
    measured[i] = evidence->data[i].ns;
  return parspan_relative_error(measured, predicted, evidence->count);
}

static ParspanFit *fit_smooth(const ParspanEvidence *evidence, double discount) {
  const ParspanDatum *top = extreme(evidence, 1);
  ParspanFit *fit = g_new0(ParspanFit, 1);
  g_autofree double *scales = g_new(double, evidence->count);
  fit->least = fit->most = top->at;
  for (uint32_t i = 0; i < evidence->count; i++) {
    const ParspanDatum *datum = &evidence->data[i];
    double steady_ns = hypot(MAX(datum->noise_ns, 1) / PARSPAN_USUAL_NOISE, LEAST_SCALE * top->ns);
    scales[i] = hypot(datum->ns, steady_ns);
    scales[i] *= pow(fmax(top->ns / scales[i], 1), discount);
    fit->steady_ns = MAX(fit->steady_ns, steady_ns);
    for (size_t p = 0; p < evidence->n_parameters; p++) {
      fit->least.of[p] = MIN(fit->least.of[p], datum->at.of[p]);
      fit->most.of[p] = MAX(fit->most.of[p], datum->at.of[p]);
    }
  }
  fit->held_out_ns = g_new(double, evidence->count);
  fit->candidates = parspan_search(evidence, scales, fit->held_out_ns);
  fit->error = error_of(evidence, fit->held_out_ns);
  return fit;
}

static double discount_of(const ParspanEvidence *evidence) {
  return evidence->has_counts ? COUNTED_DISCOUNT : DISCOUNT;
}

/* The greater of a level and a formula: a longer chain hid this one in the small runs, or the code
 * did not run in them. NULL unless at least two settings lie on each side. */
static ParspanFit *fit_bent(const ParspanEvidence *evidence) {
  const ParspanDatum *bottom = extreme(evidence, -1);
  double edge_ns = PLATEAU * bottom->ns + bottom->noise_ns;
  g_autofree ParspanDatum *above = g_new(ParspanDatum, evidence->count);
  ParspanEvidence rising = *evidence;
  rising.data = above;
  rising.count = 0;
  bool has_two[2] = {false, false};
  double level_ns = 0;
  for (const ParspanDatum *datum = evidence->data; datum < evidence->data + evidence->count;
       datum++) {
    bool is_above = datum->ns > edge_ns;
    if (is_above)
      above[rising.count++] = *datum;
    level_ns += is_above ? 0 : datum->ns;
    has_two[is_above] |= !parspan_setting_equal(&datum->at, is_above ? &above->at : &bottom->at);
  }
  if (!has_two[0] || !has_two[1])
    return NULL;
  ParspanFit *fit = fit_smooth(&rising, discount_of(evidence));
  fit->is_bent = true;
  fit->least_ns = level_ns / (evidence->count - rising.count);
  g_autofree double *rising_ns = fit->held_out_ns;
  fit->held_out_ns = g_new(double, evidence->count);
  for (uint32_t i = 0, next = 0; i < evidence->count; i++) {
    const ParspanDatum *datum = &evidence->data[i];
    fit->held_out_ns[i] =
        datum->ns > edge_ns ? rising_ns[next++] : parspan_fit_value(fit, &datum->at);
  }
  fit->error = error_of(evidence, fit->held_out_ns);
  return fit;
}

static bool lies_below(const ParspanDatum *from, const ParspanDatum *to, size_t parameter) {
  ParspanSetting moved = from->at;
  moved.of[parameter] = to->at.of[parameter];
  return from->ns > 0 && from->at.of[parameter] < to->at.of[parameter] &&
         parspan_setting_equal(&moved, &to->at);
}

/* From every smaller value of the parameter, and at least two: one step is a cache or a threshold.
 */
static bool is_too_steep(const ParspanEvidence *evidence, const ParspanDatum *to, size_t p) {
  const ParspanDatum *first = NULL;
  bool has_two = false;
  double most_growth = 0;
  for (const ParspanDatum *from = evidence->data; from < evidence->data + evidence->count; from++) {
    if (!lies_below(from, to, p))
      continue;
    double growth = to->ns / (from->ns + from->noise_ns);
    if (growth <= pow(to->at.of[p] / from->at.of[p], STEEP_POWER))
      return false;
    first = first ? first : from;
    has_two |= first->at.of[p] != from->at.of[p];
    most_growth = fmax(most_growth, growth);
  }
  return has_two && most_growth > STEEP_GROWTH;
}

static uint32_t find_steep(const ParspanEvidence *evidence, const ParspanSetting *most) {
  uint32_t steep = 0;
  for (const ParspanDatum *to = evidence->data; to < evidence->data + evidence->count; to++)
    for (size_t p = 0; p < evidence->n_parameters; p++)
      if (to->ns > STEEP_LEAST_NS && to->at.of[p] >= most->of[p] && is_too_steep(evidence, to, p))
        steep |= 1U << p;
  return steep;
}

static ParspanFit *fit_smooth_or_bent(const ParspanEvidence *evidence) {
  g_autoptr(ParspanFit) fit = fit_smooth(evidence, discount_of(evidence));
  bool may_bend = fit->error > BEND_ERROR && extreme(evidence, 1)->ns > BEND_LEAST_NS;
  g_autoptr(ParspanFit) bent = may_bend ? fit_bent(evidence) : NULL;
  return bent && bent->error * BEND_GAIN < fit->error ? g_steal_pointer(&bent)
                                                      : g_steal_pointer(&fit);
}

/* Every take must agree, so that one slow run is no jump. NaN if the setting has none. */
static ParspanDatum find_hurdle(const ParspanEvidence *evidence, const ParspanSetting *at) {
  double least_ns = NAN;
  for (const ParspanDatum *datum = evidence->data; datum < evidence->data + evidence->count;
       datum++)
    if (parspan_setting_equal(&datum->at, at))
      least_ns = fmin(least_ns, datum->ns - datum->noise_ns);
  return (ParspanDatum){.at = *at, .ns = (least_ns - JUMP_LEAST_NS) / JUMP};
}

/* A value that is far too low is off by only 100%, so relative errors would pass over a jump in the
 * largest runs. With the full discount, errors are absolute, and the fit follows those runs. */
ParspanFit *parspan_fit_new(const ParspanEvidence *evidence) {
  const ParspanDatum *top = extreme(evidence, 1);
  ParspanFit *fit = fit_smooth_or_bent(evidence);
  ParspanDatum hurdle = find_hurdle(evidence, &fit->most);
  if (parspan_fit_value(fit, &hurdle.at) < hurdle.ns) {
    ParspanEvidence jumping = *evidence;
    jumping.hurdle = &hurdle;
    parspan_fit_free(fit);
    fit = fit_smooth(&jumping, 1);
    fit->has_jump = true;
  }
  fit->bias = (top->ns + fit->steady_ns) / (parspan_fit_value(fit, &top->at) + fit->steady_ns);
  fit->steep = find_steep(evidence, &fit->most);
  return fit;
}
