/* What strands and nodes have besides their costs goes with them, and is merged in the pools. */
#include "profile/fold/state.h"

#include <stdlib.h>

static int compare(uint64_t first, uint64_t second) {
  return (first > second) - (first < second);
}

static int compare_holds(const void *a, const void *b) {
  const ParspanHold *first = a;
  const ParspanHold *second = b;
  return compare((uint64_t)first->strand << 32 | first->site,
                 (uint64_t)second->strand << 32 | second->site);
}

static int compare_hits(const void *a, const void *b) {
  const ParspanHit *first = a;
  const ParspanHit *second = b;
  int order = compare((uint64_t)first->strand << 32 | first->stack,
                      (uint64_t)second->strand << 32 | second->stack);
  return order ? order : compare(first->is_locked, second->is_locked);
}

/* Each element starts with its strand. */
static void renumber_and_sort(ParspanFold *fold, void *elements, uint32_t count, size_t size,
                              GCompareFunc order) {
  for (uint32_t i = 0; i < count; i++) {
    uint32_t *strand = (uint32_t *)((char *)elements + i * size);
    *strand = parspan_fold_strand_or_pool(fold, *strand);
  }
  if (count && order)
    qsort(elements, count, size, order);
}

static void carry_holds(ParspanFold *fold) {
  ParspanHold *holds = fold->graph->holds.at;
  uint32_t kept = 0;
  renumber_and_sort(fold, holds, fold->graph->holds.count, sizeof *holds, compare_holds);
  for (uint32_t i = 0; i < fold->graph->holds.count; i++) {
    if (kept && compare_holds(&holds[kept - 1], &holds[i]) == 0)
      holds[kept - 1].held_ns += holds[i].held_ns;
    else
      holds[kept++] = holds[i];
  }
  fold->graph->holds.count = kept;
}

static void carry_hits(ParspanFold *fold) {
  ParspanHit *hits = fold->graph->hits.at;
  uint32_t kept = 0;
  renumber_and_sort(fold, hits, fold->graph->hits.count, sizeof *hits, compare_hits);
  for (uint32_t i = 0; i < fold->graph->hits.count; i++) {
    if (kept && compare_hits(&hits[kept - 1], &hits[i]) == 0) {
      hits[kept - 1].weight_ns += hits[i].weight_ns;
      hits[kept - 1].samples += hits[i].samples;
    } else {
      hits[kept++] = hits[i];
    }
  }
  fold->graph->hits.count = kept;
}

static void carry_bindings(ParspanFold *fold) {
  ParspanBinding *bindings = fold->graph->bindings.at;
  uint32_t kept = 0;
  for (uint32_t i = 0; i < fold->graph->bindings.count; i++)
    if (fold->is_node_kept[bindings[i].node])
      bindings[kept++] = (ParspanBinding){.node = fold->new_nodes[bindings[i].node],
                                          .rank = bindings[i].rank,
                                          .parts = bindings[i].parts};
  fold->graph->bindings.count = kept;
  fold->graph->knots.count = 0; /* only a schedule needs them */
}

void parspan_fold_carry(ParspanFold *fold) {
  ParspanGraph *graph = fold->graph;
  carry_holds(fold);
  graph->turns.count = 0; /* only a schedule needs them */
  carry_hits(fold);
  carry_bindings(fold);
  renumber_and_sort(fold, graph->counts.at, graph->counts.count, sizeof *graph->counts.at, NULL);
  parspan_graph_merge_counts(graph);
}
