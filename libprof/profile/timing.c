#include "profile/timing.h"

#define BLOCK 2048U
/* In `head_of`: the node is an instance with one strand and no children. */
#define IS_LONE (1U << 31)

static const ParspanNode *node_of(const ParspanTiming *timing, uint32_t head) {
  return &timing->graph->nodes.at[timing->heads.at[head].node];
}

static bool is_head(const ParspanTiming *timing, const ParspanNode *node) {
  uint32_t head = timing->head_of[node->parent];
  if (node->kind == PARSPAN_NODE_PART)
    return timing->heads.at[head].node == node->parent &&
           node_of(timing, head)->kind == PARSPAN_NODE_SHARED;
  for (; head != 0; head = timing->heads.at[head].parent)
    if (node_of(timing, head)->site == node->site)
      return false;
  return true;
}

/* Leaves 1 in `head_of` for just the nodes with one strand and no children. */
static void count_contents(ParspanTiming *timing) {
  const ParspanGraph *graph = timing->graph;
  for (uint32_t i = 1; i < graph->nodes.count; i++)
    timing->head_of[graph->nodes.at[i].parent] = 2;
  for (uint32_t i = 1; i < graph->strands.count; i++)
    timing->head_of[graph->strands.at[i].node]++;
}

static void find_heads(ParspanTiming *timing) {
  const ParspanGraph *graph = timing->graph;
  timing->head_of[0] = PARSPAN_VECTOR_PUSH(timing->heads, 0);
  for (uint32_t i = 1; i < graph->nodes.count; i++) {
    const ParspanNode *node = &graph->nodes.at[i];
    uint32_t head = timing->head_of[node->parent];
    bool is_lone =
        timing->head_of[i] == 1 && node->kind <= PARSPAN_NODE_FINISH && !node->is_summary;
    timing->sites[node->site].instances += node->kind != PARSPAN_NODE_PART && !node->is_outside;
    if (is_head(timing, node))
      head = is_lone ? head | IS_LONE
                     : PARSPAN_VECTOR_PUSH(timing->heads, head, i, .start_ns = UINT64_MAX);
    timing->head_of[i] = head;
  }
}

static inline void widen(ParspanHead *head, uint32_t first, uint64_t start_ns, uint32_t last,
                         uint64_t finish_ns) {
  if (start_ns < head->start_ns) {
    head->start_ns = start_ns;
    head->first = first;
  }
  if (finish_ns >= head->finish_ns && last) {
    head->finish_ns = finish_ns;
    head->last = last;
  }
}

static inline void credit(ParspanTiming *timing, const ParspanGraph *graph, uint32_t index,
                          uint64_t work_ns, uint64_t start_ns, uint64_t finish_ns) {
  uint32_t owner = graph->strands.at[index].node;
  const ParspanNode *node = &graph->nodes.at[owner];
  ParspanSiteCost *site = &timing->sites[node->site];
  ParspanHead *head = &timing->heads.at[timing->head_of[owner] & ~IS_LONE];
  head->work_ns += work_ns;
  site->own_work_ns += work_ns;
  if (G_UNLIKELY(node->is_summary))
    return;
  site->own_strands++;
  widen(head, index, start_ns, index, finish_ns);
  if (timing->head_of[owner] & IS_LONE) {
    site->work_ns += work_ns;
    site->span_ns += MIN(finish_ns - start_ns, work_ns);
  }
}

