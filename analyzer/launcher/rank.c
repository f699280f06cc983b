/* A launcher that mpirun or srun started: one of several that share a profile. */
#include "launcher/steps.h"

#include "profile/error.h"

#include <inttypes.h>
#include <sys/socket.h>

/* Replacing a profile of many ranks on a slow file system takes some seconds. */
#define PATIENCE_MS 30000

bool parspan_launch_is_rank(void) {
  return parspan_rank_from_environment().size > 1;
}

gboolean parspan_plan_check_rank(const ParspanPlan *plan, GError **error) {
  const ParspanLaunch *launch = plan->launch;
  const char *subject = !launch->may_be_rank ? "this command"
                        : launch->repeat > 1 ? "--repeat"
                        : plan->n_runs > 1   ? "this list of --events"
                                             : NULL;
  return !subject || !parspan_launch_is_rank() ||
         parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "%s runs the program more than once, which one rank of a job cannot do. On "
                      "one host, put mpirun after parspan: `parspan ... -- mpirun PROGRAM`.",
                      subject);
}

/* MPICH's launcher gives a job no ID, but on each host one process makes all its ranks' sockets. */
static void find_local_id(char id[PARSPAN_RUN_ID_SIZE]) {
  const char *variable = g_getenv("PMI_FD");
  guint64 fd;
  struct ucred maker = {0};
  if (variable && g_ascii_string_to_unsigned(variable, 10, 0, INT_MAX, &fd, NULL) &&
      getsockopt((int)fd, SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){sizeof maker}) == 0 &&
      maker.pid > 0)
    g_snprintf(id, PARSPAN_RUN_ID_SIZE, "%d", maker.pid);
}

void parspan_plan_find_roster_entry(ParspanPlan *plan) {
  ParspanRank rank = parspan_rank_from_environment();
  g_snprintf(plan->run_id, sizeof plan->run_id, "job-%" PRIx64, parspan_job_hash(rank));
  find_local_id(plan->local_id);
  plan->roster_entry = (ParspanRosterEntry){.path = plan->profile,
                                            .rank = rank,
                                            .run_id = plan->run_id,
                                            .host = g_get_host_name(),
                                            .local_id = plan->local_id,
                                            .patience_ms = PATIENCE_MS};
  plan->keeper = g_malloc(PATH_MAX);
  parspan_roster_keeper(&plan->roster_entry, plan->keeper);
}

/* A signal that ended this rank during its turn would keep all the others waiting. */
ParspanClaimStatus parspan_plan_take_roster_entry(const ParspanPlan *plan, int *keeper_fd) {
  sigset_t interrupts = parspan_interrupts();
  sigset_t old;
  sigprocmask(SIG_BLOCK, &interrupts, &old);
  ParspanClaimStatus status = parspan_roster_join(&plan->roster_entry, keeper_fd);
  sigprocmask(SIG_SETMASK, &old, NULL);
  return status;
}
