/* The `diff` analysis: what changed between two profiles, where and why. */
#pragma once

#include "render/document.h"
#include "verbs/diff/measure.h"

enum {
  PARSPAN_BASE,
  PARSPAN_NEW
};

typedef enum {
  PARSPAN_NOISE_UNKNOWN, /* each profile has one run */
  PARSPAN_NOISE_WITHIN,
  PARSPAN_NOISE_BEYOND,
} ParspanNoise;

typedef enum {
  PARSPAN_CAUSE_NONE, /* it did not get notably slower */
  PARSPAN_CAUSE_UNKNOWN,
  PARSPAN_CAUSE_SHARING,
  PARSPAN_CAUSE_MEMORY,
  PARSPAN_CAUSE_PAGE_FAULTS,
  PARSPAN_CAUSE_INSTRUCTIONS,
  PARSPAN_CAUSE_LOCK_WAITING,
  PARSPAN_CAUSE_FREQUENCY,
} ParspanCause;

/* One metric of one subject, in both profiles. */
typedef struct {
  ParspanTable table;
  ParspanMetric metric;
  const ParspanSubject *sides[2]; /* one is NULL if it came or went */
  double values[2];
  bool is_notable; /* it changed by enough to matter, if that is not noise */
  double chance;   /* of that from noise alone, among all of its table; negative if unknown */
  ParspanNoise noise;
  ParspanCause cause;
  char *evidence;
  const ParspanSpot *line; /* the sampled one that added most, or NULL */
  double line_added_ns;
} ParspanDelta;

/* A rank that both jobs have. */
typedef struct {
  uint32_t rank;
  ParspanDelta work;
} ParspanRankDelta;

/* An event that both profiles counted. */
typedef struct {
  const char *name;
  ParspanEventRole role;
  guint indices[2];
} ParspanSharedEvent;

typedef enum {
  PARSPAN_LOSS_INFLATION,
  PARSPAN_LOSS_IDLENESS,
  PARSPAN_LOSS_OVERHEAD,
  PARSPAN_LOSS_LOCK_WAITING,
  PARSPAN_N_LOSSES
} ParspanLoss;

/* A profile against the first. The losses sum to `ideal` less `speedup`. */
typedef struct {
  char *profile;
  uint32_t threads;
  uint32_t cores;
  double elapsed_ns;
  double parts_ns[PARSPAN_N_LOSSES]; /* they sum to the cores' time; inflation's is the work */
  double speedup;
  double ideal;
  double losses[PARSPAN_N_LOSSES];
} ParspanScalingRow;

/* A limit of --fail-over. */
typedef struct {
  ParspanMetric metric;
  double share;
  bool has_failed;
  const ParspanRankDelta *rank; /* of two jobs: the one that is furthest over, or least within */
  bool is_of_job;               /* or else the whole job's span is */
} ParspanGate;

typedef struct {
  ParspanMeasure *sides[2]; /* the first profile and the latest */
  GArray *scaling;          /* ParspanScalingRow, for each profile */
  ParspanDelta totals[PARSPAN_N_SHOWN_METRICS];
  ParspanDelta cycles[2]; /* of the work and the span; without sides unless both have cycles */
  GArray *tables[PARSPAN_N_TABLES]; /* ParspanDelta, by time added */
  ParspanDelta path;                /* the site that added most to the span */
  ParspanDelta hold;                /* the lock whose time held grew most */
  GArray *masked;                   /* ParspanDelta: sites with more cycles in no more time */
  GPtrArray *findings;              /* ParspanDelta of sites, locks and the path, by time added */
  GArray *events;                   /* ParspanSharedEvent */
  GArray *ranks;                    /* ParspanRankDelta, by work added */
  ParspanDelta job_span;            /* it has no sides unless both jobs' ranks are joined */
  GArray *gates;
  char *verdict;
  char *command; /* the one that would tell what this comparison cannot, or NULL */
  GPtrArray *warnings;
} ParspanDiff;

ParspanDiff *parspan_diff_new(void);
void parspan_diff_free(ParspanDiff *diff);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanDiff, parspan_diff_free)

