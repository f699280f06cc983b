/* Findings about code that leaves other threads with nothing to do. */
#include "findings/findings.h"

/* Where iterations are hidden, the slowest share is the path. */
double parspan_row_skew(const ParspanRow *row) {
  if (parspan_ratio(row->spin_ns + row->stalled_ns, row->cost.own_work_ns) >= PARSPAN_NOTABLE_SHARE)
    return 1; /* its threads' times differ by their waiting */
  if (row->facts.mean_part_ns > 0)
    return row->facts.timed_tasks ? 1 : row->facts.slowest_part_ns / row->facts.mean_part_ns;
  return parspan_ratio(row->cost.critical_ns * MAX(row->facts.largest_team, 1),
                       row->cost.own_work_ns);
}

bool parspan_row_is_uneven(const ParspanRow *row) {
  return row->facts.mean_part_ns > 0 && row->facts.evenness != PARSPAN_EVEN &&
         parspan_row_skew(row) >= PARSPAN_SKEW_TO_RESCHEDULE;
}

double parspan_row_excess_ns(const ParspanRow *row) {
  if (row->facts.timed_tasks)
    return row->facts.slowest_part_ns - row->facts.mean_part_ns;
  return MAX(parspan_row_skew(row) - 1, 0) * (double)row->cost.own_work_ns /
         (MAX(row->facts.largest_team, 2) - 1);
}

bool parspan_row_is_skewed(const ParspanReport *report, const ParspanRow *row) {
  double most = row->facts.timed_tasks || row->facts.evenness == PARSPAN_EVEN ? PARSPAN_TASK_SKEW
                                                                              : PARSPAN_SKEW;
  return row->facts.estimated && row->facts.mean_part_ns > 0 &&
         (row->facts.timed_tasks || parspan_row_skew(row) > 1) &&
         row->facts.slowest_part_ns > most * row->facts.mean_part_ns &&
         parspan_row_excess_ns(row) >= PARSPAN_NOTABLE_SHARE * (double)report->span_ns;
}

static double worst_ceiling(const ParspanReport *report, const ParspanRow *row) {
  return parspan_speedup_bound((double)report->outcome->one_core_ns,
                               (double)parspan_outcome_least_ns(report->outcome) +
                                   parspan_row_excess_ns(row));
}

char *parspan_schedule_caveat(const ParspanReport *report, uint32_t site) {
  const ParspanRow *row = &report->outcome->all_rows[site];
  if (row->facts.evenness == PARSPAN_UNEVEN || !row->facts.estimated)
    return g_strdup("");
  return g_strdup_printf(" The profile cannot show how the slowest share's extra %s is spread. If "
                         "it is all in one iteration, no schedule gives a speed-up above %s.",
                         PARSPAN_TIME(parspan_whole(parspan_row_excess_ns(row))),
                         parspan_figure_ratio(worst_ceiling(report, row)).text);
}

static char *find_skew(ParspanFinding *finding) {
  const ParspanRow *row = finding->row;
  if (!parspan_row_is_skewed(finding->report, row))
    return NULL;
  ParspanFigure skew = parspan_figure_ratio(row->facts.slowest_part_ns / row->facts.mean_part_ns);
  if (row->facts.evenness == PARSPAN_UNEVEN) {
    finding->voice = PARSPAN_VOICE_CLOSES;
    finding->is_limit = false;
    finding->warning = NULL;
    return g_strdup_printf("the iterations of %s are unequal: on many cores, the slowest thread "
                           "would take %s times the mean",
                           finding->place, skew.text);
  }
  finding->advice =
      row->facts.largest_team < PARSPAN_MANY_CORES && !parspan_report_find_spin(finding->report)
          ? "Record with --threads 64 to see by how much."
          : "Divide its longest iterations.";
  double worst = worst_ceiling(finding->report, row);
  finding->voice = worst < finding->cores ? finding->voice : PARSPAN_VOICE_NONE;
  return g_strdup_printf(
      "the span assumes equal iterations in %s, but the slowest thread took %s times the mean. If "
      "one iteration holds all the excess, the speed-up is at most %s",
      finding->place, skew.text, parspan_figure_ratio(worst).text);
}

