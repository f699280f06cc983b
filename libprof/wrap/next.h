/* Finds the C library's own version of a function that we wrap. */
#pragma once

#include "record/recorder.h"

#include <dlfcn.h>

/* Looked up at first use: other libraries' constructors take locks before ours has run. */
static inline void *parspan_next(void **cache, const char *name, const char *version) {
  void *function = __atomic_load_n(cache, __ATOMIC_RELAXED);
  if (PARSPAN_UNLIKELY(!function)) {
    PARSPAN_VISIT();
    function = version ? dlvsym(RTLD_NEXT, name, version) : dlsym(RTLD_NEXT, name);
    dlerror(); /* an older C library may lack it, which is no error of the program's */
    __atomic_store_n(cache, function, __ATOMIC_RELAXED);
  }
  return function;
}

#define PARSPAN_NEXT_VERSION(name, version)                                                        \
  ({                                                                                               \
    static void *cache;                                                                            \
    (__typeof__(name) *)parspan_next(&cache, #name, version);                                      \
  })
#define PARSPAN_NEXT(name) PARSPAN_NEXT_VERSION(name, NULL)

/* Defines next_`name`(), and calls it at the start, since a signal handler may be the next to. */
#define PARSPAN_DECLARE_NEXT(name)                                                                 \
  static __typeof__(name) *next_##name(void) {                                                     \
    static void *cache;                                                                            \
    return (__typeof__(name) *)parspan_next(&cache, #name, NULL);                                  \
  }                                                                                                \
  __attribute__((constructor)) static void find_##name(void) {                                     \
    next_##name();                                                                                 \
  }

/* NULL in a signal handler that has interrupted the recorder, and inside MPI. */
static inline ParspanThread *parspan_thread_if_free(void) {
  ParspanThread *thread = parspan_thread;
  return thread && !thread->is_writing && !parspan_holds_spin_lock && !parspan_is_in_mpi ? thread
                                                                                         : NULL;
}

/* The calling thread's state, if this call is the program's own and is being recorded. */
static inline ParspanThread *parspan_thread_for(const void *caller) {
  ParspanThread *thread = parspan_thread_if_free();
  return thread && !parspan_address_is_in_runtime(caller) ? thread : NULL;
}
