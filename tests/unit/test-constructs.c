/* Exact figures for each construct that the random programs leave out. */
#include "script.h"

static ParspanReport *finish(Script *script, Thread **team, uint32_t size) {
  script_join(team, size);
  EMIT(script->main, 0, END);
  ParspanReport *report = script_report(script);
  g_assert_true(report->complete);
  return report;
}

static void run_share(Thread *thread, uint64_t parts, uint64_t work_ns) {
  EMIT(thread, 0, CONSTRUCT, SITE(LOOP));
  EMIT(thread, 0, SHARE, parts);
  EMIT(thread, work_ns, END_CONSTRUCT);
}

static void run_pieces(Thread *thread, guint count, uint64_t each_ns) {
  EMIT(thread, 0, CONSTRUCT, SITE(LOOP));
  for (guint i = 0; i < count; i++) {
    EMIT(thread, 0, PIECE, 1);
    thread->now_ns += each_ns;
  }
  EMIT(thread, 0, END_CONSTRUCT);
}

static void test_static_estimate(void) {
  for (uint32_t size = 1; size <= 8; size *= 2) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    Thread *team[8];
    script_fork(script, 1 * MS, team, size);
    for (uint32_t i = 0; i < size; i++)
      run_share(team[i], 8000 / size, 8000 * MS / size);
    g_autoptr(ParspanReport) report = finish(script, team, size);
    /* A strand of over four seconds is stored as two, and each is rounded down. */
    g_assert_cmpuint(report->work_ns, ==, 8001 * MS);
    g_assert_cmpuint(report->span_ns, ==, 2 * MS - (size == 1));
    g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_ESTIMATED);
    g_assert_cmpint(report_row(report, SITE(PARALLEL))->basis, ==, PARSPAN_BASIS_ESTIMATED);
    g_assert_cmpuint(report_row(report, SITE(LOOP))->cost.instances, ==, 1);
    g_assert_cmpint(report_warns(report, "one thread could not check"), ==, size == 1);
  }
}

static void test_estimate_withdrawn(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[1];
  script_fork(script, 0, team, 1);
  EMIT(team[0], 0, CONSTRUCT, SITE(LOOP));
  EMIT(team[0], 0, SHARE, 1000);
  EMIT(team[0], 10 * MS, SPAWN, SITE(TASK));
  EMIT(team[0], 1 * MS, WAIT);
  EMIT(team[0], 0, BEGIN_LAST);
  EMIT(team[0], 5 * MS, END);
  EMIT(team[0], 0, JOIN_CHILDREN);
  EMIT(team[0], 20 * MS, END_CONSTRUCT);
  g_autoptr(ParspanReport) report = finish(script, team, 1);
  assert_figures(report, 36 * MS, 35 * MS);
  g_assert_false(report_row(report, SITE(LOOP))->facts.estimated);
  g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_AS_SCHEDULED);
}

static void test_unknown_trip_count(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  run_share(team[0], 0, 10 * MS);
  run_share(team[1], 0, 12 * MS);
  g_autoptr(ParspanReport) report = finish(script, team, 2);
  assert_figures(report, 22 * MS, 12 * MS);
  g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_AS_SCHEDULED);
}

static void test_shares_follow_each_other(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[1];
  script_fork(script, 0, team, 1);
  run_share(team[0], 10, 10 * MS);
  run_share(team[0], 10, 20 * MS);
  g_autoptr(ParspanReport) report = finish(script, team, 1);
  assert_figures(report, 30 * MS, 3 * MS);
}

/* Any thread reaches the second loop through the code between the two, but not through the first.
 */
static void test_nowait_lead_in(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[1];
  script_fork(script, 0, team, 1);
  team[0]->now_ns += 1 * MS;
  run_pieces(team[0], 4, 2 * MS);
  team[0]->now_ns += 3 * MS;
  run_pieces(team[0], 2, 10 * MS);
  g_autoptr(ParspanReport) report = finish(script, team, 1);
  assert_figures(report, 32 * MS, 14 * MS);
  g_assert_cmpuint(report->totals.pieces, ==, 6);
}

static void test_pieces_pass_a_waiting_single(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[1];
  script_fork(script, 0, team, 1);
  EMIT(team[0], 0, SOLO, SITE(SINGLE));
  EMIT(team[0], 0, CALL, SITE(TASK));
  EMIT(team[0], 0, BEGIN_LAST);
  EMIT(team[0], 5 * MS, END);
  EMIT(team[0], 0, END_CONSTRUCT);
  run_pieces(team[0], 3, 4 * MS);
  g_autoptr(ParspanReport) report = finish(script, team, 1);
  assert_figures(report, 17 * MS, 5 * MS);
}

static void test_ordered(void) {
  for (uint32_t size = 1; size <= 3; size++) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    Thread *team[3];
    script_fork(script, 0, team, size);
    for (uint32_t i = 0; i < size; i++)
      EMIT(team[i], 0, CONSTRUCT, SITE(LOOP));
    for (uint64_t i = 0; i < 6; i++) {
      Thread *thread = team[i % size];
      EMIT(thread, 0, PIECE, 1);
      EMIT(thread, 10 * MS, WAIT);
      if (i > 0)
        EMIT(thread, 7 * MS, AWAIT, i - 1);
      EMIT(thread, 0, RESUME);
      EMIT(thread, 1 * MS, POST, i);
      thread->now_ns += 2 * MS;
    }
    g_autoptr(ParspanReport) report = finish(script, team, size);
    assert_figures(report, 78 * MS, 18 * MS);
  }
}

