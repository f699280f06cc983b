/* Finds the code that holds most of the critical path, and how parallel it would have to be. */
#pragma once

#include "whatif/trial.h"

/* Starting a parallel construct and waiting for it takes about as long as this. */
#define PARSPAN_LEAST_DIVIDED_NS 20000

/* Strings belong to the run. */
typedef struct {
  ParspanChange change; /* the caller owns its target */
  bool is_function;     /* that samples found */
  uint32_t owner;       /* its spot */
  const char *function;
  const char *file;
  const ParspanSpot *inner;  /* the busiest line of what is inlined there, or NULL */
  const ParspanSpot *caller; /* the line that calls it most, or NULL */
  const char *library;       /* the function of the C library's through which it does, or NULL */
  uint32_t line;
  uint32_t site;          /* if the target is one */
  uint64_t critical_ns;   /* of a site or a region, all that its row has */
  ParspanHiddenLock lock; /* one that much of the code's time is under */
  bool uses_stream;       /* much of it is in C++'s streams */
  bool is_too_short;      /* each run of it is, to be divided */
  double goal_span_ns;    /* that its factor is for */
} ParspanFix;

/* Looks in the own code of `site`, or anywhere if that is 0, and passes over what the trial has
 * divided already. Gives how many fixes it found, which is 0 if nothing is left that is worth
 * dividing. Those after the first are functions that it calls, or that share a site which no one
 * function leads. */
uint32_t parspan_fixes_find(const ParspanTrial *trial, uint32_t site, double goal_span_ns,
                            ParspanFix *fixes, uint32_t most);
/* A function's fix, made for all the code of a target of lines instead. It takes `lines`. */
ParspanFix parspan_fix_retarget(const ParspanTrial *trial, const ParspanFix *fix,
                                ParspanTarget *lines);
