/* Evaluates one run, and gathers the figures. */
#include "profiles/job.h"

#include "format/names.h"
#include "whatif/frequency.h"

#include <string.h>

/* An idle machine's own chores can keep threads from their CPUs for this long, or this share. */
#define LEAST_PREEMPTED_NS 50000000
#define PREEMPTED_SHARE 0.10
#define NO_GAIN 1.05

void parspan_report_free(ParspanReport *report) {
  GArray *arrays[] = {report->regions, report->functions, report->lines, report->runtimes,
                      report->processes};
  for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
    g_clear_pointer(&arrays[i], g_array_unref);
  g_ptr_array_unref(report->mpi_calls);
  g_ptr_array_unref(report->warnings);
  g_ptr_array_unref(report->notes);
  g_free(report->verdict);
  g_free(report->next_command);
  g_free(report->advice);
  g_free(report->advice_command);
  parspan_outcome_free(report->outcome);
  g_clear_pointer(&report->cycles, parspan_evaluation_free);
  g_clear_pointer(&report->job, parspan_job_report_free);
  if (!report->base)
    parspan_run_free(report->run);
  g_free(report);
}

void parspan_report_warn(ParspanReport *report, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_ptr_array_add(report->warnings, g_strdup_vprintf(format, arguments));
  va_end(arguments);
}

static int by_waiting(const void *a, const void *b) {
  return parspan_descending((*(ParspanRow *const *)a)->facts.wait_ns,
                            (*(ParspanRow *const *)b)->facts.wait_ns);
}

static void list_mpi_calls(ParspanReport *report) {
  report->mpi_calls = g_ptr_array_new();
  for (uint32_t i = 0; i < report->sites->count; i++) {
    ParspanRow *row = &report->outcome->all_rows[i];
    if (row->site->kind == PARSPAN_SITE_MPI && (row->facts.waits || row->facts.wait_ns)) {
      g_ptr_array_add(report->mpi_calls, row);
      report->mpi_wait_ns += row->facts.wait_ns;
    }
  }
  g_ptr_array_sort(report->mpi_calls, by_waiting);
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
      g_array_append_vals(runtimes, &(ParspanRuntimeRow){.path = notice->text}, 1);
    ParspanRuntimeRow *row = &g_array_index(runtimes, ParspanRuntimeRow, index);
    row->observed |= notice->code == PARSPAN_NOTICE_RUNTIME;
    row->swapped |= notice->code == PARSPAN_NOTICE_RUNTIME_SWAPPED;
  }
  return runtimes;
}

static ParspanReport *report_on(const ParspanReport *base, ParspanRun *run,
                                ParspanOutcome *outcome) {
  ParspanReport *report = g_new(ParspanReport, 1);
  *report = (ParspanReport){.base = base,
                            .run = run,
                            .part = run->part,
                            .sites = run->sites,
                            .outcome = outcome,
                            .cycles = parspan_trial_in_cycles(outcome->trial),
                            .totals = outcome->totals,
                            .work_ns = outcome->work_ns,
                            .span_ns = outcome->span_ns,
                            .elapsed_ns = outcome->totals.elapsed_ns,
                            .complete = !base || base->complete,
                            .runtimes = list_runtimes(run->part),
                            .warnings = g_ptr_array_new_with_free_func(g_free),
                            .notes = g_ptr_array_new_with_free_func(g_free)};
  parspan_report_add_code(report);
  list_mpi_calls(report);
  parspan_report_warn_of_recording(report);
  parspan_report_warn_of_code(report);
  return report;
}

ParspanRun *parspan_request_run(const ParspanRequest *request, ParspanPart *part, GError **error) {
  ParspanPhase phase = {.since_ns = request->since_ns,
                        .until_ns = request->until_ns,
                        .region = request->region ? parspan_region_find(part, request->region) : 0,
                        .is_watched = request->watches,
                        .is_timed = request->times};
  return parspan_run_new(part, phase, error);
}

ParspanReport *parspan_report_new(ParspanRun *run) {
  return report_on(NULL, run, parspan_outcome_new(run));
}

