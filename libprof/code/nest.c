/* A loop is a strongly connected set of instructions. Cutting the edges to its head leaves the
 * loops inside it, whether or not it has one way in. */
#include "code/flow.h"

#include "code/variants/plan.h"

#define DEEPEST 32U

typedef struct {
  uint32_t node;
  uint32_t edge;
} Visit;

/* Gives the nodes that it reaches the last free places in the order. */
static void walk_from(ParspanFlow *flow, uint32_t root, bool *is_seen, Visit *path,
                      uint32_t *n_free) {
  uint32_t depth = 0;
  path[depth++] = (Visit){root, flow->next.first[root]};
  is_seen[root] = true;
  while (depth > 0) {
    Visit *visit = &path[depth - 1];
    if (visit->edge == flow->next.first[visit->node + 1]) {
      flow->order[flow->nodes[visit->node].order = --*n_free] = visit->node;
      depth--;
      continue;
    }
    uint32_t next = flow->next.nodes[visit->edge++];
    if (!is_seen[next])
      path[depth++] = (Visit){next, flow->next.first[next]};
    is_seen[next] = true;
  }
}

static void put_in_order(ParspanFlow *flow) {
  g_autofree bool *is_seen = g_new0(bool, flow->count);
  g_autofree Visit *path = g_new(Visit, flow->count);
  uint32_t n_free = flow->count;
  flow->order = g_new0(uint32_t, flow->count);
  if (flow->entry < flow->count)
    walk_from(flow, flow->entry, is_seen, path, &n_free);
  for (uint32_t i = 0; i < flow->count; i++)
    if (!is_seen[i])
      walk_from(flow, i, is_seen, path, &n_free);
}

/* Of the nodes after `head` in the order, only those of its loop can lead back to it. Returns
 * whether any does. */
static bool gather(ParspanFlow *flow, uint32_t head, uint32_t loop, uint32_t *queue) {
  uint32_t outer = flow->nodes[head].loop;
  uint32_t count = 0;
  bool is_loop = false;
  queue[count++] = head;
  for (uint32_t i = 0; i < count; i++) {
    PARSPAN_EACH_EDGE (from, flow->previous, queue[i]) {
      ParspanFlowNode *node = &flow->nodes[*from];
      if (node->loop != outer || node->order < flow->nodes[head].order)
        continue;
      is_loop = true;
      node->loop = loop;
      if (*from != head)
        queue[count++] = *from;
    }
  }
  flow->nodes[head].loop = is_loop ? loop : outer;
  return is_loop;
}

void parspan_flow_nest(ParspanFlow *flow) {
  put_in_order(flow);
  GArray *loops = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(ParspanFlowLoop)), 1);
  g_autofree uint32_t *queue = g_new(uint32_t, flow->count);
  for (uint32_t i = 0; i < flow->count; i++) {
    uint32_t head = flow->order[i];
    ParspanFlowLoop loop = {.parent = flow->nodes[head].loop, .head = head};
    loop.depth = g_array_index(loops, ParspanFlowLoop, loop.parent).depth + 1;
    if (loop.depth > DEEPEST || !gather(flow, head, loops->len, queue))
      continue;
    g_array_index(loops, ParspanFlowLoop, loop.parent).children++;
    g_array_append_val(loops, loop);
  }
  flow->n_loops = loops->len;
  flow->loops = (ParspanFlowLoop *)g_array_free(loops, FALSE);
}

bool parspan_flow_is_inside(const ParspanFlow *flow, uint32_t node, uint32_t loop) {
  uint32_t own = flow->nodes[node].loop;
  while (own > loop)
    own = flow->loops[own].parent;
  return own == loop;
}

static bool is_entry(const ParspanFlow *flow, uint32_t node) {
  PARSPAN_EACH_EDGE (from, flow->previous, node)
    if (flow->nodes[*from].loop != flow->nodes[node].loop)
      return true;
  return node == flow->entry;
}

static bool is_jumped_to(const ParspanFlow *flow, uint32_t node) {
  PARSPAN_EACH_EDGE (from, flow->previous, node)
    if (flow->nodes[*from].operation.target == flow->nodes[node].operation.address)
      return true;
  return node == flow->entry;
}

static uint64_t end_of(const ParspanFlowNode *node) {
  return node->operation.address + node->operation.length;
}

/* The loop's own jumps count, since a second way in runs them where they are. A jump table may not
 * have been read whole, so any instruction may be one of its targets. */
static bool is_patchable(const ParspanFlow *flow, uint32_t head) {
  const ParspanFlowNode *nodes = flow->nodes;
  for (uint32_t i = head; end_of(&nodes[i]) < nodes[head].operation.address + PARSPAN_JUMP_SIZE;
       i++)
    if (i + 1 == flow->count || nodes[i + 1].operation.address != end_of(&nodes[i]) ||
        flow->has_indirect || nodes[i + 1].loop != nodes[head].loop || is_jumped_to(flow, i + 1))
      return false;
  return true;
}

/* A cycle's head is its lowest way in. */
static void describe_cycle(const ParspanFlow *flow, uint32_t loop, ParspanCycle *cycle) {
  uint32_t head = flow->loops[loop].head;
  cycle->addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
  for (uint32_t i = 0; i < flow->count; i++) {
    if (flow->nodes[i].loop != loop)
      continue;
    g_array_append_val(cycle->addresses, flow->nodes[i].operation.address);
    head = i < head && is_entry(flow, i) ? i : head;
  }
  cycle->head = flow->nodes[head].operation.address;
  cycle->is_patchable = is_patchable(flow, head);
}

const ParspanCycle *parspan_flow_find(ParspanFlow *flow, uint64_t address, bool *is_looping) {
  uint32_t node = parspan_flow_find_node(flow, address);
  uint32_t index = node == PARSPAN_NOWHERE ? 0 : flow->nodes[node].loop;
  ParspanFlowLoop *loop = &flow->loops[index];
  *is_looping = index != 0;
  if (!index || loop->children)
    return NULL;
  if (!loop->cycle.addresses)
    describe_cycle(flow, index, &loop->cycle);
  return &loop->cycle;
}
