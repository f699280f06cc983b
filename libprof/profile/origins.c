#include "profile/origins.h"

#include "profile/debuginfo.h"

#include <string.h>

#define MOST_NAMED_LOCKS 32U
#define LEAST_NAMED_NS 2000000U
/* In thousandths. */
#define MOSTLY_STALLED 500U
/* Of the time at a contended access, what it would take on one thread too. Planted atomics and
 * shared slots have had from a twentieth to a third. */
#define OWN_COST 0.125F

static const char *const rand_calls[] = {"rand", "random", "srand", "srandom", NULL};
static const char *const stdout_calls[] = {"printf",  "__printf_chk", "vprintf", "puts",
                                           "putchar", "getchar",      NULL};
static const char *const stream_calls[] = {
    "fprintf", "__fprintf_chk", "__vfprintf_chk",  "fputs",  "fputc", "putc",
    "fwrite",  "fflush",        "fread",           "fgets",  "fgetc", "getc",
    "getline", "getdelim",      "__isoc99_fscanf", "fscanf", NULL};
static const char *const malloc_calls[] = {
    "malloc",         "calloc",        "realloc",     "free",      "cfree", "memalign",
    "posix_memalign", "aligned_alloc", "_int_malloc", "_int_free", NULL};

static const char *const map_calls[] = {"mmap", "mmap64",  "munmap",   "mremap", "brk",
                                        "sbrk", "madvise", "mprotect", NULL};

static bool is_libc(const ParspanCode *code) {
  return code->module && g_str_has_prefix(basename(code->module), "libc.so");
}

static ParspanHiddenLock lock_of(const ParspanCode *code, const char *function) {
  if (g_str_has_prefix(function, "tbb::") && strstr(function, "mutex::"))
    return PARSPAN_HIDDEN_SPIN;
  /* Other allocators have the same names, and their own ways to scale. */
  if (!is_libc(code))
    return PARSPAN_HIDDEN_NONE;
  return g_strv_contains(rand_calls, function)     ? PARSPAN_HIDDEN_RAND
         : g_strv_contains(stdout_calls, function) ? PARSPAN_HIDDEN_STDOUT
         : g_strv_contains(stream_calls, function) ? PARSPAN_HIDDEN_STREAM
         : g_strv_contains(malloc_calls, function) ? PARSPAN_HIDDEN_MALLOC
                                                   : PARSPAN_HIDDEN_NONE;
}

static bool is_stream_call(const char *function) {
  return g_str_has_prefix(function, "std::") &&
         (strstr(function, "stream") || strstr(function, "filebuf") || strstr(function, "getline"));
}

static bool is_wait(const char *function) {
  return strstr(function, "lll_lock_wa") || strstr(function, "sched_yield") ||
         (g_str_has_prefix(function, "tbb::") &&
          (strstr(function, "pause") || strstr(function, "wait") || strstr(function, "yield")));
}

static bool is_runtime(const char *module) {
  return parspan_module_role(module) == PARSPAN_ROLE_RUNTIME ||
         g_str_has_prefix(basename(module), "ld-linux");
}

static bool is_users(const ParspanCode *code, const ParspanSourceName *name) {
  if (code->is_library || !name->function || strcmp(name->function, PARSPAN_STUBS) == 0)
    return false;
  return name->file ? !parspan_is_system_header(name->file)
                    : !g_str_has_prefix(name->function, "tbb::") &&
                          !g_str_has_prefix(name->function, "std::");
}

typedef struct {
  ParspanOrigins *origins;
  GHashTable *indices;
} Spots;

static uint32_t spot_of(Spots *spots, const ParspanCode *code, const ParspanSourceName *name,
                        uint32_t line) {
  const char *home = name->file ? name->file : code->module;
  char *key = g_strdup_printf("%u %s\n%s", line, line ? "" : name->function, home ? home : "");
  uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(spots->indices, key));
  if (!index)
    index =
        PARSPAN_VECTOR_PUSH(spots->origins->spots, name->file, line, name->function, code->module);
  g_hash_table_insert(spots->indices, key, GUINT_TO_POINTER(index));
  return index;
}

