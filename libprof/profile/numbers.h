/* Arithmetic on times and counts. */
#pragma once

#include <glib.h>
#include <stdint.h>

static inline int parspan_descending(uint64_t first, uint64_t second) {
  return (first < second) - (first > second);
}

static inline double parspan_ratio(uint64_t part, uint64_t whole) {
  return whole ? (double)part / (double)whole : 0;
}

/* The nearest count. A damaged profile's figures can be past what one holds, so it saturates. */
static inline uint64_t parspan_whole(double value) {
  return value > 0 ? (uint64_t)MIN(value + 0.5, 9e18) : 0;
}
