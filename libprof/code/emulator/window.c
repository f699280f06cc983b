/* A window runs from one sample until the emulated state is that of the next, which ties its
 * traffic to a time. Its cache starts empty, so only its second half is counted. */
#include "code/emulator/run.h"

#include "format/arch.h"

#define MIXER UINT64_C(0x9e3779b97f4a7c15)
/* Only the lines whose hash starts with this many zeros are followed. */
#define THINNING_BITS 4
#define THINNING (1U << THINNING_BITS)
#define CACHED_LINES ((4U << 20) / PARSPAN_LINE_BYTES / THINNING)
#define CACHE_BITS 15
#define STEPS_TO_A_MARK 2048U
#define MARKS_TO_A_LOOK 64U
#define MOST_MARKS 16384U
#define MOST_FETCHES 16384U
/* These are as many instructions as a thread may run between two samples, and as many as show its
 * traffic where no sample will be met. */
#define MOST_INSTRUCTIONS 60000000U
#define UNTIMED_INSTRUCTIONS 3000000U
#define FEWEST_UNTIMED 300000U
/* A thread that ran fewer for a sampling period was somewhere else. */
#define FEWEST_MATCHED 20000U
/* The path is lost if it has to guess more often than once in this many instructions. */
#define INSTRUCTIONS_TO_A_GUESS 12U
#define INSTRUCTIONS_TO_A_HIDDEN 24U
#define WORD sizeof(uint32_t)
#define INNER_BYTES 1024U
#define LEAST_POINTER (UINT64_C(1) << 32)
#define MOST_POINTER (UINT64_C(1) << 47)

/* A line's tag, the count of fills when it came in, and whether it is dirty. */
#define TAG_SHIFT 32
#define DIRTY 1U

typedef struct {
  uint64_t *cache;
  uint32_t fills;
  uint64_t lines; /* moved */
} Cache;

PARSPAN_INLINED void touch_line(Cache *cache, uint64_t line, unsigned access) {
  uint64_t mixed = line * MIXER;
  if (G_LIKELY(mixed >> (64 - THINNING_BITS)))
    return;
  uint64_t *entry = &cache->cache[mixed >> (64 - THINNING_BITS - CACHE_BITS)];
  uint32_t tag = (uint32_t)(mixed >> 8) | 1;
  if (*entry >> TAG_SHIFT != tag || cache->fills - ((uint32_t)*entry >> 1) > CACHED_LINES) {
    *entry = (uint64_t)tag << TAG_SHIFT | ++cache->fills << 1;
    cache->lines += !(access & PARSPAN_ACCESS_BYPASSES);
  }
  cache->lines += access & PARSPAN_ACCESS_WRITES && !(*entry & DIRTY);
  *entry |= access & PARSPAN_ACCESS_WRITES ? DIRTY : 0;
}

PARSPAN_INLINED void touch(void *cache, const ParspanEmulatedStep *step, uint64_t address,
                           uint64_t size, unsigned access) {
  touch_line(cache, address / PARSPAN_LINE_BYTES, access);
  for (uint64_t at = PARSPAN_LINE_BYTES; G_UNLIKELY(at < size); at += PARSPAN_LINE_BYTES)
    touch_line(cache, (address + at) / PARSPAN_LINE_BYTES, access);
}

/* What was read late counts only if it looks like a pointer, since those seldom change. */
static bool agrees(uint64_t own, uint8_t doubt, uint64_t sampled) {
  return own == sampled || doubt == PARSPAN_UNKNOWN ||
         (doubt == PARSPAN_READ_LATE && (own < LEAST_POINTER || own >= MOST_POINTER));
}

/* Another thread may write to this one's outer frames, so there only its own changes count. */
static bool stack_agrees(const ParspanEmulator *emulator, const ParspanFrameValues *from,
                         const ParspanFrameValues *to) {
  for (uint64_t at = 0; at + WORD <= to->stack_size; at += WORD) {
    uint64_t own = to->stack_address + at - emulator->stack_start;
    uint64_t before = to->stack_address + at - from->stack_address;
    if (own >= 2 * PARSPAN_STACK_REACH)
      break;
    bool is_changed = before >= from->stack_size || from->stack_size - before < WORD ||
                      memcmp(emulator->stack + own, from->stack + before, WORD) != 0;
    if (emulator->stack_doubts[own / WORD] == PARSPAN_SURE && (is_changed || at < INNER_BYTES) &&
        memcmp(emulator->stack + own, to->stack + at, WORD) != 0)
      return false;
  }
  return true;
}

