/* The performance-model normal form: a constant plus terms c * x^i * log2(x)^j * y^k ... */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define PARSPAN_MAX_PARAMETERS 6
#define PARSPAN_MAX_TERMS 5 /* with the constant */

/* A positive value for each parameter, and 0 for the rest. */
typedef struct {
  double of[PARSPAN_MAX_PARAMETERS];
} ParspanSetting;

/* x^(numerator / denominator) * log2(x)^logs */
typedef struct {
  int numerator;
  int denominator;
  int logs;
  double rarity; /* -ln of its odds against x itself, before any data */
} ParspanShape;

/* The usual ones come first. */
enum {
  PARSPAN_SHAPE_NONE,
  PARSPAN_SHAPE_LINEAR,
  PARSPAN_N_USUAL_SHAPES = 11,
  PARSPAN_N_SHAPES = 48,
};

extern const ParspanShape parspan_shapes[PARSPAN_N_SHAPES];

/* A shape for each parameter. With none, it is the constant. */
typedef struct {
  uint8_t shapes[PARSPAN_MAX_PARAMETERS];
} ParspanTerm;

typedef struct {
  uint32_t n_terms;
  ParspanTerm terms[PARSPAN_MAX_TERMS];
  double coefficients[PARSPAN_MAX_TERMS]; /* in nanoseconds */
} ParspanFormula;

bool parspan_setting_equal(const ParspanSetting *first, const ParspanSetting *second);

double parspan_shape_power(const ParspanShape *shape);
double parspan_shape_value(const ParspanShape *shape, double x);
bool parspan_term_is_constant(const ParspanTerm *term);
double parspan_term_value(const ParspanTerm *term, const ParspanSetting *at);
double parspan_formula_value(const ParspanFormula *formula, const ParspanSetting *at);
bool parspan_formula_is_constant(const ParspanFormula *formula);

/* "20.1 ms + 250 us * n^2 * log2(m)", for any number of terms. */
char *parspan_terms_describe(const ParspanTerm *terms, const double *coefficients, uint32_t count,
                             char *const *names);
char *parspan_formula_describe(const ParspanFormula *formula, char *const *names);
