/* Gathers the profiles, and says what stands in the way of comparing them. */
#include "verbs/diff/diff.h"

#include "findings/findings.h"
#include "profile/error.h"
#include "profiles/job.h"

#include <string.h>

/* Threads that waited this share of the work for a CPU had company on the machine. */
#define STARVED_SHARE 0.2
/* Against a base of next to nothing, any time would pass any limit. */
#define LEAST_GATED_NS 1e6
/* The share of all processes' work that the compared one must have, for a gate to mean much. */
#define GATED_SHARE 0.9

#define WARN(diff, ...) g_ptr_array_add((diff)->warnings, g_strdup_printf(__VA_ARGS__))

static void clear_delta(void *delta) {
  g_free(((ParspanDelta *)delta)->evidence);
}

static void clear_scaling_row(void *row) {
  g_free(((ParspanScalingRow *)row)->profile);
}

ParspanDiff *parspan_diff_new(void) {
  ParspanDiff *diff = g_new(ParspanDiff, 1);
  *diff = (ParspanDiff){.scaling = g_array_new(FALSE, FALSE, sizeof(ParspanScalingRow)),
                        .masked = g_array_new(FALSE, FALSE, sizeof(ParspanDelta)),
                        .findings = g_ptr_array_new(),
                        .events = g_array_new(FALSE, FALSE, sizeof(ParspanSharedEvent)),
                        .gates = g_array_new(FALSE, FALSE, sizeof(ParspanGate)),
                        .warnings = g_ptr_array_new_with_free_func(g_free)};
  g_array_set_clear_func(diff->scaling, clear_scaling_row);
  for (int i = 0; i < PARSPAN_N_TABLES; i++) {
    diff->tables[i] = g_array_new(FALSE, FALSE, sizeof(ParspanDelta));
    g_array_set_clear_func(diff->tables[i], clear_delta);
  }
  return diff;
}

void parspan_diff_free(ParspanDiff *diff) {
  for (int i = 0; i < PARSPAN_N_TABLES; i++)
    g_array_unref(diff->tables[i]);
  g_clear_pointer(&diff->sides[PARSPAN_BASE], parspan_measure_free);
  g_clear_pointer(&diff->sides[PARSPAN_NEW], parspan_measure_free);
  g_array_unref(diff->scaling);
  g_array_unref(diff->masked);
  g_ptr_array_unref(diff->findings);
  g_array_unref(diff->events);
  g_clear_pointer(&diff->ranks, g_array_unref);
  g_array_unref(diff->gates);
  g_ptr_array_unref(diff->warnings);
  g_free(diff->verdict);
  g_free(diff->command);
  g_free(diff);
}

static void warn_of_profile(ParspanDiff *diff, const ParspanMeasure *measure) {
  const ParspanReport *report = measure->report;
  const ParspanScalingRow *row =
      &g_array_index(diff->scaling, ParspanScalingRow, diff->scaling->len - 1);
  double cpu_wait_ns = parspan_subject_value(measure->program, PARSPAN_METRIC_CPU_WAIT);
  if (row->threads > row->cores)
    WARN(diff, "%s had %u threads on %u CPU%s, so it shows how only that many slow each other.",
         measure->profile, row->threads, row->cores, parspan_plural(row->cores));
  else if (cpu_wait_ns > STARVED_SHARE * (double)report->work_ns)
    WARN(diff,
         "In %s, threads waited %s for CPUs that other programs had. That counts as idleness, and "
         "hides contention between the threads.",
         measure->profile, PARSPAN_TIME(parspan_whole(cpu_wait_ns)));
  if (!report->job && report->processes && report->processes->len > 1)
    WARN(diff, "%s has %u processes. Only the one with the most work is compared.",
         measure->profile, report->processes->len);
  if (report->part->clock == PARSPAN_CLOCK_CYCLES && !measure->has_cycles)
    WARN(diff, "In %s, too few of the cycles were counted for them to be compared.",
         measure->profile);
  for (guint i = 0; i < measure->events->len; i++)
    if (!g_array_index(measure->events, ParspanMeasuredEvent, i).runs)
      WARN(diff, "In %s, the counter of %s was off for too long to be used.", measure->profile,
           g_array_index(measure->events, ParspanMeasuredEvent, i).name);
}

