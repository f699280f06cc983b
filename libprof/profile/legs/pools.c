#include "profile/legs/pools.h"

#include <math.h>

#define SHORTEST_BITS 15
#define MOST_TALLIES 256U
#define MOST_POINTS 65536U
/* A share rounded to whole vectors may differ by this much. */
#define ROUGH_COUNT 0.02
#define CLEAR_LEAD 0.4
/* Where more samples have no place, they may be those of one part of the loop. */
#define MOST_GAPS 0.15
/* What taking a sample may add to its leg. */
#define SAMPLE_NS 40000.0
#define LEAST_TO_BE_EVEN 32U
/* What a share may take longer at its start, on a core that has just woken. */
#define COLD_NS 50000.0
/* Its multiples spread evenly over an iteration. */
#define GOLDEN_RATIO 0.6180339887498949

/* A sample in a loop. Its share's size may be known only from its pool. */
typedef struct {
  uint64_t chunks;
  const ParspanLegPool *pool;
  uint32_t left;
  uint32_t lanes; /* iterations that run at once */
  uint32_t rank;
  uint32_t team;
  uint64_t length_ns;
} Point;

typedef struct {
  GArray *points;
  double runs;    /* of a share, with samples */
  double gaps;    /* samples without a place, each of which adds as much chance as a run's end */
  double squares; /* of the numbers of their samples */
  double sampled_ns;
  guint n_fitted;
  GArray *shape;
  GHashTable *parts; /* of the shape, or NULL, by team and rank */
} Loop;

static void free_shape(void *shape) {
  if (shape)
    g_array_unref(shape);
}

static void free_loop(void *data) {
  Loop *loop = data;
  g_array_unref(loop->points);
  free_shape(loop->shape);
  g_hash_table_unref(loop->parts);
  g_free(loop);
}

static void free_pool(void *data) {
  ParspanLegPool *pool = data;
  for (unsigned i = 0; i < PARSPAN_N_LEG_LENGTHS; i++)
    g_free(pool->lengths[i].tallies.at);
  g_free(pool);
}

ParspanLegPools *parspan_leg_pools_new(const ParspanPart *part, const ParspanSites *const *sites) {
  ParspanLegPools *pools = g_new(ParspanLegPools, 1);
  *pools =
      (ParspanLegPools){.part = part,
                        .sites = sites,
                        .by_key = g_hash_table_new_full(parspan_pair_hash, NULL, NULL, free_pool),
                        .by_start = g_hash_table_new(parspan_pair_hash, NULL),
                        .by_end = g_hash_table_new(parspan_pair_hash, NULL),
                        .loops = g_hash_table_new_full(NULL, NULL, NULL, free_loop)};
  return pools;
}

void parspan_leg_pools_free(ParspanLegPools *pools) {
  g_hash_table_unref(pools->by_key);
  g_hash_table_unref(pools->by_start);
  g_hash_table_unref(pools->by_end);
  g_hash_table_unref(pools->loops);
  g_free(pools);
}

