/* Evaluates a profile's parts, and gathers the figures. */
#include "report/judge.h"

#include "profile/error.h"
#include "profile/symbols.h"

#include <string.h>

static void clear_process(void *process) {
  g_strfreev(((ParspanProcessRow *)process)->command);
}

void parspan_report_free(ParspanReport *report) {
  g_clear_pointer(&report->rows, g_ptr_array_unref);
  g_clear_pointer(&report->locks, g_ptr_array_unref);
  g_clear_pointer(&report->path, g_array_unref);
  g_clear_pointer(&report->runtimes, g_array_unref);
  g_clear_pointer(&report->processes, g_array_unref);
  g_ptr_array_unref(report->warnings);
  g_free(report->all_rows);
  g_free(report->verdict);
  g_free(report->next_command);
  parspan_sites_free(report->sites);
  parspan_part_free(report->part);
  g_free(report);
}

void parspan_report_warn(ParspanReport *report, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_ptr_array_add(report->warnings, g_strdup_vprintf(format, arguments));
  va_end(arguments);
}

/* A path that sleeps may be short in CPU time, so it is looked for with blocking counted. It ends
 * with the main thread: a helper that sleeps through the run holds nothing up. */
static void find_blocking(ParspanReport *report, const ParspanGraph *graph) {
  report->blocked_span_ns = report->span_ns;
  if (!graph->totals.blocked_ns)
    return;
  ParspanRecordedCosts costs = {.add_blocking = report->part->clock != PARSPAN_CLOCK_WALL};
  g_autoptr(ParspanEvaluation) evaluation =
      parspan_evaluate(graph, parspan_costs_recorded, &costs, graph->totals.final_strand);
  report->blocked_span_ns = MAX(report->span_ns, evaluation->span_ns);
  uint32_t next = graph->notes.count;
  for (uint32_t i = 0; i < evaluation->path.count; i++) {
    uint32_t strand = evaluation->path.at[i].strand;
    for (; next > 0 && graph->notes.at[next - 1].strand >= strand; next--) {
      const ParspanNote *note = &graph->notes.at[next - 1];
      uint64_t blocked_ns = note->strand == strand ? note->blocked_ns / note->parts : 0;
      report->blocked_ns += blocked_ns;
      report->all_rows[parspan_graph_site_of(graph, strand)].blocked_ns += blocked_ns;
    }
  }
}

/* Serial code adds to the time under locks, unless something can run beside the main thread. */
static void find_lock_bound(ParspanReport *report) {
  const ParspanTotals *totals = &report->totals;
  uint64_t serial_ns = report->serial_ns;
  for (guint i = 0; i < report->rows->len; i++) {
    const ParspanRow *row = report->rows->pdata[i];
    if (row->before && row->before->kind != PARSPAN_SITE_PARALLEL &&
        row->before->kind != PARSPAN_SITE_TEAMS)
      serial_ns = 0;
  }
  report->locked_span_ns =
      MAX(totals->top_lock_held_ns, totals->locked_ns + (totals->locked_ns ? serial_ns : 0));
}

static double granted_cpus(const ParspanGrant *grant) {
  double cpus = MAX(grant->used_cpus ? grant->used_cpus : grant->allowed_cpus, 1);
  return grant->quota_millicpus ? MIN(cpus, grant->quota_millicpus / 1000.0) : cpus;
}

static void measure(ParspanReport *report, const ParspanGraph *graph) {
  const ParspanPart *part = report->part;
  ParspanRecordedCosts costs = {0};
  g_autoptr(ParspanEvaluation) evaluation =
      parspan_evaluate(graph, parspan_costs_recorded, &costs, 0);
  report->totals = graph->totals;
  report->work_ns = evaluation->work_ns;
  report->span_ns = evaluation->span_ns;
  report->elapsed_ns =
      part->exited ? parspan_part_ticks_to_ns(part, part->exit_ticks) : graph->totals.last_event_ns;
  report->granted_cpus = granted_cpus(&part->grant);
  parspan_report_add_rows(report, graph, evaluation);
  find_blocking(report, graph);
  find_lock_bound(report);
  report->ceiling = parspan_judge_ceiling(report);
}

static GArray *list_runtimes(const ParspanPart *part) {
  GArray *runtimes = g_array_new(FALSE, FALSE, sizeof(ParspanRuntimeRow));
  for (guint i = 0; i < part->notices->len; i++) {
    const ParspanRecordedNotice *notice = &g_array_index(part->notices, ParspanRecordedNotice, i);
    if (notice->code > PARSPAN_NOTICE_RUNTIME_SWAPPED)
      continue;
    guint index = 0;
    while (index < runtimes->len &&
           strcmp(g_array_index(runtimes, ParspanRuntimeRow, index).path, notice->text) != 0)
      index++;
    if (index == runtimes->len)
      g_array_append_vals(runtimes, &(ParspanRuntimeRow){notice->text}, 1);
    ParspanRuntimeRow *row = &g_array_index(runtimes, ParspanRuntimeRow, index);
    row->observed |= notice->code == PARSPAN_NOTICE_RUNTIME;
    row->swapped |= notice->code == PARSPAN_NOTICE_RUNTIME_SWAPPED;
  }
  return runtimes;
}

