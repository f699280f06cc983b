/* Runs a program under the recorder, and leaves a finished profile. */
#pragma once

#include "format/records.h"
#include "sampler/sampler.h"

#include <glib.h>
#include <stdbool.h>

typedef struct {
  GStrv command;
  char *profile;
  char *runtime;    /* NULL: the installed libomp, and only in place of libgomp */
  uint32_t threads; /* 0: the runtime's choice */
  ParspanClock clock;
  ParspanSampling sampling;
  uint64_t duration_ns; /* 0: to the end */
  gboolean split_reductions;
  bool output_to_stderr;
  void (*say)(const char *format, ...) G_GNUC_PRINTF(1, 2); /* for what is not a failure */
} ParspanLaunch;

void parspan_launch_clear(ParspanLaunch *launch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParspanLaunch, parspan_launch_clear)

typedef struct {
  bool ran;
  int wait_status;
  uint64_t elapsed_ns;
} ParspanOutcome;

/* Fails if there is no new profile, whether or not the program ran. Any earlier one is then left
 * where it was. */
gboolean parspan_launch(const ParspanLaunch *launch, ParspanOutcome *outcome, GError **error);
