/* Findings about locks, and about flow graphs' nodes, whose limits act like them. */
#include "findings/findings.h"

const char *parspan_kind_advice(const ParspanKind *kind, const ParspanRow *row) {
  static const char *const for_hidden[PARSPAN_N_HIDDEN] = {
      [PARSPAN_HIDDEN_RAND] =
          "Give each thread a generator of its own, as with rand_r() or erand48().",
      [PARSPAN_HIDDEN_STDOUT] = "Collect each thread's output in memory, and write it once.",
      [PARSPAN_HIDDEN_LIBRARY] =
          "Call that function outside the parallel code, or do its job without the C library.",
      [PARSPAN_HIDDEN_STREAM] = "Give each thread its own stream, or write larger blocks.",
      [PARSPAN_HIDDEN_MALLOC] =
          "Allocate outside the parallel code, or use an allocator that scales.",
      [PARSPAN_HIDDEN_SPIN] = "Hold it for less time, or give each thread data of its own."};
  return row && row->hidden ? for_hidden[row->hidden] : kind->advice;
}

static uint64_t held_ns(const ParspanReport *report) {
  return MAX(report->outcome->locked_ns, report->totals.top_lock_held_ns);
}

bool parspan_report_is_lock_bound(const ParspanReport *report) {
  return report->outcome->locked_span_ns > report->outcome->blocked_span_ns &&
         2 * held_ns(report) > report->outcome->blocked_span_ns;
}

/* Calls that may take one lock or many, which samples cannot tell apart. */
typedef struct {
  const ParspanRow *busiest;
  double wait_ns;
  double share;   /* of the work */
  double ceiling; /* if they all took one lock */
} LockCalls;

static LockCalls sum_lock_calls(const ParspanReport *report) {
  LockCalls calls = {0};
  uint64_t inside_ns = 0;
  for (guint i = report->outcome->locks->len; i > 0; i--) {
    const ParspanRow *row = report->outcome->locks->pdata[i - 1];
    if (row->hidden > PARSPAN_HIDDEN_LIBRARY) {
      inside_ns += row->facts.held_ns;
      calls.wait_ns += (double)row->facts.wait_ns;
      calls.busiest = row;
    }
  }
  calls.share = MIN(parspan_ratio(inside_ns, report->work_ns), 1);
  calls.ceiling = parspan_speedup_bound((double)report->work_ns, (double)inside_ns);
  return calls;
}

static bool may_be_far_lower(const ParspanReport *report, LockCalls calls) {
  return report->outcome->top_lock->hidden && calls.share >= PARSPAN_NOTABLE_SHARE &&
         2 * calls.ceiling < parspan_outcome_lock_bound(report->outcome);
}

static bool sets_ceiling(const ParspanFinding *finding) {
  return parspan_report_is_lock_bound(finding->report) &&
         parspan_outcome_ceiling(finding->report->outcome) < PARSPAN_AMPLE * finding->cores;
}

static bool is_limiter(const ParspanRow *row) {
  return row->facts.marks & 1U << PARSPAN_MARK_LIMITER;
}

/* Threads that idle while the node runs do so for its limit, if its turns outlast the span. */
static bool is_queued_for(const ParspanWaste *loss) {
  return loss->source == PARSPAN_WASTE_LOCK ||
         loss->row->facts.held_ns > loss->report->outcome->blocked_span_ns;
}

static char *explain_node(const ParspanWaste *loss) {
  uint32_t limit = loss->row->facts.largest_team;
  return g_strdup_printf("%s %u message%s at a time, and needs %s for them all.",
                         is_limiter(loss->row) ? "The limiter before it lets in" : "It takes",
                         limit, parspan_plural(limit), PARSPAN_TIME(loss->row->facts.held_ns));
}

static char *describe_node(const ParspanFinding *finding) {
  const ParspanSiteFacts *facts = &finding->row->facts;
  return g_strdup_printf(
      "a flow graph limits the speed-up to %s: %s%s takes %u message%s at a time, for %s in all",
      parspan_figure_ratio(parspan_outcome_lock_bound(finding->report->outcome)).text,
      is_limiter(finding->row) ? "the limiter before " : "", finding->place, facts->largest_team,
      parspan_plural(facts->largest_team), PARSPAN_TIME(facts->held_ns));
}

