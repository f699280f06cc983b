/* What one instruction reads, writes and costs. */
#include "code/variants/body.h"

#include <string.h>

#define FIRST_MASK 48

ParspanRegisterSet parspan_register_bit(ZydisRegister name) {
  ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
  if (ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_MASK)
    return UINT64_C(1) << (FIRST_MASK + name - ZYDIS_REGISTER_K0);
  if (whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15)
    return UINT64_C(1) << (whole - ZYDIS_REGISTER_RAX);
  if (whole >= ZYDIS_REGISTER_ZMM0 && whole <= ZYDIS_REGISTER_ZMM31)
    return UINT64_C(1) << (PARSPAN_FIRST_VECTOR + whole - ZYDIS_REGISTER_ZMM0);
  return 0;
}

static ParspanRegisterSet flag_bits(ZydisAccessedFlagsMask mask) {
  static const ZydisAccessedFlagsMask flags[] = {ZYDIS_CPUFLAG_CF, ZYDIS_CPUFLAG_PF,
                                                 ZYDIS_CPUFLAG_AF, ZYDIS_CPUFLAG_ZF,
                                                 ZYDIS_CPUFLAG_SF, ZYDIS_CPUFLAG_OF};
  ParspanRegisterSet set = 0;
  for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
    set |= mask & flags[i] ? PARSPAN_CARRY_FLAG << i : 0;
  return set;
}

/* Without the "v" of its AVX form. */
static const char *stem_of(const ParspanInstruction *instruction) {
  const char *name = ZydisMnemonicGetString(instruction->decoded.mnemonic);
  return name + (*name == 'v');
}

static bool begins_with_any(const char *name, const char *const *prefixes) {
  while (*prefixes && !g_str_has_prefix(name, *prefixes))
    prefixes++;
  return *prefixes;
}

/* As `xor %eax, %eax`, whose result does not depend on what the register held. */
static bool is_constant_idiom(const ParspanInstruction *instruction) {
  static const char *const stems[] = {"xor", "pxor", "psub", "pcmpeq", "kxor", "kxnor", NULL};
  const ZydisDecodedInstruction *decoded = &instruction->decoded;
  if (decoded->operand_count_visible < 2 || decoded->avx.mask.mode > ZYDIS_MASK_MODE_DISABLED)
    return false;
  const ZydisDecodedOperand *last = &instruction->operands[decoded->operand_count_visible - 1];
  return last[0].type == ZYDIS_OPERAND_TYPE_REGISTER && last[-1].type == last[0].type &&
         last[-1].reg.value == last[0].reg.value && last->size >= 32 &&
         (decoded->mnemonic == ZYDIS_MNEMONIC_SUB || begins_with_any(stem_of(instruction), stems));
}

static bool writes_part(const ParspanInstruction *instruction, const ZydisDecodedOperand *operand) {
  ParspanRegisterSet bit = parspan_register_bit(operand->reg.value);
  ZydisMnemonic mnemonic = instruction->decoded.mnemonic;
  bool clears_rest = instruction->decoded.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
                     mnemonic == ZYDIS_MNEMONIC_MOVD || mnemonic == ZYDIS_MNEMONIC_MOVQ ||
                     ((mnemonic == ZYDIS_MNEMONIC_MOVSS || mnemonic == ZYDIS_MNEMONIC_MOVSD) &&
                      instruction->operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY);
  return operand->actions & ZYDIS_OPERAND_ACTION_CONDWRITE ||
         (bit & PARSPAN_GENERAL_SET ? operand->size < 32 : operand->size < 128 && !clears_rest);
}

static void add_register(ParspanInstruction *instruction, const ZydisDecodedOperand *operand) {
  ParspanRegisterSet bit = parspan_register_bit(operand->reg.value);
  bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
  if (operand->encoding == ZYDIS_OPERAND_ENCODING_MASK && operand->reg.value == ZYDIS_REGISTER_K0)
    return;
  instruction->writes |= is_written ? bit : 0;
  if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ ||
      (is_written && writes_part(instruction, operand)))
    instruction->reads |= bit;
}

static void add_memory(ParspanInstruction *instruction, int index) {
  const ZydisDecodedOperand *operand = &instruction->operands[index];
  ParspanRegisterSet bits =
      parspan_register_bit(operand->mem.base) | parspan_register_bit(operand->mem.index);
  if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN) {
    instruction->reads |= bits;
  } else if (operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN) {
    bool is_hint = g_str_has_prefix(stem_of(instruction), "prefetch");
    instruction->memory = index;
    instruction->locates |= bits;
    instruction->loads = !is_hint && operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
    instruction->stores = !is_hint && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
  }
}

