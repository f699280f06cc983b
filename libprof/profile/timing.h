/* The evaluator's forward pass: when each strand would end on unlimited cores, and what each
 * instance of a site comes to. */
#pragma once

#include "profile/evaluate.h"

/* What a head comes to. */
typedef struct {
  uint32_t first; /* the strands that start earliest and end latest in it; 0 if it has none */
  uint32_t last;
  uint64_t work_ns; /* with its descendants */
  uint64_t start_ns;
  uint64_t finish_ns;
} ParspanHeadTiming;

typedef struct {
  const ParspanGraph *graph;
  ParspanSiteCost *sites; /* without their critical time */
  ParspanHeadTiming *heads;
  /* By strand if it keeps all, else by rank among the carried strands. The upper halves take no
   * memory until a path is longer than four seconds. */
  uint32_t *finish_low;
  uint32_t *finish_high;
  bool has_high;
  uint64_t *leads; /* a bit by edge: it ends the wait of its strand, unless a later edge does */
  uint32_t last_to_finish;
} ParspanTiming;

/* Sees each block of strands once it is timed, in order. */
typedef void (*ParspanTimedFunc)(void *data, uint32_t first, uint32_t count,
                                 const uint64_t *work_ns, const uint64_t *span_ns,
                                 const uint64_t *finish_ns);

/* The same pass without the totals by site. Both functions get `data`. */
void parspan_timing_walk(const ParspanSkeleton *skeleton, ParspanCostFunc costs,
                         ParspanTimedFunc timed, void *data);

ParspanTiming *parspan_timing_new(const ParspanSkeleton *skeleton, ParspanCostFunc costs,
                                  void *data, bool keeps_all);
void parspan_timing_free(ParspanTiming *timing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanTiming, parspan_timing_free)

/* `place` is a strand only if the timing was made with `keeps_all`. */
static inline uint64_t parspan_timing_finish_ns(const ParspanTiming *timing, uint32_t place) {
  return timing->finish_low[place] |
         (G_UNLIKELY(timing->has_high) ? (uint64_t)timing->finish_high[place] << 32 : 0);
}

static inline uint64_t parspan_head_span_ns(const ParspanHeadTiming *head) {
  return head->finish_ns > head->start_ns ? head->finish_ns - head->start_ns : 0;
}

/* The strand that ends last of those before this one. `*edge` starts as the number of edges, and
 * strands must be asked about from the end backwards. */
static inline uint32_t parspan_timing_before(const ParspanTiming *timing, uint32_t strand,
                                             uint32_t *edge) {
  const ParspanGraph *graph = timing->graph;
  for (; *edge > 0 && graph->edges.at[*edge - 1].to >= strand; --*edge) {
    uint32_t into = *edge - 1;
    if (graph->edges.at[into].to == strand && timing->leads[into / 64] >> into % 64 & 1)
      return graph->edges.at[into].from;
  }
  return graph->strands.at[strand].previous;
}
