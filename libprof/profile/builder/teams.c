/* Parallel regions and their barriers. */
#include "profile/builder/team.h"

static Phase *phase_new(ParspanBuilder *builder, const Team *team) {
  Phase *phase = g_new(Phase, 1);
  *phase = (Phase){.references = 1,
                   .members = parspan_gate_new(builder),
                   .scopes = g_ptr_array_new(),
                   .constructs = g_ptr_array_new_with_free_func(parspan_construct_free)};
  g_ptr_array_add(phase->scopes, parspan_gate_new(builder));
  phase->members->pending = team->size > team->left ? team->size - team->left : 0;
  return phase;
}

static Phase *phase_ref(Phase *phase) {
  phase->references++;
  return phase;
}

static void phase_unref(ParspanBuilder *builder, Phase *phase) {
  for (Phase *next; phase && --phase->references == 0; phase = next) {
    next = phase->next;
    parspan_gate_unref(builder, phase->members);
    for (guint i = 0; i < phase->scopes->len; i++)
      parspan_gate_unref(builder, phase->scopes->pdata[i]);
    g_ptr_array_unref(phase->scopes);
    g_ptr_array_unref(phase->constructs);
    g_clear_pointer(&phase->found, g_ptr_array_unref);
    g_free(phase);
  }
}

static void phase_arrive(ParspanBuilder *builder, Phase *phase, uint32_t strand, uint64_t now_ns) {
  if (phase->members->pending > 0)
    parspan_gate_arrive(builder, parspan_gate_ref(phase->members), strand, now_ns);
}

static bool tasks_are_over(ParspanBuilder *builder, const Phase *phase, uint64_t *ready_ns) {
  for (guint i = 0; !phase->end && i < phase->scopes->len; i++)
    if (!parspan_gate_is_open(builder, phase->scopes->pdata[i], ready_ns))
      return false;
  return true;
}

static bool phase_is_over(ParspanBuilder *builder, const Phase *phase, uint64_t *ready_ns) {
  return parspan_gate_is_open(builder, phase->members, ready_ns) &&
         tasks_are_over(builder, phase, ready_ns);
}

/* The first member past the barrier settles it: its taskgroup may get new tasks at once. */
static uint32_t phase_end(ParspanBuilder *builder, const Team *team, Phase *phase) {
  if (phase->end)
    return phase->end;
  builder->graph->totals.barriers += !team->is_serial && !builder->graph->is_outside;
  facts_of_node(builder, team->node)->barriers += !team->is_serial && !builder->graph->is_outside;
  if (team->is_outermost)
    parspan_locks_end_epoch(builder);
  for (guint i = 0; i < phase->scopes->len; i++) {
    Gate *scope = phase->scopes->pdata[i];
    phase->members->ready_ns = MAX(phase->members->ready_ns, scope->ready_ns);
    parspan_gate_move(builder, scope, phase->members);
  }
  return phase->end = parspan_gate_collapse(builder, phase->members);
}

void parspan_team_unref(ParspanBuilder *builder, Team *team) {
  if (!team || --team->references > 0)
    return;
  phase_unref(builder, team->first);
  phase_unref(builder, team->last);
  g_free(team);
}

void parspan_member_free(ParspanBuilder *builder, Member *member) {
  if (!member)
    return;
  phase_unref(builder, member->phase);
  parspan_team_unref(builder, member->team);
  parspan_gate_unref(builder, member->pieces);
  g_free(member);
}

/* A region with no site is one that the runtime added, and is part of the one around it. */
static uint32_t add_region_node(ParspanBuilder *builder, Task *task, uint32_t site) {
  ParspanGraph *graph = builder->graph;
  uint32_t parent = parspan_task_branch(builder, task, site);
  if (site)
    return parspan_graph_add_node(graph, parent, site, PARSPAN_NODE_FINISH);
  return parspan_graph_add_node(graph, parent, graph->nodes.at[parent].site, PARSPAN_NODE_PART);
}

