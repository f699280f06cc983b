/* What each strand's time is made of. A long strand has samples enough of its own. A short one
 * shares those of its site's strands of about the same length. */
#pragma once

#include "profile/graph.h"
#include "profile/samples.h"

/* Under 130 microseconds, and then by powers of four. A sample itself lengthens its strand by
 * several microseconds, so finer classes would lose their samples to the next. */
#define PARSPAN_N_LENGTHS 5U
#define PARSPAN_SHORTEST_NS (1U << 17)

typedef struct {
  uint32_t stack;
  bool is_locked;
  uint32_t hits;
  double share;
} ParspanIngredient;

/* Its shares sum to 1, or to less if part of its time could not be sampled. */
typedef struct {
  uint32_t strand; /* 0 for a pool of short ones */
  uint32_t site;
  uint32_t first_ingredient;
  uint32_t n_ingredients;
  uint32_t hits;
  uint64_t cost_ns;
} ParspanMix;

/* Mix 0 is empty. The pools follow, and then the long strands in their order. */
typedef struct {
  PARSPAN_VECTOR(ParspanMix) mixes;
  PARSPAN_VECTOR(ParspanIngredient) ingredients;
  uint32_t *pools;  /* by site and length */
  uint64_t long_ns; /* 0 without samples */
} ParspanMixes;

/* `samples` may be NULL. */
ParspanMixes *parspan_mixes_new(const ParspanGraph *graph, const ParspanSamples *samples);
void parspan_mixes_free(ParspanMixes *mixes);

static inline unsigned parspan_length_class(uint32_t cost_ns) {
  if (G_LIKELY(cost_ns < PARSPAN_SHORTEST_NS))
    return 0;
  return MIN((31U - (unsigned)__builtin_clz(cost_ns >> 15)) / 2, PARSPAN_N_LENGTHS - 1);
}

static inline size_t parspan_mixes_pool(const ParspanGraph *graph, uint32_t strand) {
  return (size_t)parspan_graph_site_of(graph, strand) * PARSPAN_N_LENGTHS +
         parspan_length_class(graph->strands.at[strand].cost_ns);
}

static inline uint32_t parspan_mixes_find(const ParspanMixes *mixes, const ParspanGraph *graph,
                                          uint32_t strand) {
  if (graph->strands.at[strand].cost_ns < mixes->long_ns)
    return mixes->pools[parspan_mixes_pool(graph, strand)];
  uint32_t index = mixes->long_ns ? PARSPAN_VECTOR_SEEK(mixes->mixes, strand) : 0;
  return index < mixes->mixes.count && mixes->mixes.at[index].strand == strand ? index : 0;
}

/* The mix of all the site's strands that are shorter than `*below_ns`. */
static inline uint32_t parspan_mixes_find_shortest(const ParspanMixes *mixes, uint32_t site,
                                                   uint32_t *below_ns) {
  *below_ns = mixes->long_ns ? (uint32_t)MIN(mixes->long_ns, PARSPAN_SHORTEST_NS) : UINT32_MAX;
  return mixes->long_ns ? mixes->pools[(size_t)site * PARSPAN_N_LENGTHS] : 0;
}
