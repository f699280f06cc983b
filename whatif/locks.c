/* The locks' rows, with those that only samples show, and the least time that they allow. */
#include "whatif/outcome.h"

#include "format/names.h"

#define LEAST_SAMPLES 3
#define LEAST_SHARE 0.005

typedef struct {
  ParspanRow row; /* first, so that the list frees it all */
  ParspanSite site;
  uint64_t samples;
  uint64_t slept_ns; /* waking takes time too, so this is no proof that the lock was held */
} HiddenRow;

static HiddenRow *hidden_row(ParspanOutcome *outcome, GHashTable *rows,
                             const ParspanOrigin *origin) {
  uint32_t index = parspan_origin_place(origin);
  void *key = GSIZE_TO_POINTER((gsize)index * PARSPAN_N_HIDDEN + origin->lock);
  HiddenRow *hidden = g_hash_table_lookup(rows, key);
  if (!hidden) {
    hidden = g_new0(HiddenRow, 1);
    hidden->site = parspan_site_at(&outcome->run->origins->spots.at[index], PARSPAN_SITE_LOCK);
    hidden->row = (ParspanRow){.site = &hidden->site, .hidden = origin->lock};
    g_hash_table_insert(rows, key, hidden);
    g_ptr_array_add(outcome->hidden_locks, hidden);
  }
  return hidden;
}

/* By mix: the sleep that is waiting for such a lock. */
static uint64_t *sum_sleep(const ParspanOutcome *outcome) {
  const ParspanRun *run = outcome->run;
  uint64_t *slept_ns = g_new0(uint64_t, run->mixes->mixes.count);
  for (uint32_t i = 0;
       outcome->run->part->clock != PARSPAN_CLOCK_WALL && i < run->graph->notes.count; i++) {
    const ParspanNote *note = &run->graph->notes.at[i];
    uint32_t mix = parspan_mixes_find(run->mixes, run->graph, note->strand);
    slept_ns[mix] += outcome->trial->scenario->mix_effects[mix].is_contended ? note->blocked_ns : 0;
  }
  return slept_ns;
}

/* Serial code has nobody to contend with. A mix's sleep goes to the lock with most of its samples.
 */
static void gather_hidden(ParspanOutcome *outcome) {
  const ParspanRun *run = outcome->run;
  g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
  g_autofree uint64_t *slept_ns = sum_sleep(outcome);
  for (uint32_t m = 1; m < run->mixes->mixes.count; m++) {
    const ParspanMix *mix = &run->mixes->mixes.at[m];
    HiddenRow *busiest = NULL;
    uint32_t most_hits = 0;
    for (uint32_t i = 0; i < mix->n_ingredients; i++) {
      const ParspanIngredient *part = &run->mixes->ingredients.at[mix->first_ingredient + i];
      const ParspanOrigin *origin = &run->origins->by_stack[part->stack];
      if (!origin->lock ||
          parspan_scenario_effect_on(outcome->trial->scenario, mix->site, part->stack)
              .is_unshared ||
          (run->sites->at[mix->site].kind == PARSPAN_SITE_SERIAL && !origin->is_waiting))
        continue;
      HiddenRow *hidden = hidden_row(outcome, rows, origin);
      double share = parspan_scenario_weigh(outcome->trial->scenario, m, part).work_ns;
      hidden->samples += part->hits;
      hidden->row.facts.held_ns += (uint64_t)(share * (double)outcome->trial->mix_work_ns[m] + 0.5);
      hidden->row.facts.wait_ns +=
          origin->is_waiting ? (uint64_t)(part->share * (double)mix->cost_ns + 0.5) : 0;
      busiest = part->hits > most_hits ? hidden : busiest;
      most_hits = MAX(most_hits, part->hits);
    }
    if (busiest)
      busiest->slept_ns += slept_ns[m];
    outcome->totals.lock_wait_ns += slept_ns[m];
  }
}

/* Calls may take different locks of one kind, so only waiting shows that they share one. A lock is
 * held whenever anyone waits for it, and all but one thread can wait at once. */
static uint64_t sure_hold_ns(const ParspanOutcome *outcome, const ParspanRow *row) {
  if (row->hidden == PARSPAN_HIDDEN_RAND || row->hidden == PARSPAN_HIDDEN_STDOUT ||
      (row->hidden == PARSPAN_HIDDEN_LIBRARY && row->facts.wait_ns > row->facts.held_ns / 2))
    return row->facts.held_ns;
  return MIN(row->facts.wait_ns / MAX(outcome->totals.threads - 1, 1), outcome->work_ns);
}

