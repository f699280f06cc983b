/* The run with the agent, and what its findings mean for the whole program. */
#include "verbs/loops/loops.h"

#include "launcher/install/install.h"
#include "profile/error.h"
#include "whatif/demands.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#define WARN(...) g_ptr_array_add(loops->warnings, g_strdup_printf(__VA_ARGS__))

void parspan_loops_free(ParspanLoops *loops) {
  g_array_unref(loops->loops);
  g_ptr_array_unref(loops->warnings);
  g_byte_array_unref(loops->plan);
  parspan_report_free(loops->report);
  g_free(loops);
}

uint32_t parspan_loops_count_planned(const ParspanLoops *loops) {
  return ((const ParspanLoopsPlan *)loops->plan->data)->n_loops;
}

/* Only the findings are taken: the program could have written anywhere in the file. */
static gboolean read_findings(ParspanLoops *loops, const char *path, GError **error) {
  g_autofree char *bytes = NULL;
  size_t size;
  if (!g_file_get_contents(path, &bytes, &size, error))
    return FALSE;
  ParspanLoopsPlan *plan = (ParspanLoopsPlan *)loops->plan->data;
  const ParspanLoopsPlan *found = size >= sizeof *plan ? (const ParspanLoopsPlan *)bytes : plan;
  plan->least_speed_test = found->least_speed_test;
  for (uint32_t i = 0; i < plan->n_loops; i++)
    plan->loops[i].findings = found->loops[i].findings;
  return TRUE;
}

gboolean parspan_loops_run(ParspanLoops *loops, const ParspanLaunch *launch,
                           ParspanLaunchResult *outcome, GError **error) {
  g_autofree char *name = NULL;
  int fd = g_file_open_tmp("parspan-loops-XXXXXX", &name, error);
  if (fd < 0)
    return FALSE;
  close(fd);
  g_autofree char *path = g_canonicalize_filename(name, NULL);
  gboolean is_done =
      g_file_set_contents_full(path, (const char *)loops->plan->data, loops->plan->len,
                               G_FILE_SET_CONTENTS_NONE, 0600, error) &&
      parspan_launch_unrecorded(launch, PARSPAN_LIBRARY_LOOPS, PARSPAN_ENV_LOOPS, path, outcome,
                                error) &&
      read_findings(loops, path, error);
  g_unlink(path);
  return is_done;
}

static void try_gain(const ParspanLoops *loops, ParspanLoop *loop) {
  const ParspanReport *report = loops->report;
  ParspanTarget target = {.kind = PARSPAN_TARGET_LINE, .covers = loop->covers};
  g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(ParspanChange));
  g_array_append_vals(
      changes,
      &(ParspanChange){.kind = PARSPAN_CHANGE_SPEEDUP, .target = &target, .factor = loop->gain}, 1);
  g_autoptr(ParspanOutcome) after = parspan_outcome_change(report->outcome, changes);
  loop->work_after_ns = after->work_ns;
  loop->span_after_ns = after->span_ns;
  loop->program_gain = parspan_forecast_gain(after, loops->cores);
}

/* The site that has most of the loop's samples. */
static uint32_t find_site(const ParspanRun *run, const ParspanLoop *loop) {
  g_autofree double *site_ns = g_new0(double, run->sites->count);
  uint32_t best = 0;
  for (uint32_t m = 0; m < run->mixes->mixes.count; m++) {
    const ParspanMix *mix = &run->mixes->mixes.at[m];
    for (uint32_t i = mix->first_ingredient; i < mix->first_ingredient + mix->n_ingredients; i++) {
      const ParspanIngredient *own = &run->mixes->ingredients.at[i];
      site_ns[mix->site] += loop->covers[own->stack] ? own->share * (double)mix->cost_ns : 0;
    }
    best = site_ns[mix->site] > site_ns[best] ? mix->site : best;
  }
  return best;
}

static uint32_t count_useful_cores(const ParspanLoops *loops, const ParspanLoop *loop) {
  const ParspanOutcome *outcome = loops->report->outcome;
  uint32_t site = find_site(outcome->run, loop);
  if (outcome->run->traffic->sites[site].basis == PARSPAN_TRAFFIC_UNKNOWN)
    return 0;
  return parspan_demands_saturate(outcome, site, loops->target_cores)
             ? parspan_demands_saturation(outcome, site, loops->target_cores)
             : loops->target_cores;
}

static void warn_of_lost_variants(ParspanLoops *loops, const ParspanLoop *loop) {
  g_autofree char *where = parspan_loop_where(loop);
  for (ParspanVariant i = 1; loop->timing.captures && i < PARSPAN_N_VARIANTS; i++)
    if (loop->timing.fates[i] > PARSPAN_FATE_TIMED)
      WARN("The %s variant of the loop at %s has no figure (%s).", parspan_variant_name(i), where,
           parspan_fate_name(loop->timing.fates[i]));
}

static void warn_of_profile(ParspanLoops *loops) {
  const ParspanReport *report = loops->report;
  if (!report->complete)
    WARN("The profile is incomplete, so the loops' shares may be off. `parspan report` says why.");
  if (report->basis > PARSPAN_BASIS_ESTIMATED)
    WARN("The span's basis is %s, and so is that of the gains for the whole program. `parspan "
         "report` says why.",
         parspan_basis_name(report->basis));
  if (report->processes && report->processes->len > 1)
    WARN("The run had several processes. Loops were chosen in the one with the most work, and "
         "timed in the first to reach them.");
}

void parspan_loops_finish(ParspanLoops *loops, uint32_t target_cores) {
  const ParspanLoopsPlan *all = (const ParspanLoopsPlan *)loops->plan->data;
  const ParspanLoopPlan *plan = all->loops;
  loops->target_cores = target_cores;
  for (guint i = 0; i < loops->loops->len; i++) {
    ParspanLoop *loop = &g_array_index(loops->loops, ParspanLoop, i);
    if (!loop->refusal)
      parspan_loop_take_findings(loop, &plan++->findings, all->least_speed_test);
    parspan_loop_judge(loop);
    if (loop->gain > 0)
      try_gain(loops, loop);
    if (loop->limit == PARSPAN_LIMIT_MISSES)
      loop->useful_cores = count_useful_cores(loops, loop);
    *(loop->refusal ? &loops->refused_ns : &loops->analysed_ns) += (uint64_t)loop->share.work_ns;
    warn_of_lost_variants(loops, loop);
  }
  warn_of_profile(loops);
}
