/* Writes the kept nodes and strands, and the chains between them, into the new graph. */
#include "profile/fold/state.h"

/* A chain's time in one pool's code. A lead-in may lie in one site and repeat another's. */
typedef struct {
  uint32_t pool;
  uint32_t summary;
  uint64_t span_ns;
  uint64_t blocked_ns;
} Link;

typedef struct {
  ParspanFold *fold;
  PARSPAN_VECTOR(Link) links;
  PARSPAN_VECTOR(uint32_t) tails; /* what the next strand is to follow */
  uint32_t next_edge;
  uint32_t next_onward;
} Rebuild;

static void copy_nodes(ParspanFold *fold) {
  const ParspanGraph *graph = fold->graph;
  for (uint32_t i = 1; i < graph->nodes.count; i++) {
    ParspanNode node = graph->nodes.at[i];
    if (!fold->is_node_kept[i])
      continue;
    node.parent =
        fold->new_nodes[fold->is_node_kept[node.parent]
                            ? node.parent
                            : fold->skeleton->heads.at[parspan_head_of(fold->skeleton, node.parent)]
                                  .node];
    fold->new_nodes[i] = PARSPAN_VECTOR_PUSH(fold->next->nodes, 0);
    fold->next->nodes.at[fold->new_nodes[i]] = node;
  }
  fold->first_summary = fold->next->nodes.count;
}

static void add_to_links(Rebuild *rebuild, uint32_t index) {
  ParspanFold *fold = rebuild->fold;
  const ParspanStrand *strand = &fold->graph->strands.at[index];
  const ParspanNote *note = parspan_graph_note_of(fold->graph, index);
  Link more = {.pool = 0,
               .summary = 0,
               .span_ns = parspan_fold_span_ns(strand, note),
               .blocked_ns = parspan_fold_blocked_ns(fold, strand, note)};
  if (!more.span_ns && !more.blocked_ns)
    return;
  more.pool = parspan_fold_pool_of(fold, parspan_graph_source_of(fold->graph, index));
  more.summary = parspan_fold_summary_of(fold, strand->node);
  uint32_t *latest = &fold->pools.at[more.pool].link;
  for (uint32_t i = 0; i <= rebuild->links.count; i++) {
    if (*latest < rebuild->links.count && rebuild->links.at[*latest].pool == more.pool &&
        rebuild->links.at[*latest].summary == more.summary)
      break;
    *latest = i;
  }
  if (*latest == rebuild->links.count)
    PARSPAN_VECTOR_PUSH(rebuild->links, more.pool, more.summary);
  rebuild->links.at[*latest].span_ns += more.span_ns;
  rebuild->links.at[*latest].blocked_ns += more.blocked_ns;
}

/* Takes the tails. */
static uint32_t add_strand(Rebuild *rebuild, uint32_t cost_ns, uint32_t node, uint32_t context) {
  ParspanGraph *next = rebuild->fold->next;
  const uint32_t *tails = rebuild->tails.at;
  g_assert(tails);
  uint32_t strand = PARSPAN_VECTOR_PUSH(next->strands, cost_ns, tails[0], node);
  for (uint32_t i = 1; i < rebuild->tails.count; i++)
    if (tails[i] != tails[0] && tails[i] != tails[i - 1])
      parspan_graph_add_edge(next, tails[i]);
  rebuild->tails.count = 0;
  parspan_graph_set_context(next, strand, context);
  return strand;
}

/* Takes the links, which were found from the end backwards, and returns the last strand. */
static uint32_t add_links(Rebuild *rebuild, uint32_t previous) {
  ParspanGraph *next = rebuild->fold->next;
  while (rebuild->links.count) {
    const Link *link = &rebuild->links.at[--rebuild->links.count];
    uint32_t source = rebuild->fold->pools.at[link->pool].strand;
    previous = parspan_graph_add_strand(next, previous, link->summary);
    parspan_graph_set_context(next, previous, parspan_graph_context_of(next, source));
    PARSPAN_VECTOR_PUSH(next->notes, previous, 1, 0, link->span_ns, source,
                        .lead_in_blocked_ns = link->blocked_ns);
  }
  return previous;
}