static void forget_team(ParspanBuilder *builder, uint64_t id) {
  void *team = NULL;
  g_hash_table_steal_extended(builder->teams, as_key(id), NULL, &team);
  parspan_team_unref(builder, team);
}

void parspan_on_fork(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->top;
  uint32_t site = site_operand(builder, stream);
  uint64_t choice = stream->event.operands[1];
  builder->graph->facts[site].team_choices |= 1U << (choice % 8);
  Team *team = g_new(Team, 1);
  *team = (Team){.references = 2,
                 .node = add_region_node(builder, task, site),
                 .fork_strand = task->strand,
                 .fork_ns = stream->now_ns,
                 .is_serial = choice == PARSPAN_TEAM_SERIAL || choice == PARSPAN_TEAM_UNSURE,
                 .is_outermost = task->is_main};
  parspan_team_unref(builder, parspan_task_extras(task)->forked);
  task->extras->forked = team;
  task->state = TASK_MANAGING;
  uint64_t id = issue_id(stream);
  forget_team(builder, id);
  g_hash_table_insert(builder->teams, as_key(id), team);
  parspan_schedule_wake(builder, id);
}

bool parspan_enter_is_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  const Team *team = g_hash_table_lookup(builder->teams, as_key(stream->event.operands[0]));
  if (!team)
    return not_until(builder, stream->event.operands[0]);
  *ready_ns = team->fork_ns;
  return true;
}

/* The phase's tasks are the outermost scope: a taskgroup may stay open across a barrier. */
static void begin_phase(ParspanBuilder *builder, Task *task, Phase *phase) {
  Member *member = task->extras->member;
  phase_ref(phase);
  phase_unref(builder, member->phase);
  member->phase = phase;
  member->arrived = false;
  member->n_constructs = 0;
  member->anchor = 0;
  Gate **link = &task->scope;
  for (uint32_t i = 0; i < task->open_scopes; i++)
    link = &(*link)->outer;
  parspan_gate_unref(builder, *link);
  *link = parspan_gate_ref(phase->scopes->pdata[0]);
}

static Team *admit(ParspanBuilder *builder, uint64_t id, uint64_t size) {
  Team *team = g_hash_table_lookup(builder->teams, as_key(id));
  if (team) {
    team->references++;
  } else {
    team = g_new(Team, 1);
    *team = (Team){.references = 1};
    size = 1;
  }
  if (!team->size) {
    team->size = (uint32_t)CLAMP(size, 1, PARSPAN_ID_STEP);
    team->first = phase_new(builder, team);
    ParspanSiteFacts *facts = facts_of_node(builder, team->node);
    facts->largest_team = MAX(facts->largest_team, team->size);
    builder->graph->totals.largest_team = MAX(builder->graph->totals.largest_team, team->size);
  }
  return team;
}

void parspan_on_rank(ParspanBuilder *builder, Stream *stream) {
  stream->rank = (uint32_t)stream->event.operands[0];
}

void parspan_on_enter_team(ParspanBuilder *builder, Stream *stream) {
  ParspanGraph *graph = builder->graph;
  uint64_t id = stream->event.operands[0];
  Team *team = admit(builder, id, stream->event.operands[1]);
  uint32_t node = parspan_graph_add_node(graph, team->node, graph->nodes.at[team->node].site,
                                         PARSPAN_NODE_PART);
  Task *task = parspan_task_new(builder, team->fork_strand, node);
  Member *member = parspan_task_extras(task)->member = g_new(Member, 1);
  *member = (Member){
      .team = team, .node = node, .rank = stream->rank, .pieces = parspan_gate_new(builder)};
  task->started = true;
  graph->totals.arrivals += !graph->nodes.at[team->node].is_outside;
  if (team->size > 1)
    PARSPAN_VECTOR_PUSH(graph->bindings, node, stream->rank);
  begin_phase(builder, task, team->first);
  if (team->is_serial && stream->top) {
    task->path_ns = stream->top->path_ns;
    parspan_task_lend_parts(builder, stream->top, task);
  }
  parspan_task_continue(builder, task, team->fork_strand);
  parspan_stream_push(stream, task);
  if (++team->entered == team->size) {
    phase_unref(builder, g_steal_pointer(&team->first));
    forget_team(builder, id);
  }
}

