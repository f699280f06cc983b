/* Dependences between a loop's instructions: through registers and flags exactly, and through
 * memory where two operands are spelled alike. What that misses shows when a variant's trip count
 * differs. */
#include "code/variants/body.h"

typedef bool Seed(const ParspanInstruction *instruction);

static bool may_overlap(const ParspanInstruction *one, const ParspanInstruction *other) {
  const ZydisDecodedOperand *a = &one->operands[one->memory];
  const ZydisDecodedOperand *b = &other->operands[other->memory];
  if (a->mem.base != b->mem.base ||
      (one->stride == PARSPAN_STRIDE_FIXED) != (other->stride == PARSPAN_STRIDE_FIXED))
    return false;
  if (one->stride != PARSPAN_STRIDE_FIXED)
    return a->mem.base || a->mem.disp.value == b->mem.disp.value;
  int64_t gap =
      a->mem.base == ZYDIS_REGISTER_RIP
          ? (int64_t)(parspan_instruction_find_global(other) - parspan_instruction_find_global(one))
          : b->mem.disp.value - a->mem.disp.value;
  return a->mem.index == b->mem.index && gap < a->size / 8 && -gap < b->size / 8;
}

static bool feeds_marked_load(const ParspanBody *body, const bool *marks,
                              const ParspanInstruction *store) {
  for (uint32_t i = 0; i < body->count; i++)
    if (marks[i] && body->at[i].loads && may_overlap(store, &body->at[i]))
      return true;
  return false;
}

static ParspanRegisterSet needed_after(const ParspanInstruction *instruction,
                                       const ParspanRegisterSet *needed,
                                       ParspanRegisterSet at_exits) {
  ParspanRegisterSet set = 0;
  for (size_t way = 0; way < 2; way++)
    if (instruction->ways[way])
      set |=
          parspan_instruction_leaves(instruction, way) ? at_exits : needed[instruction->next[way]];
  return set;
}

typedef struct {
  Seed *is_seed;
  bool has_addresses; /* every address is needed too */
  ParspanRegisterSet at_exits;
  ParspanRegisterSet at_head; /* the result: what the marked instructions need there */
} Slice;

/* Marks the seeds and whatever they depend on. */
static bool *mark(const ParspanBody *body, Slice *slice) {
  bool *marks = g_new0(bool, body->count);
  g_autofree ParspanRegisterSet *needed = g_new0(ParspanRegisterSet, body->count);
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (uint32_t i = body->count; i-- > 0;) {
      const ParspanInstruction *own = &body->at[i];
      ParspanRegisterSet set = needed_after(own, needed, slice->at_exits);
      bool is_marked = marks[i] || slice->is_seed(own) || own->writes & set ||
                       (own->stores && feeds_marked_load(body, marks, own));
      set = is_marked ? (set & ~own->writes) | own->reads : set;
      set |= is_marked || slice->has_addresses ? own->locates : 0;
      has_grown |= is_marked != marks[i] || set != needed[i];
      marks[i] = is_marked;
      needed[i] = set;
    }
  }
  slice->at_head = needed[body->head];
  return marks;
}

static bool is_any(const ParspanInstruction *instruction) {
  return true;
}

static bool is_branch(const ParspanInstruction *instruction) {
  return instruction->op == PARSPAN_OP_BRANCH && !instruction->is_guard;
}

static bool is_inner_branch(const ParspanInstruction *instruction) {
  return is_branch(instruction) && !parspan_instruction_is_exit(instruction);
}

static bool computes_reals(const ParspanInstruction *instruction) {
  return instruction->is_real && instruction->op != PARSPAN_OP_MOVE;
}

static bool handles_data(const ParspanInstruction *instruction) {
  return computes_reals(instruction) ||
         (instruction->loads && instruction->stride != PARSPAN_STRIDE_FIXED);
}

static bool depends(const ParspanBody *body, Seed *is_seed, Seed *is_source) {
  g_autofree bool *marks = mark(body, &(Slice){.is_seed = is_seed});
  for (uint32_t i = 0; i < body->count; i++)
    if (marks[i] && is_source(&body->at[i]))
      return true;
  return false;
}

/* What depends, on entering each instruction, on `sources` as they are on entering `first`.
 * That instruction's own set is what comes around to it. */