/* Takes ownership of `measure`. Fails if it cannot be compared with the first. */
gboolean parspan_diff_add(ParspanDiff *diff, ParspanMeasure *measure, GError **error);
/* Compares the last of two or more with the first. Fails if there are gates that it cannot judge.
 */
gboolean parspan_diff_finish(ParspanDiff *diff, GError **error);

static inline double parspan_delta_added(const ParspanDelta *delta) {
  return delta->values[PARSPAN_NEW] - delta->values[PARSPAN_BASE];
}

/* Cycles are taken at the new run's frequency. */
static inline double parspan_delta_added_ns(const ParspanDelta *delta) {
  double ghz =
      parspan_metric_is_cycles(delta->metric) ? parspan_subject_ghz(delta->sides[PARSPAN_NEW]) : 1;
  return ghz > 0 ? parspan_delta_added(delta) / ghz : 0;
}

static inline bool parspan_diff_has_cycles(const ParspanDiff *diff) {
  return diff->sides[PARSPAN_BASE]->has_cycles && diff->sides[PARSPAN_NEW]->has_cycles;
}

/* The program's figure that a limit applies to: for the work and the span, cycles if it has them.
 */
static inline const ParspanDelta *parspan_diff_gated(const ParspanDiff *diff,
                                                     ParspanMetric metric) {
  return metric <= PARSPAN_METRIC_SPAN && parspan_diff_has_cycles(diff) ? &diff->cycles[metric]
                                                                        : &diff->totals[metric];
}

/* Negative if the base is zero, unless both are. */
static inline double parspan_inflation(double base, double new) {
  return base > 0 ? new / base : new > 0 ? -1 : 1;
}

static inline double parspan_delta_inflation(const ParspanDelta *delta) {
  return parspan_inflation(delta->values[PARSPAN_BASE], delta->values[PARSPAN_NEW]);
}

static inline const ParspanSubject *parspan_delta_subject(const ParspanDelta *delta) {
  return delta->sides[delta->sides[PARSPAN_NEW] ? PARSPAN_NEW : PARSPAN_BASE];
}

static inline double parspan_diff_count(const ParspanDiff *diff, const ParspanDelta *delta,
                                        const ParspanSharedEvent *event, int side) {
  return parspan_subject_count(diff->sides[side], delta->sides[side], event->indices[side]);
}

/* compare.c: fills in the totals, the tables and the findings. */
void parspan_diff_compare(ParspanDiff *diff);
/* Not yet tested. Either subject may be NULL. */
ParspanDelta parspan_delta_of(ParspanTable table, ParspanMetric metric, const ParspanSubject *base,
                              const ParspanSubject *new);
/* `rivals` counts the rows that had a chance to be notable, this one among them. */
void parspan_diff_test(const ParspanDiff *diff, ParspanDelta *delta, guint rivals);
/* ranks.c: gives ParspanRankDelta, by work added, and not yet tested. */
GArray *parspan_ranks_pair(const ParspanMeasure *base, const ParspanMeasure *new);
ParspanDelta parspan_rank_delta(const ParspanRankDelta *rank, ParspanMetric metric);
void parspan_diff_compare_ranks(ParspanDiff *diff);
void parspan_diff_add_ranks_verdict(const ParspanDiff *diff, GString *text);
/* cause.c */
void parspan_diff_explain(const ParspanDiff *diff, ParspanDelta *delta);
const char *parspan_cause_name(ParspanCause cause);
/* scaling.c */
void parspan_diff_add_scaling(ParspanDiff *diff, const ParspanMeasure *measure);
const char *parspan_loss_name(ParspanLoss loss);
/* verdict.c */
void parspan_diff_add_verdict(ParspanDiff *diff);
/* "The loop at a.c:3 has 120 ms more work, 2.10 times as much. ..." */
char *parspan_delta_describe(const ParspanDelta *finding);
char *parspan_gate_describe(const ParspanDiff *diff, const ParspanGate *gate);
/* As --fail-over spells it. */
const char *parspan_metric_name(ParspanMetric metric);

ParspanDocument *parspan_diff_document(const ParspanDiff *diff);
