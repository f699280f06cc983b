/* Parallel regions and a thread's frames, for both runtimes. */
#pragma once

#include "loops.h"

/* What a program asks of a region. */
typedef struct {
  ParspanRuntime *runtime;
  uint32_t site;
  ParspanTeamChoice choice;
  bool is_league;
  bool adds_level; /* it counts towards the limit of nested regions, unless it is serial */
  ParspanLoopSpec loop;
} ParspanFork;

/* The thread's frame. The first call makes the outermost one. NULL if there is no memory. */
ParspanFrame *parspan_frame_require(void);
/* A frame inside the present one, that is of no team. NULL if there is no memory. */
ParspanFrame *parspan_frame_push(ParspanRuntime *runtime);

/* `asked` is the size that the program names, or 0. */
ParspanTeamChoice parspan_team_choose(const ParspanRuntime *runtime, unsigned asked,
                                      bool gets_one_thread);
/* Needs a frame, and gives that frame's `forked`. */
ParspanRegion *parspan_team_fork(ParspanThread *thread, const ParspanFork *fork);
/* Pushes a frame, even if the thread is not recorded. */
ParspanFrame *parspan_team_enter(ParspanRegion *region, unsigned size, unsigned index);

/* Set by omp_set_num_threads(). */
extern bool parspan_program_sets_team_size;
