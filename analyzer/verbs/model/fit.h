/* Fits one quantity to its measurements, and says how far the fit can be trusted elsewhere. */
#pragma once

#include "verbs/model/solve.h"

/* What is assumed of measurements before any is seen: this relative error, with the weight of this
 * many points. It keeps a chance fit of a few points from passing for an exact one. */
#define PARSPAN_USUAL_NOISE 0.03
#define PARSPAN_PRIOR_POINTS 2

typedef struct {
  ParspanSetting at;
  double ns;
  double noise_ns; /* an error that does not shrink with the value */
} ParspanDatum;

/* What the pilots found a parameter to do. It makes other formulas rarer, but forbids none. */
typedef enum {
  PARSPAN_EFFECT_ANY,
  PARSPAN_EFFECT_REPEATS,
  PARSPAN_EFFECT_NONE,
} ParspanParameterEffect;

typedef struct {
  const ParspanDatum *data;
  uint32_t count;
  uint32_t n_parameters;
  const ParspanParameterEffect *effects; /* or NULL */
  const ParspanDatum *hurdle; /* a formula that passes below it is a last resort; or NULL */
  bool is_exact;              /* it is of a count, and not of a time */
  /* The terms of what was counted, which a time is likely to have too. Each may be NULL. */
  const ParspanFormula *own_count;
  const GArray *counted; /* ParspanSummand: of the other sites, and of the memory */
  const ParspanMemory *memory;
  bool has_counts;   /* `counted` has more than the memory, which work often outgrows */
  bool is_recursive; /* the site is, so a time may well be a count times the depth */
} ParspanEvidence;

typedef struct {
  ParspanFormula formula;
  ParspanSolution solution;
  double score;     /* cross-validated error and rarity; the least wins */
  double surprise;  /* -ln of its probability given the data, but for a constant */
  double weight;    /* that probability */
  double deviation; /* of one measurement, as a share of its scale */
  double freedom;   /* the degrees that `deviation` has */
} ParspanCandidate;

typedef struct {
  GArray *candidates; /* ParspanCandidate: the chosen one, then the others that are plausible */
  double least_ns;    /* the level before a bend, below which the fit does not go; or 0 */
  bool is_bent;
  bool has_jump;       /* in the largest runs, which alone it follows */
  double *held_out_ns; /* for each datum: what the formula gives when fitted without it */
  double error;        /* of those, relative */
  double steady_ns;    /* added in quadrature to a value, it gives the scale of its error */
  double bias;         /* measured over fitted, at the largest datum */
  uint32_t steep;      /* a bit for each parameter in which it outgrows every shape */
  ParspanSetting least;
  ParspanSetting most; /* of the data */
} ParspanFit;

/* A value and its 95% interval. `upper_ns` may be infinite. */
typedef struct {
  double ns;
  double lower_ns;
  double upper_ns;
} ParspanEstimate;

/* It needs at least one datum, and parspan_solver_load(). */
ParspanFit *parspan_fit_new(const ParspanEvidence *evidence);
void parspan_fit_free(ParspanFit *fit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanFit, parspan_fit_free)

static inline const ParspanFormula *parspan_fit_formula(const ParspanFit *fit) {
  return &g_array_index(fit->candidates, ParspanCandidate, 0).formula;
}

double parspan_fit_value(const ParspanFit *fit, const ParspanSetting *at);
/* The sum of the errors over the sum of the values, so that large runs count most. */
double parspan_relative_error(const double *measured, const double *predicted, uint32_t count);

/* search.c: gives the candidates. `scales` has the size of each datum's error, up to a factor. */
GArray *parspan_search(const ParspanEvidence *evidence, const double *scales, double *held_out_ns);

/* interval.c */
ParspanEstimate parspan_fit_estimate(const ParspanFit *fit, const ParspanSetting *at);
/* Of the formulas that explain the data about as well, the one that differs most there. */
const ParspanFormula *parspan_fit_rival(const ParspanFit *fit, const ParspanSetting *at);
