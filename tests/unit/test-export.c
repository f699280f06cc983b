/* The trace, the stacks and the graph of small runs whose every figure is known. */
#include "files.h"
#include "script.h"

#include "profiles/reader.h"
#include "render/json.h"
#include "verbs/export/folded.h"
#include "verbs/export/outline.h"
#include "verbs/export/trace.h"

#define REGION 1
#define STOLEN 100
#define PLENTY 1000

/* 10 ms of serial code, and a region whose first thread spawns a task after 5 ms. The second
 * steals that, which takes 30 ms, while the first runs one of 7 ms. Then 3 ms of serial code. */
static Script *stolen_task(const char *file) {
  Script *script = script_new(PARSPAN_CLOCK_CPU);
  script_add_region(script, REGION, "own");
  script_add_site(script, STOLEN, PARSPAN_SITE_TASK, file, 100);
  Thread *team[2];
  script_fork(script, 10 * MS, team, 2);
  uint64_t id = EMIT(team[0], 5 * MS, SPAWN, STOLEN);
  EMIT(team[0], 0, BEGIN_REGION, REGION);
  thread_run_task(team[0], 7 * MS, "inner@a.c:1");
  EMIT(team[0], 0, END_REGION, REGION);
  EMIT(team[1], 0, WAIT);
  EMIT(team[1], 6 * MS, BEGIN, id);
  thread_run(team[1], 20 * MS, "outer@a.c:2 > inner@a.c:1");
  thread_run(team[1], 10 * MS, "outer@a.c:2");
  EMIT(team[1], 0, END);
  script_join(team, 2);
  EMIT(script->main, 3 * MS, TICK);
  return script;
}

static ParspanReport *report_stolen(const char *file, ParspanRequest request) {
  g_autoptr(Script) script = stolen_task(file);
  request.watches = request.times = true;
  return parspan_report_judge(script_report_part(script_part(script), &request, NULL));
}

/* A line for each of a track's slices, in milliseconds. */
static void assert_track(const ParspanTimeline *timeline, uint32_t track, const char *expected) {
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint i = 0; i < timeline->slices->len; i++) {
    const ParspanSlice *slice = &g_array_index(timeline->slices, ParspanSlice, i);
    if (slice->track == track)
      g_string_append_printf(text, "%g-%g %s\n", (double)slice->start_ns / MS,
                             (double)slice->end_ns / MS,
                             (const char *)timeline->titles->pdata[slice->site]);
  }
  g_assert_cmpstr(text->str, ==, expected);
}

static void assert_sums(const ParspanTimeline *timeline, uint64_t work_ns, uint64_t span_ns) {
  uint64_t busy_ns = 0;
  uint64_t critical_ns = 0;
  for (guint i = 0; i < timeline->slices->len; i++) {
    const ParspanSlice *slice = &g_array_index(timeline->slices, ParspanSlice, i);
    busy_ns += slice->track ? slice->busy_ns : 0;
    critical_ns += slice->critical_ns;
  }
  g_assert_cmpuint(busy_ns, ==, work_ns);
  g_assert_cmpuint(critical_ns, ==, span_ns);
}

static void test_slices(void) {
  g_autoptr(ParspanReport) report = report_stolen("a.c", (ParspanRequest){0});
  g_autoptr(ParspanTimeline) timeline = parspan_timeline_new(report, PLENTY);
  assert_track(timeline, 0,
               "0-10 serial code before program.c:2\n10-15 region at program.c:2\n"
               "16-46 task at a.c:100\n46-49 serial code at the end\n");
  assert_track(timeline, 1,
               "0-10 serial code before program.c:2\n10-15 region at program.c:2\n"
               "15-22 task at program.c:3\n46-49 serial code at the end\n");
  assert_track(timeline, 2, "16-46 task at a.c:100\n");
  assert_sums(timeline, 55 * MS, 48 * MS);
  g_assert_cmpuint(timeline->grain_ns, ==, 0);
}

static guint count_arrows(const ParspanTimeline *timeline, uint64_t from_ms, uint64_t to_ms) {
  guint count = 0;
  for (guint i = 0; i < timeline->arrows->len; i++) {
    const ParspanArrow *arrow = &g_array_index(timeline->arrows, ParspanArrow, i);
    count += arrow->from.end_ns == from_ms * MS && arrow->to.start_ns == to_ms * MS;
  }
  return count;
}

static void test_arrows(void) {
  g_autoptr(ParspanReport) report = report_stolen("a.c", (ParspanRequest){0});
  g_autoptr(ParspanTimeline) timeline = parspan_timeline_new(report, PLENTY);
  g_assert_cmpuint(count_arrows(timeline, 15, 16), ==, 1);
  g_assert_cmpuint(count_arrows(timeline, 46, 46), ==, 1);
  g_assert_cmpuint(timeline->arrows->len, ==, 2);
}

