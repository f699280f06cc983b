#include "verbs/diagnose/properties.h"

#include "format/names.h"
#include "render/render.h"

/* Below these, scheduling takes a notable share on any machine. */
#define FINE_TASK_NS 10000U
#define SHORT_REGION_NS 50000U
#define WORK_PER_COST 4
#define MANY 100U

#define KIND(kind) (1U << PARSPAN_SITE_##kind)
enum {
  BRIEF = PARSPAN_WASTE_BRIEF,
  IDLE = PARSPAN_WASTE_IDLE | BRIEF,
  CREATING = PARSPAN_WASTE_CREATING,
  GAP = PARSPAN_WASTE_GAP,
  OVERHEAD = PARSPAN_WASTE_OVERHEAD | PARSPAN_WASTE_INLINE_OVERHEAD,
  LOCK = PARSPAN_WASTE_LOCK,
  BLOCKED = PARSPAN_WASTE_BLOCKED,
  NO_CPU = PARSPAN_WASTE_NO_CPU,
  RECORDER = PARSPAN_WASTE_RECORDER,
  UNEXPLAINED = PARSPAN_WASTE_UNEXPLAINED,
};

static bool has_too_many_threads(const ParspanWaste *loss) {
  return parspan_run_threads(loss->report->run) > parspan_run_cpus(loss->report->run);
}

static bool is_over_quota(const ParspanWaste *loss) {
  const ParspanGrant *grant = &loss->report->part->grant;
  return grant->quota_millicpus &&
         grant->quota_millicpus / 1000.0 <= parspan_run_cpus(loss->report->run) &&
         (grant->throttled_ns || has_too_many_threads(loss));
}

static bool is_pinned_together(const ParspanWaste *loss) {
  return has_too_many_threads(loss) &&
         parspan_run_threads(loss->report->run) <= loss->report->part->grant.hardware_threads;
}

/* A pool that waits for work may still spin, so two runtimes need not both be running. */
static bool has_rival_pools(const ParspanWaste *loss) {
  const ParspanReport *report = loss->report;
  guint runtimes = 0;
  for (guint i = 0; i < report->runtimes->len; i++) {
    const ParspanRuntimeRow *runtime = &g_array_index(report->runtimes, ParspanRuntimeRow, i);
    runtimes += runtime->observed;
  }
  uint32_t team = report->totals.largest_team;
  return team && report->totals.threads > parspan_run_cpus(report->run) &&
         team <= parspan_run_cpus(report->run) &&
         (runtimes > 1 || report->totals.ledger.most_running > team);
}

static bool is_hidden(const ParspanWaste *loss) {
  return loss->row->hidden;
}

/* A region counts once for each of its barriers, and a barrier goes with its region. Threads that
 * are woken start at different times, which explains idle time up to about the cost of waking them.
 */
static bool is_short_region(const ParspanWaste *loss) {
  const ParspanRow *row = loss->row;
  row = row->site->kind == PARSPAN_SITE_BARRIER
            ? &loss->report->outcome->all_rows[row->facts.ledger.region]
            : row;
  double times = (double)MAX(row->cost.instances, row->facts.ledger.barriers);
  double threads = parspan_run_threads(loss->report->run);
  double short_ns = MAX(SHORT_REGION_NS * threads, WORK_PER_COST * loss->region_cost_ns);
  bool is_explained =
      loss->source == PARSPAN_WASTE_IDLE ? loss->ns / times <= loss->region_cost_ns : true;
  return times >= MANY && (double)row->cost.work_ns / times < short_ns && is_explained &&
         !(loss->source & IDLE && row->site->kind == PARSPAN_SITE_SINGLE);
}

