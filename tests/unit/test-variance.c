/* Each cause needs its evidence. A run is a task of 1 ms, again and again, for two seconds. */
#include "script.h"

#include "verbs/variance/variance.h"

#define SPEED_TEST_TICKS 200U
#define INSTRUCTIONS 1000000U

/* What is different from 0.8 to 1.4 s, or all along. */
typedef struct Trouble {
  double cpu;
  double wall;
  double speed_test;
  double instructions; /* 0: not counted */
  uint64_t faults;
  bool is_lasting;
  const struct Trouble *then; /* from 1.4 s to the end */
} Trouble;

static const Trouble none = {1, 1, 1};

static Trouble trouble_at(Trouble trouble, uint64_t ns) {
  if (trouble.is_lasting || (ns >= 800 * MS && ns < 1400 * MS))
    return trouble;
  return trouble.then && ns >= 1400 * MS ? *trouble.then : none;
}

static void run_step(Thread *thread, Trouble now, bool counts) {
  EMIT(thread, 0, SPAWN, SITE(TASK));
  EMIT(thread, 0, BEGIN_LAST);
  thread_record(thread, PARSPAN_RECORD_CLOCK,
                PARSPAN_FIELDS(PARSPAN_NUMBER(now.cpu * MS), PARSPAN_NUMBER(0), PARSPAN_NUMBER(0),
                               PARSPAN_NUMBER(now.speed_test * SPEED_TEST_TICKS)));
  thread->has_clock = true;
  thread_record(
      thread, PARSPAN_RECORD_COUNTS,
      PARSPAN_FIELDS(PARSPAN_NUMBER(counts ? 1 + MAX(now.instructions, 1) * INSTRUCTIONS : 0),
                     PARSPAN_NUMBER(1 + now.faults)));
  EMIT(thread, (uint64_t)(now.wall * MS), END);
}

static ParspanReport *add_process(ParspanVariance *variance, Trouble trouble, ParspanJob job) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  FACT(script, PARSPAN_RECORD_COUNTED, PARSPAN_NUMBER(PARSPAN_ROLE_INSTRUCTIONS),
       parspan_field_text("instructions"));
  FACT(script, PARSPAN_RECORD_COUNTED, PARSPAN_NUMBER(PARSPAN_ROLE_PAGE_FAULTS),
       parspan_field_text("page-faults"));
  for (Thread *thread = script->main; thread->now_ns < 2000 * MS;)
    run_step(thread, trouble_at(trouble, thread->now_ns), trouble.instructions > 0);
  ParspanPart *part = script_part(script);
  g_free(part->job.host);
  part->job = job;
  part->job.host = g_strdup(job.host);
  ParspanReport *report = script_report_part(part, &(ParspanRequest){.watches = true}, NULL);
  parspan_variance_add(variance, report);
  return report;
}

static void assert_episode(const GArray *episodes, ParspanSlowCause cause, double slowdown,
                           double start_ms, double end_ms) {
  g_assert_cmpuint(episodes->len, ==, 1);
  const ParspanEpisode *episode = &g_array_index(episodes, ParspanEpisode, 0);
  g_assert_cmpstr(parspan_slow_cause_names[episode->cause], ==, parspan_slow_cause_names[cause]);
  g_assert_cmpfloat_with_epsilon(episode->slowdown, slowdown, 0.12 * slowdown);
  g_assert_cmpfloat_with_epsilon((double)episode->start_ns / MS, start_ms, 70);
  g_assert_cmpfloat_with_epsilon((double)episode->end_ns / MS, end_ms, 70);
}

typedef struct {
  const char *path;
  Trouble trouble;
  ParspanSlowCause cause; /* PARSPAN_N_SLOW_CAUSES: nothing is found */
  const char *verdict;
} Case;

static void test_case(const void *data) {
  const Case *test = data;
  g_autoptr(ParspanVariance) variance = parspan_variance_new();
  g_autoptr(ParspanReport) report = add_process(variance, test->trouble, (ParspanJob){0});
  parspan_variance_finish(variance, report);
  assert_contains(variance->verdict, test->verdict);
  g_assert_cmpuint(variance->episodes->len + variance->unconfirmed->len, ==,
                   test->cause < PARSPAN_N_SLOW_CAUSES);
  if (test->cause < PARSPAN_N_SLOW_CAUSES)
    assert_episode(test->cause == PARSPAN_SLOW_UNCONFIRMED ? variance->unconfirmed
                                                           : variance->episodes,
                   test->cause, 2, 800, 1400);
}

static void test_a_new_cause_is_a_new_episode(void) {
  g_autoptr(ParspanVariance) variance = parspan_variance_new();
  g_autoptr(ParspanReport) report =
      add_process(variance, (Trouble){1, 4, 1, .then = &(Trouble){2, 2, 1.5}}, (ParspanJob){0});
  parspan_variance_finish(variance, report);
  g_assert_cmpuint(variance->episodes->len, ==, 2);
  const ParspanEpisode *episodes = (const ParspanEpisode *)variance->episodes->data;
  g_assert_cmpint(episodes[0].cause, ==, PARSPAN_SLOW_OFF_CPU);
  g_assert_cmpint(episodes[1].cause, ==, PARSPAN_SLOW_ON_CPU);
  g_assert_cmpfloat_with_epsilon((double)episodes[0].end_ns / MS, 1400, 70);
  g_assert_cmpuint(episodes[1].start_ns, ==, episodes[0].end_ns);
}

