/* Warnings about annotations and samples. */
#include "profiles/report.h"

#define MOST_NAMED 10U
#define UNSAMPLED_SHARE 0.25
#define UNSAMPLED_FLOOR_NS 50000000

static void warn_of_regions(ParspanReport *report) {
  const ParspanGraph *graph = report->run->graph;
  guint unmatched = 0;
  for (uint32_t i = 1; i < graph->n_regions; i++) {
    const char *name = g_array_index(report->part->regions, char *, i);
    const ParspanRegionFacts *facts = &graph->regions[i];
    /* A recording that was cut short is expected to end inside regions. */
    bool is_unended = facts->unended && report->part->exited;
    if (!(is_unended || facts->stray_ends) || unmatched++ >= MOST_NAMED)
      continue;
    if (is_unended)
      parspan_report_warn(report,
                          "The region \"%s\" has %s begin%s with no end in the same task. It "
                          "counts up to that task's end.",
                          name, parspan_figure_count(facts->unended).text,
                          parspan_plural(facts->unended));
    if (facts->stray_ends)
      parspan_report_warn(report,
                          "The region \"%s\" has %s end%s with no begin in the same task, which "
                          "count%s for nothing.",
                          name, parspan_figure_count(facts->stray_ends).text,
                          parspan_plural(facts->stray_ends), facts->stray_ends == 1 ? "s" : "");
  }
  if (unmatched > MOST_NAMED)
    parspan_report_warn(report, "%u more regions have an unmatched begin or end.",
                        unmatched - MOST_NAMED);
  if (graph->totals.unnamed_regions)
    parspan_report_warn(
        report,
        "Some annotations were left out, since a process can have only %u names of regions.",
        PARSPAN_MAX_REGIONS - 1);
}

static void warn_of_samples(ParspanReport *report) {
  const ParspanSamples *samples = report->part->samples;
  const ParspanCodeRow *unsampled = &report->unsampled;
  if (samples->damaged) {
    parspan_report_warn(report,
                        "The profile's samples are damaged or missing, so functions, lines and the "
                        "C library's locks may lack some. Record the program again.");
    return;
  }
  if (unsampled->critical_ns < UNSAMPLED_FLOOR_NS ||
      parspan_ratio(unsampled->critical_ns, report->span_ns) < UNSAMPLED_SHARE)
    return;
  const char *cause =
      samples->lost                               ? "Samples were lost while the machine was busy."
      : report->part->clock == PARSPAN_CLOCK_WALL ? "Samples do not show time off the CPU."
      : samples->gave_way ? "The program took the timer's signal for its own use."
      : samples->by_timer ? "The timer does not sample long system calls, or a thread with a small "
                            "signal stack of its own."
      : !samples->sees_kernel
          ? "This user may not sample the kernel: set kernel.perf_event_paranoid to 1."
          : "Its strands may be too short for samples.";
  parspan_report_warn(report,
                      "%s of the critical path has no samples, and so belongs to no function. %s",
                      PARSPAN_TIME(unsampled->critical_ns), cause);
}

void parspan_report_warn_of_code(ParspanReport *report) {
  warn_of_regions(report);
  if (report->part->samples)
    warn_of_samples(report);
}
