/* The agent is a guest: it needs only libc, prints nothing, and takes no signal of the program's.
 * It is compiled without vector registers, so that tracing an access need not save them. */
#pragma once

#include "code/variants/plan.h"

#include <stddef.h>

#define PARSPAN_PAGE_SIZE ((uintptr_t)4096)
#define PARSPAN_XSAVE_SIZE 2688 /* up to AVX-512 */

/* As switch.S pushes them. */
typedef struct {
  uint64_t general[16]; /* by their numbers in the instruction set */
  uint64_t flags;
  uint64_t return_address;
  uint64_t word;
} ParspanRegisters;

enum {
  PARSPAN_REGISTER_RDI = 7
};

typedef struct {
  ParspanLoopPlan *plan;
  ParspanImageData *image;    /* NULL until the loop's module is loaded */
  uint64_t *least_speed_test; /* in the plan, for all loops */
  uint64_t due;               /* the iteration from which the next capture is */
  uint64_t step;
} ParspanAgentLoop;

/* watch.c */
extern ParspanAgentLoop parspan_agent_loops[PARSPAN_MAX_LOOPS];
/* Where a loop's counters are, from any thread's pointer. */
intptr_t parspan_agent_find_counters(size_t index);
void parspan_agent_on_hook(const ParspanRegisters *registers, const void *vectors);

/* child.c: replays the loop in a copy of this process, and waits for it. Signals must be blocked.
 */
void parspan_agent_capture(const ParspanAgentLoop *loop, const ParspanRegisters *registers,
                           const void *vectors, ParspanCapture *capture);
/* The rest is for that copy alone. This gives the fate of `action`, under the time limit. */
ParspanFate parspan_agent_attempt(ParspanFate (*action)(ParspanVariant), ParspanVariant variant);
_Noreturn void parspan_agent_abandon(ParspanFate fate);

/* replay.c */
void parspan_agent_replay(const ParspanAgentLoop *loop, const ParspanRegisters *registers,
                          const void *vectors, ParspanCapture *capture);

/* speed-test.c: its time-stamp counts, which may lower `least`. */
uint64_t parspan_speed_test_take(uint64_t *least);
/* Waits until this thread has its core to itself, for as long as the child's patience lasts. */
void parspan_speed_test_await_core(uint64_t *least);
bool parspan_speed_test_is_patient(void);

/* footprint.c: the cache lines that the loop touches, and what those that it writes held. */
bool parspan_footprint_open(ParspanImageData *image);
void parspan_footprint_begin(void);
void parspan_agent_on_note(const ParspanRegisters *registers);
/* Undoes the traced run, and returns the number of lines. */
size_t parspan_footprint_end(void);
/* Fills in what the traced runs found. */
void parspan_footprint_describe(ParspanCapture *capture);
/* Undoes any later run, and leaves the lines in the caches or out of them. */
void parspan_footprint_reset(bool is_cold);

/* switch.S. The first three are reached only from a loop's image. */
void parspan_agent_hook(void);
void parspan_agent_note(void);
void parspan_agent_done(void);
/* Jumps to `code` in the given state, and returns the time-stamp counts until it is done. */
uint64_t parspan_agent_run(const ParspanRegisters *registers, const void *vectors,
                           const void *code);
