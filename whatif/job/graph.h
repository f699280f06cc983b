/* The ranks' cuts, joined by their messages and collectives. Matching needs no clock: it goes by
 * the order in which each rank made its calls. */
#pragma once

#include "whatif/job/cut.h"
#include "whatif/job/slowness.h"

/* One side of a message, until all ranks have been added. */
typedef struct {
  uint32_t peer;
  uint32_t label;
  uint32_t place; /* a send's arc, or a receive's point */
} ParspanLetter;

/* A process of the job. Its points and its arcs are consecutive, and numbered as in its cut. */
typedef struct {
  uint32_t rank;
  char *path; /* of its part */
  ParspanPhase phase;
  uint32_t first_point;
  uint32_t n_points;
  uint32_t first_arc;
  uint32_t n_own_arcs;
  uint32_t n_arcs;
  ParspanSlowness slowness; /* as recorded */
  GArray *sends;            /* ParspanLetter, by channel and then in order */
  GArray *receives;
} ParspanMember;

/* A collective. Its point follows its arrivals. */
typedef struct {
  uint32_t arrivals;
  uint32_t needed;
  uint32_t departures;
} ParspanHub;

typedef struct {
  PARSPAN_VECTOR(ParspanMember) members;
  PARSPAN_VECTOR(ParspanArc) arcs; /* the members', and then those from hubs, which cost nothing */
  PARSPAN_VECTOR(ParspanArcCost) costs;  /* of the members' arcs, as recorded */
  PARSPAN_VECTOR(ParspanArc) departures; /* those, until it is finished */
  PARSPAN_VECTOR(ParspanHub) hubs;       /* their points come after the members' */
  GHashTable *hub_numbers;
  uint32_t n_member_points;
  uint32_t n_member_arcs;
  PARSPAN_VECTOR(uint32_t) order; /* of the matched arcs: all into a point before any out of it */
  uint64_t n_strands;             /* of all the members */
  uint64_t n_messages;            /* that are matched */
  uint64_t n_unmatched;           /* sends, receives and collectives */
  GPtrArray *unpriced;            /* see outcome.h */
} ParspanJobGraph;

ParspanJobGraph *parspan_job_graph_new(void);
void parspan_job_graph_free(ParspanJobGraph *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanJobGraph, parspan_job_graph_free)

/* Returns false if the job has no room for it. */
bool parspan_job_graph_add(ParspanJobGraph *job, const ParspanOutcome *recorded);
/* Matches the messages. Whatever was added, the graph has no cycle afterwards. */
void parspan_job_graph_finish(ParspanJobGraph *job);

/* `arc` is one of the members'. */
uint32_t parspan_job_graph_member_of(const ParspanJobGraph *job, uint32_t arc);

/* A member's graph, for as long as it is needed again. */
typedef struct {
  const ParspanRun *run;
  ParspanCut *cut;   /* NULL if the part is no longer as it was */
  ParspanRun *owned; /* `run`, if it had to be read */
} ParspanMemberView;

/* `at_hand` is used if it is that member's. */
ParspanMemberView parspan_member_view(const ParspanMember *member, const ParspanRun *at_hand);
void parspan_member_view_clear(ParspanMemberView *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParspanMemberView, parspan_member_view_clear)
