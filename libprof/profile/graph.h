/* The program's order as a graph of strands, and whose they are as a tree. All flat arrays. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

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
  uint32_t site : 30;
  uint32_t kind : 2;
} ParspanNode;

/* What few strands have. Notes are sorted by strand. */
typedef struct {
  uint32_t strand;
  uint64_t parts;      /* it stands for this many equal, independent parts; at least 1 */
  uint64_t blocked_ns; /* time asleep or in I/O */
  uint64_t echo_ns;    /* span without work: code counted elsewhere that also lies on this path */
} ParspanNote;

/* What the events said about a site, beyond the strands. */
typedef struct {
  bool estimated;       /* some strands stand for several parts */
  bool as_scheduled;    /* some hold parts that could not be told apart */
  bool unmodelled;      /* it waited for something that the graph has no edge for */
  bool unjoined;        /* no wait was seen to join some of its tasks */
  uint8_t team_choices; /* a bit for each ParspanTeamChoice */
  uint8_t marks;        /* a bit for each ParspanMark */
  uint32_t largest_team;
  double slowest_part_ns; /* over shared instances: the slowest thread's time for a part, */
  double mean_part_ns;    /* and the team's mean */
  uint64_t timed_tasks;   /* for a taskloop, those two are over this many whole tasks */
  uint64_t pieces;        /* that stand for one part each */
  uint64_t blocked_ns;
  uint64_t waits; /* times taken, for a lock or an opaque wait */
  uint64_t held_ns;
  uint64_t wait_ns;
} ParspanSiteFacts;

typedef struct {
  uint64_t tasks;
  uint64_t pieces; /* of worksharing constructs */
  uint64_t barriers;
  uint64_t overhead_ns;
  uint64_t idle_ns; /* threads with nothing to run, or waiting for others */
  uint64_t lock_wait_ns;
  uint64_t blocked_ns;   /* in all strands */
  uint64_t preempted_ns; /* strands that were ready, but had no CPU */
  uint64_t paused_ns;    /* in the recorder's slow steps, with any wait for a CPU there */
  uint64_t uncounted_ns; /* under the cycles clock, work that had to be taken from CPU time */
  uint64_t last_event_ns;
  uint64_t locked_ns; /* the most-held lock of each stretch between the main thread's joins */
  uint64_t top_lock_held_ns;
  uint32_t top_lock_site;
  uint32_t threads;
  uint32_t largest_team;
  uint32_t final_strand; /* the main thread's last */
  uint64_t unfinished_tasks;
  uint64_t missing_events; /* that others depended on */
  uint64_t unknown_events;
  bool damaged;
} ParspanTotals;

#define PARSPAN_VECTOR(Type)                                                                       \
  struct {                                                                                         \
    Type *at;                                                                                      \
    uint32_t count;                                                                                \
    uint32_t capacity;                                                                             \
  }

/* Appends and gives the index. GArray would cost a call and a copy for each of many millions. */
#define PARSPAN_VECTOR_PUSH(vector, ...)                                                           \
  ({                                                                                               \
    if (G_UNLIKELY((vector).count == (vector).capacity))                                           \
      (vector).at = parspan_vector_grow((vector).at, &(vector).capacity, sizeof *(vector).at);     \
    (vector).at[(vector).count] = (__typeof__(*(vector).at)){__VA_ARGS__};                         \
    (vector).count++;                                                                              \
  })

void *parspan_vector_grow(void *elements, uint32_t *capacity, size_t element_size);

typedef struct {
  PARSPAN_VECTOR(ParspanStrand) strands;
  PARSPAN_VECTOR(ParspanEdge) edges;
  PARSPAN_VECTOR(ParspanNode) nodes;
  PARSPAN_VECTOR(ParspanNote) notes;
  uint32_t n_sites;
  ParspanSiteFacts *facts; /* by site */
  ParspanTotals totals;
} ParspanGraph;

ParspanGraph *parspan_graph_new(uint32_t n_sites);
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
  return PARSPAN_VECTOR_PUSH(graph->nodes, parent, site, kind);
}

static inline uint32_t parspan_graph_site_of(const ParspanGraph *graph, uint32_t strand) {
  return graph->nodes.at[graph->strands.at[strand].node].site;
}
