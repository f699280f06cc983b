/* An index of address ranges that do not overlap, though several may be the same. */
#pragma once

#include <glib.h>
#include <stdint.h>

typedef struct {
  uint64_t start;
  uint64_t end;
  const void *what;
} ParspanExtent;

static inline GArray *parspan_extents_new(void) {
  return g_array_new(FALSE, FALSE, sizeof(ParspanExtent));
}

static inline void parspan_extents_add(GArray *extents, uint64_t start, uint64_t end,
                                       const void *what) {
  g_array_append_vals(extents, &(ParspanExtent){.start = start, .end = end, .what = what}, 1);
}

static inline int parspan_extents_compare(const void *a, const void *b) {
  const ParspanExtent *first = a;
  const ParspanExtent *second = b;
  if (first->start != second->start)
    return first->start < second->start ? -1 : 1;
  return (first->end > second->end) - (first->end < second->end);
}

/* The same ranges stay in the order of their adding. */
static inline void parspan_extents_sort(GArray *extents) {
  g_array_sort(extents, parspan_extents_compare);
}

/* The last that holds the address, or NULL. */
static inline const ParspanExtent *parspan_extents_find(const GArray *extents, uint64_t address) {
  guint low = 0;
  for (guint high = extents->len; low < high;) {
    guint middle = low + (high - low) / 2;
    if (g_array_index(extents, ParspanExtent, middle).start <= address)
      low = middle + 1;
    else
      high = middle;
  }
  const ParspanExtent *extent = low ? &g_array_index(extents, ParspanExtent, low - 1) : NULL;
  return extent && address < extent->end ? extent : NULL;
}
