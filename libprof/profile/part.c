/* Finds a part's chunks, and trusts only those that check. */
#include "profile/part.h"

#include "format/arch.h"
#include "format/exchange.h"
#include "format/folder.h"
#include "format/missed.h"
#include "format/names.h"
#include "format/roster.h"
#include "profile/chunks.h"
#include "profile/error.h"
#include "profile/samples.h"

#include <string.h>

/* A tick is between a tenth of a nanosecond and a microsecond on any real machine. */
#define SHORTEST_TICK_NS 0.1
#define LONGEST_TICK_NS 1000.0

void parspan_recorded_module_clear(ParspanRecordedModule *module) {
  g_free(module->path);
  g_clear_pointer(&module->build_id, g_bytes_unref);
}

void parspan_source_name_clear(ParspanSourceName *name) {
  g_free(name->file);
  g_free(name->function);
  *name = (ParspanSourceName){0};
}

static void clear_site(void *data) {
  ParspanRecordedSite *site = data;
  g_free(site->location);
  g_clear_pointer(&site->callers, g_array_unref);
  parspan_source_name_clear(&site->name);
}

static void clear_found(void *data) {
  parspan_recorded_module_clear(&((ParspanFoundSite *)data)->module);
  parspan_source_name_clear(&((ParspanFoundSite *)data)->name);
}

static void clear_notice(void *data) {
  g_free(((ParspanRecordedNotice *)data)->text);
}

static void clear_event(void *data) {
  g_free((char *)((ParspanRecordedEvent *)data)->name);
}

static void clear_text(void *text) {
  g_free(*(char **)text);
}

static GArray *array_of(size_t size, GDestroyNotify clear) {
  GArray *array = g_array_new(FALSE, TRUE, (guint)size);
  g_array_set_clear_func(array, clear);
  return array;
}

GArray *parspan_source_names_new(void) {
  return array_of(sizeof(ParspanSourceName), (GDestroyNotify)parspan_source_name_clear);
}

ParspanPart *parspan_part_new(const char *path, GBytes *bytes) {
  ParspanPart *part = g_new0(ParspanPart, 1);
  part->path = g_strdup(path);
  part->bytes = g_bytes_ref(bytes);
  part->chunks = array_of(sizeof(ParspanChunk), NULL);
  part->fact_chunks = array_of(sizeof(ParspanChunk), NULL);
  part->hit_stacks = array_of(sizeof(uint32_t), NULL);
  part->unsealed = array_of(sizeof(ParspanChunk), NULL);
  part->modules = g_array_set_size(
      array_of(sizeof(ParspanRecordedModule), (GDestroyNotify)parspan_recorded_module_clear), 1);
  part->sites = g_array_set_size(array_of(sizeof(ParspanRecordedSite), clear_site), 1);
  part->found = array_of(sizeof(ParspanFoundSite), clear_found);
  part->found_indices = g_hash_table_new(NULL, NULL);
  part->regions = g_array_set_size(array_of(sizeof(char *), clear_text), 1);
  part->notices = array_of(sizeof(ParspanRecordedNotice), clear_notice);
  part->tails = array_of(sizeof(ParspanTail), NULL);
  part->next_tails = array_of(sizeof(ParspanTail), NULL);
  part->events = array_of(sizeof(ParspanRecordedEvent), clear_event);
  part->thread_ids = g_hash_table_new(NULL, NULL);
  part->cpu_masks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_bytes_unref);
  part->cpu_users = array_of(sizeof(uint32_t), NULL);
  part->stale_modules = g_ptr_array_new_with_free_func(g_free);
  return part;
}

void parspan_part_free(ParspanPart *part) {
  g_free(part->path);
  g_bytes_unref(part->bytes);
  g_array_unref(part->chunks);
  g_array_unref(part->fact_chunks);
  g_array_unref(part->hit_stacks);
  g_array_unref(part->unsealed);
  g_array_unref(part->modules);
  g_array_unref(part->sites);
  g_array_unref(part->regions);
  g_clear_pointer(&part->samples, parspan_samples_free);
  g_array_unref(part->found);
  g_hash_table_unref(part->found_indices);
  g_free(part->samples_name);
  g_hash_table_unref(part->thread_ids);
  g_array_unref(part->notices);
  g_array_unref(part->tails);
  g_array_unref(part->next_tails);
  g_array_unref(part->events);
  g_hash_table_unref(part->cpu_masks);
  g_array_unref(part->cpu_users);
  g_ptr_array_unref(part->stale_modules);
  g_strfreev(part->command);
  g_free(part->job.host);
  g_free(part);
}

