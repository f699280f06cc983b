/* Pairs the two profiles' subjects, and tests each difference against the runs' noise. */
#include "verbs/diff/diff.h"

#include <math.h>

/* A machine's speed drifts between two recordings by more than it varies within one. */
#define MARGIN 1.1
#define LEAST_SHARE 0.02
#define LEAST_NS 3e6
#define LEVEL 0.05

/* The smallest change that matters, in the metric's own unit. */
static double least_of(const ParspanDiff *diff, ParspanMetric metric) {
  bool is_cycles = parspan_metric_is_cycles(metric);
  bool is_path = metric == PARSPAN_METRIC_SPAN || metric == PARSPAN_METRIC_ELAPSED ||
                 metric == PARSPAN_METRIC_JOB_SPAN;
  if (metric == PARSPAN_METRIC_TASKS)
    return 1;
  const ParspanSubject *program = diff->sides[PARSPAN_BASE]->program;
  return MAX(LEAST_NS * (is_cycles ? parspan_subject_ghz(program) : 1),
             LEAST_SHARE * parspan_subject_value(
                               program, is_path || is_cycles ? metric : PARSPAN_METRIC_WORK));
}

ParspanDelta parspan_delta_of(ParspanTable table, ParspanMetric metric, const ParspanSubject *base,
                              const ParspanSubject *new) {
  return (ParspanDelta){
      .table = table,
      .metric = metric,
      .sides = {base, new},
      .values = {parspan_subject_value(base, metric), parspan_subject_value(new, metric)}};
}

static GArray *series_of(const ParspanDiff *diff, const ParspanDelta *delta, int side) {
  if (delta->sides[side])
    return g_array_ref(delta->sides[side]->series[delta->metric]);
  return g_array_set_size(parspan_series_new(), diff->sides[side]->runs);
}

void parspan_diff_test(const ParspanDiff *diff, ParspanDelta *delta, guint rivals) {
  double least = least_of(diff, delta->metric);
  double error_ns = hypot(parspan_subject_value(delta->sides[PARSPAN_BASE], PARSPAN_METRIC_ERROR),
                          parspan_subject_value(delta->sides[PARSPAN_NEW], PARSPAN_METRIC_ERROR));
  g_autoptr(GArray) base = series_of(diff, delta, PARSPAN_BASE);
  g_autoptr(GArray) new = series_of(diff, delta, PARSPAN_NEW);
  delta->is_notable =
      fabs(parspan_delta_added(delta)) >= MAX(least, error_ns) &&
      MAX(delta->values[0], delta->values[1]) > MARGIN * MIN(delta->values[0], delta->values[1]);
  delta->chance = MIN(parspan_series_chance(base, new, MARGIN, least) * MAX(rivals, 1), 1);
  delta->noise = delta->chance < 0                            ? PARSPAN_NOISE_UNKNOWN
                 : delta->is_notable && delta->chance < LEVEL ? PARSPAN_NOISE_BEYOND
                                                              : PARSPAN_NOISE_WITHIN;
}

static GArray *list_landmarks(const GPtrArray *subjects) {
  GArray *marks = g_array_new(FALSE, FALSE, sizeof(ParspanLandmark));
  for (guint i = 0; i < subjects->len; i++)
    g_array_append_val(marks, ((const ParspanSubject *)subjects->pdata[i])->landmark);
  return marks;
}

