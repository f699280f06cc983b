/* What holds for every forecast, on random programs, and for graphs too large to play whole. */
#include "program.h"

#include "findings/advice.h"
#include "verbs/predict/predict.h"
#include "verbs/whatif/whatif.h"
#include "whatif/growth.h"
#include "whatif/simulate.h"

#define SEEDS 150

static const uint32_t core_counts[] = {2, 3, 7, 64, PARSPAN_MAX_CORES};

static ParspanReport *random_report(guint seed, bool is_varied) {
  g_autoptr(GRand) random = g_rand_new_with_seed(seed);
  g_autoptr(GArray) program = program_generate(random);
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->is_varied = is_varied;
  program_play(program, script, random, 1 + seed % 4, 0);
  return script_report(script);
}

/* With a free runtime, and before any bound is applied to it. */
static double played_ns(const ParspanOutcome *outcome, const ParspanLayout *layout,
                        uint32_t cores) {
  return (double)outcome->work_ns / cores +
         parspan_simulate_loss_ns(layout, outcome->trial->scenario, 0, cores);
}

/* A core may idle beside a task that is tied to another, so only untied tasks have Graham's bound.
 * Tasks are tied in a program that has teams. */
static void test_simulator_is_within_its_bounds(void) {
  for (guint seed = 0; seed < SEEDS; seed++) {
    g_autoptr(ParspanReport) report = random_report(seed, false);
    g_autoptr(ParspanLayout) layout = parspan_layout_new(report->run->graph, UINT32_MAX);
    for (size_t i = 0; i < 2 * G_N_ELEMENTS(core_counts); i++) {
      bool is_tied = i % 2;
      report->run->graph->totals.largest_team = is_tied;
      uint32_t cores = core_counts[i / 2];
      double time_ns = played_ns(report->outcome, layout, cores);
      double each_ns = (double)report->work_ns / cores;
      g_assert_cmpfloat(time_ns + 1, >=, MAX(each_ns, (double)report->span_ns));
      g_assert_cmpfloat(time_ns - 1, <=,
                        is_tied ? (double)report->work_ns : each_ns + (double)report->span_ns);
    }
  }
}

/* `advise` and `whatif` work from one report, and `predict` from another of the same run. */
static void assert_verbs_agree(guint seed, uint32_t cores) {
  g_autoptr(ParspanReport) report = random_report(seed, true);
  g_autoptr(GArray) counts = g_array_append_val(g_array_new(FALSE, FALSE, sizeof cores), cores);
  g_autoptr(ParspanPrediction) prediction = parspan_prediction_new();
  g_assert_true(parspan_prediction_add(prediction, "profile", random_report(seed, true), NULL));
  parspan_prediction_finish(prediction, counts);
  double speedup = g_array_index(prediction->points, ParspanPoint, 0).forecast.speedup;
  g_assert_cmpfloat(speedup, <=, MIN(cores, parspan_outcome_ceiling(report->outcome)) * 1.001);

  g_autoptr(ParspanAdvice) advice = parspan_advice_new(report, cores, NULL);
  g_autoptr(ParspanWhatif) whatif = parspan_whatif_new(report, advice->changes, counts, NULL);
  const ParspanGain *gain = &g_array_index(whatif->gains, ParspanGain, 0);
  g_assert_cmpfloat(advice->speedup, ==, speedup);
  g_assert_cmpfloat(gain->before_speedup, ==, speedup);
  if (advice->steps->len)
    speedup = g_array_index(advice->steps, ParspanAdviceStep, advice->steps->len - 1).speedup;
  g_assert_cmpfloat(gain->after_speedup, ==, speedup);
}

static void test_verbs_agree(void) {
  for (guint seed = 0; seed < SEEDS; seed++)
    assert_verbs_agree(seed, core_counts[seed % G_N_ELEMENTS(core_counts)]);
}

static void assert_sample_agrees(Script *script, guint wide_stages) {
  g_autoptr(ParspanReport) whole = script_report(script);
  g_autoptr(ParspanOutcome) sampled = parspan_outcome_new(whole->run);
  sampled->cache->layout = parspan_layout_new(whole->run->graph, 4096);
  g_assert_cmpuint(whole->run->graph->strands.count, >, 16384);
  g_assert_cmpuint(sampled->cache->layout->wide_stages->len, ==, wide_stages);
  for (size_t i = 0; i < G_N_ELEMENTS(core_counts); i++)
    g_assert_cmpfloat_with_epsilon(
        parspan_ratio(parspan_forecast_time_ns(sampled, core_counts[i]),
                      parspan_forecast_time_ns(whole->outcome, core_counts[i])),
        1, 0.05);
}

