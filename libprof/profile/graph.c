#include "profile/graph.h"

#include <stdlib.h>

ParspanGraph *parspan_graph_new(uint32_t n_sites) {
  ParspanGraph *graph = g_new0(ParspanGraph, 1);
  graph->n_sites = n_sites;
  graph->facts = g_new0(ParspanSiteFacts, n_sites);
  parspan_graph_add_node(graph, 0, 0, PARSPAN_NODE_FINISH);
  parspan_graph_add_strand(graph, 0, 0);
  PARSPAN_VECTOR_PUSH(graph->contexts, 0);
  return graph;
}

ParspanGraph *parspan_graph_new_for(const ParspanPart *part, const ParspanSites *sites) {
  ParspanGraph *graph = parspan_graph_new(sites->count);
  graph->n_regions = part->regions->len;
  graph->regions = g_new0(ParspanRegionFacts, part->regions->len);
  graph->n_events = part->events->len;
  graph->uncounted_ns = g_new0(uint64_t, part->events->len);
  return graph;
}

void parspan_graph_free(ParspanGraph *graph) {
  g_clear_pointer(&graph->time_bins, parspan_time_bins_free);
  g_free(graph->trace_entries.at);
  g_free(graph->remnants.at);
  g_free(graph->strands.at);
  g_free(graph->edges.at);
  g_free(graph->nodes.at);
  g_free(graph->notes.at);
  g_free(graph->bindings.at);
  g_free(graph->knots.at);
  g_free(graph->holds.at);
  g_free(graph->turns.at);
  g_free(graph->hits.at);
  g_free(graph->glimpses.at);
  g_free(graph->counts.at);
  g_free(graph->ports.at);
  g_free(graph->uncounted_ns);
  g_free(graph->contexts.at);
  g_free(graph->strand_contexts.at);
  g_free(graph->regions);
  g_free(graph->facts);
  g_free(graph);
}

/* Each such element starts with its strand. */
static int by_strand(const void *a, const void *b) {
  uint32_t first = *(const uint32_t *)a;
  uint32_t second = *(const uint32_t *)b;
  return (first > second) - (first < second);
}

uint32_t parspan_vector_seek(const void *elements, uint32_t count, size_t element_size,
                             uint32_t strand) {
  uint32_t low = 0;
  while (low < count) {
    uint32_t middle = low + (count - low) / 2;
    if (by_strand((const char *)elements + middle * element_size, &strand) < 0)
      low = middle + 1;
    else
      count = middle;
  }
  return low;
}

static void sort(void *elements, uint32_t count, size_t element_size) {
  if (count)
    qsort(elements, count, element_size, by_strand);
}

void parspan_graph_sort(ParspanGraph *graph) {
  sort(graph->notes.at, graph->notes.count, sizeof *graph->notes.at);
  sort(graph->holds.at, graph->holds.count, sizeof *graph->holds.at);
  sort(graph->turns.at, graph->turns.count, sizeof *graph->turns.at);
  sort(graph->hits.at, graph->hits.count, sizeof *graph->hits.at);
}

uint64_t parspan_graph_count_samples(const ParspanGraph *graph) {
  uint64_t samples = 0;
  for (uint32_t i = 0; i < graph->hits.count; i++)
    samples += graph->hits.at[i].samples;
  return samples;
}

const ParspanNote *parspan_graph_note_of(const ParspanGraph *graph, uint32_t strand) {
  uint32_t index = PARSPAN_VECTOR_SEEK(graph->notes, strand);
  return index < graph->notes.count && graph->notes.at[index].strand == strand
             ? &graph->notes.at[index]
             : NULL;
}

const ParspanBinding *parspan_graph_binding_of(const ParspanGraph *graph, uint32_t node) {
  uint32_t index = PARSPAN_VECTOR_SEEK(graph->bindings, node);
  return index < graph->bindings.count && graph->bindings.at[index].node == node
             ? &graph->bindings.at[index]
             : NULL;
}

uint32_t parspan_graph_source_of(const ParspanGraph *graph, uint32_t strand) {
  const ParspanNote *note =
      graph->strands.at[strand].cost_ns ? NULL : parspan_graph_note_of(graph, strand);
  return note && note->lead_in_of ? note->lead_in_of : strand;
}
