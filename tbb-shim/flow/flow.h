/* Flow graphs. All of a graph but its tasks is inline code, so the objects that messages pass
 * through get virtual tables of ours: each node's receiver, its sender and its ports.
 *
 * A compiler that knows an object's class calls it directly, as in `node.try_put()` on a local
 * variable. So any call may go unseen. The nodes' own counters are read to stay in step, and what
 * follows a message that was not seen is marked.
 *
 * No lock of ours is held while the program's or the library's code runs. */
#pragma once

#include "../submit.h"

#define PARSPAN_MOST_PORTS 16
#define PARSPAN_HOOKED_METHODS 16
#define PARSPAN_ENQUEUED ((TbbTask *)-1) /* a put that was accepted, and made no task */

/* A graph, from its counter on. */
typedef struct {
  TbbWait wait;
  const TbbContext *context;
  bool flags[4];
  struct TbbNode *first, *last;
  bool is_locked; /* its list of nodes */
} TbbGraph;

typedef struct TbbNode {
  const void *const *methods;
  const void *graph;
  struct TbbNode *next, *previous;
} TbbNode;

/* Items are numbered as they come. A sequencer's have their own numbers. */
typedef struct {
  const void *array;
  size_t size, head, tail;
} TbbItems;

/* The receiver of a function or multifunction node. */
typedef struct {
  const void *methods;
  const void *graph;
  size_t limit; /* 0: none */
  size_t running;
  unsigned priority;
  bool never_throws;
  const TbbItems *queue; /* NULL if it rejects what it has no room for */
} TbbFunction;

/* The receiver of a continue node, or of a limiter's decrements. */
typedef struct {
  const void *methods;
  bool is_locked;
  int predecessors;
  int arrived;
} TbbCounter;

typedef enum {
  PARSPAN_NODE_UNKNOWN,
  PARSPAN_NODE_PLAIN, /* it hands each message on at once: broadcast, split, indexer, composite */
  PARSPAN_NODE_VALUE, /* overwrite and write-once: so too, but fetching from it is not followed */
  PARSPAN_NODE_INPUT,
  PARSPAN_NODE_FUNCTION,
  PARSPAN_NODE_CONTINUE,
  PARSPAN_NODE_LIMITER,
  PARSPAN_NODE_RESERVING_JOIN,
  /* These hold items. */
  PARSPAN_NODE_BUFFER,
  PARSPAN_NODE_HEAP,
  PARSPAN_NODE_QUEUE,
  PARSPAN_NODE_SEQUENCER,
  PARSPAN_NODE_QUEUEING_JOIN,
  PARSPAN_NODE_MATCHING_JOIN,
} ParspanNodeKind;

typedef enum {
  PARSPAN_HOOK_RECEIVER,
  PARSPAN_HOOK_COUNTER, /* a lightweight continue node's receiver */
  PARSPAN_HOOK_DECREMENTER,
  PARSPAN_HOOK_SENDER,
  PARSPAN_HOOK_MATCHER,
} ParspanHookKind;

/* A virtual table of ours, for one part of one class of node. */
typedef struct {
  TbbTableHead head;
  const void *methods[PARSPAN_HOOKED_METHODS];
  const void *const *real;
  size_t offset; /* of the part in its node */
  uint8_t port;
} ParspanHook;

/* A class of node. Offsets count from its graph_node, and are 0 for what it lacks. */
typedef struct ParspanShape {
  struct ParspanShape *next;
  const void *const *methods;
  const TbbType *type;
  ParspanNodeKind kind;
  bool is_lightweight;
  bool is_multiple; /* its body puts its own messages */
  bool is_async;
  bool key_is_text;
  uint8_t key_bytes; /* of a matching join; 0 if its keys cannot be compared */
  uint8_t n_ports;
  uint8_t n_buffers;
  uint8_t n_hooks;
  size_t receiver; /* a TbbFunction or a TbbCounter */
  size_t body;     /* the pointer to it; for a sequencer, to what numbers the items */
  size_t threshold;
  size_t buffers[PARSPAN_MOST_PORTS]; /* TbbItems */
  ParspanHook hooks[PARSPAN_MOST_PORTS + 1];
} ParspanShape;

typedef struct {
  size_t number;
  uint64_t key; /* 0: free */
} ParspanHeld;

/* The keys of the messages that wait in a node, by their numbers. */
typedef struct {
  ParspanHeld *at;
  size_t size; /* a power of two */
  size_t head, tail;
  size_t vouched;    /* the node's anchor is true of unseen items below this number */
  uint32_t arriving; /* puts that have not returned */
} ParspanRing;

/* One for each address that a node has had. A later node there takes it over. */
typedef struct ParspanNode {
  struct ParspanNode *next;
  char *object;
  uint32_t number;
  uint32_t site;
  const ParspanShape *shape;
  ParspanSpinLock lock; /* for all below */
  bool is_doubtful;     /* its graph has a node that is not followed */
  bool is_bypassed;     /* other nodes put to it unseen */
  bool is_calling;      /* an input node has a task that may be in its body */
  uint64_t anchor;      /* what unseen messages follow; for an input node, its latest call */
  uint64_t order;       /* the last item that left a sequencer */
  size_t counted;       /* of a lightweight node's queue: the items whose puts have returned */
  ParspanRing *rings;
  struct ParspanMatches *matches; /* a matching join's unfinished tuples */
  struct ParspanStep *unnumbered; /* puts to a sequencer */
  ParspanHook *numbering;
} ParspanNode;

