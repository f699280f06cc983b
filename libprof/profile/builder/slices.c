/* Follows the plan for a thread's leg, as if each slice had had events of its own. */
#include "profile/builder/team.h"

#include "profile/builder/intervals.h"

/* A loop's balance is judged for a machine of this size. */
#define MANY_CORES 64U

static void arm(Stream *stream) {
  stream->cut_ns =
      stream->slice < stream->plan.slices.count ? 0 : parspan_scout_next_ns(&stream->scout);
}

void parspan_slices_read_ahead(ParspanBuilder *builder, Stream *stream, const ParspanChunk *chunk) {
  parspan_scout_read(&stream->scout, builder->leg_pools, chunk, stream->samples);
  arm(stream);
}

static uint32_t store_shape(ParspanBuilder *builder, const GArray *shape) {
  uint32_t first = GPOINTER_TO_UINT(g_hash_table_lookup(builder->shapes, shape));
  if (first)
    return first;
  first = builder->graph->knots.count + 1;
  for (guint i = 0; i < shape->len; i++)
    PARSPAN_VECTOR_PUSH(builder->graph->knots, g_array_index(shape, ParspanKnot, i).place,
                        g_array_index(shape, ParspanKnot, i).cost);
  g_hash_table_insert(builder->shapes, g_array_ref((GArray *)shape), GUINT_TO_POINTER(first));
  return first;
}

static void shape_share(ParspanBuilder *builder, Task *task, Member *member,
                        const ParspanSlice *slice) {
  ParspanSiteFacts *facts = facts_of_node(builder, task->node);
  member->evenness = slice->evenness;
  facts->evenness = MAX(facts->evenness, (uint8_t)slice->evenness);
  if (!slice->shape || !member->binding || task->extras->parts <= 1)
    return;
  const ParspanKnot *shape = (const ParspanKnot *)slice->shape->data;
  uint64_t ranges = CLAMP(MANY_CORES / member->team->size, 1, slice->chunks);
  builder->graph->bindings.at[member->binding - 1].shape = store_shape(builder, slice->shape);
  member->peak = parspan_shape_peak(shape, ranges);
  parspan_task_skew_parts(builder, task, parspan_shape_peak(shape, slice->chunks));
}

static void end_slice(ParspanBuilder *builder, Task *task, Member *member) {
  if (member->is_in_slice)
    parspan_member_end_construct(builder, task);
}

static void begin_slice(ParspanBuilder *builder, Stream *stream, Member *member,
                        const ParspanSlice *slice) {
  Task *task = stream->top;
  uint32_t site = slice->found.site;
  if (parspan_scout_current(&stream->scout)->chunks) {
    shape_share(builder, task, member, slice);
  } else if (slice->found.kind == PARSPAN_FOUND_SOLO) {
    parspan_member_begin_solo(builder, task, site);
    member->is_in_slice = true;
  } else if (slice->found.kind == PARSPAN_FOUND_LOOP) {
    parspan_member_begin_found_share(builder, task, site, slice->chunks);
    member->is_in_slice = true;
    shape_share(builder, task, member, slice);
    builder->graph->facts[site].iterations += builder->graph->is_outside ? 0 : slice->iterations;
    builder->graph->facts[site].is_uncounted |= !slice->iterations;
    if (builder->phase.is_watched && !builder->graph->is_outside)
      builder->graph->facts[site].idleness.parts += MIN(slice->chunks, UINT32_MAX);
  } else {
    end_slice(builder, task, member);
  }
}

static void explain(ParspanBuilder *builder, const Task *task, const Member *member,
                    const ParspanSlice *slice, uint64_t cost_ns) {
  ParspanSiteFacts *facts = facts_of_node(builder, member->node);
  bool is_repeated = slice->doing == PARSPAN_DOING_REPEATED;
  if (task->node != member->node || slice->doing == PARSPAN_DOING_UNKNOWN)
    return;
  facts->explained_ns += cost_ns;
  facts->repeated_ns += is_repeated ? cost_ns : 0;
  facts->surplus_ns += is_repeated && member->rank ? cost_ns : 0;
}

