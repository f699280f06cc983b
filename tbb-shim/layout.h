/* oneTBB's objects as its headers lay them out, and its entry points under their mangled names. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The range of TBB_runtime_interface_version() that these layouts hold for: libtbb.so.12. */
#define TBB_FIRST_INTERFACE 12010
#define TBB_LAST_INTERFACE 12999

typedef struct TbbContext TbbContext;
typedef struct TbbTask TbbTask;

typedef struct {
  TbbContext *context;
  uint16_t original_slot;
  uint16_t affinity_slot;
} TbbExecution;

typedef TbbTask *TbbRun(TbbTask *task, TbbExecution *execution);

/* A std::type_info. */
typedef struct {
  const void *methods;
  const char *name;
} TbbType;

/* What stands before a virtual table's functions. */
typedef struct {
  ptrdiff_t offset_to_top;
  const TbbType *type; /* NULL without RTTI */
} TbbTableHead;

static inline const TbbTableHead *tbb_table_head(const void *methods) {
  return (const TbbTableHead *)methods - 1;
}

typedef struct {
  void *destructors[2];
  TbbRun *execute;
  TbbRun *cancel;
} TbbTaskMethods;

/* The library uses only the first and third of the six words that it reserves. */
struct TbbTask {
  const TbbTaskMethods *methods;
  uint64_t traits;
  uint64_t reserved[4];
  void *our_split;
  uint64_t our_word;
  const void *members[]; /* of the derived class */
};

/* The counter that a wait watches. Its address names the group of tasks that it joins. */
typedef struct {
  uint32_t version;   /* 1, in the lower half of a word that nothing reads */
  uint16_t our_waits; /* how many have begun, up to two */
  uint16_t our_life;  /* tells it from earlier ones at its address; 0 until it has a task */
  uint64_t count;
} TbbWait;

/* From 2022, a task counts down a vertex of its spawning thread, which stands for the real one. */
typedef struct {
  const void *methods;
  TbbWait wait;
} TbbWaitVertex;

typedef struct {
  const void *methods;
  const TbbWaitVertex *parent;
} TbbThreadVertex;

typedef struct {
  const void *methods;
  const void *body;
  const TbbWait *wait;
  const TbbContext *context;
} TbbFeeder;

/* Where a loop's range was split. A reduction's is longer, with a body for the right half. */
typedef struct {
  const void *parent;
  int count;
  const void *pool;
  bool child_stolen;
} TbbTreeNode;

/* How parallel_sort's range begins. */
typedef struct {
  const void *compare;
  size_t size;
} TbbSortRange;

typedef struct TbbDelegate {
  const struct TbbDelegateMethods {
    bool (*call)(const struct TbbDelegate *delegate);
    void *destructors[2];
  } * methods;
} TbbDelegate;

enum {
  TBB_FILTER_SERIAL = 1,
  TBB_FILTER_OUT_OF_ORDER = 2,
  TBB_FILTER_MAY_EMIT_NULL = 4,
};

typedef struct TbbFilter TbbFilter;

typedef struct {
  void *(*call)(TbbFilter *filter, void *item);
  void *destructors[2];
  void (*discard)(TbbFilter *filter, void *item);
} TbbFilterMethods;

struct TbbFilter {
  const TbbFilterMethods *methods;
  intptr_t next; /* -1 until it is in a pipeline */
  void *buffer;
  unsigned mode;
};

typedef struct TbbFilterNode {
  const struct TbbFilterNodeMethods {
    TbbFilter *(*create)(const struct TbbFilterNode *node);
  } * methods;
  intptr_t references;
  const struct TbbFilterNode *left, *right; /* both NULL in a leaf */
} TbbFilterNode;

#define TBB_R1(rest) "_ZN3tbb6detail2r1" rest
#define TBB_TASK_AND_CONTEXT "ERNS0_2d14taskERNS2_18task_group_contextE"

#define TBB_SPAWN TBB_R1("5spawn" TBB_TASK_AND_CONTEXT)
#define TBB_SPAWN_TO_SLOT TBB_R1("5spawn" TBB_TASK_AND_CONTEXT "t")
#define TBB_SUBMIT TBB_R1("6submit" TBB_TASK_AND_CONTEXT "PNS1_5arenaEm")
#define TBB_ENQUEUE TBB_R1("7enqueueERNS0_2d14taskEPNS2_15task_arena_baseE")
#define TBB_ENQUEUE_IN_CONTEXT TBB_R1("7enqueue" TBB_TASK_AND_CONTEXT "PNS2_15task_arena_baseE")
#define TBB_EXECUTE_AND_WAIT                                                                       \
  TBB_R1("16execute_and_wait" TBB_TASK_AND_CONTEXT "RNS2_12wait_contextES6_")
#define TBB_WAIT TBB_R1("4waitERNS0_2d112wait_contextERNS2_18task_group_contextE")
#define TBB_EXECUTE_IN_ARENA TBB_R1("7executeERNS0_2d115task_arena_baseERNS2_13delegate_baseE")
#define TBB_SUSPEND TBB_R1("7suspendEPFvPvPNS1_18suspend_point_typeEES2_")
#define TBB_RESUME TBB_R1("6resumeEPNS1_18suspend_point_typeE")
#define TBB_WAIT_FOR_QUEUE                                                                         \
  TBB_R1("26wait_bounded_queue_monitorEPNS1_18concurrent_monitorEmlRNS0_2d113delegate_baseE")
#define TBB_ALLOCATE TBB_R1("8allocateERPNS0_2d117small_object_poolEm")
#define TBB_ALLOCATE_IN_TASK TBB_ALLOCATE "RKNS2_14execution_dataE"
#define TBB_FREE_IN_TASK                                                                           \
  TBB_R1("10deallocateERNS0_2d117small_object_poolEPvmRKNS2_14execution_dataE")
#define TBB_ALLOCATE_MEMORY TBB_R1("15allocate_memoryEm")
#define TBB_FREE_MEMORY TBB_R1("17deallocate_memoryEPv")
#define TBB_THREAD_VERTEX                                                                          \
  TBB_R1("27get_thread_reference_vertexEPNS0_2d126wait_tree_vertex_interfaceE")
#define TBB_IS_CANCELLED TBB_R1("28is_group_execution_cancelledERNS0_2d118task_group_contextE")
#define TBB_CURRENT_CONTEXT TBB_R1("15current_contextEv")
#define TBB_MAX_CONCURRENCY TBB_R1("15max_concurrencyEPKNS0_2d115task_arena_baseE")
#define TBB_PIPELINE                                                                               \
  TBB_R1("17parallel_pipelineERNS0_2d118task_group_contextEmRKNS2_11filter_nodeE")
#define TBB_END_INPUT TBB_R1("16set_end_of_inputERNS0_2d111base_filterE")
#define TBB_ATTACH TBB_R1("6attachERNS0_2d115task_arena_baseE")
#define TBB_ALLOCATE_LINES TBB_R1("22cache_aligned_allocateEm")
