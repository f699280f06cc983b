/* Samples charged to strands: functions, lines, callers, and the locks that only they show. */
#include "script.h"

#include "render/render.h"

#include <string.h>

static const ParspanCodeRow *named(const GArray *rows, const char *function) {
  for (guint i = 0; i < rows->len; i++)
    if (strcmp(g_array_index(rows, ParspanCodeRow, i).spot->function, function) == 0)
      return &g_array_index(rows, ParspanCodeRow, i);
  return NULL;
}

#define assert_code(row, work_ms, critical_ms)                                                     \
  G_STMT_START {                                                                                   \
    g_assert_cmpuint((row)->work_ns, ==, (work_ms)*MS);                                            \
    g_assert_cmpuint((row)->critical_ns, ==, (critical_ms)*MS);                                    \
  }                                                                                                \
  G_STMT_END

static void test_hottest_is_off_the_path(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  thread_run(script->main, 30 * MS, "main@m.c:5 > load@m.c:9 + parse@m.c:2");
  thread_run(script->main, 10 * MS, "main@m.c:5 > load@m.c:8 > memcpy@");
  for (int i = 0; i < 10; i++)
    thread_run_task(script->main, 10 * MS, "piece");
  thread_run_task(script->main, 20 * MS, "long_one");
  g_autoptr(ParspanReport) report = script_report(script);
  const ParspanCodeRow *load = &g_array_index(report->functions, ParspanCodeRow, 0);
  g_assert_cmpstr(load->spot->function, ==, "load");
  assert_code(load, 30, 30);
  g_assert_cmpuint(load->total_critical_ns, ==, 40 * MS);
  g_assert_cmpuint(g_array_index(load->callers, ParspanCodeRow, 0).spot->line, ==, 5);
  assert_code(named(report->functions, "piece"), 100, 0);
  assert_code(named(report->functions, "long_one"), 20, 20);
  assert_code(named(report->functions, "memcpy"), 10, 10);
  g_assert_null(named(report->functions, "parse"));
  assert_code(named(report->lines, "parse"), 30, 30);
  assert_code(named(report->lines, "load"), 10, 10);
  /* 30 of 40 samples: twice the square root of (31/42)(11/42)/40, of 40 ms. */
  g_assert_cmpuint(load->critical_error_ns / (10 * US), ==, 556);
}

static void test_recorders_own_functions_are_not_listed(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  thread_run(script->main, 20 * MS, "update > log_lock@libparspan-ompt.so");
  thread_run(script->main, 10 * MS, "update > GOMP_critical_end@libparspan-ompt.so");
  EMIT(script->main, 0, END);
  g_autoptr(ParspanReport) report = script_report(script);
  g_assert_null(named(report->functions, "log_lock"));
  g_assert_null(named(report->functions, "GOMP_critical_end"));
  assert_code(named(report->functions, "update"), 30, 30);
  g_assert_cmpuint(named(report->functions, "update")->total_work_ns, ==, 30 * MS);
}

/* A sample lengthens its strand, here over the limit of its class, so only the longer ones have
 * any. */
static void test_strands_at_the_limit_of_a_class(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (int i = 0; i < 4000; i++) {
    bool is_sampled =
        (script->main->now_ns + MS / 2) / MS != (script->main->now_ns + 128 * US + MS / 2) / MS;
    thread_run_task(script->main, (is_sampled ? 135 : 128) * US, "step");
  }
  g_autoptr(ParspanReport) report = script_report(script);
  g_assert_cmpfloat(parspan_ratio(named(report->functions, "step")->work_ns, report->work_ns), >,
                    0.99);
}

static void test_short_strands_pool_by_length(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (int round = 0; round < 200; round++) {
    thread_run_task(script->main, 700 * US, "slow");
    for (int i = 0; i < 20; i++)
      thread_run_task(script->main, 53 * US, "quick");
    EMIT(script->main, 0, JOIN_CHILDREN);
  }
  g_autoptr(ParspanReport) report = script_report(script);
  assert_code(named(report->functions, "slow"), 140, 140);
  assert_code(named(report->functions, "quick"), 212, 0);
}

static void test_unsampled_time_is_nobodys(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  thread_run(script->main, 100 * MS, "compute");
  script->samples->sees_kernel = false;
  EMIT(script->main, 100 * MS, TICK);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_code(named(report->functions, "compute"), 100, 100);
  assert_code(&report->unsampled, 100, 100);
  g_assert_true(report_warns(report, "perf_event_paranoid"));
}

static void test_waiting_has_no_samples(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  thread_run(script->main, 10 * MS, "compute");
  EMIT(script->main, 0, WAIT);
  thread_run(script->main, 50 * MS, "spin");
  EMIT(script->main, 0, RESUME);
  thread_run(script->main, 10 * MS, "compute");
  EMIT(script->main, 0, TICK);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_code(named(report->functions, "compute"), 20, 20);
  g_assert_null(named(report->functions, "spin"));
}

