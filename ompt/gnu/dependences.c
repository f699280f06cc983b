/* Reads the arrays that gcc makes of depend clauses, and wraps the waits for them. */
#include "tasks.h"

/* The kinds in a depend object. gcc passes inoutset as such an object too. */
enum {
  OBJECT_IN = 1,
  OBJECT_MUTEXINOUTSET = 4,
  OBJECT_INOUTSET = 5,
};

#define CANCEL_TASKGROUP 8

PARSPAN_EXPORT void GOMP_taskwait_depend_nowait(void **dependences);

/* omp_all_memory is a write to address 0. It came with gcc 13, as this entry point did. */
static void log_one(const ParspanRuntime *runtime, ParspanDependence type, const void *address) {
  if (!address && type == PARSPAN_DEPEND_OUT && PARSPAN_REAL(GOMP_taskwait_depend_nowait, runtime))
    type = PARSPAN_DEPEND_ALL;
  parspan_emit_address(parspan_thread, PARSPAN_EVENT_DEPEND, type, (uintptr_t)address);
}

static void **log_run(const ParspanRuntime *runtime, ParspanDependence type, void **addresses,
                      uintptr_t count) {
  for (uintptr_t i = 0; i < count; i++)
    log_one(runtime, type, addresses[i]);
  return addresses + count;
}

static void log_object(const ParspanRuntime *runtime, void *const *object) {
  uintptr_t kind = (uintptr_t)object[1];
  log_one(runtime,
          kind == OBJECT_IN              ? PARSPAN_DEPEND_IN
          : kind == OBJECT_MUTEXINOUTSET ? PARSPAN_DEPEND_MUTEX
          : kind == OBJECT_INOUTSET      ? PARSPAN_DEPEND_SET
                                         : PARSPAN_DEPEND_OUT,
          object[0]);
}

/* Either {all, writes, addresses...} or {0, all, writes, mutexes, reads, addresses..., objects...}.
 */
void parspan_gnu_log_dependences(const ParspanRuntime *runtime, void **dependences) {
  const uintptr_t *counts = (const uintptr_t *)dependences;
  if (counts[0]) {
    void **reads = log_run(runtime, PARSPAN_DEPEND_OUT, dependences + 2, counts[1]);
    log_run(runtime, PARSPAN_DEPEND_IN, reads, counts[0] - counts[1]);
  } else if (counts[1]) {
    void **next = log_run(runtime, PARSPAN_DEPEND_OUT, dependences + 5, counts[2]);
    next = log_run(runtime, PARSPAN_DEPEND_MUTEX, next, counts[3]);
    next = log_run(runtime, PARSPAN_DEPEND_IN, next, counts[4]);
    for (; next < dependences + 5 + counts[1]; next++)
      log_object(runtime, *next);
  }
}

bool parspan_gnu_is_cancelled(const ParspanRuntime *runtime) {
  return ((bool (*)(int))PARSPAN_REAL_ADDRESS(GOMP_cancellation_point, runtime))(CANCEL_TASKGROUP);
}

/* A cancelled task waits for nothing, and serial tasks follow each other anyway. */
void parspan_gnu_await(const ParspanRuntime *runtime, ParspanFrame *frame, void **dependences) {
  parspan_gnu_begin_wait(frame, PARSPAN_EVENT_WAIT);
  if (dependences && !frame->serial && !parspan_gnu_is_cancelled(runtime))
    parspan_gnu_log_dependences(runtime, dependences);
}

PARSPAN_EXPORT void GOMP_taskwait_depend(void **dependences) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  ParspanFrame *frame = parspan_gnu_frame(runtime);
  if (frame)
    parspan_gnu_await(runtime, frame, dependences);
  PARSPAN_REAL(GOMP_taskwait_depend, runtime)(dependences);
  if (frame)
    parspan_gnu_resume(frame);
}

/* libgomp makes an empty task of this too, but one whose end would not show. */
void GOMP_taskwait_depend_nowait(void **dependences) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  if (parspan_gnu_frame(runtime))
    parspan_gnu_spawn_empty(runtime, PARSPAN_CALLER(), dependences);
  else
    PARSPAN_REAL_OR_OTHER(GOMP_taskwait_depend_nowait, runtime, PARSPAN_CALLER())(dependences);
}
