/* The end of --duration. Each recorder stops by itself, at its next event. */
#include "launcher/steps.h"

#include "format/arch.h"
#include "format/folder.h"
#include "format/names.h"

#include <fcntl.h>

GStrv parspan_plan_set_deadline(ParspanPlan *plan, GStrv environment) {
  if (!plan->launch->duration_ns)
    return g_environ_unsetenv(environment, PARSPAN_ENV_DEADLINE);
  plan->deadline_ns = parspan_clock_ns(CLOCK_MONOTONIC_RAW) + plan->launch->duration_ns;
  g_autofree char *text = g_strdup_printf("%" G_GUINT64_FORMAT, plan->deadline_ns);
  return g_environ_setenv(environment, PARSPAN_ENV_DEADLINE, text, TRUE);
}

/* Returns whether any part is worth a report. */
static bool note_live_parts(ParspanPlan *plan) {
  plan->outliving = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr(GPtrArray) paths = parspan_profile_list_own(plan->profile, plan->keeper, NULL);
  bool any = false;
  for (guint i = 0; paths && i < paths->len; i++) {
    if (parspan_file_is_locked(AT_FDCWD, paths->pdata[i]))
      g_hash_table_add(plan->outliving, g_strdup(paths->pdata[i]));
    g_autoptr(ParspanPart) part = any ? NULL : parspan_part_open(paths->pdata[i], NULL);
    any |= part && parspan_part_is_parallel(part);
  }
  return any;
}

uint64_t parspan_plan_watch_deadline(ParspanPlan *plan) {
  if (!plan->deadline_ns || plan->outliving)
    return UINT64_MAX;
  uint64_t now_ns = parspan_clock_ns(CLOCK_MONOTONIC_RAW);
  if (now_ns < plan->deadline_ns)
    return plan->deadline_ns - now_ns;
  if (plan->sampler) { /* without samples, only later events tell how the last strands ended */
    parspan_sampler_stop(plan->sampler);
    parspan_watch_stop(plan->watch);
  }
  const ParspanLaunch *launch = plan->launch;
  double seconds = (double)launch->duration_ns / (double)PARSPAN_NS_PER_S;
  if (note_live_parts(plan))
    launch->say("recording ended after %g s, and %s runs on. `parspan report %s` can read it now.",
                seconds, launch->command[0], launch->profile);
  else
    launch->say(
        "recording ended after %g s, before %s used OpenMP, oneTBB or threads. It runs on. Give a "
        "longer --duration.",
        seconds, launch->command[0]);
  return UINT64_MAX;
}
