/* Each property's program has a fault of the size FAULT, from 0, its well-tuned twin, to 1. */
#pragma once

#include <stdlib.h>

#define RUN_MS 120.0

static inline double fault(void) {
  const char *text = getenv("FAULT");
  return text ? strtod(text, NULL) : 1;
}
