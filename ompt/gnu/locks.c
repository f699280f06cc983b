/* Critical sections, atomics that need the runtime, and the locks of C and Fortran. */
#include "gnu.h"

#include "record/holds.h"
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
    parspan_hold_log(thread, &(ParspanTaken){.caller = caller,
                                             .lock = lock,
                                             .site = parspan_site_at(kind, caller),
                                             .has_waited = kind == PARSPAN_SITE_LOCK &&
                                                           parspan_is_trying_lock(thread)});
}

static void end_hold(const ParspanRuntime *runtime, const void *lock) {
  ParspanThread *thread = recorder_for(runtime, NULL);
  if (thread)
    parspan_hold_end(thread, lock, NULL);
}

/* The libgomp that the process started with, or NULL. Only its calls have a path with no frame. */
PARSPAN_INLINE ParspanRuntime *usual_libgomp(const ParspanAbi *abi) {
  ParspanRuntime *runtime = __atomic_load_n(&abi->global, __ATOMIC_ACQUIRE);
  return PARSPAN_LIKELY(runtime && parspan_is_libgomp(runtime)) ? runtime : NULL;
}

/* Returns the thread if the hold is to be logged. */
static ParspanThread *approach_block(const ParspanRuntime *runtime, const void *caller,
                                     const void *lock) {
  ParspanThread *thread = recorder_for(runtime, caller);
  if (!thread || parspan_hold_count_untried(thread, caller, lock))
    return NULL;
  parspan_lock_claim(thread, lock);
  parspan_emit_lock_attempt(thread);
  return thread;
}

/* A runtime has one lock for all unnamed critical sections and one for atomics. Any two addresses
 * of its own can stand for them. A name lies in the calling module. */
