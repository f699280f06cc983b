#include "whatif/demands.h"

#include <math.h>

/* How many times too low or too high a figure may be: a site's traffic, by its basis; */
static const double traffic_errors[] = {
    [PARSPAN_TRAFFIC_UNKNOWN] = 3, [PARSPAN_TRAFFIC_ROUGH] = 2, [PARSPAN_TRAFFIC_MEASURED] = 1.4};
/* a working set; and any cost of contention, which varies that much between runs. */
#define WORKING_SET_ERROR 1.3
#define CONTENTION_ERROR 2.0
/* Where nothing is known of a site with a large working set, it may stream at this share of the
 * recording's bandwidth. */
#define FEARED_STREAMING 0.5
/* Pages fall unevenly on a cache's sets, and two levels hold some lines twice. */
#define USABLE_CACHE 0.75
#define MISS_ROUNDS 24
/* A lock's word and the data under it are on two lines. */
#define LINES_TO_A_HAND_OVER 2
/* libgomp takes its team's one lock to queue a task, to take it and to end it. */
#define LINES_TO_A_QUEUED_TASK 4
/* Threads that fault pages in at once gain about this much, however many they are. */
#define FAULTING_CORES 12.0
/* A lock whose waiting is under this share of its holds may be a different one for each thread. */
#define LEAST_WAITING 0.01
#define SATURATED 1.25

typedef struct {
  const ParspanOutcome *outcome;
  const ParspanMachine *machine;
  double cores;
  double recorded_cores;
  ParspanOutlook outlook;
  double contention; /* the outlook's factor for it */
  double line_ns;
  bool has_one_domain; /* serial code touched the memory first, which puts it all there */
} Setting;

static Setting setting_for(const ParspanOutcome *outcome, uint32_t cores, ParspanOutlook outlook) {
  double fault_ns[2] = {0};
  for (guint i = 0; i < outcome->rows->len; i++) {
    const ParspanRow *row = outcome->rows->pdata[i];
    fault_ns[row->site->kind == PARSPAN_SITE_SERIAL] += (double)row->fault_ns;
  }
  double contention = pow(CONTENTION_ERROR, outlook);
  return (Setting){.outcome = outcome,
                   .machine = outcome->machine,
                   .cores = cores,
                   .recorded_cores = parspan_outcome_cores(outcome),
                   .outlook = outlook,
                   .contention = contention,
                   .line_ns = contention * parspan_core_curve_at(&outcome->machine->line_ns, cores),
                   .has_one_domain =
                       fault_ns[true] > 2 * fault_ns[false] && outlook != PARSPAN_HOPEFUL};
}

/* How many cores are in the site's code at once. One task is serial, but it runs beside others. */
static double count_busy(const Setting *setting, const ParspanRow *row) {
  const ParspanOutcome *outcome = setting->outcome;
  ParspanSiteKind kind = row->site->kind;
  double own = parspan_ratio(row->cost.work_ns, MAX(row->cost.span_ns, 1));
  if (kind == PARSPAN_SITE_SERIAL || kind == PARSPAN_SITE_SINGLE || kind == PARSPAN_SITE_MASKED)
    own = parspan_ratio(row->cost.own_work_ns, MAX(row->cost.critical_ns, 1));
  else if (kind != PARSPAN_SITE_LOOP && kind != PARSPAN_SITE_PARALLEL)
    own = MAX(own, parspan_ratio(outcome->work_ns, MAX(row->cost.critical_ns, 1)));
  else if (kind == PARSPAN_SITE_LOOP && own > setting->cores)
    own /= ceil(own / setting->cores); /* the last round of iterations leaves some cores idle */
  return CLAMP(own, 1, setting->cores);
}

/* Data is swept again and again through caches that replace lines at random. A line then outlasts
 * the misses of one sweep with the chance exp(-misses * bytes / room). */
