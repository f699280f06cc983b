#include "launcher/steps.h"

#include "launcher/follow/inbox.h"
#include "profile/error.h"
#include "record/counter.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define LEAST_DESCRIPTORS 5

void parspan_launch_clear(ParspanLaunch *launch) {
  g_strfreev(launch->command);
  g_free(launch->profile);
  g_free(launch->runtime);
  g_clear_pointer(&launch->events, parspan_event_choice_free);
}

static void plan_clear(ParspanPlan *plan) {
  parspan_plan_remove_links(plan);
  g_free(plan->program);
  g_free(plan->profile);
  g_free(plan->runtime);
  g_free(plan->keeper);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParspanPlan, plan_clear)

static gboolean check_clock(ParspanClock clock, GError **error) {
  const char *why_not = clock == PARSPAN_CLOCK_CYCLES ? parspan_counter_assess().unusable : NULL;
  return !why_not || parspan_fail(error, PARSPAN_ERROR_FAILED,
                                  "cannot count cycles: %s. Use --clock cpu.", why_not);
}

/* GLib aborts if it runs out while it starts the inspection. */
static gboolean check_descriptors(GError **error) {
  int fds[LEAST_DESCRIPTORS];
  size_t count = 0;
  while (count < G_N_ELEMENTS(fds) && (fds[count] = open("/", O_PATH | O_CLOEXEC)) >= 0)
    count++;
  int cause = count < G_N_ELEMENTS(fds) ? errno : 0;
  while (count > 0)
    close(fds[--count]);
  return !cause ||
         parspan_fail(error, PARSPAN_ERROR_FAILED,
                      "cannot record: %s. Raise the limit with `ulimit -n`.", g_strerror(cause));
}

/* The program may change its directory. ".." is left to the kernel, which knows about links.
 * A link to another disk must not be renamed in place of the folder that it names. */
static char *absolute_folder(const char *path) {
  g_autofree char *here = g_get_current_dir();
  g_autofree char *folder =
      g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(here, path, NULL);
  for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/'; length--)
    folder[length - 1] = '\0';
  char *target = g_file_test(folder, G_FILE_TEST_IS_SYMLINK) ? realpath(folder, NULL) : NULL;
  return target ? target : g_steal_pointer(&folder);
}

/* Sampling that was not asked for by name is not worth refusing a run for. */
static gboolean start_sampler(ParspanPlan *plan, GError **error) {
  ParspanSampling sampling = plan->launch->sampling;
  if (sampling == PARSPAN_SAMPLING_NONE)
    return TRUE;
  g_autoptr(GError) cause = NULL;
  plan->sampler =
      parspan_sampler_start(sampling, plan->profile, parspan_launch_count_neighbours(), &cause);
  if (cause && sampling != PARSPAN_SAMPLING_AUTO) {
    g_propagate_error(error, g_steal_pointer(&cause));
    return FALSE;
  }
  if (cause)
    plan->launch->say("%s This run goes on without samples.", cause->message);
  return TRUE;
}

/* A program that raised its own file-size limit has chunks to seal beyond ours. */
static gboolean finish(const ParspanPlan *plan, const ParspanLaunchResult *outcome,
                       GError **error) {
  struct sigaction old;
  sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &old);
  gboolean recorded = parspan_plan_finish(plan, outcome, error);
  sigaction(SIGXFSZ, &old, NULL);
  return recorded;
}

static gboolean run_with_inbox(ParspanPlan *plan, GStrv *environment, ParspanLaunchResult *outcome,
                               GError **error) {
  ParspanInbox inbox;
  *environment = parspan_inbox_open(&inbox, *environment);
  gboolean ran = parspan_plan_run(plan, *environment, outcome, error);
  parspan_inbox_close(&inbox, plan->profile, plan->keeper);
  return ran;
}

static gboolean record(ParspanPlan *plan, GStrv *environment, ParspanLaunchResult *outcome,
                       GError **error) {
  if (!start_sampler(plan, error))
    return FALSE;
  *environment = parspan_sampler_announce(plan->sampler, *environment);
  *environment = parspan_plan_set_deadline(plan, *environment);
  plan->watch =
      parspan_watch_new(plan->profile, (ParspanBound){plan->launch->max_size, plan->keeper},
                        plan->sampler, plan->calibrator);
  gboolean ran = run_with_inbox(plan, environment, outcome, error);
  int cause = parspan_watch_finish(g_steal_pointer(&plan->watch));
  if (cause)
    plan->launch->say("cannot store a folded profile in %s: %s. Choose another path with -o.",
                      plan->profile, g_strerror(cause));
  gboolean recorded = ran && finish(plan, outcome, error);
  g_clear_pointer(&plan->sampler, parspan_sampler_free);
  g_clear_pointer(&plan->outliving, g_hash_table_unref);
  return recorded;
}

