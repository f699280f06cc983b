#include "whatif/scenario.h"

/* Ten days: no sum over a graph's strands can overflow by much less. */
#define DEAREST_STRAND_NS 1e15
#define DEAREST_POOL_NS 1e18

static void clear_change(void *change) {
  parspan_target_free(((ParspanChange *)change)->target);
}

GArray *parspan_changes_new(void) {
  GArray *changes = g_array_new(FALSE, FALSE, sizeof(ParspanChange));
  g_array_set_clear_func(changes, clear_change);
  return changes;
}

const char *parspan_change_kind_name(ParspanChangeKind kind) {
  static const char *const names[] = {"parallelize", "speedup", "schedule", "swap"};
  return names[kind];
}

/* Changes that overlap multiply. Nothing can be made less parallel than serial, so a swap for
 * code that is less parallel lengthens the strands' spans, but not their work. */
ParspanEffect parspan_scenario_effect(const ParspanScenario *scenario, uint32_t mask) {
  ParspanEffect effect = {1, 1};
  for (; mask; mask &= mask - 1) {
    const ParspanChange *change = &scenario->changes[__builtin_ctz(mask)];
    bool is_swap = change->kind == PARSPAN_CHANGE_SWAP;
    if (change->kind == PARSPAN_CHANGE_SPEEDUP || is_swap)
      effect.speedup *= change->factor;
    else if (change->kind == PARSPAN_CHANGE_PARALLELIZE)
      effect.width *= change->factor;
    else
      effect.is_dynamic = true;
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
  const ParspanGraph *graph = scenario->run->graph;
  if (!scenario->node_masks)
    scenario->node_masks = parspan_large_new0(graph->nodes.count, sizeof(uint32_t));
  for (uint32_t i = 1; i < graph->nodes.count; i++) {
    const ParspanNode *node = &graph->nodes.at[i];
    scenario->node_masks[i] |= covers[node->site] ? bit : scenario->node_masks[node->parent] & bit;
  }
}

static void add_change(ParspanScenario *scenario, const ParspanChange *change) {
  const ParspanRun *run = scenario->run;
  const ParspanTarget *target = change->target;
  uint32_t bit = 1U << scenario->n_changes;
  scenario->changes[scenario->n_changes++] =
      (ParspanChange){change->kind, NULL, change->factor, change->width};
  scenario->has_masks |=
      target->kind == PARSPAN_TARGET_REGION || target->kind == PARSPAN_TARGET_SITE;
  if (target->kind == PARSPAN_TARGET_REGION)
    add_bit(scenario->context_masks, target->covers, run->graph->contexts.count, bit);
  else if (target->kind != PARSPAN_TARGET_SITE)
    add_bit(scenario->stack_masks, target->covers, run->origins->n_stacks, bit);
  else if (target->is_own)
    add_bit(scenario->site_masks, target->covers, run->graph->n_sites, bit);
  else
    add_descendants(scenario, target->covers, bit);
}

/* Waiting for a lock that only samples show is taken out here, as it is no work. */
static ParspanMixEffect mix_effect(const ParspanScenario *scenario, const ParspanMix *mix) {
  const ParspanRun *run = scenario->run;
  ParspanMixEffect sum = {.work = 1, .serial = 1, .is_plain = true};
  double locked = 0;
  double hidden = 0;
  for (uint32_t i = 0; i < mix->n_ingredients; i++) {
    const ParspanIngredient *part = &run->mixes->ingredients.at[mix->first_ingredient + i];
    uint32_t mask = scenario->stack_masks[part->stack];
    ParspanEffect effect = parspan_scenario_effect(scenario, mask);
    bool is_waiting = run->origins->by_stack[part->stack].is_waiting;
    double work = is_waiting ? 0 : part->share / effect.speedup;
    hidden += run->origins->by_stack[part->stack].lock ? part->share : 0;
    sum.is_contended |= is_waiting;
    sum.is_plain &= !mask && !is_waiting;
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

ParspanScenario *parspan_scenario_new(const ParspanRun *run, const GArray *changes,
                                      const double *inflation) {
  ParspanScenario *scenario = g_new(ParspanScenario, 1);
  *scenario =
      (ParspanScenario){run,
                        .inflation = g_memdup2(inflation, run->graph->n_sites * sizeof *inflation),
                        .task_ns = parspan_run_task_cost_ns(run),
                        .context_masks = g_new0(uint32_t, run->graph->contexts.count),
                        .site_masks = g_new0(uint32_t, run->graph->n_sites),
                        .stack_masks = g_new0(uint32_t, run->origins->n_stacks),
                        .mix_effects = g_new(ParspanMixEffect, run->mixes->mixes.count)};
  g_assert(!changes || changes->len <= PARSPAN_MAX_CHANGES);
  for (guint i = 0; changes && i < changes->len; i++)
    add_change(scenario, &g_array_index(changes, ParspanChange, i));
  for (uint32_t i = 0; i < run->mixes->mixes.count; i++)
    scenario->mix_effects[i] = mix_effect(scenario, &run->mixes->mixes.at[i]);
  return scenario;
}

void parspan_scenario_free(ParspanScenario *scenario) {
  g_free(scenario->inflation);
  g_free(scenario->context_masks);
  g_free(scenario->site_masks);
  g_free(scenario->node_masks);
  g_free(scenario->stack_masks);
  g_free(scenario->mix_effects);
  g_free(scenario);
}

static inline uint32_t mask_of(const ParspanScenario *scenario, const ParspanGraph *graph,
                               uint32_t strand) {
  return scenario->context_masks[parspan_graph_context_of(graph, strand)] |
         scenario->site_masks[parspan_graph_site_of(graph, strand)] |
         (scenario->node_masks ? scenario->node_masks[graph->strands.at[strand].node] : 0);
}

/* No piece is shorter than the task that would run it. */
static inline double divide(const ParspanScenario *scenario, double whole_ns, double piece_ns) {
  return MAX(piece_ns, MIN(whole_ns, scenario->task_ns));
}

static inline double span_of(const ParspanScenario *scenario, double whole_ns,
                             const ParspanMixEffect *mix, double width) {
  double span_ns = whole_ns * mix->serial +
                   divide(scenario, whole_ns * (mix->work - mix->serial), whole_ns * mix->spread);
  return MIN(width > 1 ? divide(scenario, span_ns, span_ns / width) : span_ns,
             whole_ns * mix->work);
}

/* Returns how many more parts a dynamic schedule gives the strand. */
static double unbind(const ParspanGraph *graph, uint32_t strand, ParspanCost *cost) {
  const ParspanBinding *binding = parspan_graph_binding_of(graph, graph->strands.at[strand].node);
  cost->is_unbound = binding;
  cost->is_assumed = binding && !binding->parts;
  return cost->is_assumed ? PARSPAN_ASSUMED_CHUNKS : 1;
}

static inline ParspanCost price(const ParspanScenario *scenario, uint32_t strand, uint32_t mask,
                                const ParspanMixEffect *mix, const ParspanNote *note) {
  const ParspanGraph *graph = scenario->run->graph;
  ParspanEffect effect = mask ? parspan_scenario_effect(scenario, mask) : (ParspanEffect){1, 1};
  double scale =
      (scenario->inflation ? scenario->inflation[parspan_graph_site_of(graph, strand)] : 1) /
      effect.speedup;
  double whole_ns = graph->strands.at[strand].cost_ns * scale;
  double parts = note ? (double)note->parts : 1;
  ParspanCost cost = {.work_ns = MIN(whole_ns * mix->work, DEAREST_STRAND_NS),
                      .held = scale * mix->held};
  if (G_UNLIKELY(effect.is_dynamic || mix->dynamic > 0.5))
    effect.width *= unbind(graph, strand, &cost);
  cost.span_ns = MIN(span_of(scenario, whole_ns / parts, mix, effect.width), cost.work_ns);
  cost.serial_ns = parts * effect.width > 1 ? 0 : MIN(whole_ns * mix->serial, cost.work_ns);
  cost.echo_ns = cost.span_ns * effect.stretch + whole_ns / parts * mix->stretch;
  cost.is_unbound |= effect.width > 1 || mix->spread > 0;
  if (G_UNLIKELY(note && note->is_pool))
    cost = (ParspanCost){MIN((double)note->pooled_ns * scale * mix->work, DEAREST_POOL_NS),
                         .held = cost.held};
  if (note && !mix->is_contended && scenario->run->part->clock != PARSPAN_CLOCK_WALL &&
      !parspan_scenario_lifts(scenario, parspan_graph_site_of(graph, strand))) {
    cost.blocked_ns = MIN((double)note->blocked_ns / effect.speedup, DEAREST_STRAND_NS);
    cost.blocked_span_ns = note->is_pool ? 0 : cost.blocked_ns / parts / effect.width;
  }
  return cost;
}

static ParspanCost price_alone(const ParspanScenario *scenario, uint32_t strand,
                               const ParspanNote *note) {
  uint32_t mix = parspan_mixes_find(scenario->run->mixes, scenario->run->graph, strand);
  return price(scenario, strand, mask_of(scenario, scenario->run->graph, strand),
               &scenario->mix_effects[mix], note);
}

/* An echo changes as the longest strand of the code that it repeats does, or as its pool does. */
static void add_echo(const ParspanScenario *scenario, const ParspanNote *note, ParspanCost *cost) {
  if (!note || !(note->echo_ns | note->echo_blocked_ns))
    return;
  uint32_t source_ns = scenario->run->graph->strands.at[note->echo_of].cost_ns;
  ParspanCost source = price_alone(scenario, note->echo_of,
                                   &(ParspanNote){.parts = 1, .blocked_ns = note->echo_blocked_ns});
  cost->echo_ns +=
      (double)note->echo_ns * (source_ns ? (source.span_ns + source.echo_ns) / source_ns : 1);
  cost->blocked_span_ns += source.blocked_span_ns;
}

ParspanCost parspan_scenario_cost(const ParspanScenario *scenario, uint32_t strand) {
  const ParspanNote *note = parspan_graph_note_of(scenario->run->graph, strand);
  ParspanCost cost = price_alone(scenario, strand, note);
  add_echo(scenario, note, &cost);
  return cost;
}

static inline uint64_t whole(double ns) {
  return (uint64_t)(int64_t)(MIN(ns, DEAREST_STRAND_NS) + 1e-6);
}

__attribute__((noinline)) static void price_in_full(const ParspanSweep *sweep, uint32_t strand,
                                                    uint32_t mix, const ParspanNote *note,
                                                    uint64_t *work_ns, uint64_t *span_ns) {
  const ParspanScenario *scenario = sweep->scenario;
  ParspanCost cost = price(scenario, strand, mask_of(scenario, scenario->run->graph, strand),
                           &scenario->mix_effects[mix], note);
  add_echo(scenario, note, &cost);
  *work_ns = (uint64_t)(cost.work_ns + 1e-6);
  *span_ns =
      whole(cost.span_ns + cost.echo_ns) + (sweep->add_blocking ? whole(cost.blocked_span_ns) : 0);
}

/* For strands without a note. Copies of what it reads stay in registers, and where `has_masks` is
 * false, the compiler drops all that concerns them. */
__attribute__((always_inline)) static inline void
price_run(const ParspanGraph *shared_graph, const ParspanSweep *sweep, uint32_t first,
          uint32_t count, uint64_t *restrict work_ns, uint64_t *restrict span_ns, bool has_masks) {
  const ParspanScenario scenario = *sweep->scenario;
  const ParspanGraph graph = {.strands = shared_graph->strands,
                              .nodes = shared_graph->nodes,
                              .strand_contexts = shared_graph->strand_contexts};
  const ParspanMixes mixes = *scenario.run->mixes;
  uint64_t *mix_work_ns = sweep->mix_work_ns;
  uint32_t known_mask = 0;
  ParspanEffect known = {1, 1};
  bool is_unusual = false;
  for (uint32_t i = 0, strand = first; i < count; i++, strand++) {
    uint32_t mix = parspan_mixes_find(&mixes, &graph, strand);
    uint32_t mask = has_masks ? mask_of(&scenario, &graph, strand) : 0;
    const ParspanMixEffect *effect = &scenario.mix_effects[mix];
    if (G_UNLIKELY(mask != known_mask)) {
      known = parspan_scenario_effect(sweep->scenario, known_mask = mask);
      is_unusual = known.is_dynamic || known.stretch > 0;
    }
    if (!mask && effect->is_plain) {
      work_ns[i] = span_ns[i] = graph.strands.at[strand].cost_ns;
    } else if (G_UNLIKELY(is_unusual || effect->is_unusual)) {
      price_in_full(sweep, strand, mix, NULL, &work_ns[i], &span_ns[i]);
    } else {
      double whole_ns = graph.strands.at[strand].cost_ns / known.speedup;
      work_ns[i] = whole(whole_ns * effect->work);
      bool stays_whole =
          whole_ns * effect->work <= scenario.task_ns || (known.width <= 1 && effect->spread <= 0);
      span_ns[i] =
          stays_whole ? work_ns[i] : whole(span_of(&scenario, whole_ns, effect, known.width));
    }
    if (mix_work_ns)
      mix_work_ns[mix] += work_ns[i];
  }
}

static void sum_by_context(const ParspanGraph *graph, uint64_t *restrict sums_ns, uint32_t first,
                           uint32_t count, const uint64_t *work_ns) {
  uint32_t i = 0;
  for (; i < count && first + i < graph->strand_contexts.count; i++)
    sums_ns[graph->strand_contexts.at[first + i]] += work_ns[i];
  for (; i < count; i++)
    sums_ns[0] += work_ns[i];
}

void parspan_scenario_costs(const ParspanGraph *graph, void *data, uint32_t first, uint32_t count,
                            uint64_t *restrict work_ns, uint64_t *restrict span_ns) {
  ParspanSweep *sweep = data;
  const ParspanScenario *scenario = sweep->scenario;
  for (uint32_t i = 0, run; i < count; i += run) {
    const ParspanNote *note =
        sweep->next_note < graph->notes.count ? &graph->notes.at[sweep->next_note] : NULL;
    run = MIN(count - i, note ? note->strand - (first + i) : UINT32_MAX);
    if (!run || scenario->inflation) {
      sweep->next_note += !run;
      uint32_t mix = parspan_mixes_find(scenario->run->mixes, graph, first + i);
      price_in_full(sweep, first + i, mix, run ? NULL : note, &work_ns[i], &span_ns[i]);
      if (sweep->mix_work_ns)
        sweep->mix_work_ns[mix] += work_ns[i];
      run = 1;
    } else if (scenario->has_masks) {
      price_run(graph, sweep, first + i, run, work_ns + i, span_ns + i, true);
    } else {
      price_run(graph, sweep, first + i, run, work_ns + i, span_ns + i, false);
    }
  }
  if (sweep->context_work_ns)
    sum_by_context(graph, sweep->context_work_ns, first, count, work_ns);
}
