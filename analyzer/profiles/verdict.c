/* The sentence on what the figures mean. It names the first thing that holds the program back, and
 * is hopeful only when nothing known speaks against it. */
#include "profiles/job.h"
#include "profiles/judge.h"

#include <string.h>

#define SERIAL_PARALLELISM 1.5
#define LONGEST_COMMAND 50

#define RATIO(ratio) parspan_figure_ratio(ratio).text

static char *blame_lock(const ParspanReport *report) {
  const ParspanRow *row = report->outcome->top_lock;
  g_autofree char *lock = parspan_row_describe(row);
  double if_shared = parspan_judge_ceiling_if_shared(report, NULL);
  if (row->hidden && if_shared > 0 && 2 * if_shared < parspan_outcome_ceiling(report->outcome))
    return g_strdup_printf(
        "A lock limits this program: calls that take %s last %s in all. If the threads share one "
        "such lock, no number of cores can make it more than %s times as fast as one.",
        lock, PARSPAN_TIME(row->facts.held_ns), RATIO(if_shared));
  return g_strdup_printf(
      "A lock limits this program: %s is held for %s%s, so no number of cores can "
      "make it more than %s times as fast as one.",
      lock, row->hidden > PARSPAN_HIDDEN_STDOUT ? "at least " : "",
      PARSPAN_TIME(MAX(row->facts.held_ns, report->totals.top_lock_held_ns)),
      RATIO(parspan_outcome_ceiling(report->outcome)));
}

static char *blame_blocking(const ParspanReport *report) {
  return g_strdup_printf(
      "The critical path spends %s asleep or waiting for I/O, so no number of "
      "cores can make this program more than %s times as fast as one.%s",
      PARSPAN_TIME(report->outcome->blocked_ns), RATIO(parspan_outcome_ceiling(report->outcome)),
      parspan_judge_crowded_blocking(report)
          ? " But this run had far more threads than CPUs, which can cause such waits."
          : "");
}

static void blame_mpi(const ParspanReport *report, GString *verdict) {
  g_autofree char *where =
      parspan_site_where(((const ParspanRow *)report->mpi_calls->pdata[0])->site);
  g_string_append_printf(verdict,
                         "This process waits in MPI for %s of its time, most of all at %s, and the "
                         "figures leave that out. ",
                         parspan_figure_percent(parspan_judge_mpi_share(report)).text, where);
}

static char *blame_schedule(const ParspanReport *report, const ParspanRow *row) {
  g_autofree char *place = parspan_row_describe(row);
  uint32_t threads = MAX(row->facts.largest_team, 1);
  if (row->facts.marks & 1U << PARSPAN_MARK_LAZY_SCAN)
    return g_strdup_printf(
        "This parallelism is capped by this run's stealing: %s is a scan, which is parallel only "
        "where work is stolen. To lift the cap, on this same machine:",
        place);
  return g_strdup_printf("This parallelism is capped by the %s: %s could be measured only as it "
                         "was divided among %u thread%s, so the program may have more.%s",
                         row->facts.marks ? "partitioning" : "team size", place, threads,
                         parspan_plural(threads),
                         report->next_command ? " To lift the cap, on this same machine:" : "");
}

static char *blame_span(const ParspanReport *report) {
  double ceiling = parspan_outcome_ceiling(report->outcome);
  if (report->outcome->rows->len == 0)
    return g_strdup("Nothing was recorded.");
  const ParspanRow *top = report->outcome->rows->pdata[0];
  g_autofree char *place = parspan_row_describe(top);
  return g_strdup_printf(
      "%so number of cores can make %s more than %s times as fast as one, and %s of the critical "
      "path is %s.",
      parspan_judge_capped(report)   ? "As this run divided its work, n"
      : ceiling < SERIAL_PARALLELISM ? "This program is mostly serial: n"
                                     : "N",
      ceiling < SERIAL_PARALLELISM && !parspan_judge_capped(report) ? "it" : "this program",
      RATIO(ceiling),
      parspan_figure_percent(parspan_ratio(top->cost.critical_ns, report->span_ns)).text, place);
}