/* A barrier also joins the tasks of any taskgroup that is open across it. */
static void lend_scopes(const Task *task, Phase *phase) {
  Gate *scope = task->scope;
  for (uint32_t i = 0; i < task->open_scopes; i++, scope = scope->outer)
    g_ptr_array_add(phase->scopes, parspan_gate_ref(scope));
}

static void arrive(ParspanBuilder *builder, Task *task) {
  Member *member = task->extras->member;
  if (!member->arrived) {
    parspan_member_end_construct(builder, task);
    lend_scopes(task, member->phase);
    member->arrived = true;
    phase_arrive(builder, member->phase, task->strand, task->ready_ns);
  }
  task->state = TASK_WAITING;
}

void parspan_on_barrier(ParspanBuilder *builder, Stream *stream) {
  if (parspan_task_member(stream->top))
    arrive(builder, stream->top);
}

/* Where a member came to the barrier with a plain WAIT, it counts as there only now: it may have
 * worked in between, combining a reduction. */
bool parspan_barrier_is_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  const Member *member = parspan_task_member(stream->top);
  if (!member)
    return true;
  arrive(builder, stream->top);
  return phase_is_over(builder, member->phase, ready_ns);
}

void parspan_on_join_barrier(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->top;
  Member *member = parspan_task_member(task);
  task->state = TASK_RUNNING;
  if (!member)
    return;
  Phase *phase = member->phase;
  member->barriers++;
  builder->graph->totals.arrivals += !builder->graph->is_outside;
  parspan_member_end_construct(builder, task); /* a construct does not outlive its phase */
  parspan_task_continue(builder, task, phase_end(builder, member->team, phase));
  parspan_gate_clear(builder, task->children);
  parspan_forget_accesses(builder, task);
  if (!phase->next)
    phase->next = phase_new(builder, member->team);
  begin_phase(builder, task, phase->next);
}

/* After a cancellation, members may pass different numbers of barriers. */
void parspan_on_leave_team(ParspanBuilder *builder, Stream *stream) {
  Member *member = parspan_task_member(stream->top);
  if (!member) {
    builder->graph->totals.missing_events++;
    return;
  }
  Task *task = parspan_stream_pop(stream);
  Team *team = member->team;
  bool in_barrier = member->arrived;
  arrive(builder, task);
  team->left++;
  for (Phase *later = member->phase->next; later; later = later->next)
    phase_arrive(builder, later, 0, 0);
  if (stream->top && stream->top->extras && stream->top->extras->forked == team && !team->last) {
    team->last = phase_ref(member->phase);
    team->ends_in_barrier = in_barrier;
    if (team->is_serial) {
      parspan_task_take_back(builder, stream->top, task);
      stream->top->state = TASK_MANAGING;
    }
  }
  parspan_task_free(builder, task);
}

bool parspan_team_is_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  const Team *team = stream->top->extras ? stream->top->extras->forked : NULL;
  if (!team || !team->last)
    return true;
  return team->ends_in_barrier ? phase_is_over(builder, team->last, ready_ns)
                               : tasks_are_over(builder, team->last, ready_ns);
}

void parspan_on_join_team(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->top;
  Team *team = g_steal_pointer(&parspan_task_extras(task)->forked);
  uint32_t end = team && team->last ? phase_end(builder, team, team->last) : 0;
  if (team && team->is_serial)
    parspan_task_continue(builder, task, task->strand);
  else
    parspan_task_join(builder, task);
  parspan_graph_add_edge(builder->graph, end);
  parspan_team_unref(builder, team);
}
