/* The entry points that gcc and gfortran call. libgomp reports nothing to tools, so its events come
 * from these wrappers, and from those that they put around the bodies of regions and tasks. Where
 * libomp serves the calls, it reports them itself, and a wrapper only notes the pragma's place. */
#pragma once

#include "ompt/teams.h"

typedef void ParspanGnuBody(void *data);

static inline ParspanRuntime *parspan_gnu_running_runtime(void) {
  return parspan_omp.frame ? parspan_omp.frame->runtime : NULL;
}

/* A body lies in the calling module even where a tail call hides the caller. */
static inline ParspanRuntime *parspan_gnu_runtime(const void *inside) {
  ParspanRuntime *runtime = __atomic_load_n(&parspan_gnu_abi.global, __ATOMIC_ACQUIRE);
  return runtime ? runtime
                 : parspan_runtime_require(&parspan_gnu_abi, inside, parspan_gnu_running_runtime());
}

#define PARSPAN_GNU_RUNTIME() parspan_gnu_runtime(PARSPAN_CALLER())

/* Both runtimes have the API's routines, each under its own version, and in a process with both
 * the loader goes by that version. So `WRAP` defines a function for each, with the ABI to ask. */
#define PARSPAN_WRAP_ROUTINE(WRAP, name, gnu_version, ...)                                         \
  __asm__(".symver parspan_wrap_gnu_" #name ", " #name "@@" gnu_version);                          \
  __asm__(".symver parspan_wrap_llvm_" #name ", " #name "@VERSION");                               \
  WRAP(parspan_wrap_gnu_##name, &parspan_gnu_abi, name, __VA_ARGS__)                               \
  WRAP(parspan_wrap_llvm_##name, &parspan_llvm_abi, name, __VA_ARGS__)

/* For a routine, which a program may have without a runtime. Then the result is NULL. */
#define PARSPAN_ROUTINE_RUNTIME(abi) parspan_gnu_search(abi, PARSPAN_CALLER())

static inline ParspanRuntime *parspan_gnu_search(ParspanAbi *abi, const void *inside) {
  ParspanRuntime *runtime = __atomic_load_n(&abi->global, __ATOMIC_ACQUIRE);
  if (runtime)
    return runtime;
  ParspanRuntime *running = parspan_gnu_running_runtime();
  bool has_abi = running && (abi == &parspan_gnu_abi || !parspan_is_libgomp(running));
  return parspan_runtime_search(abi, inside, has_abi ? running : NULL);
}

/* library.c: starts the recording of this thread, and notes the runtime. */
__attribute__((cold)) ParspanThread *parspan_gnu_announce(const ParspanRuntime *runtime);

/* NULL if the runtime is libomp, or the thread is not recorded. */
static inline ParspanThread *parspan_gnu_recorder(const ParspanRuntime *runtime) {
  if (PARSPAN_LIKELY(parspan_omp.announced >> runtime->index & 1))
    return parspan_thread;
  return parspan_is_libgomp(runtime) ? parspan_gnu_announce(runtime) : NULL;
}

/* The frame for this call's tasks and waits, or NULL if the call is only to be passed on. In a team
 * of another runtime's, libgomp runs a task at once, like any other code. */
static inline ParspanFrame *parspan_gnu_frame(const ParspanRuntime *runtime) {
  if (PARSPAN_UNLIKELY(!parspan_gnu_recorder(runtime)))
    return NULL;
  ParspanFrame *frame = parspan_omp.frame;
  if (PARSPAN_LIKELY(frame && frame->runtime == runtime))
    return frame;
  return frame && frame->runtime ? NULL : parspan_frame_require();
}

/* The same for worksharing and barriers, which mean nothing in serial code. */
static inline ParspanFrame *parspan_gnu_team_frame(const ParspanRuntime *runtime) {
  ParspanFrame *frame = parspan_omp.frame;
  return frame && frame->runtime == runtime && !frame->serial && parspan_is_libgomp(runtime) &&
                 parspan_thread
             ? frame
             : NULL;
}

/* For after the program's code has run: it may have forked, or ended the recording. */
static inline ParspanThread *parspan_gnu_still_recorder(const ParspanFrame *frame) {
  return frame && frame == parspan_omp.frame ? parspan_thread : NULL;
}

/* Call before libgomp may run other tasks. */
PARSPAN_INLINE void parspan_gnu_begin_wait(ParspanFrame *frame, ParspanTag tag) {
  frame->running.activity = PARSPAN_WAITS;
  parspan_emit_last(parspan_thread, tag);
}

PARSPAN_INLINE void parspan_gnu_end_wait(ParspanFrame *frame, ParspanTag tag) {
  ParspanThread *thread = parspan_gnu_still_recorder(frame);
  if (!thread)
    return;
  frame->running.activity = PARSPAN_IN_PROGRAM;
  parspan_emit_if(thread, tag, frame->never_idles);
}

/* regions.c. `loop` is that of a combined construct. Gives the region whose body and data must be
 * replaced by parspan_gnu_run_member() and the region itself, or else NULL. */
ParspanRegion *parspan_gnu_fork(ParspanRuntime *runtime, const ParspanPlace *place, void *data,
                                unsigned threads, const ParspanLoopSpec *loop);
void parspan_gnu_run_member(void *region);
/* For the entry points of gcc 4.8 and before, whose first thread calls the body itself. */
void parspan_gnu_enter_first(ParspanRegion *region);
void parspan_gnu_join(ParspanRegion *region);

/* Defines the wrapper of an entry point that starts a region. `after` is one of the last two. */
#define PARSPAN_WRAP_REGION(name, after, loop, parameters, ...)                                    \
  PARSPAN_EXPORT void name parameters {                                                            \
    ParspanRuntime *runtime = parspan_gnu_runtime(body);                                           \
    ParspanPlace place = {.call = PARSPAN_CALLER(), .body = body};                                 \
    ParspanRegion *region = parspan_gnu_fork(runtime, &place, data, threads, loop);                \
    PARSPAN_REAL(name, runtime)                                                                    \
    (region ? parspan_gnu_run_member : body, region ? region : data, __VA_ARGS__);                 \
    after(region);                                                                                 \
  }

/* targets.c: whether code may have run without our knowing in which team. */
extern bool parspan_gnu_has_offloaded __attribute__((visibility("hidden")));