static void test_strand_of_many_seconds(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  thread_run(script->main, 6000 * MS, "first");
  thread_run(script->main, 4000 * MS, "second");
  EMIT(script->main, 0, TICK);
  g_autoptr(ParspanReport) report = script_report(script);
  g_assert_cmpuint((named(report->functions, "first")->critical_ns + MS) / (10 * MS), ==, 600);
  g_assert_cmpuint(report->unsampled.work_ns, ==, 0);
}

typedef struct {
  const char *path;
  const char *stacks[2]; /* for 6 and 4 ms of each of 100 tasks, beside an idle thread */
  uint64_t work_ms, held_ms, wait_ms, bound_ms;
  const char *verdict; /* NULL: it blames no lock */
} LockCase;

static void test_lock(const void *data) {
  const LockCase *test = data;
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  for (int i = 0; i < 100; i++) {
    EMIT(team[0], 0, SPAWN, SITE(TASK));
    EMIT(team[0], 0, BEGIN_LAST);
    thread_run(team[0], 6 * MS, test->stacks[0]);
    thread_run(team[0], 4 * MS, test->stacks[1]);
    EMIT(team[0], 0, END);
  }
  script_join(team, 2);
  g_autoptr(ParspanReport) report = script_report(script);
  g_assert_cmpuint(report->work_ns, ==, test->work_ms * MS);
  g_assert_cmpuint(report->outcome->locked_span_ns, ==, test->bound_ms * MS);
  g_assert_cmpuint(report->totals.lock_wait_ns, ==, test->wait_ms * MS);
  g_assert_cmpuint(report->outcome->locks->len, ==, test->held_ms > 0);
  if (test->held_ms) {
    const ParspanRow *row = report->outcome->locks->pdata[0];
    g_assert_cmpuint(row->site->name.line, ==, 7);
    g_assert_cmpuint(row->facts.held_ns, ==, test->held_ms * MS);
  }
  if (test->verdict)
    assert_contains(report->verdict, test->verdict);
  else
    g_assert_null(strstr(report->verdict, "lock "));
}

static void test_code_under_a_lock(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  thread_run(script->main, 20 * MS, "outside");
  EMIT(script->main, 0, LOCK, SITE(CRITICAL), 0x10);
  thread_run(script->main, 40 * MS, "inside");
  EMIT(script->main, 0, UNLOCK, 0x10);
  g_autoptr(ParspanReport) report = script_report(script);
  g_autoptr(GArray) changes = changes_parse(report, "*4 program.c:11");
  g_autoptr(ParspanReport) after = parspan_report_change(report, changes);
  assert_figures(after, 30 * MS, 30 * MS);
}

int main(int argc, char **argv) {
  static const LockCase locks[] = {
      {"/locks/rand",
       {"f", "f@a.c:7 > rand@ > random@"},
       1000,
       400,
       0,
       400,
       "the rand lock at a.c:7"},
      {"/locks/waiting",
       {"f@a.c:7 > puts@", "f@a.c:7 > puts@ > __lll_lock_wait_private@"},
       600,
       600,
       400,
       600,
       "the stdio lock"},
      {"/locks/malloc",
       {"f", "f@a.c:7 > malloc@ > _int_malloc@"},
       1000,
       400,
       0,
       0,
       "share one, the speed-up is at most 2.50"},
      {"/locks/spin",
       {"f", "f@a.c:7 + tbb::d1::spin_mutex::lock@/usr/include/s.h:1 + "
             "tbb::d0::machine_pause@/usr/include/m.h:1"},
       600,
       400,
       400,
       400,
       "the spin lock"},
      {"/locks/own-function", {"f", "f@a.c:7 > rand"}, 1000, 0, 0, 0},
      {"/locks/plain-yield", {"f", "f@a.c:7 > sched_yield@"}, 1000, 0, 0, 0},
  };
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/functions/hottest-is-off-the-path", test_hottest_is_off_the_path);
  g_test_add_func("/functions/short-strands", test_short_strands_pool_by_length);
  g_test_add_func("/functions/unsampled", test_unsampled_time_is_nobodys);
  g_test_add_func("/functions/recorder", test_recorders_own_functions_are_not_listed);
  g_test_add_func("/functions/waiting", test_waiting_has_no_samples);
  g_test_add_func("/functions/many-seconds", test_strand_of_many_seconds);
  for (size_t i = 0; i < G_N_ELEMENTS(locks); i++)
    g_test_add_data_func(locks[i].path, &locks[i], test_lock);
  g_test_add_func("/locks/code-under-one", test_code_under_a_lock);
  g_test_add_func("/functions/class-limit", test_strands_at_the_limit_of_a_class);
  return g_test_run();
}
