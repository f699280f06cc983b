/* Finds the files that are installed beside this command, and has a program load them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Each is named by its place in the build tree. */
#define PARSPAN_LIBRARY_OMPT "ompt/libparspan-ompt.so"
#define PARSPAN_LIBRARY_SHIM "tbb-shim/libparspan-tbb.so"
#define PARSPAN_LIBRARY_MPI "libprof/wrap/libparspan-mpi.so"
#define PARSPAN_LIBRARY_LOOPS "analyzer/verbs/loops/libparspan-loops.so"
#define PARSPAN_LIBRARY_WRAP "libprof/wrap/libparspan-wrap.so"
#define PARSPAN_PROGRAM_PROBE "analyzer/parspan-probe"

char *parspan_install_find(const char *library, GError **error);
/* Adds a library, or all of the recorder's, to LD_PRELOAD. */
gboolean parspan_environment_load(GStrv *environment, const char *library, GError **error);
gboolean parspan_environment_preload(GStrv *environment, GError **error);
/* Takes an environment, and returns it with `entry` at one end of a list such as PATH. */
GStrv parspan_environment_add(GStrv environment, const char *name, const char *entry, bool first);
/* Likewise, for a library in LD_PRELOAD. Its path must have no colon. */
GStrv parspan_environment_add_preload(GStrv environment, const char *path);
