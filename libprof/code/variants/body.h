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
  const char *effect;         /* what it does beyond its thread's registers and memory, or NULL */
  const char *hazard; /* that, or another reason why no copy of a loop can have it; or NULL */
  uint64_t callee;    /* of a direct call */
  const char *import; /* the name of what it calls, if another module has that */

  /* Where it falls and jumps to: addresses or 0, and indices or PARSPAN_NOWHERE. */
  uint64_t ways[2];
  uint32_t next[2];
  ParspanStride stride;
  int64_t step;     /* in bytes; 0 if it is not known */
  bool is_taped;    /* variants take its decision or its result from the tape, */
  uint32_t tape_at; /* at this place in the iteration's row */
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
  uint32_t row_size;  /* of the tape; 0 if it needs none */
  const char *detour; /* the hazard on a path that was left out, or NULL */
  ParspanLoopView view;
  const char *refusal; /* why it cannot be varied, or NULL */
} ParspanBody;

/* body.c */
ParspanBody *parspan_body_new(const ParspanText *text, const ParspanCycle *cycle);
void parspan_body_free(ParspanBody *body);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanBody, parspan_body_free)
/* The index of the instruction that covers `address`, or PARSPAN_NOWHERE. */
uint32_t parspan_body_find(const ParspanBody *body, uint64_t address);

/* The instructions from the head on, around the end and back to it. */
static inline ParspanInstruction *parspan_body_nth(const ParspanBody *body, uint32_t n) {
  return &body->at[(body->head + n) % body->count];
}

static inline bool parspan_instruction_leaves(const ParspanInstruction *instruction, size_t way) {
  return instruction->ways[way] && instruction->next[way] == PARSPAN_NOWHERE;
}

static inline bool parspan_instruction_is_exit(const ParspanInstruction *instruction) {
  return instruction->op == PARSPAN_OP_BRANCH &&
         (parspan_instruction_leaves(instruction, 0) || parspan_instruction_leaves(instruction, 1));
}

static inline bool parspan_instruction_gathers(const ParspanInstruction *instruction) {
  return instruction->memory >= 0 &&
         instruction->operands[instruction->memory].mem.type == ZYDIS_MEMOP_TYPE_VSIB;
}

/* The general register that has a taped instruction's result. */
static inline ParspanRegisterSet parspan_instruction_result(const ParspanInstruction *instruction) {
  return instruction->writes & (instruction->op == PARSPAN_OP_CALL ? 1 : PARSPAN_GENERAL_SET);
}

/* decode.c: returns false if it is no instruction. */
bool parspan_instruction_decode(ParspanInstruction *instruction, const uint8_t *code, size_t size,
                                uint64_t address);
ParspanRegisterSet parspan_register_bit(ZydisRegister name);
/* The address that an operand relative to the instruction pointer names, or 0. */
uint64_t parspan_instruction_find_global(const ParspanInstruction *instruction);

/* calls.c: if a copy of the loop can make this call, clears its hazard and gives it the callee's
 * registers. */
void parspan_instruction_follow_call(ParspanInstruction *call, const ParspanText *text);
/* detours.c: leaves the indices stale. */
void parspan_body_drop_detours(ParspanBody *body);
/* divisors.c: whether a reciprocal that is already at hand could replace this instruction. */
bool parspan_body_has_reciprocal(const ParspanBody *body, const ParspanInstruction *division);
/* strides.c: fills in each access's stride. */
void parspan_body_find_strides(ParspanBody *body);
/* slice.c: marks what is taped and what is kept, and finds chains. */
void parspan_body_slice(ParspanBody *body);
/* Whether the two accesses are spelled so alike that they may touch the same bytes. */
bool parspan_accesses_overlap(const ParspanInstruction *one, const ParspanInstruction *other);
