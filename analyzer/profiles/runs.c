/* A profile of several runs: the one with the middle work, less the interrupts that the others show
 * it to have had. At most two graphs are held at once. */
#include "profiles/judge.h"

#include "profile/interrupts.h"

#include <stdlib.h>
#include <string.h>

/* Interrupts take no more of the work than this. Strands that differ by more really vary. */
#define MOST_INTERRUPTED 0.05

typedef struct {
  const char *folder;
  char *part;
  bool complete;
  uint64_t work_ns;
  uint64_t span_ns;
  uint64_t elapsed_ns;
} Summary;

typedef struct {
  const ParspanRequest *request;
  GArray *summaries; /* by work */
  GPtrArray *warnings;
  uint64_t removed_ns;
  bool costs_vary;
} Runs;

static void clear_summary(void *summary) {
  g_free(((Summary *)summary)->part);
}

static int by_work(const void *a, const void *b) {
  return parspan_descending(((const Summary *)b)->work_ns, ((const Summary *)a)->work_ns);
}

static const Summary *middle(const Runs *runs) {
  return &g_array_index(runs->summaries, Summary, (runs->summaries->len - 1) / 2);
}

/* The first run speaks for the profile if it cannot be read or was cut short, as it then does
 * alone. A later one that is less than it is left out. */
static gboolean summarise(Runs *runs, const char *folder, GError **error) {
  ParspanRequest request = *runs->request;
  request.foresee = NULL;
  request.visit_process = NULL;
  request.watches = false;
  g_autoptr(GError) cause = NULL;
  bool is_first = !runs->summaries->len;
  g_autoptr(ParspanReport) report = parspan_report_run(folder, &request, is_first ? error : &cause);
  if (!report && is_first)
    return FALSE;
  if (!report ||
      (!is_first && !report->complete && g_array_index(runs->summaries, Summary, 0).complete)) {
    g_ptr_array_add(runs->warnings, g_strdup_printf("The run in %s is left out: %s", folder,
                                                    cause ? cause->message : "it is incomplete."));
    return TRUE;
  }
  if (request.visit)
    request.visit(report, request.visit_data);
  Summary summary = {folder,           g_strdup(report->part->path),
                     report->complete, report->work_ns,
                     report->span_ns,  report->elapsed_ns};
  g_array_append_val(runs->summaries, summary);
  return TRUE;
}

static void compare_with(ParspanInterrupts *interrupts, const Runs *runs, const char *path) {
  ParspanPart *part = parspan_part_open(path, NULL);
  g_autoptr(ParspanRun) other = part ? parspan_request_run(runs->request, part, NULL) : NULL;
  if (other && !other->part->is_folded)
    parspan_interrupts_compare(interrupts, other);
}

static void remove_interrupts(ParspanRun *run, void *data) {
  Runs *runs = data;
  if (strcmp(run->part->path, middle(runs)->part) != 0 || run->part->is_folded)
    return;
  g_autoptr(ParspanInterrupts) interrupts = parspan_interrupts_new(run);
  for (guint i = 0; i < runs->summaries->len; i++)
    if (&g_array_index(runs->summaries, Summary, i) != middle(runs))
      compare_with(interrupts, runs, g_array_index(runs->summaries, Summary, i).part);
  uint64_t found_ns = parspan_interrupts_total_ns(interrupts);
  runs->costs_vary = (double)found_ns > MOST_INTERRUPTED * (double)middle(runs)->work_ns;
  if (runs->costs_vary)
    return;
  parspan_interrupts_remove(interrupts);
  runs->removed_ns = found_ns;
}

static void widen(ParspanRange *range, uint64_t ns, bool is_first) {
  *range = (ParspanRange){is_first ? ns : MIN(range->least_ns, ns), MAX(range->most_ns, ns)};
}

static ParspanSpread spread_of(const Runs *runs) {
  ParspanSpread spread = {runs->summaries->len, runs->removed_ns};
  for (guint i = 0; i < spread.runs; i++) {
    const Summary *summary = &g_array_index(runs->summaries, Summary, i);
    widen(&spread.work, summary->work_ns, i == 0);
    widen(&spread.span, summary->span_ns, i == 0);
    widen(&spread.elapsed, summary->elapsed_ns, i == 0);
  }
  return spread;
}

static ParspanReport *report_runs(GStrv folders, const ParspanRequest *request, GError **error) {
  g_autoptr(GArray) summaries = g_array_new(FALSE, FALSE, sizeof(Summary));
  g_array_set_clear_func(summaries, clear_summary);
  g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
  Runs runs = {request, summaries, warnings};
  for (char **folder = folders; *folder; folder++)
    if (!summarise(&runs, *folder, error))
      return NULL;
  g_array_sort(summaries, by_work);
  ParspanRequest calmed = *request;
  calmed.adjust = remove_interrupts;
  calmed.adjust_data = &runs;
  ParspanReport *report = parspan_report_run(middle(&runs)->folder, &calmed, error);
  if (runs.costs_vary)
    g_ptr_array_add(warnings,
                    g_strdup("The same strands cost different amounts in each run, by more than "
                             "interrupts explain. The figures are those of one run, as it was."));
  if (report) {
    report->spread = spread_of(&runs);
    g_ptr_array_extend_and_steal(report->warnings, g_steal_pointer(&warnings));
  }
  return report;
}

ParspanReport *parspan_report_profile(const char *folder, const ParspanRequest *request,
                                      GError **error) {
  g_auto(GStrv) folders = parspan_profile_list_runs(folder);
  if (g_strv_length(folders) > 1)
    return report_runs(folders, request, error);
  ParspanReport *report = parspan_report_run(folder, request, error);
  if (report && request->visit)
    request->visit(report, request->visit_data);
  return report;
}
