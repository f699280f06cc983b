#include "code/team-code.h"

#include "code/division/divided.h"
#include "code/spin.h"

#include <math.h>

typedef struct {
  ParspanTracer *trace; /* NULL if the function could not be followed */
  ParspanDivided *loops;
} Function;

typedef struct {
  ParspanCodeSpot spot;
  const ParspanDivided *loop;
  ParspanRecipe distance;
  ParspanRecipe step;
  ParspanRecipe extents[PARSPAN_N_EXTENT_KINDS];
} Spot;

struct ParspanTeamCode {
  const ParspanText *text;
  ParspanFunctions *functions;
  GHashTable *followed; /* Function, by start and arguments */
  GHashTable *spots;    /* Spot, by address and arguments */
};

static void free_function(void *data) {
  Function *function = data;
  g_clear_pointer(&function->trace, parspan_tracer_free);
  g_free(function->loops);
  g_free(function);
}

ParspanTeamCode *parspan_team_code_new(const ParspanText *text) {
  ParspanTeamCode *code = g_new(ParspanTeamCode, 1);
  *code = (ParspanTeamCode){.text = text,
                            .functions = parspan_functions_new(text),
                            .followed = g_hash_table_new_full(NULL, NULL, NULL, free_function),
                            .spots = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
  return code;
}

void parspan_team_code_free(ParspanTeamCode *code) {
  g_hash_table_unref(code->spots);
  g_hash_table_unref(code->followed);
  parspan_functions_free(code->functions);
  g_free(code);
}

/* No module is near a terabyte long. */
static void *key_of(uint64_t address, uint32_t arguments, bool is_caller) {
  return GSIZE_TO_POINTER(address ^ (uint64_t)arguments << 40 ^ (uint64_t)is_caller << 39);
}

static const Function *follow(ParspanTeamCode *code, const ParspanFlow *flow, uint32_t arguments) {
  void *key = key_of(flow->start, arguments, false);
  Function *function = g_hash_table_lookup(code->followed, key);
  if (!function) {
    g_hash_table_insert(code->followed, key, function = g_new0(Function, 1));
    function->trace = parspan_tracer_new(code->functions, flow, arguments);
    function->loops = function->trace ? parspan_divided_find_all(function->trace) : NULL;
  }
  return function;
}

static void find_recipes(Spot *spot, ParspanTracer *trace, const ParspanState *state,
                         uint16_t lost) {
  spot->spot.found = spot->loop->found;
  spot->distance = parspan_recipe_find(trace, state, lost, spot->loop->distance);
  spot->step = parspan_recipe_find(trace, state, lost, spot->loop->step);
  for (size_t kind = 0; kind < PARSPAN_N_EXTENT_KINDS; kind++)
    spot->extents[kind] = parspan_recipe_find(trace, state, lost, spot->loop->extents[kind]);
}

/* A loop that only fills or copies becomes a call or a string instruction. */
static bool is_divided_copy(const ParspanTracer *trace, uint32_t node) {
  return trace->flow->nodes[node].operation.action != PARSPAN_DO_BRANCH &&
         parspan_value_marks(trace->values, trace->sides[node].left) & PARSPAN_FROM_QUOTIENT;
}

/* Unrolling puts a loop's first iterations in front of it, behind the same test of its bounds. */
static const ParspanDivided *find_loop_ahead(const Function *function, uint32_t node,
                                             uint32_t guard) {
  const ParspanFlow *flow = function->trace->flow;
  for (uint32_t i = 1; guard && i < flow->n_loops; i++) {
    uint32_t head = flow->loops[i].head;
    if (function->loops[i].found.kind && flow->nodes[head].order > flow->nodes[node].order &&
        parspan_tracer_find_guard(function->trace, head) == guard)
      return &function->loops[i];
  }
  return NULL;
}

static void describe(ParspanTeamCode *code, const Function *function, uint32_t node, bool is_caller,
                     Spot *spot) {
  ParspanTracer *trace = function->trace;
  const ParspanFlowNode *nodes = trace->flow->nodes;
  ParspanState state;
  parspan_tracer_find_state(trace, node, &state);
  if (!state.is_reached)
    return;
  for (uint32_t loop = nodes[node].loop; loop; loop = trace->flow->loops[loop].parent) {
    spot->loop = function->loops[loop].found.kind ? &function->loops[loop] : spot->loop;
    spot->spot.is_looping |= !function->loops[loop].has_barrier;
  }
  spot->spot.asks_team = trace->asks_team;
  spot->spot.is_alike = !state.knows_itself && !state.is_guarded;
  spot->spot.arguments = is_caller ? parspan_state_describe_call(trace, &state) : 0;
  if (!spot->loop && !state.solo && !is_divided_copy(trace, node))
    spot->loop = find_loop_ahead(function, node, state.guard);
  if (spot->loop)
    find_recipes(spot, trace, &state,
                 is_caller ? parspan_functions_call(code->functions, &nodes[node]).writes : 0);
  else if (is_divided_copy(trace, node))
    spot->spot.found = (ParspanFoundCode){.kind = PARSPAN_FOUND_LOOP,
                                          .flags = PARSPAN_FOUND_FINE,
                                          .address = nodes[node].operation.address};
  else if (state.solo)
    spot->spot.found = (ParspanFoundCode){.kind = PARSPAN_FOUND_SOLO,
                                          .address = nodes[state.solo - 1].operation.address};
}

const ParspanCodeSpot *parspan_team_code_look(ParspanTeamCode *code, uint64_t address,
                                              uint32_t arguments, bool is_caller) {
  void *key = key_of(address, arguments, is_caller);
  Spot *spot = g_hash_table_lookup(code->spots, key);
  if (spot)
    return &spot->spot;
  g_hash_table_insert(code->spots, key, spot = g_new0(Spot, 1));
  if (!is_caller &&
      parspan_operation_find_import(&(ParspanOperation){.target = address}, code->text)) {
    spot->spot.is_alike = true; /* a stub of the PLT, so its caller decides */
    return &spot->spot;
  }
  const ParspanFlow *flow = parspan_functions_find(code->functions, address);
  uint32_t node = flow ? parspan_flow_find_node(flow, address) : PARSPAN_NOWHERE;
  const Function *function = node != PARSPAN_NOWHERE ? follow(code, flow, arguments) : NULL;
  if (function && function->trace)
    describe(code, function, node, is_caller, spot);
  return &spot->spot;
}

static uint32_t as_count(double number) {
  return number >= 1 && number < UINT32_MAX ? (uint32_t)number : 0;
}

/* With the turn that is running. */
static uint32_t count_left(const ParspanDivided *loop, double turns) {
  turns = (loop->includes_end ? floor(turns) + 1 : ceil(turns)) + !loop->tests_first;
  return turns >= 0 ? as_count(MAX(turns, 1) * loop->lanes) : 0;
}

static ParspanActivity read_spot(const Spot *spot, const ParspanFrameValues *frame) {
  ParspanActivity progress = {0};
  int64_t distance = 0;
  int64_t step = 0;
  if (!spot->loop)
    return progress;
  if (parspan_recipe_follow(&spot->distance, frame, &distance) &&
      parspan_recipe_follow(&spot->step, frame, &step) && step) {
    double turns = (double)distance / (double)step;
    bool is_cyclic = spot->spot.found.flags & PARSPAN_FOUND_CYCLIC;
    progress.left =
        spot->loop->only_counts ? as_count(floor(turns) + 1) : count_left(spot->loop, -turns);
    progress.stride = spot->loop->only_counts ? 0
                      : is_cyclic             ? as_count(fabs((double)step))
                                              : spot->loop->lanes - 1;
  }
  for (unsigned kind = 0; kind < PARSPAN_N_EXTENT_KINDS && !progress.extent; kind++) {
    int64_t extent = 0;
    if (parspan_recipe_follow(&spot->extents[kind], frame, &extent))
      progress.extent = as_count(round((double)extent / spot->loop->scales[kind]));
    progress.extent_kind = progress.extent ? kind : 0;
  }
  return progress;
}

/* What lies beyond the copy is read a little later. It gives only the count, and only if the
 * counter there still makes sense. */
ParspanActivity parspan_code_spot_read(const ParspanCodeSpot *spot,
                                       const ParspanFrameValues *frame) {
  ParspanFrameValues copied = *frame;
  copied.read_beyond = NULL;
  ParspanActivity activity = read_spot((const Spot *)spot, &copied);
  ParspanActivity later = activity.extent ? activity : read_spot((const Spot *)spot, frame);
  if (later.left && later.left <= later.extent) {
    later.left = activity.left;
    return later;
  }
  return activity;
}

uint64_t parspan_team_code_find_tail_call(ParspanTeamCode *code, uint64_t start, uint64_t address) {
  const ParspanFlow *flow = parspan_functions_find(code->functions, start);
  if (!flow || !flow->count || flow->start != start)
    return 0;
  if (parspan_flow_find_node(flow, address) != PARSPAN_NOWHERE)
    return start;
  const ParspanFlow *callee = address ? parspan_functions_find(code->functions, address) : NULL;
  uint64_t found = 0;
  for (const ParspanFlowNode *node = flow->nodes; node < flow->nodes + flow->count; node++) {
    bool leads_there = node->is_import ? node->import <= PARSPAN_IMPORT_COPY
                                       : callee && node->operation.target == callee->start;
    if (node->operation.action == PARSPAN_DO_JUMP && leads_there && (!found || !node->is_import))
      found = node->operation.address;
  }
  return found;
}

bool parspan_team_code_spins(ParspanTeamCode *code, uint64_t address) {
  const ParspanFlow *flow = parspan_functions_find(code->functions, address);
  uint32_t node = flow ? parspan_flow_find_node(flow, address) : PARSPAN_NOWHERE;
  return node != PARSPAN_NOWHERE && parspan_flow_spins(flow, node);
}

/* A comparison and its branch retire together. */
bool parspan_team_code_calls_back(ParspanTeamCode *code, uint64_t address) {
  const ParspanFlow *flow = parspan_functions_find(code->functions, address);
  uint32_t node = flow ? parspan_flow_find_node(flow, address) : PARSPAN_NOWHERE;
  const ParspanOperation *call = node != PARSPAN_NOWHERE ? &flow->nodes[node].operation : NULL;
  return call && call->action == PARSPAN_DO_CALL && !call->target && !call->access.is_global;
}

uint64_t parspan_team_code_find_previous(ParspanTeamCode *code, uint64_t address) {
  const ParspanFlow *flow = parspan_functions_find(code->functions, address);
  uint32_t node = flow ? parspan_flow_find_node(flow, address) : PARSPAN_NOWHERE;
  for (int i = 0; i < 2 && node != PARSPAN_NOWHERE; i++) {
    uint32_t first = flow->previous.first[node];
    if (flow->previous.first[node + 1] != first + 1)
      return 0;
    node = flow->previous.nodes[first];
    ParspanAction action = flow->nodes[node].operation.action;
    if (action != PARSPAN_DO_BRANCH)
      return action == PARSPAN_DO_CALL ? 0 : flow->nodes[node].operation.address;
  }
  return 0;
}
