#include "verbs/diff/measure.h"

#include "profiles/order.h"
#include "whatif/frequency.h"

#include <string.h>

/* An event whose counter was off for more of the work than this is left out of that run. */
#define MOST_UNCOUNTED 0.1

static ParspanSubject *subject_new(uint32_t runs) {
  ParspanSubject *subject = g_new0(ParspanSubject, 1);
  for (int i = 0; i < PARSPAN_N_METRICS; i++)
    subject->series[i] = g_array_set_size(parspan_series_new(), runs);
  subject->counts = parspan_series_new();
  subject->lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  return subject;
}

static void subject_free(void *data) {
  ParspanSubject *subject = data;
  for (int i = 0; i < PARSPAN_N_METRICS; i++)
    g_array_unref(subject->series[i]);
  g_array_unref(subject->counts);
  g_hash_table_unref(subject->lines);
  g_free(subject);
}

ParspanMeasure *parspan_measure_new(const char *profile) {
  ParspanMeasure *measure = g_new(ParspanMeasure, 1);
  *measure = (ParspanMeasure){.profile = g_strdup(profile),
                              .has_cycles = true,
                              .program = subject_new(0),
                              .ranks = g_hash_table_new_full(NULL, NULL, NULL, subject_free),
                              .events = g_array_new(FALSE, FALSE, sizeof(ParspanMeasuredEvent)),
                              .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                              .strings = g_string_chunk_new(4096)};
  for (int i = 0; i < PARSPAN_N_TABLES; i++)
    measure->tables[i] = g_ptr_array_new_with_free_func(subject_free);
  return measure;
}

void parspan_measure_free(ParspanMeasure *measure) {
  for (int i = 0; i < PARSPAN_N_TABLES; i++)
    g_ptr_array_unref(measure->tables[i]);
  g_clear_pointer(&measure->report, parspan_report_free);
  subject_free(measure->program);
  g_hash_table_unref(measure->ranks);
  g_array_unref(measure->events);
  g_hash_table_unref(measure->known);
  g_string_chunk_free(measure->strings);
  g_free(measure->profile);
  g_free(measure);
}

static char *keep(ParspanMeasure *measure, const char *text) {
  return text ? g_string_chunk_insert_const(measure->strings, text) : NULL;
}

static ParspanSite keep_site(ParspanMeasure *measure, ParspanSite site) {
  site.name.file = keep(measure, site.name.file);
  site.name.function = keep(measure, site.name.function);
  site.module = keep(measure, site.module);
  return site;
}

static ParspanSubject *subject_for(ParspanMeasure *measure, ParspanTable table,
                                   const ParspanRow *row, ParspanLandmark mark) {
  const ParspanSite *place = row->before ? row->before : row->site;
  g_autofree char *key = g_strdup_printf(
      "%d %s\n%s\n%s\n%" G_GINT64_FORMAT " %" G_GUINT64_FORMAT, table, mark.kind,
      mark.file ? mark.file : "", mark.function && !place->name.line ? mark.function : "",
      mark.position, place->name.is_approximate ? place->offset : 0);
  ParspanSubject *subject = g_hash_table_lookup(measure->known, key);
  if (subject)
    return subject;
  subject = subject_new(measure->runs);
  subject->landmark = mark;
  subject->landmark.file = keep(measure, mark.file);
  subject->landmark.function = keep(measure, mark.function);
  subject->site = keep_site(measure, *row->site);
  subject->before = keep_site(measure, *place);
  subject->row = (ParspanRow){.site = &subject->site,
                              .before = row->before ? &subject->before : NULL,
                              .hidden = row->hidden};
  g_hash_table_insert(measure->known, g_steal_pointer(&key), subject);
  g_ptr_array_add(measure->tables[table], subject);
  return subject;
}

static ParspanSubject *subject_of_row(ParspanMeasure *measure, ParspanTable table,
                                      const ParspanReport *report, const ParspanRow *row) {
  return subject_for(
      measure, table, row,
      parspan_site_landmark(report->sites, row->site, parspan_row_kind_name(row), &row->cost));
}

