/* Formulas and intervals from synthetic measurements. The seeds are fixed. */
#include "verbs/model/fit.h"

#include <math.h>
#include <string.h>

#define MS 1e6
#define NOISE 0.05
#define MOST_DATA 32

static char *const names[] = {"n", "m", NULL};
static const double values[] = {4, 8, 16, 32, 64};

/* Indices of parspan_shapes. */
enum {
  NONE,
  X,
  SQUARE,
  CUBE,
  X_LOG,
  LOG,
  ROOT,
};

static double normal(GRand *random) {
  return sqrt(-2 * log(1 - g_rand_double(random))) * cos(2 * G_PI * g_rand_double(random));
}

/* The plan for crossed parameters: each alone, both at once, and the ends twice. */
static uint32_t list_settings(uint32_t n_parameters, ParspanDatum *data) {
  uint32_t count = 0;
  for (size_t i = 0; i < G_N_ELEMENTS(values) + 2; i++) {
    double x = values[i < 5 ? i : (i - 5) * 4];
    data[count++] = (ParspanDatum){{{x, n_parameters > 1 ? x : 0}}};
    if (n_parameters > 1 && i > 0 && i < 5) {
      data[count++] = (ParspanDatum){{{x, values[0]}}};
      data[count++] = (ParspanDatum){{{values[0], x}}};
    }
  }
  return count;
}

static ParspanFit *fit_noisy(const ParspanFormula *truth, uint32_t n_parameters, double noise,
                             GRand *random) {
  ParspanDatum data[MOST_DATA];
  uint32_t count = list_settings(n_parameters, data);
  for (uint32_t i = 0; i < count; i++)
    data[i].ns = parspan_formula_value(truth, &data[i].at) * exp(noise * normal(random));
  return parspan_fit_new(&(ParspanEvidence){data, count, n_parameters});
}

/* Each term is 100 ms at the greatest values. */
static ParspanFormula formula_of(ParspanTerm first, ParspanTerm second, double constant_ns) {
  ParspanFormula formula = {0};
  const ParspanTerm terms[] = {first, second};
  for (size_t i = 0; i < G_N_ELEMENTS(terms) && !parspan_term_is_constant(&terms[i]); i++) {
    formula.terms[formula.n_terms] = terms[i];
    formula.coefficients[formula.n_terms++] =
        100 * MS / parspan_term_value(&terms[i], &(ParspanSetting){{64, 64}});
  }
  formula.coefficients[formula.n_terms++] = constant_ns;
  return formula;
}

static bool has_terms_of(const ParspanFormula *formula, const ParspanFormula *other) {
  for (uint32_t i = 0; i < other->n_terms; i++) {
    bool is_found = parspan_term_is_constant(&other->terms[i]);
    for (uint32_t j = 0; j < formula->n_terms; j++)
      is_found |= memcmp(&formula->terms[j], &other->terms[i], sizeof(ParspanTerm)) == 0;
    if (!is_found)
      return false;
  }
  return true;
}

static void test_exact(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  ParspanFormula truth = {3, {{{SQUARE}}, {{NONE, X_LOG}}}, {250000, 1 * MS, 20 * MS}};
  g_autoptr(ParspanFit) fit = fit_noisy(&truth, 2, 0, random);
  g_autofree char *text = parspan_formula_describe(parspan_fit_formula(fit), names);
  g_assert_cmpstr(text, ==, "250 us * n^2 + 1.00 ms * m * log2(m) + 20.0 ms");
  g_assert_cmpfloat_with_epsilon(parspan_fit_value(fit, &(ParspanSetting){{400, 512}}),
                                 (40000 + 4608 + 20) * MS, 1);
  g_assert_cmpfloat(fit->error, <, 1e-9);
}

typedef struct {
  guint trials;
  guint recovered;
  guint near;
  guint covered;
  double log_width;
} Tally;

