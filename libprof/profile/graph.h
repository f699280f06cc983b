/* The program's order as a graph of strands, and whose they are as a tree. All flat arrays. */
#pragma once

#include "profile/idleness.h"
#include "profile/legs/shape.h"
#include "profile/sites.h"
#include "profile/time-bins.h"

/* User code between two runtime events. Strands are in topological order, and strand 0 is an empty
 * one before them all. One that is longer than its cost can hold is stored as several. */
typedef struct {
  uint32_t cost_ns;
  uint32_t previous; /* the sequence or spawn edge into it */
  uint32_t node;     /* its parent in the tree, whose step it is */
} ParspanStrand;

/* A join or dependence edge. Edges are sorted by `to`. */
typedef struct {
  uint32_t from;
  uint32_t to;
} ParspanEdge;

typedef enum {
  PARSPAN_NODE_ASYNC,  /* an instance of its site, parallel to what follows: a task or a thread */
  PARSPAN_NODE_FINISH, /* an instance that its creator waits for */
  PARSPAN_NODE_SHARED, /* an instance that a team divides; its members reach it at different times
                        */
  PARSPAN_NODE_PART,   /* one thread's or task's part of its parent's instance */
} ParspanNodeKind;

/* Node 0 is the program. A parent comes before its children. */
typedef struct {
  uint32_t parent;
  uint32_t site : 28;
  uint32_t kind : 2;
  uint32_t is_outside : 1; /* of the phase that the graph is limited to */
  uint32_t is_summary : 1; /* of a folded graph: it holds pools and links, and is no instance */
} ParspanNode;

/* A node that a fold has kept, though some of its work is now in pools. Sorted by node. */
typedef struct {
  uint32_t node;
  uint64_t folded_ns;
} ParspanRemnant;

/* What few strands have. Notes are sorted by strand. */
typedef struct {
  uint32_t strand;
  double
      parts; /* it stands for independent parts, and is this many times the longest; at least 1 */
  uint64_t blocked_ns; /* time asleep or in I/O */
  uint64_t lead_in_ns; /* span without work: code counted elsewhere that also lies on this path */
  uint32_t lead_in_of; /* the longest strand of that code */
  bool is_pool; /* it has the work of many folded strands and no span; its cost is their mean */
  uint64_t pooled_ns;
  uint64_t lead_in_blocked_ns; /* of a folded chain's link */
} ParspanNote;

static inline uint64_t parspan_strand_work_ns(const ParspanStrand *strand,
                                              const ParspanNote *note) {
  return note && note->is_pool ? note->pooled_ns : strand->cost_ns;
}

/* A node whose own strands are bound to one thread of a team: a member's own code, or its share of
 * a static loop. Its siblings are the other threads'. Bindings are sorted by node. */
typedef struct {
  uint32_t node;
  uint32_t rank;
  uint64_t parts; /* the share's chunks; 0 if they are not known */
  uint32_t shape; /* 1 + its first knot, or 0 if its chunks are equal */
} ParspanBinding;

/* A strand's time under the busiest of the locks that it took. Holds are sorted by strand. */
typedef struct {
  uint32_t strand;
  uint32_t lock; /* numbered from 0 */
  uint32_t site;
  uint64_t held_ns;
  uint32_t first_ns; /* where in the strand it first took the lock, */
  uint32_t last_ns;  /* and last released it */
} ParspanHold;

/* An instance of a flow graph's node that only `limit` tasks may be in at once, by its own limit or
 * a limiter's. Turns are sorted by node. A fold drops them. */
typedef struct {
  uint32_t node;
  uint32_t lock; /* numbered with the locks */
  uint32_t limit;
  uint32_t site; /* that the limit is shown at */
} ParspanTurn;

/* Samples that fell in a strand: one, unless the graph is folded. Hits are sorted by strand. */
typedef struct {
  uint32_t strand;
  uint32_t stack;
  bool is_locked; /* its thread held a lock */
  uint32_t samples;
  uint64_t weight_ns;
} ParspanHit;

