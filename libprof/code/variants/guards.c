/* Branches on floating-point data that ordinary data never take. Variants lack them, and one that
 * should have taken any makes another number of iterations than the reference.
 *
 * Without -fno-math-errno, a square root is a comparison, the instruction, and a call to libm for
 * negative numbers. A complex product has such a call for NaNs. That call is taken out of the loop,
 * and the branch to it becomes an exit. The other kind is a check that ends in exit(), abort() or a
 * throw. */
#include "code/variants/body.h"

#include "code/variants/plan.h"

#include <string.h>

#define NEAR 8           /* instructions between a guard and its root */
#define LONGEST_SPILL 64 /* and between it and its call */

/* The way that a branch takes after comparing a NaN, if that is all it tests; or -1. */
static int find_nan_way(const ParspanInstruction *own) {
  ZydisMnemonic mnemonic = own->decoded.mnemonic;
  return mnemonic == ZYDIS_MNEMONIC_JP ? 1 : mnemonic == ZYDIS_MNEMONIC_JNP ? 0 : -1;
}

/* Whether `op` comes before any conditional branch. Tests for NaNs may precede a call. */
static bool leads_to(const ParspanBody *body, uint32_t index, ParspanOp op, unsigned most) {
  for (; index != PARSPAN_NOWHERE && most > 0; most--) {
    const ParspanInstruction *own = &body->at[index];
    int nan_way = op == PARSPAN_OP_CALL ? find_nan_way(own) : -1;
    if (own->op == op || own->op == PARSPAN_OP_CALL ||
        (own->ways[0] && own->ways[1] && nan_way < 0))
      return own->op == op;
    index = own->next[nan_way < 0 ? !own->ways[0] : nan_way];
  }
  return false;
}

static bool tests_reals(const ParspanBody *body, uint32_t branch) {
  for (uint32_t i = branch; i-- > 0;)
    if (body->at[i].writes & PARSPAN_FLAG_SET)
      return strstr(ZydisMnemonicGetString(body->at[i].decoded.mnemonic), "comis");
  return false;
}

/* The way that goes to the call, or -1. */
static int find_cold_way(const ParspanBody *body, uint32_t index) {
  const ParspanInstruction *own = &body->at[index];
  for (int way = 0; own->ways[0] && own->ways[1] && way < 2; way++)
    if (leads_to(body, own->next[way], PARSPAN_OP_CALL, LONGEST_SPILL) &&
        (way == find_nan_way(own) || leads_to(body, own->next[!way], PARSPAN_OP_ROOT, NEAR)) &&
        tests_reals(body, index))
      return way;
  return -1;
}

/* Whether it runs straight into a call that is its function's last instruction, which cannot
 * return. */
static bool is_fatal(const ParspanText *text, uint64_t address) {
  for (unsigned i = 0; i < LONGEST_SPILL; i++) {
    ParspanInstruction own;
    size_t size = 0;
    uint64_t start = text->find_start(text->data, address);
    const uint8_t *code = start ? text->read(text->data, address, &size) : NULL;
    if (!code || !parspan_instruction_decode(&own, code, size, address) ||
        own.decoded.meta.category == ZYDIS_CATEGORY_RET || (own.ways[0] && own.ways[1]))
      return false;
    if (own.op == PARSPAN_OP_CALL && text->find_start(text->data, own.ways[0]) != start)
      return true;
    address = own.ways[!own.ways[0]];
  }
  return false;
}

static bool is_fatal_check(const ParspanBody *body, const ParspanText *text, uint32_t index) {
  const ParspanInstruction *own = &body->at[index];
  return parspan_instruction_is_exit(own) && tests_reals(body, index) &&
         is_fatal(text, own->ways[parspan_instruction_leaves(own, 1)]);
}

/* The loop must have another way to end. */
void parspan_body_mark_fatal_checks(ParspanBody *body, const ParspanText *text) {
  bool has_end = false;
  for (uint32_t i = 0; i < body->count; i++)
    has_end |= parspan_instruction_is_exit(&body->at[i]) && !is_fatal_check(body, text, i);
  for (uint32_t i = 0; has_end && i < body->count; i++)
    body->at[i].is_guard |= is_fatal_check(body, text, i);
}

static void reach(const ParspanBody *body, bool *is_hot) {
  is_hot[body->head] = true;
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (uint32_t i = 0; i < 2 * body->count; i++) {
      uint32_t next = body->at[i / 2].next[i % 2];
      if (is_hot[i / 2] && next != PARSPAN_NOWHERE && !is_hot[next])
        has_grown = is_hot[next] = true;
    }
  }
}

/* The call's block stays where it is, and must not have or reach the patched bytes. */
static bool meets_patch(const ParspanBody *body, const ParspanInstruction *cold) {
  uint64_t first = body->at[body->head].address + 1;
  return cold->address - first < PARSPAN_JUMP_SIZE - 1 ||
         cold->ways[1] - first < PARSPAN_JUMP_SIZE - 1;
}

bool parspan_body_drop_guarded_calls(ParspanBody *body) {
  for (uint32_t i = 0; i < body->count; i++) {
    int way = find_cold_way(body, i);
    body->at[i].is_guard = way >= 0;
    if (way >= 0)
      body->at[i].next[way] = PARSPAN_NOWHERE;
  }
  g_autofree bool *is_hot = g_new0(bool, body->count);
  bool is_patchable = true;
  reach(body, is_hot);
  for (uint32_t i = 0; i < body->count; i++)
    is_patchable &= is_hot[i] || !meets_patch(body, &body->at[i]);
  uint32_t count = 0;
  for (uint32_t i = 0; i < body->count; i++)
    if (is_hot[i])
      body->at[count++] = body->at[i];
  body->count = count;
  return is_patchable;
}