static void *check_perf(void *unused) {
  parspan_perf_check(&(bool){false});
  return NULL;
}

/* The first use of perf_event after an idle second waits for every CPU, which takes a few of the
 * kernel's ticks. The inspection is done meanwhile. */
static gboolean inspect(ParspanPlan *plan, GError **error) {
  ParspanSampling sampling = plan->launch->sampling;
  bool wants_perf = sampling == PARSPAN_SAMPLING_AUTO || sampling == PARSPAN_SAMPLING_PERF;
  GThread *probe = wants_perf ? g_thread_try_new("probe", check_perf, NULL, NULL) : NULL;
  gboolean is_fit = parspan_plan_inspect(plan, error);
  if (probe)
    g_thread_join(probe);
  return is_fit;
}

static gboolean refuse_path(const char *path, ParspanClaimStatus status, GError **error) {
  return parspan_fail(error, PARSPAN_ERROR_FAILED,
                      "cannot record to %s: %s. Choose another path with -o.", path,
                      parspan_claim_explain(status, errno));
}

/* The caller settles `claim`, whatever comes of the run. */
static gboolean claim_and_record(ParspanPlan *plan, ParspanClaim *claim,
                                 ParspanLaunchResult *outcome, GError **error) {
  const ParspanLaunch *launch = plan->launch;
  *outcome = (ParspanLaunchResult){.runs = outcome->runs};
  *claim = (ParspanClaim){.marker_fd = -1};
  parspan_run_id_generate(plan->run_id);
  g_free(plan->keeper);
  plan->keeper = g_strconcat(plan->profile, "/" PARSPAN_MARKER, NULL);
  g_auto(GStrv) environment = parspan_plan_environment(plan, error);
  if (!environment)
    return FALSE;
  ParspanClaimStatus status = parspan_folder_claim(plan->profile, plan->run_id, claim);
  if (status != PARSPAN_CLAIM_NEW) {
    *claim = (ParspanClaim){.marker_fd = -1};
    return refuse_path(plan->run > 1 ? plan->profile : launch->profile, status, error);
  }
  if (plan->n_runs > 1)
    launch->say("run %u of %u", plan->run, plan->n_runs);
  if (launch->input_offset >= 0)
    lseek(STDIN_FILENO, launch->input_offset, SEEK_SET);
  return record(plan, &environment, outcome, error);
}

gboolean parspan_outcome_check(const ParspanLaunch *launch, const ParspanLaunchResult *outcome,
                               GError **error) {
  const char *name = launch->command[0];
  int status = outcome->wait_status;
  if (outcome->interrupt)
    return parspan_fail(error, PARSPAN_ERROR_FAILED, "it was interrupted.");
  if (WIFSIGNALED(status))
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "signal %d killed %s. Check that it can be run again and again.",
                        WTERMSIG(status), name);
  return !status ||
         parspan_fail(error, PARSPAN_ERROR_FAILED,
                      "%s ended with status %d. Only a run that ends with 0 counts as whole.", name,
                      WEXITSTATUS(status));
}

static gboolean record_again(ParspanPlan *plan, const char *folder, ParspanLaunchResult *outcome,
                             GError **error) {
  g_free(plan->profile);
  plan->profile = g_strdup_printf("%s/" PARSPAN_RUN_PREFIX "%u", folder, ++plan->run);
  ParspanClaim claim;
  gboolean is_whole = claim_and_record(plan, &claim, outcome, error) &&
                      parspan_outcome_check(plan->launch, outcome, error);
  parspan_folder_settle(plan->profile, &claim, is_whole);
  outcome->runs += is_whole;
  return is_whole;
}

/* Takes an interrupt that came between two runs, too. */
static gboolean may_go_on(const ParspanPlan *plan, ParspanLaunchResult *outcome, GError **error) {
  sigset_t interrupts = parspan_interrupts();
  int number = sigtimedwait(&interrupts, NULL, &(struct timespec){0});
  outcome->interrupt = number > 0 ? number : outcome->interrupt;
  return parspan_outcome_check(plan->launch, outcome, error);
}

