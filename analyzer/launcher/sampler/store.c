#include "launcher/sampler/store.h"

#include "format/ring.h"
#include "format/writer.h"
#include "launcher/sampler/sampler.h"
#include "profile/found.h"
#include "profile/vector.h"

#include <errno.h>

struct ParspanStore {
  ParspanWriter writer;
  ParspanChunkHeader *chunk;
  uint32_t chunks;
  uint32_t modules;
  uint32_t codes;
  GHashTable *stacks;        /* numbers, by caller and code */
  GHashTable *texts;         /* numbers */
  GHashTable *found_numbers; /* by module and offset */
  GPtrArray *found;          /* GByteArray: their records */
  GHashTable *diversions;
  uint64_t last_ticks;
  uint64_t limit;
  uint64_t dropped; /* at the limit */
};

static int next_chunk(ParspanStore *store, size_t needed) {
  g_clear_pointer(&store->chunk, parspan_chunk_close);
  size_t size = parspan_chunk_size(store->chunks / 8);
  ParspanChunkHeader header = {.sequence = store->chunks++};
  return parspan_writer_add_chunk(&store->writer, MAX(size, needed), &header, &store->chunk);
}

static void put(ParspanStore *store, ParspanTag tag, const ParspanField *fields, size_t count) {
  uint32_t *error = &store->writer.header->stop_errno;
  size_t needed = sizeof *store->chunk + parspan_record_room(fields, count);
  if (!*error && (!store->chunk || store->chunk->length + needed > store->chunk->size))
    *error = (uint32_t)next_chunk(store, needed);
  if (!*error)
    parspan_writer_add_fact(&store->writer, &store->chunk, tag, fields, count);
}

ParspanStore *parspan_store_new(const char *profile, bool by_timer, bool sees_kernel,
                                bool emulates) {
  ParspanStore *store = g_new0(ParspanStore, 1);
  int error = parspan_writer_create(&store->writer, profile, PARSPAN_SAMPLES_SUFFIX);
  if (error) {
    g_free(store);
    errno = error;
    return NULL;
  }
  store->stacks = g_hash_table_new(parspan_pair_hash, NULL);
  store->diversions = g_hash_table_new(NULL, NULL);
  store->found_numbers = g_hash_table_new(parspan_pair_hash, NULL);
  store->found = g_ptr_array_new_with_free_func((GDestroyNotify)g_byte_array_unref);
  store->limit = UINT64_MAX;
  store->texts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  put(store, PARSPAN_RECORD_SAMPLER,
      PARSPAN_FIELDS(PARSPAN_NUMBER(by_timer), PARSPAN_NUMBER(sees_kernel),
                     PARSPAN_NUMBER(PARSPAN_SAMPLE_PERIOD_NS), PARSPAN_NUMBER(emulates)));
  return store;
}

void parspan_store_free(ParspanStore *store) {
  parspan_store_lost(store, store->dropped);
  g_hash_table_unref(store->diversions);
  parspan_chunk_close(store->chunk);
  parspan_writer_close(&store->writer);
  g_hash_table_unref(store->stacks);
  g_hash_table_unref(store->texts);
  g_hash_table_unref(store->found_numbers);
  g_ptr_array_unref(store->found);
  g_free(store);
}

const char *parspan_store_path(const ParspanStore *store) {
  return store->writer.path;
}

uint64_t parspan_store_size(const ParspanStore *store) {
  return store->writer.header->size;
}

void parspan_store_limit(ParspanStore *store, uint64_t size) {
  store->limit = size;
}

GHashTable *parspan_store_diversions(ParspanStore *store) {
  return store->diversions;
}

static uint32_t module_number(ParspanStore *store, ParspanBinary *binary) {
  if (binary->number || !binary->module.path)
    return binary->number;
  size_t size;
  const void *id = g_bytes_get_data(binary->module.build_id, &size);
  binary->number = ++store->modules;
  put(store, PARSPAN_RECORD_MODULE,
      PARSPAN_FIELDS(PARSPAN_NUMBER(binary->number), parspan_field_text(binary->module.path),
                     parspan_field_bytes(id, size), PARSPAN_NUMBER(binary->module.modified_s)));
  return binary->number;
}

static uint32_t code_number(ParspanStore *store, ParspanFrame *frame) {
  if (!frame->number) {
    uint32_t module = module_number(store, frame->binary);
    put(store, PARSPAN_RECORD_CODE,
        PARSPAN_FIELDS(PARSPAN_NUMBER(module), PARSPAN_NUMBER(frame->offset)));
    frame->number = ++store->codes;
  }
  return frame->number;
}

