/* Fibonacci's tree of empty oneTBB tasks, through the calls that a task_group would make. */
#include "workloads.h"

#include "tbb-shim/layout.h"

#include <dlfcn.h>

#define DEPTH 12
#define TBB_INITIALIZE TBB_R1("10initializeERNS0_2d118task_group_contextE")

typedef struct {
  _Alignas(64) const TbbTaskMethods *methods;
  uint64_t librarys_own[7];
  intptr_t depth;
  TbbWait *wait;
  void *pool;
} Task;

static struct {
  void (*initialize)(void *context);
  Task *(*allocate)(void **pool, size_t size);
  void (*free)(void *pool, void *task, size_t size, const TbbExecution *execution);
  void (*spawn)(Task *task, void *context);
  void (*wait)(TbbWait *wait, void *context);
  bool (*is_cancelled)(void *context);
} tbb;

static _Alignas(128) char context[128];
static uint64_t events;

static TbbRun execute;
static const struct {
  TbbTableHead head;
  TbbTaskMethods methods;
} table = {.methods = {.execute = execute, .cancel = execute}};

/* In a process with one thread, the clock is read at the spawn, the wait and the task's end. */
static void run_child(intptr_t depth) {
  TbbWait wait = {.version = 1, .count = 1};
  void *pool = NULL;
  Task *task = tbb.allocate(&pool, sizeof *task);
  *task = (Task){.methods = &table.methods, .depth = depth, .wait = &wait, .pool = pool};
  tbb.spawn(task, context);
  tbb.wait(&wait, context);
  tbb.is_cancelled(context);
  events += 3;
}

static TbbTask *execute(TbbTask *base, TbbExecution *execution) {
  Task *task = (Task *)base;
  for (int less = 1; less <= 2 && task->depth >= 2; less++)
    run_child(task->depth - less);
  __atomic_sub_fetch(&task->wait->count, 1, __ATOMIC_RELEASE);
  tbb.free(task->pool, task, sizeof *task, execution);
  return NULL;
}

static uint64_t time_tasks(void) {
  events = 0;
  uint64_t start_ns = parspan_stopwatch_start();
  run_child(DEPTH);
  return parspan_stopwatch_ps_each(start_ns, events);
}

static bool bind_tasks(void *scope) {
  tbb.initialize = dlsym(scope, TBB_INITIALIZE);
  tbb.allocate = dlsym(scope, TBB_ALLOCATE);
  tbb.free = dlsym(scope, TBB_FREE_IN_TASK);
  tbb.spawn = dlsym(scope, TBB_SPAWN);
  tbb.wait = dlsym(scope, TBB_WAIT);
  tbb.is_cancelled = dlsym(scope, TBB_IS_CANCELLED);
  if (!(tbb.initialize && tbb.allocate && tbb.free && tbb.spawn && tbb.wait && tbb.is_cancelled))
    return false;
  tbb.initialize(context);
  return true;
}

const ParspanWorkload parspan_workload_tbb = {bind_tasks, time_tasks};