/* A oneTBB algorithm whose pieces never ran at once was limited to one thread. */
static bool has_small_team(const ParspanWaste *loss) {
  const ParspanSiteFacts *facts = &loss->row->facts;
  if (facts->team_choices == 1U << PARSPAN_TEAM_SERIAL)
    return true;
  if (!loss->report->totals.largest_team && !loss->cores)
    return loss->report->totals.threads == 1 && facts->usage.tasks > 1;
  return !facts->marks && facts->largest_team &&
         2 * facts->largest_team <= loss->report->totals.largest_team;
}

static bool is_ordered(const ParspanWaste *loss) {
  return loss->row->facts.idleness.is_ordered;
}

double parspan_row_parts(const ParspanRow *row) {
  const ParspanSiteFacts *facts = &row->facts;
  uint64_t parts = !facts->estimated     ? MAX(facts->pieces, facts->usage.tasks)
                   : facts->is_uncounted ? 0
                                         : facts->iterations;
  return parts ? parspan_ratio(parts, MAX(row->cost.instances, 1))
               : parspan_ratio(row->cost.work_ns, MAX(row->cost.span_ns, 1));
}

/* A forecast's cores lack parts even if those of the recorded run had enough. */
static bool has_too_few_parts(const ParspanWaste *loss) {
  const ParspanRow *row = loss->row;
  if (loss->cores)
    return parspan_row_parts(row) < loss->cores ||
           (parspan_row_parts(row) < PARSPAN_ITERATIONS_TO_A_CORE * loss->cores &&
            !parspan_row_is_uneven(row) &&
            parspan_row_parts(row) * (double)row->cost.span_ns < 2 * (double)row->cost.work_ns);
  return row->facts.idleness.parts && !row->facts.as_scheduled &&
         row->facts.idleness.parts < row->cost.instances * row->facts.largest_team;
}

/* clang's shares are counted only where they have one section, so some had one and some more. */
static bool has_leftover_parts(const ParspanWaste *loss) {
  const ParspanRow *row = loss->row;
  return row->facts.idleness.parts % MAX(row->cost.instances * row->facts.largest_team, 1) != 0;
}

static char *explain_parts(const ParspanWaste *loss) {
  bool is_known = !loss->row->facts.estimated ||
                  (loss->row->facts.iterations && !loss->row->facts.is_uncounted);
  return g_strdup_printf("It has %s%s for %u cores.", is_known ? "" : "about ",
                         parspan_figure_count(parspan_whole(parspan_row_parts(loss->row))).text,
                         parspan_waste_threads(loss));
}

/* Idle time at these sites, which is this part of the threads' time. */
#define IDLE(at, as) .sources = PARSPAN_WASTE_ANY_IDLE, .sites = (at), .part = PARSPAN_TIME_##as
#define ANYWHERE 0