static uint32_t stack_number(ParspanStore *store, uint32_t caller, uint32_t code,
                             ParspanThreadMode mode) {
  void *key = GSIZE_TO_POINTER((uint64_t)caller << 32 | (code * PARSPAN_N_MODES + mode));
  uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(store->stacks, key));
  if (!number) {
    number = g_hash_table_size(store->stacks) + 1;
    g_hash_table_insert(store->stacks, key, GUINT_TO_POINTER(number));
    put(store, PARSPAN_RECORD_STACK,
        PARSPAN_FIELDS(PARSPAN_NUMBER(caller), PARSPAN_NUMBER(code), PARSPAN_NUMBER(mode)));
  }
  return number;
}

/* Past the format's limit, it is unknown. */
static uint16_t found_number(ParspanStore *store, const ParspanTeamWork *work) {
  void *key = GSIZE_TO_POINTER((uint64_t)module_number(store, work->binary) << 40 ^
                               work->found.address << 2 ^ work->found.kind);
  guint number = GPOINTER_TO_UINT(g_hash_table_lookup(store->found_numbers, key));
  if (number || PARSPAN_FIRST_FOUND + store->found->len > UINT16_MAX)
    return (uint16_t)number;
  ParspanFoundSite site = {.number = PARSPAN_FIRST_FOUND + store->found->len,
                           .kind = work->found.kind,
                           .flags = work->found.flags,
                           .offset = work->found.address,
                           .module = work->binary->module};
  ParspanField fields[PARSPAN_FOUND_FIELDS];
  put(store, PARSPAN_RECORD_FOUND, fields, parspan_found_to_fields(&site, fields));
  g_ptr_array_add(store->found, parspan_records_append_found(g_byte_array_new(), &site));
  g_hash_table_insert(store->found_numbers, key, GUINT_TO_POINTER(site.number));
  return (uint16_t)site.number;
}

const GByteArray *parspan_store_found(const ParspanStore *store, uint32_t number) {
  return store->found->pdata[number - PARSPAN_FIRST_FOUND];
}

static ParspanActivity number_activity(ParspanStore *store, const ParspanTeamWork *work) {
  ParspanActivity activity = work->activity;
  activity.doing = work->found.kind ? found_number(store, work) : activity.doing;
  return activity;
}

static void put_activities(ParspanStore *store, const ParspanActivity *activities) {
  ParspanField fields[2 * 5];
  size_t count = 0;
  size_t used = 0;
  for (const ParspanActivity *own = activities; own < activities + 2; own++) {
    uint32_t numbers[] = {own->doing, own->left, own->extent, own->extent_kind, own->stride};
    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
      fields[count++] = PARSPAN_NUMBER(numbers[i]);
      used = numbers[i] ? count : used;
    }
  }
  if (used)
    put(store, PARSPAN_RECORD_ACTIVITY, fields, used);
}

static void put_glimpse(ParspanStore *store, const ParspanGlimpse *glimpse) {
  const ParspanWindow *window = &glimpse->window;
  ParspanField fields[4 + PARSPAN_GLIMPSED_PAGES] = {
      PARSPAN_NUMBER(window->end), PARSPAN_NUMBER(window->ns), PARSPAN_NUMBER(window->instructions),
      PARSPAN_NUMBER(window->lines)};
  size_t count = window->end ? 4 : 1;
  for (size_t i = 0; i < PARSPAN_GLIMPSED_PAGES && glimpse->pages[i]; i++)
    fields[count++] = PARSPAN_NUMBER(glimpse->pages[i] - (i ? glimpse->pages[i - 1] : 0));
  if (count > 1)
    put(store, PARSPAN_RECORD_GLIMPSE, fields, count);
}

ParspanSample parspan_store_describe(ParspanStore *store, const ParspanTrace *trace,
                                     ParspanThreadMode mode, const ParspanReading *reading) {
  ParspanSample sample = {0};
  if (parspan_store_size(store) > store->limit) {
    store->dropped++;
    return sample;
  }
  for (size_t i = trace->count; i-- > 0;)
    sample.stack = stack_number(store, sample.stack, code_number(store, trace->frames[i]),
                                i ? PARSPAN_MODE_USER : mode);
  sample.activities[0] = number_activity(store, &reading->inner);
  sample.activities[1] = number_activity(store, &reading->outer);
  return sample;
}

void parspan_store_spin(ParspanStore *store, ParspanFrame *frame) {
  put(store, PARSPAN_RECORD_SPIN, PARSPAN_FIELDS(PARSPAN_NUMBER(code_number(store, frame))));
}

