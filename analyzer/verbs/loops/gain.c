/* What a loop would gain in the program, from what its variants gained in the replays. */
#include "verbs/loops/loops.h"

#define NOISY 1.25 /* the machine's other work often slows a run this much */
#define WRITE_BACK_FACTOR 2.0
#define LEAST_SATURATION 0.01
#define LEAST_GAIN 1.1
#define SHORT_ENTRY_NS 200
#define UNFORESEEN_EXIT_NS 10
#define ACCUMULATORS 4
#define CACHED_BYTES (UINT64_C(8) << 20)
#define MOSTLY 0.5

typedef struct {
  const char *text;
  double gain;
  const char *doubt;
} Fix;

/* Its page faults stay, whatever a change gains in the rest. */
static double with_faults(const ParspanLoop *loop, double gain) {
  return 1 / (loop->fault_share + (1 - loop->fault_share) / MAX(gain, 1));
}

static double find_program_ns(const ParspanLoopTiming *timing) {
  return timing->program_ns > 0 ? timing->program_ns : timing->replay_ns;
}

/* A replay repeats one entry, and so learns where it ends. The program mispredicts that if its
 * entries differ, at no cost while the loop waits for results and at full cost once it does not. */
static double find_exit_ns(const ParspanTrips *trips) {
  return trips->least < trips->most ? UNFORESEEN_EXIT_NS / trips->mean : 0;
}

/* An iteration's time in the program, if a change leaves `share` of the replay's. Time that the
 * replays do not show stays. Where the program is the quicker, its entries overlap, which already
 * hides some of the waits that the change would remove. */
static double time_at(const ParspanLoop *loop, double share) {
  const ParspanLoopTiming *timing = &loop->timing;
  double explained_ns = CLAMP(timing->program_ns, timing->replay_ns, NOISY * timing->replay_ns);
  return CLAMP(share, LEAST_SATURATION, 1) * explained_ns +
         MAX(timing->program_ns - explained_ns, 0) + find_exit_ns(&loop->trips);
}

static double gain_at(const ParspanLoop *loop, double after_ns) {
  return with_faults(loop, find_program_ns(&loop->timing) / after_ns);
}

/* More of the time goes with cache misses: a replay ends before the lines that it wrote go back to
 * memory, which may take as long again. */
static double gain_in_cache(const ParspanLoop *loop, double share) {
  const ParspanLoopTiming *timing = &loop->timing;
  double after_ns = MAX(share, LEAST_SATURATION) * timing->replay_ns +
                    MAX(timing->program_ns - WRITE_BACK_FACTOR * timing->replay_ns, 0);
  return with_faults(loop, MAX(timing->program_ns, timing->replay_ns) / after_ns);
}

double parspan_loop_gain_without(const ParspanLoop *loop, ParspanVariant variant) {
  double share = loop->timing.saturations[variant];
  return loop->limit == PARSPAN_LIMIT_MISSES ? gain_in_cache(loop, share)
                                             : gain_at(loop, time_at(loop, share));
}

/* A fault also slows the code after it, so no more remains than the cold replays take. */
double parspan_loop_gain_without_faults(const ParspanLoop *loop) {
  const ParspanLoopTiming *timing = &loop->timing;
  return MAX(timing->program_ns / MAX(timing->cold_ns, timing->warm_ns), 1) /
         (1 - loop->fault_share);
}

/* That source is unrolled too, so unlike the variant it counts and branches once for all four,
 * which at best halves its time. Accesses that skip data get no quicker, and `control` is more than
 * the counting if it loads or branches on the way. */
double parspan_loop_find_unchained_share(const ParspanLoop *loop) {
  const ParspanLoopView *view = &loop->view;
  const double *saturations = loop->timing.saturations;
  double share = saturations[PARSPAN_VARIANT_NO_REDUCTION];
  double least = MAX(share / 2, 1.0 / ACCUMULATORS);
  if (view->strides[PARSPAN_STRIDE_CONSTANT])
    least = MAX(least, MIN(saturations[PARSPAN_VARIANT_MEMORY], share));
  if (view->branches == 1 && !view->strides[PARSPAN_STRIDE_IRREGULAR])
    share -= saturations[PARSPAN_VARIANT_CONTROL] * (1 - 1.0 / ACCUMULATORS);
  return MAX(share, least);
}

