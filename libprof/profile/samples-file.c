/* Reads one process's share of a samples file. Records refer only to earlier ones, by their order,
 * so reading ends at the first damage. */
#include "profile/chunks.h"
#include "profile/found.h"
#include "profile/samples.h"

#include <string.h>

typedef struct {
  ParspanAddress address;
  ParspanCursor names; /* the fields of its CODE_NAMES, if any */
  bool spins;
  uint32_t taken; /* 1 + its index among the part's codes, or 0 */
} Code;

typedef struct {
  ParspanStack links;
  ParspanCursor sharing; /* the fields of its record, if any */
  uint32_t taken;        /* its index among the part's stacks, or 0 */
} Stack;

typedef struct {
  uint32_t stream;
  uint64_t birth_ticks;
} Thread;

typedef struct {
  ParspanPart *part;
  ParspanSamples *samples;
  GArray *codes;                 /* Code, from 1 */
  GArray *stacks;                /* Stack, from 1 */
  GArray *texts;                 /* ParspanCursor at a text field, from 1 */
  GArray *found;                 /* ParspanCursor at a FOUND record, from PARSPAN_FIRST_FOUND */
  ParspanActivity activities[2]; /* for the next sample */
  ParspanGlimpse glimpse;        /* likewise */
  GArray *untaken;               /* scratch for take_stack() */
  GHashTable *threads;           /* by thread ID: a GArray of Thread, oldest first */
  uint32_t period_ns;
  uint64_t ticks;
  uint64_t end_ticks; /* when the process's ID passed to another process or program */
} Reader;

static bool read_sampler(Reader *reader, ParspanCursor *fields) {
  reader->samples->by_timer = parspan_cursor_number(fields);
  reader->samples->sees_kernel = parspan_cursor_number(fields);
  reader->period_ns = parspan_cursor_small(fields);
  reader->samples->is_emulated = parspan_cursor_number(fields);
  return true;
}

static bool read_module(Reader *reader, ParspanCursor *fields) {
  if (parspan_cursor_number(fields) != reader->samples->modules->len)
    return false;
  ParspanRecordedModule module = parspan_cursor_module(fields);
  g_array_append_val(reader->samples->modules, module);
  return module.path;
}

static bool read_code(Reader *reader, ParspanCursor *fields) {
  Code code = {.address.module = parspan_cursor_small(fields)};
  code.address.offset = parspan_cursor_number(fields);
  g_array_append_val(reader->codes, code);
  return code.address.module < reader->samples->modules->len;
}

static bool read_stack(Reader *reader, ParspanCursor *fields) {
  Stack stack = {.links.caller = parspan_cursor_small(fields)};
  stack.links.code = parspan_cursor_small(fields);
  uint32_t mode = parspan_cursor_small(fields);
  stack.links.mode = mode < PARSPAN_N_MODES ? mode : PARSPAN_MODE_USER;
  bool is_valid = stack.links.caller < reader->stacks->len && stack.links.code > 0 &&
                  stack.links.code < reader->codes->len;
  if (is_valid)
    g_array_append_val(reader->stacks, stack);
  return is_valid;
}

static uint32_t take_code(Reader *reader, uint32_t number) {
  Code *code = &g_array_index(reader->codes, Code, number);
  if (!code->taken) {
    const char *path =
        g_array_index(reader->samples->modules, ParspanRecordedModule, code->address.module).path;
    ParspanCode taken = {.module = path,
                         .offset = code->address.offset,
                         .is_library = parspan_module_role(path) != PARSPAN_ROLE_USER,
                         .module_index = code->address.module,
                         .number = number};
    code->taken = g_array_append_val(reader->samples->codes, taken)->len;
  }
  return code->taken - 1;
}

