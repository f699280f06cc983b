/* A run's costs under some changes to its program. With none, they are the costs as recorded. */
#pragma once

#include "profile/evaluate.h"
#include "whatif/target.h"

#define PARSPAN_MAX_CHANGES 32U
/* A factor lies between this and its inverse, which keeps every sum of costs in range. */
#define PARSPAN_MAX_FACTOR 1e6
/* Each thread's share of a loop whose iterations are hidden is taken to have this many. */
#define PARSPAN_ASSUMED_CHUNKS 64

typedef enum {
  PARSPAN_CHANGE_PARALLELIZE,
  PARSPAN_CHANGE_SPEEDUP,
  PARSPAN_CHANGE_SCHEDULE,
  PARSPAN_CHANGE_SWAP,
  PARSPAN_CHANGE_COARSEN, /* fewer tasks, chunks and regions */
  PARSPAN_CHANGE_TRAFFIC, /* less of it */
  PARSPAN_CHANGE_UNSHARE, /* no thread waits for its lock, cache line or flag */
  PARSPAN_CHANGE_KEEP,    /* memory, instead of giving it back and faulting it in again */
  PARSPAN_CHANGE_BALANCE, /* every rank of a job has as much of it */
  PARSPAN_N_CHANGE_KINDS
} ParspanChangeKind;

typedef struct {
  ParspanChangeKind kind;
  ParspanTarget *target;
  double factor;
  double width; /* of a swap: how many times as parallel it becomes, while `factor` times as fast */
  const char *profile; /* of a swap */
} ParspanChange;

/* A list of ParspanChange that owns their targets. */
GArray *parspan_changes_new(void);
/* The option that asks for it, without its dashes. */
const char *parspan_change_kind_name(ParspanChangeKind kind);

static inline bool parspan_change_has_value(ParspanChangeKind kind) {
  return kind < PARSPAN_CHANGE_UNSHARE;
}

/* What a set of changes does to the code that they all cover. */
typedef struct {
  double speedup;
  double width;
  bool is_dynamic;
  double stretch; /* span that is added to it, as a multiple of its own */
  double coarsening;
  double less_traffic;
  bool is_unshared;
  bool keeps_memory;
} ParspanEffect;

/* What the changes of functions and lines do to a mix, as shares of its cost. */
typedef struct {
  double work;
  double serial; /* the work that stays in one piece */
  double spread; /* the span of the rest */
  double held;   /* for its time under locks */
  double dynamic;
  double stretch;    /* span that is added */
  bool is_contended; /* so that its sleep is waiting for a lock that only samples show */
  bool is_unusual;   /* it has `dynamic` or `stretch` */
} ParspanMixEffect;

/* How many times as large a site's figures are with another input. */
typedef struct {
  double work;
  double chain;  /* the most of that work on any one path */
  double starts; /* its instances, with their barriers */
  double pieces; /* the iterations of all of them */
  double held;   /* its time under locks */
  double blocked;
  double bytes;  /* its working set */
  double faults; /* its time in faulting, mapping and unmapping pages */
} ParspanSiteGrowth;

#define PARSPAN_NO_GROWTH ((ParspanSiteGrowth){1, 1, 1, 1, 1, 1, 1, 1})

/* Each mask has a bit for each change. */
typedef struct {
  const ParspanRun *run;
  ParspanChange changes[PARSPAN_MAX_CHANGES]; /* without their targets */
  const char *targets[PARSPAN_MAX_CHANGES];   /* their texts, interned, for other ranks */
  uint32_t n_changes;
  double *inflation;          /* by site, or NULL */
  ParspanSiteGrowth *growths; /* likewise */
  double overhead_ns;         /* for all the tasks, chunks and members that the runtime starts, */
  double task_ns;             /* and for one, when each thread has a core */
  bool *is_lifted;            /* by site: its locks are never held, and its code never sleeps */
  bool *is_cured;             /* by stall */
  bool is_measured;           /* `inflation` has all that the threads cost each other */
  bool has_regions;           /* among its targets */
  uint32_t *context_masks;
  uint32_t *site_masks;
  uint32_t *head_masks; /* NULL unless a site is changed with its descendants */
  uint32_t *stack_masks;
  ParspanMixEffect *mix_effects;
} ParspanScenario;