static void drop_repeated_warnings(GPtrArray *warnings) {
  for (guint i = warnings->len, first; i > 0; i--)
    if (g_ptr_array_find_with_equal_func(warnings, warnings->pdata[i - 1], g_str_equal, &first) &&
        first < i - 1)
      g_ptr_array_remove_index(warnings, i - 1);
}

gboolean parspan_diff_add(ParspanDiff *diff, ParspanMeasure *measure, GError **error) {
  const ParspanMeasure *base = diff->sides[PARSPAN_BASE];
  g_clear_pointer(&diff->sides[PARSPAN_NEW], parspan_measure_free);
  diff->sides[base ? PARSPAN_NEW : PARSPAN_BASE] = measure;
  if (base && !parspan_report_check_comparable(
                  &(ParspanNamedReport){base->profile, base->report},
                  &(ParspanNamedReport){measure->profile, measure->report}, diff->warnings, error))
    return FALSE;
  parspan_diff_add_scaling(diff, measure);
  warn_of_profile(diff, measure);
  drop_repeated_warnings(diff->warnings);
  return TRUE;
}

static void share_events(ParspanDiff *diff) {
  const GArray *base = diff->sides[PARSPAN_BASE]->events;
  const GArray *new = diff->sides[PARSPAN_NEW]->events;
  for (guint i = 0; i < base->len; i++) {
    for (guint j = 0; j < new->len; j++) {
      const ParspanMeasuredEvent *one = &g_array_index(base, ParspanMeasuredEvent, i);
      const ParspanMeasuredEvent *other = &g_array_index(new, ParspanMeasuredEvent, j);
      if (one->runs && other->runs && strcmp(one->name, other->name) == 0)
        g_array_append_vals(
            diff->events,
            &(ParspanSharedEvent){.name = one->name, .role = one->role, .indices = {i, j}}, 1);
    }
  }
  if (base->len && new->len && diff->events->len < MAX(base->len, new->len))
    WARN(diff, "Events that only one of the profiles counted are left out.");
}

static void warn_of_pair(ParspanDiff *diff) {
  guint matched = 0;
  const GArray *sites = diff->tables[PARSPAN_TABLE_SITES];
  for (guint i = 0; i < sites->len; i++) {
    const ParspanDelta *delta = &g_array_index(sites, ParspanDelta, i);
    matched += delta->sides[PARSPAN_BASE] && delta->sides[PARSPAN_NEW] &&
               delta->sides[PARSPAN_NEW]->site.kind != PARSPAN_SITE_SERIAL;
  }
  if (!matched && sites->len > 1)
    WARN(diff, "The profiles have no site in common. They are of different programs, or only one "
               "was built with -g.");
  for (int side = 0; side < 2; side++) {
    const ParspanMeasure *measure = diff->sides[side];
    if (measure->report->basis >= PARSPAN_BASIS_AS_SCHEDULED)
      WARN(diff, "The span of %s is %s.", measure->profile,
           measure->report->basis == PARSPAN_BASIS_LOWER_BOUND
               ? "only a lower bound"
               : "as scheduled: it follows the number of threads");
  }
}

static bool has_busy_siblings(const ParspanReport *report) {
  double all_ns = 0;
  for (guint i = 0; report->processes && i < report->processes->len; i++)
    all_ns += (double)g_array_index(report->processes, ParspanProcessRow, i).work_ns;
  return (double)(report->job ? report->job->work_ns : report->work_ns) < GATED_SHARE * all_ns;
}

static int failure_of(const ParspanReport *report) {
  const GArray *failed = report->job ? report->job->with[PARSPAN_RANK_FAILED] : NULL;
  return failed && failed->len
             ? parspan_job_find_rank(report->job, g_array_index(failed, uint32_t, 0))->launch_status
             : report->part->launch_status;
}

