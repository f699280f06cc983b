#include "code/functions.h"

#define DEEPEST_CALL 8U
/* The instructions that one call's effect may take to find. */
#define BUDGET 20000U

static const ParspanCallEffect anything = {.writes = PARSPAN_SCRATCH_REGISTERS,
                                           .tells_apart = true};

struct ParspanFunctions {
  const ParspanText *text;
  GHashTable *flows;   /* by start */
  GHashTable *effects; /* likewise */
  uint32_t budget;
};

ParspanFunctions *parspan_functions_new(const ParspanText *text) {
  ParspanFunctions *functions = g_new(ParspanFunctions, 1);
  *functions = (ParspanFunctions){
      .text = text,
      .flows = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)parspan_flow_free),
      .effects = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
  return functions;
}

void parspan_functions_free(ParspanFunctions *functions) {
  g_hash_table_unref(functions->flows);
  g_hash_table_unref(functions->effects);
  g_free(functions);
}

static uint64_t start_of(const ParspanFunctions *functions, uint64_t address) {
  return functions->text->find_start(functions->text->data, address);
}

ParspanFlow *parspan_functions_find(ParspanFunctions *functions, uint64_t address) {
  uint64_t start = start_of(functions, address);
  ParspanFlow *flow = g_hash_table_lookup(functions->flows, GSIZE_TO_POINTER(start));
  if (start && !flow)
    g_hash_table_insert(functions->flows, GSIZE_TO_POINTER(start),
                        flow = parspan_flow_new(functions->text, start));
  return flow;
}

static ParspanCallEffect effect_of_import(ParspanImport import) {
  return (ParspanCallEffect){
      .writes = PARSPAN_SCRATCH_REGISTERS,
      .tells_apart = import != PARSPAN_IMPORT_HARMLESS && import != PARSPAN_IMPORT_YIELD &&
                     import != PARSPAN_IMPORT_COPY && import != PARSPAN_IMPORT_NO_RETURN &&
                     import != PARSPAN_IMPORT_BARRIER,
      .has_barrier = import == PARSPAN_IMPORT_BARRIER};
}

static bool calls(const ParspanFlow *flow, uint32_t index) {
  ParspanAction action = flow->nodes[index].operation.action;
  return action == PARSPAN_DO_CALL ||
         (action == PARSPAN_DO_JUMP && flow->next.first[index] == flow->next.first[index + 1]);
}

/* A function that is reached again while it is being read adds nothing more. */
// NOLINTNEXTLINE(misc-no-recursion): it stops at DEEPEST_CALL
static ParspanCallEffect find_effect(ParspanFunctions *functions, const ParspanFlowNode *call,
                                     unsigned depth) {
  uint64_t start = call->operation.target;
  if (call->is_import)
    return effect_of_import(call->import);
  ParspanCallEffect *effect = g_hash_table_lookup(functions->effects, GSIZE_TO_POINTER(start));
  if (effect)
    return *effect;
  if (!start || start_of(functions, start) != start || depth > DEEPEST_CALL || !functions->budget)
    return anything;
  g_hash_table_insert(functions->effects, GSIZE_TO_POINTER(start),
                      effect = g_new0(ParspanCallEffect, 1));
  g_autoptr(ParspanFlow) flow = parspan_flow_new(functions->text, start);
  functions->budget -= MIN(functions->budget, flow->count);
  for (uint32_t i = 0; i < flow->count; i++) {
    const ParspanOperation *own = &flow->nodes[i].operation;
    ParspanCallEffect more =
        calls(flow, i)
            ? find_effect(functions, &flow->nodes[i], depth + 1)
            : (ParspanCallEffect){.writes = own->writes & PARSPAN_SCRATCH_REGISTERS,
                                  .tells_apart = own->is_atomic || own->access.is_thread_local};
    effect->writes |= more.writes;
    effect->tells_apart |= more.tells_apart;
    effect->has_barrier |= more.has_barrier;
  }
  return *effect;
}

ParspanCallEffect parspan_functions_call(ParspanFunctions *functions, const ParspanFlowNode *node) {
  functions->budget = BUDGET;
  return find_effect(functions, node, 0);
}
