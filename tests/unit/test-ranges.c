/* Exact figures for loops that a partitioner divides. */
#include "script.h"

#include "profile/builder/builder.h"

#define GROUP 0x1000
#define INNER_GROUP 0x2000

static uint64_t begin_loop(Thread *thread, ParspanRangeKind kind, uint64_t threads,
                           uint64_t iterations) {
  uint64_t root = EMIT(thread, 0, SPAWN_GROUP, SITE(LOOP), GROUP);
  EMIT(thread, 0, RANGE, threads * PARSPAN_RANGE_KINDS + kind, iterations);
  uint64_t waiter = EMIT(thread, 0, SUSPEND);
  EMIT(thread, 0, BEGIN, root);
  return waiter;
}

static void end_loop(Thread *thread, uint64_t waiter) {
  EMIT(thread, 0, CONTINUE, parspan_id_encode(thread->last_id, waiter), GROUP);
}

static void run_calls(Thread *thread, uint32_t count, uint64_t each_ns) {
  for (uint32_t i = 0; i < count; i++)
    EMIT(thread, each_ns, RANGE_CALLS, 1);
}

static void end_task(Thread *thread, uint64_t last_call_ns, uint64_t size) {
  EMIT(thread, last_call_ns, END_RANGE, 1, size);
  EMIT(thread, 0, END);
}

static ParspanReport *finish(Script *script, uint64_t waiter) {
  end_loop(script->main, waiter);
  EMIT(script->main, 0, END);
  ParspanReport *report = script_report(script);
  g_assert_true(report->complete);
  return report;
}

static void test_grains(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread = script->main;
  uint64_t waiter = begin_loop(thread, PARSPAN_RANGE_ADAPTIVE, 1, 800);
  uint64_t right = EMIT(thread, 3 * US, SPAWN_PART);
  run_calls(thread, 3, 10 * MS);
  end_task(thread, 10 * MS, 40);
  EMIT(thread, 0, BEGIN, right);
  run_calls(thread, 3, 10 * MS);
  end_task(thread, 10 * MS, 40);
  g_autoptr(ParspanReport) report = finish(script, waiter);
  const ParspanRow *loop = report_row(report, SITE(LOOP));
  assert_figures(report, 80 * MS + 3 * US, 1 * MS + 3 * US);
  g_assert_cmpuint(loop->cost.span_ns, ==, 1 * MS + 3 * US);
  g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_ESTIMATED);
  g_assert_cmpuint(loop->facts.iterations, ==, 800);
  g_assert_false(loop->facts.is_uncounted);
}

static void test_stolen_part_follows_no_call(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread = script->main;
  uint64_t waiter = begin_loop(thread, PARSPAN_RANGE_ADAPTIVE, 2, 3);
  run_calls(thread, 1, 10 * MS);
  uint64_t right = EMIT(thread, 0, SPAWN_PART);
  Thread *thief = script_add_thread(script, thread->now_ns);
  EMIT(thief, 0, BEGIN, right);
  end_task(thief, 10 * MS, 1);
  end_task(thread, 10 * MS, 2);
  g_autoptr(ParspanReport) report = finish(script, waiter);
  assert_figures(report, 30 * MS, 10 * MS);
  g_assert_cmpuint(report_row(report, SITE(LOOP))->cost.span_ns, ==, 10 * MS);
}

static ParspanReport *run_heavy_calls(Script *script, uint32_t heavy, uint64_t calls_in_each) {
  Thread *thread = script->main;
  uint64_t waiter = begin_loop(thread, PARSPAN_RANGE_ADAPTIVE, 1, 640);
  run_calls(thread, 10, 1 * MS);
  for (uint32_t i = 0; i < heavy; i++)
    EMIT(thread, 20 * MS, RANGE_CALLS, calls_in_each);
  run_calls(thread, 53 - heavy * calls_in_each, 1 * MS);
  end_task(thread, 1 * MS, 640);
  return finish(script, waiter);
}

static void test_heavy_calls(void) {
  for (uint32_t heavy = 1; heavy <= 3; heavy++) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    g_autoptr(ParspanReport) report = run_heavy_calls(script, heavy, 1);
    assert_figures(report, (64 + 19 * heavy) * MS, heavy < 3 ? 20 * MS : 2 * MS);
    g_assert_cmpint(report->basis, ==,
                    heavy < 3 ? PARSPAN_BASIS_AS_SCHEDULED : PARSPAN_BASIS_ESTIMATED);
  }
}

static void test_heavy_calls_with_short_ones_between(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  g_autoptr(ParspanReport) report = run_heavy_calls(script, 5, 4);
  assert_figures(report, 144 * MS, 20 * MS);
}

