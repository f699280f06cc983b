/* Parallel regions and teams. */
#include "gnu.h"

#include "format/registers.h"

static void hint_region(ParspanRuntime *runtime, const ParspanPlace *place, unsigned threads,
                        const ParspanLoopSpec *loop) {
  parspan_runtime_check(runtime);
  if (!runtime->observed)
    return;
  parspan_omp.hints.region = *place;
  parspan_omp.hints.team_size = threads;
  if (loop) {
    parspan_omp.hints.loop = *loop;
    parspan_loop_resolve(runtime, &parspan_omp.hints.loop);
  }
}

ParspanRegion *parspan_gnu_fork(ParspanRuntime *runtime, const ParspanPlace *place, void *data,
                                unsigned threads, const ParspanLoopSpec *loop) {
  if (!parspan_is_libgomp(runtime))
    hint_region(runtime, place, threads, loop);
  ParspanThread *thread = parspan_gnu_recorder(runtime);
  if (!thread || !parspan_frame_require())
    return NULL;
  ParspanFork fork = {.runtime = runtime,
                      .site = parspan_site(PARSPAN_SITE_PARALLEL, place),
                      .choice = parspan_team_choose(runtime, threads, false),
                      .adds_level = true};
  if (loop) {
    fork.loop = *loop;
    parspan_loop_resolve(runtime, &fork.loop);
  }
  ParspanRegion *region = parspan_team_fork(thread, &fork);
  region->body = (ParspanGnuBody *)place->body;
  region->data = data;
  return region;
}

static ParspanFrame *enter(ParspanRegion *region, unsigned index) {
  ParspanFrame *frame = parspan_team_enter(
      region, (unsigned)PARSPAN_ASK(omp_get_num_threads, region->runtime), index);
  if (!frame)
    return NULL;
  frame->never_idles = frame->size == 1;
  frame->spawns_plainly = !frame->serial && !PARSPAN_ASK(omp_get_cancellation, region->runtime);
  return frame;
}

__attribute__((noinline)) static void run_body(const ParspanRegion *region) {
  volatile uint64_t mark[] = {PARSPAN_BODY_MARK, (uintptr_t)region->body};
  region->body(region->data);
  mark[0] = 0;
  (void)mark;
}

/* Nothing of ours runs on a worker after the region's last barrier, so it leaves the team before.
 * It keeps the frame for the tasks that it runs in that barrier, until its next region. */
static void run_worker(ParspanRegion *region, unsigned index) {
  parspan_thread_attach_worker();
  if (parspan_omp.frame && parspan_omp.frame->outer)
    parspan_omp.frame = parspan_omp.frame->outer;
  ParspanFrame *frame = enter(region, index);
  run_body(region);
  if (parspan_gnu_still_recorder(frame))
    parspan_gnu_begin_wait(frame, PARSPAN_EVENT_LEAVE_TEAM);
}

static void reach_last_barrier(ParspanFrame *frame) {
  if (parspan_gnu_still_recorder(frame))
    parspan_gnu_begin_wait(frame, PARSPAN_EVENT_BARRIER);
}

void parspan_gnu_run_member(void *data) {
  ParspanRegion *region = data;
  unsigned index = (unsigned)PARSPAN_ASK(omp_get_thread_num, region->runtime);
  if (index > 0) {
    run_worker(region, index);
    return;
  }
  ParspanFrame *frame = enter(region, 0);
  run_body(region);
  reach_last_barrier(frame);
}

void parspan_gnu_enter_first(ParspanRegion *region) {
  if (region)
    enter(region, 0);
}

void parspan_gnu_join(ParspanRegion *region) {
  ParspanFrame *frame = parspan_omp.frame;
  if (!region || !frame || frame->region != region)
    return;
  parspan_omp.frame = frame->outer;
  if (parspan_thread) {
    parspan_emit(parspan_thread, PARSPAN_EVENT_LEAVE_TEAM);
    parspan_emit_if(parspan_thread, PARSPAN_EVENT_JOIN_TEAM, true);
  }
}

