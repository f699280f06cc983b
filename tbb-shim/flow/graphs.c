/* Finding a graph's nodes and their lines, and hooking them. A task is the first sign of a graph.
 */
#include "flow.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define NODE_BITS 16
#define BIRTH_BITS 12
/* After making a graph, a thread notes where it makes this many buffers. */
#define NOTED_BIRTHS 1024U
/* A graph's task has its graph, its priority, a link and its pool. From 2022 a vertex follows. */
#define TASK_PRIORITY 1
#define TASK_NODE 4
#define CALL_METHOD 2

static ParspanNode *nodes[1U << NODE_BITS];

/* A node's constructor calls the library only for its buffer, and that call shows its line. */
static struct Birth {
  const void *array;
  uint32_t site;
} births[1U << BIRTH_BITS];
static bool has_births;

static PARSPAN_THREAD_LOCAL unsigned births_to_note;
/* Tasks with a priority that this thread has hooked, whose selectors it has yet to submit. */
static PARSPAN_THREAD_LOCAL unsigned awaited_selectors;

static size_t hash_of(const void *address, unsigned bits) {
  return ((uintptr_t)address * UINT64_C(0x9e3779b97f4a7c15)) >> (64 - bits);
}

/* A graph's constructor is nearly the only caller. */
PARSPAN_TBB_WRAPPER(TBB_ATTACH, bool, tbb_attach, (void *arena)) {
  births_to_note = NOTED_BIRTHS;
  __atomic_store_n(&has_births, true, __ATOMIC_RELAXED);
  return PARSPAN_TBB_REAL(TBB_ATTACH, tbb_attach, parspan_tbb_runtime(PARSPAN_CALLER()))(arena);
}

PARSPAN_TBB_WRAPPER(TBB_ALLOCATE_LINES, void *, tbb_allocate_lines, (size_t size)) {
  ParspanRuntime *runtime = parspan_tbb_runtime(PARSPAN_CALLER());
  void *array = PARSPAN_TBB_REAL(TBB_ALLOCATE_LINES, tbb_allocate_lines, runtime)(size);
  if (!PARSPAN_PEEK(has_births))
    return array;
  struct Birth *birth = &births[hash_of(array, BIRTH_BITS)];
  if (births_to_note && !parspan_module_holds(&runtime->module, PARSPAN_CALLER()) &&
      parspan_tbb_recorder(runtime)) {
    births_to_note--;
    *birth = (struct Birth){array, parspan_tbb_site(PARSPAN_SITE_NODE, PARSPAN_CALL(), NULL)};
  } else if (birth->array == array) {
    birth->array = NULL;
  }
  return array;
}

static const TbbItems *first_buffer(const ParspanNode *node) {
  if (node->shape->kind != PARSPAN_NODE_FUNCTION)
    return node->shape->n_buffers ? parspan_node_items(node, 0) : NULL;
  const TbbItems *queue = parspan_node_function(node)->queue;
  return parspan_is_readable(queue, sizeof *queue) ? queue : NULL;
}

/* A node without a buffer has its body's line, and one without either has that of the call that
 * started the graph. Another thread may still be building it. */
static uint32_t find_site(const ParspanNode *node, const void *caller) {
  const TbbItems *items = first_buffer(node);
  const struct Birth *birth = items ? &births[hash_of(items->array, BIRTH_BITS)] : NULL;
  if (birth && birth->array == items->array && birth->site)
    return birth->site;
  const void *const *const *body =
      node->shape->body ? *(const void *const *const *const *)(node->object + node->shape->body)
                        : NULL;
  bool has_body = body && parspan_is_readable(body, sizeof *body) &&
                  parspan_is_readable(*body, (CALL_METHOD + 1) * sizeof **body);
  return parspan_tbb_site(PARSPAN_SITE_NODE, PARSPAN_CALL_FROM(has_body ? NULL : caller),
                          has_body ? (*body)[CALL_METHOD] : NULL);
}

ParspanNode *parspan_node_find(const void *object) {
  ParspanNode *node = __atomic_load_n(&nodes[hash_of(object, NODE_BITS)], __ATOMIC_ACQUIRE);
  while (node && node->object != object)
    node = node->next;
  return node;
}

