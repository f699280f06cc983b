/* Warnings about the recording itself: what is missing from it, and how it was made. */
#include "profiles/report.h"

#include "format/missed.h"
#include "format/names.h"
#include "profile/debuginfo.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

/* Starting and ending a program take less than these. */
#define UNRECORDED_SHARE 0.10
#define UNRECORDED_NS 50000000
#define UNCOUNTED_SHARE 0.05
#define SHUTDOWN_NS 20000000

#define INCOMPLETE(report, ...)                                                                    \
  ((report)->complete = false, parspan_report_warn(report, __VA_ARGS__))

/* The library of --runtime may have any name. */
static bool uses_libomp(const ParspanReport *report) {
  for (guint i = 0; i < report->runtimes->len; i++) {
    const ParspanRuntimeRow *runtime = &g_array_index(report->runtimes, ParspanRuntimeRow, i);
    ParspanLibrary library = parspan_library_classify(runtime->path);
    if (runtime->observed && library != PARSPAN_LIBRARY_TBB &&
        library != PARSPAN_LIBRARY_GNU_OPENMP)
      return true;
  }
  return false;
}

static void warn_of_ending(ParspanReport *report) {
  const ParspanPart *part = report->part;
  const ParspanTotals *totals = &report->totals;
  if (part->stop_errno)
    INCOMPLETE(report, "Recording stopped after %s: %s. %s", PARSPAN_TIME(totals->run_ns),
               parspan_stop_explain(part->stop_errno), parspan_missed_remedy(part->stop_errno));
  else if (part->damaged || totals->damaged)
    INCOMPLETE(report, "The profile is cut off or damaged, and only what is whole was read. "
                       "Record the program again.");
  else if (part->duration_ns)
    INCOMPLETE(report,
               "Recording ended after %s, as --duration asked. What was running then counts as far "
               "as it had got.",
               PARSPAN_TIME(part->duration_ns));
  else if (!part->exited && part->is_live)
    INCOMPLETE(report, "The process is still running. These figures are for its first %s.",
               PARSPAN_TIME(totals->run_ns));
  else if (!part->exited && part->launched && WIFSIGNALED(part->launch_status))
    INCOMPLETE(report,
               "The program was killed by signal %d (%s). What its threads did after their "
               "last events is missing.",
               WTERMSIG(part->launch_status), g_strsignal(WTERMSIG(part->launch_status)));
  else if (!parspan_part_has_ended(part))
    INCOMPLETE(report, "The process was killed, or left in a way that could not be followed. "
                       "What its threads did after their last events is missing.");
  else if (totals->unfinished_tasks)
    INCOMPLETE(report, "The program exited inside a parallel region or with tasks unfinished. "
                       "They count as far as they got.");
  else if (totals->missing_events)
    INCOMPLETE(report,
               "%s events wait for others that the runtime never reported, so the span may "
               "be too low. Try another version of the runtime.",
               parspan_figure_count(totals->missing_events).text);
  if (!part->exited && uses_libomp(report) && WIFSIGNALED(part->launch_status) &&
      (WTERMSIG(part->launch_status) == SIGABRT || WTERMSIG(part->launch_status) == SIGSEGV))
    parspan_report_warn(report, "If the program does not crash by itself, the OpenMP runtime may "
                                "be at fault: record with a newer libomp, named by --runtime.");
  if (part->unknown_records + totals->unknown_events)
    parspan_report_warn(report,
                        "%s records of kinds that this parspan does not know were skipped. "
                        "A newer parspan reads them.",
                        parspan_figure_count(part->unknown_records + totals->unknown_events).text);
}

static void warn_of_offloading(ParspanReport *report) {
  parspan_report_warn(report, "Offloaded target regions are not measured: time on the device is in "
                              "neither work nor span.");
}

static void warn_of_library(ParspanReport *report, const ParspanRuntimeRow *runtime) {
  const char *path = runtime->path;
  ParspanLibrary library = parspan_library_classify(path);
  if (library == PARSPAN_LIBRARY_OFFLOAD)
    warn_of_offloading(report);
  else if (library == PARSPAN_LIBRARY_OLD_TBB)
    parspan_report_warn(report,
                        "The program has the old %s loaded, whose tasks are not measured. Build it "
                        "with oneTBB 2021 or later.",
                        path);
  /* With the wrappers, a runtime that ran any region has a notice of its own. */
  else if (!report->part->preloaded && !runtime->observed && library == PARSPAN_LIBRARY_GNU_OPENMP)
    parspan_report_warn(report,
                        "%s was loaded but not observed, so any regions that it ran count as "
                        "serial code. " PARSPAN_LIBGOMP_NEEDS_PRELOAD,
                        path);
  else if (!report->part->preloaded && !runtime->observed)
    parspan_report_warn(report,
                        "The runtime %s was loaded, but not observed. Any regions that it ran "
                        "count as serial code. Use `parspan record`.",
                        path);
}

