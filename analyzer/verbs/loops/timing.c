/* From a loop's captures to its saturations.
 *
 * A replay cannot know which caches held the data in the program, so each is timed with the data
 * warm and cold. The profile has the real time of an iteration, and that picks the mix of the two.
 */
#include "verbs/loops/loops.h"

/* The two runs may differ by this much from the machine's other work alone. */
#define NOISE_FACTOR 1.5
#define CUT_NOISE_FACTOR 1.25
#define SURE_FACTOR 2.5 /* and seldom by this much: a shared core alone gives 2 */
#define NEARLY_COLD 0.9
#define SHORTEST_REPLAY_PS 2000
#define SHORTEST_TAIL 1024
#define CACHED_LINES 384
#define CROWDED_WEIGHT 0.01

typedef struct {
  const ParspanFindings *findings;
  double weights[PARSPAN_MAX_CAPTURES];
} Captures;

static uint32_t count_captures(const ParspanFindings *findings) {
  return MIN(findings->n_captures, PARSPAN_MAX_CAPTURES);
}

static bool is_timed(const ParspanCapture *capture, ParspanVariant variant) {
  return capture->fates[PARSPAN_VARIANT_REFERENCE] == PARSPAN_FATE_TIMED &&
         capture->fates[variant] == PARSPAN_FATE_TIMED;
}

/* Each stands for the iterations since the one before, and the last for the rest too. So the first
 * entry, which is seldom typical, counts only if it is alone, and so does the very end of a long
 * one. */
static double weight_of(const ParspanFindings *findings, uint32_t index) {
  const ParspanCapture *capture = &findings->captures[index];
  if (capture->is_middle && !capture->is_cut && capture->trips < SHORTEST_TAIL)
    return 1;
  double start = index ? (double)findings->captures[index - 1].position : 0;
  uint64_t end = index + 1 < count_captures(findings) ? capture->position : findings->iterations;
  return MAX((double)end - start, 1);
}

/* A second hardware thread takes half of the core's instruction slots, but leaves it its latencies
 * and mostly its divider. It slows a fixed loop and not the original, and so hides half of a gain.
 */
static Captures weigh(const ParspanFindings *findings, uint64_t least_speed_test) {
  Captures captures = {findings};
  for (uint32_t i = 0; i < count_captures(findings); i++) {
    bool is_crowded =
        parspan_speed_test_is_crowded(findings->captures[i].speed_test, least_speed_test);
    captures.weights[i] = weight_of(findings, i) * (is_crowded ? CROWDED_WEIGHT : 1);
  }
  return captures;
}

typedef struct {
  double weight;
  double trips;
  double cut_trips;
  double speed_tests;
  double lines;
  double carried;
  double own_ps[PARSPAN_N_CACHE_STATES];
  double reference_ps[PARSPAN_N_CACHE_STATES];
} Sums;

/* A capture that met no subnormal numbers is as fast without them, if any other met some. */
static ParspanVariant find_stand_in(const ParspanFindings *findings, const ParspanCapture *capture,
                                    ParspanVariant variant) {
  if (variant != PARSPAN_VARIANT_NO_SUBNORMALS || capture->fates[variant] != PARSPAN_FATE_ABSENT)
    return variant;
  for (uint32_t i = 0; i < count_captures(findings); i++)
    if (is_timed(&findings->captures[i], variant))
      return PARSPAN_VARIANT_REFERENCE;
  return variant;
}

/* Following the tape may cost time or save it, so a variant that does is compared with its like. */
static ParspanVariant find_baseline(const ParspanCapture *capture, ParspanVariant variant) {
  return variant != PARSPAN_VARIANT_REFERENCE && variant != PARSPAN_VARIANT_DECIDED &&
                 is_timed(capture, PARSPAN_VARIANT_DECIDED)
             ? PARSPAN_VARIANT_DECIDED
             : PARSPAN_VARIANT_REFERENCE;
}

static Sums sum_captures(const Captures *captures, ParspanVariant wanted) {
  const ParspanFindings *findings = captures->findings;
  Sums sums = {0};
  for (uint32_t i = 0; i < count_captures(findings); i++) {
    const ParspanCapture *capture = &findings->captures[i];
    ParspanVariant variant = find_stand_in(findings, capture, wanted);
    double weight = is_timed(capture, variant) ? captures->weights[i] : 0;
    sums.weight += weight;
    sums.trips += weight * (double)capture->trips;
    sums.speed_tests += weight * (double)capture->speed_test;
    sums.lines += weight * capture->lines;
    sums.carried += weight * capture->carried;
    sums.cut_trips += capture->is_cut ? weight * (double)capture->trips : 0;
    for (size_t state = 0; state < PARSPAN_N_CACHE_STATES; state++) {
      sums.own_ps[state] += weight * (double)capture->time_ps[state][variant];
      sums.reference_ps[state] +=
          weight * (double)capture->time_ps[state][find_baseline(capture, variant)];
    }
  }
  return sums;
}

static double mix(const double *times, double cold_share) {
  return (1 - cold_share) * times[PARSPAN_CACHE_WARM] + cold_share * times[PARSPAN_CACHE_COLD];
}

