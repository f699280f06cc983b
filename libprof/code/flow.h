/* A function's control flow, an instruction at a time, and the loops in it. */
#pragma once

#include "code/imports.h"
#include "code/operation.h"

#define PARSPAN_NOWHERE UINT32_MAX

/* A loop with none inside it. */
typedef struct {
  uint64_t head;
  GArray *addresses; /* uint64_t: of its instructions, rising */
  bool is_patchable; /* nothing can land within a jump that is put at its head */
} ParspanCycle;

typedef struct {
  ParspanOperation operation;
  ParspanImport import; /* that it calls or jumps to, */
  bool is_import;       /* if it does */
  bool is_live;         /* it is no padding, or something runs into it */
  uint32_t order;       /* in `ParspanFlow.order` */
  uint32_t loop;        /* the innermost around it */
} ParspanFlowNode;

/* Loop 0 is the function. A loop comes before those inside it. */
typedef struct {
  uint32_t parent;
  uint32_t head; /* its first node in the order */
  uint32_t depth;
  uint32_t children;
  ParspanCycle cycle; /* filled in by parspan_flow_find() */
} ParspanFlowLoop;

/* Each node's neighbours are those from `first[node]` up to `first[node + 1]`. A branch has the
 * node that it falls to first. */
typedef struct {
  uint32_t *first;
  uint32_t *nodes;
} ParspanFlowEdges;

typedef struct {
  uint64_t start;
  uint32_t entry;
  uint32_t count;
  ParspanFlowNode *nodes; /* by address */
  uint32_t *order;        /* reverse postorder: only an edge that closes a loop leads back in it */
  ParspanFlowEdges next;
  ParspanFlowEdges previous;
  uint32_t n_loops;
  ParspanFlowLoop *loops;
  bool has_indirect;
} ParspanFlow;

#define PARSPAN_EACH_EDGE(name, edges, node)                                                       \
  for (const uint32_t *(name) = (edges).nodes + (edges).first[node];                               \
       (name) < (edges).nodes + (edges).first[(node) + 1]; (name)++)

ParspanFlow *parspan_flow_new(const ParspanText *text, uint64_t start);
void parspan_flow_free(ParspanFlow *flow);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanFlow, parspan_flow_free)

/* The node whose instruction covers `address`, or PARSPAN_NOWHERE. */
uint32_t parspan_flow_find_node(const ParspanFlow *flow, uint64_t address);

/* nest.c: fills in the order and the loops. */
void parspan_flow_nest(ParspanFlow *flow);
bool parspan_flow_is_inside(const ParspanFlow *flow, uint32_t node, uint32_t loop);
/* The innermost loop that has the instruction over `address`, or NULL. The flow owns it.
 * `*is_looping` tells whether the instruction is in any loop. */
const ParspanCycle *parspan_flow_find(ParspanFlow *flow, uint64_t address, bool *is_looping);
