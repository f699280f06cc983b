/* Threads, parallel regions and teams. */
#include "loops.h"

#include <stdlib.h>
#include <string.h>

/* Frames are kept for reuse until the thread ends. Without memory the thread goes unrecorded. */
static ParspanFrame *push_frame(void) {
  ParspanFrame *outer = parspan_omp.frame;
  ParspanFrame *frame = outer ? outer->inner : NULL;
  if (!frame) {
    PARSPAN_VISIT();
    frame = calloc(1, sizeof *frame);
    if (!frame) {
      parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, "a thread for which there was no memory");
      return parspan_omp.frame = NULL;
    }
    *frame = (ParspanFrame){.outer = outer, .serial = true, .size = 1};
    if (outer)
      outer->inner = frame;
  }
  return parspan_omp.frame = frame;
}

static void on_thread_begin(ompt_thread_t type, ompt_data_t *thread_data) {
  if (type == ompt_thread_initial)
    parspan_thread_attach_root();
  else
    parspan_thread_attach_worker();
  if (!parspan_omp.frame)
    push_frame();
}

/* The runtime may call this on another thread than the one that ends, so only a worker, which is
 * outside all regions by now, can be sure that the frames are its own to free. */
static void on_thread_end(ompt_data_t *thread_data) {
  ParspanFrame *frame = parspan_omp.frame;
  parspan_shutdown_end_spin();
  if (!frame || frame->outer || (parspan_thread && parspan_thread->has_task))
    return;
  parspan_omp.frame = NULL;
  for (ParspanFrame *inner; frame; frame = inner) {
    inner = frame->inner;
    free(frame->team_memory);
    free(frame);
  }
}

static ParspanTeamChoice team_choice(const ParspanRuntime *runtime, unsigned level,
                                     unsigned requested) {
  const ParspanHints *hints = &parspan_omp.hints;
  bool asks_for_one = hints->serialized || hints->team_size == 1;
  if ((int)level >= parspan_runtime_max_active_levels(runtime))
    return PARSPAN_TEAM_SERIAL;
  if ((requested == 1 || asks_for_one) && parspan_runtime_max_threads(runtime) > 1)
    return PARSPAN_TEAM_SERIAL;
  if (asks_for_one) /* as if(omp_get_max_threads() > 1) does */
    return PARSPAN_TEAM_UNSURE;
  return hints->team_size || __atomic_load_n(&parspan_program_sets_team_size, __ATOMIC_RELAXED)
             ? PARSPAN_TEAM_SIZED
             : PARSPAN_TEAM_DEFAULT;
}

/* After fork() the child's runtime starts neither the tool nor, in libomp 14, its thread again.
 * Otherwise this changes nothing. */
static ParspanThread *attach_for_first_region(const ParspanRuntime *runtime) {
  ParspanThread *thread = parspan_thread_attach_root();
  parspan_notice_module(PARSPAN_NOTICE_RUNTIME, &runtime->module);
  return parspan_omp.frame || push_frame() ? thread : NULL;
}

static void on_parallel_begin(ompt_data_t *task, const ompt_frame_t *task_frame,
                              ompt_data_t *parallel, unsigned requested, int flags,
                              const void *address) {
  const ParspanRuntime *runtime = parspan_runtime_at(PARSPAN_CALLER());
  ParspanThread *thread = parspan_omp_recorder();
  parallel->ptr = NULL;
  if (runtime && !(thread && parspan_omp.has_been_in_team))
    thread = attach_for_first_region(runtime);
  if (!runtime || !thread)
    return;
  ParspanFrame *frame = parspan_omp.frame;
  ParspanHints *hints = &parspan_omp.hints;
  ParspanRegion *region = &frame->forked;
  bool league = flags & ompt_parallel_league;
  /* libomp starts a region of its own inside each team of a league. */
  bool own = league || (frame->region && frame->region->league);
  unsigned level = frame->region ? frame->region->level : 0;
  ParspanTeamChoice choice = own ? PARSPAN_TEAM_DEFAULT : team_choice(runtime, level, requested);
  uint32_t site = own && !league
                      ? 0
                      : parspan_omp_take_site(league ? PARSPAN_SITE_TEAMS : PARSPAN_SITE_PARALLEL,
                                              &hints->region, address);
  parspan_emit2(thread, PARSPAN_EVENT_FORK, site, choice);

  region->id = parspan_issue_id(thread);
  region->serial = choice == PARSPAN_TEAM_SERIAL || choice == PARSPAN_TEAM_UNSURE;
  region->level = level + !(own || region->serial);
  region->league = league;
  region->loop = hints->loop;
  memset(region->tickets, 0, sizeof region->tickets);
  hints->loop.kind = PARSPAN_SITE_UNKNOWN;
  hints->team_size = 0;
  hints->serialized = false;
  frame->forking = true;
  parallel->ptr = region;
}

static void on_parallel_end(ompt_data_t *parallel, ompt_data_t *task, int flags,
                            const void *address) {
  ParspanThread *thread = parspan_omp_recorder();
  if (thread)
    parspan_emit(thread, PARSPAN_EVENT_JOIN_TEAM);
}

static void enter_team(ParspanThread *thread, ParspanRegion *region, unsigned size,
                       unsigned index) {
  ParspanFrame *frame = push_frame();
  if (!frame)
    return;
  frame->outer->forking = false;
  frame->region = region;
  frame->serial = region->serial && size == 1;
  frame->size = size;
  frame->index = index;
  frame->outer_task = parspan_omp.task;
  frame->constructs = 0;
  frame->in_barrier = false;
  frame->loop.open = false;
  frame->awaits_chunks = false;
  parspan_omp.task = 0;
  if (!parspan_omp.has_been_in_team) { /* the runtime has bound the thread by now */
    parspan_omp.has_been_in_team = true;
    parspan_thread_record_affinity(thread);
  }
  if (index != parspan_omp.rank)
    parspan_emit1(thread, PARSPAN_EVENT_RANK, parspan_omp.rank = index);
  parspan_emit2(thread, PARSPAN_EVENT_ENTER_TEAM, region->id, size);
  if (region->loop.kind)
    parspan_loop_open(&region->loop);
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
      enter_team(thread, region, size, index);
  } else if (frame->outer) {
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
