/* Targets, changed costs, and the advice that is found with them. */
#include "script.h"

#include "findings/advice.h"
#include "profiles/document.h"
#include "whatif/breadth.h"

#include <string.h>

/* 160 ms in the region "a=b::c", then tasks of 120 and 80 ms beside eight of 20. */
static ParspanReport *stages(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script_add_region(script, 1, "a=b::c");
  script_add_region(script, 2, "verify");
  Thread *thread;
  EMIT(script->main, 0, BEGIN_REGION, 1);
  thread_run(script->main, 100 * MS, "main > load@/src/io.c:10");
  thread_run(script->main, 40 * MS, "main > load@/src/io.c:11 > init@/src/io.c:3");
  thread_run(script->main, 20 * MS, "main > load@/src/io.c:12 > exp@");
  EMIT(script->main, 0, END_REGION, 1);
  script_fork(script, 0, &thread, 1);
  thread_run_task(thread, 120 * MS, "app::Solver::solve + init@/lib/io.c:3");
  EMIT(thread, 0, BEGIN_REGION, 2);
  thread_run_task(thread, 80 * MS, "check");
  EMIT(thread, 0, END_REGION, 2);
  for (int i = 0; i < 8; i++)
    thread_run_task(thread, 20 * MS, "verify");
  script_join(&thread, 1);
  return script_report(script);
}

static const struct {
  const char *changes;
  uint64_t work_ms, span_ms;
} outcomes[] = {
    {"/4 a=b::c", 520, 160},
    {"*4 a=b::c", 400, 160},
    {"*0.5 a=b::c", 680, 440},
    {"/0.5 a=b::c", 520, 280},
    {"/4 load", 520, 160},
    {"/4 self:load", 520, 190},
    {"*2 io.c:10", 470, 230},
    {"*2 io.c:11", 500, 260},
    {"*2 src/io.c:init", 500, 260},
    {"*2 /lib/io.c:3", 460, 240},
    {"*2 exp", 510, 270},
    {"/10 solve", 520, 240},
    {"/10 Solver::solve() /10 check", 520, 180},
    {"*2 verify", 480, 280},
    {"*2 function:verify", 440, 280},
    {"*2 program.c:3", 340, 220},
    {"*2 program.c:2", 340, 220},
    {"*2 self:program.c:2", 520, 280},
    {"/8 serial:program.c:2", 520, 140},
    {"*2 a=b::c /5 io.c:10", 440, 160},
};

static void test_outcomes(void) {
  g_autoptr(ParspanReport) before = stages();
  assert_figures(before, 520 * MS, 280 * MS);
  for (size_t i = 0; i < G_N_ELEMENTS(outcomes); i++) {
    g_test_message("%s", outcomes[i].changes);
    g_autoptr(GArray) changes = changes_parse(before, outcomes[i].changes);
    g_autoptr(ParspanReport) after = parspan_report_change(before, changes);
    assert_figures(after, outcomes[i].work_ms * MS, outcomes[i].span_ms * MS);
  }
}

static void test_bad_targets(void) {
  static const char *const messages[][2] = {
      {"laod", "nearest names are \"load\""},
      {"io.c:13", "nearest names are \"io.c:12\""},
      {"function:chekc", "nearest names are \"check\""},
      {"init", "ambiguous. Name \"/src/io.c:init\" or \"/lib/io.c:init\""},
      {"io.c:3", "ambiguous. Name \"/src/io.c:3\" or \"/lib/io.c:3\""},
      {"o.c:10", "no region"},
      {"", "no region"},
  };
  g_autoptr(ParspanReport) report = stages();
  for (size_t i = 0; i < G_N_ELEMENTS(messages); i++) {
    g_autoptr(GError) error = NULL;
    g_assert_null(parspan_target_parse(report->run, messages[i][0], &error));
    assert_contains(error->message, messages[i][1]);
  }
}

static void test_floor_is_the_cost_of_a_task(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  EMIT(script->main, 0, SPAWN, SITE(TASK));
  EMIT(script->main, 5 * US, BEGIN_LAST);
  EMIT(script->main, 10 * MS, END);
  g_autoptr(ParspanReport) before = script_report(script);
  g_autoptr(GArray) changes = changes_parse(before, "/1000000 program.c:3");
  g_autoptr(ParspanReport) after = parspan_report_change(before, changes);
  assert_figures(after, 10 * MS, 5 * US);
}

/* The runtime takes 4 ms to start. Serial code then spends 100 ms in it on spawning tasks, which
 * spend 100 ms in it and 100 ms in the program. */
