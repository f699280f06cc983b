/* Wrappers for library routines, in C and Fortran. */
#include "gnu.h"

/* On libomp 14 and 19 a thread that leaves a critical section can take away the address that OMPT
 * would give for the first thread's call. */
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

bool parspan_program_sets_team_size;

/* A library may call this through a weak reference, and so find ours where there is no runtime. */
#define WRAP_SET_THREADS(name, Count)                                                              \
  PARSPAN_EXPORT void name(Count count) {                                                          \
    ParspanRuntime *runtime = parspan_runtime_search(&parspan_gnu_abi, PARSPAN_CALLER());          \
    __atomic_store_n(&parspan_program_sets_team_size, true, __ATOMIC_RELAXED);                     \
    if (runtime)                                                                                   \
      PARSPAN_REAL(name, runtime)(count);                                                          \
  }

WRAP_SET_THREADS(omp_set_num_threads, int)
WRAP_SET_THREADS(omp_set_num_threads_, const int *)