static void test_few_arrows(void) {
  g_autoptr(ParspanReport) report = report_stolen("a.c", (ParspanRequest){0});
  g_autoptr(ParspanTimeline) timeline = parspan_timeline_new(report, PLENTY);
  g_array_set_size(timeline->arrows, 0);
  parspan_timeline_add_arrows(timeline, report->run->graph, 1);
  g_assert_cmpuint(count_arrows(timeline, 15, 16), ==, 1);
  g_assert_cmpuint(timeline->arrows->len, ==, 1);
  g_assert_cmpuint(timeline->n_lost_arrows, ==, 1);
}

static void test_phases(void) {
  g_autoptr(ParspanReport) middle =
      report_stolen("a.c", (ParspanRequest){.since_ns = 20 * MS, .until_ns = 40 * MS});
  g_autoptr(ParspanTimeline) clipped = parspan_timeline_new(middle, PLENTY);
  assert_track(clipped, 0, "20-40 task at a.c:100\n");
  assert_sums(clipped, 22 * MS, 20 * MS);
  g_autoptr(ParspanReport) own = report_stolen("a.c", (ParspanRequest){.region = "own"});
  g_autoptr(ParspanTimeline) region = parspan_timeline_new(own, PLENTY);
  assert_track(region, 0, "15-22 task at program.c:3\n");
  assert_sums(region, 7 * MS, 7 * MS);
}

static void test_paused_strand(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  EMIT(script->main, 4 * MS, MANAGE);
  EMIT(script->main, 1 * MS, RESUME);
  EMIT(script->main, 2 * MS, TICK);
  g_autoptr(ParspanReport) report = script_report_part(
      script_part(script), &(ParspanRequest){.watches = true, .times = true}, NULL);
  g_autoptr(ParspanTimeline) timeline = parspan_timeline_new(report, PLENTY);
  g_assert_cmpuint(timeline->slices->len, ==, 4);
  for (guint i = 0; i < timeline->slices->len; i++) {
    const ParspanSlice *slice = &g_array_index(timeline->slices, ParspanSlice, i);
    g_assert_cmpuint(slice->critical_ns, ==, slice->track ? 0 : slice->busy_ns);
  }
}

static void test_merging_keeps_sums_and_long_slices(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[1];
  script_fork(script, 0, team, 1);
  for (guint i = 0; i <= 10000; i++)
    thread_run_task(team[0], i == 5000 ? 50 * MS : 10 * US, NULL);
  script_join(team, 1);
  g_autoptr(ParspanReport) report = script_report_part(
      script_part(script), &(ParspanRequest){.watches = true, .times = true}, NULL);
  g_autoptr(ParspanTimeline) timeline = parspan_timeline_new(report, 100);
  g_assert_cmpuint(timeline->grain_ns, ==, 2048 * US);
  g_assert_cmpuint(timeline->slices->len, ==, 25 + 1 + 25 + 1); /* up to 204 tasks in each */
  assert_track(timeline, 0, "50-100 task at program.c:3\n");
  assert_sums(timeline, 150 * MS, 50 * MS);
}

static ParspanTrace *trace_job(ParspanRequest *request) {
  ParspanTrace *trace = parspan_trace_new(request, PLENTY);
  g_autoptr(ParspanReader) reader = parspan_reader_new("job", request);
  for (const ParspanReport *process; (process = parspan_reader_next_process(reader));)
    parspan_trace_add(trace, process);
  return trace;
}

static void test_ranks(void) {
  for (uint32_t rank = 0; rank < 3; rank++)
    rank_write("job", (RankScript){rank, 3, 40 - 10 * rank, MS});
  ParspanRequest all = {0};
  g_autoptr(ParspanTrace) whole = trace_job(&all);
  g_assert_cmpuint(whole->timelines->len, ==, 3);
  for (uint32_t rank = 0; rank < 3; rank++)
    assert_sums(whole->timelines->pdata[rank], (40 - 10 * rank) * MS, MS);
  ParspanRequest second = {.has_rank = true, .rank = 1};
  g_autoptr(ParspanTrace) one = trace_job(&second);
  g_assert_cmpuint(one->timelines->len, ==, 1);
  assert_sums(one->timelines->pdata[0], 30 * MS, MS);
}

static void test_perfetto(void) {
  ParspanRequest request = {0};
  g_autoptr(ParspanTrace) trace = parspan_trace_new(&request, PLENTY);
  g_autoptr(ParspanReport) report = report_stolen("\"\\\n\xff.c", request);
  parspan_trace_add(trace, report);
  g_autofree char *text = parspan_trace_to_perfetto(trace, trace->warnings);
  g_autoptr(JsonNode) parsed = json_from_string(text, NULL);
  g_assert_nonnull(parsed);
  assert_contains(text, "\"tid\":1,\"cat\":\"critical\",\"name\":\"task at \\\"\\\\?\uFFFD.c:100\","
                        "\"ts\":16000.000,\"dur\":29999.999,"
                        "\"args\":{\"busy_ns\":30000000,\"critical_ns\":30000000}}");
  assert_contains(text, "{\"ph\":\"f\",\"pid\":1,\"tid\":3,\"cat\":\"code\",\"name\":\"edge\","
                        "\"bp\":\"e\",\"id\":1,\"ts\":16000.002}");
}

