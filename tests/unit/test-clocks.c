/* How a thread's time becomes work, blocking, overhead and idleness, under each clock. */
#include "script.h"

/* 2 ms on the CPU; then 10 ms of which 3 were on it, 4 asleep and 3 pre-empted. */
static ParspanReport *report_absence(ParspanClock clock) {
  g_autoptr(Script) script = script_new(clock);
  EMIT(script->main, 2 * MS, TICK);
  thread_clock(script->main, 5 * MS, 4 * MS, 0);
  EMIT(script->main, 10 * MS, END);
  ParspanReport *report = script_report(script);
  g_assert_cmpuint(report->totals.blocked_ns, ==, 4 * MS);
  g_assert_cmpuint(report->totals.preempted_ns, ==, 3 * MS);
  g_assert_cmpuint(report->outcome->blocked_ns, ==, 4 * MS);
  g_assert_cmpuint(report->elapsed_ns, ==, 12 * MS);
  return report;
}

static void test_cpu(void) {
  g_autoptr(ParspanReport) report = report_absence(PARSPAN_CLOCK_CPU);
  assert_figures(report, 5 * MS, 5 * MS);
  g_assert_cmpuint(report->outcome->blocked_span_ns, ==, 9 * MS);
}

static void test_wall(void) {
  g_autoptr(ParspanReport) report = report_absence(PARSPAN_CLOCK_WALL);
  assert_figures(report, 12 * MS, 12 * MS);
  g_assert_cmpuint(report->outcome->blocked_span_ns, ==, 12 * MS);
}

/* Serial code runs at 4 GHz and tasks at 1 GHz. The run's mean is 2 GHz. */
static void test_cycles(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CYCLES);
  script->main->cycles_plus_one = 16 * MS + 1;
  for (int i = 0; i < 2; i++) {
    EMIT(script->main, i ? 0 : 4 * MS, SPAWN, SITE(TASK));
    EMIT(script->main, 0, BEGIN_LAST);
    script->main->cycles_plus_one = 3 * MS + 1;
    EMIT(script->main, 3 * MS, END);
  }
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 10 * MS, 7 * MS);
  assert_figures(report->cycles, 22 * MS, 19 * MS);
  uint32_t site = parspan_outcome_site_of(report->outcome, report_row(report, SITE(TASK)));
  g_assert_cmpuint(report->cycles->sites[site].work_ns, ==, 6 * MS);
  g_assert_cmpuint(report->totals.uncounted_ns, ==, 0);
}

/* A released recorder gives such an event the cycles of the wait after it. */
static void test_dated_back(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CYCLES);
  script->main->cycles_plus_one = 3 * MS + 1;
  EMIT(script->main, 1 * MS, TICK);
  script->main->cycles_plus_one = 15 * MS + 1;
  EMIT(script->main, 0, WAIT);
  script->main->cycles_plus_one = 1;
  EMIT(script->main, 5 * MS, RESUME);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 1 * MS, 1 * MS);
  assert_figures(report->cycles, 3 * MS, 3 * MS);
}

static void test_uncounted_cycles(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CYCLES);
  script->main->cycles_plus_one = 2 * MS + 1;
  EMIT(script->main, 1 * MS, WAIT);
  EMIT(script->main, 5 * MS, RESUME);
  thread_clock(script->main, 8 * MS, 0, 0);
  EMIT(script->main, 7 * MS, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 3 * MS, 3 * MS);
  assert_figures(report->cycles, 6 * MS, 6 * MS);
  g_assert_cmpuint(report->totals.uncounted_ns, ==, 2 * MS);
  g_assert_true(report_warns(report, "2.00 ms of the work ran without its cycle counter"));
}

static void test_recorders_pause(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->chunk_bytes = 1;
  thread_clock(script->main, 1 * MS, 0, 50 * MS);
  EMIT(script->main, 1 * MS, TICK);
  thread_clock(script->main, 2 * MS, 0, 0);
  EMIT(script->main, 2 * MS, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 3 * MS, 3 * MS);
  g_assert_cmpuint(report->totals.preempted_ns, ==, 0);
  g_assert_cmpuint(report->elapsed_ns, ==, 53 * MS);
}

static void test_clock_record_out_of_bounds(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  thread_clock(script->main, 9 * MS, 9 * MS, 0);
  EMIT(script->main, 1 * MS, TICK);
  EMIT(script->main, 2 * MS, TICK);
  thread_clock(script->main, 0, 9 * MS, 0);
  EMIT(script->main, 4 * MS, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 3 * MS, 3 * MS);
  g_assert_cmpuint(report->totals.blocked_ns, ==, 4 * MS);
}

static void test_tail(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  uint64_t id = EMIT(script->main, 1 * MS, SPAWN_THREAD, SITE(THREAD));
  EMIT(script->main, 2 * MS, END);
  Thread *helper = script_add_thread(script, 0);
  thread_clock(helper, 0, 0, 0);
  EMIT(helper, 1 * MS, BEGIN, id);
  EMIT(helper, 10 * US, TICK);
  FACT(script, PARSPAN_RECORD_TAIL, PARSPAN_NUMBER(helper->stream),
       PARSPAN_NUMBER(SCRIPT_BIRTH_TICKS + 1 * MS), PARSPAN_NUMBER(4 * MS));
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 7 * MS, 5 * MS);
}

