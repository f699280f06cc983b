/* Detached tasks. An event's handle is an address, which libgomp uses again once the task's body
 * has ended and the event is fulfilled. We hear of both before libgomp does, so the first of the
 * two files a new key under the handle, and the second takes it out. */
#include "tasks.h"

#include <stdlib.h>

#define BUCKETS 4093

typedef struct Pending {
  uint64_t event;
  uint64_t key;
  struct Pending *next;
} Pending;

typedef struct {
  ParspanSpinLock lock;
  Pending *first;
} Bucket;

static Bucket buckets[BUCKETS];
static uint64_t last_key;

static uint64_t take_or_file(Bucket *bucket, uint64_t event) {
  Pending **link = &bucket->first;
  while (*link && (*link)->event != event)
    link = &(*link)->next;
  Pending *pending = *link;
  /* No task's ID is a multiple of the step. */
  uint64_t key =
      pending ? pending->key : __atomic_add_fetch(&last_key, PARSPAN_ID_STEP, __ATOMIC_RELAXED);
  if (pending) {
    *link = pending->next;
    free(pending);
  } else if ((*link = malloc(sizeof **link))) {
    **link = (Pending){.event = event, .key = key};
  }
  return key;
}

uint64_t parspan_gnu_event_key(uint64_t event) {
  PARSPAN_VISIT();
  Bucket *bucket = &buckets[event % BUCKETS];
  parspan_spin_lock(&bucket->lock);
  uint64_t key = take_or_file(bucket, event);
  parspan_spin_unlock(&bucket->lock);
  return key;
}

/* Any thread may fulfil an event, even one that the runtime has never seen. Calls to libomp's
 * version pass us by. */
#define WRAP_FULFIL(name)                                                                          \
  PARSPAN_EXPORT void parspan_wrap_##name(uintptr_t event) {                                       \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    ParspanThread *thread = parspan_gnu_recorder(runtime);                                         \
    if (thread)                                                                                    \
      parspan_emit1(thread, PARSPAN_EVENT_FULFIL, parspan_gnu_event_key(event));                   \
    ((void (*)(uintptr_t))PARSPAN_REAL_ADDRESS(name, runtime))(event);                             \
  }                                                                                                \
  __asm__(".symver parspan_wrap_" #name ", " #name "@@OMP_5.0.1");

WRAP_FULFIL(omp_fulfill_event)
WRAP_FULFIL(omp_fulfill_event_)
