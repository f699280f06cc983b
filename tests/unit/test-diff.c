/* Comparing runs: the test of noise, matching sites, the split of lost speed-up, causes and swaps.
 */
#include "script.h"

#include "profile/interrupts.h"
#include "verbs/diff/diff.h"
#include "whatif/swap.h"

#include <math.h>
#include <string.h>

#define NUMBER PARSPAN_NUMBER
#define FIRST_OWN_SITE 100

/* One task at each line, until a line of 0. */
typedef struct {
  uint32_t line;
  uint64_t ms;
  uint64_t counts[PARSPAN_N_ROLES];
} Job;

#define JOBS(...) ((const Job[]){__VA_ARGS__, {0}})

static void write_counts(Thread *thread, const uint64_t *counts) {
  ParspanField fields[PARSPAN_N_ROLES];
  for (size_t role = 0; role < PARSPAN_N_ROLES; role++)
    fields[role] = NUMBER(counts[role] + 1);
  thread_record(thread, PARSPAN_RECORD_COUNTS, fields, PARSPAN_N_ROLES);
}

static ParspanReport *run_jobs(const Job *jobs, double speed) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (uint32_t role = 0; role < PARSPAN_N_ROLES; role++)
    FACT(script, PARSPAN_RECORD_COUNTED, NUMBER(role),
         parspan_field_text((char[]){(char)('a' + role), 0}));
  for (uint32_t i = 0; jobs[i].line; i++) {
    script_add_site(script, FIRST_OWN_SITE + i, PARSPAN_SITE_TASK, "jobs.c", jobs[i].line);
    EMIT(script->main, 0, SPAWN, FIRST_OWN_SITE + i);
    EMIT(script->main, 0, BEGIN_LAST);
    write_counts(script->main, jobs[i].counts);
    EMIT(script->main, (uint64_t)((double)(jobs[i].ms * MS) * speed), END);
  }
  return script_report(script);
}

static void add_run(ParspanMeasure *measure, ParspanReport *report) {
  g_clear_pointer(&measure->report, parspan_report_free);
  parspan_measure_add_run(measure, measure->report = report);
}

/* Each run's costs are off by up to `noise`. */
static ParspanMeasure *measure_jobs(const Job *jobs, int runs, double noise) {
  ParspanMeasure *measure = parspan_measure_new("profile");
  for (int i = 0; i < runs; i++)
    add_run(measure, run_jobs(jobs, 1 + noise * g_random_double_range(-1, 1)));
  return measure;
}

static ParspanDiff *compare(ParspanMeasure *base, ParspanMeasure *new) {
  ParspanDiff *diff = parspan_diff_new();
  g_assert_true(parspan_diff_add(diff, base, NULL) && parspan_diff_add(diff, new, NULL));
  g_assert_true(parspan_diff_finish(diff, NULL));
  return diff;
}

static ParspanDiff *compare_jobs(const Job *base, const Job *new, int runs) {
  return compare(measure_jobs(base, runs, 0), measure_jobs(new, runs, 0));
}

static const ParspanDelta *site_at(const ParspanDiff *diff, guint rank) {
  return &g_array_index(diff->tables[PARSPAN_TABLE_SITES], ParspanDelta, rank);
}

static uint32_t line_on(const ParspanDelta *delta, int side) {
  return delta->sides[side] ? delta->sides[side]->site.name.line : 0;
}

static GArray *series_of(const double *logarithms, guint count) {
  GArray *series = parspan_series_new();
  for (guint i = 0; i < count; i++)
    g_array_append_vals(series, &(double){exp(logarithms[i])}, 1);
  return series;
}

