/* The counts of --events: from a simulated perf page to their record, and from there to strands. */
#include "script.h"

#include "record/tally.h"

#include <string.h>

#define NUMBER PARSPAN_NUMBER
#define NOT_COUNTED (-1)

enum {
  FAULTS,
  MISSES,
  N_EVENTS
};

static Script *counting(void) {
  Script *script = script_new(PARSPAN_CLOCK_CPU);
  FACT(script, PARSPAN_RECORD_COUNTED, NUMBER(PARSPAN_ROLE_PAGE_FAULTS),
       parspan_field_text("page-faults"));
  FACT(script, PARSPAN_RECORD_COUNTED, NUMBER(99), parspan_field_text("misses"));
  return script;
}

static void count(Thread *thread, int64_t faults, int64_t misses) {
  thread_record(thread, PARSPAN_RECORD_COUNTS,
                PARSPAN_FIELDS(NUMBER(faults + 1), NUMBER(misses + 1)));
}

static ParspanRun *run_of(Script *script, ParspanPhase phase) {
  return parspan_run_new(script_part(script), phase, NULL);
}

static void assert_task_counts(const ParspanRun *run, uint64_t faults, uint64_t misses) {
  g_autofree uint64_t *sums = parspan_graph_count_by_site(run->graph);
  size_t site = parspan_sites_find(run->sites, SITE(TASK));
  g_assert_cmpuint(sums[site * N_EVENTS + FAULTS], ==, faults);
  g_assert_cmpuint(sums[site * N_EVENTS + MISSES], ==, misses);
}

static void begin_task(Thread *thread, uint64_t after_ns) {
  EMIT(thread, after_ns, SPAWN, SITE(TASK));
  EMIT(thread, 0, BEGIN_LAST);
}

static void test_strands(void) {
  g_autoptr(Script) script = counting();
  Thread *thread = script->main;
  count(thread, 3, 0);
  begin_task(thread, MS);
  count(thread, 10, 200);
  EMIT(thread, MS, TICK);
  EMIT(thread, MS, TICK);
  count(thread, 5, NOT_COUNTED);
  EMIT(thread, 7 * MS, END);
  g_autoptr(ParspanRun) run = run_of(script, (ParspanPhase){0});
  assert_task_counts(run, 15, 200);
  g_assert_cmpuint(run->graph->counts.count, ==, 3);
  g_assert_cmpuint(run->graph->uncounted_ns[FAULTS], ==, 0);
  g_assert_cmpuint(run->graph->uncounted_ns[MISSES], ==, 7 * MS);
  const ParspanRecordedEvent *events = (const void *)run->part->events->data;
  g_assert_cmpstr(events[MISSES].name, ==, "misses");
  g_assert_cmpint(events[FAULTS].role, ==, PARSPAN_ROLE_PAGE_FAULTS);
  g_assert_cmpint(events[MISSES].role, ==, PARSPAN_ROLE_OTHER);
}

static void test_waits_count_for_nobody(void) {
  g_autoptr(Script) script = counting();
  Thread *thread = script->main;
  EMIT(thread, MS, WAIT);
  count(thread, 1, NOT_COUNTED);
  EMIT(thread, MS, RESUME);
  EMIT(thread, MS, MANAGE);
  count(thread, 1, 1);
  EMIT(thread, MS, RESUME);
  EMIT(thread, MS, LOCK_WAIT);
  count(thread, 1, 1);
  EMIT(thread, MS, LOCK, SITE(LOCK), 64);
  g_autoptr(ParspanRun) run = run_of(script, (ParspanPhase){0});
  g_assert_cmpuint(run->graph->counts.count, ==, 0);
  g_assert_cmpuint(run->graph->uncounted_ns[MISSES], ==, 0);
}

/* Three intervals of 10 ms in one task, of which the second is a region. */
static void assert_phase(ParspanPhase phase, uint64_t faults, uint64_t uncounted_ms) {
  g_autoptr(Script) script = counting();
  script_add_region(script, 1, "middle");
  begin_task(script->main, 0);
  count(script->main, 10, NOT_COUNTED);
  EMIT(script->main, 10 * MS, BEGIN_REGION, 1);
  count(script->main, 100, NOT_COUNTED);
  EMIT(script->main, 10 * MS, END_REGION, 1);
  count(script->main, 1000, NOT_COUNTED);
  EMIT(script->main, 10 * MS, END);
  g_autoptr(ParspanRun) run = run_of(script, phase);
  assert_task_counts(run, faults, 0);
  g_assert_cmpuint(run->graph->uncounted_ns[MISSES], ==, uncounted_ms * MS);
}

static void test_phase(void) {
  assert_phase((ParspanPhase){0}, 1110, 30);
  assert_phase((ParspanPhase){.region = 1}, 100, 10);
  assert_phase((ParspanPhase){.since_ns = 15 * MS}, 1050, 15);
  assert_phase((ParspanPhase){.until_ns = 12 * MS}, 30, 12);
}

