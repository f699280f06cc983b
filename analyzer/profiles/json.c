#include "profiles/report.h"

#include "format/names.h"
#include "profiles/job.h"
#include "render/json.h"
#include "render/render.h"

#define SCHEMA "parspan-report-1"
#define MOST_CALLERS 10U

static void add_place(JsonBuilder *json, const ParspanSite *site, const char *kind) {
  parspan_json_text(json, "file", site->name.file);
  parspan_json_known_count(json, "line", site->name.line);
  parspan_json_text(json, "function", site->name.function);
  parspan_json_text(json, "kind", kind);
  parspan_json_text(json, "module", site->module);
  parspan_json_known_count(json, "offset", site->offset);
}

void parspan_row_begin_json(JsonBuilder *json, const ParspanRow *row) {
  add_place(json_builder_begin_object(json), row->site, parspan_row_kind_name(row));
  if (row->before) {
    add_place(json_builder_begin_object(json_builder_set_member_name(json, "before")), row->before,
              parspan_site_kind_name(row->before->kind));
    json_builder_end_object(json);
  }
}

static void add_work_and_span(JsonBuilder *json, uint64_t work_ns, uint64_t span_ns,
                              double ns_per_cycle) {
  parspan_json_count(json, "work_ns", work_ns);
  parspan_json_count(json, "span_ns", span_ns);
  parspan_json_ratio(json, "parallelism", parspan_ratio(work_ns, span_ns));
  if (ns_per_cycle > 0) {
    parspan_json_count(json, "work_cycles", parspan_whole((double)work_ns / ns_per_cycle));
    parspan_json_count(json, "span_cycles", parspan_whole((double)span_ns / ns_per_cycle));
  }
}

