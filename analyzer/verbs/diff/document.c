#include "verbs/diff/diff.h"

#include "profiles/document.h"

/* The rows that grew most, of which the last are those that shrank most. */
#define SHOWN_ROWS 8U
#define SHOWN_LAST 2U
#define SHOWN_FINDINGS 5U
/* A row that changed by less than this share of the work is left for --all. */
#define SHOWN_SHARE 0.005

static const char *const sides[] = {"base", "new"};
static const char *const keys[] = {"work_ns",      "span_ns",    "tasks",    "overhead_ns",
                                   "lock_wait_ns", "elapsed_ns", "locked_ns"};

static long double unless_negative(double number) {
  return parspan_known_if(number >= 0, number);
}

static long double significance(const ParspanDelta *delta) {
  return parspan_known_if(delta->noise != PARSPAN_NOISE_UNKNOWN,
                          delta->noise == PARSPAN_NOISE_BEYOND);
}

static double added_to(const ParspanDelta *delta, ParspanMetric metric) {
  return parspan_subject_value(delta->sides[PARSPAN_NEW], metric) -
         parspan_subject_value(delta->sides[PARSPAN_BASE], metric);
}

static const char *name_of(ParspanItem *item, const ParspanDelta *delta) {
  const ParspanSubject *subject = parspan_delta_subject(delta);
  return delta->table > PARSPAN_TABLE_LOCKS
             ? subject->site.name.function
             : parspan_keep(item, parspan_row_describe(&subject->row));
}

static void put_test(ParspanItem *row, const ParspanDelta *delta, const char *heading) {
  parspan_put_ratio(row, "inflation", unless_negative(parspan_delta_inflation(delta)),
                    .heading = heading, .remark = delta->noise == PARSPAN_NOISE_BEYOND ? "*" : " ");
  parspan_put_flag(row, "significant", significance(delta));
  parspan_put_ratio(row, "p_value", unless_negative(delta->chance));
}

/* The page's bar is full at `most`. */
static void put_change(ParspanItem *row, const ParspanDelta *delta, const char *key, double most) {
  static const char *const absences[] = {"new", "gone"};
  ParspanItemKind kind =
      parspan_metric_is_time(delta->metric) ? PARSPAN_ITEM_TIME : PARSPAN_ITEM_COUNT;
  double added = parspan_delta_added(delta);
  for (int side = 0; side < 2; side++)
    PARSPAN_PUT(row, kind, NULL, .number = delta->values[side], .heading = sides[side],
                .column = sides[side], .shown = delta->sides[side] ? NULL : absences[side]);
  PARSPAN_PUT(row, kind, key, .number = added, .heading = "added", .is_signed = true,
              .is_hot = added > 0, .bar = most > 0 ? fabs(added) / most : 0);
  put_test(row, delta, "ratio");
}

/* The CSV has a line for each metric of a subject. */
static void put_record(ParspanItem *parent, const char *record, const ParspanDelta *delta,
                       ParspanMetric metric) {
  ParspanItem *row = parspan_put_object(parent, NULL, .record = record,
                                        .not_in = PARSPAN_IN_JSON | PARSPAN_IN_PAGE);
  double values[2];
  for (int side = 0; side < 2; side++) {
    values[side] = parspan_subject_value(delta->sides[side], metric);
    parspan_put_count(row, sides[side], parspan_known_if(delta->sides[side], values[side]));
  }
  parspan_put_text(row, "metric", parspan_metric_name(metric));
  parspan_put_ratio(row, "inflation", unless_negative(parspan_inflation(values[0], values[1])));
  if (metric == delta->metric) {
    parspan_put_flag(row, "significant", significance(delta));
    parspan_put_text(row, "cause", parspan_cause_name(delta->cause));
  }
}

