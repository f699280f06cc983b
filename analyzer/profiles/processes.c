/* Reads a profile's parts one at a time, and reports on the one with the most work. Only one graph
 * is held at once, so that one is read again unless it came last. */
#include "profiles/processes.h"

#include "format/missed.h"
#include "format/names.h"
#include "profile/error.h"
#include "profile/interrupts.h"
#include "profiles/order.h"

#include <string.h>
#include <sys/stat.h>

/* Interrupts take no more of the work than this. Strands that differ by more really vary. */
#define MOST_INTERRUPTED 0.05

struct ParspanProcesses {
  const char *folder;
  const ParspanRequest *request;
  ParspanRepeats *repeats;
  GPtrArray *paths; /* NULL if the folder cannot be listed */
  guint next;
  GError *error; /* the first */
  guint n_unreadable;
  ParspanReport *latest;
  const char *top_path;
  guint top_row;
  GArray *processes;
  GArray *ranks; /* uint32_t: those that have a part */
  ParspanJobOrder *order;
  GPtrArray *other_regions; /* of the parts that lack the chosen one */
  bool lacks_region;
  uint64_t stopped_pid; /* the last process whose recorder gave up */
  int stop_errno;
};

static void clear_process(void *data) {
  ParspanProcessRow *process = data;
  g_strfreev(process->command);
  g_free(process->job.host);
}

static bool has_region(ParspanProcesses *reading, const ParspanPart *part) {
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
  return (ParspanProcessRow){.pid = part->pid,
                             .command = g_strdupv(part->command),
                             .work_ns = report->work_ns,
                             .span_ns = report->span_ns,
                             .elapsed_ns = report->elapsed_ns,
                             .complete = report->complete,
                             .job = {.rank = part->job.rank,
                                     .size = part->job.size,
                                     .host = g_strdup(part->job.host),
                                     .birth_real_ns = part->job.birth_real_ns},
                             .mpi_wait_ns = report->mpi_wait_ns,
                             .locked_ns = report->outcome->locked_ns,
                             .usage = {.tasks = totals->tasks,
                                       .overhead_ns = totals->overhead_ns,
                                       .lock_wait_ns = totals->lock_wait_ns},
                             .launch_status = part->launch_status,
                             .has_died = !parspan_part_has_ended(part) && !part->is_live &&
                                         !part->duration_ns && !part->stop_errno && !part->damaged,
                             .saw_mpi = parspan_part_find_notice(part, PARSPAN_NOTICE_MPI) != NULL};
}

static bool is_new_top(const ParspanProcesses *reading, const ParspanReport *report) {
  if (!parspan_request_admits(reading->request, report->part))
    return false;
  return !reading->top_path ||
         report->work_ns >
             g_array_index(reading->processes, ParspanProcessRow, reading->top_row).work_ns;
}

static void remove_interrupts(ParspanRun *run, const ParspanRequest *request,
                              ParspanRepeats *repeats) {
  g_autoptr(ParspanInterrupts) interrupts = parspan_interrupts_new(run);
  for (guint i = 0; i < repeats->other_parts->len; i++) {
    ParspanPart *part = parspan_part_open(repeats->other_parts->pdata[i], NULL);
    g_autoptr(ParspanRun) other = part ? parspan_request_run(request, part, NULL) : NULL;
    if (other && !other->part->is_folded)
      parspan_interrupts_compare(interrupts, other);
  }
  uint64_t found_ns = parspan_interrupts_total_ns(interrupts);
  repeats->costs_vary = (double)found_ns > MOST_INTERRUPTED * (double)repeats->work_ns;
  if (repeats->costs_vary)
    return;
  parspan_interrupts_remove(interrupts);
  repeats->removed_ns = found_ns;
}

/* Takes ownership of `part`. */
static ParspanReport *report_on(const ParspanProcesses *reading, ParspanPart *part,
                                GError **error) {
  ParspanRun *run = parspan_request_run(reading->request, part, error);
  if (run && reading->repeats && !part->is_folded &&
      strcmp(part->path, reading->repeats->part) == 0)
    remove_interrupts(run, reading->request, reading->repeats);
  return run ? parspan_report_new(run) : NULL;
}

/* Leaves its report in `latest`, if it has one. */
static gboolean add_process(ParspanProcesses *reading, const char *path, GError **error) {
  g_autoptr(ParspanPart) part = parspan_part_open(path, error);
  if (!part)
    return FALSE;
  if (!parspan_part_is_parallel(part) && !part->damaged && !part->stop_errno)
    return TRUE;
  if (part->stop_errno) {
    reading->stopped_pid = part->pid;
    reading->stop_errno = part->stop_errno;
  }
  if (part->job.size > 1)
    g_array_append_val(reading->ranks, part->job.rank);
  if (!has_region(reading, part))
    return TRUE;
  reading->latest = report_on(reading, g_steal_pointer(&part), error);
  if (!reading->latest)
    return FALSE;
  ParspanProcessRow row = row_of(reading->latest);
  if (is_new_top(reading, reading->latest)) {
    reading->top_path = path;
    reading->top_row = reading->processes->len;
  }
  g_array_append_val(reading->processes, row);
  parspan_job_order_add(reading->order, reading->latest);
  return TRUE;
}

