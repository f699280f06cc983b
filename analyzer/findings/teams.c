/* Findings about teams that would not grow with the machine, or gain nothing by growing. */
#include "findings/findings.h"

static bool leaves_room_to_grow(const ParspanReport *report) {
  return parspan_outcome_ceiling(report->outcome) > PARSPAN_AMPLE * report->totals.largest_team;
}

static char *find_fixed_team(ParspanFinding *finding) {
  const ParspanSiteFacts *facts = &finding->row->facts;
  if (!(facts->team_choices & 1U << PARSPAN_TEAM_SIZED) ||
      facts->largest_team >= PARSPAN_MANY_CORES)
    return NULL;
  finding->comes_first = leaves_room_to_grow(finding->report);
  return g_strdup_printf("the team size is set to %u in %s, and more cores help only if that grows",
                         facts->largest_team, finding->place);
}

/* A league divides the threads among its teams, so they are smaller by design. */
static char *find_limited_team(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  uint32_t team = report->totals.largest_team;
  for (guint i = 0; i < report->outcome->rows->len; i++)
    if (((const ParspanRow *)report->outcome->rows->pdata[i])->site->kind == PARSPAN_SITE_TEAMS)
      return NULL;
  if (!team || team >= report->part->launch_threads)
    return NULL;
  finding->comes_first = leaves_room_to_grow(report);
  return g_strdup_printf("the team size is set to %u, though --threads asked for %u, and more "
                         "cores help only if that grows",
                         team, report->part->launch_threads);
}

const ParspanRow *parspan_report_find_pool(const ParspanReport *report) {
  const ParspanOutcome *outcome = report->outcome;
  uint64_t least_ns = MAX(parspan_outcome_least_ns(outcome), report->work_ns / PARSPAN_MANY_CORES);
  uint64_t freed_ns = MIN(outcome->pooled_ns, least_ns - outcome->locked_span_ns);
  return parspan_ratio(freed_ns, least_ns) >= PARSPAN_CAPPING_SHARE &&
                 MIN(report->totals.threads, parspan_run_cpus(report->run)) < PARSPAN_MANY_CORES
             ? outcome->pool
             : NULL;
}

const char *parspan_pool_advice(const ParspanReport *report) {
  return report->totals.threads < PARSPAN_MANY_CORES
             ? "If it has an option for its threads, record it with more."
             : "Record it on a machine with more CPUs.";
}

static char *find_pool(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  const ParspanRow *pool = parspan_report_find_pool(report);
  if (!pool)
    return NULL;
  parspan_finding_set_site(finding, pool);
  finding->advice = parspan_pool_advice(report);
  if (report->totals.threads >= PARSPAN_MANY_CORES)
    return g_strdup_printf("the program's %u threads shared few CPUs, so some took more of the "
                           "work than others, and it may gain more where each has a CPU",
                           report->totals.threads);
  return g_strdup_printf("the figures are for the %u threads that the program had at once. It "
                         "starts them itself, and may gain more if it can be told to start more",
                         report->totals.threads);
}

/* Its threads run side by side, so the idle ones are not waiting for serial code. */
static bool is_shared_out(const ParspanWaste *loss) {
  const ParspanRow *row = loss->row;
  return row == loss->report->outcome->pool && row->cost.instances > 1 &&
         (double)row->cost.own_work_ns >= PARSPAN_SERIAL_CEILING * (double)row->cost.critical_ns;
}

static bool hands_over(const ParspanWaste *loss) {
  return loss->row->facts.marks & 1U << PARSPAN_MARK_HANDED_OVER;
}

static char *find_serial_team(ParspanFinding *finding) {
  if (finding->row->facts.team_choices != 1U << PARSPAN_TEAM_SERIAL)
    return NULL;
  if (finding->row->site->kind == PARSPAN_SITE_TEAMS)
    return g_strdup_printf("on any machine, libgomp runs %s one after another, so they count as "
                           "serial. Use a parallel region",
                           finding->place);
  return g_strdup_printf(
      "with this input, %s has one thread on any machine, so it counts as serial. The cause is an "
      "if or num_threads clause, or nesting beyond OMP_MAX_ACTIVE_LEVELS",
      finding->place);
}

/* Code that samples could not tell apart may be a static loop, which more threads would show. */
static char *find_repeated_work(ParspanFinding *finding) {
  const ParspanRow *row = finding->row;
  const ParspanOutcome *outcome = finding->report->outcome;
  uint32_t team = MAX(row->facts.largest_team, 1);
  if (parspan_ratio(row->facts.repeated_ns / team, outcome->one_core_ns) >= PARSPAN_NOTABLE_SHARE) {
    finding->voice = PARSPAN_VOICE_CLOSES;
    finding->comes_first = true;
    return g_strdup_printf(
        "every thread repeats %s of code in %s, so more threads gain nothing there",
        PARSPAN_TIME(row->facts.repeated_ns / team), finding->place);
  }
  if (2 * row->unknown_ns <= finding->report->work_ns ||
      team < (row->site->by_gcc ? PARSPAN_MANY_CORES : 2))
    return NULL;
  finding->advice = "`parspan diff --threads 1,2` shows whether the work grows with them.";
  return g_strdup_printf("every thread runs the code of %s, and if they repeat its work rather "
                         "than divide it, more threads gain nothing",
                         finding->place);
}

#define FOLLOW_THE_MACHINE "Let it follow the machine, or use the program's own option for threads."

const ParspanKind parspan_teams_kinds[] = {
    {.limit = "team-size",
     .find = find_fixed_team,
     .is_per_site = true,
     .voice = PARSPAN_VOICE_DOUBTS,
     .warning = "",
     .advice = FOLLOW_THE_MACHINE},
    {.limit = "team-size",
     .find = find_limited_team,
     .voice = PARSPAN_VOICE_DOUBTS,
     .warning = "The program, or OMP_THREAD_LIMIT, sets its own limit. If it counts the CPUs, use "
                "its own option for threads.",
     .advice = FOLLOW_THE_MACHINE},
    {.limit = "team-size", .find = find_pool, .voice = PARSPAN_VOICE_CLOSES},
    {.name = "imbalance-among-threads",
     .sources = PARSPAN_WASTE_ANY_IDLE,
     .sites = PARSPAN_AT(THREAD),
     .holds = is_shared_out,
     .part = PARSPAN_TIME_IMBALANCE,
     .confidence = 0.7,
     .problem = "Some threads are idle while others still run in",
     .advice = "Even out their shares, or let them take smaller jobs from one queue."},
    {.name = "runtime-overhead",
     .sources = PARSPAN_WASTE_OVERHEAD,
     .sites = PARSPAN_AT(THREAD),
     .holds = hands_over,
     .part = PARSPAN_TIME_MANAGEMENT,
     .confidence = 0.8,
     .problem = "Waking up after each hand-over takes time in",
     .advice = "Hand over fewer and larger jobs."},
    {.find = find_serial_team, .is_per_site = true, .warning = ""},
    {.name = "repeated-work",
     .limit = "repeated-work",
     .find = find_repeated_work,
     .is_per_site = true,
     .voice = PARSPAN_VOICE_DOUBTS,
     .sources = PARSPAN_WASTE_REPEATED,
     .part = PARSPAN_TIME_LIMITED_PARALLELISM,
     .confidence = 0.9,
     .problem = "Every thread repeats the same work in",
     .cure = PARSPAN_CURE_SHARE,
     .advice =
         "Divide it among them, as with a `for` or `do` on its loop, or let one thread do it."},
    {0},
};
