/* Annotated regions. A task is inside those that it was spawned in, and those that it has begun. */
#include "profile/builder/state.h"

/* A region that is begun inside itself changes nothing, which keeps contexts few. */
static uint32_t context_with(ParspanBuilder *builder, uint32_t outer, uint32_t region) {
  ParspanGraph *graph = builder->graph;
  if (parspan_context_has(graph, outer, region))
    return outer;
  void *key = as_key((uint64_t)outer << 32 | region);
  uint32_t context = GPOINTER_TO_UINT(g_hash_table_lookup(builder->contexts, key));
  if (!context) {
    bool is_chosen = region == builder->phase.region || graph->contexts.at[outer].is_chosen;
    context = PARSPAN_VECTOR_PUSH(graph->contexts, outer, region, is_chosen);
    g_hash_table_insert(builder->contexts, key, GUINT_TO_POINTER(context));
  }
  return context;
}

static void set_context(ParspanBuilder *builder, Stream *stream, uint32_t context) {
  Task *task = stream->top;
  if (context == task->context)
    return;
  parspan_phase_cross(builder, task, context, stream->now_ns);
  task->context = context;
  TaskState state = task->state;
  parspan_task_continue(builder, task, task->strand);
  task->state = state;
}

/* 0 for a name that the profile lacks. */
static uint32_t region_operand(ParspanBuilder *builder, const Stream *stream) {
  const GArray *names = builder->part->regions;
  uint64_t number = stream->event.operands[0];
  bool is_named = number < builder->graph->n_regions && g_array_index(names, char *, number);
  builder->graph->totals.unnamed_regions += !is_named;
  return is_named ? (uint32_t)number : 0;
}

static OpenRegion *find_open(const Extras *extras, uint32_t region) {
  for (uint32_t i = 0; i < extras->regions.count; i++)
    if (extras->regions.at[i].region == region)
      return &extras->regions.at[i];
  return NULL;
}

void parspan_on_begin_region(ParspanBuilder *builder, Stream *stream) {
  uint32_t region = region_operand(builder, stream);
  if (!region)
    return;
  Extras *extras = parspan_task_extras(stream->top);
  OpenRegion *open = find_open(extras, region);
  if (open)
    open->depth++;
  else
    PARSPAN_VECTOR_PUSH(extras->regions, region, stream->top->context, 1);
  set_context(builder, stream, context_with(builder, stream->top->context, region));
  builder->graph->regions[region].count += parspan_phase_holds(builder, stream);
}

/* Regions may overlap, so those begun later stay open. */
void parspan_on_end_region(ParspanBuilder *builder, Stream *stream) {
  uint32_t region = region_operand(builder, stream);
  Extras *extras = parspan_task_extras(stream->top);
  OpenRegion *open = find_open(extras, region);
  if (region && !open)
    builder->graph->regions[region].stray_ends++;
  if (!open || --open->depth > 0)
    return;
  uint32_t context = open->outer_context;
  for (const OpenRegion *last = extras->regions.at + --extras->regions.count; open < last; open++) {
    *open =
        (OpenRegion){.region = open[1].region, .outer_context = context, .depth = open[1].depth};
    context = context_with(builder, context, open->region);
  }
  set_context(builder, stream, context);
}

void parspan_regions_end_with_task(ParspanBuilder *builder, Task *task) {
  Extras *extras = task->extras;
  for (uint32_t i = 0; i < extras->regions.count; i++)
    builder->graph->regions[extras->regions.at[i].region].unended += extras->regions.at[i].depth;
  if (extras->regions.count)
    parspan_phase_cross(builder, task, extras->regions.at[0].outer_context, task->ready_ns);
  g_free(extras->regions.at);
}
