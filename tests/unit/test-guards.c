/* Locks in oneTBB's loops: mutexes that only samples show, and the serial code around them. */
#include "script.h"

#include "whatif/forecast.h"

#define WAITING                                                                                    \
  "f@a.c:7 + tbb::d1::spin_mutex::lock@/usr/include/s.h:1 + "                                      \
  "tbb::d0::machine_pause@/usr/include/m.h:1"

/* Each of `size` threads runs 100 tasks, which spend 6 ms free and 4 ms under the mutex. */
static ParspanReport *guarded(uint32_t size, uint64_t wait_ms) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 0, team, size);
  for (uint32_t i = 0; i < 100 * size; i++) {
    Thread *thread = team[i % size];
    EMIT(thread, 0, SPAWN, SITE(TASK));
    EMIT(thread, 0, BEGIN_LAST);
    thread_run(thread, 6 * MS, "f@a.c:6");
    thread_run(thread, wait_ms * MS, WAITING);
    thread_run(thread, 4 * MS, "f@a.c:8!7 > g@a.c:1");
    EMIT(thread, 0, END);
  }
  script_join(team, size);
  return script_report(script);
}

static void test_waiting_shows_one_mutex(void) {
  g_autoptr(ParspanReport) report = guarded(2, 1);
  const ParspanRow *row = report->outcome->top_lock;
  g_assert_cmpuint(row->site->name.line, ==, 7);
  g_assert_cmpuint(row->facts.held_ns, ==, 800 * MS);
  g_assert_cmpuint(report->outcome->locked_span_ns, ==, 200 * MS);
  g_assert_cmpfloat_with_epsilon(parspan_forecast_speedup(report->outcome, 64), 2.5, 0.01);
}

static void test_no_waiting_shows_many(void) {
  g_autoptr(ParspanReport) report = guarded(2, 0);
  g_assert_cmpfloat(parspan_forecast(report->outcome, 64).least_speedup, >, 30);
}

static void test_a_thread_alone_is_taken_to_share_it(void) {
  g_autoptr(ParspanReport) report = guarded(1, 0);
  ParspanForecast forecast = parspan_forecast(report->outcome, 64);
  g_assert_cmpfloat_with_epsilon(forecast.speedup, 2.5, 0.01);
  g_assert_cmpfloat(forecast.most_speedup, >, 30);
  assert_contains(report->verdict, "lock probably limits");
}

static void test_its_line_is_a_target(void) {
  g_autoptr(ParspanReport) before = guarded(1, 0);
  g_autoptr(GArray) lift = changes_parse(before, "! a.c:7");
  g_autoptr(ParspanReport) lifted = parspan_report_change(before, lift);
  g_assert_cmpfloat(parspan_forecast_speedup(lifted->outcome, 64), >, 30);
  g_autoptr(GArray) halve = changes_parse(before, "*2 a.c:7");
  g_autoptr(ParspanReport) halved = parspan_report_change(before, halve);
  g_assert_cmpfloat_with_epsilon(parspan_forecast_speedup(halved->outcome, 64), 5, 0.01);
}

/* 100 ms of serial code before each of two tasks, which hold a lock for 50 ms. */
static uint64_t locked_span_ms(ParspanSiteKind site) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (uint64_t round = 0; round < 2; round++) {
    uint64_t group = 0x1000 * (round + 1);
    uint64_t task = EMIT(script->main, 100 * MS, SPAWN_GROUP, site, group);
    uint64_t waiter = EMIT(script->main, 0, SUSPEND);
    EMIT(script->main, 0, BEGIN, task);
    EMIT(script->main, 0, LOCK, SITE(MUTEX), 0x10);
    EMIT(script->main, 50 * MS, UNLOCK, 0x10);
    EMIT(script->main, 0, END);
    EMIT(script->main, 0, CONTINUE, parspan_id_encode(script->main->last_id, waiter), group);
  }
  g_autoptr(ParspanReport) report = script_report(script);
  return report->outcome->locked_span_ns / MS;
}

static void test_serial_code_adds_to_the_bound(void) {
  g_assert_cmpuint(locked_span_ms(SITE(LOOP)), ==, 300);
  /* Serial code can run beside a task group's tasks, but not before the first. */
  g_assert_cmpuint(locked_span_ms(SITE(TASK)), ==, 200);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/guards/one", test_waiting_shows_one_mutex);
  g_test_add_func("/guards/many", test_no_waiting_shows_many);
  g_test_add_func("/guards/alone", test_a_thread_alone_is_taken_to_share_it);
  g_test_add_func("/guards/target", test_its_line_is_a_target);
  g_test_add_func("/guards/serial", test_serial_code_adds_to_the_bound);
  return g_test_run();
}
