/* How much parallelism there is at each moment of the critical path. */
#pragma once

#include "whatif/stages.h"
#include "whatif/trial.h"

/* Fills in, for `count` equal stretches of the span, the mean number of cores that would be busy on
 * a machine with no end of them, and the site that has most of the path there. The graph must not
 * be folded. */
void parspan_breadth_measure(const ParspanTrial *trial, uint32_t count, double *parallelism,
                             uint32_t *sites);

/* A stretch of the span, and the work that could run in it. */
typedef struct {
  double span_ns;
  double work_ns;
} ParspanLevel;

/* These stages, coarsened into a list of ParspanLevel. Blocked time counts towards their span. */
GArray *parspan_breadth_of_stages(const ParspanTrial *trial, const GArray *stages);
/* A core's mean idle time, if the levels run in turn and each shares out its work evenly. */
double parspan_breadth_idle_ns(const GArray *levels, uint32_t cores);
