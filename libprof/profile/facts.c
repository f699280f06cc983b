/* Reads the facts stream. A field that a record lacks reads as zero, and extra ones are ignored. */
#include "profile/part.h"

#include "format/encoding.h"

#include <string.h>

static uint32_t small_number(ParspanCursor *fields) {
  uint64_t number = parspan_cursor_number(fields);
  return (uint32_t)MIN(number, UINT32_MAX);
}

/* NULL if empty. */
static char *text(ParspanCursor *fields) {
  ParspanCursor bytes = parspan_cursor_bytes(fields);
  return bytes.at < bytes.end ? g_strndup((const char *)bytes.at, (gsize)(bytes.end - bytes.at))
                              : NULL;
}

static GStrv words(ParspanCursor *fields) {
  ParspanCursor bytes = parspan_cursor_bytes(fields);
  GPtrArray *list = g_ptr_array_new();
  while (bytes.at < bytes.end) {
    size_t length = strnlen((const char *)bytes.at, (size_t)(bytes.end - bytes.at));
    g_ptr_array_add(list, g_strndup((const char *)bytes.at, length));
    bytes.at += MIN(length + 1, (size_t)(bytes.end - bytes.at));
  }
  g_ptr_array_add(list, NULL);
  return (GStrv)g_ptr_array_free(list, FALSE);
}

/* The element that the next field numbers, or NULL if that is past the format's limit. */
static void *numbered(ParspanPart *part, GArray *array, ParspanCursor *fields, uint32_t limit) {
  uint32_t index = small_number(fields);
  if (index == 0 || index >= limit) {
    part->damaged = true;
    return NULL;
  }
  if (index >= array->len)
    g_array_set_size(array, index + 1);
  return array->data + (size_t)index * g_array_get_element_size(array);
}

static void read_process(ParspanPart *part, ParspanCursor *fields) {
  part->pid = parspan_cursor_number(fields);
  uint32_t clock = small_number(fields);
  part->clock = clock && clock < PARSPAN_N_CLOCKS ? (ParspanClock)clock : PARSPAN_CLOCK_CPU;
  part->birth_ticks = parspan_cursor_number(fields);
  part->preloaded = parspan_cursor_number(fields);
  part->grant.hardware_threads = small_number(fields);
  part->grant.threads_per_core = small_number(fields);
  part->grant.allowed_cpus = small_number(fields);
  part->grant.quota_millicpus = small_number(fields);
  g_strfreev(part->command);
  part->command = words(fields);
}

static void read_module(ParspanPart *part, ParspanCursor *fields) {
  ParspanRecordedModule *module = numbered(part, part->modules, fields, PARSPAN_MAX_MODULES);
  if (!module || module->build_id)
    return;
  module->path = text(fields);
  ParspanCursor id = parspan_cursor_bytes(fields);
  module->build_id = g_bytes_new(id.at, (gsize)(id.end - id.at));
  module->modified_s = parspan_cursor_number(fields);
}

static ParspanAddress address(const ParspanPart *part, ParspanCursor *fields) {
  uint32_t module = small_number(fields);
  uint64_t offset = parspan_cursor_number(fields);
  bool known = module < part->modules->len &&
               g_array_index(part->modules, ParspanRecordedModule, module).path;
  return known ? (ParspanAddress){module, offset} : (ParspanAddress){0};
}

static void read_site(ParspanPart *part, ParspanCursor *fields) {
  ParspanRecordedSite *site = numbered(part, part->sites, fields, PARSPAN_MAX_SITES);
  if (!site)
    return;
  uint32_t kind = small_number(fields);
  site->kind = kind < PARSPAN_N_SITE_KINDS && kind != PARSPAN_SITE_SERIAL ? (ParspanSiteKind)kind
                                                                          : PARSPAN_SITE_UNKNOWN;
  site->call = address(part, fields);
  site->body = address(part, fields);
  g_free(site->location);
  site->location = text(fields);
  uint32_t count = small_number(fields);
  if (!count || site->callers)
    return;
  site->callers = g_array_append_val(g_array_new(FALSE, FALSE, sizeof(ParspanAddress)), site->call);
  for (uint32_t i = 1; i < count && i <= PARSPAN_MAX_CALLERS; i++) {
    ParspanAddress caller = address(part, fields);
    g_array_append_val(site->callers, caller);
  }
}

