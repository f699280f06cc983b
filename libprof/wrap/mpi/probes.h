/* A rank learns of a message when a probe finds it, so the probe is logged as its receipt. The
 * receive that takes the message later must then log nothing. */
#pragma once

#include "wrap/mpi/call.h"

extern unsigned parspan_mpi_n_probed;

static inline bool parspan_mpi_has_probed(void) {
  return __atomic_load_n(&parspan_mpi_n_probed, __ATOMIC_RELAXED);
}

/* `posted` counts the receives before the probe. Logs nothing if the message was found before. */
void parspan_mpi_probe_log(ParspanMpiCall *call, uint64_t channel, uint32_t posted);
/* Returns whether a probe has logged this receive's message. */
bool parspan_mpi_probe_claim(ParspanMpiCall *call, uint64_t channel, uint32_t posted);
