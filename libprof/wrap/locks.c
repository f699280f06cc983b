/* POSIX mutexes and read-write locks. Trying first keeps an uncontended lock to one event. */
#include "wrap/conditions.h"
#include "wrap/next.h"
#include "wrap/wrap.h"

/* Never too low. */
static PARSPAN_THREAD_LOCAL uint64_t locks_held;

static int note_result(ParspanThread *thread, int result, ParspanTag tag, ParspanSiteKind kind,
                       const void *caller, const void *lock) {
  if (result == 0 || result == EOWNERDEAD) {
    locks_held++;
    parspan_emit_address(thread, tag, parspan_site_at(kind, caller), (uintptr_t)lock);
    parspan_conditions_enter(thread, lock);
  }
  return result;
}

/* A wait that fails, as on a time-out, gets no LOCK, and the reader takes it as blocked time. */
#define WRAP_LOCK(name, try_name, tag, kind, parameters, ...)                                      \
  PARSPAN_WRAP(name, parameters, __VA_ARGS__) {                                                    \
    ParspanThread *thread = parspan_thread_for(caller);                                            \
    if (!thread)                                                                                   \
      return PARSPAN_NEXT(name)(__VA_ARGS__);                                                      \
    int result = PARSPAN_NEXT(try_name)(lock);                                                     \
    if (result == EBUSY || parspan_is_trying_lock(thread))                                         \
      parspan_emit_lock_attempt(thread);                                                           \
    if (result == EBUSY)                                                                           \
      result = PARSPAN_NEXT(name)(__VA_ARGS__);                                                    \
    return note_result(thread, result, tag, kind, caller, (const void *)lock);                     \
  }

#define WRAP_TRY(name, Lock, tag, kind)                                                            \
  PARSPAN_WRAP(name, (Lock * lock), lock) {                                                        \
    ParspanThread *thread = parspan_thread_for(caller);                                            \
    int result = PARSPAN_NEXT(name)(lock);                                                         \
    if (thread && (result == EBUSY || parspan_is_trying_lock(thread)))                             \
      parspan_emit_lock_attempt(thread);                                                           \
    return thread ? note_result(thread, result, tag, kind, caller, (const void *)lock) : result;   \
  }

#define WRAP_TIMED(prefix, suffix, Lock, tag, kind)                                                \
  WRAP_TRY(prefix##try##suffix, Lock, tag, kind)                                                   \
  WRAP_LOCK(prefix##suffix, prefix##try##suffix, tag, kind, (Lock * lock), lock)                   \
  WRAP_LOCK(prefix##timed##suffix, prefix##try##suffix, tag, kind,                                 \
            (Lock * lock, const struct timespec *until), lock, until)                              \
  WRAP_LOCK(prefix##clock##suffix, prefix##try##suffix, tag, kind,                                 \
            (Lock * lock, clockid_t clock, const struct timespec *until), lock, clock, until)

/* An unlock is often a tail call, which makes the runtime its caller; so the count of locks held
 * tells the program's from the runtime's. The reader ignores a release that has no LOCK. */
#define WRAP_UNLOCK(name, Lock)                                                                    \
  PARSPAN_EXPORT int name(Lock *lock) {                                                            \
    ParspanThread *thread = parspan_thread_if_free();                                              \
    if (thread && locks_held > 0) {                                                                \
      locks_held -= !parspan_address_is_in_runtime(PARSPAN_CALLER());                              \
      parspan_emit_address(thread, PARSPAN_EVENT_UNLOCK, 0, (uintptr_t)lock);                      \
      parspan_conditions_leave(thread, (const void *)lock);                                        \
    }                                                                                              \
    return PARSPAN_NEXT(name)(lock);                                                               \
  }

WRAP_TIMED(pthread_mutex_, lock, pthread_mutex_t, PARSPAN_EVENT_LOCK, PARSPAN_SITE_MUTEX)
WRAP_TIMED(pthread_rwlock_, wrlock, pthread_rwlock_t, PARSPAN_EVENT_LOCK, PARSPAN_SITE_RWLOCK)
WRAP_TIMED(pthread_rwlock_, rdlock, pthread_rwlock_t, PARSPAN_EVENT_LOCK_SHARED,
           PARSPAN_SITE_RWLOCK)
WRAP_TRY(pthread_spin_trylock, pthread_spinlock_t, PARSPAN_EVENT_LOCK, PARSPAN_SITE_MUTEX)
WRAP_LOCK(pthread_spin_lock, pthread_spin_trylock, PARSPAN_EVENT_LOCK, PARSPAN_SITE_MUTEX,
          (pthread_spinlock_t * lock), lock)
WRAP_UNLOCK(pthread_mutex_unlock, pthread_mutex_t)
WRAP_UNLOCK(pthread_rwlock_unlock, pthread_rwlock_t)
WRAP_UNLOCK(pthread_spin_unlock, pthread_spinlock_t)
