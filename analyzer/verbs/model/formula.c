#include "verbs/model/formula.h"

#include "render/render.h"

#include <math.h>
#include <string.h>

/* Half of the accesses miss from this share of the cache. Others use it too, its sets fill
 * unevenly, and the TLB runs out before it does. */
#define HALF_MISSING 0.5

/* Extra-P's default shapes, with x^4, a few that fall, as a thread's share of a loop does, and
 * Strassen's. */
const ParspanShape parspan_shapes[PARSPAN_N_SHAPES] = {
    {0, 1, 0, 0},   {1, 1, 0, 0},    {2, 1, 0, 0.5}, {3, 1, 0, 0.8}, {1, 1, 1, 0.8}, {0, 1, 1, 0.8},
    {1, 2, 0, 1.7}, {3, 2, 0, 2},    {2, 1, 1, 2},   {-1, 1, 0, 1},  {0, 1, 2, 2.5}, {1, 1, 2, 3},
    {1, 4, 0, 3.5}, {1, 4, 1, 4.5},  {1, 4, 2, 5},   {1, 3, 0, 3},   {1, 3, 1, 4.5}, {1, 3, 2, 5},
    {1, 2, 1, 3.5}, {1, 2, 2, 5},    {2, 3, 0, 3},   {2, 3, 1, 4.5}, {2, 3, 2, 5},   {3, 4, 0, 3.5},
    {3, 4, 1, 4.5}, {3, 4, 2, 5},    {3, 2, 1, 3.5}, {3, 2, 2, 5},   {2, 1, 2, 4},   {5, 2, 0, 3},
    {5, 2, 1, 4.5}, {5, 2, 2, 5},    {5, 4, 0, 3.5}, {5, 4, 1, 4.5}, {4, 3, 0, 3.5}, {4, 3, 1, 4.5},
    {3, 1, 1, 3},   {4, 5, 0, 4},    {5, 3, 0, 3.5}, {7, 4, 0, 3.5}, {9, 4, 0, 3.5}, {7, 3, 0, 3.5},
    {8, 3, 0, 3.5}, {11, 4, 0, 3.5}, {4, 1, 0, 3.5}, {-1, 2, 0, 3},  {-2, 1, 0, 3},  {-3, 1, 0, 4},
    {14, 5, 0, 4},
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

static double sum_terms(const ParspanFormula *formula, const ParspanSetting *at, double miss) {
  double value = 0;
  for (uint32_t i = 0; i < formula->n_terms; i++)
    value += formula->coefficients[i] * parspan_term_value(&formula->terms[i], at) *
             parspan_formula_level(formula, i, miss);
  return value;
}

double parspan_memory_miss(const ParspanMemory *memory, const ParspanSetting *at) {
  if (!memory)
    return 0;
  double bytes = sum_terms(&memory->bytes, at, 0);
  return bytes > 0 ? 1 / (1 + pow(HALF_MISSING * memory->cache_bytes / bytes, 2)) : 0;
}

double parspan_formula_level(const ParspanFormula *formula, uint32_t term, double miss) {
  return parspan_term_is_constant(&formula->terms[term]) ? 1 : 1 + formula->penalty * miss;
}

double parspan_formula_value(const ParspanFormula *formula, const ParspanSetting *at) {
  return sum_terms(formula, at, parspan_memory_miss(formula->memory, at));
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

static void append_amount(GString *text, double amount, const char *unit) {
  if (!unit && amount >= 100 && amount < 1e15)
    g_string_append(text, PARSPAN_TIME((uint64_t)llround(amount)));
  else
    g_string_append_printf(text, amount >= 1000 && amount < 1e9 ? "%.0f%s" : "%.3g%s", amount,
                           unit ? unit : " ns");
}

GArray *parspan_sum_new(void) {
  return g_array_new(FALSE, FALSE, sizeof(ParspanSummand));
}

/* Terms are kept in the order of a formula's. */
static ParspanSummand *summand_of(GArray *sum, const ParspanTerm *term) {
  guint at = 0;
  int order = 1;
  while (at < sum->len &&
         (order = memcmp(&g_array_index(sum, ParspanSummand, at).term, term, sizeof *term)) > 0)
    at++;
  if (order != 0)
    g_array_insert_vals(sum, at, &(ParspanSummand){.term = *term}, 1);
  return &g_array_index(sum, ParspanSummand, at);
}

GArray *parspan_sum_add(GArray *sum, const ParspanFormula *formula, double share) {
  for (uint32_t j = 0; j < formula->n_terms; j++) {
    ParspanSummand *summand = summand_of(sum, &formula->terms[j]);
    double ns = share * formula->coefficients[j];
    summand->ns += ns;
    summand->miss_ns += ns * (parspan_formula_level(formula, j, 1) - 1);
  }
  return sum;
}

char *parspan_sum_describe(const GArray *sum, char *const *names, const char *unit) {
  GString *text = g_string_new(sum->len ? "" : "0");
  for (guint i = 0; i < sum->len; i++) {
    const ParspanSummand *summand = &g_array_index(sum, ParspanSummand, i);
    g_string_append(text, summand->ns < 0 ? (i ? " - " : "-") : (i ? " + " : ""));
    append_amount(text, fabs(summand->ns), unit);
    for (size_t p = 0; p < PARSPAN_MAX_PARAMETERS; p++)
      if (summand->term.shapes[p])
        append_factor(text, &parspan_shapes[summand->term.shapes[p]], names[p]);
    if (summand->miss_ns > 0)
      g_string_append_printf(text, " * (1 + %.2g * miss)", summand->miss_ns / summand->ns);
  }
  return g_string_free(text, FALSE);
}

char *parspan_formula_describe(const ParspanFormula *formula, char *const *names) {
  g_autoptr(GArray) sum = parspan_sum_add(parspan_sum_new(), formula, 1);
  return parspan_sum_describe(sum, names, NULL);
}
