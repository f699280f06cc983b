/* Makes a graph small, and leaves what the recorded costs give unchanged: work, span, the path with
 * blocking, and each site's and region's share of them.
 *
 * Some strands are kept. The work of the others goes into pools, one for each chain of sites,
 * context and class of length, which have no span. The longest paths into the kept strands, and
 * onward from them, become chains of links, one for each pool on the way, which have no work. */
#pragma once

#include "profile/graph.h"

typedef struct ParspanFold ParspanFold;

/* `open_serial` is two nodes, or zeros: the main thread's, which has no site of its own yet, and
 * the one that earlier folds made for it. The graph's notes must be sorted. */
ParspanFold *parspan_fold_new(ParspanGraph *graph, bool blocking_is_work,
                              const uint32_t open_serial[2]);
void parspan_fold_free(ParspanFold *fold);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanFold, parspan_fold_free)

/* When a strand ends, without or with blocking. */
uint64_t parspan_fold_finish_ns(const ParspanFold *fold, uint32_t strand, bool with_blocking);
void parspan_fold_keep_strand(ParspanFold *fold, uint32_t strand);
void parspan_fold_keep_node(ParspanFold *fold, uint32_t node);

/* Also keeps the `n_long` longest strands, and changes the graph. */
void parspan_fold_apply(ParspanFold *fold, uint32_t n_long);
/* After that, the new numbers. A strand that was not kept may still end a chain; otherwise it is 0.
 */
uint32_t parspan_fold_find_strand(const ParspanFold *fold, uint32_t strand);
uint32_t parspan_fold_find_node(const ParspanFold *fold, uint32_t node);
uint32_t parspan_fold_open_summary(const ParspanFold *fold);

/* Links have span without work, so a damaged graph can have more span than all its work. */
bool parspan_graph_span_is_possible(const ParspanGraph *graph);

/* For a graph that nothing refers to. */
void parspan_graph_fold(ParspanGraph *graph, bool blocking_is_work, uint32_t n_long);
