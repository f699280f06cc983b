/* Taskwaits, taskgroups and barriers. */
#include "callbacks.h"

/* The two kinds that OpenMP 5.1 deprecates, and libomp 14 sends. */
enum {
  SYNC_BARRIER = 1,
  SYNC_BARRIER_IMPLICIT = 2,
};

static void on_barrier(ParspanThread *thread, int kind, bool begins, const ompt_data_t *parallel,
                       const void *address) {
  ParspanFrame *frame = parspan_omp.frame;
  if (!parspan_frame_is_libomps(frame))
    return;
  frame->loop.open = false; /* a cancelled loop has no other end */
  frame->in_barrier = begins;
  /* A reduction combines inside an implementation barrier, so that one is reached at its end.
   * The region's last barrier ends late in workers, with no region: LEAVE_TEAM stands for it. */
  if (begins && kind == ompt_sync_region_barrier_explicit && address)
    parspan_emit1(thread, PARSPAN_EVENT_EXPLICIT_BARRIER,
                  parspan_site_at(PARSPAN_SITE_BARRIER, address));
  else if (begins)
    parspan_emit(thread, kind == ompt_sync_region_barrier_implementation ? PARSPAN_EVENT_WAIT
                                                                         : PARSPAN_EVENT_BARRIER);
  else if (parallel && kind != ompt_sync_region_barrier_implicit_parallel &&
           kind != ompt_sync_region_barrier_teams)
    parspan_emit(thread, PARSPAN_EVENT_JOIN_BARRIER);
}

/* In a team of one that has run every task to its end at once, there is nothing to wait for. */
PARSPAN_INLINE void on_taskwait(ParspanThread *thread, bool begins) {
  if (!begins)
    parspan_emit_last(thread, PARSPAN_EVENT_JOIN_CHILDREN);
  else if (parspan_omp.frame->size > 1 || parspan_omp.has_deferred)
    parspan_emit_last(thread, PARSPAN_EVENT_WAIT);
}

PARSPAN_OTHER_CASES static void on_any_wait(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint,
                                            ompt_data_t *parallel, ompt_data_t *task,
                                            const void *address) {
  ParspanThread *thread = parspan_omp_recorder();
  if (!thread)
    return;
  bool begins = endpoint == ompt_scope_begin;
  parspan_tasks_settle(thread, task);
  switch ((int)kind) {
  case ompt_sync_region_taskwait:
    on_taskwait(thread, begins);
    break;
  case ompt_sync_region_taskgroup:
    parspan_emit(thread, begins ? PARSPAN_EVENT_WAIT : PARSPAN_EVENT_JOIN_SCOPE);
    break;
  case SYNC_BARRIER:
  case SYNC_BARRIER_IMPLICIT:
  case ompt_sync_region_barrier_explicit:
  case ompt_sync_region_barrier_implementation:
  case ompt_sync_region_barrier_implicit_workshare:
  case ompt_sync_region_barrier_implicit_parallel:
  case ompt_sync_region_barrier_teams:
    on_barrier(thread, kind, begins, parallel, address);
    break;
  default:
    parspan_omp_notice_unknown("wait kind", kind);
  }
}

/* The commonest case comes first, where it needs no registers saved. */
static void on_wait(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                    ompt_data_t *task, const void *address) {
  ParspanThread *thread = parspan_omp_recorder();
  if (thread && kind == ompt_sync_region_taskwait && !(parspan_omp.task & PARSPAN_TASK_UNTIED))
    on_taskwait(thread, endpoint == ompt_scope_begin);
  else
    on_any_wait(kind, endpoint, parallel, task, address);
}

/* A taskgroup's region starts at its brace, long before its wait. */
static void on_sync_region(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint,
                           ompt_data_t *parallel, ompt_data_t *task, const void *address) {
  if (kind != ompt_sync_region_taskgroup || endpoint != ompt_scope_begin)
    return;
  ParspanThread *thread = parspan_omp_recorder();
  if (thread)
    parspan_emit(thread, PARSPAN_EVENT_OPEN_SCOPE);
}

/* Combining is the program's work, even where the runtime does it inside a barrier. */
static void on_reduction(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint,
                         ompt_data_t *parallel, ompt_data_t *task, const void *address) {
  ParspanThread *thread = parspan_omp_recorder();
  if (thread && parspan_omp.frame->in_barrier && !parspan_omp.task)
    parspan_emit(thread, endpoint == ompt_scope_begin ? PARSPAN_EVENT_RESUME : PARSPAN_EVENT_WAIT);
}

bool parspan_waits_register(ompt_set_callback_t set) {
  PARSPAN_REGISTER(set, ompt_callback_reduction, ompt_callback_sync_region_t, on_reduction);
  return PARSPAN_REGISTER(set, ompt_callback_sync_region, ompt_callback_sync_region_t,
                          on_sync_region) &&
         PARSPAN_REGISTER(set, ompt_callback_sync_region_wait, ompt_callback_sync_region_t,
                          on_wait);
}
