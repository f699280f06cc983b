/* A leg with samples enough of its own is cut as they say, and any other as its pool's do. Each
 * activity gets one slice, in the order of their mean times. */
#include "profile/legs/pools.h"

#include <math.h>
#include <stdlib.h>

/* With fewer samples, a leg needs its pool, and a pool needs its legs of other lengths. */
#define ENOUGH_SAMPLES 8
/* Without its count in a register, a leg needs this many to show it better than its pool. */
#define SAMPLES_TO_COUNT 32
/* From fewer, a count may be off by more than a tenth. */
#define SAMPLES_TO_TELL_COUNT 16
#define NEARLY_ALL 0.95
#define NEARLY_HALF 0.42
/* A leg that is shorter on average holds only glue. */
#define GLUE_NS 3000
/* Glue has no loop, so a sample in it is a rare one, and stands for far less than its period. */
#define LONGEST_GLUE_NS 20000.0
/* No iteration of a loop without calls or inner loops takes longer. */
#define FINE_ITERATION_NS 100
/* Legs that no sample hit are taken for loops, where this share of the others' time is in loops. */
#define MOSTLY_LOOPS 0.9
#define ASSUMED_CHUNKS 64
#define ASSUMED_CHUNK_NS 500
/* One iteration stands out if it has this many samples in a row, and this many times its due. */
#define SAMPLES_IN_HUGE 3U
#define HUGE_OVER_MEAN 4

typedef struct {
  ParspanLegPools *pools;
  const ParspanLegPool *pool; /* or NULL */
  ParspanLeg leg;             /* with an end, even if that is a guess */
  ParspanSampleRange samples;
  ParspanLegMix own;
  ParspanLegMix pooled;
  ParspanLegPlan *plan;
} Planner;

static double both(const double *numbers) {
  return numbers[0] + numbers[1];
}

static bool is_solo(const ParspanLegTally *tally) {
  return tally->found.kind == PARSPAN_FOUND_SOLO;
}

/* What only one thread runs counts for that thread. The rest is alike on all. */
static double weigh(const ParspanLegMix *mix, const ParspanLegTally *tally, bool is_other) {
  double solo[2] = {0};
  for (uint32_t i = 0; i < mix->tallies.count; i++)
    for (int side = 0; side < 2; side++)
      solo[side] += is_solo(&mix->tallies.at[i]) ? mix->tallies.at[i].samples[side] : 0;
  double own = MAX(mix->samples[is_other], DBL_MIN);
  return is_solo(tally) ? tally->samples[is_other] / own
                        : (1 - solo[is_other] / own) * both(tally->samples) /
                              (both(mix->samples) - both(solo));
}

/* Only the last thread may have the exact count, which the pool then lends to the others. */
static const ParspanLegTally *choose_count(const Planner *planner, const ParspanLegTally *like) {
  const ParspanLegTally *own = parspan_leg_mix_find(&planner->own, like);
  const ParspanLegTally *pooled = parspan_leg_mix_find(&planner->pooled, like);
  uint32_t team = planner->leg.team;
  if (!own || !pooled)
    return own ? own : pooled;
  if (!parspan_leg_tally_has_count(own))
    return own->n_left >= SAMPLES_TO_COUNT && !parspan_leg_tally_has_count(pooled) ? own : pooled;
  if (pooled->exact.samples > own->exact.samples &&
      parspan_leg_tally_is_steady(pooled, &planner->leg))
    return pooled;
  double apart = fabs((double)parspan_leg_tally_count(own, &planner->leg) -
                      (double)parspan_leg_tally_count(pooled, &planner->leg));
  return own->exact.samples == 0 && pooled->exact.samples > 0 && apart < team ? pooled : own;
}

