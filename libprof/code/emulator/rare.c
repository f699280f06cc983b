/* The steps that loops seldom hold. */
#include "code/emulator/machine.h"

/* About what a function of the maths library takes. */
#define SKIPPED_INSTRUCTIONS 100

static ParspanEmulatedValue source_of(const ParspanEmulator *emulator,
                                      const ParspanEmulatedStep *step) {
  return (ParspanEmulatedValue){emulator->values[step->from] + step->number,
                                emulator->doubts[step->from]};
}

static void set(ParspanEmulator *emulator, unsigned cell, ParspanEmulatedValue value) {
  emulator->values[cell] = value.value;
  emulator->doubts[cell] = value.doubt;
}

static void push(ParspanEmulator *emulator, ParspanEmulatedValue value) {
  emulator->values[PARSPAN_RSP] -= sizeof(uint64_t);
  parspan_emulator_store(emulator, emulator->values[PARSPAN_RSP], sizeof(uint64_t), value);
}

static ParspanEmulatedValue pop(ParspanEmulator *emulator) {
  emulator->values[PARSPAN_RSP] += sizeof(uint64_t);
  return parspan_emulator_load(emulator, NULL, emulator->values[PARSPAN_RSP] - sizeof(uint64_t),
                               sizeof(uint64_t));
}

static ParspanEmulatedStep *go_to(ParspanEmulator *emulator, ParspanEmulatedStep *step,
                                  ParspanEmulatedValue target) {
  if (target.doubt == PARSPAN_UNKNOWN)
    return NULL;
  if (!step->taken || step->target != target.value)
    step->taken = parspan_emulator_find_step(emulator, step->target = target.value);
  return step->taken;
}

static __int128 widen(uint64_t value, const ParspanEmulatedStep *step) {
  value <<= step->spare_bits;
  return step->condition ? (__int128)((int64_t)value >> step->spare_bits)
                         : (__int128)(value >> step->spare_bits);
}

static void set_halves(ParspanEmulator *emulator, const ParspanEmulatedStep *step, uint64_t low,
                       uint64_t high, uint8_t doubt) {
  set(emulator, PARSPAN_RAX,
      (ParspanEmulatedValue){low << step->spare_bits >> step->spare_bits, doubt});
  set(emulator, PARSPAN_RDX,
      (ParspanEmulatedValue){high << step->spare_bits >> step->spare_bits, doubt});
  emulator->flags_doubt = PARSPAN_UNKNOWN;
}

/* Compilers only ever extend a dividend into rdx, so its low half will do. */
static void compute_wide(ParspanEmulator *emulator, const ParspanEmulatedStep *step) {
  __int128 first = widen(emulator->values[PARSPAN_RAX], step);
  __int128 second = widen(emulator->values[step->from], step);
  uint8_t doubt = emulator->doubts[PARSPAN_RAX] | emulator->doubts[step->from];
  unsigned __int128 product = (unsigned __int128)first * (unsigned __int128)second;
  if (step->kind == PARSPAN_STEP_WIDE_MULTIPLY)
    set_halves(emulator, step, (uint64_t)product, (uint64_t)(product >> (64 - step->spare_bits)),
               doubt);
  else if (second)
    set_halves(emulator, step, (uint64_t)(first / second), (uint64_t)(first % second), doubt);
  else
    set_halves(emulator, step, 0, 0, PARSPAN_UNKNOWN);
}

static void repeat(ParspanEmulator *emulator, const ParspanEmulatedStep *step) {
  uint64_t bytes = emulator->values[PARSPAN_RCX] * step->access_size;
  emulator->values[PARSPAN_RDI] += bytes;
  emulator->doubts[PARSPAN_RDI] |= emulator->doubts[PARSPAN_RCX];
  emulator->values[PARSPAN_RSI] += step->condition ? bytes : 0;
  emulator->doubts[PARSPAN_RSI] |= step->condition ? emulator->doubts[PARSPAN_RCX] : 0;
  set(emulator, PARSPAN_RCX, (ParspanEmulatedValue){0});
}

ParspanEmulatedStep *parspan_emulator_run_rare(ParspanEmulator *emulator,
                                               ParspanEmulatedStep *step) {
  switch (step->kind) {
  case PARSPAN_STEP_CALL:
  case PARSPAN_STEP_JUMP: {
    ParspanEmulatedValue target = step->from == PARSPAN_ZERO ? (ParspanEmulatedValue){step->target}
                                                             : source_of(emulator, step);
    if (step->kind == PARSPAN_STEP_CALL)
      push(emulator, (ParspanEmulatedValue){step->end});
    return go_to(emulator, step, target);
  }
  case PARSPAN_STEP_SKIPPED:
    parspan_emulator_clobber(emulator, PARSPAN_SCRATCH_REGISTERS);
    emulator->instructions += SKIPPED_INSTRUCTIONS;
    return go_to(emulator, step, pop(emulator));
  case PARSPAN_STEP_RETURN:
    return go_to(emulator, step, pop(emulator));
  case PARSPAN_STEP_PUSH:
    push(emulator, source_of(emulator, step));
    break;
  case PARSPAN_STEP_LEAVE:
    set(emulator, PARSPAN_RSP,
        (ParspanEmulatedValue){emulator->values[PARSPAN_RBP], emulator->doubts[PARSPAN_RBP]});
    set(emulator, PARSPAN_RBP, pop(emulator));
    break;
  case PARSPAN_STEP_POP:
    set(emulator, step->to, pop(emulator));
    break;
  case PARSPAN_STEP_REPEAT:
    repeat(emulator, step);
    break;
  default:
    compute_wide(emulator, step);
  }
  return step->next ? step->next : (step->next = parspan_emulator_find_step(emulator, step->end));
}
