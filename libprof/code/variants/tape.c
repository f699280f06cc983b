/* The tape has a row for each iteration: a byte for each branch on data, and a word for each index
 * that real numbers or a call gave. The traced run writes it. Variants compute other values than
 * the program does, so they read it, and take the same path through the same addresses. */
#include "code/variants/rewrite.h"

ParspanRegisterSet parspan_tape_find_register(const ParspanBody *body) {
  uint64_t spare = PARSPAN_GENERAL_SET & ~body->used & ~PARSPAN_STACK_POINTER;
  return spare && body->row_size ? UINT64_C(1) << (63 - __builtin_clzll(spare)) : 0;
}

static ZydisEncoderOperand general_operand(ParspanRegisterSet bit) {
  return parspan_operand_register(ZYDIS_REGISTER_RAX + __builtin_ctzll(bit));
}

/* Where no register is spare, the stack pointer is borrowed. It never changes, so putting it back
 * makes no chain, and the child takes its signals on another stack. */
static ZydisEncoderOperand open_row(ParspanAssembler *assembler, const ParspanBody *body,
                                    uint32_t at, uint16_t size) {
  ParspanRegisterSet spare = parspan_tape_find_register(body);
  ZydisEncoderOperand base = general_operand(spare ? spare : PARSPAN_STACK_POINTER);
  if (!spare)
    PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_MOV, base, PARSPAN_IN_IMAGE(row));
  return (ZydisEncoderOperand){ZYDIS_OPERAND_TYPE_MEMORY,
                               .mem = {base.reg.value, .displacement = at, .size = size}};
}

static void close_row(ParspanAssembler *assembler, const ParspanBody *body) {
  if (!parspan_tape_find_register(body))
    PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_MOV, general_operand(PARSPAN_STACK_POINTER),
                 PARSPAN_IN_IMAGE(stack));
}

void parspan_tape_start(ParspanAssembler *assembler, const ParspanBody *body) {
  ParspanRegisterSet spare = parspan_tape_find_register(body);
  if (spare)
    PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_MOV, general_operand(spare), PARSPAN_IN_IMAGE(row));
  else
    PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_MOV, PARSPAN_IN_IMAGE(stack),
                 general_operand(PARSPAN_STACK_POINTER));
}

void parspan_tape_advance(ParspanAssembler *assembler, const ParspanBody *body) {
  ZydisEncoderOperand next = open_row(assembler, body, body->row_size, sizeof(uint64_t));
  ZydisEncoderOperand base = parspan_operand_register(next.mem.base);
  PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_LEA, base, next);
  if (!parspan_tape_find_register(body))
    PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_MOV, PARSPAN_IN_IMAGE(row), base);
  close_row(assembler, body);
}

ZydisMnemonic parspan_tape_decide(ParspanAssembler *assembler, const ParspanBody *body,
                                  const ParspanInstruction *branch, bool is_writing) {
  /* By the condition, which is the low half of a branch's opcode. */
  static const ZydisMnemonic setters[] = {
#define BOTH(condition) ZYDIS_MNEMONIC_SET##condition, ZYDIS_MNEMONIC_SETN##condition
      BOTH(O), BOTH(B), BOTH(Z), BOTH(BE), BOTH(S), BOTH(P), BOTH(L), BOTH(LE)};
  ZydisEncoderOperand place = open_row(assembler, body, branch->tape_at, 1);
  if (is_writing)
    PARSPAN_EMIT(assembler, setters[branch->decoded.opcode % G_N_ELEMENTS(setters)], place);
  else
    PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_CMP, place, parspan_operand_number(0));
  close_row(assembler, body);
  return is_writing ? branch->decoded.mnemonic : ZYDIS_MNEMONIC_JNZ;
}

void parspan_tape_move_result(ParspanAssembler *assembler, const ParspanBody *body,
                              const ParspanInstruction *own, bool is_writing) {
  ZydisEncoderOperand both[] = {general_operand(parspan_instruction_result(own)),
                                open_row(assembler, body, own->tape_at, sizeof(uint64_t))};
  PARSPAN_EMIT(assembler, ZYDIS_MNEMONIC_MOV, both[is_writing], both[!is_writing]);
  close_row(assembler, body);
}
