#include "launch/steps.h"

#include "format/folder.h"
#include "profile/error.h"
#include "record/counter.h"

#include <errno.h>
#include <string.h>

void parspan_launch_clear(ParspanLaunch *launch) {
  g_strfreev(launch->command);
  g_free(launch->profile);
  g_free(launch->runtime);
}

static void plan_clear(ParspanPlan *plan) {
  parspan_plan_remove_links(plan);
  g_free(plan->program);
  g_free(plan->profile);
  g_free(plan->runtime);
  g_clear_pointer(&plan->outliving, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParspanPlan, plan_clear)

static gboolean check_clock(ParspanClock clock, GError **error) {
  const char *why_not = clock == PARSPAN_CLOCK_CYCLES ? parspan_counter_probe().unusable : NULL;
  return !why_not || parspan_fail(error, PARSPAN_ERROR_FAILED,
                                  "cannot count cycles: %s. Use --clock cpu.", why_not);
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
  plan->sampler = parspan_sampler_start(sampling, plan->profile, &cause);
  if (cause && sampling != PARSPAN_SAMPLING_AUTO) {
    g_propagate_error(error, g_steal_pointer(&cause));
    return FALSE;
  }
  if (cause)
    plan->launch->say("%s This run goes on without samples.", cause->message);
  return TRUE;
}

static gboolean record(ParspanPlan *plan, GStrv *environment, ParspanOutcome *outcome,
                       GError **error) {
  if (!start_sampler(plan, error))
    return FALSE;
  *environment = parspan_sampler_announce(plan->sampler, *environment);
  *environment = parspan_plan_set_deadline(plan, *environment);
  gboolean recorded = parspan_plan_run(plan, *environment, outcome, error) &&
                      parspan_plan_finish(plan, outcome, error);
  g_clear_pointer(&plan->sampler, parspan_sampler_free);
  return recorded;
}

static void *probe_perf(void *unused) {
  parspan_perf_probe(&(bool){false});
  return NULL;
}

/* The first use of perf_event after an idle second waits for every CPU, which takes a few of the
 * kernel's ticks. The inspection is done meanwhile. */
static gboolean inspect(ParspanPlan *plan, GError **error) {
  ParspanSampling sampling = plan->launch->sampling;
  bool wants_perf = sampling == PARSPAN_SAMPLING_AUTO || sampling == PARSPAN_SAMPLING_PERF;
  GThread *probe = wants_perf ? g_thread_try_new("probe", probe_perf, NULL, NULL) : NULL;
  gboolean is_fit = parspan_plan_inspect(plan, error);
  if (probe)
    g_thread_join(probe);
  return is_fit;
}

gboolean parspan_launch(const ParspanLaunch *launch, ParspanOutcome *outcome, GError **error) {
  char run_id[PARSPAN_RUN_ID_SIZE];
  parspan_run_id_generate(run_id);
  g_auto(ParspanPlan)
      plan = {launch, .profile = absolute_folder(launch->profile), .run_id = run_id};
  if (!check_clock(launch->clock, error) || !inspect(&plan, error))
    return FALSE;
  g_auto(GStrv) environment = parspan_plan_environment(&plan, error);
  if (!environment)
    return FALSE;

  ParspanClaim claim;
  ParspanClaimStatus status = parspan_folder_claim(plan.profile, run_id, &claim);
  if (status != PARSPAN_CLAIM_NEW)
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "cannot record to %s: %s. Choose another path with -o.", launch->profile,
                        parspan_claim_explain(status, errno));
  gboolean recorded = record(&plan, &environment, outcome, error);
  parspan_folder_settle(plan.profile, &claim, recorded);
  return recorded;
}
