/* Tasks and threads: spawning, running, ending, and the waits that join them. */
#include "profile/builder/state.h"

void parspan_on_root(ParspanBuilder *builder, Stream *stream) {
  bool is_main = stream->event.ticks == builder->part->birth_ticks;
  uint32_t site = is_main ? parspan_sites_serial_before(builder->sites, PARSPAN_SITE_INDEX_UNKNOWN)
                          : PARSPAN_SITE_INDEX_FOREIGN_THREAD;
  uint32_t node = parspan_graph_add_node(builder->graph, 0, site,
                                         is_main ? PARSPAN_NODE_FINISH : PARSPAN_NODE_ASYNC);
  Task *task = parspan_task_new(builder, 0, node);
  task->is_main = is_main;
  task->is_thread = true;
  task->started = true;
  builder->graph->facts[site].unmodelled |= !is_main;
  parspan_task_continue(builder, task, 0);
  parspan_stream_push(stream, task);
}

Task *parspan_task_spawn(ParspanBuilder *builder, Stream *stream, uint32_t node, bool is_call) {
  Task *parent = stream->top;
  Task *task = parspan_task_new(builder, parent->strand, node);
  task->id = issue_id(stream);
  task->ready_ns = stream->now_ns;
  task->path_ns = parent->path_ns;
  task->is_call = is_call;
  if (is_call)
    parent->state = TASK_MANAGING;
  else
    parspan_task_continue(builder, parent, parent->strand);
  return stream->fresh = task;
}

static void enrol(ParspanBuilder *builder, Task *task, Gate *siblings, Gate *home) {
  task->siblings = parspan_gate_expect(siblings);
  task->home = parspan_gate_expect(home);
  task->scope = parspan_gate_ref(home);
  count_task(builder, task, 1);
}

/* A taskloop's tasks are parts of the loop, and each remembers it in case it is a splitter. */
static Task *spawn_in_batch(ParspanBuilder *builder, Stream *stream, const Batch *batch,
                            bool is_call) {
  ParspanGraph *graph = builder->graph;
  uint32_t node = parspan_graph_add_node(graph, batch->node, graph->nodes.at[batch->node].site,
                                         PARSPAN_NODE_PART);
  Task *task = parspan_task_spawn(builder, stream, node, is_call || batch->is_serial);
  parspan_task_extras(task)->own_batch = *batch;
  facts_of_node(builder, node)->pieces += batch->parts == 1 && !graph->is_outside;
  return task;
}

void parspan_on_spawn(ParspanBuilder *builder, Stream *stream) {
  Task *parent = stream->top;
  bool is_call = stream->event.tag == PARSPAN_EVENT_CALL;
  Task *task;
  if (G_UNLIKELY(parent->extras) && parent->extras->open_batch.node) {
    task = spawn_in_batch(builder, stream, &parent->extras->open_batch, is_call);
  } else {
    uint32_t node = parspan_graph_add_node(builder->graph, parent->is_main ? 0 : parent->node,
                                           site_operand(builder, stream),
                                           is_call ? PARSPAN_NODE_FINISH : PARSPAN_NODE_ASYNC);
    task = parspan_task_spawn(builder, stream, node, is_call);
    facts_of_node(builder, node)->queued +=
        stream->event.tag == PARSPAN_EVENT_SPAWN && !builder->graph->is_outside;
  }
  if (!parent->children)
    parent->children = parspan_gate_new(builder);
  enrol(builder, task, parent->children, parent->scope);
  task->shares_parents_home = parent->home && parent->scope == parent->home;
}

void parspan_on_spawn_sibling(ParspanBuilder *builder, Stream *stream) {
  Task *splitter = stream->top;
  Extras *extras = parspan_task_extras(splitter);
  if (!extras->own_batch.node)
    extras->own_batch = (Batch){.node = splitter->node, .parts = 1, .is_serial = false};
  if (!splitter->is_splitter && splitter->siblings)
    count_task(builder, splitter, -1);
  splitter->is_splitter = true;
  Task *task = spawn_in_batch(builder, stream, &extras->own_batch, splitter->is_call);
  enrol(builder, task, splitter->siblings, splitter->home);
}

void parspan_on_spawn_thread(ParspanBuilder *builder, Stream *stream) {
  uint32_t site = site_operand(builder, stream);
  uint32_t parent = parspan_task_branch(builder, stream->top, site);
  uint32_t node = parspan_graph_add_node(builder->graph, parent, site, PARSPAN_NODE_ASYNC);
  Task *task = parspan_task_spawn(builder, stream, node, false);
  task->is_thread = true;
  task->thread_id = task->id;
}

void parspan_on_batch(ParspanBuilder *builder, Stream *stream) {
  uint32_t node =
      parspan_graph_add_node(builder->graph, parspan_task_branch(builder, stream->top, 0),
                             site_operand(builder, stream), PARSPAN_NODE_ASYNC);
  uint64_t how = stream->event.operands[1];
  parspan_task_extras(stream->top)->open_batch =
      (Batch){.node = node, .parts = how / 2, .is_serial = how % 2};
}

