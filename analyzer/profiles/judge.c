#include "profiles/judge.h"

/* A row matters from this share of the work or the span. */
#define MATTERS 0.02
#define CAPPED_SHARE 0.10
#define BLOCKED_SHARE 0.10
#define BLOCKED_FLOOR_NS 5000000
#define UNFOLLOWED_SHARE 0.05
#define UNFOLLOWED_FLOOR_NS 10000000
#define SKEW 1.15
#define TASK_SKEW 1.5
#define KERNEL_SHARE 0.30
#define SKEW_SHARE 0.10
#define HIDDEN_LOCK_SHARE 0.10
/* Starting a task costs a few hundred nanoseconds, and a barrier on many cores some microseconds.
 */
#define FINE_TASK_NS 2000
#define FINE_REGION_NS 100000
#define FINE_COUNT 1000
#define SHORT_OF_EXPECTED 0.7
#define SHORTEST_JUDGED_RUN_NS 20000000

bool parspan_row_matters(const ParspanReport *report, const ParspanRow *row) {
  return parspan_ratio(row->cost.work_ns, report->work_ns) >= MATTERS ||
         parspan_ratio(row->cost.critical_ns, report->span_ns) >= MATTERS;
}

uint64_t parspan_judge_capped_ns(const ParspanReport *report) {
  uint64_t capped_ns = 0;
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    /* A loop's tasks and nested regions are lined up by its schedule too. */
    if (row->own_basis == PARSPAN_BASIS_AS_SCHEDULED)
      capped_ns += row->facts.as_scheduled ? row->cost.span_ns : row->cost.critical_ns;
  }
  return capped_ns;
}

const ParspanRow *parspan_judge_capped(const ParspanReport *report) {
  if (parspan_ratio(parspan_judge_capped_ns(report), report->span_ns) < CAPPED_SHARE)
    return NULL;
  ParspanRow *const *row = (ParspanRow **)report->outcome->rows->pdata;
  while ((*row)->own_basis != PARSPAN_BASIS_AS_SCHEDULED)
    row++;
  return *row;
}

static const ParspanRow *heaviest(const ParspanReport *report, bool (*is)(const ParspanRow *)) {
  const ParspanRow *worst = NULL;
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    if (is(row) && parspan_row_matters(report, row) &&
        (!worst || row->cost.work_ns > worst->cost.work_ns))
      worst = row;
  }
  return worst;
}

static bool is_skewed(const ParspanRow *row) {
  return row->facts.mean_part_ns > 0 &&
         row->facts.slowest_part_ns >
             (row->facts.timed_tasks ? TASK_SKEW : SKEW) * row->facts.mean_part_ns;
}

/* The slowest thread's share over the mean. Where iterations are hidden, its share is the path. */
double parspan_row_skew(const ParspanRow *row) {
  if (row->facts.mean_part_ns > 0)
    return row->facts.timed_tasks ? 1 : row->facts.slowest_part_ns / row->facts.mean_part_ns;
  return parspan_ratio(row->cost.critical_ns * MAX(row->facts.largest_team, 1),
                       row->cost.own_work_ns);
}

double parspan_row_excess_ns(const ParspanRow *row) {
  if (row->facts.timed_tasks)
    return row->facts.slowest_part_ns - row->facts.mean_part_ns;
  return MAX(parspan_row_skew(row) - 1, 0) * (double)row->cost.own_work_ns /
         (MAX(row->facts.largest_team, 2) - 1);
}

const ParspanRow *parspan_judge_skewed(const ParspanReport *report) {
  const ParspanRow *row = heaviest(report, is_skewed);
  return row && parspan_row_excess_ns(row) >= SKEW_SHARE * (double)report->span_ns ? row : NULL;
}

static bool is_unmodelled(const ParspanRow *row) {
  return row->own_basis == PARSPAN_BASIS_LOWER_BOUND;
}

