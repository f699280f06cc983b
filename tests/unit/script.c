#include "script.h"

#include "format/writer.h"
#include "profile/decoder.h"

#include <string.h>

#define NUMBER PARSPAN_NUMBER

static void thread_free(void *thread) {
  g_ptr_array_unref(((Thread *)thread)->chunks);
  g_free(thread);
}

Thread *script_add_thread(Script *script, uint64_t start_ns) {
  Thread *thread = g_new(Thread, 1);
  *thread = (Thread){.script = script,
                     .stream = script->threads->len,
                     .now_ns = start_ns,
                     .written_ns = start_ns,
                     .last_id = script->threads->len,
                     .chunks = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref)};
  g_ptr_array_add(script->threads, thread);
  return thread;
}

void script_add_site(Script *script, uint32_t number, ParspanSiteKind kind, const char *file,
                     uint32_t line) {
  FACT(script, PARSPAN_RECORD_SITE, NUMBER(number), NUMBER(kind), NUMBER(1), NUMBER(number));
  FACT(script, PARSPAN_RECORD_NAME, NUMBER(number), parspan_field_text(file), NUMBER(line),
       parspan_field_text("main"));
}

Script *script_new(ParspanClock clock) {
  Script *script = g_new(Script, 1);
  *script = (Script){.clock = clock,
                     .chunk_bytes = 1 << 16,
                     .sealed = true,
                     .exits = true,
                     .grant = {.hardware_threads = 64, .threads_per_core = 1, .allowed_cpus = 64},
                     .threads = g_ptr_array_new_with_free_func(thread_free)};
  script_add_thread(script, 0);
  FACT(script, PARSPAN_RECORD_MODULE, NUMBER(1), parspan_field_text("program"));
  for (uint32_t kind = PARSPAN_SITE_PARALLEL; kind < PARSPAN_N_SITE_KINDS; kind++)
    script_add_site(script, kind, (ParspanSiteKind)kind, "program.c", kind);
  script->main = script_add_thread(script, 0);
  EMIT(script->main, 0, ROOT);
  return script;
}

void script_free(Script *script) {
  g_ptr_array_unref(script->threads);
  g_free(script);
}

static GByteArray *chunk_with_room(Thread *thread) {
  GPtrArray *chunks = thread->chunks;
  GByteArray *chunk = chunks->len ? chunks->pdata[chunks->len - 1] : NULL;
  if (chunk &&
      (thread->has_clock || chunk->len < sizeof(ParspanChunkHeader) + thread->script->chunk_bytes))
    return chunk;
  bool has_cycles = thread->script->clock == PARSPAN_CLOCK_CYCLES;
  ParspanChunkHeader header = {.magic = PARSPAN_CHUNK_MAGIC,
                               .flags = has_cycles ? PARSPAN_CHUNK_CYCLES : 0,
                               .stream = thread->stream,
                               .sequence = chunks->len,
                               .base_ticks = SCRIPT_BIRTH_TICKS + thread->written_ns,
                               .last_id = thread->last_id,
                               .rate_cycles = has_cycles ? 2000 : 0,
                               .rate_ns = has_cycles ? 1000 : 0};
  thread->address = 0;
  chunk = g_byte_array_append(g_byte_array_new(), (const guint8 *)&header, sizeof header);
  g_ptr_array_add(chunks, chunk);
  return chunk;
}

static bool issues_id(uint8_t tag) {
  return tag == PARSPAN_EVENT_SPAWN || tag == PARSPAN_EVENT_CALL || tag == PARSPAN_EVENT_FORK ||
         tag == PARSPAN_EVENT_SPAWN_SIBLING || tag == PARSPAN_EVENT_SPAWN_THREAD ||
         tag == PARSPAN_EVENT_SUSPEND || tag == PARSPAN_EVENT_SPAWN_GROUP ||
         tag == PARSPAN_EVENT_SPAWN_BEGUN || tag == PARSPAN_EVENT_SPAWN_PART;
}

uint64_t thread_emit(Thread *thread, uint64_t after_ns, uint8_t tag, const uint64_t operands[2]) {
  GByteArray *chunk = chunk_with_room(thread);
  uint8_t bytes[1 + 4 * PARSPAN_VARINT_MAX] = {tag};
  uint8_t *at = parspan_varint_put(bytes + 1, thread->now_ns + after_ns - thread->written_ns);
  if (thread->script->clock == PARSPAN_CLOCK_CYCLES)
    at = parspan_varint_put(at, thread->cycles_plus_one);
  unsigned count = MIN(PARSPAN_TAG_SHAPE(tag), 2);
  for (unsigned i = 0; i < count; i++) {
    bool is_address = i + 1 == count && parspan_tag_has_address(tag);
    at = parspan_varint_put(at, is_address ? parspan_zigzag(operands[i] - thread->address)
                                           : operands[i]);
    thread->address = is_address ? operands[i] : thread->address;
  }
  g_byte_array_append(chunk, bytes, (guint)(at - bytes));
  thread->written_ns = thread->now_ns += after_ns + thread->pause_ns;
  thread->pause_ns = thread->cycles_plus_one = 0;
  thread->has_clock = false;
  return thread->last_id += issues_id(tag) ? PARSPAN_ID_STEP : 0;
}

void thread_record(Thread *thread, uint8_t tag, const ParspanField *fields, size_t count) {
  g_autofree uint8_t *bytes = g_malloc(parspan_record_room(fields, count));
  uint8_t *end = parspan_record_put(bytes, tag, fields, count);
  g_byte_array_append(chunk_with_room(thread), bytes, (guint)(end - bytes));
}

