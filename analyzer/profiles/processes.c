/* Reads a profile's parts one at a time, and reports on the one with the most work. Only one graph
 * is held at once, so that one is read again unless it came last. */
#include "profiles/job.h"
#include "profiles/judge.h"

#include "format/missed.h"
#include "format/names.h"
#include "profile/error.h"

#include <sys/stat.h>

typedef struct {
  const ParspanRequest *request;
  const char *top_path;
  guint top_row;
  ParspanReport *top; /* if it came last */
  GArray *processes;
  GArray *ranks;            /* uint32_t: those that have a part */
  GPtrArray *other_regions; /* of the parts that lack the chosen one */
  bool lacks_region;
  uint64_t stopped_pid; /* the last process whose recorder gave up */
  int stop_errno;
} Reading;

static void clear_process(void *data) {
  ParspanProcessRow *process = data;
  g_strfreev(process->command);
  g_free(process->job.host);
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

static ParspanProcessRow row_of(const ParspanReport *report) {
  const ParspanPart *part = report->part;
  const ParspanTotals *totals = &report->totals;
  return (ParspanProcessRow){
      part->pid,
      g_strdupv(part->command),
      report->work_ns,
      report->span_ns,
      report->elapsed_ns,
      report->complete,
      {part->job.rank, part->job.size, g_strdup(part->job.host), part->job.birth_real_ns},
      report->mpi_wait_ns,
      report->locked_ns,
      {totals->tasks, totals->overhead_ns, totals->lock_wait_ns},
      part->launch_status,
      .has_died = !parspan_part_has_ended(part) && !part->is_live && !part->duration_ns &&
                  !part->stop_errno && !part->damaged,
      .saw_mpi = parspan_part_find_notice(part, PARSPAN_NOTICE_MPI) != NULL};
}

static bool is_new_top(const Reading *reading, const ParspanReport *report) {
  if (!parspan_request_admits(reading->request, report->part))
    return false;
  return !reading->top_path ||
         report->work_ns >
             g_array_index(reading->processes, ParspanProcessRow, reading->top_row).work_ns;
}

static gboolean add_process(Reading *reading, const char *path, bool is_last, GError **error) {
  g_autoptr(ParspanPart) part = parspan_part_open(path, error);
  if (!part)
    return FALSE;
  if (!parspan_part_uses_runtime(part) && !part->damaged && !part->stop_errno)
    return TRUE;
  if (part->stop_errno) {
    reading->stopped_pid = part->pid;
    reading->stop_errno = part->stop_errno;
  }
  if (part->job.size > 1)
    g_array_append_val(reading->ranks, part->job.rank);
  if (!has_region(reading, part))
    return TRUE;
  ParspanRequest request = *reading->request;
  request.foresee = is_last ? request.foresee : NULL;
  g_autoptr(ParspanReport) report = parspan_report_part(g_steal_pointer(&part), &request, error);
  if (!report)
    return FALSE;
  if (request.visit_process)
    request.visit_process(report, request.visit_process_data);
  ParspanProcessRow row = row_of(report);
  if (is_new_top(reading, report)) {
    reading->top_path = path;
    reading->top_row = reading->processes->len;
    reading->top = is_last ? g_steal_pointer(&report) : NULL;
  }
  g_array_append_val(reading->processes, row);
  return TRUE;
}

/* The largest part is the likeliest to have the most work. */
static void put_largest_last(GPtrArray *paths) {
  guint largest = 0;
  off_t largest_size = 0;
  for (guint i = 0; i < paths->len; i++) {
    struct stat status;
    if (stat(paths->pdata[i], &status) == 0 && status.st_size >= largest_size) {
      largest = i;
      largest_size = status.st_size;
    }
  }
  if (paths->len)
    g_ptr_array_add(paths, g_ptr_array_steal_index(paths, largest));
}

/* A live part has grown meanwhile, so its row is made anew. */
static ParspanReport *read_top_again(const Reading *reading, GError **error) {
  ParspanPart *part = parspan_part_open(reading->top_path, error);
  ParspanReport *top = part ? parspan_report_part(part, reading->request, error) : NULL;
  if (top) {
    ParspanProcessRow *row =
        &g_array_index(reading->processes, ParspanProcessRow, reading->top_row);
    clear_process(row);
    *row = row_of(top);
  }
  return top;
}

/* It might have gone on to do the most work. */
static void warn_of_stopped(ParspanReport *top, const Reading *reading) {
  if (!reading->stop_errno || top->part->stop_errno)
    return;
  top->complete = false;
  parspan_report_warn(top, "The recording of process %" G_GUINT64_FORMAT " stopped early: %s. %s",
                      reading->stopped_pid, parspan_stop_explain(reading->stop_errno),
                      parspan_missed_remedy(reading->stop_errno));
}

static void add_others(ParspanReport *top, const Reading *reading) {
  g_array_sort(reading->processes, by_work);
  top->processes = g_array_ref(reading->processes);
  top->job = parspan_job_report_new(top->processes, reading->ranks);
  if (top->job) {
    parspan_report_warn_of_job(top);
  } else if (top->processes->len > 1) {
    parspan_report_warn(
        top,
        "%u processes were recorded. The figures are those of process %" G_GUINT64_FORMAT
        ", which did the most work; the order among processes is not modelled.",
        top->processes->len, top->part->pid);
  }
  if (top->job || !top->complete)
    parspan_report_add_verdict(top);
}

static void explain_nothing(const Reading *reading, const char *folder, GError **error) {
  g_autofree char *nearest = reading->lacks_region ? parspan_names_nearest(reading->other_regions,
                                                                           reading->request->region)
                                                   : NULL;
  if (reading->processes->len)
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE,
                "%s has no figures for rank %u. `parspan report --all` lists its ranks.", folder,
                reading->request->rank);
  else if (nearest)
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
  g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  Reading reading = {request, .processes = processes, ranks, other_regions};
  guint n_unreadable = 0;
  put_largest_last(paths);
  for (guint i = 0; i < paths->len; i++)
    n_unreadable += !add_process(&reading, paths->pdata[i], i + 1 == paths->len,
                                 unreadable ? NULL : &unreadable);
  g_autoptr(ParspanReport) top = reading.top;
  if (!top && reading.top_path)
    top = read_top_again(&reading, error);
  else if (!top && unreadable)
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
  warn_of_stopped(top, &reading);
  add_others(top, &reading);
  return g_steal_pointer(&top);
}
