#include "profile/timing.h"

typedef struct {
  const ParspanSkeleton *skeleton;
  bool keeps_all;
  uint32_t first;
  uint32_t count;
  uint64_t work_ns[PARSPAN_BLOCK];
  uint64_t span_ns[PARSPAN_BLOCK];
  uint64_t finish_ns[PARSPAN_BLOCK];
} Block;

__attribute__((noinline)) static uint64_t recall(const ParspanTiming *timing, const Block *block,
                                                 uint32_t strand) {
  return parspan_timing_finish_ns(
      timing, block->keeps_all ? strand : parspan_carried_rank(block->skeleton, strand));
}

static inline uint64_t finish_of(const ParspanTiming *timing, const Block *block, uint32_t strand) {
  return G_LIKELY(strand >= block->first) ? block->finish_ns[strand % PARSPAN_BLOCK]
                                          : recall(timing, block, strand);
}

static inline void keep(ParspanTiming *timing, uint32_t place, uint64_t finish_ns) {
  timing->finish_low[place] = (uint32_t)finish_ns;
  if (G_UNLIKELY(finish_ns >> 32)) {
    timing->finish_high[place] = (uint32_t)(finish_ns >> 32);
    timing->has_high = true;
  }
}

static void remember(ParspanTiming *timing, const Block *block) {
  for (uint32_t i = 0; block->keeps_all && i < block->count; i++)
    keep(timing, block->first + i, block->finish_ns[i]);
  for (uint32_t i = 0; !block->keeps_all && i < block->count; i += 64) {
    ParspanCarried word = block->skeleton->carried[(block->first + i) / 64];
    for (; word.bits; word.bits &= word.bits - 1)
      keep(timing, word.earlier++, block->finish_ns[i + (uint32_t)__builtin_ctzll(word.bits)]);
  }
}