/* The origin that a stack of this code alone would have. */
static ParspanOrigin read_code(Spots *spots, const ParspanCode *code) {
  ParspanOrigin origin = {.first_level = spots->origins->levels.count,
                          .is_spinning = code->spins,
                          .is_in_runtime = code->module && is_runtime(code->module)};
  const ParspanSourceName *name = NULL;
  if (code->module && g_str_has_prefix(basename(code->module), "libparspan"))
    return (ParspanOrigin){.is_in_runtime = true, .is_in_recorder = true};
  for (guint i = 0; code->names && i < code->names->len; i++) {
    name = &g_array_index(code->names, ParspanSourceName, i);
    if (is_users(code, name)) {
      origin.owner = spot_of(spots, code, name, 0);
      origin.owner_line = name->file && name->line ? spot_of(spots, code, name, name->line) : 0;
      origin.line = origin.line ? origin.line : origin.owner_line;
      PARSPAN_VECTOR_PUSH(spots->origins->levels, origin.owner, origin.owner_line);
      origin.n_levels++;
    } else if (!origin.owner && name->function) {
      ParspanHiddenLock lock = lock_of(code, name->function);
      origin.lock = lock ? lock : origin.lock;
      origin.is_waiting |= is_wait(name->function);
      origin.is_in_stream |= is_stream_call(name->function);
      origin.maps |=
          is_libc(code) && g_strv_contains(map_calls, name->function + strspn(name->function, "_"));
    }
  }
  const ParspanSourceName *taker = parspan_guard_frame(code->guard, code->names);
  origin.guard = taker && taker->file ? spot_of(spots, code, taker, code->guard.line) : 0;
  origin.function = origin.owner;
  if (!origin.owner && name && name->function)
    origin.function = spot_of(spots, code, name, 0);
  origin.entry = is_libc(code) ? origin.function : 0;
  return origin;
}

/* A library's code takes the user's line from its caller, and the outermost of their locks.
 * Whatever a runtime calls counts as the runtime's entry point, and our own code as its caller. */
static ParspanOrigin call(ParspanOrigin caller, ParspanOrigin code) {
  code.guard = caller.guard = caller.guard ?: code.guard;
  if (code.owner)
    return code;
  if (!caller.is_in_runtime) {
    caller.is_in_recorder = code.is_in_recorder;
    caller.function = code.is_in_recorder ? caller.function : code.function;
  }
  caller.is_in_runtime |= code.is_in_runtime;
  caller.lock = caller.lock ? caller.lock : caller.is_in_runtime ? PARSPAN_HIDDEN_NONE : code.lock;
  caller.is_spinning |= code.is_spinning;
  caller.is_in_stream |= code.is_in_stream;
  caller.maps = code.maps;
  caller.entry = caller.entry || caller.is_in_runtime ? caller.entry : code.entry;
  caller.is_waiting |= code.is_waiting;
  return caller;
}

/* Threads wait for a lock in its functions, and on its word. A function of the C library's in which
 * any did so has a lock. Those of POSIX threads have events of their own. */
static void find_library_locks(const ParspanOrigins *origins, const ParspanStack *stacks) {
  g_autofree bool *has_lock = g_new0(bool, origins->spots.count);
  for (uint32_t i = 1; i < origins->n_stacks; i++) {
    const ParspanOrigin *origin = &origins->by_stack[i];
    has_lock[origin->entry] |=
        origin->entry && !origin->is_spinning &&
        (origin->is_waiting ||
         (stacks[i].sharing.group && stacks[i].sharing.kind == PARSPAN_SHARING_ATOMIC)) &&
        !strstr(origins->spots.at[origin->entry].function, "yield") &&
        !strstr(origins->spots.at[origin->entry].function, "pthread_");
  }
  for (uint32_t i = 1; i < origins->n_stacks; i++) {
    ParspanOrigin *origin = &origins->by_stack[i];
    if (origin->maps || (!origin->lock && has_lock[origin->entry]))
      origin->lock = origin->maps ? PARSPAN_HIDDEN_NONE : PARSPAN_HIDDEN_LIBRARY;
    origin->is_waiting |= origin->is_spinning || stacks[i].sharing.stalled > MOSTLY_STALLED;
    origin->is_waiting &= origin->lock != PARSPAN_HIDDEN_NONE;
  }
}

