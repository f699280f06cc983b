/* How long a scenario takes on some number of cores. */
#pragma once

#include "whatif/layout.h"
#include "whatif/scenario.h"

#define PARSPAN_MAX_CORES 4096U

/* Plays the graph under a work-stealing scheduler, and gives the time. */
uint64_t parspan_simulate(const ParspanLayout *layout, const ParspanScenario *scenario,
                          uint32_t cores);

/* bounds.c: the span when every start also pays for moving to another core. Blocking counts. */
uint64_t parspan_burdened_span_ns(const ParspanLayout *layout, const ParspanScenario *scenario);
/* Cilkview's estimate of the longest that a work-stealing scheduler takes. */
double parspan_burdened_time_ns(double one_core_ns, double burdened_span_ns, double cores);
/* The longest that a scheduler takes if it never leaves a core idle while there is work. */
double parspan_greedy_time_ns(double one_core_ns, double span_ns, double cores);