/* The busiest lock is found by the row that would claim the waiting for it. */
static char *find_lock(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  const ParspanOutcome *outcome = report->outcome;
  ParspanWaste wait = {.report = report, .source = PARSPAN_WASTE_LOCK, .row = outcome->top_lock};
  bool is_busy =
      parspan_ratio(outcome->one_core_ns, held_ns(report)) < PARSPAN_LOCK_SLACK * finding->cores;
  if (!held_ns(report) || outcome->top_lock->merged_site || !(is_busy || sets_ceiling(finding)) ||
      parspan_kind_of(&wait) != finding->kind || may_be_far_lower(report, sum_lock_calls(report)))
    return NULL;
  parspan_finding_set_site(finding, outcome->top_lock);
  finding->comes_first = sets_ceiling(finding);
  finding->voice = finding->comes_first ? PARSPAN_VOICE_REPLACES : PARSPAN_VOICE_NONE;
  finding->advice = parspan_kind_advice(finding->kind, finding->row);
  if (finding->row->site->kind == PARSPAN_SITE_NODE)
    return describe_node(finding);
  return g_strdup_printf(
      "a lock limits the speed-up to %s: threads take turns for %s%s, most of all at %s",
      parspan_figure_ratio(parspan_outcome_lock_bound(outcome)).text,
      finding->row->hidden > PARSPAN_HIDDEN_LIBRARY ? "at least " : "",
      PARSPAN_TIME(held_ns(report)), finding->place);
}

static char *find_lock_calls(ParspanFinding *finding) {
  const ParspanReport *report = finding->report;
  LockCalls calls = sum_lock_calls(report);
  /* Threads that had shared a lock for so long would have waited for it. */
  if (calls.share < PARSPAN_NOTABLE_SHARE ||
      (parspan_ratio(report->work_ns, report->elapsed_ns) > PARSPAN_SERIAL_CEILING &&
       calls.wait_ns < PARSPAN_SITE_SHARE * calls.share * (double)report->work_ns))
    return NULL;
  bool is_sure = sets_ceiling(finding) && may_be_far_lower(report, calls);
  bool is_assumed =
      2 * (double)report->outcome->likely_locked_ns > calls.share * (double)report->work_ns;
  parspan_finding_set_site(finding, calls.busiest);
  finding->comes_first =
      is_sure || 2 * calls.ceiling < parspan_ratio(report->work_ns, report->span_ns);
  finding->voice = is_sure || (is_assumed && finding->comes_first) ? PARSPAN_VOICE_REPLACES
                                                                   : PARSPAN_VOICE_DOUBTS;
  finding->advice = parspan_kind_advice(finding->kind, finding->row);
  return g_strdup_printf("%s%s of the work takes or holds locks, most of all %s, and if the "
                         "threads share one, the speed-up is at most %s",
                         is_sure ? "a lock limits this program: "
                         : finding->voice == PARSPAN_VOICE_REPLACES
                             ? "a lock probably limits this program: "
                             : "",
                         parspan_figure_percent(calls.share).text, finding->place,
                         parspan_figure_ratio(calls.ceiling).text);
}

static bool is_hidden(const ParspanWaste *loss) {
  return loss->row->hidden;
}

#define CONTENTION                                                                                 \
  .limit = "lock", .find = find_lock, .sources = PARSPAN_WASTE_LOCK,                               \
  .part = PARSPAN_TIME_SYNCHRONISATION

const ParspanKind parspan_locks_kinds[] = {
    {.name = "hidden-lock-contention",
     CONTENTION,
     .holds = is_hidden,
     .confidence = 0.7,
     .problem = "Threads wait for",
     .cure = PARSPAN_CURE_UNSHARE},
    {.name = "serial-node",
     .limit = "lock",
     .find = find_lock,
     .sources = PARSPAN_WASTE_LOCK | PARSPAN_WASTE_ANY_IDLE,
     .sites = PARSPAN_AT(NODE),
     .holds = is_queued_for,
     .part = PARSPAN_TIME_LIMITED_PARALLELISM,
     .confidence = 1,
     .problem = "Messages queue for",
     .explain = explain_node,
     .cure = PARSPAN_CURE_UNSHARE,
     .advice = "Raise that limit (or drop `lightweight`) if the messages are independent, or move "
               "work into a node that "
               "has none."},
    {.name = "critical-contention",
     CONTENTION,
     .sites = PARSPAN_AT(CRITICAL),
     .confidence = 1,
     .problem = "Threads wait to enter",
     .cure = PARSPAN_CURE_UNSHARE,
     .advice = "Move work out of it, name sections that guard different data, or use a reduction."},
    {.name = "frequent-atomic",
     CONTENTION,
     .sites = PARSPAN_AT(ATOMIC),
     .confidence = 1,
     .problem = "Threads wait for the lock behind",
     .cure = PARSPAN_CURE_UNSHARE,
     .advice = "Sum in a private variable or a reduction, and update the shared one once."},
    {.name = "lock-contention",
     CONTENTION,
     .confidence = 1,
     .problem = "Threads wait for",
     .cure = PARSPAN_CURE_UNSHARE,
     .advice =
         "Hold it for less, divide the data among several locks, or give each thread a copy."},
    {.limit = "lock", .find = find_lock_calls},
    {0},
};