const ParspanRow *parspan_judge_unmodelled(const ParspanReport *report) {
  return heaviest(report, is_unmodelled);
}

const ParspanRow *parspan_judge_opaque_wait(const ParspanReport *report) {
  const ParspanRow *most = NULL;
  for (uint32_t i = 0; i < report->sites->count; i++) {
    const ParspanRow *row = &report->outcome->all_rows[i];
    if ((row->site->kind == PARSPAN_SITE_WAIT || row->facts.unmodelled) &&
        row->facts.wait_ns > (most ? most->facts.wait_ns : 0))
      most = row;
  }
  return most && parspan_ratio(most->facts.wait_ns, report->span_ns) >= BLOCKED_SHARE ? most : NULL;
}

static bool sets_team_size(const ParspanRow *row) {
  return row->facts.team_choices & 1U << PARSPAN_TEAM_SIZED &&
         row->facts.largest_team < PARSPAN_MANY_CORES;
}

const ParspanRow *parspan_judge_fixed_team(const ParspanReport *report) {
  return heaviest(report, sets_team_size);
}

bool parspan_judge_limited_team(const ParspanReport *report) {
  for (guint i = 0; i < report->outcome->rows->len;
       i++) /* a league divides the threads among its teams */
    if (((const ParspanRow *)report->outcome->rows->pdata[i])->site->kind == PARSPAN_SITE_TEAMS)
      return false;
  return report->totals.largest_team && report->totals.largest_team < report->part->launch_threads;
}

/* gcc's static loops look the same, so with those it is said only once more threads cannot tell. */
const ParspanRow *parspan_judge_per_thread_code(const ParspanReport *report) {
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    if (2 * row->per_thread_ns > report->work_ns &&
        row->facts.largest_team >= (row->site->by_gcc ? PARSPAN_MANY_CORES : 2))
      return row;
  }
  return NULL;
}

bool parspan_judge_crowded_blocking(const ParspanReport *report) {
  return parspan_judge_blocks(report) && parspan_run_is_crowded(report->run);
}

const ParspanRow *parspan_judge_piece_per_thread(const ParspanReport *report) {
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    ParspanSiteKind kind = row->site->kind;
    uint64_t team =
        kind == PARSPAN_SITE_LOOP ? row->facts.largest_team : report->totals.largest_team;
    if ((kind == PARSPAN_SITE_LOOP || kind == PARSPAN_SITE_TASKLOOP) && team < PARSPAN_MANY_CORES &&
        row->facts.pieces && row->facts.pieces == team * row->cost.instances &&
        parspan_ratio(row->cost.span_ns, report->span_ns) >= CAPPED_SHARE)
      return row;
  }
  return NULL;
}

bool parspan_judge_kernel_heavy(const ParspanReport *report) {
  const ParspanPart *part = report->part;
  return report->totals.threads > 1 && part->kernel_ns >= SHORTEST_JUDGED_RUN_NS &&
         report->outcome->serial_ns < report->work_ns / 2 &&
         report->totals.outside_ns < report->work_ns / 4 &&
         parspan_ratio(part->kernel_ns, part->cpu_ns) >= KERNEL_SHARE;
}

bool parspan_judge_unfollowed(const ParspanReport *report) {
  return report->part->unfollowed_ns >= UNFOLLOWED_FLOOR_NS &&
         parspan_ratio(report->part->unfollowed_ns, report->work_ns + report->totals.outside_ns) >=
             UNFOLLOWED_SHARE;
}

bool parspan_judge_blocks(const ParspanReport *report) {
  return report->outcome->blocked_ns >= BLOCKED_FLOOR_NS &&
         parspan_ratio(report->outcome->blocked_ns, report->outcome->blocked_span_ns) >=
             BLOCKED_SHARE;
}

const ParspanRow *parspan_judge_most_blocked(const ParspanReport *report) {
  const ParspanRow *most = NULL;
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    most = !most || row->blocked_ns > most->blocked_ns ? row : most;
  }
  return parspan_judge_blocks(report) ? most : NULL;
}

