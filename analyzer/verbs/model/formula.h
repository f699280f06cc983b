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
  PARSPAN_N_SHAPES = 49,
};

extern const ParspanShape parspan_shapes[PARSPAN_N_SHAPES];

/* A shape for each parameter. With none, it is the constant. */
typedef struct {
  uint8_t shapes[PARSPAN_MAX_PARAMETERS];
} ParspanTerm;

typedef struct ParspanMemory ParspanMemory;

typedef struct {
  uint32_t n_terms;
  ParspanTerm terms[PARSPAN_MAX_TERMS];
  double coefficients[PARSPAN_MAX_TERMS]; /* in nanoseconds */
  /* All terms but the constant are multiplied by 1 + penalty * miss. */
  double penalty;
  const ParspanMemory *memory; /* NULL if nothing ever misses */
} ParspanFormula;

struct ParspanMemory {
  ParspanFormula bytes; /* the part of the program's memory that grows */
  double cache_bytes;   /* of the machine that made the runs */
};

bool parspan_setting_equal(const ParspanSetting *first, const ParspanSetting *second);

double parspan_shape_power(const ParspanShape *shape);
double parspan_shape_value(const ParspanShape *shape, double x);
bool parspan_term_is_constant(const ParspanTerm *term);
double parspan_term_value(const ParspanTerm *term, const ParspanSetting *at);
/* From 0 to 1: how far the working set lives in memory, and not in the cache. */
double parspan_memory_miss(const ParspanMemory *memory, const ParspanSetting *at);
/* What a term is multiplied by. */
double parspan_formula_level(const ParspanFormula *formula, uint32_t term, double miss);
double parspan_formula_value(const ParspanFormula *formula, const ParspanSetting *at);
bool parspan_formula_is_constant(const ParspanFormula *formula);

/* A term of a sum of any length, whose coefficient is `ns + miss_ns * miss`. */
typedef struct {
  ParspanTerm term;
  double ns;
  double miss_ns;
} ParspanSummand;

/* Adds a share of the formula to a list of ParspanSummand. Like terms are added up. */
GArray *parspan_sum_add(GArray *sum, const ParspanFormula *formula, double share);
GArray *parspan_sum_new(void);
/* "250 us * n^2 * log2(m) + 5 ns * n * (1 + 4 * miss) + 20.1 ms". `unit` is NULL for times. */
char *parspan_sum_describe(const GArray *sum, char *const *names, const char *unit);
char *parspan_formula_describe(const ParspanFormula *formula, char *const *names);
