#include "verbs/diff/diff.h"

#include <math.h>

static const char *const keys[] = {"work_ns",      "span_ns",    "tasks",    "overhead_ns",
                                   "lock_wait_ns", "elapsed_ns", "locked_ns"};

static void add_whole(JsonBuilder *json, const char *key, double value) {
  json_builder_add_int_value(json_builder_set_member_name(json, key),
                             llround(CLAMP(value, -9e18, 9e18)));
}

/* Negative is null. */
static void add_known(JsonBuilder *json, const char *key, double ratio) {
  if (ratio < 0)
    parspan_json_text(json, key, NULL);
  else
    parspan_json_ratio(json, key, ratio);
}

static void add_rank(JsonBuilder *json, bool is_known, uint32_t rank) {
  if (is_known)
    parspan_json_count(json, "rank", rank);
  else
    parspan_json_text(json, "rank", NULL);
}

static void add_test(JsonBuilder *json, const ParspanDelta *delta) {
  add_known(json, "inflation", parspan_delta_inflation(delta));
  if (delta->noise == PARSPAN_NOISE_UNKNOWN)
    parspan_json_text(json, "significant", NULL);
  else
    parspan_json_flag(json, "significant", delta->noise == PARSPAN_NOISE_BEYOND);
  add_known(json, "p_value", delta->chance);
}