/* A mask decides which addresses are touched, and so belongs to them. */
static void add_mask(ParspanInstruction *instruction) {
  if (parspan_instruction_gathers(instruction) && instruction->memory == 1)
    instruction->locates |= parspan_register_bit(instruction->operands[2].reg.value);
  bool has_vector_mask = strstr(stem_of(instruction), "maskmov");
  if (instruction->memory >= 0 &&
      (has_vector_mask || instruction->decoded.avx.mask.mode > ZYDIS_MASK_MODE_DISABLED)) {
    instruction->is_masked = true;
    instruction->locates |= parspan_register_bit(instruction->operands[1].reg.value);
  }
}

static void add_operands(ParspanInstruction *instruction) {
  const ZydisAccessedFlags *flags = instruction->decoded.cpu_flags;
  for (int i = 0; i < instruction->decoded.operand_count; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
      add_register(instruction, operand);
    else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
      add_memory(instruction, i);
    instruction->is_real |= operand->element_type >= ZYDIS_ELEMENT_TYPE_FLOAT16 &&
                            operand->element_type <= ZYDIS_ELEMENT_TYPE_FLOAT80;
  }
  add_mask(instruction);
  if (is_constant_idiom(instruction))
    instruction->reads = 0;
  if (flags) {
    instruction->reads |= flag_bits(flags->tested);
    instruction->writes |=
        flag_bits(flags->modified | flags->set_0 | flags->set_1 | flags->undefined);
  }
}

static ParspanOp classify(const ParspanInstruction *instruction) {
  static const char *const divisions[] = {"div", "idiv", "fdiv", "fidiv", NULL};
  static const char *const roots[] = {"sqrt", "fsqrt", NULL};
  static const char *const moves[] = {
      "mov",    "pmov",    "kmov",    "maskmov",  "pmaskmov", "broadcast", "pbroadcast", "shuf",
      "pshuf",  "unpck",   "punpck",  "perm",     "insert",   "pinsr",     "extract",    "pextr",
      "gather", "pgather", "scatter", "pscatter", "align",    "palignr",   "nop",        "prefetch",
      "endbr",  "zero",    "push",    "pop",      "fld",      "fst",       "fxch",       NULL};
  const char *stem = stem_of(instruction);
  ZydisInstructionCategory category = instruction->decoded.meta.category;
  if (category == ZYDIS_CATEGORY_COND_BR || category == ZYDIS_CATEGORY_UNCOND_BR)
    return PARSPAN_OP_BRANCH;
  if (category == ZYDIS_CATEGORY_CALL)
    return PARSPAN_OP_CALL;
  if (begins_with_any(stem, divisions))
    return PARSPAN_OP_DIVISION;
  if (begins_with_any(stem, roots))
    return PARSPAN_OP_ROOT;
  if ((begins_with_any(stem, moves) && strcmp(stem, "popcnt") != 0) ||
      is_constant_idiom(instruction))
    return PARSPAN_OP_MOVE;
  return instruction->is_real || (instruction->reads | instruction->writes) & PARSPAN_VECTOR_SET
             ? PARSPAN_OP_ARITHMETIC
             : PARSPAN_OP_INTEGER;
}

/* Scalar code uses packed moves and logic on one element, so those prove nothing. */
static bool is_packed(const ParspanInstruction *instruction) {
  static const char *const logic[] = {"and", "or", "xor", "pand", "por", "pxor", "blend", NULL};
  const char *stem = stem_of(instruction);
  if (instruction->op == PARSPAN_OP_MOVE)
    return parspan_instruction_gathers(instruction) ||
           (instruction->memory >= 0 && instruction->operands[instruction->memory].size >= 128);
  if (!((instruction->reads | instruction->writes) & PARSPAN_VECTOR_SET))
    return false;
  if (begins_with_any(stem, logic))
    return instruction->decoded.avx.vector_length > 128 || instruction->loads;
  return *stem == 'p' || strstr(stem, "ps2") || strstr(stem, "pd2") ||
         g_str_has_suffix(stem, "ps") || g_str_has_suffix(stem, "pd") ||
         g_str_has_suffix(stem, "ph");
}