static void put_events(ParspanItem *list, const char *record, const ParspanDiff *diff,
                       const ParspanDelta *delta) {
  bool is_site = delta != diff->totals;
  for (guint i = 0; i < diff->events->len; i++) {
    const ParspanSharedEvent *event = &g_array_index(diff->events, ParspanSharedEvent, i);
    ParspanItem *row = parspan_put_object(list, NULL, .record = record);
    parspan_put_place(row, "name", event->name, .heading = "event", .column = "metric");
    parspan_put_place(row, NULL, is_site ? name_of(row, delta) : NULL, .heading = "In",
                      .shown = is_site ? NULL : "the program", .is_caption = true);
    double counts[2];
    for (int side = 0; side < 2; side++) {
      counts[side] = parspan_diff_count(diff, delta, event, side);
      parspan_put_count(row, sides[side], counts[side], .heading = sides[side],
                        .not_in = delta->sides[side] ? 0 : PARSPAN_IN_CSV);
    }
    parspan_put_ratio(row, "inflation", unless_negative(parspan_inflation(counts[0], counts[1])),
                      .heading = "ratio");
  }
}

static void put_side(ParspanItem *row, const ParspanDiff *diff, const ParspanDelta *delta,
                     int side) {
  const ParspanSubject *subject = delta->sides[side];
  bool is_lock = delta->table == PARSPAN_TABLE_LOCKS;
  if (!subject) {
    parspan_put_text(row, sides[side], NULL);
    return;
  }
  ParspanItem *costs = parspan_put_object(row, sides[side]);
  parspan_put_count(costs, "line", parspan_unless_zero(subject->before.name.line));
  parspan_put_count(costs, "count", parspan_subject_value(subject, PARSPAN_METRIC_COUNT));
  parspan_put_time(costs, is_lock ? "held_ns" : "work_ns",
                   parspan_subject_value(subject, PARSPAN_METRIC_WORK));
  if (is_lock)
    parspan_put_time(costs, "wait_ns", parspan_subject_value(subject, PARSPAN_METRIC_LOCK_WAIT));
  for (ParspanMetric metric = PARSPAN_METRIC_SPAN; !is_lock && metric < PARSPAN_METRIC_ELAPSED;
       metric++)
    parspan_put_count(costs, metric == PARSPAN_METRIC_SPAN ? "critical_ns" : keys[metric],
                      parspan_subject_value(subject, metric));
  if (delta->table == PARSPAN_TABLE_SITES && parspan_diff_has_cycles(diff))
    parspan_put_count(costs, "work_cycles",
                      parspan_subject_value(subject, PARSPAN_METRIC_WORK_CYCLES));
}

static void put_cause(ParspanItem *row, const ParspanDelta *delta) {
  const ParspanSpot *spot = delta->line;
  parspan_put_text(row, "cause", parspan_cause_name(delta->cause), .heading = "cause");
  parspan_put_text(row, "evidence", delta->evidence);
  parspan_put_place(row, spot ? NULL : "hot_line",
                    spot ? parspan_keep(row, parspan_spot_where(spot)) : NULL,
                    .heading = "mostly at");
  if (!spot)
    return;
  ParspanItem *line = parspan_put_object(row, "hot_line");
  parspan_put_text(line, "file", spot->file);
  parspan_put_count(line, "line", spot->line);
  parspan_put_text(line, "function", spot->function);
  parspan_put_time(line, "added_ns", delta->line_added_ns);
}

static void put_subject(ParspanItem *row, const ParspanDelta *delta, unsigned cause_not_in) {
  const ParspanSubject *subject = parspan_delta_subject(delta);
  if (delta->table > PARSPAN_TABLE_LOCKS) {
    parspan_put_text(row, "name", subject->site.name.function);
    parspan_put_text(row, "file", subject->site.name.file);
    return;
  }
  parspan_row_put_place(row, &subject->row);
  put_cause(parspan_put_object(row, NULL, .not_in = cause_not_in), delta);
}

static void put_cycles(ParspanItem *row, const ParspanDelta *site) {
  ParspanDelta cycles =
      parspan_delta_of(site->table, PARSPAN_METRIC_WORK_CYCLES, site->sides[0], site->sides[1]);
  parspan_put_ratio(row, "cycles_inflation", unless_negative(parspan_delta_inflation(&cycles)),
                    .heading = "in cycles");
  put_record(row, "site", site, cycles.metric);
}

