/* Finds the files that are installed beside this command. */
#pragma once

#include <glib.h>

/* Each is named by its place in the build tree. */
#define PARSPAN_LIBRARY_OMPT "ompt/libparspan-ompt.so"
#define PARSPAN_LIBRARY_SHIM "tbb-shim/libparspan-tbb.so"
#define PARSPAN_LIBRARY_MPI "libprof/wrap/libparspan-mpi.so"
#define PARSPAN_LIBRARY_LOOPS "analyzer/loops/libparspan-loops.so"
#define PARSPAN_LIBRARY_WRAP "libprof/wrap/libparspan-wrap.so"
#define PARSPAN_PROGRAM_PROBE "analyzer/parspan-probe"

char *parspan_install_find(const char *library, GError **error);
