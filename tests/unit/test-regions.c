/* Annotated regions, and limiting a report to one phase. */
#include "script.h"

#include <string.h>

enum {
  OUTER = 1,
  INNER,
  OTHER
};

static Script *annotated(void) {
  Script *script = script_new(PARSPAN_CLOCK_CPU);
  script_add_region(script, OUTER, "outer");
  script_add_region(script, INNER, "inner");
  script_add_region(script, OTHER, "other");
  return script;
}

static void assert_region(const ParspanReport *report, const char *name, uint64_t count,
                          uint64_t work_ms, uint64_t critical_ms) {
  for (guint i = 0; i < report->regions->len; i++) {
    const ParspanRegionRow *row = &g_array_index(report->regions, ParspanRegionRow, i);
    if (strcmp(row->name, name) == 0) {
      g_assert_cmpuint(row->count, ==, count);
      g_assert_cmpuint(row->work_ns, ==, work_ms * MS);
      g_assert_cmpuint(row->critical_ns, ==, critical_ms * MS);
      return;
    }
  }
  g_assert_not_reached();
}

/* 10 ms, then `outer` spawns a task of 50 ms, 20 of them `inner`, that another thread runs. */
static Script *stolen_task(void) {
  Script *script = annotated();
  Thread *team[2];
  script_fork(script, 10 * MS, team, 2);
  EMIT(team[0], 0, BEGIN_REGION, OUTER);
  uint64_t id = EMIT(team[0], 5 * MS, SPAWN, SITE(TASK));
  EMIT(team[0], 0, END_REGION, OUTER);
  thread_run_task(team[0], 7 * MS, NULL);
  EMIT(team[1], 0, WAIT);
  EMIT(team[1], 5 * MS, BEGIN, id);
  EMIT(team[1], 30 * MS, BEGIN_REGION, INNER);
  EMIT(team[1], 20 * MS, END_REGION, INNER);
  EMIT(team[1], 0, END);
  script_join(team, 2);
  EMIT(script->main, 3 * MS, TICK);
  return script;
}

static void test_follows_tasks(void) {
  g_autoptr(Script) script = stolen_task();
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 75 * MS, 68 * MS);
  assert_region(report, "outer", 1, 55, 55);
  assert_region(report, "inner", 1, 20, 20);
  g_assert_cmpuint(report->regions->len, ==, 2);
  g_assert_false(report_warns(report, "region \""));
}

static void test_includes_teams(void) {
  g_autoptr(Script) script = annotated();
  Thread *team[3];
  EMIT(script->main, 1 * MS, BEGIN_REGION, OUTER);
  script_fork(script, 2 * MS, team, 3);
  for (guint i = 0; i < 3; i++)
    EMIT(team[i], 10 * MS, TICK);
  script_join(team, 3);
  EMIT(script->main, 4 * MS, END_REGION, OUTER);
  EMIT(script->main, 8 * MS, TICK);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_region(report, "outer", 1, 36, 16);
}

static void test_recursion_and_overlap(void) {
  g_autoptr(Script) script = annotated();
  Thread *thread = script->main;
  EMIT(thread, 0, BEGIN_REGION, OUTER);
  EMIT(thread, 1 * MS, BEGIN_REGION, OUTER);
  EMIT(thread, 2 * MS, END_REGION, OUTER);
  EMIT(thread, 4 * MS, BEGIN_REGION, INNER);
  EMIT(thread, 8 * MS, END_REGION, OUTER);
  EMIT(thread, 16 * MS, END_REGION, INNER);
  EMIT(thread, 32 * MS, TICK);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_region(report, "outer", 2, 15, 15);
  assert_region(report, "inner", 1, 24, 24);
  g_assert_false(report_warns(report, "region \""));
}

