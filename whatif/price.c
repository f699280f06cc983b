/* What strands cost under a scenario: one at a time, or in blocks for the evaluator. */
#include "whatif/scenario.h"

#include "profile/progress.h"

/* Ten days: no sum over a graph's strands can overflow by much less. */
#define DEAREST_STRAND_NS 1e15
#define DEAREST_POOL_NS 1e18
#define N_RATES 256U
#define STRANDS_BETWEEN_REPORTS (256 * PARSPAN_BLOCK)

static uint32_t mask_of(const ParspanScenario *scenario, uint32_t strand) {
  const ParspanGraph *graph = scenario->run->graph;
  uint32_t head = parspan_head_of(scenario->run->skeleton, graph->strands.at[strand].node);
  return scenario->context_masks[parspan_graph_context_of(graph, strand)] |
         scenario->site_masks[parspan_graph_site_of(graph, strand)] |
         (scenario->head_masks ? scenario->head_masks[head] : 0);
}

/* Shares of a strand's cost. Its mix may divide a part of it, and its width then divides all. */
typedef struct {
  double work;
  double serial; /* what the mix leaves whole */
  double span;   /* after both divisions, if tasks were free */
  double piece;  /* the inverse of the width */
} Shares;

static inline Shares shares_of(const ParspanMixEffect *mix, double scale, double width) {
  return (Shares){.work = scale * mix->work,
                  .serial = scale * mix->serial,
                  .span = scale * MIN(mix->serial + mix->spread, mix->work) / width,
                  .piece = 1 / width};
}

/* No piece, of either division, is shorter than the task that would run it. */
static inline double span_of(const Shares *shares, double cost_ns, double task_ns) {
  double work_ns = cost_ns * shares->work;
  double least_ns =
      MAX(MIN(work_ns, cost_ns * shares->serial + task_ns) * shares->piece, MIN(work_ns, task_ns));
  return MAX(cost_ns * shares->span, least_ns);
}

/* Returns how many more parts a dynamic schedule gives the strand. */
static double unbind(const ParspanGraph *graph, uint32_t strand, ParspanCost *cost) {
  const ParspanBinding *binding = parspan_graph_binding_of(graph, graph->strands.at[strand].node);
  cost->is_unbound = binding;
  cost->is_assumed = binding && !binding->parts;
  return cost->is_assumed ? PARSPAN_ASSUMED_CHUNKS : 1;
}

static inline double scale_of(const ParspanScenario *scenario, uint32_t site,
                              const ParspanEffect *effect) {
  return (scenario->inflation ? scenario->inflation[site] : 1) / effect->speedup;
}

/* A grown strand stands for more parts if the work outgrows the chain. Otherwise, what the chain
 * gains on the work is span without work. */
static void grow(const ParspanSiteGrowth *growth, double task_ns, ParspanCost *cost) {
  double whole_ns = cost->span_ns * growth->work;
  double span_ns = MAX(cost->span_ns * growth->chain, MIN(whole_ns, task_ns));
  cost->work_ns = MIN(cost->work_ns * growth->work, DEAREST_POOL_NS);
  cost->span_ns = MIN(span_ns, cost->work_ns);
  cost->lead_in_ns = span_ns - cost->span_ns;
  cost->serial_ns = span_ns < whole_ns ? 0 : cost->serial_ns * growth->work;
  cost->held *= growth->held;
  cost->blocked_span_ns = MIN(cost->blocked_span_ns * growth->blocked, DEAREST_STRAND_NS);
  cost->blocked_ns =
      MIN(cost->blocked_ns * MAX(growth->blocked, growth->starts), DEAREST_STRAND_NS);
}

static inline ParspanCost price(const ParspanScenario *scenario, uint32_t strand,
                                const ParspanMixEffect *mix, const ParspanNote *note) {
  const ParspanGraph *graph = scenario->run->graph;
  uint32_t mask = mask_of(scenario, strand);
  ParspanEffect effect =
      mask ? parspan_scenario_effect(scenario, mask) : (ParspanEffect){.speedup = 1, .width = 1};
  double scale = scale_of(scenario, parspan_graph_site_of(graph, strand), &effect);
  double whole_ns = graph->strands.at[strand].cost_ns * scale;
  double parts = note ? note->parts : 1;
  ParspanCost cost = {.work_ns = MIN(whole_ns * mix->work, DEAREST_STRAND_NS),
                      .held = scale * mix->held};
  if (G_UNLIKELY(effect.is_dynamic || mix->dynamic > 0.5))
    effect.width *= unbind(graph, strand, &cost);
  Shares shares = shares_of(mix, 1, effect.width);
  cost.span_ns = MIN(span_of(&shares, whole_ns / parts, scenario->task_ns), cost.work_ns);
  cost.serial_ns = parts * effect.width > 1 ? 0 : MIN(whole_ns * mix->serial, cost.work_ns);
  cost.lead_in_ns = cost.span_ns * effect.stretch + whole_ns / parts * mix->stretch;
  cost.is_unbound |= effect.width > 1 || mix->spread > 0;
  if (G_UNLIKELY(note && note->is_pool))
    cost =
        (ParspanCost){.work_ns = MIN((double)note->pooled_ns * scale * mix->work, DEAREST_POOL_NS),
                      .held = cost.held};
  if (note && !mix->is_contended && scenario->run->part->clock != PARSPAN_CLOCK_WALL &&
      !parspan_scenario_wakes(scenario, parspan_graph_site_of(graph, strand))) {
    cost.blocked_ns = MIN((double)note->blocked_ns / effect.speedup, DEAREST_STRAND_NS);
    cost.blocked_span_ns = note->is_pool ? 0 : cost.blocked_ns / parts / effect.width;
  }
  if (G_UNLIKELY(scenario->growths))
    grow(&scenario->growths[parspan_graph_site_of(graph, strand)], scenario->task_ns, &cost);
  return cost;
}

