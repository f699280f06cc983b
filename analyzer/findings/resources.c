/* Findings about what threads share without any event: cache lines, flags, the kernel and memory.
 */
#include "findings/findings.h"

#include "whatif/demands.h"

const ParspanRow *parspan_report_find_spin(const ParspanReport *report) {
  for (guint i = 0; i < report->outcome->stalls->len; i++) {
    const ParspanRow *row = report->outcome->stalls->pdata[i];
    if (row->stall->kind == PARSPAN_STALL_SPIN)
      return row;
  }
  return NULL;
}

static char *find_spin(ParspanFinding *finding) {
  const ParspanRow *row = parspan_report_find_spin(finding->report);
  if (!row)
    return NULL;
  parspan_finding_set_site(finding, row);
  return g_strdup_printf("threads spin at %s, and what they wait for is missing from the span",
                         finding->place);
}

static bool is_true_sharing(const ParspanWaste *loss) {
  return loss->row->stall->kind == PARSPAN_STALL_TRUE_SHARING;
}

static bool is_false_sharing(const ParspanWaste *loss) {
  return loss->row->stall->kind == PARSPAN_STALL_FALSE_SHARING;
}

static bool is_spin(const ParspanWaste *loss) {
  return loss->row->stall->kind == PARSPAN_STALL_SPIN;
}

static char *explain_sharing(const ParspanWaste *loss) {
  const ParspanStall *stall = loss->row->stall;
  uint64_t ns = loss->row->facts.wait_ns;
  g_autofree char *what =
      stall->variable ? g_strdup_printf("It is in `%s`. ", stall->variable) : g_strdup("");
  return ns ? g_strdup_printf("%sIn this run they waited up to %s for it.", what, PARSPAN_TIME(ns))
            : g_strdup_printf("%sSamples do not show what those stores cost, so it counts as work.",
                              what);
}

/* The work is then too high, and with it the time on one core. */
static char *find_unpriced(ParspanFinding *finding) {
  const GPtrArray *stalls = finding->report->outcome->stalls;
  for (guint i = 0; i < stalls->len; i++) {
    const ParspanRow *row = stalls->pdata[i];
    if (row->stall->kind != PARSPAN_STALL_FALSE_SHARING || row->facts.wait_ns)
      continue;
    parspan_finding_set_site(finding, row);
    return g_strdup_printf("threads write to the same cache lines at %s, and what that costs "
                           "counts as work. A run with --threads 1 shows the true work",
                           finding->place);
  }
  return NULL;
}

static char *explain_pages(const ParspanWaste *loss) {
  const ParspanPart *part = loss->report->part;
  return g_strdup_printf(
      "The program never held over %s MiB, but faulted in %s MiB, which took %s.",
      parspan_figure_count(part->resident_bytes >> 20).text,
      parspan_figure_count(part->page_faults * PARSPAN_PAGE_BYTES >> 20).text,
      PARSPAN_TIME(loss->row->facts.wait_ns));
}

static char *explain_bandwidth(const ParspanWaste *loss) {
  const ParspanOutcome *outcome = loss->report->outcome;
  uint32_t site = parspan_outcome_site_of(outcome, loss->row);
  const ParspanSiteTraffic *traffic = &outcome->run->traffic->sites[site];
  uint32_t cores = parspan_demands_saturation(outcome, site, loss->cores);
  return g_strdup_printf(
      "One thread moves %s%s GB/s there, and of these %u cores it has use for %u.",
      traffic->basis == PARSPAN_TRAFFIC_MEASURED ? "" : "very roughly ",
      parspan_figure_ratio(traffic->bytes_per_ns).text, loss->cores, cores);
}

static char *explain_merge(const ParspanWaste *loss) {
  const ParspanSiteFacts *facts = &loss->row->facts;
  return g_strdup_printf("Each merge takes %s, and %u threads would need %u of them.",
                         PARSPAN_TIME(facts->held_ns / MAX(facts->waits, 1)),
                         parspan_waste_threads(loss), parspan_waste_threads(loss));
}

/* LLVM's runtime merges with atomics in small teams, which leaves no event. */
static bool is_in_clauses(const ParspanWaste *loss) {
  const ParspanOutcome *outcome = loss->report->outcome;
  return !loss->row->site->by_gcc &&
         outcome->run->makeups[parspan_outcome_site_of(outcome, loss->row)].clauses > 0.5 &&
         loss->row->cost.own_work_ns > PARSPAN_SMALL_SHARE_NS * loss->row->cost.instances;
}

static const ParspanSpot *find_hot_atomic(const ParspanReport *report) {
  const ParspanOrigins *origins = report->run->origins;
  g_autofree uint32_t *keys = g_new(uint32_t, origins->n_stacks);
  for (uint32_t i = 0; i < origins->n_stacks; i++)
    keys[i] = origins->by_stack[i].is_atomic && !origins->by_stack[i].lock
                  ? origins->by_stack[i].line
                  : 0;
  g_autofree ParspanShare *shares =
      parspan_trial_share(report->outcome->trial, keys, origins->spots.count);
  uint32_t most = 0;
  for (uint32_t i = 1; i < origins->spots.count; i++)
    most = shares[i].work_ns > (most ? shares[most].work_ns : 0) ? i : most;
  return most ? &origins->spots.at[most] : NULL;
}

