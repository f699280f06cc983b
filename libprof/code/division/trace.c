/* Each pass goes through the function in order, and assumes that a place keeps its value round a
 * loop. An edge back that shows otherwise gives the place a symbol of its own in the next pass. */
#include "code/division/trace.h"

#include <math.h>
#include <string.h>

#define MOST_PASSES 40
#define MOST_JOINS 20000U
/* Of instructions run and places merged: about a second. */
#define BUDGET 60000000U
#define INSTRUCTION_COST 16U

struct ParspanJoin {
  ParspanState state;
  bool varies[PARSPAN_MOST_PLACES];
  /* What the edges back have shown. */
  bool is_head;
  bool knows_itself;
  bool is_guarded;
  bool is_shared;
};

static bool is_marked(const ParspanTracer *trace, ParspanValue value) {
  return parspan_value_marks(trace->values, value) & ~PARSPAN_FROM_ELSEWHERE;
}

static ParspanUnknown *merge_into(ParspanTracer *trace, uint32_t node, uint32_t purpose,
                                  ParspanValue other, ParspanHeld *held) {
  const ParspanValues *values = trace->values;
  uint32_t place = purpose % PARSPAN_MOST_PLACES;
  double rates[] = {parspan_value_rate(values, held->value), parspan_value_rate(values, other)};
  uint32_t name = parspan_tracer_name(trace, node, purpose,
                                      parspan_value_marks(values, held->value) |
                                          parspan_value_marks(values, other),
                                      rates[fabs(rates[1]) > fabs(rates[0])]);
  ParspanUnknown *symbol = parspan_values_symbol(values, name);
  symbol->is_merged = true;
  symbol->place = place;
  symbol->is_stack = place == PARSPAN_RSP;
  held->value = parspan_value_of_symbol(trace->values, name);
  return symbol;
}

/* What comes from nowhere known and has no marks needs no name. */
static void flow_forward(ParspanTracer *trace, uint32_t node, const ParspanState *from) {
  ParspanState *to = &trace->joins[node]->state;
  if (!to->is_reached) {
    *to = *from;
    return;
  }
  to->knows_itself |= from->knows_itself;
  to->is_guarded |= from->is_guarded;
  to->solo = from->solo ? to->solo : 0;
  to->guard = from->guard == to->guard ? to->guard : 0;
  for (uint32_t place = 0; place < trace->n_places; place++) {
    ParspanHeld *held = &to->at[place];
    ParspanValue other = from->at[place].value;
    held->is_narrow |= from->at[place].is_narrow;
    if (held->value == other)
      continue;
    if ((held->value && other) || is_marked(trace, held->value | other))
      merge_into(trace, node, PARSPAN_MERGED_AHEAD + place, other, held);
    else
      held->value = 0;
  }
}

static void enter_loop(ParspanTracer *trace, uint32_t node) {
  ParspanJoin *join = trace->joins[node];
  join->state.knows_itself |= join->knows_itself;
  join->state.is_guarded |= join->is_guarded;
  join->state.solo = join->is_shared ? 0 : join->state.solo;
  for (uint32_t place = 0; place < trace->n_places; place++) {
    ParspanHeld *held = &join->state.at[place];
    ParspanValue first = held->value;
    if (!join->varies[place])
      continue;
    ParspanUnknown *symbol = merge_into(trace, node, place, first, held);
    symbol->marks |= PARSPAN_FROM_ELSEWHERE;
    symbol->first = first;
    symbol->step = 0;
    symbol->is_irregular = !symbol->first;
  }
}

static void learn(ParspanTracer *trace, bool *fact, bool is_shown) {
  trace->has_changed |= is_shown && !*fact;
  *fact |= is_shown;
}

/* Where gcc has copied a counter's step onto several paths, they merge again in the same place. */
static void take_turn(ParspanTracer *trace, uint32_t place, ParspanValue at_head,
                      ParspanValue at_end) {
  uint32_t base = parspan_value_find_base(trace->values, at_end);
  const ParspanUnknown *last = parspan_values_symbol(trace->values, base);
  bool is_copied_step =
      last->is_merged && last->place == place && parspan_value_sum(trace->values, at_end)->constant;
  ParspanValue step =
      parspan_value_add(trace->values, at_end, -1,
                        is_copied_step ? parspan_value_of_symbol(trace->values, base) : at_head);
  ParspanMarks marks = parspan_value_marks(trace->values, at_end);
  ParspanUnknown *symbol =
      parspan_values_symbol(trace->values, parspan_value_find_base(trace->values, at_head));
  trace->has_changed |= (marks & ~symbol->marks) != 0;
  symbol->marks |= marks;
  symbol->is_irregular |= !step || (symbol->step && symbol->step != step);
  symbol->step = step;
}

