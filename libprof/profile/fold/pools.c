/* Summary nodes repeat the chains of sites that lie above the folded strands, so that each site's
 * work with its descendants stays what it was. Pools hang from them. */
#include "profile/fold/state.h"

static uint32_t add_summary(ParspanFold *fold, uint32_t parent, uint32_t site,
                            ParspanNodeKind kind) {
  PARSPAN_VECTOR_PUSH(fold->summaries, 0);
  return PARSPAN_VECTOR_PUSH(fold->next->nodes, parent, site, kind, .is_outside = true,
                             .is_summary = true);
}

static uint32_t child_of(ParspanFold *fold, uint32_t parent, uint32_t site, ParspanNodeKind kind) {
  const ParspanNode *nodes = fold->next->nodes.at;
  uint32_t child = parent ? fold->summaries.at[parent - fold->first_summary].last_child : 0;
  if (parent && nodes[parent].site == site)
    return parent;
  if (child && nodes[child].site == site && nodes[child].kind == kind)
    return child;
  void *key = GSIZE_TO_POINTER((uint64_t)parent << 32 | site << 2 | kind);
  if (!(child = GPOINTER_TO_UINT(g_hash_table_lookup(fold->children, key)))) {
    child = add_summary(fold, parent, site, kind);
    g_hash_table_insert(fold->children, key, GUINT_TO_POINTER(child));
  }
  if (parent)
    fold->summaries.at[parent - fold->first_summary].last_child = child;
  return child;
}

/* For a node whose head, or the head above it if it is one, has its summary. A node that is no head
 * gets a part, which is none either. */
static void find_summary(ParspanFold *fold, uint32_t node, uint32_t above, bool is_head) {
  uint32_t site = fold->graph->nodes.at[node].site;
  if (!node || (node != fold->open_serial[0] && node != fold->open_serial[1])) {
    fold->summary_of[node] = child_of(fold, above ? fold->summary_of[above] : 0, site,
                                      is_head ? PARSPAN_NODE_FINISH : PARSPAN_NODE_PART);
    return;
  }
  if (!fold->open_summary)
    fold->open_summary = add_summary(fold, 0, site, PARSPAN_NODE_FINISH);
  fold->summary_of[node] = fold->open_summary;
}

uint32_t parspan_fold_summary_of(ParspanFold *fold, uint32_t node) {
  const ParspanHead *heads = fold->skeleton->heads.at;
  while (!fold->summary_of[node]) {
    uint32_t lacking = node;
    uint32_t head = parspan_head_of(fold->skeleton, node);
    bool is_head = node && heads[head].node == node;
    head = is_head ? heads[head].parent : head;
    for (; head && !fold->summary_of[heads[head].node]; head = heads[head].parent) {
      lacking = heads[head].node;
      is_head = true;
    }
    find_summary(fold, lacking, heads[head].node, is_head);
  }
  return fold->summary_of[node];
}

/* Until it is filled, its cost is that of the strand that it was made for. */
static uint32_t add_pool(ParspanFold *fold, uint32_t summary, uint32_t context, uint32_t cost_ns) {
  ParspanGraph *next = fold->next;
  uint32_t strand = PARSPAN_VECTOR_PUSH(next->strands, cost_ns, 0, summary);
  parspan_graph_set_context(next, strand, context);
  return PARSPAN_VECTOR_PUSH(fold->pools, strand,
                             PARSPAN_VECTOR_PUSH(next->notes, strand, 1, .is_pool = true));
}

uint32_t parspan_fold_pool_of(ParspanFold *fold, uint32_t strand) {
  const ParspanStrand *own = &fold->graph->strands.at[strand];
  uint32_t summary = fold->summary_of[own->node];
  summary = summary ? summary : parspan_fold_summary_of(fold, own->node);
  uint32_t context = parspan_graph_context_of(fold->graph, strand);
  unsigned length = parspan_length_class(own->cost_ns);
  if (!context) {
    uint32_t *pool = &fold->summaries.at[summary - fold->first_summary].pools[length];
    return *pool ? *pool : (*pool = add_pool(fold, summary, 0, own->cost_ns));
  }
  void *key =
      GSIZE_TO_POINTER((uint64_t)summary << 32 | ((uint64_t)context * PARSPAN_N_LENGTHS + length));
  uint32_t pool = GPOINTER_TO_UINT(g_hash_table_lookup(fold->context_pools, key));
  if (!pool) {
    pool = add_pool(fold, summary, context, own->cost_ns);
    g_hash_table_insert(fold->context_pools, key, GUINT_TO_POINTER(pool));
  }
  return pool;
}

static void pour(ParspanFold *fold, uint32_t index, const ParspanNote *note) {
  const ParspanStrand *strand = &fold->graph->strands.at[index];
  uint64_t work_ns = parspan_strand_work_ns(strand, note);
  if (!work_ns && !(note && note->blocked_ns))
    return;
  uint32_t number = parspan_fold_pool_of(fold, index);
  Pool *pool = &fold->pools.at[number];
  ParspanNote *sum = &fold->next->notes.at[pool->note];
  pool->strands += note && note->is_pool ? work_ns / MAX(strand->cost_ns, 1) : 1;
  sum->pooled_ns += work_ns;
  sum->blocked_ns += note ? note->blocked_ns : 0;
}

void parspan_fold_fill_pools(ParspanFold *fold) {
  const ParspanGraph *graph = fold->graph;
  for (uint32_t i = 1, next_note = 0; i < graph->strands.count; i++) {
    bool has_note = next_note < graph->notes.count && graph->notes.at[next_note].strand == i;
    if (!fold->is_kept[i])
      pour(fold, i, has_note ? &graph->notes.at[next_note] : NULL);
    next_note += has_note;
  }
  for (uint32_t i = 1; i < fold->pools.count; i++) {
    const Pool *pool = &fold->pools.at[i];
    uint64_t work_ns = fold->next->notes.at[pool->note].pooled_ns;
    if (work_ns)
      fold->next->strands.at[pool->strand].cost_ns =
          (uint32_t)CLAMP(work_ns / MAX(pool->strands, 1), 1, UINT32_MAX);
  }
}

uint32_t parspan_fold_strand_or_pool(ParspanFold *fold, uint32_t strand) {
  if (fold->is_kept[strand])
    return fold->layers[PLAIN].before[strand];
  uint32_t pool = parspan_fold_pool_of(fold, strand);
  return fold->pools.at[pool].strand;
}
