/* Edges between sibling tasks, from the addresses in their depend clauses. */
#include "profile/builder/state.h"

#include <stdlib.h>

/* The siblings that used an address fall into groups: one writer, or a run of tasks with the same
 * type that may run together. A task depends only on the group before its own. */
typedef struct {
  Gate *before;
  Gate *latest;
  ParspanDependence type;
} History;

void parspan_on_depend(ParspanBuilder *builder, Stream *stream) {
  uint64_t type = stream->event.operands[0];
  PARSPAN_VECTOR_PUSH(stream->accesses, stream->event.operands[1],
                      type <= PARSPAN_DEPEND_ALL ? (ParspanDependence)type : PARSPAN_DEPEND_ALL);
}

static void add_gate(GPtrArray **list, Gate *gate) {
  if (!gate)
    return;
  if (!*list)
    *list = g_ptr_array_new();
  g_ptr_array_add(*list, gate);
}

static void await(Task *task, Gate *gate) {
  add_gate(&task->extras->awaited, parspan_gate_ref(gate));
}

static void free_gates(ParspanBuilder *builder, GPtrArray **list) {
  for (guint i = 0; *list && i < (*list)->len; i++)
    parspan_gate_unref(builder, (*list)->pdata[i]);
  g_clear_pointer(list, g_ptr_array_unref);
}

/* `waiter`, if there is one, is made to depend on everything that is forgotten. */
static void forget(ParspanBuilder *builder, Extras *parent, Task *waiter) {
  if (waiter)
    await(waiter, parent->all_memory);
  parspan_gate_unref(builder, g_steal_pointer(&parent->all_memory));
  if (!parent->accesses)
    return;
  GHashTableIter histories;
  History *history;
  g_hash_table_iter_init(&histories, parent->accesses);
  while (g_hash_table_iter_next(&histories, NULL, (void **)&history)) {
    if (waiter)
      await(waiter, history->latest);
    parspan_gate_unref(builder, history->before);
    parspan_gate_unref(builder, history->latest);
  }
  g_clear_pointer(&parent->accesses, g_hash_table_unref);
}

void parspan_forget_accesses(ParspanBuilder *builder, Task *task) {
  forget(builder, task->extras, NULL);
}

static History *history_of(Extras *parent, uint64_t address) {
  if (!parent->accesses)
    parent->accesses = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  History *history = g_hash_table_lookup(parent->accesses, as_key(address));
  if (!history) {
    history = g_new(History, 1);
    *history = (History){
        .before = NULL, .latest = parspan_gate_ref(parent->all_memory), .type = PARSPAN_DEPEND_OUT};
    g_hash_table_insert(parent->accesses, as_key(address), history);
  }
  return history;
}

/* The parent itself may be `task`, when it waits. Whatever it spawns later follows it anyway. */
static void resolve(ParspanBuilder *builder, Task *parent, Task *task, Access access) {
  History *history = history_of(parent->extras, access.address);
  bool joins_latest = access.type == history->type && access.type != PARSPAN_DEPEND_OUT;
  await(task, joins_latest ? history->before : history->latest);
  if (task == parent)
    return;
  if (!joins_latest) {
    parspan_gate_unref(builder, history->before);
    *history = (History){
        .before = history->latest, .latest = parspan_gate_new(builder), .type = access.type};
  }
  add_gate(&task->extras->announced, parspan_gate_expect(history->latest));
  if (access.type == PARSPAN_DEPEND_MUTEX) {
    if (!task->extras->exclusive)
      task->extras->exclusive = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_array_append_val(task->extras->exclusive, access.address);
  }
}

static void resolve_all_memory(ParspanBuilder *builder, Task *parent, Task *task) {
  forget(builder, parent->extras, task);
  if (task != parent) {
    parent->extras->all_memory = parspan_gate_new(builder);
    add_gate(&task->extras->announced, parspan_gate_expect(parent->extras->all_memory));
  }
}

