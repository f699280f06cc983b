/* Parts from a newer recorder, and parts that are cut off or damaged. */
#include "program.h"

#include "format/writer.h"
#include "profile/error.h"
#include "profiles/document.h"

#include <string.h>

#define BLOCK ((size_t)PARSPAN_BLOCK_SIZE)
#define STEPS 5
/* The header, the facts, the root event, and then a block for each millisecond. */
#define BLOCK_OF_STEP(step) (3 + (size_t)(step))

static ParspanReport *report_bytes(const uint8_t *data, size_t size, GError **error) {
  g_autoptr(GBytes) bytes = g_bytes_new(data, size);
  ParspanPart *part = parspan_part_read("test.part", bytes, error);
  return part ? parspan_report_judge(script_report_part(part, &(ParspanRequest){0}, error)) : NULL;
}

static GByteArray *serial_part(bool sealed) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  script->sealed = sealed;
  script->chunk_bytes = 1;
  for (int i = 0; i < STEPS; i++)
    EMIT(script->main, 1 * MS, TICK);
  script->chunk_bytes = BLOCK;
  return g_bytes_unref_to_array(script_bytes(script));
}

static ParspanChunkHeader *chunk_at(const GByteArray *part, size_t block) {
  return (ParspanChunkHeader *)(part->data + block * BLOCK);
}

static void assert_partly_read(const GByteArray *part, size_t size, uint64_t work_ns) {
  g_autoptr(ParspanReport) report = report_bytes(part->data, size, NULL);
  g_assert_nonnull(report);
  assert_figures(report, work_ns, work_ns);
  g_assert_false(report->complete);
  g_assert_true(report_warns(report, "cut off or damaged"));
}

static void assert_refused(const GByteArray *part, size_t size, int code, const char *words) {
  g_autoptr(GError) error = NULL;
  g_assert_null(report_bytes(part->data, size, &error));
  g_assert_error(error, PARSPAN_ERROR, code);
  assert_contains(error->message, "test.part");
  assert_contains(error->message, words);
}

static void test_varints(void) {
  for (unsigned bits = 0; bits <= 64; bits++) {
    uint64_t value = bits < 64 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX;
    uint8_t bytes[PARSPAN_VARINT_MAX];
    const uint8_t *end = parspan_varint_put(bytes, value);
    g_assert_cmpint(end - bytes, ==, MAX(1, (bits + 6) / 7));
    g_assert_cmpuint(parspan_cursor_number(&(ParspanCursor){bytes, end}), ==, value);
    g_assert_cmpuint(parspan_unzigzag(parspan_zigzag(value)), ==, value);
    ParspanCursor cut = {bytes, end - 1};
    g_assert_cmpuint(parspan_cursor_number(&cut), ==, 0);
    g_assert_true(cut.overrun);
  }
}

static void test_wide_varints(void) {
  for (uint64_t value = 0; value < 1U << 22; value += 1 + value % 8191 / 64) {
    uint8_t usual[PARSPAN_VARINT_MAX];
    uint8_t wide[PARSPAN_VARINT_MAX];
    ptrdiff_t usual_size = parspan_varint_put(usual, value) - usual;
    ptrdiff_t wide_size = parspan_varint_put_wide(wide, value) - wide;
    g_assert_cmpmem(wide, wide_size, usual, usual_size);
  }
}

/* One record of each shape. */
static void add_unknown_kinds(Thread *thread) {
  static const uint8_t tags[] = {0x1f, 0x5f, 0xbf};
  for (size_t i = 0; i < G_N_ELEMENTS(tags); i++)
    thread_emit(thread, 0, tags[i], (uint64_t[]){UINT64_MAX, 300});
  thread_record(thread, 0xff, PARSPAN_FIELDS(parspan_field_text("\4\4\4")));
}

static void test_unknown_kinds(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  FACT(script, 0xfe, parspan_field_text("new"));
  FACT(script, PARSPAN_RECORD_NOTICE, PARSPAN_NUMBER(999));
  for (int i = 0; i < 2; i++) {
    EMIT(script->main, 1 * MS, SPAWN, SITE(TASK));
    add_unknown_kinds(script->main);
    EMIT(script->main, 0, DEPEND, PARSPAN_DEPEND_OUT, 0x100);
    add_unknown_kinds(script->main);
    EMIT(script->main, 1 * MS, BEGIN_LAST);
    script->main->now_ns += 4 * MS;
    add_unknown_kinds(script->main);
    EMIT(script->main, 1 * MS, END);
  }
  EMIT(script->main, 0, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 12 * MS, 11 * MS);
  g_assert_true(report->complete);
  g_assert_true(report_warns(report, "26 records of kinds that this parspan does not know"));
}

