/* What an instruction does to the general registers, to memory and to the flow of control. */
#pragma once

#include "code/text.h"

/* As instructions encode them. */
enum {
  PARSPAN_RAX,
  PARSPAN_RCX,
  PARSPAN_RDX,
  PARSPAN_RBX,
  PARSPAN_RSP,
  PARSPAN_RBP,
  PARSPAN_RSI,
  PARSPAN_RDI,
  PARSPAN_R8,
  PARSPAN_R9,
  PARSPAN_N_GENERAL = 16,
  PARSPAN_NO_REGISTER = PARSPAN_N_GENERAL,
};

/* Those that a function may change, a bit for each. */
#define PARSPAN_SCRATCH_REGISTERS 0x0fc7U

/* The kinds up to PARSPAN_DO_TEST work on whole numbers of four or eight bytes. */
typedef enum {
  PARSPAN_DO_MOVE,
  PARSPAN_DO_ADDRESS,
  PARSPAN_DO_ADD,
  PARSPAN_DO_SUBTRACT,
  PARSPAN_DO_NEGATE,
  PARSPAN_DO_INVERT,
  PARSPAN_DO_MULTIPLY, /* `from` by `by` */
  PARSPAN_DO_SHIFT_UP,
  PARSPAN_DO_SHIFT_DOWN,
  PARSPAN_DO_MASK,   /* and, or */
  PARSPAN_DO_DIVIDE, /* rax by `from` */
  PARSPAN_DO_SELECT,
  PARSPAN_DO_COMPARE,
  PARSPAN_DO_TEST,
  PARSPAN_DO_PUSH,
  PARSPAN_DO_POP,
  PARSPAN_DO_LEAVE,
  PARSPAN_DO_REPEAT, /* a string instruction, rcx times */
  PARSPAN_DO_CALL,
  PARSPAN_DO_JUMP,
  PARSPAN_DO_BRANCH,
  PARSPAN_DO_STOP, /* a return or a trap */
  PARSPAN_DO_NOTHING,
  PARSPAN_DO_PAUSE,
  PARSPAN_DO_FENCE,
  PARSPAN_DO_OTHER,
} ParspanAction;

/* When a branch is taken. Each is the opposite of its neighbour in the pair. */
typedef enum {
  PARSPAN_IF_EQUAL,
  PARSPAN_IF_UNEQUAL,
  PARSPAN_IF_BEYOND,  /* less or greater */
  PARSPAN_IF_REACHED, /* the same, or equal */
  PARSPAN_IF_OTHER,
  PARSPAN_IF_NOT_OTHER,
} ParspanCondition;

typedef enum {
  PARSPAN_OPERAND_NONE,
  PARSPAN_OPERAND_REGISTER,
  PARSPAN_OPERAND_NUMBER,
  PARSPAN_OPERAND_MEMORY,
} ParspanOperandKind;

typedef struct {
  uint8_t kind;
  uint8_t size; /* in bytes */
  uint8_t number_of_register;
  int64_t number;
} ParspanOperand;

typedef struct {
  uint8_t base;
  uint8_t index;
  uint8_t scale;
  uint8_t size;
  bool is_global;       /* `offset` is an address in the module */
  bool is_thread_local; /* and not the stack's canary */
  bool is_plain;        /* the registers and the offset give its whole address */
  bool loads;
  bool stores;
  int64_t offset;
} ParspanAccess;

typedef struct {
  uint64_t address;
  uint64_t target; /* of a direct jump or call, or 0 */
  uint8_t length;
  uint8_t action;
  uint8_t condition;
  bool is_atomic;
  bool sets_flags;
  bool reads_flags;
  uint16_t reads; /* a bit for each general register, but not for those of `access` */
  uint16_t writes;
  ParspanOperand to;
  ParspanOperand from;
  ParspanOperand by;
  ParspanAccess access;
} ParspanOperation;

/* Returns false if there is no instruction. */
bool parspan_operation_decode(ParspanOperation *operation, const ParspanText *text,
                              uint64_t address);
/* The name of the imported function that a call or a jump leads to, or NULL. */
const char *parspan_operation_find_import(const ParspanOperation *operation,
                                          const ParspanText *text);

static inline uint16_t parspan_general_bit(unsigned number) {
  return (uint16_t)(1U << number);
}

static inline uint16_t parspan_access_registers(const ParspanAccess *access) {
  return parspan_general_bit(access->base) | parspan_general_bit(access->index);
}