static void try_truth(Tally *tally, const ParspanFormula *truth, uint32_t n_parameters,
                      double noise, GRand *random) {
  g_autoptr(ParspanFit) fit = fit_noisy(truth, n_parameters, noise, random);
  ParspanSetting far = {{512, n_parameters > 1 ? 512 : 0}};
  ParspanEstimate estimate = parspan_fit_estimate(fit, &far);
  double true_ns = parspan_formula_value(truth, &far);
  double run_ns = true_ns * exp(noise * normal(random));
  tally->trials++;
  tally->recovered += has_terms_of(parspan_fit_formula(fit), truth) &&
                      has_terms_of(truth, parspan_fit_formula(fit));
  tally->near += fabs(estimate.ns / true_ns - 1) < 0.1;
  tally->covered += estimate.lower_ns <= run_ns && run_ns <= estimate.upper_ns;
  tally->log_width += log(estimate.upper_ns / estimate.lower_ns);
}

static void check_tally(const Tally *tally, double recovered, double covered) {
  g_test_message("%u trials: %u recovered, %u within 10%%, %u covered, upper / lower %.2f",
                 tally->trials, tally->recovered, tally->near, tally->covered,
                 exp(tally->log_width / tally->trials));
  g_assert_cmpfloat(tally->recovered, >=, recovered * tally->trials);
  g_assert_cmpfloat(tally->covered, >=, covered * tally->trials);
}

static guint rounds(guint quick) {
  return g_test_thorough() ? 10 * quick : quick;
}

static void test_one_parameter(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  Tally tally = {0};
  for (guint i = 0; i < rounds(120); i++) {
    ParspanFormula truth = formula_of((ParspanTerm){{X + i % ROOT}}, (ParspanTerm){0},
                                      g_rand_double_range(random, 0, 10 * MS));
    try_truth(&tally, &truth, 1, NOISE, random);
  }
  check_tally(&tally, 0.7, 0.9);
  g_assert_cmpfloat(exp(tally.log_width / tally.trials), <, 3);
}

static void test_two_parameters(const void *is_product) {
  g_autoptr(GRand) random = g_rand_new_with_seed(3);
  Tally tally = {0};
  for (guint i = 0; i < rounds(ROOT * ROOT); i++) {
    uint8_t of_n = X + i % ROOT;
    uint8_t of_m = X + i / ROOT % ROOT;
    ParspanFormula truth = formula_of((ParspanTerm){{of_n, is_product ? of_m : NONE}},
                                      (ParspanTerm){{NONE, is_product ? NONE : of_m}},
                                      g_rand_double_range(random, 0, 2 * MS));
    try_truth(&tally, &truth, 2, NOISE, random);
  }
  check_tally(&tally, 0.7, 0.9);
}

/* Any power, mostly none that is tried, under noise from 1% to 15%. */
static void test_other_powers(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(4);
  guint covered = 0;
  for (guint trial = 0; trial < rounds(200); trial++) {
    double power = g_rand_double_range(random, 0.5, 3);
    double noise = g_rand_double_range(random, 0.01, 0.15);
    ParspanDatum data[MOST_DATA];
    uint32_t count = list_settings(1, data);
    for (uint32_t i = 0; i < count; i++)
      data[i].ns = MS * (2 + 100 * pow(data[i].at.of[0] / 64, power)) * exp(noise * normal(random));
    g_autoptr(ParspanFit) fit = parspan_fit_new(&(ParspanEvidence){data, count, 1});
    ParspanEstimate estimate = parspan_fit_estimate(fit, &(ParspanSetting){{512}});
    double run_ns = MS * (2 + 100 * pow(8, power)) * exp(noise * normal(random));
    covered += estimate.lower_ns <= run_ns && run_ns <= estimate.upper_ns;
  }
  g_test_message("%u trials: %u covered", rounds(200), covered);
  g_assert_cmpfloat(covered, >=, 0.9 * rounds(200));
}

