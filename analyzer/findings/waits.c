/* Findings about waiting for what is not in the graph: sleep, I/O and signals. */
#include "findings/findings.h"

static const char *why_unmodelled(const ParspanRow *row) {
  if (row->site->kind == PARSPAN_SITE_GRAPH)
    return "a flow graph's node was not recognised, or has a priority";
  if (row->site->kind == PARSPAN_SITE_NODE)
    return "some of its flow graph's messages could not be followed";
  if (row->site->kind == PARSPAN_SITE_TASK && row->facts.marks & 1U << PARSPAN_MARK_LAST_ARRIVAL)
    return "its tasks show only the predecessor that happened to end last";
  if (row->facts.marks & 1U << PARSPAN_MARK_LAST_ARRIVAL)
    return "its combining steps show only the input that happened to end last";
  if (row->facts.unjoined)
    return "no wait that could be seen joins its tasks, as with enqueue()";
  if (!row->site->module)
    return "its creation and joining were not seen";
  if (row->facts.unmodelled)
    return "it waits for something unseen, such as a time-out, a queue or another process";
  return parspan_row_blocks(row)
             ? "it sleeps or waits for I/O, which may be a wait for another thread"
             : NULL;
}

static char *find_unmodelled(ParspanFinding *finding) {
  if (finding->row->own_basis != PARSPAN_BASIS_LOWER_BOUND)
    return NULL;
  const char *why = why_unmodelled(finding->row);
  if (!why && parspan_outcome_misses_hand_overs(finding->report->outcome))
    return g_strdup("the parallelism may be far too high, since some hand-overs between threads "
                    "could not be seen: a C++ semaphore, barrier or the like was released while no "
                    "thread slept on it");
  /* A pool's few threads bound the parallelism anyway, so a mere doubt need not lead. */
  if (!why && parspan_report_find_pool(finding->report) &&
      !parspan_report_find_spin(finding->report)) {
    finding->voice = PARSPAN_VOICE_NONE;
    return g_strdup_printf("no hand-over was seen in %s. If it waits for others by polling a "
                           "variable, that is not modelled",
                           finding->place);
  }
  return g_strdup_printf(
      "the parallelism may be far too high, since the synchronisation of %s is not modelled: %s",
      finding->place, why ? why : "a thread's own code may spin, sleep or signal unseen");
}

static char *find_hand_overs(ParspanFinding *finding) {
  if (!(finding->row->facts.marks & 1U << PARSPAN_MARK_HANDED_OVER))
    return NULL;
  const ParspanReport *report = finding->report;
  return g_strdup_printf("the span is that of this run's hand-overs between threads%s",
                         parspan_outcome_lacked_cpus(report->outcome)
                             ? ", which may differ where each thread has a CPU"
                             : "");
}

bool parspan_report_blocks(const ParspanReport *report, double share) {
  const ParspanOutcome *outcome = report->outcome;
  return outcome->blocked_ns >= PARSPAN_LEAST_BLOCKED_NS &&
         parspan_ratio(outcome->blocked_ns, outcome->blocked_span_ns) >= share;
}

static const ParspanRow *most_blocked(const ParspanOutcome *outcome) {
  const ParspanRow *most = NULL;
  for (guint i = 0; i < outcome->rows->len; i++) {
    const ParspanRow *row = outcome->rows->pdata[i];
    most = !most || row->blocked_ns > most->blocked_ns ? row : most;
  }
  return most;
}

#define CROWD                                                                                      \
  ". But this run had far more threads than CPUs, which can cause such waits: compare with "

static const char *explain_blocking(const ParspanReport *report) {
  if (parspan_run_is_crowded(report->run))
    return CROWD "--threads 1";
  return report->outcome->pool && parspan_outcome_lacked_cpus(report->outcome) ? CROWD "fewer" : "";
}

