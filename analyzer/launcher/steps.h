/* The steps of a launch, in their order. */
#pragma once

#include "format/roster.h"
#include "launcher/calibrate/calibrate.h"
#include "launcher/follow/watch.h"
#include "launcher/launch.h"

#include <signal.h>

typedef struct {
  const ParspanLaunch *launch;
  char *program; /* the file that will run */
  char *profile; /* this run's folder, absolute */
  char run_id[PARSPAN_RUN_ID_SIZE];
  ParspanRosterEntry roster_entry; /* all zero unless the launcher may be a rank */
  char local_id[PARSPAN_RUN_ID_SIZE];
  uint32_t run; /* from 1 */
  uint32_t n_runs;
  ParspanCalibrator *calibrator;
  sigset_t mask; /* the launcher's own at the start, and so the program's */
  char *runtime; /* the libomp of --runtime, or NULL */
  char *links;   /* a temporary folder of links to it, or NULL */
  bool links_mpi;
  bool starts_jobs;        /* it is mpirun, or the like */
  ParspanSampler *sampler; /* or NULL */
  char *keeper;            /* the file whose lock shows the recorders that the launcher lives */
  ParspanWatch *watch;
  uint64_t deadline_ns;  /* on CLOCK_MONOTONIC_RAW; 0: none */
  GHashTable *outliving; /* the paths of the parts that were live at the deadline; NULL before it */
} ParspanPlan;

/* rank.c: refuses what a rank cannot do. */
gboolean parspan_plan_check_rank(const ParspanPlan *plan, GError **error);
/* After the inspection. */
bool parspan_plan_may_be_rank(const ParspanPlan *plan);
/* The ranks on this host, with this one, as far as the job's launcher lets us guess. */
uint32_t parspan_launch_count_neighbours(void);
/* Sets the roster entry, the run ID and the keeper. */
ParspanClaimStatus parspan_plan_take_roster_entry(ParspanPlan *plan, int *keeper_fd);
void parspan_plan_leave_roster(const ParspanPlan *plan, int keeper_fd,
                               ParspanLaunchResult *outcome);

/* inspect.c: finds the program, and refuses one that cannot be recorded. */
gboolean parspan_plan_inspect(ParspanPlan *plan, GError **error);
gboolean parspan_plan_find_program(ParspanPlan *plan, GError **error);

/* environment.c */
GStrv parspan_plan_environment(const ParspanPlan *plan, GError **error);
/* With nothing of ours but the number of threads. */
GStrv parspan_plan_plain_environment(const ParspanPlan *plan);
/* With `library` preloaded, and nothing of the recorder. */
GStrv parspan_plan_guest_environment(const ParspanPlan *plan, const char *library, GError **error);
/* Makes the runtime answer to `name`. */
gboolean parspan_plan_add_link(ParspanPlan *plan, const char *name, GError **error);
void parspan_plan_remove_links(ParspanPlan *plan);

/* deadline.c: takes an environment, and returns it with a deadline that counts from now. */
GStrv parspan_plan_set_deadline(ParspanPlan *plan, GStrv environment);
/* Ends the recording if it is time to. Returns the ns that are left, or else UINT64_MAX. */
uint64_t parspan_plan_watch_deadline(ParspanPlan *plan);

/* child.c: the signals that ask for a stop, less those that the caller had us ignore. */
sigset_t parspan_interrupts(void);
/* Runs the program to its end, passing signals on. */
gboolean parspan_plan_run(ParspanPlan *plan, char **environment, ParspanLaunchResult *outcome,
                          GError **error);

/* finish.c: stores names and checksums, and drops the parts of processes that used no runtime.
 * Fails if that leaves none. */
gboolean parspan_plan_finish(const ParspanPlan *plan, const ParspanLaunchResult *outcome,
                             GError **error);
