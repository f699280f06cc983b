/* The verb on processors whose machine code it cannot rewrite. */
#include "cli.h"

int parspan_cmd_loops(char **argv) {
  parspan_say("`parspan loops` is not available on this processor: it rewrites x86-64 code. "
              "`parspan whatif --speedup` shows what a faster loop would gain.");
  return EXIT_FAILURE;
}