/* What a sample in a strand showed of memory. A fold drops them. */
typedef struct {
  uint32_t strand;
  uint64_t time_ns;
  ParspanGlimpse glimpse; /* a window that has ended has its time too */
} ParspanStrandGlimpse;

/* How often one of the part's events happened in a strand; never 0. Counts are sorted by strand,
 * then by event, and no pair comes twice. */
typedef struct {
  uint32_t strand;
  uint32_t event;
  uint64_t count;
} ParspanCount;

/* A stretch of wall time in which a thread ran a strand. Each thread's trace entries are in order
 * of time, and so are each strand's. */
typedef struct {
  uint32_t strand;
  uint32_t stream;
  uint64_t start_ns; /* since the process began */
  uint64_t end_ns;
} ParspanTraceEntry;

typedef enum {
  PARSPAN_PORT_SEND,
  PARSPAN_PORT_ARRIVE,
  PARSPAN_PORT_RECEIVE,
  PARSPAN_PORT_DEPART,
} ParspanPortKind;

/* Where a rank meets others. A send or an arrival follows its strand, and a receive or a departure
 * comes before it. Ports are in the order of their events. A fold drops them. */
typedef struct {
  uint64_t key; /* a message's channel, or a collective's own */
  uint32_t strand;
  uint32_t kind : 2;
  uint32_t number : 30; /* receives that were posted earlier, or arrivals that a departure needs */
} ParspanPort;

static inline bool parspan_port_is_outgoing(const ParspanPort *port) {
  return port->kind == PARSPAN_PORT_SEND || port->kind == PARSPAN_PORT_ARRIVE;
}

/* What a site's own tasks, or a context's, asked of the runtime, of locks and of the processor. */
typedef struct {
  uint64_t tasks;
  uint64_t overhead_ns;
  uint64_t lock_wait_ns;
  uint64_t cycles;
  uint64_t counted_ns; /* the work in which those were counted */
} ParspanTaskUsage;

static inline void parspan_usage_add(ParspanTaskUsage *sum, ParspanTaskUsage more) {
  sum->tasks += more.tasks;
  sum->overhead_ns += more.overhead_ns;
  sum->lock_wait_ns += more.lock_wait_ns;
  sum->cycles += more.cycles;
  sum->counted_ns += more.counted_ns;
}

/* The annotated regions that a strand is in: one, inside an earlier context. Context 0 has none. */
typedef struct {
  uint32_t outer;
  uint32_t region;
  bool is_chosen; /* it has the region that the graph is limited to */
  ParspanTaskUsage usage;
} ParspanContext;

typedef struct {
  uint64_t count;
  uint64_t unended;    /* begins that their task never ended */
  uint64_t stray_ends; /* ends that their task never began */
} ParspanRegionFacts;

/* The part of a site's totals that a folded graph no longer shows. */
typedef struct {
  uint64_t instances;
  uint64_t strands;
  uint64_t span_ns;
} ParspanFolded;

