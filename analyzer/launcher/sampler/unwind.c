#include "launcher/sampler/unwind.h"

#include <string.h>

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
  for (size_t i = PARSPAN_REGISTER_FP; i < PARSPAN_N_SAVED_REGISTERS; i++)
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

void parspan_unwind(ParspanSpace *space, const ParspanSnapshot *snapshot, ParspanWalk *walk) {
  ParspanRegisters registers = snapshot->registers;
  ParspanFrame *frame = parspan_space_find(space, registers.values[PARSPAN_REGISTER_IP]);
  frame = frame ? frame : parspan_space_unknown(space);
  walk->count = 0;
  do {
    walk->at[walk->count].frame = frame;
    walk->at[walk->count++].registers = registers;
    frame = caller_of(frame, space, snapshot, &registers);
  } while (frame && !frame->is_outermost && walk->count < PARSPAN_LONGEST_WALK);
  walk->is_whole = frame && frame->is_outermost;
}

void parspan_walk_shorten(const ParspanWalk *walk, ParspanTrace *trace) {
  static uint64_t number;
  number++;
  trace->frames[0] = walk->at[0].frame;
  trace->count = 1;
  bool is_above_body = false;
  for (size_t i = 1; i < walk->count && trace->count < PARSPAN_MAX_FRAMES; i++) {
    ParspanFrame *frame = walk->at[i].frame;
    ParspanModuleRole callee = walk->at[i - 1].frame->binary->role;
    is_above_body |= callee <= PARSPAN_ROLE_SYSTEM;
    if (frame->binary->role == PARSPAN_ROLE_RUNTIME &&
        (is_above_body || (callee == PARSPAN_ROLE_LANGUAGE && parspan_frame_calls_body(frame))))
      break;
    if (frame->last_walk != number)
      trace->frames[trace->count++] = frame;
    frame->last_walk = number;
  }
  drop_start_up(trace);
}
