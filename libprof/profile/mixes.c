#include "profile/mixes.h"

#include <math.h>
#include <stdlib.h>

#define LONG_STRAND_SAMPLES 4
/* Interrupts and the hypervisor take this much of a strand without moving the sampler's clock. */
#define SLACK_SHARE 0.1
/* A page fault may take this many times what its sample assumed. */
#define DEAREST_FAULT 20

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
  mix->hits += hit->samples;
  last->hits += hit->samples;
  last->share += (double)hit->weight_ns;
}

typedef struct {
  uint64_t cost_ns;
  uint64_t sampled_ns;
  size_t home; /* the pool whose mix it shares */
} Pool;

static uint64_t work_of(const ParspanGraph *graph, uint32_t strand) {
  return parspan_strand_work_ns(&graph->strands.at[strand],
                                graph->totals.is_folded ? parspan_graph_note_of(graph, strand)
                                                        : NULL);
}

static double chance_ns(const ParspanMixes *mixes, uint64_t cost_ns) {
  return 3 * sqrt((double)cost_ns * (double)mixes->long_ns / LONG_STRAND_SAMPLES);
}

/* Strands just below a class's limit are over it once they are sampled. The class above then has
 * more samples than its time explains, and the two become one. */
static Pool *sum_pools(const ParspanMixes *mixes, const ParspanGraph *graph) {
  size_t n_pools = (size_t)graph->n_sites * PARSPAN_N_LENGTHS;
  Pool *pools = g_new0(Pool, n_pools);
  uint64_t long_ns = mixes->long_ns;
  for (uint32_t i = 1; i < graph->strands.count; i++) {
    parspan_graph_look_ahead(graph, &graph->strands.at[i]);
    if (graph->strands.at[i].cost_ns < long_ns)
      pools[parspan_mixes_pool(graph, i)].cost_ns += graph->strands.at[i].cost_ns;
  }
  for (uint32_t i = 0; i < graph->notes.count; i++) {
    const ParspanNote *note = &graph->notes.at[i];
    uint32_t cost_ns = graph->strands.at[note->strand].cost_ns;
    if (note->is_pool && cost_ns < long_ns)
      pools[parspan_mixes_pool(graph, note->strand)].cost_ns += note->pooled_ns - cost_ns;
  }
  for (const ParspanHit *hit = graph->hits.at; hit < graph->hits.at + graph->hits.count; hit++)
    if (graph->strands.at[hit->strand].cost_ns < mixes->long_ns)
      pools[parspan_mixes_pool(graph, hit->strand)].sampled_ns += hit->weight_ns;
  for (size_t i = 0; i < n_pools; i++) {
    bool has_surplus =
        (double)pools[i].sampled_ns > (double)pools[i].cost_ns + chance_ns(mixes, pools[i].cost_ns);
    bool merges =
        has_surplus && i % PARSPAN_N_LENGTHS && pools[i - 1].sampled_ns < pools[i - 1].cost_ns;
    pools[i].home = merges ? pools[i - 1].home : i;
  }
  return pools;
}

static void group_hits(ParspanMixes *mixes, const ParspanGraph *graph, const Pool *pools) {
  uint64_t n_pools = (uint64_t)graph->n_sites * PARSPAN_N_LENGTHS;
  g_autofree Sorted *sorted = g_new(Sorted, graph->hits.count);
  for (uint32_t i = 0; i < graph->hits.count; i++) {
    uint32_t strand = graph->hits.at[i].strand;
    bool is_long = graph->strands.at[strand].cost_ns >= mixes->long_ns;
    sorted[i] = (Sorted){is_long ? n_pools + strand : pools[parspan_mixes_pool(graph, strand)].home,
                         graph->hits.at[i]};
  }
  qsort(sorted, graph->hits.count, sizeof *sorted, by_mix_and_stack);
  for (uint32_t i = 0; i < graph->hits.count; i++) {
    uint32_t strand = sorted[i].hit.strand;
    bool is_long = sorted[i].mix >= n_pools;
    if (i == 0 || sorted[i].mix != sorted[i - 1].mix)
      PARSPAN_VECTOR_PUSH(mixes->mixes, is_long ? strand : 0, parspan_graph_site_of(graph, strand),
                          mixes->ingredients.count,
                          .cost_ns = is_long ? work_of(graph, strand) : 0);
    if (!is_long)
      mixes->pools[sorted[i].mix] = mixes->mixes.count - 1;
    add_hit(mixes, &sorted[i].hit);
  }
}

static bool stands_for_kernel(const ParspanSamples *samples, const ParspanIngredient *ingredient) {
  return !samples->sees_kernel &&
         g_array_index(samples->stacks, ParspanStack, ingredient->stack).mode == PARSPAN_MODE_FAULT;
}

/* Samples that fall short of the cost by more than chance missed the kernel's part, or sleep. Page
 * faults get that time, if any were counted. Otherwise it is left to nobody, since it need not be
 * spread like the rest. */
static void set_shares(ParspanMixes *mixes, const ParspanMix *mix, const ParspanSamples *samples) {
  ParspanIngredient *ingredients = mixes->ingredients.at + mix->first_ingredient;
  double sampled_ns = 0;
  double fault_ns = 0;
  for (uint32_t i = 0; i < mix->n_ingredients; i++) {
    sampled_ns += ingredients[i].share;
    fault_ns += stands_for_kernel(samples, &ingredients[i]) ? ingredients[i].share : 0;
  }
  double cost_ns = (double)mix->cost_ns;
  double slack_ns = mix->strand ? 2 * (double)mixes->long_ns / LONG_STRAND_SAMPLES
                                : chance_ns(mixes, mix->cost_ns);
  double whole_ns = sampled_ns + slack_ns >= (1 - SLACK_SHARE) * cost_ns ? sampled_ns : cost_ns;
  double stretch = MIN(1 + (whole_ns - sampled_ns) / MAX(fault_ns, 1), DEAREST_FAULT);
  for (uint32_t i = 0; i < mix->n_ingredients; i++)
    ingredients[i].share *=
        (stands_for_kernel(samples, &ingredients[i]) ? stretch : 1) / MAX(whole_ns, 1);
}

ParspanMixes *parspan_mixes_new(const ParspanGraph *graph, const ParspanSamples *samples) {
  ParspanMixes *mixes = g_new0(ParspanMixes, 1);
  PARSPAN_VECTOR_PUSH(mixes->mixes, 0);
  if (!graph->hits.count)
    return mixes;
  uint64_t sampled_ns = 0;
  for (uint32_t i = 0; i < graph->hits.count; i++)
    sampled_ns += graph->hits.at[i].weight_ns;
  mixes->long_ns = LONG_STRAND_SAMPLES * MAX(sampled_ns / parspan_graph_count_samples(graph), 1);
  mixes->pools = g_new0(uint32_t, (size_t)graph->n_sites * PARSPAN_N_LENGTHS);
  g_autofree Pool *pools = sum_pools(mixes, graph);
  group_hits(mixes, graph, pools);
  for (size_t i = 0; i < (size_t)graph->n_sites * PARSPAN_N_LENGTHS; i++) {
    mixes->pools[i] = mixes->pools[pools[i].home];
    mixes->mixes.at[mixes->pools[i]].cost_ns += pools[i].cost_ns;
  }
  for (uint32_t i = 1; i < mixes->mixes.count; i++)
    set_shares(mixes, &mixes->mixes.at[i], samples);
  return mixes;
}

void parspan_mixes_free(ParspanMixes *mixes) {
  g_free(mixes->mixes.at);
  g_free(mixes->ingredients.at);
  g_free(mixes->pools);
  g_free(mixes);
}
