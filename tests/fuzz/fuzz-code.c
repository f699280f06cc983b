/* libFuzzer's target: takes its input for a function's machine code, and asks all that the sampler
 * may ask about it. */
#include "unit/code.h"

#include "code/team-code.h"

#define MOST_ADDRESSES 64U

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
  }
  return 0;
}