/* One member leaves at the first barrier, and the other passes two more. */
static void test_cancellation(void) {
  for (uint64_t early_ns = 1 * MS; early_ns <= 9 * MS; early_ns += 8 * MS) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    Thread *team[2];
    script_fork(script, 0, team, 2);
    EMIT(team[1], early_ns, BARRIER);
    EMIT(team[1], 0, LEAVE_TEAM);
    for (int i = 0; i < 2; i++) {
      EMIT(team[0], 2 * MS, BARRIER);
      EMIT(team[0], 0, JOIN_BARRIER);
    }
    g_autoptr(ParspanReport) report = finish(script, team, 1);
    assert_figures(report, early_ns + 4 * MS, MAX(early_ns, 2 * MS) + 2 * MS);
  }
}

/* The forking thread cancels, and the other learns of it at a barrier and goes to the end. */
static void test_master_cancels(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  EMIT(team[0], 1 * MS, BARRIER);
  EMIT(team[1], 7 * MS, BARRIER);
  EMIT(team[1], 0, JOIN_BARRIER);
  EMIT(team[1], 0, BARRIER);
  EMIT(team[1], 0, LEAVE_TEAM);
  EMIT(team[0], 6 * MS, LEAVE_TEAM);
  EMIT(team[0], 0, JOIN_TEAM);
  EMIT(team[0], 10 * MS, END);
  g_autoptr(ParspanReport) report = script_report(script);
  g_assert_true(report->complete);
  assert_figures(report, 18 * MS, 17 * MS);
}

static void test_scope_across_barrier(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  EMIT(team[0], 0, OPEN_SCOPE);
  uint64_t id = EMIT(team[0], 0, SPAWN, SITE(TASK));
  EMIT(team[0], 0, BARRIER);
  EMIT(team[1], 0, BARRIER);
  EMIT(team[0], 0, BEGIN, id);
  EMIT(team[0], 5 * MS, END);
  EMIT(team[0], 0, JOIN_BARRIER);
  EMIT(team[0], 0, JOIN_SCOPE);
  EMIT(team[1], 0, JOIN_BARRIER);
  team[1]->now_ns += 3 * MS;
  g_autoptr(ParspanReport) report = finish(script, team, 2);
  assert_figures(report, 8 * MS, 8 * MS);
}

static void test_taskloop_with_splitter(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread = script->main;
  EMIT(thread, 0, BATCH, SITE(TASKLOOP), UINT64_C(2) * 4);
  uint64_t splitter = EMIT(thread, 0, SPAWN, 0);
  EMIT(thread, 0, END_BATCH);
  EMIT(thread, 0, WAIT);
  EMIT(thread, 0, BEGIN, splitter);
  uint64_t first = EMIT(thread, 0, SPAWN_SIBLING);
  uint64_t second = EMIT(thread, 0, SPAWN_SIBLING);
  EMIT(thread, 0, END);
  EMIT(thread, 0, BEGIN, first);
  EMIT(thread, 8 * MS, END);
  EMIT(thread, 0, BEGIN, second);
  EMIT(thread, 4 * MS, END);
  EMIT(thread, 0, JOIN_CHILDREN);
  EMIT(thread, 1 * MS, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 13 * MS, 3 * MS);
  g_assert_cmpuint(report->totals.tasks, ==, 2);
  g_assert_cmpuint(report_row(report, SITE(TASKLOOP))->cost.work_ns, ==, 12 * MS);
}

static void test_locks(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  for (uint64_t i = 0; i < 2; i++) {
    EMIT(team[i], 1 * MS, LOCK_WAIT);
    EMIT(team[i], i * 3 * MS, LOCK, SITE(CRITICAL), 0x9000);
    EMIT(team[i], 3 * MS, UNLOCK, 0x9000);
    EMIT(team[i], 0, LOCK, SITE(LOCK), 0x100 + i); /* more in all, but a lock each */
    EMIT(team[i], 4 * MS, UNLOCK, 0x100 + i);
    EMIT(team[i], 0, LOCK_SHARED, SITE(RWLOCK), 0x5000);
    EMIT(team[i], 5 * MS, UNLOCK, 0x5000);
  }
  g_autoptr(ParspanReport) report = finish(script, team, 2);
  assert_figures(report, 26 * MS, 13 * MS);
  g_assert_cmpuint(report->totals.lock_wait_ns, ==, 3 * MS);
  g_assert_cmpuint(report->totals.top_lock_held_ns, ==, 6 * MS);
  g_assert_true(&report->outcome->all_rows[report->totals.top_lock_site] ==
                report_row(report, SITE(CRITICAL)));
  g_assert_cmpuint(report_row(report, SITE(CRITICAL))->facts.wait_ns, ==, 3 * MS);
  g_assert_cmpuint(report_row(report, SITE(LOCK))->facts.held_ns, ==, 8 * MS);
  g_assert_cmpuint(report_row(report, SITE(RWLOCK))->facts.held_ns, ==, 10 * MS);
}

