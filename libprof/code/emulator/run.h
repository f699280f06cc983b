/* One step of the emulator. Each user inlines it, with its own function for what is touched. */
#pragma once

#include "code/emulator/machine.h"

#include <math.h>
#include <string.h>

#define PARSPAN_INLINED static inline __attribute__((always_inline))
/* A longer string instruction has a count that was read wrongly. */
#define PARSPAN_LONGEST_STRING (UINT64_C(1) << 28)

/* `access` has PARSPAN_ACCESS bits. */
typedef void ParspanTouchFunc(void *data, const ParspanEmulatedStep *step, uint64_t address,
                              uint64_t size, unsigned access);

/* Conditions come in pairs, of which the odd one is the opposite. Nothing overflows. */
PARSPAN_INLINED bool parspan_condition_holds(unsigned condition, uint64_t left, uint64_t right) {
  unsigned all = (left < right) << 1 | (left == right) << 2 | (left <= right) << 3 |
                 ((int64_t)(left - right) < 0) << 4 | ((int64_t)left < (int64_t)right) << 6 |
                 ((int64_t)left <= (int64_t)right) << 7;
  return (all >> (condition >> 1) ^ condition) & 1;
}

/* Unknown numbers are taken to be equal, as a stack's canary is, or else to lie in any order. */
PARSPAN_INLINED bool parspan_emulator_decide(ParspanEmulator *emulator, unsigned condition) {
  if (G_LIKELY(emulator->flags_doubt != PARSPAN_UNKNOWN))
    return parspan_condition_holds(condition, emulator->left, emulator->right);
  uint64_t toss = ++emulator->guesses * UINT64_C(0x9e3779b97f4a7c15) >> 63;
  return parspan_condition_holds(condition, 0,
                                 condition >> 1 == 2 && emulator->guesses % 8 ? 0 : 2 * toss - 1);
}

static inline uint64_t parspan_truncate_bits(uint64_t bits) {
  double number;
  memcpy(&number, &bits, sizeof number);
  return fabs(number) < 0x1p62 ? (uint64_t)(int64_t)number : 0;
}

PARSPAN_INLINED uint64_t parspan_step_shift(const ParspanEmulatedStep *step, uint64_t to,
                                            uint64_t by) {
  unsigned spare = step->spare_bits;
  unsigned count = by & (spare ? 31 : 63);
  unsigned back = (64 - spare - count) & 63;
  uint64_t own = to << spare >> spare;
  switch (step->kind) {
  case PARSPAN_STEP_SHIFT_UP:
    return own << count;
  case PARSPAN_STEP_SHIFT_DOWN:
    return own >> count;
  case PARSPAN_STEP_SHIFT_SIGNED:
    return (uint64_t)((int64_t)(to << spare) >> spare >> count);
  case PARSPAN_STEP_ROTATE_UP:
    return own << count | own >> back;
  default:
    return own >> count | own << back;
  }
}

