/* By default, gcc divides a loop's count by the team's size, and the quotient bounds the loop. With
 * a chunk size, a counter starts from the thread's number and steps by the team's size. */
#include "code/division/divided.h"

#include <math.h>

#define MOST_LANES 256
/* Instructions before a test that comes first in its loop. */
#define LONGEST_PREAMBLE 16U

typedef struct {
  ParspanTracer *trace;
  ParspanValues *values;
  uint32_t loop;
  uint32_t branch;
  ParspanCondition to_stay;
} Exit;

static bool arises_in(const Exit *exit, uint32_t symbol) {
  return parspan_flow_is_inside(exit->trace->flow,
                                parspan_values_symbol(exit->values, symbol)->node, exit->loop);
}

static unsigned count_varying(const Exit *exit, ParspanValue value, uint32_t *last) {
  const ParspanSum *sum = parspan_value_sum(exit->values, value);
  unsigned count = 0;
  for (unsigned i = 0; i < parspan_sum_count(sum); i++)
    if (arises_in(exit, sum->symbols[i]) && count++ == 0 && last)
      *last = sum->symbols[i];
  return count;
}

static bool has_counter(const Exit *exit, ParspanValue value) {
  const ParspanSum *sum = parspan_value_sum(exit->values, value);
  for (unsigned i = 0; i < parspan_sum_count(sum); i++) {
    const ParspanUnknown *symbol = parspan_values_symbol(exit->values, sum->symbols[i]);
    if (symbol->is_merged && exit->trace->flow->nodes[symbol->node].loop == exit->loop)
      return true;
  }
  return false;
}

/* Whether the value is from both the team's size and the thread's number, and `bound` from neither.
 */
static bool goes_round_team(const Exit *exit, ParspanValue value, ParspanValue bound) {
  return (parspan_value_marks(exit->values, value) &
          (PARSPAN_FROM_TEAM | PARSPAN_FROM_REMAINDER | PARSPAN_FROM_QUOTIENT)) ==
             PARSPAN_FROM_TEAM &&
         !(parspan_value_marks(exit->values, bound) & PARSPAN_FROM_TEAM) &&
         count_varying(exit, value, NULL);
}

static bool tests_first(const Exit *exit) {
  const ParspanFlow *flow = exit->trace->flow;
  uint32_t head = flow->loops[exit->loop].head;
  if (exit->branch - head > LONGEST_PREAMBLE)
    return false;
  for (uint32_t i = head; i < exit->branch; i++)
    if (flow->nodes[i].operation.action >= PARSPAN_DO_REPEAT)
      return false;
  uint32_t n_after = 0;
  for (uint32_t i = 0; i < flow->count; i++)
    n_after += i - head > exit->branch - head && parspan_flow_is_inside(flow, i, exit->loop);
  return n_after > exit->branch - head;
}

static ParspanValue without_constant(const Exit *exit, ParspanValue value) {
  return parspan_value_add(
      exit->values, value, -1,
      parspan_value_of_number(exit->values, parspan_value_sum(exit->values, value)->constant));
}

/* A value that comes only from the division is the share's end, or else its size. */
static void offer_extent(const Exit *exit, ParspanValue value, ParspanDivided *divided) {
  ParspanMarks marks = parspan_value_marks(exit->values, value);
  ParspanExtentKind kind = marks & PARSPAN_FROM_THREAD ? PARSPAN_EXTENT_END : PARSPAN_EXTENT_SHARE;
  double rate = parspan_value_rate(exit->values, value);
  if (marks & PARSPAN_FROM_ELSEWHERE || rate == 0 || divided->extents[kind])
    return;
  divided->extents[kind] = without_constant(exit, value);
  divided->scales[kind] = rate;
}

/* The dividend of a partition by hand may be no count, but `count + size - 1` or `count * thread`.
 */
static void offer_dividend(const Exit *exit, ParspanMarks marks, ParspanDivided *divided) {
  for (uint32_t i = 0; i < exit->trace->n_quotients; i++) {
    ParspanValue dividend = exit->trace->quotients[i].dividend;
    if (marks == parspan_quotient_mark(i) &&
        !(parspan_value_marks(exit->values, dividend) & ~PARSPAN_FROM_ELSEWHERE)) {
      divided->extents[PARSPAN_EXTENT_ALL] = dividend;
      divided->scales[PARSPAN_EXTENT_ALL] = 1;
    }
  }
}

