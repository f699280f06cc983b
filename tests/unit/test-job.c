/* A job's span, path and forecast across its ranks, on synthetic profiles. */
#include "files.h"
#include "script.h"

#include "profiles/order.h"
#include "profiles/reader.h"
#include "verbs/diff/diff.h"

#include <string.h>

#define MOST_RANKS 5
#define TAGS 2

typedef struct {
  uint32_t size;
  Script *scripts[MOST_RANKS];
  Thread *mains[MOST_RANKS];
} Job;

static Job job_new(uint32_t size) {
  Job job = {.size = size};
  for (uint32_t rank = 0; rank < size; rank++) {
    job.scripts[rank] = script_new_member(rank, size);
    job.scripts[rank]->grant.allowed_cpus = 1;
    job.mains[rank] = job.scripts[rank]->main;
  }
  return job;
}

static void compute(Thread *thread, uint64_t ns) {
  thread_run_task(thread, ns, NULL);
  EMIT(thread, 0, JOIN_CHILDREN);
}

static void job_write(Job *job, const char *folder) {
  for (uint32_t rank = 0; rank < job->size; rank++)
    if (job->scripts[rank])
      script_write_rank(job->scripts[rank], folder, rank);
}

static ParspanReport *read_job(const char *folder, ParspanRequest request) {
  g_autoptr(GError) error = NULL;
  ParspanReport *report = parspan_report_profile(folder, &request, &error);
  g_assert_no_error(error);
  return parspan_report_judge(report);
}

static ParspanReport *job_report(Job *job) {
  job_write(job, "job");
  return read_job("job", (ParspanRequest){0});
}

static uint64_t sum_path(const ParspanJobOrder *order, int rank) {
  uint64_t ns = 0;
  for (guint i = 0; i < order->rows->len; i++) {
    const ParspanJobPathRow *row = &g_array_index(order->rows, ParspanJobPathRow, i);
    ns += rank < 0 || row->rank == (uint32_t)rank ? row->critical_ns : 0;
  }
  return ns;
}

/* When each rank would get to where it is, on unlimited cores. */
typedef struct {
  Job job;
  GRand *random;
  uint64_t now_ns[MOST_RANKS];
  uint64_t tasks_end_ns[MOST_RANKS];
  uint32_t posted[MOST_RANKS];
  GQueue letters[MOST_RANKS][MOST_RANKS][TAGS];
  uint64_t messages;
} Oracle;

static uint32_t pick(Oracle *oracle, uint32_t count) {
  return (uint32_t)g_rand_int_range(oracle->random, 0, (gint32)count);
}

static void receive(Oracle *oracle, uint32_t from, uint32_t to, uint32_t tag) {
  uint64_t sent_ns = GPOINTER_TO_SIZE(g_queue_pop_head(&oracle->letters[from][to][tag]));
  thread_receive(oracle->job.mains[to], pick(oracle, 1000) * US, from, tag, oracle->posted[to]++);
  oracle->now_ns[to] = MAX(oracle->now_ns[to], sent_ns);
  oracle->messages++;
}

static void meet(Oracle *oracle, uint64_t key) {
  uint64_t latest_ns = 0;
  for (uint32_t rank = 0; rank < oracle->job.size; rank++)
    latest_ns = MAX(latest_ns, oracle->now_ns[rank]);
  for (uint32_t rank = 0; rank < oracle->job.size; rank++) {
    thread_meet(oracle->job.mains[rank], pick(oracle, 1000) * US, key, oracle->job.size);
    oracle->now_ns[rank] = latest_ns;
  }
}

static void join(Oracle *oracle, uint32_t rank) {
  EMIT(oracle->job.mains[rank], 0, JOIN_CHILDREN);
  oracle->now_ns[rank] = MAX(oracle->now_ns[rank], oracle->tasks_end_ns[rank]);
}

