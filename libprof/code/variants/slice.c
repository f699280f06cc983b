/* Dependences between a loop's instructions: through registers and flags exactly, and through
 * memory where two operands are spelled alike. What that misses shows when a variant's trip count
 * differs. */
#include "code/variants/body.h"

typedef bool Seed(const ParspanInstruction *instruction);

static bool has_vectors(const ParspanInstruction *instruction) {
  return (instruction->reads | instruction->writes) & PARSPAN_VECTOR_SET;
}

/* A large loop uses one register for many arrays, but their elements keep their type. */
bool parspan_accesses_overlap(const ParspanInstruction *one, const ParspanInstruction *other) {
  const ZydisDecodedOperand *a = &one->operands[one->memory];
  const ZydisDecodedOperand *b = &other->operands[other->memory];
  if (a->mem.base != b->mem.base ||
      (one->stride == PARSPAN_STRIDE_FIXED) != (other->stride == PARSPAN_STRIDE_FIXED))
    return false;
  if (one->stride != PARSPAN_STRIDE_FIXED)
    return has_vectors(one) == has_vectors(other) &&
           (a->mem.base || a->mem.disp.value == b->mem.disp.value);
  int64_t gap =
      a->mem.base == ZYDIS_REGISTER_RIP
          ? (int64_t)(parspan_instruction_find_global(other) - parspan_instruction_find_global(one))
          : b->mem.disp.value - a->mem.disp.value;
  return a->mem.index == b->mem.index && gap < a->size / 8 && -gap < b->size / 8;
}

static bool feeds_marked_load(const ParspanBody *body, const bool *marks,
                              const ParspanInstruction *store) {
  for (uint32_t i = 0; i < body->count; i++)
    if (marks[i] && body->at[i].loads && parspan_accesses_overlap(store, &body->at[i]))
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
  bool is_for_variants; /* every address is needed too, and what is taped needs nothing */
  ParspanRegisterSet at_exits;
  ParspanRegisterSet at_head; /* the result: what the marked instructions need there */
  bool *has_live_flags;       /* NULL, or a further result: whether they need any after each */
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
      if (slice->has_live_flags)
        slice->has_live_flags[i] = set & PARSPAN_FLAG_SET;
      if (slice->is_for_variants && own->is_taped)
        set &= ~parspan_instruction_result(own);
      bool is_marked = marks[i] || slice->is_seed(own) || own->writes & set ||
                       (own->stores && feeds_marked_load(body, marks, own));
      set = is_marked ? (set & ~own->writes) | own->reads : set;
      set |= is_marked || slice->is_for_variants ? own->locates : 0;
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
  return instruction->op == PARSPAN_OP_BRANCH;
}

static bool is_live_branch(const ParspanInstruction *instruction) {
  return is_branch(instruction) && !instruction->is_taped;
}

static bool computes_reals(const ParspanInstruction *instruction) {
  return instruction->is_real && instruction->op != PARSPAN_OP_MOVE;
}

static bool handles_data(const ParspanInstruction *instruction) {
  return computes_reals(instruction) || instruction->op == PARSPAN_OP_CALL ||
         (instruction->loads && instruction->stride != PARSPAN_STRIDE_FIXED);
}

/* Returns whether that is news to any instruction that can follow. */
static bool pass_on(const ParspanInstruction *own, ParspanRegisterSet set,
                    ParspanRegisterSet *tainted) {
  bool has_grown = false;
  for (size_t way = 0; way < 2; way++) {
    if (own->next[way] == PARSPAN_NOWHERE)
      continue;
    has_grown |= (set & ~tainted[own->next[way]]) != 0;
    tainted[own->next[way]] |= set;
  }
  return has_grown;
}

static bool loads_marked_store(const ParspanBody *body, const bool *marks,
                               const ParspanInstruction *load) {
  for (uint32_t i = 0; load->loads && i < body->count; i++)
    if (marks[i] && body->at[i].stores && parspan_accesses_overlap(&body->at[i], load))
      return true;
  return false;
}

