#include "code/operation.h"

#include <Zydis/Zydis.h>

#define CANARY_OFFSET 0x28

static uint8_t general_number(ZydisRegister name) {
  ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
             ? (uint8_t)(whole - ZYDIS_REGISTER_RAX)
             : PARSPAN_NO_REGISTER;
}

static ParspanAccess describe_access(const ZydisDecodedOperand *operand, uint64_t end) {
  const ZydisDecodedOperandMem *memory = &operand->mem;
  bool is_global = memory->base == ZYDIS_REGISTER_RIP;
  bool is_segment = memory->segment == ZYDIS_REGISTER_FS || memory->segment == ZYDIS_REGISTER_GS;
  return (ParspanAccess){.base = general_number(memory->base),
                         .index = general_number(memory->index),
                         .scale = memory->scale,
                         .size = (uint8_t)MIN(operand->size / 8, UINT8_MAX),
                         .is_global = is_global,
                         .is_thread_local = is_segment && memory->disp.value != CANARY_OFFSET,
                         .is_plain = !is_segment && memory->type != ZYDIS_MEMOP_TYPE_VSIB,
                         .loads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ,
                         .stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE,
                         .offset = (int64_t)((uint64_t)memory->disp.value + (is_global ? end : 0))};
}

static ParspanOperand describe_operand(const ZydisDecodedOperand *operand, unsigned width) {
  uint8_t size = (uint8_t)(operand->size / 8);
  if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
    return (ParspanOperand){.kind = PARSPAN_OPERAND_MEMORY, .size = size};
  if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
    return (ParspanOperand){.kind = PARSPAN_OPERAND_NUMBER,
                            .size = (uint8_t)(width / 8),
                            .number =
                                width == 32 ? (int32_t)operand->imm.value.u : operand->imm.value.s};
  uint8_t number = operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? general_number(operand->reg.value)
                                                                : PARSPAN_NO_REGISTER;
  return number == PARSPAN_NO_REGISTER ? (ParspanOperand){0}
                                       : (ParspanOperand){.kind = PARSPAN_OPERAND_REGISTER,
                                                          .size = size,
                                                          .number_of_register = number};
}

static void add_effects(ParspanOperation *operation, const ZydisDecodedInstruction *decoded,
                        const ZydisDecodedOperand *operands) {
  for (const ZydisDecodedOperand *own = operands; own < operands + decoded->operand_count; own++) {
    if (own->type == ZYDIS_OPERAND_TYPE_MEMORY &&
        own->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN)
      operation->access = describe_access(own, operation->address + operation->length);
    if (own->type != ZYDIS_OPERAND_TYPE_REGISTER)
      continue;
    uint16_t bit = parspan_general_bit(general_number(own->reg.value));
    operation->reads |= own->actions & ZYDIS_OPERAND_ACTION_MASK_READ ? bit : 0;
    operation->writes |= own->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE ? bit : 0;
  }
  const ZydisAccessedFlags *flags = decoded->cpu_flags;
  operation->sets_flags = flags && (flags->modified | flags->set_0 | flags->undefined);
  operation->reads_flags = flags && flags->tested & ~(ZydisAccessedFlagsMask)ZYDIS_CPUFLAG_DF;
  operation->is_atomic = decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK ||
                         (decoded->mnemonic == ZYDIS_MNEMONIC_XCHG && operation->access.stores);
}

static ParspanCondition condition_of(ZydisMnemonic mnemonic) {
  switch (mnemonic) {
  case ZYDIS_MNEMONIC_JZ:
    return PARSPAN_IF_EQUAL;
  case ZYDIS_MNEMONIC_JNZ:
    return PARSPAN_IF_UNEQUAL;
  case ZYDIS_MNEMONIC_JL:
  case ZYDIS_MNEMONIC_JB:
  case ZYDIS_MNEMONIC_JNLE:
  case ZYDIS_MNEMONIC_JNBE:
  case ZYDIS_MNEMONIC_JS:
    return PARSPAN_IF_BEYOND;
  case ZYDIS_MNEMONIC_JLE:
  case ZYDIS_MNEMONIC_JBE:
  case ZYDIS_MNEMONIC_JNL:
  case ZYDIS_MNEMONIC_JNB:
  case ZYDIS_MNEMONIC_JNS:
    return PARSPAN_IF_REACHED;
  default:
    return PARSPAN_IF_OTHER;
  }
}

static ParspanAction action_of(const ZydisDecodedInstruction *decoded) {
  static const struct {
    ZydisMnemonic mnemonic;
    ParspanAction action;
  } actions[] = {
#define IS(mnemonic, action) {ZYDIS_MNEMONIC_##mnemonic, PARSPAN_DO_##action}
      IS(MOV, MOVE),     IS(LEA, ADDRESS),    IS(ADD, ADD),        IS(CMP, COMPARE),
      IS(MOVSXD, MOVE),  IS(CDQE, MOVE),      IS(INC, ADD),        IS(SUB, SUBTRACT),
      IS(DEC, SUBTRACT), IS(NEG, NEGATE),     IS(NOT, INVERT),     IS(IMUL, MULTIPLY),
      IS(SHL, SHIFT_UP), IS(SHR, SHIFT_DOWN), IS(SAR, SHIFT_DOWN), IS(AND, MASK),
      IS(OR, MASK),      IS(DIV, DIVIDE),     IS(IDIV, DIVIDE),    IS(TEST, TEST),
      IS(PUSH, PUSH),    IS(POP, POP),        IS(LEAVE, LEAVE),    IS(CALL, CALL),
      IS(JMP, JUMP),     IS(RET, STOP),       IS(UD2, STOP),       IS(INT3, STOP),
      IS(HLT, STOP),     IS(NOP, NOTHING),    IS(PAUSE, PAUSE),    IS(MFENCE, FENCE),
      IS(LFENCE, FENCE), IS(SFENCE, FENCE),
#undef IS
  };
  for (size_t i = 0; i < G_N_ELEMENTS(actions); i++)
    if (actions[i].mnemonic == decoded->mnemonic)
      return actions[i].action;
  if (decoded->meta.category == ZYDIS_CATEGORY_COND_BR)
    return PARSPAN_DO_BRANCH;
  if (decoded->meta.category == ZYDIS_CATEGORY_CMOV)
    return PARSPAN_DO_SELECT;
  return decoded->attributes & ZYDIS_ATTRIB_HAS_REP ? PARSPAN_DO_REPEAT : PARSPAN_DO_OTHER;
}