/* A piece of a long entry fits caches that the whole may not, so less proof is asked of it. */
static double find_cold_share(const ParspanLoopTiming *timing, bool is_cut) {
  if (timing->program_ns <= 0)
    return is_cut;
  if (is_cut && timing->program_ns >= NEARLY_COLD * timing->cold_ns)
    return 1;
  if (timing->program_ns < (is_cut ? CUT_NOISE_FACTOR : NOISE_FACTOR) * timing->warm_ns ||
      timing->cold_ns <= timing->warm_ns)
    return 0;
  return MIN((timing->program_ns - timing->warm_ns) / (timing->cold_ns - timing->warm_ns), 1);
}

static ParspanFate find_failure(const ParspanFindings *findings, ParspanVariant variant) {
  uint32_t fate = PARSPAN_FATE_ABSENT;
  for (uint32_t i = 0; i < count_captures(findings); i++) {
    uint32_t own = findings->captures[i].fates[variant];
    if (own != PARSPAN_FATE_TIMED && own < PARSPAN_N_FATES && fate != PARSPAN_FATE_SHARED)
      fate = own;
  }
  return fate;
}

/* A variant must have run in most of what the reference stands for. */
static void take_variant(ParspanLoopTiming *timing, const Captures *captures,
                         ParspanVariant variant, double whole_weight) {
  Sums sums = sum_captures(captures, variant);
  double reference_ps = mix(sums.reference_ps, timing->cold_share);
  bool is_known = sums.weight >= whole_weight / 2 && reference_ps > 0;
  timing->fates[variant] =
      is_known ? PARSPAN_FATE_TIMED : find_failure(captures->findings, variant);
  timing->saturations[variant] = is_known ? mix(sums.own_ps, timing->cold_share) / reference_ps : 0;
  timing->cold_saturations[variant] =
      is_known ? mix(sums.own_ps, 1) / MAX(mix(sums.reference_ps, 1), 1) : 0;
}

/* Where noise could explain the difference, cache misses are believed only if they would make the
 * accesses the longer stream. */
static void choose_mix(ParspanLoopTiming *timing, const Captures *captures, bool is_cut) {
  double share = find_cold_share(timing, is_cut);
  bool is_unsure = !is_cut && share > 0 && timing->program_ns < SURE_FACTOR * timing->warm_ns;
  Sums memory = sum_captures(captures, PARSPAN_VARIANT_MEMORY);
  Sums arithmetic = sum_captures(captures, PARSPAN_VARIANT_ARITHMETIC);
  timing->is_mix_unsure = is_unsure;
  timing->cold_share =
      is_unsure && mix(memory.own_ps, share) < mix(arithmetic.own_ps, share) ? 0 : share;
}

static const char *find_refusal(const ParspanFindings *findings, const Sums *reference) {
  ParspanFate failure = find_failure(findings, PARSPAN_VARIANT_REFERENCE);
  if (!findings->is_patched)
    return "its code was not loaded in the run with the variants, or could not be patched there";
  if (!findings->n_captures)
    return "the run with the variants never entered it";
  if (failure == PARSPAN_FATE_SHARED)
    return "it touches a writable shared mapping, which a child process would change too";
  if (reference->trips > 0)
    return reference->reference_ps[PARSPAN_CACHE_WARM] < SHORTEST_REPLAY_PS * reference->weight
               ? "its entries are too short to time"
               : NULL;
  switch (failure) {
  case PARSPAN_FATE_NO_CHILD:
    return "no child process could be set up to run its variants";
  case PARSPAN_FATE_HUNG:
    return "its unmodified copy ran into the time limit";
  default:
    return "its unmodified copy did not run in a child process as it does in the program";
  }
}

void parspan_loop_take_findings(ParspanLoop *loop, const ParspanFindings *findings,
                                uint64_t least_speed_test) {
  ParspanLoopTiming *timing = &loop->timing;
  Captures captures = weigh(findings, least_speed_test);
  Sums reference = sum_captures(&captures, PARSPAN_VARIANT_REFERENCE);
  loop->trips = (ParspanTrips){.entries = findings->entries,
                               .mean = parspan_ratio(findings->iterations, findings->entries),
                               .least = findings->least_trips,
                               .most = findings->most_trips};
  loop->refusal = find_refusal(findings, &reference);
  if (loop->refusal)
    return;
  for (uint32_t i = 0; i < count_captures(findings); i++)
    timing->captures += is_timed(&findings->captures[i], PARSPAN_VARIANT_REFERENCE);
  timing->program_ns = parspan_ratio(loop->sampled_ns, findings->iterations);
  timing->warm_ns = reference.reference_ps[PARSPAN_CACHE_WARM] / reference.trips / 1000;
  timing->cold_ns = reference.reference_ps[PARSPAN_CACHE_COLD] / reference.trips / 1000;
  timing->is_crowded = parspan_speed_test_is_crowded(
      (uint64_t)(reference.speed_tests / reference.weight), least_speed_test);
  choose_mix(timing, &captures, reference.cut_trips > reference.trips / 2);
  timing->is_cached = timing->cold_share == 0 && reference.lines <= CACHED_LINES * reference.weight;
  timing->is_carried = reference.carried > reference.trips / 2;
  timing->replay_ns = mix(reference.reference_ps, timing->cold_share) / reference.trips / 1000;
  for (ParspanVariant variant = 0; variant < PARSPAN_N_VARIANTS; variant++)
    take_variant(timing, &captures, variant, reference.weight);
}
