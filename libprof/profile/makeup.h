/* What samples, or their absence, show of each site's own time as a whole. */
#pragma once

#include "profile/graph.h"
#include "profile/origins.h"

/* Each is a share of that time. */
typedef struct {
  float clauses;   /* on a directive's own line: private copies are set up and merged there */
  float locked;    /* elsewhere, under a lock */
  float unmapping; /* serial code that a sampler missed because it does not see the kernel */
} ParspanMakeup;

/* One for each site. They are freed with g_free(). */
ParspanMakeup *parspan_makeups_new(const ParspanPart *part, const ParspanGraph *graph,
                                   const ParspanSites *sites, const ParspanOrigins *origins);
/* The share of the run's page faults that were of memory which it had given back. */
double parspan_part_churn(const ParspanPart *part);