/* The tables of Student's t have 4.303, 3.182 and 2.776 at 5% for 2, 3 and 4 degrees of freedom. */
static void test_chance(void) {
  g_autoptr(GArray) three = series_of((double[]){-1, 0, 1}, 3);
  double far = 4.303 * sqrt(1 + 1 / 3.0);
  g_autoptr(GArray) one = series_of(&far, 1);
  g_assert_cmpfloat_with_epsilon(parspan_series_chance(three, one, 1, 0), 0.05, 1e-4);
  far = 3.182 * sqrt(1 / 2.0 + 1 / 3.0);
  g_autoptr(GArray) two = series_of((double[]){far - M_SQRT1_2, far + M_SQRT1_2}, 2);
  g_assert_cmpfloat_with_epsilon(parspan_series_chance(two, three, 1, 0), 0.05, 1e-4);
  far = 2.776 * sqrt(2 / 3.0) + 1;
  g_autoptr(GArray) other = series_of((double[]){far - 1, far, far + 1}, 3);
  g_assert_cmpfloat_with_epsilon(parspan_series_chance(three, other, M_E, 0), 0.05, 1e-4);
  g_assert_cmpfloat(parspan_series_chance(one, one, 1, 0), <, 0);
}

static void test_noise_is_quiet(void) {
  const Job *jobs = JOBS({10, 100}, {20, 50}, {30, 20});
  g_random_set_seed(1);
  int loud = 0;
  int missed = 0;
  for (int i = 0; i < 100; i++) {
    g_autoptr(ParspanDiff) same = compare(measure_jobs(jobs, 3, 0.2), measure_jobs(jobs, 3, 0.2));
    g_autoptr(ParspanDiff) worse = compare(
        measure_jobs(jobs, 3, 0.2), measure_jobs(JOBS({10, 100}, {20, 150}, {30, 20}), 3, 0.2));
    loud += same->findings->len > 0;
    missed += site_at(worse, 0)->noise != PARSPAN_NOISE_BEYOND ||
              line_on(site_at(worse, 0), PARSPAN_NEW) != 20;
  }
  g_assert_cmpint(loud, <=, 5);
  g_assert_cmpint(missed, <=, 10);
}

static void test_one_run_each(void) {
  g_autoptr(ParspanDiff) diff = compare_jobs(JOBS({10, 100}), JOBS({10, 300}), 1);
  g_assert_cmpint(site_at(diff, 0)->noise, ==, PARSPAN_NOISE_UNKNOWN);
  g_assert_cmpfloat(parspan_delta_inflation(site_at(diff, 0)), ==, 3);
  assert_contains(diff->verdict, "noise is unknown");
  assert_contains(diff->command, "--repeat");
}

static void test_moved_lines(void) {
  const Job *jobs[] = {JOBS({10, 100}, {20, 10}, {30, 400}),
                       JOBS({12, 70}, {20, 100}, {30, 25}, {40, 400})};
  g_autoptr(ParspanDiff) diff = compare_jobs(jobs[0], jobs[1], 3);
  static const uint32_t lines[][2] = {{0, 12}, {20, 30}};
  for (guint i = 0; i < G_N_ELEMENTS(lines); i++)
    for (int side = 0; side < 2; side++)
      g_assert_cmpuint(line_on(site_at(diff, i), side), ==, lines[i][side]);
  g_autoptr(ParspanDiff) back = compare_jobs(jobs[1], jobs[0], 3);
  const ParspanDelta *last = site_at(back, back->tables[PARSPAN_TABLE_SITES]->len - 1);
  g_assert_true(line_on(last, PARSPAN_BASE) == 12 && !last->sides[PARSPAN_NEW]);
}

static void test_reordered(void) {
  g_autoptr(ParspanDiff) diff =
      compare_jobs(JOBS({10, 100}, {20, 20}), JOBS({10, 21}, {20, 105}), 3);
  g_assert_cmpuint(diff->findings->len, ==, 0);
}

static void test_moved_work(void) {
  g_autoptr(ParspanDiff) moved = compare_jobs(JOBS({10, 100}), JOBS({10, 50}, {20, 50}), 3);
  g_autoptr(ParspanDiff) added = compare_jobs(JOBS({10, 100}), JOBS({10, 100}, {20, 50}), 3);
  g_assert_cmpuint(moved->findings->len, ==, 0);
  g_assert_cmpuint(added->findings->len, ==, 1);
}

