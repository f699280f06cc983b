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

#define WRAP_TASK(name, parameters, ...)                                                           \
  PARSPAN_EXPORT void name parameters {                                                            \
    ParspanRuntime *runtime = parspan_runtime_for(PARSPAN_ABI_GNU, (const void *)body);            \
    parspan_omp.hints.task = (ParspanPlace){.call = PARSPAN_CALLER(), .body = (const void *)body}; \
    PARSPAN_REAL(name, runtime)(__VA_ARGS__);                                                      \
  }

/* Older compilers pass fewer arguments, and `flags` then says that the rest are not to be read. */
WRAP_TASK(GOMP_task,
          (ParspanGnuBody body, void *data, void *copy, long size, long alignment, bool deferred,
           unsigned flags, void **dependences, int priority, void *detach),
          body, data, copy, size, alignment, deferred, flags, dependences, priority, detach)

#define WRAP_TASKLOOP(name, Index)                                                                 \
  WRAP_TASK(name,                                                                                  \
            (ParspanGnuBody body, void *data, void *copy, long size, long alignment,               \
             unsigned flags, unsigned long tasks, int priority, Index start, Index end,            \
             Index step),                                                                          \
            body, data, copy, size, alignment, flags, tasks, priority, start, end, step)

WRAP_TASKLOOP(GOMP_taskloop, long)
WRAP_TASKLOOP(GOMP_taskloop_ull, unsigned long long)

#define WRAP_LOCK(name, parameters, ...)                                                           \
  PARSPAN_EXPORT void name parameters {                                                            \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    parspan_omp.hints.lock = (ParspanPlace){.call = PARSPAN_CALLER()};                             \
    PARSPAN_REAL(name, runtime)(__VA_ARGS__);                                                      \
  }

WRAP_LOCK(GOMP_critical_start, (void))
WRAP_LOCK(GOMP_critical_name_start, (void **name), name)
WRAP_LOCK(GOMP_atomic_start, (void))
