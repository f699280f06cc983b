#include "report/report.h"

#include "format/names.h"
#include "render/json.h"
#include "render/render.h"

static void add_place(JsonBuilder *json, const ParspanSite *site) {
  parspan_json_text(json, "file", site->name.file);
  parspan_json_known_count(json, "line", site->name.line);
  parspan_json_text(json, "function", site->name.function);
  parspan_json_text(json, "kind", parspan_site_kind_name(site->kind));
  parspan_json_text(json, "module", site->module);
  parspan_json_known_count(json, "offset", site->offset);
}

static void begin_row(JsonBuilder *json, const ParspanRow *row) {
  add_place(json_builder_begin_object(json), row->site);
  if (row->before) {
    add_place(json_builder_begin_object(json_builder_set_member_name(json, "before")), row->before);
    json_builder_end_object(json);
  }
}

static void add_work_and_span(JsonBuilder *json, uint64_t work_ns, uint64_t span_ns,
                              double ns_per_cycle) {
  parspan_json_count(json, "work_ns", work_ns);
  parspan_json_count(json, "span_ns", span_ns);
  parspan_json_ratio(json, "parallelism", parspan_ratio(work_ns, span_ns));
  if (ns_per_cycle > 0) {
    parspan_json_count(json, "work_cycles", (uint64_t)MIN((double)work_ns / ns_per_cycle, 9e18));
    parspan_json_count(json, "span_cycles", (uint64_t)MIN((double)span_ns / ns_per_cycle, 9e18));
  }
}

static void add_sites(JsonBuilder *json, const ParspanReport *report) {
  parspan_json_begin_list(json, "sites");
  for (guint i = 0; i < report->rows->len; i++) {
    const ParspanRow *row = report->rows->pdata[i];
    begin_row(json, row);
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
  for (guint i = 0; i < report->locks->len; i++) {
    const ParspanRow *row = report->locks->pdata[i];
    begin_row(json, row);
    parspan_json_count(json, "count", row->facts.waits);
    parspan_json_count(json, "held_ns", row->facts.held_ns);
    parspan_json_count(json, "wait_ns", row->facts.wait_ns);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_path(JsonBuilder *json, const ParspanReport *report) {
  parspan_json_begin_list(json, "critical_path");
  for (guint i = 0; i < report->path->len; i++) {
    const ParspanPathStretch *stretch = &g_array_index(report->path, ParspanPathStretch, i);
    begin_row(json, stretch->row);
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
  parspan_json_ratio(json, "granted_cpus", report->granted_cpus);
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
  parspan_json_count(json, "blocked_ns", report->blocked_ns);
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

char *parspan_report_to_json(const ParspanReport *report) {
  JsonBuilder *json = parspan_json_begin("parspan-report-1", report->warnings);
  add_command(json, report->part->pid, report->part->command);
  add_work_and_span(json, report->work_ns, report->span_ns, report->part->ns_per_cycle);
  parspan_json_text(json, "basis", parspan_basis_name(report->basis));
  parspan_json_ratio(json, "speedup_ceiling", report->ceiling);
  parspan_json_text(json, "verdict", report->verdict);
  parspan_json_text(json, "next_command", report->next_command);
  add_run(json, report);
  add_machine(json, report);
  add_runtimes(json, report->runtimes);
  add_sites(json, report);
  add_locks(json, report);
  add_path(json, report);
  /* Format 1.0 records neither annotations nor samples. */
  parspan_json_texts(json, "regions", NULL, 0);
  parspan_json_texts(json, "functions", NULL, 0);
  add_processes(json, report->processes);
  return parspan_json_end(json);
}
