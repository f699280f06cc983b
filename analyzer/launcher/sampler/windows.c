#include "launcher/sampler/windows.h"

#include "format/arch.h"
#include "format/ring.h"
#include "profile/vector.h"

#include <string.h>

/* Emulation may take this share of the elapsed time, or more while a CPU is free. On a full machine
 * it holds up one thread, and with that all that wait for it. */
#define BUSY_SHARE 0.025
#define FREE_SHARE 0.15
#define FREE_CPUS 0.7
/* Samples wait in their rings meanwhile. */
#define LONGEST_NS 40000000.0
#define SHORTEST_NS 6000000.0
/* Code needs this many samples to get a window, and four times as many for each after a few. */
#define LEAST_SAMPLES 6U
#define FEW_WINDOWS 3U
/* A page that is still among these has been touched lately, and is likely in a cache. */
#define RECENT_PAGES 2048U
#define SAMPLES_TO_A_NEW_PAGE 4U
/* Samples further apart than this many times their CPU time had something else between them. */
#define LONGEST_GAP 1.25
/* A machine's bandwidth matters to code that moves a line in fewer instructions. */
#define INSTRUCTIONS_TO_A_LINE 1000U
#define PROBE_WORDS (UINT64_C(1) << 17)
#define PROBE_ROUNDS 3
/* It fills three lines, and is over before any is written back. */
#define PROBE_BYTES_PER_WORD 24

/* A loop, or else the code around a task's outermost frame. */
typedef struct {
  uint64_t samples;
  uint64_t glimpses;
  uint64_t new_pages;
  uint32_t windows;
  double spent_ns;
} Code;

struct ParspanWindows {
  ParspanSpaces *spaces;
  ParspanStore *store;
  GHashTable *codes;
  uint32_t recent_pages[RECENT_PAGES];
  double cpus;
  double sampled_ns;
  uint64_t samples;
  double earned_ns;
  double spent_ns;
  bool has_traffic;

  Code *code; /* of the sample that is held, or NULL */
  ParspanSighting held;
  ParspanThreadState state;
  ParspanRegisters registers;
  uint8_t stack[PARSPAN_SAMPLE_STACK_SIZE];
};

ParspanWindows *parspan_windows_new(ParspanSpaces *spaces, ParspanStore *store) {
  ParspanWindows *windows = g_new0(ParspanWindows, 1);
  windows->spaces = spaces;
  windows->store = store;
  windows->codes = g_hash_table_new_full(parspan_pair_hash, NULL, NULL, g_free);
  windows->cpus = g_get_num_processors();
  return windows;
}

static Code *code_of(const ParspanWindows *windows, const ParspanSighting *sighting) {
  uint32_t doing = sighting->sample.activities[0].doing;
  void *key = GSIZE_TO_POINTER(doing >= PARSPAN_FIRST_FOUND
                                   ? doing
                                   : (uint64_t)sighting->outermost->binary->number << 32 ^
                                         sighting->outermost->offset >> 10);
  Code *code = g_hash_table_lookup(windows->codes, key);
  if (!code)
    g_hash_table_insert(windows->codes, key, code = g_new0(Code, 1));
  return code;
}

static void count(ParspanWindows *windows, Code *code, const ParspanSighting *sighting) {
  const uint32_t *pages = sighting->sample.glimpse.pages;
  for (uint32_t i = 0; i < PARSPAN_GLIMPSED_PAGES && pages[i]; i++) {
    code->new_pages += windows->recent_pages[pages[i] % RECENT_PAGES] != pages[i];
    windows->recent_pages[pages[i] % RECENT_PAGES] = pages[i];
  }
  code->glimpses += pages[0] != 0;
  code->samples++;
  windows->samples++;
  windows->sampled_ns += sighting->moment.weight_ns;
  bool is_free = windows->sampled_ns < (windows->cpus - FREE_CPUS) * (double)sighting->ns;
  double threads = MAX(windows->sampled_ns / (double)MAX(sighting->ns, 1), 1);
  windows->earned_ns += (is_free ? FREE_SHARE : BUSY_SHARE) * sighting->moment.weight_ns / threads;
}

