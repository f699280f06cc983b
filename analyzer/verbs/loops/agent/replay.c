/* In the child: times each variant from the same registers and memory. A traced run comes first,
 * which also takes the page faults that follow a fork. Variants then take turns, so that the
 * machine's other work slows them alike. */
#include "verbs/loops/agent/agent.h"

#include "format/arch.h"

#include <sys/mman.h>
#include <sys/param.h>

#define FIRST_LIMIT 64U
/* A replay is long enough once it has this many lines, or time-stamp counts. */
#define ENOUGH_LINES (1U << 15)
#define ENOUGH_COUNTS 1000000U
#define TAPE_SIZE (1U << 24)
/* Shorter ones are summed, because the counter moves in steps of up to 10 ns. */
#define BATCH_COUNTS 40000U
#define LARGEST_BATCH 64U
#define LEAST_QUIET 5U
#define LEAST_ABSENCE_NS 20000
#define MOST_ROUNDS 20
#define ENOUGH_NS 40000000U
/* So few of a chain's links fit the first-level cache. */
#define CACHED_LINKS 128U

#define MXCSR_AT 24
/* Subnormal numbers are zero, and nothing traps: a variant computes with values that are not real.
 */
#define MXCSR_LENIENT 0x9fc0U
#define MXCSR_MET_SUBNORMALS 0x12U /* as an operand, or as a result */
#define MXCSR_FLUSHES 0x8040U
/* An ordinary number, as a double and as two floats. */
#define FILLER UINT64_C(0x3ff3c0ca3f9e0651)

/* Their time-stamp counts. */
typedef struct {
  uint64_t least;
  uint64_t quiet[MOST_ROUNDS]; /* of those in which the thread kept its core, rising */
  uint32_t n_quiet;
  uint64_t speed_test; /* the quickest that followed one */
} Batches;

static struct {
  _Alignas(64) uint8_t vectors[PARSPAN_XSAVE_SIZE];
  const ParspanAgentLoop *loop;
  ParspanRegisters registers;
  uint8_t *tape;
  uint32_t mxcsr;
  bool is_cut;
  uint64_t limit;
  uint64_t trips;
  uint64_t batch;
  Batches batches[PARSPAN_N_CACHE_STATES][PARSPAN_N_VARIANTS + 1];
} replay;

typedef struct {
  uint64_t counts;
  uint64_t trips;
} Run;

/* A limit of 0 is none, and then no trips are counted. */
static Run run(ParspanVariant variant, uint64_t limit) {
  const ParspanRoutines *routines = &replay.loop->plan->routines;
  ParspanImageData *image = replay.loop->image;

  uint32_t mxcsr = replay.mxcsr | (parspan_variant_is_faithful(variant) ? 0 : MXCSR_LENIENT);
  memcpy(replay.vectors + MXCSR_AT, &mxcsr, sizeof mxcsr);
  image->left = limit + 1;
  image->row = replay.tape;
  uint64_t counts =
      parspan_agent_run(&replay.registers, replay.vectors,
                        (char *)image + (limit ? routines->counted : routines->bare)[variant]);
  return (Run){counts, MIN(limit + 1 - image->left, limit)};
}

static uint64_t time_reference(bool is_cold) {
  uint64_t least = UINT64_MAX;
  for (int i = 0; i < 2; i++) {
    parspan_footprint_reset(is_cold);
    uint64_t counts = run(PARSPAN_VARIANT_REFERENCE, replay.limit).counts;
    least = MIN(least, counts);
  }
  parspan_footprint_reset(false);
  return least;
}

/* It grows while this thread is off its processor. */
static uint64_t read_absence_ns(void) {
  return parspan_clock_ns(CLOCK_MONOTONIC_RAW) - parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID);
}

static bool fits_tape(uint64_t trips) {
  return (trips + 1) * replay.loop->plan->row_size <= TAPE_SIZE;
}

