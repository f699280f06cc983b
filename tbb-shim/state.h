/* What the oneTBB adapter knows, shared by its wrappers.
 *
 * A task that waits may go on in another thread, once anything in the process has used
 * tbb::task::suspend(). So a waiting task leaves its thread in the events, and code that runs after
 * a call into the library must reach thread-local state through a function that is not inlined. */
#pragma once

#include "types.h"
#include "wrap/runtime.h"

#define PARSPAN_AFTER_LIBRARY __attribute__((noinline))

/* Defines the wrapper `name` for an entry point, whose real one is PARSPAN_TBB_REAL(name, ...). */
#define PARSPAN_TBB_WRAPPER(symbol, Result, name, parameters)                                      \
  PARSPAN_EXPORT Result name parameters __asm__(symbol);                                           \
  Result name parameters
#define PARSPAN_TBB_REAL(symbol, name, runtime)                                                    \
  ((__typeof__(name) *)PARSPAN_REAL_NAMED(symbol, runtime))

/* How a class of task leads to the counter that joins it. */
typedef enum {
  PARSPAN_ROUTE_UNKNOWN, /* not yet looked at */
  PARSPAN_ROUTE_NONE,    /* it has none that we can find */
  PARSPAN_ROUTE_WAIT,    /* a member points to the counter, or to `offset` bytes before it */
  PARSPAN_ROUTE_VERTEX,
  PARSPAN_ROUTE_FEEDER,
  PARSPAN_ROUTE_INVOKER,
} ParspanRouteKind;

typedef struct {
  uint8_t kind;
  uint8_t offset;
  uint16_t member;
} __attribute__((aligned(4))) ParspanRoute;

#define PARSPAN_MOST_DIMENSIONS 3

/* The range that a class of task starts with. All zero if it has none that we can read. */
typedef struct {
  uint8_t kind; /* a ParspanRangeKind, for when its partitioner follows the number of threads */
  uint8_t dimensions;
  uint8_t bytes[PARSPAN_MOST_DIMENSIONS]; /* of an index or pointer */
  uint8_t step; /* from one element to the next: a power of two, or 0 if not known */
} ParspanRangeLayout;

/* Why a class's tasks cannot begin by the shortest way. */
typedef enum {
  PARSPAN_CARE_NONE,
  PARSPAN_CARE_SCAN,
  PARSPAN_CARE_NODE,  /* a flow graph's; set before the first is hooked for a node that we know */
  PARSPAN_CARE_RANGE, /* set before the first of them runs, once their range has been checked */
} ParspanCare;

/* What a flow graph's task does. */
typedef enum {
  PARSPAN_DUTY_NONE,
  PARSPAN_DUTY_BODY,    /* calls its node's body */
  PARSPAN_DUTY_FORWARD, /* hands on what its node holds, or fetches for it */
  PARSPAN_DUTY_SELECT,  /* runs the ready task that has the highest priority */
  PARSPAN_DUTY_OTHER,
} ParspanDuty;

/* A class of task. A submitted task gets `methods` as its virtual table until it runs. */
typedef struct {
  TbbTableHead head;
  TbbTaskMethods methods;
  const TbbTaskMethods *real; /* NULL while the slot is free; written last */
  ParspanRoute route;
  ParspanRangeLayout range;
  uint8_t care;   /* a ParspanCare */
  bool body_asks; /* whether it was cancelled, so that asking does not show where a call ends */
  bool is_scan;
  uint8_t duty;        /* a ParspanDuty */
  bool may_be_ordered; /* by set_task_order(), if its first member is set */
  bool is_graph;       /* so the tasks that it returns are its graph's too */
} ParspanTaskClass;

/* A join of a reduction. Freed by the task that frees its node. */
typedef struct ParspanSplit {
  struct ParspanSplit *above;
  const TbbTreeNode *node;
  uint64_t key;
} ParspanSplit;

/* A running task's way through its range. Sizes are as END_RANGE has them. */
typedef struct {
  uint16_t calls; /* of the body, that have ended */
  uint16_t unlogged;
  bool has_given;       /* a part away, since the partitioner last asked */
  uint64_t since_ticks; /* when the calls that are not logged began */
  uint64_t whole;       /* the range in the task */
  uint64_t kept;        /* what it has not given away of that; 0 if it is not known */
} ParspanRangeRun;

/* A running task, on its own stack. */
typedef struct {
  TbbTask *task; /* which frees itself before it returns */
  const ParspanTaskClass *class;
  const TbbContext *context;
  ParspanSplit *split; /* in a reduction: the next join above it */
  const TbbTreeNode *split_node;
  uint64_t split_key;
  bool has_joined; /* it has the other half of `split`, and may be combining the two */
  bool is_in_range;
  bool has_step;
  struct ParspanStep *step; /* in a flow graph: the innermost; not set without `has_step` */
  ParspanRangeRun range;    /* not set otherwise */
} ParspanTbbFrame;

