/* The stopwatch, and the workloads that need no runtime. */
#include "workloads.h"

#include "record/recorder.h"

#include <dlfcn.h>
#include <pthread.h>

#define EVENTS 500

static __typeof__(pthread_mutex_trylock) *try_lock;
static __typeof__(pthread_mutex_unlock) *unlock;

static void tick(void) {
  if (parspan_thread)
    parspan_emit(parspan_thread, PARSPAN_EVENT_TICK);
}

/* The first event after a rest is a slow one. */
uint64_t parspan_stopwatch_start(void) {
  tick();
  return parspan_clock_ns(CLOCK_MONOTONIC);
}

uint64_t parspan_stopwatch_ps_each(uint64_t start_ns, uint64_t events) {
  return (parspan_clock_ns(CLOCK_MONOTONIC) - start_ns) * 1000 / events;
}

static bool bind_nothing(void *scope) {
  return true;
}

static uint64_t time_ticks(void) {
  uint64_t start_ns = parspan_stopwatch_start();
  for (int i = 0; i < EVENTS; i++)
    tick();
  return parspan_stopwatch_ps_each(start_ns, EVENTS);
}

static bool bind_locks(void *scope) {
  try_lock = dlsym(scope, "pthread_mutex_trylock");
  unlock = dlsym(scope, "pthread_mutex_unlock");
  return try_lock && unlock;
}

/* Unlike a lock, a try is atomic in a process with one thread too, as it is in any other. */
static uint64_t time_locks(void) {
  pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  uint64_t start_ns = parspan_stopwatch_start();
  for (int i = 0; i < EVENTS / 2; i++)
    if (try_lock(&mutex) == 0)
      unlock(&mutex);
  return parspan_stopwatch_ps_each(start_ns, EVENTS);
}

const ParspanWorkload parspan_workload_ticks = {bind_nothing, time_ticks};
const ParspanWorkload parspan_workload_locks = {bind_locks, time_locks};