static ParspanNode *add_node(TbbNode *object) {
  static uint32_t count;
  ParspanNode *node = calloc(1, sizeof *node);
  if (!node)
    return NULL;
  node->object = (char *)object;
  node->number = __atomic_add_fetch(&count, 1, __ATOMIC_RELAXED);
  while (!__atomic_compare_exchange_n(&nodes[hash_of(object, NODE_BITS)], &node->next, node, true,
                                      __ATOMIC_RELEASE, __ATOMIC_RELAXED))
    continue;
  return node;
}

static const void **table_of(const ParspanNode *node, const ParspanHook *hook) {
  return (const void **)(node->object + hook->offset);
}

/* NULL if it is new, or if another node has been at its address. One that has no hooks is known by
 * its class alone. */
static ParspanNode *find_known(const TbbNode *object) {
  ParspanNode *node = parspan_node_find(object);
  const ParspanShape *shape = node ? __atomic_load_n(&node->shape, __ATOMIC_ACQUIRE) : NULL;
  return shape && shape->methods == PARSPAN_PEEK(object->methods) &&
                 (!shape->n_hooks || __atomic_load_n(table_of(node, shape->hooks),
                                                     __ATOMIC_ACQUIRE) == shape->hooks->methods)
             ? node
             : NULL;
}

static ParspanNode *find_hooked(const TbbNode *object) {
  ParspanNode *node = find_known(object);
  return node && node->shape->n_hooks ? node : NULL;
}

static size_t count_rings(const ParspanShape *shape) {
  return shape->n_buffers ? shape->n_buffers : 1;
}

/* The last task of an input node that was here may still be noting its call. */
static void forget(ParspanThread *thread, ParspanNode *node) {
  parspan_spin_lock(&node->lock);
  for (size_t i = 0; node->rings && i < count_rings(node->shape); i++)
    parspan_ring_clear(thread, &node->rings[i]);
  parspan_matches_clear(thread, node);
  parspan_message_drop(thread, node->anchor);
  parspan_message_drop(thread, node->order);
  free(node->rings);
  node->rings = NULL;
  node->anchor = node->order = 0;
  node->is_bypassed = node->is_doubtful = false;
  parspan_spin_unlock(&node->lock);
}

/* What the node already holds was put by this thread, or before it came here. */
static void drop_anchor(ParspanThread *thread, ParspanNode *node) {
  ParspanNodeKind kind = node->shape->kind;
  int arrived = kind == PARSPAN_NODE_CONTINUE ? parspan_node_counter(node)->arrived : 0;
  if (!node->shape->n_buffers && arrived <= 0 &&
      !(kind == PARSPAN_NODE_FUNCTION && parspan_node_function(node)->limit))
    return;
  parspan_gather_here(thread);
  node->anchor = parspan_message_pass(thread);
  node->rings->vouched = (size_t)arrived;
  for (size_t i = 0; i < node->shape->n_buffers; i++)
    node->rings[i].vouched = parspan_node_items(node, i)->tail;
}