/* It works on copies, which no store to a total can change, so they stay in registers. */
static void sweep(ParspanTiming *shared, ParspanCostFunc costs, void *data) {
  const ParspanGraph *graph =
      &(ParspanGraph){shared->graph->strands, shared->graph->edges, shared->graph->nodes};
  ParspanTiming *timing = &(ParspanTiming){0};
  *timing = *shared;
  uint64_t work_ns[BLOCK];
  uint64_t span_ns[BLOCK];
  uint64_t latest_ns = 0;
  uint32_t edge = 0;
  for (uint32_t first = 0, count; first < graph->strands.count; first += count) {
    count = MIN(BLOCK, graph->strands.count - first);
    costs(shared->graph, data, first, count, work_ns, span_ns);
    for (uint32_t i = 0, index = first; i < count; i++, index++) {
      uint64_t start_ns = parspan_timing_finish_ns(timing, graph->strands.at[index].previous);
      for (; edge < graph->edges.count && graph->edges.at[edge].to == index; edge++)
        start_ns = MAX(start_ns, parspan_timing_finish_ns(timing, graph->edges.at[edge].from));
      uint64_t finish_ns = start_ns + span_ns[i];
      timing->finish_low[index] = (uint32_t)finish_ns;
      if (G_UNLIKELY(finish_ns >> 32)) {
        timing->finish_high[index] = (uint32_t)(finish_ns >> 32);
        timing->has_high = true;
      }
      if (finish_ns > latest_ns) {
        latest_ns = finish_ns;
        timing->last_to_finish = index;
      }
      credit(timing, graph, index, work_ns[i], start_ns, finish_ns);
    }
  }
  *shared = *timing;
}

static uint64_t folded_work_ns(const ParspanGraph *graph, uint32_t node) {
  uint32_t index = PARSPAN_VECTOR_SEEK(graph->remnants, node);
  return index < graph->remnants.count && graph->remnants.at[index].node == node
             ? graph->remnants.at[index].folded_ns
             : 0;
}

static void sum_heads(ParspanTiming *timing) {
  g_autofree uint64_t *longest_part_ns = g_new0(uint64_t, timing->heads.count);
  for (uint32_t i = timing->heads.count - 1; i > 0; i--) {
    const ParspanHead *head = &timing->heads.at[i];
    const ParspanNode *node = node_of(timing, i);
    ParspanHead *parent = &timing->heads.at[head->parent];
    parent->work_ns += head->work_ns;
    widen(parent, head->first, head->start_ns, head->last, head->finish_ns);
    uint64_t span_ns = parspan_head_span_ns(head);
    if (node->kind == PARSPAN_NODE_PART) {
      longest_part_ns[head->parent] = MAX(longest_part_ns[head->parent], span_ns);
      continue;
    }
    span_ns = node->kind == PARSPAN_NODE_SHARED ? longest_part_ns[i] : span_ns;
    timing->sites[node->site].work_ns += head->work_ns;
    /* An edge from outside can hold an instance up for longer than all its work. */
    timing->sites[node->site].span_ns +=
        MIN(span_ns, head->work_ns + folded_work_ns(timing->graph, head->node));
  }
}

ParspanTiming *parspan_timing_new(const ParspanGraph *graph, ParspanCostFunc costs, void *data,
                                  bool with_all_heads) {
  ParspanTiming *timing = g_new(ParspanTiming, 1);
  *timing =
      (ParspanTiming){graph, g_new0(ParspanSiteCost, graph->n_sites),
                      .head_of = parspan_large_new0(graph->nodes.count, sizeof(uint32_t)),
                      .finish_low = parspan_large_new0(graph->strands.count, sizeof(uint32_t)),
                      .finish_high = g_new0(uint32_t, graph->strands.count)};
  for (uint32_t i = 0; i < graph->n_sites; i++) {
    const ParspanFolded *folded = &graph->facts[i].folded;
    timing->sites[i] = (ParspanSiteCost){folded->instances, 0, folded->span_ns, folded->strands};
  }
  if (!with_all_heads)
    count_contents(timing);
  find_heads(timing);
  sweep(timing, costs, data);
  sum_heads(timing);
  return timing;
}

void parspan_timing_free(ParspanTiming *timing) {
  g_free(timing->sites);
  g_free(timing->heads.at);
  g_free(timing->head_of);
  g_free(timing->finish_low);
  g_free(timing->finish_high);
  g_free(timing);
}
