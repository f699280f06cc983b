/* What each site spent on contended lines, in spin loops and in the kernel, and a row for each. */
#include "whatif/outcome.h"

/* Fewer samples may have fallen in a wait of no account. */
#define LEAST_SAMPLES 3U

typedef struct {
  ParspanRow row; /* first, so that the list frees it all */
  ParspanSite site;
} StallRow;

typedef struct {
  double ns;
  uint64_t samples;
  uint32_t place; /* with the most of it */
  double place_weight;
} Sum;

typedef struct {
  ParspanOutcome *outcome;
  Sum *sums;          /* by stall */
  GHashTable *places; /* each one's weight, by stall and spot */
} Gathering;

ParspanSite parspan_site_at(const ParspanSpot *spot, ParspanSiteKind kind) {
  return (ParspanSite){
      .kind = kind,
      .name = {.file = (char *)spot->file, .line = spot->line, .function = (char *)spot->function},
      .module = spot->module};
}

/* Memory is often freed by a helper in a header, whose line does not say which buffer it was. */
static uint32_t place_of(const ParspanOrigins *origins, uint32_t stack) {
  const ParspanOrigin *origin = &origins->by_stack[stack];
  uint32_t line = origins->stalls.at[origin->stall].kind == PARSPAN_STALL_PAGES
                      ? parspan_origins_own_level(origins, stack).line
                      : 0;
  return line ?: parspan_origin_place(origin);
}

static void add_to_sum(const Gathering *gathering, const ParspanOrigin *origin,
                       const ParspanIngredient *part, double ns) {
  Sum *sum = &gathering->sums[origin->stall];
  uint32_t place = place_of(gathering->outcome->run->origins, part->stack);
  void *key = GSIZE_TO_POINTER((uint64_t)origin->stall << 32 | place);
  gsize weight = GPOINTER_TO_SIZE(g_hash_table_lookup(gathering->places, key)) + parspan_whole(ns) +
                 part->hits;
  g_hash_table_insert(gathering->places, key, GSIZE_TO_POINTER(weight));
  sum->ns += ns;
  sum->samples += part->hits;
  if ((double)weight > sum->place_weight) {
    sum->place = place;
    sum->place_weight = (double)weight;
  }
}

static void add_to_site(ParspanOutcome *outcome, uint32_t site, const ParspanStall *stall,
                        double ns) {
  GArray *all = outcome->site_stalls;
  ParspanSiteStall *last = all->len ? &g_array_index(all, ParspanSiteStall, all->len - 1) : NULL;
  outcome->all_rows[site].stalled_ns += parspan_whole(ns);
  if (last && last->site == site && last->stall == stall)
    last->ns += ns;
  else
    g_array_append_vals(all, &(ParspanSiteStall){.site = site, .stall = stall, .ns = ns}, 1);
}

/* `ns` is the ingredient's whole time, before anything is taken out. */
static void add_ingredient(const Gathering *gathering, uint32_t mix, const ParspanIngredient *part,
                           double ns) {
  ParspanOutcome *outcome = gathering->outcome;
  uint32_t site = outcome->run->mixes->mixes.at[mix].site;
  const ParspanScenario *scenario = outcome->trial->scenario;
  const ParspanOrigin *origin = &outcome->run->origins->by_stack[part->stack];
  const ParspanStall *stall = &outcome->run->origins->stalls.at[origin->stall];
  ParspanRow *row = &outcome->all_rows[site];
  double kept_ns = ns * parspan_scenario_kept(scenario, mix, part);
  row->kernel_ns += origin->mode ? parspan_whole(kept_ns) : 0;
  if (stall->kind == PARSPAN_STALL_PAGES) {
    *(origin->mode == PARSPAN_MODE_FAULT ? &row->fault_ns : &row->map_ns) += parspan_whole(kept_ns);
    add_to_sum(gathering, origin, part,
               MAX(kept_ns - ns * (1 - parspan_part_churn(outcome->run->part)), 0));
    return;
  }
  if (!stall->kind || scenario->is_cured[origin->stall] ||
      (stall->kind != PARSPAN_STALL_SPIN && parspan_ingredient_is_alone(outcome->run, site, part)))
    return;
  add_to_sum(gathering, origin, part, ns - kept_ns);
  if (stall->kind == PARSPAN_STALL_SPIN)
    row->spin_ns += parspan_whole(ns);
  else
    add_to_site(outcome, site, stall, ns - kept_ns);
}

static void add_mix(const Gathering *gathering, uint32_t index) {
  const ParspanTrial *trial = gathering->outcome->trial;
  const ParspanScenario *scenario = trial->scenario;
  const ParspanMixes *mixes = scenario->run->mixes;
  const ParspanMix *mix = &mixes->mixes.at[index];
  double work = scenario->mix_effects[index].work;
  double whole_ns = work > 1e-3 ? (double)trial->mix_work_ns[index] / work : (double)mix->cost_ns;
  double unsampled = 1;
  for (uint32_t i = 0; i < mix->n_ingredients; i++) {
    const ParspanIngredient *part = &mixes->ingredients.at[mix->first_ingredient + i];
    double speedup = parspan_scenario_effect(scenario, scenario->stack_masks[part->stack]).speedup;
    add_ingredient(gathering, index, part, whole_ns * part->share / speedup);
    unsampled -= part->share;
  }
  /* Under the wall clock it may be sleep. */
  if (!scenario->run->part->samples->sees_kernel &&
      scenario->run->part->clock != PARSPAN_CLOCK_WALL)
    gathering->outcome->all_rows[mix->site].kernel_ns +=
        parspan_whole(whole_ns * MAX(unsampled, 0));
}

static int by_waiting(const void *a, const void *b) {
  return parspan_descending((*(ParspanRow *const *)a)->facts.wait_ns,
                            (*(ParspanRow *const *)b)->facts.wait_ns);
}

void parspan_outcome_add_stalls(ParspanOutcome *outcome) {
  const ParspanOrigins *origins = outcome->run->origins;
  g_autofree Sum *sums = g_new0(Sum, origins->stalls.count);
  g_autoptr(GHashTable) places = g_hash_table_new(parspan_pair_hash, NULL);
  outcome->stalls = g_ptr_array_new_with_free_func(g_free);
  outcome->site_stalls = g_array_new(FALSE, FALSE, sizeof(ParspanSiteStall));
  for (uint32_t i = 1; i < outcome->run->mixes->mixes.count; i++)
    add_mix(&(Gathering){.outcome = outcome, .sums = sums, .places = places}, i);
  for (uint32_t i = 1; i < origins->stalls.count; i++) {
    if (sums[i].samples < LEAST_SAMPLES ||
        (origins->stalls.at[i].kind == PARSPAN_STALL_PAGES && sums[i].ns < 1))
      continue;
    StallRow *own = g_new(StallRow, 1);
    own->site = parspan_site_at(&origins->spots.at[sums[i].place], PARSPAN_SITE_UNKNOWN);
    own->row = (ParspanRow){.site = &own->site,
                            .stall = &origins->stalls.at[i],
                            .facts.wait_ns = parspan_whole(sums[i].ns)};
    g_ptr_array_add(outcome->stalls, own);
  }
  g_ptr_array_sort(outcome->stalls, by_waiting);
}
