/* What a mutex's wrappers tell the condition variables that go with it. */
#pragma once

#include "wrap/objects.h"

typedef struct {
  const void *address;
  const ParspanObject *signalled; /* since the thread took it */
} ParspanLastMutex;

extern PARSPAN_THREAD_LOCAL ParspanLastMutex parspan_last_mutex;

void parspan_conditions_follow(ParspanThread *thread, const ParspanObject *mutex);
void parspan_conditions_give(ParspanThread *thread, const ParspanObject *mutex);

/* Once the hold is logged or counted. Returns whether the mutex has condition variables. */
static inline bool parspan_conditions_enter(ParspanThread *thread, const void *address) {
  parspan_last_mutex = (ParspanLastMutex){address};
  const ParspanObject *mutex = parspan_object_find(address);
  if (mutex)
    parspan_conditions_follow(thread, mutex);
  return mutex;
}

/* Once the hold has ended, while the mutex is still held. */
static inline void parspan_conditions_leave(ParspanThread *thread, const void *address) {
  const ParspanObject *mutex = parspan_object_find(address);
  if (mutex)
    parspan_conditions_give(thread, mutex);
}
