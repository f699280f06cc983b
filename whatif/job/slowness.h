/* How slowly one rank runs its parallel work, in a form that outlives its graph. */
#pragma once

#include "whatif/outcome.h"

/* The powers of two up to PARSPAN_MAX_CORES, and then unlimited cores. */
#define PARSPAN_SLOWNESS_POINTS 14

/* The time that the rank takes beyond its span, over the work that is not on its span. That is
 * 1 / cores at best, and about 1 if a lock lets one thread run at a time. */
typedef struct {
  float on[PARSPAN_SLOWNESS_POINTS];
} ParspanSlowness;

/* From its locks and its demands on the default machine, without a simulation. */
ParspanSlowness parspan_slowness_estimate(const ParspanOutcome *outcome);
/* 0 cores are unlimited. */
double parspan_slowness_on(const ParspanSlowness *slowness, uint32_t cores);
/* The same figure, for an outcome that takes this long. */
double parspan_slowness_from(const ParspanOutcome *outcome, uint64_t own_ns, uint32_t cores);
