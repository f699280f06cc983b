/* A live task's record, and the strands that it adds to the graph. */
#include "profile/builder/state.h"

/* Over a week, in strands of four seconds. Only a damaged profile has a longer interval. */
#define LONGEST_INTERVAL_NS (UINT64_C(1) << 50)
/* Over 200 days for all such intervals together. Each takes a few bytes to ask for its strands. */
#define MAX_WHOLE_STRANDS (UINT64_C(1) << 22)

Task *parspan_task_new(ParspanBuilder *builder, uint32_t previous, uint32_t node) {
  Task *task = builder->free_tasks;
  if (task)
    builder->free_tasks = task->below;
  else
    g_ptr_array_add(builder->all_tasks, task = g_new(Task, 1));
  /* For the whole at once, gcc would use a string instruction, which is slow to start. */
  memset(task, 0, offsetof(Task, children));
  memset(&task->children, 0, sizeof *task - offsetof(Task, children));
  task->strand = previous;
  task->node = node;
  task->is_live = true;
  task->context = parspan_graph_context_of(builder->graph, previous);
  return task;
}

Extras *parspan_task_extras(Task *task) {
  if (!task->extras)
    task->extras = g_new0(Extras, 1);
  return task->extras;
}

void parspan_task_free(ParspanBuilder *builder, Task *task) {
  if (G_UNLIKELY(task->extras)) {
    parspan_dependences_free(builder, task);
    parspan_regions_end_with_task(builder, task);
    parspan_member_free(builder, task->extras->member);
    parspan_team_unref(builder, task->extras->forked);
    g_clear_pointer(&task->extras->estimate_notes, g_array_unref);
    g_free(task->extras);
  }
  parspan_gate_unref(builder, task->children);
  parspan_gate_unref(builder, task->siblings);
  parspan_gate_unref(builder, task->home);
  parspan_gate_unref(builder, task->scope);
  task->is_live = false;
  task->below = builder->free_tasks;
  builder->free_tasks = task;
}

static ParspanNote *note_of(ParspanBuilder *builder, Task *task) {
  if (!task->note)
    task->note = 1 + PARSPAN_VECTOR_PUSH(builder->graph->notes, task->strand, 1);
  return &builder->graph->notes.at[task->note - 1];
}

static void note_parts(ParspanBuilder *builder, Task *task) {
  note_of(builder, task)->parts = MAX((double)task->extras->parts / task->extras->peak, 1);
  g_array_append_val(task->extras->estimate_notes, task->note);
}

static inline void add_strand(ParspanBuilder *builder, Task *task, uint32_t previous) {
  task->strand = parspan_graph_add_strand(builder->graph, previous, task->node);
  task->note = 0;
  task->state = TASK_RUNNING;
}

__attribute__((noinline)) static void continue_in_full(ParspanBuilder *builder, Task *task,
                                                       uint32_t previous) {
  add_strand(builder, task, previous);
  parspan_graph_set_context(builder->graph, task->strand, task->context);
  if (task->extras && task->extras->parts > 1)
    note_parts(builder, task);
}

/* The usual case calls nothing, and so saves no registers. */
void parspan_task_continue(ParspanBuilder *builder, Task *task, uint32_t previous) {
  if (G_UNLIKELY(task->context || task->extras ||
                 builder->graph->strands.count == builder->graph->strands.capacity))
    continue_in_full(builder, task, previous);
  else
    add_strand(builder, task, previous);
}

void parspan_task_begin_parts(ParspanBuilder *builder, Task *task, uint64_t parts) {
  if (parts == 0)
    facts_of_node(builder, task->node)->as_scheduled = true;
  if (parts <= 1)
    return;
  Extras *extras = parspan_task_extras(task);
  extras->parts = parts;
  extras->peak = 1;
  if (!extras->estimate_notes)
    extras->estimate_notes = g_array_new(FALSE, FALSE, sizeof(uint32_t));
}

void parspan_task_skew_parts(ParspanBuilder *builder, Task *task, double peak) {
  task->extras->peak = peak;
  note_parts(builder, task);
}

uint64_t parspan_task_end_parts(ParspanBuilder *builder, Task *task) {
  uint64_t parts = task->extras ? task->extras->parts : 0;
  if (parts <= 1)
    return 1;
  facts_of_node(builder, task->node)->estimated = true;
  g_array_set_size(task->extras->estimate_notes, 0);
  task->extras->has_lost_estimate = false;
  task->extras->parts = 0;
  return parts;
}

/* Parts that wait for anything are no longer known to be equal and independent. */
static void withdraw_estimate(ParspanBuilder *builder, Task *task) {
  GArray *notes = task->extras->estimate_notes;
  for (guint i = 0; i < notes->len; i++)
    builder->graph->notes.at[g_array_index(notes, uint32_t, i) - 1].parts = 1;
  g_array_set_size(notes, 0);
  task->extras->parts = 0;
  facts_of_node(builder, task->node)->as_scheduled = true;
  facts_of_node(builder, task->node)->unmodelled |= task->extras->has_lost_estimate;
}

void parspan_task_join(ParspanBuilder *builder, Task *task) {
  if (G_UNLIKELY(task->extras)) {
    if (task->extras->parts > 1)
      withdraw_estimate(builder, task);
    task->extras->has_joined = true;
  }
  parspan_task_continue(builder, task, task->strand);
}