/* A run that was cut short, or that failed, has less work and would pass. */
static gboolean check_gated(const ParspanMeasure *measure, const ParspanMeasure *other,
                            GError **error) {
  const ParspanReport *report = measure->report;
  int status = failure_of(report);
  const char *cause = !report->complete ? "is incomplete, and `parspan report` says why"
                      : status && status != failure_of(other->report) ? "is of a run that failed"
                      : parspan_measure_job_size(measure) != parspan_measure_job_size(other)
                          ? "has another number of ranks"
                      : has_busy_siblings(report) ? "has much of its work in other processes"
                                                  : NULL;
  return !cause ||
         parspan_fail(error, PARSPAN_ERROR_FAILED,
                      "--fail-over cannot judge %s, which %s. Record one whole run of one program.",
                      measure->profile, cause);
}

/* Work that one thread ran in a region, and that was not told apart, has the span of serial code.
 */
static gboolean check_span_gate(const ParspanDiff *diff, GError **error) {
  const ParspanMeasure *base = diff->sides[PARSPAN_BASE];
  const ParspanRow *cap = parspan_report_find_cap(base->report);
  g_autofree char *place = cap && cap->facts.largest_team <= 1 ? parspan_row_describe(cap) : NULL;
  return !place ||
         parspan_fail(error, PARSPAN_ERROR_FAILED,
                      "--fail-over cannot judge the span. In %s, one thread ran %s, whose "
                      "parallelism could not be seen, so losing that would not show. "
                      "Record both with --threads 2 or more.",
                      base->profile, place);
}

static double excess_of(const ParspanGate *gate, const ParspanDelta *delta) {
  double least = gate->metric == PARSPAN_METRIC_TASKS ? 0 : LEAST_GATED_NS;
  if (parspan_metric_is_cycles(delta->metric))
    least *= parspan_subject_ghz(delta->sides[PARSPAN_BASE]);
  return parspan_delta_added(delta) - MAX(gate->share * delta->values[PARSPAN_BASE], least);
}

/* One slow rank holds up a job, so each is held to the limit. So is the span across them. */
static void judge_gate(const ParspanDiff *diff, ParspanGate *gate) {
  double most = excess_of(gate, parspan_diff_gated(diff, gate->metric));
  for (guint i = 0; i < diff->ranks->len; i++) {
    const ParspanRankDelta *rank = &g_array_index(diff->ranks, ParspanRankDelta, i);
    ParspanDelta delta = parspan_rank_delta(rank, gate->metric);
    if (!gate->rank || excess_of(gate, &delta) > most) {
      gate->rank = rank;
      most = excess_of(gate, &delta);
    }
  }
  gate->is_of_job =
      gate->metric == PARSPAN_METRIC_SPAN && excess_of(gate, &diff->job_span) > MAX(most, 0);
  gate->rank = gate->is_of_job ? NULL : gate->rank;
  gate->has_failed = most > 0 || gate->is_of_job;
}

static gboolean judge_gates(ParspanDiff *diff, GError **error) {
  for (int side = 0; side < 2 && diff->gates->len; side++)
    if (!check_gated(diff->sides[side], diff->sides[!side], error))
      return FALSE;
  for (guint i = 0; i < diff->gates->len; i++) {
    ParspanGate *gate = &g_array_index(diff->gates, ParspanGate, i);
    judge_gate(diff, gate);
    if (gate->metric == PARSPAN_METRIC_SPAN && !gate->has_failed && !check_span_gate(diff, error))
      return FALSE;
  }
  return TRUE;
}

gboolean parspan_diff_finish(ParspanDiff *diff, GError **error) {
  share_events(diff);
  parspan_diff_compare(diff);
  parspan_diff_compare_ranks(diff);
  warn_of_pair(diff);
  parspan_diff_add_verdict(diff);
  return judge_gates(diff, error);
}