static void test_nested_and_failed_locks(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  EMIT(script->main, 0, LOCK_WAIT);
  EMIT(script->main, 8 * MS, LOCK_WAIT); /* the first was a test that failed */
  EMIT(script->main, 0, LOCK, SITE(MUTEX), 0x100);
  EMIT(script->main, 1 * MS, LOCK, SITE(MUTEX), 0x100);
  EMIT(script->main, 2 * MS, UNLOCK, 0x100);
  EMIT(script->main, 4 * MS, UNLOCK, 0x100);
  EMIT(script->main, 16 * MS, UNLOCK, 0x100);
  EMIT(script->main, 0, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 31 * MS, 31 * MS);
  g_assert_cmpuint(report->totals.top_lock_held_ns, ==, 7 * MS);
  g_assert_cmpuint(report->totals.lock_wait_ns, ==, 0);
}

static void test_mutexinoutset_is_a_lock(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (int i = 0; i < 5; i++) {
    EMIT(script->main, 0, SPAWN, SITE(TASK));
    EMIT(script->main, 0, DEPEND, PARSPAN_DEPEND_MUTEX, 0x100);
    EMIT(script->main, 0, BEGIN_LAST);
    EMIT(script->main, 2 * MS, END);
  }
  EMIT(script->main, 0, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 10 * MS, 2 * MS);
  g_assert_cmpuint(report->totals.top_lock_held_ns, ==, 10 * MS);
  g_assert_cmpfloat(parspan_outcome_ceiling(report->outcome), ==, 1);
}

/* Two phases, each a group whose one task takes a lock of its own, under a lock held throughout. */
static void test_locks_across_groups(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread = script->main;
  EMIT(thread, 0, LOCK, SITE(MUTEX), 0x100);
  for (uint64_t phase = 1; phase <= 2; phase++) {
    uint64_t task = EMIT(thread, 0, SPAWN_GROUP, SITE(TASK), phase * 0x1000);
    uint64_t waiter = EMIT(thread, 0, SUSPEND);
    EMIT(thread, 0, BEGIN, task);
    EMIT(thread, 0, LOCK, SITE(CRITICAL), 0x100 + phase * 0x100);
    EMIT(thread, phase * MS, UNLOCK, 0x100 + phase * 0x100);
    EMIT(thread, 4 * MS, END);
    EMIT(thread, 0, CONTINUE, parspan_id_encode(thread->last_id, waiter), phase * 0x1000);
  }
  EMIT(thread, 0, UNLOCK, 0x100);
  EMIT(thread, 0, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 11 * MS, 11 * MS);
  g_assert_cmpuint(report->totals.top_lock_held_ns, ==, 11 * MS);
  g_assert_cmpuint(report->totals.locked_ns, ==, 3 * MS);
}

static void test_million_nested_tasks(void) {
  const uint64_t depth = 1000000;
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (uint64_t i = 0; i < depth; i++) {
    EMIT(script->main, 0, OPEN_SCOPE);
    EMIT(script->main, 3, SPAWN, SITE(TASK));
    EMIT(script->main, 0, BEGIN_LAST);
  }
  for (uint64_t i = 0; i < depth; i++) {
    EMIT(script->main, 2, END);
    EMIT(script->main, 1, JOIN_SCOPE);
  }
  EMIT(script->main, 0, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 6 * depth, 5 * depth);
  g_assert_cmpuint(report_row(report, SITE(TASK))->cost.instances, ==, depth);
  g_assert_cmpuint(report_row(report, SITE(TASK))->cost.work_ns, ==, 6 * depth - 4);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/loops/static-estimate", test_static_estimate);
  g_test_add_func("/loops/estimate-withdrawn", test_estimate_withdrawn);
  g_test_add_func("/loops/unknown-trip-count", test_unknown_trip_count);
  g_test_add_func("/loops/shares-follow-each-other", test_shares_follow_each_other);
  g_test_add_func("/loops/nowait-echo", test_nowait_lead_in);
  g_test_add_func("/loops/pieces-pass-a-waiting-single", test_pieces_pass_a_waiting_single);
  g_test_add_func("/loops/ordered", test_ordered);
  g_test_add_func("/teams/cancellation", test_cancellation);
  g_test_add_func("/teams/master-cancels", test_master_cancels);
  g_test_add_func("/teams/scope-across-barrier", test_scope_across_barrier);
  g_test_add_func("/tasks/taskloop-with-splitter", test_taskloop_with_splitter);
  g_test_add_func("/tasks/million-nested", test_million_nested_tasks);
  g_test_add_func("/locks/held-and-waiting", test_locks);
  g_test_add_func("/locks/nested-and-failed", test_nested_and_failed_locks);
  g_test_add_func("/locks/across-groups", test_locks_across_groups);
  g_test_add_func("/locks/mutexinoutset", test_mutexinoutset_is_a_lock);
  return g_test_run();
}