static bool has_parts(const Task *task) {
  return task->extras && task->extras->parts > 1;
}

void parspan_task_lend_parts(ParspanBuilder *builder, const Task *parent, Task *child) {
  if (!parent || !has_parts(parent))
    return;
  parspan_task_begin_parts(builder, child, parent->extras->parts);
  child->extras->peak = parent->extras->peak;
}

void parspan_task_take_back(ParspanBuilder *builder, Task *parent, Task *child) {
  if (has_parts(parent) && has_parts(child)) {
    GArray *notes = child->extras->estimate_notes;
    g_array_append_vals(parent->extras->estimate_notes, notes->data, notes->len);
    parent->extras->has_lost_estimate |= child->extras->has_lost_estimate;
    parspan_task_continue(builder, parent, parent->strand);
  } else {
    parspan_task_join(builder, parent);
  }
  parent->path_ns = MAX(parent->path_ns, child->path_ns);
}

/* Where one interval fills several strands, each takes the samples of its share of the time. */
static void take_hits(ParspanBuilder *builder, Stream *stream, const Interval *interval,
                      uint64_t left_ns) {
  uint64_t later_ns =
      left_ns ? (uint64_t)((double)interval->wall_ns * (double)left_ns / (double)interval->cost_ns)
              : 0;
  later_ns = MIN(later_ns, MIN(interval->wall_ns, interval->end_ns));
  parspan_hits_take(
      builder, stream,
      &(Interval){.wall_ns = interval->wall_ns - later_ns, .end_ns = interval->end_ns - later_ns});
}

static bool reserve_strands(ParspanBuilder *builder, uint64_t cost_ns) {
  uint64_t total = builder->whole_strands + cost_ns / UINT32_MAX;
  if (cost_ns > LONGEST_INTERVAL_NS || total > MAX_WHOLE_STRANDS)
    return false;
  builder->whole_strands = total;
  return true;
}

static void add_blocking(ParspanBuilder *builder, Task *task, uint64_t blocked_ns) {
  if (blocked_ns)
    note_of(builder, task)->blocked_ns += blocked_ns;
}

void parspan_task_charge_in_full(ParspanBuilder *builder, Stream *stream,
                                 const Interval *interval) {
  ParspanGraph *graph = builder->graph;
  Task *task = stream->top;
  uint64_t cost_ns = interval->cost_ns;
  if (G_UNLIKELY(cost_ns > UINT32_MAX) && !reserve_strands(builder, cost_ns)) {
    graph->totals.damaged = true;
    return;
  }
  uint64_t busy_ns =
      cost_ns + (builder->part->clock == PARSPAN_CLOCK_WALL ? 0 : interval->blocked_ns);
  task->busy_ns += busy_ns;
  task->path_ns += busy_ns;
  if (G_UNLIKELY(interval->absent_ns)) {
    graph->totals.blocked_ns += interval->blocked_ns;
    graph->totals.preempted_ns += interval->absent_ns - interval->blocked_ns;
    facts_of_node(builder, task->node)->blocked_ns += interval->blocked_ns;
  }
  uint64_t blocked_ns = interval->blocked_ns;
  while (G_UNLIKELY(cost_ns > UINT32_MAX - graph->strands.at[task->strand].cost_ns)) {
    uint32_t room_ns = UINT32_MAX - graph->strands.at[task->strand].cost_ns;
    uint64_t share_ns = parspan_share_ns(blocked_ns, room_ns / (double)cost_ns);
    add_blocking(builder, task, share_ns);
    blocked_ns -= share_ns;
    cost_ns -= room_ns;
    graph->strands.at[task->strand].cost_ns = UINT32_MAX;
    take_hits(builder, stream, interval, cost_ns);
    parspan_task_continue(builder, task, task->strand);
  }
  graph->strands.at[task->strand].cost_ns += (uint32_t)cost_ns;
  add_blocking(builder, task, blocked_ns);
  if (G_UNLIKELY(stream->sample < stream->samples_end &&
                 stream->sample->time_ns <= interval->end_ns))
    take_hits(builder, stream, interval, 0);
}

uint32_t parspan_task_branch(ParspanBuilder *builder, Task *task, uint32_t site) {
  if (!task->is_main)
    return task->node;
  if (site) {
    ParspanGraph *graph = builder->graph;
    uint32_t last = parspan_sites_serial_before(builder->sites, PARSPAN_SITE_INDEX_UNKNOWN);
    graph->nodes.at[task->node].site = parspan_sites_serial_before(builder->sites, site);
    if (builder->open_summary)
      graph->nodes.at[builder->open_summary].site = graph->nodes.at[task->node].site;
    builder->open_summary = 0;
    ParspanSiteFacts *own = facts_of_node(builder, task->node);
    parspan_usage_add(&own->usage, graph->facts[last].usage);
    graph->facts[last].usage = (ParspanTaskUsage){0};
    parspan_site_idleness_move(&graph->facts[last].idleness, &own->idleness);
    task->node = parspan_graph_add_node(graph, 0, last, PARSPAN_NODE_FINISH);
  }
  return 0;
}