static ParspanMeasure *measure_holding(uint64_t held_ms) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (int i = 0; i < 8; i++) {
    EMIT(script->main, 0, SPAWN, SITE(TASK));
    EMIT(script->main, 0, BEGIN_LAST);
    EMIT(script->main, (10 - held_ms) * MS, LOCK, SITE(CRITICAL), 0x10);
    EMIT(script->main, held_ms * MS, UNLOCK, 0x10);
    EMIT(script->main, 0, END);
  }
  ParspanMeasure *measure = parspan_measure_new("holding");
  add_run(measure, script_report(script));
  return measure;
}

static void test_longer_hold(void) {
  g_autoptr(ParspanDiff) diff = compare(measure_holding(1), measure_holding(9));
  assert_contains(diff->verdict, "is held 64.0 ms longer");
}

static void test_zero_base(void) {
  g_autoptr(ParspanDiff) diff = compare_jobs(JOBS({10, 0}), JOBS({10, 50}, {20, 5}), 2);
  g_autoptr(ParspanDocument) document = parspan_diff_document(diff);
  char *texts[] = {parspan_document_to_text(document, false, true),
                   parspan_document_to_json(document), parspan_document_to_csv(document)};
  for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
    g_assert_false(g_regex_match_simple("\\b(inf|infinity|nan)\\b", texts[i], G_REGEX_CASELESS, 0));
    g_free(texts[i]);
  }
  g_assert_cmpfloat(parspan_delta_inflation(site_at(diff, 0)), <, 0);
}

static void test_causes(void) {
  static const struct {
    uint64_t counts[PARSPAN_N_ROLES];
    ParspanCause cause;
  } cases[] = {
      {{[PARSPAN_ROLE_INSTRUCTIONS] = 1000}, PARSPAN_CAUSE_UNKNOWN},
      {{[PARSPAN_ROLE_INSTRUCTIONS] = 1000, [PARSPAN_ROLE_PAGE_FAULTS] = 500},
       PARSPAN_CAUSE_UNKNOWN},
      {{[PARSPAN_ROLE_INSTRUCTIONS] = 2000, [PARSPAN_ROLE_PAGE_FAULTS] = 50000},
       PARSPAN_CAUSE_PAGE_FAULTS},
      {{[PARSPAN_ROLE_INSTRUCTIONS] = 1900}, PARSPAN_CAUSE_INSTRUCTIONS},
      {{[PARSPAN_ROLE_CONTENDED_LINES] = 900000, [PARSPAN_ROLE_CACHE_MISSES] = 900000},
       PARSPAN_CAUSE_SHARING},
      {{[PARSPAN_ROLE_CONTENDED_LINES] = 900, [PARSPAN_ROLE_CACHE_MISSES] = 900000},
       PARSPAN_CAUSE_MEMORY},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    Job jobs[2] = {{10, 200}};
    memcpy(jobs[0].counts, cases[i].counts, sizeof jobs[0].counts);
    g_autoptr(ParspanDiff) diff =
        compare_jobs(JOBS({10, 100, {[PARSPAN_ROLE_INSTRUCTIONS] = 1000}}), jobs, 2);
    g_assert_cmpint(site_at(diff, 0)->cause, ==, cases[i].cause);
  }
}

/* 100 ms of serial code at 4 GHz, and then a task. With 0 GHz, its cycles are not counted. */
static ParspanMeasure *measure_cycles(uint64_t task_ms, uint64_t ghz) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CYCLES);
  script->main->cycles_plus_one = 400 * MS + 1;
  EMIT(script->main, 100 * MS, SPAWN, SITE(TASK));
  EMIT(script->main, 0, BEGIN_LAST);
  script->main->cycles_plus_one = ghz ? task_ms * MS * ghz + 1 : 0;
  EMIT(script->main, task_ms * MS, END);
  ParspanMeasure *measure = parspan_measure_new("cycles");
  add_run(measure, script_report(script));
  return measure;
}

