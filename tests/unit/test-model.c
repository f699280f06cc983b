/* Plans and predictions for programs that exist only as formulas. */
#include "verbs/model/model.h"

#include <math.h>
#include <string.h>

#define MS 1e6
#define MIB 1048576.0

typedef void (*Program)(ParspanStudy *study, ParspanObservation *run, const double *x);

typedef struct {
  ParspanStudy *study;
  ParspanDesign *design;
  ParspanModel *model;
  const ParspanOutlook *outlook;
} Result;

static void result_clear(Result *result) {
  parspan_model_free(result->model);
  parspan_design_free(result->design);
  parspan_study_free(result->study);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Result, result_clear)

static ParspanReading *add_site(ParspanStudy *study, ParspanObservation *run, const char *name,
                                double count, double work_ms, double chain_ms, bool is_critical) {
  uint32_t number = parspan_study_site(study, name);
  ParspanStudySite *site = study->sites->pdata[number];
  if (!site->description)
    *site = (ParspanStudySite){g_strdup(name), .kind = "task"};
  ParspanReading *reading = parspan_observation_reading(run, number);
  *reading = (ParspanReading){count, work_ms * MS, chain_ms * MS, is_critical * chain_ms * MS};
  if (!is_critical) {
    reading->through = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(double)), number + 1);
    g_array_index(reading->through, double, number) = reading->chain_ns;
  }
  run->work_ns += reading->work_ns;
  run->span_ns += reading->critical_ns;
  run->elapsed_ns = run->work_ns;
  return reading;
}

static void make_runs(ParspanStudy *study, const GArray *takes, Program program) {
  for (guint i = 0; i < takes->len; i++) {
    const ParspanTake *take = &g_array_index(takes, ParspanTake, i);
    if (!parspan_study_has_tried(study, take))
      program(study, parspan_study_add(study, take, NULL), take->at.of);
  }
}

/* Each parameter has the values 4, 8, 16, 32 and 64, and is predicted at 1,000. */
static Result model_of(Program program, const char *names) {
  Result result = {parspan_study_new()};
  result.study->cache_bytes = 64 * MIB;
  ParspanSetting far = {0};
  for (size_t p = 0; names[p]; p++) {
    ParspanParameter *parameter = parspan_study_add_parameter(result.study, (char[]){names[p], 0});
    for (int value = 4; value <= 64; value *= 2)
      parspan_parameter_add_value(parameter, value, parspan_figure_count((uint64_t)value).text);
    far.of[p] = 1000;
  }
  g_autoptr(GArray) pilots = parspan_design_pilots(result.study);
  make_runs(result.study, pilots, program);
  result.design = parspan_design_new(result.study);
  make_runs(result.study, result.design->takes, program);
  g_autoptr(GArray) settings = g_array_new(FALSE, FALSE, sizeof(ParspanSetting));
  result.model =
      parspan_model_new(result.study, result.design, g_array_append_val(settings, far), NULL);
  result.outlook = &g_array_index(result.model->outlooks, ParspanOutlook, 0);
  return result;
}

static void assert_figures(const Result *result, double work_ms, double span_ms) {
  const ParspanEstimate *estimates = result->outlook->estimates;
  g_assert_cmpfloat_with_epsilon(estimates[PARSPAN_QUANTITY_WORK].ns / MS / work_ms, 1, 1e-6);
  g_assert_cmpfloat_with_epsilon(estimates[PARSPAN_QUANTITY_SPAN].ns / MS / span_ms, 1, 1e-6);
}

static bool says(const GPtrArray *texts, const char *words) {
  for (guint i = 0; i < texts->len; i++)
    if (strstr(texts->pdata[i], words))
      return true;
  return false;
}

static void apart(ParspanStudy *study, ParspanObservation *run, const double *x) {
  add_site(study, run, "load", 1, 20 + x[1], 20 + x[1], true);
  add_site(study, run, "tasks", x[0], x[0] * x[0], x[0], true);
}

