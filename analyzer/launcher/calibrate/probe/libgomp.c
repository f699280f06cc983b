/* Fibonacci's tree of empty OpenMP tasks, through the calls that gcc would make. */
#include "workloads.h"

#include <dlfcn.h>
#include <stddef.h>

#define DEPTH 13

typedef void Body(void *data);

static struct {
  void (*fork)(Body *body, void *data, unsigned threads, unsigned flags);
  void (*spawn)(Body *body, void *data, void *copy, long size, long alignment, bool may_defer,
                unsigned flags, void **dependences, int priority, void *event);
  void (*wait)(void);
} omp;

static bool may_defer;
static uint64_t events;

/* In a team of one, the clock is read at each spawn, each end and the start of each wait. */
static void run(void *data) {
  int depth = *(int *)data;
  if (depth < 2)
    return;
  for (int less = 1; less <= 2; less++)
    omp.spawn(run, &(int){depth - less}, NULL, sizeof depth, _Alignof(int), may_defer, 0, NULL, 0,
              NULL);
  events += 5;
  omp.wait();
}

static void region(void *result) {
  events = 0;
  uint64_t start_ns = parspan_stopwatch_start();
  run(&(int){DEPTH});
  *(uint64_t *)result = parspan_stopwatch_ps_each(start_ns, events);
}

static uint64_t time_tree(bool defers) {
  uint64_t result = 0;
  may_defer = defers;
  omp.fork(region, &result, 0, 0);
  return result;
}

static uint64_t time_tasks(void) {
  return time_tree(true);
}

static uint64_t time_calls(void) {
  return time_tree(false);
}

static bool bind_tasks(void *scope) {
  omp.fork = dlsym(scope, "GOMP_parallel");
  omp.spawn = dlsym(scope, "GOMP_task");
  omp.wait = dlsym(scope, "GOMP_taskwait");
  return omp.fork && omp.spawn && omp.wait;
}

const ParspanWorkload parspan_workload_libgomp = {bind_tasks, time_tasks};
const ParspanWorkload parspan_workload_libgomp_calls = {bind_tasks, time_calls};