static bool is_whole(const ParspanOperand *operand) {
  return operand->kind != PARSPAN_OPERAND_NONE && operand->size >= sizeof(uint32_t);
}

/* Gives each action the same operands, whichever form the instruction has. */
static void regularise(ParspanOperation *own, const ZydisDecodedInstruction *decoded) {
  ZydisMnemonic mnemonic = decoded->mnemonic;
  bool has_one_register = own->to.kind == PARSPAN_OPERAND_REGISTER &&
                          own->from.kind == PARSPAN_OPERAND_REGISTER &&
                          own->to.number_of_register == own->from.number_of_register;
  ParspanOperand number = {.kind = PARSPAN_OPERAND_NUMBER, .size = own->to.size};
  if (has_one_register && (mnemonic == ZYDIS_MNEMONIC_XOR || mnemonic == ZYDIS_MNEMONIC_TEST)) {
    own->action = mnemonic == ZYDIS_MNEMONIC_XOR ? PARSPAN_DO_MOVE : PARSPAN_DO_COMPARE;
    own->reads = mnemonic == ZYDIS_MNEMONIC_XOR ? 0 : own->reads;
    own->from = number;
  } else if (mnemonic == ZYDIS_MNEMONIC_INC || mnemonic == ZYDIS_MNEMONIC_DEC) {
    own->from = number;
    own->from.number = 1;
  } else if (own->action == PARSPAN_DO_NEGATE || own->action == PARSPAN_DO_INVERT ||
             own->action == PARSPAN_DO_DIVIDE || own->action == PARSPAN_DO_PUSH) {
    own->from = own->to;
  } else if (own->action == PARSPAN_DO_MULTIPLY && decoded->operand_count_visible < 3) {
    own->action = decoded->operand_count_visible == 2 ? own->action : PARSPAN_DO_OTHER;
    own->by = own->to;
  }
  bool is_flush = own->is_atomic && own->access.base == PARSPAN_RSP &&
                  own->from.kind == PARSPAN_OPERAND_NUMBER && !own->from.number;
  if (is_flush)
    *own =
        (ParspanOperation){.address = own->address,
                           .length = own->length,
                           .action = PARSPAN_DO_FENCE,
                           .access = {.base = PARSPAN_NO_REGISTER, .index = PARSPAN_NO_REGISTER}};
  else if (own->action <= PARSPAN_DO_TEST &&
           (own->is_atomic || !is_whole(&own->to) ||
            (own->action != PARSPAN_DO_ADDRESS && !is_whole(&own->from))))
    own->action = PARSPAN_DO_OTHER;
}

bool parspan_operation_decode(ParspanOperation *operation, const ParspanText *text,
                              uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecodedInstruction decoded;
  ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
  size_t size = 0;
  const uint8_t *code = text->read(text->data, address, &size);
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  if (!code || !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, &decoded, operands)))
    return false;
  *operation =
      (ParspanOperation){.address = address,
                         .length = decoded.length,
                         .action = action_of(&decoded),
                         .condition = condition_of(decoded.mnemonic),
                         .access = {.base = PARSPAN_NO_REGISTER, .index = PARSPAN_NO_REGISTER}};
  if (operation->action == PARSPAN_DO_NOTHING)
    return true;
  ParspanOperand *own[] = {&operation->to, &operation->from, &operation->by};
  for (size_t i = 0; i < MIN(decoded.operand_count, G_N_ELEMENTS(own)); i++)
    *own[i] = describe_operand(&operands[i], decoded.operand_width);
  if (decoded.raw.imm[0].is_relative)
    operation->target = address + decoded.length + decoded.raw.imm[0].value.u;
  add_effects(operation, &decoded, operands);
  regularise(operation, &decoded);
  return true;
}

/* An entry of the PLT is a jump through the GOT, perhaps after a landing mark. */
const char *parspan_operation_find_import(const ParspanOperation *operation,
                                          const ParspanText *text) {
  ParspanOperation own = *operation;
  if (!text->find_import || (own.target && !parspan_operation_decode(&own, text, own.target)))
    return NULL;
  if (own.action == PARSPAN_DO_OTHER && !(own.reads | own.writes) && !own.access.size &&
      !parspan_operation_decode(&own, text, own.address + own.length))
    return NULL;
  bool goes = own.action == PARSPAN_DO_JUMP || own.address == operation->address;
  return goes && own.access.is_global ? text->find_import(text->data, (uint64_t)own.access.offset)
                                      : NULL;
}
