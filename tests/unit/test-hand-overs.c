/* The edges that hand-overs give, and what a report then says of the program's own threads. */
#include "script.h"

#include "format/hand-overs.h"
#include "profile/builder/builder.h"
#include "profile/fold/fold.h"

#define KEY 7
#define OTHER_KEY 8
#define TAKE(thread, after_ns, key, number, how)                                                   \
  EMIT(thread, after_ns, TAKE_OVER, key, parspan_take_over_encode(number, PARSPAN_TAKEN_##how))

typedef struct {
  Script *script;
  guint count;
  Thread *threads[8];
  uint64_t ids[8];
} Crew;

static Crew start(guint count) {
  Crew crew = {.script = script_new(PARSPAN_CLOCK_CPU), .count = count};
  for (guint i = 0; i < count; i++) {
    crew.ids[i] = EMIT(crew.script->main, 0, SPAWN_THREAD, SITE(THREAD));
    crew.threads[i] = script_add_thread(crew.script, 1);
    EMIT(crew.threads[i], 0, BEGIN, crew.ids[i]);
  }
  return crew;
}

static uint64_t until(const Thread *thread, const Thread *other) {
  return MAX(thread->now_ns, other->now_ns) - thread->now_ns;
}

static void join(Crew *crew) {
  Thread *main = crew->script->main;
  for (guint i = 0; i < crew->count; i++) {
    EMIT(crew->threads[i], 0, END);
    EMIT(main, 0, WAIT);
    EMIT(main, until(main, crew->threads[i]), JOIN_THREAD, crew->ids[i]);
  }
}

static ParspanReport *finish(Crew *crew) {
  g_autoptr(Script) script = crew->script;
  join(crew);
  ParspanReport *report = script_report(script);
  parspan_report_add_forecast(report, 64);
  return report;
}

/* Sleeps until the giver's last event. */
static void await(Thread *taker, const Thread *giver, uint64_t key, uint64_t number) {
  EMIT(taker, 0, OPAQUE_WAIT, SITE(WAIT));
  TAKE(taker, until(taker, giver), key, number, AFTER_WAIT);
}

static Crew take_turns(uint64_t turns, uint64_t each_ns) {
  Crew crew = start(2);
  for (uint64_t turn = 1; turn <= turns; turn++) {
    EMIT(crew.threads[turn % 2], each_ns, HAND_OVER, KEY, turn);
    await(crew.threads[1 - turn % 2], crew.threads[turn % 2], KEY, turn);
  }
  return crew;
}

static void test_turns(void) {
  Crew crew = take_turns(10, 10 * MS);
  g_autoptr(ParspanReport) report = finish(&crew);
  assert_figures(report, 100 * MS, 100 * MS);
  g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_AS_SCHEDULED);
  assert_contains(report->verdict, "this run's hand-overs");
  g_assert_cmpfloat(report->forecast.most_speedup, <, 1.01);
  g_assert_null(report->next_command);
}

/* The taker's clock is behind, and the later hand-over is not one that it needed. */
static void test_numbers_decide(void) {
  Crew crew = start(2);
  EMIT(crew.threads[0], 30 * MS, HAND_OVER, KEY, 1);
  EMIT(crew.threads[0], 20 * MS, HAND_OVER, KEY, 2);
  TAKE(crew.threads[1], 1 * MS, KEY, 1, AT_ONCE);
  crew.threads[1]->now_ns += 40 * MS;
  g_autoptr(ParspanReport) report = finish(&crew);
  assert_figures(report, 91 * MS, 70 * MS);
}

/* A giver does not follow the earlier ones, though whoever takes over from it does. */
static void test_givers_stay_apart(void) {
  Crew crew = start(3);
  EMIT(crew.threads[0], 30 * MS, HAND_OVER, KEY, 1);
  EMIT(crew.threads[1], 5 * MS, HAND_OVER, KEY, 2);
  crew.threads[1]->now_ns += 40 * MS;
  await(crew.threads[2], crew.threads[0], KEY, 2);
  crew.threads[2]->now_ns += 20 * MS;
  g_autoptr(ParspanReport) report = finish(&crew);
  assert_figures(report, 95 * MS, 50 * MS);
}

static void test_barrier(void) {
  Crew crew = start(3);
  for (uint64_t round = 0; round < 3; round++) {
    for (guint i = 0; i < 3; i++)
      EMIT(crew.threads[i], (i == round ? 30 : 10) * MS, HAND_OVER, KEY, 3 * round + i + 1);
    for (guint i = 0; i < 3; i++)
      await(crew.threads[i], crew.threads[round], KEY, 3 * round + 3);
  }
  g_autoptr(ParspanReport) report = finish(&crew);
  assert_figures(report, 150 * MS, 90 * MS);
}

static void test_lost_hand_over(void) {
  Crew crew = start(2);
  EMIT(crew.threads[0], 10 * MS, HAND_OVER, KEY, 1);
  await(crew.threads[1], crew.threads[0], KEY, 5);
  crew.threads[1]->now_ns += 20 * MS;
  g_autoptr(ParspanReport) report = finish(&crew);
  assert_figures(report, 30 * MS, 30 * MS);
  g_assert_true(report->complete);
  g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_LOWER_BOUND);
}

