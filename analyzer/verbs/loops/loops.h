/* The `loops` analysis: its result as plain data, its steps, and its document. */
#pragma once

#include "code/variants/plan.h"
#include "code/variants/view.h"
#include "launcher/launch.h"
#include "profiles/report.h"
#include "render/document.h"

typedef enum {
  PARSPAN_LOOP_REFUSED,
  PARSPAN_LOOP_MEMORY,
  PARSPAN_LOOP_COMPUTE,
  PARSPAN_LOOP_DIVISION,
  PARSPAN_LOOP_BALANCED,
} ParspanLoopVerdict;

/* The leaves of the decision tree. */
typedef enum {
  PARSPAN_LIMIT_UNKNOWN,
  PARSPAN_LIMIT_CHASING,
  PARSPAN_LIMIT_FAULTS,
  PARSPAN_LIMIT_MISSES,
  PARSPAN_LIMIT_ACCESSES,
  PARSPAN_LIMIT_GATHERS,
  PARSPAN_LIMIT_SUBNORMALS,
  PARSPAN_LIMIT_CALLS,
  PARSPAN_LIMIT_DIVISION,
  PARSPAN_LIMIT_REDUCTION,
  PARSPAN_LIMIT_FORWARDING,
  PARSPAN_LIMIT_ARITHMETIC,
  PARSPAN_LIMIT_BRANCHES,
  PARSPAN_LIMIT_OVERHEAD,
  PARSPAN_LIMIT_BOTH,
  PARSPAN_LIMIT_OVERLAP,
  PARSPAN_N_LIMITS
} ParspanLoopLimit;

typedef struct {
  uint64_t entries;
  double mean;
  uint64_t least;
  uint64_t most;
} ParspanTrips;

/* Times are for one iteration. */
typedef struct {
  uint32_t captures; /* that were timed */
  double program_ns; /* by the profile's samples, without page faults; 0: not known */
  double replay_ns;  /* of the reference, in the mix of cache states that is nearest to that */
  double warm_ns;
  double cold_ns;
  double cold_share;
  bool is_mix_unsure; /* the program is too little slower than the warm replays to prove it */
  bool is_crowded;    /* the replays shared their core with another hardware thread */
  bool is_cached;     /* its data fit the first-level cache, and were there */
  bool is_carried;    /* most iterations load what the one before stored, at no fixed address */
  ParspanFate fates[PARSPAN_N_VARIANTS];
  /* Its time over the reference's, or over that of `decided` if there is one. */
  double saturations[PARSPAN_N_VARIANTS];
  double cold_saturations[PARSPAN_N_VARIANTS]; /* the same with cold data alone */
} ParspanLoopTiming;

typedef struct {
  char *function;
  char *file; /* or NULL */
  uint32_t line;
  const char *module;
  uint64_t offset; /* of its head */
  ParspanShare share;
  uint64_t sampled_ns; /* in the whole run, whatever the phase, and without page faults */
  double fault_share;  /* of its work */
  bool is_by_timer;    /* its samples are, and so may have the faults of earlier code */
  double churn; /* the share of the program's faults that are of memory which it had given back */
  uint64_t working_set_bytes; /* of all its entries; 0: not known */
  bool *covers;               /* by stack */
  GPtrArray *callees;         /* their names */
  ParspanLoopView view;
  ParspanTrips trips;
  ParspanLoopTiming timing;

  const char *refusal; /* NULL unless that is the verdict */
  ParspanLoopVerdict verdict;
  ParspanLoopLimit limit;
  char *evidence;
  char *advice;
  char *doubt;     /* why the replays may not stand for the program's iterations, or NULL */
  double bound;    /* how many times as fast it is without its limit; 0: not known */
  const char *fix; /* a change to its source whose gain is known, or NULL */
  double gain;     /* how many times as fast that makes it, or 0 */
  uint64_t work_after_ns;
  uint64_t span_after_ns;
  double program_gain; /* on `cores` */
  uint32_t
      useful_cores; /* of `target_cores`, before memory runs out; 0: not known or not its limit */
} ParspanLoop;

typedef struct {
  ParspanReport *report;
  GArray *loops;         /* ParspanLoop, by critical time plus a core's share of the work */
  uint32_t cores;        /* as many as the run had threads */
  uint32_t target_cores; /* of the machine that forecasts are for */
  uint64_t innermost_ns; /* the work in all innermost loops, chosen or not */
  uint64_t outer_ns;     /* in the other loops' own instructions */
  uint64_t analysed_ns;
  uint64_t refused_ns;
  GPtrArray *warnings;
  GByteArray *plan; /* the agent's file */
} ParspanLoops;

/* Takes ownership of `report`. Chooses up to `most` loops, and plans those that can be varied. */
ParspanLoops *parspan_loops_new(ParspanReport *report, uint32_t most, GError **error);
void parspan_loops_free(ParspanLoops *loops);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanLoops, parspan_loops_free)
uint32_t parspan_loops_count_planned(const ParspanLoops *loops);
/* Runs the program with the agent, which fills in the plan's findings. */
gboolean parspan_loops_run(ParspanLoops *loops, const ParspanLaunch *launch,
                           ParspanLaunchResult *outcome, GError **error);
void parspan_loops_finish(ParspanLoops *loops, uint32_t target_cores);

/* timing.c: sets the trips and the timing, or else the refusal. */
void parspan_loop_take_findings(ParspanLoop *loop, const ParspanFindings *findings,
                                uint64_t least_speed_test);
/* verdict.c: from those and the view, sets everything from the verdict to the gain. */
void parspan_loop_judge(ParspanLoop *loop);
void parspan_loop_clear(ParspanLoop *loop);
/* gain.c: how many times as fast the loop would be in the program. */
double parspan_loop_gain_without(const ParspanLoop *loop, ParspanVariant variant);
double parspan_loop_gain_without_faults(const ParspanLoop *loop);
/* The share of the replay's time that four accumulators would leave. */
double parspan_loop_find_unchained_share(const ParspanLoop *loop);
/* From the limit and the bound, sets the fix and its gain. Returns a doubt about that, or NULL. */
const char *parspan_loop_choose_fix(ParspanLoop *loop);

static inline bool parspan_loop_has(const ParspanLoop *loop, ParspanVariant variant) {
  return loop->timing.fates[variant] == PARSPAN_FATE_TIMED;
}

/* Whether cache misses make it half as slow again. */
static inline bool parspan_loop_is_missing(const ParspanLoop *loop) {
  return loop->timing.replay_ns >= 1.5 * loop->timing.warm_ns;
}

const char *parspan_loop_verdict_name(ParspanLoopVerdict verdict);
const char *parspan_loop_limit_name(ParspanLoopLimit limit);
const char *parspan_variant_name(ParspanVariant variant);
const char *parspan_fate_name(ParspanFate fate);
/* "file.c:12", or "module+0x1a2b" where there is no line. */
char *parspan_loop_where(const ParspanLoop *loop);

ParspanDocument *parspan_loops_document(const ParspanLoops *loops);
