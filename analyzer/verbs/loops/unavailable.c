/* The verb in a build that cannot rewrite machine code. */
#include "command/cli.h"

#define REASON                                                                                     \
  "`parspan loops` is not available: it needs x86-64, and a parspan built with Zydis 4. "          \
  "`parspan whatif --speedup` shows what a faster loop would gain."

int parspan_cmd_loops(char **argv) {
  GOptionContext *context = g_option_context_new("-- PROGRAM ARGS...");
  g_option_context_set_summary(context, REASON);
  g_strfreev(parspan_cli_parse(context, argv, true, NULL)); /* for --help */
  parspan_say(REASON);
  return EXIT_FAILURE;
}
