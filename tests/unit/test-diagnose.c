/* Exact severities, on synthetic events. */
#include "script.h"

#include "findings/advice.h"
#include "verbs/diagnose/document.h"

typedef struct {
  ParspanDiagnosis *diagnosis;
  ParspanReport *report;
} Result;

static void result_clear(Result *result) {
  parspan_diagnosis_free(result->diagnosis);
  parspan_report_free(result->report);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Result, result_clear)

static Result diagnose(Script *script) {
  Result result = {.diagnosis = parspan_diagnosis_new(64),
                   .report = parspan_report_judge(script_report_part(
                       script_part(script), &(ParspanRequest){.watches = true}, NULL))};
  parspan_diagnosis_add(result.diagnosis, result.report);
  parspan_diagnosis_finish(result.diagnosis, result.report, NULL);
  /* A script's events explain all of its time. */
  g_assert_cmpfloat(result.diagnosis->parts_ns[PARSPAN_TIME_UNEXPLAINED], <, 1);
  return result;
}

static const ParspanProblem *assert_finding(Result result, guint index, const char *name,
                                            double severity) {
  g_assert_cmpuint(result.diagnosis->problems->len, >, index);
  const ParspanProblem *finding = result.diagnosis->problems->pdata[index];
  g_assert_cmpstr(finding->kind->name, ==, name);
  g_assert_cmpfloat_with_epsilon(finding->severity, severity, 1e-4);
  return finding;
}

static Script *script_on(uint32_t cpus) {
  Script *script = script_new(PARSPAN_CLOCK_CPU);
  script->grant = (ParspanGrant){cpus, 1, cpus};
  return script;
}

/* 20 ms of serial code, then a static loop whose four shares take 80, 40, 40 and 0 ms. */
static void test_idle_threads_are_blamed_on_what_runs(void) {
  g_autoptr(Script) script = script_on(4);
  Thread *team[4];
  script_fork(script, 20 * MS, team, 4);
  for (int i = 0; i < 4; i++) {
    EMIT(team[i], 0, CONSTRUCT, SITE(LOOP));
    EMIT(team[i], 0, SHARE, 100);
    EMIT(team[i], (i == 0 ? 80 : i < 3 ? 40 : 0) * MS, END_CONSTRUCT);
  }
  script_join(team, 4);
  g_auto(Result) result = diagnose(script);
  g_assert_cmpfloat_with_epsilon(assert_finding(result, 0, "imbalance-in-loop", 0.4)->gain,
                                 100.0 / 60, 0.03);
  g_assert_cmpfloat_with_epsilon(assert_finding(result, 1, "serial-stretch", 0.15)->gain,
                                 100.0 / 85, 0.03);
  for (guint i = 2; i < result.diagnosis->problems->len; i++) /* only the forecast has these */
    g_assert_cmpfloat(((ParspanProblem *)result.diagnosis->problems->pdata[i])->severity, ==, 0);
  g_assert_cmpfloat_with_epsilon(result.diagnosis->pop.load_balance, 0.45, 1e-6);
  g_assert_cmpfloat_with_epsilon(
      result.diagnosis->pop.serialisation * result.diagnosis->pop.transfer, 1, 1e-6);
}

/* Each thread is late in turn, so their totals are equal: that is serialisation, not imbalance. */
static void test_barriers_take_the_blame_of_the_code_before_them(void) {
  g_autoptr(Script) script = script_on(2);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  for (int late = 0; late < 2; late++) {
    for (int i = 0; i < 2; i++) {
      EMIT(team[i], i == late ? 30 * MS : 10 * MS, EXPLICIT_BARRIER, SITE(BARRIER));
      EMIT(team[i], i == late ? 0 : 20 * MS, JOIN_BARRIER);
    }
  }
  script_join(team, 2);
  g_auto(Result) result = diagnose(script);
  g_assert_cmpuint(assert_finding(result, 0, "wait-at-barrier", 1.0 / 3)->name.line, ==,
                   SITE(BARRIER));
  g_assert_cmpfloat_with_epsilon(result.diagnosis->pop.load_balance, 1, 1e-6);
  g_assert_cmpfloat_with_epsilon(result.diagnosis->pop.serialisation, 2.0 / 3, 1e-3);
}

/* Both threads reach a barrier at once, and take 1 ms of the run's 10 to leave it. */
static void test_slow_waking_is_the_runtime_s(void) {
  g_autoptr(Script) script = script_on(2);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  for (int i = 0; i < 2; i++) {
    EMIT(team[i], 4 * MS, EXPLICIT_BARRIER, SITE(BARRIER));
    EMIT(team[i], 1 * MS, JOIN_BARRIER);
    EMIT(team[i], 5 * MS, TICK);
  }
  script_join(team, 2);
  g_auto(Result) result = diagnose(script);
  assert_finding(result, 0, "runtime-overhead", 0.1);
}

static Script *starved(uint32_t cpus) {
  Script *script = script_on(cpus);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  for (int i = 0; i < 2; i++) {
    thread_clock(team[i], 25 * MS, 0, 0);
    EMIT(team[i], 100 * MS, TICK);
  }
  script_join(team, 2);
  return script;
}

