/* From captures to saturations, and from those to a verdict. */
#include "verbs/loops/loops.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParspanLoop, parspan_loop_clear)

#define TRIPS 1000
#define LEAST_SPEED_TEST 800
#define ITERATIONS 1000000

/* Nanoseconds an iteration, by variant; 0 for one that was not run. */
typedef double Times[PARSPAN_N_VARIANTS];

static ParspanCapture capture_of(const Times warm, const Times cold) {
  ParspanCapture capture = {.trips = TRIPS, .speed_test = LEAST_SPEED_TEST + 100, .lines = TRIPS};
  for (size_t i = 0; i < PARSPAN_N_VARIANTS; i++) {
    capture.fates[i] = warm[i] > 0 ? PARSPAN_FATE_TIMED : PARSPAN_FATE_ABSENT;
    capture.time_ps[PARSPAN_CACHE_WARM][i] = (uint64_t)(warm[i] * 1000 * TRIPS);
    capture.time_ps[PARSPAN_CACHE_COLD][i] = (uint64_t)(cold[i] * 1000 * TRIPS);
  }
  return capture;
}

static ParspanFindings findings_of(ParspanCapture capture) {
  return (ParspanFindings){true, 1, ITERATIONS / TRIPS, ITERATIONS, TRIPS, TRIPS, 1, {capture}};
}

static ParspanLoop judge(ParspanFindings findings, double program_ns, ParspanLoopView view) {
  ParspanLoop loop = {
      .share.hits = 100, .sampled_ns = (uint64_t)(program_ns * ITERATIONS), .view = view};
  parspan_loop_take_findings(&loop, &findings, LEAST_SPEED_TEST);
  parspan_loop_judge(&loop);
  return loop;
}

static void test_tree(void) {
  static const struct {
    /* reference, memory, arithmetic, cached, no division, no reduction, control, no subnormals, no
     * calls, reciprocal, decided */
    Times times;
    const char *verdict;
    const char *limit;
    double bound;
    ParspanLoopView view;
  } cases[] = {
      {{10, 10, 2, 2.5, 0, 0, 1}, "memory", "cache-misses", 4},
      {{10, 10, 5, 10, 0, 0, 1}, "memory", "loads-and-stores", 2},
      {{10, 10, 10, 1, 0, 0, 10}, "memory", "pointer-chasing", 10, {.is_chasing = true}},
      {{10, 10, 10, 10, 0, 0, 10}, "memory", "pointer-chasing", 0, {.is_chasing = true}},
      {{10, 2, 10, 10, 2, 0, 1}, "division", "division", 5, {.is_chasing = true}},
      {{10, 10, 5, 5, 9, 0, 1}, "memory", "cache-misses", 2},
      {{10, 1, 2, 2, 1, 0, 1, 2}, "compute", "subnormals", 5},
      {{10, 2, 10, 10, 2, 0, 1, 10}, "division", "division", 5},
      {{10, 2, 10, 10, 0, 4, 1}, "compute", "dependence-chain", 2.5},
      {{10, 2, 10, 10, 9, 9, 1}, "compute", "arithmetic", 5},
      {{10, 8, 7.5, 9, 0, 0, 1}, "balanced", "both-streams", 1.25},
      {{10, 4, 5, 5, 0, 0, 1}, "balanced", "poor-overlap", 2},
      {{10, 10, 10, 10, 0, 0, 9}, "compute", "loop-control", 0},
      {{10, 10, 10, 10, 0, 0, 9}, "compute", "branches", 0, {.branches_on_data = true}},
      {{10, 10, 10, 10, 0, 0, 9}, "compute", "loop-control", 0, {.kept_loads = 1}},
      {{10, 10, 2, 2.5, 0, 0, 1}, "memory", "gathers", 4, {.gathers = 1}},
      {{10, 1, 10, 10, 7, 0, 1, 0, 2}, "compute", "calls", 5},
      {{10, 1, 10, 10, 4, 0, 1, 0, 7}, "division", "division", 2.5},
      {{10, 2, 5, 5, 2, 0, 1, 0, 0, 0, 5}, "compute", "branches", 0, {.branches_on_data = true}},
      {{10, 2, 12, 12, 3, 0, 1, 0, 0, 0, 12}, "division", "division", 4},
      {{10, 0, 10, 10, 0, 0, 1}, "refused", NULL, 0},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_auto(ParspanLoop) loop =
        judge(findings_of(capture_of(cases[i].times, cases[i].times)), 10, cases[i].view);
    g_assert_cmpstr(parspan_loop_verdict_name(loop.verdict), ==, cases[i].verdict);
    g_assert_cmpstr(parspan_loop_limit_name(loop.limit), ==, cases[i].limit);
    g_assert_cmpfloat_with_epsilon(loop.bound, cases[i].bound, 1e-9);
    g_assert_true(cases[i].limit ? loop.evidence && loop.advice : loop.refusal != NULL);
    g_assert_null(loop.doubt);
  }
}

