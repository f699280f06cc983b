/* The events that stand for others in fewer bytes. */
#include "script.h"

static void test_spawn_begun(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->chunk_bytes = 1; /* so that each is the last of its chunk */
  for (uint64_t i = 1; i <= 2; i++) {
    EMIT(script->main, 10, SPAWN_BEGUN, SITE(TASK));
    EMIT(script->main, i * 100, END);
  }
  EMIT(script->main, 5, JOIN_CHILDREN);
  EMIT(script->main, 1, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 326, 221);
  g_assert_cmpuint(report->totals.tasks, ==, 2);
}

static void emit_continue(Thread *thread, uint64_t waiter, uint64_t token) {
  EMIT(thread, 0, CONTINUE_SHORT + parspan_token_slot(token),
       parspan_id_encode(thread->last_id, waiter));
}

/* The first wait joins only the short task, so the long one runs beside the code after it. */
static void test_groups(void) {
  const uint64_t tokens[] = {0x40000 + 2 * 7, 0x80000 + 2 * 31};
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread = script->main;
  EMIT(thread, 0, SPAWN_GROUP, SITE(TASK), tokens[0]);
  EMIT(thread, 0, SPAWN_GROUP, SITE(TASK), tokens[1]);
  uint64_t waiter = EMIT(thread, 0, SUSPEND);
  EMIT(thread, 0, BEGIN_SHORT + 1);
  EMIT(thread, 1000, END);
  EMIT(thread, 0, BEGIN_SHORT + 2);
  EMIT(thread, 100, END);
  emit_continue(thread, waiter, tokens[0]);
  waiter = EMIT(thread, 500, SUSPEND);
  emit_continue(thread, waiter, tokens[1]);
  EMIT(thread, 10, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 1610, 1010);
  g_assert_cmpuint(report->totals.missing_events, ==, 0);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/short-forms/spawn-begun", test_spawn_begun);
  g_test_add_func("/short-forms/groups", test_groups);
  return g_test_run();
}
