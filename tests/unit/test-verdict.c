/* One program that scales well, and many changes to it after which it must not be told so. */
#include "script.h"

#include <string.h>

#define TEAM 4
#define PIECES 500 /* for each thread */

typedef struct {
  const char *path;
  void (*member)(Thread *thread, guint rank); /* NULL: plain_loop() */
  void (*before)(Script *script);
  const char *verdict;
  const char *warning; /* NULL: none is needed */
  ParspanBasis basis;
} Case;

static void run_loop(Thread *thread, guint pieces, void (*piece)(Thread *)) {
  EMIT(thread, 0, CONSTRUCT, SITE(LOOP));
  for (guint i = 0; i < pieces; i++) {
    EMIT(thread, 0, PIECE, 1);
    piece(thread);
  }
  EMIT(thread, 0, END_CONSTRUCT);
}

static void plain_piece(Thread *thread) {
  thread->now_ns += 1 * MS;
}

static void plain_loop(Thread *thread, guint rank) {
  run_loop(thread, PIECES, plain_piece);
}

static void locked_piece(Thread *thread) {
  EMIT(thread, 900 * US, LOCK, SITE(CRITICAL), 0x100);
  EMIT(thread, 100 * US, UNLOCK, 0x100);
}

static void locked_loop(Thread *thread, guint rank) {
  run_loop(thread, PIECES, locked_piece);
}

static void tiny_piece(Thread *thread) {
  thread->now_ns += 100;
}

static void tiny_loop(Thread *thread, guint rank) {
  run_loop(thread, PIECES, tiny_piece);
}

static void signalled_piece(Thread *thread) {
  EMIT(thread, 1 * MS, OPAQUE_WAIT, SITE(WAIT));
  EMIT(thread, 10 * US, RESUME);
}

static void signalled_loop(Thread *thread, guint rank) {
  run_loop(thread, PIECES, signalled_piece);
}

static void skewed_shares(Thread *thread, guint rank) {
  EMIT(thread, 0, CONSTRUCT, SITE(LOOP));
  EMIT(thread, 0, SHARE, 100000);
  EMIT(thread, rank ? 100 * MS : 200 * MS, END_CONSTRUCT);
}

static void many_barriers(Thread *thread, guint rank) {
  for (int i = 0; i < 1000; i++) {
    EMIT(thread, 0, CONSTRUCT, SITE(LOOP));
    EMIT(thread, 0, SHARE, 1000);
    EMIT(thread, 10 * US, BARRIER);
    EMIT(thread, 0, JOIN_BARRIER);
  }
}

static void invisible_loop(Thread *thread, guint rank) {
  thread->now_ns += 500 * MS;
}

static void slow_runtime(Thread *thread, guint rank) {
  EMIT(thread, 0, MANAGE);
  EMIT(thread, 2000 * MS, RESUME);
  plain_loop(thread, rank);
}

static void serial_start(Script *script) {
  script->main->now_ns += 6000 * MS;
}

static void short_serial_start(Script *script) {
  script->main->now_ns += 249 * MS;
}

static void sleep_first(Script *script) {
  thread_clock(script->main, 0, 2000 * MS, 0);
  EMIT(script->main, 2000 * MS, TICK);
}

static void sleep_under_wall_clock(Script *script) {
  script->clock = PARSPAN_CLOCK_WALL;
  sleep_first(script);
}

static void wait_for_signal(Script *script) {
  EMIT(script->main, 0, OPAQUE_WAIT, SITE(WAIT));
  EMIT(script->main, 100 * MS, RESUME);
}

static void foreign_thread(Script *script) {
  Thread *thread = script_add_thread(script, 1);
  EMIT(thread, 0, ROOT);
  EMIT(thread, 500 * MS, END);
}

static void unfollowed_threads(Script *script) {
  script->unfollowed_ns = 8000 * MS;
}

static void unmeasured_construct(Script *script) {
  FACT(script, PARSPAN_RECORD_NOTICE, PARSPAN_NUMBER(PARSPAN_NOTICE_UNMEASURED), PARSPAN_NUMBER(0),
       parspan_field_text("scan"));
}

static void killed(Script *script) {
  script->exits = false;
  FACT(script, PARSPAN_RECORD_LAUNCH, PARSPAN_NUMBER(0), PARSPAN_NUMBER(SIGKILL));
}

static void small_quota(Script *script) {
  script->grant.quota_millicpus = 1500;
  script->grant.throttled_ns = 30 * MS;
}

static void two_cpus(Script *script) {
  FACT(script, PARSPAN_RECORD_AFFINITY, PARSPAN_NUMBER(1), parspan_field_bytes("\1", 1));
  FACT(script, PARSPAN_RECORD_AFFINITY, PARSPAN_NUMBER(2), parspan_field_bytes("\1\4", 2));
}

static ParspanReport *report_case(const Case *test) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  if (test->before)
    test->before(script);
  Thread *team[TEAM];
  script_fork(script, 0, team, TEAM);
  for (guint rank = 0; rank < TEAM; rank++)
    (test->member ? test->member : plain_loop)(team[rank], rank);
  script_join(team, TEAM);
  EMIT(script->main, 0, END);
  ParspanReport *report = script_report(script);
  parspan_diagnosis_free(report_diagnose(report));
  return report;
}

/* A high forecast, without a word against it. */
static bool is_hopeful(const ParspanReport *report) {
  g_autofree char *opening = parspan_forecast_describe(&report->forecast);
  return report->forecast.speedup > 48 && strcmp(report->verdict, opening) == 0;
}

