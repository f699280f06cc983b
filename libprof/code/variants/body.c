#include "code/variants/body.h"

#include <stdlib.h>

static int compare_address(const void *key, const void *element) {
  uint64_t address = ((const ParspanInstruction *)element)->address;
  return (*(const uint64_t *)key > address) - (*(const uint64_t *)key < address);
}

static uint32_t find_index(const ParspanBody *body, uint64_t address) {
  const ParspanInstruction *found =
      bsearch(&address, body->at, body->count, sizeof *found, compare_address);
  return found ? (uint32_t)(found - body->at) : PARSPAN_NOWHERE;
}

static void connect(ParspanBody *body, uint64_t head) {
  body->head = find_index(body, head);
  for (uint32_t i = 0; i < body->count; i++)
    for (size_t way = 0; way < 2; way++)
      body->at[i].next[way] = find_index(body, body->at[i].ways[way]);
}

static void count_access(ParspanLoopView *view, const ParspanInstruction *access) {
  view->loads += access->loads;
  view->stores += access->stores;
  view->strides[access->stride]++;
  view->reductions += access->is_carrying;
  view->kept_loads += access->is_kept && access->loads && access->stride != PARSPAN_STRIDE_FIXED;
  if (access->stride == PARSPAN_STRIDE_CONSTANT)
    view->longest_stride = MAX(view->longest_stride, (uint64_t)llabs(access->step));
}

static void count(ParspanLoopView *view, const ParspanInstruction *instruction) {
  ParspanOp op = instruction->op;
  bool is_slow = op == PARSPAN_OP_DIVISION || op == PARSPAN_OP_ROOT;
  bool is_arithmetic = op == PARSPAN_OP_ARITHMETIC || (is_slow && instruction->is_real);
  view->instructions++;
  view->arithmetic += is_arithmetic;
  view->packed += is_arithmetic && instruction->is_packed;
  view->integer += op == PARSPAN_OP_INTEGER || (is_slow && !is_arithmetic);
  view->divisions += op == PARSPAN_OP_DIVISION;
  view->roots += op == PARSPAN_OP_ROOT;
  view->branches += op == PARSPAN_OP_BRANCH;
  view->calls += op == PARSPAN_OP_CALL;
  view->kept_arithmetic += instruction->is_kept && is_arithmetic;
  view->kept_divisions += instruction->is_kept && is_slow;
  if (instruction->is_packed)
    view->vector_bits = MAX(view->vector_bits, MAX(instruction->decoded.avx.vector_length, 128U));
  if (instruction->loads || instruction->stores)
    count_access(view, instruction);
}

static void read_instructions(ParspanBody *body, const ParspanText *text, const GArray *addresses) {
  for (uint32_t i = 0; i < body->count; i++) {
    uint64_t address = g_array_index(addresses, uint64_t, i);
    size_t size = 0;
    const uint8_t *code = text->read(text->data, address, &size);
    parspan_instruction_decode(&body->at[i], code, size, address);
  }
}

static void sum_effects(ParspanBody *body) {
  for (const ParspanInstruction *own = body->at; own < body->at + body->count; own++) {
    body->used |= own->reads | own->writes | own->locates;
    body->written |= own->writes;
    if (!body->refusal || own->op == PARSPAN_OP_CALL)
      body->refusal = own->hazard;
  }
}

ParspanBody *parspan_body_new(const ParspanText *text, const ParspanCycle *cycle) {
  ParspanBody *body = g_new(ParspanBody, 1);
  *body = (ParspanBody){.at = g_new(ParspanInstruction, cycle->addresses->len),
                        .count = cycle->addresses->len};
  read_instructions(body, text, cycle->addresses);
  connect(body, cycle->head);
  bool is_patchable = parspan_body_drop_guarded_calls(body) && cycle->is_patchable;
  connect(body, cycle->head);
  parspan_body_mark_fatal_checks(body, text);
  sum_effects(body);
  parspan_body_find_strides(body);
  parspan_body_slice(body);
  body->view.reductions = (uint32_t)__builtin_popcountll(body->reductions);
  for (uint32_t i = 0; i < body->count; i++)
    count(&body->view, &body->at[i]);
  if (!body->refusal && !is_patchable)
    body->refusal = "other code may jump into the bytes at its head that would be patched";
  return body;
}

void parspan_body_free(ParspanBody *body) {
  g_free(body->at);
  g_free(body);
}
