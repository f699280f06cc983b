/* The recorder's own cost: from the probe's figures, and out of the graph. */
#include "script.h"

#include "launcher/calibrate/calibrate.h"

#define NUMBER PARSPAN_NUMBER
#define COST(script, tag, ps, share)                                                               \
  FACT(script, PARSPAN_RECORD_COST, NUMBER(tag), NUMBER(ps), NUMBER(share))

static void emit_tasks(Script *script, int count, uint64_t between_ns, uint64_t each_ns) {
  for (int i = 0; i < count; i++) {
    EMIT(script->main, between_ns, SPAWN_BEGUN, SITE(TASK));
    EMIT(script->main, each_ns, END);
  }
  EMIT(script->main, 0, JOIN_CHILDREN);
  EMIT(script->main, 0, END);
}

static void test_each_event_pays(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  COST(script, 0, 10000, 900);
  COST(script, PARSPAN_EVENT_SPAWN, 30000, 500);
  emit_tasks(script, 10, 100, 1000);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 10600, 1690); /* 70 between tasks, and 990 in each */
  g_assert_cmpuint(report->totals.paused_ns, ==, 400);
}

static void test_fractions_add_up(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  COST(script, 0, 1250, 900);
  emit_tasks(script, 100, 100, 100);
  g_autoptr(ParspanReport) report = script_report(script);
  g_assert_cmpuint(report->totals.paused_ns, ==, 250);
  g_assert_cmpuint(report->work_ns, ==, 19750);
}

static void test_short_intervals_owe_the_rest(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  COST(script, 0, 30000, 500);
  EMIT(script->main, 20, TICK);   /* gives 10 */
  EMIT(script->main, 1000, TICK); /* gives 50 */
  for (int i = 0; i < 100; i++)
    EMIT(script->main, 20, TICK); /* each gives 10 */
  EMIT(script->main, 5000, END);  /* gives its own 30, and three more */
  g_autoptr(ParspanReport) report = script_report(script);
  g_assert_cmpuint(report->totals.paused_ns, ==, 1180);
  assert_figures(report, 6840, 6840);
}

/* The wait and the end in a call take 80 ns each. Those in a spawned task take 10. */
static void test_calls_have_their_own_cost(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  COST(script, 0, 10000, 400);
  COST(script, PARSPAN_EVENT_CALL, 80000, 800);
  EMIT(script->main, 100, CALL, SITE(TASK));
  EMIT(script->main, 0, BEGIN_LAST);
  EMIT(script->main, 100, WAIT);
  EMIT(script->main, 0, JOIN_CHILDREN);
  EMIT(script->main, 100, END);
  emit_tasks(script, 1, 100, 100);
  g_autoptr(ParspanReport) report = script_report(script);
  g_assert_cmpuint(report->totals.paused_ns, ==, 260);
  g_assert_cmpuint(report->work_ns, ==, 240);
}

static void test_waits_and_locks(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  COST(script, 0, 10000, 900);
  EMIT(script->main, 100, MANAGE);
  EMIT(script->main, 50, RESUME);
  EMIT(script->main, 100, LOCK_WAIT);
  EMIT(script->main, 70, LOCK, SITE(MUTEX), 0x100);
  EMIT(script->main, 200, UNLOCK, 0x100);
  EMIT(script->main, 0, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 370, 370);
  g_assert_cmpuint(report->totals.overhead_ns, ==, 40);
  g_assert_cmpuint(report->totals.idle_ns, ==, 0);
  g_assert_cmpuint(report->totals.lock_wait_ns, ==, 60);
  g_assert_cmpuint(report->totals.top_lock_held_ns, ==, 190);
  g_assert_cmpuint(report->totals.paused_ns, ==, 50);
}

static void test_warning(void) {
  for (int is_known = 0; is_known <= 1; is_known++) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    if (is_known)
      COST(script, 0, 10000, 900);
    emit_tasks(script, 2000, 50, 100);
    g_autoptr(ParspanReport) report = script_report(script);
    g_assert_cmpint(report_warns(report, "taken out by an estimate"), ==, is_known);
    g_assert_cmpint(report_warns(report, "was not taken out"), ==, !is_known);
  }
}

static void test_impossible_costs(void) {
  const uint64_t fields[][3] = {{256, 1, 1}, {0, PARSPAN_MAX_COST_PS + 1, 1}, {0, 1, 1001}};
  for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    COST(script, fields[i][0], fields[i][1], fields[i][2]);
    g_autoptr(ParspanPart) part = script_part(script);
    g_assert_true(part->damaged && !part->costs.are_known);
  }
}

static void test_probes_output(void) {
  ParspanOwnCosts costs = parspan_costs_parse("tick 8000 800\nlibomp 25000 440\ntbb 30000 550\n");
  g_assert_true(costs.are_known);
  g_assert_cmpuint(costs.of[0].ps, ==, 8000);
  g_assert_cmpuint(costs.of[PARSPAN_EVENT_SPAWN].share, ==, 440);
  g_assert_cmpuint(costs.of[PARSPAN_EVENT_SUSPEND].ps, ==, 30000);
  g_assert_cmpuint(costs.of[PARSPAN_EVENT_END].ps, ==, 25000);
  g_assert_cmpuint(costs.of[PARSPAN_EVENT_LOCK].ps, ==, 0);
  g_assert_false(parspan_costs_parse("tick 0 0\nlock 5\nother 1 1\ntbb 1 1001\n").are_known);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/costs/each-event-pays", test_each_event_pays);
  g_test_add_func("/costs/fractions-add-up", test_fractions_add_up);
  g_test_add_func("/costs/short-intervals-owe-the-rest", test_short_intervals_owe_the_rest);
  g_test_add_func("/costs/calls", test_calls_have_their_own_cost);
  g_test_add_func("/costs/waits-and-locks", test_waits_and_locks);
  g_test_add_func("/costs/warning", test_warning);
  g_test_add_func("/costs/impossible-costs", test_impossible_costs);
  g_test_add_func("/costs/probes-output", test_probes_output);
  return g_test_run();
}