static gboolean repeat(ParspanPlan *plan, const char *folder, ParspanLaunchResult *outcome,
                       GError **error) {
  g_autoptr(GError) cause = NULL;
  while (outcome->runs < plan->n_runs)
    if (!may_go_on(plan, outcome, &cause) || !record_again(plan, folder, outcome, &cause))
      return parspan_fail(error, PARSPAN_ERROR_FAILED, "stopped at run %u of %u: %s %s has %u %s.",
                          plan->run, plan->n_runs, cause->message, plan->launch->profile,
                          outcome->runs, outcome->runs == 1 ? "run" : "runs");
  return TRUE;
}

/* The first run's claim lasts to the end, and so guards the others' subfolders. Interrupts wait
 * meanwhile, so that none leaves a run half made. */
static gboolean record_all(ParspanPlan *plan, ParspanLaunchResult *outcome, GError **error) {
  sigset_t interrupts = parspan_interrupts();
  sigprocmask(SIG_BLOCK, plan->n_runs > 1 ? &interrupts : NULL, &plan->mask);
  g_autofree char *folder = g_strdup(plan->profile);
  /* A thread that began after the sampler would pass it on to the probe. */
  plan->calibrator = parspan_calibrator_new(folder);
  ParspanClaim claim;
  outcome->runs = claim_and_record(plan, &claim, outcome, error);
  gboolean has_all = outcome->runs && repeat(plan, folder, outcome, error);
  g_clear_pointer(&plan->calibrator, parspan_calibrator_free);
  parspan_folder_settle(folder, &claim, outcome->runs);
  outcome->is_finished = outcome->runs;
  sigprocmask(SIG_SETMASK, &plan->mask, NULL);
  return has_all;
}

/* The other ranks would wait for one that was refused, or the job would be killed. */
static gboolean run_without_profile(ParspanPlan *plan, ParspanLaunchResult *outcome,
                                    GError **error) {
  plan->launch->say("not recording to %s: %s. %s runs without a profile, so that its job can go "
                    "on. Choose another path with -o.",
                    plan->launch->profile, parspan_claim_explain(PARSPAN_CLAIM_BUSY, 0),
                    plan->launch->command[0]);
  g_auto(GStrv) environment = parspan_plan_plain_environment(plan);
  return parspan_plan_run(plan, environment, outcome, error);
}

static gboolean record_rank(ParspanPlan *plan, ParspanLaunchResult *outcome, GError **error) {
  sigprocmask(SIG_BLOCK, NULL, &plan->mask);
  int keeper_fd;
  ParspanClaimStatus status = parspan_plan_take_roster_entry(plan, &keeper_fd);
  if (status == PARSPAN_CLAIM_BUSY)
    return run_without_profile(plan, outcome, error);
  if (status != PARSPAN_CLAIM_NEW)
    return refuse_path(plan->launch->profile, status, error);
  g_auto(GStrv) environment = parspan_plan_environment(plan, error);
  plan->calibrator = parspan_calibrator_new(plan->profile);
  outcome->runs = environment && record(plan, &environment, outcome, error);
  g_clear_pointer(&plan->calibrator, parspan_calibrator_free);
  parspan_plan_leave_roster(plan, keeper_fd, outcome);
  if (!outcome->runs && parspan_launch_is_rank())
    g_prefix_error(error, "rank %u: ", plan->roster_entry.rank.rank);
  return outcome->runs > 0;
}

gboolean parspan_launch(const ParspanLaunch *launch, ParspanLaunchResult *outcome, GError **error) {
  *outcome = (ParspanLaunchResult){0};
  g_auto(ParspanPlan)
      plan = {.launch = launch,
              .profile = absolute_folder(launch->profile),
              .run = 1,
              .n_runs = launch->repeat * (launch->events ? launch->events->shares->len : 1)};
  return parspan_plan_check_rank(&plan, error) && check_descriptors(error) &&
         check_clock(launch->clock, error) && inspect(&plan, error) &&
         (parspan_plan_may_be_rank(&plan) ? record_rank : record_all)(&plan, outcome, error);
}

gboolean parspan_launch_unrecorded(const ParspanLaunch *launch, const char *library,
                                   const char *variable, const char *value,
                                   ParspanLaunchResult *outcome, GError **error) {
  *outcome = (ParspanLaunchResult){0};
  g_auto(ParspanPlan) plan = {.launch = launch};
  g_auto(GStrv) environment = parspan_plan_guest_environment(&plan, library, error);
  if (!environment || !parspan_plan_find_program(&plan, error))
    return FALSE;
  environment = g_environ_setenv(environment, variable, value, TRUE);
  sigprocmask(SIG_BLOCK, NULL, &plan.mask);
  if (launch->input_offset >= 0)
    lseek(STDIN_FILENO, launch->input_offset, SEEK_SET);
  return parspan_plan_run(&plan, environment, outcome, error);
}
