/* Two jobs, rank by rank. */
#include "verbs/diff/diff.h"

#include "profiles/order.h"

#include <math.h>

#define WARN(diff, ...) g_ptr_array_add((diff)->warnings, g_strdup_printf(__VA_ARGS__))

static int by_work_added(const void *a, const void *b) {
  const ParspanRankDelta *ranks[] = {a, b};
  double first = parspan_delta_added(&ranks[0]->work);
  double second = parspan_delta_added(&ranks[1]->work);
  return first != second ? (first < second) - (first > second)
                         : parspan_descending(ranks[1]->rank, ranks[0]->rank);
}

GArray *parspan_ranks_pair(const ParspanMeasure *base, const ParspanMeasure *new) {
  GArray *pairs = g_array_new(FALSE, FALSE, sizeof(ParspanRankDelta));
  GHashTableIter ranks;
  g_hash_table_iter_init(&ranks, new->ranks);
  for (void *rank, *subject; g_hash_table_iter_next(&ranks, &rank, &subject);) {
    ParspanRankDelta pair = {GPOINTER_TO_UINT(rank),
                             {.sides = {g_hash_table_lookup(base->ranks, rank), subject}}};
    pair.work = parspan_rank_delta(&pair, PARSPAN_METRIC_WORK);
    if (pair.work.sides[PARSPAN_BASE])
      g_array_append_val(pairs, pair);
  }
  g_array_sort(pairs, by_work_added);
  return pairs;
}

ParspanDelta parspan_rank_delta(const ParspanRankDelta *rank, ParspanMetric metric) {
  return parspan_delta_of(0, metric, rank->work.sides[0], rank->work.sides[1]);
}

static void warn_of_jobs(ParspanDiff *diff) {
  const ParspanMeasure *base = diff->sides[PARSPAN_BASE];
  const ParspanMeasure *new = diff->sides[PARSPAN_NEW];
  g_autofree char *one = parspan_part_describe(base->report->part);
  g_autofree char *other = parspan_part_describe(new->report->part);
  if (g_str_equal(one, other))
    WARN(diff, "The totals, sites, locks, regions and functions are those of %s.", one);
  else
    WARN(diff, "The totals and the tables compare %s of %s with %s of %s.", one, base->profile,
         other, new->profile);
  if (parspan_measure_job_size(base) != parspan_measure_job_size(new))
    WARN(diff, "%s has %u rank%s and %s has %u, so a rank's share of the problem differs.",
         base->profile, parspan_measure_job_size(base),
         parspan_plural(parspan_measure_job_size(base)), new->profile,
         parspan_measure_job_size(new));
}

static void warn_of_ranks(ParspanDiff *diff, const ParspanMeasure *measure) {
  const ParspanJobReport *job = measure->report->job;
  g_autofree char *unseen =
      job ? parspan_numbers_describe("rank", job->with[PARSPAN_RANK_UNSEEN]) : NULL;
  if (job && job->with[PARSPAN_RANK_UNSEEN]->len)
    WARN(diff, "In %s, no MPI call of %s was intercepted, so waiting may count as work.",
         measure->profile, unseen);
}

static void compare_spans(ParspanDiff *diff) {
  ParspanMeasure *const *sides = diff->sides;
  if (!parspan_report_order(sides[PARSPAN_BASE]->report) ||
      !parspan_report_order(sides[PARSPAN_NEW]->report))
    return;
  diff->job_span = parspan_delta_of(0, PARSPAN_METRIC_JOB_SPAN, sides[PARSPAN_BASE]->program,
                                    sides[PARSPAN_NEW]->program);
  parspan_diff_test(diff, &diff->job_span, 1);
  for (int side = 0; side < 2; side++)
    if (sides[side]->report->job->order->gap)
      WARN(diff, "In %s, the job's span is a lower bound, since %s.", sides[side]->profile,
           sides[side]->report->job->order->gap);
}

void parspan_diff_compare_ranks(ParspanDiff *diff) {
  compare_spans(diff);
  diff->ranks = parspan_ranks_pair(diff->sides[PARSPAN_BASE], diff->sides[PARSPAN_NEW]);
  for (guint i = 0; i < diff->ranks->len; i++)
    parspan_diff_test(diff, &g_array_index(diff->ranks, ParspanRankDelta, i).work,
                      diff->ranks->len);
  if (diff->sides[PARSPAN_BASE]->report->job || diff->sides[PARSPAN_NEW]->report->job)
    warn_of_jobs(diff);
  for (int side = 0; side < 2; side++)
    warn_of_ranks(diff, diff->sides[side]);
}

static GArray *list_changed(const ParspanDiff *diff, double sign) {
  GArray *numbers = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  for (guint i = 0; i < diff->ranks->len; i++) {
    const ParspanRankDelta *rank = &g_array_index(diff->ranks, ParspanRankDelta, i);
    if (rank->work.is_notable && rank->work.noise != PARSPAN_NOISE_WITHIN &&
        sign * parspan_delta_added(&rank->work) > 0)
      g_array_append_val(numbers, rank->rank);
  }
  g_array_sort(numbers, parspan_ascending_u32);
  return numbers;
}

static void add_changed(const ParspanDiff *diff, GString *text, bool grew) {
  g_autoptr(GArray) numbers = list_changed(diff, grew ? 1 : -1);
  if (!numbers->len)
    return;
  g_autofree char *names = parspan_numbers_describe("rank", numbers);
  const ParspanRankDelta *most =
      &g_array_index(diff->ranks, ParspanRankDelta, grew ? 0 : diff->ranks->len - 1);
  g_string_append_printf(text, "The work of %s %s", names, grew ? "grew" : "shrank");
  if (numbers->len > 1)
    g_string_append_printf(text, ", most of all that of rank %u,", most->rank);
  g_string_append_printf(text, " by %s. ",
                         PARSPAN_TIME(parspan_whole(fabs(parspan_delta_added(&most->work)))));
}

static void add_span(const ParspanDiff *diff, GString *text) {
  const ParspanDelta *span = &diff->job_span;
  if (!span->is_notable || span->noise == PARSPAN_NOISE_WITHIN)
    return;
  g_string_append_printf(text, "The job's span %s from %s to %s",
                         parspan_delta_added(span) > 0 ? "grew" : "shrank",
                         PARSPAN_TIME(parspan_whole(span->values[PARSPAN_BASE])),
                         PARSPAN_TIME(parspan_whole(span->values[PARSPAN_NEW])));
  const ParspanJobOrder *order = parspan_report_order(diff->sides[PARSPAN_NEW]->report);
  const ParspanJobPathRow *top = (const ParspanJobPathRow *)order->rows->data;
  if (order->rows->len)
    g_string_append_printf(text, ", and %s of it is now %s on rank %u",
                           PARSPAN_PERCENT(top->critical_ns, order->span_ns), top->place,
                           top->rank);
  g_string_append(text, ". ");
}

void parspan_diff_add_ranks_verdict(const ParspanDiff *diff, GString *text) {
  add_span(diff, text);
  add_changed(diff, text, true);
  add_changed(diff, text, false);
}
