#include "verbs/diagnose/losses.h"

#include "render/render.h"

#include <string.h>

static void add(ParspanBalance *balance, const ParspanReport *report, ParspanWasteSource source,
                const ParspanRow *row, double ns) {
  if (ns > 0)
    g_array_append_vals(balance->losses, &(ParspanWaste){report, source, row, ns}, 1);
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
static double runtime_share(const ParspanRun *run, const ParspanMix *mix) {
  double runtime = 0;
  double recorder = 0;
  for (uint32_t i = 0; i < mix->n_ingredients; i++) {
    const ParspanIngredient *part = &run->mixes->ingredients.at[mix->first_ingredient + i];
    const ParspanOrigin *origin = &run->origins->by_stack[part->stack];
    const char *module = run->origins->spots.at[origin->function].module;
    if (module && g_str_has_prefix(basename(module), "libparspan"))
      recorder += part->share;
    else if (origin->is_in_runtime && !origin->is_waiting)
      runtime += part->share;
  }
  return runtime > 0 ? MIN(runtime / (1 - recorder), 1) : 0;
}

/* Serial code has the runtime's start and end, which do not recur. */
static void take_runtime_out_of_work(ParspanBalance *balance, const ParspanReport *report) {
  const ParspanMixes *mixes = report->run->mixes;
  for (uint32_t i = 1; i < mixes->mixes.count; i++) {
    const ParspanRow *row = &report->outcome->all_rows[mixes->mixes.at[i].site];
    if (row->site->kind == PARSPAN_SITE_SERIAL || mixes->mixes.at[i].strand)
      continue;
    double ns = MIN(runtime_share(report->run, &mixes->mixes.at[i]) *
                        (double)report->outcome->trial->mix_work_ns[i],
                    balance->work_ns);
    add(balance, report, PARSPAN_WASTE_INLINE_OVERHEAD, row, ns);
    balance->work_ns -= ns;
  }
}

/* What the threads spent themselves, which is known exactly. */
static void add_own(ParspanBalance *balance, const ParspanReport *report) {
  for (uint32_t i = 0; i < report->sites->count; i++) {
    const ParspanRow *row = &report->outcome->all_rows[i];
    add(balance, report, PARSPAN_WASTE_OVERHEAD, row, (double)row->facts.usage.overhead_ns);
    add(balance, report, PARSPAN_WASTE_BLOCKED, row,
        (double)row->facts.ledger.blocked_ns * share_still_blocked(report));
  }
  for (guint i = 0; i < report->outcome->locks->len; i++) {
    const ParspanRow *row = report->outcome->locks->pdata[i];
    add(balance, report, PARSPAN_WASTE_LOCK, row, (double)row->facts.wait_ns);
  }
  add(balance, report, PARSPAN_WASTE_NO_CPU, NULL, (double)report->totals.ledger.preempted_ns);
  add(balance, report, PARSPAN_WASTE_RECORDER, NULL, (double)report->totals.paused_ns);
}

/* The ledger takes a thread that is in the runtime for idle, so the overhead comes off. */
static void add_idle(ParspanBalance *balance, const ParspanReport *report, const ParspanRow *row) {
  const ParspanSiteLedger *ledger = &row->facts.ledger;
  const struct {
    ParspanWasteSource source;
    ParspanBlame blame;
  } blames[] = {{PARSPAN_WASTE_GAP, ledger->gaps},
                {PARSPAN_WASTE_CREATING, ledger->creating},
                {PARSPAN_WASTE_BRIEF, ledger->brief},
                {PARSPAN_WASTE_IDLE, ledger->running}};
  double overhead_ns = (double)row->facts.usage.overhead_ns;
  for (size_t i = 0; i < G_N_ELEMENTS(blames); i++) {
    double ns = parspan_blame_idle_ns(blames[i].blame, balance->threads);
    add(balance, report, blames[i].source, row, ns - overhead_ns);
    overhead_ns = MAX(overhead_ns - ns, 0);
  }
  add(balance, report, PARSPAN_WASTE_BLOCKED, row,
      parspan_blame_idle_ns(ledger->blocked, balance->threads) * share_still_blocked(report));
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
  const ParspanLedger *ledger = &report->totals.ledger;
  ParspanBalance balance = {parspan_run_threads(report->run),
                            .losses = g_array_new(FALSE, FALSE, sizeof(ParspanWaste))};
  uint64_t absent_ns = report->part->clock == PARSPAN_CLOCK_WALL
                           ? report->totals.blocked_ns + report->totals.preempted_ns
                           : 0;
  balance.work_ns = (double)(report->work_ns - MIN(absent_ns, report->work_ns));
  take_runtime_out_of_work(&balance, report);
  add_own(&balance, report);
  double known_ns = balance.work_ns + sum_from(balance.losses, 0);
  balance.total_ns = MAX((double)report->elapsed_ns * balance.threads +
                             MIN((double)ledger->outsiders_ns, balance.work_ns),
                         known_ns);

  guint first_idle = balance.losses->len;
  for (uint32_t i = 0; i < report->sites->count; i++)
    add_idle(&balance, report, &report->outcome->all_rows[i]);
  add(&balance, report, PARSPAN_WASTE_NO_CPU, NULL,
      parspan_blame_idle_ns(ledger->preempted, balance.threads));
  add(&balance, report, PARSPAN_WASTE_RECORDER, NULL,
      parspan_blame_idle_ns(ledger->paused, balance.threads));
  double idle_ns = balance.total_ns - known_ns;
  double blamed_ns = sum_from(balance.losses, first_idle);
  for (guint i = first_idle; blamed_ns > idle_ns && i < balance.losses->len; i++)
    g_array_index(balance.losses, ParspanWaste, i).ns *= idle_ns / blamed_ns;
  add(&balance, report, PARSPAN_WASTE_UNEXPLAINED, NULL, idle_ns - blamed_ns);
  add_region_cost(&balance, report);
  return balance;
}
