/* A profile of several runs: the one with the middle work, less the interrupts that the others show
 * it to have had. At most two graphs are held at once. */
#include "profiles/reader.h"

#include "profiles/order.h"
#include "profiles/processes.h"

typedef struct {
  const char *folder;
  char *part;
  bool complete;
  uint64_t work_ns;
  uint64_t span_ns;
  uint64_t elapsed_ns;
} Summary;

struct ParspanReader {
  const char *folder;
  ParspanRequest request;
  GStrv runs; /* their folders, if there are several; else NULL */
  guint next_run;
  GArray *summaries; /* by work, once all are there */
  ParspanRepeats repeats;
  ParspanProcesses *processes; /* of the run that is reported, once that is known */
  ParspanReport *latest;
  GPtrArray *warnings;
  GError *error;
};

static void clear_summary(void *summary) {
  g_free(((Summary *)summary)->part);
}

static int by_work(const void *a, const void *b) {
  return parspan_descending(((const Summary *)b)->work_ns, ((const Summary *)a)->work_ns);
}

ParspanReader *parspan_reader_new(const char *folder, const ParspanRequest *request) {
  ParspanReader *reader = g_new(ParspanReader, 1);
  *reader = (ParspanReader){.folder = folder,
                            .request = *request,
                            .runs = parspan_profile_list_runs(folder),
                            .summaries = g_array_new(FALSE, FALSE, sizeof(Summary)),
                            .repeats.other_parts = g_ptr_array_new(),
                            .warnings = g_ptr_array_new_with_free_func(g_free)};
  g_array_set_clear_func(reader->summaries, clear_summary);
  if (g_strv_length(reader->runs) < 2)
    g_clear_pointer(&reader->runs, g_strfreev);
  return reader;
}

void parspan_reader_free(ParspanReader *reader) {
  g_clear_pointer(&reader->latest, parspan_report_free);
  g_clear_pointer(&reader->processes, parspan_processes_free);
  g_clear_error(&reader->error);
  g_ptr_array_unref(reader->repeats.other_parts);
  g_ptr_array_unref(reader->warnings);
  g_array_unref(reader->summaries);
  g_strfreev(reader->runs);
  g_free(reader);
}

/* The first run speaks for the profile if it cannot be read or was cut short, as it then does
 * alone. A later one that is less than it is left out. */
static ParspanReport *summarise(ParspanReader *reader, const char *folder) {
  ParspanRequest request = reader->request;
  request.watches = false;
  g_autoptr(GError) cause = NULL;
  bool is_first = !reader->summaries->len;
  g_autoptr(ParspanProcesses) processes = parspan_processes_new(folder, &request, NULL);
  g_autoptr(ParspanReport) report =
      parspan_processes_finish(processes, is_first ? &reader->error : &cause);
  if (!report ||
      (!is_first && !report->complete && g_array_index(reader->summaries, Summary, 0).complete)) {
    g_ptr_array_add(reader->warnings,
                    g_strdup_printf("The run in %s is left out: %s", folder,
                                    cause ? cause->message : "it is incomplete."));
    return NULL;
  }
  Summary summary = {.folder = folder,
                     .part = g_strdup(report->part->path),
                     .complete = report->complete,
                     .work_ns = report->work_ns,
                     .span_ns = report->span_ns,
                     .elapsed_ns = report->elapsed_ns};
  g_array_append_val(reader->summaries, summary);
  return g_steal_pointer(&report);
}

static const ParspanReport *next_of_several(ParspanReader *reader) {
  g_clear_pointer(&reader->latest, parspan_report_free);
  while (!reader->latest && !reader->error && reader->runs[reader->next_run])
    reader->latest = summarise(reader, reader->runs[reader->next_run++]);
  return reader->latest;
}

static ParspanProcesses *open_middle_run(ParspanReader *reader) {
  while (next_of_several(reader))
    continue;
  if (reader->error)
    return NULL;
  g_array_sort(reader->summaries, by_work);
  const Summary *all = (const Summary *)reader->summaries->data;
  const Summary *middle = &all[(reader->summaries->len - 1) / 2];
  reader->repeats.part = middle->part;
  reader->repeats.work_ns = middle->work_ns;
  for (guint i = 0; i < reader->summaries->len; i++)
    if (&all[i] != middle)
      g_ptr_array_add(reader->repeats.other_parts, all[i].part);
  return parspan_processes_new(middle->folder, &reader->request, &reader->repeats);
}

/* NULL after an error. */
static ParspanProcesses *processes_of(ParspanReader *reader) {
  if (!reader->processes)
    reader->processes = reader->runs
                            ? open_middle_run(reader)
                            : parspan_processes_new(reader->folder, &reader->request, NULL);
  return reader->processes;
}

const ParspanReport *parspan_reader_next_process(ParspanReader *reader) {
  return processes_of(reader) ? parspan_processes_next(reader->processes) : NULL;
}

/* A lone run's report is the profile's too, and stays in `latest`. */
const ParspanReport *parspan_reader_next_run(ParspanReader *reader) {
  if (reader->runs)
    return next_of_several(reader);
  if (reader->processes)
    return NULL;
  return reader->latest = parspan_processes_finish(processes_of(reader), &reader->error);
}

static void widen(ParspanRange *range, uint64_t ns, bool is_first) {
  *range = (ParspanRange){.least_ns = is_first ? ns : MIN(range->least_ns, ns),
                          .most_ns = MAX(range->most_ns, ns)};
}

static ParspanSpread spread_of(const ParspanReader *reader) {
  ParspanSpread spread = {.runs = reader->summaries->len,
                          .interrupts_ns = reader->repeats.removed_ns};
  for (guint i = 0; i < spread.runs; i++) {
    const Summary *summary = &g_array_index(reader->summaries, Summary, i);
    widen(&spread.work, summary->work_ns, i == 0);
    widen(&spread.span, summary->span_ns, i == 0);
    widen(&spread.elapsed, summary->elapsed_ns, i == 0);
  }
  return spread;
}

ParspanReport *parspan_reader_finish(ParspanReader *reader, GError **error) {
  if (processes_of(reader) && !reader->latest && !reader->error)
    reader->latest = parspan_processes_finish(reader->processes, &reader->error);
  if (reader->error) {
    g_propagate_error(error, g_steal_pointer(&reader->error));
    return NULL;
  }
  ParspanReport *report = g_steal_pointer(&reader->latest);
  report->spread = spread_of(reader);
  if (parspan_report_order(report))
    parspan_job_order_trace(report->job->order, report);
  for (guint i = 0; i < reader->warnings->len; i++)
    parspan_report_warn(report, "%s", (const char *)reader->warnings->pdata[i]);
  if (reader->repeats.costs_vary)
    parspan_report_warn(report, "The same strands cost different amounts in each run, by more than "
                                "interrupts explain. The figures are those of one run, as it was.");
  return report;
}

ParspanReport *parspan_report_profile(const char *folder, const ParspanRequest *request,
                                      GError **error) {
  g_autoptr(ParspanReader) reader = parspan_reader_new(folder, request);
  return parspan_reader_finish(reader, error);
}
