/* A fold's steps. The sites' totals stay exact because what the new graph lacks of them is stored.
 */
#include "profile/fold/state.h"

typedef struct {
  const ParspanFold *fold;
  bool with_blocking;
} Costs;

uint64_t parspan_fold_span_ns(const ParspanStrand *strand, const ParspanNote *note) {
  if (!note)
    return strand->cost_ns;
  return note->is_pool ? 0 : (uint64_t)(strand->cost_ns / note->parts) + note->lead_in_ns;
}

uint64_t parspan_fold_blocked_ns(const ParspanFold *fold, const ParspanStrand *strand,
                                 const ParspanNote *note) {
  if (!note || note->is_pool)
    return 0;
  uint64_t own_ns =
      fold->blocking_is_work ? MIN(note->blocked_ns, strand->cost_ns) : note->blocked_ns;
  return (uint64_t)((double)own_ns / note->parts) + note->lead_in_blocked_ns;
}

static void recorded_costs(const ParspanGraph *graph, void *data, uint32_t first, uint32_t count,
                           uint64_t *work_ns, uint64_t *span_ns) {
  const Costs *costs = data;
  for (uint32_t i = 0; i < count; i++)
    work_ns[i] = span_ns[i] = graph->strands.at[first + i].cost_ns;
  for (uint32_t i = PARSPAN_VECTOR_SEEK(graph->notes, first);
       i < graph->notes.count && graph->notes.at[i].strand < first + count; i++) {
    const ParspanNote *note = &graph->notes.at[i];
    const ParspanStrand *strand = &graph->strands.at[note->strand];
    work_ns[note->strand - first] = parspan_strand_work_ns(strand, note);
    span_ns[note->strand - first] =
        parspan_fold_span_ns(strand, note) +
        (costs->with_blocking ? parspan_fold_blocked_ns(costs->fold, strand, note) : 0);
  }
}

static ParspanTiming *time_graph(const ParspanFold *fold, const ParspanSkeleton *skeleton,
                                 bool with_blocking) {
  return parspan_timing_new(skeleton, recorded_costs, &(Costs){fold, with_blocking}, true);
}

bool parspan_graph_span_is_possible(const ParspanGraph *graph) {
  g_autoptr(ParspanSkeleton) skeleton = parspan_skeleton_new(graph, false);
  g_autoptr(ParspanEvaluation) result =
      parspan_evaluate(skeleton, recorded_costs, &(Costs){0}, graph->totals.final_strand);
  return result->span_ns <= result->work_ns;
}

ParspanFold *parspan_fold_new(ParspanGraph *graph, bool blocking_is_work,
                              const uint32_t open_serial[2]) {
  ParspanFold *fold = g_new(ParspanFold, 1);
  *fold = (ParspanFold){.graph = graph,
                        .next = parspan_graph_new(0),
                        .skeleton = parspan_skeleton_new(graph, true),
                        .blocking_is_work = blocking_is_work,
                        .open_serial = {open_serial[0], open_serial[1]},
                        .n_layers = graph->totals.blocked_ns && !blocking_is_work ? N_LAYERS : 1,
                        .is_kept = g_new0(bool, graph->strands.count),
                        .is_node_kept = g_new0(bool, graph->nodes.count),
                        .new_nodes = g_new0(uint32_t, graph->nodes.count),
                        .summary_of = g_new0(uint32_t, graph->nodes.count),
                        .children = g_hash_table_new(parspan_pair_hash, NULL),
                        .context_pools = g_hash_table_new(parspan_pair_hash, NULL)};
  for (int i = 0; i < fold->n_layers; i++)
    fold->layers[i] = (Layer){.timing = time_graph(fold, fold->skeleton, i == BLOCKING),
                              .before = g_new0(uint32_t, graph->strands.count),
                              .marks = g_new0(uint8_t, graph->strands.count)};
  fold->is_kept[0] = fold->is_node_kept[0] = true;
  PARSPAN_VECTOR_PUSH(fold->pools, 0);
  return fold;
}

void parspan_fold_free(ParspanFold *fold) {
  for (int i = 0; i < fold->n_layers; i++) {
    parspan_timing_free(fold->layers[i].timing);
    g_free(fold->layers[i].before);
    g_free(fold->layers[i].marks);
  }
  void *arrays[] = {fold->is_kept,    fold->is_node_kept, fold->onward.at, fold->new_nodes,
                    fold->summary_of, fold->summaries.at, fold->pools.at};
  for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
    g_free(arrays[i]);
  g_hash_table_unref(fold->children);
  g_hash_table_unref(fold->context_pools);
  parspan_skeleton_free(fold->skeleton);
  parspan_graph_free(fold->next);
  g_free(fold);
}