static void pair_subjects(ParspanDiff *diff, ParspanTable table) {
  const GPtrArray *base = diff->sides[PARSPAN_BASE]->tables[table];
  const GPtrArray *new = diff->sides[PARSPAN_NEW]->tables[table];
  ParspanMetric metric =
      table == PARSPAN_TABLE_LOCKS ? PARSPAN_METRIC_LOCK_WAIT : PARSPAN_METRIC_WORK;
  g_autoptr(GArray) base_marks = list_landmarks(base);
  g_autoptr(GArray) new_marks = list_landmarks(new);
  g_autofree uint32_t *partners = parspan_landmarks_match(base_marks, new_marks);
  g_autofree bool *is_matched = g_new0(bool, base->len + 1);
  for (guint i = 0; i < new->len; i++) {
    guint partner = MIN(partners[i], base->len);
    is_matched[partner] = true;
    ParspanDelta delta = parspan_delta_of(
        table, metric, partner < base->len ? base->pdata[partner] : NULL, new->pdata[i]);
    g_array_append_val(diff->tables[table], delta);
  }
  for (guint i = 0; i < base->len; i++) {
    ParspanDelta delta = parspan_delta_of(table, metric, base->pdata[i], NULL);
    if (!is_matched[i])
      g_array_append_val(diff->tables[table], delta);
  }
}

static int by_time_added(const void *a, const void *b) {
  return (parspan_delta_added_ns(a) < parspan_delta_added_ns(b)) -
         (parspan_delta_added_ns(a) > parspan_delta_added_ns(b));
}

static int findings_by_time_added(const void *a, const void *b) {
  return by_time_added(*(void *const *)a, *(void *const *)b);
}

static bool is_slower(const ParspanDelta *delta) {
  return delta->is_notable && parspan_delta_added(delta) > 0;
}

/* Work passes to a new site, or to serial code that a new site ends, with no more of it being done.
 * The functions have been compared by now. */
static bool has_only_moved(const ParspanDiff *diff, const ParspanDelta *site) {
  const GArray *functions = diff->tables[PARSPAN_TABLE_FUNCTIONS];
  const ParspanDelta *function = functions->len ? &g_array_index(functions, ParspanDelta, 0) : NULL;
  double half_ns = parspan_delta_added(site) / 2;
  return (!site->sides[PARSPAN_BASE] ||
          site->sides[PARSPAN_BASE]->site.kind == PARSPAN_SITE_SERIAL) &&
         parspan_delta_added(&diff->totals[PARSPAN_METRIC_WORK]) < half_ns &&
         !(function && is_slower(function) && parspan_delta_added(function) >= half_ns);
}

/* A higher frequency can hide that a site does more. */
static void find_masked(ParspanDiff *diff, const ParspanDelta *site, guint rivals) {
  ParspanDelta cycles =
      parspan_delta_of(site->table, PARSPAN_METRIC_WORK_CYCLES, site->sides[0], site->sides[1]);
  parspan_diff_test(diff, &cycles, rivals);
  if (site->sides[PARSPAN_BASE] && is_slower(&cycles) && cycles.noise != PARSPAN_NOISE_WITHIN)
    g_array_append_val(diff->masked, cycles);
}

static void compare_table(ParspanDiff *diff, ParspanTable table) {
  GArray *deltas = diff->tables[table];
  pair_subjects(diff, table);
  g_array_sort(deltas, by_time_added);
  guint rivals = 0;
  for (guint i = 0; i < deltas->len; i++) {
    const ParspanDelta *delta = &g_array_index(deltas, ParspanDelta, i);
    rivals += MAX(delta->values[0], delta->values[1]) >= least_of(diff, delta->metric);
  }
  for (guint i = 0; i < deltas->len; i++) {
    ParspanDelta *delta = &g_array_index(deltas, ParspanDelta, i);
    parspan_diff_test(diff, delta, rivals);
    if (table == PARSPAN_TABLE_SITES && parspan_diff_has_cycles(diff) && !is_slower(delta))
      find_masked(diff, delta, rivals);
    if (table > PARSPAN_TABLE_LOCKS || !is_slower(delta) ||
        (table == PARSPAN_TABLE_SITES && has_only_moved(diff, delta)))
      continue;
    parspan_diff_explain(diff, delta);
    if (delta->noise != PARSPAN_NOISE_WITHIN)
      g_ptr_array_add(diff->findings, delta);
  }
}

/* Code can become less parallel and have no more work. Among equal paths the critical one moves at
 * random, so it is the whole span that is tested. */
