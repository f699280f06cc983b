/* Worksharing. A share is bound to its thread, and so follows that thread's other code. A piece
 * could have gone to any thread, so it must not follow the pieces that this one happened to run. */
#include "profile/builder/team.h"

/* How many strands back to look for the longest that a lead-in repeats. */
#define LEAD_IN_SEARCH 64
#define CONSTRUCTS_BETWEEN_SWEEPS 1024U

void parspan_construct_free(void *construct) {
  g_clear_pointer(&((Construct *)construct)->posts, g_hash_table_unref);
  g_free(construct);
}

/* Adds the member's own code since the last call, as `parts` equal parts, to its lead-in. */
static void update_lead_in(const ParspanGraph *graph, Task *task, Member *member, uint64_t parts) {
  uint64_t left_ns = parts ? task->busy_ns - member->lead_in_busy_ns : 0;
  member->lead_in_ns += parts ? left_ns / parts : 0;
  member->lead_in_busy_ns = task->busy_ns;
  const ParspanStrand *strand = &graph->strands.at[task->strand];
  for (int i = 0; i < LEAD_IN_SEARCH && left_ns > 0 && strand->node == task->node;
       i++, strand = &graph->strands.at[strand->previous]) {
    uint64_t cost_ns = MIN(strand->cost_ns, left_ns);
    if (cost_ns / parts >= member->lead_in_most_ns) {
      member->lead_in_most_ns = cost_ns / parts;
      member->lead_in_of = (uint32_t)(strand - graph->strands.at);
    }
    left_ns -= cost_ns;
  }
}

/* Without a barrier between two constructs, another thread could have reached the second without
 * running the first, though not without the code between them: hence the lead-in of that code. */
static void set_anchor(ParspanBuilder *builder, Task *task, Member *member) {
  ParspanGraph *graph = builder->graph;
  if (!member->anchor || task->extras->has_joined) {
    member->anchor = member->entry;
  } else if (member->lead_in_ns) {
    member->anchor = parspan_graph_add_strand(graph, member->anchor, member->node);
    PARSPAN_VECTOR_PUSH(graph->notes, member->anchor, 1, 0, member->lead_in_ns, member->lead_in_of);
  }
  member->lead_in_ns = member->lead_in_most_ns = 0;
  task->extras->has_joined = false;
}

static void end_piece(ParspanBuilder *builder, Task *task, Member *member) {
  if (!member->in_piece)
    return;
  member->in_piece = false;
  uint64_t parts = parspan_task_end_parts(builder, task);
  if (parts > 1) {
    member->construct_ns += task->busy_ns - member->lead_in_busy_ns;
    member->construct_parts += parts;
  }
  update_lead_in(builder->graph, task, member, member->is_share ? parts : 0);
  if (!member->is_share) {
    parspan_gate_add(builder, member->pieces, task->strand);
    task->extras->has_joined = false;
  }
}

static void record_skew(ParspanBuilder *builder, const Member *member) {
  Construct *construct = member->construct;
  ParspanSiteFacts *facts = facts_of_node(builder, construct->node);
  double part_ns = (double)member->construct_ns / (double)member->construct_parts;
  facts->mean_part_ns -= construct->n_timed ? construct->sum_part_ns / construct->n_timed : 0;
  facts->slowest_part_ns -= construct->slowest_part_ns;
  construct->n_timed++;
  construct->sum_part_ns += part_ns;
  construct->slowest_part_ns = MAX(construct->slowest_part_ns, part_ns);
  facts->mean_part_ns += construct->sum_part_ns / construct->n_timed;
  facts->slowest_part_ns += construct->slowest_part_ns;
}

void parspan_member_end_construct(ParspanBuilder *builder, Task *task) {
  Member *member = task->extras->member;
  if (!member->in_construct)
    return;
  end_piece(builder, task, member);
  update_lead_in(builder->graph, task, member, 0);
  if (member->construct && member->construct_parts && !builder->graph->is_outside)
    record_skew(builder, member);
  if (member->construct)
    member->construct->n_ended++;
  else /* what it waited for alone held no other thread up */
    task->extras->has_joined = false;
  member->in_construct = false;
  member->construct = NULL;
  task->node = member->node;
  parspan_task_continue(builder, task, member->pieces->first_cell ? member->entry : task->strand);
  parspan_gate_join(builder, member->pieces);
}

static Member *enter_construct(ParspanBuilder *builder, Task *task) {
  Member *member = parspan_task_member(task);
  if (!member)
    return NULL;
  parspan_member_end_construct(builder, task);
  update_lead_in(builder->graph, task, member, 1);
  member->in_construct = true;
  member->has_pieces = false;
  member->entry = task->strand;
  member->construct_ns = 0;
  member->construct_parts = 0;
  member->binding = 0;
  return member;
}

