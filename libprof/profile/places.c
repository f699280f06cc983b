#include "profile/places.h"

/* In place of a number among siblings, for those whose order means nothing. */
#define ANY UINT32_MAX

typedef struct {
  uint64_t key;
  uint32_t strands;
  uint32_t children;
  uint32_t next_strand;
  uint32_t next_child;
  bool is_loose; /* it is one of several that took their work as it came */
} Place;

static uint64_t mix(uint64_t key, uint64_t more) {
  key = (key ^ more) * UINT64_C(0x9e3779b97f4a7c15);
  return key ^ key >> 29;
}

static uint64_t *hash_sites(const ParspanSites *sites) {
  uint64_t *keys = g_new(uint64_t, sites->count);
  for (uint32_t i = 0; i < sites->count; i++) {
    g_autofree char *identity = parspan_sites_identify(sites, i);
    keys[i] = g_str_hash(identity);
  }
  return keys;
}

static bool is_teams(const ParspanGraph *graph, const ParspanSites *sites,
                     const ParspanNode *node) {
  const ParspanNode *parent = &graph->nodes.at[node->parent];
  ParspanSiteKind kind = sites->at[node->site].kind;
  return node->kind == PARSPAN_NODE_PART &&
         (parent->kind == PARSPAN_NODE_SHARED || kind == PARSPAN_SITE_PARALLEL ||
          kind == PARSPAN_SITE_TEAMS);
}

/* A team's threads go by their ranks, or not at all. Several threads may make a taskloop's tasks
 * and a pipeline's stages. */
static void place_node(const ParspanGraph *graph, const ParspanSites *sites, Place *places,
                       uint32_t index, uint64_t site_key) {
  const ParspanNode *node = &graph->nodes.at[index];
  Place *own = &places[index];
  Place *parent = &places[node->parent];
  ParspanSiteKind kind = sites->at[node->site].kind;
  uint32_t number = ANY;
  if (is_teams(graph, sites, node)) {
    const ParspanBinding *binding = parspan_graph_binding_of(graph, index);
    number = binding ? binding->rank : ANY;
    own->is_loose = !binding && parent->children > 1;
  } else if (!parent->is_loose) {
    bool races = kind == PARSPAN_SITE_STAGE || kind == PARSPAN_SITE_NODE ||
                 (kind == PARSPAN_SITE_TASKLOOP && node->kind == PARSPAN_NODE_PART);
    number = races && graph->totals.threads > 1 ? ANY : parent->next_child++;
  }
  bool has_shape = !parent->is_loose && !own->is_loose && node->parent;
  own->key = mix(mix(parent->key, site_key << 2 | node->kind),
                 (uint64_t)(has_shape ? parent->children : 0) << 32 | number);
}

uint64_t *parspan_places_find(const ParspanGraph *graph, const ParspanSites *sites) {
  g_autofree uint64_t *site_keys = hash_sites(sites);
  g_autofree Place *places = g_new0(Place, graph->nodes.count);
  for (uint32_t i = 1; i < graph->strands.count; i++)
    places[graph->strands.at[i].node].strands++;
  for (uint32_t i = 1; i < graph->nodes.count; i++)
    places[graph->nodes.at[i].parent].children++;
  for (uint32_t i = 1; i < graph->nodes.count; i++)
    place_node(graph, sites, places, i, site_keys[graph->nodes.at[i].site]);
  uint64_t *keys = g_new0(uint64_t, graph->strands.count);
  for (uint32_t i = 1; i < graph->strands.count; i++) {
    Place *place = &places[graph->strands.at[i].node];
    keys[i] = mix(place->key,
                  place->is_loose ? ANY : (uint64_t)place->strands << 32 | place->next_strand++);
  }
  return keys;
}