static void test_coarsening_saves_only_what_recurs(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  thread_run(script->main, 4 * MS, "main > start@libomp.so");
  for (int i = 0; i < 1000; i++) {
    thread_run_task(script->main, 100 * US, "body");
    thread_run_task(script->main, 100 * US, "body > wait@libomp.so");
    thread_run(script->main, 100 * US, "main > spawn@libomp.so");
  }
  thread_run_task(script->main, 0, NULL);
  g_autoptr(ParspanReport) before = script_report(script);
  g_autoptr(GArray) changes = changes_parse(before, "+100 all");
  g_autoptr(ParspanReport) after = parspan_report_change(before, changes);
  g_assert_cmpuint(before->work_ns, ==, 304 * MS);
  g_assert_cmpfloat_with_epsilon((double)after->work_ns, 106.0 * MS, 0.1 * MS);
  g_assert_cmpfloat_with_epsilon((double)after->span_ns, 5.0 * MS, 0.1 * MS);
}

static void test_unmapping_is_not_divided(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  thread_run(script->main, 80 * MS, "fill > memset@");
  thread_run(script->main, 20 * MS, "fill > free@ > munmap@");
  thread_run_task(script->main, 0, NULL);
  g_autoptr(ParspanReport) before = script_report(script);
  g_autoptr(GArray) changes = changes_parse(before, "/8 fill");
  g_autoptr(ParspanReport) after = parspan_report_change(before, changes);
  assert_figures(after, 100 * MS, 30 * MS);
}

static void test_each_division_has_its_floor(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  EMIT(script->main, 0, SPAWN, SITE(TASK));
  EMIT(script->main, 8 * US, BEGIN_LAST);
  thread_run(script->main, 10 * MS, "divided");
  thread_run(script->main, 10 * MS, "whole");
  EMIT(script->main, 0, END);
  g_autoptr(ParspanReport) before = script_report(script);
  g_autoptr(GArray) changes = changes_parse(before, "/1000000 divided /4 program.c:3");
  g_autoptr(ParspanReport) after = parspan_report_change(before, changes);
  assert_figures(after, 20 * MS, (10 * MS + 8 * US) / 4);
}

static ParspanReport *locked_tasks(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (int i = 0; i < 50; i++) {
    EMIT(script->main, 0, SPAWN, SITE(TASK));
    EMIT(script->main, 0, BEGIN_LAST);
    thread_run(script->main, 6 * MS, "outside");
    EMIT(script->main, 0, LOCK, SITE(CRITICAL), 0x10);
    thread_run(script->main, 4 * MS, "inside");
    EMIT(script->main, 0, UNLOCK, 0x10);
    EMIT(script->main, 0, END);
  }
  return script_report(script);
}

static void test_only_code_under_a_lock_shortens_it(void) {
  g_autoptr(ParspanReport) before = locked_tasks();
  g_autoptr(GArray) outside = changes_parse(before, "*2 outside");
  g_autoptr(GArray) inside = changes_parse(before, "*2 inside");
  g_autoptr(ParspanReport) same = parspan_report_change(before, outside);
  g_autoptr(ParspanReport) shorter = parspan_report_change(before, inside);
  g_assert_cmpuint(same->outcome->locked_span_ns, ==, 200 * MS);
  g_assert_cmpuint(shorter->outcome->locked_span_ns, ==, 100 * MS);
}

/* 200 ms under the lock and 100 ms of serial code, in 600 ms of work. */
static void test_one_lock_bound(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 100 * MS, team, 2);
  for (int i = 0; i < 50; i++) {
    EMIT(team[0], 0, SPAWN, SITE(TASK));
    EMIT(team[0], 0, BEGIN_LAST);
    EMIT(team[0], 6 * MS, LOCK, SITE(CRITICAL), 0x10);
    EMIT(team[0], 4 * MS, UNLOCK, 0x10);
    EMIT(team[0], 0, END);
  }
  script_join(team, 2);
  g_autoptr(ParspanReport) report = script_report(script);
  parspan_diagnosis_free(report_diagnose(report));
  g_autoptr(ParspanDocument) document = parspan_report_document(report, true);
  g_autofree char *text = parspan_document_to_text(document, false, false);
  assert_contains(report->verdict, "limits the speed-up to 2.00");
  g_assert_cmpfloat(report->forecast.speedup, <=, 2);
  assert_contains(report->advice, "the critical at program.c:11");
  assert_contains(text, "bound the speed-up at 2.00");
}

/* The code between two nowait loops is on the path twice over: once as itself, once as a lead-in.
 */
static void test_lead_in_follows_its_code(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread;
  script_fork(script, 0, &thread, 1);
  for (int loop = 0; loop < 2; loop++) {
    thread_run(thread, loop ? 40 * MS : 0, "between");
    EMIT(thread, 0, CONSTRUCT, SITE(LOOP));
    EMIT(thread, 0, PIECE, 1);
    EMIT(thread, loop ? 30 * MS : 1 * MS, END_CONSTRUCT);
  }
  script_join(&thread, 1);
  g_autoptr(ParspanReport) before = script_report(script);
  g_autoptr(GArray) changes = changes_parse(before, "*4 between");
  g_autoptr(ParspanReport) after = parspan_report_change(before, changes);
  assert_figures(before, 71 * MS, 70 * MS);
  g_assert_cmpuint(g_array_index(before->functions, ParspanCodeRow, 0).critical_ns, ==, 40 * MS);
  assert_figures(after, 41 * MS, 40 * MS);
}

