/* What is known about the functions of other modules, from their names. */
#pragma once

#include <stdbool.h>

typedef enum {
  PARSPAN_IMPORT_UNKNOWN,  /* it may give each thread something else */
  PARSPAN_IMPORT_HARMLESS, /* it does the same for every thread */
  PARSPAN_IMPORT_YIELD,    /* likewise, and is called only to wait */
  PARSPAN_IMPORT_COPY,     /* likewise, to as many bytes as its third argument says */
  PARSPAN_IMPORT_NO_RETURN,
  PARSPAN_IMPORT_TEAM_SIZE,
  PARSPAN_IMPORT_THREAD_NUMBER,
  PARSPAN_IMPORT_STATIC_BOUNDS, /* libomp writes a thread's share of a loop */
  PARSPAN_IMPORT_CONSTRUCT,     /* threads may go different ways, up to the next barrier */
  PARSPAN_IMPORT_BARRIER,
} ParspanImport;

/* NULL is unknown. */
ParspanImport parspan_import_classify(const char *name);
/* Whether it only computes, as libm's functions do. */
bool parspan_import_is_mathematical(const char *name);