/* Its name is part of its kind, so that it matches no other. */
static ParspanSubject *subject_of_name(ParspanMeasure *measure, ParspanTable table,
                                       const ParspanSpot *spot) {
  ParspanSite site = {
      .name = {.file = (char *)spot->file, .line = 0, .function = (char *)spot->function},
      .module = spot->module};
  return subject_for(measure, table, &(ParspanRow){.site = &site},
                     (ParspanLandmark){.kind = keep(measure, spot->function),
                                       .file = spot->file ? spot->file : spot->module,
                                       .function = spot->function});
}

static void add(const ParspanMeasure *measure, ParspanSubject *subject, ParspanMetric metric,
                double value) {
  g_array_index(subject->series[metric], double, measure->runs - 1) += value;
}

static void add_costs(const ParspanMeasure *measure, ParspanSubject *subject, uint64_t work_ns,
                      uint64_t span_ns, uint64_t count) {
  add(measure, subject, PARSPAN_METRIC_WORK, (double)work_ns);
  add(measure, subject, PARSPAN_METRIC_SPAN, (double)span_ns);
  add(measure, subject, PARSPAN_METRIC_COUNT, (double)count);
}

static void add_usage(const ParspanMeasure *measure, ParspanSubject *subject,
                      const ParspanTaskUsage *usage) {
  add(measure, subject, PARSPAN_METRIC_TASKS, (double)usage->tasks);
  add(measure, subject, PARSPAN_METRIC_OVERHEAD, (double)usage->overhead_ns);
  add(measure, subject, PARSPAN_METRIC_LOCK_WAIT, (double)usage->lock_wait_ns);
}

static void add_line(ParspanMeasure *measure, ParspanSubject *subject, const ParspanSpot *spot,
                     double work_ns) {
  g_autofree char *key = parspan_spot_where(spot);
  ParspanSubjectLine *line = g_hash_table_lookup(subject->lines, key);
  if (!line) {
    line = g_new(ParspanSubjectLine, 1);
    *line = (ParspanSubjectLine){.spot = {.file = keep(measure, spot->file),
                                          .line = spot->line,
                                          .function = keep(measure, spot->function)}};
    g_hash_table_insert(subject->lines, g_steal_pointer(&key), line);
  }
  line->work_ns += work_ns;
}

static void add_mix(ParspanMeasure *measure, const ParspanReport *report, uint32_t index) {
  const ParspanRun *run = report->run;
  const ParspanMix *mix = &run->mixes->mixes.at[index];
  ParspanSubject *subject =
      subject_of_row(measure, PARSPAN_TABLE_SITES, report, &report->outcome->all_rows[mix->site]);
  for (uint32_t i = 0; i < mix->n_ingredients; i++) {
    const ParspanIngredient *part = &run->mixes->ingredients.at[mix->first_ingredient + i];
    const ParspanOrigin *origin = &run->origins->by_stack[part->stack];
    double ns = part->share * (double)mix->cost_ns;
    if (origin->lock)
      add(measure, subject,
          origin->is_waiting ? PARSPAN_METRIC_LOCK_WAIT : PARSPAN_METRIC_LOCK_CODE, ns);
    if (origin->line && !origin->is_waiting)
      add_line(measure, subject, &run->origins->spots.at[origin->line], ns);
  }
}

/* They are no work, but they are what got slower. */
static void add_stalls(const ParspanMeasure *measure, ParspanSubject *subject,
                       const ParspanRow *row) {
  add(measure, subject, PARSPAN_METRIC_WORK, (double)(row->stalled_ns + row->spin_ns));
  add(measure, subject, PARSPAN_METRIC_STALLS, (double)row->stalled_ns);
  add(measure, subject, PARSPAN_METRIC_SPIN, (double)row->spin_ns);
  add(measure, subject, PARSPAN_METRIC_PAGES, (double)(row->fault_ns + row->map_ns));
}

static void add_sites(ParspanMeasure *measure, const ParspanReport *report) {
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    ParspanSubject *subject = subject_of_row(measure, PARSPAN_TABLE_SITES, report, row);
    add_costs(measure, subject, row->cost.own_work_ns, row->cost.critical_ns, row->cost.instances);
    add_usage(measure, subject, &row->facts.usage);
    add_stalls(measure, subject, row);
    add_stalls(measure, measure->program, row);
  }
  for (uint32_t i = 1; i < report->run->mixes->mixes.count; i++)
    add_mix(measure, report, i);
  for (guint i = 0; i < report->outcome->locks->len; i++) {
    const ParspanRow *row = report->outcome->locks->pdata[i];
    ParspanSubject *subject = subject_of_row(measure, PARSPAN_TABLE_LOCKS, report, row);
    add_costs(measure, subject, row->facts.held_ns, 0, row->facts.waits);
    add(measure, subject, PARSPAN_METRIC_LOCK_WAIT, (double)row->facts.wait_ns);
  }
}

