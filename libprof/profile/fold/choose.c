/* What a fold keeps. Each kept strand has its longest path in, so it ends when it did. It also has
 * a way onward, so that under other costs the critical path can move to it. */
#include "profile/fold/state.h"

#include <stdlib.h>

#define LONG_NS 100000

/* Heads are kept with all that are above them, so that each kept node stays in the same instances.
 */
static void keep_with_heads(ParspanFold *fold, uint32_t node) {
  const ParspanHead *heads = fold->skeleton->heads.at;
  if (fold->is_node_kept[node] || fold->graph->nodes.at[node].is_summary)
    return;
  uint32_t head = parspan_head_of(fold->skeleton, node);
  fold->is_node_kept[node] = true;
  head = heads[head].node == node ? heads[head].parent : head;
  for (; !fold->is_node_kept[heads[head].node]; head = heads[head].parent)
    fold->is_node_kept[heads[head].node] = true;
}

void parspan_fold_keep_node(ParspanFold *fold, uint32_t node) {
  keep_with_heads(fold, node);
  keep_with_heads(fold, fold->graph->nodes.at[node].parent);
}

void parspan_fold_keep_strand(ParspanFold *fold, uint32_t strand) {
  fold->is_kept[strand] = true;
  keep_with_heads(fold, fold->graph->strands.at[strand].node);
}

static int by_length(const void *a, const void *b) {
  const ParspanStep *first = a;
  const ParspanStep *second = b;
  if (first->span_ns != second->span_ns)
    return first->span_ns < second->span_ns ? 1 : -1;
  return (first->strand > second->strand) - (first->strand < second->strand);
}

static uint64_t length_ns(const Layer *layer, uint32_t strand) {
  return parspan_timing_finish_ns(layer->timing, strand) -
         parspan_timing_finish_ns(layer->timing, layer->before[strand]);
}

static void keep_longest(ParspanFold *fold, uint32_t count) {
  const ParspanGraph *graph = fold->graph;
  PARSPAN_VECTOR(ParspanStep) found = {0};
  for (uint32_t i = 1; count && i < graph->strands.count; i++) {
    uint64_t ns = length_ns(&fold->layers[fold->n_layers - 1], i);
    if (ns >= LONG_NS && !graph->nodes.at[graph->strands.at[i].node].is_summary)
      PARSPAN_VECTOR_PUSH(found, i, ns);
  }
  if (found.count > count)
    qsort(found.at, found.count, sizeof *found.at, by_length);
  for (uint32_t i = 0; i < MIN(found.count, count); i++)
    parspan_fold_keep_strand(fold, found.at[i].strand);
  g_free(found.at);
}

/* A kept instance keeps its span: its first and last strands, and the longest of its team's parts.
 * All that lies below it, and so comes later here. */
static void keep_extents(ParspanFold *fold) {
  const ParspanHeadTiming *times = fold->layers[PLAIN].timing->heads;
  const ParspanHead *heads = fold->skeleton->heads.at;
  g_autofree uint32_t *longest = g_new0(uint32_t, fold->skeleton->heads.count);
  for (uint32_t i = 1; i < fold->skeleton->heads.count; i++) {
    uint32_t *rival = &longest[heads[i].parent];
    if (fold->graph->nodes.at[heads[i].node].kind == PARSPAN_NODE_PART &&
        (!*rival || parspan_head_span_ns(&times[i]) > parspan_head_span_ns(&times[*rival])))
      *rival = i;
  }
  for (uint32_t i = 1; i < fold->skeleton->heads.count; i++) {
    if (!fold->is_node_kept[heads[i].node])
      continue;
    parspan_fold_keep_strand(fold, times[i].first);
    parspan_fold_keep_strand(fold, times[i].last);
    keep_with_heads(fold, heads[longest[i]].node);
  }
}

/* Notes that something follows `strand`, and returns whether it was on a chain already. */
static bool use(const ParspanFold *fold, Layer *layer, uint32_t strand) {
  if (fold->is_kept[strand])
    return true;
  Mark mark = layer->marks[strand];
  layer->marks[strand] = mark >= MARK_USED ? MARK_JUNCTION : MARK_USED;
  return mark != MARK_NONE;
}

static void mark_paths_in(const ParspanFold *fold, Layer *layer) {
  for (uint32_t i = 1; i < fold->graph->strands.count; i++)
    for (uint32_t strand = layer->before[i]; fold->is_kept[i] && !use(fold, layer, strand);)
      strand = layer->before[strand];
}

/* By strand: the one after it on its longest way to any end, or 0. */
static uint32_t *find_ways_onward(const ParspanFold *fold) {
  const ParspanGraph *graph = fold->graph;
  g_autofree uint64_t *rest_ns = g_new0(uint64_t, graph->strands.count);
  uint32_t *after = g_new0(uint32_t, graph->strands.count);
  for (uint32_t i = graph->strands.count - 1, edge = graph->edges.count; i > 0; i--) {
    uint64_t ns = rest_ns[i] + length_ns(&fold->layers[PLAIN], i);
    for (uint32_t from = graph->strands.at[i].previous;; from = graph->edges.at[--edge].from) {
      if (ns >= rest_ns[from]) {
        rest_ns[from] = ns;
        after[from] = i;
      }
      if (edge == 0 || graph->edges.at[edge - 1].to != i)
        break;
    }
  }
  return after;
}

/* The way ends where it meets another chain. That leads to a kept strand, which has a way too. */
static void mark_way_onward(ParspanFold *fold, const uint32_t *after, uint32_t strand) {
  Layer *layer = &fold->layers[PLAIN];
  for (uint32_t next; (next = after[strand]); strand = next) {
    if (fold->is_kept[next] || layer->marks[next]) {
      if (layer->before[next] == strand && fold->is_kept[strand])
        return;
      use(fold, layer, strand);
      layer->marks[next] = MARK_JUNCTION;
      PARSPAN_VECTOR_PUSH(fold->onward, strand, next);
      return;
    }
    use(fold, layer, strand);
    layer->before[next] = strand;
    layer->marks[next] = MARK_ON_CHAIN;
  }
  layer->marks[strand] = MARK_JUNCTION;
}

static int by_target(const void *a, const void *b) {
  uint32_t first = ((const ParspanEdge *)a)->to;
  uint32_t second = ((const ParspanEdge *)b)->to;
  return (first > second) - (first < second);
}

void parspan_fold_choose(ParspanFold *fold, uint32_t n_long) {
  const ParspanGraph *graph = fold->graph;
  for (Layer *layer = fold->layers; layer < fold->layers + fold->n_layers; layer++) {
    for (uint32_t i = graph->strands.count - 1, edge = graph->edges.count; i > 0; i--)
      layer->before[i] = parspan_timing_before(layer->timing, i, &edge);
    parspan_fold_keep_strand(fold, layer->timing->last_to_finish);
  }
  keep_longest(fold, n_long);
  keep_extents(fold);
  for (int i = 0; i < fold->n_layers; i++)
    mark_paths_in(fold, &fold->layers[i]);
  g_autofree uint32_t *after = find_ways_onward(fold);
  for (uint32_t i = 1; i < graph->strands.count; i++)
    if (fold->is_kept[i])
      mark_way_onward(fold, after, i);
  if (fold->onward.count)
    qsort(fold->onward.at, fold->onward.count, sizeof *fold->onward.at, by_target);
}
