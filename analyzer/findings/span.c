/* Findings about what the span assumes, or what the recording could not see. */
#include "findings/findings.h"

#include "profile/debuginfo.h"

#include <string.h>

#define LONGEST_COMMAND 50

static bool has_mark(const ParspanRow *row, ParspanMark mark) {
  return row->facts.marks & 1U << mark;
}

bool parspan_report_saw_runtime(const ParspanReport *report) {
  return parspan_part_find_notice(report->part, PARSPAN_NOTICE_RUNTIME) ||
         !parspan_part_find_notice(report->part, PARSPAN_NOTICE_RUNTIME_HIDDEN);
}

static char *find_unseen_runtime(ParspanFinding *finding) {
  finding->comes_first = true;
  return parspan_report_saw_runtime(finding->report)
             ? NULL
             : g_strdup("this profile is incomplete: the program's runtime could not be observed, "
                        "so the span and parallelism say nothing about it");
}

static double capped_share(const ParspanReport *report) {
  return parspan_forecast_capped_share(report->outcome, PARSPAN_MANY_CORES);
}

const ParspanRow *parspan_report_find_cap(const ParspanReport *report) {
  if (capped_share(report) < PARSPAN_CAPPED_SHARE)
    return NULL;
  ParspanRow *const *row = (ParspanRow **)report->outcome->rows->pdata;
  while (!(*row)->capped_ns)
    row++;
  return *row;
}

char *parspan_report_lift_cap(const ParspanReport *report) {
  const ParspanPart *part = report->part;
  const ParspanRow *cap = parspan_report_find_cap(report);
  /* Threads that spin would wait for others that have no CPU. */
  if (!cap || capped_share(report) < PARSPAN_CAPPING_SHARE || !parspan_report_saw_runtime(report) ||
      parspan_report_find_spin(report))
    return NULL;
  /* A partitioner that --threads left alone may be a deterministic reduction's. */
  bool needs_split = has_mark(cap, PARSPAN_MARK_LAZY_SCAN) ||
                     (has_mark(cap, PARSPAN_MARK_PARTITIONED) &&
                      cap->facts.largest_team < MIN(part->launch_threads, PARSPAN_MANY_CORES));
  if (!needs_split && MAX(cap->facts.largest_team, part->launch_threads) >= PARSPAN_MANY_CORES)
    return NULL;
  g_autofree char *command = parspan_text_command(part->command);
  g_autofree char *starter =
      part->job.size > 1 ? g_strdup_printf("mpirun -n %u ", part->job.size) : g_strdup("");
  return g_strdup_printf("%sparspan run --threads %d%s -- %s", starter, PARSPAN_MANY_CORES,
                         needs_split ? " --split-reductions" : "",
                         strlen(command) <= LONGEST_COMMAND ? command : "PROGRAM ARGS...");
}

static char *find_cap(ParspanFinding *finding) {
  const ParspanRow *row = parspan_report_find_cap(finding->report);
  if (!row)
    return NULL;
  uint32_t threads = MAX(row->facts.largest_team, 1);
  parspan_finding_set_site(finding, row);
  finding->is_limit = finding->report->next_command != NULL;
  finding->comes_first = capped_share(finding->report) > 0.5;
  if (capped_share(finding->report) < PARSPAN_CAPPING_SHARE)
    finding->voice = PARSPAN_VOICE_NONE;
  if (has_mark(row, PARSPAN_MARK_LAZY_SCAN))
    return g_strdup_printf("this parallelism is capped by this run's stealing: %s is a scan, which "
                           "is parallel only where work is stolen",
                           finding->place);
  return g_strdup_printf("this parallelism is capped by the %s: %s could be measured only as it "
                         "was divided among %u thread%s, so the program may have more",
                         row->facts.marks ? "partitioning" : "team size", finding->place, threads,
                         parspan_plural(threads));
}

