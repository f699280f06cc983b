/* Warnings about what the span assumes, or leaves out. */
#include "profiles/judge.h"

#define NOISE_SHARE 0.10
/* Recording a lock and its release costs about a tenth of this. */
#define FINE_LOCK_NS 600
#define MANY_LOCKS 1000
/* Among larger tasks, a strand that stands out is more likely real than an interrupt. */
#define NOISY_TASK_NS 50000

static void warn_of_schedule(ParspanReport *report, const ParspanRow *row, const char *place) {
  uint32_t threads = MAX(row->facts.largest_team, 1);
  if (row->own_basis != PARSPAN_BASIS_AS_SCHEDULED)
    return;
  if (row->facts.marks & 1U << PARSPAN_MARK_PARTITIONED)
    parspan_report_warn(
        report, "The span of %s holds for the pieces that its partitioner makes for %u thread%s.",
        place, threads, parspan_plural(threads));
  else if (row->facts.marks)
    return;
  else if (row->facts.team_choices & 1U << PARSPAN_TEAM_UNSURE)
    parspan_report_warn(report,
                        "The program asks for one thread in %s, so it counts as serial. If that "
                        "follows the team size, record with --threads 2 or more.",
                        place);
  else if (row->per_thread_ns)
    parspan_report_warn(
        report,
        "In %s, a team of %u ran %s in all outside any visible construct. That is %swork divided "
        "by thread number, whose span may follow the team size, or work that every thread repeats, "
        "which grows with the team.",
        place, threads, PARSPAN_TIME(row->per_thread_ns),
        row->site->by_gcc ? "a static loop or a master block (gcc's are invisible), other " : "");
  else
    parspan_report_warn(report,
                        "The span of %s is as scheduled: a thread's pieces of it could not be told "
                        "apart, or waited for other work.",
                        place);
}

static void warn_of_team_size(ParspanReport *report, const ParspanRow *row, const char *place) {
  uint8_t choices = row->facts.team_choices;
  if (choices == 1U << PARSPAN_TEAM_SERIAL && row->site->kind == PARSPAN_SITE_TEAMS)
    parspan_report_warn(report,
                        "libgomp runs %s one after another on any machine, so they count as "
                        "serial. Use a parallel region.",
                        place);
  else if (choices == 1U << PARSPAN_TEAM_SERIAL)
    parspan_report_warn(
        report,
        "With this input, %s has one thread on any machine, so it counts as serial. The cause is "
        "an if or num_threads clause, or nesting beyond OMP_MAX_ACTIVE_LEVELS.",
        place);
  else if (choices & 1U << PARSPAN_TEAM_SIZED)
    parspan_report_warn(report,
                        "The program sets the team size of %s itself, to %u here. It can use "
                        "more cores only if that number grows.",
                        place, row->facts.largest_team);
}

static const char *why_unmodelled(const ParspanRow *row) {
  if (row->site->kind == PARSPAN_SITE_GRAPH)
    return "a flow graph shows only the message that happened to start each task";
  if (row->facts.marks & 1U << PARSPAN_MARK_LAST_ARRIVAL)
    return "its combining steps show only the input that happened to end last";
  if (row->facts.unjoined)
    return "no wait that could be seen joins its tasks, as with enqueue()";
  if (!row->site->module)
    return "its creation and joining were not seen";
  return row->facts.unmodelled ? "it waits on a condition variable, semaphore, barrier or queue"
                               : "a thread's own code may spin, sleep or signal unseen";
}

static void warn_of_threads(ParspanReport *report, const ParspanRow *row, const char *place) {
  if (row->own_basis == PARSPAN_BASIS_LOWER_BOUND)
    parspan_report_warn(report,
                        "The synchronisation of %s is not modelled: %s. The span is a lower bound, "
                        "and any spinning counts as work.",
                        place, why_unmodelled(row));
}

static void warn_of_stealing(ParspanReport *report, const ParspanRow *row, const char *place) {
  if (row->facts.marks & (1U << PARSPAN_MARK_LAZY_REDUCTION | 1U << PARSPAN_MARK_LAZY_SCAN))
    parspan_report_warn(report,
                        "In %s, partial results were made and combined only where this run stole "
                        "work. On many cores there would be more: --split-reductions makes them "
                        "all, which can change a floating-point sum.",
                        place);
}

static void warn_of_tokens(ParspanReport *report, const ParspanRow *row, const char *place) {
  if (row->facts.marks & 1U << PARSPAN_MARK_FEW_TOKENS &&
      row->facts.largest_team < PARSPAN_MANY_CORES)
    parspan_report_warn(
        report,
        "The program lets %u item%s through %s at once, and the span holds for that. If it sets "
        "its tokens from the number of threads, it has more parallelism on a larger machine.",
        row->facts.largest_team, parspan_plural(row->facts.largest_team), place);
}