void parspan_on_end_batch(ParspanBuilder *builder, Stream *stream) {
  parspan_task_extras(stream->top)->open_batch.node = 0;
}

static void file_task(ParspanBuilder *builder, GHashTable *table, Task *task) {
  Task *twin = g_hash_table_lookup(table, as_key(task->id));
  if (twin) {
    builder->graph->totals.damaged = true;
    parspan_task_free(builder, twin);
  }
  g_hash_table_insert(table, as_key(task->id), task);
}

static Task *take_task(GHashTable *table, uint64_t id) {
  void *task = NULL;
  g_hash_table_steal_extended(table, as_key(id), NULL, &task);
  return task;
}

static Task **recent_slot(ParspanBuilder *builder, uint64_t id) {
  return &builder->recent[parspan_pair_hash(as_key(id)) % G_N_ELEMENTS(builder->recent)];
}

void parspan_publish_fresh(ParspanBuilder *builder, Stream *stream) {
  Task **slot = recent_slot(builder, stream->fresh->id);
  if (*slot)
    file_task(builder, builder->unbegun, *slot);
  *slot = g_steal_pointer(&stream->fresh);
  parspan_schedule_wake(builder, (*slot)->id);
}

Task *parspan_task_find_unbegun(ParspanBuilder *builder, uint64_t id) {
  Task *task = *recent_slot(builder, id);
  return task && task->id == id ? task : g_hash_table_lookup(builder->unbegun, as_key(id));
}

static Task *take_unbegun(ParspanBuilder *builder, uint64_t id) {
  Task **slot = recent_slot(builder, id);
  return *slot && (*slot)->id == id ? g_steal_pointer(slot) : take_task(builder->unbegun, id);
}

void parspan_tasks_file_recent(ParspanBuilder *builder) {
  for (size_t i = 0; i < G_N_ELEMENTS(builder->recent); i++)
    if (builder->recent[i])
      file_task(builder, builder->unbegun, g_steal_pointer(&builder->recent[i]));
}

static uint64_t id_to_begin(const Stream *stream) {
  if (stream->event.tag == PARSPAN_EVENT_CONTINUE)
    return parspan_id_decode(stream->last_id, stream->event.operands[0]);
  if (stream->event.tag == PARSPAN_EVENT_BEGIN)
    return stream->event.operands[0];
  uint64_t back = stream->event.tag == PARSPAN_EVENT_BEGIN_OWN ? stream->event.operands[0] : 0;
  return (stream->last_id - back * PARSPAN_ID_STEP) & PARSPAN_ID_MASK;
}

bool parspan_begin_is_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  const Task *task = stream->fresh;
  if (!task && !(task = parspan_task_find_unbegun(builder, id_to_begin(stream))))
    return not_until(builder, id_to_begin(stream));
  *ready_ns = task->ready_ns;
  return !task->extras || parspan_awaited_are_ready(builder, task, ready_ns);
}

void parspan_on_begin(ParspanBuilder *builder, Stream *stream) {
  Task *task =
      stream->fresh ? g_steal_pointer(&stream->fresh) : take_unbegun(builder, id_to_begin(stream));
  if (G_UNLIKELY(!task))
    task = parspan_task_new(builder, 0,
                            parspan_graph_add_node(builder->graph, 0, 0, PARSPAN_NODE_ASYNC));
  parspan_stream_push(stream, task);
  if (task->started)
    return;
  task->started = true;
  if (task->is_call)
    parspan_task_lend_parts(builder, task->below, task);
  if (G_LIKELY(!task->extras)) {
    parspan_task_continue(builder, task, task->strand);
    return;
  }
  if (task->extras->own_batch.node && !task->is_call)
    parspan_task_begin_parts(builder, task, task->extras->own_batch.parts);
  parspan_join_awaited(builder, task);
}

void parspan_on_suspend(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->fresh = parspan_stream_pop(stream);
  task->id = issue_id(stream);
  task->ready_ns = stream->now_ns;
}

/* A child that ends while its parent may still wait for it is left to the parent, who passes it to
 * their common scope if it never does. That spares most tasks a second edge. */
static void complete(ParspanBuilder *builder, Task *task, uint64_t now_ns) {
  if (task->children) {
    task->children->abandoned = true;
    parspan_gate_move(builder, task->children, task->home);
  }
  if (G_UNLIKELY(task->extras))
    parspan_announce_end(builder, task, now_ns);
  Gate *siblings = g_steal_pointer(&task->siblings);
  bool to_parent = siblings && !siblings->abandoned;
  bool to_home = !to_parent || !task->shares_parents_home;
  if (siblings)
    siblings->path_ns = MAX(siblings->path_ns, task->path_ns);
  if (task->home)
    task->home->path_ns = MAX(task->home->path_ns, task->path_ns);
  parspan_gate_arrive(builder, siblings, to_parent ? task->strand : 0, now_ns);
  parspan_gate_arrive(builder, g_steal_pointer(&task->home), to_home ? task->strand : 0, now_ns);
  if (G_UNLIKELY(task->is_main))
    builder->graph->totals.final_strand = task->strand;
  if (G_UNLIKELY(task->is_thread)) {
    g_hash_table_insert(builder->ended_threads, as_key(task->thread_id), as_key(task->strand));
    parspan_schedule_wake(builder, task->thread_id);
  }
  parspan_task_free(builder, task);
}