static void test_pause_is_not_work(void) {
  g_autoptr(Script) script = counting();
  Thread *thread = script->main;
  thread_record(thread, PARSPAN_RECORD_PAUSE, PARSPAN_FIELDS(NUMBER(2 * US)));
  thread->pause_ns = 2 * US;
  EMIT(thread, 10 * US, TICK);
  thread_clock(thread, (10 + 2 + 30) * US, 0, 0);
  EMIT(thread, 100 * US, TICK);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 40 * US, 40 * US);
  g_assert_cmpuint(report->run->graph->totals.paused_ns, ==, 2 * US);
}

static void test_tail_is_not_counted(void) {
  g_autoptr(Script) script = counting();
  thread_clock(script->main, MS, 0, 0);
  EMIT(script->main, MS, TICK);
  FACT(script, PARSPAN_RECORD_TAIL, NUMBER(1), NUMBER(SCRIPT_BIRTH_TICKS + MS), NUMBER(4 * MS));
  g_autoptr(ParspanRun) run = run_of(script, (ParspanPhase){0});
  g_assert_cmpuint(run->graph->uncounted_ns[FAULTS], ==, 4 * MS);
}

static void test_too_many_events(void) {
  g_autoptr(Script) script = counting();
  for (unsigned i = 0; i < PARSPAN_MAX_EVENTS; i++)
    FACT(script, PARSPAN_RECORD_COUNTED, NUMBER(0));
  g_autoptr(ParspanPart) part = script_part(script);
  g_assert_true(part->damaged);
  g_assert_cmpuint(part->events->len, ==, PARSPAN_MAX_EVENTS);
}

static uint64_t pmc;

static uint64_t read_pmc(uint32_t index) {
  return pmc;
}

/* Lets `events` happen, and checks the record of them. An empty one stands for none. */
static void assert_record(ParspanTally *tally, uint64_t events, const char *bytes, size_t length) {
  uint8_t record[PARSPAN_COUNTS_ROOM];
  pmc += events;
  parspan_tally_read_hardware(tally, read_pmc);
  size_t written = (size_t)(parspan_tally_put(tally, record) - record);
  g_assert_cmpmem(record, written, bytes, length);
  pmc += 1000; /* the recorder's own */
  parspan_tally_skip_hardware(tally, read_pmc);
}

static void test_simulated_counters(void) {
  struct perf_event_mmap_page steady = {.index = 1, .pmc_width = 48, .cap_user_rdpmc = 1};
  struct perf_event_mmap_page shared = steady;
  ParspanCountables events = {2, {{.type = PERF_TYPE_RAW}, {.type = PERF_TYPE_RAW}}};
  ParspanTally tally;
  parspan_tally_init(&tally, &events);
  tally.counters[0].page = &steady;
  tally.counters[1].page = &shared;
  assert_record(&tally, 5, "\xd8\x02\x00\x00", 4);
  assert_record(&tally, 5, "\xd8\x02\x06\x06", 4);
  assert_record(&tally, 0, "", 0);
  shared.time_enabled += 4000;
  assert_record(&tally, 0, "\xd8\x02\x01\x00", 4);
  assert_record(&tally, 8, "\xd8\x02\x09\x09", 4);
  tally.counters[0].page = NULL;
  assert_record(&tally, 8, "\xd8\x02\x00\x09", 4);
}

static void test_encoding(void) {
  ParspanCountable event = {
      "a::b:c=1", PARSPAN_ROLE_REMOTE_MEMORY, 11, {UINT64_MAX, 2, 3}, .exclude_kernel = true};
  char word[PARSPAN_COUNTABLE_TEXT_SIZE];
  parspan_countable_encode(&event, word);
  g_autofree char *text = g_strdup_printf("CS, %s,%s,", word, word);
  ParspanCountables list = {0};
  g_assert_true(parspan_countables_parse(&list, text));
  g_assert_cmpuint(list.count, ==, 2);
  g_assert_cmpstr(list.at[0].name, ==, "context-switches");
  g_assert_true(parspan_countable_equals(&list.at[1], &event));
  g_assert_cmpstr(list.at[1].name, ==, event.name);
  g_assert_cmpint(list.at[1].role, ==, event.role);
  g_assert_false(parspan_countables_parse(&list, "1/2/3"));
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/events/strands", test_strands);
  g_test_add_func("/events/waits-count-for-nobody", test_waits_count_for_nobody);
  g_test_add_func("/events/phase", test_phase);
  g_test_add_func("/events/pause-is-not-work", test_pause_is_not_work);
  g_test_add_func("/events/tail-is-not-counted", test_tail_is_not_counted);
  g_test_add_func("/events/too-many-events", test_too_many_events);
  g_test_add_func("/events/simulated-counters", test_simulated_counters);
  g_test_add_func("/events/encoding", test_encoding);
  return g_test_run();
}