void thread_clock(Thread *thread, uint64_t cpu_ns, uint64_t blocked_ns, uint64_t pause_ns) {
  thread_record(thread, PARSPAN_RECORD_CLOCK,
                PARSPAN_FIELDS(NUMBER(cpu_ns), NUMBER(blocked_ns), NUMBER(pause_ns)));
  thread->has_clock = true;
  thread->pause_ns = pause_ns;
}

void script_fork(Script *script, uint64_t after_ns, Thread **team, uint32_t size) {
  uint64_t id = EMIT(script->main, after_ns, FORK, SITE(PARALLEL), PARSPAN_TEAM_DEFAULT);
  for (uint32_t i = 0; i < size; i++) {
    team[i] = i ? script_add_thread(script, script->main->now_ns) : script->main;
    if (i)
      EMIT(team[i], 0, RANK, i);
    EMIT(team[i], 0, ENTER_TEAM, id, size);
  }
}

void script_join(Thread **team, uint32_t size) {
  uint64_t last_ns = 0;
  for (uint32_t i = 0; i < size; i++) {
    EMIT(team[i], 0, BARRIER);
    last_ns = MAX(last_ns, team[i]->now_ns);
  }
  for (uint32_t i = 0; i < size; i++)
    EMIT(team[i], last_ns - team[i]->now_ns, LEAVE_TEAM);
  EMIT(team[0], 0, JOIN_TEAM);
}

static void add_process(Script *script) {
  const ParspanGrant *grant = &script->grant;
  FACT(script, PARSPAN_RECORD_PROCESS, NUMBER(42), NUMBER(script->clock),
       NUMBER(SCRIPT_BIRTH_TICKS), NUMBER(true), NUMBER(grant->hardware_threads),
       NUMBER(grant->threads_per_core), NUMBER(grant->allowed_cpus), NUMBER(grant->quota_millicpus),
       parspan_field_bytes("./program\0a b", sizeof "./program\0a b"));
  FACT(script, PARSPAN_RECORD_NOTICE, NUMBER(PARSPAN_NOTICE_RUNTIME), NUMBER(0),
       parspan_field_text("libomp.so.5"));
  if (script->exits)
    FACT(script, PARSPAN_RECORD_EXIT, NUMBER(SCRIPT_BIRTH_TICKS + script->main->now_ns),
         NUMBER(script->unfollowed_ns), NUMBER(grant->throttled_ns));
}

static size_t size_on_disk(const GByteArray *chunk) {
  return ((size_t)chunk->len + PARSPAN_BLOCK_SIZE - 1) / PARSPAN_BLOCK_SIZE * PARSPAN_BLOCK_SIZE;
}

GBytes *script_bytes(Script *script) {
  add_process(script);
  g_autoptr(GPtrArray) chunks = g_ptr_array_new();
  for (guint i = 0; i < script->threads->len; i++)
    g_ptr_array_extend(chunks, ((Thread *)script->threads->pdata[i])->chunks, NULL, NULL);
  size_t size = PARSPAN_BLOCK_SIZE;
  for (guint i = 0; i < chunks->len; i++)
    size += size_on_disk(chunks->pdata[i]);

  uint8_t *data = g_malloc0(size);
  *(ParspanPartHeader *)data =
      (ParspanPartHeader){PARSPAN_PART_MAGIC, PARSPAN_FORMAT_MAJOR, PARSPAN_FORMAT_MINOR, 0, size};
  size_t offset = PARSPAN_BLOCK_SIZE;
  for (guint i = 0; i < chunks->len; i++) {
    const GByteArray *chunk = chunks->pdata[i];
    ParspanChunkHeader *header = memcpy(data + offset, chunk->data, chunk->len);
    header->size = (uint32_t)size_on_disk(chunk);
    header->length = chunk->len - (uint32_t)sizeof *header;
    header->anchor_ticks = header->anchor_ns = offset;
    header->checksum = script->sealed ? parspan_chunk_checksum(header) : 0;
    offset += header->size;
  }
  return g_bytes_new_take(data, size);
}

ParspanPart *script_part(Script *script) {
  g_autoptr(GBytes) bytes = script_bytes(script);
  g_autoptr(GError) error = NULL;
  ParspanPart *part = parspan_part_read("script.part", bytes, &error);
  g_assert_no_error(error);
  part->samples = g_steal_pointer(&script->samples);
  return part;
}

ParspanReport *script_report_part(ParspanPart *part, const ParspanRequest *request,
                                  GError **error) {
  ParspanRun *run = parspan_request_run(request, part, error);
  return run ? parspan_report_new(run) : NULL;
}

ParspanReport *script_report(Script *script) {
  g_autoptr(GError) error = NULL;
  ParspanReport *report = script_report_part(script_part(script), &(ParspanRequest){0}, &error);
  g_assert_no_error(error);
  return parspan_report_judge(report);
}

const ParspanRow *report_row(const ParspanReport *report, ParspanSiteKind site) {
  return &report->outcome->all_rows[parspan_sites_find(report->sites, site)];
}

ParspanDiagnosis *report_diagnose(ParspanReport *report) {
  ParspanDiagnosis *diagnosis = parspan_diagnosis_new(64);
  parspan_report_add_forecast(report, 64);
  parspan_diagnosis_finish(diagnosis, report, NULL);
  parspan_report_add_advice(report, diagnosis, NULL);
  return diagnosis;
}

bool report_warns(const ParspanReport *report, const char *words) {
  for (guint i = 0; i < report->warnings->len; i++)
    if (strstr(report->warnings->pdata[i], words))
      return true;
  for (guint i = 0; i < report->notes->len; i++)
    if (strstr(report->notes->pdata[i], words))
      return true;
  return false;
}
