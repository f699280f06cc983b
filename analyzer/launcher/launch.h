/* Runs a program under the recorder, and leaves a finished profile. */
#pragma once

#include "format/records.h"
#include "launcher/events/events.h"
#include "launcher/sampler/sampler.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
  GStrv command;
  char *profile;
  char *runtime;              /* a libomp to run on, or NULL */
  uint32_t threads;           /* 0: the runtime's choice */
  uint32_t repeat;            /* at least 1 */
  off_t input_offset;         /* where each run starts in standard input; -1 if that cannot seek */
  ParspanEventChoice *events; /* or NULL. Each repetition has a run for each of its shares. */
  ParspanClock clock;
  ParspanSampling sampling;
  uint64_t duration_ns; /* 0: to the end */
  uint64_t max_size;
  gboolean split_reductions;
  bool output_to_stderr;
  bool may_be_rank;  /* the caller launches only once, so mpirun may have started it */
  bool wants_report; /* so a rank that leaves it to another says so */
  int log_fd;        /* takes the program's output and errors; 0: none */
  void (*say)(const char *format, ...) G_GNUC_PRINTF(1, 2); /* for what is not a failure */
} ParspanLaunch;

void parspan_launch_clear(ParspanLaunch *launch);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParspanLaunch, parspan_launch_clear)

typedef struct {
  uint32_t runs; /* that the profile holds; the rest is about the last that was tried */
  int interrupt; /* a signal that asked the launcher to stop, or 0 */
  bool ran;
  bool is_finished; /* there is a profile, and no other rank's launcher is still to add to it */
  int wait_status;
  uint64_t elapsed_ns;
} ParspanLaunchResult;

/* Fails unless every run was recorded, whether or not the program ran. If none was, any earlier
 * profile is left where it was. It leaves this process as it found it, so it may be called again.
 */
gboolean parspan_launch(const ParspanLaunch *launch, ParspanLaunchResult *outcome, GError **error);
/* Whether this process is known to be one of several ranks. */
bool parspan_launch_is_rank(void);
/* Runs the program once on its own runtime, with one of our libraries and a variable for it. */
gboolean parspan_launch_unrecorded(const ParspanLaunch *launch, const char *library,
                                   const char *variable, const char *value,
                                   ParspanLaunchResult *outcome, GError **error);
/* Fails if the last run was not a whole one, and so cannot stand beside others. */
gboolean parspan_outcome_check(const ParspanLaunch *launch, const ParspanLaunchResult *outcome,
                               GError **error);
