/* The locks' rows, with those that only samples show, and the least time that they allow. */
#include "whatif/outcome.h"

#include "format/names.h"

#define LEAST_SAMPLES 3
#define LEAST_SHARE 0.005
/* Threads in a regular loop fall into step, and may then wait this many times too little. */
#define FEARED_WAITING 4

typedef struct {
  ParspanRow row; /* first, so that the list frees it all */
  ParspanSite site;
  uint64_t samples;
  uint64_t slept_ns;   /* waking takes time too, so this is no proof that the lock was held */
  uint64_t guarded_ns; /* of the row's held time, what is under a guard */
  double recorded_ns;  /* what that was before any change */
} HiddenRow;

static HiddenRow *hidden_row(ParspanOutcome *outcome, GHashTable *rows, uint32_t index,
                             ParspanHiddenLock lock) {
  void *key = GSIZE_TO_POINTER((gsize)index * PARSPAN_N_HIDDEN + lock);
  HiddenRow *hidden = g_hash_table_lookup(rows, key);
  if (!hidden) {
    hidden = g_new0(HiddenRow, 1);
    hidden->site = parspan_site_at(&outcome->run->origins->spots.at[index], PARSPAN_SITE_LOCK);
    hidden->row = (ParspanRow){.site = &hidden->site, .hidden = lock};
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

static void gather_guarded(ParspanOutcome *outcome, GHashTable *rows, uint32_t index) {
  const ParspanRun *run = outcome->run;
  const ParspanScenario *scenario = outcome->trial->scenario;
  const ParspanMix *mix = &run->mixes->mixes.at[index];
  for (uint32_t i = 0; i < mix->n_ingredients; i++) {
    const ParspanIngredient *part = &run->mixes->ingredients.at[mix->first_ingredient + i];
    const ParspanOrigin *origin = &run->origins->by_stack[part->stack];
    if (!origin->guard || origin->lock == PARSPAN_HIDDEN_SPIN ||
        parspan_scenario_effect_on(scenario, mix->site, part->stack).is_unshared)
      continue;
    HiddenRow *hidden = hidden_row(outcome, rows, origin->guard, PARSPAN_HIDDEN_SPIN);
    uint64_t ns = parspan_whole(parspan_scenario_weigh(scenario, index, part).work_ns *
                                (double)outcome->trial->mix_work_ns[index]);
    hidden->samples += part->hits;
    hidden->row.facts.held_ns += ns;
    hidden->guarded_ns += ns;
    hidden->recorded_ns += part->share * (double)mix->cost_ns;
  }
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
    if (run->sites->at[mix->site].kind != PARSPAN_SITE_SERIAL)
      gather_guarded(outcome, rows, m);
    for (uint32_t i = 0; i < mix->n_ingredients; i++) {
      const ParspanIngredient *part = &run->mixes->ingredients.at[mix->first_ingredient + i];
      const ParspanOrigin *origin = &run->origins->by_stack[part->stack];
      if (!origin->lock ||
          parspan_scenario_effect_on(outcome->trial->scenario, mix->site, part->stack)
              .is_unshared ||
          (run->sites->at[mix->site].kind == PARSPAN_SITE_SERIAL && !origin->is_waiting))
        continue;
      HiddenRow *hidden = hidden_row(outcome, rows, parspan_origin_place(origin), origin->lock);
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

/* What the threads would have waited if a line's guards all held one mutex. A thread finds it taken
 * as often as the others that run hold it, and waits for half a hold. */
static double wait_if_shared_ns(const ParspanOutcome *outcome, const HiddenRow *hidden) {
  const ParspanRun *run = outcome->run;
  double cost_ns[2] = {0};
  for (uint32_t i = 1; i < run->mixes->mixes.count; i++)
    cost_ns[run->sites->at[run->mixes->mixes.at[i].site].kind == PARSPAN_SITE_SERIAL] +=
        (double)run->mixes->mixes.at[i].cost_ns;
  double running = cost_ns[false] / MAX((double)run->graph->totals.elapsed_ns - cost_ns[true], 1);
  double share = hidden->recorded_ns / MAX(cost_ns[false] - (double)hidden->row.facts.wait_ns, 1);
  return hidden->recorded_ns * MIN(share, 1) * MAX(running - 1, 0) / 2;
}

/* With k mutexes, threads wait a kth as long, and the busiest is held for a kth of the time. One
 * more sample on each side makes it one mutex where the run could not have shown waiting. */
static void add_guarded(ParspanOutcome *outcome, const HiddenRow *hidden) {
  double sample_ns = hidden->recorded_ns / (double)hidden->samples;
  double share = ((double)hidden->row.facts.wait_ns + sample_ns) /
                 MAX(wait_if_shared_ns(outcome, hidden) + sample_ns, 1);
  uint64_t likely_ns = parspan_whole((double)hidden->guarded_ns * MIN(share, 1));
  if (likely_ns > MAX(outcome->likely_locked_ns, outcome->totals.top_lock_held_ns))
    outcome->top_lock = &hidden->row;
  outcome->likely_locked_ns += likely_ns;
  outcome->feared_locked_ns +=
      parspan_whole((double)hidden->guarded_ns * MIN(FEARED_WAITING * share, 1));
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
    uint64_t sure_ns = sure_hold_ns(outcome, row);
    row->facts.held_ns = MAX(row->facts.held_ns, sure_ns);
    if (hidden->guarded_ns)
      add_guarded(outcome, hidden);
    g_ptr_array_add(outcome->locks, row);
    held_ns[row->hidden] += sure_ns;
    row->facts.wait_ns += hidden->slept_ns;
    if (!busiest[row->hidden] || row->facts.held_ns > busiest[row->hidden]->facts.held_ns)
      busiest[row->hidden] = row;
    top = held_ns[row->hidden] > held_ns[top] ? row->hidden : top;
  }
  if (held_ns[top] > outcome->totals.top_lock_held_ns) {
    outcome->totals.top_lock_held_ns = held_ns[top];
    outcome->top_lock = held_ns[top] > outcome->likely_locked_ns ? busiest[top] : outcome->top_lock;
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

/* The path is stored from its end. */
static uint64_t first_strand_ns(const ParspanOutcome *outcome) {
  const ParspanEvaluation *evaluation = outcome->trial->evaluation;
  const ParspanGraph *graph = outcome->run->graph;
  if (!evaluation->path.count)
    return 0;
  ParspanStep first = parspan_path_step(evaluation, evaluation->path.count - 1);
  uint32_t site = parspan_graph_site_of(graph, first.strand);
  return outcome->all_rows[site].site->kind == PARSPAN_SITE_SERIAL ? first.span_ns : 0;
}

static bool holds_main_thread(ParspanSiteKind kind) {
  return kind == PARSPAN_SITE_PARALLEL || kind == PARSPAN_SITE_TEAMS || kind == PARSPAN_SITE_LOOP ||
         kind == PARSPAN_SITE_PIPELINE;
}

/* Serial code adds to the time under locks. If something can run beside the main thread, only its
 * first strand is sure to. */
static uint64_t serial_span_ns(const ParspanOutcome *outcome) {
  uint64_t serial_ns = 0;
  for (guint i = 0; i < outcome->rows->len; i++) {
    const ParspanRow *row = outcome->rows->pdata[i];
    if (row->before && !holds_main_thread(row->before->kind))
      return first_strand_ns(outcome);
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
  uint64_t serial_ns = serial_span_ns(outcome);
  outcome->locked_span_ns = MAX(outcome->totals.top_lock_held_ns,
                                outcome->locked_ns + (outcome->locked_ns ? serial_ns : 0));
  if (outcome->feared_locked_ns) {
    outcome->likely_locked_ns += serial_ns;
    outcome->feared_locked_ns += serial_ns;
  }
  add_node_limits(outcome);
  g_ptr_array_sort(outcome->locks, by_held_time);
}
