/* One table, with a row for each metric of each subject. */
#include "verbs/diff/diff.h"

static void add_place(GString *csv, const char *record, const ParspanDelta *delta) {
  const ParspanSubject *subject = parspan_delta_subject(delta);
  g_autofree char *place = subject->row.site && delta->table <= PARSPAN_TABLE_LOCKS
                               ? parspan_row_describe(&subject->row)
                               : g_strdup(subject->site.name.function);
  g_string_append_printf(csv, "%s,", record);
  parspan_csv_text(csv, subject->site.name.file, ',');
  g_string_append_printf(csv, "%.0u,", subject->site.name.line);
  parspan_csv_text(csv, place, ',');
}

static void add_values(GString *csv, const ParspanDelta *delta, const char *metric,
                       const double values[2], bool is_tested) {
  static const char *const answers[] = {"", "false", "true"};
  double inflation = parspan_inflation(values[PARSPAN_BASE], values[PARSPAN_NEW]);
  parspan_csv_text(csv, metric, ',');
  for (int side = 0; side < 2; side++)
    g_string_append_printf(csv, delta->sides[side] ? "%.0f," : ",", values[side]);
  g_string_append_printf(csv, inflation < 0 ? "," : "%.4f,", inflation);
  g_string_append_printf(csv, "%s,", is_tested ? answers[delta->noise] : "");
  parspan_csv_text(csv, is_tested ? parspan_cause_name(delta->cause) : NULL, '\n');
}

static void add_events(GString *csv, const ParspanDiff *diff, const char *record,
                       const ParspanDelta *delta) {
  for (guint i = 0; i < diff->events->len; i++) {
    const ParspanSharedEvent *event = &g_array_index(diff->events, ParspanSharedEvent, i);
    add_place(csv, record, delta);
    add_values(csv, delta, event->name,
               (double[]){parspan_diff_count(diff, delta, event, PARSPAN_BASE),
                          parspan_diff_count(diff, delta, event, PARSPAN_NEW)},
               false);
  }
}

static void add_delta(GString *csv, const ParspanDiff *diff, const ParspanDelta *delta) {
  static const char *const records[] = {"site", "lock", "region", "function"};
  for (ParspanMetric metric = 0; metric < PARSPAN_METRIC_ELAPSED; metric++) {
    if (delta->table == PARSPAN_TABLE_LOCKS && metric != delta->metric)
      continue;
    add_place(csv, records[delta->table], delta);
    add_values(csv, delta, parspan_metric_name(metric),
               (double[]){parspan_subject_value(delta->sides[PARSPAN_BASE], metric),
                          parspan_subject_value(delta->sides[PARSPAN_NEW], metric)},
               metric == delta->metric);
  }
  if (delta->table == PARSPAN_TABLE_SITES)
    add_events(csv, diff, records[delta->table], delta);
}

static void add_scaling(GString *csv, const GArray *rows) {
  for (guint i = 0; i < rows->len; i++) {
    const ParspanScalingRow *row = &g_array_index(rows, ParspanScalingRow, i);
    g_string_append_printf(csv, "scaling,,,%u,speedup,,%.4f,,,\n", row->threads, row->speedup);
    for (ParspanLoss loss = 0; loss < PARSPAN_N_LOSSES; loss++)
      g_string_append_printf(csv, "scaling,,,%u,%s,,%.4f,,,\n", row->threads,
                             parspan_loss_name(loss), row->losses[loss]);
  }
}

static void add_ranks(GString *csv, const GArray *ranks) {
  for (guint i = 0; i < ranks->len; i++) {
    const ParspanRankDelta *rank = &g_array_index(ranks, ParspanRankDelta, i);
    for (ParspanMetric metric = 0; metric < PARSPAN_N_SHOWN_METRICS; metric++) {
      g_string_append_printf(csv, "rank,,,%u,", rank->rank);
      ParspanDelta delta = parspan_rank_delta(rank, metric);
      add_values(csv, &rank->work, parspan_metric_name(metric), delta.values,
                 metric == PARSPAN_METRIC_WORK);
    }
  }
}

char *parspan_diff_to_csv(const ParspanDiff *diff) {
  GString *csv =
      g_string_new("record,file,line,name,metric,base,new,inflation,significant,cause\n");
  for (ParspanMetric metric = 0; metric < PARSPAN_N_SHOWN_METRICS; metric++) {
    const ParspanDelta *total = &diff->totals[metric];
    add_place(csv, "program", total);
    add_values(csv, total, parspan_metric_name(metric), total->values, true);
  }
  add_events(csv, diff, "program", &diff->totals[PARSPAN_METRIC_WORK]);
  add_scaling(csv, diff->scaling);
  add_ranks(csv, diff->ranks);
  for (ParspanTable table = 0; table < PARSPAN_N_TABLES; table++)
    for (guint i = 0; i < diff->tables[table]->len; i++)
      add_delta(csv, diff, &g_array_index(diff->tables[table], ParspanDelta, i));
  return g_string_free(csv, FALSE);
}