static void test_gains_are_of_fixes(void) {
  static const struct {
    Times warm, cold;
    double program_ns, bound, gain;
  } cases[] = {
      {{10, 1, 10, 10, 2, 0, 1}, {0}, 10, 5, 0},
      {{10, 1, 10, 10, 2, 0, 1, 0, 0, 5}, {0}, 10, 5, 2},
      {{10, 1, 10, 10, 0, 1.25, 1}, {0}, 10, 8, 4},
      {{10, 1, 10, 10, 0, 5, 1}, {0}, 10, 2, 2},
      {{10, 1, 10, 10, 0, 5, 1}, {0}, 8, 1.6, 1.6},
      {{10, 1, 10, 10, 0, 5, 1}, {0}, 12, 2, 2},
      {{10, 1, 10, 10, 0, 5, 1}, {0}, 18.75, 1.5, 1.5},
      {{10, 2, 10, 10, 0, 0, 1}, {0}, 10, 5, 0},
      {{2, 2, 1, 1, 0, 0, 0.5}, {10, 10, 1, 1, 0, 0, 0.5}, 10, 10, 5},
      {{2, 2, 1, 1, 0, 0, 0.5}, {10, 10, 1, 1, 0, 0, 0.5}, 20, 20, 10},
      {{2, 2, 1, 1, 0, 0, 0.5}, {10, 10, 1, 1, 0, 0, 0.5}, 28, 28.0 / 9, 2.8},
      {{2, 2, 1, 1, 0, 0, 0.5}, {10, 10, 1, 1, 0, 0, 0.5}, 4, 4, 0},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_auto(ParspanLoop) loop =
        judge(findings_of(
                  capture_of(cases[i].warm, cases[i].cold[0] > 0 ? cases[i].cold : cases[i].warm)),
              cases[i].program_ns, (ParspanLoopView){0});
    g_assert_cmpfloat_with_epsilon(loop.bound, cases[i].bound, 1e-9);
    g_assert_cmpfloat_with_epsilon(loop.gain, cases[i].gain, 1e-9);
    g_assert_cmpint(loop.fix != NULL, ==, cases[i].gain > 0);
  }
}

static void test_accumulators_unroll_the_loop(void) {
  static const Times times = {10, 6.25, 10, 10, 0, 8, 4};
  static const struct {
    ParspanLoopView view;
    double gain;
  } cases[] = {{{.branches = 1}, 2},
               {{.branches = 1, .strides[PARSPAN_STRIDE_CONSTANT] = 1}, 1.6},
               {{.branches = 1, .strides[PARSPAN_STRIDE_IRREGULAR] = 1}, 0},
               {{.branches = 2}, 0}};
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_auto(ParspanLoop) loop = judge(findings_of(capture_of(times, times)), 10, cases[i].view);
    g_assert_cmpfloat_with_epsilon(loop.gain, cases[i].gain, 1e-9);
    g_assert_cmpint(loop.limit == PARSPAN_LIMIT_REDUCTION, ==, cases[i].gain > 0);
  }
}

