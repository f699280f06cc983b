/* The emulator's state, and its memory. */
#pragma once

#include "code/emulator/step.h"

/* How far a value can be trusted. They combine by `or`. */
enum {
  PARSPAN_SURE = 0,
  PARSPAN_READ_LATE = 1, /* it comes from memory that the thread may have changed since */
  PARSPAN_UNKNOWN = 3,
};

#define PARSPAN_KEPT_PAGES 64U
/* The emulated stack reaches this far above and below the pointer that it starts with. */
#define PARSPAN_STACK_REACH UINT64_C(16384)
/* Samples lack the thread pointer, so its variables get addresses that no program has. */
#define PARSPAN_MADE_UP_BASE (UINT64_C(1) << 62)

typedef struct {
  uint64_t value;
  uint8_t doubt;
} ParspanEmulatedValue;

typedef struct {
  uint64_t number;
  uint32_t epoch;
  bool is_readable;
  uint8_t bytes[PARSPAN_PAGE_BYTES];
} ParspanKeptPage;

struct ParspanEmulator {
  ParspanProcessView process;
  GHashTable *steps; /* by the address that leads to them */
  ParspanKeptPage pages[PARSPAN_KEPT_PAGES];
  uint32_t epoch; /* pages from an earlier one are read again */
  uint32_t run;
  uint32_t fetches_left;
  bool keeps_stores;    /* outside the stack */
  bool is_blind;        /* a counter of the thread's may lie beyond the copy of its stack */
  bool has_stale_frame; /* it has read a variable there, which may be another by now */
  uint64_t guesses;     /* at branches */
  uint64_t hidden;      /* accesses with no address */
  uint64_t instructions;

  uint64_t values[PARSPAN_N_CELLS];
  uint8_t doubts[PARSPAN_N_CELLS];
  /* The flags are those of a comparison of these two. */
  uint64_t left;
  uint64_t right;
  uint8_t flags_doubt;

  uint64_t stack_start;
  uint8_t stack[2 * PARSPAN_STACK_REACH + sizeof(uint64_t)];
  /* Of each four bytes. Those that the sample lacks are PARSPAN_NOT_COPIED. */
  uint8_t stack_doubts[2 * PARSPAN_STACK_REACH / 4 + PARSPAN_LINE_BYTES];
  uint64_t *cache; /* window.c's */
};

#define PARSPAN_NOT_COPIED 4

/* Gives the first step. */
ParspanEmulatedStep *parspan_emulator_start(ParspanEmulator *emulator,
                                            const ParspanThreadState *state);
ParspanEmulatedStep *parspan_emulator_find_step(ParspanEmulator *emulator, uint64_t address);
/* `step` may be NULL. */
ParspanEmulatedValue parspan_emulator_load(ParspanEmulator *emulator, ParspanEmulatedStep *step,
                                           uint64_t address, unsigned size);
void parspan_emulator_store(ParspanEmulator *emulator, uint64_t address, unsigned size,
                            ParspanEmulatedValue value);

/* rare.c: a step from PARSPAN_STEP_CALL up to PARSPAN_STEP_SKIPPED, or an indirect jump. Gives the
 * next, or NULL if that is not known. */
ParspanEmulatedStep *parspan_emulator_run_rare(ParspanEmulator *emulator,
                                               ParspanEmulatedStep *step);

static inline bool parspan_emulator_is_on_stack(const ParspanEmulator *emulator, uint64_t address) {
  return address - emulator->stack_start < 2 * PARSPAN_STACK_REACH;
}

static inline bool parspan_emulator_has_copy(const ParspanEmulator *emulator, uint64_t address) {
  return parspan_emulator_is_on_stack(emulator, address) &&
         !(emulator->stack_doubts[(address - emulator->stack_start) / 4] & PARSPAN_NOT_COPIED);
}

static inline void parspan_emulator_clobber(ParspanEmulator *emulator, unsigned registers) {
  for (; registers; registers &= registers - 1)
    emulator->doubts[__builtin_ctz(registers)] = PARSPAN_UNKNOWN;
}
