/* Worksharing. A share is bound to its thread, and so follows that thread's other code. A piece
 * could have gone to any thread, so it must not follow the pieces that this one happened to run. */
#include "profile/builder/team.h"

/* How many strands back to look for the longest that a lead-in repeats. */
#define LEAD_IN_SEARCH 64
/* Threads that drift further apart than this many found loops get instances of their own. */
#define MOST_FOUND 64U
/* An interrupt or a cold start can double a shorter share. */
#define SHORTEST_STEADY_NS 1000000U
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
  if (parts > !member->is_share) {
    member->construct_ns += task->busy_ns - member->lead_in_busy_ns;
    member->construct_parts += parts;
  }
  update_lead_in(builder->graph, task, member, member->is_share ? parts : 0);
  if (!member->is_share) {
    parspan_gate_add(builder, member->pieces, task->strand);
    task->extras->has_joined = false;
  }
}

static void count_skew(ParspanSiteFacts *facts, const Construct *construct, double sign) {
  double mean_ns = construct->n_timed ? construct->sum_part_ns / construct->n_timed : 0;
  facts->mean_part_ns += sign * mean_ns;
  facts->slowest_part_ns += sign * (construct->may_be_noise ? mean_ns : construct->slowest_part_ns);
}

/* Short shares differ by chance where samples show an even loop, or threads wait for their CPUs. */
static void record_skew(ParspanBuilder *builder, const Member *member) {
  Construct *construct = member->construct;
  ParspanSiteFacts *facts = facts_of_node(builder, construct->node);
  double part_ns = (double)member->construct_ns / (double)member->construct_parts;
  uint32_t cpus = builder->part->grant.allowed_cpus;
  bool is_crowded = cpus && member->team->size > 2 * cpus;
  count_skew(facts, construct, -1);
  construct->n_timed++;
  construct->sum_part_ns += part_ns;
  construct->slowest_part_ns = MAX(construct->slowest_part_ns, part_ns * member->peak);
  construct->may_be_noise |= member->construct_ns < SHORTEST_STEADY_NS &&
                             (member->evenness ? member->evenness == PARSPAN_EVEN : is_crowded);
  count_skew(facts, construct, 1);
}

void parspan_member_end_construct(ParspanBuilder *builder, Task *task) {
  Member *member = task->extras->member;
  if (!member->in_construct)
    return;
  end_piece(builder, task, member);
  update_lead_in(builder->graph, task, member, 0);
  if (member->construct && member->construct_parts && !builder->graph->is_outside)
    record_skew(builder, member);
  if (member->construct) {
    member->construct->n_ended++;
    member->construct->n_inside -= member->is_in_slice;
  } else { /* what it waited for alone held no other thread up */
    task->extras->has_joined = false;
  }
  member->in_construct = member->is_in_slice = false;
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
  member->evenness = PARSPAN_UNTESTED;
  member->peak = 1;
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

static Construct *add_construct(ParspanBuilder *builder, const Team *team, uint32_t site,
                                GPtrArray *constructs) {
  Construct *construct = g_new0(Construct, 1);
  construct->node = parspan_graph_add_node(builder->graph, team->node, site, PARSPAN_NODE_SHARED);
  g_ptr_array_add(constructs, construct);
  ParspanSiteFacts *facts = &builder->graph->facts[site];
  facts->largest_team = MAX(facts->largest_team, team->size);
  return construct;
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
  member->construct = index < constructs->len
                          ? constructs->pdata[index]
                          : add_construct(builder, member->team, site, constructs);
}

void parspan_member_begin_solo(ParspanBuilder *builder, Task *task, uint32_t site) {
  Member *member = enter_construct(builder, task);
  if (!member)
    return;
  set_anchor(builder, task, member); /* the other threads go on to the next pieces meanwhile */
  task->node = parspan_graph_add_node(builder->graph, task->node, site, PARSPAN_NODE_FINISH);
  parspan_task_continue(builder, task, task->strand);
}

void parspan_on_solo(ParspanBuilder *builder, Stream *stream) {
  parspan_member_begin_solo(builder, stream->top, site_operand(builder, stream));
}

static void begin_piece(ParspanBuilder *builder, Task *task, bool is_share, uint64_t parts) {
  ParspanGraph *graph = builder->graph;
  Member *member = task->extras->member;
  end_piece(builder, task, member);
  uint32_t shared = member->construct->node;
  if (task->node == member->node)
    task->node =
        parspan_graph_add_node(graph, shared, graph->nodes.at[shared].site, PARSPAN_NODE_PART);
  graph->totals.pieces += !graph->is_outside;
  facts_of_node(builder, shared)->pieces += parts == 1 && !graph->is_outside;
  member->in_piece = true;
  member->is_share = is_share;
  if (is_share && !member->binding)
    member->binding = 1 + PARSPAN_VECTOR_PUSH(graph->bindings, task->node, member->rank);
  if (is_share)
    graph->bindings.at[member->binding - 1].parts += parts;
  if (!is_share && !member->has_pieces) {
    member->has_pieces = true;
    set_anchor(builder, task, member);
  }
  parspan_task_begin_parts(builder, task, parts);
  parspan_task_continue(builder, task, is_share ? task->strand : member->anchor);
}

void parspan_on_piece(ParspanBuilder *builder, Stream *stream) {
  const Member *member = parspan_task_member(stream->top);
  stream->top->state = TASK_RUNNING;
  if (member && member->construct)
    begin_piece(builder, stream->top, stream->event.tag == PARSPAN_EVENT_SHARE,
                stream->event.operands[0]);
}

/* Samples may show a loop on some threads only, so it is known by its site and not by its turn. */
static Construct *find_found(ParspanBuilder *builder, const Member *member, uint32_t site) {
  Phase *phase = member->phase;
  uint64_t key = (uint64_t)member->n_constructs << 32 | site;
  if (!phase->found)
    phase->found = g_ptr_array_new_with_free_func(parspan_construct_free);
  for (guint i = 0; i < phase->found->len; i++)
    if (((Construct *)phase->found->pdata[i])->found_key == key)
      return phase->found->pdata[i];
  for (guint i = 0; i + MOST_FOUND < phase->found->len; i++)
    if (!((Construct *)phase->found->pdata[i])->n_inside)
      g_ptr_array_remove_index(phase->found, i);
  Construct *construct = add_construct(builder, member->team, site, phase->found);
  construct->found_key = key;
  return construct;
}

void parspan_member_begin_found_share(ParspanBuilder *builder, Task *task, uint32_t site,
                                      uint64_t chunks) {
  Member *member = enter_construct(builder, task);
  member->construct = find_found(builder, member, site);
  member->construct->n_inside++;
  begin_piece(builder, task, true, chunks);
}

void parspan_on_iterations(ParspanBuilder *builder, Stream *stream) {
  const Member *member = parspan_task_member(stream->top);
  if (member && member->construct && !builder->graph->is_outside)
    facts_of_node(builder, member->construct->node)->iterations += stream->event.operands[0];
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
