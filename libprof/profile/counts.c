/* The counts of --events in a finished graph. */
#include "profile/graph.h"

#include <stdlib.h>

static int by_strand_and_event(const void *a, const void *b) {
  const ParspanCount *first = a;
  const ParspanCount *second = b;
  if (first->strand != second->strand)
    return first->strand > second->strand ? 1 : -1;
  return (first->event > second->event) - (first->event < second->event);
}

void parspan_graph_merge_counts(ParspanGraph *graph) {
  ParspanCount *counts = graph->counts.at;
  if (!graph->counts.count)
    return;
  qsort(counts, graph->counts.count, sizeof *counts, by_strand_and_event);
  uint32_t last = 0;
  for (uint32_t i = 1; i < graph->counts.count; i++) {
    if (by_strand_and_event(&counts[last], &counts[i]) == 0)
      counts[last].count += counts[i].count;
    else
      counts[++last] = counts[i];
  }
  graph->counts.count = last + 1;
}

uint64_t *parspan_graph_count_by_site(const ParspanGraph *graph) {
  uint64_t *sums = g_new0(uint64_t, (size_t)graph->n_sites * graph->n_events);
  for (uint32_t i = 0; i < graph->counts.count; i++) {
    const ParspanCount *count = &graph->counts.at[i];
    size_t site = parspan_graph_site_of(graph, count->strand);
    sums[site * graph->n_events + count->event] += count->count;
  }
  return sums;
}
