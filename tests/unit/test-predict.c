/* The schedule simulator on schedules worked out by hand. */
#include "script.h"

#include "findings/advice.h"
#include "verbs/predict/predict.h"

#include <string.h>

static void assert_times(const ParspanReport *report, const char *text,
                         const uint32_t (*times_ms)[2], size_t count) {
  g_autoptr(GArray) changes = changes_parse(report, text);
  g_autoptr(ParspanOutcome) outcome = parspan_outcome_change(report->outcome, changes);
  for (size_t i = 0; i < count; i++)
    g_assert_cmpuint(parspan_forecast_time_ns(outcome, times_ms[i][0]) / MS, ==, times_ms[i][1]);
}

/* Each pair is the cores and the whole milliseconds. */
#define ASSERT_TIMES(report, changes, ...)                                                         \
  assert_times(report, changes, (const uint32_t[][2]){__VA_ARGS__},                                \
               G_N_ELEMENTS(((const uint32_t[][2]){__VA_ARGS__})))

static void test_tasks(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  thread_run(script->main, 12 * MS, "first");
  thread_run(script->main, 24 * MS, "second");
  for (int i = 0; i < 8; i++)
    thread_run_task(script->main, 10 * MS, NULL);
  g_autoptr(ParspanReport) report = script_report(script);
  ASSERT_TIMES(report, "", {1, 116}, {2, 76}, {3, 66}, {8, 46}, {64, 46});
  ASSERT_TIMES(report, "/4 second", {1, 116}, {2, 64}, {3, 54}, {64, 28});
}

static void test_overhead(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (int i = 0; i < 4; i++) {
    EMIT(script->main, 0, SPAWN, SITE(TASK));
    EMIT(script->main, 1 * MS, BEGIN_LAST);
    EMIT(script->main, 10 * MS, END);
  }
  g_autoptr(ParspanReport) report = script_report(script);
  ASSERT_TIMES(report, "", {1, 44}, {2, 22}, {4, 11});
}

/* Two threads take 1 ms to start each task, which one thread would not. */
static void test_meeting_costs_one_core_nothing(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  for (int i = 0; i < 100; i++) {
    EMIT(team[i % 2], 0, SPAWN, SITE(TASK));
    EMIT(team[i % 2], 1 * MS, BEGIN_LAST);
    EMIT(team[i % 2], 100 * US, END);
  }
  script_join(team, 2);
  g_autoptr(ParspanReport) report = script_report(script);
  ASSERT_TIMES(report, "", {1, 10}, {2, 55});
  g_assert_cmpuint(parspan_forecast(report->outcome, 8).best_cores, ==, 1);
}

static void test_lock(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (int i = 0; i < 8; i++) {
    EMIT(script->main, 0, SPAWN, SITE(TASK));
    EMIT(script->main, 0, BEGIN_LAST);
    EMIT(script->main, 5 * MS, LOCK, SITE(CRITICAL), 0x10);
    EMIT(script->main, 3 * MS, UNLOCK, 0x10);
    EMIT(script->main, 2 * MS, END);
  }
  g_autoptr(ParspanReport) report = script_report(script);
  ASSERT_TIMES(report, "", {1, 80}, {2, 43}, {8, 31});
}

/* Four threads that enter out of order, whose shares take 12, 24, 36 and 48 ms by rank. */
static ParspanReport *skewed(bool is_visible) {
  static const uint32_t ranks[] = {0, 3, 1, 2};
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[4];
  uint64_t id = EMIT(script->main, 0, FORK, SITE(PARALLEL), PARSPAN_TEAM_DEFAULT);
  for (guint i = 0; i < 4; i++) {
    team[i] = i ? script_add_thread(script, 0) : script->main;
    EMIT(team[i], 0, RANK, ranks[i]);
    EMIT(team[i], 0, ENTER_TEAM, id, 4);
    if (is_visible) {
      EMIT(team[i], 0, CONSTRUCT, SITE(LOOP));
      EMIT(team[i], 0, SHARE, 12);
    }
    team[i]->now_ns += 12 * MS * (ranks[i] + 1);
  }
  script_join(team, 4);
  return script_report(script);
}

static void test_static_loop(void) {
  g_autoptr(ParspanReport) report = skewed(true);
  ASSERT_TIMES(report, "", {1, 120}, {2, 84}, {3, 60}, {4, 48}, {8, 24}, {48, 4}, {64, 4});
  g_autoptr(ParspanAdvice) advice = parspan_advice_new(report, 4, NULL);
  g_assert_cmpstr(advice->command, ==, "parspan whatif --schedule program.c:6=dynamic");
  g_assert_cmpuint(g_array_index(advice->steps, ParspanAdviceStep, 0).time_ns, <=, 32 * MS);
  assert_contains(g_array_index(advice->steps, ParspanAdviceStep, 0).text, "extra 24.0 ms");
  assert_contains(g_array_index(advice->steps, ParspanAdviceStep, 0).text, "all in one iteration");
}

