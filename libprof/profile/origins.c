#include "profile/origins.h"

#include "profile/debuginfo.h"

#include <string.h>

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

static ParspanHiddenLock lock_of(const ParspanCode *code, const char *function) {
  if (g_str_has_prefix(function, "tbb::") && strstr(function, "mutex::"))
    return PARSPAN_HIDDEN_SPIN;
  /* Other allocators have the same names, and their own ways to scale. */
  if (!code->module || !g_str_has_prefix(basename(code->module), "libc.so"))
    return PARSPAN_HIDDEN_NONE;
  return g_strv_contains(rand_calls, function)     ? PARSPAN_HIDDEN_RAND
         : g_strv_contains(stdout_calls, function) ? PARSPAN_HIDDEN_STDOUT
         : g_strv_contains(stream_calls, function) ? PARSPAN_HIDDEN_STREAM
         : g_strv_contains(malloc_calls, function) ? PARSPAN_HIDDEN_MALLOC
                                                   : PARSPAN_HIDDEN_NONE;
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
  if (code->is_library || !name->function)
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
  ParspanOrigin origin = {.is_spinning = code->spins,
                          .is_in_runtime = code->module && is_runtime(code->module)};
  const ParspanSourceName *name = NULL;
  for (guint i = 0; code->names && i < code->names->len; i++) {
    name = &g_array_index(code->names, ParspanSourceName, i);
    if (is_users(code, name)) {
      origin.owner = spot_of(spots, code, name, 0);
      origin.owner_line = name->file && name->line ? spot_of(spots, code, name, name->line) : 0;
      origin.line = origin.line ? origin.line : origin.owner_line;
    } else if (!origin.owner && name->function) {
      ParspanHiddenLock lock = lock_of(code, name->function);
      origin.lock = lock ? lock : origin.lock;
      origin.is_waiting |= is_wait(name->function);
    }
  }
  origin.function = origin.owner;
  if (!origin.owner && name && name->function)
    origin.function = spot_of(spots, code, name, 0);
  return origin;
}

/* A library's code takes the user's line from its caller, and the outermost of their locks.
 * Whatever a runtime calls counts as the runtime's entry point. */
static ParspanOrigin call(ParspanOrigin caller, ParspanOrigin code) {
  if (code.owner)
    return code;
  caller.function = caller.is_in_runtime ? caller.function : code.function;
  caller.is_in_runtime |= code.is_in_runtime;
  caller.lock = caller.lock ? caller.lock : caller.is_in_runtime ? PARSPAN_HIDDEN_NONE : code.lock;
  caller.is_spinning = code.is_spinning;
  caller.is_waiting |= code.is_waiting;
  return caller;
}

ParspanOrigins *parspan_origins_new(const ParspanSamples *samples) {
  ParspanOrigins *origins = g_new0(ParspanOrigins, 1);
  PARSPAN_VECTOR_PUSH(origins->spots, 0);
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
  for (uint32_t i = 1; i < origins->n_stacks; i++)
    origins->by_stack[i].is_waiting &= origins->by_stack[i].lock != PARSPAN_HIDDEN_NONE;
  return origins;
}

void parspan_origins_free(ParspanOrigins *origins) {
  g_free(origins->spots.at);
  g_free(origins->by_stack);
  g_free(origins);
}