static inline void widen(ParspanHeadTiming *head, uint32_t first, uint64_t start_ns, uint32_t last,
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

static inline void credit(ParspanTiming *timing, const ParspanGraph *graph, const uint32_t *head_of,
                          uint32_t index, uint64_t work_ns, uint64_t start_ns, uint64_t finish_ns) {
  uint32_t owner = graph->strands.at[index].node;
  const ParspanNode *node = &graph->nodes.at[owner];
  ParspanSiteCost *site = &timing->sites[node->site];
  ParspanHeadTiming *head = &timing->heads[head_of[owner] & ~PARSPAN_IS_LONE];
  head->work_ns += work_ns;
  site->own_work_ns += work_ns;
  if (G_UNLIKELY(node->is_summary))
    return;
  widen(head, index, start_ns, index, finish_ns);
  if (head_of[owner] & PARSPAN_IS_LONE) {
    site->work_ns += work_ns;
    site->span_ns += MIN(finish_ns - start_ns, work_ns);
  }
}

/* It works on copies, which no store to a total can change, so they stay in registers. */
static void sweep(ParspanTiming *shared, const ParspanSkeleton *skeleton, ParspanCostFunc costs,
                  ParspanTimedFunc timed, void *data, bool keeps_all) {
  const ParspanGraph *graph =
      &(ParspanGraph){shared->graph->strands, shared->graph->edges, shared->graph->nodes};
  ParspanTiming *timing = &(ParspanTiming){0};
  *timing = *shared;
  const uint32_t *head_of = skeleton->head_of;
  Block block = {.skeleton = skeleton, .keeps_all = keeps_all};
  uint64_t latest_ns = 0;
  for (uint32_t edge = 0; block.first < graph->strands.count; block.first += block.count) {
    uint32_t count = block.count = MIN(PARSPAN_BLOCK, graph->strands.count - block.first);
    costs(shared->graph, data, block.first, count, block.work_ns, block.span_ns);
    for (uint32_t i = 0, index = block.first; i < count; i++, index++) {
      uint64_t own_ns = finish_of(shared, &block, graph->strands.at[index].previous);
      uint64_t start_ns = own_ns;
      for (; edge < graph->edges.count && graph->edges.at[edge].to == index; edge++) {
        uint64_t ready_ns = finish_of(shared, &block, graph->edges.at[edge].from);
        start_ns = MAX(start_ns, ready_ns);
        timing->leads[edge / 64] |= (uint64_t)((ready_ns == start_ns) & (ready_ns > own_ns))
                                    << edge % 64;
      }
      uint64_t finish_ns = block.finish_ns[i] = start_ns + block.span_ns[i];
      if (finish_ns > latest_ns) {
        latest_ns = finish_ns;
        shared->last_to_finish = index;
      }
      if (timing->sites)
        credit(timing, graph, head_of, index, block.work_ns[i], start_ns, finish_ns);
    }
    remember(shared, &block);
    if (timed)
      timed(data, block.first, count, block.work_ns, block.span_ns, block.finish_ns);
  }
}

static uint64_t folded_work_ns(const ParspanGraph *graph, uint32_t node) {
  uint32_t index = PARSPAN_VECTOR_SEEK(graph->remnants, node);
  return index < graph->remnants.count && graph->remnants.at[index].node == node
             ? graph->remnants.at[index].folded_ns
             : 0;
}

static void sum_heads(ParspanTiming *timing, const ParspanSkeleton *skeleton) {
  g_autofree uint64_t *longest_part_ns = g_new0(uint64_t, skeleton->heads.count);
  for (uint32_t i = skeleton->heads.count - 1; i > 0; i--) {
    ParspanHead place = skeleton->heads.at[i];
    const ParspanNode *node = parspan_head_node(skeleton, i);
    const ParspanHeadTiming *head = &timing->heads[i];
    ParspanHeadTiming *parent = &timing->heads[place.parent];
    parent->work_ns += head->work_ns;
    widen(parent, head->first, head->start_ns, head->last, head->finish_ns);
    uint64_t span_ns = parspan_head_span_ns(head);
    if (node->kind == PARSPAN_NODE_PART) {
      longest_part_ns[place.parent] = MAX(longest_part_ns[place.parent], span_ns);
      continue;
    }
    span_ns = node->kind == PARSPAN_NODE_SHARED ? longest_part_ns[i] : span_ns;
    timing->sites[node->site].work_ns += head->work_ns;
    /* An edge from outside can hold an instance up for longer than all its work. */
    timing->sites[node->site].span_ns +=
        MIN(span_ns, head->work_ns + folded_work_ns(timing->graph, place.node));
  }
}

static ParspanTiming *timing_for(const ParspanGraph *graph, uint32_t n_kept) {
  ParspanTiming *timing = g_new(ParspanTiming, 1);
  *timing = (ParspanTiming){.graph = graph,
                            .finish_low = parspan_large_new0(n_kept, sizeof(uint32_t)),
                            .finish_high = g_new0(uint32_t, n_kept),
                            .leads = g_new0(uint64_t, graph->edges.count / 64 + 1)};
  return timing;
}

void parspan_timing_walk(const ParspanSkeleton *skeleton, ParspanCostFunc costs,
                         ParspanTimedFunc timed, void *data) {
  g_autoptr(ParspanTiming) timing = timing_for(skeleton->graph, skeleton->n_carried);
  sweep(timing, skeleton, costs, timed, data, false);
}

ParspanTiming *parspan_timing_new(const ParspanSkeleton *skeleton, ParspanCostFunc costs,
                                  void *data, bool keeps_all) {
  const ParspanGraph *graph = skeleton->graph;
  ParspanTiming *timing = timing_for(graph, keeps_all ? graph->strands.count : skeleton->n_carried);
  timing->sites = g_new0(ParspanSiteCost, graph->n_sites);
  timing->heads = parspan_large_new0(skeleton->heads.count, sizeof(ParspanHeadTiming));
  for (uint32_t i = 0; i < graph->n_sites; i++) {
    const ParspanFolded *folded = &graph->facts[i].folded;
    timing->sites[i] =
        (ParspanSiteCost){.instances = folded->instances + skeleton->sites[i].instances,
                          .work_ns = 0,
                          .span_ns = folded->span_ns,
                          .own_strands = folded->strands + skeleton->sites[i].own_strands};
  }
  for (uint32_t i = 1; i < skeleton->heads.count; i++)
    timing->heads[i].start_ns = UINT64_MAX;
  sweep(timing, skeleton, costs, NULL, data, keeps_all);
  sum_heads(timing, skeleton);
  return timing;
}

void parspan_timing_free(ParspanTiming *timing) {
  g_free(timing->sites);
  g_free(timing->heads);
  g_free(timing->finish_low);
  g_free(timing->finish_high);
  g_free(timing->leads);
  g_free(timing);
}