static void test_apart(void) {
  g_auto(Result) result = model_of(apart, "nmu");
  g_assert_true(says(result.design->reasons, "n and m never meet"));
  g_assert_cmpint(result.design->effects[2], ==, PARSPAN_EFFECT_NONE);
  g_assert_true(says(result.model->warnings, "u had no effect up to 64"));
  g_assert_cmpuint(result.study->runs->len, ==, 16);
  assert_figures(&result, 1001020, 2020);
  g_assert_cmpint(result.outlook->trend, ==, PARSPAN_TREND_GROWS);
  g_assert_cmpfloat(result.outlook->cores, ==, 124);
}

static void product(ParspanStudy *study, ParspanObservation *run, const double *x) {
  add_site(study, run, "tasks", x[0], x[0] * x[1] * x[2] * x[2], x[1] * x[2] * x[2], true);
}

static void test_crossed(void) {
  g_auto(Result) result = model_of(product, "nmk");
  g_assert_true(says(result.design->reasons, "m and k may interact"));
  g_assert_cmpuint(result.study->runs->len, ==, 22);
  g_assert_cmpfloat(result.design->grid_runs, ==, 125);
  g_assert_cmpfloat_with_epsilon(result.design->grid_cost_ns / MS, 124 * 124 * 5456, 1);
  assert_figures(&result, 1e12, 1e9);
}

static void steps(ParspanStudy *study, ParspanObservation *run, const double *x) {
  add_site(study, run, "step", x[1], x[1] * x[0] * x[0], x[1] * x[0], true);
}

static void slowing_steps(ParspanStudy *study, ParspanObservation *run, const double *x) {
  add_site(study, run, "step", x[1], x[1] * x[1] * x[0], x[1] * x[1], true);
}

static void test_repeats(void) {
  g_auto(Result) even = model_of(steps, "ni");
  g_auto(Result) slowing = model_of(slowing_steps, "ni");
  g_assert_cmpint(even.design->effects[1], ==, PARSPAN_EFFECT_REPEATS);
  g_assert_cmpint(slowing.design->effects[1], ==, PARSPAN_EFFECT_ANY);
  assert_figures(&even, 1e9, 1e6);
  assert_figures(&slowing, 1e9, 1e6);
}

static void unsteady_steps(ParspanStudy *study, ParspanObservation *run, const double *x) {
  double noise = run->take.take ? 1 : 1 + 0.3 * (x[1] > 4);
  add_site(study, run, "step", x[1], noise * x[1] * x[0] * x[0], noise * x[1] * x[0], true);
}

/* The tasks lie side by side, and their chain is nearly all interrupts. */
static void tiny_tasks(ParspanStudy *study, ParspanObservation *run, const double *x) {
  ParspanReading *reading = add_site(study, run, "tiny", 1e4 * x[1], x[0] * x[1], 0.1, true);
  reading->noise_ns = 0.999 * reading->chain_ns;
}

static void test_repeats_under_noise(void) {
  g_auto(Result) noisy = model_of(unsteady_steps, "ni");
  g_auto(Result) wide = model_of(tiny_tasks, "ni");
  g_assert_true(says(noisy.design->reasons, "differ by over 15%"));
  g_assert_cmpint(noisy.design->effects[1], ==, PARSPAN_EFFECT_REPEATS);
  g_assert_cmpint(wide.design->effects[1], ==, PARSPAN_EFFECT_ANY);
}

/* m is lost in the constant until n is large. */
static void hidden_product(ParspanStudy *study, ParspanObservation *run, const double *x) {
  add_site(study, run, "tasks", 1, 100 + x[0] * x[0] * x[1] / 1000, 100, true);
}

static void unsteady(ParspanStudy *study, ParspanObservation *run, const double *x) {
  add_site(study, run, "tasks", 1, 10 * x[0] * (run->take.take ? 1.3 : 1), 10, true);
}

static void test_weak_evidence(void) {
  g_auto(Result) hidden = model_of(hidden_product, "nm");
  g_auto(Result) noisy = model_of(unsteady, "nm");
  g_assert_cmpuint(hidden.design->groups[1], ==, 2);
  g_assert_cmpuint(noisy.design->groups[1], ==, 2);
  g_assert_true(says(noisy.design->reasons, "no parameter is dropped"));
}

/* Side by side, and the second is never the longer in a run. */
static void overtaken(ParspanStudy *study, ParspanObservation *run, const double *x) {
  add_site(study, run, "wide", x[0], 100 * x[0], 100, true);
  add_site(study, run, "narrow", 1, x[0] * x[0] / 100, x[0] * x[0] / 100, false);
  ((ParspanStudySite *)study->sites->pdata[1])->basis = PARSPAN_BASIS_LOWER_BOUND;
}

