#include "teams.h"

#include <stdlib.h>

PARSPAN_THREAD_LOCAL ParspanOmpThread parspan_omp;
bool parspan_program_sets_team_size;

static pthread_key_t exit_key;

/* A thread that exits inside a region of its own leaves its frames to the rest of that team. */
static void free_frames(void *outermost) {
  if (parspan_omp.frame != outermost && parspan_thread && parspan_thread->has_task)
    return;
  parspan_omp.frame = NULL;
  for (ParspanFrame *frame = outermost, *inner; frame; frame = inner) {
    inner = frame->inner;
    free(frame);
  }
}

static void forget_parent(void) {
  ParspanFrame *frame = parspan_omp.frame;
  parspan_omp =
      (ParspanOmpThread){.inherited = frame && frame->outer ? frame : parspan_omp.inherited};
  pthread_setspecific(exit_key, NULL);
}

void parspan_omp_init(void) {
  static bool is_done;
  static ParspanSpinLock lock;
  if (__atomic_load_n(&is_done, __ATOMIC_ACQUIRE))
    return;
  parspan_spin_lock(&lock);
  if (!is_done) {
    pthread_key_create(&exit_key, free_frames);
    pthread_atfork(NULL, NULL, forget_parent);
    __atomic_store_n(&is_done, true, __ATOMIC_RELEASE);
  }
  parspan_spin_unlock(&lock);
}

/* Frames are kept for reuse until the thread ends. Without memory the thread goes unrecorded. */
__attribute__((noinline)) static ParspanFrame *add_frame(ParspanFrame *outer) {
  PARSPAN_VISIT();
  parspan_omp_init();
  ParspanFrame *frame = malloc(sizeof *frame);
  if (!frame) {
    parspan_notice(PARSPAN_NOTICE_UNMEASURED, 0, "a thread for which there was no memory");
    return NULL;
  }
  *frame = (ParspanFrame){.outer = outer, .serial = true, .size = 1};
  if (outer)
    outer->inner = frame;
  else
    pthread_setspecific(exit_key, frame);
  return frame;
}

ParspanFrame *parspan_frame_require(void) {
  if (!parspan_omp.frame)
    parspan_omp.frame = add_frame(NULL);
  return parspan_omp.frame;
}

ParspanFrame *parspan_frame_push(ParspanRuntime *runtime) {
  ParspanFrame *outer = parspan_frame_require();
  ParspanFrame *frame = !outer ? NULL : outer->inner ? outer->inner : add_frame(outer);
  parspan_omp.frame = frame;
  if (!frame)
    return NULL;
  frame->runtime = runtime;
  frame->region = NULL;
  frame->serial = true;
  frame->size = 1;
  frame->index = 0;
  frame->constructs = 0;
  frame->passed_barriers = 0;
  frame->in_barrier = false;
  frame->spawns_plainly = false;
  frame->never_idles = false;
  frame->awaits_chunks = false;
  frame->loop.open = false;
  frame->running = (ParspanRunning){0};
  return frame;
}

/* One runtime knows nothing of another's regions. */
static unsigned level_in(const ParspanRuntime *runtime) {
  const ParspanFrame *frame = parspan_omp.frame;
  while (frame && frame->runtime != runtime)
    frame = frame->outer;
  return frame && frame->region ? frame->region->level : 0;
}

/* Before gcc 11, libgomp has a switch for nesting beside the limit. */
static bool is_too_deep(const ParspanRuntime *runtime) {
  unsigned level = level_in(runtime);
  return (int)level >= PARSPAN_ASK(omp_get_max_active_levels, runtime) ||
         (level && parspan_is_libgomp(runtime) && !PARSPAN_ASK(omp_get_nested, runtime));
}

ParspanTeamChoice parspan_team_choose(const ParspanRuntime *runtime, unsigned asked,
                                      bool gets_one_thread) {
  if (is_too_deep(runtime) ||
      ((gets_one_thread || asked == 1) && PARSPAN_ASK(omp_get_max_threads, runtime) > 1))
    return PARSPAN_TEAM_SERIAL;
  if (asked == 1) /* as if(omp_get_max_threads() > 1) does */
    return PARSPAN_TEAM_UNSURE;
  return asked || __atomic_load_n(&parspan_program_sets_team_size, __ATOMIC_RELAXED)
             ? PARSPAN_TEAM_SIZED
             : PARSPAN_TEAM_DEFAULT;
}

ParspanRegion *parspan_team_fork(ParspanThread *thread, const ParspanFork *fork) {
  ParspanRegion *region = &parspan_omp.frame->forked;
  parspan_emit2(thread, PARSPAN_EVENT_FORK, fork->site, fork->choice);
  region->runtime = fork->runtime;
  region->site = fork->site;
  region->id = parspan_issue_id(thread);
  region->serial = fork->choice == PARSPAN_TEAM_SERIAL || fork->choice == PARSPAN_TEAM_UNSURE;
  region->level = level_in(fork->runtime) + (fork->adds_level && !region->serial);
  region->league = fork->is_league;
  region->passed_barriers = 0;
  region->loop = fork->loop;
  return region;
}

static void log_entry(ParspanThread *thread, const ParspanFrame *frame) {
  if (!parspan_omp.has_been_in_team) { /* the runtime has bound the thread by now */
    parspan_omp.has_been_in_team = true;
    parspan_thread_record_affinity(thread);
  }
  if (frame->index != parspan_omp.rank)
    parspan_emit1(thread, PARSPAN_EVENT_RANK, parspan_omp.rank = frame->index);
  if (!frame->serial)
    parspan_emit1_promptly(thread, PARSPAN_EVENT_PLACE, frame->region->site);
  parspan_emit2(thread, PARSPAN_EVENT_ENTER_TEAM, frame->region->id, frame->size);
  if (frame->region->loop.kind)
    parspan_loop_open(&frame->region->loop);
}

ParspanFrame *parspan_team_enter(ParspanRegion *region, unsigned size, unsigned index) {
  ParspanFrame *frame = parspan_frame_push(region->runtime);
  if (!frame)
    return NULL;
  frame->region = region;
  frame->serial = region->serial && size == 1;
  frame->size = size;
  frame->index = index;
  if (parspan_thread)
    log_entry(parspan_thread, frame);
  return frame;
}