static guint count_until(const GArray *samples, uint64_t time_ns) {
  guint low = 0;
  for (guint high = samples->len; low < high;) {
    guint middle = low + (high - low) / 2;
    if (g_array_index(samples, ParspanSample, middle).time_ns <= time_ns)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

ParspanSampleRange parspan_samples_between(const GArray *samples, uint64_t start_ns,
                                           uint64_t end_ns) {
  guint first = count_until(samples, start_ns);
  if (first == samples->len || g_array_index(samples, ParspanSample, first).time_ns > end_ns)
    return (ParspanSampleRange){0};
  return (ParspanSampleRange){&g_array_index(samples, ParspanSample, first),
                              MAX(count_until(samples, end_ns), first) - first};
}

unsigned parspan_leg_length(uint64_t ns) {
  return MIN((g_bit_storage(ns >> SHORTEST_BITS) - 1) / 2, PARSPAN_N_LEG_LENGTHS - 1);
}

/* In a share that the runtime reported, only that loop counts. Anywhere else it is glue. */
ParspanLegTally parspan_leg_tally_of(const ParspanLegPools *pools, const ParspanLeg *leg,
                                     const ParspanSample *sample) {
  const ParspanSites *sites = *pools->sites;
  uint32_t doing = sample->activities[0].doing;
  ParspanFound found = doing < sites->n_found ? sites->found[doing] : (ParspanFound){0};
  bool is_runtimes = found.kind && !found.site;
  if (leg->chunks)
    return (ParspanLegTally){.doing = PARSPAN_FIRST_FOUND,
                             .found = {.site = leg->site,
                                       .kind = PARSPAN_FOUND_LOOP,
                                       .flags = is_runtimes ? found.flags : 0}};
  if (found.site)
    return (ParspanLegTally){.doing = PARSPAN_FIRST_FOUND, .found = found};
  return (ParspanLegTally){.doing = is_runtimes                   ? PARSPAN_DOING_GLUE
                                    : doing < PARSPAN_FIRST_FOUND ? doing
                                                                  : PARSPAN_DOING_UNKNOWN};
}

ParspanLegTally *parspan_leg_mix_find(const ParspanLegMix *mix, const ParspanLegTally *like) {
  for (uint32_t i = 0; i < mix->tallies.count; i++)
    if (mix->tallies.at[i].doing == like->doing &&
        mix->tallies.at[i].found.site == like->found.site)
      return &mix->tallies.at[i];
  return NULL;
}

static void add_counts(ParspanCounts *counts, const ParspanCounts *more) {
  if (more->samples == 0 || counts->samples == 0) {
    *counts = more->samples == 0 ? *counts : *more;
    return;
  }
  bool agree = counts->usual == more->usual;
  const ParspanCounts *leader = counts->lead >= more->lead ? counts : more;
  *counts =
      (ParspanCounts){.samples = counts->samples + more->samples,
                      .usual = leader->usual,
                      .lead = agree ? counts->lead + more->lead : fabs(counts->lead - more->lead),
                      .usual_ns = agree ? MIN(counts->usual_ns, more->usual_ns) : leader->usual_ns,
                      .least = MIN(counts->least, more->least),
                      .most = MAX(counts->most, more->most),
                      .shortest_ns = MIN(counts->shortest_ns, more->shortest_ns),
                      .log_each_ns = counts->log_each_ns + more->log_each_ns};
}

static void add_tally(ParspanLegMix *mix, const ParspanLegTally *more) {
  ParspanLegTally *tally = parspan_leg_mix_find(mix, more);
  if (!tally && mix->tallies.count == MOST_TALLIES)
    return;
  if (!tally) {
    uint32_t index = PARSPAN_VECTOR_PUSH(mix->tallies, more->doing, more->found);
    tally = &mix->tallies.at[index];
  }
  for (int i = 0; i < 2; i++) {
    tally->samples[i] += more->samples[i];
    mix->samples[i] += more->samples[i];
  }
  tally->found.flags &= more->found.flags | ~PARSPAN_FOUND_FINE;
  tally->found.flags |= more->found.flags & PARSPAN_FOUND_REPEATS;
  tally->times += more->times;
  add_counts(&tally->exact, &more->exact);
  add_counts(&tally->rough, &more->rough);
  tally->most_left = MAX(tally->most_left, more->most_left);
  tally->all_left += more->all_left;
  tally->n_left += more->n_left;
  tally->chunk = MAX(tally->chunk, more->chunk);
}

/* The last thread's share ends at the loop's count. A count that the sample itself contradicts is
 * dropped. */
static void read_count(const ParspanLeg *leg, const ParspanActivity *activity,
                       ParspanLegTally *tally) {
  double count = activity->extent;
  double length_ns = (double)MAX(parspan_leg_ns(leg), 1);
  bool is_exact = activity->extent_kind == PARSPAN_EXTENT_ALL ||
                  (activity->extent_kind == PARSPAN_EXTENT_END && leg->rank + 1 == leg->team);
  tally->most_left = activity->left;
  tally->all_left = activity->left;
  tally->n_left = activity->left > 0;
  bool is_cyclic = tally->found.flags & PARSPAN_FOUND_CYCLIC;
  tally->chunk = !is_cyclic || activity->stride % leg->team ? 0 : activity->stride / leg->team;
  if (is_cyclic)
    count = tally->chunk ? ceil(count / (double)tally->chunk) : 0;
  else if (!is_exact)
    count *= leg->team / (activity->extent_kind == PARSPAN_EXTENT_END ? leg->rank + 1.0 : 1);
  if (count > 0 && activity->left <= 2 * count / leg->team + leg->team)
    *(is_exact ? &tally->exact : &tally->rough) =
        (ParspanCounts){.samples = 1,
                        .usual = count,
                        .lead = 1,
                        .usual_ns = length_ns,
                        .least = count,
                        .most = count,
                        .shortest_ns = length_ns,
                        .log_each_ns = log(length_ns / count)};
}

static ParspanLegTally read_sample(const ParspanLegPools *pools, const ParspanLeg *leg,
                                   const ParspanSample *sample) {
  ParspanLegTally tally = parspan_leg_tally_of(pools, leg, sample);
  tally.samples[leg->rank > 0] = 1;
  tally.times =
      (double)(sample->time_ns - leg->start_ns) / (double)MAX(leg->end_ns - leg->start_ns, 1);
  if (tally.found.kind == PARSPAN_FOUND_LOOP)
    read_count(leg, &sample->activities[0], &tally);
  return tally;
}

void parspan_leg_mix_add_samples(const ParspanLegPools *pools, ParspanLegMix *mix,
                                 const ParspanLeg *leg, ParspanSampleRange samples) {
  for (guint i = 0; i < samples.count; i++) {
    ParspanLegTally tally = read_sample(pools, leg, &samples.at[i]);
    add_tally(mix, &tally);
  }
}

static void add_mix(ParspanLegMix *mix, const ParspanLegMix *more) {
  for (uint32_t i = 0; i < more->tallies.count; i++)
    add_tally(mix, &more->tallies.at[i]);
}

ParspanLegMix parspan_leg_pool_mix(const ParspanLegPool *pool, unsigned length, double enough) {
  ParspanLegMix mix = {0};
  for (unsigned away = 0;
       pool && away < PARSPAN_N_LEG_LENGTHS && mix.samples[0] + mix.samples[1] < enough; away++) {
    if (away <= length)
      add_mix(&mix, &pool->lengths[length - away]);
    if (away && length + away < PARSPAN_N_LEG_LENGTHS)
      add_mix(&mix, &pool->lengths[length + away]);
  }
  return mix;
}

static const ParspanCounts *best_counts(const ParspanLegTally *tally) {
  return tally->exact.samples > 0 ? &tally->exact : &tally->rough;
}

/* A count that was read late may be the rubbish of a later frame, so a few may differ. */
static bool has_usual_count(const ParspanCounts *counts, const ParspanLeg *leg) {
  double length_ns = (double)parspan_leg_ns(leg);
  return counts->lead > CLEAR_LEAD * counts->samples && length_ns >= counts->usual_ns / 2 &&
         length_ns <= counts->usual_ns * 2;
}

bool parspan_leg_tally_is_steady(const ParspanLegTally *tally, const ParspanLeg *leg) {
  const ParspanCounts *counts = best_counts(tally);
  if (has_usual_count(counts, leg))
    return true;
  double slack = counts == &tally->exact ? 0 : leg->team + ROUGH_COUNT * counts->most;
  return counts->samples > 0 && counts->most - counts->least <= slack &&
         (double)(leg->end_ns - leg->start_ns) >= (counts->shortest_ns - SAMPLE_NS) / 2;
}

/* Where the count varies, or this leg is far shorter than any that was sampled, it follows the
 * leg's length. Without a count, the most that any of n samples had left falls short of the share
 * by about one part in n. */
uint64_t parspan_leg_tally_count(const ParspanLegTally *tally, const ParspanLeg *leg) {
  const ParspanCounts *counts = best_counts(tally);
  double length_ns = (double)parspan_leg_ns(leg);
  if (parspan_leg_tally_is_steady(tally, leg))
    return (uint64_t)round(has_usual_count(counts, leg) ? counts->usual : counts->least);
  if (counts->samples > 0)
    return (uint64_t)CLAMP(round(length_ns / exp(counts->log_each_ns / counts->samples)), 1,
                           counts->most);
  double beyond = tally->n_left > 0 ? floor((double)(tally->most_left - 1) / tally->n_left) : 0;
  return (tally->most_left + (uint64_t)beyond) * leg->team;
}

static Loop *find_loop(ParspanLegPools *pools, uint32_t site) {
  Loop *loop = g_hash_table_lookup(pools->loops, GUINT_TO_POINTER(site));
  if (!loop) {
    loop = g_new(Loop, 1);
    *loop = (Loop){.points = g_array_new(FALSE, FALSE, sizeof(Point)),
                   .parts = g_hash_table_new_full(parspan_pair_hash, NULL, NULL, free_shape)};
    g_hash_table_insert(pools->loops, GUINT_TO_POINTER(site), loop);
  }
  return loop;
}

static void add_points(ParspanLegPools *pools, const ParspanLegPool *pool, const ParspanLeg *leg,
                       ParspanSampleRange samples) {
  const Loop *last = NULL;
  for (guint i = 0, in_run = 0; i < samples.count; i++) {
    ParspanLegTally tally = read_sample(pools, leg, &samples.at[i]);
    Loop *loop =
        tally.found.flags & PARSPAN_FOUND_IN_ORDER ? find_loop(pools, tally.found.site) : NULL;
    if (!loop || loop->points->len == MOST_POINTS)
      continue;
    loop->gaps += !tally.most_left;
    if (!tally.most_left)
      continue;
    bool is_counted = parspan_leg_tally_has_count(&tally);
    Point point = {.chunks = leg->chunks ? leg->chunks
                             : is_counted
                                 ? parspan_share_of(parspan_leg_tally_count(&tally, leg), leg)
                                 : 0,
                   .pool = pool,
                   .left = (uint32_t)tally.most_left,
                   .lanes = MIN(samples.at[i].activities[0].stride, tally.most_left - 1) + 1,
                   .rank = leg->rank,
                   .team = leg->team,
                   .length_ns = parspan_leg_ns(leg)};
    bool goes_on = loop == last && !(tally.found.flags & PARSPAN_FOUND_REPEATS) &&
                   point.left <= g_array_index(loop->points, Point, loop->points->len - 1).left;
    in_run = goes_on ? in_run + 1 : 1;
    loop->runs += !goes_on;
    loop->squares += 2.0 * in_run - 1;
    loop->sampled_ns += samples.at[i].weight_ns;
    g_array_append_val(loop->points, point);
    last = loop;
  }
}

void parspan_leg_pools_add(ParspanLegPools *pools, const ParspanLeg *leg, uint64_t start_key,
                           ParspanSampleRange samples) {
  ParspanLegPool *pool = g_hash_table_lookup(pools->by_key, GSIZE_TO_POINTER(leg->key));
  if (!pool)
    g_hash_table_insert(pools->by_key, GSIZE_TO_POINTER(leg->key),
                        pool = g_new0(ParspanLegPool, 1));
  pool->legs[leg->rank > 0]++;
  pool->ns[leg->rank > 0] += (double)parspan_leg_ns(leg);
  if (!samples.count)
    return;
  g_hash_table_insert(pools->by_start, GSIZE_TO_POINTER(start_key), pool);
  if (leg->end_key)
    g_hash_table_insert(pools->by_end, GSIZE_TO_POINTER(leg->end_key), pool);
  pool->is_sampled = true;
  parspan_leg_mix_add_samples(pools, &pool->lengths[parspan_leg_length(parspan_leg_ns(leg))], leg,
                              samples);
  add_points(pools, pool, leg, samples);
  for (guint i = 0; !leg->chunks && i < samples.count; i++) {
    ParspanLegTally tally = parspan_leg_tally_of(pools, leg, &samples.at[i]);
    pools->own_samples += tally.doing != PARSPAN_DOING_GLUE;
    pools->loop_samples += tally.found.kind == PARSPAN_FOUND_LOOP;
  }
}

static uint64_t chunks_of(const Point *point, uint32_t site) {
  ParspanLegTally like = {.doing = PARSPAN_FIRST_FOUND, .found.site = site};
  const ParspanLegTally *tally =
      parspan_leg_mix_find(&point->pool->lengths[parspan_leg_length(point->length_ns)], &like);
  ParspanLeg leg = {.end_ns = point->length_ns, .rank = point->rank, .team = point->team};
  return point->chunks || !tally ? point->chunks
                                 : parspan_share_of(parspan_leg_tally_count(tally, &leg), &leg);
}

static void fit(Loop *loop, uint32_t site) {
  g_autoptr(GArray) places = g_array_sized_new(FALSE, FALSE, sizeof(double), loop->points->len);
  double team = 1;
  double all_runs = 0;
  for (guint i = 0; i < loop->points->len; i++) {
    const Point *point = &g_array_index(loop->points, Point, i);
    double chunks = (double)MAX(chunks_of(point, site), point->left);
    double place =
        (point->rank + (chunks - point->left + point->lanes * fmod(i * GOLDEN_RATIO, 1)) / chunks) /
        point->team;
    g_array_append_val(places, place);
    team = MAX(team, point->team);
    all_runs = MAX(all_runs, point->pool->legs[0]);
  }
  double count = loop->points->len;
  free_shape(loop->shape);
  g_hash_table_remove_all(loop->parts);
  loop->n_fitted = loop->points->len;
  loop->shape = parspan_shape_fit(
      places,
      (ParspanShapeNoise){.runs = MAX((loop->runs + loop->gaps) / team, 1),
                          .weighted_runs = MAX(count * count / loop->squares / team, 1),
                          .shares = team,
                          .least_excess = all_runs * COLD_NS * count / MAX(loop->sampled_ns, 1)});
}

/* While a process is followed, its samples keep coming. */
const GArray *parspan_leg_pools_shape(ParspanLegPools *pools, uint32_t site, const ParspanLeg *leg,
                                      ParspanEvenness *evenness) {
  Loop *loop = g_hash_table_lookup(pools->loops, GUINT_TO_POINTER(site));
  if (loop && loop->points->len > 2 * loop->n_fitted && loop->gaps <= MOST_GAPS * loop->points->len)
    fit(loop, site);
  *evenness = loop && loop->shape                          ? PARSPAN_UNEVEN
              : loop && loop->n_fitted >= LEAST_TO_BE_EVEN ? PARSPAN_EVEN
                                                           : PARSPAN_UNTESTED;
  void *key = GSIZE_TO_POINTER((uint64_t)leg->team << 32 | leg->rank);
  void *part = NULL;
  if (loop && loop->shape && !g_hash_table_lookup_extended(loop->parts, key, NULL, &part)) {
    part = parspan_shape_cut((const ParspanKnot *)loop->shape->data, (double)leg->rank / leg->team,
                             (leg->rank + 1.0) / leg->team);
    g_hash_table_insert(loop->parts, key, part);
  }
  return part;
}