static ParspanBasis basis_after(uint8_t tag, uint64_t work_ns) {
  Crew crew = take_turns(4, 10 * MS);
  Thread *thread = crew.threads[0];
  EMIT(thread, 0, OPAQUE_WAIT, SITE(WAIT));
  if (tag == PARSPAN_EVENT_UNLOCK)
    EMIT(thread, 50 * MS, UNLOCK, 64);
  else
    TAKE(thread, 50 * MS, KEY, 4, UNEXPLAINED);
  thread->now_ns += work_ns;
  g_autoptr(ParspanReport) report = finish(&crew);
  assert_figures(report, 40 * MS + work_ns, 40 * MS + work_ns);
  return report->basis;
}

static void test_time_out(void) {
  g_assert_cmpint(basis_after(PARSPAN_EVENT_TAKE_OVER, 10 * US), ==, PARSPAN_BASIS_AS_SCHEDULED);
  g_assert_cmpint(basis_after(PARSPAN_EVENT_TAKE_OVER, 10 * MS), ==, PARSPAN_BASIS_LOWER_BOUND);
}

static void test_cancellation(void) {
  g_assert_cmpint(basis_after(PARSPAN_EVENT_UNLOCK, 10 * US), ==, PARSPAN_BASIS_AS_SCHEDULED);
  g_assert_cmpint(basis_after(PARSPAN_EVENT_UNLOCK, 10 * MS), ==, PARSPAN_BASIS_LOWER_BOUND);
}

/* The main thread makes 80 jobs of 10 ms, which the threads take in turn. */
static ParspanReport *run_pool(guint count, uint64_t making_ns) {
  Crew crew = start(count);
  for (uint64_t job = 1; job <= 80; job++) {
    EMIT(crew.script->main, making_ns, HAND_OVER, KEY, job);
    await(crew.threads[job % count], crew.script->main, KEY, job);
    crew.threads[job % count]->now_ns += 10 * MS;
  }
  return finish(&crew);
}

static void test_busy_pool(void) {
  for (guint count = 1; count <= 2; count++) {
    g_autoptr(ParspanReport) report = run_pool(count, 0);
    assert_figures(report, 800 * MS, 800 * MS / count);
    g_assert_cmpfloat_with_epsilon(report->forecast.speedup, count, 0.01);
    g_assert_cmpfloat(report->forecast.most_speedup, >, 60);
    assert_contains(report->verdict, "may gain more if it can be told to start more");
    g_assert_null(strstr(report->verdict, "worth having"));
  }
}

static void test_starved_pool(void) {
  g_autoptr(ParspanReport) report = run_pool(8, 10 * MS);
  assert_figures(report, 1600 * MS, 810 * MS);
  g_assert_cmpfloat(report->forecast.most_speedup, <, 2.3);
  g_assert_null(strstr(report->verdict, "start more"));
}

/* It is the slower of the two, so the path never leaves it. */
static void test_main_thread_in_pool(void) {
  Crew crew = start(1);
  EMIT(crew.threads[0], 90 * MS, HAND_OVER, KEY, 1);
  TAKE(crew.script->main, 100 * MS, KEY, 1, AT_ONCE);
  g_autoptr(ParspanReport) report = finish(&crew);
  assert_figures(report, 190 * MS, 100 * MS);
  g_assert_cmpfloat_with_epsilon(report->forecast.most_speedup, 19, 0.01);
}

