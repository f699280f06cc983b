/* Warnings that account for the elapsed time of the run that the user saw. */
#include "profiles/judge.h"

#define NOTABLE_SHARE 0.10
#define NOTABLE_NS 50000000

static void warn_of_blocking(ParspanReport *report) {
  const ParspanRow *most = parspan_judge_most_blocked(report);
  if (!most)
    return;
  g_autofree char *place = parspan_row_describe(most);
  parspan_report_warn(
      report,
      "The critical path was blocked, asleep or waiting for I/O, for %s, most of all "
      "in %s. %s",
      PARSPAN_TIME(report->outcome->blocked_ns), place,
      report->part->clock == PARSPAN_CLOCK_WALL
          ? "The wall clock counts that as work."
          : "Work and span leave that out; --clock wall counts it.");
  if (parspan_judge_crowded_blocking(report))
    parspan_report_warn(
        report,
        "With %u threads on so few CPUs, blocking may be waits in the kernel for threads that had "
        "no CPU. Predicted times include it: compare with --threads 1.",
        report->totals.largest_team);
}

static void warn_of_cpus(ParspanReport *report) {
  const ParspanGrant *grant = &report->part->grant;
  uint32_t threads = report->totals.largest_team;
  bool starved = report->totals.preempted_ns >= NOTABLE_NS &&
                 parspan_ratio(report->totals.preempted_ns, report->work_ns) >= NOTABLE_SHARE;
  threads = starved && threads <= parspan_run_cpus(report->run) ? report->totals.threads : threads;
  const char *effect = report->part->clock == PARSPAN_CLOCK_WALL
                           ? "The wall clock counts that wait, so work and span are too high."
                           : "That slows the run, but is in neither work nor span.";
  bool by_quota =
      grant->quota_millicpus && grant->quota_millicpus / 1000.0 <= parspan_run_cpus(report->run);
  if (threads > parspan_run_cpus(report->run))
    parspan_report_warn(
        report,
        "The program ran %u threads on the %g CPU%s that %s it, and they waited %s for "
        "one. %s",
        threads, parspan_run_cpus(report->run), parspan_run_cpus(report->run) == 1 ? "" : "s",
        by_quota                                                  ? "its cgroup quota granted"
        : parspan_run_cpus(report->run) < grant->hardware_threads ? "its affinity masks granted"
                                                                  : "this machine granted",
        PARSPAN_TIME(report->totals.preempted_ns), effect);
  else if (starved)
    parspan_report_warn(report,
                        "Threads that were ready waited %s for a CPU, which other programs had. %s",
                        PARSPAN_TIME(report->totals.preempted_ns), effect);
  if (grant->throttled_ns)
    parspan_report_warn(report, "The cgroup's quota of %g CPUs throttled it for %s during the run.",
                        grant->quota_millicpus / 1000.0, PARSPAN_TIME(grant->throttled_ns));
}

static void warn_of_shortfall(ParspanReport *report) {
  double expected = parspan_judge_missed_speedup(report);
  const ParspanTotals *totals = &report->totals;
  if (expected > 0)
    parspan_report_warn(
        report,
        "The run reached a speed-up of %s where its span allows %s. Its threads lost %s to the "
        "runtime, %s idle, %s to locks, %s waiting for a CPU and %s in the recorder.",
        parspan_figure_ratio(parspan_ratio(report->work_ns, report->elapsed_ns)).text,
        parspan_figure_ratio(expected).text, PARSPAN_TIME(totals->overhead_ns),
        PARSPAN_TIME(totals->idle_ns), PARSPAN_TIME(totals->lock_wait_ns),
        PARSPAN_TIME(totals->preempted_ns), PARSPAN_TIME(totals->paused_ns));
}

static void warn_of_launch(ParspanReport *report) {
  const ParspanPart *part = report->part;
  uint64_t outside_ns =
      part->launch_elapsed_ns - MIN(part->launch_elapsed_ns, report->totals.run_ns);
  if (outside_ns >= NOTABLE_NS && !part->duration_ns && !parspan_report_has_phase(report) &&
      parspan_ratio(outside_ns, part->launch_elapsed_ns) >= NOTABLE_SHARE)
    parspan_report_warn(
        report,
        "The whole command took %s. These figures cover %s of that; the rest passed "
        "before or after what this process recorded.",
        PARSPAN_TIME(part->launch_elapsed_ns), PARSPAN_TIME(report->elapsed_ns));
  if (parspan_judge_limited_team(report))
    parspan_report_warn(report,
                        "--threads asked for %u, but the largest team had %u. The program, or "
                        "OMP_THREAD_LIMIT, sets its own limit. If it counts the CPUs, use its own "
                        "option for threads.",
                        part->launch_threads, report->totals.largest_team);
}

void parspan_report_warn_of_run(ParspanReport *report) {
  warn_of_blocking(report);
  warn_of_cpus(report);
  if (parspan_judge_kernel_heavy(report))
    parspan_report_warn(
        report,
        "%s of the CPU time was in the kernel. Page faults and system calls count as work, and "
        "contention in them grows with the threads. Compare the work with --threads 1.",
        parspan_figure_percent(parspan_ratio(report->part->kernel_ns, report->part->cpu_ns)).text);
  warn_of_shortfall(report);
  warn_of_launch(report);
}