/* A site's stalls and spinning count too, as they do in its work. */
static void add_cycles(ParspanMeasure *measure, const ParspanReport *report) {
  measure->has_cycles &= parspan_run_knows_frequency(report->run);
  if (!measure->has_cycles)
    return;
  add(measure, measure->program, PARSPAN_METRIC_SPAN_CYCLES, (double)report->cycles->span_ns);
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    const ParspanSiteCost *own =
        &report->cycles->sites[parspan_outcome_site_of(report->outcome, row)];
    double ghz = parspan_ratio(row->facts.usage.cycles, row->facts.usage.counted_ns);
    double cycles = (double)own->own_work_ns + ghz * (double)(row->stalled_ns + row->spin_ns);
    ParspanSubject *subject = subject_of_row(measure, PARSPAN_TABLE_SITES, report, row);
    add(measure, subject, PARSPAN_METRIC_WORK_CYCLES, cycles);
    add(measure, subject, PARSPAN_METRIC_SPAN_CYCLES, (double)own->critical_ns);
    add(measure, measure->program, PARSPAN_METRIC_WORK_CYCLES, cycles);
  }
}

static void add_regions(ParspanMeasure *measure, const ParspanReport *report) {
  for (guint i = 0; i < report->regions->len; i++) {
    const ParspanRegionRow *row = &g_array_index(report->regions, ParspanRegionRow, i);
    ParspanSubject *subject =
        subject_of_name(measure, PARSPAN_TABLE_REGIONS, &(ParspanSpot){.function = row->name});
    add_costs(measure, subject, row->work_ns, row->critical_ns, row->count);
    add_usage(measure, subject, &row->usage);
  }
}

/* A function has the tasks and the overhead of the sites in it, and the waiting at its locks. */
static void add_functions(ParspanMeasure *measure, const ParspanReport *report) {
  g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = report->functions->len; i > 0; i--) {
    const ParspanCodeRow *row = &g_array_index(report->functions, ParspanCodeRow, i - 1);
    ParspanSubject *subject = subject_of_name(measure, PARSPAN_TABLE_FUNCTIONS, row->spot);
    add_costs(measure, subject, row->work_ns, row->critical_ns, row->samples);
    add(measure, subject, PARSPAN_METRIC_ERROR, (double)row->work_error_ns);
    g_hash_table_insert(by_name, (void *)row->spot->function, subject);
  }
  const GPtrArray *lists[] = {report->outcome->rows, report->outcome->locks};
  for (size_t list = 0; list < G_N_ELEMENTS(lists); list++) {
    for (guint i = 0; i < lists[list]->len; i++) {
      const ParspanRow *row = lists[list]->pdata[i];
      const char *name = row->site->name.function;
      ParspanSubject *subject = name ? g_hash_table_lookup(by_name, name) : NULL;
      ParspanTaskUsage usage = row->facts.usage;
      usage.lock_wait_ns = lists[list] == report->outcome->locks ? row->facts.wait_ns : 0;
      if (subject)
        add_usage(measure, subject, &usage);
    }
  }
}

static guint index_of_event(ParspanMeasure *measure, const ParspanRecordedEvent *event) {
  const char *name = keep(measure, event->name);
  guint index = 0;
  while (index < measure->events->len &&
         g_array_index(measure->events, ParspanMeasuredEvent, index).name != name)
    index++;
  if (index == measure->events->len)
    g_array_append_vals(measure->events, &(ParspanMeasuredEvent){.name = name, .role = event->role},
                        1);
  return index;
}

static void add_count(ParspanSubject *subject, guint event, uint64_t count) {
  g_array_set_size(subject->counts, MAX(subject->counts->len, event + 1));
  g_array_index(subject->counts, double, event) += (double)count;
}