/* The first thread works beside the main one for 100 ms, and the others only sleep. */
static ParspanReport *run_with_sleepers(guint count, uint64_t sleep_ns) {
  Crew crew = start(1 + count);
  crew.threads[0]->now_ns += 100 * MS;
  crew.script->main->now_ns += 100 * MS;
  for (guint i = 1; i <= count; i++) {
    thread_clock(crew.threads[i], 0, sleep_ns, 0);
    EMIT(crew.threads[i], sleep_ns, TICK);
  }
  return finish(&crew);
}

static void test_sleepers(void) {
  g_autoptr(ParspanReport) stopped = run_with_sleepers(1, 105 * MS);
  g_assert_cmpuint(stopped->outcome->blocked_span_ns, ==, 100 * MS);
  g_assert_cmpint(stopped->basis, ==, PARSPAN_BASIS_LOWER_BOUND);
  g_assert_true(report_warns(stopped, "ended as it was joined"));
  g_autoptr(ParspanReport) awaited = run_with_sleepers(2, 150 * MS);
  g_assert_cmpuint(awaited->outcome->blocked_span_ns, ==, 150 * MS);
  g_assert_false(report_warns(awaited, "ended as it was joined"));
}

/* Tasks that all signal one consumer take its mutex, and must not follow each other for that. */
static void test_tasks_that_only_give(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 0, team, 2);
  for (uint64_t task = 0; task < 4; task++) {
    EMIT(team[0], 0, SPAWN, SITE(TASK));
    EMIT(team[0], 0, BEGIN_LAST);
    TAKE(team[0], 0, KEY, task, PERHAPS);
    EMIT(team[0], 10 * MS, HAND_OVER, KEY, task + 1);
    EMIT(team[0], 0, END);
  }
  script_join(team, 2);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 40 * MS, 10 * MS);
  g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_EXACT);
}

/* Nobody takes what is given at the other key. */
static void test_folding(void) {
  Crew crew = take_turns(5000, 10 * US);
  for (uint64_t number = 1; number <= 20000; number++)
    EMIT(crew.threads[0], 1 * US, HAND_OVER, OTHER_KEY, number);
  join(&crew);
  g_autoptr(Script) script = crew.script;
  g_autoptr(ParspanPart) part = script_part(script);
  g_autoptr(ParspanSites) sites = parspan_sites_new(part);
  ParspanBuilder *builder = parspan_builder_new(part, sites, (ParspanPhase){0}, NULL);
  for (guint i = 0; i < part->chunks->len; i++)
    parspan_builder_add_chunk(builder, &g_array_index(part->chunks, ParspanChunk, i));
  while (parspan_builder_advance(builder, 701))
    parspan_builder_fold(builder, 2);
  g_autoptr(ParspanGraph) graph = parspan_builder_finish(builder);
  g_assert_cmpuint(graph->strands.count, <, 4000);
  g_autoptr(ParspanFold) fold = parspan_fold_new(graph, false, (uint32_t[2]){0});
  g_assert_cmpuint(parspan_fold_finish_ns(fold, graph->totals.final_strand, false), ==, 70 * MS);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/hand-overs/turns", test_turns);
  g_test_add_func("/hand-overs/numbers-decide", test_numbers_decide);
  g_test_add_func("/hand-overs/givers-stay-apart", test_givers_stay_apart);
  g_test_add_func("/hand-overs/barrier", test_barrier);
  g_test_add_func("/hand-overs/lost", test_lost_hand_over);
  g_test_add_func("/hand-overs/time-out", test_time_out);
  g_test_add_func("/hand-overs/cancellation", test_cancellation);
  g_test_add_func("/hand-overs/tasks-that-only-give", test_tasks_that_only_give);
  g_test_add_func("/hand-overs/folding", test_folding);
  g_test_add_func("/pool/sleepers", test_sleepers);
  g_test_add_func("/pool/busy", test_busy_pool);
  g_test_add_func("/pool/starved", test_starved_pool);
  g_test_add_func("/pool/main-thread", test_main_thread_in_pool);
  return g_test_run();
}
