/* The locks' rows, with those that only samples show, and the least time that they allow. */
#include "profiles/judge.h"

#include "format/names.h"

#include <string.h>

#define LEAST_SAMPLES 3
#define LEAST_SHARE 0.005

typedef struct {
  ParspanRow row; /* first, so that the list frees it all */
  ParspanSite site;
  uint64_t samples;
  uint64_t slept_ns; /* waking takes time too, so this is no proof that the lock was held */
} HiddenRow;

const char *parspan_row_kind_name(const ParspanRow *row) {
  static const char *const names[PARSPAN_N_HIDDEN] = {NULL,    "rand",   "stdio",
                                                      "stdio", "malloc", "spin"};
  return row->hidden ? names[row->hidden] : parspan_site_kind_name(row->site->kind);
}

static HiddenRow *hidden_row(ParspanReport *report, GHashTable *rows, const ParspanOrigin *origin) {
  uint32_t index = origin->line ? origin->line : origin->owner ? origin->owner : origin->function;
  void *key = GSIZE_TO_POINTER((gsize)index * PARSPAN_N_HIDDEN + origin->lock);
  HiddenRow *hidden = g_hash_table_lookup(rows, key);
  if (!hidden) {
    const ParspanSpot *spot = &report->run->origins->spots.at[index];
    hidden = g_new0(HiddenRow, 1);
    hidden->site = (ParspanSite){
        PARSPAN_SITE_LOCK, {(char *)spot->file, spot->line, (char *)spot->function}, spot->module};
    hidden->row = (ParspanRow){&hidden->site, .hidden = origin->lock};
    g_hash_table_insert(rows, key, hidden);
    g_ptr_array_add(report->hidden_locks, hidden);
  }
  return hidden;
}

/* By mix: the sleep that is waiting for such a lock. */
static uint64_t *sum_sleep(const ParspanReport *report) {
  const ParspanRun *run = report->run;
  uint64_t *slept_ns = g_new0(uint64_t, run->mixes->mixes.count);
  for (uint32_t i = 0; report->part->clock != PARSPAN_CLOCK_WALL && i < run->graph->notes.count;
       i++) {
    const ParspanNote *note = &run->graph->notes.at[i];
    uint32_t mix = parspan_mixes_find(run->mixes, run->graph, note->strand);
    slept_ns[mix] += report->trial->scenario->mix_effects[mix].is_contended ? note->blocked_ns : 0;
  }
  return slept_ns;
}

/* Serial code has nobody to contend with. A mix's sleep goes to the lock with most of its samples.
 */
static void gather_hidden(ParspanReport *report) {
  const ParspanRun *run = report->run;
  g_autoptr(GHashTable) rows = g_hash_table_new(NULL, NULL);
  g_autofree uint64_t *slept_ns = sum_sleep(report);
  for (uint32_t m = 1; m < run->mixes->mixes.count; m++) {
    const ParspanMix *mix = &run->mixes->mixes.at[m];
    HiddenRow *busiest = NULL;
    uint32_t most_hits = 0;
    for (uint32_t i = 0; i < mix->n_ingredients; i++) {
      const ParspanIngredient *part = &run->mixes->ingredients.at[mix->first_ingredient + i];
      const ParspanOrigin *origin = &run->origins->by_stack[part->stack];
      if (!origin->lock ||
          (run->sites->at[mix->site].kind == PARSPAN_SITE_SERIAL && !origin->is_waiting))
        continue;
      HiddenRow *hidden = hidden_row(report, rows, origin);
      double share = parspan_scenario_weigh(report->trial->scenario, m, part).work_ns;
      hidden->samples += part->hits;
      hidden->row.facts.held_ns += (uint64_t)(share * (double)report->trial->mix_work_ns[m] + 0.5);
      hidden->row.facts.wait_ns +=
          origin->is_waiting ? (uint64_t)(part->share * (double)mix->cost_ns + 0.5) : 0;
      busiest = part->hits > most_hits ? hidden : busiest;
      most_hits = MAX(most_hits, part->hits);
    }
    if (busiest)
      busiest->slept_ns += slept_ns[m];
    report->totals.lock_wait_ns += slept_ns[m];
  }
}

/* Calls may take different locks of one kind, so only waiting shows that they share one. A lock is
 * held whenever anyone waits for it, and all but one thread can wait at once. */
static uint64_t sure_hold_ns(const ParspanReport *report, const ParspanRow *row) {
  if (row->hidden == PARSPAN_HIDDEN_RAND || row->hidden == PARSPAN_HIDDEN_STDOUT)
    return row->facts.held_ns;
  return MIN(row->facts.wait_ns / MAX(report->totals.threads - 1, 1), report->work_ns);
}

