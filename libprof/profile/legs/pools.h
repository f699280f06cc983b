/* What the samples of like legs show together. */
#pragma once

#include "profile/legs/legs.h"

/* Under 130 microseconds, and then by powers of four. */
#define PARSPAN_N_LEG_LENGTHS 10U

/* The counts of a loop that samples found in registers, and the lengths of their legs. */
typedef struct {
  double samples;
  double least;
  double most;
  double shortest_ns;
  double usual;       /* that most have, if any does, */
  double lead;        /* by at least this many over all the rest, */
  double usual_ns;    /* and their shortest leg */
  double log_each_ns; /* the sum of the logarithms of a leg's length over its count */
} ParspanCounts;

/* The samples of one activity. Found sites on one line are one activity. */
typedef struct {
  uint32_t doing;
  ParspanFound found;
  double samples[2]; /* of a team's first thread, and of the others */
  double times;      /* the sum of where in their legs they fell, from 0 to 1 */
  ParspanCounts exact;
  ParspanCounts rough;
  uint64_t most_left;
  double all_left;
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
  double ns[2];
  bool is_sampled;
};

struct ParspanLegPools {
  const ParspanPart *part;
  const ParspanSites *const *sites;
  GHashTable *by_key;   /* ParspanLegPool */
  GHashTable *by_start; /* the latest with each start, for a leg whose end is not known yet */
  GHashTable *by_end;   /* likewise with each end, for one whose own pool has no samples */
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
/* The mix of the pool's legs of about this length, with those of other lengths until it has
 * `enough` samples. The caller frees its tallies. */
ParspanLegMix parspan_leg_pool_mix(const ParspanLegPool *pool, unsigned length, double enough);
/* The mix's tally of the same activity as `like`, or NULL. */
ParspanLegTally *parspan_leg_mix_find(const ParspanLegMix *mix, const ParspanLegTally *like);
/* An empty tally for the sample's activity in this leg. */
ParspanLegTally parspan_leg_tally_of(const ParspanLegPools *pools, const ParspanLeg *leg,
                                     const ParspanSample *sample);
/* The loop's iterations over the whole team, or for a cyclic one its chunks; 0 if not known. */
uint64_t parspan_leg_tally_count(const ParspanLegTally *tally, const ParspanLeg *leg);
/* Whether that is the count of each of its samples, and this leg is like theirs. */
bool parspan_leg_tally_is_steady(const ParspanLegTally *tally, const ParspanLeg *leg);
/* The shape of the leg's share of the loop at `site`, or NULL. */
const GArray *parspan_leg_pools_shape(ParspanLegPools *pools, uint32_t site, const ParspanLeg *leg,
                                      ParspanEvenness *evenness);

/* Its length, without the time in which its thread did not run. */
static inline uint64_t parspan_leg_ns(const ParspanLeg *leg) {
  return leg->end_ns - leg->start_ns - MIN(leg->absent_ns, leg->end_ns - leg->start_ns);
}

static inline bool parspan_leg_tally_has_count(const ParspanLegTally *tally) {
  return tally->exact.samples + tally->rough.samples > 0;
}

static inline uint64_t parspan_share_of(uint64_t count, const ParspanLeg *leg) {
  return count / leg->team + (leg->rank < count % leg->team);
}