static void add_sites(JsonBuilder *json, const ParspanReport *report) {
  parspan_json_begin_list(json, "sites");
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    parspan_row_begin_json(json, row);
    parspan_json_count(json, "count", row->cost.instances);
    add_work_and_span(json, row->cost.work_ns, row->cost.span_ns, report->part->ns_per_cycle);
    parspan_json_count(json, "critical_ns", row->cost.critical_ns);
    parspan_json_count(json, "own_work_ns", row->cost.own_work_ns);
    parspan_json_count(json, "per_thread_work_ns", row->per_thread_ns);
    parspan_json_count(json, "blocked_ns", row->blocked_ns);
    parspan_json_text(json, "basis", parspan_basis_name(row->basis));
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_locks(JsonBuilder *json, const ParspanReport *report) {
  parspan_json_begin_list(json, "locks");
  for (guint i = 0; i < report->outcome->locks->len; i++) {
    const ParspanRow *row = report->outcome->locks->pdata[i];
    parspan_row_begin_json(json, row);
    parspan_json_known_count(json, "count", row->facts.waits);
    parspan_json_flag(json, "sampled", row->hidden);
    parspan_json_count(json, "held_ns", row->facts.held_ns);
    parspan_json_count(json, "wait_ns", row->facts.wait_ns);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_mpi_calls(JsonBuilder *json, const GPtrArray *calls) {
  parspan_json_begin_list(json, "mpi_calls");
  for (guint i = 0; i < calls->len; i++) {
    const ParspanRow *row = calls->pdata[i];
    parspan_row_begin_json(json, row);
    parspan_json_count(json, "count", row->facts.waits);
    parspan_json_count(json, "wait_ns", row->facts.wait_ns);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_regions(JsonBuilder *json, const GArray *regions) {
  parspan_json_begin_list(json, "regions");
  for (guint i = 0; i < regions->len; i++) {
    const ParspanRegionRow *row = &g_array_index(regions, ParspanRegionRow, i);
    parspan_json_text(json_builder_begin_object(json), "name", row->name);
    parspan_json_count(json, "count", row->count);
    parspan_json_count(json, "work_ns", row->work_ns);
    parspan_json_count(json, "critical_ns", row->critical_ns);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void begin_code(JsonBuilder *json, const ParspanCodeRow *row, bool is_function) {
  parspan_json_text(json_builder_begin_object(json), is_function ? "name" : "function",
                    row->spot->function);
  parspan_json_text(json, "file", row->spot->file);
  if (is_function)
    parspan_json_text(json, "module", row->spot->module);
  else
    parspan_json_known_count(json, "line", row->spot->line);
  parspan_json_count(json, "work_ns", row->work_ns);
  parspan_json_count(json, "critical_ns", row->critical_ns);
}

static void add_calls(JsonBuilder *json, const ParspanCodeRow *row) {
  parspan_json_count(json, "total_work_ns", row->total_work_ns);
  parspan_json_count(json, "total_critical_ns", row->total_critical_ns);
  parspan_json_begin_list(json, "callers");
  for (guint i = 0; row->callers && i < MIN(row->callers->len, MOST_CALLERS); i++) {
    begin_code(json, &g_array_index(row->callers, ParspanCodeRow, i), false);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_code(JsonBuilder *json, const GArray *rows, bool are_functions) {
  parspan_json_begin_list(json, are_functions ? "functions" : "lines");
  for (guint i = 0; i < rows->len; i++) {
    const ParspanCodeRow *row = &g_array_index(rows, ParspanCodeRow, i);
    begin_code(json, row, are_functions);
    parspan_json_count(json, "work_error_ns", row->work_error_ns);
    parspan_json_count(json, "critical_error_ns", row->critical_error_ns);
    parspan_json_count(json, "samples", row->samples);
    if (are_functions)
      add_calls(json, row);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_sampling(JsonBuilder *json, const ParspanReport *report) {
  const ParspanSamples *samples = report->part->samples;
  parspan_json_text(json, "sampler", !samples ? NULL : samples->by_timer ? "timer" : "perf");
  parspan_json_count(json, "samples", parspan_graph_count_samples(report->run->graph));
  parspan_json_count(json, "unsampled_work_ns", report->unsampled.work_ns);
  parspan_json_count(json, "unsampled_critical_ns", report->unsampled.critical_ns);
  add_code(json, report->functions, true);
  add_code(json, report->lines, false);
}

static void add_phase(JsonBuilder *json, const ParspanReport *report) {
  const ParspanPhase *phase = &report->run->phase;
  json_builder_begin_object(json_builder_set_member_name(json, "phase"));
  parspan_json_text(json, "region", g_array_index(report->part->regions, char *, phase->region));
  parspan_json_known_count(json, "since_ns", phase->since_ns);
  parspan_json_known_count(json, "until_ns", phase->until_ns);
  json_builder_end_object(json);
}

static void add_path(JsonBuilder *json, const ParspanReport *report) {
  parspan_json_begin_list(json, "critical_path");
  for (guint i = 0; i < report->outcome->path->len; i++) {
    const ParspanPathStretch *stretch =
        &g_array_index(report->outcome->path, ParspanPathStretch, i);
    parspan_row_begin_json(json, stretch->row);
    parspan_json_count(json, "start_ns", stretch->start_ns);
    parspan_json_count(json, "critical_ns", stretch->critical_ns);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_command(JsonBuilder *json, uint64_t pid, char **command) {
  parspan_json_count(json, "pid", pid);
  parspan_json_texts(json, "command", command, g_strv_length(command));
}

static void add_processes(JsonBuilder *json, const GArray *processes) {
  parspan_json_begin_list(json, "processes");
  for (guint i = 0; processes && i < processes->len; i++) {
    const ParspanProcessRow *row = &g_array_index(processes, ParspanProcessRow, i);
    add_command(json_builder_begin_object(json), row->pid, row->command);
    parspan_rank_add_json(json, &row->job, row->mpi_wait_ns);
    add_work_and_span(json, row->work_ns, row->span_ns, 0);
    parspan_json_count(json, "elapsed_ns", row->elapsed_ns);
    parspan_json_flag(json, "complete", row->complete);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_runtimes(JsonBuilder *json, const GArray *runtimes) {
  parspan_json_begin_list(json, "runtimes");
  for (guint i = 0; i < runtimes->len; i++) {
    const ParspanRuntimeRow *row = &g_array_index(runtimes, ParspanRuntimeRow, i);
    parspan_json_text(json_builder_begin_object(json), "path", row->path);
    parspan_json_flag(json, "observed", row->observed);
    parspan_json_flag(json, "swapped", row->swapped);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_machine(JsonBuilder *json, const ParspanReport *report) {
  const ParspanGrant *grant = &report->part->grant;
  json_builder_begin_object(json_builder_set_member_name(json, "machine"));
  parspan_json_ratio(json, "granted_cpus", parspan_run_cpus(report->run));
  parspan_json_count(json, "hardware_threads", grant->hardware_threads);
  parspan_json_count(json, "threads_per_core", grant->threads_per_core);
  parspan_json_count(json, "affinity_cpus",
                     grant->used_cpus ? grant->used_cpus : grant->allowed_cpus);
  parspan_json_known_count(json, "quota_millicpus", grant->quota_millicpus);
  parspan_json_count(json, "throttled_ns", grant->throttled_ns);
  json_builder_end_object(json);
}

static void add_run(JsonBuilder *json, const ParspanReport *report) {
  const ParspanTotals *totals = &report->totals;
  const ParspanRecordedNotice *fallback =
      parspan_part_find_notice(report->part, PARSPAN_NOTICE_NO_COUNTER);
  parspan_json_count(json, "elapsed_ns", report->elapsed_ns);
  parspan_json_ratio(json, "speedup", parspan_ratio(report->work_ns, report->elapsed_ns));
  parspan_json_count(json, "overhead_ns", totals->overhead_ns);
  parspan_json_count(json, "blocked_ns", report->outcome->blocked_ns);
  parspan_json_count(json, "all_blocked_ns", totals->blocked_ns);
  parspan_json_count(json, "idle_ns", totals->idle_ns);
  parspan_json_count(json, "lock_wait_ns", totals->lock_wait_ns);
  parspan_json_count(json, "cpu_wait_ns", totals->preempted_ns);
  parspan_json_count(json, "recorder_ns", totals->paused_ns);
  parspan_json_count(json, "most_held_lock_ns", totals->top_lock_held_ns);
  parspan_json_count(json, "tasks", totals->tasks);
  parspan_json_count(json, "threads", totals->threads);
  parspan_json_count(json, "largest_team", totals->largest_team);
  parspan_json_text(json, "clock", parspan_clock_name(report->part->clock));
  parspan_json_text(json, "clock_reason", fallback ? fallback->text : NULL);
  parspan_json_flag(json, "complete", report->complete);
}

static void add_range(JsonBuilder *json, const char *key, ParspanRange range) {
  parspan_json_begin_list(json, key);
  json_builder_add_int_value(json, (gint64)range.least_ns);
  json_builder_add_int_value(json, (gint64)range.most_ns);
  json_builder_end_array(json);
}

static void add_spread(JsonBuilder *json, const ParspanSpread *spread) {
  parspan_json_count(json, "runs", MAX(spread->runs, 1));
  if (spread->runs < 2) {
    parspan_json_text(json, "spread", NULL);
    return;
  }
  json_builder_begin_object(json_builder_set_member_name(json, "spread"));
  add_range(json, "work_ns", spread->work);
  add_range(json, "span_ns", spread->span);
  add_range(json, "elapsed_ns", spread->elapsed);
  parspan_json_count(json, "interrupts_ns", spread->interrupts_ns);
  json_builder_end_object(json);
}

static void add_forecast(JsonBuilder *json, const ParspanForecast *forecast) {
  json_builder_begin_object(json_builder_set_member_name(json, "forecast"));
  parspan_json_text(json, "machine", forecast->machine);
  parspan_json_count(json, "cores", forecast->cores);
  parspan_json_ratio(json, "speedup", forecast->speedup);
  parspan_json_ratio(json, "lower", forecast->least_speedup);
  parspan_json_ratio(json, "upper", forecast->most_speedup);
  parspan_json_count(json, "one_core_ns", forecast->one_core_ns);
  parspan_json_count(json, "best_cores", forecast->best_cores);
  json_builder_end_object(json);
}

static void add_report(JsonBuilder *json, const ParspanReport *report) {
  add_command(json, report->part->pid, report->part->command);
  parspan_rank_add_json(json, &report->part->job, report->mpi_wait_ns);
  add_work_and_span(json, report->work_ns, report->span_ns, report->part->ns_per_cycle);
  parspan_json_text(json, "basis", parspan_basis_name(report->basis));
  parspan_json_ratio(json, "speedup_ceiling", parspan_outcome_ceiling(report->outcome));
  if (report->forecast.cores)
    add_forecast(json, &report->forecast);
  parspan_json_text(json, "verdict", report->verdict);
  parspan_json_text(json, "next_command", report->next_command);
  parspan_json_text(json, "advice", report->advice);
  parspan_json_text(json, "advice_command", report->advice_command);
  parspan_json_flag(json, "folded", report->totals.is_folded);
  add_phase(json, report);
  add_run(json, report);
  add_spread(json, &(report->base ? report->base : report)->spread);
  add_machine(json, report);
  add_runtimes(json, report->runtimes);
  add_sites(json, report);
  add_locks(json, report);
  add_mpi_calls(json, report->mpi_calls);
  add_path(json, report);
  add_regions(json, report->regions);
  add_sampling(json, report);
  add_processes(json, (report->base ? report->base : report)->processes);
  parspan_job_add_json(json, (report->base ? report->base : report)->job);
}

void parspan_report_add_json(JsonBuilder *json, const char *key, const ParspanReport *report) {
  parspan_json_begin_member(json, key, SCHEMA, report->warnings);
  add_report(json, report);
  json_builder_end_object(json);
}

char *parspan_report_to_json(const ParspanReport *report) {
  JsonBuilder *json = parspan_json_begin(SCHEMA, report->warnings);
  add_report(json, report);
  return parspan_json_end(json);
}
