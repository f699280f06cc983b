/* Semaphores and POSIX barriers, whose counts tell which hand-overs a wait needed; and signals. */
#include "wrap/next.h"
#include "wrap/objects.h"
#include "wrap/wrap.h"

#include <semaphore.h>
#include <signal.h>

PARSPAN_DECLARE_NEXT(sem_post)
PARSPAN_EXPORT int sem_post(sem_t *semaphore) {
  ParspanThread *thread = parspan_thread_for(PARSPAN_CALLER());
  if (!thread)
    return next_sem_post()(semaphore);
  ParspanObject *object = parspan_object_claim(semaphore);
  parspan_hand_over(thread, object);
  int result = next_sem_post()(semaphore);
  object->ended++;
  return result;
}

static uint64_t value_of(sem_t *semaphore) {
  int value = 0;
  sem_getvalue(semaphore, &value);
  return value > 0 ? (uint64_t)value : 0;
}

/* Posts are used up in order, after the initial count. So the latest are those that are left. */
static uint64_t count_used_posts(const ParspanObject *object, sem_t *semaphore) {
  uint64_t left = value_of(semaphore);
  uint64_t posts = object->begun;
  return posts > left ? posts - left : 0;
}

PARSPAN_EXPORT int sem_trywait(sem_t *semaphore) {
  ParspanThread *thread = parspan_thread_for(PARSPAN_CALLER());
  int result = PARSPAN_NEXT(sem_trywait)(semaphore);
  const ParspanObject *object = thread && result == 0 ? parspan_object_find(semaphore) : NULL;
  if (object)
    parspan_take_over(thread, object, count_used_posts(object, semaphore), PARSPAN_TAKEN_AT_ONCE);
  return result;
}

#define WRAP_WAIT(name, parameters, ...)                                                           \
  PARSPAN_EXPORT int name parameters {                                                             \
    ParspanThread *thread = parspan_thread_for(PARSPAN_CALLER());                                  \
    if (!thread)                                                                                   \
      return PARSPAN_NEXT(name)(__VA_ARGS__);                                                      \
    const ParspanObject *object = parspan_object_claim(semaphore);                                 \
    uint64_t ended = object->ended;                                                                \
    bool was_open = value_of(semaphore) > 0;                                                       \
    parspan_begin_wait(thread, PARSPAN_CALLER());                                                  \
    int result = PARSPAN_NEXT(name)(__VA_ARGS__);                                                  \
    parspan_end_wait(thread, object, result ? 0 : count_used_posts(object, semaphore),             \
                     !result && (was_open || object->begun > ended));                              \
    return result;                                                                                 \
  }

WRAP_WAIT(sem_wait, (sem_t * semaphore), semaphore)
WRAP_WAIT(sem_timedwait, (sem_t * semaphore, const struct timespec *until), semaphore, until)
WRAP_WAIT(sem_clockwait, (sem_t * semaphore, clockid_t clock, const struct timespec *until),
          semaphore, clock, until)

/* This usually comes before the first thread, and so before the recording. */
PARSPAN_EXPORT int pthread_barrier_init(pthread_barrier_t *barrier,
                                        const pthread_barrierattr_t *attributes, unsigned parties) {
  int error = PARSPAN_NEXT(pthread_barrier_init)(barrier, attributes, parties);
  if (error)
    return error;
  int sharing = PTHREAD_PROCESS_PRIVATE;
  if (attributes)
    pthread_barrierattr_getpshared(attributes, &sharing);
  ParspanObject *object = parspan_object_claim(barrier);
  object->offset = (uint32_t)(object->begun % parties);
  object->parties = sharing == PTHREAD_PROCESS_PRIVATE ? parties : 0;
  return 0;
}

/* If a round lacks arrivals, a party is not recorded, and later rounds are out of step. */
PARSPAN_EXPORT int pthread_barrier_wait(pthread_barrier_t *barrier) {
  ParspanThread *thread = parspan_thread_for(PARSPAN_CALLER());
  if (!thread)
    return PARSPAN_NEXT(pthread_barrier_wait)(barrier);
  ParspanObject *object = parspan_object_claim(barrier);
  uint64_t parties = object->parties;
  uint64_t number = parspan_hand_over(thread, object);
  uint64_t last =
      parties ? number + (object->offset + parties - number % parties) % parties : UINT64_MAX;
  parspan_begin_wait(thread, PARSPAN_CALLER());
  int result = PARSPAN_NEXT(pthread_barrier_wait)(barrier);
  bool is_whole = object->begun >= last;
  if (!is_whole)
    object->parties = 0;
  parspan_end_wait(thread, object, is_whole ? last : number, is_whole);
  return result;
}

/* A thread that waits for a signal is not at I/O. If it then goes on to work, an edge is missing.
 */
#define WRAP_SIGNAL_WAIT(name, parameters, ...)                                                    \
  PARSPAN_EXPORT int name parameters {                                                             \
    ParspanThread *thread = parspan_thread_for(PARSPAN_CALLER());                                  \
    if (thread)                                                                                    \
      parspan_begin_wait(thread, PARSPAN_CALLER());                                                \
    int result = PARSPAN_NEXT(name)(__VA_ARGS__);                                                  \
    if (thread)                                                                                    \
      parspan_end_wait(thread, parspan_object_claim(set), 0, false);                               \
    return result;                                                                                 \
  }

WRAP_SIGNAL_WAIT(sigwait, (const sigset_t *set, int *signal), set, signal)
WRAP_SIGNAL_WAIT(sigwaitinfo, (const sigset_t *set, siginfo_t *info), set, info)