static const char *find_effect(const ParspanInstruction *instruction) {
  const ZydisDecodedInstruction *decoded = &instruction->decoded;
  if (decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK ||
      g_str_has_suffix(stem_of(instruction), "fence") ||
      decoded->mnemonic == ZYDIS_MNEMONIC_PAUSE ||
      (decoded->mnemonic == ZYDIS_MNEMONIC_XCHG && instruction->stores))
    return "it has an atomic operation, a fence or a spin-wait";
  switch (decoded->meta.category) {
  case ZYDIS_CATEGORY_SYSCALL:
  case ZYDIS_CATEGORY_INTERRUPT:
    return "it makes a system call";
  case ZYDIS_CATEGORY_SYSTEM:
  case ZYDIS_CATEGORY_IO:
  case ZYDIS_CATEGORY_RDRAND:
  case ZYDIS_CATEGORY_RDSEED:
  case ZYDIS_CATEGORY_WAITPKG:
  case ZYDIS_CATEGORY_XSAVE:
  case ZYDIS_CATEGORY_XSAVEOPT:
    return "it reads a clock or the processor's state";
  default:
    return NULL;
  }
}

static const char *find_hazard_by_category(ZydisInstructionCategory category) {
  switch (category) {
  case ZYDIS_CATEGORY_CALL:
    return "it makes a call that may do more than compute";
  case ZYDIS_CATEGORY_X87_ALU:
  case ZYDIS_CATEGORY_FCMOV:
  case ZYDIS_CATEGORY_MMX:
  case ZYDIS_CATEGORY_AMX_TILE:
    return "it uses x87, MMX or AMX registers";
  default:
    return NULL;
  }
}

static const char *find_operand_hazard(const ZydisDecodedOperand *operand) {
  if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
    return NULL;
  if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
    return "it has a string or stack instruction";
  return operand->size > 512 || operand->mem.segment == ZYDIS_REGISTER_GS ||
                 operand->mem.base == ZYDIS_REGISTER_EIP
             ? "it has an access that cannot be traced"
             : NULL;
}

static const char *find_hazard(const ParspanInstruction *instruction) {
  const ZydisDecodedInstruction *decoded = &instruction->decoded;
  const char *stem = stem_of(instruction);
  const char *hazard =
      instruction->effect ? instruction->effect : find_hazard_by_category(decoded->meta.category);
  for (int i = 0; !hazard && i < decoded->operand_count; i++)
    hazard = find_operand_hazard(&instruction->operands[i]);
  if (!hazard && instruction->op == PARSPAN_OP_BRANCH &&
      (*stem != 'j' || g_str_has_suffix(stem, "cxz") || !instruction->ways[1]))
    return "it has a jump that cannot be moved, such as a `switch` makes";
  return !hazard && instruction->writes & PARSPAN_STACK_POINTER ? "it moves the stack pointer"
                                                                : hazard;
}

bool parspan_instruction_decode(ParspanInstruction *instruction, const uint8_t *code, size_t size,
                                uint64_t address) {
  ZydisDecoder decoder;
  ZydisDecodedInstruction *decoded = &instruction->decoded;
  *instruction = (ParspanInstruction){.address = address, .memory = -1};
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code, size, decoded, instruction->operands)))
    return false;
  memcpy(instruction->bytes, code, decoded->length);
  uint64_t end = address + decoded->length;
  instruction->ways[0] = decoded->meta.category == ZYDIS_CATEGORY_UNCOND_BR ? 0 : end;
  if (decoded->mnemonic == ZYDIS_MNEMONIC_NOP)
    return true;
  add_operands(instruction);
  instruction->op = classify(instruction);
  instruction->is_packed = is_packed(instruction);
  if (instruction->op == PARSPAN_OP_BRANCH && decoded->raw.imm[0].is_relative)
    instruction->ways[1] = end + decoded->raw.imm[0].value.u;
  if (instruction->op == PARSPAN_OP_CALL && decoded->raw.imm[0].is_relative)
    instruction->callee = end + decoded->raw.imm[0].value.u;
  instruction->effect = find_effect(instruction);
  instruction->hazard = find_hazard(instruction);
  return true;
}

uint64_t parspan_instruction_find_global(const ParspanInstruction *instruction) {
  for (int i = 0; i < instruction->decoded.operand_count_visible; i++) {
    const ZydisDecodedOperand *operand = &instruction->operands[i];
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP)
      return instruction->address + instruction->decoded.length + (uint64_t)operand->mem.disp.value;
  }
  return 0;
}
