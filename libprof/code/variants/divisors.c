/* The divisions that a user can turn into multiplications: those by a value that the loop does not
 * change, and those by the same value as an earlier one in the iteration. */
#include "code/variants/body.h"

/* Where a divisor comes from: the instruction that loads or computes it in this iteration. */
typedef struct {
  const ParspanInstruction *source; /* NULL if it is in `bit` on reaching the head */
  ParspanRegisterSet bit;
} Origin;

static const ZydisDecodedOperand *last_operand(const ParspanInstruction *own) {
  return &own->operands[MAX(own->decoded.operand_count_visible, 1) - 1];
}

/* Follows copies back, in the order of the code. */
static Origin find_origin(const ParspanBody *body, const ParspanInstruction *division) {
  if (division->loads)
    return (Origin){division};
  ParspanRegisterSet bit = parspan_register_bit(last_operand(division)->reg.value);
  for (uint32_t n = ((uint32_t)(division - body->at) + body->count - body->head) % body->count;
       n-- > 0;) {
    const ParspanInstruction *own = parspan_body_nth(body, n);
    if (!(own->writes & bit))
      continue;
    if (own->op != PARSPAN_OP_MOVE || last_operand(own)->type != ZYDIS_OPERAND_TYPE_REGISTER)
      return (Origin){own, own->op == PARSPAN_OP_MOVE && own->loads ? 0 : bit};
    bit = parspan_register_bit(last_operand(own)->reg.value);
  }
  return (Origin){NULL, bit};
}

/* A divisor in memory has no register. */
static bool is_invariant(const ParspanBody *body, Origin origin) {
  if (!origin.source)
    return !(origin.bit & body->written);
  for (uint32_t i = 0; !origin.bit && i < body->count; i++)
    if (body->at[i].stores && parspan_accesses_overlap(&body->at[i], origin.source))
      return false;
  return !origin.bit && origin.source->stride == PARSPAN_STRIDE_FIXED;
}

static bool divides_reals(const ParspanInstruction *own) {
  return own->op == PARSPAN_OP_DIVISION && own->is_real && !own->is_kept;
}

/* Only one in the same block is sure to have run. */
static bool is_repeated(const ParspanBody *body, const ParspanInstruction *division,
                        Origin origin) {
  for (const ParspanInstruction *own = division;
       own > body->at && own[-1].op != PARSPAN_OP_BRANCH;) {
    Origin other = divides_reals(--own) ? find_origin(body, own) : (Origin){0};
    if (other.source == origin.source && other.bit == origin.bit)
      return true;
  }
  return false;
}

bool parspan_body_has_reciprocal(const ParspanBody *body, const ParspanInstruction *division) {
  if (!divides_reals(division))
    return false;
  Origin origin = find_origin(body, division);
  return is_invariant(body, origin) || is_repeated(body, division, origin);
}