static ParspanCost price_alone(const ParspanScenario *scenario, uint32_t strand,
                               const ParspanNote *note) {
  uint32_t mix = parspan_mixes_find(scenario->run->mixes, scenario->run->graph, strand);
  return price(scenario, strand, &scenario->mix_effects[mix], note);
}

/* A lead-in changes as the longest strand of the code that it repeats does, or as its pool does.
 */
static void add_lead_in(const ParspanScenario *scenario, const ParspanNote *note,
                        ParspanCost *cost) {
  if (!note || !(note->lead_in_ns | note->lead_in_blocked_ns))
    return;
  uint32_t source_ns = scenario->run->graph->strands.at[note->lead_in_of].cost_ns;
  ParspanCost source =
      price_alone(scenario, note->lead_in_of,
                  &(ParspanNote){.parts = 1, .blocked_ns = note->lead_in_blocked_ns});
  cost->lead_in_ns +=
      (double)note->lead_in_ns * (source_ns ? (source.span_ns + source.lead_in_ns) / source_ns : 1);
  cost->blocked_span_ns += source.blocked_span_ns;
}

ParspanCost parspan_scenario_cost(const ParspanScenario *scenario, uint32_t strand) {
  const ParspanNote *note = parspan_graph_note_of(scenario->run->graph, strand);
  ParspanCost cost = price_alone(scenario, strand, note);
  add_lead_in(scenario, note, &cost);
  return cost;
}

static inline uint64_t round_down(double ns) {
  return (uint64_t)(int64_t)(ns + 1e-6);
}

static inline uint64_t round_down_capped(double ns) {
  return round_down(MIN(ns, DEAREST_STRAND_NS));
}

__attribute__((noinline)) static void price_in_full(const ParspanSweep *sweep, uint32_t strand,
                                                    const ParspanNote *note, uint64_t *work_ns,
                                                    uint64_t *span_ns) {
  const ParspanScenario *scenario = sweep->scenario;
  uint32_t mix = parspan_mixes_find(scenario->run->mixes, scenario->run->graph, strand);
  ParspanCost cost = price(scenario, strand, &scenario->mix_effects[mix], note);
  add_lead_in(scenario, note, &cost);
  *work_ns = round_down(cost.work_ns);
  *span_ns = round_down_capped(cost.span_ns + cost.lead_in_ns) +
             (sweep->add_blocking ? round_down_capped(cost.blocked_span_ns) : 0);
  if (sweep->mix_work_ns)
    sweep->mix_work_ns[mix] += *work_ns;
}

/* What all of a site's short strands without a note have in common, under one mask. With it, a
 * changed strand takes no longer to price than an unchanged one. */
typedef struct {
  uint32_t site;
  uint32_t mask;     /* from the strand's regions and the sites above it */
  uint32_t below_ns; /* it holds for strands shorter than this, */
  uint32_t whole_ns; /* and those shorter than this are not divided */
  Shares shares;
  uint64_t *sum_ns;
  uint64_t unwanted_ns; /* for `sum_ns` to point at, where the sweep takes no sums */
} Rate;

__attribute__((noinline)) static void find_rate(const ParspanSweep *sweep, uint32_t site,
                                                uint32_t mask, Rate *rate) {
  const ParspanScenario *scenario = sweep->scenario;
  uint32_t below_ns;
  uint32_t index = parspan_mixes_find_shortest(scenario->run->mixes, site, &below_ns);
  const ParspanMixEffect *mix = &scenario->mix_effects[index];
  ParspanEffect effect = parspan_scenario_effect(scenario, mask | scenario->site_masks[site]);
  Shares shares = shares_of(mix, scale_of(scenario, site, &effect), effect.width);
  bool is_usual = !scenario->growths && !effect.is_dynamic && effect.stretch <= 0 &&
                  !mix->is_unusual && below_ns * shares.work < DEAREST_STRAND_NS;
  bool divides =
      (effect.width > 1 || mix->spread > 0) && below_ns * shares.work > scenario->task_ns;
  *rate = (Rate){.site = site,
                 .mask = mask,
                 .below_ns = is_usual ? below_ns : 0,
                 .whole_ns = divides ? (uint32_t)(scenario->task_ns / shares.work) : below_ns,
                 .shares = shares,
                 .sum_ns = sweep->mix_work_ns ? &sweep->mix_work_ns[index] : &rate->unwanted_ns};
}

