/* libFuzzer's target: takes its input for a function's machine code, and asks all that the sampler
 * and `loops` may ask about it. */
#include "unit/code.h"

#include "code/emulator/emulator.h"
#include "code/variants/rewrite.h"

#define MOST_ADDRESSES 64U
#define LONGEST_LOOP 256U

/* All memory holds the input, again and again. */
static bool read_memory(void *data, uint64_t address, void *bytes, size_t size) {
  const Code *code = data;
  for (size_t at = 0; at < size && code->end > code->start; at++)
    ((uint8_t *)bytes)[at] = code->start[(address + at - BASE) % (size_t)(code->end - code->start)];
  return code->end > code->start;
}

static ParspanCodeUse use_of(void *data, uint64_t address) {
  return find_start(data, address) ? PARSPAN_CODE_FOLLOWED
         : address % 2             ? PARSPAN_CODE_SKIPPED
                                   : PARSPAN_CODE_ENDS;
}

static void emulate(Code *code, const ParspanFrameValues *frame) {
  g_autoptr(ParspanEmulator) emulator =
      parspan_emulator_new((ParspanProcessView){read_memory, use_of, code});
  ParspanThreadState state = {.frame = *frame};
  ParspanGlance glance;
  parspan_emulator_glance(emulator, &state, BASE + 1, &glance);
  g_assert_cmpuint(glance.n_touches, <=, PARSPAN_MOST_TOUCHES);
  g_assert_cmpuint(parspan_emulator_watch(emulator, &state, &state, 0).end, <,
                   PARSPAN_N_WINDOW_ENDS);
}

static void vary(const ParspanText *text, const ParspanCycle *cycle) {
  g_autoptr(ParspanBody) body = parspan_body_new(text, cycle);
  g_autoptr(GByteArray) code = g_byte_array_new();
  g_autoptr(GArray) fixups = g_array_new(FALSE, FALSE, sizeof(ParspanFixup));
  if (!body->refusal)
    parspan_image_write(&(ParspanAssembler){code, fixups}, body, 0, &(ParspanRoutines){0});
}

static void vary_first_loop(const ParspanText *text) {
  g_autoptr(ParspanFlow) flow = parspan_flow_new(text, BASE);
  const ParspanCycle *cycle = NULL;
  for (uint32_t i = 0; i < flow->count && !cycle; i++)
    cycle = parspan_flow_find(flow, flow->nodes[i].operation.address, &(bool){false});
  if (cycle && cycle->addresses->len <= LONGEST_LOOP)
    vary(text, cycle);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  Code code = {bytes, bytes + size};
  ParspanText text = text_of(&code);
  g_autoptr(ParspanTeamCode) team = parspan_team_code_new(&text);
  ParspanRegisters registers = {0};
  memcpy(&registers, bytes, MIN(size, sizeof registers));
  ParspanFrameValues frame = {.registers = &registers,
                              .stack = bytes,
                              .stack_address = registers.values[PARSPAN_REGISTER_SP],
                              .stack_size = size};
  uint32_t arguments = 0;
  for (uint64_t at = BASE; at <= BASE + size; at += 1 + size / MOST_ADDRESSES) {
    const ParspanCodeSpot *spot = parspan_team_code_look(team, at, arguments, at % 2);
    arguments = spot->arguments ? spot->arguments : arguments;
    g_assert_cmpuint(parspan_code_spot_read(spot, &frame).extent_kind, <, PARSPAN_N_EXTENT_KINDS);
    parspan_team_code_find_tail_call(team, BASE, at + 1);
    parspan_team_code_spins(team, at);
    parspan_team_code_calls_back(team, at);
    parspan_team_code_find_previous(team, at);
  }
  registers.values[PARSPAN_REGISTER_IP] = BASE;
  emulate(&code, &frame);
  vary_first_loop(&text);
  return 0;
}