static void read_name(ParspanPart *part, ParspanCursor *fields) {
  ParspanRecordedSite *site = numbered(part, part->sites, fields, PARSPAN_MAX_SITES);
  if (!site)
    return;
  parspan_source_name_clear(&site->name);
  site->named = true;
  site->name.file = text(fields);
  site->name.line = small_number(fields);
  site->name.function = text(fields);
  uint64_t flags = parspan_cursor_number(fields);
  site->name.is_approximate = flags & PARSPAN_NAME_APPROXIMATE;
  site->name.is_internal = flags & PARSPAN_NAME_INTERNAL;
}

static void read_region(ParspanPart *part, ParspanCursor *fields) {
  char **name = numbered(part, part->regions, fields, PARSPAN_MAX_REGIONS);
  if (name && !*name && !(*name = text(fields)))
    *name = g_strdup("");
}

static void read_notice(ParspanPart *part, ParspanCursor *fields) {
  uint32_t code = small_number(fields);
  if (code == 0 || code >= PARSPAN_N_NOTICES) {
    part->unknown_records++;
    return;
  }
  ParspanRecordedNotice notice = {.code = (ParspanNotice)code};
  notice.number = parspan_cursor_number(fields);
  notice.text = text(fields);
  notice.text = notice.text ? notice.text : g_strdup("");
  g_array_append_val(part->notices, notice);
}

static void read_affinity(ParspanPart *part, ParspanCursor *fields) {
  parspan_cursor_number(fields); /* the stream */
  ParspanCursor mask = parspan_cursor_bytes(fields);
  for (guint i = 0; mask.at + i < mask.end; i++) {
    if (i == part->cpu_mask->len)
      g_byte_array_append(part->cpu_mask, &(guint8){0}, 1);
    part->grant.used_cpus += (uint32_t)__builtin_popcount(mask.at[i] & ~part->cpu_mask->data[i]);
    part->cpu_mask->data[i] |= mask.at[i];
  }
}

static void read_tail(ParspanPart *part, ParspanCursor *fields) {
  ParspanTail tail = {.stream = small_number(fields)};
  tail.asked_ticks = parspan_cursor_number(fields);
  tail.cpu_ns = parspan_cursor_number(fields);
  g_array_append_val(part->tails, tail);
}

static void read_exit(ParspanPart *part, ParspanCursor *fields) {
  part->exited = true;
  part->exit_ticks = parspan_cursor_number(fields);
  part->unfollowed_ns = parspan_cursor_number(fields);
  part->grant.throttled_ns = parspan_cursor_number(fields);
  part->kernel_ns = parspan_cursor_number(fields);
  part->cpu_ns = parspan_cursor_number(fields);
}

static void read_launch(ParspanPart *part, ParspanCursor *fields) {
  part->launched = true;
  part->launch_elapsed_ns = parspan_cursor_number(fields);
  part->launch_status = (int)small_number(fields);
  part->launch_threads = small_number(fields);
}

void parspan_part_read_facts(ParspanPart *part, const ParspanChunk *chunk) {
  static void (*const readers[256])(ParspanPart *, ParspanCursor *) = {
      [PARSPAN_RECORD_PROCESS] = read_process, [PARSPAN_RECORD_MODULE] = read_module,
      [PARSPAN_RECORD_SITE] = read_site,       [PARSPAN_RECORD_NAME] = read_name,
      [PARSPAN_RECORD_NOTICE] = read_notice,   [PARSPAN_RECORD_AFFINITY] = read_affinity,
      [PARSPAN_RECORD_TAIL] = read_tail,       [PARSPAN_RECORD_EXIT] = read_exit,
      [PARSPAN_RECORD_LAUNCH] = read_launch,   [PARSPAN_RECORD_REGION] = read_region,
  };
  ParspanCursor records = {chunk->records, chunk->records + chunk->header.length, false};
  while (records.at < records.end) {
    uint8_t tag = *records.at++;
    ParspanCursor fields = parspan_cursor_bytes(&records);
    if (records.overrun || PARSPAN_TAG_SHAPE(tag) != PARSPAN_SHAPE_SIZED) {
      part->damaged = true;
      return;
    }
    if (readers[tag])
      readers[tag](part, &fields);
    else
      part->unknown_records++;
  }
}