/* Each thread's 32 iterations make a task of 10 ms each, which any core may take. */
static void test_static_loop_of_tasks(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  for (guint i = 0; i < 2; i++) {
    EMIT(team[i], 0, CONSTRUCT, SITE(LOOP));
    EMIT(team[i], 0, SHARE, 32);
    for (guint task = 0; task < 32; task++) {
      team[i]->now_ns += 1 * US;
      thread_run_task(team[i], 10 * MS, NULL);
    }
  }
  script_join(team, 2);
  g_autoptr(ParspanReport) report = script_report(script);
  ASSERT_TIMES(report, "", {2, 320}, {8, 80}, {64, 10});
}

static void test_hidden_static_loop(void) {
  g_autoptr(ParspanReport) report = skewed(false);
  ASSERT_TIMES(report, "", {2, 84}, {3, 60}, {4, 48}, {64, 48});
  ASSERT_TIMES(report, "~ program.c:2", {2, 60}, {4, 30});
}

/* 64 threads on two CPUs run 32 hidden iterations, and each waits 20 us in the runtime first. */
static void test_crowded_team(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->grant = (ParspanGrant){2, 1, 2};
  Thread *team[64];
  uint64_t id = EMIT(script->main, 0, FORK, SITE(PARALLEL), PARSPAN_TEAM_DEFAULT);
  for (guint i = 0; i < 64; i++) {
    team[i] = i ? script_add_thread(script, 0) : script->main;
    EMIT(team[i], 0, RANK, i);
    EMIT(team[i], i ? 20 * US : 0, ENTER_TEAM, id, 64);
    team[i]->now_ns += i < 32 ? 10 * MS : 1 * US;
  }
  script_join(team, 64);
  g_autoptr(ParspanReport) report = script_report(script);
  g_assert_cmpuint(report->totals.overhead_ns, >, 1 * MS);
  ASSERT_TIMES(report, "", {1, 320}, {2, 160}, {3, 110}, {24, 20}, {64, 10});
  g_assert_cmpuint(parspan_forecast(report->outcome, 64).best_cores, ==, 32);
}

/* Eight threads on two CPUs run 80 tasks. Each has 1 ms of its own, runs in the runtime for 2 ms,
 * sleeps for 1 ms and waits 4 ms for a CPU. */
static void test_sleep_in_a_crowded_runtime(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->grant = (ParspanGrant){2, 1, 2};
  Thread *team[8];
  script_fork(script, 0, team, 8);
  for (guint i = 0; i < 80; i++) {
    Thread *thread = team[i % 8];
    EMIT(thread, 0, SPAWN_BEGUN, SITE(TASK));
    thread_run(thread, 1 * MS, "own");
    thread_run(thread, 2 * MS, "own > GOMP_task@libgomp.so.1");
    thread_clock(thread, 3 * MS, 1 * MS, 0);
    EMIT(thread, 5 * MS, END);
  }
  script_join(team, 8);
  g_autoptr(ParspanReport) report = script_report(script);
  g_assert_cmpuint(report->totals.blocked_ns, ==, 80 * MS);
  ASSERT_TIMES(report, "", {1, 80});
}

/* 10 ms, then 640 chunks that take `chunk_ns` each on this many threads. */
static void add_loop_at(ParspanPrediction *prediction, guint threads, uint64_t chunk_ns,
                        uint32_t line) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script_add_site(script, 100, SITE(LOOP), "program.c", line);
  Thread *team[4];
  script_fork(script, 10 * MS, team, threads);
  for (guint i = 0; i < threads; i++) {
    EMIT(team[i], 0, CONSTRUCT, 100);
    for (guint j = 0; j < 640 / threads; j++) {
      EMIT(team[i], 0, PIECE, 1);
      team[i]->now_ns += chunk_ns;
    }
  }
  script_join(team, threads);
  g_assert_true(parspan_prediction_add(prediction, "profile", script_report(script), NULL));
}

static void add_loop(ParspanPrediction *prediction, guint threads, uint64_t chunk_ns) {
  add_loop_at(prediction, threads, chunk_ns, 60);
}

static const ParspanPoint *finish(ParspanPrediction *prediction) {
  g_autoptr(GArray) cores = g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                                                (uint32_t[]){1, 2, 4, 64}, 4);
  parspan_prediction_finish(prediction, cores);
  return (const ParspanPoint *)prediction->points->data;
}

static const ParspanCheckedRun *check_at(const ParspanPrediction *prediction, guint index) {
  return &g_array_index(prediction->checks, ParspanCheckedRun, index);
}

/* Each thread runs 100 tasks of 20 us, and the recorder adds half as much to each. */
static void add_recorded_tasks(ParspanPrediction *prediction, guint threads) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->grant = (ParspanGrant){2, 1, 2};
  FACT(script, PARSPAN_RECORD_COST, PARSPAN_NUMBER(0), PARSPAN_NUMBER(10000000),
       PARSPAN_NUMBER(500));
  Thread *team[4];
  script_fork(script, 0, team, threads);
  for (guint i = 0; i < 100 * threads; i++) {
    EMIT(team[i % threads], 0, SPAWN_BEGUN, SITE(TASK));
    EMIT(team[i % threads], 30 * US, END);
  }
  script_join(team, threads);
  g_assert_true(parspan_prediction_add(prediction, "profile", script_report(script), NULL));
}

