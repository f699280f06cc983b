/* Loops that only wait for another thread to change memory. */
#pragma once

#include "code/flow.h"

bool parspan_flow_spins(const ParspanFlow *flow, uint32_t node);
