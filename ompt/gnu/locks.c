/* Critical sections, atomics that need the runtime, and the locks of C and Fortran. */
#include "gnu.h"

#include "wrap/next.h"

/* On libomp 14 and 19 a thread that leaves a critical section can take away the address that OMPT
 * would give for the first thread's call, so the wrappers give it. */
static ParspanThread *recorder_for(const ParspanRuntime *runtime, const void *caller) {
  if (runtime->observed)
    parspan_omp.hints.lock = (ParspanPlace){.call = caller};
  return parspan_gnu_recorder(runtime) ? parspan_thread_if_free() : NULL;
}

static void log_lock(ParspanThread *thread, ParspanSiteKind kind, const void *caller,
                     const void *lock) {
  parspan_omp.hints.lock.call = NULL; /* not every call brings a callback to use it up */
  if (thread)
    parspan_emit_address(thread, PARSPAN_EVENT_LOCK, parspan_site_at(kind, caller),
                         (uintptr_t)lock);
}

static void log_unlock(const ParspanRuntime *runtime, const void *lock) {
  ParspanThread *thread = recorder_for(runtime, NULL);
  if (thread)
    parspan_emit_address(thread, PARSPAN_EVENT_UNLOCK, 0, (uintptr_t)lock);
}

/* A runtime has one lock for all unnamed critical sections and one for atomics. Any two addresses
 * of its own can stand for them. A name lies in the calling module. */
#define WRAP_BLOCK(stem, kind, inside, lock, parameters, ...)                                      \
  PARSPAN_EXPORT void stem##_start parameters {                                                    \
    ParspanRuntime *runtime = parspan_gnu_search(&parspan_gnu_abi, inside);                        \
    if (!runtime) {                                                                                \
      ((__typeof__(stem##_start) *)PARSPAN_ELSEWHERE(stem##_start))(__VA_ARGS__);                  \
      return;                                                                                      \
    }                                                                                              \
    ParspanThread *thread = recorder_for(runtime, PARSPAN_CALLER());                               \
    if (thread)                                                                                    \
      parspan_emit_lock_attempt(thread);                                                           \
    PARSPAN_REAL(stem##_start, runtime)(__VA_ARGS__);                                              \
    log_lock(thread, kind, PARSPAN_CALLER(), lock);                                                \
  }                                                                                                \
                                                                                                   \
  PARSPAN_EXPORT void stem##_end parameters {                                                      \
    ParspanRuntime *runtime = parspan_gnu_search(&parspan_gnu_abi, inside);                        \
    if (!runtime) {                                                                                \
      ((__typeof__(stem##_end) *)PARSPAN_ELSEWHERE(stem##_end))(__VA_ARGS__);                      \
      return;                                                                                      \
    }                                                                                              \
    log_unlock(runtime, lock);                                                                     \
    PARSPAN_REAL(stem##_end, runtime)(__VA_ARGS__);                                                \
  }

WRAP_BLOCK(GOMP_critical, PARSPAN_SITE_CRITICAL, PARSPAN_CALLER(), &runtime->module, (void))
WRAP_BLOCK(GOMP_atomic, PARSPAN_SITE_ATOMIC, PARSPAN_CALLER(), &runtime->index, (void))
WRAP_BLOCK(GOMP_critical_name, PARSPAN_SITE_CRITICAL, name, name, (void **name), name)

typedef void Change(void *lock);
typedef int Test(void *lock); /* gives how often the lock is now held, or 0 */

static int test_lock(const ParspanRuntime *runtime, Test *test, const void *caller, void *lock) {
  ParspanThread *thread = recorder_for(runtime, caller);
  int depth = test(lock);
  if (thread && (!depth || parspan_is_trying_lock(thread)))
    parspan_emit_lock_attempt(thread);
  log_lock(depth == 1 ? thread : NULL, PARSPAN_SITE_LOCK, caller, lock);
  return depth;
}

/* Trying first keeps an uncontended lock to one event, and shows a nested one taken again. */
static void set_lock(const ParspanRuntime *runtime, Change *set, Test *test, const void *caller,
                     void *lock) {
  ParspanThread *thread = recorder_for(runtime, caller);
  if (thread && test_lock(runtime, test, caller, lock))
    return;
  set(lock);
  log_lock(thread, PARSPAN_SITE_LOCK, caller, lock);
}

/* Only taking a nested lock once more tells how often it is held. */
static void unset_lock(const ParspanRuntime *runtime, Change *unset, Test *test, void *lock) {
  int depth = test && parspan_gnu_recorder(runtime) ? test(lock) : 0;
  if (depth)
    unset(lock);
  if (depth <= 2)
    log_unlock(runtime, lock);
  unset(lock);
}

#define WRAP_SET(function, abi, set, test)                                                         \
  PARSPAN_EXPORT void function(void *lock) {                                                       \
    ParspanRuntime *runtime = PARSPAN_ROUTINE_RUNTIME(abi);                                        \
    if (!runtime)                                                                                  \
      ((Change *)PARSPAN_ELSEWHERE(set))(lock);                                                    \
    else                                                                                           \
      set_lock(runtime, PARSPAN_REAL_ADDRESS(set, runtime), PARSPAN_REAL_ADDRESS(test, runtime),   \
               PARSPAN_CALLER(), lock);                                                            \
  }

#define WRAP_TEST(function, abi, test, ...)                                                        \
  PARSPAN_EXPORT int function(void *lock) {                                                        \
    ParspanRuntime *runtime = PARSPAN_ROUTINE_RUNTIME(abi);                                        \
    if (!runtime)                                                                                  \
      return ((Test *)PARSPAN_ELSEWHERE(test))(lock);                                              \
    return test_lock(runtime, PARSPAN_REAL_ADDRESS(test, runtime), PARSPAN_CALLER(), lock);        \
  }

#define WRAP_UNSET(function, abi, unset, test, nests)                                              \
  PARSPAN_EXPORT void function(void *lock) {                                                       \
    ParspanRuntime *runtime = PARSPAN_ROUTINE_RUNTIME(abi);                                        \
    if (!runtime)                                                                                  \
      ((Change *)PARSPAN_ELSEWHERE(unset))(lock);                                                  \
    else                                                                                           \
      unset_lock(runtime, PARSPAN_REAL_ADDRESS(unset, runtime),                                    \
                 nests ? PARSPAN_REAL_ADDRESS(test, runtime) : NULL, lock);                        \
  }

/* libgomp keeps the nested locks of gcc 4.3 and before, which have another layout, under an older
 * version of these names. We do not have them under that version, so those calls pass us by. */
#define WRAP_LOCKS(set, test, unset, nests)                                                        \
  PARSPAN_WRAP_ROUTINE(WRAP_SET, set, "OMP_3.0", test)                                             \
  PARSPAN_WRAP_ROUTINE(WRAP_TEST, test, "OMP_3.0", )                                               \
  PARSPAN_WRAP_ROUTINE(WRAP_UNSET, unset, "OMP_3.0", test, nests)

WRAP_LOCKS(omp_set_lock, omp_test_lock, omp_unset_lock, false)
WRAP_LOCKS(omp_set_lock_, omp_test_lock_, omp_unset_lock_, false)
WRAP_LOCKS(omp_set_nest_lock, omp_test_nest_lock, omp_unset_nest_lock, true)
WRAP_LOCKS(omp_set_nest_lock_, omp_test_nest_lock_, omp_unset_nest_lock_, true)
