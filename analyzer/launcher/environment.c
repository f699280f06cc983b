/* The variables and links that bring the recorder into the program. */
#include "launcher/steps.h"

#include "format/names.h"
#include "launcher/install/install.h"
#include "profile/error.h"
#include "record/machine.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

gboolean parspan_plan_add_link(ParspanPlan *plan, const char *name, GError **error) {
  g_autoptr(GError) cause = NULL;
  if (!plan->links && !(plan->links = g_dir_make_tmp("parspan-XXXXXX", &cause)))
    return parspan_fail(error, PARSPAN_ERROR_FAILED, "%s. Set TMPDIR to a writable folder.",
                        cause->message);
  g_autofree char *link = g_build_filename(plan->links, name, NULL);
  return symlink(plan->runtime, link) == 0 ||
         parspan_fail(error, PARSPAN_ERROR_FAILED,
                      "cannot make the link %s: %s. Set TMPDIR to another folder.", link,
                      g_strerror(errno));
}

void parspan_plan_remove_links(ParspanPlan *plan) {
  g_autofree char *links = g_steal_pointer(&plan->links);
  g_autoptr(GDir) listing = links ? g_dir_open(links, 0, NULL) : NULL;
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *link = g_build_filename(links, name, NULL);
    g_unlink(link);
  }
  if (links)
    g_rmdir(links);
}

static GStrv use_links(const ParspanPlan *plan, GStrv environment) {
  /* TMPDIR may be relative, and the program may change its directory. */
  g_autofree char *links = plan->links ? realpath(plan->links, NULL) : NULL;
  return links ? parspan_environment_add(environment, "LD_LIBRARY_PATH", links, true) : environment;
}

/* A program that looks for MPI's names would find ours, so they are there only where MPI is likely.
 * The library is optional, and the report says if a rank lacked it. */
static void load_mpi(const ParspanPlan *plan, GStrv *environment) {
  const char *choice = g_getenv(PARSPAN_ENV_MPI);
  bool is_likely = plan->links_mpi || plan->starts_jobs || parspan_plan_may_be_rank(plan);
  if (choice && *choice ? strcmp(choice, "0") != 0 : is_likely)
    parspan_environment_load(environment, PARSPAN_LIBRARY_MPI, NULL);
}

/* AddressSanitizer otherwise refuses to start behind a preloaded library. */
static GStrv allow_preloading(GStrv environment) {
  return parspan_environment_add(environment, "ASAN_OPTIONS", "verify_asan_link_order=0", true);
}

static GStrv set_threads(GStrv environment, uint32_t threads) {
  g_autofree char *count = g_strdup_printf("%u", threads);
  if (threads) {
    environment = g_environ_setenv(environment, "OMP_NUM_THREADS", count, TRUE);
    environment = g_environ_setenv(environment, PARSPAN_ENV_THREADS, count, TRUE);
  }
  ParspanMachine machine = parspan_machine_read("");
  if (threads > machine.allowed_cpus) /* libomp keeps a league to the number of CPUs */
    environment = g_environ_setenv(environment, "KMP_TEAMS_THREAD_LIMIT", count, FALSE);
  const char *asked = g_environ_getenv(environment, "OMP_NUM_THREADS");
  /* Threads that spin would take the CPUs from those with work to do. */
  if (asked && !parspan_machine_fits(&machine, g_ascii_strtoull(asked, NULL, 10)))
    environment = g_environ_setenv(environment, "OMP_WAIT_POLICY", "passive", FALSE);
  return environment;
}

/* Runs take the shares in turn, so a repetition that is cut short has the most of them. */
static GStrv set_events(const ParspanPlan *plan, GStrv environment) {
  const GArray *shares = plan->launch->events ? plan->launch->events->shares : NULL;
  if (!shares)
    return g_environ_unsetenv(environment, PARSPAN_ENV_COUNTERS);
  const ParspanCountables *share =
      &g_array_index(shares, ParspanCountables, (plan->run - 1) % shares->len);
  g_autoptr(GString) list = g_string_new(NULL);
  for (size_t i = 0; i < share->count; i++) {
    char word[PARSPAN_COUNTABLE_TEXT_SIZE];
    parspan_countable_encode(&share->at[i], word);
    g_string_append_printf(list, "%s,", word);
  }
  return g_environ_setenv(environment, PARSPAN_ENV_COUNTERS, list->str, TRUE);
}

GStrv parspan_plan_environment(const ParspanPlan *plan, GError **error) {
  g_auto(GStrv) environment = use_links(plan, g_get_environ());
  if (!parspan_environment_preload(&environment, error))
    return NULL;
  load_mpi(plan, &environment);
  g_autofree char *max_size = g_strdup_printf("%" G_GUINT64_FORMAT, plan->launch->max_size);
  const char *const settings[][2] = {
      {PARSPAN_ENV_MAX_SIZE, max_size},
      {PARSPAN_ENV_KEEPER, plan->keeper},
      {PARSPAN_ENV_OUTPUT, plan->profile},
      {PARSPAN_ENV_RUN_ID, plan->run_id},
      {PARSPAN_ENV_CLOCK, parspan_clock_name(plan->launch->clock)},
      {"OMP_TOOL", "enabled"},
  };
  for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
    environment = g_environ_setenv(environment, settings[i][0], settings[i][1], TRUE);
  if (plan->launch->split_reductions)
    environment = g_environ_setenv(environment, PARSPAN_ENV_SPLIT_REDUCTIONS, "1", TRUE);
  environment = allow_preloading(environment);
  environment = set_events(plan, environment);
  return set_threads(g_steal_pointer(&environment), plan->launch->threads);
}

GStrv parspan_plan_plain_environment(const ParspanPlan *plan) {
  return set_threads(use_links(plan, g_get_environ()), plan->launch->threads);
}

GStrv parspan_plan_guest_environment(const ParspanPlan *plan, const char *library, GError **error) {
  g_auto(GStrv) environment = allow_preloading(g_get_environ());
  return parspan_environment_load(&environment, library, error)
             ? set_threads(g_steal_pointer(&environment), plan->launch->threads)
             : NULL;
}
