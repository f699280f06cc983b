/* Writes the code of a loop's image. Places count from the image's start, which is its data. */
#pragma once

#include "code/variants/body.h"
#include "code/variants/plan.h"

typedef struct {
  GByteArray *code;
  GArray *fixups;  /* ParspanFixup */
  bool has_failed; /* an instruction could not be encoded */
} ParspanAssembler;

#define PARSPAN_IN_IMAGE(member) parspan_operand_image(offsetof(ParspanImageData, member), 8)

/* Appends an instruction with the given operands. */
#define PARSPAN_EMIT(assembler, mnemonic, ...)                                                     \
  parspan_emit(assembler, mnemonic, (ZydisEncoderOperand[]){__VA_ARGS__},                          \
               sizeof((ZydisEncoderOperand[]){__VA_ARGS__}) / sizeof(ZydisEncoderOperand))

static inline ZydisEncoderOperand parspan_operand_register(ZydisRegister name) {
  return (ZydisEncoderOperand){.type = ZYDIS_OPERAND_TYPE_REGISTER, .reg = {.value = name}};
}

static inline ZydisEncoderOperand parspan_operand_number(int64_t number) {
  return (ZydisEncoderOperand){.type = ZYDIS_OPERAND_TYPE_IMMEDIATE, .imm.s = number};
}

static inline ZydisEncoderOperand parspan_operand_image(size_t place, uint16_t size) {
  return (ZydisEncoderOperand){
      .type = ZYDIS_OPERAND_TYPE_MEMORY,
      .mem = {.base = ZYDIS_REGISTER_RIP, .displacement = (int64_t)place, .size = size}};
}

static inline uint32_t parspan_assembler_here(const ParspanAssembler *assembler) {
  return (uint32_t)sizeof(ParspanImageData) + assembler->code->len;
}

void parspan_emit(ParspanAssembler *assembler, ZydisMnemonic mnemonic,
                  const ZydisEncoderOperand *operands, size_t count);
/* An operand that is relative to the instruction pointer is the module's `global`, or if that is 0,
 * a place in the image. Returns false, and appends nothing, if there is no such instruction. */
bool parspan_emit_request(ParspanAssembler *assembler, ZydisEncoderRequest request,
                          uint64_t global);
void parspan_emit_copy(ParspanAssembler *assembler, const ParspanInstruction *instruction);
/* Counts down a member of the thread's ParspanWatchCounters. */
void parspan_emit_countdown(ParspanAssembler *assembler, size_t member);
/* Returns a handle for parspan_assembler_aim(). */
uint32_t parspan_emit_jump(ParspanAssembler *assembler, ZydisMnemonic mnemonic);
void parspan_assembler_aim(ParspanAssembler *assembler, uint32_t jump, uint32_t place);
/* A jump or a call. */
void parspan_emit_to_module(ParspanAssembler *assembler, ZydisMnemonic mnemonic, uint64_t address);
/* Pads to `shift` bytes past the start of a cache line. */
void parspan_emit_alignment(ParspanAssembler *assembler, uint32_t shift);
/* Leaves the flags alone. */
void parspan_emit_stack_move(ParspanAssembler *assembler, int bytes);
