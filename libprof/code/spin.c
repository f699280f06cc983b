/* A short cycle spins if it has `pause` and no atomic operation. Without `pause` it must load, and
 * neither store nor carry a register from one turn to the next. It may yield. It need not be a loop
 * of its own: gcc often lets it share its head with the loop around it. */
#include "code/spin.h"

#define LONGEST_SPIN 20U
#define MOST_TRIES 512U

typedef struct {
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
  turn->pauses |= own->action == PARSPAN_DO_PAUSE;
  turn->loads |= own->access.loads && own->access.base != PARSPAN_RSP;
  turn->is_atomic |= own->is_atomic || own->action == PARSPAN_DO_CALL;
  /* Vector registers are not followed, so code that uses them may be computing. */
  turn->does_more |= own->access.stores || own->action == PARSPAN_DO_REPEAT ||
                     (own->action == PARSPAN_DO_OTHER && own->to.kind == PARSPAN_OPERAND_NONE);
  turn->read_first |= (own->reads | parspan_access_registers(&own->access)) & ~turn->written;
  turn->written |= own->writes;
}

typedef struct {
  const ParspanFlow *flow;
  uint32_t path[LONGEST_SPIN];
  unsigned tries;
} Search;

/* A turn may start anywhere on the cycle. */
static bool cycle_spins(const Search *search, unsigned length) {
  for (unsigned start = 0; start < length; start++) {
    Turn turn = {0};
    for (unsigned i = 0; i < length; i++)
      add(&turn, &search->flow->nodes[search->path[(start + i) % length]]);
    if (!turn.is_atomic &&
        (turn.pauses || (turn.loads && !turn.does_more && !(turn.read_first & turn.written))))
      return true;
  }
  return false;
}

// NOLINTNEXTLINE(misc-no-recursion): it stops at LONGEST_SPIN
static bool extend(Search *search, unsigned length) {
  PARSPAN_EACH_EDGE (next, search->flow->next, search->path[length - 1]) {
    unsigned earlier = 0;
    while (earlier < length && search->path[earlier] != *next)
      earlier++;
    if (earlier == 0 && cycle_spins(search, length))
      return true;
    if (earlier < length || length == LONGEST_SPIN || ++search->tries > MOST_TRIES)
      continue;
    search->path[length] = *next;
    if (extend(search, length + 1))
      return true;
  }
  return false;
}

bool parspan_flow_spins(const ParspanFlow *flow, uint32_t node) {
  return flow->nodes[node].loop && extend(&(Search){.flow = flow, .path = {node}}, 1);
}