#define WRAP_BLOCK(stem, kind, given, inside, lock, parameters, ...)                               \
  PARSPAN_EXPORT void stem##_start parameters;                                                     \
  PARSPAN_EXPORT void stem##_end parameters;                                                       \
                                                                                                   \
  PARSPAN_OTHER_CASES static void start_##stem(const void *caller, void **name) {                  \
    ParspanRuntime *runtime = parspan_gnu_search(&parspan_gnu_abi, inside);                        \
    if (!runtime) {                                                                                \
      ((__typeof__(stem##_start) *)PARSPAN_ELSEWHERE_FOR(stem##_start, caller))(__VA_ARGS__);      \
      return;                                                                                      \
    }                                                                                              \
    ParspanThread *thread = approach_block(runtime, caller, lock);                                 \
    PARSPAN_REAL(stem##_start, runtime)(__VA_ARGS__);                                              \
    if (thread)                                                                                    \
      parspan_lock_claim(thread, lock);                                                            \
    log_lock(thread, kind, caller, lock);                                                          \
  }                                                                                                \
                                                                                                   \
  PARSPAN_OTHER_CASES static void end_##stem(const void *caller, void **name) {                    \
    ParspanRuntime *runtime = parspan_gnu_search(&parspan_gnu_abi, inside);                        \
    if (!runtime) {                                                                                \
      ((__typeof__(stem##_end) *)PARSPAN_ELSEWHERE_FOR(stem##_end, caller))(__VA_ARGS__);          \
      return;                                                                                      \
    }                                                                                              \
    end_hold(runtime, lock);                                                                       \
    PARSPAN_REAL(stem##_end, runtime)(__VA_ARGS__);                                                \
  }                                                                                                \
                                                                                                   \
  PARSPAN_EXPORT void stem##_start parameters {                                                    \
    ParspanRuntime *runtime = usual_libgomp(&parspan_gnu_abi);                                     \
    ParspanThread *thread = parspan_thread;                                                        \
    if (runtime && parspan_lock_is_claimed(thread, lock) &&                                        \
        parspan_hold_try_count(PARSPAN_CALLER(), lock))                                            \
      PARSPAN_REAL(stem##_start, runtime)(__VA_ARGS__);                                            \
    else                                                                                           \
      start_##stem(PARSPAN_CALLER(), given);                                                       \
  }                                                                                                \
                                                                                                   \
  PARSPAN_EXPORT void stem##_end parameters {                                                      \
    ParspanRuntime *runtime = usual_libgomp(&parspan_gnu_abi);                                     \
    if (runtime && parspan_hold_try_end(lock))                                                     \
      PARSPAN_REAL(stem##_end, runtime)(__VA_ARGS__);                                              \
    else                                                                                           \
      end_##stem(PARSPAN_CALLER(), given);                                                         \
  }

WRAP_BLOCK(GOMP_critical, PARSPAN_SITE_CRITICAL, NULL, caller, &runtime->module, (void))
WRAP_BLOCK(GOMP_atomic, PARSPAN_SITE_ATOMIC, NULL, caller, &runtime->index, (void))
WRAP_BLOCK(GOMP_critical_name, PARSPAN_SITE_CRITICAL, name, name, name, (void **name), name)

typedef void Change(void *lock);
typedef int Test(void *lock); /* gives how often the lock is now held, or 0 */

static int log_test(const ParspanRuntime *runtime, Test *test, const void *caller, void *lock) {
  ParspanThread *thread = recorder_for(runtime, caller);
  int depth = test(lock);
  if (thread && (!depth || parspan_is_trying_lock(thread)))
    parspan_emit_lock_attempt(thread);
  log_lock(depth == 1 ? thread : NULL, PARSPAN_SITE_LOCK, caller, lock);
  return depth;
}

/* Trying first keeps an uncontended lock to one event, and shows a nested one taken again. */
static void log_set(const ParspanRuntime *runtime, Change *set, Test *test, const void *caller,
                    void *lock) {
  ParspanThread *thread = recorder_for(runtime, caller);
  if (thread && log_test(runtime, test, caller, lock))
    return;
  set(lock);
  log_lock(thread, PARSPAN_SITE_LOCK, caller, lock);
}

/* Gives 0 unless it has taken the lock, under either runtime. */
PARSPAN_INLINE int try_to_count(Test *test, const void *caller, void *lock) {
  ParspanLockSite *site = parspan_hold_may_count(parspan_thread, caller);
  if (!site)
    return 0;
  parspan_omp.counts_hold = true;
  int depth = test(lock);
  parspan_omp.counts_hold = false;
  if (depth && depth <= 1)
    parspan_hold_count(parspan_thread, site, lock);
  return depth;
}

PARSPAN_INLINE int test_lock(const ParspanRuntime *runtime, Test *test, const void *caller,
                             void *lock) {
  int depth = try_to_count(test, caller, lock);
  return depth ? depth : log_test(runtime, test, caller, lock);
}

PARSPAN_INLINE void set_lock(const ParspanRuntime *runtime, Change *set, Test *test,
                             const void *caller, void *lock) {
  if (!try_to_count(test, caller, lock))
    log_set(runtime, set, test, caller, lock);
}

/* Only taking a nested lock once more tells how often it is held. */
static void unset_lock(const ParspanRuntime *runtime, Change *unset, Test *test, void *lock) {
  int depth = test && parspan_gnu_recorder(runtime) ? test(lock) : 0;
  if (depth)
    unset(lock);
  if (depth <= 2)
    end_hold(runtime, lock);
  unset(lock);
}

/* A simple lock of libgomp's is a word, which is 0 while it is free. A look is cheaper than a try.
 */
#define WRAP_SET(function, abi, set, test, nests)                                                  \
  PARSPAN_OTHER_CASES static void function##_slowly(void *lock, const void *caller) {              \
    ParspanRuntime *runtime = parspan_gnu_search(abi, caller);                                     \
    if (!runtime)                                                                                  \
      ((Change *)PARSPAN_ELSEWHERE_FOR(set, caller))(lock);                                        \
    else                                                                                           \
      set_lock(runtime, PARSPAN_REAL_ADDRESS(set, runtime), PARSPAN_REAL_ADDRESS(test, runtime),   \
               caller, lock);                                                                      \
  }                                                                                                \
                                                                                                   \
  PARSPAN_EXPORT void function(void *lock) {                                                       \
    ParspanRuntime *runtime = usual_libgomp(abi);                                                  \
    if (!(nests) && runtime && !__atomic_load_n((int *)lock, __ATOMIC_RELAXED) &&                  \
        parspan_hold_try_count(PARSPAN_CALLER(), lock))                                            \
      ((Change *)PARSPAN_REAL_ADDRESS(set, runtime))(lock);                                        \
    else                                                                                           \
      function##_slowly(lock, PARSPAN_CALLER());                                                   \
  }

#define WRAP_TEST(function, abi, test, ...)                                                        \
  PARSPAN_EXPORT int function(void *lock) {                                                        \
    ParspanRuntime *runtime = PARSPAN_ROUTINE_RUNTIME(abi);                                        \
    if (!runtime)                                                                                  \
      return ((Test *)PARSPAN_ELSEWHERE(test))(lock);                                              \
    return test_lock(runtime, PARSPAN_REAL_ADDRESS(test, runtime), PARSPAN_CALLER(), lock);        \
  }

#define WRAP_UNSET(function, abi, unset, test, nests)                                              \
  PARSPAN_OTHER_CASES static void function##_slowly(void *lock, const void *caller) {              \
    ParspanRuntime *runtime = parspan_gnu_search(abi, caller);                                     \
    if (!runtime)                                                                                  \
      ((Change *)PARSPAN_ELSEWHERE_FOR(unset, caller))(lock);                                      \
    else                                                                                           \
      unset_lock(runtime, PARSPAN_REAL_ADDRESS(unset, runtime),                                    \
                 nests ? PARSPAN_REAL_ADDRESS(test, runtime) : NULL, lock);                        \
  }                                                                                                \
                                                                                                   \
  PARSPAN_EXPORT void function(void *lock) {                                                       \
    ParspanRuntime *runtime = usual_libgomp(abi);                                                  \
    if (!(nests) && runtime && parspan_hold_try_end(lock))                                         \
      ((Change *)PARSPAN_REAL_ADDRESS(unset, runtime))(lock);                                      \
    else                                                                                           \
      function##_slowly(lock, PARSPAN_CALLER());                                                   \
  }

/* libgomp keeps the nested locks of gcc 4.3 and before, which have another layout, under an older
 * version of these names. We do not have them under that version, so those calls pass us by. */
#define WRAP_LOCKS(set, test, unset, nests)                                                        \
  PARSPAN_WRAP_ROUTINE(WRAP_SET, set, "OMP_3.0", test, nests)                                      \
  PARSPAN_WRAP_ROUTINE(WRAP_TEST, test, "OMP_3.0", )                                               \
  PARSPAN_WRAP_ROUTINE(WRAP_UNSET, unset, "OMP_3.0", test, nests)

WRAP_LOCKS(omp_set_lock, omp_test_lock, omp_unset_lock, false)
WRAP_LOCKS(omp_set_lock_, omp_test_lock_, omp_unset_lock_, false)
WRAP_LOCKS(omp_set_nest_lock, omp_test_nest_lock, omp_unset_nest_lock, true)
WRAP_LOCKS(omp_set_nest_lock_, omp_test_nest_lock_, omp_unset_nest_lock_, true)
