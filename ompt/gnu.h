/* The entry points that gcc and gfortran call. */
#pragma once

#include "loops.h"

typedef void (*ParspanGnuBody)(void *data);

/* Hints a region, and returns the runtime that is to run it. The body lies in the calling module
 * even where a tail call hides the caller, and its first line is the pragma's. */
static inline ParspanRuntime *parspan_gnu_region(ParspanGnuBody body, unsigned team_size,
                                                 const void *caller) {
  ParspanRuntime *runtime = parspan_runtime_for(PARSPAN_ABI_GNU, (const void *)body);
  parspan_runtime_check(runtime, PARSPAN_ABI_GNU);
  if (runtime->observed) {
    parspan_omp.hints.region = (ParspanPlace){.call = caller, .body = (const void *)body};
    parspan_omp.hints.team_size = team_size;
  }
  return runtime;
}

#define PARSPAN_GNU_RUNTIME() parspan_runtime_for(PARSPAN_ABI_GNU, PARSPAN_CALLER())
