/* An instruction, in the form that the emulator runs. */
#pragma once

#include "code/emulator/emulator.h"
#include "code/operation.h"

/* After the general registers. An operand in memory passes through the last. */
enum {
  PARSPAN_ZERO = PARSPAN_N_GENERAL,
  PARSPAN_THREAD_POINTER,
  PARSPAN_IN_MEMORY,
  PARSPAN_N_CELLS,
};

/* Those before PARSPAN_STEP_COMPARE give `to` a value from itself and `from`. */
typedef enum {
  PARSPAN_STEP_MOVE,
  PARSPAN_STEP_EXTEND,      /* with zeros, from `from_size` */
  PARSPAN_STEP_EXTEND_SIGN, /* likewise */
  PARSPAN_STEP_SPREAD_SIGN,
  PARSPAN_STEP_ADDRESS,
  PARSPAN_STEP_ADD,
  PARSPAN_STEP_SUBTRACT,
  PARSPAN_STEP_ADD_CARRY,
  PARSPAN_STEP_SUBTRACT_CARRY,
  PARSPAN_STEP_AND,
  PARSPAN_STEP_OR,
  PARSPAN_STEP_XOR,
  PARSPAN_STEP_NEGATE,
  PARSPAN_STEP_INVERT,
  PARSPAN_STEP_MULTIPLY,
  PARSPAN_STEP_SCALE, /* `from` by `factor` */
  PARSPAN_STEP_SHIFT_UP,
  PARSPAN_STEP_SHIFT_DOWN,
  PARSPAN_STEP_SHIFT_SIGNED,
  PARSPAN_STEP_ROTATE_UP,
  PARSPAN_STEP_ROTATE_DOWN,
  PARSPAN_STEP_SELECT,
  PARSPAN_STEP_SET,
  PARSPAN_STEP_TRUNCATE, /* a double in memory */
  PARSPAN_STEP_COMPARE,
  PARSPAN_STEP_TEST,
  PARSPAN_STEP_TOUCH, /* it only has an operand in memory */
  PARSPAN_STEP_OTHER, /* it makes `clobbers` unknown too */
  PARSPAN_STEP_BRANCH,
  PARSPAN_STEP_JUMP,
  PARSPAN_STEP_CALL,
  PARSPAN_STEP_RETURN,
  PARSPAN_STEP_PUSH,
  PARSPAN_STEP_POP,
  PARSPAN_STEP_LEAVE,
  PARSPAN_STEP_WIDE_MULTIPLY, /* these two are signed if `condition` is set */
  PARSPAN_STEP_DIVIDE,
  PARSPAN_STEP_REPEAT,  /* it copies if `condition` is set, and else fills */
  PARSPAN_STEP_SKIPPED, /* the start of such a function */
  PARSPAN_STEP_END,
  PARSPAN_STEP_UNKNOWN,
} ParspanStepKind;

enum {
  PARSPAN_ACCESS_READS = 1,
  PARSPAN_ACCESS_WRITES = 2,
  PARSPAN_ACCESS_IS_INTEGER = 4, /* its value is followed */
  PARSPAN_ACCESS_IS_ATOMIC = 8,
  PARSPAN_ACCESS_BYPASSES = 16,  /* the caches, so that a store fills no line */
  PARSPAN_ACCESS_IS_HIDDEN = 32, /* its address is in a vector */
  PARSPAN_ACCESS_IS_LOCAL = 64,  /* to the thread, or to the frame */
};

/* It stands for the instructions before it that only compute with vectors, too. */
typedef struct ParspanEmulatedStep {
  uint8_t kind;
  uint8_t access;
  uint8_t to;
  uint8_t from; /* `number` is added to it */
  uint8_t base;
  uint8_t index;
  uint8_t scale_bits;
  uint8_t spare_bits; /* 64 less those of `to` */
  uint8_t from_size;
  uint8_t access_size;
  uint8_t condition; /* as instructions encode it */
  bool sets_flags;
  uint16_t weight; /* its instructions */
  uint16_t clobbers;
  int64_t offset;
  uint64_t number;
  struct ParspanEmulatedStep *next; /* these two are NULL until they are first taken */
  struct ParspanEmulatedStep *taken;
  uint64_t address;
  uint64_t end;
  uint64_t target; /* the last one, if it is indirect */
  int32_t factor;
  uint32_t fetches; /* that its loads needed, */
  uint32_t loads;   /* of this many, in the present run */
  uint32_t run;
} ParspanEmulatedStep;

/* What cannot be decoded is PARSPAN_STEP_UNKNOWN. */
void parspan_step_decode(ParspanEmulatedStep *step, const ParspanText *text, uint64_t address);

static inline bool parspan_step_is_in_frame(const ParspanEmulatedStep *step) {
  return step->index == PARSPAN_ZERO &&
         (step->base == PARSPAN_RSP || (step->base == PARSPAN_RBP && step->offset < 0));
}
