/* Reports and comparisons of jobs, on synthetic profiles. */
#include "files.h"
#include "script.h"

#include "profiles/document.h"
#include "profiles/job.h"
#include "profiles/reader.h"
#include "verbs/diff/diff.h"

#include <string.h>

static struct {
  guint built;
  guint live;
  guint most_live;
} graphs;

// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(parspan_run_new) __real_parspan_run_new, __wrap_parspan_run_new;
__typeof__(parspan_run_free) __real_parspan_run_free, __wrap_parspan_run_free;

ParspanRun *__wrap_parspan_run_new(ParspanPart *part, ParspanPhase phase, GError **error) {
  graphs.built++;
  graphs.live++;
  graphs.most_live = MAX(graphs.most_live, graphs.live);
  return __real_parspan_run_new(part, phase, error);
}

void __wrap_parspan_run_free(ParspanRun *run) {
  graphs.live--;
  __real_parspan_run_free(run);
}
// NOLINTEND(bugprone-reserved-identifier)

static RankScript usual(uint32_t rank, uint32_t size) {
  return (RankScript){rank, size, 10, 10 * MS, 1 * MS};
}

static void write_job(const char *folder, uint32_t size) {
  for (uint32_t rank = 0; rank < size; rank++)
    rank_write(folder, usual(rank, size));
}

static ParspanReport *read_job(const char *folder, ParspanRequest request) {
  g_autoptr(GError) error = NULL;
  ParspanReport *report = parspan_report_profile(folder, &request, &error);
  g_assert_no_error(error);
  return parspan_report_judge(report);
}

static void test_thousand_ranks(void) {
  guint visits[1000] = {0};
  write_job("job", 1000);
  rank_write("job", (RankScript){417, 1000, 10, 20 * MS, 1 * MS});
  graphs = (__typeof__(graphs)){0};
  g_autoptr(ParspanReader) reader = parspan_reader_new("job", &(ParspanRequest){0});
  for (const ParspanReport *process; (process = parspan_reader_next_process(reader));)
    visits[process->part->job.rank]++;
  g_autoptr(ParspanReport) report = parspan_report_judge(parspan_reader_finish(reader, NULL));
  g_assert_cmpuint(graphs.most_live, ==, 1);
  g_assert_cmpuint(graphs.built, ==, 1001);
  for (size_t i = 0; i < G_N_ELEMENTS(visits); i++)
    g_assert_cmpuint(visits[i], ==, 1);
  g_assert_cmpuint(report->part->job.rank, ==, 417);
  g_assert_cmpstr(report->part->job.host, ==, "node4");
  g_assert_cmpuint(report->part->job.birth_real_ns, ==, 1234);
  g_assert_cmpuint(report->job->n_hosts, ==, 10);
  g_assert_true(report->complete);
  assert_contains(report->verdict, "Rank 417 has 2.00 times the median rank's work");
  assert_contains(report->verdict, "span is per rank");
  g_autoptr(ParspanDocument) document = parspan_report_document(report, false);
  g_autofree char *text = parspan_document_to_text(document, false, false);
  g_assert_cmpuint(strlen(text), <, 3000);
}

static void test_one_process_is_read_once(void) {
  rank_write("job", usual(0, 0));
  graphs = (__typeof__(graphs)){0};
  g_autoptr(ParspanReport) report = read_job("job", (ParspanRequest){0});
  g_assert_cmpuint(graphs.built, ==, 1);
  g_assert_null(report->job);
}

static void test_lost_ranks(void) {
  for (uint32_t rank = 1; rank < 40; rank += 2)
    rank_write("job", usual(rank, 50));
  rank_write("job", (RankScript){3, 50, 2, 10 * MS, 1 * MS, .dies = true});
  g_autoptr(ParspanReport) report = read_job("job", (ParspanRequest){0});
  g_assert_false(report->complete);
  g_assert_cmpuint(report->processes->len, ==, 20);
  g_assert_true(report_warns(report, "lacks ranks 0, 2, 4, 6, 8, 10 and 24 more of 50"));
  g_assert_true(report_warns(report, "rank 3 died"));
  g_assert_cmpuint(report->job->with[PARSPAN_RANK_LIGHT]->len, ==, 0);
  assert_contains(report->verdict, "incomplete");
}

static void test_chosen_rank(void) {
  write_job("job", 3);
  g_autoptr(ParspanReport) report = read_job("job", (ParspanRequest){.has_rank = true, .rank = 1});
  g_assert_cmpuint(report->part->job.rank, ==, 1);
  g_autoptr(GError) error = NULL;
  g_assert_null(
      parspan_report_profile("job", &(ParspanRequest){.has_rank = true, .rank = 3}, &error));
  assert_contains(error->message, "no figures for rank 3");
}

static char *verdict_with(uint64_t top_wait_ns, uint64_t other_wait_ns) {
  rank_write("job", (RankScript){0, 2, 2000, 1 * MS + 1, top_wait_ns});
  rank_write("job", (RankScript){1, 2, 2000, 1 * MS, other_wait_ns});
  g_autoptr(ParspanReport) report = read_job("job", (ParspanRequest){0});
  g_assert_cmpint(report_warns(report, "No MPI call of rank 0"), ==, !top_wait_ns);
  return g_strdup(report->verdict);
}

