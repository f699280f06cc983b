/* What machine code and a sample's registers say about a thread's part in its team. */
#include "team-codes.h"

#include "code/operation.h"
#include "code/team-code.h"

typedef struct {
  ParspanCodeSpot spot;
  ParspanActivity activity;
  bool spins;
} Seen;

/* `values` are the general registers', in the order of their encoding. */
static Seen look(const Code *code, const uint64_t *values) {
  static const uint8_t places[] = {PARSPAN_REGISTERS_BY_ENCODING};
  ParspanText text = text_of(code);
  g_autoptr(ParspanTeamCode) team = parspan_team_code_new(&text);
  ParspanRegisters registers = {0};
  for (size_t i = 0; values && i < G_N_ELEMENTS(places); i++)
    registers.values[places[i]] = values[i];
  const ParspanCodeSpot *spot = parspan_team_code_look(team, marked_address(code), 0, false);
  return (Seen){*spot, parspan_code_spot_read(spot, &(ParspanFrameValues){.registers = &registers}),
                parspan_team_code_spins(team, marked_address(code))};
}

#define WITH(...) ((uint64_t[PARSPAN_N_GENERAL]){__VA_ARGS__})

static void test_default_schedule(void) {
  const Code *codes[] = {&counted, &by_pointer, &nested};
  for (size_t i = 0; i < G_N_ELEMENTS(codes); i++) {
    Seen seen = look(codes[i], WITH([PARSPAN_RBX] = 47, [PARSPAN_RSI] = 0x7000 + 47 * 8,
                                    [PARSPAN_RDI] = 0x7000 + 80 * 8, [12] = 80, [13] = 80));
    g_assert_cmpint(seen.spot.found.kind, ==, PARSPAN_FOUND_LOOP);
    g_assert_cmpuint(seen.activity.left, ==, 33);
    g_assert_cmpuint(seen.activity.extent, ==, 80);
    g_assert_cmpint(seen.activity.extent_kind, ==, PARSPAN_EXTENT_ALL);
    g_assert_cmpint((seen.spot.found.flags & PARSPAN_FOUND_FINE) != 0, ==, codes[i] != &nested);
  }
}

static void test_chunks_in_turn(void) {
  Seen seen = look(&cyclic, WITH([PARSPAN_RBX] = 100, [PARSPAN_RBP] = 8, [12] = 120));
  g_assert_true(seen.spot.found.flags & PARSPAN_FOUND_CYCLIC);
  g_assert_cmpuint(seen.activity.left, ==, 3);
  g_assert_cmpuint(seen.activity.stride, ==, 8);
  g_assert_cmpuint(seen.activity.extent, ==, 120);
}

static void test_rest_of_a_region(void) {
  const struct {
    const Code *code;
    int kind;
    bool is_alike;
  } cases[] = {{&filled, PARSPAN_FOUND_LOOP},
               {&master, PARSPAN_FOUND_SOLO},
               {&after_master, 0, true},
               {&repeated, 0, true},
               {&from_table},
               {&from_queue},
               {&by_remainder},
               {&by_flag}};
  for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
    ParspanCodeSpot spot = look(cases[i].code, NULL).spot;
    g_test_message("case %zu", i);
    g_assert_cmpint(spot.found.kind, ==, cases[i].kind);
    g_assert_cmpint(spot.is_alike && !spot.found.kind, ==, cases[i].is_alike);
  }
}

static void test_spinning(void) {
  g_assert_true(look(&flag_wait, NULL).spins && look(&paused_wait, NULL).spins);
  g_assert_true(look(&shared_head, NULL).spins);
  g_assert_false(look(&list_walk, NULL).spins || look(&search, NULL).spins);
  g_assert_false(look(&repeated, NULL).spins);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/team-code/default-schedule", test_default_schedule);
  g_test_add_func("/team-code/chunks-in-turn", test_chunks_in_turn);
  g_test_add_func("/team-code/rest-of-a-region", test_rest_of_a_region);
  g_test_add_func("/team-code/spinning", test_spinning);
  return g_test_run();
}
