/* The evaluator's forward pass: when each strand would end on unlimited cores, and what each
 * instance of a site comes to. */
#pragma once

#include "profile/evaluate.h"

/* A node whose totals are needed: a site's instance that lies in no other of the same site, or a
 * member's part of a shared one. The heads above a node show every site that is above it. */
typedef struct {
  uint32_t parent; /* a head */
  uint32_t node;
  uint32_t first; /* the strands that start earliest and end latest in it; 0 if it has none */
  uint32_t last;
  uint64_t work_ns; /* with its descendants */
  uint64_t start_ns;
  uint64_t finish_ns;
} ParspanHead;

typedef struct {
  const ParspanGraph *graph;
  ParspanSiteCost *sites; /* without their critical time */
  PARSPAN_VECTOR(ParspanHead) heads;
  uint32_t *head_of; /* by node: the nearest at or above it */
  /* By strand. The upper halves take no memory until a path is longer than four seconds. */
  uint32_t *finish_low;
  uint32_t *finish_high;
  bool has_high;
  uint32_t last_to_finish;
} ParspanTiming;

/* Unless `with_all_heads`, an instance that is one strand is summed without one, and `head_of` is
 * of no use afterwards. */
ParspanTiming *parspan_timing_new(const ParspanGraph *graph, ParspanCostFunc costs, void *data,
                                  bool with_all_heads);
void parspan_timing_free(ParspanTiming *timing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanTiming, parspan_timing_free)

static inline uint64_t parspan_timing_finish_ns(const ParspanTiming *timing, uint32_t strand) {
  return timing->finish_low[strand] |
         (G_UNLIKELY(timing->has_high) ? (uint64_t)timing->finish_high[strand] << 32 : 0);
}

static inline uint64_t parspan_head_span_ns(const ParspanHead *head) {
  return head->finish_ns > head->start_ns ? head->finish_ns - head->start_ns : 0;
}

/* The strand that ends last of those before this one. `*edge` starts as the number of edges, and
 * strands must be asked about from the end backwards. */
static inline uint32_t parspan_timing_before(const ParspanTiming *timing, uint32_t strand,
                                             uint32_t *edge) {
  const ParspanGraph *graph = timing->graph;
  uint32_t before = graph->strands.at[strand].previous;
  for (; *edge > 0 && graph->edges.at[*edge - 1].to >= strand; --*edge) {
    const ParspanEdge *into = &graph->edges.at[*edge - 1];
    if (into->to == strand &&
        parspan_timing_finish_ns(timing, into->from) > parspan_timing_finish_ns(timing, before))
      before = into->from;
  }
  return before;
}