/* Each code has a right to its samples' share of the budget, and to a first window before that. */
static bool deserves_window(const ParspanWindows *windows, const Code *code) {
  uint32_t later = code->windows - MIN(code->windows, FEW_WINDOWS);
  return windows->earned_ns - windows->spent_ns >= SHORTEST_NS &&
         code->samples >> MIN(later, 32) >= (uint64_t)LEAST_SAMPLES * (1 + code->windows) &&
         code->new_pages * SAMPLES_TO_A_NEW_PAGE > code->glimpses &&
         2 * code->spent_ns <=
             windows->earned_ns * (double)code->samples / (double)windows->samples;
}

static void hold(ParspanWindows *windows, Code *code, const ParspanSighting *sighting) {
  const ParspanFrameValues *frame = &sighting->state->frame;
  windows->code = code;
  windows->held = *sighting;
  windows->registers = *frame->registers;
  windows->state = *sighting->state;
  windows->state.frame.registers = &windows->registers;
  windows->state.frame.stack_size = MIN(frame->stack_size, sizeof windows->stack);
  windows->state.frame.stack =
      memcpy(windows->stack, frame->stack, windows->state.frame.stack_size);
}

static void emulate(ParspanWindows *windows, const ParspanSighting *next) {
  ParspanWindow *window = &windows->held.sample.glimpse.window;
  bool follows = next->ns - windows->held.ns < (uint64_t)(LONGEST_GAP * next->moment.weight_ns);
  uint64_t before_ns = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  ParspanEmulator *emulator =
      parspan_space_emulator(parspan_spaces_get(windows->spaces, next->moment.pid));
  *window = parspan_emulator_watch(
      emulator, &windows->state, follows ? next->state : NULL,
      (uint64_t)MIN(SHORTEST_NS + windows->earned_ns - windows->spent_ns, LONGEST_NS));
  window->ns = window->end == PARSPAN_WINDOW_MATCHED ? next->moment.weight_ns : 0;
  double spent_ns = (double)(parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
  windows->spent_ns += spent_ns;
  windows->code->spent_ns += spent_ns;
  windows->code->windows++;
  windows->has_traffic |=
      window->end && window->lines > window->instructions / INSTRUCTIONS_TO_A_LINE;
}

void parspan_windows_flush(ParspanWindows *windows) {
  if (windows->code)
    parspan_store_sample(windows->store, windows->held.moment, &windows->held.sample);
  windows->code = NULL;
}

void parspan_windows_add(ParspanWindows *windows, const ParspanSighting *sighting) {
  Code *code = code_of(windows, sighting);
  count(windows, code, sighting);
  if (windows->code && windows->held.moment.tid == sighting->moment.tid) {
    if (!sighting->is_in_kernel)
      emulate(windows, sighting);
    parspan_windows_flush(windows);
  }
  if (!windows->code && sighting->state && deserves_window(windows, code))
    hold(windows, code, sighting);
  else
    parspan_store_sample(windows->store, sighting->moment, &sighting->sample);
}

/* A triad over arrays that are in no cache. Being short, it costs a few milliseconds. */
static double measure_bandwidth(void) {
  g_autofree long long *words = g_new(long long, 3 * PROBE_WORDS);
  uint64_t least_ns = UINT64_MAX;
  for (int round = 0; round < PROBE_ROUNDS; round++) {
    for (size_t i = 0; i < 3 * PROBE_WORDS; i++)
      parspan_arch_store_to_memory(&words[i], round);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    uint64_t before_ns = parspan_clock_ns(CLOCK_MONOTONIC);
    for (size_t i = 0; i < PROBE_WORDS; i++)
      words[i] = words[PROBE_WORDS + i] + words[2 * PROBE_WORDS + i];
    __asm__ volatile("" : : "r"(words) : "memory");
    uint64_t ns = parspan_clock_ns(CLOCK_MONOTONIC) - before_ns;
    least_ns = MIN(least_ns, ns);
  }
  return (double)(PROBE_WORDS * PROBE_BYTES_PER_WORD) / (double)MAX(least_ns, 1);
}

void parspan_windows_finish(ParspanWindows *windows) {
  parspan_windows_flush(windows);
  if (windows->has_traffic)
    parspan_store_bandwidth(windows->store, measure_bandwidth());
  g_hash_table_unref(windows->codes);
  g_free(windows);
}