PARSPAN_WRAP_REGION(GOMP_parallel, parspan_gnu_join, NULL,
                    (ParspanGnuBody * body, void *data, unsigned threads, unsigned flags), threads,
                    flags)
PARSPAN_WRAP_REGION(GOMP_parallel_start, parspan_gnu_enter_first, NULL,
                    (ParspanGnuBody * body, void *data, unsigned threads), threads)

PARSPAN_EXPORT void GOMP_parallel_end(void) {
  ParspanRuntime *runtime = PARSPAN_GNU_RUNTIME();
  ParspanFrame *frame = parspan_omp.frame;
  bool is_ours = frame && frame->runtime == runtime && parspan_is_libgomp(runtime) &&
                 frame->running.activity == PARSPAN_IN_PROGRAM;
  if (is_ours)
    reach_last_barrier(frame);
  PARSPAN_REAL(GOMP_parallel_end, runtime)();
  if (is_ours)
    parspan_gnu_join(frame->region);
}

PARSPAN_EXPORT unsigned GOMP_parallel_reductions(ParspanGnuBody *body, void *data, unsigned threads,
                                                 unsigned flags) {
  ParspanRuntime *runtime = parspan_gnu_runtime(body);
  __auto_type real = PARSPAN_REAL(GOMP_parallel_reductions, runtime);
  ParspanPlace place = {.call = PARSPAN_CALLER(), .body = body};
  ParspanRegion *region = parspan_gnu_fork(runtime, &place, data, threads, NULL);
  if (!region)
    return real(body, data, threads, flags);
  region->reductions = *(void **)data;
  unsigned size = real(parspan_gnu_run_member, region, threads, flags);
  parspan_gnu_join(region);
  return size;
}

/* On any machine, libgomp runs the teams of a league one after another on the calling thread. */
PARSPAN_EXPORT void GOMP_teams_reg(ParspanGnuBody *body, void *data, unsigned teams, unsigned limit,
                                   unsigned flags) {
  ParspanRuntime *runtime = parspan_gnu_runtime(body);
  ParspanPlace place = {.call = PARSPAN_CALLER(), .body = body};
  ParspanThread *thread = parspan_gnu_recorder(runtime);
  ParspanRegion *region = NULL;
  if (!parspan_is_libgomp(runtime))
    hint_region(runtime, &place, 0, NULL);
  if (thread && parspan_frame_require()) {
    region =
        parspan_team_fork(thread, &(ParspanFork){.runtime = runtime,
                                                 .site = parspan_site(PARSPAN_SITE_TEAMS, &place),
                                                 .choice = PARSPAN_TEAM_SERIAL});
    parspan_team_enter(region, 1, 0);
  }
  PARSPAN_REAL(GOMP_teams_reg, runtime)(body, data, teams, limit, flags);
  parspan_gnu_join(region);
}

/* A library may call this through a weak reference, and so find ours where there is no other. */
#define WRAP_SET_THREADS(function, abi, name, Count)                                               \
  PARSPAN_EXPORT void function(Count count) {                                                      \
    ParspanRuntime *runtime = PARSPAN_ROUTINE_RUNTIME(abi);                                        \
    void (*real)(Count) = runtime ? PARSPAN_REAL_ADDRESS(name, runtime) : NULL;                    \
    if (runtime)                                                                                   \
      __atomic_store_n(&parspan_program_sets_team_size, true, __ATOMIC_RELAXED);                   \
    if (real || (real = parspan_entry_find_elsewhere(#name, PARSPAN_CALLER())))                    \
      real(count);                                                                                 \
  }

PARSPAN_WRAP_ROUTINE(WRAP_SET_THREADS, omp_set_num_threads, "OMP_1.0", int)
PARSPAN_WRAP_ROUTINE(WRAP_SET_THREADS, omp_set_num_threads_, "OMP_1.0", const int32_t *)
WRAP_SET_THREADS(omp_set_num_threads_8_, &parspan_gnu_abi, omp_set_num_threads_8_, const int64_t *)