/* Stacks that meet on one line are one stall, and so are those at one line of the source. */
static uint32_t stall_of(ParspanOrigins *origins, GHashTable *indices, const ParspanStack *stack,
                         ParspanStallKind kind, uint32_t place) {
  void *by_place =
      GSIZE_TO_POINTER((uint64_t)kind << 32 | (kind == PARSPAN_STALL_PAGES ? 0 : place));
  bool is_sharing = kind < PARSPAN_STALL_SPIN;
  void *by_group = is_sharing ? GUINT_TO_POINTER(stack->sharing.group) : by_place;
  uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(indices, by_group)
                                        ?: g_hash_table_lookup(indices, by_place));
  if (!index)
    index = PARSPAN_VECTOR_PUSH(origins->stalls, kind);
  g_hash_table_insert(indices, by_group, GUINT_TO_POINTER(index));
  g_hash_table_insert(indices, by_place, GUINT_TO_POINTER(index));
  ParspanStall *stall = &origins->stalls.at[index];
  stall->variable = stall->variable || !is_sharing ? stall->variable : stack->variable;
  stall->lines = MAX(stall->lines, stack->sharing.lines);
  stall->sharers = MAX(stall->sharers, stack->sharing.sharers);
  return index;
}

static ParspanStallKind stall_kind_of(const ParspanOrigin *origin, const ParspanStack *stack) {
  if (stack->mode == PARSPAN_MODE_FAULT || (stack->mode && origin->maps))
    return PARSPAN_STALL_PAGES;
  if (origin->lock)
    return PARSPAN_STALL_NONE;
  if (origin->is_spinning)
    return PARSPAN_STALL_SPIN;
  return !stack->sharing.group                          ? PARSPAN_STALL_NONE
         : stack->sharing.kind == PARSPAN_SHARING_FALSE ? PARSPAN_STALL_FALSE_SHARING
                                                        : PARSPAN_STALL_TRUE_SHARING;
}

static void find_stalls(ParspanOrigins *origins, const ParspanStack *stacks) {
  g_autoptr(GHashTable) indices = g_hash_table_new(parspan_pair_hash, NULL);
  for (uint32_t i = 1; i < origins->n_stacks; i++) {
    ParspanOrigin *origin = &origins->by_stack[i];
    ParspanStallKind kind = stall_kind_of(origin, &stacks[i]);
    origin->mode = stacks[i].mode;
    origin->is_atomic = stacks[i].sharing.kind == PARSPAN_SHARING_ATOMIC;
    origin->stall =
        kind ? stall_of(origins, indices, &stacks[i], kind, parspan_origin_place(origin)) : 0;
    origin->stalled = !kind ? 0
                      : kind >= PARSPAN_STALL_SPIN
                          ? 1
                          : (1 - OWN_COST) * (float)MIN(stacks[i].sharing.stalled, 1000) / 1000;
  }
}

ParspanOrigins *parspan_origins_new(const ParspanSamples *samples) {
  ParspanOrigins *origins = g_new0(ParspanOrigins, 1);
  PARSPAN_VECTOR_PUSH(origins->spots, 0);
  PARSPAN_VECTOR_PUSH(origins->stalls, 0);
  origins->n_stacks = samples ? samples->stacks->len : 1;
  origins->by_stack = g_new0(ParspanOrigin, origins->n_stacks);
  if (!samples)
    return origins;
  g_autoptr(GHashTable) indices = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autofree ParspanOrigin *by_code = g_new(ParspanOrigin, samples->codes->len);
  for (guint i = 0; i < samples->codes->len; i++)
    by_code[i] =
        read_code(&(Spots){origins, indices}, &g_array_index(samples->codes, ParspanCode, i));
  for (uint32_t i = 1; i < origins->n_stacks; i++) {
    const ParspanStack *stack = &g_array_index(samples->stacks, ParspanStack, i);
    origins->by_stack[i] = call(origins->by_stack[stack->caller], by_code[stack->code]);
  }
  find_library_locks(origins, (const ParspanStack *)samples->stacks->data);
  find_stalls(origins, (const ParspanStack *)samples->stacks->data);
  return origins;
}

