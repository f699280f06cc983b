/* Reads a profile's parts one at a time, and keeps the report of the one with the most work. */
#include "report/judge.h"

#include "profile/error.h"

typedef struct {
  const ParspanRequest *request;
  ParspanReport *top;
  GArray *processes;
  GPtrArray *other_regions; /* of the parts that lack the chosen one */
  bool lacks_region;
} Reading;

static void clear_process(void *process) {
  g_strfreev(((ParspanProcessRow *)process)->command);
}

static int by_work(const void *a, const void *b) {
  return parspan_descending(((const ParspanProcessRow *)a)->work_ns,
                            ((const ParspanProcessRow *)b)->work_ns);
}

static bool has_region(Reading *reading, const ParspanPart *part) {
  if (!reading->request->region || parspan_region_find(part, reading->request->region))
    return true;
  reading->lacks_region = true;
  for (guint i = 1; i < part->regions->len; i++)
    g_ptr_array_add(reading->other_regions, g_strdup(g_array_index(part->regions, char *, i)));
  return false;
}

static gboolean add_process(Reading *reading, const char *path, GError **error) {
  g_autoptr(ParspanPart) part = parspan_part_open(path, error);
  if (!part)
    return FALSE;
  if ((!parspan_part_uses_runtime(part) && !part->damaged && !part->stop_errno) ||
      !has_region(reading, part))
    return TRUE;
  g_autoptr(ParspanReport) report =
      parspan_report_part(g_steal_pointer(&part), reading->request, error);
  if (!report)
    return FALSE;
  if (reading->request->visit_process)
    reading->request->visit_process(report, reading->request->visit_process_data);
  ParspanProcessRow row = {report->part->pid,  g_strdupv(report->part->command),
                           report->work_ns,    report->span_ns,
                           report->elapsed_ns, report->complete};
  g_array_append_val(reading->processes, row);
  if (!reading->top || report->work_ns > reading->top->work_ns) {
    ParspanReport *lighter = reading->top;
    reading->top = report;
    report = lighter;
  }
  return TRUE;
}

static void explain_nothing(const Reading *reading, const char *folder, GError **error) {
  g_autofree char *nearest = reading->lacks_region ? parspan_names_nearest(reading->other_regions,
                                                                           reading->request->region)
                                                   : NULL;
  if (nearest)
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE,
                "%s has no region \"%s\". The nearest names are %s.", folder,
                reading->request->region, nearest);
  else if (reading->lacks_region)
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE,
                "%s has no regions. Mark one with PARSPAN_BEGIN and PARSPAN_END, or use --since "
                "and --until.",
                folder);
  else
    g_set_error(
        error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
        "%s is empty: no process has used OpenMP or oneTBB in it. Record the program again.",
        folder);
}

ParspanReport *parspan_report_run(const char *folder, const ParspanRequest *request,
                                  GError **error) {
  g_autoptr(GPtrArray) paths = parspan_profile_list(folder, error);
  if (!paths)
    return NULL;
  g_autoptr(GArray) processes = g_array_new(FALSE, FALSE, sizeof(ParspanProcessRow));
  g_array_set_clear_func(processes, clear_process);
  g_autoptr(GPtrArray) other_regions = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GError) unreadable = NULL;
  Reading reading = {request, NULL, processes, other_regions};
  guint n_unreadable = 0;
  for (guint i = 0; i < paths->len; i++)
    n_unreadable += !add_process(&reading, paths->pdata[i], unreadable ? NULL : &unreadable);
  g_autoptr(ParspanReport) top = reading.top;
  if (!top && unreadable)
    g_propagate_error(error, g_steal_pointer(&unreadable));
  else if (!top)
    explain_nothing(&reading, folder, error);
  if (!top)
    return NULL;
  if (parspan_report_has_phase(top) && !top->elapsed_ns) {
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE,
                "nothing in %s lies in that phase. The recording lasts %s.", folder,
                PARSPAN_TIME(top->totals.run_ns));
    return NULL;
  }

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
  return g_steal_pointer(&top);
}