/* Marks what handles data, and whatever depends on that. */
static bool *mark_data(const ParspanBody *body) {
  bool *marks = g_new0(bool, body->count);
  g_autofree ParspanRegisterSet *tainted = g_new0(ParspanRegisterSet, body->count);
  for (bool has_grown = true; has_grown;) {
    has_grown = false;
    for (uint32_t i = 0; i < body->count; i++) {
      const ParspanInstruction *own = &body->at[i];
      bool is_data = marks[i] || handles_data(own) || tainted[i] & own->reads ||
                     loads_marked_store(body, marks, own);
      has_grown |= is_data != marks[i];
      has_grown |=
          pass_on(own, is_data ? tainted[i] | own->writes : tainted[i] & ~own->writes, tainted);
      marks[i] = is_data;
    }
  }
  return marks;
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
      has_grown |= pass_on(own, set, tainted);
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
    if (first == store ||
        ((first->loads || first->stores) && parspan_accesses_overlap(store, first)))
      return first->loads;
  }
}

/* Nothing that it changes can end it. */
static bool is_waiting(const ParspanBody *body) {
  Slice branches = {.is_seed = is_branch};
  g_autofree bool *marks = mark(body, &branches);
  for (uint32_t i = 0; i < body->count; i++)
    if (marks[i] && (body->at[i].stores || body->at[i].op == PARSPAN_OP_CALL))
      return false;
  return !(branches.at_head & body->written);
}

/* The counter that is put at the head changes every flag but the carry. */
static void find_refusal(ParspanBody *body) {
  Slice all = {.is_seed = is_any, .at_exits = PARSPAN_FLAG_SET};
  g_free(mark(body, &all));
  if (!body->refusal && is_waiting(body))
    body->refusal = "it runs until another thread or a signal ends it";
  if (!body->refusal && all.at_head & PARSPAN_FLAG_SET & ~PARSPAN_CARRY_FLAG)
    body->refusal = "it carries the processor's flags from one iteration to the next";
}

static void tape_branches(ParspanBody *body) {
  g_autofree bool *is_data = mark_data(body);
  for (uint32_t i = 0; i < body->count; i++) {
    ParspanInstruction *own = &body->at[i];
    own->is_taped = is_branch(own) && is_data[i];
    *(parspan_instruction_is_exit(own) ? &body->view.exits_on_data
                                       : &body->view.branches_on_data) |= own->is_taped;
  }
}

/* An index that comes from real numbers or from a call would keep all that led to it. */
static bool gives_index(const ParspanInstruction *own) {
  ParspanRegisterSet result = parspan_instruction_result(own);
  return (computes_reals(own) || own->op == PARSPAN_OP_CALL) && __builtin_popcountll(result) == 1;
}

/* Reading a decision changes the flags, so a branch stays live if what is kept needs them later.
 * Returns what is needed at the head. */
static ParspanRegisterSet find_kept(ParspanBody *body) {
  g_autofree bool *has_live_flags = g_new0(bool, body->count);
  Slice control = {
      .is_seed = is_live_branch, .is_for_variants = true, .has_live_flags = has_live_flags};
  for (bool has_changed = true; has_changed;) {
    g_autofree bool *is_kept = mark(body, &control);
    has_changed = false;
    for (uint32_t i = 0; i < body->count; i++) {
      ParspanInstruction *own = &body->at[i];
      bool is_taped = is_branch(own) ? own->is_taped && !has_live_flags[i]
                                     : own->is_taped || (is_kept[i] && gives_index(own));
      has_changed |= is_taped != own->is_taped;
      own->is_taped = is_taped;
      own->is_kept = is_kept[i];
    }
  }
  return control.at_head;
}

void parspan_body_slice(ParspanBody *body) {
  tape_branches(body);
  ParspanRegisterSet chains =
      body->written & ~find_kept(body) & (PARSPAN_GENERAL_SET | PARSPAN_VECTOR_SET);
  for (uint32_t i = 0; i < body->count; i++) {
    ParspanInstruction *own = &body->at[i];
    own->is_carrying = is_carrying(body, own);
    own->tape_at = body->row_size;
    body->row_size += !own->is_taped ? 0 : is_branch(own) ? 1 : sizeof(uint64_t);
    body->view.is_chasing = body->view.is_chasing || is_link(body, i);
    chains &= own->op == PARSPAN_OP_CALL ? ~own->writes : chains;
  }
  body->reductions = find_reductions(body, chains);
  find_refusal(body);
}