static double miss_share(const Setting *setting, double bytes, double cores) {
  double room = USABLE_CACHE * parspan_machine_cache_bytes(setting->machine, cores);
  double misses = bytes > room;
  for (int i = 0; i < MISS_ROUNDS && misses > 0; i++)
    misses = -expm1(-misses * bytes / room);
  return misses;
}

/* On the target, one core takes the site's time for computing, plus its traffic at the target's
 * pace. More cores divide that, and add what they lose by sharing the bandwidth. Gives their summed
 * time over that of one. */
static double memory_slowdown(const Setting *setting, uint32_t site, double busy) {
  const ParspanMachine *machine = setting->machine;
  const ParspanScenario *scenario = setting->outcome->trial->scenario;
  const ParspanTraffic *traffic = scenario->run->traffic;
  const ParspanSiteTraffic *own = &traffic->sites[site];
  double rate = own->bytes_per_ns * pow(traffic_errors[own->basis], setting->outlook);
  if (!own->basis && setting->outlook == PARSPAN_FEARFUL)
    rate = MAX(rate, FEARED_STREAMING * traffic->bytes_per_ns);
  double computing_ns = MAX(1 - rate / traffic->bytes_per_ns, 0);
  double bytes = rate / parspan_scenario_effect(scenario, scenario->site_masks[site]).less_traffic;
  double set_bytes = (double)own->revisit_bytes * parspan_scenario_growth(scenario, site).bytes *
                     pow(WORKING_SET_ERROR, setting->outlook);
  double reach = setting->has_one_domain ? MIN(busy, machine->cores / machine->domains) : busy;
  double alone_ns = bytes / parspan_machine_bytes_per_ns(machine, 1);
  double together_ns =
      busy * bytes / parspan_machine_bytes_per_ns(machine, machine->domains > 1 ? reach : busy);
  double lost_ns = together_ns * miss_share(setting, set_bytes, busy) -
                   alone_ns * miss_share(setting, set_bytes, 1);
  return 1 + MAX(lost_ns, 0) / MAX(computing_ns + alone_ns, DBL_MIN);
}

/* A line that one of N threads wants is with another N - 1 times in N. */
static double elsewhere(double threads) {
  return 1 - 1 / MAX(threads, 2);
}

/* Each access waits as it did, but for a line from further away. A line also serves one core at a
 * time, and was busy for about one thread's share of the stalls. */
static void add_lines(const Setting *setting, ParspanDemands *demands) {
  const ParspanOutcome *outcome = setting->outcome;
  double distance =
      setting->line_ns / parspan_core_curve_at(&setting->machine->line_ns, setting->recorded_cores);
  g_autofree double *busy_ns = g_new0(double, outcome->run->sites->count);
  for (guint i = 0; i < outcome->site_stalls->len; i++) {
    const ParspanSiteStall *own = &g_array_index(outcome->site_stalls, ParspanSiteStall, i);
    const ParspanRow *row = &outcome->all_rows[own->site];
    double busy = MAX(count_busy(setting, row), 2);
    double sharers = own->stall->sharers ? (double)own->stall->sharers : INFINITY;
    double lines = MAX(MAX(own->stall->lines, 1), ceil(busy / sharers));
    double *added_ns = &demands->sites[own->site].added_ns[PARSPAN_DEMAND_LINES];
    *added_ns +=
        own->ns * distance * elsewhere(MIN(busy, sharers)) / elsewhere(setting->recorded_cores);
    busy_ns[own->site] += own->ns * distance / MAX(setting->recorded_cores, 2) / lines;
  }
  for (uint32_t site = 0; site < outcome->run->sites->count; site++) {
    const ParspanRow *row = &outcome->all_rows[site];
    double *added_ns = &demands->sites[site].added_ns[PARSPAN_DEMAND_LINES];
    if (busy_ns[site] > 0)
      *added_ns =
          MAX(*added_ns, count_busy(setting, row) * busy_ns[site] - (double)row->cost.own_work_ns);
  }
}