typedef struct {
  const void *object;
  size_t size;
  const void *pool;
} ParspanAllocation;

typedef struct {
  ParspanTbbFrame *frame;      /* NULL outside tasks */
  ParspanAllocation outside;   /* the latest made without execution data, until it is submitted */
  ParspanAllocation inside[2]; /* the latest two made by a running algorithm, newest first */
  uint32_t divided_among;      /* what the partitioner of `outside` was told, if it asked */
  uint8_t last_life;           /* that it gave a group */
  uint64_t last_key;
  const ParspanThread *announced;
  const ParspanThread *settled; /* the same, once it has submitted to the global scope's runtime */
  bool has_submitted;           /* so the library has set itself up */
  const uint8_t *scheduling;    /* the end of the last event that led straight to the scheduler */
} ParspanTbbThread;

extern PARSPAN_THREAD_LOCAL ParspanTbbThread parspan_tbb;

/* library.c */
extern ParspanAbi parspan_tbb_abi __attribute__((visibility("hidden")));
extern ParspanModule parspan_tbb_shim; /* once a thread has been announced */

typedef struct {
  uint32_t threads; /* 0: as the machine has it */
  int cpus;
  bool split_reductions;
} ParspanTbbSettings;

const ParspanTbbSettings *parspan_tbb_settings(void);
ParspanThread *parspan_tbb_announce(ParspanRuntime *runtime);
ParspanThread *parspan_tbb_attach_worker(void);
/* A key for SIGNAL that no task's ID and no address equals. */
uint64_t parspan_tbb_new_key(const ParspanThread *thread);

/* NULL until it has been looked for, and where only plug-ins have one. */
static inline ParspanRuntime *parspan_tbb_global_runtime(void) {
  return __atomic_load_n(&parspan_tbb_abi.global, __ATOMIC_ACQUIRE);
}

static inline ParspanRuntime *parspan_tbb_runtime(const void *inside) {
  return parspan_runtime_for(&parspan_tbb_abi, inside);
}

static inline bool parspan_tbb_is_announced(const ParspanThread *thread,
                                            const ParspanRuntime *runtime) {
  return thread && thread == parspan_tbb.announced && runtime->observed;
}

/* The recorder's state for this thread, or NULL if the shim is to stand aside. */
static inline ParspanThread *parspan_tbb_recorder(ParspanRuntime *runtime) {
  ParspanThread *thread = parspan_thread;
  return parspan_tbb_is_announced(thread, runtime) ? thread : parspan_tbb_announce(runtime);
}

/* The same for a thread that is about to run a task, which may be one of the library's own. */
static inline ParspanThread *parspan_tbb_worker(void) {
  return parspan_thread ? parspan_thread : parspan_tbb_attach_worker();
}

/* Whether the scheduler has only had to pick what this thread is about to run. */
static inline bool parspan_tbb_is_prompt(const ParspanThread *thread) {
  return thread->cursor == parspan_tbb.scheduling && parspan_is_alone();
}

/* A group's name in the events: its address, eight bits for its life, and a last one that is set
 * once more than `own_waits` have begun on it. */
static inline uint64_t parspan_group_token_of(const TbbWait *wait, uint64_t life, uint16_t waits,
                                              uint16_t own_waits) {
  return ((uint64_t)(uintptr_t)wait << 6) + 2 * life + (waits > own_waits);
}

static inline uint64_t parspan_group_token(const TbbWait *wait, uint16_t own_waits) {
  return wait ? parspan_group_token_of(wait, __atomic_load_n(&wait->our_life, __ATOMIC_RELAXED),
                                       __atomic_load_n(&wait->our_waits, __ATOMIC_RELAXED),
                                       own_waits)
              : 0;
}

static inline uint64_t parspan_group_token_alone(const TbbWait *wait, uint16_t own_waits) {
  return parspan_group_token_of(wait, wait->our_life, wait->our_waits, own_waits);
}

/* A plug-in may have been unloaded, and another's table may lie where its own did. */
static inline bool parspan_class_is_for(const ParspanTaskClass *class,
                                        const TbbTaskMethods *methods) {
  return __atomic_load_n(&class->real, __ATOMIC_ACQUIRE) == methods &&
         class->methods.destructors[1] == methods->destructors[1];
}

