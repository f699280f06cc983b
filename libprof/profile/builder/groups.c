/* Order that follows neither parents nor teams: groups of tasks that any task may add to and wait
 * for, and signals from one strand to another. */
#include "profile/builder/state.h"

/* A token is an address above these bits. Some tell apart the groups that had it in turn, whose
 * events may be applied in any order. The last says that this group has had a wait before. */
#define LIFE_BITS UINT64_C(0x1fe)
#define WAITED_BEFORE UINT64_C(1)
#define SCATTERING_STRIDE 0x9e3779b1U

static uint64_t open_key(uint64_t token) {
  return token & ~WAITED_BEFORE;
}

/* Several tasks may wait for one group, so each address keeps the latest that a wait has joined. */
static uint64_t joined_key(uint64_t token) {
  return (token & ~LIFE_BITS) | WAITED_BEFORE;
}

static Gate *group_of(ParspanBuilder *builder, uint64_t token) {
  Gate *group = parspan_map_get(&builder->groups, open_key(token));
  if (!group) {
    group = token & WAITED_BEFORE ? parspan_map_take(&builder->groups, joined_key(token)) : NULL;
    group = group ? group : parspan_gate_new(builder);
    parspan_map_put(&builder->groups, open_key(token), group);
  }
  return group;
}

static Gate *join_group(ParspanBuilder *builder, uint64_t token) {
  ParspanMap *groups = &builder->groups;
  Gate *group = parspan_map_take(groups, open_key(token));
  if (!group && token & WAITED_BEFORE)
    return parspan_map_get(groups, joined_key(token));
  parspan_gate_unref(builder, group ? parspan_map_put(groups, joined_key(token), group)
                                    : parspan_map_take(groups, joined_key(token)));
  return group;
}

/* A task with no site of its own is part of the algorithm that made it. */
static void spawn_into(ParspanBuilder *builder, Stream *stream, uint32_t site, Gate *group) {
  ParspanGraph *graph = builder->graph;
  bool is_node = builder->sites->at[site].kind == PARSPAN_SITE_NODE;
  uint32_t parent = is_node ? parspan_flow_branch(builder, stream->top, site)
                            : parspan_task_branch(builder, stream->top, site);
  uint32_t node =
      site ? parspan_graph_add_node(graph, parent, site, PARSPAN_NODE_ASYNC)
           : parspan_graph_add_node(graph, parent, graph->nodes.at[parent].site, PARSPAN_NODE_PART);
  facts_of_node(builder, node)->unjoined |= !group;
  facts_of_node(builder, node)->unmodelled |= builder->sites->at[site].kind == PARSPAN_SITE_GRAPH;
  Task *task = parspan_task_spawn(builder, stream, node, false);
  task->home = parspan_gate_expect(group);
  count_task(builder, task, 1);
  if (G_UNLIKELY(stream->gathered))
    parspan_flow_deliver(builder, stream);
}

void parspan_on_spawn_group(ParspanBuilder *builder, Stream *stream) {
  uint64_t token = stream->event.operands[1];
  spawn_into(builder, stream, site_operand(builder, stream),
             token ? group_of(builder, token) : NULL);
}

void parspan_on_spawn_part(ParspanBuilder *builder, Stream *stream) {
  spawn_into(builder, stream, 0, stream->top->home);
  parspan_range_note_split(builder, stream->top, stream->fresh);
}

void parspan_on_mark(ParspanBuilder *builder, Stream *stream) {
  ParspanSiteFacts *facts =
      facts_of_node(builder, (stream->fresh ? stream->fresh : stream->top)->node);
  uint64_t mark = stream->event.operands[0];
  if (mark >= PARSPAN_N_MARKS) {
    builder->graph->totals.unknown_events++;
    return;
  }
  facts->marks |= 1U << mark;
  facts->estimated |= mark == PARSPAN_MARK_LAZY_REDUCTION || mark == PARSPAN_MARK_ONE_ORDER;
  facts->as_scheduled |= mark == PARSPAN_MARK_PARTITIONED || mark == PARSPAN_MARK_LAZY_SCAN;
  facts->is_uncounted |= mark == PARSPAN_MARK_PARTITIONED;
  facts->largest_team = MAX(facts->largest_team, (uint32_t)stream->event.operands[1]);
}