/* Steps of serial code and a few tasks, whose sizes have a period. */
static void test_many_stages(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (guint step = 0; step < 2000; step++) {
    script->main->now_ns += 10 * US * (1 + step % 4);
    for (guint i = 0; i < 4 + step % 8; i++)
      thread_run_task(script->main, 50 * US * (1 + step % 2), NULL);
    EMIT(script->main, 0, JOIN_CHILDREN);
  }
  assert_sample_agrees(script, 0);
}

/* After serial code, one long task runs beside many that are made one by one. */
static void test_wide_stage(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->main->now_ns += 20 * MS;
  thread_run_task(script->main, 100 * MS, NULL);
  for (guint i = 0; i < 10000; i++) {
    script->main->now_ns += 1 * US;
    thread_run_task(script->main, 30 * US, NULL);
  }
  assert_sample_agrees(script, 1);
}

/* Serial code of `size` ms, and then as many tasks of as many ms. */
static ParspanReport *sized_report(guint size) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->main->now_ns += size * MS;
  for (guint i = 0; i < size; i++)
    thread_run_task(script->main, size * MS, NULL);
  EMIT(script->main, 0, JOIN_CHILDREN);
  return script_report(script);
}

/* The ends of the range have half and twice the likely growth. */
static ParspanForecast forecast_grown(const ParspanReport *report, double times, uint32_t cores) {
  size_t n_sites = report->run->graph->n_sites;
  g_assert(n_sites > 0);
  g_autofree ParspanSiteGrowth *all = g_new(ParspanSiteGrowth, PARSPAN_N_GROWTHS * n_sites);
  ParspanSiteGrowth *growths[] = {all, all + n_sites, all + 2 * n_sites};
  for (size_t i = 0; i < PARSPAN_N_GROWTHS * n_sites; i++) {
    double count = report->sites->at[i % n_sites].kind == PARSPAN_SITE_SERIAL ? 1 : times;
    double chain = times * (i < n_sites ? 0.5 : i < 2 * n_sites ? 1 : 2);
    all[i] = (ParspanSiteGrowth){count * chain, chain, count, count, 1, 1, 1, 1};
  }
  return parspan_forecast_grown(report->outcome, growths, cores);
}

static void test_grown_is_the_larger_run(void) {
  g_autoptr(ParspanReport) small = sized_report(8);
  g_autoptr(ParspanReport) large = sized_report(128);
  for (uint32_t cores = 2; cores <= 512; cores *= 4) {
    ParspanForecast grown = forecast_grown(small, 16, cores);
    ParspanForecast real = parspan_forecast(large->outcome, cores);
    g_assert_cmpfloat_with_epsilon(parspan_ratio(grown.time_ns, real.time_ns), 1, 0.02);
    g_assert_cmpfloat_with_epsilon(grown.speedup / real.speedup, 1, 0.02);
    g_assert_cmpuint(grown.longest_ns, >=, 2 * grown.time_ns);
    g_assert_cmpfloat(grown.least_speedup, <, real.least_speedup);
  }
}

static void test_no_growth_changes_nothing(void) {
  for (guint seed = 0; seed < SEEDS / 5; seed++) {
    g_autoptr(ParspanReport) report = random_report(seed, true);
    g_autofree ParspanSiteGrowth *same = g_new(ParspanSiteGrowth, report->run->graph->n_sites);
    for (uint32_t i = 0; i < report->run->graph->n_sites; i++)
      same[i] = PARSPAN_NO_GROWTH;
    ParspanForecast grown =
        parspan_forecast_grown(report->outcome, (ParspanSiteGrowth *[]){same, same, same}, 7);
    g_assert_cmpfloat_with_epsilon(grown.speedup, parspan_forecast_speedup(report->outcome, 7),
                                   1e-3);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/forecast/simulator-is-within-its-bounds", test_simulator_is_within_its_bounds);
  g_test_add_func("/forecast/verbs-agree", test_verbs_agree);
  g_test_add_func("/forecast/many-stages", test_many_stages);
  g_test_add_func("/forecast/wide-stage", test_wide_stage);
  g_test_add_func("/forecast/grown-is-the-larger-run", test_grown_is_the_larger_run);
  g_test_add_func("/forecast/no-growth-changes-nothing", test_no_growth_changes_nothing);
  return g_test_run();
}
