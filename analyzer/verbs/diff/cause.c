/* Why a site has more work. A cause is named only if it can account for half of the time added. */
#include "verbs/diff/diff.h"

#include <math.h>
#include <string.h>

#define ENOUGH 0.5
/* Time that grows in step with a site's instances, within this share, is more of the same. */
#define IN_STEP 0.15
/* A count that grew by less than this is what it was. */
#define LEAST_GROWTH 1.1

/* In the order in which they are tried: faults run instructions, more instructions miss more, and a
 * contended line is a miss too. An instruction costs what it did in the base. */
static const struct {
  ParspanEventRole role;
  ParspanCause cause;
  double cost_ns;
} suspects[] = {
    {PARSPAN_ROLE_PAGE_FAULTS, PARSPAN_CAUSE_PAGE_FAULTS, 10000},
    {PARSPAN_ROLE_INSTRUCTIONS, PARSPAN_CAUSE_INSTRUCTIONS},
    {PARSPAN_ROLE_CONTENDED_LINES, PARSPAN_CAUSE_SHARING, 100},
    {PARSPAN_ROLE_REMOTE_MEMORY, PARSPAN_CAUSE_MEMORY, 150},
    {PARSPAN_ROLE_CACHE_MISSES, PARSPAN_CAUSE_MEMORY, 100},
};

const char *parspan_cause_name(ParspanCause cause) {
  static const char *const names[] = {NULL,           "unknown",     "sharing",
                                      "memory",       "page-faults", "more-instructions",
                                      "lock-waiting", "frequency"};
  return names[cause];
}

static double added(const ParspanDelta *delta, ParspanMetric metric) {
  return parspan_subject_value(delta->sides[PARSPAN_NEW], metric) -
         parspan_subject_value(delta->sides[PARSPAN_BASE], metric);
}

/* What a fault costs differs tenfold between machines, so the table has a dear one, as in a
 * virtual machine. All of it is in the kernel, and that time is measured. */
static bool has_kernel_time(const ParspanDiff *diff, const ParspanDelta *delta) {
  return !diff->sides[PARSPAN_NEW]->report->part->cpu_ns ||
         added(&diff->totals[0], PARSPAN_METRIC_KERNEL) >= ENOUGH * parspan_delta_added(delta);
}

static bool blame_event(const ParspanDiff *diff, ParspanDelta *delta,
                        const ParspanSharedEvent *event, size_t suspect) {
  double base = parspan_diff_count(diff, delta, event, PARSPAN_BASE);
  double new = parspan_diff_count(diff, delta, event, PARSPAN_NEW);
  double cost_ns = suspects[suspect].cost_ns > 0 ? suspects[suspect].cost_ns
                   : base > 0                    ? delta->values[PARSPAN_BASE] / base
                                                 : 0;
  if (event->role != suspects[suspect].role || new < LEAST_GROWTH * base ||
      (new - base) * cost_ns < ENOUGH *parspan_delta_added(delta) ||
      (event->role == PARSPAN_ROLE_PAGE_FAULTS && !has_kernel_time(diff, delta)))
    return false;
  delta->cause = suspects[suspect].cause;
  delta->evidence = g_strdup_printf("its count of %s went from %s to %s", event->name,
                                    parspan_figure_count(parspan_whole(base)).text,
                                    parspan_figure_count(parspan_whole(new)).text);
  return true;
}

static bool blame_events(const ParspanDiff *diff, ParspanDelta *delta) {
  for (size_t suspect = 0; suspect < G_N_ELEMENTS(suspects); suspect++)
    for (guint i = 0; i < diff->events->len; i++)
      if (blame_event(diff, delta, &g_array_index(diff->events, ParspanSharedEvent, i), suspect))
        return true;
  return false;
}

/* At the base's frequency, the new run's cycles would have taken this much less time. */
static bool blame_frequency(const ParspanDiff *diff, ParspanDelta *delta) {
  double base_ghz = parspan_subject_ghz(delta->sides[PARSPAN_BASE]);
  double new_ghz = parspan_subject_ghz(delta->sides[PARSPAN_NEW]);
  if (!parspan_diff_has_cycles(diff) || base_ghz <= 0 ||
      delta->values[PARSPAN_NEW] * (1 - new_ghz / base_ghz) < ENOUGH * parspan_delta_added(delta))
    return false;
  delta->cause = PARSPAN_CAUSE_FREQUENCY;
  delta->evidence = g_strdup_printf(
      "it ran at %.2f GHz where it had run at %.2f, and took %s times the cycles", new_ghz,
      base_ghz, parspan_figure_ratio(parspan_delta_inflation(delta) * new_ghz / base_ghz).text);
  return true;
}

