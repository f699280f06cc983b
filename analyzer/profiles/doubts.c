/* Why the ceiling is further off than it looks. The gravest reason comes first. */
#include "profiles/judge.h"

static void clear_doubt(void *doubt) {
  g_free(((ParspanDoubt *)doubt)->clause);
}

G_GNUC_PRINTF(4, 5)
static void add(GArray *doubts, const char *kind, const char *remedy, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_array_append_vals(doubts, &(ParspanDoubt){kind, g_strdup_vprintf(format, arguments), remedy},
                      1);
  va_end(arguments);
}

static void doubt_structure(const ParspanReport *report, GArray *doubts) {
  const ParspanRow *row;
  uint64_t mean_ns;
  if ((row = parspan_judge_fixed_team(report)) || parspan_judge_limited_team(report))
    add(doubts, "team-size",
        "Let it follow the machine, or use the program's own option for threads.",
        "its team size is set to %u, and more cores help only if that grows",
        row ? row->facts.largest_team : report->totals.largest_team);
  if ((row = parspan_judge_per_thread_code(report))) {
    g_autofree char *place = parspan_row_describe(row);
    add(doubts, "repeated-work",
        "`parspan diff --threads 1,2` shows whether the work grows with them.",
        "every thread runs the code of %s, and if they repeat its work rather than divide it, more "
        "threads gain nothing",
        place);
  }
  if ((row = parspan_judge_skewed(report))) {
    g_autofree char *place = parspan_row_describe(row);
    add(doubts, "skewed-loop",
        row->facts.largest_team < PARSPAN_MANY_CORES
            ? "Record with --threads 64 to see by how much."
            : "Divide its longest iterations.",
        "the span assumes equal iterations in %s, and they are not; if one of them holds all the "
        "excess, the speed-up is at most %s",
        place,
        parspan_figure_ratio(MAX((double)report->work_ns / parspan_row_excess_ns(row), 1)).text);
  }
  if ((mean_ns = parspan_judge_fine_tasks_ns(report)))
    add(doubts, "tasks-too-fine", "Make them larger, with a cut-off or a chunk size.",
        "its tasks and chunks average only %s, about what it costs to schedule them",
        PARSPAN_TIME(mean_ns));
  if ((mean_ns = parspan_judge_fine_regions_ns(report)))
    add(doubts, "regions-too-short",
        "Merge its regions, drop barriers with nowait, or give it a larger input.",
        "it has only %s of work between barriers, too little to share out", PARSPAN_TIME(mean_ns));
}

static void doubt_hidden_locks(const ParspanReport *report, GArray *doubts) {
  const ParspanRow *most = NULL;
  double ceiling = parspan_judge_ceiling_if_shared(report, &most);
  if (ceiling <= 0)
    return;
  g_autofree char *place = parspan_row_describe(most);
  add(doubts, "lock", "Give each thread its own memory, stream or lock.",
      "%s of its work is in calls that take locks, most of all %s, and if the threads share one, "
      "the speed-up is at most %s",
      parspan_figure_percent(1 / ceiling).text, place, parspan_figure_ratio(ceiling).text);
}

static void doubt_mpi(const ParspanReport *report, GArray *doubts) {
  double share = parspan_judge_mpi_share(report);
  if (share > 0)
    add(doubts, "mpi", "Balance the ranks, or overlap communication with work.",
        "it waits in MPI for %s of its time, which more threads will not shorten",
        parspan_figure_percent(share).text);
  if (report->part->job.size > 1 && !parspan_part_find_notice(report->part, PARSPAN_NOTICE_MPI))
    add(doubts, "unmodelled", "The warnings say more.",
        "any waiting in MPI could not be told from its work");
}

static void doubt_recording(const ParspanReport *report, GArray *doubts) {
  static const char *const unseen = "The warnings say more.";
  if (parspan_judge_opaque_wait(report))
    add(doubts, "unmodelled", unseen, "the span leaves out what its threads waited for");
  if (parspan_judge_unfollowed(report))
    add(doubts, "unmodelled", unseen, "it has busy threads that could not be followed");
  if (parspan_part_find_notice(report->part, PARSPAN_NOTICE_UNMEASURED))
    add(doubts, "unmodelled", unseen, "it uses constructs that are not modelled");
  if (parspan_judge_kernel_heavy(report))
    add(doubts, "kernel", "Look for page faults and system calls in its parallel code.",
        "much of its time is in the kernel, where threads contend");
  if (parspan_judge_missed_speedup(report) > 0)
    add(doubts, "unexplained", unseen,
        "this run fell well short of what the span allows on its own threads");
}

GArray *parspan_report_list_doubts(const ParspanReport *report) {
  GArray *doubts = g_array_new(FALSE, FALSE, sizeof(ParspanDoubt));
  g_array_set_clear_func(doubts, clear_doubt);
  doubt_mpi(report, doubts);
  doubt_structure(report, doubts);
  doubt_hidden_locks(report, doubts);
  doubt_recording(report, doubts);
  return doubts;
}
