/* Static loops and the rest of a region, from samples with known activities. */
#include "script.h"

#include "profile/found.h"
#include "profile/legs/shape.h"

#include <math.h>

#define LOOP PARSPAN_FIRST_FOUND
#define SOLO (PARSPAN_FIRST_FOUND + 1)

static Script *script_with_found_sites(void) {
  Script *script = script_new(PARSPAN_CLOCK_CPU);
  for (uint32_t number = LOOP; number <= SOLO; number++) {
    g_autoptr(GBytes) id = g_bytes_new(NULL, 0);
    ParspanFoundSite site = {.number = number,
                             .kind = number == LOOP ? PARSPAN_FOUND_LOOP : PARSPAN_FOUND_SOLO,
                             .flags = number == LOOP ? PARSPAN_FOUND_IN_ORDER : 0,
                             .offset = number,
                             .module = {.path = "program", .build_id = id},
                             .named = true,
                             .name = {"program.c", 100 + number, "main"}};
    ParspanField fields[PARSPAN_FOUND_FIELDS];
    thread_record(script->threads->pdata[0], PARSPAN_RECORD_FOUND, fields,
                  parspan_found_to_fields(&site, fields));
  }
  return script;
}

static const ParspanRow *found_row(const ParspanReport *report, uint32_t number) {
  return &report->outcome->all_rows[report->sites->found[number].site];
}

typedef uint64_t Cost(uint32_t iteration);

static void run_shares(Thread **team, uint32_t size, uint32_t count, Cost *cost) {
  for (uint32_t i = 0; i < count; i++) {
    Thread *thread = team[i / (count / size)];
    thread->activity = (ParspanActivity){
        .doing = LOOP, .left = count / size - i % (count / size), .extent = count};
    thread_run(thread, cost(i), "main");
  }
}

static ParspanReport *report_loop(uint32_t size, uint32_t count, Cost *cost) {
  g_autoptr(Script) script = script_with_found_sites();
  Thread *team[2];
  script_fork(script, 0, team, size);
  run_shares(team, size, count, cost);
  script_join(team, size);
  return script_report(script);
}

static double gain_on(const ParspanReport *report, uint32_t cores) {
  return parspan_ratio(report->work_ns, parspan_forecast_ideal_ns(report->outcome, cores));
}

static uint64_t even(uint32_t iteration) {
  return 4 * MS;
}

static void test_whole_iterations(void) {
  for (uint32_t size = 1; size <= 2; size++) {
    g_autoptr(ParspanReport) report = report_loop(size, 80, even);
    assert_figures(report, 320 * MS, 4 * MS);
    g_assert_cmpuint(found_row(report, LOOP)->facts.iterations, ==, 80);
    g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_ESTIMATED);
    g_assert_cmpfloat_with_epsilon(gain_on(report, 64), 40, 0.01);
    g_assert_cmpfloat_with_epsilon(gain_on(report, 128), 80, 0.01);
  }
}

static uint64_t rising(uint32_t iteration) {
  return (2 * iteration + 1) * US / 16;
}

static uint64_t two_huge(uint32_t iteration) {
  return iteration % 2048 == 700 ? 100 * MS : 100 * US;
}

static void test_skew(void) {
  g_autoptr(ParspanReport) triangle = report_loop(2, 4096, rising);
  g_assert_cmpfloat_with_epsilon(gain_on(triangle, 64), 32.25, 1);
  g_autoptr(ParspanReport) huge = report_loop(2, 4096, two_huge);
  /* The samples at its two ends may fall in the bins of its neighbours. */
  g_assert_cmpfloat_with_epsilon((double)huge->span_ns, 100 * MS, 6 * MS);
}