static void warn_of_notice(ParspanReport *report, const ParspanRecordedNotice *notice) {
  switch (notice->code) {
  case PARSPAN_NOTICE_RUNTIME_HIDDEN:
    if (parspan_library_classify(notice->text) == PARSPAN_LIBRARY_TBB) {
      INCOMPLETE(report,
                 "%s is not a version of oneTBB that this parspan knows, so its tasks were not "
                 "measured. Use oneTBB 2021 or later, with libtbb.so.12.",
                 notice->text);
      break;
    }
    INCOMPLETE(report,
               "The runtime %s ran parallel regions unobserved, and they count as serial code. %s",
               notice->text,
               parspan_library_classify(notice->text) == PARSPAN_LIBRARY_GNU_OPENMP
                   ? "A plug-in was loaded with RTLD_DEEPBIND. Load it without that flag."
                   : "It reports to no tool, or to another one. Run it on LLVM's libomp, with no "
                     "other tool.");
    break;
  case PARSPAN_NOTICE_OFFLOADED:
    warn_of_offloading(report);
    break;
  case PARSPAN_NOTICE_RUNTIME_STOPPED:
    if (parspan_part_ticks_to_ns(report->part, notice->number) + SHUTDOWN_NS <
        report->totals.run_ns)
      INCOMPLETE(report,
                 "The runtime stopped reporting after %s, as omp_pause_resource_all() makes it "
                 "do. Any later regions count as serial code.",
                 PARSPAN_TIME(parspan_part_ticks_to_ns(report->part, notice->number)));
    break;
  case PARSPAN_NOTICE_UNMEASURED:
    parspan_report_warn(report, "Not modelled, so the span may be wrong: %s.", notice->text);
    break;
  case PARSPAN_NOTICE_NO_COUNTER:
    if (notice->number == PARSPAN_CLOCK_CYCLES)
      parspan_report_warn(report, "The cpu clock was used in place of cycles: %s.", notice->text);
    break;
  case PARSPAN_NOTICE_USER_CYCLES:
    parspan_report_warn(report,
                        "Cycles in the kernel were not counted, so code with many page faults or "
                        "system calls has too few. Its times are right.");
    break;
  case PARSPAN_NOTICE_ORPHAN_TASKS:
    parspan_report_warn(report,
                        "Some tasks were created outside any parallel region. They run in order "
                        "on any machine, and count as serial.");
    break;
  case PARSPAN_NOTICE_SITE_LIMIT:
    parspan_report_warn(report,
                        "The program has more than %u sites. The rest are shown as unknown.",
                        PARSPAN_MAX_SITES - 1);
    break;
  default:
    break;
  }
}

static void warn_of_lines(ParspanReport *report) {
  const GPtrArray *stale = report->part->stale_modules;
  for (guint i = 0; i < stale->len; i++)
    parspan_report_warn(report,
                        "%s has changed or gone since the run, so its sites may have no lines. "
                        "Record it again with `parspan record`, which stores them.",
                        (const char *)stale->pdata[i]);
}

static void warn_of_launch(ParspanReport *report) {
  const ParspanPart *part = report->part;
  uint64_t outside_ns =
      part->launch_elapsed_ns - MIN(part->launch_elapsed_ns, report->totals.run_ns);
  if (outside_ns >= UNRECORDED_NS && !part->duration_ns && !parspan_report_has_phase(report) &&
      parspan_ratio(outside_ns, part->launch_elapsed_ns) >= UNRECORDED_SHARE)
    parspan_report_warn(report,
                        "The whole command took %s. These figures cover %s of that; the rest "
                        "passed before or after what this process recorded.",
                        PARSPAN_TIME(part->launch_elapsed_ns), PARSPAN_TIME(report->elapsed_ns));
}

void parspan_report_warn_of_recording(ParspanReport *report) {
  const ParspanPart *part = report->part;
  warn_of_ending(report);
  for (guint i = 0; i < part->notices->len; i++)
    warn_of_notice(report, &g_array_index(part->notices, ParspanRecordedNotice, i));
  for (guint i = 0; i < report->runtimes->len; i++)
    warn_of_library(report, &g_array_index(report->runtimes, ParspanRuntimeRow, i));
  if (!part->preloaded && !uses_libomp(report))
    parspan_report_warn(report,
                        "Recorded without `parspan record`, so samples, POSIX locks and the order "
                        "among the program's own threads were not seen.");
  else if (!part->preloaded)
    parspan_report_warn(
        report,
        "Recorded without `parspan record`, so these were not seen: the chunk sizes "
        "of loops, samples, POSIX locks, the order among the program's own threads, and some "
        "pragmas' exact lines. If libomp aborts in a wait for mutexinoutset "
        "dependences, set " PARSPAN_ENV_DEPENDENCES "=0.");
  if (part->is_folded)
    parspan_report_warn(report, "The profile was folded to stay within --max-size. Totals and the "
                                "figures of sites and regions are exact, but the critical path is "
                                "summed by site, and most shorter paths are gone.");
  if (parspan_ratio(report->totals.uncounted_ns, report->work_ns) >= UNCOUNTED_SHARE)
    parspan_report_warn(
        report, "%s of the work ran without its cycle counter, so its cycles are estimated.",
        PARSPAN_TIME(report->totals.uncounted_ns));
  warn_of_launch(report);
  warn_of_lines(report);
}
