/* A folded graph as records, in a part that has no events. */
#pragma once

#include "profile/graph.h"
#include "profile/sites.h"

/* Appends the graph's records, with `totals` in place of its own. */
void parspan_graph_store(const ParspanGraph *graph, const ParspanTotals *totals,
                         GByteArray *records);
/* Checks everything that an analysis relies on. */
ParspanGraph *parspan_graph_load(const ParspanPart *part, const ParspanSites *sites,
                                 GError **error);
