/* The recorder's side of the launcher's ring. All but opening it is async-signal-safe. */
#pragma once

#include "format/ring.h"

#include <stdbool.h>

/* NULL if there is no such ring, or it is closed. */
ParspanRing *parspan_ring_open(const char *path);
bool parspan_ring_is_closed(const ParspanRing *ring);
/* A slot that has its kind, the process and the time. NULL if the ring is full. */
ParspanSlot *parspan_ring_take(ParspanRing *ring, ParspanSlotKind kind, int pid);
void parspan_ring_post(ParspanRing *ring, const ParspanSlot *slot);
/* A short process may be gone before the launcher can look at its mappings. */
void parspan_slot_fill_with_maps(ParspanSlot *slot);