/* Samples of shares of one size have half of it left, on average. */
static bool tells_count(const ParspanLegTally *tally, const ParspanLeg *leg) {
  if (parspan_leg_tally_has_count(tally))
    return parspan_leg_tally_is_steady(tally, leg);
  return tally->n_left >= SAMPLES_TO_TELL_COUNT &&
         tally->n_left >= NEARLY_ALL * both(tally->samples) &&
         tally->all_left >= NEARLY_HALF * tally->n_left * (double)tally->most_left;
}

static void count_chunks(const Planner *planner, const ParspanLegTally *like, uint64_t wall_ns,
                         ParspanSlice *slice) {
  const ParspanLegTally *tally = choose_count(planner, like);
  ParspanLegMix all = {0};
  if (!parspan_leg_tally_count(tally, &planner->leg)) {
    all = parspan_leg_pool_mix(planner->pool, 0, INFINITY);
    tally = parspan_leg_mix_find(&all, like) ?: tally;
  }
  uint64_t count = parspan_leg_tally_count(tally, &planner->leg);
  uint32_t flags = tally->found.flags;
  slice->chunks = count ? MAX(parspan_share_of(count, &planner->leg), 1) : 0;
  if (!(flags & PARSPAN_FOUND_REPEATS) && tells_count(tally, &planner->leg))
    slice->iterations = slice->chunks * (flags & PARSPAN_FOUND_CYCLIC ? tally->chunk : 1);
  if (!count && flags & PARSPAN_FOUND_FINE && !(flags & PARSPAN_FOUND_CYCLIC))
    slice->chunks = MAX(wall_ns / FINE_ITERATION_NS, 1);
  g_free(all.tallies.at);
}

static bool is_in(const Planner *planner, const ParspanSample *sample, const ParspanSlice *slice) {
  ParspanLegTally tally = parspan_leg_tally_of(planner->pools, &planner->leg, sample);
  return tally.found.site == slice->found.site && !(tally.found.flags & PARSPAN_FOUND_REPEATS);
}

/* Pooling hides a huge iteration that is another one each time. Gives NULL if there is none. */
static GArray *find_huge_iteration(const Planner *planner, const ParspanSlice *slice) {
  guint all = 0;
  guint longest = 0;
  uint32_t huge = 0;
  double lanes = 1;
  for (guint i = 0, run = 0, last = 0; i < planner->samples.count; i++) {
    uint32_t left = planner->samples.at[i].activities[0].left;
    if (!is_in(planner, &planner->samples.at[i], slice))
      continue;
    run = !left ? 0 : left == last ? run + 1 : 1;
    huge = run > longest ? left : huge;
    lanes = MAX(lanes, planner->samples.at[i].activities[0].stride + 1.0);
    longest = MAX(longest, run);
    last = left;
    all++;
  }
  double chunks = (double)slice->chunks;
  double due = all / chunks * (slice->found.flags & PARSPAN_FOUND_CYCLIC ? 1 : lanes);
  if (longest < SAMPLES_IN_HUGE || longest < HUGE_OVER_MEAN * due || huge > chunks)
    return NULL;
  double share = (double)longest / all;
  double before = (1 - share) * (chunks - huge) / (chunks - 1);
  ParspanKnot knots[] = {
      {(chunks - huge) / chunks, before}, {(chunks - huge + 1) / chunks, before + share}, {1, 1}};
  return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *knots), knots, G_N_ELEMENTS(knots));
}

static double peak_of(const GArray *shape, uint64_t chunks) {
  return shape ? parspan_shape_peak((const ParspanKnot *)shape->data, chunks) : 1;
}

static void find_shape(const Planner *planner, ParspanSlice *slice) {
  if (slice->chunks < 2)
    return;
  slice->shape =
      parspan_leg_pools_shape(planner->pools, slice->found.site, &planner->leg, &slice->evenness);
  GArray *huge = find_huge_iteration(planner, slice);
  if (huge && peak_of(huge, slice->chunks) > 2 * peak_of(slice->shape, slice->chunks)) {
    slice->shape = g_array_ref(huge);
    slice->evenness = PARSPAN_UNEVEN;
  } else if (slice->shape) {
    g_array_ref((GArray *)slice->shape);
  }
  if (huge)
    g_array_unref(huge);
}

