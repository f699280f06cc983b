/* C11's threads. Inside the C library they bypass the POSIX functions, so they are sent there.
 * glibc's types are the POSIX ones under other names. */
#include "wrap/next.h"
#include "wrap/wrap.h"

#include <stdlib.h>
#include <threads.h>

static int to_c11(int error) {
  switch (error) {
  case 0:
    return thrd_success;
  case EBUSY:
    return thrd_busy;
  case ENOMEM:
    return thrd_nomem;
  case ETIMEDOUT:
    return thrd_timedout;
  default:
    return thrd_error;
  }
}

typedef struct {
  thrd_start_t routine;
  void *argument;
} Start;

static void *run_routine(void *data) {
  Start start = *(Start *)data;
  free(data);
  return (void *)(intptr_t)start.routine(start.argument);
}

PARSPAN_EXPORT int thrd_create(thrd_t *created, thrd_start_t routine, void *argument) {
  Start *start = malloc(sizeof *start);
  if (!start)
    return thrd_nomem;
  *start = (Start){routine, argument};
  int error = parspan_pthread_create(PARSPAN_CALLER(), created, NULL, run_routine, start);
  if (error)
    free(start);
  return to_c11(error);
}

PARSPAN_EXPORT int thrd_join(thrd_t joined, int *result) {
  void *value;
  int error = pthread_join(joined, &value);
  if (!error && result)
    *result = (int)(intptr_t)value;
  return to_c11(error);
}

PARSPAN_EXPORT int mtx_lock(mtx_t *mutex) {
  return to_c11(parspan_pthread_mutex_lock(PARSPAN_CALLER(), (pthread_mutex_t *)mutex));
}

PARSPAN_EXPORT int mtx_timedlock(mtx_t *mutex, const struct timespec *until) {
  return to_c11(parspan_pthread_mutex_timedlock(PARSPAN_CALLER(), (pthread_mutex_t *)mutex, until));
}

PARSPAN_EXPORT int mtx_trylock(mtx_t *mutex) {
  return to_c11(parspan_pthread_mutex_trylock(PARSPAN_CALLER(), (pthread_mutex_t *)mutex));
}

PARSPAN_EXPORT int mtx_unlock(mtx_t *mutex) {
  return to_c11(pthread_mutex_unlock((pthread_mutex_t *)mutex));
}

PARSPAN_EXPORT int cnd_signal(cnd_t *cond) {
  return to_c11(parspan_pthread_cond_signal(PARSPAN_CALLER(), (pthread_cond_t *)cond));
}

PARSPAN_EXPORT int cnd_broadcast(cnd_t *cond) {
  return to_c11(parspan_pthread_cond_broadcast(PARSPAN_CALLER(), (pthread_cond_t *)cond));
}

PARSPAN_EXPORT void cnd_destroy(cnd_t *cond) {
  pthread_cond_destroy((pthread_cond_t *)cond);
}

PARSPAN_EXPORT int cnd_wait(cnd_t *cond, mtx_t *mutex) {
  return to_c11(parspan_pthread_cond_wait(PARSPAN_CALLER(), (pthread_cond_t *)cond,
                                          (pthread_mutex_t *)mutex));
}

PARSPAN_EXPORT int cnd_timedwait(cnd_t *cond, mtx_t *mutex, const struct timespec *until) {
  return to_c11(parspan_pthread_cond_timedwait(PARSPAN_CALLER(), (pthread_cond_t *)cond,
                                               (pthread_mutex_t *)mutex, until));
}
