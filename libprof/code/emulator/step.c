#include "code/emulator/step.h"

#include <Zydis/Zydis.h>

#define MOST_MERGED 64U
/* A division or a root holds its unit for about as long as this many other instructions take. */
#define SLOW_WEIGHT 16
#define CONDITION_BITS 0xf

typedef struct {
  ZydisDecodedInstruction decoded;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
} Instruction;

/* PARSPAN_ZERO if it is no general register. */
static uint8_t cell_of(ZydisRegister name) {
  ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
             ? (uint8_t)(whole - ZYDIS_REGISTER_RAX)
             : PARSPAN_ZERO;
}

static ParspanStepKind kind_of(const ZydisDecodedInstruction *decoded) {
  static const struct {
    ZydisMnemonic mnemonic;
    ParspanStepKind kind;
  } kinds[] = {
#define IS(mnemonic, kind) {ZYDIS_MNEMONIC_##mnemonic, PARSPAN_STEP_##kind}
      IS(MOV, MOVE),
      IS(MOVZX, EXTEND),
      IS(MOVSX, EXTEND_SIGN),
      IS(MOVSXD, EXTEND_SIGN),
      IS(CDQE, EXTEND_SIGN),
      IS(CWDE, EXTEND_SIGN),
      IS(CDQ, SPREAD_SIGN),
      IS(CQO, SPREAD_SIGN),
      IS(LEA, ADDRESS),
      IS(ADD, ADD),
      IS(INC, ADD),
      IS(SUB, SUBTRACT),
      IS(DEC, SUBTRACT),
      IS(ADC, ADD_CARRY),
      IS(SBB, SUBTRACT_CARRY),
      IS(AND, AND),
      IS(OR, OR),
      IS(XOR, XOR),
      IS(NEG, NEGATE),
      IS(NOT, INVERT),
      IS(IMUL, MULTIPLY),
      IS(MUL, WIDE_MULTIPLY),
      IS(DIV, DIVIDE),
      IS(IDIV, DIVIDE),
      IS(SHL, SHIFT_UP),
      IS(SHR, SHIFT_DOWN),
      IS(SAR, SHIFT_SIGNED),
      IS(ROL, ROTATE_UP),
      IS(ROR, ROTATE_DOWN),
      IS(CMP, COMPARE),
      IS(TEST, TEST),
      IS(CVTTSD2SI, TRUNCATE),
      IS(VCVTTSD2SI, TRUNCATE),
      IS(JMP, JUMP),
      IS(CALL, CALL),
      IS(RET, RETURN),
      IS(PUSH, PUSH),
      IS(POP, POP),
      IS(LEAVE, LEAVE),
      IS(SYSCALL, UNKNOWN),
      IS(UD2, UNKNOWN),
      IS(INT3, UNKNOWN),
      IS(HLT, UNKNOWN),
      IS(JRCXZ, UNKNOWN),
      IS(LOOP, UNKNOWN),
#undef IS
  };
  for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
    if (kinds[i].mnemonic == decoded->mnemonic)
      return kinds[i].kind;
  switch (decoded->meta.category) {
  case ZYDIS_CATEGORY_COND_BR:
    return PARSPAN_STEP_BRANCH;
  case ZYDIS_CATEGORY_CMOV:
    return PARSPAN_STEP_SELECT;
  case ZYDIS_CATEGORY_SETCC:
    return PARSPAN_STEP_SET;
  case ZYDIS_CATEGORY_STRINGOP:
    return decoded->attributes & ZYDIS_ATTRIB_HAS_REP ? PARSPAN_STEP_REPEAT : PARSPAN_STEP_OTHER;
  default:
    return PARSPAN_STEP_OTHER;
  }
}