static void test_division_in_an_address_is_a_doubt(void) {
  static const Times times = {10, 10, 10, 10, 0, 0, 9};
  g_auto(ParspanLoop) loop =
      judge(findings_of(capture_of(times, times)), 10, (ParspanLoopView){.kept_divisions = 1});
  g_assert_cmpint(loop.limit, ==, PARSPAN_LIMIT_DIVISION);
  g_assert_true(loop.doubt && !loop.fix);
}

static void test_uneven_entries_pay_for_their_exit(void) {
  static const Times times = {1, 0.4, 1, 1, 0, 0.5, 0.3};
  ParspanFindings findings = findings_of(capture_of(times, times));
  findings.entries = ITERATIONS / 100;
  findings.least_trips = 10;
  g_auto(ParspanLoop) loop = judge(findings, 1, (ParspanLoopView){0});
  g_assert_cmpfloat_with_epsilon(loop.gain, 1 / (0.5 + 10.0 / 100), 1e-9);
  g_assert_true(loop.doubt && strstr(loop.doubt, "may gain less"));
}

static void test_shared_core_does_not_hide_a_gain(void) {
  static const Times alone = {10, 1, 10, 10, 1.25, 0, 1, 0, 0, 1.25};
  static const Times shared = {10, 2, 10, 10, 2.5, 0, 2, 0, 0, 2.5};
  ParspanFindings findings = findings_of(capture_of(shared, shared));
  findings.captures[0].position = ITERATIONS / 2;
  findings.captures[0].speed_test *= 2;
  findings.captures[findings.n_captures++] = capture_of(alone, alone);
  g_auto(ParspanLoop) loop = judge(findings, 10, (ParspanLoopView){0});
  g_assert_cmpfloat_with_epsilon(loop.gain, 8, 0.1);
  g_assert_null(loop.doubt);
}

static const Times warm = {2, 1, 2, 2, 0, 0, 0.5};
static const Times cold = {10, 10, 2, 2, 0, 0, 0.5};

static void test_program_picks_the_cache_state(void) {
  static const struct {
    double program_ns, cold_share;
    ParspanLoopLimit limit;
    bool has_doubt;
  } cases[] = {{2.9, 0, PARSPAN_LIMIT_ARITHMETIC},     {3.6, 0.2, PARSPAN_LIMIT_MISSES, true},
               {6, 0.5, PARSPAN_LIMIT_MISSES},         {12, 1, PARSPAN_LIMIT_MISSES},
               {25, 1, PARSPAN_LIMIT_MISSES, true},    {0.5, 0, PARSPAN_LIMIT_ARITHMETIC, true},
               {0, 0, PARSPAN_LIMIT_ARITHMETIC, true}, {50, 1, PARSPAN_LIMIT_UNKNOWN}};
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_auto(ParspanLoop) loop =
        judge(findings_of(capture_of(warm, cold)), cases[i].program_ns, (ParspanLoopView){0});
    g_assert_cmpfloat_with_epsilon(loop.timing.cold_share, cases[i].cold_share, 1e-9);
    g_assert_cmpint(loop.limit, ==, cases[i].limit);
    g_assert_cmpint(loop.doubt != NULL, ==, cases[i].has_doubt);
  }
}

static void test_noise_is_not_taken_for_misses(void) {
  ParspanCapture capture =
      capture_of((Times){2, 0.5, 2, 2, 0, 0, 0.5}, (Times){4, 2, 2, 2, 0, 0, 0.5});
  g_auto(ParspanLoop) loop = judge(findings_of(capture), 3.2, (ParspanLoopView){0});
  g_assert_cmpint(loop.limit, ==, PARSPAN_LIMIT_ARITHMETIC);
  g_assert_nonnull(loop.doubt);
}

static void test_shared_core_is_a_doubt(void) {
  ParspanFindings findings = findings_of(capture_of(warm, cold));
  findings.captures[0].speed_test *= 2;
  g_auto(ParspanLoop) loop = judge(findings, 2, (ParspanLoopView){0});
  g_assert_nonnull(loop.doubt);
  g_assert_nonnull(strstr(loop.doubt, "shared their core"));
}

