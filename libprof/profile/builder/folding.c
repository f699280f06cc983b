/* Folds the graph that is being built. Whatever the builder still refers to is kept, and then
 * renumbered. */
#include "profile/builder/team.h"

#include "profile/fold/fold.h"

/* An estimate with more strands than this is folded, and can then no longer be withdrawn. */
#define MOST_ESTIMATED 1024U
#define FEW_CELLS 8U

/* Sets, since many things lead to one team or phase. */
typedef struct {
  ParspanBuilder *builder;
  GHashTable *strands; /* uint32_t * */
  GHashTable *nodes;
  GHashTable *tables; /* whose values are strands; a signal's has a node above that */
  GHashTable *phases;
} References;

static void refer_to_phases(References *references, const Team *team, Phase *phase) {
  for (; phase && g_hash_table_add(references->phases, phase); phase = phase->next) {
    g_hash_table_add(references->strands, &phase->end);
    for (guint i = 0; phase->found && i < phase->found->len; i++)
      g_hash_table_add(references->nodes, &((Construct *)phase->found->pdata[i])->node);
    for (guint i = 0; i < phase->constructs->len; i++) {
      Construct *construct = phase->constructs->pdata[i];
      if (construct->n_ended >= team->size)
        continue;
      g_hash_table_add(references->nodes, &construct->node);
      if (construct->posts)
        g_hash_table_add(references->tables, construct->posts);
    }
  }
}

static void refer_to_team(void *id, void *value, void *data) {
  References *references = data;
  Team *team = value;
  if (!team)
    return;
  g_hash_table_add(references->nodes, &team->node);
  g_hash_table_add(references->strands, &team->fork_strand);
  refer_to_phases(references, team, team->first);
  refer_to_phases(references, team, team->last);
}

static void refer_to_member(References *references, Member *member) {
  g_hash_table_add(references->nodes, &member->node);
  g_hash_table_add(references->strands, &member->entry);
  g_hash_table_add(references->strands, &member->anchor);
  g_hash_table_add(references->strands, &member->lead_in_of);
  refer_to_team(NULL, member->team, references);
  refer_to_phases(references, member->team, member->phase);
}

static void refer_to_task(References *references, Task *task) {
  g_hash_table_add(references->strands, &task->strand);
  g_hash_table_add(references->nodes, &task->node);
  Extras *extras = task->extras;
  if (!extras)
    return;
  g_hash_table_add(references->nodes, &extras->open_batch.node);
  g_hash_table_add(references->nodes, &extras->own_batch.node);
  refer_to_team(NULL, extras->forked, references);
  if (extras->member)
    refer_to_member(references, extras->member);
  GArray *notes = extras->estimate_notes;
  if (notes && notes->len > MOST_ESTIMATED) {
    extras->has_lost_estimate = true;
    g_array_set_size(notes, 0);
  }
  for (guint i = 0; notes && i < notes->len; i++) { /* they stand as strands meanwhile */
    uint32_t *note = &g_array_index(notes, uint32_t, i);
    *note = references->builder->graph->notes.at[*note - 1].strand;
    g_hash_table_add(references->strands, note);
  }
}

static void gather(References *references) {
  ParspanBuilder *builder = references->builder;
  for (guint i = 0; i < builder->all_tasks->len; i++)
    if (((Task *)builder->all_tasks->pdata[i])->is_live)
      refer_to_task(references, builder->all_tasks->pdata[i]);
  g_hash_table_foreach(builder->teams, refer_to_team, references);
  g_hash_table_add(references->tables, builder->fulfilled);
  g_hash_table_add(references->tables, builder->ended_threads);
  g_hash_table_add(references->tables, builder->signals);
  parspan_hand_overs_refer(builder, references->strands);
}

static void keep_strand(void *reference, void *same, void *fold) {
  parspan_fold_keep_strand(fold, *(uint32_t *)reference);
}

static void keep_node(void *reference, void *same, void *fold) {
  parspan_fold_keep_node(fold, *(uint32_t *)reference);
}

static void keep_value(void *key, void *value, void *fold) {
  parspan_fold_keep_strand(fold, (uint32_t)GPOINTER_TO_SIZE(value));
  parspan_fold_keep_node(fold, (uint32_t)(GPOINTER_TO_SIZE(value) >> 32));
}

static void keep_table(void *table, void *same, void *fold) {
  g_hash_table_foreach(table, keep_value, fold);
}

/* Of many finished siblings, only the last to end can hold their waiter up. One of each site stays
 * too, in case nothing ever waits for them. */
static void keep_cells(const ParspanBuilder *builder, ParspanFold *fold, const Gate *gate,
                       const Gate **seen_in) {
  uint32_t latest[2] = {0};
  for (uint32_t cell = gate->first_cell, count = 0; cell; cell = builder->cells.at[cell].next) {
    uint32_t strand = builder->cells.at[cell].strand;
    uint32_t site = parspan_graph_site_of(builder->graph, strand);
    if (count++ < FEW_CELLS || seen_in[site] != gate)
      parspan_fold_keep_strand(fold, strand);
    seen_in[site] = gate;
    for (int i = 0; i < 2; i++)
      if (parspan_fold_finish_ns(fold, strand, i) >= parspan_fold_finish_ns(fold, latest[i], i))
        latest[i] = strand;
  }
  parspan_fold_keep_strand(fold, latest[0]);
  parspan_fold_keep_strand(fold, latest[1]);
}

