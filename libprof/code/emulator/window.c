/* A window runs from one sample until the emulated state is that of the next, which ties its
 * traffic to a time. A steady loop need not be run that far: its counters and pointers show how far
 * it has to go. The cache starts empty, so only the second half of what is run is counted. */
#include "code/emulator/run.h"

#include "format/arch.h"

#define MIXER UINT64_C(0x9e3779b97f4a7c15)
/* Only the lines whose hash starts with this many zeros are followed. */
#define THINNING_BITS 4
#define THINNING (1U << THINNING_BITS)
#define CACHED_LINES ((4U << 20) / PARSPAN_LINE_BYTES / THINNING)
#define CACHE_BITS 15
#define STEPS_TO_A_MARK 2048U
#define MARKS_TO_A_LOOK 32U
#define MOST_MARKS 16384U
#define MOST_FETCHES 16384U
/* These are as many instructions as a thread may run between two samples, and as many as show its
 * traffic where no sample will be met. */
#define MOST_INSTRUCTIONS 60000000U
#define UNTIMED_INSTRUCTIONS 3000000U
/* A register is steady if it stays this near a straight line, for this long. */
#define STEADY 0.1
#define STEADY_INSTRUCTIONS 1500000U
#define FEWEST_VISITS 5U
#define FEWEST_UNTIMED 300000U
/* A thread that ran fewer for a sampling period was somewhere else. */
#define FEWEST_MATCHED 20000U
/* The path is lost if it has to guess more often than once in this many instructions. */
#define INSTRUCTIONS_TO_A_GUESS 12U
#define INSTRUCTIONS_TO_A_HIDDEN 24U
#define INSTRUCTIONS_TO_A_STRAY_LINE 32U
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

/* The registers at one of the thread's visits to the next sample's instruction. */
typedef struct {
  double instructions;
  uint64_t values[PARSPAN_N_GENERAL];
  uint8_t doubts[PARSPAN_N_GENERAL];
} Visit;

static void add_visit(GArray *visits, const ParspanEmulator *emulator) {
  Visit visit = {.instructions = (double)emulator->instructions};
  memcpy(visit.values, emulator->values, sizeof visit.values);
  memcpy(visit.doubts, emulator->doubts, sizeof visit.doubts);
  g_array_append_val(visits, visit);
}

/* When a register that moves steadily would reach `goal`, or 0. */
static double extrapolate_register(const Visit *first, const Visit *last, unsigned cell,
                                   uint64_t goal) {
  double way = (double)(int64_t)(last->values[cell] - first->values[cell]);
  double length = last->instructions - first->instructions;
  for (const Visit *own = first; own <= last; own++) {
    double share = (double)(int64_t)(own->values[cell] - first->values[cell]) / way;
    if (way == 0 || own->doubts[cell] == PARSPAN_UNKNOWN ||
        fabs(share - (own->instructions - first->instructions) / length) > STEADY)
      return 0;
  }
  double instructions =
      first->instructions + length * (double)(int64_t)(goal - first->values[cell]) / way;
  return instructions >= last->instructions && instructions <= MOST_INSTRUCTIONS ? instructions : 0;
}

/* The instructions up to the next sample, or 0. A counter that starts again on the way gives too
 * few, so the most count. */
static double extrapolate(const ParspanEmulator *emulator, const GArray *visits,
                          const ParspanThreadState *to) {
  static const uint8_t places[] = {PARSPAN_REGISTERS_BY_ENCODING};
  const Visit *first = (const Visit *)visits->data;
  double most = 0;
  for (unsigned i = 0;
       visits->len >= FEWEST_VISITS && emulator->instructions >= STEADY_INSTRUCTIONS &&
       !emulator->is_blind && i < PARSPAN_N_GENERAL;
       i++) {
    double own = extrapolate_register(first, first + visits->len - 1, i,
                                      to->frame.registers->values[places[i]]);
    most = to->has_returned && PARSPAN_SCRATCH_REGISTERS & 1U << i ? most : MAX(most, own);
  }
  return most;
}

static bool has_seen_enough(const ParspanEmulator *emulator, bool has_target, uint64_t until_ns) {
  return emulator->instructions >
             (has_target && !emulator->is_blind ? MOST_INSTRUCTIONS : UNTIMED_INSTRUCTIONS) ||
         is_lost(emulator) || parspan_clock_ns(CLOCK_MONOTONIC) > until_ns;
}

