/* A comparison in sentences. */
#include "verbs/diff/diff.h"

#include "format/names.h"

#include <math.h>

#define USUAL_REPEAT 5U

const char *parspan_metric_name(ParspanMetric metric) {
  static const char *const names[] = {"work",
                                      "span",
                                      "tasks",
                                      "overhead",
                                      "lock-wait",
                                      "elapsed",
                                      "locked",
                                      [PARSPAN_METRIC_WORK_CYCLES] = "work-cycles",
                                      [PARSPAN_METRIC_SPAN_CYCLES] = "span-cycles"};
  return names[metric];
}

static ParspanFigure figure_of(ParspanMetric metric, double value) {
  uint64_t whole = parspan_whole(fabs(value));
  return parspan_metric_is_time(metric) ? parspan_figure_time(whole) : parspan_figure_count(whole);
}

static void add_cause(GString *text, const ParspanDelta *finding) {
  static const char *const causes[] = {
      [PARSPAN_CAUSE_SHARING] = "cache lines that threads share",
      [PARSPAN_CAUSE_MEMORY] = "memory",
      [PARSPAN_CAUSE_PAGE_FAULTS] = "page faults",
      [PARSPAN_CAUSE_INSTRUCTIONS] = "more instructions",
      [PARSPAN_CAUSE_LOCK_WAITING] = "contention for a lock",
      [PARSPAN_CAUSE_FREQUENCY] = "the processor's frequency",
  };
  g_autofree char *line = finding->line ? parspan_spot_where(finding->line) : NULL;
  if (line)
    g_string_append_printf(text, " Samples put %s at %s.",
                           2 * finding->line_added_ns > parspan_delta_added(finding)
                               ? "most of that"
                               : "the largest part of that",
                           line);
  if (finding->evidence)
    g_string_append_printf(text, " The cause is %s: %s.", causes[finding->cause],
                           finding->evidence);
  else
    g_string_append(text, " The cause is unknown.");
}

char *parspan_delta_describe(const ParspanDelta *finding) {
  g_autofree char *place = parspan_row_describe(&parspan_delta_subject(finding)->row);
  ParspanFigure added = figure_of(finding->metric, parspan_delta_added(finding));
  if (finding->metric == PARSPAN_METRIC_LOCK_WAIT)
    return g_strdup_printf("Threads wait %s longer for %s.", added.text, place);
  place[0] = g_ascii_toupper(place[0]);
  if (finding->table == PARSPAN_TABLE_LOCKS)
    return g_strdup_printf("%s is held %s longer, and threads would take turns there.", place,
                           added.text);
  if (finding->metric == PARSPAN_METRIC_SPAN)
    return g_strdup_printf("%s holds %s more of the critical path.", place, added.text);
  if (finding->metric == PARSPAN_METRIC_WORK_CYCLES)
    return g_strdup_printf(
        "%s takes %s times the cycles, which a higher frequency hides: it ran at "
        "%.2f GHz where it had run at %.2f.",
        place, parspan_figure_ratio(parspan_delta_inflation(finding)).text,
        parspan_subject_ghz(finding->sides[PARSPAN_NEW]),
        parspan_subject_ghz(finding->sides[PARSPAN_BASE]));
  GString *text = g_string_new(NULL);
  g_string_printf(text, "%s has %s more work", place, added.text);
  if (parspan_delta_inflation(finding) > 0)
    g_string_append_printf(text, ", %s times as much",
                           parspan_figure_ratio(parspan_delta_inflation(finding)).text);
  add_cause(g_string_append_c(text, '.'), finding);
  return g_string_free(text, FALSE);
}

char *parspan_gate_describe(const ParspanDiff *diff, const ParspanGate *gate) {
  ParspanDelta delta = gate->rank        ? parspan_rank_delta(gate->rank, gate->metric)
                       : gate->is_of_job ? diff->job_span
                                         : *parspan_diff_gated(diff, gate->metric);
  const ParspanDelta *total = &delta;
  g_autofree char *whose = gate->rank ? g_strdup_printf("rank %u's ", gate->rank->rank)
                                      : g_strdup(gate->is_of_job ? "the job's " : "");
  return g_strdup_printf("%s%s went from %s to %s%s, which is %s the limit of %g%%.%s", whose,
                         parspan_metric_name(gate->metric),
                         figure_of(total->metric, total->values[PARSPAN_BASE]).text,
                         figure_of(total->metric, total->values[PARSPAN_NEW]).text,
                         parspan_metric_is_cycles(total->metric) ? " cycles" : "",
                         gate->has_failed ? "over" : "within", 100 * gate->share,
                         gate->has_failed && total->noise == PARSPAN_NOISE_WITHIN
                             ? " These runs cannot tell that from noise."
                             : "");
}

static const ParspanScalingRow *row_of(const ParspanDiff *diff, int side) {
  return &g_array_index(diff->scaling, ParspanScalingRow, side ? diff->scaling->len - 1 : 0);
}

static char *command_with(const ParspanDiff *diff, const char *options) {
  g_autofree char *own = parspan_text_command(diff->sides[PARSPAN_NEW]->report->part->command);
  uint32_t ranks = parspan_measure_job_size(diff->sides[PARSPAN_NEW]);
  g_autofree char *program =
      ranks > 1 ? g_strdup_printf("mpirun -n %u %s", ranks, own) : g_strdup(own);
  uint32_t base = row_of(diff, PARSPAN_BASE)->threads;
  uint32_t new = row_of(diff, PARSPAN_NEW)->threads;
  if (base == new)
    return g_strdup_printf("parspan record --threads %u %s -- %s", new, options, program);
  return g_strdup_printf("parspan diff --threads %u,%u %s -- %s", base, new, options, program);
}