static void test_takeover(void) {
  g_auto(Result) result = model_of(overtaken, "n");
  g_autofree char *formula =
      parspan_curve_describe(result.model->program[PARSPAN_QUANTITY_SPAN], result.model);
  assert_figures(&result, 110000, 10000);
  g_assert_cmpstr(formula, ==, "max(100 ms, 10.0 us * n^2)");
  g_assert_nonnull(strstr(result.outlook->verdict, "is narrow, which takes over from wide"));
  g_assert_cmpint(result.outlook->trend, ==, PARSPAN_TREND_FALLS);
  g_assert_cmpint(result.outlook->basis, ==, PARSPAN_BASIS_LOWER_BOUND);
}

/* Only the largest runs have the serial phase. */
static void late_phase(ParspanStudy *study, ParspanObservation *run, const double *x) {
  double ms = x[0] < 64 ? 0.2 : 300;
  add_site(study, run, "tasks", x[0], 10 * x[0], 10, true);
  add_site(study, run, "late", 1, ms, ms, true);
}

static void test_jump(void) {
  g_auto(Result) result = model_of(late_phase, "n");
  g_assert_cmpfloat(result.outlook->parallelism, <, 3);
  g_assert_cmpfloat(result.outlook->estimates[PARSPAN_QUANTITY_SPAN].lower_ns, <, 310 * MS);
  g_assert_true(says(result.model->warnings, "span of late jumps"));
}

static void interrupted(ParspanStudy *study, ParspanObservation *run, const double *x) {
  ParspanReading *reading = add_site(study, run, "tiny", 1e4 * x[0], 10 * x[0], x[0] / 100, true);
  reading->noise_ns = reading->chain_ns;
}

static void test_noise_floor(void) {
  g_auto(Result) result = model_of(interrupted, "n");
  g_assert_cmpfloat(result.outlook->estimates[PARSPAN_QUANTITY_SPAN].ns, <, 0.65 * MS);
  g_assert_cmpint(result.outlook->trend, ==, PARSPAN_TREND_UNCLEAR);
  g_assert_true(says(result.model->warnings, "noise floor"));
}

static void locked(ParspanStudy *study, ParspanObservation *run, const double *x) {
  add_site(study, run, "tasks", x[0], 10 * x[0], 10, true);
  run->held_ns = run->locked_ns = 2 * x[0] * MS;
}

static void ever_more_locked(ParspanStudy *study, ParspanObservation *run, const double *x) {
  locked(study, run, x);
  run->locked_ns *= x[0] / 64;
}

static void test_locks(void) {
  g_auto(Result) outgrown = model_of(ever_more_locked, "n");
  g_assert_true(says(outgrown.model->warnings, "the work is probably over 31."));
  g_auto(Result) result = model_of(locked, "n");
  g_assert_cmpfloat_with_epsilon(result.outlook->ceiling, 5, 1e-6);
  g_assert_true(g_str_has_prefix(result.outlook->verdict, "Locks limit"));
  g_assert_cmpfloat(result.outlook->least_cores, ==, 1);
}

static void doubted(ParspanStudy *study, ParspanObservation *run, const double *x) {
  add_site(study, run, "tasks", x[0], 10 * x[0], 10, true);
  run->doubt = g_strdup("its team is fixed");
}

static void test_doubt(void) {
  g_auto(Result) result = model_of(doubted, "n");
  g_assert_cmpint(result.outlook->trend, ==, PARSPAN_TREND_GROWS);
  g_assert_true(g_str_has_suffix(result.outlook->verdict, "its team is fixed."));
}

/* Between n log n and n^(5/4), and off both. */
static void ambiguous(ParspanStudy *study, ParspanObservation *run, const double *x) {
  add_site(study, run, "tasks", 1, (50 + pow(x[0], 1.2)) * (run->take.take ? 1.1 : 1), 10, true);
}

static void test_ambiguous(void) {
  g_auto(Result) result = model_of(ambiguous, "n");
  const ParspanEstimate *work = &result.outlook->estimates[PARSPAN_QUANTITY_WORK];
  g_assert_true(says(result.model->warnings, "The data cannot tell"));
  g_assert_cmpfloat(work->lower_ns, <, 4031 * MS);
  g_assert_cmpfloat(work->upper_ns, >, 4031 * 1.1 * MS);
}