/* For the kinds before PARSPAN_STEP_COMPARE. */
PARSPAN_INLINED ParspanEmulatedValue parspan_step_compute(const ParspanEmulator *emulator,
                                                          const ParspanEmulatedStep *step,
                                                          ParspanEmulatedValue address) {
  uint64_t to = emulator->values[step->to];
  uint64_t from = emulator->values[step->from] + step->number;
  uint8_t own = emulator->doubts[step->from];
  uint8_t both = own | emulator->doubts[step->to];
  unsigned spare = 64 - 8U * step->from_size;
  switch (step->kind) {
  case PARSPAN_STEP_MOVE:
    return (ParspanEmulatedValue){from, own};
  case PARSPAN_STEP_EXTEND:
    return (ParspanEmulatedValue){from << spare >> spare, own};
  case PARSPAN_STEP_EXTEND_SIGN:
    return (ParspanEmulatedValue){(uint64_t)((int64_t)(from << spare) >> spare), own};
  case PARSPAN_STEP_SPREAD_SIGN:
    return (ParspanEmulatedValue){(uint64_t)((int64_t)(from << spare) >> 63), own};
  case PARSPAN_STEP_ADDRESS:
    return address;
  case PARSPAN_STEP_ADD:
    return (ParspanEmulatedValue){to + from, both};
  case PARSPAN_STEP_SUBTRACT:
    return (ParspanEmulatedValue){to - from, both};
  case PARSPAN_STEP_ADD_CARRY:
    return (ParspanEmulatedValue){to + from + (emulator->left < emulator->right),
                                  both | emulator->flags_doubt};
  case PARSPAN_STEP_SUBTRACT_CARRY:
    return (ParspanEmulatedValue){to - from - (emulator->left < emulator->right),
                                  (step->to == step->from ? 0 : both) | emulator->flags_doubt};
  case PARSPAN_STEP_AND:
    return (ParspanEmulatedValue){to & from, both};
  case PARSPAN_STEP_OR:
    return (ParspanEmulatedValue){to | from, both};
  case PARSPAN_STEP_XOR:
    return (ParspanEmulatedValue){to ^ from, both};
  case PARSPAN_STEP_NEGATE:
    return (ParspanEmulatedValue){-to, both};
  case PARSPAN_STEP_INVERT:
    return (ParspanEmulatedValue){~to, both};
  case PARSPAN_STEP_MULTIPLY:
    return (ParspanEmulatedValue){to * from, both};
  case PARSPAN_STEP_SCALE:
    return (ParspanEmulatedValue){from * (uint64_t)(int64_t)step->factor, own};
  case PARSPAN_STEP_SELECT:
    return parspan_condition_holds(step->condition, emulator->left, emulator->right)
               ? (ParspanEmulatedValue){from, own | emulator->flags_doubt}
               : (ParspanEmulatedValue){to, emulator->doubts[step->to] | emulator->flags_doubt};
  case PARSPAN_STEP_SET:
    return (ParspanEmulatedValue){
        parspan_condition_holds(step->condition, emulator->left, emulator->right),
        emulator->flags_doubt};
  case PARSPAN_STEP_TRUNCATE:
    return (ParspanEmulatedValue){parspan_truncate_bits(from), own};
  default:
    return (ParspanEmulatedValue){parspan_step_shift(step, to, from), both};
  }
}

PARSPAN_INLINED void parspan_emulator_compare(ParspanEmulator *emulator,
                                              const ParspanEmulatedStep *step, uint64_t left,
                                              uint64_t right, uint8_t doubt) {
  emulator->left = left << step->spare_bits;
  emulator->right = right << step->spare_bits;
  emulator->flags_doubt = doubt;
}

/* A result of one or two bytes leaves the rest of its register alone. Code reads that rest only
 * after it has cleared it, so the register is as sure as the result. */
PARSPAN_INLINED void parspan_emulator_assign(ParspanEmulator *emulator,
                                             const ParspanEmulatedStep *step,
                                             ParspanEmulatedValue address) {
  ParspanEmulatedValue result = parspan_step_compute(emulator, step, address);
  uint64_t *to = &emulator->values[step->to];
  uint64_t mask = UINT64_MAX >> step->spare_bits;
  if (step->kind == PARSPAN_STEP_SUBTRACT)
    parspan_emulator_compare(emulator, step, *to, *to - result.value, result.doubt);
  else if (step->sets_flags)
    parspan_emulator_compare(emulator, step, result.value, 0, result.doubt);
  *to = (result.value & mask) | (G_UNLIKELY(step->spare_bits > 32) ? *to & ~mask : 0);
  emulator->doubts[step->to] = result.doubt;
  if (step->to != PARSPAN_IN_MEMORY || address.doubt == PARSPAN_UNKNOWN)
    return;
  /* A variable of the frame that was read late, and is written again, may be a loop's counter. */
  emulator->is_blind |= result.doubt == PARSPAN_READ_LATE && parspan_step_is_in_frame(step) &&
                        !parspan_emulator_has_copy(emulator, address.value);
  parspan_emulator_store(emulator, address.value, step->access_size, result);
}

PARSPAN_INLINED ParspanEmulatedValue parspan_step_address(const ParspanEmulator *emulator,
                                                          const ParspanEmulatedStep *step) {
  return (ParspanEmulatedValue){emulator->values[step->base] +
                                    (emulator->values[step->index] << step->scale_bits) +
                                    (uint64_t)step->offset,
                                G_UNLIKELY(step->access & PARSPAN_ACCESS_IS_HIDDEN)
                                    ? PARSPAN_UNKNOWN
                                    : emulator->doubts[step->base] | emulator->doubts[step->index]};
}