static void test_scales_well(void) {
  g_autoptr(ParspanReport) report = report_case(&(Case){0});
  assert_figures(report, 2000 * MS, 1 * MS);
  g_assert_true(is_hopeful(report));
  assert_contains(report->advice, "Nothing was found");
  g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_EXACT);
  g_assert_cmpfloat(parspan_outcome_ceiling(report->outcome), ==, 2000);
  g_assert_cmpuint(report->warnings->len, ==, 1);
  g_assert_true(report_warns(report, "traffic was not measured, since the run has no samples"));
  g_assert_true(report->complete);
}

static void test_held_back(const void *data) {
  const Case *test = data;
  g_autoptr(ParspanReport) report = report_case(test);
  if (is_hopeful(report))
    g_error("%s", report->verdict);
  if (test->verdict)
    assert_contains(report->verdict, test->verdict);
  g_assert_true(!test->warning || report_warns(report, test->warning));
  g_assert_cmpint(report->basis, ==, test->basis);
}

static void test_warned(const void *data) {
  const Case *test = data;
  g_autoptr(ParspanReport) report = report_case(test);
  assert_figures(report, 2000 * MS, 1 * MS);
  g_assert_true(report_warns(report, test->warning));
  if (test->verdict)
    assert_contains(report->verdict, test->verdict);
}

static void test_command_that_lifts_the_cap(void) {
  g_autoptr(ParspanReport) report = report_case(&(Case){.member = invisible_loop});
  g_assert_cmpstr(report->next_command, ==, "parspan run --threads 64 -- ./program 'a b'");
}

static const Case held_back[] = {
    {"/held-back/serial", NULL, serial_start, "mostly serial"},
    {"/held-back/span", NULL, short_serial_start, "9.00 times"},
    {"/held-back/lock", locked_loop, NULL, "A lock limits"},
    {"/held-back/serial-beside-a-lock", locked_loop, serial_start, "mostly serial"},
    {"/held-back/sleep", NULL, sleep_first, "waiting for I/O, for 2.00 s", "--clock wall"},
    {"/held-back/sleep-on-wall-clock", NULL, sleep_under_wall_clock, "at most 2.00", "as work"},
    {"/held-back/tiny-pieces", tiny_loop, NULL, "only 100 ns", "Make them larger"},
    {"/held-back/slow-runtime", slow_runtime, NULL, "about 12.5 times"},
    {"/held-back/barriers", many_barriers, NULL, "not worth having", NULL, PARSPAN_BASIS_ESTIMATED},
    {"/held-back/skew", skewed_shares, NULL, "equal iterations", "1.60 times the mean",
     PARSPAN_BASIS_ESTIMATED},
    {"/held-back/invisible-loop", invisible_loop, NULL, "capped by the team size",
     "a team of 4 ran 2.00 s", PARSPAN_BASIS_AS_SCHEDULED},
    {"/held-back/condition-variable", signalled_loop, NULL, "far too high", "not modelled",
     PARSPAN_BASIS_LOWER_BOUND},
    {"/held-back/foreign-thread", NULL, foreign_thread, "far too high", "were not seen",
     PARSPAN_BASIS_LOWER_BOUND},
    {"/held-back/main-thread-waits", NULL, wait_for_signal, NULL, "missing from the span",
     PARSPAN_BASIS_LOWER_BOUND},
    {"/held-back/unfollowed-threads", NULL, unfollowed_threads, NULL, "could not be followed",
     PARSPAN_BASIS_LOWER_BOUND},
    {"/held-back/unmeasured", NULL, unmeasured_construct, NULL, "may be wrong: scan",
     PARSPAN_BASIS_LOWER_BOUND},
};

static const Case warned[] = {
    {"/warned/killed", NULL, killed, "incomplete", "killed by signal 9"},
    {"/warned/quota", NULL, small_quota, NULL, "4 threads on the 1.5 CPUs that its cgroup quota"},
    {"/warned/throttled", NULL, small_quota, NULL, "throttled it for 30.0 ms"},
    {"/warned/affinity", NULL, two_cpus, "much less", "on the 2 CPUs that its affinity masks"},
};

static void test_sharing_without_a_price_is_a_doubt(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  for (int i = 0; i < 200; i++)
    thread_run_task(team[i % 2], 10 * MS, "store@a.c:7");
  script_join(team, 2);
  for (guint i = 1; i < script->samples->stacks->len; i++)
    g_array_index(script->samples->stacks, ParspanStack, i).sharing =
        (ParspanSharing){.group = 1, .kind = PARSPAN_SHARING_FALSE, .lines = 1};
  g_autoptr(ParspanReport) report = script_report(script);
  assert_contains(report->verdict, "much less: threads write to the same cache lines at a.c:7");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_set_nonfatal_assertions();
  g_test_add_func("/verdict/scales-well", test_scales_well);
  g_test_add_func("/verdict/command-that-lifts-the-cap", test_command_that_lifts_the_cap);
  for (size_t i = 0; i < G_N_ELEMENTS(held_back); i++)
    g_test_add_data_func(held_back[i].path, &held_back[i], test_held_back);
  for (size_t i = 0; i < G_N_ELEMENTS(warned); i++)
    g_test_add_data_func(warned[i].path, &warned[i], test_warned);
  g_test_add_func("/verdict/unpriced-sharing", test_sharing_without_a_price_is_a_doubt);
  return g_test_run();
}