static int by_address(const void *a, const void *b) {
  uint64_t first = ((const Access *)a)->address;
  uint64_t second = ((const Access *)b)->address;
  return (first > second) - (first < second);
}

void parspan_resolve_accesses(ParspanBuilder *builder, Stream *stream) {
  Access *accesses = stream->accesses.at;
  uint32_t count = stream->accesses.count;
  stream->accesses.count = 0;
  Task *parent = stream->top;
  Task *task = stream->fresh ? stream->fresh : parent;
  if (!parent)
    return;
  parspan_task_extras(parent);
  parspan_task_extras(task);
  for (uint32_t i = 0; i < count; i++) {
    if (accesses[i].type == PARSPAN_DEPEND_ALL) {
      resolve_all_memory(builder, parent, task);
      return;
    }
  }
  /* An address that is named with two types is written. */
  qsort(accesses, count, sizeof *accesses, by_address);
  for (uint32_t i = 0; i < count; i++) {
    if (i + 1 == count || accesses[i + 1].address != accesses[i].address)
      resolve(builder, parent, task, accesses[i]);
    else if (accesses[i + 1].type != accesses[i].type)
      accesses[i + 1].type = PARSPAN_DEPEND_OUT;
  }
}

bool parspan_awaited_are_ready(ParspanBuilder *builder, const Task *task, uint64_t *ready_ns) {
  const GPtrArray *awaited = task->extras ? task->extras->awaited : NULL;
  for (guint i = 0; awaited && i < awaited->len; i++)
    if (!parspan_gate_is_open(builder, awaited->pdata[i], ready_ns))
      return false;
  return true;
}

void parspan_join_awaited(ParspanBuilder *builder, Task *task) {
  GPtrArray *awaited = task->extras->awaited;
  if (!awaited) {
    parspan_task_continue(builder, task, task->strand);
    return;
  }
  for (guint i = 0; i < awaited->len; i++)
    parspan_gate_collapse(builder, awaited->pdata[i]); /* may add a strand, so it goes first */
  parspan_task_join(builder, task);
  for (guint i = 0; i < awaited->len; i++)
    parspan_graph_add_edge(builder->graph, parspan_gate_collapse(builder, awaited->pdata[i]));
  free_gates(builder, &task->extras->awaited);
}

static bool awaits_any(const Task *task) {
  return task->extras && task->extras->awaited;
}

bool parspan_resume_is_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  *ready_ns = awaits_any(stream->top) ? 0 : UINT64_MAX;
  return parspan_awaited_are_ready(builder, stream->top, ready_ns);
}

void parspan_on_resume(ParspanBuilder *builder, Stream *stream) {
  stream->top->state = TASK_RUNNING;
  if (awaits_any(stream->top))
    parspan_join_awaited(builder, stream->top);
}

/* mutexinoutset tasks have no order, but exclude each other as if they held a lock. */
void parspan_announce_end(ParspanBuilder *builder, Task *task, uint64_t now_ns) {
  Extras *extras = task->extras;
  for (guint i = 0; extras->announced && i < extras->announced->len; i++)
    parspan_gate_arrive(builder, extras->announced->pdata[i], task->strand, now_ns);
  g_clear_pointer(&extras->announced, g_ptr_array_unref);
  if (!extras->exclusive)
    return;
  uint32_t site = builder->graph->nodes.at[task->node].site;
  builder->graph->facts[site].waits += !builder->graph->is_outside;
  builder->graph->facts[site].held_ns += task->busy_ns;
  for (guint i = 0; i < extras->exclusive->len; i++)
    parspan_lock_add_task(builder, g_array_index(extras->exclusive, uint64_t, i), site, task);
}

void parspan_dependences_free(ParspanBuilder *builder, Task *task) {
  parspan_forget_accesses(builder, task);
  free_gates(builder, &task->extras->awaited);
  free_gates(builder, &task->extras->announced);
  g_clear_pointer(&task->extras->exclusive, g_array_unref);
}
