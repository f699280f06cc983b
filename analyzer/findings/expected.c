#include "findings/findings.h"

#include "whatif/demands.h"

#include <math.h>

typedef struct {
  const ParspanReport *report;
  uint32_t cores;
  GArray *losses;
} Expectation;

static void add(const Expectation *expectation, ParspanWasteSource source, const ParspanRow *row,
                double ns) {
  if (ns > 0)
    g_array_append_vals(expectation->losses,
                        &(ParspanWaste){.report = expectation->report,
                                        .source = source,
                                        .row = row,
                                        .ns = ns,
                                        .cores = expectation->cores},
                        1);
}

/* The other cores wait for the critical path, and for a loop's slowest share. */
static double idle_ns(const Expectation *expectation, const ParspanRow *row) {
  const ParspanSiteCost *cost = &row->cost;
  double cores = expectation->cores;
  if (row->own_basis == PARSPAN_BASIS_AS_SCHEDULED ||
      (row == expectation->report->outcome->pool && cost->instances > 1) ||
      row->facts.repeated_ns > cost->own_work_ns / 2)
    return 0;
  const ParspanOutcome *outcome = expectation->report->outcome;
  if (row->site->kind == PARSPAN_SITE_NODE && outcome->top_lock->site->kind == PARSPAN_SITE_NODE &&
      outcome->locked_span_ns > outcome->blocked_span_ns)
    return 0; /* they wait for a node's limit, and not for the path */
  if (row->site->kind != PARSPAN_SITE_LOOP)
    return MAX((double)cost->critical_ns * cores - (double)cost->own_work_ns,
               (double)cost->critical_ns * (cores - 1) / 4);
  double skew = row->facts.mean_part_ns > 0 ? parspan_row_skew(row) : 1;
  double rounds = ceil(parspan_ratio(cost->work_ns, MAX(cost->span_ns, 1)) / cores);
  return MAX(rounds * cores * (double)cost->span_ns, skew * (double)cost->work_ns) -
         (double)cost->work_ns;
}

static void add_site(const Expectation *expectation, const ParspanRow *row,
                     const ParspanSiteDemands *own) {
  double cores = expectation->cores;
  uint32_t team = MAX(row->facts.largest_team, 1);
  if (row->merged_site) {
    add(expectation, PARSPAN_WASTE_MERGE, row, cores * (own->team_ns + (double)row->facts.held_ns));
    return;
  }
  double forks_ns = cores * own->team_ns - own->added_ns[PARSPAN_DEMAND_SPIN];
  add(expectation, PARSPAN_WASTE_IDLE, row, idle_ns(expectation, row));
  add(expectation, PARSPAN_WASTE_REPEATED, row,
      (cores - 1) * (double)row->facts.repeated_ns / team);
  const ParspanOutcome *outcome = expectation->report->outcome;
  if (outcome->run->traffic->sites[parspan_outcome_site_of(outcome, row)].basis)
    add(expectation, PARSPAN_WASTE_BANDWIDTH, row, own->added_ns[PARSPAN_DEMAND_MEMORY]);
  if (parspan_part_churn(outcome->run->part) <= 0)
    add(expectation, PARSPAN_WASTE_FAULTS, row, own->added_ns[PARSPAN_DEMAND_PAGES]);
  add(expectation, PARSPAN_WASTE_OVERHEAD, row,
      MAX(forks_ns, 0) + own->added_ns[PARSPAN_DEMAND_QUEUE] +
          (double)row->facts.usage.overhead_ns);
  add(expectation, PARSPAN_WASTE_BLOCKED, row, cores * (double)row->blocked_ns);
}

