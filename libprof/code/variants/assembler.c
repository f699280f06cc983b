#include "code/variants/assembler.h"

#include <string.h>

#define FIELD_SIZE 4U

static void set_field(ParspanAssembler *assembler, uint32_t place, uint64_t value) {
  memcpy(assembler->code->data + place - sizeof(ParspanImageData), &(uint32_t){(uint32_t)value},
         FIELD_SIZE);
}

static void add_fixup(ParspanAssembler *assembler, uint32_t place, bool is_counter) {
  g_array_append_vals(assembler->fixups, &(ParspanFixup){place, is_counter}, 1);
}

/* `target` is what its operand relative to the instruction pointer should name, if it has one. */
static void append(ParspanAssembler *assembler, const uint8_t *bytes, size_t length,
                   const uint64_t *target, bool is_global) {
  uint32_t start = parspan_assembler_here(assembler);
  g_byte_array_append(assembler->code, bytes, (guint)length);
  if (!target)
    return;
  ZydisDecoder decoder;
  ZydisDecodedInstruction decoded;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, length, &decoded);
  set_field(assembler, start + decoded.raw.disp.offset, *target - (start + length));
  if (is_global)
    add_fixup(assembler, start + decoded.raw.disp.offset, false);
}

bool parspan_emit_request(ParspanAssembler *assembler, ZydisEncoderRequest request,
                          uint64_t global) {
  uint64_t target = 0;
  bool is_relative = false;
  for (size_t i = 0; i < request.operand_count; i++) {
    ZydisEncoderOperand *operand = &request.operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP) {
      is_relative = true;
      target = global ? global : (uint64_t)operand->mem.displacement;
      operand->mem.displacement = INT32_MAX; /* which AVX-512 cannot compress */
    }
  }
  uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
  ZyanUSize length = sizeof bytes;
  if (!ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, bytes, &length)))
    return false;
  append(assembler, bytes, length, is_relative ? &target : NULL, global);
  return true;
}

void parspan_emit(ParspanAssembler *assembler, ZydisMnemonic mnemonic,
                  const ZydisEncoderOperand *operands, size_t count) {
  ZydisEncoderRequest request = {.machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
                                 .mnemonic = mnemonic,
                                 .operand_count = (uint8_t)count};
  memcpy(request.operands, operands, count * sizeof *operands);
  assembler->has_failed |= !parspan_emit_request(assembler, request, 0);
}

void parspan_emit_copy(ParspanAssembler *assembler, const ParspanInstruction *instruction) {
  uint64_t global = parspan_instruction_find_global(instruction);
  if (instruction->callee)
    parspan_emit_to_module(assembler, ZYDIS_MNEMONIC_CALL, instruction->callee);
  else
    append(assembler, instruction->bytes, instruction->decoded.length, global ? &global : NULL,
           true);
}

void parspan_emit_countdown(ParspanAssembler *assembler, size_t member) {
  /* decq %fs:0 */
  static const uint8_t bytes[] = {0x64, 0x48, 0xff, 0x0c, 0x25, 0, 0, 0, 0};
  append(assembler, bytes, sizeof bytes, NULL, false);
  set_field(assembler, parspan_assembler_here(assembler) - FIELD_SIZE, member);
  add_fixup(assembler, parspan_assembler_here(assembler) - FIELD_SIZE, true);
}

uint32_t parspan_emit_jump(ParspanAssembler *assembler, ZydisMnemonic mnemonic) {
  ZydisEncoderRequest request = {.machine_mode = ZYDIS_MACHINE_MODE_LONG_64,
                                 .mnemonic = mnemonic,
                                 .branch_type = ZYDIS_BRANCH_TYPE_NEAR,
                                 .branch_width = ZYDIS_BRANCH_WIDTH_32,
                                 .operand_count = 1,
                                 .operands = {parspan_operand_number(0)}};
  assembler->has_failed |= !parspan_emit_request(assembler, request, 0);
  return parspan_assembler_here(assembler);
}

void parspan_assembler_aim(ParspanAssembler *assembler, uint32_t jump, uint32_t place) {
  set_field(assembler, jump - FIELD_SIZE, (uint64_t)place - jump);
}

void parspan_emit_to_module(ParspanAssembler *assembler, ZydisMnemonic mnemonic, uint64_t address) {
  uint32_t jump = parspan_emit_jump(assembler, mnemonic);
  set_field(assembler, jump - FIELD_SIZE, address - jump);
  add_fixup(assembler, jump - FIELD_SIZE, false);
}

void parspan_emit_alignment(ParspanAssembler *assembler, uint32_t shift) {
  uint8_t padding[PARSPAN_LINE_SIZE];
  size_t length = (shift - assembler->code->len) % PARSPAN_LINE_SIZE;
  ZydisEncoderNopFill(padding, length);
  append(assembler, padding, length, NULL, false);
}

void parspan_emit_stack_move(ParspanAssembler *assembler, int bytes) {
  PARSPAN_EMIT(
      assembler, ZYDIS_MNEMONIC_LEA, parspan_operand_register(ZYDIS_REGISTER_RSP),
      {ZYDIS_OPERAND_TYPE_MEMORY, .mem = {ZYDIS_REGISTER_RSP, .displacement = bytes, .size = 8}});
}
