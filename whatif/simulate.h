/* Plays a scenario under a work-stealing scheduler. */
#pragma once

#include "whatif/layout.h"
#include "whatif/scenario.h"

/* How much longer the layout's played stages take than their work over the cores: a core's mean
 * time idle, waiting for locks, or starting strands. `overhead_ns` is for all the starts in the
 * graph. */
double parspan_simulate_loss_ns(const ParspanLayout *layout, const ParspanScenario *scenario,
                                double overhead_ns, uint32_t cores);