static void test_frequency(void) {
  static const struct {
    uint64_t ms, ghz;
    const char *words;
    bool fails;
  } cases[] = {
      {150, 2, "it ran at 2.00 GHz where it had run at 3.00, and took 1.00 times the cycles",
       false},
      {150, 3, "The cause is unknown", true},
      {100, 4, "takes 1.33 times the cycles, which a higher frequency hides", true},
      {75, 4, "No site or lock is notably slower", false},
      {150, 0, "The cause is unknown", true},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(ParspanDiff) diff = parspan_diff_new();
    g_array_append_vals(diff->gates, &(ParspanGate){PARSPAN_METRIC_WORK, 0.05}, 1);
    g_assert_true(parspan_diff_add(diff, measure_cycles(100, 3), NULL) &&
                  parspan_diff_add(diff, measure_cycles(cases[i].ms, cases[i].ghz), NULL) &&
                  parspan_diff_finish(diff, NULL));
    assert_contains(diff->verdict, cases[i].words);
    g_assert_cmpuint(diff->findings->len, ==, cases[i].ms >= 100);
    g_assert_cmpint(parspan_diff_has_cycles(diff), ==, cases[i].ghz > 0);
    g_assert_cmpint(g_array_index(diff->gates, ParspanGate, 0).has_failed, ==, cases[i].fails);
  }
}

static void test_cycles_on_one_side(void) {
  g_autoptr(ParspanDiff) diff =
      compare(measure_cycles(100, 3), measure_jobs(JOBS({10, 200}), 1, 0));
  g_assert_false(parspan_diff_has_cycles(diff));
  g_assert_cmpfloat(parspan_delta_added(&diff->totals[PARSPAN_METRIC_WORK]), ==, 0);
  assert_contains((char *)diff->warnings->pdata[0], "Only cycles counts cycles");
}

/* Each thread takes 5 ms to start, waits for a lock and works. The second ends early. */
static ParspanMeasure *measure_team(uint32_t size, uint64_t wait_ms, uint64_t work_ms) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  Thread *team[2];
  script_fork(script, 0, team, size);
  for (uint32_t i = 0; i < size; i++) {
    EMIT(team[i], 0, MANAGE);
    EMIT(team[i], 5 * MS, RESUME);
    EMIT(team[i], 0, LOCK_WAIT);
    EMIT(team[i], wait_ms * MS, LOCK, SITE(CRITICAL), 0x10);
    EMIT(team[i], 0, UNLOCK, 0x10);
    EMIT(team[i], (work_ms - UINT64_C(20) * i) * MS, TICK);
  }
  script_join(team, size);
  ParspanMeasure *measure = parspan_measure_new("team");
  add_run(measure, script_report(script));
  return measure;
}

static void test_losses(void) {
  g_autoptr(ParspanDiff) diff = compare(measure_team(1, 0, 115), measure_team(2, 15, 80));
  const ParspanScalingRow *row = &g_array_index(diff->scaling, ParspanScalingRow, 1);
  static const double losses[PARSPAN_N_LOSSES] = {0.25, 0.2, 0.05, 0.3};
  g_assert_cmpfloat_with_epsilon(row->speedup, 1.2, 1e-6);
  for (int i = 0; i < PARSPAN_N_LOSSES; i++)
    g_assert_cmpfloat_with_epsilon(row->losses[i], losses[i], 1e-6);
  const ParspanSubject *region = site_at(diff, 0)->sides[PARSPAN_NEW];
  g_assert_cmpfloat(parspan_subject_value(region, PARSPAN_METRIC_OVERHEAD), ==, 10 * MS);
  g_assert_cmpfloat(parspan_subject_value(region, PARSPAN_METRIC_LOCK_WAIT), ==, 30 * MS);
  g_assert_cmpint(((const ParspanDelta *)diff->findings->pdata[0])->table, ==, PARSPAN_TABLE_LOCKS);
}