static ParspanFit *fit_series(const double *sizes, const double *ms) {
  ParspanDatum data[5];
  for (size_t i = 0; i < G_N_ELEMENTS(data); i++)
    data[i] = (ParspanDatum){{{sizes[i]}}, ms[i] * MS};
  return parspan_fit_new(&(ParspanEvidence){data, G_N_ELEMENTS(data), 1});
}

static void test_bend(void) {
  g_autoptr(ParspanFit) level = fit_series(values, (double[]){30, 30, 30, 64, 128});
  g_autoptr(ParspanFit) absent = fit_series(values, (double[]){0, 0, 32, 64, 128});
  g_assert_true(level->is_bent && absent->is_bent);
  g_assert_cmpfloat_with_epsilon(parspan_fit_value(level, &(ParspanSetting){{5}}), 30 * MS, 1);
  g_assert_cmpfloat_with_epsilon(parspan_fit_value(level, &(ParspanSetting){{500}}), 1e3 * MS, 1);
  g_assert_cmpfloat_with_epsilon(parspan_fit_value(absent, &(ParspanSetting){{500}}), 1e3 * MS, 1);
}

static void test_exponential(void) {
  g_autoptr(ParspanFit) fit =
      fit_series((double[]){20, 22, 24, 26, 28}, (double[]){10, 26, 69, 180, 470});
  g_assert_true(isinf(parspan_fit_estimate(fit, &(ParspanSetting){{40}}).upper_ns));
  g_assert_cmpfloat(parspan_fit_value(fit, &(ParspanSetting){{40}}), >, 470 * MS);
  g_assert_true(isfinite(parspan_fit_estimate(fit, &(ParspanSetting){{25}}).upper_ns));
}

static void test_falling(void) {
  g_autoptr(ParspanFit) fit = fit_series(values, (double[]){165, 85, 45, 25, 15});
  g_autofree char *text = parspan_formula_describe(parspan_fit_formula(fit), names);
  g_assert_cmpstr(text, ==, "640 ms / n + 5.00 ms");
}

/* A sort's n log2(n), with a slow second run of the smallest size. */
static void test_a_recursion_keeps_its_logarithm(void) {
  ParspanDatum data[] = {{{{1 << 18}}}, {{{1 << 18}}}, {{{1 << 19}}}, {{{1 << 20}}},
                         {{{1 << 21}}}, {{{1 << 22}}}, {{{1 << 22}}}};
  for (size_t i = 0; i < G_N_ELEMENTS(data); i++)
    data[i].ns = data[i].at.of[0] * log2(data[i].at.of[0]) * (i == 1 ? 1.4 : 1);
  ParspanFormula count = {1, {{{PARSPAN_SHAPE_LINEAR}}}, {1}};
  ParspanEvidence evidence = {data, G_N_ELEMENTS(data), 1, .own_count = &count, .has_counts = true};
  for (int is_recursive = 0; is_recursive < 2; is_recursive++) {
    evidence.is_recursive = is_recursive;
    g_autoptr(ParspanFit) fit = parspan_fit_new(&evidence);
    g_assert_cmpint(parspan_shapes[parspan_fit_formula(fit)->terms[0].shapes[0]].logs, ==,
                    is_recursive);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_assert_true(parspan_solver_load(NULL));
  g_test_add_func("/fit/exact", test_exact);
  g_test_add_func("/fit/one-parameter", test_one_parameter);
  g_test_add_data_func("/fit/sums", NULL, test_two_parameters);
  g_test_add_data_func("/fit/products", "", test_two_parameters);
  g_test_add_func("/fit/other-powers", test_other_powers);
  g_test_add_func("/fit/bend", test_bend);
  g_test_add_func("/fit/exponential", test_exponential);
  g_test_add_func("/fit/falling", test_falling);
  g_test_add_func("/fit/recursion", test_a_recursion_keeps_its_logarithm);
  return g_test_run();
}
