/* Usage: write-profile-seeds FOLDER [PART]...
 * Writes the fuzzer's first inputs: random programs, other kinds of record, and the given parts
 * with their samples. */
#include "packed.h"
#include "unit/program.h"

#include "profile/chunks.h"
#include "profile/fold/fold.h"
#include "profile/fold/stored.h"
#include "profile/samples.h"

#include <string.h>

#define NUMBER PARSPAN_NUMBER
#define TEXT parspan_field_text
#define PID 42 /* as in every script */
#define N_PROGRAMS 24
#define MOST_BYTES 6000
#define N_SAMPLES 40
#define N_LONG_STRANDS 4

static void add_record(GByteArray *packed, uint8_t tag, const ParspanField *fields, size_t count) {
  g_autofree uint8_t *bytes = g_malloc(parspan_record_room(fields, count));
  g_byte_array_append(packed, bytes,
                      (guint)(parspan_record_put(bytes, tag, fields, count) - bytes));
}
#define RECORD(packed, tag, ...)                                                                   \
  add_record(packed, PARSPAN_RECORD_##tag, PARSPAN_FIELDS(__VA_ARGS__))

/* Three codes that call each other. The last has no stored name, so it is looked up. */
static void add_stacks(GByteArray *packed) {
  RECORD(packed, MODULE, NUMBER(1), TEXT("program"));
  for (uint32_t code = 1; code <= 3; code++) {
    RECORD(packed, CODE, NUMBER(1), NUMBER(code));
    RECORD(packed, STACK, NUMBER(code - 1), NUMBER(code), NUMBER(code == 3));
  }
  RECORD(packed, TEXT, TEXT("program.c"));
  RECORD(packed, TEXT, TEXT("main"));
  RECORD(packed, TEXT, TEXT("solve"));
  for (uint32_t code = 1; code <= 2; code++)
    RECORD(packed, CODE_NAMES, NUMBER(code), NUMBER(1), NUMBER(1), NUMBER(100 + code),
           NUMBER(1 + code));
}

static void add_samples(GByteArray *packed, uint64_t period_ns) {
  ParspanPartHeader file = {PARSPAN_PART_MAGIC, PARSPAN_FORMAT_MAJOR, PARSPAN_FORMAT_MINOR};
  ParspanChunkHeader chunk = {.magic = PARSPAN_CHUNK_MAGIC};
  g_byte_array_append(packed, (const guint8 *)&file, sizeof file);
  g_byte_array_append(packed, (const guint8 *)&chunk, sizeof chunk);
  RECORD(packed, SAMPLER, NUMBER(false), NUMBER(true), NUMBER(period_ns), NUMBER(true));
  add_stacks(packed);
  for (uint32_t i = 0; i < N_SAMPLES; i++) {
    RECORD(packed, GLIMPSE, NUMBER(i % PARSPAN_N_WINDOW_ENDS), NUMBER(period_ns), NUMBER(9000000),
           NUMBER(500000), NUMBER(1 + 4000 * i), NUMBER(7));
    RECORD(packed, SAMPLE, NUMBER(parspan_zigzag(i ? period_ns : SCRIPT_BIRTH_TICKS)), NUMBER(PID),
           NUMBER(parspan_zigzag(i % 2)), NUMBER(1 + i % 3), NUMBER(0));
  }
  RECORD(packed, SHARING, NUMBER(2), NUMBER(1), NUMBER(PARSPAN_SHARING_FALSE), NUMBER(800),
         NUMBER(1), NUMBER(8), TEXT("slots"));
  RECORD(packed, BANDWIDTH, NUMBER(20000));
  RECORD(packed, LOST, NUMBER(1));
}

static GByteArray *packed_new(void) {
  return g_byte_array_append(g_byte_array_new(), (const guint8 *)PACKED_RUN_ID,
                             strlen(PACKED_RUN_ID));
}

/* A part's first chunk has facts, so its header will do for another. A tick's length takes two
 * anchors that differ. */
static void begin_facts(GByteArray *packed) {
  ParspanChunkHeader facts;
  memcpy(&facts, packed->data + strlen(PACKED_RUN_ID) + sizeof(ParspanPartHeader), sizeof facts);
  facts.anchor_ticks++;
  facts.anchor_ns++;
  g_byte_array_append(packed, (const guint8 *)&facts, sizeof facts);
}

/* A script's facts come before its events. */
static void add_folded_part(GByteArray *packed, Script *script, GBytes *bytes) {
  g_autoptr(ParspanPart) part = parspan_part_read("seed", bytes, NULL);
  part->samples = g_steal_pointer(&script->samples);
  g_autoptr(ParspanSites) sites = parspan_sites_new(part);
  g_autoptr(ParspanGraph) graph =
      parspan_graph_build(part, sites, (ParspanPhase){0}, NULL, NULL, NULL);
  parspan_graph_fold(graph, false, N_LONG_STRANDS);
  g_autoptr(GBytes) facts =
      g_bytes_new_from_bytes(bytes, 0, g_array_index(part->chunks, ParspanChunk, 0).offset);
  packed_add_file(packed, facts);
  begin_facts(packed);
  parspan_graph_store(graph, &graph->totals, packed);
}

static GByteArray *pack_with_samples(Script *script, GRand *random) {
  for (guint stream = 1; stream < script->threads->len; stream++)
    FACT(script, PARSPAN_RECORD_THREAD, NUMBER(stream), NUMBER(PID + stream - 1));
  FACT(script, PARSPAN_RECORD_SAMPLED, TEXT(PACKED_SAMPLES_NAME));
  g_autoptr(GBytes) part = script_bytes(script);
  GByteArray *packed = packed_new();
  if (random_below(random, 3) == 0)
    add_folded_part(packed, script, part);
  else
    packed_add_file(packed, part);
  g_clear_pointer(&script->samples, parspan_samples_free);
  add_samples(packed, script->main->now_ns / N_SAMPLES);
  if (random_below(random, 6) == 0) /* a second run */
    packed_add_file(packed, part);
  return packed;
}

static GByteArray *random_program(GRand *random) {
  g_autoptr(GArray) program = program_generate(random);
  g_autoptr(Script) script =
      script_new(random_below(random, 4) ? PARSPAN_CLOCK_CPU : PARSPAN_CLOCK_CYCLES);
  script->is_varied = random_below(random, 2);
  program_play(program, script, random, 1 + random_below(random, 3), 0);
  return pack_with_samples(script, random);
}

static void add_other_facts(Script *script, GRand *random) {
  script_add_region(script, 1, "phase");
  FACT(script, PARSPAN_RECORD_COUNTED, NUMBER(random_below(random, PARSPAN_N_ROLES)), TEXT("a"));
  FACT(script, PARSPAN_RECORD_NOTICE, NUMBER(random_below(random, PARSPAN_N_NOTICES)), NUMBER(1),
       TEXT("libtbb.so.12"));
  FACT(script, PARSPAN_RECORD_SITE, NUMBER(PARSPAN_N_SITE_KINDS), NUMBER(SITE(TASK)), NUMBER(1),
       NUMBER(1), NUMBER(1), NUMBER(2), TEXT(";program.c;_Z5solvev;7;1;;"), NUMBER(2), NUMBER(1),
       NUMBER(3));
  FACT(script, PARSPAN_RECORD_AFFINITY, NUMBER(1), TEXT("\x0f"));
  FACT(script, PARSPAN_RECORD_TAIL, NUMBER(2), NUMBER(SCRIPT_BIRTH_TICKS), NUMBER(MS));
  FACT(script, PARSPAN_RECORD_JOB, NUMBER(1), NUMBER(4), TEXT("node"), NUMBER(MS), NUMBER(2));
  FACT(script, PARSPAN_RECORD_DEADLINE, NUMBER(MS));
  FACT(script, PARSPAN_RECORD_LAUNCH, NUMBER(100 * MS), NUMBER(0), NUMBER(2));
}

/* Random programs have no groups or counts. Here every kind of event occurs. */
static GByteArray *random_events(GRand *random) {
  static const uint8_t first_tags[] = {0x01, 0x40, 0x80};
  g_autoptr(Script) script = script_new(PARSPAN_CLOCK_CPU);
  add_other_facts(script, random);
  Thread *team[2];
  EMIT(script->main, MS, BEGIN_REGION, 1);
  script_fork(script, MS, team, 2);
  for (int i = 0; i < 60; i++) {
    Thread *thread = team[random_below(random, 2)];
    uint64_t operands[] = {random_below(random, 4) ? random_below(random, PARSPAN_N_SITE_KINDS + 1)
                                                   : team[random_below(random, 2)]->last_id,
                           random_below(random, 4)};
    if (i % 8 == 0) {
      thread_record(thread, PARSPAN_RECORD_COUNTS, PARSPAN_FIELDS(NUMBER(i)));
      thread_clock(thread, MS, MS, US);
    }
    thread_emit(thread, random_below(random, 4 * MS),
                (uint8_t)(first_tags[random_below(random, 3)] + random_below(random, 0x16)),
                operands);
  }
  script_join(team, 2);
  return pack_with_samples(script, random);
}

static void add_stored_file(GByteArray *packed, const char *path) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GBytes) bytes = parspan_chunks_map(path, &(bool){false}, &error);
  g_assert_no_error(error);
  packed_add_file(packed, bytes);
}