/* Takes the part up to `end_ns` off the front of the interval. */
static Interval carve(Interval *interval, uint64_t end_ns) {
  uint64_t later_ns = MIN(interval->end_ns - MIN(end_ns, interval->end_ns), interval->wall_ns);
  double later = (double)later_ns / (double)MAX(interval->wall_ns, 1);
  Interval rest = {.wall_ns = later_ns,
                   .cost_ns = MIN(parspan_share_ns(interval->cost_ns, later), interval->cost_ns),
                   .absent_ns =
                       MIN(parspan_share_ns(interval->absent_ns, later), interval->absent_ns),
                   .end_ns = interval->end_ns};
  uint64_t absent_ns = interval->absent_ns - rest.absent_ns;
  uint64_t blocked_ns = MIN(parspan_share_ns(interval->blocked_ns, 1 - later), absent_ns);
  rest.blocked_ns =
      MIN(interval->blocked_ns - MIN(blocked_ns, interval->blocked_ns), rest.absent_ns);
  Interval first = {.wall_ns = interval->wall_ns - later_ns,
                    .cost_ns = interval->cost_ns - rest.cost_ns,
                    .absent_ns = absent_ns,
                    .blocked_ns = blocked_ns,
                    .end_ns = interval->end_ns - later_ns};
  *interval = rest;
  return first;
}

static void charge(ParspanBuilder *builder, Stream *stream, const Interval *interval,
                   uint64_t whole_ns) {
  if (builder->phase.is_watched) {
    parspan_account_interval(builder, stream, interval, true);
    stream->thread_account.paused_ns = 0;
  }
  parspan_interval_charge_work(builder, stream, interval, whole_ns);
}

/* Glue that stands for a loop has no site of its own, and is always a whole leg of one interval. */
static void charge_slice(ParspanBuilder *builder, Stream *stream, const ParspanSlice *slice,
                         const Interval *interval, uint64_t whole_ns) {
  Task *task = stream->top;
  Member *member = task->extras->member;
  bool is_assumed = !slice->found.kind && slice->chunks > 1 && !member->in_construct;
  if (is_assumed) {
    parspan_task_begin_parts(builder, task, slice->chunks);
    parspan_task_continue(builder, task, task->strand);
  }
  charge(builder, stream, interval, whole_ns);
  explain(builder, task, member, slice, interval->cost_ns);
  if (is_assumed) {
    parspan_task_end_parts(builder, task);
    parspan_task_continue(builder, task, task->strand);
  }
}

static void find_plan(ParspanBuilder *builder, Stream *stream) {
  const ParspanLeg *leg = parspan_scout_take(&stream->scout, stream->event_ns);
  if (leg) {
    parspan_scout_catch_up(&stream->scout, stream->samples, stream->event_ns);
    parspan_leg_plan(builder->leg_pools, leg, stream->event_ns, stream->samples, &stream->plan);
    stream->slice = 0;
    stream->has_begun_slice = false;
  }
  if (stream->slice < stream->plan.slices.count &&
      stream->event_ns > parspan_scout_current(&stream->scout)->end_ns)
    stream->slice = stream->plan.slices.count;
}

void parspan_slices_charge(ParspanBuilder *builder, Stream *stream, Interval interval,
                           uint64_t whole_ns) {
  Member *member = parspan_task_member(stream->top);
  bool is_members = member && !member->team->is_serial && !member->arrived;
  if (is_members)
    find_plan(builder, stream);
  if (!is_members || stream->slice == stream->plan.slices.count) {
    charge(builder, stream, &interval, whole_ns);
    arm(stream);
    return;
  }
  for (;; stream->slice++, stream->has_begun_slice = false) {
    const ParspanSlice *slice = &stream->plan.slices.at[stream->slice];
    if (!stream->has_begun_slice)
      begin_slice(builder, stream, member, slice);
    stream->has_begun_slice = true;
    Interval part = carve(&interval, slice->end_ns);
    charge_slice(builder, stream, slice, &part, whole_ns);
    if (slice->end_ns >= stream->event_ns)
      break;
  }
  arm(stream);
}
