#include "code/variants/body.h"

#include "code/variants/plan.h"

#include <stdlib.h>

static int compare_address(const void *key, const void *element) {
  const ParspanInstruction *own = element;
  uint64_t address = *(const uint64_t *)key;
  return (address >= own->address + own->decoded.length) - (address < own->address);
}

uint32_t parspan_body_find(const ParspanBody *body, uint64_t address) {
  const ParspanInstruction *found =
      bsearch(&address, body->at, body->count, sizeof *found, compare_address);
  return found ? (uint32_t)(found - body->at) : PARSPAN_NOWHERE;
}

static uint32_t find_index(const ParspanBody *body, uint64_t address) {
  uint32_t index = parspan_body_find(body, address);
  return index != PARSPAN_NOWHERE && body->at[index].address == address ? index : PARSPAN_NOWHERE;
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
  view->gathers += parspan_instruction_gathers(instruction);
  view->kept_calls += instruction->is_kept && op == PARSPAN_OP_CALL;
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
    if (!parspan_instruction_decode(&body->at[i], code, size, address))
      body->at[i].hazard = "it has an instruction that cannot be moved";
    if (body->at[i].op == PARSPAN_OP_CALL)
      parspan_instruction_follow_call(&body->at[i], text);
  }
}

/* Other hazards may be there only to serve a call, and a call only on a rare path. */
static void sum_effects(ParspanBody *body) {
  int gravest = 0;
  for (const ParspanInstruction *own = body->at; own < body->at + body->count; own++) {
    body->used |= own->reads | own->writes | own->locates;
    body->written |= own->writes;
    int rank = own->op == PARSPAN_OP_BRANCH ? 3 : own->op == PARSPAN_OP_CALL ? 2 : 1;
    if (own->hazard && rank > gravest) {
      body->refusal = own->hazard;
      gravest = rank;
    }
  }
}

/* A copy's exits lead back to the program's own code. */
static bool leaves_into_patch(const ParspanBody *body) {
  uint64_t first = body->at[body->head].address + 1;
  for (uint32_t i = 0; i < 2 * body->count; i++)
    if (parspan_instruction_leaves(&body->at[i / 2], i % 2) &&
        body->at[i / 2].ways[i % 2] - first < PARSPAN_JUMP_SIZE - 1)
      return true;
  return false;
}

ParspanBody *parspan_body_new(const ParspanText *text, const ParspanCycle *cycle) {
  ParspanBody *body = g_new(ParspanBody, 1);
  *body = (ParspanBody){.at = g_new(ParspanInstruction, cycle->addresses->len),
                        .count = cycle->addresses->len};
  read_instructions(body, text, cycle->addresses);
  connect(body, cycle->head);
  parspan_body_drop_detours(body);
  connect(body, cycle->head);
  sum_effects(body);
  parspan_body_find_strides(body);
  parspan_body_slice(body);
  body->view.reductions = (uint32_t)__builtin_popcountll(body->reductions);
  for (uint32_t i = 0; i < body->count; i++)
    count(&body->view, &body->at[i]);
  if (!body->refusal && (!cycle->is_patchable || leaves_into_patch(body)))
    body->refusal = "other code may jump into the bytes at its head that would be patched";
  return body;
}

void parspan_body_free(ParspanBody *body) {
  g_free(body->at);
  g_free(body);
}