double parspan_judge_mpi_share(const ParspanReport *report) {
  double share = MIN(parspan_ratio(report->mpi_wait_ns, report->elapsed_ns), 1);
  return share >= BLOCKED_SHARE ? share : 0;
}

bool parspan_judge_saw_runtime(const ParspanReport *report) {
  return parspan_part_find_notice(report->part, PARSPAN_NOTICE_RUNTIME) ||
         !parspan_part_find_notice(report->part, PARSPAN_NOTICE_RUNTIME_HIDDEN);
}

uint64_t parspan_judge_held_ns(const ParspanReport *report) {
  return MAX(report->outcome->locked_ns, report->totals.top_lock_held_ns);
}

bool parspan_judge_lock_bound(const ParspanReport *report) {
  return report->outcome->locked_span_ns > report->outcome->blocked_span_ns &&
         2 * parspan_judge_held_ns(report) > report->outcome->blocked_span_ns;
}

static uint64_t mean_if_fine(const ParspanReport *report, uint64_t count, uint64_t fine_ns) {
  uint64_t mean_ns =
      count >= FINE_COUNT ? (report->work_ns - report->outcome->serial_ns) / count : fine_ns;
  return mean_ns < fine_ns ? MAX(mean_ns, 1) : 0;
}

uint64_t parspan_judge_fine_tasks_ns(const ParspanReport *report) {
  return mean_if_fine(report, report->totals.tasks + report->totals.pieces, FINE_TASK_NS);
}

uint64_t parspan_judge_fine_regions_ns(const ParspanReport *report) {
  return mean_if_fine(report, report->totals.barriers, FINE_REGION_NS);
}

double parspan_judge_ceiling_if_shared(const ParspanReport *report, const ParspanRow **most) {
  uint64_t inside_ns = 0;
  for (guint i = report->outcome->locks->len; i > 0; i--) {
    const ParspanRow *row = report->outcome->locks->pdata[i - 1];
    if (row->hidden <= PARSPAN_HIDDEN_STDOUT)
      continue;
    inside_ns += row->facts.held_ns;
    if (most)
      *most = row;
  }
  return parspan_ratio(inside_ns, report->work_ns) >= HIDDEN_LOCK_SHARE
             ? parspan_speedup_bound((double)report->work_ns, (double)inside_ns)
             : 0;
}

/* Any scheduler that keeps its threads busy ends within work / cores + span. */
double parspan_judge_missed_speedup(const ParspanReport *report) {
  report = report->base ? report->base : report;
  const ParspanTotals *totals = &report->totals;
  const ParspanOutcome *outcome = report->outcome;
  double cores = MIN(totals->largest_team == 1 ? 1 : parspan_outcome_cores(outcome),
                     parspan_run_cpus(report->run));
  uint64_t path_ns = parspan_outcome_least_ns(outcome);
  uint64_t busy_ns = MAX(outcome->work_ns + outcome->core_blocked_ns, path_ns);
  double expected_ns = (double)(busy_ns - path_ns) / cores + (double)path_ns;
  /* What other programs took is not this one's fault, and blocking has its own warning. */
  double taken_ns = totals->threads <= parspan_run_cpus(report->run)
                        ? (double)(totals->preempted_ns + totals->paused_ns)
                        : 0;
  /* Beside a region, other work may have had the threads. */
  taken_ns += report->run->phase.region ? (double)totals->outside_ns / cores : 0;
  taken_ns += (double)report->mpi_wait_ns;
  bool missed = report->elapsed_ns >= SHORTEST_JUDGED_RUN_NS && expected_ns > 0 &&
                !parspan_judge_blocks(report) &&
                expected_ns + taken_ns < SHORT_OF_EXPECTED * (double)report->elapsed_ns;
  return missed ? (double)report->work_ns / expected_ns : 0;
}
