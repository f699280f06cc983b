/* Findings about the recorded run on its machine. A change to the program leaves them as they are.
 */
#include "findings/findings.h"

#include <string.h>

static const ParspanReport *recorded(const ParspanFinding *finding) {
  return finding->report->base ? finding->report->base : finding->report;
}

static bool has_too_many_threads(const ParspanWaste *loss) {
  return parspan_run_threads(loss->report->run) > parspan_run_cpus(loss->report->run);
}

static bool quota_binds(const ParspanReport *report) {
  uint32_t millicpus = report->part->grant.quota_millicpus;
  return millicpus && millicpus / 1000.0 <= parspan_run_cpus(report->run);
}

static bool is_over_quota(const ParspanWaste *loss) {
  return quota_binds(loss->report) &&
         (loss->report->part->grant.throttled_ns || has_too_many_threads(loss));
}

static bool is_pinned_together(const ParspanWaste *loss) {
  return has_too_many_threads(loss) &&
         parspan_run_threads(loss->report->run) <= loss->report->part->grant.hardware_threads;
}

/* A pool that waits for work may still spin, so two runtimes need not both be running. */
static bool has_rival_pools(const ParspanWaste *loss) {
  const ParspanReport *report = loss->report;
  guint runtimes = 0;
  for (guint i = 0; i < report->runtimes->len; i++)
    runtimes += g_array_index(report->runtimes, ParspanRuntimeRow, i).observed;
  uint32_t team = report->totals.largest_team;
  return team && report->totals.threads > parspan_run_cpus(report->run) &&
         team <= parspan_run_cpus(report->run) &&
         (runtimes > 1 || report->run->pool_module || report->totals.idleness.most_running > team);
}

static char *explain_pools(const ParspanWaste *loss) {
  static const char *const variables[][2] = {{"openblas", "OPENBLAS_NUM_THREADS"},
                                             {"mkl", "MKL_NUM_THREADS"},
                                             {"blis", "BLIS_NUM_THREADS"}};
  const char *module = loss->report->run->pool_module;
  for (size_t i = 0; module && i < G_N_ELEMENTS(variables); i++)
    if (strstr(module, variables[i][0]))
      return g_strdup_printf("%s has its own, and %s=1 turns that off.", basename(module),
                             variables[i][1]);
  return module ? g_strdup_printf("%s has its own.", basename(module)) : NULL;
}

/* The threads that the machine has hardware for, whatever the run was granted of it. */
static uint32_t usable_threads(const ParspanReport *report) {
  const ParspanTotals *totals = &report->totals;
  return MIN(totals->largest_team > 1 ? totals->largest_team : totals->threads,
             report->part->grant.hardware_threads);
}

static bool is_inefficient(const ParspanReport *report) {
  return usable_threads(report) >= 2 &&
         parspan_ratio(report->work_ns + report->outcome->core_blocked_ns, report->elapsed_ns) <
             PARSPAN_POOR_EFFICIENCY * usable_threads(report);
}

static char *find_cpu_wait(ParspanFinding *finding) {
  const ParspanReport *report = recorded(finding);
  const ParspanTotals *totals = &report->totals;
  const ParspanGrant *grant = &report->part->grant;
  double cpus = parspan_run_cpus(report->run);
  bool is_starved = parspan_report_is_starved(report);
  uint32_t threads =
      is_starved && totals->largest_team <= cpus ? totals->threads : totals->largest_team;
  finding->is_limit = cpus < usable_threads(report) && is_inefficient(report);
  if (report->part->clock == PARSPAN_CLOCK_WALL) {
    finding->warning = "The wall clock counts that wait, so work and span are too high.";
    finding->is_minor = false;
  }
  if (grant->used_cpus && grant->used_cpus < MIN(threads, grant->allowed_cpus))
    finding->voice = PARSPAN_VOICE_DOUBTS; /* it pinned them itself, and would on any machine */
  if (threads > cpus)
    return g_strdup_printf(
        "the program ran %u threads on the %g CPU%s that %s granted it, and they waited %s for one",
        threads, cpus, cpus == 1 ? "" : "s",
        quota_binds(report)              ? "its cgroup quota"
        : cpus < grant->hardware_threads ? "its affinity masks"
                                         : "this machine",
        PARSPAN_TIME(totals->preempted_ns));
  return is_starved ? g_strdup_printf("threads that were ready waited %s for a CPU, which other "
                                      "programs had",
                                      PARSPAN_TIME(totals->preempted_ns))
                    : NULL;
}

static char *find_throttling(ParspanFinding *finding) {
  const ParspanGrant *grant = &finding->report->part->grant;
  if (!grant->throttled_ns)
    return NULL;
  return g_strdup_printf("the cgroup's quota of %g CPUs throttled it for %s during the run",
                         grant->quota_millicpus / 1000.0, PARSPAN_TIME(grant->throttled_ns));
}

static char *find_kernel_time(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  /* Waiting for a lock and the runtime's own calls have findings of their own, as memory does. */
  uint64_t known_ns = report->totals.lock_wait_ns + report->totals.overhead_ns;
  for (uint32_t i = 0; i < report->sites->count; i++)
    known_ns += report->outcome->all_rows[i].fault_ns + report->outcome->all_rows[i].map_ns;
  double share = parspan_ratio(report->part->kernel_ns - MIN(known_ns, report->part->kernel_ns),
                               report->part->cpu_ns);
  if (report->totals.threads < 2 || report->part->kernel_ns < PARSPAN_SHORTEST_RUN_NS ||
      report->outcome->serial_ns >= report->work_ns / 2 ||
      report->totals.outside_ns >= report->work_ns / 4 || share < PARSPAN_KERNEL_SHARE)
    return NULL;
  return g_strdup_printf("%s of the CPU time was in the kernel, where threads contend",
                         parspan_figure_percent(share).text);
}

