/* From a thread's registers and the top of its stack to its callers. It needs no frame pointers. */
#pragma once

#include "launcher/sampler/spaces.h"

#define PARSPAN_MAX_FRAMES 128

typedef struct {
  ParspanRegisters registers;
  const uint8_t *stack; /* a copy, from the stack pointer up */
  size_t stack_size;
} ParspanSnapshot;

/* Innermost first; never empty. A caller's address is within its call instruction. */
typedef struct {
  size_t count;
  ParspanFrame *frames[PARSPAN_MAX_FRAMES];
} ParspanTrace;

/* The trace ends below the runtime that called the program's code, and below what starts a process
 * or a thread. Above the leaf's own caller, it has no address twice. */
void parspan_unwind(ParspanSpace *space, const ParspanSnapshot *snapshot, ParspanTrace *trace);
