/* Finds the counter that a task counts down, which tells which wait joins it. Contexts cannot:
 * groups may share one. The layout follows the headers that each module was built with, so it is
 * learned for each class, from its first task, by reading only what is known to be readable. */
#include "state.h"

#define HEADER_WORDS (sizeof(TbbTask) / sizeof(void *))
/* parallel_invoke keeps its tasks and their counter within this much of its caller's stack. */
#define NEARBY 65536U

static const void *vertex_methods;

PARSPAN_TBB_WRAPPER(TBB_THREAD_VERTEX, const TbbThreadVertex *, tbb_thread_vertex,
                    (const TbbWaitVertex *parent)) {
  ParspanRuntime *runtime = parspan_tbb_runtime(PARSPAN_CALLER());
  const TbbThreadVertex *vertex =
      PARSPAN_TBB_REAL(TBB_THREAD_VERTEX, tbb_thread_vertex, runtime)(parent);
  if (!__atomic_load_n(&vertex_methods, __ATOMIC_RELAXED) && vertex->parent == parent)
    __atomic_store_n(&vertex_methods, vertex->methods, __ATOMIC_RELAXED);
  return vertex;
}

static bool looks_like_wait(const TbbWait *wait) {
  return wait->version == 1 && __atomic_load_n(&wait->our_life, __ATOMIC_RELAXED) <= UINT8_MAX &&
         __atomic_load_n(&wait->count, __ATOMIC_RELAXED) - 1 < UINT32_MAX;
}

static bool is_wait(const void *address) {
  return parspan_is_readable(address, sizeof(TbbWait)) && looks_like_wait(address);
}

static ParspanRoute route_through(const TbbTask *task, size_t member, const TbbContext *context) {
  const void *target = task->members[member];
  ParspanRoute route = {.kind = PARSPAN_ROUTE_NONE, .member = (uint16_t)member};
  if (member > UINT16_MAX || !parspan_is_readable(target, sizeof(TbbWait)))
    return route;
  const TbbFeeder *feeder = target;
  if (looks_like_wait(target))
    route.kind = PARSPAN_ROUTE_WAIT;
  else if (vertex_methods && ((const TbbThreadVertex *)target)->methods == vertex_methods)
    route.kind = PARSPAN_ROUTE_VERTEX;
  else if (parspan_is_readable(feeder, sizeof *feeder) && feeder->context == context &&
           is_wait(feeder->wait))
    route.kind = PARSPAN_ROUTE_FEEDER;
  return route;
}

/* A graph's task starts with its graph, whose counter follows one or two virtual tables. */
static ParspanRoute learn_graph_route(const TbbTask *task) {
  for (size_t offset = sizeof(void *); offset <= 2 * sizeof(void *); offset += sizeof(void *))
    if (is_wait((const char *)task->members[0] + offset))
      return (ParspanRoute){.kind = PARSPAN_ROUTE_WAIT, .offset = (uint8_t)offset, .member = 0};
  return (ParspanRoute){.kind = PARSPAN_ROUTE_NONE};
}

/* The last member is the pool, after the way to the counter; or a vertex, after the pool.
 * Failing that it is one of parallel_invoke's, which starts with the counter. */
static ParspanRoute learn_new_task_route(const TbbTask *task, const ParspanAllocation *allocation,
                                         const TbbContext *context) {
  size_t last = allocation->size / sizeof(void *) - HEADER_WORDS - 1;
  while (last > 1 && !task->members[last])
    last--;
  ParspanRoute route = {.kind = PARSPAN_ROUTE_NONE};
  if (task->members[last] == allocation->pool)
    route = route_through(task, last - 1, context);
  else if (task->members[last - 1] == allocation->pool)
    route = route_through(task, last, context);
  bool is_invoker = task->members[last] == allocation->pool && task->members[last - 1] == context;
  return route.kind == PARSPAN_ROUTE_NONE && is_invoker ? route_through(task, 0, context) : route;
}

static ParspanRoute learn(const TbbTask *task, const TbbContext *context, bool is_graph_task) {
  if (is_graph_task)
    return learn_graph_route(task);
  /* This comes first, since a functor's own members may look like anything below. */
  if (task == parspan_tbb.outside.object) {
    ParspanRoute route = learn_new_task_route(task, &parspan_tbb.outside, context);
    if (route.kind != PARSPAN_ROUTE_NONE)
      return route;
  }
  /* The task of a task_handle, and of any task_group from 2022, has its context next. */
  for (size_t member = 1; member <= 3; member++) {
    if (task->members[member + 1] == context) {
      ParspanRoute route = route_through(task, member, context);
      if (route.kind != PARSPAN_ROUTE_NONE)
        return route;
    }
  }
  return (ParspanRoute){.kind = PARSPAN_ROUTE_NONE};
}

static bool is_nearby(const void *address) {
  return (uintptr_t)address % sizeof(void *) == 0 &&
         (uintptr_t)address - (uintptr_t)__builtin_frame_address(0) < NEARBY;
}

/* parallel_invoke's own tasks point to an object that points to the counter. */
static const TbbWait *find_invoker_wait(const TbbTask *task) {
  const TbbWait *const *root = is_nearby(task) ? task->members[1] : NULL;
  if (!root || !is_nearby(root) || !parspan_is_readable(root, sizeof *root) || !is_nearby(*root))
    return NULL;
  return is_wait(*root) ? *root : NULL;
}

const TbbWait *parspan_task_find_wait(ParspanTaskClass *class, const TbbTask *task,
                                      const TbbContext *context, bool is_graph_task) {
  ParspanRoute route;
  __atomic_load(&class->route, &route, __ATOMIC_RELAXED);
  if (PARSPAN_UNLIKELY(route.kind == PARSPAN_ROUTE_UNKNOWN)) {
    route = learn(task, context, is_graph_task);
    if (route.kind == PARSPAN_ROUTE_NONE && find_invoker_wait(task))
      route = (ParspanRoute){.kind = PARSPAN_ROUTE_INVOKER, .offset = 0, .member = 1};
    __atomic_store(&class->route, &route, __ATOMIC_RELAXED);
  }
  const void *target = route.kind == PARSPAN_ROUTE_NONE ? NULL : task->members[route.member];
  switch (route.kind) {
  case PARSPAN_ROUTE_FEEDER:
    return ((const TbbFeeder *)target)->wait;
  case PARSPAN_ROUTE_INVOKER:
    return is_nearby(target) ? *(const TbbWait *const *)target : NULL;
  default:
    return parspan_route_is_direct(route) ? parspan_route_follow(&route, task) : NULL;
  }
}

/* run_and_wait()'s task has its counter or vertex second, and parallel_invoke's leads to it. */
bool parspan_task_is_function(ParspanTaskClass *class, const TbbTask *task,
                              const TbbContext *context, const TbbWait *wait) {
  if (parspan_tbb.divided_among && task == parspan_tbb.outside.object)
    return false;
  ParspanRoute route;
  __atomic_load(&class->route, &route, __ATOMIC_RELAXED);
  if (route.kind == PARSPAN_ROUTE_UNKNOWN && is_nearby(task)) {
    route = route_through(task, 1, context);
    if (route.kind != PARSPAN_ROUTE_NONE)
      __atomic_store(&class->route, &route, __ATOMIC_RELAXED);
  }
  bool leads_to_wait =
      !class->is_scan && parspan_task_find_wait(class, task, context, false) == wait;
  __atomic_load(&class->route, &route, __ATOMIC_RELAXED);
  /* parallel_for_each's task leads there too, but from further in. */
  return leads_to_wait && (route.member <= 1 || !is_nearby(task));
}