static ParspanBasis overall_basis(const ParspanReport *report) {
  if (parspan_judge_unmodelled(report) || parspan_judge_unfollowed(report) ||
      parspan_judge_opaque_wait(report) ||
      parspan_part_find_notice(report->part, PARSPAN_NOTICE_UNMEASURED))
    return PARSPAN_BASIS_LOWER_BOUND;
  if (parspan_judge_capped(report))
    return PARSPAN_BASIS_AS_SCHEDULED;
  for (guint i = 0; i < report->rows->len; i++) {
    const ParspanRow *row = report->rows->pdata[i];
    if (row->facts.estimated && parspan_row_matters(report, row))
      return PARSPAN_BASIS_ESTIMATED;
  }
  return PARSPAN_BASIS_EXACT;
}

ParspanReport *parspan_report_part(ParspanPart *part, ParspanProgressFunc progress, void *data,
                                   GError **error) {
  parspan_part_name_sites(part);
  g_autoptr(ParspanReport) report = g_new(ParspanReport, 1);
  *report = (ParspanReport){part, parspan_sites_new(part), .complete = true,
                            .warnings = g_ptr_array_new_with_free_func(g_free)};
  g_autoptr(ParspanGraph) graph = parspan_graph_build(part, report->sites, progress, data, error);
  if (!graph)
    return NULL;
  measure(report, graph);
  report->runtimes = list_runtimes(part);
  report->basis = overall_basis(report);
  parspan_report_warn_of_recording(report);
  parspan_report_warn_of_model(report);
  parspan_report_warn_of_run(report);
  parspan_report_add_verdict(report);
  return g_steal_pointer(&report);
}

static int by_work(const void *a, const void *b) {
  uint64_t first = ((const ParspanProcessRow *)a)->work_ns;
  uint64_t second = ((const ParspanProcessRow *)b)->work_ns;
  return (first < second) - (first > second);
}

/* Keeps the heavier of `*top` and this part's report, so that only two are ever held. */
static gboolean add_process(ParspanReport **top, GArray *processes, const char *path,
                            ParspanProgressFunc progress, void *data, GError **error) {
  ParspanPart *part = parspan_part_open(path, error);
  if (part && !parspan_part_uses_runtime(part) && !part->damaged && !part->stop_errno) {
    parspan_part_free(part);
    return TRUE;
  }
  g_autoptr(ParspanReport) report = part ? parspan_report_part(part, progress, data, error) : NULL;
  if (!report)
    return FALSE;
  ParspanProcessRow row = {part->pid,       g_strdupv(part->command), report->work_ns,
                           report->span_ns, report->elapsed_ns,       report->complete};
  g_array_append_val(processes, row);
  if (!*top || report->work_ns > (*top)->work_ns) {
    ParspanReport *lighter = *top;
    *top = report;
    report = lighter;
  }
  return TRUE;
}

ParspanReport *parspan_report_profile(const char *folder, ParspanProgressFunc progress, void *data,
                                      GError **error) {
  g_autoptr(GPtrArray) paths = parspan_profile_list(folder, error);
  if (!paths)
    return NULL;
  g_autoptr(GArray) processes = g_array_new(FALSE, FALSE, sizeof(ParspanProcessRow));
  g_array_set_clear_func(processes, clear_process);
  g_autoptr(GError) unreadable = NULL;
  ParspanReport *top = NULL;
  guint n_unreadable = 0;
  for (guint i = 0; i < paths->len; i++)
    n_unreadable += !add_process(&top, processes, paths->pdata[i], progress, data,
                                 unreadable ? NULL : &unreadable);
  if (!top && unreadable)
    g_propagate_error(error, g_steal_pointer(&unreadable));
  else if (!top)
    g_set_error(
        error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
        "%s is empty: no process has used OpenMP or oneTBB in it. Record the program again.",
        folder);
  if (!top)
    return NULL;

  if (unreadable) {
    top->complete = false;
    parspan_report_warn(top, "%u of the profile's %u parts cannot be read: %s", n_unreadable,
                        paths->len, unreadable->message);
  }
  if (processes->len > 1)
    parspan_report_warn(
        top,
        "%u processes were recorded. The figures are those of process %" G_GUINT64_FORMAT
        ", which did the most work; the order among processes is not modelled.",
        processes->len, top->part->pid);
  g_array_sort(processes, by_work);
  top->processes = g_steal_pointer(&processes);
  return top;
}
