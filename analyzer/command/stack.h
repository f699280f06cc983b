/* A stack of the usual size for parspan itself, whatever `ulimit -s` says. */
#pragma once

/* Runs a verb on the main thread. The limit stays as it is, for the user's program to inherit. */
int parspan_stack_run(int (*verb)(char **argv), char **argv);
