#include "profile/map.h"

#include <glib.h>

#define FIRST_SLOTS 256U

static void grow(ParspanMap *map) {
  g_autofree ParspanSlot *old = map->slots;
  size_t n_old = map->n_slots;
  map->n_slots = MAX(2 * n_old, FIRST_SLOTS);
  map->slots = g_new0(ParspanSlot, map->n_slots);
  for (size_t i = 0; i < n_old; i++)
    if (old[i].value)
      *parspan_map_find_slot(map, old[i].key) = old[i];
}

void *parspan_map_put(ParspanMap *map, uint64_t key, void *value) {
  if (2 * map->count >= map->n_slots)
    grow(map);
  ParspanSlot *slot = parspan_map_find_slot(map, key);
  void *old = slot->value;
  map->count += !old;
  *slot = (ParspanSlot){key, value};
  return old;
}

/* Each later entry that a search could no longer reach moves back into the gap. */
void *parspan_map_take(ParspanMap *map, uint64_t key) {
  ParspanSlot *slot = map->slots ? parspan_map_find_slot(map, key) : NULL;
  if (!slot || !slot->value)
    return NULL;
  void *value = slot->value;
  size_t mask = map->n_slots - 1;
  size_t gap = (size_t)(slot - map->slots);
  for (size_t i = (gap + 1) & mask; map->slots[i].value; i = (i + 1) & mask) {
    if (((i - parspan_map_home(map, map->slots[i].key)) & mask) >= ((i - gap) & mask)) {
      map->slots[gap] = map->slots[i];
      gap = i;
    }
  }
  map->slots[gap].value = NULL;
  map->count--;
  return value;
}