/* The part gets only the stacks and codes of its own samples. */
static uint32_t take_stack(Reader *reader, uint32_t number) {
  Stack *stacks = &g_array_index(reader->stacks, Stack, 0);
  g_array_set_size(reader->untaken, 0);
  for (uint32_t at = number; at && !stacks[at].taken; at = stacks[at].links.caller)
    g_array_append_val(reader->untaken, at);
  for (guint i = reader->untaken->len; i-- > 0;) {
    Stack *stack = &stacks[g_array_index(reader->untaken, uint32_t, i)];
    ParspanStack taken = {.caller = stacks[stack->links.caller].taken,
                          .code = take_code(reader, stack->links.code),
                          .number = (uint32_t)(stack - stacks),
                          .mode = stack->links.mode};
    stack->taken = g_array_append_val(reader->samples->stacks, taken)->len - 1;
  }
  return stacks[number].taken;
}

/* The last thread to have had the ID by then; 0 if the recorder followed none. */
static uint32_t stream_of(const Reader *reader, uint32_t tid) {
  const GArray *threads = g_hash_table_lookup(reader->threads, GUINT_TO_POINTER(tid));
  if (!threads)
    return 0;
  guint i = threads->len - 1;
  while (i > 0 && g_array_index(threads, Thread, i).birth_ticks > reader->ticks)
    i--;
  return g_array_index(threads, Thread, i).stream;
}

static GArray *array_under(GHashTable *table, uint32_t key, size_t element_size) {
  GArray *array = g_hash_table_lookup(table, GUINT_TO_POINTER(key));
  if (!array) {
    array = g_array_new(FALSE, FALSE, (guint)element_size);
    g_hash_table_insert(table, GUINT_TO_POINTER(key), array);
  }
  return array;
}

static bool is_ours(const Reader *reader, uint64_t pid, uint64_t ticks) {
  return pid == reader->part->pid && ticks >= reader->part->birth_ticks &&
         ticks < reader->end_ticks;
}

static bool read_found(Reader *reader, ParspanCursor *fields) {
  g_array_append_vals(reader->found, fields, 1);
  return parspan_cursor_number(fields) == reader->found->len - 1;
}

static bool read_activities(Reader *reader, ParspanCursor *fields) {
  for (ParspanActivity *own = reader->activities; own < reader->activities + 2; own++) {
    uint32_t doing = parspan_cursor_small(fields);
    own->left = parspan_cursor_small(fields);
    own->extent = parspan_cursor_small(fields);
    uint32_t kind = parspan_cursor_small(fields);
    own->stride = parspan_cursor_small(fields);
    if (doing >= MIN(reader->found->len, UINT16_MAX + 1) || kind >= PARSPAN_N_EXTENT_KINDS)
      return false;
    own->doing = (uint16_t)doing;
    own->extent_kind = (uint8_t)kind;
  }
  return true;
}

static bool read_spin(Reader *reader, ParspanCursor *fields) {
  uint32_t number = parspan_cursor_small(fields);
  if (number < reader->codes->len)
    g_array_index(reader->codes, Code, number).spins = true;
  return number < reader->codes->len;
}

static bool read_glimpse(Reader *reader, ParspanCursor *fields) {
  ParspanWindow *window = &reader->glimpse.window;
  window->end = parspan_cursor_small(fields);
  if (window->end) {
    window->ns = parspan_cursor_small(fields);
    window->instructions = parspan_cursor_small(fields);
    window->lines = parspan_cursor_small(fields);
  }
  for (uint32_t i = 0, page = 0; i < PARSPAN_GLIMPSED_PAGES && fields->at < fields->end; i++)
    reader->glimpse.pages[i] = page += parspan_cursor_small(fields);
  return window->end < PARSPAN_N_WINDOW_ENDS;
}

static bool read_sharing(Reader *reader, ParspanCursor *fields) {
  uint32_t number = parspan_cursor_small(fields);
  if (number < reader->stacks->len)
    g_array_index(reader->stacks, Stack, number).sharing = *fields;
  return number < reader->stacks->len;
}

static bool read_bandwidth(Reader *reader, ParspanCursor *fields) {
  reader->samples->bytes_per_ns = parspan_cursor_small(fields) / 1000.0;
  return true;
}

