/* Evaluates one run, and gathers the figures. */
#include "profiles/job.h"
#include "profiles/judge.h"

#include <string.h>

static void free_one(ParspanReport *report) {
  GArray *arrays[] = {report->regions, report->functions, report->lines,
                      report->path,    report->runtimes,  report->processes};
  for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
    g_clear_pointer(&arrays[i], g_array_unref);
  g_ptr_array_unref(report->rows);
  g_ptr_array_unref(report->locks);
  g_ptr_array_unref(report->mpi_calls);
  g_clear_pointer(&report->job, parspan_job_report_free);
  g_ptr_array_unref(report->hidden_locks);
  g_ptr_array_unref(report->warnings);
  g_free(report->all_rows);
  g_free(report->verdict);
  g_free(report->next_command);
  g_free(report->advice);
  g_free(report->advice_command);
  parspan_trial_free(report->trial);
  if (!report->base)
    parspan_run_free(report->run);
  g_free(report);
}

void parspan_report_free(ParspanReport *report) {
  g_clear_pointer(&report->foreseen, free_one);
  free_one(report);
}

void parspan_report_warn(ParspanReport *report, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_ptr_array_add(report->warnings, g_strdup_vprintf(format, arguments));
  va_end(arguments);
}

static void sum_blocking(ParspanReport *report, const ParspanGraph *graph) {
  report->totals.blocked_ns = 0;
  for (uint32_t i = 0; i < graph->notes.count; i++) {
    const ParspanNote *note = &graph->notes.at[i];
    uint64_t blocked_ns =
        note->blocked_ns
            ? (uint64_t)parspan_scenario_cost(report->trial->scenario, note->strand).blocked_ns
            : 0;
    report->totals.blocked_ns += blocked_ns;
    if (report->sites->at[parspan_graph_site_of(graph, note->strand)].kind != PARSPAN_SITE_THREAD)
      report->core_blocked_ns += blocked_ns;
  }
}

static void find_blocking(ParspanReport *report, const ParspanGraph *graph) {
  const ParspanScenario *scenario = report->trial->scenario;
  bool is_work = report->part->clock == PARSPAN_CLOCK_WALL;
  report->blocked_span_ns = report->span_ns;
  if (!graph->totals.blocked_ns)
    return;
  if (!is_work)
    sum_blocking(report, graph);
  const ParspanEvaluation *evaluation = report->trial->blocking;
  report->blocked_span_ns = MAX(report->span_ns, evaluation->span_ns);
  for (uint32_t n = 0, i = evaluation->path.count; n < graph->notes.count; n++) {
    const ParspanNote *note = &graph->notes.at[n];
    while (i > 0 && evaluation->path.at[i - 1].strand < note->strand)
      i--;
    if (i == 0 || evaluation->path.at[i - 1].strand != note->strand ||
        !(note->blocked_ns | note->echo_blocked_ns))
      continue;
    ParspanStep step = parspan_path_step(evaluation, i - 1);
    double share = note->echo_ns
                       ? parspan_ratio(note->echo_blocked_ns, note->echo_ns)
                       : parspan_ratio(note->blocked_ns, graph->strands.at[step.strand].cost_ns);
    uint64_t blocked_ns =
        (uint64_t)(is_work ? (double)step.span_ns * MIN(share, 1) + 0.5
                           : parspan_scenario_cost(scenario, step.strand).blocked_span_ns);
    report->blocked_ns += blocked_ns;
    report->all_rows[parspan_graph_site_of(graph, step.strand)].blocked_ns += blocked_ns;
  }
}

static int by_waiting(const void *a, const void *b) {
  return parspan_descending((*(ParspanRow *const *)a)->facts.wait_ns,
                            (*(ParspanRow *const *)b)->facts.wait_ns);
}

static void list_mpi_calls(ParspanReport *report) {
  report->mpi_calls = g_ptr_array_new();
  for (uint32_t i = 0; i < report->sites->count; i++) {
    ParspanRow *row = &report->all_rows[i];
    if (row->site->kind == PARSPAN_SITE_MPI && (row->facts.waits || row->facts.wait_ns)) {
      g_ptr_array_add(report->mpi_calls, row);
      report->mpi_wait_ns += row->facts.wait_ns;
    }
  }
  g_ptr_array_sort(report->mpi_calls, by_waiting);
}

