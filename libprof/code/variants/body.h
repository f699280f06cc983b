/* One innermost loop, decoded, with what each instruction is needed for. */
#pragma once

#include "code/flow.h"
#include "code/variants/view.h"

#include <Zydis/Zydis.h>

/* A set of 16 general, 32 vector and 8 mask registers, and 6 flags. */
typedef uint64_t ParspanRegisterSet;

#define PARSPAN_FIRST_VECTOR 16
#define PARSPAN_GENERAL_SET UINT64_C(0xffff)
#define PARSPAN_VECTOR_SET (UINT64_C(0xffffffff) << PARSPAN_FIRST_VECTOR)
#define PARSPAN_STACK_POINTER (UINT64_C(1) << 4)
#define PARSPAN_CARRY_FLAG (UINT64_C(1) << 56)
#define PARSPAN_FLAG_SET (UINT64_C(0x3f) << 56)

typedef enum {
  PARSPAN_OP_MOVE, /* or whatever else computes nothing */
  PARSPAN_OP_INTEGER,
  PARSPAN_OP_ARITHMETIC,
  PARSPAN_OP_DIVISION,
  PARSPAN_OP_ROOT,
  PARSPAN_OP_BRANCH,
  PARSPAN_OP_CALL,
} ParspanOp;

typedef struct {
  uint64_t address;
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
  ZydisDecodedInstruction decoded;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  ParspanOp op;
  bool is_real;   /* it works on floating-point numbers */
  bool is_packed; /* on more than one element */
  int memory;     /* the operand that it accesses or prefetches, or -1 */
  bool loads;
  bool stores;
  bool is_masked;           /* its access is */
  ParspanRegisterSet reads; /* with what it writes only in part, and without `locates` */
  ParspanRegisterSet writes;
  ParspanRegisterSet locates; /* its access's address and mask */
  const char *hazard;         /* why a loop with it cannot be varied, or NULL */

  /* Where it falls and jumps to: addresses or 0, and indices or PARSPAN_NOWHERE. */
  uint64_t ways[2];
  uint32_t next[2];
  ParspanStride stride;
  int64_t step;     /* in bytes; 0 if it is not known */
  bool is_guard;    /* it leaves only on data that are in error, and variants lack it */
  bool is_kept;     /* a branch or an address depends on it */
  bool is_carrying; /* it stores a reduction's value for the next iteration */
} ParspanInstruction;

typedef struct {
  ParspanInstruction *at; /* by address */
  uint32_t count;
  uint32_t head;
  ParspanRegisterSet used;
  ParspanRegisterSet written;
  ParspanRegisterSet reductions;
  ParspanLoopView view;
  const char *refusal; /* why it cannot be varied, or NULL */
} ParspanBody;

/* body.c */
ParspanBody *parspan_body_new(const ParspanText *text, const ParspanCycle *cycle);
void parspan_body_free(ParspanBody *body);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanBody, parspan_body_free)

/* The instructions from the head on, around the end and back to it. */
static inline ParspanInstruction *parspan_body_nth(const ParspanBody *body, uint32_t n) {
  return &body->at[(body->head + n) % body->count];
}

static inline bool parspan_instruction_leaves(const ParspanInstruction *instruction, size_t way) {
  return instruction->ways[way] && instruction->next[way] == PARSPAN_NOWHERE;
}

static inline bool parspan_instruction_is_exit(const ParspanInstruction *instruction) {
  return instruction->op == PARSPAN_OP_BRANCH && !instruction->is_guard &&
         (parspan_instruction_leaves(instruction, 0) || parspan_instruction_leaves(instruction, 1));
}

/* decode.c: returns false if it is no instruction. */
bool parspan_instruction_decode(ParspanInstruction *instruction, const uint8_t *code, size_t size,
                                uint64_t address);
ParspanRegisterSet parspan_register_bit(ZydisRegister name);
/* The address that an operand relative to the instruction pointer names, or 0. */
uint64_t parspan_instruction_find_global(const ParspanInstruction *instruction);

/* guards.c: leaves the indices stale. Returns false if the head can no longer be patched. */
bool parspan_body_drop_guarded_calls(ParspanBody *body);
void parspan_body_mark_fatal_checks(ParspanBody *body, const ParspanText *text);
/* strides.c: fills in each access's stride. */
void parspan_body_find_strides(ParspanBody *body);
/* slice.c: marks what is kept, finds chains, and refuses a loop that leaves on computed data. */
void parspan_body_slice(ParspanBody *body);