static void flow_back(ParspanTracer *trace, uint32_t node, const ParspanState *from) {
  ParspanJoin *join = trace->joins[node];
  if (!join->state.is_reached)
    return;
  learn(trace, &join->is_head, true);
  learn(trace, &join->knows_itself, from->knows_itself);
  learn(trace, &join->is_guarded, from->is_guarded);
  learn(trace, &join->is_shared, !from->solo);
  for (uint32_t place = 0; place < trace->n_places; place++) {
    ParspanValue at_head = join->state.at[place].value;
    ParspanValue at_end = from->at[place].value;
    const ParspanUnknown *symbol =
        parspan_values_symbol(trace->values, parspan_value_find_base(trace->values, at_head));
    if (join->varies[place] && symbol->is_merged && symbol->node == node)
      take_turn(trace, place, at_head, at_end);
    else
      learn(trace, &join->varies[place],
            at_head != at_end && (at_head || is_marked(trace, at_end)));
  }
}

static void leave_block(ParspanTracer *trace, ParspanState *state, uint32_t node) {
  const ParspanFlow *flow = trace->flow;
  uint32_t solo = state->solo;
  uint32_t guard = state->guard;
  PARSPAN_EACH_EDGE (next, flow->next, node) {
    state->solo = solo;
    state->guard = guard;
    parspan_state_follow(trace, state, node, *next);
    if (flow->nodes[*next].order > flow->nodes[node].order)
      flow_forward(trace, *next, state);
    else
      flow_back(trace, *next, state);
  }
}

static bool runs_on(const ParspanTracer *trace, uint32_t node) {
  return node + 1 < trace->flow->count && !trace->joins[node + 1];
}

/* Returns what it cost. */
static uint64_t make_pass(ParspanTracer *trace, uint32_t arguments) {
  const ParspanFlow *flow = trace->flow;
  uint64_t cost = 0;
  for (uint32_t i = 0; i < flow->count; i++)
    if (trace->joins[i])
      trace->joins[i]->state.is_reached = false;
  parspan_state_enter(trace, &trace->joins[flow->entry]->state, arguments);
  for (uint32_t i = 0; i < flow->count && cost < BUDGET; i++) {
    uint32_t node = flow->order[i];
    if (!trace->joins[node] || !trace->joins[node]->state.is_reached)
      continue;
    if (trace->joins[node]->is_head)
      enter_loop(trace, node);
    ParspanState state = trace->joins[node]->state;
    for (parspan_state_execute(trace, &state, node); runs_on(trace, node); cost += INSTRUCTION_COST)
      parspan_state_execute(trace, &state, ++node);
    leave_block(trace, &state, node);
    cost += (uint64_t)trace->n_places * (1 + flow->next.first[node + 1] - flow->next.first[node]);
  }
  return cost;
}

static bool begins_block(const ParspanFlow *flow, uint32_t node) {
  const uint32_t *first = &flow->previous.first[node];
  return node == flow->entry || first[1] - first[0] != 1 ||
         flow->previous.nodes[first[0]] + 1 != node ||
         flow->next.first[node] - flow->next.first[node - 1] != 1 ||
         flow->nodes[node - 1].operation.action == PARSPAN_DO_BRANCH;
}

static guint hash_slot(const void *key) {
  return (guint)(GPOINTER_TO_SIZE(key) * UINT64_C(0x9e3779b97f4a7c15) >> 32);
}

ParspanTracer *parspan_tracer_new(ParspanFunctions *functions, const ParspanFlow *flow,
                                  uint32_t arguments) {
  uint32_t n_joins = 0;
  for (uint32_t i = 0; i < flow->count; i++)
    n_joins += begins_block(flow, i);
  if (flow->entry >= flow->count || n_joins > MOST_JOINS)
    return NULL;
  ParspanTracer *trace = g_new(ParspanTracer, 1);
  *trace = (ParspanTracer){.functions = functions,
                           .flow = flow,
                           .values = parspan_values_new(),
                           .joins = g_new0(ParspanJoin *, flow->count),
                           .sides = g_new0(ParspanSides, flow->count),
                           .places = g_hash_table_new(hash_slot, NULL),
                           .n_places = PARSPAN_FIRST_SLOT,
                           .has_changed = true};
  for (uint32_t i = 0; i < flow->count; i++)
    trace->joins[i] = begins_block(flow, i) ? g_new0(ParspanJoin, 1) : NULL;
  uint64_t cost = 0;
  for (int pass = 0; pass < MOST_PASSES && trace->has_changed && cost < BUDGET; pass++) {
    trace->has_changed = false;
    cost += make_pass(trace, arguments);
  }
  if (trace->has_changed || cost >= BUDGET)
    g_clear_pointer(&trace, parspan_tracer_free);
  return trace;
}

void parspan_tracer_free(ParspanTracer *trace) {
  for (uint32_t i = 0; i < trace->flow->count; i++)
    g_free(trace->joins[i]);
  g_free(trace->joins);
  g_free(trace->sides);
  g_hash_table_unref(trace->places);
  parspan_values_free(trace->values);
  g_free(trace);
}

void parspan_tracer_find_state(ParspanTracer *trace, uint32_t node, ParspanState *state) {
  uint32_t first = node;
  while (!trace->joins[first])
    first--;
  *state = trace->joins[first]->state;
  for (uint32_t i = first; state->is_reached && i < node; i++)
    parspan_state_execute(trace, state, i);
}

uint32_t parspan_tracer_find_guard(const ParspanTracer *trace, uint32_t node) {
  return trace->joins[node] ? trace->joins[node]->state.guard : 0;
}
