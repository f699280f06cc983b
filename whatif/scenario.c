#include "whatif/scenario.h"

/* A start costs about this when its thread need not be switched in. */
#define UNCROWDED_START_NS 1000
static void clear_change(void *change) {
  parspan_target_free(((ParspanChange *)change)->target);
}

GArray *parspan_changes_new(void) {
  GArray *changes = g_array_new(FALSE, FALSE, sizeof(ParspanChange));
  g_array_set_clear_func(changes, clear_change);
  return changes;
}

const char *parspan_change_kind_name(ParspanChangeKind kind) {
  static const char *const names[] = {"parallelize",  "speedup", "schedule",    "swap",   "coarsen",
                                      "less-traffic", "unshare", "keep-memory", "balance"};
  return names[kind];
}

/* Changes that overlap multiply. Nothing can be made less parallel than serial, so a swap for
 * code that is less parallel lengthens the strands' spans, but not their work. */
ParspanEffect parspan_scenario_effect(const ParspanScenario *scenario, uint32_t mask) {
  ParspanEffect effect = {.speedup = 1, .width = 1, .coarsening = 1, .less_traffic = 1};
  for (; mask; mask &= mask - 1) {
    const ParspanChange *change = &scenario->changes[__builtin_ctz(mask)];
    bool is_swap = change->kind == PARSPAN_CHANGE_SWAP;
    if (change->kind == PARSPAN_CHANGE_SPEEDUP || is_swap)
      effect.speedup *= change->factor;
    else if (change->kind == PARSPAN_CHANGE_PARALLELIZE)
      effect.width *= change->factor;
    else if (change->kind == PARSPAN_CHANGE_COARSEN)
      effect.coarsening *= change->factor;
    else if (change->kind == PARSPAN_CHANGE_TRAFFIC)
      effect.less_traffic *= change->factor;
    effect.is_dynamic |= change->kind == PARSPAN_CHANGE_SCHEDULE;
    effect.is_unshared |= change->kind == PARSPAN_CHANGE_UNSHARE;
    effect.keeps_memory |= change->kind == PARSPAN_CHANGE_KEEP;
    if (is_swap && change->width < 1)
      effect.stretch = (1 + effect.stretch) / change->width - 1;
    else if (is_swap)
      effect.width *= change->width;
  }
  effect.width = MAX(effect.width, 1);
  return effect;
}

static void add_bit(uint32_t *masks, const bool *covers, uint32_t count, uint32_t bit) {
  for (uint32_t i = 0; i < count; i++)
    masks[i] |= covers[i] ? bit : 0;
}

static void add_descendants(ParspanScenario *scenario, const bool *covers, uint32_t bit) {
  const ParspanSkeleton *skeleton = scenario->run->skeleton;
  add_bit(scenario->site_masks, covers, skeleton->graph->n_sites, bit);
  if (!scenario->head_masks)
    scenario->head_masks = parspan_large_new0(skeleton->heads.count, sizeof(uint32_t));
  for (uint32_t i = 1; i < skeleton->heads.count; i++)
    scenario->head_masks[i] |= covers[parspan_head_node(skeleton, i)->site]
                                   ? bit
                                   : scenario->head_masks[skeleton->heads.at[i].parent] & bit;
}

/* These changes are to whole sites, and so to each that ever lies below the target. */
static void add_sites_below(ParspanScenario *scenario, uint32_t bit) {
  const ParspanSkeleton *skeleton = scenario->run->skeleton;
  for (uint32_t i = 1; i < skeleton->heads.count; i++)
    scenario->site_masks[parspan_head_node(skeleton, i)->site] |= scenario->head_masks[i] & bit;
}

static void add_change(ParspanScenario *scenario, const ParspanChange *change) {
  const ParspanRun *run = scenario->run;
  const ParspanTarget *target = change->target;
  uint32_t bit = 1U << scenario->n_changes;
  scenario->targets[scenario->n_changes] = g_intern_string(target->text);
  scenario->changes[scenario->n_changes++] = (ParspanChange){
      .kind = change->kind, .target = NULL, .factor = change->factor, .width = change->width};
  scenario->has_regions |= target->kind == PARSPAN_TARGET_REGION;
  if (target->kind == PARSPAN_TARGET_REGION)
    add_bit(scenario->context_masks, target->covers, run->graph->contexts.count, bit);
  else if (target->kind != PARSPAN_TARGET_SITE)
    add_bit(scenario->stack_masks, target->covers, run->origins->n_stacks, bit);
  else if (target->is_own)
    add_bit(scenario->site_masks, target->covers, run->graph->n_sites, bit);
  else
    add_descendants(scenario, target->covers, bit);
  if (change->kind > PARSPAN_CHANGE_SWAP && target->kind == PARSPAN_TARGET_SITE && !target->is_own)
    add_sites_below(scenario, bit);
  for (uint32_t i = 0;
       change->kind == PARSPAN_CHANGE_UNSHARE && target->locks && i < run->graph->n_sites; i++)
    scenario->is_lifted[i] |= target->locks[i];
}

