#include "findings/findings.h"

#include <math.h>
#include <string.h>

static void add(ParspanBalance *balance, const ParspanReport *report, ParspanWasteSource source,
                const ParspanRow *row, double ns) {
  if (ns > 0)
    g_array_append_vals(balance->losses,
                        &(ParspanWaste){.report = report, .source = source, .row = row, .ns = ns},
                        1);
}

static double sum_from(const GArray *losses, guint first) {
  double ns = 0;
  for (guint i = first; i < losses->len; i++)
    ns += g_array_index(losses, ParspanWaste, i).ns;
  return ns;
}

/* Sleep in a lock that only samples show is waiting for that lock, and the report has moved it. */
static double share_still_blocked(const ParspanReport *report) {
  uint64_t recorded_ns = report->run->graph->totals.blocked_ns;
  return recorded_ns ? MIN(parspan_ratio(report->totals.blocked_ns, recorded_ns), 1) : 1;
}

/* The recorder's own samples stand for time that is not in the work. */
static double program_share(const ParspanRun *run, const ParspanMix *mix) {
  double share = 0;
  for (uint32_t i = 0; i < mix->n_ingredients; i++) {
    const ParspanIngredient *part = &run->mixes->ingredients.at[mix->first_ingredient + i];
    share += run->origins->by_stack[part->stack].is_in_recorder ? 0 : part->share;
  }
  return share;
}

/* The lock that is taken on the line which called the runtime, or NULL. */
static const ParspanRow *lock_at(const ParspanReport *report, const ParspanOrigin *origin) {
  const ParspanSpot *spot = &report->run->origins->spots.at[origin->line];
  for (guint i = 0; origin->line && i < report->outcome->locks->len; i++) {
    const ParspanRow *row = report->outcome->locks->pdata[i];
    if (!row->hidden && row->site->name.line == spot->line &&
        g_strcmp0(row->site->name.file, spot->file) == 0)
      return row;
  }
  return NULL;
}

/* The runtime's code that takes and releases a lock is that lock's cost, and goes with it. */
static void take_runtime_out_of_mix(ParspanBalance *balance, const ParspanReport *report,
                                    uint32_t index) {
  const ParspanRun *run = report->run;
  const ParspanMix *mix = &run->mixes->mixes.at[index];
  const ParspanRow *host = &report->outcome->all_rows[mix->site];
  double whole_ns = (double)report->outcome->trial->mix_work_ns[index] / program_share(run, mix);
  for (uint32_t i = 0; i < mix->n_ingredients; i++) {
    const ParspanIngredient *part = &run->mixes->ingredients.at[mix->first_ingredient + i];
    const ParspanOrigin *origin = &run->origins->by_stack[part->stack];
    if (!origin->is_in_runtime || origin->is_waiting || origin->is_in_recorder || part->share <= 0)
      continue;
    const ParspanRow *lock = lock_at(report, origin);
    if (!lock && mix->strand) /* a long strand is not for making coarser */
      continue;
    ParspanWaste loss = {.report = report,
                         .source = lock ? PARSPAN_WASTE_LOCK : PARSPAN_WASTE_INLINE_OVERHEAD,
                         .row = lock ? lock : host,
                         .host = host,
                         .ns = MIN(part->share * whole_ns, balance->work_ns)};
    g_array_append_val(balance->losses, loss);
    balance->work_ns -= loss.ns;
  }
}

/* Serial code has the runtime's start and end, which do not recur. */
static void take_runtime_out_of_work(ParspanBalance *balance, const ParspanReport *report) {
  const ParspanMixes *mixes = report->run->mixes;
  for (uint32_t i = 1; i < mixes->mixes.count; i++)
    if (report->sites->at[mixes->mixes.at[i].site].kind != PARSPAN_SITE_SERIAL)
      take_runtime_out_of_mix(balance, report, i);
}

static void take_repeats_out_of_work(ParspanBalance *balance, const ParspanReport *report) {
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    ParspanWaste loss = {.report = report,
                         .source = PARSPAN_WASTE_REPEATED,
                         .row = row,
                         .host = row,
                         .ns = MIN((double)row->surplus_ns, balance->work_ns)};
    if (loss.ns > 0)
      g_array_append_val(balance->losses, loss);
    balance->work_ns -= loss.ns;
  }
}

/* Only the kernel's time is in the work. */
static void add_stalls(ParspanBalance *balance, const ParspanReport *report) {
  for (guint i = 0; i < report->outcome->stalls->len; i++) {
    const ParspanRow *row = report->outcome->stalls->pdata[i];
    bool is_work = row->stall->kind == PARSPAN_STALL_PAGES;
    double ns = MIN((double)row->facts.wait_ns, is_work ? balance->work_ns : INFINITY);
    add(balance, report, PARSPAN_WASTE_STALL, row, ns);
    balance->work_ns -= is_work ? ns : 0;
  }
}