static char *find_as_scheduled(ParspanFinding *finding) {
  const ParspanRow *row = finding->row;
  uint32_t threads = MAX(row->facts.largest_team, 1);
  if (row->own_basis != PARSPAN_BASIS_AS_SCHEDULED)
    return NULL;
  /* Where it matters, the verdict says that the parallelism is capped. */
  finding->is_minor = !(row->facts.team_choices & 1U << PARSPAN_TEAM_UNSURE);
  if (has_mark(row, PARSPAN_MARK_PARTITIONED))
    return g_strdup_printf(
        "the span of %s holds for the pieces that its partitioner makes for %u thread%s",
        finding->place, threads, parspan_plural(threads));
  if (row->facts.marks)
    return NULL;
  if (row->facts.team_choices & 1U << PARSPAN_TEAM_UNSURE)
    return g_strdup_printf("the program asks for one thread in %s, so it counts as serial. If that "
                           "follows the team size, record with --threads 2 or more",
                           finding->place);
  if (row->site->is_found && row->facts.is_uncounted)
    return g_strdup_printf("the span of %s is as scheduled: its iterations could not be counted, "
                           "or waited for other work",
                           finding->place);
  if (!row->per_thread_ns)
    return g_strdup_printf("the span of %s is as scheduled: a thread's pieces of it could not be "
                           "told apart, or waited for other work",
                           finding->place);
  return g_strdup_printf(
      "in %s, a team of %u ran %s in all that could not be told apart. It may be work divided by "
      "thread number, whose span follows the team size, or work that every thread repeats",
      finding->place, threads, PARSPAN_TIME(row->unknown_ns));
}

static char *find_lazy_combining(ParspanFinding *finding) {
  if (!has_mark(finding->row, PARSPAN_MARK_LAZY_REDUCTION) &&
      !has_mark(finding->row, PARSPAN_MARK_LAZY_SCAN))
    return NULL;
  return g_strdup_printf(
      "in %s, partial results were made and combined only where this run stole work",
      finding->place);
}

static char *find_few_tokens(ParspanFinding *finding) {
  uint32_t tokens = finding->row->facts.largest_team;
  if (!has_mark(finding->row, PARSPAN_MARK_FEW_TOKENS) || tokens >= PARSPAN_MANY_CORES)
    return NULL;
  return g_strdup_printf("the program lets %u item%s through %s at once, and the span holds for "
                         "that",
                         tokens, parspan_plural(tokens), finding->place);
}

static char *find_one_order(ParspanFinding *finding) {
  if (!has_mark(finding->row, PARSPAN_MARK_ONE_ORDER))
    return NULL;
  return g_strdup_printf("the items of %s may pass in any order, and its span is for this run's",
                         finding->place);
}

static char *find_unseen_put(ParspanFinding *finding) {
  if (!has_mark(finding->row, PARSPAN_MARK_UNSEEN_PUT))
    return NULL;
  return g_strdup_printf("the program put messages for %s straight into a busy node, which leaves "
                         "no trace, so they count as sent with the last one that was seen",
                         finding->place);
}

static char *find_piece_per_thread(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  const ParspanRow *row = finding->row;
  ParspanSiteKind kind = row->site->kind;
  uint64_t team = kind == PARSPAN_SITE_LOOP ? row->facts.largest_team : report->totals.largest_team;
  if ((kind != PARSPAN_SITE_LOOP && kind != PARSPAN_SITE_TASKLOOP) || team >= PARSPAN_MANY_CORES ||
      !row->facts.pieces || row->facts.pieces != team * row->cost.instances ||
      parspan_ratio(row->cost.span_ns, report->span_ns) < PARSPAN_NOTABLE_SHARE ||
      parspan_report_find_cap(report))
    return NULL;
  return g_strdup_printf(
      "but %s has one piece for each thread: if that is by design, it has more on more threads",
      finding->place);
}

/* A cap or a skewed loop says more than this would. Samples check the iterations. */
static char *find_estimate(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  bool is_estimated = false;
  uint64_t unchecked_ns = 0;
  bool is_unchecked = false;
  bool is_said = parspan_report_find_cap(report);
  for (guint i = 0; i < report->outcome->rows->len; i++) {
    const ParspanRow *row = report->outcome->rows->pdata[i];
    if (!parspan_row_matters(report, row))
      continue;
    is_estimated |= row->facts.estimated;
    bool is_partitioned = has_mark(row, PARSPAN_MARK_PARTITIONED);
    bool is_loop = row->facts.estimated && (is_partitioned || !row->facts.marks) &&
                   !row->facts.evenness && row->site->kind != PARSPAN_SITE_PARALLEL;
    unchecked_ns += is_loop ? row->cost.own_work_ns : 0;
    is_unchecked |=
        is_loop && (is_partitioned ? row->facts.largest_team : report->totals.largest_team) == 1;
    is_said |= parspan_row_is_skewed(report, row);
  }
  if (is_unchecked && !is_said)
    finding->warning = "This run on one thread could not check that. Record with more threads.";
  finding->voice = unchecked_ns > report->work_ns / 2 && !is_said &&
                           parspan_outcome_ceiling(report->outcome) >= PARSPAN_MANY_CORES
                       ? PARSPAN_VOICE_CLOSES
                       : PARSPAN_VOICE_NONE;
  return is_estimated ? g_strdup("the span assumes that each loop's iterations are about equal")
                      : NULL;
}

