/* Where each strand stands in the tree, in terms that another run of the same build shares. */
#pragma once

#include "profile/graph.h"
#include "profile/sites.h"

/* A key for each strand. Strands whose order is the schedule's, such as the chunks of a dynamic
 * loop, share one. Where two runs' trees differ in shape, their keys differ from there down. */
uint64_t *parspan_places_find(const ParspanGraph *graph, const ParspanSites *sites);
