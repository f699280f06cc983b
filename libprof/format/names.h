/* What users and scripts call the format's enumerations, and the variables that steer a run. */
#pragma once

#include "format/records.h"

#include <stdbool.h>

#define PARSPAN_DEFAULT_PROFILE "parspan.data"
#define PARSPAN_ENV_OUTPUT "PARSPAN_OUTPUT"
#define PARSPAN_ENV_CLOCK "PARSPAN_CLOCK"
#define PARSPAN_ENV_THREADS "PARSPAN_THREADS"
#define PARSPAN_ENV_SPLIT_REDUCTIONS "PARSPAN_SPLIT_REDUCTIONS"
#define PARSPAN_ENV_RUN_ID "PARSPAN_RUN_ID"
#define PARSPAN_ENV_RUNTIME "PARSPAN_RUNTIME"
#define PARSPAN_ENV_DEPENDENCES "PARSPAN_DEPENDENCES"
#define PARSPAN_ENV_SAMPLER "PARSPAN_SAMPLER"
#define PARSPAN_ENV_NO_SAMPLE "PARSPAN_NO_SAMPLE"
#define PARSPAN_ENV_DURATION "PARSPAN_DURATION"
#define PARSPAN_ENV_REPEAT "PARSPAN_REPEAT"
#define PARSPAN_ENV_EVENTS "PARSPAN_EVENTS"
#define PARSPAN_ENV_MAX_SIZE "PARSPAN_MAX_SIZE"
#define PARSPAN_ENV_MPI "PARSPAN_MPI"
/* From the launcher to the recorder: three paths, and a time on CLOCK_MONOTONIC_RAW in ns. */
#define PARSPAN_ENV_SAMPLES "PARSPAN_SAMPLES"
#define PARSPAN_ENV_RING "PARSPAN_RING"
#define PARSPAN_ENV_KEEPER "PARSPAN_KEEPER"
#define PARSPAN_ENV_DEADLINE "PARSPAN_DEADLINE"
/* Likewise: this run's events, encoded. */
#define PARSPAN_ENV_COUNTERS "PARSPAN_COUNTERS"

#define PARSPAN_LIBGOMP_NEEDS_PRELOAD                                                              \
  "gcc's libgomp ignores OMP_TOOL_LIBRARIES: put that library in LD_PRELOAD instead."

/* A positive decimal number of seconds, below a thousand million, in any locale. */
bool parspan_duration_parse(const char *text, uint64_t *duration_ns);

/* The most is what the builder can take, and the default where nothing folds. */
#define PARSPAN_LEAST_MAX_SIZE (UINT64_C(1) << 20)
#define PARSPAN_MOST_MAX_SIZE (UINT64_C(3) << 30)
/* Bytes within those limits, as 64M, 1.5 GiB or 500mb. Each unit is a power of 1,024. */
bool parspan_size_parse(const char *text, uint64_t *size);
/* Why a recording stopped, from the header's `stop_errno`. */
const char *parspan_stop_explain(int error);

const char *parspan_clock_name(ParspanClock clock);
bool parspan_clock_parse(const char *name, ParspanClock *clock);
const char *parspan_site_kind_name(ParspanSiteKind kind);

typedef enum {
  PARSPAN_LIBRARY_OTHER,
  PARSPAN_LIBRARY_GNU_OPENMP,
  PARSPAN_LIBRARY_LLVM_OPENMP, /* Intel's too */
  PARSPAN_LIBRARY_OFFLOAD,
  PARSPAN_LIBRARY_TBB,
  PARSPAN_LIBRARY_OLD_TBB, /* before oneTBB */
  PARSPAN_LIBRARY_CXX,
} ParspanLibrary;

/* Tells a runtime by its file name, also when a wheel has renamed it to NAME-HASH.so. */
ParspanLibrary parspan_library_classify(const char *path);
/* Whether it is an MPI library, or one of those that MPI libraries are built on. */
bool parspan_library_is_mpi(const char *path);