static bool has_fine_tasks(const ParspanWaste *loss) {
  const ParspanRow *row = loss->row;
  uint64_t count = row->facts.usage.tasks + row->facts.pieces;
  uint64_t work_ns = row->cost.own_work_ns;
  if (loss->source == PARSPAN_WASTE_CREATING || !count) { /* it is theirs if it only creates them */
    count = loss->source == PARSPAN_WASTE_BRIEF ? 0 : loss->report->totals.tasks;
    work_ns = loss->report->work_ns;
  }
  return count >= MANY && work_ns / count < FINE_TASK_NS;
}

/* A oneTBB algorithm whose pieces never ran at once was limited to one thread. */
static bool has_small_team(const ParspanWaste *loss) {
  const ParspanSiteFacts *facts = &loss->row->facts;
  if (!loss->report->totals.largest_team)
    return loss->report->totals.threads == 1 && facts->usage.tasks > 1;
  return !facts->marks && facts->largest_team &&
         2 * facts->largest_team <= loss->report->totals.largest_team;
}

static bool is_ordered(const ParspanWaste *loss) {
  return loss->row->facts.ledger.is_ordered;
}

static bool has_too_few_parts(const ParspanWaste *loss) {
  const ParspanRow *row = loss->row;
  return row->facts.ledger.parts && !row->facts.as_scheduled &&
         row->facts.ledger.parts < row->cost.instances * row->facts.largest_team;
}

/* clang's shares are counted only where they have one section, so some had one and some more. */
static bool has_leftover_parts(const ParspanWaste *loss) {
  const ParspanRow *row = loss->row;
  return row->facts.ledger.parts % MAX(row->cost.instances * row->facts.largest_team, 1) != 0;
}