static void add_access(ParspanEmulatedStep *step, const Instruction *own,
                       const ZydisDecodedOperand *operand) {
  const ZydisDecodedOperandMem *memory = &operand->mem;
  bool is_local = memory->segment == ZYDIS_REGISTER_FS;
  bool stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
  bool is_atomic = own->decoded.attributes & ZYDIS_ATTRIB_HAS_LOCK ||
                   own->decoded.mnemonic == ZYDIS_MNEMONIC_XCHG;
  step->base = cell_of(memory->base);
  step->index = cell_of(memory->index);
  step->scale_bits = memory->scale ? (uint8_t)__builtin_ctz(memory->scale) : 0;
  step->offset = (int64_t)((uint64_t)memory->disp.value +
                           (memory->base == ZYDIS_REGISTER_RIP ? step->end : 0));
  step->access_size = (uint8_t)MIN(operand->size / 8, PARSPAN_LINE_BYTES);
  if (memory->type == ZYDIS_MEMOP_TYPE_AGEN)
    return;
  step->access = (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? PARSPAN_ACCESS_READS : 0) |
                 (stores ? PARSPAN_ACCESS_WRITES : 0) | (is_atomic ? PARSPAN_ACCESS_IS_ATOMIC : 0) |
                 (stores && strstr(ZydisMnemonicGetString(own->decoded.mnemonic), "movnt")
                      ? PARSPAN_ACCESS_BYPASSES
                      : 0) |
                 (is_local || step->base == PARSPAN_RSP ? PARSPAN_ACCESS_IS_LOCAL : 0) |
                 (memory->type == ZYDIS_MEMOP_TYPE_VSIB ||
                          (is_local && step->base != PARSPAN_ZERO && step->index != PARSPAN_ZERO)
                      ? PARSPAN_ACCESS_IS_HIDDEN
                      : 0);
  if (is_local)
    *(step->base == PARSPAN_ZERO ? &step->base : &step->index) = PARSPAN_THREAD_POINTER;
}

static void add_effects(ParspanEmulatedStep *step, const Instruction *own) {
  ZydisInstructionCategory category = own->decoded.meta.category;
  if (category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_NOP ||
      category == ZYDIS_CATEGORY_PREFETCH || category == ZYDIS_CATEGORY_CET)
    return;
  for (const ZydisDecodedOperand *operand = own->operands;
       operand < own->operands + own->decoded.operand_count; operand++) {
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
        operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN)
      add_access(step, own, operand);
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER &&
        operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
      step->clobbers |= parspan_general_bit(cell_of(operand->reg.value));
  }
  const ZydisAccessedFlags *flags = own->decoded.cpu_flags;
  step->sets_flags = flags && (flags->modified | flags->set_0 | flags->undefined);
}

/* Returns false for an operand whose value is not followed. */
static bool take_operand(ParspanEmulatedStep *step, const ZydisDecodedOperand *operand,
                         uint8_t *cell) {
  if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
    step->number = operand->imm.value.u;
    return true;
  }
  if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
    *cell = PARSPAN_IN_MEMORY;
    step->access |= step->access ? PARSPAN_ACCESS_IS_INTEGER : 0;
    return operand->size <= 64;
  }
  bool is_high = operand->reg.value >= ZYDIS_REGISTER_AH && operand->reg.value <= ZYDIS_REGISTER_BH;
  return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && !is_high &&
         (*cell = cell_of(operand->reg.value)) != PARSPAN_ZERO;
}

static bool has_one_source(ParspanStepKind kind) {
  return kind == PARSPAN_STEP_JUMP || kind == PARSPAN_STEP_CALL || kind == PARSPAN_STEP_PUSH ||
         kind == PARSPAN_STEP_WIDE_MULTIPLY || kind == PARSPAN_STEP_DIVIDE;
}

