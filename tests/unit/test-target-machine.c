/* A machine's description as people edit it, and what a forecast makes of it. */
#include "script.h"

#include "profile/samples.h"
#include "whatif/demands.h"

#include <string.h>

#define CACHES "domains = 1\nl2_mib = 1\nl3_mib = 32\nl3_cores = 64\n"
#define COSTS "line_ns = 2:50\nfork_join_us = 1:1, 64:11\n"
#define TRIAD "triad_gb_per_s = 1:15, 8:120, 64:120\n"
#define CLEAN "cores = 64\n" CACHES TRIAD COSTS

static ParspanMachine parse(const char *text) {
  ParspanMachine machine;
  g_autoptr(GError) error = NULL;
  parspan_machine_parse(&machine, text, strlen(text), "node", &error);
  g_assert_no_error(error);
  return machine;
}

static void test_edited_text_reads_the_same(void) {
  ParspanMachine clean = parse(CLEAN);
  ParspanMachine edited = parse(
      "\xef\xbb\xbf# Our node\r\n\r\n  CORES:64 # all of them\r\nDomains\t=\t1\rL2-MiB = 1.0\n"
      "l3 mib = 32\nl3_cores=64\ntriad_gb_per_s = 64 : 120; 1:15  8:120,\n" COSTS);
  g_autofree char *expected = parspan_machine_to_text(&clean);
  g_autofree char *got = parspan_machine_to_text(&edited);
  g_assert_cmpstr(got, ==, expected);
  ParspanMachine again = parse(expected);
  g_assert_cmpmem(&again, sizeof again, &clean, sizeof clean);
}

static void test_bad_text_is_refused_with_its_line(void) {
  static const char *const cases[][2] = {
      {"Our node\n" CLEAN, "node:1: \"Our node\" is no KEY = VALUE"},
      {CLEAN "cores = 8", "node:9: cores is on line 1 too"},
      {CLEAN "memory = 8", "node:9: there is no key \"memory\""},
      {"cores = 0\n", "node:1: cores takes a whole number"},
      {"l2_mib = 1,5\n", "node:1: l2_mib takes a number of MiB, with a dot"},
      {"triad_gb_per_s = 1:0\n", "node:1: triad_gb_per_s takes values above zero"},
      {"triad_gb_per_s = 1:12,5\n", "with a dot in decimals"},
      {"triad_gb_per_s = 1:nan\n", "values above zero"},
      {"triad_gb_per_s = 1:2, 1:3\n", "two points for the same cores"},
      {"cores = 64\n" CACHES COSTS, "lacks triad_gb_per_s. Add a line"},
      {"cores = 64\n" CACHES COSTS "triad_gb_per_s = 2:9", "lacks the point for 1 core"},
      {"cores = 8\n" CACHES TRIAD COSTS, "cores is 8, but"},
      {"\xff\xfe" CLEAN, "not text in UTF-8"},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GError) error = NULL;
    g_assert_false(parspan_machine_parse(&(ParspanMachine){0}, cases[i][0], strlen(cases[i][0]),
                                         "node", &error));
    assert_contains(error->message, cases[i][1]);
  }
}

static void test_known_machines(void) {
  ParspanMachine machine;
  g_autoptr(GError) error = NULL;
  for (const ParspanKnownMachine *own = parspan_known_machines; own->name; own++)
    g_assert_true(parspan_machine_find(&machine, own->name, NULL) && machine.cores >= 64);
  g_assert_false(parspan_machine_find(&machine, "grace", &error));
  assert_contains(error->message, "default, grace-72, xeon-6975p-96, epyc-9r45-96");
}

/* Two threads run an even loop `times` times, for a second each in all. */
static ParspanReport *loop_report(int times, const ParspanMachine *machine) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (int i = 0; i < times; i++) {
    Thread *team[2];
    script_fork(script, 0, team, 2);
    for (int rank = 0; rank < 2; rank++) {
      EMIT(team[rank], 0, CONSTRUCT, SITE(LOOP));
      EMIT(team[rank], 0, SHARE, 3200);
      EMIT(team[rank], 1000 * MS / (uint64_t)times, END_CONSTRUCT);
    }
    script_join(team, 2);
  }
  ParspanReport *report = script_report(script);
  report->outcome->machine = machine;
  return report;
}

/* The loop moves this share of what one thread can on the recording's machine. */
static void give_traffic(const ParspanReport *report, double share, uint64_t bytes) {
  ParspanTraffic *traffic = report->run->traffic;
  traffic->is_known = true;
  traffic->sites[parspan_outcome_site_of(report->outcome, report_row(report, SITE(LOOP)))] =
      (ParspanSiteTraffic){PARSPAN_TRAFFIC_MEASURED, share * traffic->bytes_per_ns, bytes, bytes};
}