static void test_subnormals_in_a_part_of_the_run(void) {
  static const Times slow = {18, 1, 2, 2, 0, 0, 0.5, 2};
  ParspanFindings findings = findings_of(capture_of(slow, slow));
  findings.captures[0].position = ITERATIONS / 4;
  findings.captures[findings.n_captures++] = capture_of(warm, warm);
  g_auto(ParspanLoop) loop = judge(findings, 6, (ParspanLoopView){0});
  g_assert_cmpint(loop.limit, ==, PARSPAN_LIMIT_SUBNORMALS);
  g_assert_cmpfloat_with_epsilon(loop.gain, 3, 1e-9);
}

static void test_what_the_cached_variant_removed(void) {
  static const struct {
    double ns;
    uint32_t lines, carried, strided;
    ParspanLoopLimit limit;
    bool has_doubt;
  } cases[] = {{2, 10, 0, 0, PARSPAN_LIMIT_ACCESSES},
               {2, 10, 0, 1, PARSPAN_LIMIT_MISSES},
               {20, 10, TRIPS, 0, PARSPAN_LIMIT_FORWARDING},
               {2, TRIPS, TRIPS, 0, PARSPAN_LIMIT_FORWARDING},
               {20, TRIPS, TRIPS, 0, PARSPAN_LIMIT_MISSES, true}};
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    Times times = {cases[i].ns, cases[i].ns, 0.5, 1, 0, 0, 0.5};
    ParspanCapture capture = capture_of(times, times);
    capture.lines = cases[i].lines;
    capture.carried = cases[i].carried;
    ParspanLoopView view = {.stores = 1, .strides[PARSPAN_STRIDE_CONSTANT] = cases[i].strided};
    g_auto(ParspanLoop) loop = judge(findings_of(capture), cases[i].ns, view);
    g_assert_cmpint(loop.limit, ==, cases[i].limit);
    g_assert_cmpint(loop.doubt != NULL, ==, cases[i].has_doubt);
  }
}

static void test_mispredictions_explain_only_so_much(void) {
  ParspanLoopView view = {.branches = 2, .branches_on_data = true};
  g_auto(ParspanLoop) near = judge(findings_of(capture_of(warm, warm)), 12, view);
  g_auto(ParspanLoop) far = judge(findings_of(capture_of(warm, warm)), 100, view);
  g_assert_cmpint(near.limit, ==, PARSPAN_LIMIT_BRANCHES);
  g_assert_cmpint(far.verdict, ==, PARSPAN_LOOP_REFUSED);
}

static void test_page_faults(void) {
  static const Times times = {10, 1, 10, 10, 2, 0, 1, 0, 0, 5};
  static const struct {
    double fault_share;
    double churn;
    ParspanLoopLimit limit;
    double gain;
  } cases[] = {{0.75, 1, PARSPAN_LIMIT_FAULTS, 4},
               {0.75, 2.0 / 3, PARSPAN_LIMIT_FAULTS, 2},
               {0.75, 0.4, PARSPAN_LIMIT_FAULTS, 0},
               {0.25, 1, PARSPAN_LIMIT_DIVISION, 1.6}};
  ParspanFindings findings = findings_of(capture_of(times, times));
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_auto(ParspanLoop) loop = {.sampled_ns = UINT64_C(10) * ITERATIONS,
                                .fault_share = cases[i].fault_share,
                                .churn = cases[i].churn};
    parspan_loop_take_findings(&loop, &findings, LEAST_SPEED_TEST);
    parspan_loop_judge(&loop);
    g_assert_cmpint(loop.limit, ==, cases[i].limit);
    g_assert_cmpfloat_with_epsilon(loop.gain, cases[i].gain, 1e-9);
  }
}