/* For strands without a note. Copies of what it reads stay in registers, and the compiler drops all
 * that concerns a kind of mask that it is told there is none of. */
__attribute__((always_inline)) static inline void price_run(const ParspanSweep *sweep, Rate *rates,
                                                            uint32_t first, uint32_t count,
                                                            uint64_t *restrict work_ns,
                                                            uint64_t *restrict span_ns,
                                                            bool has_regions, bool has_heads) {
  const ParspanScenario scenario = *sweep->scenario;
  const ParspanSkeleton skeleton = *scenario.run->skeleton;
  const ParspanGraph graph = {.strands = skeleton.graph->strands,
                              .nodes = skeleton.graph->nodes,
                              .strand_contexts = skeleton.graph->strand_contexts};
  const ParspanStrand *strand = &graph.strands.at[first];
  for (uint32_t i = 0; i < count; i++, strand++) {
    parspan_graph_look_ahead(&graph, strand);
    if (has_heads)
      __builtin_prefetch(&skeleton.head_of[strand->node] + PARSPAN_NODES_AHEAD);
    uint32_t site = graph.nodes.at[strand->node].site;
    uint32_t mask =
        (has_regions ? scenario.context_masks[parspan_graph_context_of(&graph, first + i)] : 0) |
        (has_heads ? scenario.head_masks[parspan_head_of(&skeleton, strand->node)] : 0);
    Rate *rate = &rates[site % N_RATES];
    if (G_UNLIKELY(rate->site != site || ((has_regions || has_heads) && rate->mask != mask)))
      find_rate(sweep, site, mask, rate);
    if (G_UNLIKELY(strand->cost_ns >= rate->below_ns)) {
      price_in_full(sweep, first + i, NULL, &work_ns[i], &span_ns[i]);
      continue;
    }
    double cost_ns = strand->cost_ns;
    uint64_t ns = round_down(cost_ns * rate->shares.work);
    span_ns[i] = strand->cost_ns < rate->whole_ns
                     ? ns
                     : round_down(span_of(&rate->shares, cost_ns, scenario.task_ns));
    *rate->sum_ns += work_ns[i] = ns;
  }
}

static void sum_by_context(const ParspanGraph *graph, uint64_t *restrict sums_ns, uint32_t first,
                           uint32_t count, const uint64_t *work_ns) {
  for (uint32_t i = 0; i < count && first + i < graph->strand_contexts.count; i++)
    sums_ns[graph->strand_contexts.at[first + i]] += work_ns[i];
  sums_ns[0] = 0;
}

void parspan_scenario_costs(const ParspanGraph *graph, void *data, uint32_t first, uint32_t count,
                            uint64_t *restrict work_ns, uint64_t *restrict span_ns) {
  ParspanSweep *all = data;
  const ParspanSweep *sweep =
      first < all->n_summed
          ? &(ParspanSweep){.scenario = all->scenario, .add_blocking = all->add_blocking}
          : all;
  if (first >= all->n_summed &&
      ((first + count) % STRANDS_BETWEEN_REPORTS == 0 || first + count == graph->strands.count))
    parspan_progress_report("Evaluating", (double)(first + count) / graph->strands.count);
  all->n_summed = MAX(all->n_summed, first + count);
  uint32_t next_note = PARSPAN_VECTOR_SEEK(graph->notes, first);
  const ParspanScenario *scenario = sweep->scenario;
  Rate rates[N_RATES]; /* a cache, by site */
  for (uint32_t i = 0; i < N_RATES; i++)
    rates[i].site = UINT32_MAX;
  for (uint32_t i = 0, run; i < count; i += MAX(run, 1)) {
    const ParspanNote *note = next_note < graph->notes.count ? &graph->notes.at[next_note] : NULL;
    run = MIN(count - i, note ? note->strand - (first + i) : UINT32_MAX);
    next_note += !run;
    if (!run)
      price_in_full(sweep, first + i, note, &work_ns[i], &span_ns[i]);
    else if (scenario->has_regions)
      price_run(sweep, rates, first + i, run, work_ns + i, span_ns + i, true, scenario->head_masks);
    else if (scenario->head_masks)
      price_run(sweep, rates, first + i, run, work_ns + i, span_ns + i, false, true);
    else
      price_run(sweep, rates, first + i, run, work_ns + i, span_ns + i, false, false);
  }
  if (sweep->context_work_ns)
    sum_by_context(graph, sweep->context_work_ns, first, count, work_ns);
}