ParspanEffect parspan_scenario_effect_on(const ParspanScenario *scenario, uint32_t site,
                                         uint32_t stack) {
  return parspan_scenario_effect(scenario,
                                 scenario->site_masks[site] | scenario->stack_masks[stack]);
}

/* Threads map and unmap memory one at a time, whatever code calls for it. */
ParspanEffect parspan_scenario_effect_of_stack(const ParspanScenario *scenario, uint32_t stack) {
  ParspanEffect effect = parspan_scenario_effect(scenario, scenario->stack_masks[stack]);
  effect.width = scenario->run->origins->by_stack[stack].maps ? 1 : effect.width;
  return effect;
}

/* Serial code has the runtime's start and end, which no grain changes. Its short strands lie
 * between spawns or regions. */
static bool recurs(const ParspanRun *run, uint32_t mix) {
  uint32_t site = run->mixes->mixes.at[mix].site;
  uint32_t below_ns;
  return run->sites->at[site].kind != PARSPAN_SITE_SERIAL ||
         mix == parspan_mixes_find_shortest(run->mixes, site, &below_ns);
}

double parspan_scenario_kept(const ParspanScenario *scenario, uint32_t mix,
                             const ParspanIngredient *part) {
  const ParspanRun *run = scenario->run;
  uint32_t stack = part->stack;
  uint32_t site = run->mixes->mixes.at[mix].site;
  const ParspanOrigin *origin = &run->origins->by_stack[stack];
  ParspanStallKind kind = run->origins->stalls.at[origin->stall].kind;
  if (origin->is_waiting)
    return 0;
  if (kind && kind < PARSPAN_STALL_SPIN && parspan_ingredient_is_alone(run, site, part))
    return 1;
  if (kind && kind != PARSPAN_STALL_PAGES)
    return 1 - origin->stalled;
  if (!scenario->n_changes)
    return 1;
  ParspanEffect effect = parspan_scenario_effect_on(scenario, site, stack);
  if (kind)
    return effect.keeps_memory ? 1 - parspan_part_churn(run->part) : 1;
  return origin->is_in_runtime && recurs(run, mix) ? 1 / effect.coarsening : 1;
}

/* A line that one place no longer shares is gone from the others too. */
static void find_cured(ParspanScenario *scenario) {
  const ParspanRun *run = scenario->run;
  for (const ParspanMix *mix = run->mixes->mixes.at;
       mix < run->mixes->mixes.at + run->mixes->mixes.count; mix++)
    for (uint32_t i = mix->first_ingredient; i < mix->first_ingredient + mix->n_ingredients; i++) {
      uint32_t stack = run->mixes->ingredients.at[i].stack;
      scenario->is_cured[run->origins->by_stack[stack].stall] |=
          parspan_scenario_effect_on(scenario, mix->site, stack).is_unshared;
    }
}

/* A site's time at its recorded traffic's pace shrinks with that traffic, and so does unmapping
 * that no sample shows. */
static void lighten_sites(ParspanScenario *scenario) {
  const ParspanRun *run = scenario->run;
  for (uint32_t site = 0; site < run->graph->n_sites; site++) {
    ParspanEffect effect = parspan_scenario_effect(scenario, scenario->site_masks[site]);
    if (effect.less_traffic == 1 && !effect.keeps_memory)
      continue;
    if (!scenario->inflation) {
      scenario->inflation = g_new(double, run->graph->n_sites);
      for (uint32_t i = 0; i < run->graph->n_sites; i++)
        scenario->inflation[i] = 1;
    }
    scenario->inflation[site] *=
        (1 - parspan_traffic_share(run->traffic, site) * (1 - 1 / effect.less_traffic)) *
        (effect.keeps_memory ? 1 - run->makeups[site].unmapping * parspan_part_churn(run->part)
                             : 1);
  }
}