/* What the events said about a site, beyond the strands. */
typedef struct {
  bool estimated;       /* some strands stand for several parts */
  bool as_scheduled;    /* some hold parts that could not be told apart */
  bool unmodelled;      /* it waited for something that the graph has no edge for */
  bool unjoined;        /* no wait was seen to join some of its tasks */
  uint8_t team_choices; /* a bit for each ParspanTeamChoice */
  uint16_t marks;       /* a bit for each ParspanMark */
  uint32_t largest_team;
  double slowest_part_ns; /* over shared instances: the slowest thread's time for a part, */
  double mean_part_ns;    /* and the team's mean */
  uint64_t timed_tasks;   /* for a taskloop, those two are over this many whole tasks */
  uint64_t pieces;        /* that stand for one part each */
  uint64_t barriers;      /* of a region's teams, with the one at each end */
  uint64_t queued;        /* tasks that were handed to the runtime */
  uint64_t iterations;    /* of all a loop's instances */
  uint8_t evenness;       /* ParspanEvenness */
  /* Of a region's own code: what samples account for, what all its threads repeat, and the part of
   * that which one thread alone would not do. */
  uint64_t explained_ns;
  uint64_t repeated_ns;
  uint64_t surplus_ns;
  bool is_uncounted; /* those of some instance are not known */
  uint64_t blocked_ns;
  uint64_t waits; /* times taken, for a lock or an opaque wait */
  uint64_t
      held_ns; /* for a flow graph's nodes: the least time that the busiest one's limit allows */
  uint64_t wait_ns;
  ParspanTaskUsage usage;
  ParspanFolded folded;
  ParspanSiteIdleness idleness;
} ParspanSiteFacts;

typedef struct {
  uint64_t tasks;
  uint64_t pieces; /* of worksharing constructs */
  uint64_t barriers;
  uint64_t arrivals; /* of threads, into teams and past barriers */
  uint64_t overhead_ns;
  uint64_t idle_ns; /* threads with nothing to run, or waiting for others */
  uint64_t lock_wait_ns;
  uint64_t blocked_ns;   /* in all strands */
  uint64_t preempted_ns; /* strands that were ready, but had no CPU */
  uint64_t paused_ns;    /* in the recorder */
  uint64_t uncounted_ns; /* under the cycles clock, work whose cycles were not counted */
  uint64_t outside_ns;   /* work that is not in the phase */
  uint64_t elapsed_ns;   /* of the phase */
  uint64_t run_ns;       /* of all that was recorded */
  uint64_t locked_ns;    /* the most-held lock of each stretch between the main thread's joins */
  uint64_t top_lock_held_ns;
  uint32_t top_lock_site;
  uint32_t threads; /* the most that were alive at once */
  uint32_t largest_team;
  uint32_t final_strand; /* the main thread's last */
  uint64_t unfinished_tasks;
  uint64_t missing_events; /* that others depended on */
  uint64_t unknown_events;
  uint64_t unnamed_regions;
  uint32_t unmatched_site; /* the first MPI call whose order among ranks is not recorded, or 0 */
  ParspanIdleness idleness;
  bool damaged;
  bool is_folded;
} ParspanTotals;

typedef struct {
  PARSPAN_VECTOR(ParspanStrand) strands;
  PARSPAN_VECTOR(ParspanEdge) edges;
  PARSPAN_VECTOR(ParspanNode) nodes;
  PARSPAN_VECTOR(ParspanNote) notes;
  PARSPAN_VECTOR(ParspanBinding) bindings;
  PARSPAN_VECTOR(ParspanKnot) knots;
  PARSPAN_VECTOR(ParspanHold) holds;
  PARSPAN_VECTOR(ParspanTurn) turns;
  PARSPAN_VECTOR(ParspanHit) hits;
  PARSPAN_VECTOR(ParspanStrandGlimpse) glimpses;
  PARSPAN_VECTOR(ParspanCount) counts;
  PARSPAN_VECTOR(ParspanPort) ports;
  PARSPAN_VECTOR(ParspanTraceEntry) trace_entries; /* none unless the run was timed */
  PARSPAN_VECTOR(ParspanRemnant) remnants;
  PARSPAN_VECTOR(ParspanContext) contexts;
  PARSPAN_VECTOR(uint32_t) strand_contexts; /* it ends at the last strand that is in a region */
  uint32_t n_events;
  uint64_t *uncounted_ns; /* by event: the work during which it was not counted */
  uint32_t n_locks;
  uint32_t n_regions;
  ParspanRegionFacts *regions; /* by number */
  bool is_outside;             /* what is being added now lies outside the phase */
  uint32_t n_sites;
  ParspanSiteFacts *facts; /* by site */
  ParspanTotals totals;
  ParspanTimeBins *time_bins; /* NULL, and the idleness is empty, unless the run was watched */
} ParspanGraph;