uint64_t parspan_fold_finish_ns(const ParspanFold *fold, uint32_t strand, bool with_blocking) {
  return parspan_timing_finish_ns(fold->layers[with_blocking ? fold->n_layers - 1 : PLAIN].timing,
                                  strand);
}

#define EXCHANGE(fold, vector)                                                                     \
  G_STMT_START {                                                                                   \
    __typeof__((fold)->graph->vector) old = (fold)->graph->vector;                                 \
    (fold)->graph->vector = (fold)->next->vector;                                                  \
    (fold)->next->vector = old;                                                                    \
  }                                                                                                \
  G_STMT_END

static void take_new_graph(ParspanFold *fold) {
  EXCHANGE(fold, strands);
  EXCHANGE(fold, edges);
  EXCHANGE(fold, nodes);
  EXCHANGE(fold, notes);
  EXCHANGE(fold, strand_contexts);
  EXCHANGE(fold, remnants);
}

/* A kept instance's span is limited by all its work, some of which is now in pools. */
static void add_remnants(ParspanFold *fold, const ParspanSkeleton *next) {
  const ParspanTiming *old = fold->layers[PLAIN].timing;
  g_autoptr(ParspanTiming) new = time_graph(fold, next, false);
  for (uint32_t i = 1; i < fold->skeleton->heads.count; i++) {
    uint32_t old_node = fold->skeleton->heads.at[i].node;
    if (!fold->is_node_kept[old_node])
      continue;
    uint32_t node = fold->new_nodes[old_node];
    uint64_t folded_ns = old->heads[i].work_ns - new->heads[parspan_head_of(next, node)].work_ns;
    uint32_t earlier = PARSPAN_VECTOR_SEEK(fold->next->remnants, old_node);
    if (earlier < fold->next->remnants.count && fold->next->remnants.at[earlier].node == old_node)
      folded_ns += fold->next->remnants.at[earlier].folded_ns;
    if (folded_ns)
      PARSPAN_VECTOR_PUSH(fold->graph->remnants, node, folded_ns);
  }
}

static void add_lost_totals(ParspanFold *fold, const ParspanSkeleton *next) {
  const ParspanSiteCost *old = fold->layers[PLAIN].timing->sites;
  g_autoptr(ParspanTiming) new = time_graph(fold, next, false);
  for (uint32_t i = 0; i < fold->graph->n_sites; i++) {
    ParspanFolded *folded = &fold->graph->facts[i].folded;
    folded->instances += old[i].instances - new->sites[i].instances;
    folded->strands += old[i].own_strands - MIN(new->sites[i].own_strands, old[i].own_strands);
    folded->span_ns += old[i].span_ns - new->sites[i].span_ns;
  }
}

void parspan_fold_apply(ParspanFold *fold, uint32_t n_long) {
  ParspanTotals *totals = &fold->graph->totals;
  parspan_fold_keep_strand(fold, totals->final_strand);
  parspan_fold_choose(fold, n_long);
  parspan_fold_rebuild(fold);
  parspan_fold_carry(fold);
  parspan_fold_fill_pools(fold);
  take_new_graph(fold);
  totals->final_strand = parspan_fold_find_strand(fold, totals->final_strand);
  totals->is_folded = true;
  g_autoptr(ParspanSkeleton) next = parspan_skeleton_new(fold->graph, true);
  add_remnants(fold, next);
  add_lost_totals(fold, next);
}

uint32_t parspan_fold_find_strand(const ParspanFold *fold, uint32_t strand) {
  return is_stop(fold, &fold->layers[PLAIN], strand) ? fold->layers[PLAIN].before[strand] : 0;
}

uint32_t parspan_fold_find_node(const ParspanFold *fold, uint32_t node) {
  return fold->new_nodes[node];
}

uint32_t parspan_fold_open_summary(const ParspanFold *fold) {
  return fold->open_summary;
}

void parspan_graph_fold(ParspanGraph *graph, bool blocking_is_work, uint32_t n_long) {
  g_autoptr(ParspanFold) fold = parspan_fold_new(graph, blocking_is_work, (uint32_t[2]){0});
  parspan_fold_apply(fold, n_long);
}
