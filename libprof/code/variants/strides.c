/* Strides come from running the loop's integer instructions for a few iterations, on arbitrary
 * large numbers. A step that is small cannot have come from those, and so is the real one. */
#include "code/variants/body.h"

#include <stdlib.h>

#define ITERATIONS 4
#define LONGEST_KNOWN (INT64_C(1) << 31)

typedef struct {
  uint64_t number;
  bool is_known;
} Value;

typedef struct {
  const ParspanBody *body;
  Value registers[PARSPAN_FIRST_VECTOR];
} Machine;

static Value arbitrary(uint64_t seed) {
  seed = (seed + 1) * UINT64_C(0x9e3779b97f4a7c15);
  return (Value){(seed ^ seed >> 31) * UINT64_C(0xbf58476d1ce4e5b9), true};
}

static Value read_register(const Machine *machine, ZydisRegister name) {
  ParspanRegisterSet bit = parspan_register_bit(name);
  return bit & PARSPAN_GENERAL_SET ? machine->registers[__builtin_ctzll(bit)] : (Value){0, !bit};
}

static Value locate(const Machine *machine, const ParspanInstruction *instruction, int index) {
  const ZydisDecodedOperandMem *place = &instruction->operands[index].mem;
  Value base = read_register(machine, place->base);
  Value offset = read_register(machine, place->index);
  uint64_t global = parspan_instruction_find_global(instruction);
  return (Value){global ? global
                        : base.number + offset.number * place->scale + (uint64_t)place->disp.value,
                 base.is_known && offset.is_known};
}

static bool is_stored(const Machine *machine, Value address) {
  for (uint32_t i = 0; i < machine->body->count; i++) {
    const ParspanInstruction *other = &machine->body->at[i];
    if (other->stores && locate(machine, other, other->memory).number == address.number)
      return true;
  }
  return false;
}

/* Memory that the loop leaves alone has one value for each address. */
static Value read_operand(const Machine *machine, const ParspanInstruction *instruction,
                          int index) {
  const ZydisDecodedOperand *operand = &instruction->operands[index];
  if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
    return (Value){operand->imm.value.u, true};
  if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
    return read_register(machine, operand->reg.value);
  Value address = locate(machine, instruction, index);
  if (operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
    return address;
  return address.is_known && !is_stored(machine, address) ? arbitrary(address.number) : (Value){0};
}

static Value compute(const Machine *machine, const ParspanInstruction *instruction) {
  int last = instruction->decoded.operand_count_visible - 1;
  if (instruction->decoded.mnemonic == ZYDIS_MNEMONIC_CDQE)
    return machine->registers[0];
  if (last < 0)
    return (Value){0};
  Value left = read_operand(machine, instruction, MAX(last - 1, 0));
  Value right = read_operand(machine, instruction, last);
  bool is_known = left.is_known && right.is_known;
  switch (instruction->decoded.mnemonic) {
  case ZYDIS_MNEMONIC_MOV:
  case ZYDIS_MNEMONIC_MOVSXD:
  case ZYDIS_MNEMONIC_LEA:
    return right;
  case ZYDIS_MNEMONIC_ADD:
    return (Value){left.number + right.number, is_known};
  case ZYDIS_MNEMONIC_SUB:
    return (Value){left.number - right.number, is_known};
  case ZYDIS_MNEMONIC_INC:
    return (Value){left.number + 1, is_known};
  case ZYDIS_MNEMONIC_DEC:
    return (Value){left.number - 1, is_known};
  case ZYDIS_MNEMONIC_IMUL:
    return (Value){left.number * right.number, is_known && last > 0};
  case ZYDIS_MNEMONIC_SHL:
    return (Value){left.number << right.number % 64, is_known};
  default:
    return (Value){0};
  }
}

static void execute(Machine *machine, const ParspanInstruction *instruction) {
  Value result = compute(machine, instruction);
  for (uint64_t set = instruction->writes & PARSPAN_GENERAL_SET & ~PARSPAN_STACK_POINTER; set;
       set &= set - 1)
    machine->registers[__builtin_ctzll(set)] = result;
}

/* The first iteration may still use values from before the loop. */
static void judge(ParspanInstruction *access, const Value *addresses) {
  int64_t step = (int64_t)(addresses[2].number - addresses[1].number);
  bool is_even = addresses[1].is_known && addresses[2].is_known && addresses[3].is_known &&
                 addresses[3].number - addresses[2].number == (uint64_t)step;
  access->stride = !is_even ? PARSPAN_STRIDE_IRREGULAR
                   : step   ? PARSPAN_STRIDE_CONSTANT
                            : PARSPAN_STRIDE_FIXED;
  access->step = is_even && step > -LONGEST_KNOWN && step < LONGEST_KNOWN ? step : 0;
}

/* An unrolled loop covers its step with several accesses. */
static bool is_dense(const ParspanBody *body, uint32_t index, Value (*addresses)[ITERATIONS]) {
  const ParspanInstruction *access = &body->at[index];
  uint64_t step = (uint64_t)llabs(access->step);
  uint64_t covered = 0;
  for (uint32_t i = 0; i < body->count; i++) {
    const ParspanInstruction *other = &body->at[i];
    bool is_alike = access->stores ? other->stores : other->loads;
    if (is_alike && other->step == access->step &&
        addresses[i][1].number - addresses[index][1].number + step - 1 < 2 * step - 1)
      covered += other->operands[other->memory].size / 8;
  }
  return step && covered >= step;
}

void parspan_body_find_strides(ParspanBody *body) {
  Machine machine = {.body = body};
  g_autofree void *memory = g_new0(Value, (size_t)body->count * ITERATIONS);
  Value(*addresses)[ITERATIONS] = memory;
  for (size_t i = 0; i < G_N_ELEMENTS(machine.registers); i++)
    machine.registers[i] = arbitrary(i);
  for (uint32_t n = 0; n < ITERATIONS * body->count; n++) {
    const ParspanInstruction *instruction = parspan_body_nth(body, n);
    if (instruction->memory >= 0)
      addresses[instruction - body->at][n / body->count] =
          locate(&machine, instruction, instruction->memory);
    if (instruction->writes & PARSPAN_GENERAL_SET)
      execute(&machine, instruction);
  }
  for (uint32_t i = 0; i < body->count; i++)
    judge(&body->at[i], addresses[i]);
  for (uint32_t i = 0; i < body->count; i++)
    if (body->at[i].step && is_dense(body, i, addresses))
      body->at[i].stride = PARSPAN_STRIDE_UNIT;
}