static void measure_block(const Exit *exit, uint32_t counter, int64_t factor,
                          ParspanDivided *divided) {
  ParspanValues *values = exit->values;
  ParspanValue bound = parspan_value_add(values, divided->distance, -factor,
                                         parspan_value_of_symbol(values, counter));
  ParspanValue length =
      parspan_value_add(values, bound, factor, parspan_values_symbol(values, counter)->first);
  double lanes = -(double)parspan_value_sum(values, divided->step)->constant /
                 parspan_value_rate(values, length);
  bool has_lanes = lanes > 0.99 && lanes <= MOST_LANES && fabs(lanes - round(lanes)) < 0.01;
  divided->lanes = has_lanes ? (uint32_t)round(lanes) : 1;
  if (has_lanes || !(divided->found.flags & PARSPAN_FOUND_BY_RUNTIME))
    divided->found.flags |= PARSPAN_FOUND_IN_ORDER;
  if (!has_lanes)
    return;
  offer_extent(exit, bound, divided);
  offer_extent(exit, length, divided);
  offer_dividend(exit, parspan_value_marks(values, length) & PARSPAN_FROM_QUOTIENT, divided);
}

/* A counter that starts at a multiple of the thread's number is compared with the loop's count. */
static void measure_cyclic(const Exit *exit, uint32_t counter, ParspanDivided *divided) {
  ParspanSides sides = exit->trace->sides[exit->branch];
  bool is_left = count_varying(exit, sides.left, NULL);
  const ParspanSum *first =
      parspan_value_sum(exit->values, parspan_values_symbol(exit->values, counter)->first);
  if (parspan_sum_count(first) != 1 || first->constant ||
      parspan_value_find_factor(exit->values, is_left ? sides.left : sides.right, counter) != 1)
    return;
  divided->extents[PARSPAN_EXTENT_ALL] =
      parspan_value_add(exit->values, is_left ? sides.right : sides.left, divided->includes_end,
                        parspan_value_of_number(exit->values, 1));
  divided->scales[PARSPAN_EXTENT_ALL] = 1;
}

static bool is_regular(const Exit *exit, const ParspanUnknown *symbol) {
  return symbol->node == exit->trace->flow->loops[exit->loop].head && symbol->step &&
         !symbol->is_irregular && !count_varying(exit, symbol->step, NULL);
}

/* The counter is whatever the loop's head has in the place that is tested. */
static void measure(const Exit *exit, ParspanValue distance, ParspanDivided *divided) {
  uint32_t counter = 0;
  if (count_varying(exit, distance, &counter) != 1 ||
      !parspan_values_symbol(exit->values, counter)->is_merged)
    return;
  int64_t factor = parspan_value_find_factor(exit->values, distance, counter);
  ParspanValue tested = parspan_value_of_symbol(exit->values, counter);
  counter = parspan_values_name(exit->values, exit->trace->flow->loops[exit->loop].head,
                                parspan_values_symbol(exit->values, counter)->place);
  if (!is_regular(exit, parspan_values_symbol(exit->values, counter)) || factor == INT64_MIN)
    return;
  distance = parspan_value_add(
      exit->values, distance, factor,
      parspan_value_add(exit->values, parspan_value_of_symbol(exit->values, counter), -1, tested));
  divided->distance = distance;
  divided->step = parspan_value_add(exit->values, parspan_value_of_number(exit->values, 0), factor,
                                    parspan_values_symbol(exit->values, counter)->step);
  divided->includes_end = exit->to_stay == PARSPAN_IF_REACHED;
  divided->tests_first = tests_first(exit);
  if (divided->found.flags & PARSPAN_FOUND_CYCLIC)
    measure_cyclic(exit, counter, divided);
  else if (parspan_value_is_number(exit->values, divided->step))
    measure_block(exit, counter, factor, divided);
}

/* Where the test is no sum of a counter and a bound, any counter of turns will do. One that goes
 * round the team starts within its first step. */
static void count_turns(const Exit *exit, ParspanDivided *divided) {
  ParspanValues *values = exit->values;
  ParspanState state;
  parspan_tracer_find_state(exit->trace, exit->trace->flow->loops[exit->loop].head, &state);
  for (uint32_t place = 0; place < exit->trace->n_places && !divided->step; place++) {
    ParspanValue counter = state.at[place].value;
    ParspanUnknown symbol =
        *parspan_values_symbol(values, parspan_value_find_base(values, counter));
    bool goes_round = parspan_value_marks(values, symbol.first) == PARSPAN_FROM_THREAD &&
                      parspan_value_marks(values, symbol.step) == PARSPAN_FROM_SIZE;
    bool counts = parspan_value_is_number(values, symbol.first) &&
                  symbol.step == parspan_value_of_number(values, 1);
    if (!is_regular(exit, &symbol) || (!goes_round && !counts))
      continue;
    divided->distance = counts ? parspan_value_add(values, counter, -1, symbol.first) : counter;
    divided->step = symbol.step;
    divided->only_counts = true;
  }
}