/* classes.c. NULL if there are too many. */
ParspanTaskClass *parspan_class_of(const TbbTask *task);
bool parspan_task_is_hooked(const TbbTask *task);
/* Whether the C++ name of the class of `object` holds `word`. False without RTTI. */
bool parspan_object_is_named(const void *object, const char *word);

static inline bool parspan_route_is_direct(ParspanRoute route) {
  return route.kind == PARSPAN_ROUTE_WAIT || route.kind == PARSPAN_ROUTE_VERTEX;
}

/* The counter at the end of a direct route. */
static inline const TbbWait *parspan_route_follow(const ParspanRoute *route, const TbbTask *task) {
  const void *target = task->members[route->member];
  return PARSPAN_UNLIKELY(route->kind == PARSPAN_ROUTE_VERTEX)
             ? &((const TbbThreadVertex *)target)->parent->wait
             : (const TbbWait *)((const char *)target + route->offset);
}

/* groups.c: the counter that joins a task, or NULL if the task does not show it. */
const TbbWait *parspan_task_find_wait(ParspanTaskClass *class, const TbbTask *task,
                                      const TbbContext *context, bool is_graph_task);
bool parspan_task_is_function(ParspanTaskClass *class, const TbbTask *task,
                              const TbbContext *context, const TbbWait *wait);

/* flow/graphs.c: logs the spawn of a flow graph's task, and returns false if its node is not one
 * that we know. */
bool parspan_flow_submit(ParspanThread *thread, TbbTask *task, ParspanTaskClass *class,
                         const void *caller);
/* flow/steps.c: calls a task that has its own virtual table back. */
TbbRun parspan_flow_execute;

/* tasks.c */
TbbRun parspan_task_execute, parspan_task_cancel;

/* waits.c: a task that has left its thread. */
typedef struct {
  uint64_t id; /* 0 if it is not being recorded */
  ParspanTbbFrame *frame;
  const TbbWait *group; /* what it joins when it goes on, or NULL */
} ParspanAway;

ParspanAway parspan_away_leave(ParspanThread *thread, TbbWait *group);
void parspan_away_go_on(uint64_t id, ParspanTbbFrame *frame, const TbbWait *group);

static inline void parspan_away_return(const ParspanAway *away) {
  parspan_away_go_on(away->id, away->frame, away->group);
}

#define PARSPAN_AWAY __attribute__((cleanup(parspan_away_return), unused)) ParspanAway
/* Runs a task at once, as if another thread had stolen it. */
void parspan_run_now(ParspanRuntime *runtime, TbbTask *task, TbbContext *context);

/* ranges.c. The first takes the mangled name of a class. */
ParspanRangeLayout parspan_range_layout_of(const char *name);
/* After the spawn of a loop's first task. `size` is the task's and `threads` is what its
 * partitioner was told, and each is 0 if there is none. */
void parspan_range_announce(ParspanThread *thread, ParspanTaskClass *class, const TbbTask *root,
                            size_t size, uint32_t threads);
void parspan_range_enter(const ParspanThread *thread, ParspanTbbFrame *frame);
/* These three are for a frame whose range is open. The first comes before the spawn of `right`. */
void parspan_range_split(ParspanThread *thread, ParspanTbbFrame *frame, const TbbTask *right);
void parspan_range_end_call(ParspanThread *thread, ParspanTbbFrame *frame, bool is_cancelled);
void parspan_range_leave(ParspanThread *thread, ParspanTbbFrame *frame, uint64_t now);

static inline ParspanCare parspan_class_care(const ParspanTaskClass *class) {
  return __atomic_load_n(&class->care, __ATOMIC_RELAXED);
}

static inline bool parspan_range_is_open(const ParspanTbbFrame *frame) {
  return frame && frame->is_in_range;
}

/* reductions.c. The first returns whether the task is to be run at once. */
bool parspan_split_note(ParspanThread *thread, TbbTask *right);
void parspan_split_leave(ParspanThread *thread, const ParspanTbbFrame *frame);
void parspan_watch_cancellation(void);

/* The task that ends first keeps copies, since the other may free the split at any moment. */
static inline void parspan_split_enter(ParspanTbbFrame *frame, ParspanSplit *split) {
  frame->split = split;
  frame->split_node = split ? split->node : NULL;
  frame->split_key = split ? split->key : 0;
  frame->has_joined = false;
}

static inline void parspan_frame_set_for(ParspanThread *thread, ParspanTbbFrame *frame) {
  parspan_tbb.frame = frame;
  if (thread)
    __atomic_store_n(&thread->is_in_task, frame != NULL, __ATOMIC_RELEASE);
}

static inline void parspan_frame_set(ParspanTbbFrame *frame) {
  parspan_frame_set_for(parspan_thread, frame);
}
