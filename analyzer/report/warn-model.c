/* Warnings about what the span assumes, or leaves out. */
#include "report/judge.h"

#define NOISE_SHARE 0.10

static void warn_of_schedule(ParspanReport *report, const ParspanRow *row, const char *place) {
  uint32_t threads = MAX(row->facts.largest_team, 1);
  if (row->own_basis != PARSPAN_BASIS_AS_SCHEDULED)
    return;
  if (row->facts.team_choices & 1U << PARSPAN_TEAM_UNSURE)
    parspan_report_warn(report,
                        "The program asks for one thread in %s, so it counts as serial. If that "
                        "follows the team size, record with --threads 2 or more.",
                        place);
  else if (row->per_thread_ns)
    parspan_report_warn(
        report,
        "In %s, each of %u thread%s ran %s outside any visible construct. That is %s"
        "work divided by thread number, whose span follows the team size, or work "
        "that every thread repeats, which grows with the team.",
        place, threads, parspan_plural(threads), PARSPAN_TIME(row->per_thread_ns / threads),
        row->site->by_gcc ? "a static loop (gcc's are invisible) or other " : "");
  else
    parspan_report_warn(report,
                        "The span of %s is as scheduled: a thread's pieces of it could not be told "
                        "apart, or waited for other work.",
                        place);
}

static void warn_of_team_size(ParspanReport *report, const ParspanRow *row, const char *place) {
  uint8_t choices = row->facts.team_choices;
  if (choices == 1U << PARSPAN_TEAM_SERIAL)
    parspan_report_warn(report,
                        "On any machine %s has one thread, so it counts as serial. The cause is "
                        "an if or num_threads clause, or nesting beyond OMP_MAX_ACTIVE_LEVELS.",
                        place);
  else if (choices & 1U << PARSPAN_TEAM_SIZED)
    parspan_report_warn(report,
                        "The program sets the team size of %s itself, to %u here. It can use "
                        "more cores only if that number grows.",
                        place, row->facts.largest_team);
}

static void warn_of_threads(ParspanReport *report, const ParspanRow *row, const char *place) {
  if (row->own_basis != PARSPAN_BASIS_LOWER_BOUND)
    return;
  parspan_report_warn(report,
                      "The synchronisation of %s is not modelled: %s. The span is a lower bound, "
                      "and any spinning counts as work.",
                      place,
                      !row->site->module ? "its creation and joining were not seen"
                      : row->facts.unmodelled
                          ? "it waits on a condition variable, semaphore or barrier"
                          : "a thread's own code may spin or signal unseen");
}

/* Keeps the warning of the most critical row, and counts the others. */
static void warn_of_rows(ParspanReport *report,
                         void (*warn)(ParspanReport *, const ParspanRow *, const char *)) {
  GPtrArray *warnings = report->warnings;
  guint first = warnings->len;
  for (guint i = 0; i < report->rows->len; i++) {
    const ParspanRow *row = report->rows->pdata[i];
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
  if (report->basis == PARSPAN_BASIS_ESTIMATED && report->totals.largest_team <= 1)
    parspan_report_warn(report,
                        "The estimated spans assume equal iterations, which one thread cannot "
                        "check. Record with --threads %d.",
                        PARSPAN_MANY_CORES);
}

static void warn_of_grain(ParspanReport *report) {
  uint64_t mean_ns = parspan_judge_fine_tasks_ns(report);
  if (mean_ns)
    parspan_report_warn(report,
                        "Tasks and chunks average only %s. At that size much of the work and "
                        "overhead is the runtime's and the recorder's own cost. Make them larger, "
                        "with a cut-off or a chunk size.",
                        PARSPAN_TIME(mean_ns));
  uint64_t noise_ns = 0;
  for (guint i = 0; i < report->rows->len; i++)
    noise_ns += ((const ParspanRow *)report->rows->pdata[i])->noise_ns;
  if (parspan_ratio(noise_ns, report->span_ns) >= NOISE_SHARE)
    parspan_report_warn(report,
                        "The span is at the noise floor: %s of it is in a few short strands that "
                        "took far longer than their like, as interrupts and page faults make them.",
                        PARSPAN_TIME(noise_ns));
}

/* Waits in the main thread, which has no row of its own to mark. */
static void warn_of_waits(ParspanReport *report) {
  const ParspanRow *most = NULL;
  for (uint32_t i = 0; i < report->sites->count; i++) {
    const ParspanRow *row = &report->all_rows[i];
    if (row->site->kind == PARSPAN_SITE_WAIT &&
        row->facts.wait_ns > (most ? most->facts.wait_ns : 0))
      most = row;
  }
  if (!most || parspan_ratio(most->facts.wait_ns, report->span_ns) < NOISE_SHARE)
    return;
  g_autofree char *where = parspan_site_where(most->site);
  parspan_report_warn(report,
                      "Threads waited %s on a condition variable, semaphore or barrier at %s. What "
                      "they waited for is not modelled, and is missing from the span.",
                      PARSPAN_TIME(most->facts.wait_ns), where);
}

void parspan_report_warn_of_model(ParspanReport *report) {
  warn_of_rows(report, warn_of_threads);
  warn_of_waits(report);
  warn_of_rows(report, warn_of_schedule);
  warn_of_rows(report, warn_of_team_size);
  warn_of_estimates(report);
  warn_of_grain(report);
}
