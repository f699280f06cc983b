#include "profile/mixes.h"

#include <math.h>
#include <stdlib.h>

#define LONG_STRAND_SAMPLES 4
/* Interrupts and the hypervisor take this much of a strand without moving the sampler's clock. */
#define SLACK_SHARE 0.1

typedef struct {
  uint64_t mix; /* a pool's place, or above those a long strand */
  ParspanHit hit;
} Sorted;

static int by_mix_and_stack(const void *a, const void *b) {
  const Sorted *first = a;
  const Sorted *second = b;
  if (first->mix != second->mix)
    return first->mix < second->mix ? -1 : 1;
  if (first->hit.stack != second->hit.stack)
    return first->hit.stack < second->hit.stack ? -1 : 1;
  return first->hit.is_locked - second->hit.is_locked;
}

/* Shares hold nanoseconds until the mix's cost is known. */
static void add_hit(ParspanMixes *mixes, const ParspanHit *hit) {
  ParspanMix *mix = &mixes->mixes.at[mixes->mixes.count - 1];
  ParspanIngredient *last =
      mix->n_ingredients ? &mixes->ingredients.at[mixes->ingredients.count - 1] : NULL;
  if (!last || last->stack != hit->stack || last->is_locked != hit->is_locked) {
    uint32_t index = PARSPAN_VECTOR_PUSH(mixes->ingredients, hit->stack, hit->is_locked);
    last = &mixes->ingredients.at[index];
    mix->n_ingredients++;
  }
  mix->hits++;
  last->hits++;
  last->share += hit->weight_ns;
}

static void group_hits(ParspanMixes *mixes, const ParspanGraph *graph) {
  uint64_t n_pools = (uint64_t)graph->n_sites * PARSPAN_N_LENGTHS;
  g_autofree Sorted *sorted = g_new(Sorted, graph->hits.count);
  for (uint32_t i = 0; i < graph->hits.count; i++) {
    uint32_t strand = graph->hits.at[i].strand;
    bool is_long = graph->strands.at[strand].cost_ns >= mixes->long_ns;
    sorted[i] =
        (Sorted){is_long ? n_pools + strand : parspan_mixes_pool(graph, strand), graph->hits.at[i]};
  }
  qsort(sorted, graph->hits.count, sizeof *sorted, by_mix_and_stack);
  for (uint32_t i = 0; i < graph->hits.count; i++) {
    uint32_t strand = sorted[i].hit.strand;
    bool is_long = sorted[i].mix >= n_pools;
    if (i == 0 || sorted[i].mix != sorted[i - 1].mix)
      PARSPAN_VECTOR_PUSH(mixes->mixes, is_long ? strand : 0, parspan_graph_site_of(graph, strand),
                          mixes->ingredients.count);
    if (!is_long)
      mixes->pools[sorted[i].mix] = mixes->mixes.count - 1;
    add_hit(mixes, &sorted[i].hit);
  }
}

/* Samples that fall short of the cost by more than chance missed the kernel's part, or sleep. That
 * time is left to nobody, since it need not be spread like the rest. */
static void set_shares(ParspanMixes *mixes, const ParspanMix *mix) {
  ParspanIngredient *ingredients = mixes->ingredients.at + mix->first_ingredient;
  double sampled_ns = 0;
  for (uint32_t i = 0; i < mix->n_ingredients; i++)
    sampled_ns += ingredients[i].share;
  double period_ns = (double)mixes->long_ns / LONG_STRAND_SAMPLES;
  double cost_ns = (double)mix->cost_ns;
  double chance_ns = mix->strand ? 2 * period_ns : 3 * sqrt(cost_ns * period_ns);
  double whole_ns = sampled_ns + chance_ns >= (1 - SLACK_SHARE) * cost_ns ? sampled_ns : cost_ns;
  for (uint32_t i = 0; i < mix->n_ingredients; i++)
    ingredients[i].share /= MAX(whole_ns, 1);
}

ParspanMixes *parspan_mixes_new(const ParspanGraph *graph) {
  ParspanMixes *mixes = g_new0(ParspanMixes, 1);
  PARSPAN_VECTOR_PUSH(mixes->mixes, 0);
  if (!graph->hits.count)
    return mixes;
  uint64_t sampled_ns = 0;
  for (uint32_t i = 0; i < graph->hits.count; i++)
    sampled_ns += graph->hits.at[i].weight_ns;
  mixes->long_ns = LONG_STRAND_SAMPLES * MAX(sampled_ns / graph->hits.count, 1);
  mixes->pools = g_new0(uint32_t, (size_t)graph->n_sites * PARSPAN_N_LENGTHS);
  group_hits(mixes, graph);
  for (uint32_t i = 1; i < graph->strands.count; i++)
    mixes->mixes.at[parspan_mixes_find(mixes, graph, i)].cost_ns += graph->strands.at[i].cost_ns;
  for (uint32_t i = 1; i < mixes->mixes.count; i++)
    set_shares(mixes, &mixes->mixes.at[i]);
  return mixes;
}

void parspan_mixes_free(ParspanMixes *mixes) {
  g_free(mixes->mixes.at);
  g_free(mixes->ingredients.at);
  g_free(mixes->pools);
  g_free(mixes);
}