static void take_activities(Reader *reader, const ParspanSample *sample) {
  for (const ParspanActivity *own = sample->activities; own < sample->activities + 2; own++) {
    ParspanCursor record = g_array_index(reader->found, ParspanCursor, own->doing);
    reader->samples->shows_teams |= own->doing >= PARSPAN_DOING_REPEATED;
    if (record.at)
      parspan_part_read_found(reader->part, &record);
  }
}

static bool read_sample(Reader *reader, ParspanCursor *fields) {
  ParspanSample sample = {.activities = {reader->activities[0], reader->activities[1]},
                          .glimpse = reader->glimpse};
  reader->glimpse = (ParspanGlimpse){0};
  memset(reader->activities, 0, sizeof reader->activities);
  reader->ticks += parspan_unzigzag(parspan_cursor_number(fields));
  uint64_t pid = parspan_cursor_number(fields);
  if (reader->part->is_folded || !is_ours(reader, pid, reader->ticks))
    return true;
  uint32_t stream =
      stream_of(reader, (uint32_t)(pid + parspan_unzigzag(parspan_cursor_number(fields))));
  uint32_t stack = parspan_cursor_small(fields);
  uint32_t weight_ns = parspan_cursor_small(fields);
  if (stack == 0 || stack >= reader->stacks->len)
    return false;
  if (stream) {
    sample.time_ns = parspan_part_ticks_to_ns(reader->part, reader->ticks);
    sample.stack = take_stack(reader, stack);
    sample.weight_ns = weight_ns ? weight_ns : reader->period_ns;
    take_activities(reader, &sample);
    g_array_append_val(array_under(reader->samples->by_stream, stream, sizeof sample), sample);
  }
  return true;
}

static bool read_image(Reader *reader, ParspanCursor *fields) {
  uint64_t pid = parspan_cursor_number(fields);
  uint64_t ticks = parspan_cursor_number(fields);
  if (is_ours(reader, pid, ticks) && reader->part->chunks->len &&
      ticks > g_array_index(reader->part->chunks, ParspanChunk, 0).header.anchor_ticks)
    reader->end_ticks = ticks;
  return true;
}

static bool read_gave_way(Reader *reader, ParspanCursor *fields) {
  uint64_t pid = parspan_cursor_number(fields);
  reader->samples->gave_way |= is_ours(reader, pid, parspan_cursor_number(fields));
  return true;
}

static bool read_lost(Reader *reader, ParspanCursor *fields) {
  reader->samples->lost += parspan_cursor_small(fields);
  return true;
}

static bool read_text(Reader *reader, ParspanCursor *fields) {
  g_array_append_vals(reader->texts, fields, 1);
  ParspanCursor text = parspan_cursor_bytes(fields);
  return (size_t)(text.end - text.at) <= PARSPAN_TEXT_MAX;
}

static bool read_code_names(Reader *reader, ParspanCursor *fields) {
  uint32_t number = parspan_cursor_small(fields);
  if (number < reader->codes->len)
    g_array_index(reader->codes, Code, number).names = *fields;
  return number < reader->codes->len;
}

static bool read_chunk(Reader *reader, const ParspanChunk *chunk) {
  static bool (*const readers[256])(Reader *, ParspanCursor *) = {
      [PARSPAN_RECORD_SAMPLER] = read_sampler,   [PARSPAN_RECORD_MODULE] = read_module,
      [PARSPAN_RECORD_CODE] = read_code,         [PARSPAN_RECORD_STACK] = read_stack,
      [PARSPAN_RECORD_SAMPLE] = read_sample,     [PARSPAN_RECORD_IMAGE] = read_image,
      [PARSPAN_RECORD_GAVE_WAY] = read_gave_way, [PARSPAN_RECORD_LOST] = read_lost,
      [PARSPAN_RECORD_TEXT] = read_text,         [PARSPAN_RECORD_CODE_NAMES] = read_code_names,
      [PARSPAN_RECORD_FOUND] = read_found,       [PARSPAN_RECORD_ACTIVITY] = read_activities,
      [PARSPAN_RECORD_SPIN] = read_spin,         [PARSPAN_RECORD_GLIMPSE] = read_glimpse,
      [PARSPAN_RECORD_SHARING] = read_sharing,   [PARSPAN_RECORD_BANDWIDTH] = read_bandwidth,
  };
  ParspanCursor records = {
      .at = chunk->records, .end = chunk->records + chunk->header.length, .overrun = false};
  ParspanCursor fields;
  for (uint8_t tag; parspan_records_next(&records, &tag, &fields);)
    if (readers[tag] && !readers[tag](reader, &fields))
      return false;
  return !records.overrun;
}

