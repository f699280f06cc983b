/* Threads, parallel regions and teams. */
#include "callbacks.h"

#include <string.h>

static void on_thread_begin(ompt_thread_t type, ompt_data_t *thread_data) {
  if (type == ompt_thread_initial)
    parspan_thread_attach_root();
  else
    parspan_thread_attach_worker();
  parspan_frame_require();
}

static void on_thread_end(ompt_data_t *thread_data) {
  parspan_shutdown_end_spin();
}

/* After fork() the child's runtime starts neither the tool nor, in libomp 14, its thread again.
 * Otherwise this changes nothing. */
static ParspanThread *attach_for_first_region(const ParspanRuntime *runtime) {
  ParspanThread *thread = parspan_thread_attach_root();
  parspan_notice_module(PARSPAN_NOTICE_RUNTIME, &runtime->module);
  return parspan_frame_require() ? thread : NULL;
}

static void on_parallel_begin(ompt_data_t *task, const ompt_frame_t *task_frame,
                              ompt_data_t *parallel, unsigned requested, int flags,
                              const void *address) {
  ParspanRuntime *runtime = parspan_runtime_at(PARSPAN_CALLER());
  ParspanThread *thread = parspan_omp_recorder();
  parallel->ptr = NULL;
  if (runtime && !(thread && parspan_omp.has_been_in_team))
    thread = attach_for_first_region(runtime);
  if (!runtime || !thread)
    return;
  ParspanFrame *frame = parspan_omp.frame;
  ParspanHints *hints = &parspan_omp.hints;
  bool league = flags & ompt_parallel_league;
  /* libomp starts a region of its own inside each team of a league. */
  bool own = league || (frame->region && frame->region->league);
  ParspanSiteKind kind = league ? PARSPAN_SITE_TEAMS : PARSPAN_SITE_PARALLEL;
  ParspanFork fork = {
      .runtime = runtime,
      .site = own && !league ? 0 : parspan_omp_take_site(kind, &hints->region, address),
      .choice = own ? PARSPAN_TEAM_DEFAULT
                    : parspan_team_choose(runtime, hints->team_size, requested == 1),
      .is_league = league,
      .adds_level = !own,
      .loop = hints->loop};
  ParspanRegion *region = parspan_team_fork(thread, &fork);
  memset(region->tickets, 0, sizeof region->tickets);
  hints->loop.kind = PARSPAN_SITE_UNKNOWN;
  hints->team_size = 0;
  frame->forking = true;
  parallel->ptr = region;
}

static void on_parallel_end(ompt_data_t *parallel, ompt_data_t *task, int flags,
                            const void *address) {
  ParspanThread *thread = parspan_omp_recorder();
  if (thread)
    parspan_emit(thread, PARSPAN_EVENT_JOIN_TEAM);
}

static void enter_team(ParspanRegion *region, unsigned size, unsigned index) {
  parspan_omp.frame->forking = false;
  ParspanFrame *frame = parspan_team_enter(region, size, index);
  if (frame)
    frame->outer_task = parspan_omp.task;
  parspan_omp.task = 0;
}

static void on_implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t *parallel,
                             ompt_data_t *task, unsigned size, unsigned index, int flags) {
  ParspanThread *thread = parspan_omp_recorder();
  ParspanFrame *frame = parspan_omp.frame;
  if (!thread)
    return;
  if (endpoint == ompt_scope_begin) {
    /* Inside gcc's teams the runtime passes the first thread the enclosing region's data.
     * A thread's initial task has no region of ours, and needs none. */
    ParspanRegion *region = frame->forking ? &frame->forked : parallel ? parallel->ptr : NULL;
    if (region)
      enter_team(region, size, index);
  } else if (parspan_frame_is_libomps(frame)) {
    /* A worker gets here only when it is next woken, so its region may be gone. */
    parspan_emit(thread, PARSPAN_EVENT_LEAVE_TEAM);
    parspan_omp.task = frame->outer_task;
    parspan_omp.frame = frame->outer;
  }
}

bool parspan_regions_register(ompt_set_callback_t set) {
  return PARSPAN_REGISTER(set, ompt_callback_thread_begin, ompt_callback_thread_begin_t,
                          on_thread_begin) &&
         PARSPAN_REGISTER(set, ompt_callback_thread_end, ompt_callback_thread_end_t,
                          on_thread_end) &&
         PARSPAN_REGISTER(set, ompt_callback_parallel_begin, ompt_callback_parallel_begin_t,
                          on_parallel_begin) &&
         PARSPAN_REGISTER(set, ompt_callback_parallel_end, ompt_callback_parallel_end_t,
                          on_parallel_end) &&
         PARSPAN_REGISTER(set, ompt_callback_implicit_task, ompt_callback_implicit_task_t,
                          on_implicit_task);
}
