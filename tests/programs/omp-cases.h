/* What the programs for OpenMP's constructs share. The tests hold each case's work and span. */
#pragma once

#include "burn.h"

#include <omp.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);                    \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

/* Defines a function whose body one thread of a new team runs. */
#define IN_SINGLE(name)                                                                            \
  static void name##_body(void);                                                                   \
  static void name(void) {                                                                         \
    _Pragma("omp parallel") _Pragma("omp single") name##_body();                                   \
  }                                                                                                \
  static void name##_body(void)

static inline void spawn(double ms) {
#pragma omp task
  burn(ms);
}
