/* Findings about a job's ranks: waiting in MPI, and the unequal work that causes it. */
#include "findings/findings.h"

#include "profiles/order.h"

/* Sites are in the order of their first use. It gives the first or the last, if that was called
 * once. */
static const ParspanRow *find_outermost(const ParspanReport *report, bool is_last) {
  const ParspanRow *found = NULL;
  for (guint i = 0; i < report->mpi_calls->len; i++) {
    const ParspanRow *row = report->mpi_calls->pdata[i];
    found = !found || (row > found) == is_last ? row : found;
  }
  return found && found->facts.waits == 1 ? found : NULL;
}

/* A rank's first call is MPI_Init, and its last MPI_Finalize. */
static const ParspanRow *find_start(const ParspanReport *report) {
  return parspan_part_find_notice(report->part, PARSPAN_NOTICE_MESSAGES)
             ? find_outermost(report, false)
             : NULL;
}

static bool is_start(const ParspanWaste *loss) {
  return loss->row == find_start(loss->report);
}

/* A job's forecast has the waiting for other ranks' work, but not the time that messages take. */
static char *find_mpi_wait(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  const ParspanOutcome *outcome = (report->base ? report->base : report)->outcome;
  const ParspanRow *start = find_start(report);
  const ParspanRow *end = report->outcome->job ? find_outermost(report, true) : NULL;
  const ParspanRow *most = NULL;
  double fixed_ns = 0;
  for (guint i = report->mpi_calls->len; i-- > 0;) {
    const ParspanRow *row = report->mpi_calls->pdata[i];
    bool is_fixed = (start && row == start) || (end && row == end);
    fixed_ns += is_fixed ? (double)row->facts.wait_ns : 0;
    most = is_fixed ? most : row;
  }
  uint32_t cores = parspan_outcome_cores(outcome);
  double known_ns = outcome->job ? (double)parspan_forecast_time_ns(outcome, cores) -
                                       (double)parspan_forecast_own_ns(outcome, cores)
                                 : 0;
  double share = MIN(((double)report->mpi_wait_ns - fixed_ns - known_ns) /
                         MAX((double)report->elapsed_ns - fixed_ns, 1),
                     1);
  if (share < PARSPAN_NOTABLE_SHARE || !most)
    return NULL;
  parspan_finding_set_site(finding, most);
  bool is_starved = outcome->job && parspan_report_is_starved(report);
  finding->comes_first = share >= PARSPAN_MOSTLY_WAITING && !is_starved;
  finding->voice = finding->comes_first ? PARSPAN_VOICE_OPENS : PARSPAN_VOICE_DOUBTS;
  return g_strdup_printf("this process waits in MPI for %s of its time%s, most of all in %s, which "
                         "the figures leave out%s",
                         parspan_figure_percent(share).text,
                         outcome->job ? " beyond what the other ranks' work explains" : "",
                         finding->place,
                         is_starved ? ". The ranks were short of CPUs, which may be the cause"
                                    : " and more threads will not shorten");
}

static char *find_unseen_mpi(ParspanFinding *finding) {
  const ParspanPart *part = finding->report->part;
  return part->job.size > 1 && !parspan_part_find_notice(part, PARSPAN_NOTICE_MPI)
             ? g_strdup("any waiting in MPI could not be told from work")
             : NULL;
}

static char *find_gap(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  const ParspanJobReport *job = (report->base ? report->base : report)->job;
  return job && job->order->gap && g_hash_table_size(job->order->ranks)
             ? g_strconcat("the job's span is a lower bound, since ", job->order->gap, NULL)
             : NULL;
}

static char *find_fixed_team(ParspanFinding *finding) {
  const ParspanJobOrder *order =
      finding->report->outcome->job ? parspan_report_order(finding->report) : NULL;
  return order && order->fixed_team
             ? g_strconcat(order->fixed_team, ", and more cores help only if that grows", NULL)
             : NULL;
}

ParspanWaste parspan_report_find_imbalance(const ParspanReport *report, uint32_t cores) {
  const ParspanJobOrder *order = report->outcome->job ? parspan_report_order(report) : NULL;
  if (!order)
    return (ParspanWaste){0};
  return (ParspanWaste){.report = report,
                        .source = PARSPAN_WASTE_RANKS,
                        .row = &order->late.row,
                        .cores = cores,
                        .ns = cores ? cores * parspan_job_outcome_imbalance_ns(
                                                  report->outcome->job,
                                                  parspan_forecast_own_ns(report->outcome, cores),
                                                  cores)
                                    : (double)order->imbalance_ns};
}

static char *explain_lateness(const ParspanWaste *loss) {
  const ParspanLateCode *late = &parspan_report_order(loss->report)->late;
  const char *function = late->site.name.function;
  g_autofree char *code = function ? g_strdup_printf(" in `%s`", function) : g_strdup("");
  return g_strdup_printf(
      "The job's path has %s of work%s, most of all on rank %u, and the mean rank has %s.%s",
      PARSPAN_TIME(late->path_ns), code, late->rank, PARSPAN_TIME(late->mean_ns),
      function && g_str_equal(late->target, PARSPAN_ALL_SITES) ? " Other code is unequal too."
                                                               : "");
}

const ParspanKind parspan_ranks_kinds[] = {
    {.name = "imbalance-across-ranks",
     .sources = PARSPAN_WASTE_RANKS,
     .part = PARSPAN_TIME_IMBALANCE,
     .explain = explain_lateness,
     .confidence = 0.9,
     .problem = "Ranks wait for one that runs more of",
     .cure = PARSPAN_CURE_BALANCE,
     .advice = "Divide that work evenly among the ranks."},
    {.limit = "unmodelled",
     .find = find_gap,
     .is_of_span = true,
     .voice = PARSPAN_VOICE_DOUBTS,
     .warning = "",
     .advice = "The ranks may wait for each other more than the forecast shows."},
    {.find = find_fixed_team, .voice = PARSPAN_VOICE_DOUBTS},
    {.sources = PARSPAN_WASTE_GAP,
     .sites = PARSPAN_AT(MPI),
     .holds = is_start,
     .part = PARSPAN_TIME_MANAGEMENT},
    {.name = "wait-in-mpi",
     .limit = "mpi",
     .find = find_mpi_wait,
     .sources = PARSPAN_WASTE_GAP,
     .sites = PARSPAN_AT(MPI),
     .part = PARSPAN_TIME_SYNCHRONISATION,
     .confidence = 1,
     .problem = "The whole rank waits in",
     .advice = "Send fewer or smaller messages, or let the ranks compute meanwhile instead of "
               "taking turns. If the call is "
               "MPI_Init or MPI_Finalize, it is a fixed cost."},
    {.limit = "unmodelled",
     .find = find_unseen_mpi,
     .is_of_span = true,
     .voice = PARSPAN_VOICE_DOUBTS,
     .advice = "The warnings say more."},
    {0},
};
