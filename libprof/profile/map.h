/* Pointers by 64-bit keys, for what comes and goes with every task. GHashTable would take a fifth
 * of an analysis. All zero, it is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint64_t key;
  void *value; /* NULL in a free slot */
} ParspanSlot;

typedef struct {
  ParspanSlot *slots; /* at most half are in use; g_free() frees them */
  size_t n_slots;     /* a power of two */
  size_t count;
} ParspanMap;

static inline size_t parspan_map_home(const ParspanMap *map, uint64_t key) {
  return (size_t)(key * UINT64_C(0x9e3779b97f4a7c15) >> 32) & (map->n_slots - 1);
}

/* The key's slot, or the free one where it belongs. The map must have slots. */
static inline ParspanSlot *parspan_map_find_slot(const ParspanMap *map, uint64_t key) {
  size_t i = parspan_map_home(map, key);
  while (map->slots[i].value && map->slots[i].key != key)
    i = (i + 1) & (map->n_slots - 1);
  return &map->slots[i];
}

static inline void *parspan_map_get(const ParspanMap *map, uint64_t key) {
  return map->slots ? parspan_map_find_slot(map, key)->value : NULL;
}

/* Each returns what the key had, or NULL. `value` is not NULL. */
void *parspan_map_put(ParspanMap *map, uint64_t key, void *value);
void *parspan_map_take(ParspanMap *map, uint64_t key);