/* Returns the time under the busiest kind. */
static uint64_t add_hidden(ParspanReport *report) {
  uint64_t held_ns[PARSPAN_N_HIDDEN] = {0};
  const ParspanRow *busiest[PARSPAN_N_HIDDEN] = {0};
  ParspanHiddenLock top = PARSPAN_HIDDEN_NONE;
  gather_hidden(report);
  for (guint i = 0; i < report->hidden_locks->len; i++) {
    HiddenRow *hidden = report->hidden_locks->pdata[i];
    ParspanRow *row = &hidden->row;
    report->totals.lock_wait_ns += row->facts.wait_ns;
    if (hidden->samples < LEAST_SAMPLES ||
        parspan_ratio(row->facts.held_ns + row->facts.wait_ns, report->work_ns) < LEAST_SHARE)
      continue;
    row->facts.held_ns = MAX(row->facts.held_ns, sure_hold_ns(report, row));
    g_ptr_array_add(report->locks, row);
    held_ns[row->hidden] += sure_hold_ns(report, row);
    row->facts.wait_ns += hidden->slept_ns;
    if (!busiest[row->hidden] || row->facts.held_ns > busiest[row->hidden]->facts.held_ns)
      busiest[row->hidden] = row;
    top = held_ns[row->hidden] > held_ns[top] ? row->hidden : top;
  }
  if (held_ns[top] > report->totals.top_lock_held_ns) {
    report->totals.top_lock_held_ns = held_ns[top];
    report->top_lock = busiest[top];
  }
  return held_ns[top];
}

static uint64_t scaled(uint64_t ns, double changed, double recorded) {
  return recorded > 0 ? parspan_whole((double)ns * changed / recorded) : ns;
}

/* Each site's holds change as those that the graph has of it do. */
static void apply_changes(ParspanReport *report) {
  const ParspanGraph *graph = report->run->graph;
  g_autofree double *recorded = g_new0(double, graph->n_sites + 1);
  g_autofree double *changed = g_new0(double, graph->n_sites + 1);
  for (uint32_t i = 0; i < graph->holds.count; i++) {
    const ParspanHold *hold = &graph->holds.at[i];
    recorded[hold->site] += (double)hold->held_ns;
    if (!parspan_scenario_lifts(report->trial->scenario, hold->site))
      changed[hold->site] +=
          (double)hold->held_ns * parspan_scenario_cost(report->trial->scenario, hold->strand).held;
  }
  ParspanTotals *totals = &report->totals;
  uint64_t before_ns = 0;
  uint64_t after_ns = 0;
  for (uint32_t i = 0; i < graph->n_sites; i++) {
    ParspanRow *row = &report->all_rows[i];
    before_ns += row->facts.held_ns;
    row->facts.held_ns = scaled(row->facts.held_ns, changed[i], recorded[i]);
    after_ns += row->facts.held_ns;
  }
  totals->locked_ns = scaled(totals->locked_ns, (double)after_ns, (double)before_ns);
  totals->top_lock_held_ns = scaled(totals->top_lock_held_ns, changed[totals->top_lock_site],
                                    recorded[totals->top_lock_site]);
}

/* Serial code adds to the time under locks, unless something can run beside the main thread. */
static uint64_t serial_span_ns(const ParspanReport *report) {
  uint64_t serial_ns = 0;
  for (guint i = 0; i < report->rows->len; i++) {
    const ParspanRow *row = report->rows->pdata[i];
    if (row->before && row->before->kind != PARSPAN_SITE_PARALLEL &&
        row->before->kind != PARSPAN_SITE_TEAMS)
      return 0;
    serial_ns += row->site->kind == PARSPAN_SITE_SERIAL ? row->cost.critical_ns : 0;
  }
  return serial_ns;
}

static int by_held_time(const void *a, const void *b) {
  return parspan_descending((*(ParspanRow *const *)a)->facts.held_ns,
                            (*(ParspanRow *const *)b)->facts.held_ns);
}

void parspan_report_add_locks(ParspanReport *report) {
  report->locks = g_ptr_array_new();
  report->hidden_locks = g_ptr_array_new_with_free_func(g_free);
  report->top_lock = &report->all_rows[report->totals.top_lock_site];
  if (report->base)
    apply_changes(report);
  for (uint32_t i = 0; i < report->sites->count; i++) {
    ParspanRow *row = &report->all_rows[i];
    /* oneTBB takes a few locks of its own as it starts, before the shim has met it. MPI takes some
     * outside the calls that are wrapped. */
    bool is_runtimes =
        row->site->module && (parspan_library_classify(row->site->module) == PARSPAN_LIBRARY_TBB ||
                              parspan_library_is_mpi(row->site->module));
    if (row->facts.waits && row->site->kind != PARSPAN_SITE_WAIT &&
        row->site->kind != PARSPAN_SITE_MPI && !is_runtimes)
      g_ptr_array_add(report->locks, row);
  }
  uint64_t hidden_ns = add_hidden(report);
  report->locked_ns = MAX(report->totals.locked_ns, hidden_ns);
  report->locked_span_ns =
      MAX(report->totals.top_lock_held_ns,
          report->locked_ns + (report->locked_ns ? serial_span_ns(report) : 0));
  g_ptr_array_sort(report->locks, by_held_time);
}
