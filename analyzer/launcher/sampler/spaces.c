#include "launcher/sampler/spaces.h"

#include "format/arch.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/uio.h>

#define SHORTEST_REST_NS UINT64_C(10000000)
/* Reading the maps holds up the process's own mmap() calls. */
#define REST_PER_READING 50

typedef struct {
  ParspanMapping at;
  ParspanBinary *binary;
} Range;

struct ParspanSpace {
  ParspanSpaces *spaces;
  uint32_t pid;
  GArray *ranges; /* Range, in order */
  uint64_t rests_until_ns;
  ParspanEmulator *emulator; /* or NULL */
};

struct ParspanSpaces {
  GHashTable *by_pid;
  GHashTable *binaries; /* by path, inode and time */
  ParspanBinary *unknown;
};

static void free_space(void *space) {
  g_clear_pointer(&((ParspanSpace *)space)->emulator, parspan_emulator_free);
  g_array_unref(((ParspanSpace *)space)->ranges);
  g_free(space);
}

ParspanSpaces *parspan_spaces_new(void) {
  ParspanSpaces *spaces = g_new0(ParspanSpaces, 1);
  spaces->by_pid = g_hash_table_new_full(NULL, NULL, NULL, free_space);
  spaces->binaries =
      g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)parspan_binary_free);
  spaces->unknown = parspan_binary_new(NULL, 0, 0);
  return spaces;
}

void parspan_spaces_free(ParspanSpaces *spaces) {
  g_hash_table_unref(spaces->by_pid);
  g_hash_table_unref(spaces->binaries);
  parspan_binary_free(spaces->unknown);
  g_free(spaces);
}

ParspanSpace *parspan_spaces_get(ParspanSpaces *spaces, uint32_t pid) {
  ParspanSpace *space = g_hash_table_lookup(spaces->by_pid, GUINT_TO_POINTER(pid));
  if (!space) {
    space = g_new(ParspanSpace, 1);
    *space = (ParspanSpace){
        .spaces = spaces, .pid = pid, .ranges = g_array_new(FALSE, FALSE, sizeof(Range))};
    g_hash_table_insert(spaces->by_pid, GUINT_TO_POINTER(pid), space);
  }
  return space;
}

void parspan_spaces_forget(ParspanSpaces *spaces, uint32_t pid) {
  g_hash_table_remove(spaces->by_pid, GUINT_TO_POINTER(pid));
}

void parspan_spaces_fork(ParspanSpaces *spaces, uint32_t parent, uint32_t child) {
  parspan_spaces_forget(spaces, child);
  const GArray *ranges = parspan_spaces_get(spaces, parent)->ranges;
  g_array_append_vals(parspan_spaces_get(spaces, child)->ranges, ranges->data, ranges->len);
}

