/* The graph as a scheduler sees it: what follows each strand, and which thread it is tied to. */
#pragma once

#include "profile/graph.h"

/* A binding's place among its siblings, in the order of their threads. */
typedef struct {
  uint32_t position;
  uint32_t siblings;
  uint64_t first_part;
  uint64_t all_parts; /* 0 if those of any sibling are not known */
  bool is_outermost;  /* its team has the machine to itself */
} ParspanSeat;

/* The vertices are the strands, and after them the nodes. A shared node stands between its pieces
 * and the threads that reach it, since the first thread to get there may take any piece. */
typedef struct {
  const ParspanGraph *graph;
  uint32_t n_vertices;
  uint32_t *first_successor; /* by vertex, and one more */
  uint32_t *successors;
  ParspanSeat *seats; /* by binding */
  double start_ns;    /* the run's overhead, shared among the strands that are starts */
} ParspanLayout;

/* NULL for a folded graph, whose pools have no place in a schedule. */
ParspanLayout *parspan_layout_new(const ParspanGraph *graph);
void parspan_layout_free(ParspanLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanLayout, parspan_layout_free)

/* Whether the runtime has to start this strand: it begins a task or a piece, or follows a team's
 * fork or barrier. */
static inline bool parspan_strand_is_start(const ParspanGraph *graph, uint32_t strand) {
  const ParspanStrand *own = &graph->strands.at[strand];
  return own->node && own->cost_ns && graph->strands.at[own->previous].node != own->node;
}

/* The shared node that any thread could have taken this strand from, or 0. */
uint32_t parspan_strand_find_source(const ParspanGraph *graph, uint32_t strand);
