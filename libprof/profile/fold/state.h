/* What a fold holds while it works. */
#pragma once

#include "profile/fold/fold.h"
#include "profile/mixes.h"
#include "profile/timing.h"

typedef enum {
  MARK_NONE,
  MARK_ON_CHAIN,
  MARK_USED,     /* and one strand follows it there */
  MARK_JUNCTION, /* chains part or meet at it */
} Mark;

/* The chains under one measure of length. */
typedef struct {
  ParspanTiming *timing;
  uint32_t *before; /* by strand. Once a kept one or a junction is rebuilt, its new number. */
  uint8_t *marks;
} Layer;

enum {
  PLAIN,
  BLOCKING,
  N_LAYERS
};

typedef struct {
  uint32_t strand; /* in the new graph, as `note` is */
  uint32_t note;
  uint64_t strands;
  uint32_t link; /* its latest in the chain that is being summed */
} Pool;

/* A summary node of the new graph. */
typedef struct {
  uint32_t pools[PARSPAN_N_LENGTHS]; /* for context 0 */
  uint32_t last_child;
} Summary;

struct ParspanFold {
  ParspanGraph *graph;
  ParspanGraph *next;
  ParspanSkeleton *skeleton; /* of the old graph */
  bool blocking_is_work;
  uint32_t open_serial[2];
  Layer layers[N_LAYERS];
  int n_layers;
  bool *is_kept;
  bool *is_node_kept;
  PARSPAN_VECTOR(ParspanEdge) onward; /* edges by which an onward path meets another chain */
  uint32_t *new_nodes;

  uint32_t *summary_of; /* by old node; 0 until it is asked for */
  uint32_t first_summary;
  uint32_t open_summary;
  PARSPAN_VECTOR(Summary) summaries;
  PARSPAN_VECTOR(Pool) pools; /* from 1 */
  GHashTable *children;       /* summary nodes, by parent, site and kind */
  GHashTable *context_pools;
};

static inline bool is_stop(const ParspanFold *fold, const Layer *layer, uint32_t strand) {
  return fold->is_kept[strand] || layer->marks[strand] == MARK_JUNCTION;
}

/* fold.c: a strand's span, and the blocked time that adds to it, or under the wall clock is in it.
 */
uint64_t parspan_fold_span_ns(const ParspanStrand *strand, const ParspanNote *note);
uint64_t parspan_fold_blocked_ns(const ParspanFold *fold, const ParspanStrand *strand,
                                 const ParspanNote *note);

/* choose.c: decides what is kept, and marks the chains. */
void parspan_fold_choose(ParspanFold *fold, uint32_t n_long);

/* pools.c. These may add a node and a strand to the new graph. */
uint32_t parspan_fold_summary_of(ParspanFold *fold, uint32_t node);
uint32_t parspan_fold_pool_of(ParspanFold *fold, uint32_t strand);
/* The new strand that has the work of one that has been rebuilt or folded. */
uint32_t parspan_fold_strand_or_pool(ParspanFold *fold, uint32_t strand);
void parspan_fold_fill_pools(ParspanFold *fold);

/* rebuild.c */
void parspan_fold_rebuild(ParspanFold *fold);
/* carry.c: takes the holds, hits, counts and bindings over, once the strands have been rebuilt. */
void parspan_fold_carry(ParspanFold *fold);
