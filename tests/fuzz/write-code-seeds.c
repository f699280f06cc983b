/* Writes the first inputs of fuzz-code into a folder. */
#include "unit/team-codes.h"

int main(int argc, char **argv) {
  for (size_t i = 0; i < G_N_ELEMENTS(all_team_codes); i++) {
    const Code *code = all_team_codes[i];
    g_autofree char *path = g_strdup_printf("%s/seed-%zu", argv[1], i);
    g_assert_true(
        g_file_set_contents(path, (const char *)code->start, code->end - code->start, NULL));
  }
  return 0;
}
