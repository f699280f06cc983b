/* Which sites recurse into one another. */
#pragma once

#include "profile/graph.h"

/* A new array, by site: the lowest of the sites that it has instances both inside and around, or
 * itself. A chain of the tree that leaves such a cycle never comes back to it. */
uint32_t *parspan_cycles_find(const ParspanGraph *graph);