/* Tasks stay open across calls, so that paths from several calls meet within a rank. */
static void take_step(Oracle *oracle, uint32_t step) {
  uint32_t rank = pick(oracle, oracle->job.size);
  uint32_t peer = pick(oracle, oracle->job.size);
  uint32_t tag = pick(oracle, TAGS);
  uint32_t choice = pick(oracle, 20);
  uint64_t ns = (1 + pick(oracle, 50)) * US;
  Thread *thread = oracle->job.mains[rank];
  if (choice < 4) {
    EMIT(thread, ns, SPAWN, SITE(TASK));
    EMIT(thread, 0, BEGIN_LAST);
    EMIT(thread, 2 * ns, END);
    oracle->now_ns[rank] += ns;
    oracle->tasks_end_ns[rank] = MAX(oracle->tasks_end_ns[rank], oracle->now_ns[rank] + 2 * ns);
  } else if (choice < 6) {
    join(oracle, rank);
  } else if (choice < 7) {
    meet(oracle, step);
  } else if (g_queue_is_empty(&oracle->letters[peer][rank][tag]) || choice < 10) {
    thread_send(thread, peer, tag);
    g_queue_push_tail(&oracle->letters[rank][peer][tag], GSIZE_TO_POINTER(oracle->now_ns[rank]));
  } else {
    receive(oracle, peer, rank, tag);
  }
}

static uint64_t finish(Oracle *oracle) {
  uint64_t span_ns = 0;
  for (uint32_t to = 0; to < oracle->job.size; to++) {
    for (uint32_t i = 0; i < oracle->job.size * TAGS; i++)
      while (!g_queue_is_empty(&oracle->letters[i / TAGS][to][i % TAGS]))
        receive(oracle, i / TAGS, to, i % TAGS);
    join(oracle, to);
    span_ns = MAX(span_ns, oracle->now_ns[to]);
  }
  return span_ns;
}

static void test_random_jobs(void) {
  for (uint32_t seed = 0; seed < 60; seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autofree char *folder = g_strdup_printf("job-%u", seed);
    Oracle oracle = {.job = job_new(2 + seed % (MOST_RANKS - 1)), .random = random};
    for (uint32_t step = 1; step <= 150; step++)
      take_step(&oracle, step);
    uint64_t span_ns = finish(&oracle);
    job_write(&oracle.job, folder);
    g_autoptr(ParspanReport) report = read_job(folder, (ParspanRequest){.watches = seed % 2});
    const ParspanJobOrder *order = parspan_report_order(report);
    g_assert_cmpstr(order->gap, ==, NULL);
    g_assert_cmpuint(order->graph->n_messages, ==, oracle.messages);
    g_assert_cmpuint(order->span_ns, ==, span_ns);
    g_assert_cmpuint(sum_path(order, -1), ==, span_ns);
  }
}

/* The receive that was posted first gets the first message, whichever ends first. */
static void test_posting_order(void) {
  Job job = job_new(2);
  thread_send(job.mains[0], 1, 7);
  compute(job.mains[0], 8 * MS);
  thread_send(job.mains[0], 1, 7);
  thread_receive(job.mains[1], 0, 0, 7, 1);
  compute(job.mains[1], 4 * MS);
  thread_receive(job.mains[1], 0, 0, 7, 0);
  g_autoptr(ParspanReport) report = job_report(&job);
  g_assert_cmpuint(report->job->order->span_ns, ==, 12 * MS);
  g_assert_cmpuint(sum_path(report->job->order, 1), ==, 4 * MS);
  assert_contains(report->verdict, "67% of its critical path is on rank 0");
}

/* In each of four steps, one rank has 8 ms and the others 2 ms. */
static Job uneven_job(bool rotates) {
  Job job = job_new(4);
  for (uint32_t step = 0; step < 4; step++) {
    for (uint32_t rank = 0; rank < 4; rank++) {
      bool is_late = rank == (rotates ? step : 2);
      compute(job.mains[rank], is_late ? 8 * MS : 2 * MS);
      thread_meet(job.mains[rank], is_late ? 0 : 6 * MS, step, 4);
    }
  }
  return job;
}

static ParspanDiagnosis *diagnose(ParspanReport **report) {
  ParspanDiagnosis *diagnosis = parspan_diagnosis_new(64);
  g_autoptr(ParspanReader) reader = parspan_reader_new("job", &(ParspanRequest){.watches = true});
  for (const ParspanReport *process; (process = parspan_reader_next_process(reader));)
    parspan_diagnosis_add(diagnosis, process);
  *report = parspan_report_judge(parspan_reader_finish(reader, NULL));
  parspan_diagnosis_finish(diagnosis, *report, NULL);
  return diagnosis;
}