static void test_waiting_is_not_healthy(void) {
  g_autofree char *fine = verdict_with(1 * MS, 1 * MS);
  g_autofree char *waits = verdict_with(5000 * MS, 1 * MS);
  g_autofree char *other_waits = verdict_with(1 * MS, 5000 * MS);
  g_autofree char *unseen = verdict_with(0, 1 * MS);
  g_assert_null(strstr(fine, "MPI"));
  assert_contains(waits, "waits in MPI for 83% of its time");
  assert_contains(other_waits, "time of rank 1 goes to waiting in MPI");
  assert_contains(unseen, "may gain much less: any waiting in MPI");
}

static void test_wait_is_nothing_else(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  EMIT(script->main, 0, SPAWN, SITE(TASK));
  EMIT(script->main, 0, BEGIN_LAST);
  for (int poll = 0; poll < 10; poll++) {
    EMIT(script->main, poll % 5 ? 100 : 1 * MS, OPAQUE_WAIT, SITE(MPI));
    EMIT(script->main, 10 * MS, RESUME);
  }
  EMIT(script->main, 100, END);
  EMIT(script->main, 0, JOIN_CHILDREN);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 2 * MS + 100, 2 * MS + 100);
  g_assert_cmpuint(report_row(report, SITE(MPI))->facts.wait_ns, ==, 100 * MS + 800);
  g_assert_cmpuint(report->mpi_wait_ns, ==, 100 * MS + 800);
  g_assert_cmpuint(report->totals.overhead_ns + report->totals.idle_ns, ==, 0);
  g_assert_cmpuint(report->outcome->locks->len, ==, 0);
  g_assert_cmpint(report->basis, ==, PARSPAN_BASIS_EXACT);
}

static ParspanDiff *gate_work(const char *base, const char *new, GError **error) {
  g_autoptr(ParspanDiff) diff = parspan_diff_new();
  g_array_append_vals(diff->gates, &(ParspanGate){PARSPAN_METRIC_WORK, 0.1}, 1);
  for (int side = 0; side < 2; side++) {
    ParspanMeasure *measure = parspan_measure_new(side ? new : base);
    g_autoptr(ParspanReader) reader = parspan_reader_new(measure->profile, &(ParspanRequest){0});
    for (const ParspanReport *run; (run = parspan_reader_next_run(reader));)
      parspan_measure_add_run(measure, run);
    measure->report = parspan_report_judge(parspan_reader_finish(reader, NULL));
    g_assert_true(parspan_diff_add(diff, measure, NULL));
  }
  return parspan_diff_finish(diff, error) ? g_steal_pointer(&diff) : NULL;
}

/* The rank that grows stays lighter than the busiest, and adds little to the sum. */
static void test_gate_holds_each_rank(void) {
  write_job("base", 30);
  write_job("new", 30);
  rank_write("base", (RankScript){7, 30, 10, 5 * MS, 1 * MS});
  g_autoptr(ParspanDiff) same = gate_work("base", "base", NULL);
  g_assert_false(g_array_index(same->gates, ParspanGate, 0).has_failed);
  g_autoptr(ParspanDiff) diff = gate_work("base", "new", NULL);
  const ParspanGate *gate = &g_array_index(diff->gates, ParspanGate, 0);
  g_assert_true(gate->has_failed);
  g_assert_cmpuint(gate->rank->rank, ==, 7);
  assert_contains(diff->verdict, "The work of rank 7 grew by 50.0 ms");
  g_autoptr(ParspanDocument) document = parspan_diff_document(diff);
  g_autofree char *text = parspan_document_to_text(document, false, false);
  assert_contains(text, "and 22 more");
}

static void test_gate_refuses_unlike_jobs(void) {
  write_job("two", 2);
  write_job("three", 3);
  rank_write("cut", usual(0, 2));
  g_autoptr(GError) error = NULL;
  g_assert_null(gate_work("two", "three", &error));
  assert_contains(error->message, "another number of ranks");
  g_clear_error(&error);
  g_assert_null(gate_work("two", "cut", &error));
  assert_contains(error->message, "incomplete");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add_test_with_folder("/ranks/thousand", test_thousand_ranks);
  add_test_with_folder("/ranks/one-process-is-read-once", test_one_process_is_read_once);
  add_test_with_folder("/ranks/lost", test_lost_ranks);
  add_test_with_folder("/ranks/chosen", test_chosen_rank);
  add_test_with_folder("/ranks/waiting-is-not-healthy", test_waiting_is_not_healthy);
  g_test_add_func("/ranks/wait-is-nothing-else", test_wait_is_nothing_else);
  add_test_with_folder("/ranks/gate-holds-each", test_gate_holds_each_rank);
  add_test_with_folder("/ranks/gate-refuses-unlike-jobs", test_gate_refuses_unlike_jobs);
  return g_test_run();
}
