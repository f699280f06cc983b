/* Wrappers for the lock routines, in C and Fortran. On libomp 14 and 19 a thread that leaves a
 * critical section can take away the address that OMPT would give for the first thread's call. */
#include "gnu.h"

#define WRAP_LOCK_ROUTINE(Result, name)                                                            \
  PARSPAN_EXPORT Result name(void *lock) {                                                         \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    parspan_omp.hints.lock = (ParspanPlace){.call = PARSPAN_CALLER()};                             \
    __attribute__((cleanup(forget), unused)) ParspanPlace *hint = &parspan_omp.hints.lock;         \
    return PARSPAN_REAL(name, runtime)(lock);                                                      \
  }

/* Taking a nested lock again brings no callback to use the hint up. */
static void forget(ParspanPlace **hint) {
  (*hint)->call = NULL;
}

WRAP_LOCK_ROUTINE(void, omp_set_lock)
WRAP_LOCK_ROUTINE(void, omp_set_lock_)
WRAP_LOCK_ROUTINE(void, omp_set_nest_lock)
WRAP_LOCK_ROUTINE(void, omp_set_nest_lock_)
