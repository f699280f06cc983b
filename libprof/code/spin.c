/* A short loop spins if it has `pause` and no atomic operation. Without `pause` it must load, have
 * one test, and neither store nor carry a register from one turn to the next. It may yield. */
#include "code/spin.h"

#define LONGEST_SPIN 16U

typedef struct {
  unsigned length;
  unsigned branches;
  bool pauses;
  bool loads;
  bool is_atomic;
  bool does_more;
  uint16_t written;
  uint16_t read_first; /* in a turn, before it writes them */
} Turn;

static void add(Turn *turn, const ParspanFlowNode *node) {
  const ParspanOperation *own = &node->operation;
  if (node->import == PARSPAN_IMPORT_YIELD) {
    turn->written |= PARSPAN_SCRATCH_REGISTERS;
    return;
  }
  turn->length += own->action != PARSPAN_DO_NOTHING;
  turn->branches += own->action == PARSPAN_DO_BRANCH;
  turn->pauses |= own->action == PARSPAN_DO_PAUSE;
  turn->loads |= own->access.loads && own->access.base != PARSPAN_RSP;
  turn->is_atomic |= own->is_atomic || own->action == PARSPAN_DO_CALL;
  /* Vector registers are not followed, so code that uses them may be computing. */
  turn->does_more |= own->access.stores || own->action == PARSPAN_DO_REPEAT ||
                     (own->action == PARSPAN_DO_OTHER && own->to.kind == PARSPAN_OPERAND_NONE);
  turn->read_first |= (own->reads | parspan_access_registers(&own->access)) & ~turn->written;
  turn->written |= own->writes;
}

bool parspan_flow_spins(const ParspanFlow *flow, uint32_t node) {
  uint32_t loop = flow->nodes[node].loop;
  if (!loop || flow->loops[loop].children)
    return false;
  Turn turn = {0};
  for (uint32_t i = flow->nodes[flow->loops[loop].head].order;
       i < flow->count && turn.length <= LONGEST_SPIN; i++)
    if (flow->nodes[flow->order[i]].loop == loop)
      add(&turn, &flow->nodes[flow->order[i]]);
  return turn.length <= LONGEST_SPIN && !turn.is_atomic &&
         (turn.pauses || (turn.loads && turn.branches == 1 && !turn.does_more &&
                          !(turn.read_first & turn.written)));
}