static char *find_blocking(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  double ceiling = parspan_outcome_ceiling(report->outcome);
  if (!parspan_report_blocks(report, PARSPAN_NOTABLE_SHARE) || !report->outcome->rows->len)
    return NULL;
  parspan_finding_set_site(finding, most_blocked(report->outcome));
  finding->comes_first = parspan_report_blocks(report, 0.5);
  if (ceiling < PARSPAN_AMPLE * finding->cores)
    finding->voice = PARSPAN_VOICE_REPLACES;
  if (report->part->clock == PARSPAN_CLOCK_WALL)
    finding->warning = "The wall clock counts that as work.";
  return g_strdup_printf("the critical path was blocked, asleep or waiting for I/O, for %s, most "
                         "of all in %s, and the speed-up is at most %s%s",
                         PARSPAN_TIME(report->outcome->blocked_ns), finding->place,
                         parspan_figure_ratio(ceiling).text, explain_blocking(report));
}

/* This covers the main thread too, which has no site of its own to mark as unmodelled. */
static char *find_signal_wait(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  const ParspanRow *most = NULL;
  for (uint32_t i = 0; i < report->sites->count; i++) {
    const ParspanRow *row = &report->outcome->all_rows[i];
    if ((row->site->kind == PARSPAN_SITE_WAIT || row->facts.unmodelled) &&
        row->facts.wait_ns > (most ? most->facts.wait_ns : 0))
      most = row;
  }
  if (!most || parspan_ratio(most->facts.wait_ns, report->span_ns) < PARSPAN_NOTABLE_SHARE)
    return NULL;
  g_autofree char *where = parspan_site_where(most->site);
  if (most->site->kind == PARSPAN_SITE_THREAD)
    return g_strdup_printf("the thread at %s slept for %s and ended as it was joined, so it is "
                           "taken to have waited for the others, and is left out of the span",
                           where, PARSPAN_TIME(most->facts.wait_ns));
  return g_strdup_printf("threads waited %s on %s at %s, and what they waited for is not modelled "
                         "and missing from the span",
                         PARSPAN_TIME(most->facts.wait_ns),
                         most->site->kind == PARSPAN_SITE_WAIT
                             ? "a condition variable, semaphore, barrier, signal or queue"
                             : "a lock that another thread releases",
                         where);
}

const ParspanKind parspan_waits_kinds[] = {
    {.limit = "unmodelled",
     .find = find_unmodelled,
     .is_per_site = true,
     .is_of_span = true,
     .voice = PARSPAN_VOICE_REPLACES,
     .basis = PARSPAN_BASIS_LOWER_BOUND,
     .warning = "The span is a lower bound.",
     .advice = "The span is only a lower bound."},
    {.find = find_hand_overs,
     .is_per_site = true,
     .voice = PARSPAN_VOICE_CLOSES,
     .basis = PARSPAN_BASIS_AS_SCHEDULED,
     .warning = "In another run, they may wake each other in another order.",
     .is_minor = true},
    {.name = "blocking-on-critical-path",
     .limit = "blocking",
     .find = find_blocking,
     .is_of_span = true,
     .warning = "Work and span leave that out; --clock wall counts it.",
     .sources = PARSPAN_WASTE_BLOCKED,
     .part = PARSPAN_TIME_LIMITED_PARALLELISM,
     .confidence = 0.9,
     .problem = "Threads stand still during sleep or I/O in",
     .cure = PARSPAN_CURE_WAKE,
     .advice = "Shorten those waits, or move them to a task or thread of their own, so that the "
               "computation goes on meanwhile."},
    {.name = "wait-for-thread",
     .limit = "unmodelled",
     .find = find_signal_wait,
     .is_of_span = true,
     .voice = PARSPAN_VOICE_DOUBTS,
     .basis = PARSPAN_BASIS_LOWER_BOUND,
     .warning = "",
     .sources = PARSPAN_WASTE_GAP,
     .sites = PARSPAN_AT(WAIT) | PARSPAN_AT(THREAD),
     .part = PARSPAN_TIME_SYNCHRONISATION,
     .confidence = 0.8,
     .problem = "All threads stand still, held up by",
     .advice = "Make the thread that it waits for faster or parallel, or give the others work "
               "meanwhile."},
    {0},
};