/* A live chunk that was not yet sealed may have gained records that the next one refers to. */
static void read_chunks(Reader *reader, GBytes *bytes, bool is_live) {
  bool *damaged = &reader->samples->damaged;
  g_autoptr(GArray) chunks = parspan_chunks_find(bytes, is_live, false, damaged);
  *damaged |= ((const ParspanPartHeader *)g_bytes_get_data(bytes, NULL))->stop_errno != 0;
  for (guint i = 0; i < chunks->len; i++) {
    const ParspanChunk *chunk = &g_array_index(chunks, ParspanChunk, i);
    if (chunk->header.sequence != i || !read_chunk(reader, chunk)) {
      *damaged |= !is_live || chunk->header.sequence == i;
      return;
    }
    if (is_live && !chunk->header.checksum)
      return;
  }
}

static char *stored_text(const Reader *reader, ParspanCursor *fields) {
  uint32_t number = parspan_cursor_small(fields);
  fields->overrun |= number >= reader->texts->len;
  ParspanCursor text = g_array_index(reader->texts, ParspanCursor, fields->overrun ? 0 : number);
  return text.at ? parspan_cursor_text(&text) : NULL;
}

/* NULL if they are damaged; they are then looked up again. */
static GArray *stored_names(const Reader *reader, ParspanCursor fields, ParspanGuard *guard) {
  g_autoptr(GArray) names = parspan_source_names_new();
  uint32_t count = parspan_cursor_small(&fields);
  bool has_function = false;
  while (count <= PARSPAN_MAX_INLINED && names->len < count && !fields.overrun) {
    ParspanSourceName name = {.file = stored_text(reader, &fields)};
    name.line = parspan_cursor_small(&fields);
    name.function = stored_text(reader, &fields);
    has_function = name.function;
    g_array_append_val(names, name);
  }
  if (!has_function || fields.overrun)
    return NULL;
  guard->level = parspan_cursor_small(&fields);
  guard->line = parspan_cursor_small(&fields);
  return g_steal_pointer(&names);
}

static void take_folded_stacks(Reader *reader) {
  for (guint i = 0; i < reader->part->hit_stacks->len; i++) {
    uint32_t number = g_array_index(reader->part->hit_stacks, uint32_t, i);
    if (number < reader->stacks->len)
      g_hash_table_insert(reader->samples->folded_stacks, GUINT_TO_POINTER(number),
                          GUINT_TO_POINTER(take_stack(reader, number)));
  }
}

static void take_names(const Reader *reader) {
  for (guint i = 0; i < reader->samples->codes->len; i++) {
    ParspanCode *code = &g_array_index(reader->samples->codes, ParspanCode, i);
    ParspanCursor fields = g_array_index(reader->codes, Code, code->number).names;
    code->spins = g_array_index(reader->codes, Code, code->number).spins;
    if (fields.at && !(code->names = stored_names(reader, fields, &code->guard)))
      reader->samples->damaged = true;
  }
}

static void take_sharing(const Reader *reader, ParspanStack *stack) {
  ParspanCursor fields = g_array_index(reader->stacks, Stack, stack->number).sharing;
  if (!fields.at)
    return;
  uint32_t *numbers[] = {&stack->sharing.group, &stack->sharing.kind, &stack->sharing.stalled,
                         &stack->sharing.lines, &stack->sharing.sharers};
  for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
    *numbers[i] = parspan_cursor_small(&fields);
  char *variable = parspan_cursor_text(&fields);
  g_ptr_array_add(reader->samples->variables, variable);
  stack->variable = variable;
}

