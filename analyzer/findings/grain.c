/* Findings about pieces of work that are too small for the runtime, or for the recorder. */
#include "findings/findings.h"

#define ENLARGE_TASKS                                                                              \
  "Make them larger, with a cut-off, a grain size or a chunk size, so that each takes 20 "         \
  "microseconds or more."
#define COST_ESTIMATED                                                                             \
  "The recorder's own cost is large beside that, and was taken out by an estimate."
#define COST_LEFT_IN "Much of that is the recorder's own cost, which was not taken out."

static uint64_t mean_ns(const ParspanReport *report, uint64_t count) {
  return MAX((report->work_ns - report->outcome->serial_ns) / MAX(count, 1), 1);
}

/* Whether all of the program's pieces of some kind are too fine for any machine, on average. */
static bool are_fine(const ParspanReport *report, uint64_t count, uint64_t fine_ns) {
  return count >= PARSPAN_MANY_TIMES && mean_ns(report, count) < fine_ns;
}

static uint64_t count_tasks(const ParspanReport *report) {
  return report->totals.tasks + report->totals.pieces;
}

static bool span_is_no_limit(const ParspanFinding *finding) {
  return finding->report->span_ns < finding->report->work_ns / finding->cores;
}

static char *find_short_regions(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  if (!are_fine(report, report->totals.barriers, PARSPAN_FINE_REGION_NS))
    return NULL;
  finding->comes_first = span_is_no_limit(finding);
  return g_strdup_printf("there is only %s of work between barriers, too little to share out",
                         PARSPAN_TIME(mean_ns(report, report->totals.barriers)));
}

/* A region counts once for each of its barriers, and a barrier goes with its region. Threads that
 * are woken start at different times, which explains idle time up to about the cost of waking them.
 */
static bool is_short_region(const ParspanWaste *loss) {
  const ParspanRow *row = loss->row;
  row = row->site->kind == PARSPAN_SITE_BARRIER
            ? &loss->report->outcome->all_rows[row->facts.idleness.region]
            : row;
  double times = (double)MAX(row->cost.instances, row->facts.idleness.barriers);
  double threads = parspan_waste_threads(loss);
  double short_ns = MAX(MAX(PARSPAN_FINE_REGION_NS, PARSPAN_SMALL_SHARE_NS * threads),
                        PARSPAN_WORK_PER_COST * loss->region_cost_ns);
  bool is_explained =
      loss->source != PARSPAN_WASTE_IDLE || loss->ns / times <= loss->region_cost_ns;
  return times >= PARSPAN_SEVERAL_TIMES && (double)row->cost.work_ns / times < short_ns &&
         is_explained &&
         !(loss->source & PARSPAN_WASTE_ANY_IDLE && row->site->kind == PARSPAN_SITE_SINGLE);
}

static char *find_fine_tasks(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  if (!are_fine(report, count_tasks(report), PARSPAN_FINE_TASK_NS))
    return NULL;
  finding->comes_first = span_is_no_limit(finding);
  finding->warning = report->part->costs.are_known ? COST_ESTIMATED " " ENLARGE_TASKS
                                                   : COST_LEFT_IN " " ENLARGE_TASKS;
  return g_strdup_printf(
      "tasks and chunks are too fine, averaging only %s, about what it costs to schedule them",
      PARSPAN_TIME(mean_ns(report, count_tasks(report))));
}

static bool has_fine_tasks(const ParspanWaste *loss) {
  const ParspanRow *row = loss->row;
  uint64_t count = row->facts.usage.tasks + row->facts.pieces;
  uint64_t work_ns = row->cost.own_work_ns;
  if (loss->source == PARSPAN_WASTE_CREATING || !count) { /* it is theirs if it only creates them */
    count = loss->source == PARSPAN_WASTE_BRIEF ? 0 : loss->report->totals.tasks;
    work_ns = loss->report->work_ns;
  }
  return count >= PARSPAN_SEVERAL_TIMES &&
         work_ns / count < (loss->cores ? PARSPAN_GOOD_TASK_NS : PARSPAN_SMALL_TASK_NS);
}

