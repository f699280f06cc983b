/* The cores and caches of the machine that this runs on. */
#pragma once

#include "whatif/machine.h"

/* Fills in the name, the cores, the domains and the caches from the files under `root`. Gives one
 * CPU, as an int, for each core that this process may use. */
GArray *parspan_machine_read_topology(ParspanMachine *machine, const char *root);