static void list_threads(const Reader *reader) {
  for (guint i = 0; i < reader->part->chunks->len; i++) {
    const ParspanChunkHeader *first = &g_array_index(reader->part->chunks, ParspanChunk, i).header;
    void *tid = g_hash_table_lookup(reader->part->thread_ids, GUINT_TO_POINTER(first->stream));
    Thread thread = {first->stream, first->base_ticks};
    if (tid && first->sequence == 0)
      g_array_append_val(array_under(reader->threads, GPOINTER_TO_UINT(tid), sizeof thread),
                         thread);
  }
}

static int compare_samples(const void *a, const void *b) {
  uint64_t first = ((const ParspanSample *)a)->time_ns;
  uint64_t second = ((const ParspanSample *)b)->time_ns;
  return (first > second) - (first < second);
}

/* Cores' counters may differ a little. */
static void put_in_order(void *stream, void *data, void *unused) {
  GArray *samples = data;
  for (guint i = 1; i < samples->len; i++)
    if (compare_samples(&g_array_index(samples, ParspanSample, i - 1),
                        &g_array_index(samples, ParspanSample, i)) > 0)
      g_array_sort(samples, compare_samples);
}

/* Time goes by at a contended line whatever the iteration, so it says nothing of their costs. */
static void forget_stalled_progress(void *stream, void *data, void *stacks) {
  GArray *samples = data;
  for (guint i = 0; i < samples->len; i++) {
    ParspanSample *sample = &g_array_index(samples, ParspanSample, i);
    if (g_array_index((GArray *)stacks, ParspanStack, sample->stack).sharing.stalled)
      sample->activities[0].left = sample->activities[1].left = 0;
  }
}

static GArray *table_of(size_t element_size) {
  return g_array_set_size(g_array_new(FALSE, TRUE, (guint)element_size), 1);
}

static void read_file(ParspanPart *part, ParspanSamples *samples, GBytes *bytes, bool is_live) {
  g_autoptr(GArray) codes = table_of(sizeof(Code));
  g_autoptr(GArray) stacks = table_of(sizeof(Stack));
  g_autoptr(GArray) texts = table_of(sizeof(ParspanCursor));
  g_autoptr(GArray) found = g_array_set_size(table_of(sizeof(ParspanCursor)), PARSPAN_FIRST_FOUND);
  g_autoptr(GArray) untaken = table_of(sizeof(uint32_t));
  g_autoptr(GHashTable) threads =
      g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
  Reader reader = {.part = part,
                   .samples = samples,
                   .codes = codes,
                   .stacks = stacks,
                   .texts = texts,
                   .found = found,
                   .untaken = untaken,
                   .threads = threads,
                   .end_ticks = UINT64_MAX};
  list_threads(&reader);
  read_chunks(&reader, bytes, is_live);
  take_folded_stacks(&reader);
  take_names(&reader);
  for (guint i = 1; i < samples->stacks->len; i++)
    take_sharing(&reader, &g_array_index(samples->stacks, ParspanStack, i));
  g_hash_table_foreach(samples->by_stream, put_in_order, NULL);
  g_hash_table_foreach(samples->by_stream, forget_stalled_progress, samples->stacks);
}

ParspanSamples *parspan_samples_open(ParspanPart *part) {
  ParspanSamples *samples = parspan_samples_new();
  g_autofree char *folder = g_path_get_dirname(part->path);
  g_autofree char *path = g_build_filename(folder, part->samples_name, NULL);
  bool is_name = !strchr(part->samples_name, '/') &&
                 g_str_has_suffix(part->samples_name, PARSPAN_SAMPLES_SUFFIX);
  bool is_live = false;
  g_autoptr(GBytes) bytes = is_name ? parspan_chunks_map(path, &is_live, NULL) : NULL;
  if (bytes && parspan_chunks_check_header(path, bytes, NULL))
    read_file(part, samples, bytes, is_live);
  else
    samples->damaged = true;
  return samples;
}
