/* The objects that the program's threads meet at, and the events for a hand-over through one.
 *
 * Numbers order the hand-overs, since the cores' clocks need not agree. They are kept in a table
 * with no lock, where only threads that share an object share a line. In a full table a new object
 * takes an old one's place and goes on with its numbers, which can add edges but no cycle. */
#pragma once

#include "format/hand-overs.h"
#include "record/recorder.h"

#define PARSPAN_CONDITIONS_OF_MUTEX 3

typedef struct ParspanObject {
  const void *_Atomic address;
  _Atomic uint64_t begun; /* hand-overs that have a number */
  _Atomic uint64_t ended; /* and whose call has returned */

  struct ParspanObject *_Atomic mutex; /* of a condition variable */
  struct ParspanObject *_Atomic conditions[PARSPAN_CONDITIONS_OF_MUTEX];

  _Atomic uint32_t sleepers; /* at a futex */
  _Atomic uint32_t misses;   /* its wake-ups that found none */

  _Atomic uint32_t parties; /* of a barrier; 0 if they are not all this process's */
  _Atomic uint32_t offset;  /* `begun` modulo `parties`, between two rounds */
} __attribute__((aligned(64))) ParspanObject;

extern _Atomic bool parspan_has_objects __attribute__((visibility("hidden")));
ParspanObject *parspan_object_search(const void *address);

/* NULL if it has none. */
static inline ParspanObject *parspan_object_find(const void *address) {
  return parspan_has_objects ? parspan_object_search(address) : NULL;
}

ParspanObject *parspan_object_claim(const void *address);

/* Call before the step that lets another thread go on, and count it as `ended` after. Returns the
 * hand-over's number. */
uint64_t parspan_hand_over(ParspanThread *thread, ParspanObject *object);
void parspan_take_over(ParspanThread *thread, const ParspanObject *object, uint64_t number,
                       ParspanTaking taking);

static inline void parspan_begin_wait(ParspanThread *thread, const void *caller) {
  parspan_emit1(thread, PARSPAN_EVENT_OPAQUE_WAIT, parspan_site_at(PARSPAN_SITE_WAIT, caller));
}

static inline void parspan_end_wait(ParspanThread *thread, const ParspanObject *object,
                                    uint64_t number, bool is_explained) {
  parspan_take_over(thread, object, number,
                    is_explained ? PARSPAN_TAKEN_AFTER_WAIT : PARSPAN_TAKEN_UNEXPLAINED);
}