/* The ranks' totals do not show an imbalance that moves from rank to rank. */
static void test_late_rank_is_blamed(void) {
  for (int rotates = 0; rotates < 2; rotates++) {
    Job job = uneven_job(rotates);
    job_write(&job, "job");
    g_autoptr(ParspanReport) report = NULL;
    g_autoptr(ParspanDiagnosis) diagnosis = diagnose(&report);
    const ParspanProblem *top = diagnosis->problems->pdata[0];
    g_assert_cmpstr(top->kind->name, ==, "imbalance-across-ranks");
    g_assert_cmpfloat_with_epsilon(top->lost_ns, 6 * MS * 3 * 4, 1);
    g_assert_cmpfloat_with_epsilon(top->gain, 8 / 3.5, 0.01);
    g_assert_true(rotates || top->rank == 2);
    assert_contains(top->command, "--balance all");
    for (guint i = 1; i < diagnosis->problems->len; i++)
      g_assert_cmpstr(((ParspanProblem *)diagnosis->problems->pdata[i])->kind->name, !=,
                      "wait-in-mpi");
  }
}

static Job relay_job(void) {
  Job job = job_new(2);
  for (uint32_t step = 0; step < 4; step++) {
    compute(job.mains[step % 2], 4 * MS);
    thread_send(job.mains[step % 2], !(step % 2), 0);
    thread_receive(job.mains[!(step % 2)], 4 * MS, step % 2, 0, step / 2);
  }
  return job;
}

static void test_taking_turns_is_no_imbalance(void) {
  Job job = relay_job();
  job_write(&job, "job");
  g_autoptr(ParspanReport) report = NULL;
  g_autoptr(ParspanDiagnosis) diagnosis = diagnose(&report);
  g_assert_cmpuint(report->job->order->span_ns, ==, 16 * MS);
  g_assert_cmpuint(report->job->order->imbalance_ns, ==, 0);
  g_assert_cmpstr(((ParspanProblem *)diagnosis->problems->pdata[0])->kind->name, ==, "wait-in-mpi");
}

/* Rank 0 has the most work, and would scale alone. Rank 1 is serial, and holds the job back. */
static void test_forecast_is_the_jobs(void) {
  Job job = job_new(2);
  for (int i = 0; i < 640; i++)
    thread_run_task(job.mains[0], 1 * MS, NULL);
  EMIT(job.mains[0], 0, JOIN_CHILDREN);
  compute(job.mains[1], 320 * MS);
  for (uint32_t rank = 0; rank < 2; rank++)
    thread_meet(job.mains[rank], 0, 1, 2);
  g_autoptr(ParspanReport) report = job_report(&job);
  ParspanForecast forecast = parspan_forecast(report->outcome, 64);
  g_assert_cmpfloat_with_epsilon(forecast.speedup, 2, 0.01);
  g_assert_cmpfloat_with_epsilon(forecast.ceiling, 2, 0.01);
  g_assert_cmpfloat(forecast.most_speedup, <, 2.01);
  g_autoptr(GArray) changes = changes_parse(report, "*2 all");
  g_autoptr(ParspanReport) after = parspan_report_change(report, changes);
  g_assert_cmpuint(parspan_report_job_span_ns(after), ==, 160 * MS);
  g_assert_cmpfloat_with_epsilon(parspan_forecast_gain(after->outcome, 64), 2, 0.01);
  g_autoptr(ParspanReport) alone = read_job("job", (ParspanRequest){.has_rank = true});
  g_assert_cmpfloat(parspan_forecast_speedup(alone->outcome, 64), >, 50);
}

static void take_turns_at_a_lock(Thread *thread, int count) {
  for (int i = 0; i < count; i++) {
    EMIT(thread, 0, SPAWN, SITE(TASK));
    EMIT(thread, 0, BEGIN_LAST);
    EMIT(thread, 0, LOCK, SITE(CRITICAL), 64);
    EMIT(thread, 1 * MS, UNLOCK, 64);
    EMIT(thread, 0, END);
  }
}

/* One rank has 400 free tasks, and the other has 300 or 500 that hold one lock. */
static void test_each_rank_has_its_own_locks(void) {
  for (int locked = 300; locked <= 500; locked += 200) {
    Job job = job_new(2);
    for (int i = 0; i < 400; i++)
      thread_run_task(job.mains[0], 1 * MS, NULL);
    EMIT(job.mains[0], 0, JOIN_CHILDREN);
    thread_send(job.mains[0], 1, 0);
    thread_receive(job.mains[1], 0, 0, 0, 0);
    take_turns_at_a_lock(job.mains[1], locked);
    EMIT(job.mains[1], 0, JOIN_CHILDREN);
    job_write(&job, "job");
    g_autoptr(ParspanReport) report = NULL;
    g_autoptr(ParspanDiagnosis) diagnosis = diagnose(&report);
    g_assert_cmpfloat_with_epsilon(parspan_forecast_speedup(report->outcome, 64),
                                   (400.0 + locked) / (7 + locked), 0.1);
    const ParspanProblem *top = diagnosis->by_gain->pdata[0];
    g_assert_cmpstr(top->kind->name, ==, "critical-contention");
    g_assert_cmpfloat(top->many_cores_gain, >, 10);
  }
}