static double granted_cpus(const ParspanGrant *grant) {
  double cpus = MAX(grant->used_cpus ? grant->used_cpus : grant->allowed_cpus, 1);
  return grant->quota_millicpus ? MIN(cpus, grant->quota_millicpus / 1000.0) : cpus;
}

/* It reads nothing of the base, which another thread may be measuring. */
static ParspanReport *measure(ParspanReport *report, ParspanTrial *trial) {
  const ParspanGraph *graph = report->run->graph;
  const ParspanEvaluation *evaluation = trial->evaluation;
  report->trial = trial;
  report->totals = graph->totals;
  report->work_ns = evaluation->work_ns;
  report->span_ns = evaluation->span_ns;
  report->elapsed_ns = graph->totals.elapsed_ns;
  report->granted_cpus = granted_cpus(&report->part->grant);
  parspan_report_add_rows(report, graph, evaluation);
  parspan_report_add_code(report);
  find_blocking(report, graph);
  parspan_report_add_locks(report);
  list_mpi_calls(report);
  report->ceiling = parspan_judge_ceiling(report);
  return report;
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
  if ((report->base && report->totals.is_folded) || parspan_judge_unmodelled(report) ||
      parspan_judge_unfollowed(report) || parspan_judge_opaque_wait(report) ||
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

static ParspanReport *report_new(const ParspanReport *base, ParspanRun *run) {
  ParspanReport *report = g_new(ParspanReport, 1);
  *report = (ParspanReport){base, run, .part = run->part, .sites = run->sites,
                            .warnings = g_ptr_array_new_with_free_func(g_free)};
  return report;
}

static ParspanReport *conclude(ParspanReport *report) {
  report->complete = !report->base || report->base->complete;
  report->runtimes = list_runtimes(report->part);
  parspan_report_inherit_bases(report);
  report->basis = overall_basis(report);
  parspan_report_warn_of_recording(report);
  parspan_report_warn_of_code(report);
  parspan_report_warn_of_model(report);
  if (!report->base)
    parspan_report_warn_of_run(report);
  parspan_report_add_verdict(report);
  return report;
}

typedef struct {
  const ParspanReport *base;
  const ParspanRequest *request;
} Foresight;

static void *foresee(void *data) {
  const Foresight *task = data;
  ParspanRun *run = task->base->run;
  ParspanScenario *scenario = task->request->foresee(run, task->request->foresee_data);
  return scenario ? measure(report_new(task->base, run), parspan_trial_new(scenario)) : NULL;
}

ParspanRun *parspan_request_run(const ParspanRequest *request, ParspanPart *part, GError **error) {
  ParspanPhase phase = {request->since_ns, request->until_ns,
                        request->region ? parspan_region_find(part, request->region) : 0,
                        request->watches, request->times};
  return parspan_run_new(part, phase, request->progress, request->progress_data, error);
}

ParspanReport *parspan_report_part(ParspanPart *part, const ParspanRequest *request,
                                   GError **error) {
  ParspanRun *run = parspan_request_run(request, part, error);
  if (!run)
    return NULL;
  if (request->adjust)
    request->adjust(run, request->adjust_data);
  ParspanReport *report = report_new(NULL, run);
  Foresight foresight = {report, request};
  GThread *thread = request->foresee ? g_thread_new("what-if", foresee, &foresight) : NULL;
  conclude(measure(report, parspan_trial_new(parspan_scenario_new(run, NULL, NULL))));
  report->foreseen = thread ? g_thread_join(thread) : NULL;
  return report;
}

ParspanReport *parspan_report_take_foreseen(ParspanReport *base) {
  return conclude(g_steal_pointer(&base->foreseen));
}

ParspanReport *parspan_report_trial(const ParspanReport *base, ParspanTrial *trial) {
  return conclude(measure(report_new(base, base->run), trial));
}

ParspanReport *parspan_report_change(const ParspanReport *base, const GArray *changes,
                                     const double *inflation) {
  return parspan_report_trial(
      base, parspan_trial_new(parspan_scenario_new(base->run, changes, inflation)));
}