static void test_finest_parts(void) {
  const uint64_t work_ns[] = {640 * US, 4096 * MS};
  const uint64_t span_ns[] = {10 * US, 1 * MS};
  for (size_t i = 0; i < 2; i++) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    uint64_t waiter = begin_loop(script->main, PARSPAN_RANGE_ADAPTIVE, 1, 1000000);
    run_calls(script->main, 3, work_ns[i] / 4);
    end_task(script->main, work_ns[i] / 4, 1000000);
    g_autoptr(ParspanReport) report = finish(script, waiter);
    assert_figures(report, work_ns[i], span_ns[i]);
  }
}

static void test_calls_that_wait(void) {
  for (uint64_t grains = 2; grains <= 4; grains += 2) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    Thread *thread = script->main;
    uint64_t waiter = begin_loop(thread, PARSPAN_RANGE_ADAPTIVE, 1, grains);
    run_calls(thread, 1, 1 * MS);
    uint64_t child = EMIT(thread, 4 * MS, SPAWN_GROUP, SITE(TASK), INNER_GROUP);
    uint64_t call = EMIT(thread, 0, SUSPEND);
    EMIT(thread, 0, BEGIN, child);
    EMIT(thread, 2 * MS, END);
    EMIT(thread, 0, CONTINUE, parspan_id_encode(thread->last_id, call), INNER_GROUP);
    end_task(thread, 4 * MS, grains);
    g_autoptr(ParspanReport) report = finish(script, waiter);
    assert_figures(report, 11 * MS, 10 * MS);
    g_assert_cmpint(report->basis, ==,
                    grains == 2 ? PARSPAN_BASIS_ESTIMATED : PARSPAN_BASIS_AS_SCHEDULED);
  }
}

static void test_unknown_sizes(void) {
  for (int way = 0; way < 3; way++) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    Thread *thread = script->main;
    uint64_t waiter = begin_loop(thread, way ? PARSPAN_RANGE_ADAPTIVE : PARSPAN_RANGE_MEASURED, 1,
                                 way ? 1000 : 0);
    run_calls(thread, 3, 10 * MS);
    if (way == 2) /* it threw */
      EMIT(thread, 5 * MS, END);
    else
      end_task(thread, 5 * MS, way ? 0 : 1000);
    g_autoptr(ParspanReport) report = finish(script, waiter);
    assert_figures(report, 35 * MS, way ? 10 * MS : 35 * MS);
    g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_AS_SCHEDULED);
    g_assert_cmpint(report_row(report, SITE(LOOP))->facts.is_uncounted, ==, !way);
  }
}

/* Elements of 40 bytes, each of which takes a millisecond. */
static void test_bytes(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread = script->main;
  uint64_t waiter = begin_loop(thread, PARSPAN_RANGE_BYTES, 1, 1);
  uint64_t right = EMIT(thread, 0, SPAWN_PART);
  run_calls(thread, 1, 10 * MS);
  end_task(thread, 10 * MS, 800);
  EMIT(thread, 0, BEGIN, right);
  run_calls(thread, 2, 7 * MS);
  end_task(thread, 7 * MS, 840);
  g_autoptr(ParspanReport) report = finish(script, waiter);
  assert_figures(report, 41 * MS, 1 * MS);
  g_assert_true(report_row(report, SITE(LOOP))->facts.is_uncounted);
}

static void test_static_shares(void) {
  for (uint64_t skew_ns = 0; skew_ns <= 80 * MS; skew_ns += 80 * MS) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    Thread *thread = script->main;
    uint64_t waiter = begin_loop(thread, PARSPAN_RANGE_STATIC, 2, 320);
    uint64_t right = EMIT(thread, 0, SPAWN_PART);
    end_task(thread, 160 * MS - skew_ns, 160);
    EMIT(thread, 0, BEGIN, right);
    end_task(thread, 160 * MS + skew_ns, 160);
    g_autoptr(ParspanReport) report = finish(script, waiter);
    assert_figures(report, 320 * MS, skew_ns ? 10 * MS : 1 * MS);
    g_assert_cmpint(report_warns(report, "the slowest thread took"), ==, skew_ns > 0);
    g_assert_cmpuint(parspan_forecast_ideal_ns(report->outcome, 2), ==, 160 * MS + skew_ns);
  }
}

static void test_sort(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread = script->main;
  uint64_t waiter = begin_loop(thread, PARSPAN_RANGE_SORT, 1, 0);
  uint64_t right = EMIT(thread, 10 * MS, SPAWN_PART);
  run_calls(thread, 1, 40 * MS);
  end_task(thread, 40 * MS, 8);
  EMIT(thread, 0, BEGIN, right);
  end_task(thread, 40 * MS, 8);
  g_autoptr(ParspanReport) report = finish(script, waiter);
  assert_figures(report, 130 * MS, 20 * MS);
}

