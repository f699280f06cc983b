/* A prediction's interval. Each plausible formula predicts a Student distribution, and the interval
 * is that of their mixture, so it covers the choice of shape as well as the noise. */
#include "verbs/model/fit.h"

#include <math.h>

#define Z_95 1.96
#define PRECISION 1.005
#define MOST_BISECTIONS 20
/* No small run shows all that changes in a large one. This is allowed in the logarithm for any run
 * beyond them, since a machine's speed changes by the minute, and that for each doubling. */
#define SPEED_DRIFT 0.15
#define DRIFT 0.04
/* A rival is at least this probable, against the chosen formula. */
#define RIVAL_ODDS 0.15

typedef struct {
  double weight;
  double ns;
  double deviation_ns;
  double freedom;
} Guess;

static Guess guess_of(const ParspanFit *fit, const ParspanCandidate *candidate,
                      const ParspanSetting *at) {
  const ParspanFormula *formula = &candidate->formula;
  double row[PARSPAN_MAX_TERMS];
  double miss = parspan_memory_miss(formula->memory, at);
  for (uint32_t j = 0; j < formula->n_terms; j++)
    row[j] = parspan_term_value(&formula->terms[j], at) * parspan_formula_level(formula, j, miss);
  double ns = fmax(parspan_formula_value(formula, at), fit->least_ns);
  double of_formula = parspan_solution_leverage(&candidate->solution, row, (int)formula->n_terms);
  double of_run = ns * ns + fit->steady_ns * fit->steady_ns;
  return (Guess){.weight = candidate->weight,
                 .ns = ns,
                 .deviation_ns = candidate->deviation * sqrt(of_formula + of_run),
                 .freedom = candidate->freedom};
}

static double normal_chance(double z) {
  return erfc(-z / M_SQRT2) / 2;
}

/* Student's t goes into a normal z^2 = (v - 1/2) ln(1 + t^2 / v), nearly. Below the guess the
 * error is taken as a factor, since no term may be negative. */
static double chance_below(const Guess *guess, double ns) {
  double gap_ns = ns < guess->ns ? guess->ns * log(ns / guess->ns) : ns - guess->ns;
  double t = gap_ns / guess->deviation_ns;
  double z = copysign(sqrt((guess->freedom - 0.5) * log1p(t * t / guess->freedom)), t);
  return normal_chance(z);
}

/* The inverse, at z standard deviations of a normal. */
static double own_quantile(const Guess *guess, double z) {
  double gap_ns =
      guess->deviation_ns * sqrt(guess->freedom * expm1(z * z / (guess->freedom - 0.5)));
  return fmax(z > 0 ? guess->ns + gap_ns : guess->ns * exp(-gap_ns / guess->ns), 1);
}

/* The mixture's lies between its parts' own. It halves the logarithm's range, since rare shapes may
 * lie many powers of ten away, and rounds outwards. */
static double quantile(const Guess *guesses, guint count, double z) {
  double low = INFINITY;
  double high = 1;
  for (guint i = 0; i < count; i++) {
    double own_ns = own_quantile(&guesses[i], z);
    low = fmin(low, own_ns);
    high = fmax(high, own_ns);
  }
  for (int step = 0; step < MOST_BISECTIONS && high > PRECISION * low; step++) {
    double middle = sqrt(low * high);
    double below = 0;
    for (guint i = 0; i < count; i++)
      below += guesses[i].weight * chance_below(&guesses[i], middle);
    *(below < normal_chance(z) ? &low : &high) = middle;
  }
  return z < 0 ? low : high;
}

static double drift_of(const ParspanFit *fit, const ParspanSetting *at) {
  double doublings = 0;
  for (size_t p = 0; p < PARSPAN_MAX_PARAMETERS && at->of[p] > 0; p++)
    doublings += fmax(0, log2(fmax(at->of[p] / fit->most.of[p], fit->least.of[p] / at->of[p])));
  return SPEED_DRIFT * fmin(doublings, 1) + DRIFT * doublings;
}

/* The drift does not depend on the fit's own error, so their squares add up. */
static double with_drift(double ns, double bound_ns, double drift) {
  ns = fmax(ns, 1);
  return ns * exp(copysign(hypot(log(fmax(bound_ns, 1) / ns), drift), drift));
}

static bool is_unbounded(const ParspanFit *fit, const ParspanSetting *at) {
  for (size_t p = 0; p < PARSPAN_MAX_PARAMETERS; p++)
    if (fit->steep >> p & 1 && at->of[p] > fit->most.of[p])
      return true;
  return false;
}

ParspanEstimate parspan_fit_estimate(const ParspanFit *fit, const ParspanSetting *at) {
  guint count = fit->candidates->len;
  g_autofree Guess *guesses = g_new(Guess, count);
  for (guint i = 0; i < count; i++)
    guesses[i] = guess_of(fit, &g_array_index(fit->candidates, ParspanCandidate, i), at);
  double ns = parspan_fit_value(fit, at);
  double drift = drift_of(fit, at);
  double lower_ns = fmin(quantile(guesses, count, -Z_95), ns * fmin(fit->bias, 1));
  if (fit->has_jump) /* it may be a single step */
    lower_ns = fmin(lower_ns, parspan_fit_value(fit, &fit->most));
  double upper_ns = fmax(quantile(guesses, count, Z_95), ns * fmax(fit->bias, 1));
  return (ParspanEstimate){.ns = ns,
                           .lower_ns = fmin(with_drift(ns, lower_ns, -drift), ns),
                           .upper_ns =
                               is_unbounded(fit, at) ? INFINITY : with_drift(ns, upper_ns, drift)};
}

const ParspanFormula *parspan_fit_rival(const ParspanFit *fit, const ParspanSetting *at) {
  const ParspanCandidate *candidates = (const ParspanCandidate *)fit->candidates->data;
  const ParspanFormula *rival = NULL;
  double ns = parspan_fit_value(fit, at);
  double widest_ns = 0;
  for (guint i = 1; i < fit->candidates->len; i++) {
    double gap_ns = fabs(guess_of(fit, &candidates[i], at).ns - ns);
    if (candidates[i].weight >= RIVAL_ODDS * candidates[0].weight && gap_ns > widest_ns) {
      rival = &candidates[i].formula;
      widest_ns = gap_ns;
    }
  }
  return rival;
}