static void test_unknown_kind_in_a_wait(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  EMIT(script->main, 1 * MS, LOCK_WAIT);
  script->main->now_ns += 2 * MS;
  add_unknown_kinds(script->main);
  EMIT(script->main, 3 * MS, LOCK, SITE(LOCK), 0x100);
  EMIT(script->main, 0, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 1 * MS, 1 * MS);
  g_assert_cmpuint(report->totals.lock_wait_ns, ==, 5 * MS);
}

static void test_unknown_kind_with_a_clock_record(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  thread_clock(script->main, 2 * MS, 0, 30 * MS);
  thread_emit(script->main, 10 * MS, 0x1f, NULL);
  thread_clock(script->main, 1 * MS, 0, 0);
  EMIT(script->main, 5 * MS, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 3 * MS, 3 * MS);
}

static void test_versions(void) {
  g_autoptr(GByteArray) part = serial_part(true);
  ParspanPartHeader *header = (ParspanPartHeader *)part->data;
  header->minor = 7;
  g_autoptr(ParspanReport) report = report_bytes(part->data, part->len, NULL);
  assert_figures(report, STEPS * MS, STEPS * MS);
  header->major = 99;
  assert_refused(part, part->len, PARSPAN_ERROR_NEWER_FORMAT, "version 99.7");
}

static void test_not_a_part(void) {
  g_autoptr(GByteArray) part = serial_part(true);
  assert_refused(part, 0, PARSPAN_ERROR_FAILED, "empty or cut off");
  part->data[0] = 'X';
  assert_refused(part, part->len, PARSPAN_ERROR_FAILED, "not a profile");
}

static void test_cut_off(void) {
  g_autoptr(GByteArray) part = serial_part(true);
  for (size_t size = 1; size <= 2 * BLOCK; size += 97)
    assert_refused(part, size, PARSPAN_ERROR_FAILED, "cut off");
  for (uint64_t step = 0; step < STEPS; step++) {
    size_t start = BLOCK_OF_STEP(step) * BLOCK;
    assert_partly_read(part, start, step * MS);
    assert_partly_read(part, start + sizeof(ParspanChunkHeader) + 1, step * MS);
    assert_partly_read(part, start + BLOCK - 1, (step + 1) * MS);
  }
}

static void test_checksum(void) {
  g_autoptr(GByteArray) part = serial_part(true);
  uint8_t *chunk = (uint8_t *)chunk_at(part, BLOCK_OF_STEP(2));
  size_t size = sizeof(ParspanChunkHeader) + chunk_at(part, BLOCK_OF_STEP(2))->length;
  for (size_t i = 0; i < size; i++) {
    chunk[i] ^= 0x10;
    assert_partly_read(part, part->len, 2 * MS);
    chunk[i] ^= 0x10;
  }
}

static void test_record_cut_short(void) {
  g_autoptr(GByteArray) part = serial_part(false);
  chunk_at(part, BLOCK_OF_STEP(STEPS - 1))->length--;
  assert_partly_read(part, part->len, (STEPS - 1) * MS);
}

/* Takes a script of one millisecond, and adds a blank block to its part. */
static void assert_blank_is_no_damage(Script *script) {
  static const uint8_t blank[BLOCK];
  EMIT(script->main, 1 * MS, TICK);
  g_autoptr(GByteArray) part = g_bytes_unref_to_array(script_bytes(script));
  g_byte_array_append(part, blank, BLOCK);
  ((ParspanPartHeader *)part->data)->size += BLOCK;
  g_autoptr(ParspanReport) report = report_bytes(part->data, part->len, NULL);
  assert_figures(report, 1 * MS, 1 * MS);
  g_assert_false(report->part->damaged);
}

static void test_blank_block_is_no_damage(void) {
  g_autoptr(Script) killed = script_new(PARSPAN_CLOCK_CPU);
  killed->exits = false;
  assert_blank_is_no_damage(killed);
  g_autoptr(Script) noted = script_new(PARSPAN_CLOCK_CPU);
  FACT(noted, PARSPAN_RECORD_LAUNCH, PARSPAN_NUMBER(1 * MS), PARSPAN_NUMBER(0), PARSPAN_NUMBER(0),
       PARSPAN_NUMBER(BLOCK));
  assert_blank_is_no_damage(noted);
}

