/* Describes the machine that this runs on. */
#pragma once

#include "launcher/topology.h"

/* Fills in the curves. */
gboolean parspan_machine_measure(ParspanMachine *machine, const GArray *cpus, GError **error);