static void warn_of_order(ParspanReport *report, const ParspanRow *row, const char *place) {
  if (row->facts.marks & 1U << PARSPAN_MARK_ONE_ORDER)
    parspan_report_warn(
        report, "The items of %s may pass in any order, and its span is for this run's.", place);
}

/* Keeps the warning of the most critical row, and counts the others. */
static void warn_of_rows(ParspanReport *report,
                         void (*warn)(ParspanReport *, const ParspanRow *, const char *)) {
  GPtrArray *warnings = report->warnings;
  guint first = warnings->len;
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    g_autofree char *place = parspan_row_describe(row);
    if (parspan_row_matters(report, row))
      warn(report, row, place);
  }
  if (warnings->len <= first + 1)
    return;
  guint others = warnings->len - first - 1;
  g_autofree char *warning = g_strdup(warnings->pdata[first]);
  g_ptr_array_set_size(warnings, (gint)first);
  parspan_report_warn(report, "%s The like holds for %u more site%s.", warning, others,
                      parspan_plural(others));
}

static void warn_of_estimates(ParspanReport *report) {
  const ParspanRow *skewed = parspan_judge_skewed(report);
  if (skewed) {
    g_autofree char *place = parspan_row_describe(skewed);
    parspan_report_warn(
        report,
        "The threads' times in %s are skewed: the slowest took %s times the mean. "
        "Its iterations differ, so its real span may be far above the estimate. "
        "--threads %d narrows that; schedule(dynamic) measures it.",
        place,
        parspan_figure_ratio(skewed->facts.slowest_part_ns / skewed->facts.mean_part_ns).text,
        PARSPAN_MANY_CORES);
  }
  if (report->basis == PARSPAN_BASIS_ESTIMATED && report->totals.largest_team == 1)
    parspan_report_warn(report,
                        "The estimated spans assume equal iterations, which one thread cannot "
                        "check. Record with --threads %d.",
                        PARSPAN_MANY_CORES);
}

static const char *own_cost_doubt(const ParspanReport *report) {
  return report->part->costs.are_known
             ? "the recorder's own cost is large beside it, and was taken out by an estimate"
             : "much of that is the recorder's own cost, which was not taken out";
}

static void warn_of_grain(ParspanReport *report) {
  uint64_t mean_ns = parspan_judge_fine_tasks_ns(report);
  if (mean_ns)
    parspan_report_warn(report,
                        "Tasks and chunks average only %s, which includes the runtime's cost of "
                        "making them; %s. Make them larger, with a cut-off or a chunk size.",
                        PARSPAN_TIME(mean_ns), own_cost_doubt(report));
  uint64_t acquisitions = 0;
  for (guint i = 0; i < report->outcome->locks->len; i++)
    acquisitions += ((const ParspanRow *)report->outcome->locks->pdata[i])->facts.waits;
  if (acquisitions >= MANY_LOCKS && report->work_ns / acquisitions < FINE_LOCK_NS)
    parspan_report_warn(report,
                        "A lock is taken for every %s of work; %s. The held times are as rough.",
                        PARSPAN_TIME(report->work_ns / acquisitions), own_cost_doubt(report));
  uint64_t noise_ns = 0;
  for (guint i = 0; i < report->outcome->rows->len; i++)
    noise_ns += ((const ParspanRow *)report->outcome->rows->pdata[i])->noise_ns;
  uint64_t units = report->totals.tasks + report->totals.pieces;
  if (units && (report->work_ns - report->outcome->serial_ns) / units < NOISY_TASK_NS &&
      parspan_ratio(noise_ns, report->span_ns) >= NOISE_SHARE)
    parspan_report_warn(report,
                        "The span is at the noise floor: %s of it is in a few short strands that "
                        "took far longer than their like, as interrupts and page faults make them. "
                        "Recording with --repeat 3 takes interrupts out.",
                        PARSPAN_TIME(noise_ns));
}

/* Waits in the main thread, which has no row of its own to mark. */
static void warn_of_waits(ParspanReport *report) {
  const ParspanRow *most = parspan_judge_opaque_wait(report);
  if (!most)
    return;
  g_autofree char *where = parspan_site_where(most->site);
  parspan_report_warn(report,
                      "Threads waited %s on %s at %s. What they waited for is not modelled, and is "
                      "missing from the span.",
                      PARSPAN_TIME(most->facts.wait_ns),
                      most->site->kind == PARSPAN_SITE_WAIT
                          ? "a condition variable, semaphore, barrier or queue"
                          : "a lock that another thread releases",
                      where);
}

void parspan_report_warn_of_model(ParspanReport *report) {
  warn_of_rows(report, warn_of_threads);
  warn_of_waits(report);
  warn_of_rows(report, warn_of_schedule);
  warn_of_rows(report, warn_of_stealing);
  warn_of_rows(report, warn_of_tokens);
  warn_of_rows(report, warn_of_order);
  warn_of_rows(report, warn_of_team_size);
  warn_of_estimates(report);
  warn_of_grain(report);
}