typedef struct {
  ParspanEmulator *emulator;
  const ParspanThreadState *from;
  const ParspanThreadState *to;
  uint64_t goal; /* its instruction, or 0 */
  uint64_t until_ns;
  Cache cache;
  GArray *visits;
  uint32_t *marks; /* the lines so far */
  uint64_t steps;
  double instructions; /* up to the goal, if it has been reached or foreseen */
} Watch;

/* Returns whether it is over. */
static bool take_stock(Watch *watch) {
  uint64_t mark = watch->steps / STEPS_TO_A_MARK;
  if (mark == MOST_MARKS)
    return true;
  watch->marks[mark] = (uint32_t)watch->cache.lines;
  if (mark % MARKS_TO_A_LOOK != 1)
    return false;
  watch->instructions = watch->goal ? extrapolate(watch->emulator, watch->visits, watch->to) : 0;
  return watch->instructions > 0 || has_seen_enough(watch->emulator, watch->goal, watch->until_ns);
}

static bool visit_goal(Watch *watch) {
  if (watch->visits->len <= watch->steps / STEPS_TO_A_MARK / MARKS_TO_A_LOOK)
    add_visit(watch->visits, watch->emulator);
  if (watch->to && has_reached(watch->emulator, watch->from, watch->to))
    watch->instructions = (double)watch->emulator->instructions;
  return watch->instructions > 0;
}

/* Returns whether it met code that ends it. */
static bool run(Watch *watch, ParspanEmulatedStep *step) {
  ParspanEmulator *emulator = watch->emulator;
  uint64_t goal = watch->goal ? watch->goal : UINT64_MAX;
  for (ParspanEmulatedStep *next;; step = next, watch->steps++) {
    if ((G_UNLIKELY(watch->steps % STEPS_TO_A_MARK == 0) && take_stock(watch)) ||
        (G_UNLIKELY(step->address == goal) && visit_goal(watch)))
      return false;
    if (G_UNLIKELY(!(next = parspan_emulator_run(emulator, step, touch, &watch->cache))))
      return step->kind == PARSPAN_STEP_END;
  }
}

/* A bound or a size that is stale can send a loop through all of memory. */
static bool has_run_away(const Watch *watch) {
  return watch->emulator->has_stale_frame &&
         watch->cache.lines * THINNING * INSTRUCTIONS_TO_A_STRAY_LINE >
             watch->emulator->instructions;
}

ParspanWindow parspan_emulator_watch(ParspanEmulator *emulator, const ParspanThreadState *from,
                                     const ParspanThreadState *to, uint64_t most_ns) {
  g_autofree uint32_t *marks = g_new(uint32_t, MOST_MARKS);
  g_autoptr(GArray) visits = g_array_new(FALSE, FALSE, sizeof(Visit));
  if (!emulator->cache)
    emulator->cache = g_new(uint64_t, 1U << CACHE_BITS);
  Watch watch = {.emulator = emulator,
                 .from = from,
                 .to = to,
                 .until_ns = parspan_clock_ns(CLOCK_MONOTONIC) + most_ns,
                 .cache.cache = memset(emulator->cache, 0, sizeof(uint64_t) << CACHE_BITS),
                 .visits = visits,
                 .marks = marks};
  emulator->epoch++;
  emulator->keeps_stores = true;
  emulator->fetches_left = MOST_FETCHES;
  watch.goal =
      to ? parspan_emulator_find_step(emulator, to->frame.registers->values[PARSPAN_REGISTER_IP])
               ->address
         : 0;
  bool has_ended = run(&watch, parspan_emulator_start(emulator, from)) && !emulator->is_blind;
  ParspanWindowEnd end = watch.instructions > 0 ? PARSPAN_WINDOW_MATCHED
                         : has_ended            ? PARSPAN_WINDOW_ENDED
                                                : PARSPAN_WINDOW_UNTIMED;
  double instructions = MAX(watch.instructions, (double)emulator->instructions);
  if (is_lost(emulator) || !watch.steps ||
      (end == PARSPAN_WINDOW_UNTIMED && (instructions < FEWEST_UNTIMED || has_run_away(&watch))))
    return (ParspanWindow){.end = PARSPAN_WINDOW_LOST};
  uint64_t half = watch.steps / 2 / STEPS_TO_A_MARK;
  double lines = (double)(watch.cache.lines - marks[half]) * THINNING * (double)watch.steps /
                 (double)(watch.steps - half * STEPS_TO_A_MARK) * instructions /
                 (double)MAX(emulator->instructions, 1);
  return (ParspanWindow){.end = end,
                         .instructions = (uint32_t)MIN(instructions, UINT32_MAX),
                         .lines = (uint32_t)MIN(lines, UINT32_MAX)};
}