static char *find_one_thread(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  if (report->totals.threads > 1 || !report->part->samples ||
      parspan_outcome_ceiling(report->outcome) < PARSPAN_SERIAL_CEILING)
    return NULL;
  const ParspanSpot *atomic = find_hot_atomic(report);
  g_autofree char *where = atomic ? parspan_spot_where(atomic) : NULL;
  finding->voice = atomic ? PARSPAN_VOICE_DOUBTS : PARSPAN_VOICE_CLOSES;
  return g_strconcat("a run on one thread cannot show contention",
                     where ? ", and the atomic at " : NULL, where, " is hot", NULL);
}

static char *find_unknown_traffic(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  if (report->run->traffic->is_known || parspan_outcome_ceiling(report->outcome) < PARSPAN_AMPLE)
    return NULL;
  return g_strdup_printf(
      "memory traffic was not measured, since %s, so the forecast leaves out bandwidth",
      !report->part->samples ? "the run has no samples"
      : report->totals.is_folded
          ? "the profile was folded"
          : "the profile is an older one, or was recorded without Zydis or not on x86-64");
}

#define SHARING                                                                                    \
  .sources = PARSPAN_WASTE_STALL, .part = PARSPAN_TIME_SYNCHRONISATION, .confidence = 0.8,         \
  .explain = explain_sharing, .cure = PARSPAN_CURE_UNSHARE

#define MERGE_IN_PARALLEL                                                                          \
  "Keep the copies in one shared array and merge them in a parallel loop over the elements, or "   \
  "divide the result among the threads so that none needs a copy."

const ParspanKind parspan_resources_kinds[] = {
    {.name = "true-sharing",
     SHARING,
     .holds = is_true_sharing,
     .problem = "Threads take turns at a variable that one of them writes, at",
     .advice =
         "Give each thread a copy, and combine them at the end, as a reduction does. If it is "
         "the count of a shared_ptr, pass a reference in place of a copy."},
    {.name = "false-sharing",
     SHARING,
     .holds = is_false_sharing,
     .find = find_unpriced,
     .voice = PARSPAN_VOICE_DOUBTS,
     .problem = "Threads use different variables on one cache line, and write to it, at",
     .advice =
         "Pad each thread's data to 64 bytes, as with alignas(64), or work in a local variable "
         "and store it once."},
    {.name = "spin-waiting",
     .limit = "unmodelled",
     .find = find_spin,
     .is_of_span = true,
     .voice = PARSPAN_VOICE_DOUBTS,
     .basis = PARSPAN_BASIS_LOWER_BOUND,
     .warning = "The forecast guesses how that waiting grows with the team.",
     .sources = PARSPAN_WASTE_STALL,
     .holds = is_spin,
     .part = PARSPAN_TIME_SYNCHRONISATION,
     .confidence = 0.9,
     .problem = "Threads wait for each other in a spin loop at",
     .cure = PARSPAN_CURE_UNSHARE,
     .advice =
         "Even out the work before it, or wait less often. Tasks with dependences would let a "
         "thread do other work meanwhile."},
    {.name = "page-faults",
     .sources = PARSPAN_WASTE_STALL,
     .part = PARSPAN_TIME_MANAGEMENT,
     .confidence = 0.9,
     .problem = "Memory is given back to the kernel and faulted in again, most of all at",
     .explain = explain_pages,
     .cure = PARSPAN_CURE_KEEP,
     .advice = "Allocate the buffers once and keep them. Or make malloc keep them: set "
               "MALLOC_TRIM_THRESHOLD_ and MALLOC_MMAP_THRESHOLD_ to 4000000000."},
    {.name = "page-faults",
     .sources = PARSPAN_WASTE_FAULTS,
     .part = PARSPAN_TIME_MANAGEMENT,
     .confidence = 0.7,
     .problem = "Threads queue in the kernel for memory that they touch first in",
     .advice =
         "Ask for huge pages: set GLIBC_TUNABLES=glibc.malloc.hugetlb=1, or call madvise() "
         "with MADV_HUGEPAGE. If this is only set-up, leave it out with --since or --region."},
    {.name = "memory-bandwidth",
     .sources = PARSPAN_WASTE_BANDWIDTH,
     .part = PARSPAN_TIME_LIMITED_PARALLELISM,
     .confidence = 0.7,
     .problem = "Memory bandwidth runs out in",
     .explain = explain_bandwidth,
     .is_pooled = true,
     .cure = PARSPAN_CURE_LIGHTEN,
     .advice =
         "Move half as much data: fuse loops over the same arrays, work in blocks that fit the "
         "cache, or use smaller types. More parallelism will not help. `parspan loops` says "
         "which loops wait for memory."},
    {.name = "large-reduction",
     .sources = PARSPAN_WASTE_MERGE,
     .part = PARSPAN_TIME_SYNCHRONISATION,
     .confidence = 0.9,
     .problem = "Threads merge their copies one after another, in",
     .explain = explain_merge,
     .cure = PARSPAN_CURE_UNSHARE,
     .advice = MERGE_IN_PARALLEL},
    {.name = "large-reduction",
     .sources = PARSPAN_WASTE_ANY_IDLE,
     .sites = PARSPAN_AT(PARALLEL),
     .holds = is_in_clauses,
     .part = PARSPAN_TIME_SYNCHRONISATION,
     .confidence = 0.7,
     .problem = "Each thread sets up and merges a large private copy, in",
     .cure = PARSPAN_CURE_DIVIDE,
     .advice = MERGE_IN_PARALLEL},
    {.find = find_one_thread},
    {.find = find_unknown_traffic, .warning = ""},
    {0},
};
