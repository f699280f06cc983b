/* What the samples of like legs show together. */
#pragma once

#include "profile/legs/legs.h"

/* Under 130 microseconds, and then by powers of four. */
#define PARSPAN_N_LEG_LENGTHS 10U

/* A mean of counts that is right for a span: that of their inverses. */
typedef struct {
  double inverses;
  double count;
} ParspanCountMean;

/* The samples of one activity. Found sites on one line are one activity. */
typedef struct {
  uint32_t doing;
  ParspanFound found;
  double samples[2]; /* of a team's first thread, and of the others */
  double times;      /* the sum of where in their legs they fell, from 0 to 1 */
  ParspanCountMean exact;
  ParspanCountMean rough;
  uint64_t most_left;
  double n_left;
  uint64_t chunk; /* of a cyclic loop, or 0 */
} ParspanLegTally;

typedef struct {
  PARSPAN_VECTOR(ParspanLegTally) tallies;
  double samples[2];
} ParspanLegMix;

struct ParspanLegPool {
  ParspanLegMix lengths[PARSPAN_N_LEG_LENGTHS];
  double legs[2];
  double wall_ns[2];
};

struct ParspanLegPools {
  const ParspanPart *part;
  const ParspanSites *const *sites;
  GHashTable *by_key;   /* ParspanLegPool */
  GHashTable *by_start; /* the latest with each start, for a leg whose end is not known yet */
  GHashTable *loops;    /* where their samples fell, by site */
  double own_samples;   /* in legs that are no share, and not in glue */
  double loop_samples;
};

typedef struct {
  ParspanSample *at;
  guint count;
} ParspanSampleRange;

/* Those after `start_ns`, up to and including `end_ns`. */
ParspanSampleRange parspan_samples_between(const GArray *samples, uint64_t start_ns,
                                           uint64_t end_ns);
unsigned parspan_leg_length(uint64_t ns);

/* For a leg that has ended. `start_key` was its key until then. */
void parspan_leg_pools_add(ParspanLegPools *pools, const ParspanLeg *leg, uint64_t start_key,
                           ParspanSampleRange samples);
void parspan_leg_mix_add_samples(const ParspanLegPools *pools, ParspanLegMix *mix,
                                 const ParspanLeg *leg, ParspanSampleRange samples);
void parspan_leg_mix_add(ParspanLegMix *mix, const ParspanLegMix *more);
/* The mix of the pool's legs of about this length. The caller frees its tallies. */
ParspanLegMix parspan_leg_pool_mix(const ParspanLegPool *pool, unsigned length);
/* The mix's tally of the same activity as `like`, or NULL. */
ParspanLegTally *parspan_leg_mix_find(const ParspanLegMix *mix, const ParspanLegTally *like);
/* An empty tally for the sample's activity in this leg. */
ParspanLegTally parspan_leg_tally_of(const ParspanLegPools *pools, const ParspanLeg *leg,
                                     const ParspanSample *sample);
/* The loop's iterations over the whole team, or for a cyclic one its chunks; 0 if not known. */
uint64_t parspan_leg_tally_count(const ParspanLegTally *tally, uint32_t team);
/* The shape of the leg's share of the loop at `site`, or NULL. */
const GArray *parspan_leg_pools_shape(ParspanLegPools *pools, uint32_t site, const ParspanLeg *leg,
                                      ParspanEvenness *evenness);

static inline uint64_t parspan_share_of(uint64_t count, const ParspanLeg *leg) {
  return count / leg->team + (leg->rank < count % leg->team);
}