/* `inflation` multiplies the cost of each site's own strands. It and `changes` may be NULL. */
ParspanScenario *parspan_scenario_new(const ParspanRun *run, const GArray *changes,
                                      const double *inflation);
/* The same program with another input. `growths` has one for each site. */
ParspanScenario *parspan_scenario_new_grown(const ParspanRun *run,
                                            const ParspanSiteGrowth *growths);
void parspan_scenario_free(ParspanScenario *scenario);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanScenario, parspan_scenario_free)

static inline bool parspan_scenario_lifts(const ParspanScenario *scenario, uint32_t site) {
  return scenario->is_lifted[site];
}

/* A flow graph's node that loses its limit still sleeps. */
static inline bool parspan_scenario_wakes(const ParspanScenario *scenario, uint32_t site) {
  return scenario->is_lifted[site] && scenario->run->sites->at[site].kind != PARSPAN_SITE_NODE;
}

static inline ParspanSiteGrowth parspan_scenario_growth(const ParspanScenario *scenario,
                                                        uint32_t site) {
  return scenario->growths ? scenario->growths[site] : PARSPAN_NO_GROWTH;
}

ParspanEffect parspan_scenario_effect(const ParspanScenario *scenario, uint32_t mask);

/* What the changes of functions and lines do to a stack's samples. */
ParspanEffect parspan_scenario_effect_of_stack(const ParspanScenario *scenario, uint32_t stack);
/* For an ingredient of a mix at `site`. */
ParspanEffect parspan_scenario_effect_on(const ParspanScenario *scenario, uint32_t site,
                                         uint32_t stack);
/* The share of its cost that an ingredient of `mix` keeps as work. */
double parspan_scenario_kept(const ParspanScenario *scenario, uint32_t mix,
                             const ParspanIngredient *part);

/* Nobody takes a line from serial code. Under a lock, a line only changes hands with the lock, and
 * the rest of the time at it is work. An atomic operation shows that the lock is not its guard. */
static inline bool parspan_ingredient_is_alone(const ParspanRun *run, uint32_t site,
                                               const ParspanIngredient *part) {
  const ParspanOrigin *origin = &run->origins->by_stack[part->stack];
  return run->sites->at[site].kind == PARSPAN_SITE_SERIAL ||
         ((part->is_locked || origin->guard) && !origin->is_atomic);
}

/* The rest is in price.c. */

typedef struct {
  double work_ns;
  double span_ns;    /* without the lead-in */
  double serial_ns;  /* of the work and of the span; the rest is in equal, independent parts */
  double blocked_ns; /* 0 where the clock counts it as work */
  double blocked_span_ns;
  double lead_in_ns; /* span without work */
  double held;       /* what its time under locks is multiplied by */
  bool is_unbound;   /* it is no longer tied to its thread */
  bool is_assumed;   /* to have PARSPAN_ASSUMED_CHUNKS */
} ParspanCost;

ParspanCost parspan_scenario_cost(const ParspanScenario *scenario, uint32_t strand);

/* The data of parspan_scenario_costs(), zeroed but for the scenario and these options. */
typedef struct {
  const ParspanScenario *scenario;
  bool add_blocking;         /* blocked time counts towards the span */
  uint64_t *mix_work_ns;     /* sums to fill in, or NULL */
  uint64_t *context_work_ns; /* likewise, but for context 0 */
  uint32_t n_summed;         /* strands */
} ParspanSweep;

/* Less than a millisecond of blocking, in all, is not worth another sweep. */
static inline bool parspan_graph_blocks(const ParspanGraph *graph) {
  return graph->totals.blocked_ns >= 1000000;
}

/* A ParspanCostFunc. */
void parspan_scenario_costs(const ParspanGraph *graph, void *data, uint32_t first, uint32_t count,
                            uint64_t *work_ns, uint64_t *span_ns);
