/* For other processors, and builds without Zydis 4. The constructors give NULL, so nothing calls
 * the rest. */
#include "code/emulator/emulator.h"

ParspanTeamCode *parspan_team_code_new(const ParspanText *text) {
  return NULL;
}

void parspan_team_code_free(ParspanTeamCode *code) {}

const ParspanCodeSpot *parspan_team_code_look(ParspanTeamCode *code, uint64_t address,
                                              uint32_t arguments, bool is_caller) {
  g_assert_not_reached();
}

ParspanActivity parspan_code_spot_read(const ParspanCodeSpot *spot,
                                       const ParspanFrameValues *frame) {
  g_assert_not_reached();
}

uint64_t parspan_team_code_find_tail_call(ParspanTeamCode *code, uint64_t start, uint64_t address) {
  g_assert_not_reached();
}

bool parspan_team_code_spins(ParspanTeamCode *code, uint64_t address) {
  g_assert_not_reached();
}

bool parspan_team_code_calls_back(ParspanTeamCode *code, uint64_t address) {
  g_assert_not_reached();
}

uint64_t parspan_team_code_find_previous(ParspanTeamCode *code, uint64_t address) {
  g_assert_not_reached();
}

ParspanEmulator *parspan_emulator_new(ParspanProcessView process) {
  return NULL;
}

void parspan_emulator_free(ParspanEmulator *emulator) {}

void parspan_emulator_glance(ParspanEmulator *emulator, const ParspanThreadState *state,
                             uint64_t previous, ParspanGlance *glance) {
  g_assert_not_reached();
}

ParspanWindow parspan_emulator_watch(ParspanEmulator *emulator, const ParspanThreadState *from,
                                     const ParspanThreadState *to, uint64_t most_ns) {
  g_assert_not_reached();
}
