/* Describes the machine that this runs on. */
#pragma once

#include "whatif/machine.h"

/* topology.c: fills in the name, the cores, the domains and the caches from the files under `root`.
 * Gives one CPU, as an int, for each core that this process may use. */
GArray *parspan_machine_read_topology(ParspanMachine *machine, const char *root);
/* measure.c: fills in the curves. */
gboolean parspan_machine_measure(ParspanMachine *machine, const GArray *cpus, GError **error);
