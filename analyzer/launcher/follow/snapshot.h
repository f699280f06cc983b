/* Writes a folded graph as a part that stands alone. */
#pragma once

#include "profile/graph.h"

typedef struct {
  const ParspanPart *part;
  const GByteArray *facts; /* its records, less those about single threads */
  ParspanChunkHeader clocks;
  const ParspanGraph *graph;
  ParspanTotals totals;
  int stop_errno;
} ParspanFoldedPart;

/* Replaces the part's snapshot at once, or not at all. Returns 0 or an errno value. */
int parspan_snapshot_write(const ParspanFoldedPart *folded, uint64_t *size);