/* Waiting that only samples show is taken out here, as it is no work. */
static ParspanMixEffect mix_effect(const ParspanScenario *scenario, uint32_t index) {
  const ParspanRun *run = scenario->run;
  const ParspanMix *mix = &run->mixes->mixes.at[index];
  ParspanMixEffect sum = {.work = 1, .serial = 1};
  double locked = 0;
  double hidden = 0;
  for (uint32_t i = 0; i < mix->n_ingredients; i++) {
    const ParspanIngredient *part = &run->mixes->ingredients.at[mix->first_ingredient + i];
    ParspanEffect effect = parspan_scenario_effect_of_stack(scenario, part->stack);
    bool is_waiting = run->origins->by_stack[part->stack].is_waiting;
    double work = parspan_scenario_kept(scenario, index, part) * part->share / effect.speedup;
    hidden += run->origins->by_stack[part->stack].lock ? part->share : 0;
    sum.is_contended |= is_waiting;
    sum.work += work - part->share;
    sum.serial += (effect.width > 1 ? 0 : work) - part->share;
    sum.spread += effect.width > 1 ? work / effect.width : 0;
    sum.dynamic += effect.is_dynamic ? part->share : 0;
    sum.stretch += work / effect.width * effect.stretch;
    sum.held += part->is_locked ? work : 0;
    locked += part->is_locked ? part->share : 0;
  }
  /* Without the kernel's samples, hardly any fall in the wait itself. */
  sum.is_contended |= hidden > sum.work / 4 && hidden > 0 && !run->part->samples->sees_kernel &&
                      run->graph->totals.threads > 1 &&
                      run->sites->at[mix->site].kind != PARSPAN_SITE_SERIAL;
  sum.work = MAX(sum.work, 0);
  sum.serial = CLAMP(sum.serial, 0, sum.work);
  sum.is_unusual = sum.dynamic > 0 || sum.stretch > 0;
  sum.held = locked > 0 ? sum.held / locked : 1;
  return sum;
}

static void price_starts(ParspanScenario *scenario) {
  const ParspanTotals *totals = &scenario->run->graph->totals;
  double starts = (double)MAX(totals->tasks + totals->pieces + totals->arrivals, 1);

  scenario->overhead_ns = (double)totals->overhead_ns;
  if (parspan_run_is_crowded(scenario->run))
    scenario->overhead_ns = MIN(scenario->overhead_ns, UNCROWDED_START_NS * starts);
  scenario->task_ns = scenario->overhead_ns / starts;
  double saved_ns = 0;
  for (uint32_t i = 0; scenario->n_changes && i < scenario->run->graph->n_sites; i++)
    saved_ns += (double)scenario->run->graph->facts[i].usage.overhead_ns *
                (1 - 1 / parspan_scenario_effect(scenario, scenario->site_masks[i]).coarsening);
  scenario->overhead_ns *= 1 - MIN(saved_ns / (double)MAX(totals->overhead_ns, 1), 1);
}

ParspanScenario *parspan_scenario_new(const ParspanRun *run, const GArray *changes,
                                      const double *inflation) {
  ParspanScenario *scenario = g_new(ParspanScenario, 1);
  *scenario =
      (ParspanScenario){.run = run,
                        .inflation = g_memdup2(inflation, run->graph->n_sites * sizeof *inflation),
                        .is_lifted = g_new0(bool, run->graph->n_sites),
                        .is_cured = g_new0(bool, run->origins->stalls.count),
                        .context_masks = g_new0(uint32_t, run->graph->contexts.count),
                        .site_masks = g_new0(uint32_t, run->graph->n_sites),
                        .stack_masks = g_new0(uint32_t, run->origins->n_stacks),
                        .mix_effects = g_new(ParspanMixEffect, run->mixes->mixes.count)};
  g_assert(!changes || changes->len <= PARSPAN_MAX_CHANGES);
  for (guint i = 0; changes && i < changes->len; i++)
    add_change(scenario, &g_array_index(changes, ParspanChange, i));
  price_starts(scenario);
  if (scenario->n_changes) {
    find_cured(scenario);
    lighten_sites(scenario);
  }
  for (uint32_t i = 0; i < run->mixes->mixes.count; i++)
    scenario->mix_effects[i] = mix_effect(scenario, i);
  return scenario;
}

/* The runtime's overhead grows with what it starts. */
ParspanScenario *parspan_scenario_new_grown(const ParspanRun *run,
                                            const ParspanSiteGrowth *growths) {
  const ParspanGraph *graph = run->graph;
  ParspanScenario *scenario = parspan_scenario_new(run, NULL, NULL);
  scenario->growths = g_memdup2(growths, graph->n_sites * sizeof *growths);
  double recorded_ns = 1;
  double grown_ns = 1;
  for (uint32_t i = 0; i < graph->n_sites; i++) {
    double ns = (double)graph->facts[i].usage.overhead_ns;
    recorded_ns += ns;
    grown_ns += ns * (graph->facts[i].pieces ? growths[i].pieces : growths[i].starts);
  }
  scenario->overhead_ns *= grown_ns / recorded_ns;
  return scenario;
}

void parspan_scenario_free(ParspanScenario *scenario) {
  g_free(scenario->growths);
  g_free(scenario->inflation);
  g_free(scenario->is_lifted);
  g_free(scenario->is_cured);
  g_free(scenario->context_masks);
  g_free(scenario->site_masks);
  g_free(scenario->head_masks);
  g_free(scenario->stack_masks);
  g_free(scenario->mix_effects);
  g_free(scenario);
}