static void assert_formula(const Result *result, uint32_t site, const char *expected) {
  g_autofree char *formula =
      parspan_curve_describe(result->model->of_sites[PARSPAN_QUANTITY_WORK][site], result->model);
  g_assert_cmpstr(formula, ==, expected);
}

/* An iteration costs three times as much in memory. Half miss from 32 MiB. */
static void scattered(ParspanStudy *study, ParspanObservation *run, const double *x) {
  double ms = 10 * x[0] * (1 + 2 / (1 + pow(32 / x[0], 2)));
  add_site(study, run, "gather", 1, ms, 1, true)->iterations = 1000 * x[0];
  add_site(study, run, "local", 1, 5 * x[0], 1, true)->bytes = 1000;
  run->resident_bytes = (3 + x[0]) * MIB;
}

static void test_cache_is_no_power(void) {
  g_auto(Result) result = model_of(scattered, "n");
  assert_formula(&result, 0, "10.0 ms * n * (1 + 2 * miss)");
  assert_formula(&result, 1, "5.00 ms * n");
  assert_figures(&result, 10000 * (1 + 2 / (1 + 0.032 * 0.032)) + 5000, 2);
  g_assert_cmpfloat_with_epsilon(result.outlook->memory.ns / MIB, 1003, 1e-3);
}

static void computing(ParspanStudy *study, ParspanObservation *run, const double *x) {
  add_site(study, run, "loop", 1, 10 * x[0], 1, true)->iterations = 1000 * x[0];
}

/* Every run lives in the cache, and the prediction does not. */
static void cached(ParspanStudy *study, ParspanObservation *run, const double *x) {
  computing(study, run, x);
  run->resident_bytes = (3 + x[0] / 32) * MIB;
}

static void test_unseen_level_widens_the_interval(void) {
  g_auto(Result) result = model_of(cached, "n");
  g_auto(Result) plain = model_of(computing, "n");
  const ParspanEstimate *work = &result.outlook->estimates[PARSPAN_QUANTITY_WORK];
  g_assert_cmpfloat_with_epsilon(work->ns / MS, 10000, 1000);
  g_assert_cmpfloat(work->upper_ns, >,
                    1.25 * plain.outlook->estimates[PARSPAN_QUANTITY_WORK].upper_ns);
  g_assert_true(result.outlook->has_next);
  g_assert_cmpfloat(result.outlook->next.of[0], ==, 256);
}

/* Serial code gives memory back. */
static void unmap(ParspanStudy *study, ParspanObservation *run, double n, double kernel_ms) {
  add_site(study, run, "loop", 1, 10 * n, 1, true)->iterations = 1000 * n;
  add_site(study, run, "free", 1, kernel_ms, kernel_ms, true)->kernel_ns = kernel_ms * MS;
}

static void late_kernel(ParspanStudy *study, ParspanObservation *run, const double *x) {
  unmap(study, run, x[0], x[0] < 32 ? 0 : 2 * x[0]);
}

static void rising_kernel(ParspanStudy *study, ParspanObservation *run, const double *x) {
  unmap(study, run, x[0], x[0] * x[0] / 32);
}

static void test_kernel_step_is_no_power(void) {
  g_auto(Result) late = model_of(late_kernel, "n");
  g_auto(Result) rising = model_of(rising_kernel, "n");
  assert_figures(&late, 12000, 2001);
  g_assert_true(says(late.model->warnings, "free has time in the kernel"));
  assert_figures(&rising, 41250, 31251);
}

/* Seven tasks for each doubling, whose cost is uneven. Alone, the times look like n^3. */
static void sevenfold(ParspanStudy *study, ParspanObservation *run, const double *x) {
  double count = pow(7, log2(x[0]));
  add_site(study, run, "tasks", count, count * (x[0] < 16 ? 0.7 : x[0] < 64 ? 0.95 : 1), 1, true);
}

static void test_count_gives_the_power(void) {
  g_auto(Result) result = model_of(sevenfold, "n");
  g_assert_cmpfloat_with_epsilon(
      result.outlook->estimates[PARSPAN_QUANTITY_WORK].ns / MS / pow(7, log2(1000)), 1, 0.1);
}