static void test_cpu_quota(void) {
  g_autoptr(Script) script = starved(8);
  script->grant.quota_millicpus = 500;
  g_auto(Result) result = diagnose(script);
  g_assert_cmpfloat_with_epsilon(assert_finding(result, 0, "cpu-quota", 0.75)->gain, 4, 0.01);
  g_assert_false(parspan_report_had_busy_machine(result.report));
}

static void test_other_programs_are_no_finding(void) {
  g_autoptr(Script) script = starved(8);
  g_auto(Result) result = diagnose(script);
  g_assert_cmpuint(result.diagnosis->problems->len, ==, 0);
  assert_contains(result.diagnosis->verdict, "75% went on waiting for CPUs");
  g_assert_true(parspan_report_had_busy_machine(result.report));
}

/* A thread that spins at a region's end yields its CPU, and may get it back long after. */
static void test_a_late_join_is_waiting_for_a_cpu(void) {
  g_autoptr(Script) script = script_on(2);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  for (int i = 0; i < 2; i++)
    EMIT(team[i], 40 * MS, BARRIER);
  EMIT(team[1], 0, LEAVE_TEAM);
  thread_clock(team[0], 40 * MS, 0, 0);
  EMIT(team[0], 60 * MS, LEAVE_TEAM);
  EMIT(team[0], 0, JOIN_TEAM);
  g_auto(Result) result = diagnose(script);
  assert_contains(result.diagnosis->verdict, "60% went on waiting for CPUs");
  /* The report has that label for the one thread's 60 ms, and this part has both threads'. */
  g_autoptr(ParspanDocument) document = parspan_diagnosis_document(result.diagnosis);
  g_autofree char *text = parspan_document_to_text(document, false, false);
  g_assert_true(g_regex_match_simple("no CPU, or idle for that +60% +120 ms", text, 0, 0));
}

static void test_waiting_in_mpi_idles_the_whole_team(void) {
  g_autoptr(Script) script = script_on(2);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  EMIT(team[0], 30 * MS, TICK);
  EMIT(team[1], 30 * MS, TICK);
  script_join(team, 2);
  EMIT(script->main, 0, OPAQUE_WAIT, SITE(MPI));
  EMIT(script->main, 70 * MS, RESUME);
  g_auto(Result) result = diagnose(script);
  assert_finding(result, 0, "wait-in-mpi", 0.7);
}

/* The diagnosis's worst problem and the advice's first limit are one row of the table, and the
 * verdict and the advice give the same evidence for it. */
static void assert_one_cause(Script *script, const char *name, const char *figure) {
  g_auto(Result) result = diagnose(script);
  g_autoptr(ParspanAdvice) advice = parspan_advice_new(result.report, 64, NULL);
  const ParspanProblem *worst = result.diagnosis->problems->pdata[0];
  g_assert_cmpstr(worst->kind->name, ==, name);
  g_assert_true(advice->first_limit->kind == worst->kind);
  g_assert_cmpstr(advice->first_limit->place, ==, worst->place);
  assert_contains(advice->verdict, worst->advice);
  assert_contains(advice->verdict, figure);
  assert_contains(result.report->verdict, figure);
}

/* 10 ms of serial code, then two threads that each hold a lock for 100 ms. */
static void test_a_lock_is_one_cause(void) {
  g_autoptr(Script) script = script_on(2);
  Thread *team[2];
  script_fork(script, 10 * MS, team, 2);
  for (int i = 0; i < 2; i++) {
    EMIT(team[i], 0, CONSTRUCT, SITE(LOOP));
    EMIT(team[i], 0, PIECE, 1);
    EMIT(team[i], 20 * MS, LOCK_WAIT);
    EMIT(team[i], i ? 100 * MS : 0, LOCK, SITE(CRITICAL), 0x10);
    EMIT(team[i], 100 * MS, UNLOCK, 0x10);
    EMIT(team[i], i ? 0 : 20 * MS, END_CONSTRUCT);
  }
  script_join(team, 2);
  assert_one_cause(script, "critical-contention", "limits the speed-up to 1.29");
}

static void test_sleep_is_one_cause(void) {
  g_autoptr(Script) script = script_on(2);
  Thread *team[2];
  thread_clock(script->main, 0, 300 * MS, 0);
  script_fork(script, 300 * MS, team, 2);
  for (int i = 0; i < 2; i++)
    thread_run_task(team[i], 100 * MS, NULL);
  script_join(team, 2);
  assert_one_cause(script, "blocking-on-critical-path", "at most 1.25");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/diagnose/idle", test_idle_threads_are_blamed_on_what_runs);
  g_test_add_func("/diagnose/barriers", test_barriers_take_the_blame_of_the_code_before_them);
  g_test_add_func("/diagnose/waking", test_slow_waking_is_the_runtime_s);
  g_test_add_func("/diagnose/quota", test_cpu_quota);
  g_test_add_func("/diagnose/other-programs", test_other_programs_are_no_finding);
  g_test_add_func("/diagnose/late-join", test_a_late_join_is_waiting_for_a_cpu);
  g_test_add_func("/diagnose/mpi", test_waiting_in_mpi_idles_the_whole_team);
  g_test_add_func("/findings/lock", test_a_lock_is_one_cause);
  g_test_add_func("/findings/sleep", test_sleep_is_one_cause);
  return g_test_run();
}