static void test_wiped_chunk(void) {
  g_autoptr(GByteArray) part = serial_part(true);
  memset(chunk_at(part, BLOCK_OF_STEP(STEPS - 1)), 0, BLOCK);
  assert_partly_read(part, part->len, (STEPS - 1) * MS);
}

/* Each claims half the rest of the file. The search ends before the last chunk, which is sound. */
static void test_overlapping_chunks(void) {
  const size_t blocks = 100;
  g_autoptr(GByteArray) part = serial_part(true);
  g_byte_array_set_size(part, blocks * BLOCK);
  for (size_t block = BLOCK_OF_STEP(2); block < blocks - 1; block++) {
    uint32_t rest = (uint32_t)((blocks - block) * BLOCK);
    *chunk_at(part, block) = (ParspanChunkHeader){1, PARSPAN_CHUNK_MAGIC, 0, rest, rest / 2};
  }
  *chunk_at(part, blocks - 1) = (ParspanChunkHeader){0, PARSPAN_CHUNK_MAGIC, 0, BLOCK};
  assert_partly_read(part, part->len, 2 * MS);
  g_autoptr(ParspanReport) report = report_bytes(part->data, part->len, NULL);
  g_assert_cmpuint(report->part->unsealed->len, ==, 0);
}

static ParspanReport *report_past_limit(Script *script) {
  ParspanReport *report = script_report(script);
  g_assert_false(report->complete);
  g_assert_true(report_warns(report, "cut off or damaged"));
  return report;
}

static void test_numbers_past_limits(void) {
  static const uint8_t tags[] = {PARSPAN_RECORD_SITE, PARSPAN_RECORD_NAME, PARSPAN_RECORD_MODULE,
                                 PARSPAN_RECORD_REGION};
  for (size_t i = 0; i < G_N_ELEMENTS(tags); i++) {
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    FACT(script, tags[i], PARSPAN_NUMBER(PARSPAN_MAX_SITES));
    g_autoptr(ParspanReport) report = report_past_limit(script);
    const ParspanPart *part = report->part;
    g_assert_cmpuint(part->sites->len + part->modules->len + part->regions->len, <, 100);
  }
}

static void test_too_many_notices(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (unsigned i = 0; i <= PARSPAN_MAX_NOTICES; i++)
    FACT(script, PARSPAN_RECORD_NOTICE, PARSPAN_NUMBER(PARSPAN_NOTICE_NO_COUNTER));
  g_autoptr(ParspanReport) report = report_past_limit(script);
  g_assert_cmpuint(report->part->notices->len, ==, PARSPAN_MAX_NOTICES);
}

static void test_fact_too_long(void) {
  static const char name[PARSPAN_MAX_FACT_BYTES] = "long";
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  FACT(script, PARSPAN_RECORD_REGION, PARSPAN_NUMBER(1), {sizeof name, name});
  g_autoptr(ParspanReport) report = report_past_limit(script);
  g_assert_cmpuint(report->part->regions->len, ==, 1);
}

/* Sixteen of these intervals reach the limit. */
static void test_too_much_time(void) {
  const uint64_t interval_ns = UINT64_C(1) << 50;
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  for (int i = 0; i < 2000; i++)
    EMIT(script->main, interval_ns, TICK);
  g_autoptr(ParspanReport) report = report_past_limit(script);
  assert_figures(report, 16 * interval_ns, 16 * interval_ns);
}

static void test_recorder_gave_up(void) {
  g_autoptr(GByteArray) part = serial_part(false);
  ((ParspanPartHeader *)part->data)->stop_errno = ENOSPC;
  assert_refused(part, BLOCK, PARSPAN_ERROR_FAILED, g_strerror(ENOSPC));
  g_autoptr(ParspanReport) report = report_bytes(part->data, part->len, NULL);
  g_assert_false(report->complete);
  g_assert_true(report_warns(report, g_strerror(ENOSPC)));
}

static void test_missing_thread(void) {
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  EMIT(script->main, 1 * MS, JOIN_THREAD, 12345);
  EMIT(script->main, 2 * MS, END);
  g_autoptr(ParspanReport) report = script_report(script);
  assert_figures(report, 3 * MS, 3 * MS);
  g_assert_cmpuint(report->totals.missing_events, ==, 1);
  g_assert_false(report->complete);
}