static void test_check_leaves_the_recorder_out(void) {
  g_autoptr(ParspanPrediction) prediction = parspan_prediction_new();
  add_recorded_tasks(prediction, 2);
  const ParspanPoint *points = finish(prediction);
  g_assert_cmpuint(check_at(prediction, 0)->predicted_ns, ==, points[1].forecast.time_ns);
  g_assert_cmpuint(check_at(prediction, 0)->elapsed_ns, ==, 3 * MS);
  g_assert_cmpfloat_with_epsilon(parspan_check_error(check_at(prediction, 0)), 0, 0.01);
}

static void test_crowded_run_is_not_checked(void) {
  g_autoptr(ParspanPrediction) prediction = parspan_prediction_new();
  add_recorded_tasks(prediction, 4);
  const ParspanPoint *points = finish(prediction);
  g_assert_cmpuint(check_at(prediction, 0)->predicted_ns, ==, points[1].forecast.time_ns);
  g_assert_true(isnan(parspan_check_error(check_at(prediction, 0))));
}

static void test_work_never_shrinks(void) {
  g_autoptr(ParspanPrediction) prediction = parspan_prediction_new();
  add_loop(prediction, 1, 2 * MS);
  add_loop(prediction, 2, MS);
  g_assert_cmpfloat(finish(prediction)[1].forecast.speedup, <=, 2);
}

/* What one region costs more on `cores` than it did in the recording. */
static uint64_t fork_ns(uint32_t recorded, uint32_t cores) {
  return parspan_whole(parspan_machine_fork_join_ns(parspan_machine_default(), cores) -
                       parspan_machine_fork_join_ns(parspan_machine_default(), recorded));
}

static void test_one_profile(void) {
  g_autoptr(ParspanPrediction) prediction = parspan_prediction_new();
  add_loop(prediction, 2, MS);
  const ParspanPoint *points = finish(prediction);
  g_assert_cmpuint(points[3].forecast.time_ns, ==, 20 * MS + fork_ns(2, 64));
  g_assert_true(points[1].is_ceiling && points[3].is_ceiling);
  assert_contains(prediction->verdict, "about 32.5 times");
  assert_contains(prediction->warnings->pdata[0], "traffic was not measured");
}

static void test_mild_inflation(void) {
  g_autoptr(ParspanPrediction) prediction = parspan_prediction_new();
  add_loop(prediction, 4, 1300 * US);
  add_loop(prediction, 1, MS);
  const ParspanPoint *points = finish(prediction);
  g_assert_cmpuint(points[0].forecast.time_ns / US, ==, 650 * MS / US);
  g_assert_cmpuint(points[1].forecast.time_ns / US, ==, 362 * MS / US);
  g_assert_cmpuint(points[3].forecast.time_ns, ==, 23 * MS + fork_ns(4, 64));
  g_assert_cmpuint(points[3].forecast.longest_ns, >, 83 * MS);
  g_assert_true(!points[2].is_ceiling && points[3].is_ceiling);
  for (guint i = 0; i < 2; i++)
    g_assert_cmpfloat_with_epsilon(parspan_check_error(check_at(prediction, i)), 0, 1e-6);
}

static void test_saturation(void) {
  g_autoptr(ParspanPrediction) prediction = parspan_prediction_new();
  add_loop(prediction, 1, MS);
  add_loop_at(prediction, 2, 2 * MS, 62); /* the line has moved */
  g_assert_cmpuint(finish(prediction)[3].forecast.time_ns, ==, 650 * MS + fork_ns(2, 64));
  assert_contains(prediction->verdict, "the loop at program.c:62 was 2.00 times as much");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/simulate/tasks", test_tasks);
  g_test_add_func("/simulate/overhead", test_overhead);
  g_test_add_func("/simulate/meeting", test_meeting_costs_one_core_nothing);
  g_test_add_func("/simulate/lock", test_lock);
  g_test_add_func("/simulate/static-loop", test_static_loop);
  g_test_add_func("/simulate/static-loop-of-tasks", test_static_loop_of_tasks);
  g_test_add_func("/simulate/hidden-static-loop", test_hidden_static_loop);
  g_test_add_func("/simulate/crowded-team", test_crowded_team);
  g_test_add_func("/simulate/crowded-runtime", test_sleep_in_a_crowded_runtime);
  g_test_add_func("/predict/one-profile", test_one_profile);
  g_test_add_func("/predict/mild-inflation", test_mild_inflation);
  g_test_add_func("/predict/check", test_check_leaves_the_recorder_out);
  g_test_add_func("/predict/crowded-check", test_crowded_run_is_not_checked);
  g_test_add_func("/predict/saturation", test_saturation);
  g_test_add_func("/predict/work-never-shrinks", test_work_never_shrinks);
  return g_test_run();
}