const ParspanKind parspan_idle_kinds[] = {
    {.name = "team-too-small",
     IDLE(PARSPAN_AT(PARALLEL) | PARSPAN_AT(LOOP) | PARSPAN_AT(SECTIONS), LIMITED_PARALLELISM),
     .holds = has_small_team,
     .confidence = 0.9,
     .problem = "Only some of the threads are allowed into",
     .advice = "Check its if and num_threads clauses, or oneTBB's global_control and arena size."},
    {.name = "slow-task-creation",
     .sources = PARSPAN_WASTE_CREATING,
     .part = PARSPAN_TIME_LIMITED_PARALLELISM,
     .confidence = 0.8,
     .problem = "Threads wait while one of them creates tasks in",
     .cure = PARSPAN_CURE_DIVIDE,
     .advice = "Move the work between the spawns into the tasks, or create them from several "
               "threads, as a taskloop or recursion does."},
    {.name = "serial-stretch",
     IDLE(PARSPAN_AT(SERIAL) | PARSPAN_AT(THREAD), LIMITED_PARALLELISM),
     .confidence = 1,
     .problem = "The other threads are idle during",
     .cure = PARSPAN_CURE_DIVIDE_CODE,
     .advice = "Make it faster, or leave it out with --since or --region if it is only start-up."},
    {.name = "unparallelized-in-single",
     IDLE(PARSPAN_AT(SINGLE), LIMITED_PARALLELISM),
     .confidence = 1,
     .problem = "The team waits while one thread runs",
     .cure = PARSPAN_CURE_DIVIDE_CODE,
     .advice = "Share out its work as a loop or as tasks, or add nowait if what follows does not "
               "need it."},
    {.name = "unparallelized-in-master",
     IDLE(PARSPAN_AT(MASKED), LIMITED_PARALLELISM),
     .confidence = 1,
     .problem = "The team waits while one thread runs",
     .cure = PARSPAN_CURE_DIVIDE_CODE,
     .advice =
         "Share out its work as a loop or as tasks, or give the other threads work meanwhile."},
    {.name = "wait-at-barrier",
     IDLE(PARSPAN_AT(BARRIER), SYNCHRONISATION),
     .confidence = 0.9,
     .problem = "Threads arrive at different times at",
     .cure = PARSPAN_CURE_DIVIDE,
     .advice = "Even out the code before it, or replace it with dependences."},
    {.name = "serial-pipeline-stage",
     IDLE(PARSPAN_AT(STAGE) | PARSPAN_AT(PIPELINE), LIMITED_PARALLELISM),
     .confidence = 0.8,
     .problem = "The pipeline is held up by",
     .cure = PARSPAN_CURE_DIVIDE,
     .advice = "Make that stage parallel, or move work out of it. If it is parallel already, allow "
               "more tokens."},
    {.name = "long-dependence-chain",
     IDLE(ANYWHERE, LIMITED_PARALLELISM),
     .holds = is_ordered,
     .confidence = 0.8,
     .problem = "Threads wait on the dependences of",
     .cure = PARSPAN_CURE_DIVIDE_CODE,
     .advice = "Shorten the chain: drop dependences that are not needed, or divide the data that "
               "they name."},
    {.name = "not-enough-sections",
     IDLE(PARSPAN_AT(SECTIONS), LIMITED_PARALLELISM),
     .holds = has_too_few_parts,
     .confidence = 1,
     .problem = "There are fewer sections than threads in",
     .cure = PARSPAN_CURE_DIVIDE,
     .advice = "Add sections, or use tasks or a loop inside them."},
    {.name = "uneven-section-distribution",
     IDLE(PARSPAN_AT(SECTIONS), IMBALANCE),
     .holds = has_leftover_parts,
     .confidence = 0.9,
     .problem = "The threads get different numbers of sections in",
     .cure = PARSPAN_CURE_DIVIDE,
     .advice = "Make their number a multiple of the threads, or divide them further."},
    {.name = "imbalance-in-sections",
     IDLE(PARSPAN_AT(SECTIONS), IMBALANCE),
     .confidence = 0.9,
     .problem = "Sections take different times in",
     .cure = PARSPAN_CURE_DIVIDE_CODE,
     .advice = "Divide the longest section."},
    {.name = "insufficient-work-in-loop",
     IDLE(PARSPAN_AT(LOOP), LIMITED_PARALLELISM),
     .holds = has_too_few_parts,
     .confidence = 1,
     .problem = "There are too few iterations or chunks to go round in",
     .explain = explain_parts,
     .cure = PARSPAN_CURE_WIDEN,
     .advice = "Give it more: use a smaller chunk, tile or grain size. If the loop inside it has "
               "independent iterations too, collapse the two, or parallelize that one instead."},
    {.name = "imbalance-in-loop",
     .limit = "skewed-loop",
     .find = find_skew,
     .is_per_site = true,
     .is_of_span = true,
     .voice = PARSPAN_VOICE_DOUBTS,
     .warning = "A dynamic schedule, or oneTBB's auto_partitioner, would measure that.",
     IDLE(PARSPAN_AT(LOOP) | PARSPAN_AT(TASKLOOP), IMBALANCE),
     .confidence = 0.9,
     .problem = "Threads finish at different times in",
     .cure = PARSPAN_CURE_RESCHEDULE,
     .advice = "If its iterations differ much in cost, use a dynamic schedule or a smaller grain."},
    {.name = "imbalance-in-region",
     IDLE(PARSPAN_AT(PARALLEL) | PARSPAN_AT(TEAMS), IMBALANCE),
     .confidence = 0.8,
     .problem = "Threads have different amounts to do in",
     .cure = PARSPAN_CURE_DIVIDE,
     .advice = "Even out their shares, or use a loop with a dynamic schedule."},
    {.name = "too-few-tasks",
     IDLE(ANYWHERE, LIMITED_PARALLELISM),
     .confidence = 0.8,
     .problem = "There is too little else to run during",
     .cure = PARSPAN_CURE_DIVIDE_CODE,
     .advice = "Divide it into more tasks, and start the longest first."},
    {0},
};
