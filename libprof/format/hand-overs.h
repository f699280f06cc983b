/* The operands of HAND_OVER and TAKE_OVER. A key stands for an object that threads meet at, and its
 * hand-overs are numbered from 1. A take-over follows those up to a number, which may be 0. */
#pragma once

#include <stdint.h>

#define PARSPAN_HAND_OVER_KEYS 4096U

typedef enum {
  PARSPAN_TAKEN_AT_ONCE = 0,     /* with no wait */
  PARSPAN_TAKEN_PERHAPS = 1,     /* the same, by a thread that has so far only given there */
  PARSPAN_TAKEN_AFTER_WAIT = 2,  /* it ends an OPAQUE_WAIT */
  PARSPAN_TAKEN_UNEXPLAINED = 3, /* the same, after a time-out or something unseen */
  PARSPAN_N_TAKINGS
} ParspanTaking;

/* TAKE_OVER's second operand. */
static inline uint64_t parspan_take_over_encode(uint64_t number, ParspanTaking taking) {
  return number * PARSPAN_N_TAKINGS + taking;
}
