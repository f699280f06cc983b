/* How much of the span is there only because the program started so few threads of its own. No
 * event tells a pool's jobs apart, so each thread's share is one chain. */
#include "whatif/outcome.h"

/* Threads with this share of the work matter even if the path runs through the main one. */
#define LEAST_WORK_SHARE (1.0 / 3)
/* A thread that is handed its work, and has this much of the path, may be a pool of one. */
#define LONE_PATH_SHARE 0.9

typedef struct {
  const ParspanRow *busiest;
  uint64_t count;
  uint64_t work_ns;
  uint64_t critical_ns;
  uint64_t beside_ns; /* their work off the path, and the main thread's */
} Threads;

static bool runtime_matters(const ParspanOutcome *outcome) {
  uint64_t ns = 0;
  for (guint i = 0; i < outcome->rows->len; i++) {
    const ParspanRow *row = outcome->rows->pdata[i];
    if (row->site->kind != PARSPAN_SITE_THREAD && row->site->kind != PARSPAN_SITE_SERIAL)
      ns += row->cost.own_work_ns;
  }
  return parspan_ratio(ns, outcome->work_ns) >= LEAST_WORK_SHARE;
}

/* Beside a busy runtime, a single thread is taken to have a job of its own. */
static Threads sum_threads(const ParspanOutcome *outcome) {
  Threads sum = {0};
  uint64_t least_count = runtime_matters(outcome) ? 2 : 1;
  for (guint i = 0; i < outcome->rows->len; i++) {
    const ParspanRow *row = outcome->rows->pdata[i];
    const ParspanSiteCost *cost = &row->cost;
    bool may_be_pool = row->site->kind == PARSPAN_SITE_THREAD && row->site->module &&
                       cost->instances >= least_count;
    if (may_be_pool || row->site->kind == PARSPAN_SITE_SERIAL)
      sum.beside_ns += cost->own_work_ns - MIN(cost->critical_ns, cost->own_work_ns);
    if (!may_be_pool)
      continue;
    if (!sum.busiest || cost->own_work_ns > sum.busiest->cost.own_work_ns)
      sum.busiest = row;
    sum.count += cost->instances;
    sum.work_ns += cost->own_work_ns;
    sum.critical_ns += cost->critical_ns;
  }
  return sum;
}

bool parspan_outcome_lacked_cpus(const ParspanOutcome *outcome) {
  return outcome->totals.threads > 2 * parspan_run_cpus(outcome->run) &&
         2 * outcome->totals.preempted_ns >= outcome->work_ns;
}

bool parspan_outcome_misses_hand_overs(const ParspanOutcome *outcome) {
  for (uint32_t i = 0; i < outcome->run->sites->count; i++)
    if (outcome->all_rows[i].facts.marks & 1U << PARSPAN_MARK_UNSEEN_TAKER)
      return true;
  return false;
}

/* Threads that only take turns are no pool: more of them would gain nothing. Where hand-overs are
 * missing, they may be doing that. In a crowd, threads also sleep on the kernel's locks, whose
 * holders lack a CPU. */
void parspan_outcome_add_pool(ParspanOutcome *outcome) {
  Threads threads = sum_threads(outcome);
  if (!threads.busiest || parspan_outcome_misses_hand_overs(outcome))
    return;
  uint64_t at_once = CLAMP(threads.count, 1, MAX(outcome->totals.threads, 2) - 1);
  bool share_work = parspan_ratio(threads.work_ns, outcome->work_ns) >= LEAST_WORK_SHARE;
  uint64_t ns = MAX(threads.critical_ns, share_work ? threads.work_ns / at_once : 0);
  bool is_lone = threads.count == 1 &&
                 threads.busiest->facts.marks & 1U << PARSPAN_MARK_HANDED_OVER &&
                 parspan_ratio(threads.critical_ns, outcome->span_ns) >= LONE_PATH_SHARE;
  if (!is_lone && 2 * threads.beside_ns < ns)
    return;
  outcome->pool = threads.busiest;
  outcome->pooled_ns = MIN(ns, outcome->span_ns);
  if (share_work && parspan_outcome_lacked_cpus(outcome))
    outcome->pooled_ns += MIN(outcome->blocked_ns, outcome->totals.preempted_ns / at_once);
}
