#include "profiles/text.h"

static void print_title(ParspanPage *page, const char *lead, const ParspanReport *report,
                        bool names_rank) {
  const ParspanPhase *phase = &report->run->phase;
  parspan_page_title(page, lead, report->part->command);
  if (names_rank && report->part->job.size > 1)
    parspan_page_print(page, "Rank %u of %u\n", report->part->job.rank, report->part->job.size);
  if (phase->region) {
    parspan_page_print(page, "Only the region ");
    parspan_page_finish_line(page, g_array_index(report->part->regions, char *, phase->region));
  }
  if (phase->since_ns || phase->until_ns)
    parspan_page_print(page, "Only from %s to %s\n",
                       phase->since_ns ? PARSPAN_TIME(phase->since_ns) : "the start",
                       phase->until_ns ? PARSPAN_TIME(phase->until_ns) : "the end");
}

void parspan_report_print_title(ParspanPage *page, const char *lead, const ParspanReport *report) {
  print_title(page, lead, report, true);
}

void parspan_report_print_job_title(ParspanPage *page, const char *lead,
                                    const ParspanReport *report) {
  print_title(page, lead, report, false);
}