static bool take_operands(ParspanEmulatedStep *step, const Instruction *own) {
  const ZydisDecodedInstruction *decoded = &own->decoded;
  const ZydisDecodedOperand *operands = own->operands;
  ZydisMnemonic mnemonic = decoded->mnemonic;
  step->spare_bits = (uint8_t)(64 - CLAMP(operands[0].size, 8, 64));
  step->from_size = (uint8_t)CLAMP(operands[1].size / 8, 1, 8);
  step->condition = decoded->opcode & CONDITION_BITS;
  if (decoded->raw.imm[0].is_relative) {
    step->target = step->end + decoded->raw.imm[0].value.u;
    return true;
  }
  if (mnemonic == ZYDIS_MNEMONIC_IMUL && decoded->operand_count_visible != 2) {
    step->kind =
        decoded->operand_count_visible == 1 ? PARSPAN_STEP_WIDE_MULTIPLY : PARSPAN_STEP_SCALE;
    step->factor = (int32_t)decoded->raw.imm[0].value.s;
  }
  if (has_one_source(step->kind)) {
    step->condition = mnemonic == ZYDIS_MNEMONIC_IMUL || mnemonic == ZYDIS_MNEMONIC_IDIV;
    return take_operand(step, &operands[0], &step->from) &&
           (step->kind < PARSPAN_STEP_WIDE_MULTIPLY || operands[0].size >= 32);
  }
  if (step->kind == PARSPAN_STEP_REPEAT) {
    step->access_size = decoded->operand_width / 8;
    step->condition = operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY;
    return true;
  }
  if (step->kind > PARSPAN_STEP_TEST && step->kind != PARSPAN_STEP_POP)
    return true;
  step->number = mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC;
  bool has_from = decoded->operand_count_visible != 1;
  return take_operand(step, &operands[0], &step->to) &&
         (!has_from || take_operand(step, &operands[1], &step->from));
}

/* An atomic instruction's result depends on the other threads. */
static void translate(ParspanEmulatedStep *step, const Instruction *own) {
  step->kind = kind_of(&own->decoded);
  add_effects(step, own);
  if (!take_operands(step, own) || step->access & PARSPAN_ACCESS_IS_ATOMIC ||
      (step->kind == PARSPAN_STEP_TRUNCATE && step->from != PARSPAN_IN_MEMORY)) {
    bool is_flow = step->kind >= PARSPAN_STEP_BRANCH && step->kind <= PARSPAN_STEP_LEAVE;
    step->kind = is_flow ? PARSPAN_STEP_UNKNOWN : PARSPAN_STEP_OTHER;
    step->access &= (uint8_t)~PARSPAN_ACCESS_IS_INTEGER;
  }
  bool clears = (step->kind == PARSPAN_STEP_XOR || step->kind == PARSPAN_STEP_SUBTRACT) &&
                step->to == step->from;
  if (clears) {
    step->kind = PARSPAN_STEP_MOVE;
    step->from = PARSPAN_ZERO;
  }
  if (step->kind == PARSPAN_STEP_OTHER && !step->clobbers && !step->sets_flags)
    step->kind = PARSPAN_STEP_TOUCH;
}

static uint16_t weight_of(ZydisMnemonic mnemonic) {
  const char *name = ZydisMnemonicGetString(mnemonic);
  return strstr(name, "div") || strstr(name, "sqrt") ? SLOW_WEIGHT : 1;
}

void parspan_step_decode(ParspanEmulatedStep *step, const ParspanText *text, uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  for (uint16_t weight = 0;; address = step->end) {
    Instruction own;
    size_t size = 0;
    const uint8_t *code = text->read(text->data, address, &size);
    *step = (ParspanEmulatedStep){.kind = PARSPAN_STEP_UNKNOWN,
                                  .to = PARSPAN_ZERO,
                                  .from = PARSPAN_ZERO,
                                  .base = PARSPAN_ZERO,
                                  .index = PARSPAN_ZERO,
                                  .address = address};
    if (!code ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &own.decoded, own.operands)))
      return;
    step->end = address + own.decoded.length;
    step->weight = weight += weight_of(own.decoded.mnemonic);
    translate(step, &own);
    if (step->kind != PARSPAN_STEP_TOUCH || step->access || weight >= MOST_MERGED)
      return;
  }
}
