/* POSIX mutexes and read-write locks. Trying first shows whether a lock is contended. */
#include "record/holds.h"
#include "wrap/conditions.h"
#include "wrap/next.h"
#include "wrap/wrap.h"

typedef struct {
  ParspanSiteKind kind;
  bool is_shared;
} Mode;

#define MUTEX ((Mode){PARSPAN_SITE_MUTEX})
#define WRITING ((Mode){PARSPAN_SITE_RWLOCK})
#define READING ((Mode){PARSPAN_SITE_RWLOCK, true})

static int note_result(ParspanThread *thread, int result, Mode mode, const void *caller,
                       const void *lock) {
  if (result != 0 && result != EOWNERDEAD)
    return result;
  ParspanLockSite *site = parspan_hold_may_count(thread, caller);
  if (site)
    parspan_hold_count(thread, site, lock);
  else
    parspan_hold_log(thread, &(ParspanTaken){.caller = caller,
                                             .lock = lock,
                                             .site = parspan_site_at(mode.kind, caller),
                                             .is_shared = mode.is_shared,
                                             .has_waited = parspan_is_trying_lock(thread)});
  if (parspan_conditions_enter(thread, lock))
    parspan_hold_forgo_try(thread);
  return result;
}

/* A wait that fails, as on a time-out, gets no LOCK, and the reader takes it as blocked time. */
#define DEFINE_LOCK(name, try_name, mode, parameters, ...)                                         \
  PARSPAN_OTHER_CASES static int take_##name(const void *caller, PARSPAN_UNPACK parameters) {      \
    ParspanThread *thread = parspan_thread_for(caller);                                            \
    if (!thread)                                                                                   \
      return PARSPAN_NEXT(name)(__VA_ARGS__);                                                      \
    int result = PARSPAN_NEXT(try_name)(lock);                                                     \
    if (result == EBUSY || parspan_is_trying_lock(thread))                                         \
      parspan_emit_lock_attempt(thread);                                                           \
    if (result == EBUSY)                                                                           \
      result = PARSPAN_NEXT(name)(__VA_ARGS__);                                                    \
    return note_result(thread, result, mode, caller, (const void *)lock);                          \
  }

#define WRAP_LOCK(name, try_name, mode, parameters, ...)                                           \
  DEFINE_LOCK(name, try_name, mode, parameters, __VA_ARGS__)                                       \
  PARSPAN_WRAP(name, parameters, __VA_ARGS__) {                                                    \
    return take_##name(caller, __VA_ARGS__);                                                       \
  }

#define WRAP_TRY(name, Lock, mode)                                                                 \
  PARSPAN_WRAP(name, (Lock * lock), lock) {                                                        \
    ParspanThread *thread = parspan_thread_for(caller);                                            \
    int result = PARSPAN_NEXT(name)(lock);                                                         \
    if (thread && (result == EBUSY || parspan_is_trying_lock(thread)))                             \
      parspan_emit_lock_attempt(thread);                                                           \
    return thread ? note_result(thread, result, mode, caller, (const void *)lock) : result;        \
  }

#define WRAP_TIMED(prefix, suffix, Lock, mode)                                                     \
  WRAP_TRY(prefix##try##suffix, Lock, mode)                                                        \
  WRAP_LOCK(prefix##timed##suffix, prefix##try##suffix, mode,                                      \
            (Lock * lock, const struct timespec *until), lock, until)                              \
  WRAP_LOCK(prefix##clock##suffix, prefix##try##suffix, mode,                                      \
            (Lock * lock, clockid_t clock, const struct timespec *until), lock, clock, until)

#define WRAP_UNLOCK(name, Lock)                                                                    \
  static __typeof__(name) *_Atomic real_##name;                                                    \
  PARSPAN_OTHER_CASES static int release_##name(Lock *lock, const void *caller) {                  \
    ParspanThread *thread = parspan_thread_if_free();                                              \
    if (thread && parspan_hold_end(thread, (const void *)lock, caller))                            \
      parspan_conditions_leave(thread, (const void *)lock);                                        \
    if (!real_##name)                                                                              \
      real_##name = PARSPAN_NEXT(name);                                                            \
    return real_##name(lock);                                                                      \
  }                                                                                                \
                                                                                                   \
  PARSPAN_EXPORT int name(Lock *lock) {                                                            \
    __typeof__(name) *real = real_##name;                                                          \
    if (PARSPAN_LIKELY(real && parspan_hold_try_end((const void *)lock)))                          \
      return real(lock);                                                                           \
    return release_##name(lock, PARSPAN_CALLER());                                                 \
  }

WRAP_TIMED(pthread_mutex_, lock, pthread_mutex_t, MUTEX)
WRAP_TIMED(pthread_rwlock_, wrlock, pthread_rwlock_t, WRITING)
WRAP_TIMED(pthread_rwlock_, rdlock, pthread_rwlock_t, READING)
WRAP_LOCK(pthread_rwlock_wrlock, pthread_rwlock_trywrlock, WRITING, (pthread_rwlock_t * lock), lock)
WRAP_LOCK(pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, READING, (pthread_rwlock_t * lock), lock)
WRAP_TRY(pthread_spin_trylock, pthread_spinlock_t, MUTEX)
WRAP_LOCK(pthread_spin_lock, pthread_spin_trylock, MUTEX, (pthread_spinlock_t * lock), lock)
WRAP_UNLOCK(pthread_mutex_unlock, pthread_mutex_t)
WRAP_UNLOCK(pthread_rwlock_unlock, pthread_rwlock_t)
WRAP_UNLOCK(pthread_spin_unlock, pthread_spinlock_t)

DEFINE_LOCK(pthread_mutex_lock, pthread_mutex_trylock, MUTEX, (pthread_mutex_t * lock), lock)

static __typeof__(pthread_mutex_lock) *real_pthread_mutex_lock;

__attribute__((constructor)) static void find_mutex_lock(void) {
  real_pthread_mutex_lock = PARSPAN_NEXT(pthread_mutex_lock);
}

/* A look at the mutex is far cheaper than a try. A rival can come just after it, but one that does
 * so often is seen too, and then the holds are logged. */
PARSPAN_INLINE int lock_mutex(const void *caller, pthread_mutex_t *lock) {
  __typeof__(pthread_mutex_lock) *real = real_pthread_mutex_lock;
  if (PARSPAN_UNLIKELY(!real || __atomic_load_n(&lock->__data.__lock, __ATOMIC_RELAXED) ||
                       parspan_has_objects || !parspan_hold_try_count(caller, lock)))
    return take_pthread_mutex_lock(caller, lock);
  parspan_last_mutex.address = lock;
  return real(lock);
}

PARSPAN_EXPORT int pthread_mutex_lock(pthread_mutex_t *lock) {
  return lock_mutex(PARSPAN_CALLER(), lock);
}

int parspan_pthread_mutex_lock(const void *caller, pthread_mutex_t *lock) {
  return lock_mutex(caller, lock);
}