static void test_unmatched(void) {
  g_autoptr(Script) script = annotated();
  Thread *thread = script->main;
  EMIT(thread, 0, BEGIN_REGION, OUTER);
  EMIT(thread, 1 * MS, SPAWN, SITE(TASK));
  EMIT(thread, 0, BEGIN_LAST);
  EMIT(thread, 2 * MS, END_REGION, OUTER);
  EMIT(thread, 4 * MS, BEGIN_REGION, INNER);
  EMIT(thread, 8 * MS, END);
  EMIT(thread, 16 * MS, END_REGION, OUTER);
  EMIT(thread, 32 * MS, BEGIN_REGION, 77);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 63 * MS, 49 * MS);
  assert_region(report, "outer", 1, 31, 17);
  assert_region(report, "inner", 1, 8, 0);
  g_assert_true(report_warns(report, "\"inner\" has 1 begin with no end"));
  g_assert_true(report_warns(report, "\"outer\" has 1 end with no begin"));
  g_assert_true(report_warns(report, "annotations were left out"));
}

typedef struct {
  const char *path;
  ParspanRequest request;
  uint64_t work_ms, span_ms, elapsed_ms, tasks;
} PhaseCase;

static void test_phase(const void *data) {
  const PhaseCase *test = data;
  g_autoptr(Script) script = stolen_task();
  g_autoptr(ParspanReport) report = script_report_part(script_part(script), &test->request, NULL);
  assert_figures(report, test->work_ms * MS, test->span_ms * MS);
  g_assert_cmpuint(report->elapsed_ns, ==, test->elapsed_ms * MS);
  g_assert_cmpuint(report->totals.tasks, ==, test->tasks);
  g_assert_cmpuint(report_row(report, SITE(TASK))->cost.instances, ==, test->tasks);
}

static void test_locks_outside_the_phase(void) {
  g_autoptr(Script) script = annotated();
  EMIT(script->main, 0, LOCK, SITE(MUTEX), 0x10);
  EMIT(script->main, 10 * MS, UNLOCK, 0x10);
  EMIT(script->main, 10 * MS, LOCK, SITE(MUTEX), 0x10);
  EMIT(script->main, 3 * MS, UNLOCK, 0x10);
  g_autoptr(ParspanReport) report =
      script_report_part(script_part(script), &(ParspanRequest){.since_ns = 15 * MS}, NULL);
  g_assert_cmpuint(report_row(report, SITE(MUTEX))->facts.held_ns, ==, 3 * MS);
  g_assert_cmpuint(report_row(report, SITE(MUTEX))->facts.waits, ==, 1);
}

static void test_duration(void) {
  g_autoptr(Script) script = annotated();
  script->exits = false;
  EMIT(script->main, 0, BEGIN_REGION, OUTER);
  thread_run(script->main, 100 * MS, "main");
  ParspanPart *part = script_part(script);
  part->duration_ns = 40 * MS;
  g_autoptr(ParspanReport) report = script_report_part(part, &(ParspanRequest){0}, NULL);
  assert_figures(report, 40 * MS, 40 * MS);
  g_assert_cmpuint(report->elapsed_ns, ==, 40 * MS);
  g_assert_true(!report->complete && report_warns(report, "--duration") &&
                !report_warns(report, "no end"));
}

int main(int argc, char **argv) {
  static const PhaseCase phases[] = {
      {"/phase/whole", {0}, 75, 68, 68, 2},
      {"/phase/region", {"outer"}, 55, 55, 55, 1},
      {"/phase/inner-region", {"inner"}, 20, 20, 20, 0},
      {"/phase/since", {NULL, 20 * MS}, 50, 48, 48, 0},
      {"/phase/until", {NULL, 0, 20 * MS}, 25, 20, 20, 2},
      {"/phase/all-three", {"inner", 40 * MS, 50 * MS}, 5, 5, 5, 0},
  };
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/regions/follow-tasks", test_follows_tasks);
  g_test_add_func("/regions/include-teams", test_includes_teams);
  g_test_add_func("/regions/recursion-and-overlap", test_recursion_and_overlap);
  g_test_add_func("/regions/unmatched", test_unmatched);
  for (size_t i = 0; i < G_N_ELEMENTS(phases); i++)
    g_test_add_data_func(phases[i].path, &phases[i], test_phase);
  g_test_add_func("/phase/locks", test_locks_outside_the_phase);
  g_test_add_func("/phase/duration", test_duration);
  return g_test_run();
}