static ParspanFate trace(ParspanVariant routine) {
  for (replay.limit = FIRST_LIMIT;; replay.limit *= 2) {
    parspan_footprint_begin();
    replay.trips = run(routine, replay.limit).trips;
    replay.is_cut = replay.loop->image->left == 0;
    size_t lines = parspan_footprint_end();
    if (!replay.is_cut || lines >= ENOUGH_LINES || !fits_tape(2 * replay.limit) ||
        time_reference(true) >= ENOUGH_COUNTS)
      break;
  }
  replay.batch = MIN(BATCH_COUNTS / (time_reference(false) + 1) + 1, LARGEST_BATCH);
  return PARSPAN_FATE_TIMED;
}

/* No variant can move a chain's loads, so its cached form is a short piece of it, kept warm. */
static bool is_piece(ParspanVariant variant) {
  return variant == PARSPAN_VARIANT_CACHED && replay.loop->plan->is_chasing;
}

/* What a callee stores is not undone, so a loop that has one may end elsewhere each time. */
static uint64_t time_whole(ParspanVariant variant) {
  bool is_counted = replay.is_cut || replay.loop->plan->has_calls;
  Run own = run(variant, is_counted ? replay.limit : 0);
  if (is_counted && own.trips != replay.trips)
    parspan_agent_abandon(PARSPAN_FATE_DIVERGED);
  return own.counts;
}

static uint64_t time_once(ParspanVariant variant, unsigned state) {
  if (variant == PARSPAN_ROUTINE_EMPTY)
    return run(variant, 1).counts;
  parspan_footprint_reset(state == PARSPAN_CACHE_COLD && !is_piece(variant));
  if (!is_piece(variant))
    return time_whole(variant);
  run(PARSPAN_VARIANT_CONTROL, MIN(replay.trips, CACHED_LINKS));
  return run(variant, MIN(replay.trips, CACHED_LINKS)).counts;
}

static void add_quiet(Batches *batches, uint64_t counts) {
  uint32_t i = batches->n_quiet++;
  for (; i > 0 && batches->quiet[i - 1] > counts; i--)
    batches->quiet[i] = batches->quiet[i - 1];
  batches->quiet[i] = counts;
}

/* The lower quartile. A speed test misses brief sharing, which only slows, and the least would be
 * luck.
 */
static uint64_t find_typical(const Batches *batches) {
  return batches->n_quiet ? batches->quiet[(batches->n_quiet - 1) / 4] : batches->least;
}

static void time_batch(ParspanVariant variant, unsigned state) {
  uint64_t sum = 0;
  uint64_t absence_ns = read_absence_ns();
  for (uint64_t i = 0; i < replay.batch; i++)
    sum += time_once(variant, state);
  uint64_t speed_test = parspan_speed_test_take(replay.loop->least_speed_test);
  Batches *batches = &replay.batches[state][variant];
  batches->least = batches->least ? MIN(batches->least, sum) : sum;
  batches->speed_test = batches->speed_test ? MIN(batches->speed_test, speed_test) : speed_test;
  if ((int64_t)(read_absence_ns() - absence_ns) < LEAST_ABSENCE_NS &&
      !parspan_speed_test_is_crowded(speed_test, *replay.loop->least_speed_test))
    add_quiet(batches, sum);
}

static ParspanFate time_variant(ParspanVariant variant) {
  parspan_speed_test_await_core(replay.loop->least_speed_test);
  time_batch(variant, PARSPAN_CACHE_COLD);
  time_batch(variant, PARSPAN_CACHE_WARM);
  return PARSPAN_FATE_TIMED;
}

/* Every run starts from the same state, so one that ends where the trace did speaks for the rest.
 */
static ParspanFate check_variant(ParspanVariant variant) {
  parspan_footprint_reset(false);
  bool is_same = run(variant, replay.limit).trips == replay.trips &&
                 (replay.loop->image->left == 0) == replay.is_cut;
  return is_same ? PARSPAN_FATE_TIMED : PARSPAN_FATE_DIVERGED;
}

/* Some processors take a hundred cycles over each. The other variants flush them too. */
static bool meets_subnormals(void) {
  uint32_t mxcsr;
  parspan_footprint_reset(false);
  run(PARSPAN_VARIANT_REFERENCE, replay.limit);
  __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
  return mxcsr & MXCSR_MET_SUBNORMALS && (mxcsr & MXCSR_FLUSHES) != MXCSR_FLUSHES;
}

