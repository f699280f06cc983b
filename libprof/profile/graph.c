#include "profile/graph.h"

#define FIRST_CAPACITY 64U

void *parspan_vector_grow(void *elements, uint32_t *capacity, size_t element_size) {
  g_assert(*capacity < UINT32_MAX); /* the builder refuses a profile long before this */
  *capacity = (uint32_t)CLAMP(2 * (uint64_t)*capacity, FIRST_CAPACITY, UINT32_MAX);
  return g_realloc_n(elements, *capacity, element_size);
}

ParspanGraph *parspan_graph_new(uint32_t n_sites) {
  ParspanGraph *graph = g_new0(ParspanGraph, 1);
  graph->n_sites = n_sites;
  graph->facts = g_new0(ParspanSiteFacts, n_sites);
  parspan_graph_add_node(graph, 0, 0, PARSPAN_NODE_FINISH);
  parspan_graph_add_strand(graph, 0, 0);
  return graph;
}

void parspan_graph_free(ParspanGraph *graph) {
  g_free(graph->strands.at);
  g_free(graph->edges.at);
  g_free(graph->nodes.at);
  g_free(graph->notes.at);
  g_free(graph->facts);
  g_free(graph);
}