/* A line serves one core at a time, and so does the kernel. Each is then worth trying. */
static void add_queues(const Expectation *expectation, const ParspanDemands *demands) {
  const ParspanOutcome *outcome = expectation->report->outcome;
  for (guint i = 0; i < outcome->stalls->len; i++) {
    const ParspanRow *row = outcome->stalls->pdata[i];
    add(expectation, PARSPAN_WASTE_STALL, row,
        MAX(expectation->cores * (double)row->facts.wait_ns, 1));
  }
  if (outcome->top_lock->facts.held_ns && !outcome->top_lock->merged_site)
    add(expectation, PARSPAN_WASTE_LOCK, outcome->top_lock,
        expectation->cores * (demands->locked_ns - (double)outcome->locked_span_ns +
                              (double)MAX(outcome->locked_ns, outcome->totals.top_lock_held_ns)));
}

static int by_loss(const void *a, const void *b) {
  return parspan_ascending_double(&((const ParspanWaste *)b)->ns, &((const ParspanWaste *)a)->ns);
}

/* Many sites may each lose a little in the same way. The first then stands for them all. */
static void pool(GArray *losses, guint first) {
  ParspanWaste *all = (ParspanWaste *)losses->data;
  const ParspanKind *kind = parspan_kind_of(&all[first]);
  double sum_ns = 0;
  guint count = 0;
  for (guint i = 0; kind->is_pooled && i < losses->len; i++) {
    if (all[i].source != all[first].source || parspan_kind_of(&all[i]) != kind)
      continue;
    if (i < first)
      return;
    sum_ns += all[i].ns;
    count += all[i].ns >= PARSPAN_SITE_SHARE * all[first].ns &&
             (i == first || all[i].row != all[first].row);
  }
  if (count < 2 || all[first].ns >= PARSPAN_POOLED_SHARE * sum_ns)
    return;
  for (guint i = first + 1; i < losses->len; i++) {
    if (all[i].source != all[first].source || parspan_kind_of(&all[i]) != kind)
      continue;
    /* Among near equals, chance must not choose. */
    if (all[i].ns >= (1 - PARSPAN_NOTABLE_SHARE) * all[first].ns &&
        all[i].row->site->name.line < all[first].row->site->name.line)
      all[first].row = all[i].row;
    all[i].ns = 0;
  }
  all[first].ns = sum_ns;
  all[first].n_others = count - 1;
}

GArray *parspan_losses_expect(const ParspanReport *report, uint32_t cores) {
  const ParspanOutcome *outcome = report->outcome;
  Expectation expectation = {
      .report = report, .cores = cores, .losses = g_array_new(FALSE, FALSE, sizeof(ParspanWaste))};
  ParspanWaste imbalance = parspan_report_find_imbalance(report, cores);
  add(&expectation, imbalance.source, imbalance.row, imbalance.ns);
  if (cores < 2 || !parspan_report_saw_runtime(report))
    return expectation.losses;
  g_autofree ParspanDemands *demands = parspan_demands_on(outcome, cores, PARSPAN_LIKELY);
  for (uint32_t site = 0; site < report->sites->count; site++)
    add_site(&expectation, &outcome->all_rows[site], &demands->sites[site]);
  add_queues(&expectation, demands);
  GArray *losses = expectation.losses;
  g_array_sort(losses, by_loss);
  g_array_set_size(losses, MIN(losses->len, PARSPAN_MOST_EXPECTED));
  for (guint i = 0; i < losses->len; i++)
    parspan_waste_settle(&g_array_index(losses, ParspanWaste, i));
  for (guint i = 0; i < losses->len; i++)
    pool(losses, i);
  g_array_sort(losses, by_loss);
  double least_ns =
      (PARSPAN_LEAST_GAIN - 1) / 2 * cores * (double)parspan_forecast_time_ns(outcome, cores);
  guint kept = 0;
  for (const ParspanWaste *loss = (const ParspanWaste *)losses->data;
       loss && loss < (const ParspanWaste *)losses->data + losses->len; loss++)
    if (loss->ns >= least_ns || (loss->row->stall && !loss->row->facts.wait_ns))
      g_array_index(losses, ParspanWaste, kept++) = *loss;
  return g_array_set_size(losses, kept);
}