/* Any scheduler that keeps its threads busy ends within work / cores + span. */
static double expected_ns(const ParspanReport *report, double cores) {
  uint64_t path_ns = parspan_outcome_least_ns(report->outcome);
  uint64_t busy_ns = MAX(report->work_ns + report->outcome->core_blocked_ns, path_ns);
  return (double)(busy_ns - path_ns) / cores + (double)path_ns;
}

/* What other programs, MPI, or the work beside a region took is not this code's fault. */
static double excused_ns(const ParspanReport *report, double cores) {
  const ParspanTotals *totals = &report->totals;
  bool has_cpus = totals->threads <= parspan_run_cpus(report->run);
  uint64_t stalled_ns = 0; /* it has findings of its own */
  for (uint32_t i = 0; i < report->sites->count; i++)
    stalled_ns += report->outcome->all_rows[i].stalled_ns + report->outcome->all_rows[i].spin_ns;
  return (double)stalled_ns / cores +
         (double)((has_cpus ? totals->preempted_ns + totals->paused_ns : 0) + report->mpi_wait_ns) +
         (report->run->phase.region ? (double)totals->outside_ns / cores : 0);
}

/* Any poor run is a limit of last resort. Only one that the span cannot explain is a doubt. */
static char *find_shortfall(ParspanFinding *finding) {
  const ParspanReport *report = recorded(finding);
  const ParspanTotals *totals = &report->totals;
  double cores = MIN(totals->largest_team == 1 ? 1 : parspan_outcome_cores(report->outcome),
                     parspan_run_cpus(report->run));
  double allowed_ns = expected_ns(report, cores);
  allowed_ns =
      MAX(allowed_ns, (double)parspan_forecast_time_ns(report->outcome, (uint32_t)MAX(cores, 1)));
  bool falls_short =
      report->elapsed_ns >= PARSPAN_SHORTEST_RUN_NS &&
      !parspan_report_blocks(report, PARSPAN_NOTABLE_SHARE) &&
      allowed_ns + excused_ns(report, cores) < PARSPAN_POOR_EFFICIENCY * (double)report->elapsed_ns;
  if (allowed_ns <= 0 || !(falls_short || is_inefficient(report)))
    return NULL;
  finding->voice = falls_short ? PARSPAN_VOICE_DOUBTS : PARSPAN_VOICE_NONE;
  finding->warning = falls_short ? "" : NULL;
  return g_strdup_printf(
      "the recorded run reached a speed-up of only %s where its span allows %s. Its threads lost "
      "%s "
      "to the runtime, %s idle, %s to locks, %s waiting for a CPU and %s in the recorder%s",
      PARSPAN_RATIO(report->work_ns, report->elapsed_ns),
      parspan_figure_ratio((double)report->work_ns / allowed_ns).text,
      PARSPAN_TIME(totals->overhead_ns), PARSPAN_TIME(totals->idle_ns),
      PARSPAN_TIME(totals->lock_wait_ns), PARSPAN_TIME(totals->preempted_ns),
      PARSPAN_TIME(totals->paused_ns),
      parspan_report_had_busy_machine(report)
          ? ". Other programs took its CPUs, which may be the whole cause"
          : "");
}

#define NO_CPU .sources = PARSPAN_WASTE_NO_CPU, .part = PARSPAN_TIME_NO_CPU

const ParspanKind parspan_machine_kinds[] = {
    {.name = "cpu-quota",
     .find = find_throttling,
     .warning = "",
     NO_CPU,
     .holds = is_over_quota,
     .confidence = 1,
     .problem = "The cgroup's CPU quota stops the threads",
     .advice = "Raise the quota, or run no more threads than it has CPUs."},
    {.name = "threads-share-a-core",
     NO_CPU,
     .holds = is_pinned_together,
     .confidence = 1,
     .problem = "Threads are pinned to fewer CPUs than there are threads, while others are free",
     .advice = "Check OMP_PROC_BIND, OMP_PLACES and the launcher's binding: mpirun may bind each "
               "rank to one core."},
    {.name = "competing-thread-pools",
     NO_CPU,
     .holds = has_rival_pools,
     .explain = explain_pools,
     .spoils_run = true,
     .confidence = 0.8,
     .problem = "Several pools or teams run at once, with more threads than CPUs",
     .advice = "Use one runtime and one level of parallelism, or divide the CPUs among the pools."},
    {.name = "too-many-threads",
     NO_CPU,
     .holds = has_too_many_threads,
     .confidence = 1,
     .problem = "There are more threads than CPUs",
     .advice =
         "Run no more threads than CPUs. If this run was to measure the span, diagnose another."},
    {.limit = "cpus",
     .find = find_cpu_wait,
     .is_last_resort = true,
     .warning = "That slows the run, but is in neither work nor span.",
     .is_minor = true,
     NO_CPU,
     .advice = "Give it more CPUs, or run no more threads than it has."},
    {.limit = "kernel",
     .find = find_kernel_time,
     .voice = PARSPAN_VOICE_DOUBTS,
     .warning = "System calls count as work, which may grow with the threads. Compare the work "
                "with --threads 1.",
     .advice = "Look for system calls in the parallel code."},
    {.sources = PARSPAN_WASTE_RECORDER, .part = PARSPAN_TIME_RECORDER},
    {.limit = "unexplained",
     .find = find_shortfall,
     .is_last_resort = true,
     .sources = PARSPAN_WASTE_UNEXPLAINED,
     .part = PARSPAN_TIME_UNEXPLAINED,
     .advice = "`parspan diagnose` shows where."},
    {0},
};
