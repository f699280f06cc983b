#include "whatif/layout.h"

uint32_t parspan_strand_find_source(const ParspanGraph *graph, uint32_t strand) {
  const ParspanStrand *own = &graph->strands.at[strand];
  const ParspanNode *node = &graph->nodes.at[own->node];
  const ParspanNode *before = &graph->nodes.at[graph->strands.at[own->previous].node];
  const ParspanNode *shared = &graph->nodes.at[node->parent];
  bool is_piece = node->kind == PARSPAN_NODE_PART && shared->kind == PARSPAN_NODE_SHARED &&
                  before->kind == PARSPAN_NODE_PART && before->parent == shared->parent &&
                  !parspan_graph_binding_of(graph, own->node);
  return is_piece ? node->parent : 0;
}

/* The first pass counts, and the second fills each list from its end. */
static void add_edge(ParspanLayout *layout, uint32_t from, uint32_t to) {
  if (layout->successors)
    layout->successors[--layout->first_successor[from]] = to;
  else
    layout->first_successor[from]++;
}

static void add_edges(ParspanLayout *layout) {
  const ParspanGraph *graph = layout->graph;
  for (uint32_t i = 1; i < graph->strands.count; i++) {
    uint32_t source = parspan_strand_find_source(graph, i);
    add_edge(layout, graph->strands.at[i].previous, source ? graph->strands.count + source : i);
    if (source)
      add_edge(layout, graph->strands.count + source, i);
  }
  for (uint32_t i = 0; i < graph->edges.count; i++)
    add_edge(layout, graph->edges.at[i].from, graph->edges.at[i].to);
}

static uint32_t parent_of(const ParspanGraph *graph, uint32_t binding) {
  return graph->nodes.at[graph->bindings.at[binding].node].parent;
}

/* The sort is stable, so without ranks the threads are in the order in which they came. */
static int by_parent_and_rank(const void *a, const void *b, void *data) {
  const ParspanGraph *graph = data;
  uint32_t first = *(const uint32_t *)a;
  uint32_t second = *(const uint32_t *)b;
  uint64_t low = (uint64_t)parent_of(graph, first) << 32 | graph->bindings.at[first].rank;
  uint64_t high = (uint64_t)parent_of(graph, second) << 32 | graph->bindings.at[second].rank;
  return (low > high) - (low < high);
}

static void seat_siblings(ParspanLayout *layout, const uint32_t *siblings, uint32_t count) {
  const ParspanGraph *graph = layout->graph;
  const ParspanNode *parent = &graph->nodes.at[parent_of(graph, siblings[0])];
  const ParspanNode *team =
      parent->kind == PARSPAN_NODE_SHARED ? &graph->nodes.at[parent->parent] : parent;
  uint64_t parts = 0;
  bool is_known = true;
  for (uint32_t i = 0; i < count; i++) {
    uint64_t own = graph->bindings.at[siblings[i]].parts;
    layout->seats[siblings[i]] = (ParspanSeat){i, count, parts, .is_outermost = !team->parent};
    is_known &= own && !__builtin_add_overflow(parts, own, &parts);
  }
  for (uint32_t i = 0; is_known && i < count; i++)
    layout->seats[siblings[i]].all_parts = parts;
}

static void seat_bindings(ParspanLayout *layout) {
  const ParspanGraph *graph = layout->graph;
  g_autoptr(GArray) sorted =
      g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), graph->bindings.count);
  for (uint32_t i = 0; i < graph->bindings.count; i++)
    g_array_append_val(sorted, i);
  g_array_sort_with_data(sorted, by_parent_and_rank, (void *)graph);
  const uint32_t *order = (const uint32_t *)sorted->data;
  layout->seats = g_new(ParspanSeat, graph->bindings.count);
  for (uint32_t first = 0, end = 0; first < sorted->len; first = end) {
    while (end < sorted->len && parent_of(graph, order[end]) == parent_of(graph, order[first]))
      end++;
    seat_siblings(layout, order + first, end - first);
  }
}

ParspanLayout *parspan_layout_new(const ParspanGraph *graph) {
  if (graph->totals.is_folded)
    return NULL;
  ParspanLayout *layout = g_new(ParspanLayout, 1);
  *layout = (ParspanLayout){graph, graph->strands.count + graph->nodes.count};
  layout->first_successor = g_new0(uint32_t, (size_t)layout->n_vertices + 1);
  add_edges(layout);
  for (uint32_t i = 1; i <= layout->n_vertices; i++)
    layout->first_successor[i] += layout->first_successor[i - 1];
  layout->successors = g_new(uint32_t, (size_t)layout->first_successor[layout->n_vertices] + 1);
  add_edges(layout);
  seat_bindings(layout);
  uint64_t starts = 0;
  for (uint32_t i = 1; i < graph->strands.count; i++)
    starts += parspan_strand_is_start(graph, i);
  layout->start_ns = (double)graph->totals.overhead_ns / (double)MAX(starts, 1);
  return layout;
}

void parspan_layout_free(ParspanLayout *layout) {
  g_free(layout->first_successor);
  g_free(layout->successors);
  g_free(layout->seats);
  g_free(layout);
}
