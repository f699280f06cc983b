/* The stopwatch, and the workloads that need no runtime. */
#include "workloads.h"

#include "record/recorder.h"

#include <dlfcn.h>
#include <pthread.h>

#define EVENTS 500

static __typeof__(pthread_mutex_lock) *lock, *try_lock;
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
  lock = dlsym(scope, "pthread_mutex_lock");
  try_lock = dlsym(scope, "pthread_mutex_trylock");
  unlock = dlsym(scope, "pthread_mutex_unlock");
  return lock && try_lock && unlock;
}

/* A logged hold is tried first. Unlike a lock, a try is atomic in a process with one thread too. */
__attribute__((noinline)) static void take_locks(bool are_counted) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  ParspanThread *thread = parspan_thread;
  for (int i = 0; i < EVENTS / 2; i++) {
    if (thread) {
      parspan_hold_counter.to_count = are_counted;
      thread->holds.round_logged = 0;
    }
    (are_counted ? lock : try_lock)(&mutex);
    unlock(&mutex);
  }
}

static uint64_t time_locks(void) {
  uint64_t start_ns = parspan_stopwatch_start();
  take_locks(false);
  return parspan_stopwatch_ps_each(start_ns, EVENTS);
}

/* For each hold. The site's first are logged, in a batch that is not used. */
static uint64_t time_counted_locks(void) {
  uint64_t start_ns = parspan_stopwatch_start();
  take_locks(true);
  return parspan_stopwatch_ps_each(start_ns, EVENTS / 2);
}

const ParspanWorkload parspan_workload_ticks = {bind_nothing, time_ticks};
const ParspanWorkload parspan_workload_locks = {bind_locks, time_locks};
const ParspanWorkload parspan_workload_counted_locks = {bind_locks, time_counted_locks};