/* Sums over the good chunks, for the rates of ticks and cycles. */
typedef struct {
  GHashTable *next_sequence; /* by stream */
  bool skims;
  ParspanChunkHeader earliest, latest;
  double cycles, cycles_ns;
} Scan;

static void take_chunk(ParspanPart *part, Scan *scan, const ParspanChunk *chunk) {
  const ParspanChunkHeader *header = &chunk->header;
  if (!scan->earliest.magic || header->anchor_ticks < scan->earliest.anchor_ticks)
    scan->earliest = *header;
  if (header->anchor_ticks >= scan->latest.anchor_ticks)
    scan->latest = *header;
  scan->cycles += (double)header->rate_cycles;
  scan->cycles_ns += (double)header->rate_ns;
  if (!header->checksum)
    g_array_append_vals(part->unsealed, chunk, 1);

  void *stream = GUINT_TO_POINTER(header->stream);
  if (header->stream == PARSPAN_STREAM_FACTS) {
    parspan_part_read_facts(part, chunk);
    g_array_append_vals(part->fact_chunks, chunk, 1);
  } else if (header->sequence ==
             GPOINTER_TO_UINT(g_hash_table_lookup(scan->next_sequence, stream))) {
    bool may_have_grown = part->is_live && !header->checksum; /* so nothing can follow it */
    g_hash_table_insert(scan->next_sequence, stream,
                        GUINT_TO_POINTER(may_have_grown ? UINT32_MAX : header->sequence + 1));
    g_array_append_vals(part->chunks, chunk, 1);
  } else {
    part->damaged |= !part->is_live;
  }
}

/* A chunk that was wiped looks like space that was never used. A process that exits leaves such
 * space only if another thread is adding a chunk just then, and the launcher notes how much. */
static void find_wiped_chunks(ParspanPart *part, const GArray *chunks) {
  uint64_t end = chunks->len ? g_array_index(chunks, ParspanChunk, 0).offset : 0;
  for (guint i = 0; i < chunks->len; i++)
    end += g_array_index(chunks, ParspanChunk, i).header.size;
  part->blank_bytes = MAX(g_bytes_get_size(part->bytes), end) - end;
  part->damaged |= part->exited && !part->is_live && part->blank_bytes > part->launch_blank_bytes;
}

/* A live part's facts are read as they are now, so that they cover the events that were found. */
static void scan_chunks(ParspanPart *part, Scan *scan) {
  g_autoptr(GArray) chunks =
      parspan_chunks_find(part->bytes, part->is_live, scan->skims, &part->damaged);
  for (guint i = 0; i < chunks->len; i++) {
    ParspanChunk *chunk = &g_array_index(chunks, ParspanChunk, i);
    if (part->is_live && chunk->header.stream == PARSPAN_STREAM_FACTS)
      parspan_chunk_catch_up(chunk, part->bytes);
    take_chunk(part, scan, chunk);
  }
  find_wiped_chunks(part, chunks);
}

static bool fit_rates(ParspanPart *part, const Scan *scan) {
  if (scan->latest.anchor_ticks == scan->earliest.anchor_ticks)
    return false;
  part->ns_per_tick = (double)(scan->latest.anchor_ns - scan->earliest.anchor_ns) /
                      (double)(scan->latest.anchor_ticks - scan->earliest.anchor_ticks);
  if (scan->cycles > 0 && scan->cycles_ns / scan->cycles <= LONGEST_TICK_NS)
    part->ns_per_cycle = scan->cycles_ns / scan->cycles;
  return part->ns_per_tick >= SHORTEST_TICK_NS && part->ns_per_tick <= LONGEST_TICK_NS;
}

/* A process that is idle has not noticed its deadline. */
static void find_duration(ParspanPart *part, const Scan *scan) {
  bool has_run_out = parspan_part_find_notice(part, PARSPAN_NOTICE_EXPIRED) ||
                     (part->is_live && !part->exited &&
                      parspan_clock_ns(CLOCK_MONOTONIC_RAW) >= part->deadline_ns);
  if (!part->deadline_ns)
    return;
  double ns = (double)part->deadline_ns - (double)scan->earliest.anchor_ns +
              (double)parspan_part_ticks_to_ns(part, scan->earliest.anchor_ticks);
  part->planned_ns = (uint64_t)CLAMP(ns, 1, PARSPAN_LONGEST_NS);
  part->duration_ns = has_run_out ? part->planned_ns : 0;
}