static void test_a_chain_hides_data_from_memory(void) {
  ParspanFindings findings = findings_of(
      capture_of((Times){10, 1, 10, 10, 0, 2.5, 1}, (Times){10, 7.5, 10, 10, 0, 7.5, 1}));
  for (uint64_t bytes = 1 << 20; bytes <= 1 << 30; bytes <<= 10) {
    g_auto(ParspanLoop) loop = {
        .share.hits = 100, .sampled_ns = UINT64_C(10) * ITERATIONS, .working_set_bytes = bytes};
    parspan_loop_take_findings(&loop, &findings, LEAST_SPEED_TEST);
    parspan_loop_judge(&loop);
    g_assert_cmpfloat_with_epsilon(loop.gain, bytes == 1 << 20 ? 4 : 2, 1e-9);
    g_assert_cmpint(loop.doubt != NULL, ==, bytes > 1 << 20);
  }
}

static void test_first_entry_hardly_counts(void) {
  ParspanFindings findings = findings_of(capture_of(cold, cold));
  findings.captures[findings.n_captures] = capture_of(warm, warm);
  findings.captures[findings.n_captures++].position = ITERATIONS / 2;
  g_auto(ParspanLoop) loop = judge(findings, 2, (ParspanLoopView){0});
  g_assert_cmpfloat_with_epsilon(loop.timing.saturations[PARSPAN_VARIANT_MEMORY], 0.5, 1e-4);
}

static void test_failures(void) {
  for (ParspanFate fate = PARSPAN_FATE_CRASHED; fate < PARSPAN_N_FATES; fate++) {
    ParspanFindings findings = findings_of(capture_of(warm, warm));
    findings.captures[0].fates[PARSPAN_VARIANT_CACHED] = fate;
    g_auto(ParspanLoop) one_lost = judge(findings, 2, (ParspanLoopView){0});
    g_assert_cmpint(one_lost.verdict, ==, PARSPAN_LOOP_COMPUTE);
    g_assert_cmpint(one_lost.timing.fates[PARSPAN_VARIANT_CACHED], ==, fate);
    findings.captures[0].fates[PARSPAN_VARIANT_REFERENCE] = fate;
    g_auto(ParspanLoop) all_lost = judge(findings, 2, (ParspanLoopView){0});
    g_assert_cmpint(all_lost.verdict, ==, PARSPAN_LOOP_REFUSED);
    g_assert_false(parspan_loop_has(&all_lost, PARSPAN_VARIANT_MEMORY));
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/loop-verdict/tree", test_tree);
  g_test_add_func("/loop-verdict/gains-are-of-fixes", test_gains_are_of_fixes);
  g_test_add_func("/loop-verdict/division-in-an-address-is-a-doubt",
                  test_division_in_an_address_is_a_doubt);
  g_test_add_func("/loop-verdict/shared-core-does-not-hide-a-gain",
                  test_shared_core_does_not_hide_a_gain);
  g_test_add_func("/loop-verdict/program-picks-the-cache-state",
                  test_program_picks_the_cache_state);
  g_test_add_func("/loop-verdict/noise-is-not-taken-for-misses",
                  test_noise_is_not_taken_for_misses);
  g_test_add_func("/loop-verdict/shared-core-is-a-doubt", test_shared_core_is_a_doubt);
  g_test_add_func("/loop-verdict/subnormals-in-a-part-of-the-run",
                  test_subnormals_in_a_part_of_the_run);
  g_test_add_func("/loop-verdict/what-the-cached-variant-removed",
                  test_what_the_cached_variant_removed);
  g_test_add_func("/loop-verdict/mispredictions-explain-only-so-much",
                  test_mispredictions_explain_only_so_much);
  g_test_add_func("/loop-verdict/uneven-entries-pay-for-their-exit",
                  test_uneven_entries_pay_for_their_exit);
  g_test_add_func("/loop-verdict/accumulators-unroll-the-loop", test_accumulators_unroll_the_loop);
  g_test_add_func("/loop-verdict/page-faults", test_page_faults);
  g_test_add_func("/loop-verdict/first-entry-hardly-counts", test_first_entry_hardly_counts);
  g_test_add_func("/loop-verdict/a-chain-hides-data-from-memory",
                  test_a_chain_hides_data_from_memory);
  g_test_add_func("/loop-verdict/failures", test_failures);
  return g_test_run();
}