/* 32 grains have five levels of joins, of which the run made one. */
static void test_joins(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread = script->main;
  uint64_t waiter = begin_loop(thread, PARSPAN_RANGE_ADAPTIVE, 2, 32);
  uint64_t right = EMIT(thread, 0, SPAWN_PART);
  run_calls(thread, 1, 8 * MS);
  EMIT(thread, 8 * MS, END_RANGE, 1, 16);
  EMIT(thread, 0, SIGNAL, 1);
  EMIT(thread, 0, END);
  EMIT(thread, 0, BEGIN, right);
  run_calls(thread, 1, 8 * MS);
  EMIT(thread, 8 * MS, END_RANGE, 1, 16);
  EMIT(thread, 0, RECEIVE, 1);
  EMIT(thread, 2 * MS, END);
  g_autoptr(ParspanReport) report = finish(script, waiter);
  assert_figures(report, 34 * MS, 11 * MS);
  g_assert_cmpuint(report_row(report, SITE(LOOP))->cost.span_ns, ==, 11 * MS);
  g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_ESTIMATED);
}

static void test_sleeping_calls(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread = script->main;
  uint64_t waiter = begin_loop(thread, PARSPAN_RANGE_STATIC, 1, 10);
  thread_clock(thread, 10 * MS, 30 * MS, 0);
  end_task(thread, 40 * MS, 10);
  g_autoptr(ParspanReport) report = finish(script, waiter);
  const ParspanGraph *graph = report->run->graph;
  assert_figures(report, 10 * MS, 1 * MS);
  g_assert_cmpuint(graph->notes.count, ==, 1);
  g_assert_cmpuint(graph->notes.at[0].blocked_ns, ==, 30 * MS);
}

static void test_counts_of_instances(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  uint64_t waiter = begin_loop(script->main, PARSPAN_RANGE_MEASURED, 0, 5);
  EMIT(script->main, 1 * MS, END);
  end_loop(script->main, waiter);
  waiter = begin_loop(script->main, PARSPAN_RANGE_MEASURED, 0, 7);
  EMIT(script->main, 1 * MS, END);
  g_autoptr(ParspanReport) report = finish(script, waiter);
  g_assert_cmpuint(report_row(report, SITE(LOOP))->facts.iterations, ==, 12);
  g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_EXACT);
}

static uint64_t span_when_folded_after(const ParspanReport *report, uint64_t events) {
  const ParspanPart *part = report->part;
  ParspanBuilder *builder = parspan_builder_new(part, report->run->sites, (ParspanPhase){0}, NULL);
  for (guint i = 0; i < part->chunks->len; i++)
    parspan_builder_add_chunk(builder, &g_array_index(part->chunks, ParspanChunk, i));
  parspan_builder_advance(builder, events);
  parspan_builder_fold(builder, 0);
  g_autoptr(ParspanGraph) graph = parspan_builder_finish(builder);
  g_autoptr(ParspanSkeleton) skeleton = parspan_skeleton_new(graph, false);
  ParspanRun run = *report->run;
  run.graph = graph;
  run.skeleton = skeleton;
  run.mixes = parspan_mixes_new(graph, NULL);
  g_autoptr(ParspanTrial) trial = parspan_trial_new(parspan_scenario_new(&run, NULL, NULL));
  parspan_mixes_free(run.mixes);
  g_assert_cmpuint(trial->evaluation->work_ns, ==, report->work_ns);
  return trial->evaluation->span_ns;
}

/* A fold leaves whole the calls that the running task has made, and loses nothing else. */
static void test_folds(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *thread = script->main;
  uint64_t waiter = begin_loop(thread, PARSPAN_RANGE_ADAPTIVE, 1, 80);
  uint64_t right = EMIT(thread, 0, SPAWN_PART);
  run_calls(thread, 3, 10 * MS);
  end_task(thread, 10 * MS, 40);
  EMIT(thread, 0, BEGIN, right);
  run_calls(thread, 3, 10 * MS);
  end_task(thread, 10 * MS, 40);
  g_autoptr(ParspanReport) report = finish(script, waiter);
  for (uint64_t events = 1; events <= 18; events++) {
    bool is_among_calls = (events >= 7 && events <= 9) || (events >= 13 && events <= 15);
    g_assert_cmpuint(span_when_folded_after(report, events), ==, is_among_calls ? 10 * MS : 1 * MS);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/ranges/grains", test_grains);
  g_test_add_func("/ranges/stolen-part", test_stolen_part_follows_no_call);
  g_test_add_func("/ranges/heavy-calls", test_heavy_calls);
  g_test_add_func("/ranges/heavy-calls-apart", test_heavy_calls_with_short_ones_between);
  g_test_add_func("/ranges/finest-parts", test_finest_parts);
  g_test_add_func("/ranges/calls-that-wait", test_calls_that_wait);
  g_test_add_func("/ranges/unknown-sizes", test_unknown_sizes);
  g_test_add_func("/ranges/bytes", test_bytes);
  g_test_add_func("/ranges/static-shares", test_static_shares);
  g_test_add_func("/ranges/sort", test_sort);
  g_test_add_func("/ranges/joins", test_joins);
  g_test_add_func("/ranges/sleeping-calls", test_sleeping_calls);
  g_test_add_func("/ranges/counts", test_counts_of_instances);
  g_test_add_func("/ranges/folds", test_folds);
  return g_test_run();
}