/* Alone, these times look like n^2: the small runs' tasks are dearer, as first touches make them.
 */
static void dearer_at_first(ParspanStudy *study, ParspanObservation *run, const double *x) {
  double count = pow(7, log2(x[0]));
  double each_ms = x[0] < 8 ? 1.5 : x[0] < 16 ? 3.2 : x[0] < 32 ? 2.4 : x[0] < 64 ? 1.5 : 1;
  add_site(study, run, "tasks", count, count * each_ms, 1, true);
}

static void test_work_keeps_up_with_its_count(void) {
  g_auto(Result) result = model_of(dearer_at_first, "n");
  g_assert_cmpfloat(result.outlook->estimates[PARSPAN_QUANTITY_WORK].ns / MS, >,
                    0.5 * pow(7, log2(1000)));
}

/* The work is linear, but two routines take turns at most of it. */
static void two_routines(ParspanStudy *study, ParspanObservation *run, const double *x) {
  double share = x[0] == 8 || x[0] == 16 ? 0.01 : 0.9;
  add_site(study, run, "first", 100 * share * x[0], share * x[0], 0.1, true);
  add_site(study, run, "second", 100 * (1 - share) * x[0], (1 - share) * x[0], 0.1, true);
  add_site(study, run, "alone", 1, 0.001 * x[0] * x[0], 0.001 * x[0] * x[0], true);
}

static void test_work_that_passes_between_sites(void) {
  g_auto(Result) result = model_of(two_routines, "n");
  assert_figures(&result, 2000, 1000.2);
  g_assert_true(says(result.model->warnings, "fitted as one"));
}

static void test_extrap(void) {
  g_auto(Result) result = model_of(locked, "n");
  g_autofree char *text = parspan_study_to_extrap_text(result.study);
  g_autofree char *lines = parspan_study_to_extrap_lines(result.study);
  g_assert_true(g_str_has_prefix(text, "PARAMETER n\nPOINTS ( 4 ) ( 16 ) ( 64 ) ( 8 ) ( 32 )\n\n"
                                       "REGION program\nMETRIC work\nDATA 0.04 0.04\nDATA 0.16\n"));
  g_assert_nonnull(strstr(lines, "{\"params\":{\"n\":8.0},\"callpath\":\"program->tasks\","
                                 "\"metric\":\"visits\",\"value\":8.0}\n"));
}

static void brief(ParspanStudy *study, ParspanObservation *run, const double *x) {
  add_site(study, run, "tasks", x[0], x[0], 1, true)->chain_ns = 3;
}

static void test_exponent(void) {
  g_auto(Result) result = model_of(brief, "n");
  g_autofree char *lines = parspan_study_to_extrap_lines(result.study);
  g_assert_nonnull(strstr(lines, "e-09}\n"));
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/model/apart", test_apart);
  g_test_add_func("/model/crossed", test_crossed);
  g_test_add_func("/model/repeats", test_repeats);
  g_test_add_func("/model/repeats-under-noise", test_repeats_under_noise);
  g_test_add_func("/model/weak-evidence", test_weak_evidence);
  g_test_add_func("/model/takeover", test_takeover);
  g_test_add_func("/model/jump", test_jump);
  g_test_add_func("/model/noise-floor", test_noise_floor);
  g_test_add_func("/model/locks", test_locks);
  g_test_add_func("/model/doubt", test_doubt);
  g_test_add_func("/model/ambiguous", test_ambiguous);
  g_test_add_func("/model/cache-is-no-power", test_cache_is_no_power);
  g_test_add_func("/model/unseen-level-widens-the-interval", test_unseen_level_widens_the_interval);
  g_test_add_func("/model/kernel-step-is-no-power", test_kernel_step_is_no_power);
  g_test_add_func("/model/count-gives-the-power", test_count_gives_the_power);
  g_test_add_func("/model/work-that-passes-between-sites", test_work_that_passes_between_sites);
  g_test_add_func("/model/work-keeps-up-with-its-count", test_work_keeps_up_with_its_count);
  g_test_add_func("/model/extrap", test_extrap);
  g_test_add_func("/model/exponent", test_exponent);
  return g_test_run();
}