/* What the threads spent themselves, which is known exactly. */
static void add_own(ParspanBalance *balance, const ParspanReport *report) {
  for (uint32_t i = 0; i < report->sites->count; i++) {
    const ParspanRow *row = &report->outcome->all_rows[i];
    add(balance, report, PARSPAN_WASTE_OVERHEAD, row, (double)row->facts.usage.overhead_ns);
    add(balance, report, PARSPAN_WASTE_BLOCKED, row,
        (double)row->facts.idleness.blocked_ns * share_still_blocked(report));
  }
  for (guint i = 0; i < report->outcome->locks->len; i++) {
    const ParspanRow *row = report->outcome->locks->pdata[i];
    add(balance, report, row->merged_site ? PARSPAN_WASTE_MERGE : PARSPAN_WASTE_LOCK, row,
        (double)row->facts.wait_ns);
  }
  add(balance, report, PARSPAN_WASTE_NO_CPU, NULL, (double)report->totals.idleness.preempted_ns);
  add(balance, report, PARSPAN_WASTE_RECORDER, NULL, (double)report->totals.paused_ns);
}

/* A thread that is in the runtime counts as idle, so the overhead comes off. */
static void add_idle(ParspanBalance *balance, const ParspanReport *report, const ParspanRow *row) {
  const ParspanSiteIdleness *idleness = &row->facts.idleness;
  const struct {
    ParspanWasteSource source;
    ParspanBlame blame;
  } blames[] = {{.source = PARSPAN_WASTE_GAP, .blame = idleness->gaps},
                {.source = PARSPAN_WASTE_CREATING, .blame = idleness->creating},
                {.source = PARSPAN_WASTE_BRIEF, .blame = idleness->brief},
                {.source = PARSPAN_WASTE_IDLE, .blame = idleness->running}};
  double overhead_ns = (double)row->facts.usage.overhead_ns;
  for (size_t i = 0; i < G_N_ELEMENTS(blames); i++) {
    double ns = parspan_blame_idle_ns(blames[i].blame, balance->threads);
    add(balance, report, blames[i].source, row, ns - overhead_ns);
    overhead_ns = MAX(overhead_ns - ns, 0);
  }
  add(balance, report, PARSPAN_WASTE_BLOCKED, row,
      parspan_blame_idle_ns(idleness->blocked, balance->threads) * share_still_blocked(report));
}

static void add_region_cost(const ParspanBalance *balance, const ParspanReport *report) {
  ParspanWaste *all = (ParspanWaste *)balance->losses->data;
  double ns = 0;
  for (guint i = 0; i < balance->losses->len; i++)
    if (all[i].source & (PARSPAN_WASTE_GAP | PARSPAN_WASTE_OVERHEAD) &&
        all[i].row->site->kind == PARSPAN_SITE_PARALLEL)
      ns += all[i].ns;
  for (guint i = 0; i < balance->losses->len; i++)
    all[i].region_cost_ns = ns / (double)MAX(report->totals.barriers, 1);
}

ParspanBalance parspan_balance_draw(const ParspanReport *report) {
  const ParspanIdleness *idleness = &report->totals.idleness;
  ParspanBalance balance = {.threads = parspan_run_threads(report->run),
                            .losses = g_array_new(FALSE, FALSE, sizeof(ParspanWaste))};
  uint64_t absent_ns = report->part->clock == PARSPAN_CLOCK_WALL
                           ? report->totals.blocked_ns + report->totals.preempted_ns
                           : 0;
  balance.work_ns = (double)(report->work_ns - MIN(absent_ns, report->work_ns));
  take_runtime_out_of_work(&balance, report);
  take_repeats_out_of_work(&balance, report);
  add_stalls(&balance, report);
  add_own(&balance, report);
  double known_ns = balance.work_ns + sum_from(balance.losses, 0);
  balance.total_ns = MAX((double)report->elapsed_ns * balance.threads +
                             MIN((double)idleness->outsiders_ns, balance.work_ns),
                         known_ns);

  guint first_idle = balance.losses->len;
  for (uint32_t i = 0; i < report->sites->count; i++)
    add_idle(&balance, report, &report->outcome->all_rows[i]);
  add(&balance, report, PARSPAN_WASTE_NO_CPU, NULL,
      parspan_blame_idle_ns(idleness->preempted, balance.threads));
  add(&balance, report, PARSPAN_WASTE_RECORDER, NULL,
      parspan_blame_idle_ns(idleness->paused, balance.threads));
  double idle_ns = balance.total_ns - known_ns;
  double blamed_ns = sum_from(balance.losses, first_idle);
  for (guint i = first_idle; blamed_ns > idle_ns && i < balance.losses->len; i++)
    g_array_index(balance.losses, ParspanWaste, i).ns *= idle_ns / blamed_ns;
  add(&balance, report, PARSPAN_WASTE_UNEXPLAINED, NULL, idle_ns - blamed_ns);
  add_region_cost(&balance, report);
  for (guint i = 0; i < balance.losses->len; i++)
    parspan_waste_settle(&g_array_index(balance.losses, ParspanWaste, i));
  return balance;
}