/* Six ranks, two on each host. Those from `first` to `last` have the trouble, and began 100 ms
 * late. */
static void check_job(Trouble trouble, uint32_t first, uint32_t last, ParspanSlowCause cause,
                      const char *who) {
  static char *const hosts[] = {"a", "b", "c"};
  g_autoptr(ParspanVariance) variance = parspan_variance_new();
  g_autoptr(ParspanReport) report = NULL;
  for (uint32_t rank = 0; rank < 6; rank++) {
    bool has_it = rank >= first && rank <= last;
    g_clear_pointer(&report, parspan_report_free);
    report = add_process(variance, has_it ? trouble : none,
                         (ParspanJob){rank, 6, hosts[rank / 2], (has_it ? 5100 : 5000) * MS});
  }
  parspan_variance_finish(variance, report);
  const GArray *episodes =
      cause == PARSPAN_SLOW_UNCONFIRMED ? variance->unconfirmed : variance->episodes;
  assert_episode(episodes, cause, 2, trouble.is_lasting ? 100 : 900,
                 trouble.is_lasting ? 2100 : 1500);
  g_autofree char *text =
      parspan_episode_who(variance, &g_array_index(episodes, ParspanEpisode, 0));
  g_assert_cmpstr(text, ==, who);
  g_assert_cmpuint(variance->tracks->len, ==, 6);
}

static void test_ranks_and_hosts(void) {
  check_job((Trouble){1, 2, 1}, 3, 3, PARSPAN_SLOW_OFF_CPU, "rank 3 on b");
  check_job((Trouble){1, 2, 1}, 2, 3, PARSPAN_SLOW_ONE_HOST, "ranks 2-3 on b");
  check_job((Trouble){1, 2, 1}, 1, 2, PARSPAN_SLOW_OFF_CPU, "ranks 1-2");
  check_job((Trouble){2, 2, 2, .is_lasting = true}, 4, 5, PARSPAN_SLOW_ONE_HOST, "ranks 4-5 on c");
  check_job((Trouble){2, 2, 1, .is_lasting = true}, 4, 5, PARSPAN_SLOW_UNCONFIRMED,
            "ranks 4-5 on c");
}

static void test_time_bins_are_bounded_and_keep_their_sums(void) {
  ParspanTimeBins *time_bins = parspan_time_bins_new(1024);
  for (uint32_t i = 0; i < 1000; i++)
    parspan_time_bins_add(time_bins, parspan_time_bins_add_lane(time_bins, i),
                          3600000 * MS * (i + 1), 7000000 * MS, &(ParspanCell){1000});
  double sum_ns = 0;
  for (uint32_t i = 0; i < time_bins->streams.count * time_bins->n_bins; i++)
    sum_ns += time_bins->cells[i].cpu_ns;
  g_assert_cmpfloat_with_epsilon(sum_ns, 1e6, 1e-3);
  g_assert_cmpuint(time_bins->streams.count, ==, PARSPAN_MOST_LANES);
  g_assert_cmpuint(time_bins->n_bins, ==, 8);
  parspan_time_bins_free(time_bins);
}

int main(int argc, char **argv) {
  static const Case cases[] = {
      {"/variance/steady",
       {1, 1, 1},
       PARSPAN_N_SLOW_CAUSES,
       "No disturbance was found. Sensors cover 100%"},
      {"/variance/off-cpu", {1, 2, 1}, PARSPAN_SLOW_OFF_CPU, "waiting for a CPU"},
      {"/variance/probe", {2, 2, 1.5}, PARSPAN_SLOW_ON_CPU, "only assumed"},
      {"/variance/same-instructions", {2, 2, 1, 1}, PARSPAN_SLOW_ON_CPU, "counts confirm"},
      {"/variance/more-instructions", {2, 2, 1, 2}, PARSPAN_N_SLOW_CAUSES, "No disturbance"},
      {"/variance/faults", {2, 2, 1, 0, 500}, PARSPAN_SLOW_PAGE_FAULTS, "page faults"},
      {"/variance/no-evidence", {2, 2, 1}, PARSPAN_SLOW_UNCONFIRMED, "its work may have grown"},
  };
  g_test_init(&argc, &argv, NULL);
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
    g_test_add_data_func(cases[i].path, &cases[i], test_case);
  g_test_add_func("/variance/new-cause", test_a_new_cause_is_a_new_episode);
  g_test_add_func("/variance/ranks-and-hosts", test_ranks_and_hosts);
  g_test_add_func("/variance/time-bins", test_time_bins_are_bounded_and_keep_their_sums);
  return g_test_run();
}