static void follow_chain(Rebuild *rebuild, const Layer *layer, uint32_t end) {
  for (; !is_stop(rebuild->fold, layer, end); end = layer->before[end])
    add_to_links(rebuild, end);
  uint32_t tail = add_links(rebuild, layer->before[end]);
  PARSPAN_VECTOR_PUSH(rebuild->tails, tail);
}

static void follow_chains(Rebuild *rebuild, const Layer *layer, uint32_t strand) {
  const ParspanFold *fold = rebuild->fold;
  follow_chain(rebuild, layer, layer->before[strand]);
  for (; layer == &fold->layers[PLAIN] && rebuild->next_onward < fold->onward.count &&
         fold->onward.at[rebuild->next_onward].to == strand;
       rebuild->next_onward++)
    follow_chain(rebuild, layer, fold->onward.at[rebuild->next_onward].from);
}

static void add_junction(Rebuild *rebuild, Layer *layer, uint32_t strand) {
  follow_chains(rebuild, layer, strand);
  uint32_t start = rebuild->tails.count > 1 ? add_strand(rebuild, 0, 0, 0)
                                            : rebuild->tails.at[--rebuild->tails.count];
  add_to_links(rebuild, strand);
  layer->before[strand] = add_links(rebuild, start);
}

static void follow_kept(Rebuild *rebuild, uint32_t strand) {
  const ParspanFold *fold = rebuild->fold;
  const ParspanGraph *graph = fold->graph;
  while (rebuild->next_edge < graph->edges.count && graph->edges.at[rebuild->next_edge].to < strand)
    rebuild->next_edge++;
  for (uint32_t from = graph->strands.at[strand].previous;;
       from = graph->edges.at[rebuild->next_edge++].from) {
    if (from && fold->is_kept[from])
      PARSPAN_VECTOR_PUSH(rebuild->tails, fold->layers[PLAIN].before[from]);
    if (rebuild->next_edge == graph->edges.count ||
        graph->edges.at[rebuild->next_edge].to != strand)
      return;
  }
}

static void add_kept(Rebuild *rebuild, uint32_t index) {
  ParspanFold *fold = rebuild->fold;
  const ParspanStrand *strand = &fold->graph->strands.at[index];
  const ParspanNote *old = parspan_graph_note_of(fold->graph, index);
  ParspanNote note = old ? *old : (ParspanNote){0};
  note.lead_in_of = note.lead_in_of ? parspan_fold_strand_or_pool(fold, note.lead_in_of) : 0;
  uint32_t node = fold->is_node_kept[strand->node] ? fold->new_nodes[strand->node]
                                                   : parspan_fold_summary_of(fold, strand->node);
  for (int i = 0; i < fold->n_layers; i++)
    follow_chains(rebuild, &fold->layers[i], index);
  follow_kept(rebuild, index);
  note.strand =
      add_strand(rebuild, strand->cost_ns, node, parspan_graph_context_of(fold->graph, index));
  if (old) {
    uint32_t place = PARSPAN_VECTOR_PUSH(fold->next->notes, 0);
    fold->next->notes.at[place] = note;
  }
  for (int i = 0; i < fold->n_layers; i++)
    fold->layers[i].before[index] = note.strand;
}

void parspan_fold_rebuild(ParspanFold *fold) {
  Rebuild rebuild = {.fold = fold};
  copy_nodes(fold);
  for (uint32_t i = 1; i < fold->graph->strands.count; i++) {
    if (fold->is_kept[i]) {
      add_kept(&rebuild, i);
      continue;
    }
    for (Layer *layer = fold->layers; layer < fold->layers + fold->n_layers; layer++)
      if (layer->marks[i] == MARK_JUNCTION)
        add_junction(&rebuild, layer, i);
  }
  g_free(rebuild.links.at);
  g_free(rebuild.tails.at);
}