static void add_events(JsonBuilder *json, const ParspanDiff *diff, const ParspanDelta *delta) {
  parspan_json_begin_list(json, "events");
  for (guint i = 0; i < diff->events->len; i++) {
    const ParspanSharedEvent *event = &g_array_index(diff->events, ParspanSharedEvent, i);
    double base = parspan_diff_count(diff, delta, event, PARSPAN_BASE);
    double new = parspan_diff_count(diff, delta, event, PARSPAN_NEW);
    parspan_json_text(json_builder_begin_object(json), "name", event->name);
    add_whole(json, "base", base);
    add_whole(json, "new", new);
    add_known(json, "inflation", parspan_inflation(base, new));
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_side(JsonBuilder *json, const ParspanDelta *delta, int side) {
  const ParspanSubject *subject = delta->sides[side];
  bool is_lock = delta->table == PARSPAN_TABLE_LOCKS;
  json_builder_set_member_name(json, side == PARSPAN_NEW ? "new" : "base");
  if (!subject) {
    json_builder_add_null_value(json);
    return;
  }
  parspan_json_known_count(json_builder_begin_object(json), "line", subject->before.name.line);
  add_whole(json, "count", parspan_subject_value(subject, PARSPAN_METRIC_COUNT));
  add_whole(json, is_lock ? "held_ns" : "work_ns",
            parspan_subject_value(subject, PARSPAN_METRIC_WORK));
  if (is_lock)
    add_whole(json, "wait_ns", parspan_subject_value(subject, PARSPAN_METRIC_LOCK_WAIT));
  for (ParspanMetric metric = PARSPAN_METRIC_SPAN; !is_lock && metric < PARSPAN_METRIC_ELAPSED;
       metric++)
    add_whole(json, metric == PARSPAN_METRIC_SPAN ? "critical_ns" : keys[metric],
              parspan_subject_value(subject, metric));
  json_builder_end_object(json);
}

static void add_cause(JsonBuilder *json, const ParspanDelta *delta) {
  parspan_json_text(json, "cause", parspan_cause_name(delta->cause));
  parspan_json_text(json, "evidence", delta->evidence);
  json_builder_set_member_name(json, "hot_line");
  if (!delta->line) {
    json_builder_add_null_value(json);
    return;
  }
  parspan_json_text(json_builder_begin_object(json), "file", delta->line->file);
  parspan_json_count(json, "line", delta->line->line);
  parspan_json_text(json, "function", delta->line->function);
  add_whole(json, "added_ns", delta->line_added_ns);
  json_builder_end_object(json);
}

static void begin_delta(JsonBuilder *json, const ParspanDelta *delta) {
  const ParspanSubject *subject = parspan_delta_subject(delta);
  if (delta->table <= PARSPAN_TABLE_LOCKS) {
    parspan_row_begin_json(json, &subject->row);
    add_cause(json, delta);
  } else {
    parspan_json_text(json_builder_begin_object(json), "name", subject->site.name.function);
    parspan_json_text(json, "file", subject->site.name.file);
  }
  add_test(json, delta);
}

static void add_table(JsonBuilder *json, const ParspanDiff *diff, ParspanTable table) {
  static const char *const names[] = {"sites", "locks", "regions", "functions"};
  parspan_json_begin_list(json, names[table]);
  for (guint i = 0; i < diff->tables[table]->len; i++) {
    const ParspanDelta *delta = &g_array_index(diff->tables[table], ParspanDelta, i);
    begin_delta(json, delta);
    add_whole(json, table == PARSPAN_TABLE_LOCKS ? "added_wait_ns" : "added_work_ns",
              parspan_delta_added(delta));
    add_side(json, delta, PARSPAN_BASE);
    add_side(json, delta, PARSPAN_NEW);
    if (table == PARSPAN_TABLE_SITES)
      add_events(json, diff, delta);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_findings(JsonBuilder *json, const GPtrArray *findings) {
  parspan_json_begin_list(json, "findings");
  for (guint i = 0; i < findings->len; i++) {
    const ParspanDelta *finding = findings->pdata[i];
    g_autofree char *text = parspan_finding_describe(finding);
    begin_delta(json, finding);
    parspan_json_text(json, "metric", parspan_metric_name(finding->metric));
    add_whole(json, "added_ns", parspan_delta_added(finding));
    parspan_json_text(json, "text", text);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_profile(JsonBuilder *json, const ParspanDiff *diff, int side) {
  const ParspanMeasure *measure = diff->sides[side];
  char **command = measure->report->part->command;
  json_builder_begin_object(
      json_builder_set_member_name(json, side == PARSPAN_NEW ? "new" : "base"));
  parspan_json_text(json, "profile", measure->profile);
  parspan_json_texts(json, "command", command, g_strv_length(command));
  add_rank(json, measure->report->part->job.size, measure->report->part->job.rank);
  parspan_json_count(json, "runs", measure->runs);
  parspan_json_flag(json, "complete", measure->report->complete);
  parspan_json_text(json, "basis", parspan_basis_name(measure->report->basis));
  for (int i = 0; i < PARSPAN_N_SHOWN_METRICS; i++)
    add_whole(json, keys[i], diff->totals[i].values[side]);
  json_builder_end_object(json);
}

static void add_totals(JsonBuilder *json, const ParspanDiff *diff) {
  parspan_json_begin_list(json, "totals");
  for (ParspanMetric metric = 0; metric < PARSPAN_N_SHOWN_METRICS; metric++) {
    parspan_json_text(json_builder_begin_object(json), "metric", parspan_metric_name(metric));
    add_whole(json, "added", parspan_delta_added(&diff->totals[metric]));
    add_test(json, &diff->totals[metric]);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_scaling(JsonBuilder *json, const GArray *rows) {
  parspan_json_begin_list(json, "scaling");
  for (guint i = 0; i < rows->len; i++) {
    const ParspanScalingRow *row = &g_array_index(rows, ParspanScalingRow, i);
    parspan_json_text(json_builder_begin_object(json), "profile", row->profile);
    parspan_json_count(json, "threads", row->threads);
    parspan_json_count(json, "cores", row->cores);
    add_whole(json, "elapsed_ns", row->elapsed_ns);
    add_whole(json, "work_ns", row->parts_ns[PARSPAN_LOSS_INFLATION]);
    parspan_json_ratio(json, "speedup", row->speedup);
    parspan_json_ratio(json, "ideal_speedup", row->ideal);
    json_builder_begin_object(json_builder_set_member_name(json, "lost"));
    for (ParspanLoss loss = 0; loss < PARSPAN_N_LOSSES; loss++)
      parspan_json_ratio(json, parspan_loss_name(loss), row->losses[loss]);
    json_builder_end_object(json_builder_end_object(json));
  }
  json_builder_end_array(json);
}

static void add_rank_side(JsonBuilder *json, const ParspanRankDelta *rank, int side) {
  const ParspanSubject *subject = rank->work.sides[side];
  json_builder_begin_object(
      json_builder_set_member_name(json, side == PARSPAN_NEW ? "new" : "base"));
  for (ParspanMetric metric = 0; metric < PARSPAN_N_SHOWN_METRICS; metric++)
    add_whole(json, keys[metric], parspan_subject_value(subject, metric));
  add_whole(json, "mpi_wait_ns", parspan_subject_value(subject, PARSPAN_METRIC_MPI_WAIT));
  json_builder_end_object(json);
}

static void add_ranks(JsonBuilder *json, const GArray *ranks) {
  parspan_json_begin_list(json, "ranks");
  for (guint i = 0; i < ranks->len; i++) {
    const ParspanRankDelta *rank = &g_array_index(ranks, ParspanRankDelta, i);
    parspan_json_count(json_builder_begin_object(json), "rank", rank->rank);
    add_whole(json, "added_work_ns", parspan_delta_added(&rank->work));
    add_test(json, &rank->work);
    add_rank_side(json, rank, PARSPAN_BASE);
    add_rank_side(json, rank, PARSPAN_NEW);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_gates(JsonBuilder *json, const GArray *gates) {
  parspan_json_begin_list(json, "gates");
  for (guint i = 0; i < gates->len; i++) {
    const ParspanGate *gate = &g_array_index(gates, ParspanGate, i);
    parspan_json_text(json_builder_begin_object(json), "metric", parspan_metric_name(gate->metric));
    parspan_json_ratio(json, "limit", gate->share);
    parspan_json_flag(json, "failed", gate->has_failed);
    add_rank(json, gate->rank, gate->rank ? gate->rank->rank : 0);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

char *parspan_diff_to_json(const ParspanDiff *diff) {
  JsonBuilder *json = parspan_json_begin("parspan-diff-1", diff->warnings);
  parspan_json_text(json, "verdict", diff->verdict);
  parspan_json_text(json, "command", diff->command);
  add_known(json, "work_inflation", parspan_delta_inflation(&diff->totals[PARSPAN_METRIC_WORK]));
  add_known(json, "span_inflation", parspan_delta_inflation(&diff->totals[PARSPAN_METRIC_SPAN]));
  parspan_json_flag(json, "noise_known", diff->totals[0].noise != PARSPAN_NOISE_UNKNOWN);
  add_profile(json, diff, PARSPAN_BASE);
  add_profile(json, diff, PARSPAN_NEW);
  add_totals(json, diff);
  add_events(json, diff, &diff->totals[PARSPAN_METRIC_WORK]);
  add_scaling(json, diff->scaling);
  add_gates(json, diff->gates);
  add_ranks(json, diff->ranks);
  add_findings(json, diff->findings);
  for (ParspanTable table = 0; table < PARSPAN_N_TABLES; table++)
    add_table(json, diff, table);
  return parspan_json_end(json);
}