static void keep(const References *references, ParspanFold *fold) {
  const ParspanBuilder *builder = references->builder;
  g_hash_table_foreach(references->strands, keep_strand, fold);
  g_hash_table_foreach(references->nodes, keep_node, fold);
  g_hash_table_foreach(references->tables, keep_table, fold);
  g_autofree const Gate **seen_in = g_new0(const Gate *, builder->graph->n_sites);
  for (guint i = 0; i < builder->all_gates->len; i++)
    keep_cells(builder, fold, builder->all_gates->pdata[i], seen_in);
}

static void renumber_strand(void *reference, void *same, void *fold) {
  *(uint32_t *)reference = parspan_fold_find_strand(fold, *(uint32_t *)reference);
}

static void renumber_node(void *reference, void *same, void *fold) {
  *(uint32_t *)reference = parspan_fold_find_node(fold, *(uint32_t *)reference);
}

static void renumber_table(void *table, void *same, void *fold) {
  GHashTableIter entries;
  void *value;
  g_hash_table_iter_init(&entries, table);
  while (g_hash_table_iter_next(&entries, NULL, &value)) {
    uint64_t node = parspan_fold_find_node(fold, (uint32_t)(GPOINTER_TO_SIZE(value) >> 32));
    g_hash_table_iter_replace(
        &entries,
        as_key(node << 32 | parspan_fold_find_strand(fold, (uint32_t)GPOINTER_TO_SIZE(value))));
  }
}

static void renumber_cells(ParspanBuilder *builder, const ParspanFold *fold, Gate *gate) {
  for (uint32_t *link = &gate->first_cell; *link;) {
    uint32_t index = *link;
    Cell *cell = &builder->cells.at[index];
    bool was_start = !cell->strand;
    if ((cell->strand = parspan_fold_find_strand(fold, cell->strand)) || was_start) {
      gate->last_cell = index;
      link = &cell->next;
    } else {
      *link = cell->next;
      cell->next = builder->free_cell;
      builder->free_cell = index;
    }
  }
}

/* Counting from 1, as tasks and members do. */
static uint32_t note_number(const ParspanGraph *graph, uint32_t strand) {
  const ParspanNote *note = parspan_graph_note_of(graph, strand);
  return note ? (uint32_t)(note - graph->notes.at) + 1 : 0;
}

static void find_notes_and_binding(const ParspanGraph *graph, Task *task) {
  task->note = task->note ? note_number(graph, task->strand) : 0;
  GArray *notes = task->extras ? task->extras->estimate_notes : NULL;
  for (guint i = 0; notes && i < notes->len; i++)
    g_array_index(notes, uint32_t, i) = note_number(graph, g_array_index(notes, uint32_t, i));
  Member *member = parspan_task_member(task);
  if (member && member->binding) {
    const ParspanBinding *binding = parspan_graph_binding_of(graph, task->node);
    member->binding = binding ? (uint32_t)(binding - graph->bindings.at) + 1 : 0;
  }
}

static void forget_hold(void *number, void *stream, void *unused) {
  ((Stream *)stream)->hold = 0;
}

static void renumber(const References *references, ParspanFold *fold) {
  ParspanBuilder *builder = references->builder;
  g_hash_table_foreach(references->strands, renumber_strand, fold);
  g_hash_table_foreach(references->nodes, renumber_node, fold);
  g_hash_table_foreach(references->tables, renumber_table, fold);
  g_hash_table_foreach(builder->streams, forget_hold, NULL);
  for (guint i = 0; i < builder->all_gates->len; i++)
    renumber_cells(builder, fold, builder->all_gates->pdata[i]);
  for (guint i = 0; i < builder->all_tasks->len; i++)
    if (((Task *)builder->all_tasks->pdata[i])->is_live)
      find_notes_and_binding(builder->graph, builder->all_tasks->pdata[i]);
  builder->open_summary = parspan_fold_open_summary(fold);
}

static uint32_t find_open_serial(const ParspanBuilder *builder) {
  for (guint i = 0; i < builder->all_tasks->len; i++) {
    const Task *task = builder->all_tasks->pdata[i];
    if (task->is_live && task->is_main)
      return task->node;
  }
  return 0;
}

void parspan_builder_fold(ParspanBuilder *builder, uint32_t n_long) {
  builder->whole_strands = 0;
  builder->graph->glimpses.count = builder->graph->ports.count = builder->graph->turns.count = 0;
  g_autoptr(GHashTable) strands = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) nodes = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) tables = g_hash_table_new(NULL, NULL);
  g_autoptr(GHashTable) phases = g_hash_table_new(NULL, NULL);
  References references = {
      .builder = builder, .strands = strands, .nodes = nodes, .tables = tables, .phases = phases};
  parspan_groups_forget(builder, builder->folded_ns);
  builder->folded_ns = parspan_builder_totals(builder).run_ns;
  gather(&references);
  parspan_graph_sort(builder->graph);
  g_autoptr(ParspanFold) fold =
      parspan_fold_new(builder->graph, builder->part->clock == PARSPAN_CLOCK_WALL,
                       (uint32_t[]){find_open_serial(builder), builder->open_summary});
  keep(&references, fold);
  parspan_fold_apply(fold, n_long);
  renumber(&references, fold);
  parspan_locks_forget(builder);
  g_hash_table_remove_all(builder->shapes);
}
