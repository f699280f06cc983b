/* A run's graph under one scenario: its work, span, blocking and locks, and a row for each site. */
#pragma once

#include "profile/numbers.h"
#include "whatif/layout.h"
#include "whatif/machine.h"
#include "whatif/trial.h"

/* From most to least trustworthy. */
typedef enum {
  PARSPAN_BASIS_EXACT,
  PARSPAN_BASIS_ESTIMATED,
  PARSPAN_BASIS_AS_SCHEDULED,
  PARSPAN_BASIS_LOWER_BOUND,
} ParspanBasis;

typedef struct {
  const ParspanSite *site;
  const ParspanSite *before; /* for serial code: the site that ends it, or NULL */
  bool is_whole;             /* it is all of the program's code, as in a rank of plain MPI */
  ParspanSiteCost cost;
  ParspanSiteFacts facts;
  ParspanBasis own_basis;
  ParspanBasis basis;       /* the least trustworthy of its own and its descendants' */
  uint64_t per_thread_ns;   /* a region's work outside its constructs and tasks, over all threads */
  uint64_t unknown_ns;      /* of that, what samples do not account for */
  uint64_t surplus_ns;      /* and what the threads repeat, beyond what one would do alone */
  uint64_t capped_ns;       /* its part of the outcome's */
  uint64_t blocked_ns;      /* on the critical path */
  uint64_t noise_ns;        /* critical time in strands that look like interrupts */
  uint64_t stalled_ns;      /* beside its own work: on contended lines, */
  uint64_t spin_ns;         /* and in spin loops */
  uint64_t kernel_ns;       /* of its own work, */
  uint64_t fault_ns;        /* and of that, in page faults */
  uint64_t map_ns;          /* and in mapping and unmapping */
  uint32_t merged_site;     /* for a lock that each thread takes once: that team's region; else 0 */
  ParspanHiddenLock hidden; /* for a lock that only samples show */
  const ParspanStall *stall; /* for the line of one, whose time is the row's `wait_ns` */
} ParspanRow;

/* Consecutive strands of the critical path that belong to one site. */
typedef struct {
  const ParspanRow *row;
  uint64_t start_ns; /* from the start of the path */
  uint64_t critical_ns;
} ParspanPathStretch;

/* A site's time on one contended line, or table of them. */
typedef struct {
  uint32_t site;
  const ParspanStall *stall;
  double ns;
} ParspanSiteStall;

/* What forecast.c works out only once, when it is first asked. */
typedef struct {
  ParspanLayout *layout; /* of the recorded outcome, for all that are made from it */
  GArray *breadth;
  GArray *times_ns; /* by cores */
  uint64_t burdened_span_ns;
} ParspanForecastCache;

typedef struct ParspanJobOutcome ParspanJobOutcome;

typedef struct ParspanOutcome {
  const struct ParspanOutcome *base; /* the recorded one, if this has other costs */
  const ParspanRun *run;
  const ParspanMachine *machine; /* that its forecasts are for */
  ParspanTrial *trial;
  ParspanJobOutcome *job; /* if its ceiling and its forecasts are those of a whole job */
  ParspanTotals totals;

  uint64_t work_ns;
  uint64_t span_ns;
  uint64_t serial_ns;
  uint64_t capped_ns;       /* of the span, what is there only as this run divided its work */
  uint64_t pooled_ns;       /* and what is there only as it started so few threads of its own */
  uint64_t runtime_work_ns; /* of the work, what samples find in the runtime or the recorder */
  uint64_t cold_work_ns;    /* and what threads that crowd the CPUs lose to cold caches */
  uint64_t surplus_ns;      /* and what only a team does, since all its threads repeat it */
  uint64_t one_core_ns;     /* what a run with one thread would take */
  uint64_t blocked_ns;      /* on the critical path */
  uint64_t blocked_span_ns; /* the span when blocked time counts */
  uint64_t core_blocked_ns; /* in all but the program's own threads, where it is not work */
  uint64_t locked_ns;       /* in which parallel code takes turns */
  uint64_t locked_span_ns;  /* the least time that the locks allow */
  /* The same by the time under oneTBB's mutexes, whose number is an estimate; or 0. */
  uint64_t likely_locked_ns;
  uint64_t feared_locked_ns;

  ParspanRow *all_rows;    /* by site */
  GPtrArray *rows;         /* ParspanRow with instances, by critical time and then work */
  GPtrArray *locks;        /* ParspanRow, by held time */
  GPtrArray *hidden_locks; /* owns those that only samples show */
  GPtrArray *stalls;       /* ParspanRow, which it owns */
  GArray *site_stalls;     /* ParspanSiteStall */
  const ParspanRow *top_lock;
  const ParspanRow *pool; /* where the busiest threads of `pooled_ns` start, or NULL */
  GArray *path;           /* ParspanPathStretch: the longest, longest first */
  ParspanForecastCache *cache;
} ParspanOutcome;