static double speedup_with(double share, uint64_t bytes, uint32_t cores) {
  ParspanMachine machine = parse(CLEAN);
  g_autoptr(ParspanReport) report = loop_report(1, &machine);
  give_traffic(report, share, bytes);
  ParspanForecast forecast = parspan_forecast(report->outcome, cores);
  g_assert_true(forecast.least_speedup < forecast.speedup);
  return forecast.speedup;
}

static void test_streaming_follows_the_triad(void) {
  g_assert_cmpfloat_with_epsilon(speedup_with(1, UINT64_C(1) << 36, 4), 4, 0.01);
  g_assert_cmpfloat_with_epsilon(speedup_with(1, UINT64_C(1) << 36, 64), 120.0 / 15, 0.01);
  g_assert_cmpfloat_with_epsilon(speedup_with(0, UINT64_C(1) << 36, 64), 64, 0.05);
}

static void test_data_in_the_caches_does_not_count(void) {
  g_assert_cmpfloat_with_epsilon(speedup_with(1, 64U << 20, 64), 64, 0.05);
  g_assert_cmpfloat(speedup_with(1, 128U << 20, 64), <, 16);
}

static void test_less_traffic_helps_where_more_parts_do_not(void) {
  ParspanMachine machine = parse(CLEAN);
  g_autoptr(ParspanReport) report = loop_report(1, &machine);
  give_traffic(report, 1, UINT64_C(1) << 36);
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(report);
  const ParspanProblem *first = diagnosis->by_gain->pdata[0];
  g_assert_cmpstr(first->kind->name, ==, "memory-bandwidth");
  assert_contains(first->explanation, "12.0 GB/s there, and of these 64 cores it has use for 7");
  g_assert_cmpfloat_with_epsilon(first->many_cores_gain, 2, 0.01);
  g_autoptr(GArray) changes = changes_parse(report, "/8 program.c:6");
  g_autoptr(ParspanOutcome) wider = parspan_outcome_change(report->outcome, changes);
  g_assert_cmpfloat_with_epsilon(parspan_forecast_gain(wider, 64), 1, 0.01);
}

/* Each region has 200 us of work, and costs 1 ms more on 64 cores than on two. */
static void test_short_regions_get_slower(void) {
  ParspanMachine machine =
      parse("cores = 64\n" CACHES TRIAD "line_ns = 2:50\nfork_join_us = 2:1, 64:1001\n");
  g_autoptr(ParspanReport) report = loop_report(10000, &machine);
  ParspanForecast forecast = parspan_forecast(report->outcome, 64);
  g_assert_cmpfloat_with_epsilon(forecast.speedup, 200 / (1000 + 200 / 64.0), 0.001);
  g_assert_cmpuint(forecast.best_cores, ==, 4);
}

/* A loop makes 64,000 tasks of 100 ns, and each is run at once. */
static ParspanReport *tasks_report(uint32_t threads, const ParspanMachine *machine) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 0, team, threads);
  for (int i = 0; i < 64000; i++)
    thread_run_task(team[0], 100, NULL);
  script_join(team, threads);
  ParspanReport *report = script_report(script);
  report->outcome->machine = machine;
  return report;
}

static void test_tasks_of_a_lone_thread_pay_for_a_queue(void) {
  ParspanMachine machine =
      parse("cores = 64\n" CACHES TRIAD "line_ns = 2:50\nfork_join_us = 1:1\n");
  g_autoptr(ParspanReport) lone = tasks_report(1, &machine);
  g_autoptr(ParspanReport) team = tasks_report(2, &machine);
  g_assert_cmpfloat_with_epsilon(parspan_forecast_speedup(lone->outcome, 64), 64.0 / 3, 0.1);
  g_assert_cmpfloat_with_epsilon(parspan_forecast_speedup(team->outcome, 64), 64, 0.1);
  g_autoptr(ParspanDiagnosis) diagnosis = report_diagnose(lone);
  g_assert_cmpstr(((ParspanProblem *)diagnosis->by_gain->pdata[0])->kind->name, ==,
                  "tasks-too-fine");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/description/edited", test_edited_text_reads_the_same);
  g_test_add_func("/description/bad", test_bad_text_is_refused_with_its_line);
  g_test_add_func("/description/known", test_known_machines);
  g_test_add_func("/demands/streaming", test_streaming_follows_the_triad);
  g_test_add_func("/demands/cached", test_data_in_the_caches_does_not_count);
  g_test_add_func("/demands/less-traffic", test_less_traffic_helps_where_more_parts_do_not);
  g_test_add_func("/demands/short-regions", test_short_regions_get_slower);
  g_test_add_func("/forecast/lone-tasks", test_tasks_of_a_lone_thread_pay_for_a_queue);
  return g_test_run();
}
