#include "verbs/model/formula.h"

#include "render/render.h"

#include <math.h>
#include <string.h>

/* Extra-P's default shapes, with x^4 and a few that fall, as a thread's share of a loop does. */
const ParspanShape parspan_shapes[PARSPAN_N_SHAPES] = {
    {0, 1, 0, 0},   {1, 1, 0, 0},    {2, 1, 0, 0.5}, {3, 1, 0, 0.8}, {1, 1, 1, 0.8}, {0, 1, 1, 0.8},
    {1, 2, 0, 1.7}, {3, 2, 0, 2},    {2, 1, 1, 2},   {-1, 1, 0, 1},  {0, 1, 2, 2.5}, {1, 1, 2, 3},
    {1, 4, 0, 3.5}, {1, 4, 1, 4.5},  {1, 4, 2, 5},   {1, 3, 0, 3},   {1, 3, 1, 4.5}, {1, 3, 2, 5},
    {1, 2, 1, 3.5}, {1, 2, 2, 5},    {2, 3, 0, 3},   {2, 3, 1, 4.5}, {2, 3, 2, 5},   {3, 4, 0, 3.5},
    {3, 4, 1, 4.5}, {3, 4, 2, 5},    {3, 2, 1, 3.5}, {3, 2, 2, 5},   {2, 1, 2, 4},   {5, 2, 0, 3},
    {5, 2, 1, 4.5}, {5, 2, 2, 5},    {5, 4, 0, 3.5}, {5, 4, 1, 4.5}, {4, 3, 0, 3.5}, {4, 3, 1, 4.5},
    {3, 1, 1, 3},   {4, 5, 0, 4},    {5, 3, 0, 3.5}, {7, 4, 0, 3.5}, {9, 4, 0, 3.5}, {7, 3, 0, 3.5},
    {8, 3, 0, 3.5}, {11, 4, 0, 3.5}, {4, 1, 0, 3.5}, {-1, 2, 0, 3},  {-2, 1, 0, 3},  {-3, 1, 0, 4},
};

bool parspan_setting_equal(const ParspanSetting *first, const ParspanSetting *second) {
  for (size_t i = 0; i < PARSPAN_MAX_PARAMETERS; i++)
    if (first->of[i] != second->of[i])
      return false;
  return true;
}

double parspan_shape_power(const ParspanShape *shape) {
  return (double)shape->numerator / shape->denominator;
}

double parspan_shape_value(const ParspanShape *shape, double x) {
  return pow(x, parspan_shape_power(shape)) * (shape->logs ? pow(log2(x), shape->logs) : 1);
}

bool parspan_term_is_constant(const ParspanTerm *term) {
  return memcmp(term, &(ParspanTerm){0}, sizeof *term) == 0;
}

double parspan_term_value(const ParspanTerm *term, const ParspanSetting *at) {
  double value = 1;
  for (size_t i = 0; i < PARSPAN_MAX_PARAMETERS; i++)
    if (term->shapes[i])
      value *= parspan_shape_value(&parspan_shapes[term->shapes[i]], at->of[i]);
  return value;
}

double parspan_formula_value(const ParspanFormula *formula, const ParspanSetting *at) {
  double value = 0;
  for (uint32_t i = 0; i < formula->n_terms; i++)
    value += formula->coefficients[i] * parspan_term_value(&formula->terms[i], at);
  return value;
}

bool parspan_formula_is_constant(const ParspanFormula *formula) {
  return formula->n_terms == 1 && parspan_term_is_constant(&formula->terms[0]);
}

static void append_factor(GString *text, const ParspanShape *shape, const char *name) {
  int numerator = abs(shape->numerator);
  if (numerator)
    g_string_append_printf(text, " %c %s", shape->numerator < 0 ? '/' : '*', name);
  if (shape->denominator > 1)
    g_string_append_printf(text, "^(%d/%d)", numerator, shape->denominator);
  else if (numerator > 1)
    g_string_append_printf(text, "^%d", numerator);
  if (shape->logs)
    g_string_append_printf(text, " * log2(%s)%s", name, shape->logs > 1 ? "^2" : "");
}

static void append_coefficient(GString *text, double ns) {
  if (ns >= 100 && ns < 1e15)
    g_string_append(text, PARSPAN_TIME((uint64_t)llround(ns)));
  else
    g_string_append_printf(text, "%.3g ns", ns);
}

char *parspan_terms_describe(const ParspanTerm *terms, const double *coefficients, uint32_t count,
                             char *const *names) {
  GString *text = g_string_new(count ? "" : "0");
  for (uint32_t i = 0; i < count; i++) {
    g_string_append(text, coefficients[i] < 0 ? (i ? " - " : "-") : (i ? " + " : ""));
    append_coefficient(text, fabs(coefficients[i]));
    for (size_t p = 0; p < PARSPAN_MAX_PARAMETERS; p++)
      if (terms[i].shapes[p])
        append_factor(text, &parspan_shapes[terms[i].shapes[p]], names[p]);
  }
  return g_string_free(text, FALSE);
}

char *parspan_formula_describe(const ParspanFormula *formula, char *const *names) {
  return parspan_terms_describe(formula->terms, formula->coefficients, formula->n_terms, names);
}