static void assert_lower_bound(Job *job, uint64_t span_ns, const char *reason) {
  g_autoptr(ParspanReport) report = job_report(job);
  g_assert_cmpint(report->job->order->basis, ==, PARSPAN_BASIS_LOWER_BOUND);
  g_assert_cmpuint(report->job->order->span_ns, ==, span_ns);
  g_assert_true(report_warns(report, reason));
}

static void test_missing_rank(void) {
  Job job = uneven_job(false);
  g_clear_pointer(&job.scripts[2], script_free);
  assert_lower_bound(&job, 8 * MS, "lower bound, since the profile lacks 1 of the ranks");
}

static void test_dead_rank(void) {
  Job job = relay_job();
  job.scripts[1]->exits = false;
  assert_lower_bound(&job, 16 * MS, "since rank 1 died");
}

static void test_unmatched_message(void) {
  Job job = relay_job();
  thread_receive(job.mains[1], 0, 0, 9, 5);
  assert_lower_bound(&job, 16 * MS, "1 of its sends, receives and collectives found no match");
}

static void test_marked_call(void) {
  Job job = relay_job();
  EMIT(job.mains[1], 0, UNMATCHED, SITE(MPI));
  assert_lower_bound(&job, 16 * MS, "the order that the MPI call at program.c");
}

/* Each seems to receive before the other sends. */
static void test_cycle(void) {
  Job job = job_new(2);
  for (uint32_t rank = 0; rank < 2; rank++) {
    thread_receive(job.mains[rank], 0, !rank, 0, 0);
    compute(job.mains[rank], 4 * MS);
    thread_send(job.mains[rank], !rank, 0);
  }
  assert_lower_bound(&job, 8 * MS, "found no match");
}

/* No rank's own span differs between the two. */
static void test_gate_holds_the_jobs_span(void) {
  Job base = job_new(2);
  Job new = relay_job();
  for (uint32_t rank = 0; rank < 2; rank++)
    compute(base.mains[rank], 8 * MS);
  job_write(&base, "base");
  job_write(&new, "new");
  g_autoptr(ParspanDiff) diff = parspan_diff_new();
  g_array_append_vals(diff->gates, &(ParspanGate){PARSPAN_METRIC_SPAN, 0.1}, 1);
  for (int side = 0; side < 2; side++) {
    ParspanMeasure *measure = parspan_measure_new(side ? "new" : "base");
    measure->report = read_job(measure->profile, (ParspanRequest){0});
    parspan_measure_add_run(measure, measure->report);
    g_assert_true(parspan_diff_add(diff, measure, NULL));
  }
  g_assert_true(parspan_diff_finish(diff, NULL));
  g_autofree char *gate = parspan_gate_describe(diff, (const ParspanGate *)diff->gates->data);
  assert_contains(gate, "the job's span went from 8.00 ms to 16.0 ms, which is over");
  assert_contains(diff->verdict, "The job's span grew");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add_test_with_folder("/job/random", test_random_jobs);
  add_test_with_folder("/job/posting-order", test_posting_order);
  add_test_with_folder("/job/late-rank-is-blamed", test_late_rank_is_blamed);
  add_test_with_folder("/job/taking-turns-is-no-imbalance", test_taking_turns_is_no_imbalance);
  add_test_with_folder("/job/forecast", test_forecast_is_the_jobs);
  add_test_with_folder("/job/each-rank-has-its-own-locks", test_each_rank_has_its_own_locks);
  add_test_with_folder("/job/missing-rank", test_missing_rank);
  add_test_with_folder("/job/dead-rank", test_dead_rank);
  add_test_with_folder("/job/unmatched-message", test_unmatched_message);
  add_test_with_folder("/job/marked-call", test_marked_call);
  add_test_with_folder("/job/cycle", test_cycle);
  add_test_with_folder("/job/gate-holds-its-span", test_gate_holds_the_jobs_span);
  return g_test_run();
}