/* Noise mostly makes unknown kinds, so most changes are to a known tag or a small number. */
static void mutate(GByteArray *part, GRand *random) {
  ParspanChunkHeader *chunk = chunk_at(part, 1 + random_below(random, part->len / BLOCK - 1));
  if (chunk->magic != PARSPAN_CHUNK_MAGIC || chunk->length - 1 > BLOCK - sizeof *chunk - 1)
    return;
  uint8_t *byte = random_below(random, 8)
                      ? parspan_chunk_records(chunk) + random_below(random, chunk->length)
                      : (uint8_t *)chunk + random_below(random, sizeof *chunk);
  static const uint8_t first_tags[] = {0x00, 0x40, 0x80, 0x00};
  static const uint8_t n_tags[] = {0x14, 0x10, 0x06, 0xff};
  guint shape = random_below(random, 4);
  *byte = (uint8_t)(first_tags[shape] + random_below(random, n_tags[shape]));
}

static void assert_sane(const ParspanReport *report) {
  g_assert_cmpuint(report->span_ns, <=, report->work_ns);
  g_autoptr(ParspanDocument) document = parspan_report_document(report, true);
  g_autofree char *text = parspan_document_to_text(document, false, true);
  g_autofree char *json = parspan_document_to_json(document);
  g_autofree char *csv = parspan_document_to_csv(document);
  g_assert_true(g_utf8_validate(text, -1, NULL));
  g_assert_true(g_utf8_validate(json, -1, NULL));
  g_assert_true(g_utf8_validate(csv, -1, NULL));
}

static void test_mutations(void) {
  for (guint seed = 0; seed < (g_test_thorough() ? 5000 : 300); seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GArray) program = program_generate(random);
    g_autoptr(Script) script = script_new(seed % 3 ? PARSPAN_CLOCK_CPU : PARSPAN_CLOCK_CYCLES);
    script->sealed = false;
    script->chunk_bytes = 1000;
    program_play(program, script, random, 1 + seed % 4, 0);
    g_autoptr(GByteArray) part = g_bytes_unref_to_array(script_bytes(script));
    for (guint count = 1 + random_below(random, 30); count > 0; count--)
      mutate(part, random);
    g_autoptr(GError) error = NULL;
    g_autoptr(ParspanReport) report = report_bytes(part->data, part->len, &error);
    if (report)
      assert_sane(report);
    else
      g_assert_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED);
  }
}

/* Well-formed events in no sensible order reach more of the builder than damaged bytes do. */
static void test_random_events(void) {
  static const uint8_t first_tags[] = {0x01, 0x40, 0x80};
  static const uint8_t n_tags[] = {0x13, 0x10, 0x06};
  for (guint seed = 0; seed < (g_test_thorough() ? 5000 : 300); seed++) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
    Thread *team[3];
    script_fork(script, 0, team, 3);
    for (int i = 0; i < 400; i++) {
      guint shape = random_below(random, 3);
      uint64_t operands[] = {random_below(random, 2) ? team[random_below(random, 3)]->last_id
                                                     : random_below(random, 8),
                             random_below(random, 4)};
      thread_emit(team[random_below(random, 3)], random_below(random, 1000),
                  (uint8_t)(first_tags[shape] + random_below(random, n_tags[shape])), operands);
    }
    g_autoptr(ParspanReport) report = script_report(script);
    assert_sane(report);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/reader/varints", test_varints);
  g_test_add_func("/reader/wide-varints", test_wide_varints);
  g_test_add_func("/reader/unknown-kinds", test_unknown_kinds);
  g_test_add_func("/reader/unknown-kind-in-a-wait", test_unknown_kind_in_a_wait);
  g_test_add_func("/reader/unknown-kind-with-clock", test_unknown_kind_with_a_clock_record);
  g_test_add_func("/reader/versions", test_versions);
  g_test_add_func("/reader/not-a-part", test_not_a_part);
  g_test_add_func("/reader/cut-off", test_cut_off);
  g_test_add_func("/reader/checksum", test_checksum);
  g_test_add_func("/reader/record-cut-short", test_record_cut_short);
  g_test_add_func("/reader/blank-block-is-no-damage", test_blank_block_is_no_damage);
  g_test_add_func("/reader/wiped-chunk", test_wiped_chunk);
  g_test_add_func("/reader/overlapping-chunks", test_overlapping_chunks);
  g_test_add_func("/reader/numbers-past-limits", test_numbers_past_limits);
  g_test_add_func("/reader/too-many-notices", test_too_many_notices);
  g_test_add_func("/reader/fact-too-long", test_fact_too_long);
  g_test_add_func("/reader/too-much-time", test_too_much_time);
  g_test_add_func("/reader/recorder-gave-up", test_recorder_gave_up);
  g_test_add_func("/reader/missing-thread", test_missing_thread);
  g_test_add_func("/reader/mutations", test_mutations);
  g_test_add_func("/reader/random-events", test_random_events);
  return g_test_run();
}
