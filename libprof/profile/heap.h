/* A binary heap of items that know their place in it, so that any can leave. */
#pragma once

#include "profile/vector.h"

typedef struct {
  double key;
  uint32_t place;
} ParspanHeapItem;

typedef PARSPAN_VECTOR(ParspanHeapItem *) ParspanHeap;

static inline void parspan_heap_settle(ParspanHeap *heap, ParspanHeapItem *item, uint32_t i) {
  for (; i > 0 && heap->at[(i - 1) / 2]->key > item->key; i = (i - 1) / 2)
    (heap->at[i] = heap->at[(i - 1) / 2])->place = i;
  for (uint32_t child; (child = 2 * i + 1) < heap->count; i = child) {
    child += child + 1 < heap->count && heap->at[child + 1]->key < heap->at[child]->key;
    if (heap->at[child]->key >= item->key)
      break;
    (heap->at[i] = heap->at[child])->place = i;
  }
  (heap->at[i] = item)->place = i;
}

static inline void parspan_heap_add(ParspanHeap *heap, ParspanHeapItem *item, double key) {
  item->key = key;
  parspan_heap_settle(heap, item, PARSPAN_VECTOR_PUSH(*heap, item));
}

static inline void parspan_heap_remove(ParspanHeap *heap, const ParspanHeapItem *item) {
  ParspanHeapItem *last = heap->at[--heap->count];
  if (last != item)
    parspan_heap_settle(heap, last, item->place);
}