/* Returns the time under the busiest kind. */
static uint64_t add_hidden(ParspanOutcome *outcome) {
  uint64_t held_ns[PARSPAN_N_HIDDEN] = {0};
  const ParspanRow *busiest[PARSPAN_N_HIDDEN] = {0};
  ParspanHiddenLock top = PARSPAN_HIDDEN_NONE;
  gather_hidden(outcome);
  for (guint i = 0; i < outcome->hidden_locks->len; i++) {
    HiddenRow *hidden = outcome->hidden_locks->pdata[i];
    ParspanRow *row = &hidden->row;
    outcome->totals.lock_wait_ns += row->facts.wait_ns;
    if (hidden->samples < LEAST_SAMPLES ||
        parspan_ratio(row->facts.held_ns + row->facts.wait_ns, outcome->work_ns) < LEAST_SHARE)
      continue;
    row->facts.held_ns = MAX(row->facts.held_ns, sure_hold_ns(outcome, row));
    g_ptr_array_add(outcome->locks, row);
    held_ns[row->hidden] += sure_hold_ns(outcome, row);
    row->facts.wait_ns += hidden->slept_ns;
    if (!busiest[row->hidden] || row->facts.held_ns > busiest[row->hidden]->facts.held_ns)
      busiest[row->hidden] = row;
    top = held_ns[row->hidden] > held_ns[top] ? row->hidden : top;
  }
  if (held_ns[top] > outcome->totals.top_lock_held_ns) {
    outcome->totals.top_lock_held_ns = held_ns[top];
    outcome->top_lock = busiest[top];
  }
  return held_ns[top];
}

static uint64_t scaled(uint64_t ns, double changed, double recorded) {
  return recorded > 0 ? parspan_whole((double)ns * changed / recorded) : ns;
}

/* Each site's holds change as those that the graph has of it do. */
static void apply_changes(ParspanOutcome *outcome) {
  const ParspanGraph *graph = outcome->run->graph;
  g_autofree double *recorded = g_new0(double, graph->n_sites + 1);
  g_autofree double *changed = g_new0(double, graph->n_sites + 1);
  for (uint32_t i = 0; i < graph->holds.count; i++) {
    const ParspanHold *hold = &graph->holds.at[i];
    recorded[hold->site] += (double)hold->held_ns;
    if (!parspan_scenario_lifts(outcome->trial->scenario, hold->site))
      changed[hold->site] += (double)hold->held_ns *
                             parspan_scenario_cost(outcome->trial->scenario, hold->strand).held;
  }
  ParspanTotals *totals = &outcome->totals;
  uint64_t before_ns = 0;
  uint64_t after_ns = 0;
  for (uint32_t i = 0; i < graph->n_sites; i++) {
    ParspanRow *row = &outcome->all_rows[i];
    if (row->site->kind == PARSPAN_SITE_NODE)
      continue;
    before_ns += row->facts.held_ns;
    row->facts.held_ns = scaled(row->facts.held_ns, changed[i], recorded[i]);
    after_ns += row->facts.held_ns;
  }
  totals->locked_ns = scaled(totals->locked_ns, (double)after_ns, (double)before_ns);
  totals->top_lock_held_ns = scaled(totals->top_lock_held_ns, changed[totals->top_lock_site],
                                    recorded[totals->top_lock_site]);
}

/* Serial code adds to the time under locks, unless something can run beside the main thread. */
static uint64_t serial_span_ns(const ParspanOutcome *outcome) {
  uint64_t serial_ns = 0;
  for (guint i = 0; i < outcome->rows->len; i++) {
    const ParspanRow *row = outcome->rows->pdata[i];
    if (row->before && row->before->kind != PARSPAN_SITE_PARALLEL &&
        row->before->kind != PARSPAN_SITE_TEAMS)
      return 0;
    serial_ns += row->site->kind == PARSPAN_SITE_SERIAL ? row->cost.critical_ns : 0;
  }
  return serial_ns;
}

/* A reduction's merge, or a critical section that does the same by hand: each thread of a team
 * takes the lock once, from its own code. A folded graph cannot show that. */
