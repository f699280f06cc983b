#include "profile/skeleton.h"

/* In `head_of`, beside a count of strands, until the node's head is found. */
#define HAS_CHILDREN (1U << 31)

static inline void carry(ParspanCarried *carried, uint32_t from, uint32_t to) {
  if (from / PARSPAN_BLOCK != to / PARSPAN_BLOCK)
    carried[from / 64].bits |= UINT64_C(1) << from % 64;
}

static void survey(const ParspanGraph *graph, uint32_t *restrict contents,
                   ParspanCarried *restrict carried) {
  for (uint32_t i = 1; i < graph->nodes.count; i++)
    contents[graph->nodes.at[i].parent] = HAS_CHILDREN;
  for (uint32_t i = 0; i < graph->strands.count; i++) {
    contents[graph->strands.at[i].node]++;
    carry(carried, graph->strands.at[i].previous, i);
  }
  for (uint32_t i = 0; i < graph->edges.count; i++)
    carry(carried, graph->edges.at[i].from, graph->edges.at[i].to);
}

static void count_node(ParspanSkeleton *skeleton, const ParspanNode *node, uint32_t contents) {
  ParspanSiteCount *site = &skeleton->sites[node->site];
  site->instances += node->kind != PARSPAN_NODE_PART && !node->is_outside;
  site->own_strands += node->is_summary ? 0 : contents & ~HAS_CHILDREN;
}

static bool is_head(const ParspanSkeleton *skeleton, const ParspanNode *node) {
  uint32_t head = skeleton->head_of[node->parent];
  if (node->kind == PARSPAN_NODE_PART)
    return skeleton->heads.at[head].node == node->parent &&
           parspan_head_node(skeleton, head)->kind == PARSPAN_NODE_SHARED;
  for (; head != 0; head = skeleton->heads.at[head].parent)
    if (parspan_head_node(skeleton, head)->site == node->site)
      return false;
  return true;
}

static void find_heads(ParspanSkeleton *skeleton, bool with_lone) {
  const ParspanGraph *graph = skeleton->graph;
  skeleton->sites[0].own_strands = skeleton->head_of[0] & ~HAS_CHILDREN;
  skeleton->head_of[0] = PARSPAN_VECTOR_PUSH(skeleton->heads, 0);
  for (uint32_t i = 1; i < graph->nodes.count; i++) {
    const ParspanNode *node = &graph->nodes.at[i];
    uint32_t head = skeleton->head_of[node->parent];
    bool is_lone = !with_lone && skeleton->head_of[i] == 1 && node->kind <= PARSPAN_NODE_FINISH &&
                   !node->is_summary;
    count_node(skeleton, node, skeleton->head_of[i]);
    if (is_head(skeleton, node))
      head = is_lone ? head | PARSPAN_IS_LONE : PARSPAN_VECTOR_PUSH(skeleton->heads, head, i);
    skeleton->head_of[i] = head;
  }
}

ParspanSkeleton *parspan_skeleton_new(const ParspanGraph *graph, bool with_lone) {
  uint32_t n_words = graph->strands.count / 64 + 1;
  ParspanSkeleton *skeleton = g_new(ParspanSkeleton, 1);
  *skeleton = (ParspanSkeleton){.graph = graph,
                                .head_of = parspan_large_new0(graph->nodes.count, sizeof(uint32_t)),
                                .sites = g_new0(ParspanSiteCount, graph->n_sites),
                                .carried = g_new0(ParspanCarried, n_words)};
  survey(graph, skeleton->head_of, skeleton->carried);
  find_heads(skeleton, with_lone);
  for (uint32_t i = 0; i < n_words; i++) {
    skeleton->carried[i].earlier = skeleton->n_carried;
    skeleton->n_carried += (uint32_t)__builtin_popcountll(skeleton->carried[i].bits);
  }
  return skeleton;
}

void parspan_skeleton_free(ParspanSkeleton *skeleton) {
  g_free(skeleton->heads.at);
  g_free(skeleton->head_of);
  g_free(skeleton->sites);
  g_free(skeleton->carried);
  g_free(skeleton);
}