const ParspanReport *parspan_processes_next(ParspanProcesses *reading) {
  while (reading->paths && reading->next < reading->paths->len) {
    g_clear_pointer(&reading->latest, parspan_report_free);
    reading->n_unreadable += !add_process(reading, reading->paths->pdata[reading->next++],
                                          reading->error ? NULL : &reading->error);
    if (reading->latest)
      return reading->latest;
  }
  return NULL;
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
  if (paths->len) {
    g_ptr_array_add(paths, g_steal_pointer(&paths->pdata[largest]));
    g_ptr_array_remove_index(paths, largest);
  }
}

/* A live part has grown meanwhile, so its row is made anew. */
static ParspanReport *read_top_again(const ParspanProcesses *reading, GError **error) {
  ParspanPart *part = parspan_part_open(reading->top_path, error);
  ParspanReport *top = part ? report_on(reading, part, error) : NULL;
  if (top) {
    ParspanProcessRow *row =
        &g_array_index(reading->processes, ParspanProcessRow, reading->top_row);
    clear_process(row);
    *row = row_of(top);
  }
  return top;
}

/* It might have gone on to do the most work. */
static void warn_of_stopped(ParspanReport *top, const ParspanProcesses *reading) {
  if (!reading->stop_errno || top->part->stop_errno)
    return;
  top->complete = false;
  parspan_report_warn(top, "The recording of process %" G_GUINT64_FORMAT " stopped early: %s. %s",
                      reading->stopped_pid, parspan_stop_explain(reading->stop_errno),
                      parspan_missed_remedy(reading->stop_errno));
}

static void add_others(ParspanReport *top, ParspanProcesses *reading) {
  g_array_sort(reading->processes, parspan_process_by_work);
  top->processes = g_array_ref(reading->processes);
  top->job = parspan_job_report_new(top->processes, reading->ranks, &reading->order);
  if (top->job) {
    if (top->job->order->graph && !reading->request->has_rank)
      parspan_outcome_join_job(top->outcome, top->job->order->graph);
    parspan_report_warn_of_job(top);
  } else if (top->processes->len > 1) {
    parspan_report_warn(
        top,
        "%u processes were recorded. The figures are those of process %" G_GUINT64_FORMAT
        ", which did the most work; the order among processes is not modelled.",
        top->processes->len, top->part->pid);
  }
}

static void explain_nothing(const ParspanProcesses *reading, const char *folder, GError **error) {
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
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
                "%s is empty: no process has used OpenMP, oneTBB or threads in it. Record the "
                "program again.",
                folder);
}

ParspanProcesses *parspan_processes_new(const char *folder, const ParspanRequest *request,
                                        ParspanRepeats *repeats) {
  ParspanProcesses *reading = g_new(ParspanProcesses, 1);
  *reading = (ParspanProcesses){.folder = folder,
                                .request = request,
                                .repeats = repeats,
                                .processes = g_array_new(FALSE, FALSE, sizeof(ParspanProcessRow)),
                                .ranks = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                                .order = parspan_job_order_new(),
                                .other_regions = g_ptr_array_new_with_free_func(g_free)};
  g_array_set_clear_func(reading->processes, clear_process);
  reading->paths = parspan_profile_list(folder, &reading->error);
  if (reading->paths)
    put_largest_last(reading->paths);
  return reading;
}

void parspan_processes_free(ParspanProcesses *reading) {
  g_clear_pointer(&reading->latest, parspan_report_free);
  g_clear_pointer(&reading->paths, g_ptr_array_unref);
  g_clear_error(&reading->error);
  g_array_unref(reading->processes);
  g_array_unref(reading->ranks);
  g_clear_pointer(&reading->order, parspan_job_order_free);
  g_ptr_array_unref(reading->other_regions);
  g_free(reading);
}

static ParspanReport *take_top(ParspanProcesses *reading, GError **error) {
  if (reading->latest && reading->top_path && reading->top_row + 1 == reading->processes->len)
    return g_steal_pointer(&reading->latest);
  g_clear_pointer(&reading->latest, parspan_report_free);
  if (reading->top_path)
    return read_top_again(reading, error);
  if (reading->error)
    g_propagate_error(error, g_steal_pointer(&reading->error));
  else
    explain_nothing(reading, reading->folder, error);
  return NULL;
}

ParspanReport *parspan_processes_finish(ParspanProcesses *reading, GError **error) {
  while (parspan_processes_next(reading))
    continue;
  g_autoptr(ParspanReport) top = take_top(reading, error);
  if (!top)
    return NULL;
  if (parspan_report_has_phase(top) && !top->elapsed_ns) {
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE,
                "nothing in %s lies in that phase. The recording lasts %s.", reading->folder,
                PARSPAN_TIME(top->totals.run_ns));
    return NULL;
  }
  if (reading->error) {
    top->complete = false;
    parspan_report_warn(top, "%u of the profile's %u parts cannot be read: %s",
                        reading->n_unreadable, reading->paths->len, reading->error->message);
  }
  warn_of_stopped(top, reading);
  add_others(top, reading);
  return g_steal_pointer(&top);
}