static ParspanRegisterSet *spread(const ParspanBody *body, uint32_t first,
                                  ParspanRegisterSet sources) {
  ParspanRegisterSet *tainted = g_new0(ParspanRegisterSet, body->count);
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (uint32_t i = 0; i < body->count; i++) {
      const ParspanInstruction *own = &body->at[i];
      ParspanRegisterSet set = i == first ? sources : tainted[i];
      set = set & (own->reads | own->locates) ? set | own->writes : set & ~own->writes;
      for (size_t way = 0; way < 2; way++) {
        if (own->next[way] == PARSPAN_NOWHERE)
          continue;
        has_grown |= (set & ~tainted[own->next[way]]) != 0;
        tainted[own->next[way]] |= set;
      }
    }
  }
  return tainted;
}

static bool is_link(const ParspanBody *body, uint32_t index) {
  const ParspanInstruction *load = &body->at[index];
  if (!load->loads || load->stride != PARSPAN_STRIDE_IRREGULAR || load->next[0] == PARSPAN_NOWHERE)
    return false;
  g_autofree ParspanRegisterSet *tainted = spread(body, load->next[0], load->writes);
  return tainted[index] & load->locates;
}

static ParspanRegisterSet find_reductions(const ParspanBody *body, ParspanRegisterSet candidates) {
  ParspanRegisterSet found = 0;
  for (; candidates; candidates &= candidates - 1) {
    ParspanRegisterSet bit = candidates & -candidates;
    g_autofree ParspanRegisterSet *tainted = spread(body, body->head, bit);
    for (uint32_t i = 0; i < body->count; i++)
      if (body->at[i].reads & (i == body->head ? bit : tainted[i]) &&
          body->at[i].op != PARSPAN_OP_MOVE)
        found |= tainted[body->head] & bit;
  }
  return found;
}

/* A store to a fixed place that the iteration began by loading. */
static bool is_carrying(const ParspanBody *body, const ParspanInstruction *store) {
  if (!store->stores || store->is_kept || store->stride != PARSPAN_STRIDE_FIXED)
    return false;
  for (uint32_t n = 0;; n++) {
    const ParspanInstruction *first = parspan_body_nth(body, n);
    if (first == store || ((first->loads || first->stores) && may_overlap(store, first)))
      return first->loads;
  }
}

static bool is_store(const ParspanInstruction *instruction) {
  return instruction->stores;
}

/* Nothing that it changes can end it. */
static bool is_waiting(const ParspanBody *body) {
  Slice branches = {.is_seed = is_branch};
  g_free(mark(body, &branches));
  return !(branches.at_head & body->written) && !depends(body, is_branch, is_store);
}

/* The counter that is put at the head changes every flag but the carry. */
static void find_refusal(ParspanBody *body) {
  Slice all = {.is_seed = is_any, .at_exits = PARSPAN_FLAG_SET};
  g_free(mark(body, &all));
  if (!body->refusal && depends(body, parspan_instruction_is_exit, computes_reals))
    body->refusal = "its exit depends on floating-point data that the variants would remove";
  if (!body->refusal && is_waiting(body))
    body->refusal = "it runs until another thread or a signal ends it";
  if (!body->refusal && all.at_head & PARSPAN_FLAG_SET & ~PARSPAN_CARRY_FLAG)
    body->refusal = "it carries the processor's flags from one iteration to the next";
}

void parspan_body_slice(ParspanBody *body) {
  Slice control = {.is_seed = is_branch, .has_addresses = true};
  g_autofree bool *is_kept = mark(body, &control);
  for (uint32_t i = 0; i < body->count; i++)
    body->at[i].is_kept = is_kept[i];
  for (uint32_t i = 0; i < body->count; i++) {
    body->at[i].is_carrying = is_carrying(body, &body->at[i]);
    body->view.is_chasing = body->view.is_chasing || is_link(body, i);
  }
  body->reductions = find_reductions(body, body->written & ~control.at_head &
                                               (PARSPAN_GENERAL_SET | PARSPAN_VECTOR_SET));
  body->view.branches_on_data = depends(body, is_inner_branch, handles_data);
  find_refusal(body);
}