static double coarsening_of(const Setting *setting, uint32_t site) {
  const ParspanScenario *scenario = setting->outcome->trial->scenario;
  return parspan_scenario_effect(scenario, scenario->site_masks[site]).coarsening;
}

/* A dynamic loop has one counter, and libgomp one queue. The simulator has the recorded overhead.
 */
static double queue_ns(const Setting *setting, uint32_t site, double busy) {
  const ParspanRow *row = &setting->outcome->all_rows[site];
  uint64_t moves = row->site->kind == PARSPAN_SITE_LOOP && !row->facts.marks ? row->facts.pieces
                   : row->site->by_gcc ? LINES_TO_A_QUEUED_TASK * row->facts.queued
                                       : 0;
  return (busy * (double)moves * setting->line_ns - (double)row->facts.usage.overhead_ns) /
         coarsening_of(setting, site);
}

/* A team of one runs each task at once, so its overhead lacks what any queue costs. */
static double unseen_queue_ns(const Setting *setting, uint32_t site) {
  const ParspanOutcome *outcome = setting->outcome;
  uint64_t tasks = outcome->totals.largest_team == 1 ? outcome->all_rows[site].facts.queued : 0;
  return LINES_TO_A_QUEUED_TASK * (double)tasks * setting->line_ns / coarsening_of(setting, site);
}

static void add_site(const Setting *setting, uint32_t site, ParspanSiteDemands *own) {
  const ParspanRow *row = &setting->outcome->all_rows[site];
  double work_ns = (double)row->cost.own_work_ns;
  double busy = count_busy(setting, row);
  double user_ns = MAX(work_ns - (double)row->kernel_ns, 0);
  double pages_ns =
      setting->contention * ((double)row->map_ns + (double)row->fault_ns / FAULTING_CORES);
  own->added_ns[PARSPAN_DEMAND_MEMORY] = user_ns * (memory_slowdown(setting, site, busy) - 1);
  own->added_ns[PARSPAN_DEMAND_QUEUE] =
      busy > 1 ? MAX(queue_ns(setting, site, busy) - work_ns, unseen_queue_ns(setting, site)) : 0;
  /* The queue for pages is taken to be of the site's own instances. */
  double askers =
      row->site->kind == PARSPAN_SITE_TASK ? MIN(busy, (double)row->cost.instances) : busy;
  own->added_ns[PARSPAN_DEMAND_PAGES] = MAX((askers - 1) * pages_ns - work_ns, 0);
}

/* What spinning waits for is not known. At best it is unevenness, and stays the same share of the
 * time. At worst it is a step that one thread takes alone, and each further thread adds as much.
 * The more of the run the threads spun, the likelier that is. */
static double spin_ns(const Setting *setting, const ParspanRow *row) {
  double recorded = MAX(setting->recorded_cores, 2);
  double share = parspan_ratio(row->spin_ns, row->spin_ns + setting->outcome->work_ns);
  double likely = 0.5 + 2 * share * share;
  double power = setting->outlook ? (setting->outlook + 1) / 2.0 : MIN(likely, 1);
  double growth = pow((setting->cores - 1) / (recorded - 1), power);
  return (double)row->spin_ns * growth;
}

/* A fork and its join are two barriers. What they cost the recorded team is in its overhead. */
static double team_ns(const Setting *setting, uint32_t site) {
  const ParspanRow *row = &setting->outcome->all_rows[site];
  const ParspanSiteFacts *facts = &row->facts;
  if (row->merged_site) {
    double team = setting->outcome->all_rows[row->merged_site].facts.largest_team;
    return MAX(setting->cores - team, 0) * (double)facts->held_ns / team;
  }
  if (row->site->kind != PARSPAN_SITE_PARALLEL ||
      !(facts->team_choices & ~(1U << PARSPAN_TEAM_SERIAL | 1U << PARSPAN_TEAM_UNSURE)))
    return 0;
  double more_ns = parspan_machine_fork_join_ns(setting->machine, setting->cores) -
                   parspan_machine_fork_join_ns(setting->machine, setting->recorded_cores);
  return sqrt(setting->contention) * MAX(more_ns, 0) *
         (double)(row->cost.instances + facts->barriers) / 2 / coarsening_of(setting, site);
}

