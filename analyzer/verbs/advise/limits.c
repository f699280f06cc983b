/* What holds a program back besides its span. */
#include "verbs/advise/advise.h"

#include "profiles/judge.h"

#include <string.h>

/* A lock matters if it alone allows less than this many times the cores. */
#define LOCK_SLACK 2
#define BAD_EFFICIENCY 0.7

static void clear_limit(void *limit) {
  g_free(((ParspanLimit *)limit)->text);
}

G_GNUC_PRINTF(4, 5)
static void add(GArray *limits, const char *kind, bool comes_first, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_array_append_vals(limits,
                      &(ParspanLimit){kind, g_strdup_vprintf(format, arguments), comes_first}, 1);
  va_end(arguments);
}

static void add_lock(GArray *limits, const ParspanReport *report, uint32_t cores) {
  static const char *const remedies[PARSPAN_N_HIDDEN] = {
      "Hold it for less time, or give each thread data of its own and combine them at the end.",
      "Give each thread a generator of its own, as with rand_r() or erand48().",
      "Collect each thread's output in memory, and write it once.",
      "Give each thread its own stream, or write larger blocks.",
      "Allocate outside the parallel code, or use an allocator that scales.",
      "Hold it for less time, or give each thread data of its own."};
  uint64_t held_ns = parspan_judge_held_ns(report);
  double ceiling = parspan_outcome_lock_bound(report->outcome);
  double if_shared = parspan_judge_ceiling_if_shared(report, NULL);
  if (!held_ns || parspan_ratio(report->outcome->one_core_ns, held_ns) >= LOCK_SLACK * cores ||
      (report->outcome->top_lock->hidden && if_shared > 0 && 2 * if_shared < ceiling))
    return;
  g_autofree char *lock = parspan_row_describe(report->outcome->top_lock);
  add(limits, "lock", parspan_judge_lock_bound(report),
      "A lock limits the speed-up to %s: threads take turns for %s, most of all at %s. %s",
      parspan_figure_ratio(ceiling).text, PARSPAN_TIME(held_ns), lock,
      remedies[report->outcome->top_lock->hidden]);
}

static void add_blocking(GArray *limits, const ParspanReport *report) {
  const ParspanRow *most = parspan_judge_most_blocked(report);
  if (!most)
    return;
  g_autofree char *place = parspan_row_describe(most);
  add(limits, "blocking", 2 * report->outcome->blocked_ns > report->outcome->blocked_span_ns,
      "Blocking: the critical path sleeps or waits for I/O for %s, most of all in %s. Shorten "
      "that, or let those waits overlap, with each other or with other work.",
      PARSPAN_TIME(report->outcome->blocked_ns), place);
}

static void add_gaps(GArray *limits, const ParspanReport *report) {
  const ParspanRow *row;
  if (!parspan_judge_saw_runtime(report))
    add(limits, "unmodelled", true,
        "The program's runtime could not be observed, so its span is unknown. The warnings say "
        "why.");
  if (report->next_command && (row = parspan_judge_capped(report))) {
    g_autofree char *place = parspan_row_describe(row);
    add(limits, "capped", 2 * parspan_judge_capped_ns(report) > report->span_ns,
        "This profile cannot show how parallel %s is, since it was divided for this run's threads. "
        "Record it with more.",
        place);
  }
  if ((row = parspan_judge_unmodelled(report))) {
    g_autofree char *place = parspan_row_describe(row);
    add(limits, "unmodelled", false,
        "The span may be far longer than it looks: %s waits in ways that are not modelled.", place);
  }
}

GArray *parspan_limits_find(const ParspanReport *report, uint32_t cores) {
  GArray *limits = g_array_new(FALSE, FALSE, sizeof(ParspanLimit));
  g_array_set_clear_func(limits, clear_limit);
  add_lock(limits, report, cores);
  add_blocking(limits, report);
  add_gaps(limits, report);
  g_autoptr(GArray) doubts = parspan_report_list_doubts(report);
  for (guint i = 0; i < doubts->len; i++) {
    const ParspanDoubt *doubt = &g_array_index(doubts, ParspanDoubt, i);
    if (limits->len && strcmp(doubt->kind, "unexplained") == 0)
      continue;
    bool is_grain = strstr(doubt->kind, "-too-");
    add(limits, doubt->kind,
        (is_grain && report->span_ns < report->work_ns / cores) ||
            (strcmp(doubt->kind, "team-size") == 0 &&
             parspan_outcome_ceiling(report->outcome) >
                 PARSPAN_AMPLE * report->totals.largest_team) ||
            (strcmp(doubt->kind, "mpi") == 0 &&
             parspan_judge_mpi_share(report) >= PARSPAN_MOSTLY) ||
            (strcmp(doubt->kind, "lock") == 0 &&
             parspan_judge_ceiling_if_shared(report, NULL) * (double)report->span_ns <
                 (double)report->work_ns / 2),
        "%s%c%s. %s", strcmp(doubt->kind, "tasks-too-fine") == 0 ? "Tasks are too fine. " : "",
        g_ascii_toupper(doubt->clause[0]), doubt->clause + 1, doubt->remedy);
  }
  return limits;
}

void parspan_limits_add_shortfall(GArray *limits, const ParspanReport *report) {
  const ParspanTotals *totals = &report->totals;
  uint32_t threads = MIN(totals->largest_team > 1 ? totals->largest_team : totals->threads,
                         report->part->grant.hardware_threads);
  double speedup =
      parspan_ratio(report->work_ns + report->outcome->core_blocked_ns, report->elapsed_ns);
  if (threads < 2 || speedup >= BAD_EFFICIENCY * threads)
    return;
  if (parspan_run_cpus(report->run) < threads)
    add(limits, "cpus", true,
        "The recorded run reached a speed-up of only %s, since a quota or an affinity mask kept "
        "its %u threads to %g CPU%s.",
        parspan_figure_ratio(speedup).text, totals->threads, parspan_run_cpus(report->run),
        parspan_run_cpus(report->run) == 1 ? "" : "s");
  else
    add(limits, "unexplained", true,
        "The recorded run reached a speed-up of only %s on %u CPUs. Its threads were idle for %s, "
        "in the runtime for %s and without a CPU for %s.",
        parspan_figure_ratio(speedup).text, threads, PARSPAN_TIME(totals->idle_ns),
        PARSPAN_TIME(totals->overhead_ns), PARSPAN_TIME(totals->preempted_ns));
}
