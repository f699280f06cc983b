/* Finds the code that holds most of the critical path, and how parallel it would have to be. */
#pragma once

#include "whatif/trial.h"

/* Strings belong to the run. */
typedef struct {
  ParspanChange change; /* the caller owns its target */
  bool is_function;     /* that samples found */
  const char *function;
  const char *file;
  const ParspanSpot *inner;  /* the busiest line of what is inlined there, or NULL */
  const ParspanSpot *caller; /* the line that calls it most, or NULL */
  const char *library;       /* the function of the C library's through which it does, or NULL */
  uint32_t line;
  uint32_t site;          /* if the target is one */
  uint64_t critical_ns;   /* of a site or a region, all that its row has */
  ParspanHiddenLock lock; /* one that much of the code's time is under */
  bool uses_stream;       /* much of it is in C++'s streams, or in Fortran's READ or WRITE */
} ParspanFix;

/* Looks in the own code of `site`, or anywhere if that is 0, and passes over what the trial has
 * divided already. Gives how many fixes it found, which is 0 if nothing is left that is worth
 * dividing. It is over 1 only if the site's time is spread over several functions. */
uint32_t parspan_fixes_find(const ParspanTrial *trial, uint32_t site, double goal_span_ns,
                            ParspanFix *fixes, uint32_t most);