/* Calls that lock take longer when they are contended, but also when there are more of them. */
static bool blame_locks(ParspanDelta *delta) {
  double code_ns = added(delta, PARSPAN_METRIC_LOCK_CODE);
  double wait_ns = added(delta, PARSPAN_METRIC_LOCK_WAIT);
  if (code_ns < ENOUGH * parspan_delta_added(delta) || wait_ns < code_ns / 10)
    return false;
  delta->cause = PARSPAN_CAUSE_LOCK_WAITING;
  delta->evidence =
      g_strdup_printf("samples show %s more in calls that take a lock, and %s more "
                      "of waiting",
                      PARSPAN_TIME(parspan_whole(code_ns)), PARSPAN_TIME(parspan_whole(wait_ns)));
  return true;
}

static bool blame_samples(ParspanDelta *delta) {
  static const struct {
    ParspanMetric metric;
    ParspanCause cause;
    const char *what;
  } seen[] = {
      {PARSPAN_METRIC_STALLS, PARSPAN_CAUSE_SHARING,
       "waiting for cache lines that another thread writes"},
      {PARSPAN_METRIC_SPIN, PARSPAN_CAUSE_LOCK_WAITING, "spinning"},
      {PARSPAN_METRIC_PAGES, PARSPAN_CAUSE_PAGE_FAULTS, "faulting, mapping and unmapping pages"}};
  for (size_t i = 0; i < G_N_ELEMENTS(seen); i++) {
    double ns = added(delta, seen[i].metric);
    if (ns <= 0 || ns < ENOUGH * parspan_delta_added(delta))
      continue;
    delta->cause = seen[i].cause;
    delta->evidence = g_strdup_printf("samples show %s more of %s", PARSPAN_TIME(parspan_whole(ns)),
                                      seen[i].what);
    return true;
  }
  return false;
}

static bool blame_count(const ParspanDiff *diff, ParspanDelta *delta) {
  double base = parspan_subject_value(delta->sides[PARSPAN_BASE], PARSPAN_METRIC_COUNT);
  double new = parspan_subject_value(delta->sides[PARSPAN_NEW], PARSPAN_METRIC_COUNT);
  bool has_same_threads = diff->sides[PARSPAN_BASE]->report->totals.threads ==
                          diff->sides[PARSPAN_NEW]->report->totals.threads;
  if (!has_same_threads || new < LEAST_GROWTH * base ||
      (base > 0 && fabs(new / base / parspan_delta_inflation(delta) - 1) > IN_STEP))
    return false;
  delta->cause = PARSPAN_CAUSE_INSTRUCTIONS;
  delta->evidence = base > 0 ? g_strdup_printf("it ran %s times where it had run %s",
                                               parspan_figure_count(parspan_whole(new)).text,
                                               parspan_figure_count(parspan_whole(base)).text)
                             : g_strdup("it did not run before");
  return true;
}

/* After an edit, a line may have been any of its function's. It is taken to have been the dearest.
 */
static double base_work_ns(const ParspanSubject *base, const ParspanSpot *spot,
                           bool is_same_build) {
  double most_ns = 0;
  GHashTableIter lines;
  const ParspanSubjectLine *line;
  g_hash_table_iter_init(&lines, base->lines);
  while (g_hash_table_iter_next(&lines, NULL, (void **)&line))
    if (g_strcmp0(line->spot.function, spot->function) == 0 &&
        (!is_same_build || line->spot.line == spot->line))
      most_ns = MAX(most_ns, line->work_ns);
  return most_ns;
}

static void find_line(const ParspanDiff *diff, ParspanDelta *delta) {
  const ParspanSubject *base = delta->sides[PARSPAN_BASE];
  const ParspanSubject *new = delta->sides[PARSPAN_NEW];
  bool is_same_build = parspan_parts_share_build(diff->sides[PARSPAN_BASE]->report->part,
                                                 diff->sides[PARSPAN_NEW]->report->part);
  GHashTableIter lines;
  const ParspanSubjectLine *line;
  g_hash_table_iter_init(&lines, new->lines);
  while (g_hash_table_iter_next(&lines, NULL, (void **)&line)) {
    double added_ns =
        line->work_ns / diff->sides[PARSPAN_NEW]->runs -
        (base ? base_work_ns(base, &line->spot, is_same_build) / diff->sides[PARSPAN_BASE]->runs
              : 0);
    if (added_ns > delta->line_added_ns) {
      delta->line = &line->spot;
      delta->line_added_ns = added_ns;
    }
  }
}

void parspan_diff_explain(const ParspanDiff *diff, ParspanDelta *delta) {
  if (delta->table == PARSPAN_TABLE_LOCKS) {
    delta->cause = PARSPAN_CAUSE_LOCK_WAITING;
    return;
  }
  if (blame_frequency(diff, delta))
    return; /* no line is to blame */
  if (!blame_locks(delta) && !blame_events(diff, delta) && !blame_samples(delta) &&
      !blame_count(diff, delta))
    delta->cause = PARSPAN_CAUSE_UNKNOWN;
  if (diff->sides[PARSPAN_BASE]->report->part->samples)
    find_line(diff, delta);
}