static void test_long_strands(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  EMIT(script->main, UINT32_MAX, SPAWN, SITE(TASK));
  EMIT(script->main, 0, BEGIN_LAST);
  EMIT(script->main, 3000 * MS, TICK);
  EMIT(script->main, 3600000 * MS, END);
  EMIT(script->main, 5000 * MS, WAIT);
  EMIT(script->main, 0, JOIN_CHILDREN);
  EMIT(script->main, 1, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 3608000 * MS + UINT32_MAX + 1, 3603000 * MS + UINT32_MAX + 1);
  g_assert_cmpuint(report_row(report, SITE(TASK))->cost.critical_ns, ==, 3603000 * MS);
}

/* It fills several strands, and each must take its share of the sleep. */
static void test_long_sleep(void) {
  const ParspanClock clocks[] = {PARSPAN_CLOCK_CPU, PARSPAN_CLOCK_WALL};
  for (size_t i = 0; i < G_N_ELEMENTS(clocks); i++) {
    g_autoptr(Script) script = script_new(clocks[i]);
    EMIT(script->main, 4000 * MS, TICK);
    thread_clock(script->main, 5000 * MS, 20000 * MS, 0);
    EMIT(script->main, 21000 * MS, END);
    g_autoptr(ParspanReport) report = script_report(script);
    g_assert_cmpuint(report->outcome->blocked_ns, ==, 20000 * MS);
    g_assert_cmpuint(report->outcome->blocked_span_ns, ==, 25000 * MS);
  }
}

/* Only damage makes one of weeks. It must not come back as the lead-in of a later construct. */
static void test_impossible_interval(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[1];
  script_fork(script, 1 * MS, team, 1);
  for (int i = 0; i < 2; i++) {
    EMIT(team[0], i ? UINT64_C(1) << 51 : 0, CONSTRUCT, SITE(LOOP));
    EMIT(team[0], 0, PIECE, 1);
    EMIT(team[0], 2 * MS, END_CONSTRUCT);
  }
  script_join(team, 1);
  EMIT(script->main, 0, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 5 * MS, 3 * MS);
  g_assert_false(report->complete);
}

/* A task counts 100 holds in each of four milliseconds, of locks that are `step` apart. */
static ParspanReport *report_counted_holds(bool are_mixed, uint64_t step, uint64_t held_ns) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  EMIT(script->main, 0, SPAWN, SITE(TASK));
  EMIT(script->main, 0, BEGIN_LAST);
  for (uint64_t i = 0; i < 4; i++) {
    thread_record(script->main, PARSPAN_RECORD_HOLDS,
                  PARSPAN_FIELDS(PARSPAN_NUMBER(SITE(MUTEX)), PARSPAN_NUMBER(200 + are_mixed),
                                 PARSPAN_NUMBER(held_ns), PARSPAN_NUMBER(8 + i * step)));
    EMIT(script->main, 1 * MS, TICK);
  }
  EMIT(script->main, 0, END);
  return script_report(script);
}

static void test_counted_holds(void) {
  static const struct {
    bool are_mixed;
    uint64_t step, each_us, held_us, locked_us;
  } cases[] = {{false, 0, 500, 2000, 2000},
               {false, 8, 500, 2000, 500},
               {true, 0, 500, 2000, 1500},
               {true, 8, 500, 2000, 0},
               {false, 0, 3000, 4000, 4000}};
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(ParspanReport) report =
        report_counted_holds(cases[i].are_mixed, cases[i].step, cases[i].each_us * US);
    g_assert_cmpuint(report_row(report, SITE(MUTEX))->facts.waits, ==, 400);
    g_assert_cmpuint(report_row(report, SITE(MUTEX))->facts.held_ns, ==, cases[i].held_us * US);
    g_assert_cmpuint(report->outcome->locked_ns, ==, cases[i].locked_us * US);
  }
}

static void test_overhead_and_idle(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *worker = script_add_thread(script, 0);
  uint64_t id = EMIT(script->main, 1000, SPAWN, SITE(TASK));
  EMIT(script->main, 100, MANAGE);
  EMIT(script->main, 7, RESUME);
  EMIT(script->main, 0, WAIT);
  EMIT(worker, 2000, BEGIN, id); /* idle until the spawn, at 1,000 */
  EMIT(worker, 1155, END);
  EMIT(script->main, 4096, JOIN_CHILDREN); /* idle for the first half */
  EMIT(script->main, 0, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 2255, 2155);
  g_assert_cmpuint(report->totals.overhead_ns, ==, 7 + 1000 + 2048);
  g_assert_cmpuint(report->totals.idle_ns, ==, 1000 + 2048);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/clocks/cpu", test_cpu);
  g_test_add_func("/clocks/wall", test_wall);
  g_test_add_func("/clocks/cycles", test_cycles);
  g_test_add_func("/clocks/dated-back", test_dated_back);
  g_test_add_func("/clocks/uncounted-cycles", test_uncounted_cycles);
  g_test_add_func("/clocks/recorders-pause", test_recorders_pause);
  g_test_add_func("/clocks/clock-record-out-of-bounds", test_clock_record_out_of_bounds);
  g_test_add_func("/clocks/tail", test_tail);
  g_test_add_func("/clocks/long-strands", test_long_strands);
  g_test_add_func("/clocks/long-sleep", test_long_sleep);
  g_test_add_func("/clocks/impossible-interval", test_impossible_interval);
  g_test_add_func("/clocks/counted-holds", test_counted_holds);
  g_test_add_func("/clocks/overhead-and-idle", test_overhead_and_idle);
  return g_test_run();
}