/* The run as it was recorded, for the default machine. It must outlive the outcome. */
ParspanOutcome *parspan_outcome_new(const ParspanRun *run);
/* Takes ownership of `scenario`. `base` is a recorded outcome, and must outlive the new one. */
ParspanOutcome *parspan_outcome_under(const ParspanOutcome *base, ParspanScenario *scenario);
/* Likewise, for a list of ParspanChange. */
ParspanOutcome *parspan_outcome_change(const ParspanOutcome *base, const GArray *changes);
void parspan_outcome_free(ParspanOutcome *outcome);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanOutcome, parspan_outcome_free)

/* The time on any number of cores is at least this, given the span, blocking and locks. */
static inline uint64_t parspan_outcome_least_ns(const ParspanOutcome *outcome) {
  return MAX(outcome->blocked_span_ns, outcome->locked_span_ns);
}

/* The greatest speed-up of a program that takes this long on one core, and at least that long. */
static inline double parspan_speedup_bound(double one_core_ns, double least_ns) {
  return MAX(one_core_ns / MAX(least_ns, 1), 1);
}

/* The most that any number of cores can gain. */
double parspan_outcome_ceiling(const ParspanOutcome *outcome);
/* Its own time on these cores, or its job's if it has one. 0 cores are unlimited. */
uint64_t parspan_outcome_with_job_ns(const ParspanOutcome *outcome, uint64_t own_ns,
                                     uint32_t cores);
/* Of its graph, or of all its job's. A change takes passes over them. */
uint64_t parspan_outcome_count_strands(const ParspanOutcome *outcome);
/* The most that the locks allow, with the serial code around them. */
double parspan_outcome_lock_bound(const ParspanOutcome *outcome);
/* How many of the recorded run's threads could make progress at once. */
uint32_t parspan_outcome_cores(const ParspanOutcome *outcome);

/* rows.c: fills in the rows and the path. */
void parspan_outcome_add_rows(ParspanOutcome *outcome);
/* The row of this kind that has the same line, as the loop and the region of one pragma do; or
 * NULL. */
const ParspanRow *parspan_outcome_find_twin(const ParspanOutcome *outcome, const ParspanRow *row,
                                            ParspanSiteKind kind);
/* Whether it sleeps or waits for I/O for long enough to hide a wait for another thread. */
bool parspan_row_blocks(const ParspanRow *row);
/* Whether a strand of this length took far longer than its like, as an interrupt makes it. */
bool parspan_row_looks_interrupted(const ParspanRow *row, uint64_t span_ns);
/* locks.c */
void parspan_outcome_add_locks(ParspanOutcome *outcome);
/* pools.c */
void parspan_outcome_add_pool(ParspanOutcome *outcome);
/* Whether the run had far more threads than CPUs, and they had to take turns. */
bool parspan_outcome_lacked_cpus(const ParspanOutcome *outcome);
/* Whether threads handed over with nobody waiting, which leaves no edge. */
bool parspan_outcome_misses_hand_overs(const ParspanOutcome *outcome);
/* stalls.c */
void parspan_outcome_add_stalls(ParspanOutcome *outcome);
/* A site that stands for a sampled line. */
ParspanSite parspan_site_at(const ParspanSpot *spot, ParspanSiteKind kind);

static inline uint32_t parspan_outcome_site_of(const ParspanOutcome *outcome,
                                               const ParspanRow *row) {
  return (uint32_t)(row - outcome->all_rows);
}

/* Only samples show it, so it has no site in the graph. */
static inline bool parspan_row_is_sampled(const ParspanRow *row) {
  return row->hidden || row->stall;
}