static int by_mean_time(const void *a, const void *b) {
  const ParspanLegTally *first = a;
  const ParspanLegTally *second = b;
  return parspan_ascending_double(&(double){first->times / both(first->samples)},
                                  &(double){second->times / both(second->samples)});
}

static void shrink_glue(ParspanLegMix *mix, double wall_ns) {
  ParspanLegTally *glue =
      parspan_leg_mix_find(mix, &(ParspanLegTally){.doing = PARSPAN_DOING_GLUE});
  double share = LONGEST_GLUE_NS / wall_ns;
  double others = glue ? both(mix->samples) - both(glue->samples) : 0;
  if (!glue || others <= 0 || share >= 1)
    return;
  double kept = MIN(share / (1 - share) * others / both(glue->samples), 1);
  glue->times *= kept;
  for (int side = 0; side < 2; side++) {
    mix->samples[side] -= (1 - kept) * glue->samples[side];
    glue->samples[side] *= kept;
  }
}

static void cut(const Planner *planner, ParspanLegMix *mix) {
  const ParspanLeg *leg = &planner->leg;
  double wall_ns = (double)(leg->end_ns - leg->start_ns);
  double before = 0;
  shrink_glue(mix, wall_ns);
  qsort(mix->tallies.at, mix->tallies.count, sizeof *mix->tallies.at, by_mean_time);
  for (uint32_t i = 0; i < mix->tallies.count; i++) {
    const ParspanLegTally *tally = &mix->tallies.at[i];
    double share = weigh(mix, tally, leg->rank > 0);
    if (share <= 0)
      continue;
    before += share;
    ParspanSlice slice = {.end_ns = leg->start_ns + (uint64_t)(MIN(before, 1) * wall_ns),
                          .doing = tally->doing,
                          .found = tally->found,
                          .chunks = leg->chunks};
    if (tally->found.kind == PARSPAN_FOUND_LOOP && !leg->chunks)
      count_chunks(planner, tally, (uint64_t)(share * wall_ns), &slice);
    find_shape(planner, &slice);
    PARSPAN_VECTOR_PUSH(planner->plan->slices, 0);
    planner->plan->slices.at[planner->plan->slices.count - 1] = slice;
  }
}

/* So little time cannot move a forecast far, unless it is all taken to be serial. */
static void guess(const Planner *planner) {
  const ParspanLegPool *pool = planner->pool;
  const ParspanLeg *leg = &planner->leg;
  const ParspanLegPools *pools = planner->pools;
  if (!pool || !leg->is_plain || leg->chunks)
    return;
  double first_ns = pool->ns[0] / MAX(pool->legs[0], 1);
  double others_ns = pool->legs[1] > 0 ? pool->ns[1] / pool->legs[1] : first_ns;
  bool is_loop = MAX(first_ns, others_ns) < 2 * MIN(first_ns, others_ns) &&
                 pools->loop_samples > 0 &&
                 pools->loop_samples >= MOSTLY_LOOPS * pools->own_samples;
  if ((leg->rank ? others_ns : first_ns) < GLUE_NS)
    PARSPAN_VECTOR_PUSH(planner->plan->slices, .doing = PARSPAN_DOING_GLUE);
  else if (is_loop)
    PARSPAN_VECTOR_PUSH(planner->plan->slices, .doing = PARSPAN_DOING_GLUE,
                        .chunks = MIN(parspan_leg_ns(leg) / ASSUMED_CHUNK_NS, ASSUMED_CHUNKS));
}

static int by_time(const void *a, const void *b) {
  return parspan_ascending_u64(&((const ParspanSample *)a)->time_ns,
                               &((const ParspanSample *)b)->time_ns);
}