static void put_delta(ParspanItem *row, const ParspanDiff *diff, const ParspanDelta *delta,
                      double most) {
  static const char *const records[] = {"site", "lock", "region", "function"};
  const char *record = records[delta->table];
  const ParspanSite *site = &parspan_delta_subject(delta)->site;
  bool is_lock = delta->table == PARSPAN_TABLE_LOCKS;
  parspan_put_place(row, NULL, name_of(row, delta), .heading = record, .column = "name");
  parspan_put_text(row, NULL, site->name.file, .column = "file");
  parspan_put_count(row, NULL, parspan_unless_zero(site->name.line), .column = "line");
  put_change(parspan_put_object(row, NULL, .not_in = PARSPAN_IN_CSV), delta,
             is_lock ? "added_wait_ns" : "added_work_ns", most);
  parspan_put_time(row, NULL, added_to(delta, is_lock ? PARSPAN_METRIC_WORK : PARSPAN_METRIC_SPAN),
                   .heading = is_lock ? "held" : "critical", .is_signed = true);
  put_subject(row, delta, PARSPAN_IN_TEXT);
  put_side(row, diff, delta, PARSPAN_BASE);
  put_side(row, diff, delta, PARSPAN_NEW);
  for (ParspanMetric metric = 0; metric < PARSPAN_METRIC_ELAPSED; metric++)
    if (!is_lock || metric == delta->metric)
      put_record(row, record, delta, metric);
  if (delta->table == PARSPAN_TABLE_SITES && parspan_diff_has_cycles(diff))
    put_cycles(row, delta);
  if (delta->table == PARSPAN_TABLE_SITES)
    put_events(parspan_put_list(row, "events"), record, diff, delta);
}

static void put_table(ParspanDocument *document, const ParspanDiff *diff, ParspanTable table) {
  static const char *const names[] = {"sites", "locks", "regions", "functions"};
  static const char *const titles[] = {"Own work by site", "Waiting by lock", "Work by region",
                                       "Own work by function"};
  ParspanItem *list = parspan_put_list(document, names[table], .heading = titles[table],
                                       .most = SHOWN_ROWS, .last = SHOWN_LAST);
  const ParspanDelta *deltas = (const ParspanDelta *)diff->tables[table]->data;
  double least = SHOWN_SHARE * diff->totals[PARSPAN_METRIC_WORK].values[PARSPAN_BASE];
  for (guint i = 0, count = diff->tables[table]->len; i < count; i++) {
    const ParspanDelta *delta = &deltas[i];
    bool came_or_went = table == PARSPAN_TABLE_SITES && (!delta->sides[0] || !delta->sides[1]);
    bool is_minor = !came_or_went && fabs(parspan_delta_added(delta)) < least;
    put_delta(parspan_put_object(list, NULL, .is_minor = is_minor), diff, delta,
              fmax(parspan_delta_added(deltas), -parspan_delta_added(&deltas[count - 1])));
  }
}

/* The verdict has the first. */
static void put_findings(ParspanItem *list, const GPtrArray *findings) {
  const unsigned unseen = PARSPAN_IN_TEXT | PARSPAN_IN_PAGE;
  for (guint i = 0; i < findings->len; i++) {
    const ParspanDelta *finding = findings->pdata[i];
    ParspanItem *row = parspan_put_object(list, NULL, .not_in = i ? 0 : unseen);
    put_subject(row, finding, unseen);
    put_test(row, finding, NULL);
    parspan_put_text(row, "metric", parspan_metric_name(finding->metric));
    parspan_put_time(row, "added_ns", parspan_delta_added_ns(finding));
    parspan_put_sentence(row, "text", parspan_keep(row, parspan_delta_describe(finding)));
  }
}

static void put_profile(ParspanDocument *document, const ParspanDiff *diff, int side) {
  const ParspanMeasure *measure = diff->sides[side];
  const ParspanPart *part = measure->report->part;
  g_autofree char *name = parspan_text_fit(measure->profile, PARSPAN_COLUMNS / 3);
  g_autofree char *lead = g_strdup_printf("%s  %s, %u run%s of", side ? "New " : "Base", name,
                                          measure->runs, parspan_plural(measure->runs));
  if (side == PARSPAN_NEW)
    parspan_report_put_title(document, lead, measure->report, true);
  else
    parspan_put_title(document, lead, part->command);
  ParspanItem *profile = parspan_put_object(document, sides[side]);
  parspan_put_text(profile, "profile", measure->profile);
  parspan_put_sentences(parspan_put_list(profile, "command"), part->command,
                        g_strv_length(part->command));
  parspan_put_count(profile, "rank", parspan_known_if(part->job.size, part->job.rank));
  parspan_put_count(profile, "runs", measure->runs);
  parspan_put_flag(profile, "complete", measure->report->complete);
  parspan_put_text(profile, "basis", parspan_basis_name(measure->report->basis));
  for (int i = 0; i < PARSPAN_N_SHOWN_METRICS; i++)
    parspan_put_count(profile, keys[i], diff->totals[i].values[side]);
  for (int i = 0; i < 2 && parspan_diff_has_cycles(diff); i++)
    parspan_put_count(profile, i ? "span_cycles" : "work_cycles", diff->cycles[i].values[side]);
  parspan_put_count(profile, "job_span_ns",
                    parspan_known_if(diff->job_span.sides[side], diff->job_span.values[side]));
}