typedef enum {
  PARSPAN_STEP_BODY,
  PARSPAN_STEP_FORWARD,
  PARSPAN_STEP_PUT,
  PARSPAN_STEP_GET,
} ParspanStepKind;

/* A call into a node, on the stack of the task that makes it. */
typedef struct ParspanStep {
  struct ParspanStep *outer;
  ParspanTbbFrame *frame;
  ParspanNode *node; /* NULL if the step was never entered */
  ParspanStepKind kind;
  bool is_call; /* a lightweight body may run in it, as a task of its own */
  bool has_sent;
  bool is_calling;   /* it has set its node's flag of that name */
  size_t limit;      /* its node's, while it takes its turn there */
  uint32_t edge;     /* that it has come along, while its lightweight body runs */
  ParspanRing *ring; /* that it is arriving in */
  uint64_t sent;     /* the key of its own message, while that may be withdrawn */
  uint64_t fetched;  /* the key of what it has fetched from other nodes */
  const void *item;
  struct ParspanStep *next_unnumbered;
} ParspanStep;

static inline const TbbFunction *parspan_node_function(const ParspanNode *node) {
  return (const TbbFunction *)(node->object + node->shape->receiver);
}

static inline const TbbCounter *parspan_node_counter(const ParspanNode *node) {
  return (const TbbCounter *)(node->object + node->shape->receiver);
}

static inline const TbbItems *parspan_node_items(const ParspanNode *node, size_t port) {
  return (const TbbItems *)(node->object + node->shape->buffers[port]);
}

/* The library changes a node's counters under locks of its own. */
#define PARSPAN_PEEK(counter) __atomic_load_n(&(counter), __ATOMIC_RELAXED)

/* shapes.c. NULL while the node is being built, or without memory. */
const ParspanShape *parspan_shape_of(const TbbNode *object);

/* hooks.c */
void parspan_hook_fill(ParspanHook *hook, ParspanHookKind kind);
/* Hooks the function that numbers a sequencer's items. */
void parspan_hook_numbering(ParspanNode *node);

/* graphs.c. NULL if there has been no node at this address. */
ParspanNode *parspan_node_find(const void *object);
/* NULL unless the task's node is hooked. */
ParspanNode *parspan_node_of_task(const TbbTask *task, const ParspanTaskClass *class);
/* For what a call into a node returned: nothing, PARSPAN_ENQUEUED, or a task. */
void parspan_flow_claim(TbbTask *task);

/* steps.c */
ParspanStep *parspan_step_current(void);
void parspan_step_enter(ParspanStep *step, ParspanNode *node, ParspanStepKind kind);
void parspan_step_leave(ParspanStep *step);
#define PARSPAN_STEP __attribute__((cleanup(parspan_step_leave))) ParspanStep
/* Makes the rest of the step a task of its node, which follows the gathered message. */
void parspan_step_call(ParspanThread *thread, ParspanStep *step);
/* The number of the item that each of the node's buffers gives next. */
void parspan_node_peek(const ParspanNode *node, bool is_reserving, size_t *numbers);
void parspan_gather_items(ParspanThread *thread, ParspanNode *node, const size_t *numbers);
/* Gathers what `from` is handing to `to`. Either may be NULL. */
void parspan_gather_sent(ParspanThread *thread, ParspanStep *from, const ParspanNode *to);
/* Gathers what a new task of the node follows. */
void parspan_gather_cause(ParspanThread *thread, ParspanNode *node, ParspanDuty duty);
/* Takes back the step's message, which did not have to wait after all. */
void parspan_step_withdraw(ParspanThread *thread, ParspanStep *step);

/* messages.c. A message is a key that the builder knows. The caller holds the node's lock. */
static inline void parspan_gather_here(ParspanThread *thread) {
  parspan_emit2(thread, PARSPAN_EVENT_FOLLOW, 0, 0);
}

static inline void parspan_gather_doubt(ParspanThread *thread, ParspanMark mark) {
  parspan_emit2(thread, PARSPAN_EVENT_DOUBT, mark, 0);
}

/* These three do nothing with a key of 0. The first leaves the message for others too. */
void parspan_message_share(ParspanThread *thread, uint64_t *key);
void parspan_message_take(ParspanThread *thread, uint64_t key);
/* Nothing may have been gathered. */
void parspan_message_drop(ParspanThread *thread, uint64_t key);
/* Makes a message of what was gathered. */
uint64_t parspan_message_pass(ParspanThread *thread);

/* NULL if it has no message of that number. */
uint64_t *parspan_ring_find(const ParspanRing *ring, size_t number);
/* Messages from `head` on are still needed. Nothing may have been gathered. */
void parspan_ring_put(ParspanThread *thread, ParspanRing *ring, size_t number, uint64_t key,
                      size_t head);
/* These two are for a ring that is a plain queue. The second gives 0 if it is empty. */
void parspan_ring_push(ParspanThread *thread, ParspanRing *ring, uint64_t key);
uint64_t parspan_ring_pop(ParspanRing *ring);
/* Takes `key` out, or else the newest. */
uint64_t parspan_ring_withdraw(ParspanRing *ring, uint64_t key);
void parspan_ring_clear(ParspanThread *thread, ParspanRing *ring);

/* Adds what was gathered to the tuple with that hash. Returns the tuple's message once it is whole.
 */
uint64_t parspan_match_add(ParspanThread *thread, ParspanNode *node, uint64_t hash);
void parspan_matches_clear(ParspanThread *thread, ParspanNode *node);