static char *judge(const ParspanReport *report) {
  const ParspanRow *row;
  double ceiling = parspan_outcome_ceiling(report->outcome);
  if (parspan_judge_lock_bound(report) && ceiling < PARSPAN_AMPLE * PARSPAN_MANY_CORES)
    return blame_lock(report);
  if ((row = parspan_judge_unmodelled(report))) {
    g_autofree char *place = parspan_row_describe(row);
    return g_strdup_printf("This parallelism may be far too high: %s may wait for other threads in "
                           "ways that are not modelled, so the span is only a lower bound.",
                           place);
  }
  if (parspan_judge_blocks(report) && ceiling < PARSPAN_AMPLE * PARSPAN_MANY_CORES)
    return blame_blocking(report);
  g_autoptr(GArray) doubts = parspan_report_list_doubts(report);
  g_autofree char *limit = blame_span(report);
  if (parspan_judge_mpi_share(report) >= PARSPAN_MOSTLY) /* the verdict has said so */
    return g_steal_pointer(&limit);
  if (doubts->len && ceiling >= SERIAL_PARALLELISM)
    return g_strdup_printf("%s It may gain much less: %s.", limit,
                           g_array_index(doubts, ParspanDoubt, 0).clause);
  if (ceiling < PARSPAN_AMPLE * PARSPAN_MANY_CORES ||
      (report->job && report->job->with[PARSPAN_RANK_WAITING]->len))
    return g_steal_pointer(&limit);
  return g_strdup_printf(
      "The program's structure leaves enough parallelism for %d cores. Memory bandwidth and "
      "contention may still limit it: they show as work that grows with --threads.",
      PARSPAN_MANY_CORES);
}

static void add_assumptions(ParspanReport *report, GString *verdict) {
  const ParspanRow *row = parspan_judge_piece_per_thread(report);
  if (row) {
    g_autofree char *place = parspan_row_describe(row);
    g_string_append_printf(
        verdict,
        " But %s has one piece for each thread: if that is by design, it has more on more threads.",
        place);
  }
  if (parspan_judge_skewed(report))
    return;
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    row = report->outcome->rows->pdata[i];
    if (row->facts.estimated && !row->facts.marks && parspan_row_matters(report, row)) {
      g_string_append(verdict, " The span assumes that each loop's iterations are about equal.");
      return;
    }
  }
}

static char *command_with_more_threads(const ParspanReport *report, bool needs_split) {
  g_autofree char *command = parspan_text_command(report->part->command);
  uint32_t ranks = report->part->job.size;
  g_autofree char *starter = ranks > 1 ? g_strdup_printf("mpirun -n %u ", ranks) : g_strdup("");
  return g_strdup_printf("%sparspan run --threads %d%s -- %s", starter, PARSPAN_MANY_CORES,
                         needs_split ? " --split-reductions" : "",
                         strlen(command) <= LONGEST_COMMAND ? command : "PROGRAM ARGS...");
}

void parspan_report_add_verdict(ParspanReport *report) {
  g_free(report->verdict);
  g_clear_pointer(&report->next_command, g_free);
  if (!parspan_judge_saw_runtime(report)) {
    report->verdict = g_strdup("This profile is incomplete: the program's runtime could not be "
                               "observed, so the span and parallelism say nothing about it.");
    return;
  }
  GString *verdict = g_string_new(
      report->complete ? "" : "This profile is incomplete, and speaks only for what it holds. ");
  if (report->job)
    parspan_job_add_verdict(report, verdict);
  if (parspan_judge_mpi_share(report) >= PARSPAN_MOSTLY)
    blame_mpi(report, verdict);
  const ParspanRow *capped = parspan_judge_capped(report);
  /* A partitioner that --threads left alone may be a deterministic reduction's. */
  bool needs_split =
      capped &&
      (capped->facts.marks & 1U << PARSPAN_MARK_LAZY_SCAN ||
       (capped->facts.marks & 1U << PARSPAN_MARK_PARTITIONED &&
        capped->facts.largest_team < MIN(report->part->launch_threads, PARSPAN_MANY_CORES)));
  if (needs_split || (capped && MAX(capped->facts.largest_team, report->part->launch_threads) <
                                    PARSPAN_MANY_CORES))
    report->next_command = command_with_more_threads(report, needs_split);
  /* A cap that cannot be lifted further, and these limits, leave something to say. */
  if (!report->next_command || parspan_judge_lock_bound(report) || parspan_judge_blocks(report) ||
      parspan_judge_unmodelled(report)) {
    g_autofree char *sentence = judge(report);
    g_string_append_printf(verdict, "%s%s", sentence, capped ? " " : "");
  }
  if (!capped)
    add_assumptions(report, verdict);
  if (capped) {
    g_autofree char *sentence = blame_schedule(report, capped);
    g_string_append(verdict, sentence);
  }
  report->verdict = g_string_free(verdict, FALSE);
}