/* A taskloop's tasks should take about equal times, if their iterations do. */
static void record_skew(ParspanSiteFacts *facts, const Task *task) {
  facts->timed_tasks++;
  facts->mean_part_ns += ((double)task->busy_ns - facts->mean_part_ns) / (double)facts->timed_tasks;
  facts->slowest_part_ns = MAX(facts->slowest_part_ns, (double)task->busy_ns);
}

static Task *end_body(ParspanBuilder *builder, Stream *stream) {
  Task *task = parspan_stream_pop(stream);
  if (G_UNLIKELY(task->extras))
    parspan_range_end_task(builder, task);
  if (task->is_call && stream->top) {
    parspan_task_take_back(builder, stream->top, task);
    parspan_graph_add_edge(builder->graph, task->strand);
  } else if (G_UNLIKELY(task->extras) && parspan_task_end_parts(builder, task) > 1 &&
             !task->is_splitter) {
    record_skew(facts_of_node(builder, task->node), task);
  }
  return task;
}

void parspan_on_end(ParspanBuilder *builder, Stream *stream) {
  complete(builder, end_body(builder, stream), stream->now_ns);
}

static void complete_detached(ParspanBuilder *builder, Task *task, uint32_t fulfiller,
                              uint64_t now_ns) {
  parspan_task_continue(builder, task, task->strand);
  parspan_graph_add_edge(builder->graph, fulfiller);
  complete(builder, task, now_ns);
}

void parspan_on_detach(ParspanBuilder *builder, Stream *stream) {
  Task *task = end_body(builder, stream);
  void *fulfiller;
  task->id = stream->event.operands[0];
  if (g_hash_table_steal_extended(builder->fulfilled, as_key(task->id), NULL, &fulfiller))
    complete_detached(builder, task, GPOINTER_TO_UINT(fulfiller), stream->now_ns);
  else
    file_task(builder, builder->detached, task);
}

void parspan_on_fulfil(ParspanBuilder *builder, Stream *stream) {
  uint64_t id = stream->event.operands[0];
  uint32_t fulfiller = stream->top->strand;
  parspan_task_continue(builder, stream->top, fulfiller);
  Task *task = take_task(builder->detached, id);
  if (task)
    complete_detached(builder, task, fulfiller, stream->now_ns);
  else
    g_hash_table_insert(builder->fulfilled, as_key(id), as_key(fulfiller));
}

bool parspan_children_are_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  return parspan_gate_is_open(builder, stream->top->children, ready_ns);
}

void parspan_task_count_wait(ParspanBuilder *builder, Task *task, const Gate *gate) {
  task->path_ns = MAX(task->path_ns, gate->path_ns);
  if (task->is_main)
    parspan_locks_end_epoch(builder);
}

static void join_gate(ParspanBuilder *builder, Task *task, Gate *gate) {
  task->state = TASK_RUNNING;
  if (gate && gate->first_cell) {
    parspan_task_join(builder, task);
    parspan_gate_join(builder, gate);
    parspan_task_count_wait(builder, task, gate);
  }
}

void parspan_on_join_children(ParspanBuilder *builder, Stream *stream) {
  join_gate(builder, stream->top, stream->top->children);
  if (G_UNLIKELY(stream->top->extras))
    parspan_forget_accesses(builder, stream->top);
}

void parspan_on_open_scope(ParspanBuilder *builder, Stream *stream) {
  Gate *scope = parspan_gate_new(builder);
  scope->outer = stream->top->scope;
  stream->top->scope = scope;
  stream->top->open_scopes++;
}

bool parspan_scope_is_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  return !stream->top->open_scopes || parspan_gate_is_open(builder, stream->top->scope, ready_ns);
}

void parspan_on_join_scope(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->top;
  Gate *scope = task->open_scopes ? task->scope : NULL;
  join_gate(builder, task, scope);
  if (!scope)
    return;
  task->open_scopes--;
  task->scope = parspan_gate_ref(scope->outer);
  parspan_gate_unref(builder, scope);
}

bool parspan_thread_is_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  uint64_t id = stream->event.operands[0];
  *ready_ns = UINT64_MAX;
  return g_hash_table_contains(builder->ended_threads, as_key(id)) || not_until(builder, id);
}

void parspan_on_join_thread(ParspanBuilder *builder, Stream *stream) {
  void *last = NULL;
  g_hash_table_steal_extended(builder->ended_threads, as_key(stream->event.operands[0]), NULL,
                              &last);
  parspan_task_join(builder, stream->top);
  parspan_graph_add_edge(builder->graph, GPOINTER_TO_UINT(last));
}