static void explain_no_events(const char *path, int stop_errno, bool is_live, GError **error) {
  if (stop_errno)
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
                "recording to %s stopped before its first events: %s. " PARSPAN_RECORD_AGAIN, path,
                g_strerror(stop_errno));
  else if (is_live)
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
                "%s has no events yet: its process has only just started. Try again.", path);
  else
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
                "%s is cut off or damaged before its first events. " PARSPAN_RECORD_AGAIN, path);
}

/* Returns whether the part is an empty one, which stands for a process that got none. */
static bool explain_missed(const char *path, size_t size, GError **error) {
  const char *name = basename(path);
  int cause = size ? 0 : parspan_missed_cause(name);
  if (cause)
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
                "process %ld could not be recorded: %s (%s). %s", strtol(name, NULL, 10),
                g_strerror(cause), parspan_missed_name(cause), parspan_missed_remedy(cause));
  return cause;
}

static ParspanPart *read_part(const char *path, GBytes *bytes, bool is_live, bool skims,
                              GError **error) {
  size_t size;
  const ParspanPartHeader *header = g_bytes_get_data(bytes, &size);
  int stop_errno = size >= sizeof *header ? (int)header->stop_errno : 0;
  if (explain_missed(path, size, error))
    return NULL;
  if (is_live && size <= PARSPAN_BLOCK_SIZE) {
    explain_no_events(path, stop_errno, true, error);
    return NULL;
  }
  if (!parspan_chunks_check_header(path, bytes, error))
    return NULL;
  g_autoptr(ParspanPart) part = parspan_part_new(path, bytes);
  g_autoptr(GHashTable) next_sequence = g_hash_table_new(NULL, NULL);
  Scan scan = {.next_sequence = next_sequence, .skims = skims};
  part->is_live = is_live;
  part->stop_errno = stop_errno;
  part->is_dismissed = parspan_exchange_is_dismissed(header, size);
  scan_chunks(part, &scan);
  if (!part->pid || (!part->chunks->len && !part->is_folded) || !fit_rates(part, &scan)) {
    explain_no_events(path, part->stop_errno, is_live, error);
    return NULL;
  }
  find_duration(part, &scan);
  return g_steal_pointer(&part);
}

ParspanPart *parspan_part_read(const char *path, GBytes *bytes, GError **error) {
  return read_part(path, bytes, false, false, error);
}

char *parspan_part_snapshot_path(const char *path) {
  return g_strdup_printf("%.*s" PARSPAN_SNAPSHOT_SUFFIX,
                         (int)(strlen(path) - strlen(PARSPAN_PART_SUFFIX)), path);
}

bool parspan_part_is_overwritten(const ParspanPart *part) {
  return parspan_exchange_is_open(g_bytes_get_data(part->bytes, NULL),
                                  g_bytes_get_size(part->bytes));
}