/* The last SAMPLED record counts, so one more gives the samples the name that they will have. */
static GByteArray *stored_part(const char *path) {
  g_autoptr(GError) error = NULL;
  g_autoptr(ParspanPart) part = parspan_part_open(path, &error);
  g_assert_no_error(error);
  GByteArray *packed = packed_new();
  add_stored_file(packed, path);
  if (!part->samples_name)
    return packed;
  begin_facts(packed);
  RECORD(packed, SAMPLED, TEXT(PACKED_SAMPLES_NAME));
  g_autofree char *folder = g_path_get_dirname(path);
  g_autofree char *samples = g_build_filename(folder, part->samples_name, NULL);
  add_stored_file(packed, samples);
  return packed;
}

/* Takes ownership of `packed`. */
static void write_seed(const char *folder, GByteArray *packed) {
  static unsigned count;
  g_autofree char *path = g_strdup_printf("%s/seed-%u", folder, count++);
  g_assert_true(g_file_set_contents_full(path, (const char *)packed->data, packed->len,
                                         G_FILE_SET_CONTENTS_NONE, 0666, NULL));
  g_byte_array_unref(packed);
}

int main(int argc, char **argv) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (int written = 0; written < N_PROGRAMS;) {
    g_autoptr(GByteArray) program = random_program(random);
    if (program->len > MOST_BYTES) /* a small input runs many times as often */
      continue;
    write_seed(argv[1], g_steal_pointer(&program));
    write_seed(argv[1], random_events(random));
    written++;
  }
  for (int i = 2; i < argc; i++)
    write_seed(argv[1], stored_part(argv[i]));
  return 0;
}