void parspan_store_sharing(ParspanStore *store, uint32_t stack, ParspanSharing sharing,
                           const char *variable) {
  put(store, PARSPAN_RECORD_SHARING,
      PARSPAN_FIELDS(PARSPAN_NUMBER(stack), PARSPAN_NUMBER(sharing.group),
                     PARSPAN_NUMBER(sharing.kind), PARSPAN_NUMBER(sharing.stalled),
                     PARSPAN_NUMBER(sharing.lines), PARSPAN_NUMBER(sharing.sharers),
                     parspan_field_text(variable)));
}

void parspan_store_bandwidth(ParspanStore *store, double bytes_per_ns) {
  put(store, PARSPAN_RECORD_BANDWIDTH,
      PARSPAN_FIELDS(PARSPAN_NUMBER((uint64_t)(1000 * bytes_per_ns))));
}

void parspan_store_sample(ParspanStore *store, ParspanMoment moment,
                          const ParspanSample *described) {
  GArray *diversion = g_hash_table_lookup(store->diversions, GUINT_TO_POINTER(moment.pid));
  ParspanSample sample = *described;
  sample.weight_ns = moment.weight_ns;
  if (diversion) {
    g_array_append_vals(
        diversion,
        &(ParspanDivertedSample){.ticks = moment.ticks, .tid = moment.tid, .sample = sample}, 1);
    return;
  }
  put_activities(store, sample.activities);
  put_glimpse(store, &sample.glimpse);
  uint32_t weight_ns = moment.weight_ns == PARSPAN_SAMPLE_PERIOD_NS ? 0 : moment.weight_ns;
  put(store, PARSPAN_RECORD_SAMPLE,
      PARSPAN_FIELDS(PARSPAN_NUMBER(parspan_zigzag(moment.ticks - store->last_ticks)),
                     PARSPAN_NUMBER(moment.pid),
                     PARSPAN_NUMBER(parspan_zigzag((uint64_t)moment.tid - moment.pid)),
                     PARSPAN_NUMBER(sample.stack), PARSPAN_NUMBER(weight_ns)));
  store->last_ticks = moment.ticks;
}

void parspan_store_image(ParspanStore *store, uint32_t pid, uint64_t ticks) {
  g_hash_table_remove(store->diversions, GUINT_TO_POINTER(pid));
  put(store, PARSPAN_RECORD_IMAGE, PARSPAN_FIELDS(PARSPAN_NUMBER(pid), PARSPAN_NUMBER(ticks)));
}

void parspan_store_gave_way(ParspanStore *store, uint32_t pid, uint64_t ticks) {
  put(store, PARSPAN_RECORD_GAVE_WAY, PARSPAN_FIELDS(PARSPAN_NUMBER(pid), PARSPAN_NUMBER(ticks)));
}

void parspan_store_lost(ParspanStore *store, uint64_t count) {
  if (count)
    put(store, PARSPAN_RECORD_LOST, PARSPAN_FIELDS(PARSPAN_NUMBER(count)));
}

static ParspanField text_number(ParspanStore *store, const char *text) {
  guint number = text ? GPOINTER_TO_UINT(g_hash_table_lookup(store->texts, text)) : 0;
  if (text && !number) {
    number = g_hash_table_size(store->texts) + 1;
    g_hash_table_insert(store->texts, g_strdup(text), GUINT_TO_POINTER(number));
    put(store, PARSPAN_RECORD_TEXT, PARSPAN_FIELDS(parspan_field_text(text)));
  }
  return PARSPAN_NUMBER(number);
}

static void store_code_names(ParspanStore *store, const ParspanCode *code) {
  g_autofree ParspanField *fields = g_new(ParspanField, 4 + 3 * (size_t)code->names->len);
  size_t count = 0;
  fields[count++] = PARSPAN_NUMBER(code->number);
  fields[count++] = PARSPAN_NUMBER(code->names->len);
  for (guint i = 0; i < code->names->len; i++) {
    const ParspanSourceName *name = &g_array_index(code->names, ParspanSourceName, i);
    fields[count++] = text_number(store, name->file);
    fields[count++] = PARSPAN_NUMBER(name->line);
    fields[count++] = text_number(store, name->function);
  }
  if (code->guard.line) {
    fields[count++] = PARSPAN_NUMBER(code->guard.level);
    fields[count++] = PARSPAN_NUMBER(code->guard.line);
  }
  put(store, PARSPAN_RECORD_CODE_NAMES, fields, count);
}

void parspan_store_names(ParspanStore *store, const ParspanSamples *samples) {
  for (guint i = 0; i < samples->codes->len; i++)
    if (g_array_index(samples->codes, ParspanCode, i).was_looked_up)
      store_code_names(store, &g_array_index(samples->codes, ParspanCode, i));
}