void parspan_origins_free(ParspanOrigins *origins) {
  g_free(origins->spots.at);
  g_free(origins->stalls.at);
  g_free(origins->levels.at);
  g_free(origins->by_stack);
  g_free(origins);
}

ParspanInlineLevel parspan_origins_own_level(const ParspanOrigins *origins, uint32_t stack) {
  const ParspanOrigin *origin = &origins->by_stack[stack];
  for (uint32_t i = origin->first_level; i < origin->first_level + origin->n_levels; i++)
    if (g_strcmp0(origins->spots.at[origins->levels.at[i].function].file,
                  origins->spots.at[origin->owner].file) == 0)
      return origins->levels.at[i];
  return (ParspanInlineLevel){0};
}

uint32_t parspan_origins_find_caller(const ParspanOrigins *origins, const ParspanSamples *samples,
                                     uint32_t stack) {
  uint32_t line = origins->by_stack[stack].owner_line;
  while (line && origins->by_stack[stack].owner_line == line)
    stack = g_array_index(samples->stacks, ParspanStack, stack).caller;
  return stack;
}

/* A sample is the lock's if it is in the call that takes it, or under it. */
static bool is_locks(const ParspanSamples *samples, const ParspanGraph *graph,
                     const ParspanHit *hit, const ParspanSites *sites, uint32_t site) {
  const ParspanStack *stacks = (const ParspanStack *)samples->stacks->data;
  for (uint32_t stack = hit->stack; stack; stack = stacks[stack].caller) {
    const ParspanCode *code = &g_array_index(samples->codes, ParspanCode, stacks[stack].code);
    if (code->offset + 1 == sites->at[site].offset &&
        g_strcmp0(code->module, sites->at[site].module) == 0)
      return true;
  }
  uint32_t hold = hit->is_locked ? PARSPAN_VECTOR_SEEK(graph->holds, hit->strand) : UINT32_MAX;
  return hold < graph->holds.count && graph->holds.at[hold].strand == hit->strand &&
         graph->holds.at[hold].site == site;
}

void parspan_origins_name_locks(const ParspanOrigins *origins, const ParspanSamples *samples,
                                const ParspanGraph *graph, ParspanSites *sites) {
  for (uint32_t site = 0, named = 0; samples && site < sites->count / 2 && named < MOST_NAMED_LOCKS;
       site++) {
    ParspanSite *own = &sites->at[site];
    if (graph->facts[site].held_ns + graph->facts[site].wait_ns < LEAST_NAMED_NS ||
        (own->kind != PARSPAN_SITE_MUTEX && own->kind != PARSPAN_SITE_RWLOCK) ||
        !parspan_is_system_header(own->name.file))
      continue;
    g_autofree uint32_t *counts = g_new0(uint32_t, origins->spots.count);
    uint32_t most = 0;
    for (const ParspanHit *hit = graph->hits.at; hit && hit < graph->hits.at + graph->hits.count;
         hit++) {
      uint32_t line = origins->by_stack[hit->stack].line;
      if (line && is_locks(samples, graph, hit, sites, site) && ++counts[line] > counts[most])
        most = line;
    }
    const ParspanSpot *spot = &origins->spots.at[most];
    if (most)
      own->name = (ParspanSourceName){
          .file = (char *)spot->file, .line = spot->line, .function = (char *)spot->function};
    named++;
  }
}