static void find_merges(ParspanOutcome *outcome) {
  const ParspanGraph *graph = outcome->run->graph;
  g_autofree uint64_t *counts = g_new0(uint64_t, graph->n_sites);
  for (const ParspanHold *hold = graph->holds.at;
       hold && hold < graph->holds.at + graph->holds.count; hold++) {
    ParspanRow *lock = &outcome->all_rows[hold->site];
    const ParspanRow *host = &outcome->all_rows[parspan_graph_site_of(graph, hold->strand)];
    uint32_t node = graph->strands.at[hold->strand].node;
    bool may_merge = lock->site->kind >= PARSPAN_SITE_CRITICAL &&
                     lock->site->kind <= PARSPAN_SITE_MUTEX &&
                     lock->facts.waits == host->cost.instances * MAX(host->facts.largest_team, 1);
    if (!may_merge || !parspan_graph_binding_of(graph, node) ||
        ++counts[hold->site] < lock->facts.waits)
      continue;
    while (node &&
           outcome->all_rows[graph->nodes.at[node].site].site->kind != PARSPAN_SITE_PARALLEL)
      node = graph->nodes.at[node].parent;
    const ParspanSiteFacts *team = &outcome->all_rows[graph->nodes.at[node].site].facts;
    bool grows = node && team->largest_team && team->team_choices != 1U << PARSPAN_TEAM_SERIAL;
    lock->merged_site = grows ? graph->nodes.at[node].site : 0;
  }
}

/* Its own instances make up a node's turns. A limiter's run through the nodes behind it too. */
static double turns_span_ns(const ParspanOutcome *outcome, uint32_t site) {
  const ParspanRow *own = &outcome->all_rows[site];
  if (!(own->facts.marks & 1U << PARSPAN_MARK_LIMITER))
    return (double)(own->cost.span_ns + own->facts.blocked_ns);
  double sum_ns = 0;
  for (uint32_t i = 0; i < outcome->run->sites->count; i++) {
    const ParspanRow *row = &outcome->all_rows[i];
    if (row->site->kind == PARSPAN_SITE_NODE)
      sum_ns += (double)(row->cost.span_ns + row->facts.blocked_ns);
  }
  return sum_ns;
}

/* A flow graph's node with a limit on its concurrency is a lock that so many can hold. */
static void add_node_limits(ParspanOutcome *outcome) {
  for (uint32_t i = 0; i < outcome->run->sites->count; i++) {
    ParspanRow *row = &outcome->all_rows[i];
    uint64_t *held_ns = &row->facts.held_ns;
    if (row->site->kind != PARSPAN_SITE_NODE || !*held_ns)
      continue;
    if (parspan_scenario_lifts(outcome->trial->scenario, i))
      *held_ns = 0;
    else if (outcome->base)
      *held_ns = scaled(*held_ns, turns_span_ns(outcome, i), turns_span_ns(outcome->base, i));
    /* The recorded turns include spinning, which is no work. */
    *held_ns = MIN(*held_ns, outcome->work_ns + outcome->totals.blocked_ns);
    outcome->locked_ns = MAX(outcome->locked_ns, *held_ns);
    outcome->locked_span_ns = MAX(outcome->locked_span_ns, *held_ns);
    if (*held_ns > outcome->totals.top_lock_held_ns) {
      outcome->totals.top_lock_held_ns = *held_ns;
      outcome->top_lock = row;
    }
  }
}

static int by_held_time(const void *a, const void *b) {
  return parspan_descending((*(ParspanRow *const *)a)->facts.held_ns,
                            (*(ParspanRow *const *)b)->facts.held_ns);
}

void parspan_outcome_add_locks(ParspanOutcome *outcome) {
  outcome->locks = g_ptr_array_new();
  outcome->hidden_locks = g_ptr_array_new_with_free_func(g_free);
  outcome->top_lock = &outcome->all_rows[outcome->totals.top_lock_site];
  if (outcome->base || outcome->trial->scenario->growths)
    apply_changes(outcome);
  find_merges(outcome);
  for (uint32_t i = 0; i < outcome->run->sites->count; i++) {
    ParspanRow *row = &outcome->all_rows[i];
    /* oneTBB takes a few locks of its own as it starts, before the shim has met it. MPI takes some
     * outside the calls that are wrapped. */
    bool is_runtimes =
        row->site->module && (parspan_library_classify(row->site->module) == PARSPAN_LIBRARY_TBB ||
                              parspan_library_is_mpi(row->site->module));
    if (row->facts.waits && row->site->kind != PARSPAN_SITE_WAIT &&
        row->site->kind != PARSPAN_SITE_MPI && !is_runtimes)
      g_ptr_array_add(outcome->locks, row);
  }
  uint64_t hidden_ns = add_hidden(outcome);
  outcome->locked_ns = MAX(outcome->totals.locked_ns, hidden_ns);
  outcome->locked_span_ns =
      MAX(outcome->totals.top_lock_held_ns,
          outcome->locked_ns + (outcome->locked_ns ? serial_span_ns(outcome) : 0));
  add_node_limits(outcome);
  g_ptr_array_sort(outcome->locks, by_held_time);
}
