#include "wrap/mpi/probes.h"

#include <stdlib.h>

/* Probes can find only the first of a channel's waiting messages. */
typedef struct {
  ParspanMpiItem item;
  const ParspanThread *finder;
  uint32_t posted;
} Probed;

unsigned parspan_mpi_n_probed;

static ParspanMpiTable table;

static Probed *log_new(ParspanMpiCall *call, uint64_t channel, uint32_t posted) {
  Probed *probed = malloc(sizeof *probed);
  if (!probed) {
    parspan_mpi_mark(call);
    return NULL;
  }
  *probed = (Probed){.finder = call->thread, .posted = posted};
  __atomic_add_fetch(&parspan_mpi_n_probed, 1, __ATOMIC_RELAXED);
  parspan_mpi_emit(call, PARSPAN_EVENT_RECEIVED, channel, posted);
  return probed;
}

static void drop(Probed *probed) {
  __atomic_sub_fetch(&parspan_mpi_n_probed, 1, __ATOMIC_RELAXED);
  free(probed);
}

/* Two threads that probe at once may both have logged the message. */
static void keep(ParspanMpiCall *call, uint64_t channel, Probed *probed) {
  Probed *other = probed ? parspan_mpi_table_put(&table, channel, &probed->item) : NULL;
  if (other) {
    drop(other);
    parspan_mpi_mark(call);
  }
}

/* Another thread than the finder would have no edge from the sender. */
static Probed *take(ParspanMpiCall *call, uint64_t channel) {
  Probed *probed = parspan_mpi_table_take(&table, channel);
  if (probed && probed->finder != call->thread)
    parspan_mpi_mark(call);
  return probed;
}

void parspan_mpi_probe_log(ParspanMpiCall *call, uint64_t channel, uint32_t posted) {
  Probed *probed = take(call, channel);
  keep(call, channel, probed ? probed : log_new(call, channel, posted));
}

/* A receive that was posted before the probe has an earlier message. */
bool parspan_mpi_probe_claim(ParspanMpiCall *call, uint64_t channel, uint32_t posted) {
  Probed *probed = take(call, channel);
  bool is_claimed = probed && (int32_t)(posted - probed->posted) > 0;
  if (is_claimed)
    drop(probed);
  else
    keep(call, channel, probed);
  return is_claimed;
}