static ParspanRun *run_tasks(const uint64_t *costs_us, size_t count) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (size_t i = 0; i < count; i++)
    thread_run_task(script->main, costs_us[i] * US, NULL);
  return parspan_run_new(script_part(script), (ParspanPhase){0}, NULL);
}

static void test_interrupts(void) {
  g_autoptr(ParspanRun) run = run_tasks((uint64_t[]){90, 5, 30, 9000}, 4);
  g_autoptr(ParspanRun) other = run_tasks((uint64_t[]){4, 70, 29, 1000}, 4);
  g_autoptr(ParspanInterrupts) interrupts = parspan_interrupts_new(run);
  parspan_interrupts_compare(interrupts, other);
  g_assert_cmpuint(parspan_interrupts_total_ns(interrupts), ==, 86 * US);
  parspan_interrupts_remove(interrupts);
  g_autoptr(ParspanTrial) trial = parspan_trial_new(parspan_scenario_new(run, NULL, NULL));
  g_assert_cmpuint(trial->evaluation->work_ns, ==, (4 + 5 + 30 + 9000) * US);
}

/* A region of `tasks` equal tasks, and then 10 ms more. */
static ParspanReport *run_region(int tasks, uint64_t each_ms) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script_add_region(script, 1, "load");
  EMIT(script->main, 0, BEGIN_REGION, 1);
  for (int i = 0; i < tasks; i++)
    thread_run_task(script->main, each_ms * MS, NULL);
  EMIT(script->main, 0, JOIN_CHILDREN);
  EMIT(script->main, 0, END_REGION, 1);
  EMIT(script->main, 10 * MS, TICK);
  return script_report(script);
}

static void assert_swap(const ParspanReport *into, const ParspanReport *from) {
  g_autoptr(GArray) changes = changes_parse(into, "*1 load");
  ParspanChange *swap = &g_array_index(changes, ParspanChange, 0);
  swap->kind = PARSPAN_CHANGE_SWAP;
  g_assert_true(parspan_swap_measure(swap, into->outcome, from->outcome, false, NULL));
  g_autoptr(ParspanReport) after = parspan_report_change(into, changes);
  g_assert_cmpfloat_with_epsilon((double)after->work_ns, (double)from->work_ns, 100);
  g_assert_cmpfloat_with_epsilon((double)after->span_ns, (double)from->span_ns, 100);
}

static void test_swap(void) {
  g_autoptr(ParspanReport) serial = run_region(1, 100);
  g_autoptr(ParspanReport) parallel = run_region(8, 15);
  g_autoptr(ParspanReport) faster = run_region(8, 5);
  assert_swap(serial, parallel);
  assert_swap(parallel, serial);
  assert_swap(parallel, faster);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/diff/chance", test_chance);
  g_test_add_func("/diff/noise-is-quiet", test_noise_is_quiet);
  g_test_add_func("/diff/one-run-each", test_one_run_each);
  g_test_add_func("/diff/moved-lines", test_moved_lines);
  g_test_add_func("/diff/reordered", test_reordered);
  g_test_add_func("/diff/moved-work", test_moved_work);
  g_test_add_func("/diff/longer-hold", test_longer_hold);
  g_test_add_func("/diff/zero-base", test_zero_base);
  g_test_add_func("/diff/causes", test_causes);
  g_test_add_func("/diff/frequency", test_frequency);
  g_test_add_func("/diff/cycles-on-one-side", test_cycles_on_one_side);
  g_test_add_func("/diff/losses", test_losses);
  g_test_add_func("/diff/interrupts", test_interrupts);
  g_test_add_func("/diff/swap", test_swap);
  return g_test_run();
}
