/* Loops and sections whose pieces a thread fetches one by one, for both compilers' wrappers.
 * A team of one may get a whole loop at once, so the wrappers hand it on in the program's chunks.
 */
#pragma once

#include "state.h"

static inline uint64_t parspan_divide_up(uint64_t dividend, uint64_t divisor) {
  return dividend / divisor + (dividend % divisor != 0);
}

/* Replaces schedule(runtime) by what it stands for at this moment. */
void parspan_loop_resolve(const ParspanRuntime *runtime, ParspanLoopSpec *spec);
void parspan_loop_open(const ParspanLoopSpec *spec);
/* Resolves and opens, if this runtime's constructs are being recorded here. */
void parspan_loop_start(const ParspanRuntime *runtime, ParspanLoopSpec spec);
/* The loop that this thread is in, or NULL if its calls are only to be passed on. */
ParspanLoop *parspan_loop_current(const ParspanRuntime *runtime);

/* Ends the piece that was running, and returns whether the runtime must be asked for more. */
bool parspan_loop_pause(const ParspanLoop *loop);
/* How many steps it takes to get from `first` to `end`, or past it. */
uint64_t parspan_loop_steps(const ParspanLoop *loop, uint64_t first, uint64_t end);
/* Begins the next piece of `loop->kept`, or closes the loop and gives an empty range. */
ParspanRange parspan_loop_next(ParspanLoop *loop);

/* doacross.c. An iteration is a vector of `n_dimensions` values. */
void parspan_doacross_init(size_t count, const ParspanDimension *dimensions);
void parspan_doacross_begin_wait(void);
void parspan_doacross_end_wait(const int64_t *iteration);
void parspan_doacross_post(const int64_t *iteration);
