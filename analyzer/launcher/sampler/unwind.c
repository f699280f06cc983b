#include "launcher/sampler/unwind.h"

#include <string.h>

/* Ends a walk through a stack that leads round in a circle. */
#define MAX_STEPS 1024

/* Leaves `*value` as it was on failure. */
static bool follow(ParspanRule rule, const ParspanSnapshot *snapshot,
                   const ParspanRegisters *registers, uint64_t frame_address, uint64_t *value) {
  if (rule.base == PARSPAN_BASE_UNKNOWN)
    return false;
  uint64_t base = rule.base == PARSPAN_BASE_FRAME ? frame_address : registers->values[rule.base];
  uint64_t result = base + (uint64_t)(int64_t)rule.offset;
  if (rule.is_loaded) {
    uint64_t depth = result - snapshot->registers.values[PARSPAN_REGISTER_SP];
    if (depth >= snapshot->stack_size || snapshot->stack_size - depth < sizeof result)
      return false;
    memcpy(&result, snapshot->stack + depth, sizeof result);
  }
  *value = result;
  return true;
}

/* A register whose saved copy is out of reach keeps its value. That is right in an epilogue, whose
 * rules still point at what it has popped. */
static bool step(const ParspanFrame *frame, const ParspanSnapshot *snapshot,
                 ParspanRegisters *registers) {
  const ParspanRegisters callee = *registers;
  uint64_t *values = registers->values;
  uint64_t *address = &values[PARSPAN_REGISTER_SP];
  if (!follow(frame->rules[PARSPAN_REGISTER_SP], snapshot, &callee, 0, address))
    return false;
  for (size_t i = PARSPAN_REGISTER_FP; i < PARSPAN_N_REGISTERS; i++)
    follow(frame->rules[i], snapshot, &callee, *address, &values[i]);
  return follow(frame->rules[PARSPAN_REGISTER_IP], snapshot, &callee, *address,
                &values[PARSPAN_REGISTER_IP]);
}

static ParspanFrame *caller_of(const ParspanFrame *frame, ParspanSpace *space,
                               const ParspanSnapshot *snapshot, ParspanRegisters *registers) {
  if (!step(frame, snapshot, registers))
    return NULL;
  uint64_t address = registers->values[PARSPAN_REGISTER_IP] & PARSPAN_CODE_ADDRESS_MASK;
  return address ? parspan_space_find(space, address - !frame->is_signal) : NULL;
}

static void drop_start_up(ParspanTrace *trace) {
  size_t count = trace->count;
  while (count > 0 && trace->frames[count - 1]->binary->role == PARSPAN_ROLE_LANGUAGE)
    count--;
  trace->count = count ? count : trace->count;
}

void parspan_unwind(ParspanSpace *space, const ParspanSnapshot *snapshot, ParspanTrace *trace) {
  static uint64_t walk;
  walk++;
  ParspanRegisters registers = snapshot->registers;
  ParspanFrame *frame = parspan_space_find(space, registers.values[PARSPAN_REGISTER_IP]);
  frame = frame ? frame : parspan_space_unknown(space);
  trace->frames[0] = frame;
  trace->count = 1;
  bool is_above_body = false;
  for (size_t i = 0; i < MAX_STEPS && trace->count < PARSPAN_MAX_FRAMES; i++) {
    is_above_body |= frame->binary->role <= PARSPAN_ROLE_SYSTEM;
    frame = caller_of(frame, space, snapshot, &registers);
    if (!frame || frame->is_outermost ||
        (is_above_body && frame->binary->role == PARSPAN_ROLE_RUNTIME))
      break;
    if (frame->last_walk != walk)
      trace->frames[trace->count++] = frame;
    frame->last_walk = walk;
  }
  drop_start_up(trace);
}
