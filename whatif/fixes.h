/* Finds the code that holds most of the critical path, and how parallel it would have to be. */
#pragma once

#include "whatif/trial.h"

/* Strings belong to the run. */
typedef struct {
  ParspanChange change; /* the caller owns its target */
  const char *function;
  const char *file;
  uint32_t line;
  uint32_t site;          /* if the target is one */
  uint64_t critical_ns;   /* of a site or a region, all that its row has */
  ParspanHiddenLock lock; /* one that much of the code's time is under */
} ParspanFix;

/* Passes over the sites that are `ignored`, and what the trial has changed already. Returns false
 * if nothing is left that is worth dividing. */
bool parspan_fix_find(const ParspanTrial *trial, const bool *ignored, double goal_span_ns,
                      ParspanFix *fix);