/* The first hook shows that the node is known, so it comes last. */
static void install(ParspanNode *node) {
  if (node->shape->kind == PARSPAN_NODE_SEQUENCER)
    parspan_hook_numbering(node);
  for (size_t i = node->shape->n_hooks; i-- > 0;) {
    const ParspanHook *hook = &node->shape->hooks[i];
    __atomic_compare_exchange_n(table_of(node, hook), &(const void *){hook->real}, hook->methods,
                                false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
  }
}

/* Returns whether messages may pass through the node in a way that is not followed. */
static bool adopt(ParspanThread *thread, TbbNode *object, const void *caller) {
  PARSPAN_VISIT();
  parspan_emit(thread, PARSPAN_EVENT_MANAGE);
  const ParspanShape *shape = parspan_shape_of(object);
  ParspanNode *node = shape ? parspan_node_find(object) ?: add_node(object) : NULL;
  ParspanRing *rings = node ? calloc(count_rings(shape), sizeof *rings) : NULL;
  if (rings) {
    forget(thread, node);
    node->rings = rings;
    __atomic_store_n(&node->shape, shape, __ATOMIC_RELEASE);
    node->site = shape->n_hooks ? find_site(node, caller) : 0;
  }
  parspan_emit(thread, PARSPAN_EVENT_RESUME);
  if (rings && shape->n_hooks) {
    drop_anchor(thread, node);
    install(node);
  }
  return shape && (!rings || shape->kind == PARSPAN_NODE_UNKNOWN || shape->is_async);
}

static void cast_doubt(const TbbGraph *graph) {
  for (const TbbNode *object = graph->last; object; object = object->previous) {
    ParspanNode *node = find_hooked(object);
    if (node)
      __atomic_store_n(&node->is_doubtful, true, __ATOMIC_RELAXED);
  }
}

/* New nodes are at the end of the graph's list. Its lock keeps them from being unlinked. */
static void adopt_new(ParspanThread *thread, TbbGraph *graph, TbbNode *wanted, const void *caller) {
  while (__atomic_test_and_set(&graph->is_locked, __ATOMIC_ACQUIRE))
    sched_yield();
  bool has_doubt = false;
  for (TbbNode *object = graph->last; object && !find_hooked(object); object = object->previous)
    has_doubt |= adopt(thread, object, caller);
  if (!find_known(wanted))
    has_doubt |= adopt(thread, wanted, caller);
  if (has_doubt)
    cast_doubt(graph);
  __atomic_clear(&graph->is_locked, __ATOMIC_RELEASE);
}

/* The task points to some base of its node. NULL if the class of that is not a graph_node. */
static TbbNode *object_of(const TbbTask *task, const ParspanTaskClass *class) {
  const char *base = task->members[TASK_NODE + (class->route.offset > sizeof(void *))];
  if (parspan_class_care(class) != PARSPAN_CARE_NODE && !parspan_has_type(base))
    return NULL;
  const TbbTableHead *head = tbb_table_head(*(const void *const *)base);
  const char *top = base + head->offset_to_top;
  size_t offset = 0;
  return parspan_node_find(top) || parspan_type_find(head->type, "graph_node", &offset)
             ? (TbbNode *)(top + offset)
             : NULL;
}

ParspanNode *parspan_node_of_task(const TbbTask *task, const ParspanTaskClass *class) {
  const TbbNode *object = object_of(task, class);
  return object ? find_hooked(object) : NULL;
}

static unsigned priority_of(const TbbTask *task) {
  unsigned priority;
  memcpy(&priority, (const void *)&task->members[TASK_PRIORITY], sizeof priority);
  return priority;
}

/* A task with a priority is run by a selector, which needs no events if that task has its own. */
bool parspan_flow_submit(ParspanThread *thread, TbbTask *task, ParspanTaskClass *class,
                         const void *caller) {
  if (class->duty == PARSPAN_DUTY_SELECT)
    return awaited_selectors && awaited_selectors--;
  if (class->duty == PARSPAN_DUTY_OTHER)
    return false;
  TbbGraph *graph = (TbbGraph *)parspan_task_find_wait(class, task, NULL, true);
  TbbNode *object = graph ? object_of(task, class) : NULL;
  if (!object)
    return false;
  if (!find_known(object) || !find_known(PARSPAN_PEEK(graph->last)))
    adopt_new(thread, graph, object, caller);
  ParspanNode *node = find_hooked(object);
  if (!node)
    return false;
  __atomic_store_n(&class->care, PARSPAN_CARE_NODE, __ATOMIC_RELAXED);
  awaited_selectors += priority_of(task) != 0;
  parspan_gather_cause(thread, node, class->duty);
  parspan_spawn_into(thread, node->site, &graph->wait);
  parspan_task_hook(thread, task, class);
  return true;
}

void parspan_flow_claim(TbbTask *task) {
  ParspanThread *thread = parspan_thread;
  if (!thread || !task || task == PARSPAN_ENQUEUED || !parspan_task_is_programs(task))
    return;
  ParspanTaskClass *class = parspan_class_of(task);
  if (class && (class->duty == PARSPAN_DUTY_BODY || class->duty == PARSPAN_DUTY_FORWARD))
    parspan_flow_submit(thread, task, class, NULL);
}