static char *find_fine_locks(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  uint64_t count = 0;
  for (guint i = 0; i < report->outcome->locks->len; i++)
    count += ((const ParspanRow *)report->outcome->locks->pdata[i])->facts.waits;
  if (count < PARSPAN_MANY_TIMES || report->work_ns / count >= PARSPAN_FINE_LOCK_NS)
    return NULL;
  finding->warning = report->part->costs.are_known ? COST_ESTIMATED : COST_LEFT_IN;
  return g_strdup_printf("a lock is taken for every %s of work, so the held times are rough",
                         PARSPAN_TIME(report->work_ns / count));
}

static char *find_noise(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  uint64_t noise_ns = 0;
  for (guint i = 0; i < report->outcome->rows->len; i++)
    noise_ns += ((const ParspanRow *)report->outcome->rows->pdata[i])->noise_ns;
  if (!count_tasks(report) || mean_ns(report, count_tasks(report)) >= PARSPAN_NOISY_TASK_NS ||
      parspan_ratio(noise_ns, report->span_ns) < PARSPAN_NOTABLE_SHARE)
    return NULL;
  finding->is_minor = report->span_ns < report->work_ns / finding->cores / 2;
  return g_strdup_printf("the span is at the noise floor: %s of it is in a few short strands that "
                         "took far longer than their like, as interrupts and page faults make them",
                         PARSPAN_TIME(noise_ns));
}

#define IN_RUNTIME (PARSPAN_WASTE_GAP | PARSPAN_WASTE_OVERHEAD | PARSPAN_WASTE_INLINE_OVERHEAD)

const ParspanKind parspan_grain_kinds[] = {
    {.name = "regions-too-short",
     .limit = "regions-too-short",
     .find = find_short_regions,
     .sources = IN_RUNTIME | PARSPAN_WASTE_ANY_IDLE,
     .sites = PARSPAN_AT(PARALLEL) | PARSPAN_AT(LOOP) | PARSPAN_AT(SECTIONS) | PARSPAN_AT(SINGLE) |
              PARSPAN_AT(BARRIER),
     .holds = is_short_region,
     .is_of_region = true,
     .is_pooled = true,
     .part = PARSPAN_TIME_MANAGEMENT,
     .confidence = 0.9,
     .problem = "Starting and joining threads outweighs the work in",
     .cure = PARSPAN_CURE_COARSEN,
     .advice = "Merge neighbouring loops into one region, drop barriers with nowait, parallelize "
               "an outer loop, or run small inputs serially with an if clause or a grain size."},
    {.name = "tasks-too-fine",
     .limit = "tasks-too-fine",
     .find = find_fine_tasks,
     .voice = PARSPAN_VOICE_DOUBTS,
     .sources = IN_RUNTIME | PARSPAN_WASTE_BRIEF | PARSPAN_WASTE_CREATING,
     .holds = has_fine_tasks,
     .is_pooled = true,
     .part = PARSPAN_TIME_MANAGEMENT,
     .confidence = 0.9,
     .problem = "Tasks or chunks are too small to pay for their scheduling in",
     .cure = PARSPAN_CURE_COARSEN,
     .advice = ENLARGE_TASKS},
    {.name = "runtime-overhead",
     .sources = IN_RUNTIME,
     .part = PARSPAN_TIME_MANAGEMENT,
     .confidence = 0.8,
     .problem = "The runtime takes long to start, find or wake the threads' work in",
     .cure = PARSPAN_CURE_COARSEN,
     .advice = "Use fewer and larger tasks or regions. If threads sleep between them, try "
               "OMP_WAIT_POLICY=active."},
    {.find = find_fine_locks, .is_minor = true},
    {.find = find_noise, .warning = "Recording with --repeat 3 takes interrupts out."},
    {0},
};