/* The file's own inode is taken, since an overlay file system may show another in a mapping. */
static ParspanBinary *binary_at(ParspanSpaces *spaces, const char *path) {
  if ((*path != '/' || g_str_has_prefix(path, "//anon")) && strcmp(path, PARSPAN_VDSO) != 0)
    return spaces->unknown;
  GStatBuf status = {0};
  g_stat(path, &status);
  g_autofree char *key = g_strdup_printf("%s %lu %ld.%ld", path, status.st_ino,
                                         status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
  ParspanBinary *binary = g_hash_table_lookup(spaces->binaries, key);
  if (!binary) {
    binary = parspan_binary_new(path, status.st_ino, (uint64_t)status.st_mtime);
    g_hash_table_insert(spaces->binaries, g_steal_pointer(&key), binary);
  }
  return binary;
}

/* The first range that ends above the address. */
static guint search(const ParspanSpace *space, uint64_t address) {
  guint low = 0;
  for (guint high = space->ranges->len; low < high;) {
    guint middle = low + (high - low) / 2;
    if (g_array_index(space->ranges, Range, middle).at.end > address)
      high = middle;
    else
      low = middle + 1;
  }
  return low;
}

static Range *range_at(const ParspanSpace *space, guint index) {
  return index < space->ranges->len ? &g_array_index(space->ranges, Range, index) : NULL;
}

/* Leaves no range that lies on both sides of the address. */
static void split_at(ParspanSpace *space, uint64_t address) {
  guint index = search(space, address);
  Range *range = range_at(space, index);
  if (!range || range->at.start >= address)
    return;
  Range upper = *range;
  upper.at.file_offset += address - upper.at.start;
  upper.at.start = range->at.end = address;
  g_array_insert_val(space->ranges, index + 1, upper);
}

void parspan_space_map(ParspanSpace *space, ParspanMapping mapping, const char *path) {
  if (mapping.start >= mapping.end)
    return;
  g_clear_pointer(&space->emulator, parspan_emulator_free);
  split_at(space, mapping.start);
  split_at(space, mapping.end);
  guint first = search(space, mapping.start);
  g_array_remove_range(space->ranges, first, search(space, mapping.end) - first);
  Range range = {mapping, binary_at(space->spaces, path)};
  g_array_insert_val(space->ranges, first, range);
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH". A mapping that is known keeps its binary, even
 * if the file has been replaced since. */
static void parse_line(ParspanSpace *space, char *line) {
  ParspanMapping mapping = {.start = g_ascii_strtoull(line, &line, 16)};
  mapping.end = *line ? g_ascii_strtoull(line + 1, &line, 16) : 0;
  if (strlen(line) < strlen(" r-xp ") || line[3] != 'x')
    return;
  mapping.file_offset = g_ascii_strtoull(line + strlen(" r-xp "), &line, 16);
  line += strspn(line, " ");
  mapping.inode = g_ascii_strtoull(line + strcspn(line, " "), &line, 10);
  const Range *known = range_at(space, search(space, mapping.start));
  if (!known || memcmp(&known->at, &mapping, sizeof mapping) != 0)
    parspan_space_map(space, mapping, g_strchug(line));
}

void parspan_space_parse(ParspanSpace *space, const char *maps) {
  g_autofree char *copy = g_strdup(maps);
  for (char *rest = copy, *line; (line = strsep(&rest, "\n"));)
    parse_line(space, line);
}

void parspan_space_refresh(ParspanSpace *space) {
  if (parspan_clock_ns(CLOCK_MONOTONIC) < space->rests_until_ns)
    return;
  uint64_t before_ns = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  g_autofree char *path = g_strdup_printf("/proc/%u/maps", space->pid);
  g_autofree char *maps = NULL;
  if (g_file_get_contents(path, &maps, NULL, NULL))
    parspan_space_parse(space, maps);
  uint64_t rest_ns = REST_PER_READING * (parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
  space->rests_until_ns = parspan_clock_ns(CLOCK_MONOTONIC) + MAX(rest_ns, SHORTEST_REST_NS);
}

static const Range *range_holding(const ParspanSpace *space, uint64_t address) {
  const Range *range = range_at(space, search(space, address));
  return range && range->at.start <= address ? range : NULL;
}

ParspanFrame *parspan_space_find_known(ParspanSpace *space, uint64_t address) {
  const Range *range = range_holding(space, address);
  return range ? parspan_binary_frame(range->binary,
                                      address - range->at.start + range->at.file_offset)
               : NULL;
}

/* A full ring loses the records of mappings too. */
ParspanFrame *parspan_space_find(ParspanSpace *space, uint64_t address) {
  if (!range_holding(space, address))
    parspan_space_refresh(space);
  return parspan_space_find_known(space, address);
}

ParspanFrame *parspan_space_unknown(const ParspanSpace *space) {
  return parspan_binary_frame(space->spaces->unknown, 0);
}

ParspanBinary *parspan_space_find_data(const ParspanSpace *space, uint64_t *address) {
  for (const Range *range = range_at(space, 0);
       range && range < range_at(space, 0) + space->ranges->len; range++) {
    uint64_t own =
        *address - range->at.start + parspan_binary_address(range->binary, range->at.file_offset);
    if (parspan_binary_has_address(range->binary, own)) {
      *address = own;
      return range->binary;
    }
  }
  return NULL;
}

static bool read_memory(void *space, uint64_t address, void *bytes, size_t size) {
  return process_vm_readv((pid_t)((ParspanSpace *)space)->pid, &(struct iovec){bytes, size}, 1,
                          &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

static ParspanCodeUse use_of(void *space, uint64_t address) {
  const Range *range = range_holding(space, address);
  return !range || range->binary->role == PARSPAN_ROLE_RUNTIME ? PARSPAN_CODE_ENDS
         : range->binary->only_computes                        ? PARSPAN_CODE_SKIPPED
                                                               : PARSPAN_CODE_FOLLOWED;
}

ParspanEmulator *parspan_space_emulator(ParspanSpace *space) {
  if (!space->emulator)
    space->emulator = parspan_emulator_new(
        (ParspanProcessView){.read = read_memory, .use_of = use_of, .data = space});
  return space->emulator;
}
