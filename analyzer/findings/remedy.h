/* A loss's fix: the changes that stand for it, and what the user has to do. */
#pragma once

#include "findings/findings.h"

/* Its strings but `advice` belong to the report. */
typedef struct {
  GArray *changes; /* ParspanChange; empty if no option of `whatif` says it */
  char *advice;
  bool names_code;      /* the advice does, so that it can stand alone */
  bool is_too_short;    /* to be divided, so it has no changes */
  const char *function; /* these three are where to make the change */
  const char *file;
  uint32_t line;
} ParspanRemedy;

/* `cores` is what the fix should be good for. A step is for one function, since others can follow
 * it. */
ParspanRemedy parspan_remedy_find(const ParspanWaste *loss, uint32_t cores, bool is_step);
void parspan_remedy_clear(ParspanRemedy *remedy);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParspanRemedy, parspan_remedy_clear)
