/* Wrappers for gcc's regions, tasks and critical sections. Each notes the pragma's place, which
 * OMPT's address often misses, and passes the call on. */
#include "gnu.h"

#define WRAP_REGION(Result, name, team_size, parameters, ...)                                      \
  PARSPAN_EXPORT Result name parameters {                                                          \
    ParspanRuntime *runtime = parspan_gnu_region(body, team_size, PARSPAN_CALLER());               \
    return PARSPAN_REAL(name, runtime)(__VA_ARGS__);                                               \
  }

WRAP_REGION(void, GOMP_parallel, threads,
            (ParspanGnuBody body, void *data, unsigned threads, unsigned flags), body, data,
            threads, flags)
WRAP_REGION(void, GOMP_parallel_start, threads, (ParspanGnuBody body, void *data, unsigned threads),
            body, data, threads)
WRAP_REGION(unsigned, GOMP_parallel_reductions, threads,
            (ParspanGnuBody body, void *data, unsigned threads, unsigned flags), body, data,
            threads, flags)
WRAP_REGION(void, GOMP_teams_reg, 0,
            (ParspanGnuBody body, void *data, unsigned teams, unsigned limit, unsigned flags), body,
            data, teams, limit, flags)

/* Older compilers pass fewer arguments, and `flags` then says that the rest are not to be read. */
PARSPAN_EXPORT void GOMP_task(ParspanGnuBody body, void *data, void *copy, long size,
                              long alignment, bool deferred, unsigned flags, void **dependences,
                              int priority, void *detach) {
  ParspanRuntime *runtime = parspan_gnu_task(body, PARSPAN_CALLER());
  PARSPAN_REAL(GOMP_task, runtime)
  (body, data, copy, size, alignment, deferred, flags, dependences, priority, detach);
}

#define WRAP_LOCK(name, parameters, ...)                                                           \
  PARSPAN_EXPORT void name parameters {                                                            \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    parspan_omp.hints.lock = (ParspanPlace){.call = PARSPAN_CALLER()};                             \
    PARSPAN_REAL(name, runtime)(__VA_ARGS__);                                                      \
  }

WRAP_LOCK(GOMP_critical_start, (void))
WRAP_LOCK(GOMP_critical_name_start, (void **name), name)
WRAP_LOCK(GOMP_atomic_start, (void))

/* OMPT shows only the barriers of a single with copyprivate. Its executor gets NULL at once. */
PARSPAN_EXPORT void *GOMP_single_copy_start(void) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  ParspanThread *thread = runtime->observed ? parspan_omp_team_recorder() : NULL;
  if (thread)
    parspan_construct_begin(thread, parspan_site_at(PARSPAN_SITE_SINGLE, PARSPAN_CALLER()));
  void *copied = PARSPAN_REAL(GOMP_single_copy_start, runtime)();
  if (thread && !copied)
    parspan_emit1(thread, PARSPAN_EVENT_PIECE, 1);
  return copied;
}