static bool is_settled(const uint32_t *fates) {
  for (unsigned state = 0; state < PARSPAN_N_CACHE_STATES; state++)
    for (ParspanVariant i = 0; i < PARSPAN_N_VARIANTS; i++)
      if (fates[i] == PARSPAN_FATE_TIMED && replay.batches[state][i].n_quiet < LEAST_QUIET)
        return false;
  return true;
}

static void take_turns(uint32_t *fates) {
  uint64_t start_ns = parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID);
  for (ParspanVariant i = 0; i < PARSPAN_N_VARIANTS; i++)
    if (replay.loop->plan->routines.counted[i] &&
        (i != PARSPAN_VARIANT_NO_SUBNORMALS || meets_subnormals()))
      fates[i] = parspan_agent_attempt(check_variant, i);
  for (int round = 0; round < MOST_ROUNDS; round++) {
    bool has_given_up = !parspan_speed_test_is_patient() && round >= 2 * (int)LEAST_QUIET;
    if ((is_settled(fates) || has_given_up) &&
        parspan_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns > ENOUGH_NS)
      break;
    time_variant(PARSPAN_ROUTINE_EMPTY);
    for (ParspanVariant i = 0; i < PARSPAN_N_VARIANTS; i++)
      if (fates[i] == PARSPAN_FATE_TIMED)
        fates[i] = parspan_agent_attempt(time_variant, i);
  }
}

static uint64_t net_time_ps(unsigned state, ParspanVariant variant, uint64_t fs_per_count) {
  uint64_t counts = find_typical(&replay.batches[state][variant]);
  counts -= MIN(counts, find_typical(&replay.batches[state][PARSPAN_ROUTINE_EMPTY]));
  uint64_t time_ps = counts * fs_per_count / 1000 / replay.batch;
  return is_piece(variant) ? time_ps * replay.trips / MIN(replay.trips, CACHED_LINKS) : time_ps;
}

static void measure(ParspanCapture *capture) {
  uint32_t fates[PARSPAN_N_VARIANTS] = {0};
  uint64_t ticks[2] = {0};
  uint64_t ns[2] = {0};
  parspan_arch_anchor(&ticks[0], &ns[0]);
  take_turns(fates);
  parspan_arch_anchor(&ticks[1], &ns[1]);
  uint64_t fs_per_count = (ns[1] - ns[0]) * 1000000 / (4 * (ticks[1] - ticks[0]));
  capture->trips = replay.trips;
  capture->is_cut = replay.is_cut;
  parspan_footprint_describe(capture);
  for (ParspanVariant i = 0; i < PARSPAN_N_VARIANTS; i++) {
    for (unsigned state = 0; state < PARSPAN_N_CACHE_STATES; state++) {
      capture->time_ps[state][i] = net_time_ps(state, i, fs_per_count);
      capture->speed_test = MAX(capture->speed_test, replay.batches[state][i].speed_test);
    }
    capture->fates[i] = fates[i];
  }
}

void parspan_agent_replay(const ParspanAgentLoop *loop, const ParspanRegisters *registers,
                          const void *vectors, ParspanCapture *capture) {
  replay.loop = loop;
  replay.registers = *registers;
  memcpy(replay.vectors, vectors, sizeof replay.vectors);
  memcpy(&replay.mxcsr, replay.vectors + MXCSR_AT, sizeof replay.mxcsr);
  replay.mxcsr &= ~MXCSR_MET_SUBNORMALS;
  for (size_t i = 0; i < sizeof loop->image->filler / sizeof *loop->image->filler; i++)
    loop->image->filler[i] = FILLER;
  replay.tape = mmap(NULL, TAPE_SIZE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (replay.tape == MAP_FAILED || !fits_tape(FIRST_LIMIT) || !parspan_footprint_open(loop->image))
    return;
  ParspanFate fate = parspan_agent_attempt(trace, PARSPAN_ROUTINE_TRACE);
  capture->fates[PARSPAN_VARIANT_REFERENCE] = fate;
  if (fate == PARSPAN_FATE_TIMED)
    measure(capture);
}
