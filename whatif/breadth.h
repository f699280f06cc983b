/* How much parallelism there is at each moment of the critical path. */
#pragma once

#include "whatif/trial.h"

/* Fills in, for `count` equal stretches of the span, the mean number of cores that would be busy on
 * a machine with no end of them, and the site that has most of the path there. The graph must not
 * be folded. */
void parspan_breadth_measure(const ParspanTrial *trial, uint32_t count, double *parallelism,
                             uint32_t *sites);