ParspanReport *parspan_report_with(const ParspanReport *base, ParspanOutcome *outcome) {
  return report_on(base, base->run, outcome);
}

ParspanReport *parspan_report_change(const ParspanReport *base, const GArray *changes) {
  return parspan_report_with(base, parspan_outcome_change(base->outcome, changes));
}

const char *parspan_basis_name(ParspanBasis basis) {
  static const char *const names[] = {"exact", "estimated", "as-scheduled", "lower-bound"};
  return names[basis];
}

const char *parspan_row_kind_name(const ParspanRow *row) {
  static const char *const names[PARSPAN_N_HIDDEN] = {NULL,    "rand",   "stdio", "libc",
                                                      "stdio", "malloc", "spin"};
  return row->hidden ? names[row->hidden] : parspan_site_kind_name(row->site->kind);
}

bool parspan_report_is_starved(const ParspanReport *report) {
  const ParspanReport *recorded = report->base ? report->base : report;
  return recorded->totals.preempted_ns >= LEAST_PREEMPTED_NS &&
         parspan_ratio(recorded->totals.preempted_ns, recorded->work_ns) >= PREEMPTED_SHARE;
}

bool parspan_report_had_busy_machine(const ParspanReport *report) {
  return parspan_report_is_starved(report) &&
         report->totals.threads <= parspan_run_cpus(report->run);
}

char *parspan_row_describe(const ParspanRow *row) {
  ParspanSiteKind kind = row->site->kind;
  if (kind == PARSPAN_SITE_SERIAL && !row->before)
    return g_strdup(row->is_whole ? "the program's serial code" : "the serial code at the end");
  g_autofree char *where = parspan_site_where(row->before ? row->before : row->site);
  if (kind == PARSPAN_SITE_SERIAL)
    return g_strconcat("the serial code before ", where, NULL);
  if (row->stall)
    return g_strdup(row->site->name.line || !row->site->name.function ? where
                                                                      : row->site->name.function);
  if (row->hidden)
    return g_strdup_printf(
        "the %s lock %s %s", parspan_row_kind_name(row), row->site->name.line ? "at" : "in",
        row->site->name.line || !row->site->name.function ? where : row->site->name.function);
  const char *function = row->site->name.file ? NULL : row->site->name.function;
  g_autofree char *name = function ? g_strdup_printf(" (%s)", function) : g_strdup("");
  if (row->site->stage)
    return g_strdup_printf("stage %u at %s%s", row->site->stage, where, name);
  return g_strdup_printf("the %s at %s%s",
                         kind == PARSPAN_SITE_PARALLEL  ? "region"
                         : kind == PARSPAN_SITE_MPI     ? "MPI call"
                         : kind == PARSPAN_SITE_UNKNOWN ? "code"
                                                        : parspan_site_kind_name(kind),
                         where, name);
}

const char *parspan_forecast_machine_words(const ParspanForecast *forecast) {
  return strcmp(forecast->machine, PARSPAN_DEFAULT_MACHINE) ? forecast->machine
                                                            : "the default server";
}

char *parspan_forecast_describe(const ParspanForecast *forecast) {
  bool is_slower = forecast->speedup < 1 / NO_GAIN;
  g_autofree char *worth =
      forecast->best_cores == forecast->cores ? g_strdup("")
      : forecast->best_cores == 1
          ? g_strdup(" A second core is not worth having.")
          : g_strdup_printf(" More than %u cores are not worth having.", forecast->best_cores);
  return g_strdup_printf(
      forecast->is_of_job
          ? "With %u core%s of %s for each rank, this job would be about %s times as %s as with "
            "one each.%s"
          : "On %u core%s of %s, this program would be about %s times as %s as on one.%s",
      forecast->cores, parspan_plural(forecast->cores), parspan_forecast_machine_words(forecast),
      parspan_figure_ratio(is_slower ? 1 / MAX(forecast->speedup, 1e-9) : forecast->speedup).text,
      is_slower ? "slow" : "fast", worth);
}