/* Loops with nowait can follow each other without end. */
static void forget_constructs(const Team *team, Phase *phase) {
  guint count = 0;
  while (count < phase->constructs->len &&
         ((Construct *)phase->constructs->pdata[count])->n_ended >= team->size)
    count++;
  g_ptr_array_remove_range(phase->constructs, 0, count);
  phase->n_forgotten += count;
}

void parspan_on_construct(ParspanBuilder *builder, Stream *stream) {
  Member *member = enter_construct(builder, stream->top);
  if (!member)
    return;
  GPtrArray *constructs = member->phase->constructs;
  uint32_t site = site_operand(builder, stream);
  if (member->n_constructs % CONSTRUCTS_BETWEEN_SWEEPS == CONSTRUCTS_BETWEEN_SWEEPS - 1)
    forget_constructs(member->team, member->phase);
  uint32_t index = MIN(member->n_constructs - member->phase->n_forgotten, constructs->len);
  member->n_constructs++;
  if (index == constructs->len) {
    Construct *construct = g_new0(Construct, 1);
    construct->node =
        parspan_graph_add_node(builder->graph, member->team->node, site, PARSPAN_NODE_SHARED);
    g_ptr_array_add(constructs, construct);
    ParspanSiteFacts *facts = &builder->graph->facts[site];
    facts->largest_team = MAX(facts->largest_team, member->team->size);
  }
  member->construct = constructs->pdata[index];
}

void parspan_on_solo(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->top;
  Member *member = enter_construct(builder, task);
  if (!member)
    return;
  set_anchor(builder, task, member); /* the other threads go on to the next pieces meanwhile */
  task->node = parspan_graph_add_node(builder->graph, task->node, site_operand(builder, stream),
                                      PARSPAN_NODE_FINISH);
  parspan_task_continue(builder, task, task->strand);
}

static void bind_share(ParspanGraph *graph, const Stream *stream, Member *member) {
  if (!member->binding)
    member->binding = 1 + PARSPAN_VECTOR_PUSH(graph->bindings, stream->top->node, member->rank);
  graph->bindings.at[member->binding - 1].parts += stream->event.operands[0];
}

void parspan_on_piece(ParspanBuilder *builder, Stream *stream) {
  ParspanGraph *graph = builder->graph;
  Task *task = stream->top;
  Member *member = parspan_task_member(task);
  task->state = TASK_RUNNING;
  if (!member || !member->construct)
    return;
  end_piece(builder, task, member);
  uint32_t shared = member->construct->node;
  if (task->node == member->node)
    task->node =
        parspan_graph_add_node(graph, shared, graph->nodes.at[shared].site, PARSPAN_NODE_PART);
  graph->totals.pieces += !graph->is_outside;
  facts_of_node(builder, shared)->pieces += stream->event.operands[0] == 1 && !graph->is_outside;
  member->in_piece = true;
  member->is_share = stream->event.tag == PARSPAN_EVENT_SHARE;
  if (member->is_share)
    bind_share(graph, stream, member);
  if (!member->is_share && !member->has_pieces) {
    member->has_pieces = true;
    set_anchor(builder, task, member);
  }
  parspan_task_begin_parts(builder, task, stream->event.operands[0]);
  parspan_task_continue(builder, task, member->is_share ? task->strand : member->anchor);
}

void parspan_on_end_construct(ParspanBuilder *builder, Stream *stream) {
  stream->top->state = TASK_RUNNING;
  if (parspan_task_member(stream->top))
    parspan_member_end_construct(builder, stream->top);
}

static Construct *construct_of(const Task *task) {
  const Member *member = parspan_task_member(task);
  return member ? member->construct : NULL;
}

static uint64_t wake_key(const Construct *construct, const Stream *stream) {
  return (uintptr_t)construct + stream->event.operands[0];
}

static uint32_t posted_strand(const Construct *construct, const Stream *stream) {
  if (!construct || !construct->posts)
    return 0;
  return GPOINTER_TO_UINT(g_hash_table_lookup(construct->posts, as_key(stream->event.operands[0])));
}

void parspan_on_post(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->top;
  Construct *construct = construct_of(task);
  if (!construct)
    return;
  if (!construct->posts)
    construct->posts = g_hash_table_new(NULL, NULL);
  g_hash_table_insert(construct->posts, as_key(stream->event.operands[0]), as_key(task->strand));
  parspan_task_join(builder, task);
  parspan_schedule_wake(builder, wake_key(construct, stream));
}

bool parspan_await_is_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  const Construct *construct = construct_of(stream->top);
  *ready_ns = UINT64_MAX;
  return !construct || posted_strand(construct, stream) ||
         not_until(builder, wake_key(construct, stream));
}

void parspan_on_await(ParspanBuilder *builder, Stream *stream) {
  parspan_task_join(builder, stream->top);
  parspan_graph_add_edge(builder->graph, posted_strand(construct_of(stream->top), stream));
}