static void move_samples(const Planner *planner) {
  const ParspanLegPlan *plan = planner->plan;
  for (guint i = 0; i < planner->samples.count; i++) {
    ParspanSample *sample = &planner->samples.at[i];
    ParspanLegTally tally = parspan_leg_tally_of(planner->pools, &planner->leg, sample);
    uint64_t start_ns = planner->leg.start_ns;
    parspan_glimpse_end_window(&sample->glimpse, sample->time_ns, planner->leg.end_ns);
    for (uint32_t j = 0; j < plan->slices.count; start_ns = plan->slices.at[j++].end_ns) {
      const ParspanSlice *slice = &plan->slices.at[j];
      if (slice->doing == tally.doing && slice->found.site == tally.found.site &&
          (sample->time_ns <= start_ns || sample->time_ns > slice->end_ns))
        sample->time_ns = slice->end_ns - (slice->end_ns - start_ns) / 2;
    }
  }
  qsort(planner->samples.at, planner->samples.count, sizeof(ParspanSample), by_time);
}

static void forget_slices(ParspanLegPlan *plan) {
  for (uint32_t i = 0; i < plan->slices.count; i++)
    if (plan->slices.at[i].shape)
      g_array_unref((GArray *)plan->slices.at[i].shape);
  plan->slices.count = 0;
}

static double mean_ns(const ParspanLegPool *pool) {
  return both(pool->ns) / both(pool->legs);
}

/* The first turn of a loop of time steps starts elsewhere than the others, but ends like them. */
static const ParspanLegPool *find_pool(const ParspanLegPools *pools, const ParspanLeg *leg) {
  if (leg->end_ns == UINT64_MAX)
    return g_hash_table_lookup(pools->by_start, GSIZE_TO_POINTER(leg->key));
  const ParspanLegPool *own = g_hash_table_lookup(pools->by_key, GSIZE_TO_POINTER(leg->key));
  const ParspanLegPool *like =
      own && !own->is_sampled ? g_hash_table_lookup(pools->by_end, GSIZE_TO_POINTER(leg->end_key))
                              : NULL;
  return like && fabs(log2(mean_ns(like) / MAX(mean_ns(own), 1))) < 1 ? like : own;
}

void parspan_leg_plan(ParspanLegPools *pools, const ParspanLeg *leg, uint64_t now_ns,
                      GArray *samples, ParspanLegPlan *plan) {
  bool has_ended = leg->end_ns < UINT64_MAX;
  const ParspanLegPool *pool = find_pool(pools, leg);
  Planner planner = {.pools = pools, .pool = pool, .leg = *leg, .plan = plan};
  if (!has_ended)
    planner.leg.end_ns = MAX(now_ns, leg->start_ns + (pool ? (uint64_t)mean_ns(pool) : 0));
  planner.samples =
      parspan_samples_between(samples, leg->start_ns, has_ended ? leg->end_ns : now_ns);
  planner.pooled =
      parspan_leg_pool_mix(pool, parspan_leg_length(parspan_leg_ns(&planner.leg)), ENOUGH_SAMPLES);
  parspan_leg_mix_add_samples(pools, &planner.own, &planner.leg, planner.samples);
  forget_slices(plan);
  bool is_own = both(planner.own.samples) >= ENOUGH_SAMPLES || !planner.pooled.tallies.count;
  ParspanLegMix *mix = is_own ? &planner.own : &planner.pooled;
  if (mix->tallies.count)
    cut(&planner, mix);
  else
    guess(&planner);
  if (plan->slices.count > 1 && planner.samples.count && has_ended)
    move_samples(&planner);
  if (plan->slices.count)
    plan->slices.at[plan->slices.count - 1].end_ns = UINT64_MAX;
  g_free(planner.own.tallies.at);
  g_free(planner.pooled.tallies.at);
}

void parspan_leg_plan_clear(ParspanLegPlan *plan) {
  forget_slices(plan);
  g_free(plan->slices.at);
}