/* While a part's chunks are being used again, its latest snapshot stands for it. */
static GBytes *map_part(const char *path, bool *is_live, bool *is_snapshot, GError **error) {
  g_autoptr(GBytes) bytes = parspan_chunks_map(path, is_live, error);
  *is_snapshot =
      bytes && parspan_exchange_is_open(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
  if (!*is_snapshot)
    return g_steal_pointer(&bytes);
  g_autofree char *snapshot = parspan_part_snapshot_path(path);
  return parspan_chunks_map(snapshot, &(bool){false}, error);
}

static ParspanPart *open_part(const char *path, bool skims, GError **error) {
  bool is_live = false;
  bool is_snapshot = false;
  g_autoptr(GBytes) bytes = map_part(path, &is_live, &is_snapshot, error);
  ParspanPart *part = bytes ? read_part(path, bytes, is_live, skims, error) : NULL;
  if (!part)
    return NULL;
  part->is_mapped = true;
  if (is_snapshot && !is_live && !part->duration_ns && !part->stop_errno)
    part->stop_errno = PARSPAN_STOP_UNFOLLOWED;
  if (part->samples_name)
    part->samples = parspan_samples_open(part);
  return part;
}

ParspanPart *parspan_part_open(const char *path, GError **error) {
  return open_part(path, false, error);
}

ParspanPart *parspan_part_skim(const char *path, GError **error) {
  return open_part(path, true, error);
}

char *parspan_part_describe(const ParspanPart *part) {
  return part->job.size ? g_strdup_printf("rank %u", part->job.rank)
                        : g_strdup_printf("process %" G_GUINT64_FORMAT, part->pid);
}

const ParspanRecordedNotice *parspan_part_find_notice(const ParspanPart *part, ParspanNotice code) {
  for (guint i = 0; i < part->notices->len; i++)
    if (g_array_index(part->notices, ParspanRecordedNotice, i).code == code)
      return &g_array_index(part->notices, ParspanRecordedNotice, i);
  return NULL;
}

bool parspan_part_has_ended(const ParspanPart *part) {
  const ParspanSamples *samples = part->samples;
  return part->exited || (part->is_dismissed && part->launched && !part->launch_status && samples &&
                          !samples->gave_way && !samples->damaged);
}

bool parspan_part_uses_runtime(const ParspanPart *part) {
  return parspan_part_find_notice(part, PARSPAN_NOTICE_RUNTIME) ||
         parspan_part_find_notice(part, PARSPAN_NOTICE_RUNTIME_HIDDEN) ||
         (part->job.size > 1 && parspan_part_find_notice(part, PARSPAN_NOTICE_MPI));
}

bool parspan_part_is_parallel(const ParspanPart *part) {
  for (guint i = 1; i < part->sites->len; i++)
    if (g_array_index(part->sites, ParspanRecordedSite, i).kind == PARSPAN_SITE_THREAD)
      return true;
  return parspan_part_uses_runtime(part);
}

static int compare_paths(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

static const char *why_no_profile(const char *folder) {
  if (!g_file_test(folder, G_FILE_TEST_EXISTS))
    return "does not exist";
  return g_file_test(folder, G_FILE_TEST_IS_DIR) ? "holds no profile" : "is not a profile's folder";
}

GPtrArray *parspan_profile_list(const char *folder, GError **error) {
  g_autoptr(GError) cause = NULL;
  g_autoptr(GDir) listing = g_dir_open(folder, 0, &cause);
  if (g_error_matches(cause, G_FILE_ERROR, G_FILE_ERROR_ACCES)) {
    g_propagate_error(error, g_steal_pointer(&cause));
    return NULL;
  }
  if (!listing || !parspan_folder_is_profile(folder)) {
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
                "%s %s. Name a profile, or make one with `parspan record -- PROGRAM`.%s", folder,
                why_no_profile(folder),
                g_file_test(folder, G_FILE_TEST_IS_REGULAR)
                    ? ""
                    : " If you ran it without parspan, note that " PARSPAN_LIBGOMP_NEEDS_PRELOAD);
    return NULL;
  }
  GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
  for (const char *name; (name = g_dir_read_name(listing));)
    if (g_str_has_suffix(name, PARSPAN_PART_SUFFIX) && parspan_folder_owns_name(name))
      g_ptr_array_add(paths, g_build_filename(folder, name, NULL));
  g_ptr_array_sort(paths, compare_paths);
  return paths;
}

GPtrArray *parspan_profile_list_own(const char *folder, const char *keeper, guint *others) {
  char suffix[NAME_MAX];
  parspan_roster_part_suffix(keeper, suffix);
  g_autoptr(GPtrArray) all = parspan_profile_list(folder, NULL);
  if (!all)
    return NULL;
  GPtrArray *own = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < all->len; i++)
    if (g_str_has_suffix(all->pdata[i], suffix))
      g_ptr_array_add(own, g_steal_pointer(&all->pdata[i]));
  if (others)
    *others = all->len - own->len;
  return own;
}

static int compare_runs(const void *a, const void *b) {
  unsigned first = parspan_folder_run_number(basename(*(char *const *)a));
  unsigned second = parspan_folder_run_number(basename(*(char *const *)b));
  return (first > second) - (first < second);
}

GStrv parspan_profile_list_runs(const char *folder) {
  GPtrArray *runs = g_ptr_array_new();
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    if (parspan_folder_run_number(name) && parspan_folder_is_profile(path))
      g_ptr_array_add(runs, g_steal_pointer(&path));
  }
  g_ptr_array_sort(runs, compare_runs);
  g_ptr_array_insert(runs, 0, g_strdup(folder));
  g_ptr_array_add(runs, NULL);
  return (GStrv)g_ptr_array_free(runs, FALSE);
}
