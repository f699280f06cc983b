#include "profiles/cycles.h"

#define UNSEEN UINT32_MAX

typedef PARSPAN_VECTOR(uint32_t) Sites;

static void link_sites(const ParspanGraph *graph, Sites *inner, Sites *outer) {
  g_autoptr(GHashTable) seen = g_hash_table_new(parspan_pair_hash, NULL);
  for (uint32_t i = 1; i < graph->nodes.count; i++) {
    const ParspanNode *node = &graph->nodes.at[i];
    uint32_t site = node->site;
    uint32_t above = node->parent ? graph->nodes.at[node->parent].site : site;
    if (above != site && g_hash_table_add(seen, GSIZE_TO_POINTER((gsize)above << 32 | site))) {
      PARSPAN_VECTOR_PUSH(inner[above], site);
      PARSPAN_VECTOR_PUSH(outer[site], above);
    }
  }
}

/* Marks with `start` all that it leads to, through sites that `within`, if given, has so marked. */
static void spread(const Sites *links, uint32_t start, const uint32_t *within, uint32_t *marks) {
  Sites pending = {0};
  marks[start] = start;
  PARSPAN_VECTOR_PUSH(pending, start);
  while (pending.count) {
    const Sites *next = &links[pending.at[--pending.count]];
    for (uint32_t i = 0; i < next->count; i++) {
      uint32_t site = next->at[i];
      if (marks[site] != start && (!within || within[site] == start)) {
        marks[site] = start;
        PARSPAN_VECTOR_PUSH(pending, site);
      }
    }
  }
  g_free(pending.at);
}

uint32_t *parspan_cycles_find(const ParspanGraph *graph) {
  g_autofree Sites *inner = g_new0(Sites, graph->n_sites);
  g_autofree Sites *outer = g_new0(Sites, graph->n_sites);
  g_autofree uint32_t *reached = g_new(uint32_t, graph->n_sites);
  uint32_t *cycles = g_new(uint32_t, graph->n_sites);
  link_sites(graph, inner, outer);
  for (uint32_t site = 0; site < graph->n_sites; site++)
    reached[site] = cycles[site] = UNSEEN;
  for (uint32_t site = 0; site < graph->n_sites; site++) {
    if (cycles[site] == UNSEEN) {
      spread(inner, site, NULL, reached);
      spread(outer, site, reached, cycles);
    }
  }
  for (uint32_t site = 0; site < graph->n_sites; site++) {
    g_free(inner[site].at);
    g_free(outer[site].at);
  }
  return cycles;
}
