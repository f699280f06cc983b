#include "wrap/objects.h"

#include <stdatomic.h>
#include <string.h>

#define PROBES 4U

static ParspanObject objects[PARSPAN_HAND_OVER_KEYS];
_Atomic bool parspan_has_objects;

/* The child has a part of its own, whose numbers start again. */
static void forget_objects(void) {
  if (parspan_has_objects)
    memset(objects, 0, sizeof objects);
  parspan_has_objects = false;
}

__attribute__((constructor)) static void follow_forks(void) {
  pthread_atfork(NULL, NULL, forget_objects);
}

static ParspanObject *probe(const void *address, unsigned step) {
  uint64_t hash = (uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15) >> 40;
  return &objects[(hash + step) % PARSPAN_HAND_OVER_KEYS];
}

ParspanObject *parspan_object_search(const void *address) {
  for (unsigned step = 0; step < PROBES; step++) {
    ParspanObject *object = probe(address, step);
    const void *owner = object->address;
    if (!owner || owner == address)
      return owner ? object : NULL;
  }
  return NULL;
}

/* A barrier is spared, since only its creation tells its size. */
static ParspanObject *evict_for(const void *address) {
  unsigned step = 0;
  while (step + 1 < PROBES && probe(address, step)->parties)
    step++;
  ParspanObject *object = probe(address, step);
  object->mutex = NULL;
  object->parties = 0;
  for (size_t i = 0; i < PARSPAN_CONDITIONS_OF_MUTEX; i++)
    object->conditions[i] = NULL;
  object->address = address;
  return object;
}

ParspanObject *parspan_object_claim(const void *address) {
  if (!parspan_has_objects)
    parspan_has_objects = true;
  for (unsigned step = 0; step < PROBES; step++) {
    ParspanObject *object = probe(address, step);
    const void *owner = object->address;
    if ((!owner && atomic_compare_exchange_strong(&object->address, &owner, address)) ||
        owner == address)
      return object;
  }
  return evict_for(address);
}

/* The number is drawn inside the event, where a signal handler cannot log a later one first. */
uint64_t parspan_hand_over(ParspanThread *thread, ParspanObject *object) {
  uint8_t *at = parspan_event_open(thread, PARSPAN_EVENT_HAND_OVER);
  uint64_t number = ++object->begun;
  at = parspan_varint_put(at, (uint64_t)(object - objects));
  parspan_event_commit(thread, parspan_varint_put(at, number));
  return number;
}

void parspan_take_over(ParspanThread *thread, const ParspanObject *object, uint64_t number,
                       ParspanTaking taking) {
  parspan_emit2(thread, PARSPAN_EVENT_TAKE_OVER, (uint64_t)(object - objects),
                parspan_take_over_encode(number, taking));
}
