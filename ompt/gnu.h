/* The entry points that gcc and gfortran call. */
#pragma once

#include "loops.h"

typedef void (*ParspanGnuBody)(void *data);

/* Hints a region, and returns the runtime that is to run it. The body lies in the calling module
 * even where a tail call hides the caller, and its first line is the pragma's. */
static inline ParspanRuntime *parspan_gnu_region(ParspanGnuBody body, unsigned team_size,
                                                 const void *caller) {
  ParspanRuntime *runtime = parspan_runtime_for(&parspan_gnu_abi, (const void *)body);
  parspan_runtime_check(runtime, &parspan_gnu_abi);
  if (runtime->observed) {
    parspan_omp.hints.region = (ParspanPlace){.call = caller, .body = (const void *)body};
    parspan_omp.hints.team_size = team_size;
  }
  return runtime;
}

static inline ParspanRuntime *parspan_gnu_task(ParspanGnuBody body, const void *caller) {
  parspan_omp.hints.task = (ParspanPlace){.call = caller, .body = (const void *)body};
  return parspan_runtime_for(&parspan_gnu_abi, (const void *)body);
}

#define PARSPAN_GNU_RUNTIME() parspan_runtime_for(&parspan_gnu_abi, PARSPAN_CALLER())

/* gnu-repairs.c: what libomp gets wrong or leaves out when it stands in for libgomp. */
bool parspan_gnu_is_emulated(const ParspanRuntime *runtime);
/* Answers a construct's request for team memory, if libomp would end the program over it.
 * Returns what is left to ask of the runtime. */
void **parspan_gnu_share(const ParspanRuntime *runtime, void **memory);
/* Starts an unsigned loop with a negative step, and fetches this thread's first range of it. */
bool parspan_gnu_start_downwards(const ParspanRuntime *runtime, const ParspanLoopSpec *spec,
                                 uint64_t from, uint64_t to, void *start, void *end);