static uint32_t flags_of(const ParspanTracer *trace, ParspanMarks marks) {
  uint32_t flags = 0;
  for (uint32_t i = 0; i < trace->n_quotients; i++) {
    if (marks & parspan_quotient_mark(i) && trace->quotients[i].is_by_runtime)
      flags |=
          PARSPAN_FOUND_BY_RUNTIME | (trace->quotients[i].is_cyclic ? PARSPAN_FOUND_CYCLIC : 0);
  }
  return flags;
}

static void judge(const Exit *exit, ParspanDivided *divided) {
  ParspanSides sides = exit->trace->sides[exit->branch];
  ParspanMarks marks = parspan_value_marks(exit->values, sides.left) |
                       parspan_value_marks(exit->values, sides.right);
  bool is_block = marks & PARSPAN_FROM_QUOTIENT & ~divided->quotients &&
                  (has_counter(exit, sides.left) || has_counter(exit, sides.right));
  bool is_cyclic = goes_round_team(exit, sides.left, sides.right) ||
                   goes_round_team(exit, sides.right, sides.left);
  if (divided->has_barrier || (divided->step && !divided->only_counts) || (!is_block && !is_cyclic))
    return;
  divided->found =
      (ParspanFoundCode){.kind = PARSPAN_FOUND_LOOP,
                         .flags = is_cyclic ? PARSPAN_FOUND_CYCLIC : flags_of(exit->trace, marks),
                         .address = exit->trace->flow->nodes[exit->branch].operation.address};
  divided->lanes = 1;
  divided->distance = divided->step = 0;
  divided->only_counts = false;
  measure(exit, parspan_value_add(exit->values, sides.right, -1, sides.left), divided);
  if (!divided->step)
    count_turns(exit, divided);
}

static void judge_exits(ParspanTracer *trace, uint32_t branch, ParspanDivided *all) {
  const ParspanFlow *flow = trace->flow;
  const ParspanOperation *own = &flow->nodes[branch].operation;
  PARSPAN_EACH_EDGE (next, flow->next, branch) {
    bool is_taken = flow->nodes[*next].operation.address == own->target;
    for (uint32_t loop = flow->nodes[branch].loop; !parspan_flow_is_inside(flow, *next, loop);
         loop = flow->loops[loop].parent)
      judge(&(Exit){.trace = trace,
                    .values = trace->values,
                    .loop = loop,
                    .branch = branch,
                    .to_stay = own->condition ^ is_taken},
            &all[loop]);
  }
}

/* Returns a new array that says which loops make a call. */
static bool *survey(ParspanTracer *trace, ParspanDivided *all) {
  const ParspanFlow *flow = trace->flow;
  bool *calls = g_new0(bool, flow->n_loops);
  for (const ParspanFlowNode *node = flow->nodes; node < flow->nodes + flow->count; node++) {
    bool is_call = node->operation.action == PARSPAN_DO_CALL;
    calls[node->loop] |= is_call || node->operation.action == PARSPAN_DO_REPEAT;
    all[node->loop].has_barrier |=
        is_call && parspan_functions_call(trace->functions, node).has_barrier;
  }
  for (uint32_t i = 0; i < trace->n_quotients; i++)
    all[flow->nodes[trace->quotients[i].node].loop].quotients |= parspan_quotient_mark(i);
  for (uint32_t i = flow->n_loops - 1; i > 0; i--) {
    all[flow->loops[i].parent].has_barrier |= all[i].has_barrier;
    all[flow->loops[i].parent].quotients |= all[i].quotients;
  }
  return calls;
}

ParspanDivided *parspan_divided_find_all(ParspanTracer *trace) {
  const ParspanFlow *flow = trace->flow;
  ParspanDivided *all = g_new0(ParspanDivided, flow->n_loops);
  g_autofree bool *calls = survey(trace, all);
  for (uint32_t i = 0; i < flow->count; i++)
    if (flow->nodes[i].operation.action == PARSPAN_DO_BRANCH)
      judge_exits(trace, i, all);
  for (uint32_t i = 1; i < flow->n_loops; i++) {
    all[i].found.flags |= flow->loops[i].children || calls[i] ? 0 : PARSPAN_FOUND_FINE;
    for (uint32_t outer = flow->loops[i].parent; outer; outer = flow->loops[outer].parent)
      all[i].found.flags |= all[outer].has_barrier ? 0 : PARSPAN_FOUND_REPEATS;
  }
  return all;
}