static bool has_role(const ParspanDiff *diff, ParspanEventRole role) {
  for (guint i = 0; i < diff->events->len; i++)
    if (g_array_index(diff->events, ParspanSharedEvent, i).role == role)
      return true;
  return false;
}

/* Of the finding that the verdict is about. */
static bool has_unknown_cause(const ParspanDiff *diff) {
  return diff->findings->len &&
         ((const ParspanDelta *)diff->findings->pdata[0])->cause == PARSPAN_CAUSE_UNKNOWN;
}

/* The site or lock that added most without being shown to. */
static const ParspanDelta *find_doubtful(const ParspanDiff *diff) {
  const ParspanDelta *most = NULL;
  for (ParspanTable table = 0; table <= PARSPAN_TABLE_LOCKS; table++) {
    const ParspanDelta *first = (const ParspanDelta *)diff->tables[table]->data;
    if (diff->tables[table]->len && first->cause &&
        (!most || parspan_delta_added(first) > parspan_delta_added(most)))
      most = first;
  }
  return most;
}

static void add_speedup(GString *text, const ParspanDiff *diff) {
  static const char *const losses[] = {"work inflation", "idleness", "the runtime's overhead",
                                       "waiting for locks"};
  const ParspanScalingRow *base = row_of(diff, PARSPAN_BASE);
  const ParspanScalingRow *new = row_of(diff, PARSPAN_NEW);
  int most = 0;
  for (int i = 1; i < PARSPAN_N_LOSSES; i++)
    most = new->losses[i] > new->losses[most] ? i : most;
  g_string_append_printf(text, "On %u core%s it is %s times as fast as on %u", new->cores,
                         parspan_plural(new->cores), parspan_figure_ratio(new->speedup).text,
                         base->cores);
  if (new->speedup < 0.9 * new->ideal)
    g_string_append_printf(text, ", and the greatest loss is to %s", losses[most]);
  g_string_append(text, ". ");
}

static void add_outcome(GString *text, const ParspanDiff *diff) {
  const ParspanDelta *doubtful = find_doubtful(diff);
  g_autofree char *first =
      diff->findings->len ? parspan_delta_describe(diff->findings->pdata[0]) : NULL;
  g_autofree char *place =
      doubtful ? parspan_row_describe(&parspan_delta_subject(doubtful)->row) : NULL;
  if (first)
    g_string_append(text, first);
  else if (place)
    g_string_append_printf(text,
                           "No site or lock is shown to be slower. The median of %s grew by %s, "
                           "but the runs vary too much to tell that from noise.",
                           place, PARSPAN_TIME(parspan_whole(parspan_delta_added(doubtful))));
  else
    g_string_append(text, "No site or lock is notably slower.");
  for (ParspanMetric metric = 0; !first && metric < PARSPAN_N_SHOWN_METRICS; metric++) {
    const ParspanDelta *total = &diff->totals[metric];
    if (total->is_notable && total->noise != PARSPAN_NOISE_WITHIN &&
        parspan_delta_added(total) > 0 && metric != PARSPAN_METRIC_TASKS)
      g_string_append_printf(text, " Still, %s grew by %s in all.", parspan_metric_name(metric),
                             figure_of(metric, parspan_delta_added(total)).text);
  }
}

/* The command that would take away most doubt. */
static void add_next_step(GString *text, ParspanDiff *diff) {
  bool is_unknown = diff->totals[PARSPAN_METRIC_WORK].noise == PARSPAN_NOISE_UNKNOWN;
  bool needs_runs = is_unknown || (!diff->findings->len && find_doubtful(diff));
  bool needs_events = has_unknown_cause(diff) && !has_role(diff, PARSPAN_ROLE_CONTENDED_LINES);
  uint32_t runs = MIN(diff->sides[PARSPAN_BASE]->runs, diff->sides[PARSPAN_NEW]->runs);
  if (is_unknown)
    g_string_append(text, " Each profile has one run, so the noise is unknown.");
  if (!needs_runs && !needs_events)
    return;
  g_autofree char *options =
      g_strdup_printf("--repeat %u%s", needs_runs ? MAX(USUAL_REPEAT, 2 * runs) : runs,
                      needs_events ? " --events auto" : "");
  diff->command = command_with(diff, options);
  g_string_append_printf(
      text, " To tell%s%s, record both like this%s:", needs_runs ? " noise from change" : "",
      !needs_events ? ""
      : needs_runs  ? " and find the cause"
                    : " the cause",
      needs_events ? ", on a machine with hardware counters" : "");
}

void parspan_diff_add_verdict(ParspanDiff *diff) {
  GString *text = g_string_new(NULL);
  if (row_of(diff, PARSPAN_BASE)->cores != row_of(diff, PARSPAN_NEW)->cores)
    add_speedup(text, diff);
  parspan_diff_add_ranks_verdict(diff, text);
  add_outcome(text, diff);
  add_next_step(text, diff);
  diff->verdict = g_string_free(text, FALSE);
}
