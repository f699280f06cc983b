#include "whatif/layout.h"

/* A thread whose own code takes less than this share of another's had no iteration to run. */
#define IDLE_SHARE 0.02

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
static void add_edge(ParspanNet *net, uint32_t from, uint32_t to) {
  if (net->successors)
    net->successors[--net->first_successor[from]] = to;
  else
    net->first_successor[from]++;
}

static uint32_t vertex_of(const ParspanNet *net, uint32_t strand) {
  return strand - MIN(strand, net->stage.before);
}

static uint32_t vertex_of_source(ParspanNet *net, GHashTable *sources, uint32_t node) {
  uint32_t vertex = GPOINTER_TO_UINT(g_hash_table_lookup(sources, GUINT_TO_POINTER(node)));
  if (!vertex)
    g_hash_table_insert(sources, GUINT_TO_POINTER(node),
                        GUINT_TO_POINTER(vertex = net->n_vertices++));
  return vertex;
}

static uint32_t first_edge_after(const ParspanGraph *graph, uint32_t strand) {
  return graph->edges.count ? parspan_vector_seek(&graph->edges.at[0].to, graph->edges.count,
                                                  sizeof(ParspanEdge), strand + 1)
                            : 0;
}

static void add_edges(ParspanNet *net, const ParspanGraph *graph, GHashTable *sources) {
  for (uint32_t i = net->stage.before + 1; i <= net->stage.last; i++) {
    uint32_t source = parspan_strand_find_source(graph, i);
    uint32_t entry = source ? vertex_of_source(net, sources, source) : vertex_of(net, i);
    add_edge(net, vertex_of(net, graph->strands.at[i].previous), entry);
    if (source)
      add_edge(net, entry, vertex_of(net, i));
  }
  uint32_t end = first_edge_after(graph, net->stage.last);
  for (uint32_t i = first_edge_after(graph, net->stage.before); i < end; i++)
    add_edge(net, vertex_of(net, graph->edges.at[i].from), vertex_of(net, graph->edges.at[i].to));
}

/* There is at most a shared node for each strand. */
static void add_vertices(ParspanNet *net, const ParspanGraph *graph) {
  g_autoptr(GHashTable) sources = g_hash_table_new(NULL, NULL);
  net->n_vertices = parspan_stage_size(&net->stage) + 1;
  net->first_successor = g_new0(uint32_t, 2 * (size_t)net->n_vertices);
  add_edges(net, graph, sources);
  for (uint32_t i = 1; i <= net->n_vertices; i++)
    net->first_successor[i] += net->first_successor[i - 1];
  net->successors = g_new(uint32_t, (size_t)net->first_successor[net->n_vertices] + 1);
  add_edges(net, graph, sources);
}

ParspanTeamSlot *parspan_layout_team_slot_of(const ParspanLayout *layout, uint32_t strand) {
  uint32_t node = layout->graph->strands.at[strand].node;
  uint32_t index = PARSPAN_VECTOR_SEEK(layout->team_slots, node);
  return index < layout->team_slots.count && layout->team_slots.at[index].node == node
             ? &layout->team_slots.at[index]
             : NULL;
}

/* Only the teams and loops that are played get team slots. Until it is placed, each is at its rank.
 */
static void add_team_slots(ParspanLayout *layout) {
  const ParspanGraph *graph = layout->graph;
  g_autofree bool *is_played = g_new0(bool, graph->nodes.count);
  for (uint32_t n = 0; n < layout->nets.count; n++)
    for (uint32_t i = layout->nets.at[n].stage.before + 1; i <= layout->nets.at[n].stage.last; i++)
      is_played[graph->nodes.at[graph->strands.at[i].node].parent] = true;
  for (uint32_t i = 0; i < graph->bindings.count; i++) {
    const ParspanBinding *binding = &graph->bindings.at[i];
    if (is_played[graph->nodes.at[binding->node].parent])
      PARSPAN_VECTOR_PUSH(layout->team_slots, .node = binding->node, .position = binding->rank,
                          .parts = binding->parts,
                          .shape = binding->shape ? &graph->knots.at[binding->shape - 1] : NULL);
  }
}

/* Gives each team slot its cost, and returns how many starts the net stands for. */
static double survey(const ParspanLayout *layout, const ParspanNet *net) {
  const ParspanGraph *graph = layout->graph;
  uint32_t starts = 0;
  for (uint32_t i = net->stage.before + 1; i <= net->stage.last; i++) {
    const ParspanStrand *strand = &graph->strands.at[i];
    ParspanTeamSlot *team_slot = parspan_layout_team_slot_of(layout, i);
    if (team_slot)
      team_slot->cost_ns += strand->cost_ns;
    else if (graph->nodes.at[strand->node].kind == PARSPAN_NODE_ASYNC &&
             (team_slot = parspan_layout_team_slot_of(layout, strand->previous)))
      team_slot->spawned_ns += strand->cost_ns;
    starts += parspan_strand_is_start(graph, i);
  }
  return net->stage.weight * starts;
}

