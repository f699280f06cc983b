/* Taskwaits, taskgroups, barriers and single. */
#include "gnu.h"

/* Enough to tell apart the barriers of a region, in two bytes. */
#define N_PLACES 16381U

PARSPAN_INLINE void wait_for_tasks(ParspanFrame *frame, void (*real)(void), ParspanTag join) {
  if (frame)
    parspan_gnu_begin_wait(frame, PARSPAN_EVENT_WAIT);
  real();
  parspan_gnu_end_wait(frame, join);
}

PARSPAN_EXPORT void GOMP_taskwait(void) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  wait_for_tasks(parspan_gnu_frame(runtime), PARSPAN_REAL(GOMP_taskwait, runtime),
                 PARSPAN_EVENT_JOIN_CHILDREN);
}

PARSPAN_EXPORT void GOMP_taskgroup_end(void) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  wait_for_tasks(parspan_gnu_frame(runtime), PARSPAN_REAL(GOMP_taskgroup_end, runtime),
                 PARSPAN_EVENT_JOIN_SCOPE);
}

PARSPAN_EXPORT void GOMP_taskgroup_start(void) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  if (parspan_gnu_frame(runtime))
    parspan_emit(parspan_thread, PARSPAN_EVENT_OPEN_SCOPE);
  PARSPAN_REAL(GOMP_taskgroup_start, runtime)();
}

/* In serial code a barrier only runs the tasks that are left, each of which is logged as a call. */
PARSPAN_INLINE ParspanFrame *reach_barrier(const ParspanRuntime *runtime, ParspanTag tag) {
  ParspanFrame *frame = parspan_gnu_team_frame(runtime);
  if (frame) {
    parspan_emit1_promptly(parspan_thread, PARSPAN_EVENT_PLACE,
                           (uintptr_t)PARSPAN_CALLER() % N_PLACES);
    frame->loop.open = false; /* a cancelled loop has no other end */
    parspan_gnu_begin_wait(frame, tag);
  }
  return frame;
}

/* libomp would take our address for the program's, if the call were not our last step. */
#define WRAP_BARRIER(name, parameters, ...)                                                        \
  PARSPAN_EXPORT void name parameters {                                                            \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    __auto_type real = PARSPAN_REAL(name, runtime);                                                \
    ParspanFrame *frame = reach_barrier(runtime, PARSPAN_EVENT_BARRIER);                           \
    if (!frame) {                                                                                  \
      real(__VA_ARGS__);                                                                           \
      return;                                                                                      \
    }                                                                                              \
    real(__VA_ARGS__);                                                                             \
    parspan_gnu_end_wait(frame, PARSPAN_EVENT_JOIN_BARRIER);                                       \
  }

WRAP_BARRIER(GOMP_barrier, (void))
WRAP_BARRIER(GOMP_loop_end, (void))
WRAP_BARRIER(GOMP_sections_end, (void))
WRAP_BARRIER(GOMP_single_copy_end, (void *copied), copied)

/* A thread that is slow to wake is told of a cancellation that came after the barrier was over. */
static void leave_cancellable(ParspanFrame *frame, bool is_cancelled) {
  unsigned *most = &frame->region->passed_barriers;
  if (!is_cancelled)
    __atomic_store_n(most, frame->passed_barriers + 1, __ATOMIC_RELEASE);
  bool has_passed = __atomic_load_n(most, __ATOMIC_ACQUIRE) > frame->passed_barriers;
  frame->passed_barriers += has_passed;
  parspan_gnu_end_wait(frame, has_passed ? PARSPAN_EVENT_JOIN_BARRIER : PARSPAN_EVENT_RESUME);
}

#define WRAP_CANCELLABLE(name)                                                                     \
  PARSPAN_EXPORT bool name(void) {                                                                 \
    ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();                                               \
    ParspanFrame *frame = reach_barrier(runtime, PARSPAN_EVENT_WAIT);                              \
    if (!frame)                                                                                    \
      return PARSPAN_REAL(name, runtime)();                                                        \
    bool is_cancelled = PARSPAN_REAL(name, runtime)();                                             \
    leave_cancellable(frame, is_cancelled);                                                        \
    return is_cancelled;                                                                           \
  }

WRAP_CANCELLABLE(GOMP_barrier_cancel)
WRAP_CANCELLABLE(GOMP_loop_end_cancel)
WRAP_CANCELLABLE(GOMP_sections_end_cancel)

/* It ends the taskgroup of a loop, sections or scope with task reductions, then has a barrier. */
PARSPAN_EXPORT void GOMP_workshare_task_reduction_unregister(bool is_cancelled) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  ParspanFrame *frame = reach_barrier(runtime, PARSPAN_EVENT_WAIT);
  PARSPAN_REAL(GOMP_workshare_task_reduction_unregister, runtime)(is_cancelled);
  parspan_gnu_end_wait(frame, is_cancelled ? PARSPAN_EVENT_RESUME : PARSPAN_EVENT_JOIN_BARRIER);
}

/* gcc marks no end: the next construct or barrier is its end. */
PARSPAN_EXPORT bool GOMP_single_start(void) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  bool is_seen = parspan_gnu_team_frame(runtime);
  if (is_seen)
    parspan_construct_begin(parspan_thread, parspan_site_at(PARSPAN_SITE_SINGLE, PARSPAN_CALLER()));
  else if (runtime->observed)
    parspan_omp.hints.block = (ParspanPlace){.call = PARSPAN_CALLER()};
  bool executes = PARSPAN_REAL(GOMP_single_start, runtime)();
  if (is_seen && executes)
    parspan_emit1(parspan_thread, PARSPAN_EVENT_PIECE, 1);
  return executes;
}

/* The thread that is to run the block gets NULL at once. The others wait for it in a barrier, which
 * is all that OMPT shows. */
PARSPAN_EXPORT void *GOMP_single_copy_start(void) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  bool is_seen = parspan_omp_team_recorder() && parspan_omp.frame->runtime == runtime;
  if (is_seen)
    parspan_construct_begin(parspan_thread, parspan_site_at(PARSPAN_SITE_SINGLE, PARSPAN_CALLER()));
  ParspanFrame *frame = reach_barrier(runtime, PARSPAN_EVENT_WAIT);
  void *copied = PARSPAN_REAL(GOMP_single_copy_start, runtime)();
  parspan_gnu_end_wait(frame, copied ? PARSPAN_EVENT_JOIN_BARRIER : PARSPAN_EVENT_RESUME);
  if (is_seen && !copied)
    parspan_emit1(parspan_thread, PARSPAN_EVENT_PIECE, 1);
  return copied;
}
