/* Loops whose iterations wait for each other. */
#pragma once

#include "gnu.h"

/* Call when a piece has ended and the next has been asked for. libgomp lets a piece into its
 * ordered block only once the one before has got this far, even if that one skipped the block. */
void parspan_gnu_pass_turn(const ParspanRuntime *runtime, ParspanLoop *loop);

/* Call at the start of a doacross loop, with each nested loop's number of iterations. */
void parspan_gnu_describe_nest(const ParspanRuntime *runtime, unsigned depth,
                               const int64_t *counts);