static bool has_reached(const ParspanEmulator *emulator, const ParspanThreadState *from,
                        const ParspanThreadState *to) {
  static const uint8_t places[] = {PARSPAN_REGISTERS_BY_ENCODING};
  for (unsigned i = 0; i < PARSPAN_N_GENERAL; i++)
    if (!(to->has_returned && PARSPAN_SCRATCH_REGISTERS & 1U << i) &&
        !agrees(emulator->values[i], emulator->doubts[i], to->frame.registers->values[places[i]]))
      return false;
  return emulator->instructions >= FEWEST_MATCHED && !emulator->is_blind &&
         stack_agrees(emulator, &from->frame, &to->frame);
}

static bool is_lost(const ParspanEmulator *emulator) {
  return emulator->guesses > 2 + emulator->instructions / INSTRUCTIONS_TO_A_GUESS ||
         emulator->hidden > 2 + emulator->instructions / INSTRUCTIONS_TO_A_HIDDEN;
}

static bool has_seen_enough(const ParspanEmulator *emulator, bool has_target, uint64_t until_ns) {
  return emulator->instructions >
             (has_target && !emulator->is_blind ? MOST_INSTRUCTIONS : UNTIMED_INSTRUCTIONS) ||
         is_lost(emulator) || parspan_clock_ns(CLOCK_MONOTONIC) > until_ns;
}

ParspanWindow parspan_emulator_watch(ParspanEmulator *emulator, const ParspanThreadState *from,
                                     const ParspanThreadState *to, uint64_t most_ns) {
  uint64_t until_ns = parspan_clock_ns(CLOCK_MONOTONIC) + most_ns;
  g_autofree uint32_t *marks = g_new(uint32_t, MOST_MARKS); /* the lines so far */
  if (!emulator->cache)
    emulator->cache = g_new(uint64_t, 1U << CACHE_BITS);
  Cache cache = {.cache = memset(emulator->cache, 0, sizeof(uint64_t) << CACHE_BITS)};
  emulator->epoch++;
  emulator->keeps_stores = true;
  emulator->fetches_left = MOST_FETCHES;
  ParspanEmulatedStep *step = parspan_emulator_start(emulator, from);
  uint64_t goal =
      to ? parspan_emulator_find_step(emulator, to->frame.registers->values[PARSPAN_REGISTER_IP])
               ->address
         : 0;
  ParspanWindowEnd end = PARSPAN_WINDOW_UNTIMED;
  uint64_t steps = 0;
  for (ParspanEmulatedStep *last; step; steps++) {
    if (G_UNLIKELY(steps % STEPS_TO_A_MARK == 0)) {
      uint64_t mark = steps / STEPS_TO_A_MARK;
      if (mark == MOST_MARKS ||
          (mark % MARKS_TO_A_LOOK == 1 && has_seen_enough(emulator, goal, until_ns)))
        break;
      marks[mark] = (uint32_t)cache.lines;
    }
    if (G_UNLIKELY(step->address == goal) && goal && has_reached(emulator, from, to)) {
      end = PARSPAN_WINDOW_MATCHED;
      break;
    }
    step = parspan_emulator_run(emulator, last = step, touch, &cache);
    if (G_UNLIKELY(!step) && last->kind == PARSPAN_STEP_END && !emulator->is_blind)
      end = PARSPAN_WINDOW_ENDED;
  }
  uint64_t half = steps / 2 / STEPS_TO_A_MARK;
  double lines = (double)(cache.lines - marks[half]) * (double)steps /
                 (double)(steps - half * STEPS_TO_A_MARK);
  bool is_short = end == PARSPAN_WINDOW_UNTIMED && emulator->instructions < FEWEST_UNTIMED;
  return (ParspanWindow){.end = is_lost(emulator) || is_short ? PARSPAN_WINDOW_LOST : end,
                         .instructions = (uint32_t)MIN(emulator->instructions, UINT32_MAX),
                         .lines = (uint32_t)MIN(lines * THINNING, UINT32_MAX)};
}
