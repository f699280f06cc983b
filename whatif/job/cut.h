/* One rank's graph, reduced to its paths between MPI calls.
 *
 * A point is the start of a strand that waits for another rank, or that joins paths from different
 * points. So every path to a strand passes through that strand's point. An arc is all the paths
 * from one point to the next, or to a send. No cost changes either. */
#pragma once

#include "whatif/scenario.h"

#define PARSPAN_NOWHERE UINT32_MAX

typedef struct {
  uint32_t from;
  uint32_t to; /* PARSPAN_NOWHERE for a send or an arrival that has no match */
} ParspanArc;

/* A job may have tens of millions, so they are small. Sums of them are doubles. */
typedef struct {
  float span_ns;
  float work_ns;
  float blocked_ns; /* what the span grows by when blocked time counts */
} ParspanArcCost;

/* One of the strands that an arc may end with. */
typedef struct {
  uint32_t strand;
  uint32_t arc;
} ParspanArcEnd;

/* Point 0 is the rank's start, and the last is its end. */
typedef struct {
  const ParspanGraph *graph;
  uint32_t n_ports;
  uint32_t *point_of;              /* by strand */
  PARSPAN_VECTOR(uint32_t) firsts; /* by point: its strand */
  PARSPAN_VECTOR(ParspanArc) arcs; /* its own, by `to`; then one for each outgoing port, in order */
  uint32_t n_own_arcs;
  PARSPAN_VECTOR(ParspanArcEnd) ends; /* by strand */
} ParspanCut;

ParspanCut *parspan_cut_new(const ParspanGraph *graph);
void parspan_cut_free(ParspanCut *cut);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanCut, parspan_cut_free)

/* Fills in a cost for each arc. */
void parspan_cut_price(const ParspanCut *cut, const ParspanScenario *scenario,
                       ParspanArcCost *costs);

/* Sees a strand of one of the chosen arcs, whose place in their list is `index`. */
typedef void (*ParspanArcStrandFunc)(void *data, uint32_t index, uint32_t strand, uint64_t ns);

/* `arcs` is a list of uint32_t that lie on one path, in order. The first function gives the strands
 * on their longest paths with their spans, and the second all their strands with their work. */
void parspan_cut_trace(const ParspanCut *cut, const ParspanScenario *scenario, const GArray *arcs,
                       ParspanArcStrandFunc visit, void *data);
void parspan_cut_cover(const ParspanCut *cut, const ParspanScenario *scenario, const GArray *arcs,
                       ParspanArcStrandFunc visit, void *data);