static char *fold(const char *file, uint32_t limit, bool by_critical_path) {
  g_autoptr(ParspanReport) report = report_stolen(file, (ParspanRequest){0});
  g_autoptr(ParspanFlame) flame = parspan_flame_new(report, limit);
  return parspan_flame_to_folded(flame, by_critical_path);
}

static void test_stacks(void) {
  g_autofree char *work = fold("a.c", PLENTY, false);
  g_assert_cmpstr(work, ==,
                  "program;region at program.c:2 5000000\n"
                  "program;region at program.c:2;task at a.c:100;outer 10000000\n"
                  "program;region at program.c:2;task at a.c:100;outer;inner 20000000\n"
                  "program;region at program.c:2;task at program.c:3;inner 7000000\n"
                  "program;serial code at the end 3000000\n"
                  "program;serial code before program.c:2 10000000\n");
  g_autofree char *span = fold("a.c", PLENTY, true);
  g_assert_cmpstr(span, ==,
                  "program;region at program.c:2 5000000\n"
                  "program;region at program.c:2;task at a.c:100;outer 10000000\n"
                  "program;region at program.c:2;task at a.c:100;outer;inner 20000000\n"
                  "program;serial code at the end 3000000\n"
                  "program;serial code before program.c:2 10000000\n");
}

static void test_few_stacks(void) {
  g_autofree char *work = fold("a;b\n 1.c", 3, false);
  g_assert_cmpstr(work, ==,
                  "program 13000000\n"
                  "program;region at program.c:2 12000000\n"
                  "program;region at program.c:2;task at a:b? 1.c:100 30000000\n");
}

static char *draw(const char *file, ParspanRequest request, uint32_t limit) {
  g_autoptr(ParspanReport) report = report_stolen(file, request);
  g_autofree ParspanOutline *outline = parspan_outline_new(report, limit);
  return parspan_outline_to_dot(outline);
}

static void test_graph(void) {
  g_autofree char *text = draw("\"\\N&lt;.c", (ParspanRequest){0}, PLENTY);
  assert_contains(text, "Work 55.0 ms, span 48.0 ms, parallelism 1.15 (as-scheduled)");
  assert_contains(text, "n2 [label=\"task at \\\"\\\\N&amp;lt;.c:100\\n");
  assert_contains(text, "30.0 ms of work (55%) in 1 instance\\n30.0 ms on the critical path (62%)");
  assert_contains(text, "7.00 ms of work (13%) in 1 instance\\n\"];");
  assert_contains(text, "Left out: 2 rare or implied arrows.");
}

/* The second thread's start leads to the end too, but so does a way through the tasks. */
static void test_links(void) {
  g_autoptr(ParspanReport) report = report_stolen("a.c", (ParspanRequest){0});
  g_autofree ParspanOutline *outline = parspan_outline_new(report, PLENTY);
  enum {
    START,
    END,
    STOLEN_TASK,
    BEFORE,
    OWN_TASK,
    TEAM,
    AFTER,
    N_BOXES
  };
  const ParspanLink critical = {1, 1, true};
  const ParspanLink plain = {1, 0, true};
  const ParspanLink expected[N_BOXES][N_BOXES] = {
      [START][BEFORE] = critical, [BEFORE][TEAM] = critical,       [TEAM][STOLEN_TASK] = critical,
      [TEAM][OWN_TASK] = plain,   [STOLEN_TASK][AFTER] = critical, [OWN_TASK][AFTER] = plain,
      [AFTER][END] = critical};
  g_assert_cmpuint(outline->n_boxes, ==, N_BOXES);
  for (guint i = 0; i < N_BOXES * N_BOXES; i++) {
    const ParspanLink *link = &outline->links[i / N_BOXES][i % N_BOXES];
    g_assert_cmpint(link->is_shown, ==, expected[i / N_BOXES][i % N_BOXES].is_shown);
    g_assert_cmpuint(link->critical_count, ==, expected[i / N_BOXES][i % N_BOXES].critical_count);
  }
}

static void test_small_graph(void) {
  g_autofree char *text = draw("a.c", (ParspanRequest){.since_ns = 5 * MS}, 1);
  assert_contains(text, "Only from 5.00 ms to the end");
  assert_contains(text, "Left out: 4 sites with 40% of the work and 30% of the span.");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/export/slices", test_slices);
  g_test_add_func("/export/arrows", test_arrows);
  g_test_add_func("/export/few-arrows", test_few_arrows);
  g_test_add_func("/export/phases", test_phases);
  g_test_add_func("/export/paused-strand", test_paused_strand);
  g_test_add_func("/export/merging", test_merging_keeps_sums_and_long_slices);
  add_test_with_folder("/export/ranks", test_ranks);
  g_test_add_func("/export/perfetto", test_perfetto);
  g_test_add_func("/export/stacks", test_stacks);
  g_test_add_func("/export/few-stacks", test_few_stacks);
  g_test_add_func("/export/graph", test_graph);
  g_test_add_func("/export/links", test_links);
  g_test_add_func("/export/small-graph", test_small_graph);
  return g_test_run();
}
