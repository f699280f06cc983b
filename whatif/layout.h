/* The graph as a scheduler sees it: what follows each strand, and which thread it is tied to. */
#pragma once

#include "whatif/stages.h"

/* A binding's place among its siblings, in the order of their threads. Team slots are sorted by
 * node. */
typedef struct {
  uint32_t node;
  uint32_t position;
  uint32_t siblings;
  uint64_t cost_ns;
  uint64_t spawned_ns; /* the first strands of the tasks that it makes */
  uint64_t parts;
  uint64_t first_part;
  const ParspanKnot *shape; /* of its own parts, or NULL if they are equal */
  uint64_t all_parts;       /* 0 if those of any sibling are not known */
  bool is_outermost;        /* its team has the machine to itself */
} ParspanTeamSlot;

/* A stage that is played. Vertex 0 is the strand before it, then come its own strands, and then its
 * shared nodes. Such a node stands between its pieces and the threads that reach it, since the
 * first thread to get there may take any piece. */
typedef struct {
  ParspanStage stage;
  uint32_t n_vertices;
  uint32_t *first_successor; /* by vertex, and one more */
  uint32_t *successors;
} ParspanNet;

typedef struct {
  const ParspanGraph *graph;
  PARSPAN_VECTOR(ParspanNet) nets;
  PARSPAN_VECTOR(ParspanTeamSlot) team_slots;
  GArray *wide_stages; /* ParspanStage: those too large to play, in order */
  double start_share;  /* of the run's overhead, for each strand that is a start */
  double wide_share;   /* of it, for all the wide stages */
} ParspanLayout;

/* The graph must not be folded: pools have no place in a schedule. */
ParspanLayout *parspan_layout_new(const ParspanGraph *graph, uint32_t most_strands);
void parspan_layout_free(ParspanLayout *layout);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanLayout, parspan_layout_free)

/* NULL if the strand is bound to no thread. */
ParspanTeamSlot *parspan_layout_team_slot_of(const ParspanLayout *layout, uint32_t strand);

/* Whether the runtime has to start this strand: it begins a task or a piece, or follows a team's
 * fork or barrier. */
static inline bool parspan_strand_is_start(const ParspanGraph *graph, uint32_t strand) {
  const ParspanStrand *own = &graph->strands.at[strand];
  return own->node && own->cost_ns && graph->strands.at[own->previous].node != own->node;
}

/* The shared node that any thread could have taken this strand from, or 0. */
uint32_t parspan_strand_find_source(const ParspanGraph *graph, uint32_t strand);
