/* From a thread's registers and the top of its stack to its callers. It needs no frame pointers. */
#pragma once

#include "launcher/sampler/spaces.h"

#define PARSPAN_MAX_FRAMES 128
/* Ends a walk through a stack that leads round in a circle. */
#define PARSPAN_LONGEST_WALK 1024

typedef struct {
  ParspanRegisters registers;
  const uint8_t *stack; /* a copy, from the stack pointer up */
  size_t stack_size;
  uint32_t pid;
  uint64_t ticks;
  ParspanThreadMode mode;
} ParspanSnapshot;

/* Every frame that the copy of the stack reaches, innermost first; never empty. A caller's address
 * is within its call instruction. */
typedef struct {
  size_t count;
  bool is_whole; /* it ends at what starts a process or a thread */
  struct {
    ParspanFrame *frame;
    ParspanRegisters registers; /* those that a call may change are still the leaf's */
  } at[PARSPAN_LONGEST_WALK];
} ParspanWalk;

/* The same without what only starts a task, a region's body, a thread or a process. Above the
 * leaf's own caller, it has no address twice. */
typedef struct {
  size_t count;
  ParspanFrame *frames[PARSPAN_MAX_FRAMES];
} ParspanTrace;

void parspan_unwind(ParspanSpace *space, const ParspanSnapshot *snapshot, ParspanWalk *walk);
void parspan_walk_shorten(const ParspanWalk *walk, ParspanTrace *trace);