static void find_longer_path(ParspanDiff *diff) {
  const ParspanDelta *span = &diff->totals[PARSPAN_METRIC_SPAN];
  const GArray *sites = diff->tables[PARSPAN_TABLE_SITES];
  const ParspanDelta *work = NULL;
  for (guint i = 0; i < sites->len; i++) {
    const ParspanDelta *site = &g_array_index(sites, ParspanDelta, i);
    ParspanDelta path = parspan_delta_of(site->table, span->metric, site->sides[0], site->sides[1]);
    if (parspan_delta_added(&path) > parspan_delta_added(&diff->path)) {
      diff->path = path;
      work = site;
    }
  }
  diff->path.is_notable = span->is_notable;
  diff->path.chance = span->chance;
  diff->path.noise = span->noise;
  if (!work || !is_slower(span) || span->noise == PARSPAN_NOISE_WITHIN ||
      !is_slower(parspan_diff_gated(diff, PARSPAN_METRIC_SPAN)))
    return;
  double inflation = parspan_delta_inflation(work);
  bool follows_work = is_slower(work) && (inflation < 0 || 2 * inflation * diff->path.values[0] >
                                                               diff->path.values[1]);
  if (!follows_work || work->noise == PARSPAN_NOISE_WITHIN)
    g_ptr_array_add(diff->findings, &diff->path);
}

/* On one thread nobody waits for a lock, however long it is held. */
static void find_longer_hold(ParspanDiff *diff) {
  const ParspanDelta *locked = &diff->totals[PARSPAN_METRIC_LOCKED];
  const GArray *locks = diff->tables[PARSPAN_TABLE_LOCKS];
  if (!is_slower(locked) || locked->noise == PARSPAN_NOISE_WITHIN ||
      locked->values[PARSPAN_NEW] < diff->totals[PARSPAN_METRIC_SPAN].values[PARSPAN_NEW])
    return;
  for (guint i = 0; i < locks->len; i++) {
    const ParspanDelta *wait = &g_array_index(locks, ParspanDelta, i);
    ParspanDelta hold =
        parspan_delta_of(wait->table, PARSPAN_METRIC_WORK, wait->sides[0], wait->sides[1]);
    if (!wait->cause && parspan_delta_added(&hold) > parspan_delta_added(&diff->hold))
      diff->hold = hold;
  }
  if (2 * parspan_delta_added(&diff->hold) < parspan_delta_added(locked))
    return;
  parspan_diff_test(diff, &diff->hold, 1);
  if (diff->hold.noise != PARSPAN_NOISE_WITHIN)
    g_ptr_array_add(diff->findings, &diff->hold);
}

void parspan_diff_compare(ParspanDiff *diff) {
  for (ParspanMetric metric = 0; metric < PARSPAN_N_SHOWN_METRICS; metric++) {
    ParspanDelta *total = &diff->totals[metric];
    *total = parspan_delta_of(0, metric, diff->sides[0]->program, diff->sides[1]->program);
    parspan_diff_test(diff, total, PARSPAN_N_SHOWN_METRICS);
  }
  for (guint i = 0; i < G_N_ELEMENTS(diff->cycles) && parspan_diff_has_cycles(diff); i++) {
    diff->cycles[i] = parspan_delta_of(0, PARSPAN_METRIC_WORK_CYCLES + i, diff->sides[0]->program,
                                       diff->sides[1]->program);
    parspan_diff_test(diff, &diff->cycles[i], PARSPAN_N_SHOWN_METRICS);
  }
  for (ParspanTable table = PARSPAN_N_TABLES; table > 0; table--)
    compare_table(diff, table - 1);
  for (guint i = 0; i < diff->masked->len; i++)
    g_ptr_array_add(diff->findings, &g_array_index(diff->masked, ParspanDelta, i));
  find_longer_path(diff);
  find_longer_hold(diff);
  g_ptr_array_sort(diff->findings, findings_by_time_added);
}