static void test_advice_in_order(void) {
  static const char *const targets[] = {"self:load", "app::Solver::solve", "check", "io.c:init",
                                        "function:verify"};
  g_autoptr(ParspanReport) report = stages();
  g_autoptr(ParspanAdvice) advice = parspan_advice_new(report, 64, (char *[]){"my profile", NULL});
  g_assert_cmpuint(advice->steps->len, ==, G_N_ELEMENTS(targets));
  for (guint i = 0; i < advice->steps->len; i++)
    assert_contains(advice->command, targets[i]);
  g_assert_cmpstr(g_array_index(advice->steps, ParspanAdviceStep, 2).function, ==, "check");
  g_assert_true(advice->is_reached && g_str_has_suffix(advice->command, " 'my profile'"));
  g_autoptr(ParspanReport) after = parspan_report_change(report, advice->changes);
  g_assert_cmpuint(after->span_ns, ==, g_array_index(advice->steps, ParspanAdviceStep, 4).span_ns);
  parspan_diagnosis_free(report_diagnose(report));
  assert_contains(report->advice, g_array_index(advice->steps, ParspanAdviceStep, 0).text);
}

static ParspanReport *many_tasks(uint64_t task_ns, uint64_t sleep_ns, uint64_t idle_ns) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  thread_clock(script->main, 0, sleep_ns, 0);
  script_fork(script, sleep_ns, team, 2);
  for (int i = 0; i < 2000; i++)
    thread_run_task(team[i % 2], task_ns, NULL);
  EMIT(team[0], 0, WAIT);
  EMIT(team[0], idle_ns, RESUME);
  script_join(team, 2);
  return script_report(script);
}

/* `fix` is the property of the first step, or NULL if there is none. */
static void assert_limit(ParspanReport *taken, const char *kind, const char *fix) {
  g_autoptr(ParspanReport) report = taken;
  g_autoptr(ParspanAdvice) advice = parspan_advice_new(report, 64, NULL);
  const ParspanAdviceStep *steps = (const ParspanAdviceStep *)advice->steps->data;
  g_assert_cmpstr(advice->steps->len ? steps->property : NULL, ==, fix);
  const ParspanFinding *limit = advice->limits->len ? advice->limits->pdata[0] : NULL;
  g_assert_cmpstr(limit ? limit->kind->limit : NULL, ==, kind);
  assert_contains(advice->verdict, limit ? limit->evidence + 1 : "Nothing was found");
}

static void test_limits(void) {
  assert_limit(many_tasks(MS, 0, 0), NULL, NULL);
  assert_limit(locked_tasks(), "lock", "critical-contention");
  assert_limit(many_tasks(300, 0, 0), "tasks-too-fine", "tasks-too-fine");
  assert_limit(many_tasks(MS, 500 * MS, 0), "blocking", NULL);
  assert_limit(many_tasks(MS, 0, 900 * MS), "unexplained", NULL);
  /* It is too short for the report to judge. */
  assert_limit(many_tasks(US * 30, 0, 40 * MS), "unexplained", NULL);
}

static void test_breadth(void) {
  g_autoptr(ParspanReport) report = stages();
  const double wanted[] = {1, 1, 1, 1, 6, 2, 1};
  double parallelism[G_N_ELEMENTS(wanted)];
  uint32_t sites[G_N_ELEMENTS(wanted)];
  parspan_breadth_measure(report->outcome->trial, G_N_ELEMENTS(wanted), parallelism, sites);
  for (size_t i = 0; i < G_N_ELEMENTS(wanted); i++) {
    g_assert_cmpfloat_with_epsilon(parallelism[i], wanted[i], 1e-6);
    g_assert_cmpint(report->sites->at[sites[i]].kind, ==,
                    i < 4 ? PARSPAN_SITE_SERIAL : PARSPAN_SITE_TASK);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/whatif/outcomes", test_outcomes);
  g_test_add_func("/whatif/bad-targets", test_bad_targets);
  g_test_add_func("/whatif/floor", test_floor_is_the_cost_of_a_task);
  g_test_add_func("/whatif/unmapping", test_unmapping_is_not_divided);
  g_test_add_func("/whatif/coarsen", test_coarsening_saves_only_what_recurs);
  g_test_add_func("/whatif/two-floors", test_each_division_has_its_floor);
  g_test_add_func("/whatif/locks", test_only_code_under_a_lock_shortens_it);
  g_test_add_func("/whatif/echo", test_lead_in_follows_its_code);
  g_test_add_func("/advise/order", test_advice_in_order);
  g_test_add_func("/advise/limits", test_limits);
  g_test_add_func("/breadth", test_breadth);
  g_test_add_func("/whatif/one-lock-bound", test_one_lock_bound);
  return g_test_run();
}