static void put_total(ParspanItem *list, const ParspanDelta *total, const char *name,
                      const char *title) {
  ParspanItem *row = parspan_put_object(list, NULL, .record = "program");
  parspan_put_text(row, "metric", name, .heading = "", .shown = title);
  put_change(row, total, "added", 0);
}

static void put_totals(ParspanDocument *document, const ParspanDiff *diff) {
  static const char *const titles[] = {"Work",         "Span",    "Tasks",       "Overhead",
                                       "Lock waiting", "Elapsed", "Under a lock"};
  const ParspanDelta *totals = diff->totals;
  bool knows_noise = totals->noise != PARSPAN_NOISE_UNKNOWN;
  parspan_put_ratio(document, "work_inflation",
                    unless_negative(parspan_delta_inflation(&totals[PARSPAN_METRIC_WORK])));
  parspan_put_ratio(document, "span_inflation",
                    unless_negative(parspan_delta_inflation(&totals[PARSPAN_METRIC_SPAN])));
  parspan_put_flag(document, "noise_known", knows_noise);
  ParspanItem *list =
      parspan_put_list(document, "totals", .heading = "",
                       .remark = knows_noise ? "* a change beyond the noise" : NULL);
  for (ParspanMetric metric = 0; metric < PARSPAN_N_SHOWN_METRICS; metric++)
    put_total(list, &totals[metric], parspan_metric_name(metric), titles[metric]);
  if (diff->job_span.sides[PARSPAN_BASE])
    put_total(list, &diff->job_span, "job-span", "The job's span");
  for (int i = 0; i < 2 && parspan_diff_has_cycles(diff); i++)
    put_total(list, &diff->cycles[i], parspan_metric_name(diff->cycles[i].metric),
              i ? "Span in cycles" : "Work in cycles");
  put_events(parspan_put_list(document, "events"), "program", diff, totals);
}

/* In the CSV, each part of the ideal speed-up has a line. */
static void put_part(ParspanItem *parent, const char *key, const char *heading, double part,
                     double ideal) {
  ParspanItem *record = parspan_put_object(parent, NULL, .record = "scaling");
  bool is_loss = parent->key != NULL;
  parspan_put_text(record, NULL, key, .column = "metric");
  parspan_put_ratio(record, key, part, .heading = heading, .column = "new", .bar = part / ideal,
                    .is_hot = is_loss, .is_bold = !is_loss);
}

static void put_scaling(ParspanItem *list, const GArray *scalings) {
  static const char *const losses[] = {"inflation", "idleness", "overhead", "locks"};
  for (guint i = 0; i < scalings->len; i++) {
    const ParspanScalingRow *scaling = &g_array_index(scalings, ParspanScalingRow, i);
    ParspanItem *row = parspan_put_object(list, NULL);
    parspan_put_text(row, "profile", scaling->profile);
    parspan_put_count(row, "threads", scaling->threads, .heading = "threads", .column = "name");
    parspan_put_count(row, "cores", scaling->cores, .heading = "cores");
    parspan_put_time(row, "elapsed_ns", scaling->elapsed_ns, .heading = "elapsed");
    parspan_put_time(row, "work_ns", scaling->parts_ns[PARSPAN_LOSS_INFLATION], .heading = "work");
    put_part(row, "speedup", "speed-up", scaling->speedup, scaling->ideal);
    parspan_put_ratio(row, "ideal_speedup", scaling->ideal, .heading = "ideal");
    ParspanItem *lost = parspan_put_object(row, "lost");
    for (ParspanLoss loss = 0; loss < PARSPAN_N_LOSSES; loss++)
      put_part(lost, parspan_loss_name(loss), losses[loss], scaling->losses[loss], scaling->ideal);
  }
}