/* A loop with fewer iterations than threads gives one each to the first threads, and none to the
 * rest. Where iterations are hidden, that shows in the threads' costs. */
static void guess_parts(const ParspanGraph *graph, ParspanTeamSlot **siblings, uint32_t count) {
  /* A share that samples could not count has one part at least, even if it is empty. */
  uint64_t least = graph->facts[graph->nodes.at[siblings[0]->node].site].is_uncounted;
  double idle_ns = 0;
  for (uint32_t i = 0; i < count; i++)
    idle_ns = MAX(idle_ns, IDLE_SHARE * (double)siblings[i]->cost_ns);
  uint32_t busy = 0;
  while (busy < count && (double)siblings[busy]->cost_ns >= idle_ns)
    busy++;
  for (uint32_t i = 0; i < count; i++)
    if (busy == count || siblings[i]->parts > least ||
        (i >= busy && (double)siblings[i]->cost_ns >= idle_ns))
      return;
  for (uint32_t i = 0; i < count; i++) {
    siblings[i]->parts = i < busy;
    siblings[i]->first_part = i;
    siblings[i]->all_parts = busy;
  }
}

static uint32_t parent_of(const ParspanGraph *graph, const ParspanTeamSlot *team_slot) {
  return graph->nodes.at[team_slot->node].parent;
}

static void place_siblings(const ParspanGraph *graph, ParspanTeamSlot **siblings, uint32_t count) {
  const ParspanNode *parent = &graph->nodes.at[parent_of(graph, siblings[0])];
  const ParspanNode *team =
      parent->kind == PARSPAN_NODE_SHARED ? &graph->nodes.at[parent->parent] : parent;
  uint64_t parts = 0;
  bool is_known = true;
  for (uint32_t i = 0; i < count; i++) {
    ParspanTeamSlot *team_slot = siblings[i];
    team_slot->position = i;
    team_slot->siblings = count;
    team_slot->first_part = parts;
    team_slot->is_outermost = !team->parent;
    is_known &= team_slot->parts && !__builtin_add_overflow(parts, team_slot->parts, &parts);
  }
  for (uint32_t i = 0; is_known && i < count; i++)
    siblings[i]->all_parts = parts;
  guess_parts(graph, siblings, count);
}

/* The sort is stable, so without ranks the threads are in the order in which they came. */
static int by_parent_and_rank(const void *a, const void *b, void *graph) {
  const ParspanTeamSlot *first = *(ParspanTeamSlot *const *)a;
  const ParspanTeamSlot *second = *(ParspanTeamSlot *const *)b;
  uint64_t low = (uint64_t)parent_of(graph, first) << 32 | first->position;
  uint64_t high = (uint64_t)parent_of(graph, second) << 32 | second->position;
  return (low > high) - (low < high);
}

static void place_team_slots(ParspanLayout *layout) {
  const ParspanGraph *graph = layout->graph;
  g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(layout->team_slots.count);
  for (uint32_t i = 0; i < layout->team_slots.count; i++)
    g_ptr_array_add(sorted, &layout->team_slots.at[i]);
  g_ptr_array_sort_with_data(sorted, by_parent_and_rank, (void *)graph);
  ParspanTeamSlot **order = (ParspanTeamSlot **)sorted->pdata;
  for (uint32_t first = 0, end = 0; first < sorted->len; first = end) {
    while (end < sorted->len && parent_of(graph, order[end]) == parent_of(graph, order[first]))
      end++;
    place_siblings(graph, order + first, end - first);
  }
}

ParspanLayout *parspan_layout_new(const ParspanGraph *graph, uint32_t most_strands) {
  ParspanLayout *layout = g_new(ParspanLayout, 1);
  *layout = (ParspanLayout){.graph = graph,
                            .wide_stages = g_array_new(FALSE, FALSE, sizeof(ParspanStage))};
  g_autoptr(GArray) stages = parspan_stages_choose(graph, most_strands);
  for (guint i = 0; i < stages->len; i++) {
    const ParspanStage *stage = &g_array_index(stages, ParspanStage, i);
    if (stage->weight > 0) {
      uint32_t index = PARSPAN_VECTOR_PUSH(layout->nets, .stage = *stage);
      add_vertices(&layout->nets.at[index], graph);
    } else {
      g_array_append_vals(layout->wide_stages, stage, 1);
      layout->wide_share += (double)parspan_stage_size(stage) / (graph->strands.count - 1);
    }
  }
  add_team_slots(layout);
  double starts = 0;
  for (uint32_t i = 0; i < layout->nets.count; i++)
    starts += survey(layout, &layout->nets.at[i]);
  layout->start_share = MAX(1 - layout->wide_share, 0) / MAX(starts, 1);
  place_team_slots(layout);
  return layout;
}

void parspan_layout_free(ParspanLayout *layout) {
  for (uint32_t i = 0; i < layout->nets.count; i++) {
    g_free(layout->nets.at[i].first_successor);
    g_free(layout->nets.at[i].successors);
  }
  g_free(layout->nets.at);
  g_free(layout->team_slots.at);
  g_array_unref(layout->wide_stages);
  g_free(layout);
}
