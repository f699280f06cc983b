/* A launcher that mpirun or srun started: one of several that share a profile. */
#include "launcher/steps.h"

#include "format/names.h"
#include "format/writer.h"
#include "profile/error.h"

#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>

/* Replacing a profile of many ranks on a slow file system takes some seconds. */
#define PATIENCE_MS 30000
#define PAUSE_MS 50

bool parspan_launch_is_rank(void) {
  ParspanRank rank = parspan_job_find_place().rank;
  return rank.size > 1 || rank.rank > 0;
}

/* Nothing tells a launcher that we do not know from none. A job's way of sharing the folder also
 * serves a program that turns out to be alone, so it is taken wherever there is doubt. */
bool parspan_plan_may_be_rank(const ParspanPlan *plan) {
  const char *mpi = g_getenv(PARSPAN_ENV_MPI);
  bool is_suspect = plan->links_mpi || parspan_job_is_hinted() || g_strcmp0(mpi, "1") == 0;
  return parspan_launch_is_rank() ||
         (plan->launch->may_be_rank && plan->n_runs == 1 && !plan->starts_jobs && is_suspect);
}

uint32_t parspan_launch_count_neighbours(void) {
  ParspanJobPlace place = parspan_job_find_place();
  return place.on_host ? place.on_host
         : place.hosts ? (place.rank.size + place.hosts - 1) / place.hosts
                       : 1;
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

/* Ranks without numbers are of one job if they run one command in one allocation. */
static uint64_t hash_command(GStrv command) {
  g_autofree char *words = g_strjoinv("\n", command);
  return parspan_hash(words, strlen(words)) + parspan_job_hash_allocation();
}

/* A job of one task may be the one in which an unknown launcher runs. */
static void find_roster_entry(ParspanPlan *plan) {
  ParspanJobPlace place = parspan_job_find_place();
  bool is_unnumbered = !place.has_rank || place.rank.size == 1;
  g_snprintf(plan->run_id, sizeof plan->run_id, "job-%" PRIx64,
             is_unnumbered ? hash_command(plan->launch->command) : place.hash);
  if (!is_unnumbered)
    find_local_id(plan->local_id);
  plan->roster_entry = (ParspanRosterEntry){.path = plan->profile,
                                            .rank = is_unnumbered ? (ParspanRank){0} : place.rank,
                                            .run_id = plan->run_id,
                                            .host = g_get_host_name(),
                                            .local_id = plan->local_id,
                                            .patience_ms = PATIENCE_MS,
                                            .is_unnumbered = is_unnumbered};
}

/* A signal that ended this rank during its turn would keep all the others waiting. */
static ParspanClaimStatus join(ParspanPlan *plan, int *keeper_fd) {
  sigset_t interrupts = parspan_interrupts();
  sigset_t old;
  sigprocmask(SIG_BLOCK, &interrupts, &old);
  ParspanClaimStatus status = parspan_roster_join(&plan->roster_entry, keeper_fd);
  sigprocmask(SIG_SETMASK, &old, NULL);
  return status;
}

/* A script may come to its second recording while other ranks are still finishing its first. */
ParspanClaimStatus parspan_plan_take_roster_entry(ParspanPlan *plan, int *keeper_fd) {
  find_roster_entry(plan);
  bool comes_again =
      !plan->roster_entry.is_unnumbered && parspan_roster_has_left(&plan->roster_entry);
  ParspanClaimStatus status = join(plan, keeper_fd);
  for (unsigned ms = 0; comes_again && status == PARSPAN_CLAIM_BUSY && ms < PATIENCE_MS;
       ms += PAUSE_MS) {
    g_usleep(PAUSE_MS * G_TIME_SPAN_MILLISECOND);
    status = join(plan, keeper_fd);
  }
  plan->keeper = g_malloc(PATH_MAX);
  parspan_roster_keeper(&plan->roster_entry, plan->keeper);
  return status;
}

/* Only the last rank reports. It may never come, so the first to leave says what to do then. */
void parspan_plan_leave_roster(const ParspanPlan *plan, int keeper_fd,
                               ParspanLaunchResult *outcome) {
  const ParspanLaunch *launch = plan->launch;
  ParspanLeaving leaving = parspan_roster_leave(&plan->roster_entry, keeper_fd, outcome->runs);
  outcome->is_finished = leaving == PARSPAN_LEFT_LAST;
  if (launch->wants_report && leaving == PARSPAN_LEFT_FIRST)
    launch->say("the job's last rank to end prints its report. If some ranks run without parspan "
                "or are killed, use `parspan report %s`.",
                launch->profile);
  if (launch->wants_report && leaving == PARSPAN_LEFT_LATE)
    launch->say("rank %u began after the job's report. For one that has it, use `parspan report "
                "%s`.",
                plan->roster_entry.rank.rank, launch->profile);
}