PARSPAN_INLINED void parspan_emulator_access(ParspanEmulator *emulator, ParspanEmulatedStep *step,
                                             ParspanEmulatedValue address, ParspanTouchFunc *touch,
                                             void *data) {
  unsigned access = step->access;
  if (G_UNLIKELY(address.doubt == PARSPAN_UNKNOWN)) {
    emulator->hidden++;
    emulator->doubts[PARSPAN_IN_MEMORY] = PARSPAN_UNKNOWN;
    return;
  }
  bool is_on_stack = parspan_emulator_is_on_stack(emulator, address.value);
  if (!(is_on_stack && access & PARSPAN_ACCESS_IS_LOCAL))
    touch(data, step, address.value, step->access_size, access);
  if (access & PARSPAN_ACCESS_IS_INTEGER && access & PARSPAN_ACCESS_READS) {
    ParspanEmulatedValue loaded =
        parspan_emulator_load(emulator, step, address.value, step->access_size);
    emulator->has_stale_frame |=
        loaded.doubt == PARSPAN_READ_LATE && parspan_step_is_in_frame(step);
    emulator->values[PARSPAN_IN_MEMORY] = loaded.value;
    emulator->doubts[PARSPAN_IN_MEMORY] = loaded.doubt | address.doubt;
  } else if (is_on_stack && (access & (PARSPAN_ACCESS_IS_INTEGER | PARSPAN_ACCESS_WRITES)) ==
                                PARSPAN_ACCESS_WRITES) {
    parspan_emulator_store(emulator, address.value, step->access_size,
                           (ParspanEmulatedValue){.doubt = PARSPAN_UNKNOWN});
  }
}

PARSPAN_INLINED void parspan_emulator_touch_string(ParspanEmulator *emulator,
                                                   const ParspanEmulatedStep *step,
                                                   ParspanTouchFunc *touch, void *data) {
  uint64_t size = emulator->values[PARSPAN_RCX] * step->access_size;
  if (size > PARSPAN_LONGEST_STRING ||
      (emulator->doubts[PARSPAN_RCX] | emulator->doubts[PARSPAN_RDI]) == PARSPAN_UNKNOWN) {
    emulator->hidden++;
    return;
  }
  emulator->instructions += size / PARSPAN_LINE_BYTES;
  touch(data, step, emulator->values[PARSPAN_RDI], size,
        PARSPAN_ACCESS_WRITES | PARSPAN_ACCESS_BYPASSES);
  if (step->condition && emulator->doubts[PARSPAN_RSI] != PARSPAN_UNKNOWN)
    touch(data, step, emulator->values[PARSPAN_RSI], size, PARSPAN_ACCESS_READS);
}

/* Gives the next step, or NULL if this one ends the run or the next is not known. */
PARSPAN_INLINED ParspanEmulatedStep *parspan_emulator_run(ParspanEmulator *emulator,
                                                          ParspanEmulatedStep *step,
                                                          ParspanTouchFunc *touch, void *data) {
  ParspanEmulatedValue address = parspan_step_address(emulator, step);
  const uint64_t *values = emulator->values;
  emulator->instructions += step->weight;
  if (step->access)
    parspan_emulator_access(emulator, step, address, touch, data);
  if (step->kind == PARSPAN_STEP_TOUCH) {
    /* That was all of it. */
  } else if (step->kind < PARSPAN_STEP_COMPARE) {
    parspan_emulator_assign(emulator, step, address);
  } else if (step->kind <= PARSPAN_STEP_TEST) {
    uint64_t from = values[step->from] + step->number;
    bool is_test = step->kind == PARSPAN_STEP_TEST;
    parspan_emulator_compare(emulator, step, is_test ? values[step->to] & from : values[step->to],
                             is_test ? 0 : from,
                             emulator->doubts[step->to] | emulator->doubts[step->from]);
  } else if (step->kind == PARSPAN_STEP_BRANCH) {
    if (parspan_emulator_decide(emulator, step->condition))
      return G_LIKELY(step->taken)
                 ? step->taken
                 : (step->taken = parspan_emulator_find_step(emulator, step->target));
  } else if (step->kind == PARSPAN_STEP_OTHER) {
    parspan_emulator_clobber(emulator, step->clobbers);
    emulator->flags_doubt = step->sets_flags ? PARSPAN_UNKNOWN : emulator->flags_doubt;
  } else {
    if (step->kind == PARSPAN_STEP_REPEAT)
      parspan_emulator_touch_string(emulator, step, touch, data);
    return step->kind < PARSPAN_STEP_END ? parspan_emulator_run_rare(emulator, step) : NULL;
  }
  return G_LIKELY(step->next) ? step->next
                              : (step->next = parspan_emulator_find_step(emulator, step->end));
}
