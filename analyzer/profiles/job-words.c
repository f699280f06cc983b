/* What the verdict and the warnings say of a job. No sentence grows with the number of ranks. */
#include "profiles/order.h"

#define NAMED_RANGES 6U

static char *describe_ranges(const char *noun, const GArray *ranges, uint32_t count) {
  GString *text = g_string_append(g_string_new(noun), count == 1                    ? " "
                                                      : g_str_has_suffix(noun, "s") ? "es "
                                                                                    : "s ");
  for (guint i = 0; i < MIN(ranges->len, NAMED_RANGES); i++) {
    const ParspanRankRange *range = &g_array_index(ranges, ParspanRankRange, i);
    g_string_append_printf(text, "%s%u", i ? ", " : "", range->first);
    if (range->last > range->first)
      g_string_append_printf(text, "-%u", range->last);
    count -= range->last - range->first + 1;
  }
  if (count)
    g_string_append_printf(text, " and %s more", parspan_figure_count(count).text);
  return g_string_free(text, FALSE);
}

char *parspan_numbers_describe(const char *noun, const GArray *numbers) {
  g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(ParspanRankRange));
  uint32_t count = 0;
  for (guint i = 0; i < numbers->len; i++) {
    uint32_t number = g_array_index(numbers, uint32_t, i);
    uint32_t step = i ? number - g_array_index(numbers, uint32_t, i - 1) : UINT32_MAX;
    count += step > 0;
    if (step <= 1)
      g_array_index(ranges, ParspanRankRange, ranges->len - 1).last = number;
    else
      g_array_append_vals(ranges, &(ParspanRankRange){.first = number, .last = number}, 1);
  }
  return describe_ranges(noun, ranges, count);
}

static void warn_of_trait(ParspanReport *report, ParspanRankTrait trait, const char *before,
                          const char *after) {
  g_autofree char *ranks = parspan_numbers_describe("rank", report->job->with[trait]);
  if (report->job->with[trait]->len)
    parspan_report_warn(report, "%s %s%s", before, ranks, after);
}

void parspan_report_warn_of_job(ParspanReport *report) {
  const ParspanJobReport *job = report->job;
  g_autofree char *missing = describe_ranges("rank", job->missing, job->n_missing);
  if (job->n_missing)
    parspan_report_warn(report,
                        "The profile lacks %s of %u. Such a rank did not start, ended before it "
                        "used MPI, OpenMP or oneTBB, or could not write to this folder.",
                        missing, job->size);
  warn_of_trait(report, PARSPAN_RANK_DIED, "The process of",
                " died: it was killed, or left without exit(). It counts as far as it got.");
  warn_of_trait(report, PARSPAN_RANK_FAILED, "The command of", " ended with a failure.");
  warn_of_trait(report, PARSPAN_RANK_INCOMPLETE, "The recording of",
                " is incomplete. `parspan report --rank N` says why.");
  warn_of_trait(report, PARSPAN_RANK_UNSEEN, "No MPI call of",
                " was intercepted, so any time spent spinning in MPI counts as work. Use `parspan "
                "record`, built with -Dmpi=enabled, on a program that is linked to a shared MPI. "
                "If a script starts the job, set PARSPAN_MPI=1.");
  report->complete &= !job->n_missing && !job->with[PARSPAN_RANK_DIED]->len &&
                      !job->with[PARSPAN_RANK_INCOMPLETE]->len;
}

static void add_outliers(const ParspanJobReport *job, GString *verdict, ParspanRankTrait trait) {
  const GArray *ranks = job->with[trait];
  bool is_heavy = trait == PARSPAN_RANK_HEAVY;
  uint64_t furthest_ns = job->median_work_ns;
  for (guint i = 0; i < ranks->len; i++) {
    uint64_t ns = parspan_job_find_rank(job, g_array_index(ranks, uint32_t, i))->work_ns;
    furthest_ns = is_heavy ? MAX(furthest_ns, ns) : MIN(furthest_ns, ns);
  }
  g_autofree char *names = parspan_numbers_describe("rank", ranks);
  if (ranks->len)
    g_string_append_printf(verdict, "R%s %s%s %s times the median rank's work. ", names + 1,
                           ranks->len == 1 ? "has" : "have",
                           ranks->len == 1 ? ""
                           : is_heavy      ? " up to"
                                           : " as little as",
                           PARSPAN_RATIO(furthest_ns, job->median_work_ns));
}

static void add_span(const ParspanJobReport *job, GString *verdict) {
  const ParspanJobOrder *order = job->order;
  g_autofree uint64_t *member_ns = g_new0(uint64_t, order->graph->members.count);
  uint32_t top = 0;
  for (guint i = 0; i < order->stretches->len; i++) {
    const ParspanRankStretch *stretch = &g_array_index(order->stretches, ParspanRankStretch, i);
    member_ns[stretch->member] += stretch->critical_ns;
    top = member_ns[stretch->member] > member_ns[top] ? stretch->member : top;
  }
  g_string_append_printf(
      verdict,
      "The job has %s of work and a span of %s%s, and %s of its critical path is on rank %u. ",
      PARSPAN_TIME(job->work_ns), order->basis == PARSPAN_BASIS_LOWER_BOUND ? "at least " : "",
      PARSPAN_TIME(order->span_ns), PARSPAN_PERCENT(member_ns[top], order->span_ns),
      order->graph->members.at[top].rank);
}

void parspan_job_add_verdict(const ParspanReport *report, GString *verdict) {
  const ParspanJobReport *job = report->job;
  const GArray *waiting = job->with[PARSPAN_RANK_WAITING];
  g_autofree char *waiters = parspan_numbers_describe("rank", waiting);
  g_autofree char *own = parspan_part_describe(report->part);
  add_outliers(job, verdict, PARSPAN_RANK_HEAVY);
  add_outliers(job, verdict, PARSPAN_RANK_LIGHT);
  if (waiting->len && !job->order->graph)
    g_string_append_printf(verdict, "Most of the time of %s goes to waiting in MPI. ", waiters);
  if (job->order->graph)
    add_span(job, verdict);
  g_string_append_printf(verdict,
                         report->outcome->job ? "Work, span and sites elsewhere are those of %s. "
                         : job->order->graph
                             ? "The rest is about %s alone. "
                             : "The span is per rank, and what follows is about %s. ",
                         own);
}
