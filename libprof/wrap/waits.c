/* Waits whose waker we do not follow: condition variables, semaphores and POSIX barriers. The wait
 * is not work, and it tells the report that an edge may be missing from the graph. */
#include "wrap/next.h"
#include "wrap/wrap.h"

#include <semaphore.h>

static ParspanThread *begin_wait(const void *caller, const pthread_mutex_t *mutex) {
  ParspanThread *thread = parspan_thread_for(caller);
  if (thread && mutex)
    parspan_emit_address(thread, PARSPAN_EVENT_UNLOCK, 0, (uintptr_t)mutex);
  if (thread)
    parspan_emit1(thread, PARSPAN_EVENT_OPAQUE_WAIT, parspan_site_at(PARSPAN_SITE_WAIT, caller));
  return thread;
}

static void end_wait(ParspanThread *thread, const void *caller, const pthread_mutex_t *mutex) {
  if (thread)
    parspan_emit(thread, PARSPAN_EVENT_RESUME);
  if (thread && mutex)
    parspan_emit_address(thread, PARSPAN_EVENT_LOCK, parspan_site_at(PARSPAN_SITE_MUTEX, caller),
                         (uintptr_t)mutex);
}

#define WRAP_WAIT(name, version, mutex, parameters, ...)                                           \
  PARSPAN_WRAP(name, parameters, __VA_ARGS__) {                                                    \
    ParspanThread *thread = begin_wait(caller, mutex);                                             \
    int result = PARSPAN_NEXT_VERSION(name, version)(__VA_ARGS__);                                 \
    end_wait(thread, caller, mutex);                                                               \
    return result;                                                                                 \
  }

WRAP_WAIT(pthread_cond_wait, PARSPAN_ARCH_COND_VERSION, mutex,
          (pthread_cond_t * cond, pthread_mutex_t *mutex), cond, mutex)
WRAP_WAIT(pthread_cond_timedwait, PARSPAN_ARCH_COND_VERSION, mutex,
          (pthread_cond_t * cond, pthread_mutex_t *mutex, const struct timespec *until), cond,
          mutex, until)
WRAP_WAIT(pthread_cond_clockwait, NULL, mutex,
          (pthread_cond_t * cond, pthread_mutex_t *mutex, clockid_t clock,
           const struct timespec *until),
          cond, mutex, clock, until)
WRAP_WAIT(pthread_barrier_wait, NULL, NULL, (pthread_barrier_t * barrier), barrier)
WRAP_WAIT(sem_wait, NULL, NULL, (sem_t * semaphore), semaphore)
WRAP_WAIT(sem_timedwait, NULL, NULL, (sem_t * semaphore, const struct timespec *until), semaphore,
          until)
WRAP_WAIT(sem_clockwait, NULL, NULL,
          (sem_t * semaphore, clockid_t clock, const struct timespec *until), semaphore, clock,
          until)