/* A lock that only samples show was handed over for about one thread's share of the waiting. */
static double hand_overs_ns(const Setting *setting) {
  const ParspanOutcome *outcome = setting->outcome;
  const ParspanRow *lock = outcome->top_lock;
  const ParspanSiteFacts *facts = &lock->facts;
  if (!facts->held_ns || (double)facts->wait_ns < LEAST_WAITING * (double)facts->held_ns)
    return 0;
  double share = MIN(parspan_ratio(outcome->totals.top_lock_held_ns, facts->held_ns), 1);
  return share * (lock->hidden ? setting->contention *
                                     MIN((double)facts->wait_ns, (double)outcome->work_ns) /
                                     MAX(outcome->totals.threads, 2)
                               : (double)facts->waits * LINES_TO_A_HAND_OVER * setting->line_ns);
}

ParspanDemands *parspan_demands_on(const ParspanOutcome *outcome, uint32_t cores,
                                   ParspanOutlook outlook) {
  uint32_t n_sites = outcome->run->sites->count;
  ParspanDemands *demands = g_malloc0(sizeof *demands + n_sites * sizeof *demands->sites);
  Setting setting = setting_for(outcome, cores, outlook);
  bool is_modelled = cores > 1 && !outcome->trial->scenario->is_measured;
  if (is_modelled)
    add_lines(&setting, demands);
  for (uint32_t site = 0; site < n_sites; site++) {
    ParspanSiteDemands *own = &demands->sites[site];
    const ParspanRow *row = &outcome->all_rows[site];
    if (is_modelled && row->cost.own_work_ns)
      add_site(&setting, site, own);
    double added_ns = 0;
    for (int i = 0; i < PARSPAN_N_DEMANDS; i++)
      added_ns += own->added_ns[i];
    own->slowdown = 1 + added_ns / (double)MAX(row->cost.own_work_ns, 1);
    own->added_ns[PARSPAN_DEMAND_SPIN] = is_modelled ? spin_ns(&setting, row) : 0;
    own->team_ns =
        cores > 1 ? team_ns(&setting, site) + own->added_ns[PARSPAN_DEMAND_SPIN] / cores : 0;
    demands->added_ns += added_ns;
    demands->team_ns += own->team_ns;
  }
  demands->locked_ns = (double)outcome->locked_span_ns + (cores > 1 ? hand_overs_ns(&setting) : 0);
  if (outlook != PARSPAN_HOPEFUL)
    demands->locked_ns =
        MAX(demands->locked_ns, (double)(outlook == PARSPAN_FEARFUL ? outcome->feared_locked_ns
                                                                    : outcome->likely_locked_ns));
  return demands;
}

uint32_t parspan_demands_saturation(const ParspanOutcome *outcome, uint32_t site, uint32_t most) {
  Setting setting = setting_for(outcome, most, PARSPAN_LIKELY);
  double best = 0;
  for (uint32_t cores = 1; cores <= most; cores++)
    best = MAX(best, cores / memory_slowdown(&setting, site, cores));
  uint32_t cores = 1;
  while (cores < most && SATURATED * cores / memory_slowdown(&setting, site, cores) < best)
    cores++;
  return cores;
}

bool parspan_demands_saturate(const ParspanOutcome *outcome, uint32_t site, uint32_t cores) {
  Setting setting = setting_for(outcome, cores, PARSPAN_LIKELY);
  return memory_slowdown(&setting, site, cores) >= SATURATED;
}
