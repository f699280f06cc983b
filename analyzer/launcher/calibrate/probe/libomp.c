/* Fibonacci's tree of empty OpenMP tasks, through the calls that clang would make. */
#include "workloads.h"

#include <dlfcn.h>
#include <stddef.h>

#define DEPTH 13
#define TIED 1

typedef struct {
  int32_t reserved[4];
  const char *source;
} Ident;

typedef struct {
  void *runtimes_own[5];
  int depth;
} Task;

typedef int32_t TaskBody(int32_t thread, Task *task);
typedef void RegionBody(const int32_t *thread, const int32_t *rank, uint64_t *result);

static struct {
  void (*fork)(const Ident *ident, int32_t count, RegionBody *body, ...);
  Task *(*allocate)(const Ident *ident, int32_t thread, int32_t flags, size_t size,
                    size_t shared_size, TaskBody *body);
  int32_t (*submit)(const Ident *ident, int32_t thread, Task *task);
  void (*begin_call)(const Ident *ident, int32_t thread, Task *task);
  void (*end_call)(const Ident *ident, int32_t thread, Task *task);
  int32_t (*wait)(const Ident *ident, int32_t thread);
} omp;

static const Ident here = {{0, 2}, ";probe;probe;1;1;;"};
static bool may_defer;
static uint64_t events;

/* In a team of one, the clock is read at each spawn, each end and each join. */
static int32_t run(int32_t thread, Task *task) { // NOLINT(misc-no-recursion)
  if (task->depth < 2)
    return 0;
  for (int less = 1; less <= 2; less++) {
    Task *child = omp.allocate(&here, thread, TIED, sizeof *child, sizeof(void *), run);
    child->depth = task->depth - less;
    if (may_defer) {
      omp.submit(&here, thread, child);
    } else {
      omp.begin_call(&here, thread, child);
      run(thread, child);
      omp.end_call(&here, thread, child);
    }
  }
  events += 5;
  return omp.wait(&here, thread);
}

static void region(const int32_t *thread, const int32_t *rank, uint64_t *result) {
  events = 0;
  uint64_t start_ns = parspan_stopwatch_start();
  run(*thread, &(Task){.depth = DEPTH});
  *result = parspan_stopwatch_ps_each(start_ns, events);
}

static uint64_t time_tree(bool defers) {
  uint64_t result = 0;
  may_defer = defers;
  omp.fork(&here, 1, region, &result);
  return result;
}

static uint64_t time_tasks(void) {
  return time_tree(true);
}

static uint64_t time_calls(void) {
  return time_tree(false);
}

static bool bind_tasks(void *scope) {
  omp.fork = dlsym(scope, "__kmpc_fork_call");
  omp.allocate = dlsym(scope, "__kmpc_omp_task_alloc");
  omp.submit = dlsym(scope, "__kmpc_omp_task");
  omp.begin_call = dlsym(scope, "__kmpc_omp_task_begin_if0");
  omp.end_call = dlsym(scope, "__kmpc_omp_task_complete_if0");
  omp.wait = dlsym(scope, "__kmpc_omp_taskwait");
  return omp.fork && omp.allocate && omp.submit && omp.begin_call && omp.end_call && omp.wait;
}

const ParspanWorkload parspan_workload_libomp = {bind_tasks, time_tasks};
const ParspanWorkload parspan_workload_libomp_calls = {bind_tasks, time_calls};