/* None is long enough for a sample of its own. */
static void test_short_regions_are_pooled(void) {
  g_autoptr(Script) script = script_with_found_sites();
  Thread *team[2] = {script->main, script_add_thread(script, 0)};
  for (int step = 0; step < 2000; step++) {
    uint64_t id = EMIT(script->main, 0, FORK, SITE(PARALLEL), PARSPAN_TEAM_DEFAULT);
    for (int i = 0; i < 2; i++) {
      EMIT(team[i], 0, RANK, (uint64_t)i);
      EMIT(team[i], 0, ENTER_TEAM, id, 2);
      for (uint32_t left = 12; left > 0; left--) {
        team[i]->activity = (ParspanActivity){.doing = LOOP, .left = left, .extent = 24};
        thread_run(team[i], 20011, "main");
      }
    }
    script_join(team, 2);
  }
  g_autoptr(ParspanReport) report = script_report(script);
  g_assert_cmpuint(found_row(report, LOOP)->facts.iterations, ==, 48000);
  g_assert_cmpint(found_row(report, LOOP)->facts.evenness, ==, PARSPAN_EVEN);
  g_assert_cmpfloat_with_epsilon(gain_on(report, 64), 24, 0.1);
}

static void test_master_before_a_loop(void) {
  g_autoptr(Script) script = script_with_found_sites();
  Thread *team[2];
  script_fork(script, 0, team, 2);
  team[0]->activity = (ParspanActivity){.doing = SOLO};
  thread_run(team[0], 40 * MS, "main");
  run_shares(team, 2, 80, even);
  script_join(team, 2);
  g_autoptr(ParspanReport) report = script_report(script);
  g_assert_cmpfloat_with_epsilon((double)found_row(report, SOLO)->cost.work_ns, 40 * MS, 1);
  g_assert_cmpfloat_with_epsilon((double)report->span_ns, 44 * MS, 1);
}

static void test_repeated_and_unknown_code(void) {
  for (int is_repeated = 0; is_repeated < 2; is_repeated++) {
    g_autoptr(Script) script = script_with_found_sites();
    Thread *team[2];
    script_fork(script, 0, team, 2);
    for (int i = 0; i < 2; i++) {
      team[i]->activity.doing = is_repeated ? PARSPAN_DOING_REPEATED : PARSPAN_DOING_UNKNOWN;
      thread_run(team[i], 100 * MS, "main");
    }
    script_join(team, 2);
    g_autoptr(ParspanReport) report = script_report(script);
    g_assert_cmpuint(report->outcome->one_core_ns, ==, is_repeated ? 100 * MS : 200 * MS);
    g_assert_cmpint(report->basis == PARSPAN_BASIS_AS_SCHEDULED, ==, !is_repeated);
  }
}

/* Samples of many short runs fall at random. */
static void test_chance_is_no_skew(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (int trial = 0; trial < 300; trial++) {
    bool is_triangle = trial % 2;
    guint count = (guint)g_rand_int_range(random, is_triangle ? 600 : 16, 2000);
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(double));
    while (places->len < count)
      g_array_append_vals(places, &(double){pow(g_rand_double(random), is_triangle ? 0.5 : 1)}, 1);
    g_autoptr(GArray) shape = parspan_shape_fit(
        places, (ParspanShapeNoise){.runs = 3.0 * count, .weighted_runs = count, .shares = 2});
    g_assert_cmpint(shape != NULL, ==, is_triangle);
    if (shape)
      g_assert_cmpfloat_with_epsilon(parspan_shape_peak((ParspanKnot *)shape->data, 64), 2, 0.7);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/legs/whole-iterations", test_whole_iterations);
  g_test_add_func("/legs/skew", test_skew);
  g_test_add_func("/legs/short-regions-are-pooled", test_short_regions_are_pooled);
  g_test_add_func("/legs/master-before-a-loop", test_master_before_a_loop);
  g_test_add_func("/legs/repeated-and-unknown-code", test_repeated_and_unknown_code);
  g_test_add_func("/legs/chance-is-no-skew", test_chance_is_no_skew);
  return g_test_run();
}