static char *find_unfollowed(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  uint64_t ns = report->part->unfollowed_ns;
  if (ns < PARSPAN_LEAST_UNFOLLOWED_NS ||
      parspan_ratio(ns, report->work_ns + report->totals.outside_ns) < PARSPAN_UNFOLLOWED_SHARE)
    return NULL;
  return g_strdup_printf("threads that could not be followed used %s of CPU time, which is in "
                         "neither work nor span",
                         PARSPAN_TIME(ns));
}

static char *find_unmeasured(ParspanFinding *finding) {
  return parspan_part_find_notice(finding->report->part, PARSPAN_NOTICE_UNMEASURED)
             ? g_strdup("the program uses constructs that are not modelled")
             : NULL;
}

static char *find_rough_line(ParspanFinding *finding) {
  const ParspanSite *site = finding->row->site;
  if (finding->report->part->stale_modules->len)
    return NULL;
  if (site->name.is_approximate)
    return g_strdup_printf("the line of %s may be only near its pragma, which was not found in the "
                           "source. Keep the source in place, and use `parspan record`",
                           finding->place);
  if (!site->module || site->name.file)
    return NULL;
  return g_strdup_printf("the file %s has no line information. To get lines, build it with -g or "
                         "install its debug symbols (Debian: its -dbgsym package)",
                         basename(site->module));
}

static char *find_header_site(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  const GPtrArray *lists[] = {report->outcome->locks, report->outcome->rows};
  for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
    for (guint j = 0; j < lists[i]->len; j++) {
      const ParspanRow *row = lists[i]->pdata[j];
      const ParspanSourceName *name = &row->site->name;
      if (name->file && parspan_is_system_header(name->file) &&
          (parspan_row_matters(report, row) || row->facts.held_ns > report->span_ns / 2))
        return g_strdup_printf("the line %s:%u is in a library's header, and may stand for many of "
                               "the program's lines",
                               basename(name->file), name->line);
    }
  }
  return NULL;
}

const ParspanKind parspan_span_kinds[] = {
    {.limit = "unmodelled",
     .find = find_unseen_runtime,
     .is_of_span = true,
     .voice = PARSPAN_VOICE_ALONE,
     .advice = "The warnings say why."},
    {.limit = "capped",
     .find = find_cap,
     .is_of_span = true,
     .voice = PARSPAN_VOICE_CLOSES,
     .basis = PARSPAN_BASIS_AS_SCHEDULED,
     .advice = "Record it with more threads."},
    {.find = find_as_scheduled, .is_per_site = true, .warning = ""},
    {.find = find_lazy_combining,
     .is_minor = true,
     .is_per_site = true,
     .warning = "On many cores there would be more: --split-reductions makes them all, which can "
                "change a floating-point sum."},
    {.find = find_few_tokens,
     .is_per_site = true,
     .warning = "If it sets its tokens from the number of threads, it has more parallelism on a "
                "larger machine."},
    {.find = find_one_order, .is_per_site = true, .warning = "", .is_minor = true},
    {.find = find_unseen_put,
     .is_per_site = true,
     .warning = "If it works between those calls of try_put(), the span is too low."},
    {.find = find_piece_per_thread, .is_per_site = true, .voice = PARSPAN_VOICE_CLOSES},
    {.find = find_estimate, .basis = PARSPAN_BASIS_ESTIMATED},
    {.limit = "unmodelled",
     .find = find_unfollowed,
     .is_of_span = true,
     .voice = PARSPAN_VOICE_DOUBTS,
     .basis = PARSPAN_BASIS_LOWER_BOUND,
     .warning = "",
     .advice = "The span is only a lower bound."},
    {.limit = "unmodelled",
     .find = find_unmeasured,
     .is_of_span = true,
     .voice = PARSPAN_VOICE_DOUBTS,
     .basis = PARSPAN_BASIS_LOWER_BOUND,
     .advice = "The warnings say more."},
    {.find = find_rough_line, .is_per_site = true, .warning = ""},
    {.find = find_header_site, .warning = "Build with -O1 or more, so that it is inlined."},
    {0},
};