static void add_events(ParspanMeasure *measure, const ParspanReport *report) {
  const ParspanGraph *graph = report->run->graph;
  g_autofree uint64_t *counts = parspan_graph_count_by_site(graph);
  for (uint32_t own = 0; own < graph->n_events; own++) {
    guint event =
        index_of_event(measure, &g_array_index(report->part->events, ParspanRecordedEvent, own));
    if ((double)graph->uncounted_ns[own] > MOST_UNCOUNTED * (double)report->work_ns)
      continue;
    g_array_index(measure->events, ParspanMeasuredEvent, event).runs++;
    for (guint i = 0; i < report->outcome->rows->len; i++) {
      const ParspanRow *row = report->outcome->rows->pdata[i];
      uint64_t count = counts[(size_t)(row - report->outcome->all_rows) * graph->n_events + own];
      add_count(subject_of_row(measure, PARSPAN_TABLE_SITES, report, row), event, count);
      add_count(measure->program, event, count);
    }
  }
}

static void lengthen(void *subject, void *runs) {
  for (int i = 0; i < PARSPAN_N_METRICS; i++)
    g_array_set_size(((ParspanSubject *)subject)->series[i], *(uint32_t *)runs);
}

static void lengthen_rank(void *rank, void *subject, void *runs) {
  lengthen(subject, runs);
}

static void add_ranks(ParspanMeasure *measure, const ParspanJobReport *job) {
  g_hash_table_foreach(measure->ranks, lengthen_rank, &measure->runs);
  for (guint i = 0; job && i < job->ranks->len; i++) {
    const ParspanProcessRow *row = &g_array_index(job->ranks, ParspanProcessRow, i);
    void *key = GUINT_TO_POINTER(row->job.rank);
    ParspanSubject *subject = g_hash_table_lookup(measure->ranks, key);
    if (!subject)
      g_hash_table_insert(measure->ranks, key, subject = subject_new(measure->runs));
    add_costs(measure, subject, row->work_ns, row->span_ns, 1);
    add_usage(measure, subject, &row->usage);
    add(measure, subject, PARSPAN_METRIC_ELAPSED, (double)row->elapsed_ns);
    add(measure, subject, PARSPAN_METRIC_LOCKED, (double)row->locked_ns);
    add(measure, subject, PARSPAN_METRIC_MPI_WAIT, (double)row->mpi_wait_ns);
  }
}

uint32_t parspan_measure_job_size(const ParspanMeasure *measure) {
  return measure->report->job ? measure->report->job->size : 1;
}

void parspan_measure_add_run(ParspanMeasure *measure, const ParspanReport *report) {
  const ParspanTotals *totals = &report->totals;
  measure->runs++;
  lengthen(measure->program, &measure->runs);
  for (int i = 0; i < PARSPAN_N_TABLES; i++)
    g_ptr_array_foreach(measure->tables[i], lengthen, &measure->runs);
  add_costs(measure, measure->program, report->work_ns, report->span_ns, 1);
  add_usage(measure, measure->program,
            &(ParspanTaskUsage){.tasks = totals->tasks,
                                .overhead_ns = totals->overhead_ns,
                                .lock_wait_ns = totals->lock_wait_ns});
  add(measure, measure->program, PARSPAN_METRIC_ELAPSED, (double)report->elapsed_ns);
  add(measure, measure->program, PARSPAN_METRIC_CPU_WAIT, (double)totals->preempted_ns);
  add(measure, measure->program, PARSPAN_METRIC_LOCKED, (double)report->outcome->locked_ns);
  add(measure, measure->program, PARSPAN_METRIC_KERNEL, (double)report->part->kernel_ns);
  if (parspan_report_order(report))
    add(measure, measure->program, PARSPAN_METRIC_JOB_SPAN, (double)report->job->order->span_ns);
  add_sites(measure, report);
  add_cycles(measure, report);
  add_regions(measure, report);
  add_functions(measure, report);
  add_events(measure, report);
  add_ranks(measure, report->job);
}

double parspan_subject_count(const ParspanMeasure *measure, const ParspanSubject *subject,
                             guint event) {
  uint32_t runs = g_array_index(measure->events, ParspanMeasuredEvent, event).runs;
  return subject && runs && event < subject->counts->len
             ? g_array_index(subject->counts, double, event) / runs
             : 0;
}