static const ParspanProperty properties[] = {
    {"cpu-quota", NO_CPU, 0, is_over_quota, PARSPAN_TIME_NO_CPU, 1, PARSPAN_CURE_TAKE_OFF,
     "The cgroup's CPU quota stops the threads",
     "Raise the quota, or run no more threads than it has CPUs."},
    {"threads-share-a-core", NO_CPU, 0, is_pinned_together, PARSPAN_TIME_NO_CPU, 1,
     PARSPAN_CURE_TAKE_OFF,
     "Threads are pinned to fewer CPUs than there are threads, while others are free",
     "Check OMP_PROC_BIND, OMP_PLACES and the launcher's binding: mpirun may bind each rank to one "
     "core."},
    {"competing-thread-pools", NO_CPU, 0, has_rival_pools, PARSPAN_TIME_NO_CPU, 0.8,
     PARSPAN_CURE_TAKE_OFF, "Several pools or teams run at once, with more threads than CPUs",
     "Use one runtime and one level of parallelism, or divide the CPUs among the pools."},
    {"too-many-threads", NO_CPU, 0, has_too_many_threads, PARSPAN_TIME_NO_CPU, 1,
     PARSPAN_CURE_TAKE_OFF, "There are more threads than CPUs",
     "Run no more threads than CPUs. If this run was to measure the span, diagnose another."},
    {NULL, NO_CPU, 0, NULL, PARSPAN_TIME_NO_CPU},
    {"hidden-lock-contention", LOCK, 0, is_hidden, PARSPAN_TIME_SYNCHRONISATION, 0.7,
     PARSPAN_CURE_TAKE_OFF, "Threads wait for",
     "Give each thread its own generator, buffer or arena, or use a scalable allocator."},
    {"critical-contention", LOCK, KIND(CRITICAL), NULL, PARSPAN_TIME_SYNCHRONISATION, 1,
     PARSPAN_CURE_LIFT, "Threads wait to enter",
     "Move work out of it, name sections that guard different data, or use a reduction."},
    {"frequent-atomic", LOCK, KIND(ATOMIC), NULL, PARSPAN_TIME_SYNCHRONISATION, 1,
     PARSPAN_CURE_LIFT, "Threads wait for the lock behind",
     "Sum in a private variable or a reduction, and update the shared one once."},
    {"lock-contention", LOCK, 0, NULL, PARSPAN_TIME_SYNCHRONISATION, 1, PARSPAN_CURE_LIFT,
     "Threads wait for",
     "Hold it for less, divide the data among several locks, or give each thread a copy."},
    {"blocking-on-critical-path", BLOCKED, 0, NULL, PARSPAN_TIME_LIMITED_PARALLELISM, 0.9,
     PARSPAN_CURE_LIFT, "Threads stand still during sleep or I/O in",
     "Do the I/O in a task or thread of its own, so that the computation goes on meanwhile."},
    {"wait-in-mpi", GAP, KIND(MPI), NULL, PARSPAN_TIME_SYNCHRONISATION, 1, PARSPAN_CURE_TAKE_OFF,
     "The whole rank waits in",
     "Even out the ranks' work, or overlap the communication with computation. If the call is "
     "MPI_Init or MPI_Finalize, it is a fixed cost."},
    {"wait-for-thread", GAP, KIND(WAIT) | KIND(THREAD), NULL, PARSPAN_TIME_SYNCHRONISATION, 0.8,
     PARSPAN_CURE_TAKE_OFF, "All threads stand still, held up by",
     "Make the thread that it waits for faster or parallel, or give the others work meanwhile."},
    {"regions-too-short", IDLE | GAP | OVERHEAD,
     KIND(PARALLEL) | KIND(LOOP) | KIND(SECTIONS) | KIND(SINGLE) | KIND(BARRIER), is_short_region,
     PARSPAN_TIME_MANAGEMENT, 0.9, PARSPAN_CURE_COARSEN,
     "Starting and joining threads outweighs the work in",
     "Merge neighbouring loops into one region, parallelize an outer loop, or run small inputs "
     "serially with an if clause or a grain size."},
    {"tasks-too-fine", BRIEF | CREATING | GAP | OVERHEAD, 0, has_fine_tasks,
     PARSPAN_TIME_MANAGEMENT, 0.9, PARSPAN_CURE_COARSEN,
     "Tasks or chunks are too small to pay for their scheduling in",
     "Make them larger, with a cut-off, a grain size or a chunk size, so that each takes 20 "
     "microseconds or more."},
    {"runtime-overhead", GAP | OVERHEAD, 0, NULL, PARSPAN_TIME_MANAGEMENT, 0.8,
     PARSPAN_CURE_COARSEN, "The runtime takes long to start, find or wake the threads' work in",
     "Use fewer and larger tasks or regions. If threads sleep between them, try "
     "OMP_WAIT_POLICY=active."},
    {"team-too-small", IDLE, KIND(PARALLEL) | KIND(LOOP) | KIND(SECTIONS), has_small_team,
     PARSPAN_TIME_LIMITED_PARALLELISM, 0.9, PARSPAN_CURE_TAKE_OFF,
     "Only some of the threads are allowed into",
     "Check its if and num_threads clauses, or oneTBB's global_control and arena size."},
    {"slow-task-creation", CREATING, 0, NULL, PARSPAN_TIME_LIMITED_PARALLELISM, 0.8,
     PARSPAN_CURE_DIVIDE, "Threads wait while one of them creates tasks in",
     "Move the work between the spawns into the tasks, or create them from several threads, as a "
     "taskloop or recursion does."},
    {"serial-stretch", IDLE, KIND(SERIAL) | KIND(THREAD), NULL, PARSPAN_TIME_LIMITED_PARALLELISM, 1,
     PARSPAN_CURE_DIVIDE, "The other threads are idle during",
     "Parallelize it or make it faster. The report's functions show where its time goes."},
    {"unparallelized-in-single", IDLE, KIND(SINGLE), NULL, PARSPAN_TIME_LIMITED_PARALLELISM, 1,
     PARSPAN_CURE_DIVIDE, "The team waits while one thread runs",
     "Share out its work as a loop or as tasks, or add nowait if what follows does not need it."},
    {"unparallelized-in-master", IDLE, KIND(MASKED), NULL, PARSPAN_TIME_LIMITED_PARALLELISM, 1,
     PARSPAN_CURE_DIVIDE, "The team waits while one thread runs",
     "Share out its work as a loop or as tasks, or give the other threads work meanwhile."},
    {"wait-at-barrier", IDLE, KIND(BARRIER), NULL, PARSPAN_TIME_SYNCHRONISATION, 0.9,
     PARSPAN_CURE_DIVIDE, "Threads arrive at different times at",
     "Even out the code before it, or replace it with dependences."},
    {"serial-pipeline-stage", IDLE, KIND(STAGE) | KIND(PIPELINE), NULL,
     PARSPAN_TIME_LIMITED_PARALLELISM, 0.8, PARSPAN_CURE_DIVIDE, "The pipeline is held up by",
     "Make that stage parallel, or move work out of it. If it is parallel already, allow more "
     "tokens."},
    {"long-dependence-chain", IDLE, 0, is_ordered, PARSPAN_TIME_LIMITED_PARALLELISM, 0.8,
     PARSPAN_CURE_DIVIDE, "Threads wait on the dependences of",
     "Shorten the chain: drop dependences that are not needed, or divide the data that they name."},
    {"not-enough-sections", IDLE, KIND(SECTIONS), has_too_few_parts,
     PARSPAN_TIME_LIMITED_PARALLELISM, 1, PARSPAN_CURE_DIVIDE,
     "There are fewer sections than threads in",
     "Add sections, or use tasks or a loop inside them."},
    {"uneven-section-distribution", IDLE, KIND(SECTIONS), has_leftover_parts,
     PARSPAN_TIME_IMBALANCE, 0.9, PARSPAN_CURE_DIVIDE,
     "The threads get different numbers of sections in",
     "Make their number a multiple of the threads, or divide them further."},
    {"imbalance-in-sections", IDLE, KIND(SECTIONS), NULL, PARSPAN_TIME_IMBALANCE, 0.9,
     PARSPAN_CURE_DIVIDE, "Sections take different times in", "Divide the longest section."},
    {"insufficient-work-in-loop", IDLE, KIND(LOOP), has_too_few_parts,
     PARSPAN_TIME_LIMITED_PARALLELISM, 1, PARSPAN_CURE_DIVIDE,
     "There are fewer chunks than threads in",
     "Use a smaller chunk size, collapse it with the loop inside, or parallelize that one."},
    {"imbalance-in-loop", IDLE, KIND(LOOP) | KIND(TASKLOOP), NULL, PARSPAN_TIME_IMBALANCE, 0.9,
     PARSPAN_CURE_RESCHEDULE, "Threads finish at different times in",
     "Use a dynamic schedule or a smaller grain. If one iteration is most of it, divide that "
     "iteration."},
    {"imbalance-in-region", IDLE, KIND(PARALLEL) | KIND(TEAMS), NULL, PARSPAN_TIME_IMBALANCE, 0.8,
     PARSPAN_CURE_RESCHEDULE, "Threads have different amounts to do in",
     "Even out their shares. gcc's static loops show here, and schedule(dynamic) evens those out."},
    {"too-few-tasks", IDLE, 0, NULL, PARSPAN_TIME_LIMITED_PARALLELISM, 0.8, PARSPAN_CURE_DIVIDE,
     "There is too little else to run during",
     "Divide it into more tasks, and start the longest first."},
    {NULL, RECORDER, 0, NULL, PARSPAN_TIME_RECORDER},
    {NULL, UNEXPLAINED, 0, NULL, PARSPAN_TIME_UNEXPLAINED},
};

static bool applies(const ParspanProperty *property, const ParspanWaste *loss) {
  return property->sources & loss->source &&
         (!property->kinds || property->kinds & 1U << loss->row->site->kind) &&
         (!property->holds || property->holds(loss));
}

const ParspanProperty *parspan_property_of(const ParspanWaste *loss) {
  const ParspanProperty *property = properties;
  while (!applies(property, loss))
    property++;
  return property;
}