ParspanGraph *parspan_graph_new(uint32_t n_sites);
/* With room for the part's regions and events. */
ParspanGraph *parspan_graph_new_for(const ParspanPart *part, const ParspanSites *sites);
void parspan_graph_free(ParspanGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanGraph, parspan_graph_free)

static inline uint32_t parspan_graph_add_strand(ParspanGraph *graph, uint32_t previous,
                                                uint32_t node) {
  return PARSPAN_VECTOR_PUSH(graph->strands, 0, previous, node);
}

/* An edge always leads to the newest strand, which keeps both orders. */
static inline void parspan_graph_add_edge(ParspanGraph *graph, uint32_t from) {
  PARSPAN_VECTOR_PUSH(graph->edges, from, graph->strands.count - 1);
}

static inline uint32_t parspan_graph_add_node(ParspanGraph *graph, uint32_t parent, uint32_t site,
                                              ParspanNodeKind kind) {
  return PARSPAN_VECTOR_PUSH(graph->nodes, parent, site, kind, graph->is_outside);
}

static inline uint32_t parspan_graph_site_of(const ParspanGraph *graph, uint32_t strand) {
  return graph->nodes.at[graph->strands.at[strand].node].site;
}

#define PARSPAN_NODES_AHEAD 256

/* For a pass over the strands that reads their nodes. Those come in too loose an order for the
 * processor to foresee, and waiting for them would double the time of the pass. */
static inline void parspan_graph_look_ahead(const ParspanGraph *graph,
                                            const ParspanStrand *strand) {
  __builtin_prefetch(&graph->nodes.at[strand->node] + PARSPAN_NODES_AHEAD);
}

static inline uint32_t parspan_graph_context_of(const ParspanGraph *graph, uint32_t strand) {
  return strand < graph->strand_contexts.count ? graph->strand_contexts.at[strand] : 0;
}

/* For the newest strand. */
static inline void parspan_graph_set_context(ParspanGraph *graph, uint32_t strand,
                                             uint32_t context) {
  while (G_UNLIKELY(context) && graph->strand_contexts.count <= strand)
    PARSPAN_VECTOR_PUSH(graph->strand_contexts,
                        graph->strand_contexts.count == strand ? context : 0);
}

static inline bool parspan_context_has(const ParspanGraph *graph, uint32_t context,
                                       uint32_t region) {
  while (context && graph->contexts.at[context].region != region)
    context = graph->contexts.at[context].outer;
  return context;
}

/* Finds the first element that is at or after `strand`, in a vector that is sorted by strand. */
#define PARSPAN_VECTOR_SEEK(vector, strand)                                                        \
  parspan_vector_seek((vector).at, (vector).count, sizeof *(vector).at, strand)
uint32_t parspan_vector_seek(const void *elements, uint32_t count, size_t element_size,
                             uint32_t strand);
/* Sorts the notes, holds, turns and hits, which the builder adds as their strands run. */
void parspan_graph_sort(ParspanGraph *graph);

uint64_t parspan_graph_count_samples(const ParspanGraph *graph);

/* counts.c: makes one count of all that the builder added for a strand and an event. */
void parspan_graph_merge_counts(ParspanGraph *graph);
/* A new array of [site * n_events + event], over each site's own strands. NULL without events. */
uint64_t *parspan_graph_count_by_site(const ParspanGraph *graph);

/* These give NULL if there is none. */
const ParspanNote *parspan_graph_note_of(const ParspanGraph *graph, uint32_t strand);
const ParspanBinding *parspan_graph_binding_of(const ParspanGraph *graph, uint32_t node);
/* The strand whose code this one stands for: itself, unless it is a lead-in. */
uint32_t parspan_graph_source_of(const ParspanGraph *graph, uint32_t strand);