static void put_rank(ParspanItem *row, const ParspanRankDelta *rank) {
  const ParspanDelta *work = &rank->work;
  parspan_put_count(row, "rank", rank->rank, .heading = "rank", .column = "name");
  put_change(row, work, "added_work_ns", 0);
  parspan_put_time(row, NULL, added_to(work, PARSPAN_METRIC_MPI_WAIT), .heading = "in MPI",
                   .is_signed = true);
  for (int side = 0; side < 2; side++) {
    ParspanItem *costs = parspan_put_object(row, sides[side]);
    for (ParspanMetric metric = 0; metric < PARSPAN_N_SHOWN_METRICS; metric++)
      parspan_put_count(costs, keys[metric], parspan_subject_value(work->sides[side], metric));
    parspan_put_time(costs, "mpi_wait_ns",
                     parspan_subject_value(work->sides[side], PARSPAN_METRIC_MPI_WAIT));
  }
  for (ParspanMetric metric = 0; metric < PARSPAN_N_SHOWN_METRICS; metric++)
    put_record(row, "rank", work, metric);
}

static void put_gates(ParspanItem *list, const GArray *gates) {
  for (guint i = 0; i < gates->len; i++) {
    const ParspanGate *gate = &g_array_index(gates, ParspanGate, i);
    ParspanItem *row = parspan_put_object(list, NULL);
    parspan_put_text(row, "metric", parspan_metric_name(gate->metric), .heading = "metric");
    parspan_put_share(row, "limit", gate->share, .heading = "may grow by");
    parspan_put_flag(row, "failed", gate->has_failed, .heading = "failed");
    parspan_put_count(row, "rank", gate->rank ? (double)gate->rank->rank : NAN, .heading = "rank");
  }
}

/* For people, the events of the program and of its sites are one table. */
static void put_all_events(ParspanItem *list, const ParspanDiff *diff) {
  const GArray *sites = diff->tables[PARSPAN_TABLE_SITES];
  put_events(list, NULL, diff, diff->totals);
  list->most = diff->events->len;
  for (guint i = 0; i < sites->len; i++) {
    const ParspanDelta *site = &g_array_index(sites, ParspanDelta, i);
    put_events(list, NULL, diff, site);
    if (site->cause && i < SHOWN_FINDINGS)
      list->most = (i + 2) * diff->events->len;
  }
}

ParspanDocument *parspan_diff_document(const ParspanDiff *diff) {
  ParspanDocument *document = parspan_document_new(
      "parspan-diff-1", "record,file,line,name,metric,base,new,inflation,significant,cause");
  put_profile(document, diff, PARSPAN_BASE);
  put_profile(document, diff, PARSPAN_NEW);
  put_totals(document, diff);
  parspan_put_verdict(document, "verdict", diff->verdict);
  parspan_put_command(document, "command", diff->command);
  put_gates(parspan_put_list(document, "gates", .heading = "Gates", .not_in = PARSPAN_IN_TEXT),
            diff->gates);
  put_findings(
      parspan_put_list(document, "findings", .heading = "Also slower", .most = SHOWN_FINDINGS - 1),
      diff->findings);
  put_scaling(parspan_put_list(document, "scaling",
                               .heading = "Speed-up over the base, and what the rest was lost to"),
              diff->scaling);
  ParspanItem *ranks = parspan_put_list(document, "ranks", .heading = "Work by rank",
                                        .most = SHOWN_ROWS, .last = SHOWN_LAST);
  for (guint i = 0; i < diff->ranks->len; i++)
    put_rank(parspan_put_object(ranks, NULL), &g_array_index(diff->ranks, ParspanRankDelta, i));
  for (ParspanTable table = 0; table < PARSPAN_N_TABLES; table++)
    put_table(document, diff, table);
  put_all_events(parspan_put_list(document, NULL, .heading = "Events"), diff);
  parspan_put_warnings(document, diff->warnings);
  return document;
}