/* A loop that waits for its arithmetic fetches its data meanwhile, so its time does not show where
 * they were. If they fit no cache, the fixed loop takes between its warm time and its cold one. */
static Fix fix_arithmetic(const ParspanLoop *loop, const char *text, ParspanVariant variant,
                          double share) {
  const ParspanLoopTiming *timing = &loop->timing;
  double after_ns = time_at(loop, share);
  double cold_ns =
      MIN(timing->cold_saturations[variant] * timing->cold_ns, find_program_ns(timing));
  if (loop->working_set_bytes > CACHED_BYTES && cold_ns > NOISY * after_ns)
    return (Fix){text, gain_at(loop, (after_ns + cold_ns) / 2),
                 "Its data do not fit the caches, so with the fix it would wait for memory. How "
                 "long is only an estimate."};
  return (Fix){text, gain_at(loop, after_ns),
               find_exit_ns(&loop->trips) > 0 && loop->trips.mean * after_ns < SHORT_ENTRY_NS
                   ? "Its entries are short and differ in length, so the fix may gain less: each "
                     "then pays for a mispredicted exit, which a replay does not show."
                   : NULL};
}

/* A short entry's replays say little: the cold ones end before the prefetchers start, and the warm
 * ones have all their data in the first-level cache. */
static double gain_from_blocks(const ParspanLoop *loop) {
  const ParspanLoopTiming *timing = &loop->timing;
  return parspan_loop_is_missing(loop) && !timing->is_mix_unsure &&
                 loop->trips.mean * timing->warm_ns >= SHORT_ENTRY_NS
             ? gain_in_cache(loop, timing->warm_ns / timing->replay_ns)
             : 0;
}

/* The first touch of each page stays. */
static double gain_from_keeping(const ParspanLoop *loop) {
  return loop->churn > MOSTLY ? 1 / (1 - loop->churn * (1 - 1 / loop->bound)) : 0;
}

/* Most variants are no program's code, and give only a bound. These times are of code that a
 * compiler would make from the changed source. */
static Fix find_fix(const ParspanLoop *loop) {
  switch (loop->limit) {
  case PARSPAN_LIMIT_FAULTS:
    return (Fix){"Allocate its memory once, and use it again.", gain_from_keeping(loop)};
  case PARSPAN_LIMIT_SUBNORMALS:
    return (Fix){"Flush subnormal numbers to zero in every thread.", loop->bound};
  case PARSPAN_LIMIT_MISSES:
    return (Fix){"Run it in blocks with the code that last used its data, so that they are still "
                 "in the cache.",
                 gain_from_blocks(loop)};
  case PARSPAN_LIMIT_DIVISION:
    if (!parspan_loop_has(loop, PARSPAN_VARIANT_RECIPROCAL))
      return (Fix){0};
    return fix_arithmetic(
        loop, "Where a divisor is used again, compute its reciprocal once and multiply by that.",
        PARSPAN_VARIANT_RECIPROCAL, loop->timing.saturations[PARSPAN_VARIANT_RECIPROCAL]);
  case PARSPAN_LIMIT_REDUCTION:
    return fix_arithmetic(loop,
                          "Keep four accumulators, or work on four independent chains at once.",
                          PARSPAN_VARIANT_NO_REDUCTION, parspan_loop_find_unchained_share(loop));
  default:
    return (Fix){0};
  }
}

const char *parspan_loop_choose_fix(ParspanLoop *loop) {
  Fix fix = find_fix(loop);
  if (fix.gain < LEAST_GAIN)
    return NULL;
  loop->fix = fix.text;
  loop->gain = fix.gain;
  loop->bound = MAX(loop->bound, fix.gain);
  return fix.doubt;
}