bool parspan_continue_is_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  Gate *group = parspan_map_get(&builder->groups, open_key(stream->event.operands[1]));
  if (!parspan_begin_is_ready(builder, stream, ready_ns))
    return false;
  if (!stream->event.operands[1])
    *ready_ns = UINT64_MAX;
  return parspan_gate_is_open(builder, group, ready_ns);
}

void parspan_on_continue(ParspanBuilder *builder, Stream *stream) {
  parspan_on_begin(builder, stream);
  stream->top->state = TASK_RUNNING;
  Gate *group = join_group(builder, stream->event.operands[1]);
  uint32_t end = parspan_gate_collapse(builder, group);
  if (G_UNLIKELY(builder->ranges))
    end = parspan_range_end_loop(builder, group, end);
  if (!end)
    return;
  parspan_task_join(builder, stream->top);
  parspan_graph_add_edge(builder->graph, end);
  parspan_task_count_wait(builder, stream->top, group);
}

/* A signal is a strand, and above it the node that a task adopted from there goes under. */
void parspan_on_signal(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->top;
  uint64_t key = stream->event.operands[0];
  uint64_t node = task->is_adopted ? builder->graph->nodes.at[task->node].parent : task->node;
  parspan_range_note_join(builder, task);
  g_hash_table_insert(builder->signals, as_key(key), as_key(node << 32 | task->strand));
  parspan_task_continue(builder, task, task->strand);
  parspan_schedule_wake(builder, key);
}

static uint64_t key_operand(const Stream *stream) {
  return stream->event.operands[stream->event.tag == PARSPAN_EVENT_ADOPT];
}

bool parspan_signal_is_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  *ready_ns = UINT64_MAX;
  return g_hash_table_contains(builder->signals, as_key(key_operand(stream))) ||
         not_until(builder, key_operand(stream));
}

static uint64_t take_signal(ParspanBuilder *builder, const Stream *stream) {
  void *signal = NULL;
  g_hash_table_steal_extended(builder->signals, as_key(key_operand(stream)), NULL, &signal);
  return GPOINTER_TO_SIZE(signal);
}

void parspan_on_receive(ParspanBuilder *builder, Stream *stream) {
  parspan_range_note_join(builder, stream->top);
  parspan_task_join(builder, stream->top);
  parspan_graph_add_edge(builder->graph, (uint32_t)take_signal(builder, stream));
}

void parspan_on_adopt(ParspanBuilder *builder, Stream *stream) {
  ParspanGraph *graph = builder->graph;
  uint64_t signal = take_signal(builder, stream);
  Task *task = parspan_task_new(builder, (uint32_t)signal, 0);
  parspan_stream_push(stream, task);
  graph->is_outside = !parspan_phase_holds(builder, stream);
  task->node = parspan_graph_add_node(graph, (uint32_t)(signal >> 32),
                                      site_operand(builder, stream), PARSPAN_NODE_ASYNC);
  task->started = true;
  task->is_adopted = true;
  parspan_task_continue(builder, task, (uint32_t)signal);
  count_task(builder, task, 1);
}

/* Going through the slots in order would leave all that remain crowded at one end. */
void parspan_groups_forget(ParspanBuilder *builder, uint64_t before_ns) {
  ParspanMap *groups = &builder->groups;
  parspan_ranges_settle(builder);
  for (size_t i = 0; i < groups->n_slots && groups->count > MOST_REMEMBERED; i++) {
    ParspanSlot slot = groups->slots[(before_ns + i * SCATTERING_STRIDE) % groups->n_slots];
    const Gate *group = slot.value;
    if (group && slot.key & WAITED_BEFORE && !group->pending && group->ready_ns <= before_ns)
      parspan_gate_unref(builder, parspan_map_take(groups, slot.key));
  }
}

/* In a run that ended, a group that nothing waited for was joined in some way that we missed. */
void parspan_groups_close(ParspanBuilder *builder) {
  parspan_ranges_close(builder);
  parspan_flow_close(builder);
  for (size_t i = 0; i < builder->groups.n_slots; i++) {
    Gate *group = builder->groups.slots[i].value;
    bool is_unjoined =
        group && builder->part->exited && !(builder->groups.slots[i].key & WAITED_BEFORE);
    for (uint32_t cell = is_unjoined ? group->first_cell : 0; cell;
         cell = builder->cells.at[cell].next)
      builder->graph->facts[parspan_graph_site_of(builder->graph, builder->cells.at[cell].strand)]
          .unjoined = true;
    parspan_gate_unref(builder, group);
  }
}
