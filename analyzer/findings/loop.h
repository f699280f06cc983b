/* The loop in the source that a function's fix would make parallel. */
#pragma once

#include "findings/findings.h"
#include "whatif/fixes.h"

typedef enum {
  PARSPAN_FIX_LOOP_NONE,
  PARSPAN_FIX_LOOP_OWN,
  PARSPAN_FIX_LOOP_INLINED, /* into the function */
  PARSPAN_FIX_LOOP_CALLER,
} ParspanFixLoopKind;

typedef struct {
  ParspanFixLoopKind kind;
  const char *file;
  uint32_t first;
  uint32_t last;
} ParspanFixLoop;

#define PARSPAN_MOST_OTHER_LOOPS 3

/* What a function's fix divides beside one loop, as shares of all that it divides. */
typedef struct {
  ParspanFixLoop loops[PARSPAN_MOST_OTHER_LOOPS];
  double shares[PARSPAN_MOST_OTHER_LOOPS];
  uint32_t count;
  double unnamed; /* in none of these loops */
} ParspanFixRest;

/* The first of those kinds that there is. */
ParspanFixLoop parspan_fix_find_loop(const ParspanReport *report, const ParspanFix *fix);
/* A lambda has the name of the function that it was written in. */
bool parspan_fix_is_lambda(const ParspanReport *report, const ParspanFix *fix);
/* The loop's lines with all that they call, if that holds code which the fix leaves out; or NULL.
 */
ParspanTarget *parspan_fix_find_wider(const ParspanRun *run, const ParspanFix *fix,
                                      const ParspanFixLoop *loop);
/* The share of the function's samples in the fix's site that a target of lines covers. */
double parspan_fix_share_under(const ParspanRun *run, const ParspanFix *fix,
                               const ParspanTarget *lines);
/* It is empty if `named` is no loop. */
ParspanFixRest parspan_fix_find_rest(const ParspanReport *report, const ParspanFix *fix,
                                     const ParspanFixLoop *named);
