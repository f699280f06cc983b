#include "profile/evaluate.h"

#define BLOCK 2048U

/* A node whose totals are needed: a site's instance that lies in no other of the same site, or a
 * member's part of a shared one. The heads above a node show every site that is above it. */
typedef struct {
  uint32_t parent; /* a head */
  uint32_t node;
  uint64_t work_ns;
  uint64_t start_ns;
  uint64_t finish_ns;
} Head;

typedef struct {
  const ParspanGraph *graph;
  ParspanEvaluation *result;
  PARSPAN_VECTOR(Head) heads;
  uint32_t *head_of; /* by node: the nearest at or above it */
  uint64_t *finish_ns;
  uint32_t next_edge;
  uint32_t last_to_finish;
} Pass;

static const ParspanNode *node_of(const Pass *pass, uint32_t head) {
  return &pass->graph->nodes.at[pass->heads.at[head].node];
}

static bool is_head(const Pass *pass, const ParspanNode *node) {
  uint32_t head = pass->head_of[node->parent];
  if (node->kind == PARSPAN_NODE_PART)
    return pass->heads.at[head].node == node->parent &&
           node_of(pass, head)->kind == PARSPAN_NODE_SHARED;
  for (; head != 0; head = pass->heads.at[head].parent)
    if (node_of(pass, head)->site == node->site)
      return false;
  return true;
}

static void find_heads(Pass *pass) {
  const ParspanGraph *graph = pass->graph;
  pass->head_of[0] = PARSPAN_VECTOR_PUSH(pass->heads, 0);
  for (uint32_t i = 1; i < graph->nodes.count; i++) {
    const ParspanNode *node = &graph->nodes.at[i];
    uint32_t above = pass->head_of[node->parent];
    pass->result->sites[node->site].instances +=
        node->kind != PARSPAN_NODE_PART && !node->is_outside;
    pass->head_of[i] =
        is_head(pass, node) ? PARSPAN_VECTOR_PUSH(pass->heads, above, i, 0, UINT64_MAX, 0) : above;
  }
}

static void visit_strand(Pass *pass, uint32_t index, uint64_t work_ns, uint64_t span_ns) {
  const ParspanGraph *graph = pass->graph;
  const ParspanStrand *strand = &graph->strands.at[index];
  uint64_t start_ns = index ? pass->finish_ns[strand->previous] : 0;
  for (; pass->next_edge < graph->edges.count && graph->edges.at[pass->next_edge].to == index;
       pass->next_edge++)
    start_ns = MAX(start_ns, pass->finish_ns[graph->edges.at[pass->next_edge].from]);
  uint64_t finish_ns = pass->finish_ns[index] = start_ns + span_ns;
  if (finish_ns > pass->finish_ns[pass->last_to_finish])
    pass->last_to_finish = index;

  Head *head = &pass->heads.at[pass->head_of[strand->node]];
  head->work_ns += work_ns;
  head->start_ns = MIN(head->start_ns, start_ns);
  head->finish_ns = MAX(head->finish_ns, finish_ns);
  ParspanSiteCost *site = &pass->result->sites[graph->nodes.at[strand->node].site];
  site->own_strands++;
  site->own_work_ns += work_ns;
}

static void sweep(Pass *pass, ParspanCostFunc costs, void *data) {
  uint64_t work_ns[BLOCK];
  uint64_t span_ns[BLOCK];
  uint32_t total = pass->graph->strands.count;
  for (uint32_t first = 0, count; first < total; first += count) {
    count = MIN(BLOCK, total - first);
    costs(pass->graph, data, first, count, work_ns, span_ns);
    for (uint32_t i = 0; i < count; i++)
      visit_strand(pass, first + i, work_ns[i], span_ns[i]);
  }
}

static void sum_heads(Pass *pass) {
  g_autofree uint64_t *longest_part_ns = g_new0(uint64_t, pass->heads.count);
  for (uint32_t i = pass->heads.count - 1; i > 0; i--) {
    const Head *head = &pass->heads.at[i];
    const ParspanNode *node = node_of(pass, i);
    Head *parent = &pass->heads.at[head->parent];
    parent->work_ns += head->work_ns;
    parent->start_ns = MIN(parent->start_ns, head->start_ns);
    parent->finish_ns = MAX(parent->finish_ns, head->finish_ns);
    uint64_t span_ns = head->finish_ns > head->start_ns ? head->finish_ns - head->start_ns : 0;
    if (node->kind == PARSPAN_NODE_PART) {
      longest_part_ns[head->parent] = MAX(longest_part_ns[head->parent], span_ns);
      continue;
    }
    span_ns = node->kind == PARSPAN_NODE_SHARED ? longest_part_ns[i] : span_ns;
    pass->result->sites[node->site].work_ns += head->work_ns;
    /* An edge from outside can hold an instance up for longer than all its work. */
    pass->result->sites[node->site].span_ns += MIN(span_ns, head->work_ns);
  }
  pass->result->work_ns = pass->heads.at[0].work_ns;
}

static void trace_path(Pass *pass, uint32_t end) {
  const ParspanGraph *graph = pass->graph;
  const uint64_t *finish_ns = pass->finish_ns;
  uint32_t edge = graph->edges.count;
  pass->result->span_ns = finish_ns[end];
  for (uint32_t strand = end, before; strand != 0; strand = before) {
    before = graph->strands.at[strand].previous;
    for (; edge > 0 && graph->edges.at[edge - 1].to >= strand; edge--) {
      const ParspanEdge *into = &graph->edges.at[edge - 1];
      if (into->to == strand && finish_ns[into->from] > finish_ns[before])
        before = into->from;
    }
    uint64_t span_ns = finish_ns[strand] - finish_ns[before];
    pass->result->sites[parspan_graph_site_of(graph, strand)].critical_ns += span_ns;
    PARSPAN_VECTOR_PUSH(pass->result->path, strand, span_ns);
  }
}

ParspanEvaluation *parspan_evaluate(const ParspanGraph *graph, ParspanCostFunc costs, void *data,
                                    uint32_t end) {
  g_autofree uint32_t *head_of = g_new(uint32_t, graph->nodes.count);
  g_autofree uint64_t *finish_ns = g_new(uint64_t, graph->strands.count);
  Pass pass = {graph, g_new0(ParspanEvaluation, 1), .head_of = head_of, .finish_ns = finish_ns};
  pass.result->sites = g_new0(ParspanSiteCost, graph->n_sites);
  find_heads(&pass);
  sweep(&pass, costs, data);
  sum_heads(&pass);
  g_free(pass.heads.at);
  trace_path(&pass, end ? end : pass.last_to_finish);
  return pass.result;
}

void parspan_evaluation_free(ParspanEvaluation *evaluation) {
  g_free(evaluation->sites);
  g_free(evaluation->path.at);
  g_free(evaluation);
}
