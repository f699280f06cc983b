#include "profile/run.h"

#include "profile/error.h"
#include "profile/fold/stored.h"
#include "profile/progress.h"
#include "profile/symbols.h"

#include <math.h>
#include <string.h>

#define STEP "Analysing"

static void report_progress(double fraction, void *unused) {
  parspan_progress_report(STEP, fraction);
}

static ParspanGraph *find_graph(const ParspanRun *run, GError **error) {
  const ParspanPart *part = run->part;
  if (part->is_folded && (run->phase.region || run->phase.since_ns || run->phase.until_ns)) {
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
                "%s was folded to stay within --max-size, so one phase cannot be cut out of it. "
                "Record it with a larger --max-size, or a shorter run.",
                part->path);
    return NULL;
  }
  if (part->is_folded)
    return parspan_graph_load(part, run->sites, error);
  g_autoptr(ParspanGraph) graph =
      parspan_graph_build(part, run->sites, run->phase, report_progress, NULL, error);
  parspan_progress_report(STEP, 1);
  if (!graph || !parspan_part_is_overwritten(part))
    return g_steal_pointer(&graph);
  g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
              "%s began to be folded while it was read. Try again.", part->path);
  return NULL;
}

static const char *find_pool_module(const ParspanRun *run) {
  for (uint32_t i = PARSPAN_SITE_INDEX_FIRST_RECORDED; i < run->sites->count / 2; i++) {
    const ParspanSite *site = &run->sites->at[i];
    if (site->kind == PARSPAN_SITE_THREAD && site->module &&
        strstr(basename(site->module), ".so") &&
        parspan_module_role(site->module) <= PARSPAN_ROLE_SYSTEM &&
        !parspan_module_is_interpreter(site->module))
      return site->module;
  }
  return NULL;
}

ParspanRun *parspan_run_new(ParspanPart *part, ParspanPhase phase, GError **error) {
  parspan_part_name_sites(part);
  g_autoptr(ParspanRun) run = g_new(ParspanRun, 1);
  *run = (ParspanRun){.part = part, .phase = phase, .sites = parspan_sites_new(part)};
  run->graph = find_graph(run, error);
  if (!run->graph)
    return NULL;
  run->origins = parspan_origins_new(part->samples);
  parspan_origins_name_locks(run->origins, part->samples, run->graph, run->sites);
  run->mixes = parspan_mixes_new(run->graph, part->samples);
  run->makeups = parspan_makeups_new(part, run->graph, run->sites, run->origins);
  run->pool_module = find_pool_module(run);
  run->traffic = parspan_traffic_new(part, run->graph, run->sites);
  run->skeleton = parspan_skeleton_new(run->graph, false);
  return g_steal_pointer(&run);
}

void parspan_run_free(ParspanRun *run) {
  g_clear_pointer(&run->skeleton, parspan_skeleton_free);
  g_free(run->traffic);
  g_free(run->makeups);
  g_clear_pointer(&run->mixes, parspan_mixes_free);
  g_clear_pointer(&run->origins, parspan_origins_free);
  g_clear_pointer(&run->graph, parspan_graph_free);
  parspan_sites_free(run->sites);
  parspan_part_free(run->part);
  g_free(run);
}

double parspan_run_cpus(const ParspanRun *run) {
  const ParspanGrant *grant = &run->part->grant;
  double cpus = MAX(grant->used_cpus ? grant->used_cpus : grant->allowed_cpus, 1);
  return grant->quota_millicpus ? MIN(cpus, grant->quota_millicpus / 1000.0) : cpus;
}

bool parspan_run_is_crowded(const ParspanRun *run) {
  const ParspanTotals *totals = &run->graph->totals;
  return totals->largest_team > 2 * parspan_run_cpus(run) &&
         totals->preempted_ns > totals->blocked_ns;
}

uint32_t parspan_run_threads(const ParspanRun *run) {
  const ParspanTotals *totals = &run->graph->totals;
  uint32_t threads = MAX(MAX(totals->largest_team, totals->idleness.most_running), 1);
  uint32_t cpus = (uint32_t)ceil(parspan_run_cpus(run));
  uint32_t asked = run->part->launch_threads;
  /* oneTBB starts its workers only when it has tasks for them. */
  return totals->largest_team || !totals->tasks ? threads
                                                : MAX(threads, asked ? MIN(asked, cpus) : cpus);
}
