/* Decodes a function, and connects its instructions. */
#include "code/flow.h"

#include <stdlib.h>
#include <string.h>

#define MOST_NODES 200000U
#define MOST_PARTS 64U
#define MOST_CASES 1024U
#define MOST_TABLES 256U
/* Instructions between the load from a table and the jump. */
#define NEAR 8U

typedef struct {
  uint32_t from;
  uint32_t to;
} Edge;

static void sweep(GArray *nodes, const ParspanText *text, uint64_t start) {
  ParspanFlowNode node = {0};
  for (uint64_t at = start; nodes->len < MOST_NODES && text->find_start(text->data, at) == start &&
                            parspan_operation_decode(&node.operation, text, at);
       at += node.operation.length) {
    ParspanAction action = node.operation.action;
    uint64_t target = node.operation.target;
    bool may_leave = action == PARSPAN_DO_CALL ||
                     (action == PARSPAN_DO_JUMP && text->find_start(text->data, target) != start);
    const char *name = may_leave ? parspan_operation_find_import(&node.operation, text) : NULL;
    node.is_import = name;
    node.import = parspan_import_classify(name);
    g_array_append_val(nodes, node);
  }
}

static uint64_t jump_target(const ParspanFlowNode *node) {
  return node->operation.action == PARSPAN_DO_CALL || node->is_import ? 0 : node->operation.target;
}

static bool jumps_into(const GArray *nodes, guint first, uint64_t start, uint64_t end) {
  for (guint i = first; i < nodes->len; i++) {
    uint64_t target = jump_target(&g_array_index(nodes, ParspanFlowNode, i));
    if (target > start && target < end)
      return true;
  }
  return false;
}

/* gcc moves unlikely blocks to a function of their own, which jumps back. */
static void add_cold_parts(GArray *nodes, const ParspanText *text, uint64_t start) {
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  guint count = nodes->len;
  uint64_t end = count ? g_array_index(nodes, ParspanFlowNode, count - 1).operation.address + 1 : 0;
  for (guint i = 0; i < count && g_hash_table_size(seen) < MOST_PARTS; i++) {
    uint64_t target = jump_target(&g_array_index(nodes, ParspanFlowNode, i));
    uint64_t other = target ? text->find_start(text->data, target) : 0;
    guint first = nodes->len;
    if (!other || other == start || !g_hash_table_add(seen, GSIZE_TO_POINTER(other)))
      continue;
    sweep(nodes, text, other);
    if (!jumps_into(nodes, first, start, end))
      g_array_set_size(nodes, first);
  }
}

static int compare_nodes(const void *a, const void *b) {
  const ParspanOperation *first = a;
  const ParspanOperation *second = b;
  return (first->address >= second->address + second->length) -
         (second->address >= first->address + first->length);
}

uint32_t parspan_flow_find_node(const ParspanFlow *flow, uint64_t address) {
  const ParspanFlowNode *found =
      flow->count ? bsearch(&(ParspanOperation){.address = address, .length = 1}, flow->nodes,
                            flow->count, sizeof *found, compare_nodes)
                  : NULL;
  return found ? (uint32_t)(found - flow->nodes) : PARSPAN_NOWHERE;
}

static bool add_edge(ParspanFlow *flow, GArray *edges, uint32_t from, uint64_t address) {
  uint32_t to = parspan_flow_find_node(flow, address);
  if (to == PARSPAN_NOWHERE || flow->nodes[to].operation.address != address)
    return false;
  flow->nodes[to].is_live = true;
  g_array_append_vals(edges, &(Edge){from, to}, 1);
  return true;
}

static bool takes_address(const ParspanOperation *own) {
  return own->action == PARSPAN_DO_ADDRESS && own->access.is_global;
}

/* A table of addresses is named by its load. One of distances has its address in a register, which
 * is mostly set by the last such instruction above. */
static uint64_t find_table(const ParspanFlow *flow, uint32_t jump, bool *is_relative) {
  const ParspanAccess *load = NULL;
  for (uint32_t i = 0; i <= MIN(jump, NEAR) && !load; i++)
    if (flow->nodes[jump - i].operation.access.loads)
      load = &flow->nodes[jump - i].operation.access;
  *is_relative = load && load->size == sizeof(int32_t);
  if (!load || load->index == PARSPAN_NO_REGISTER)
    return 0;
  for (uint32_t i = 0; *is_relative && i < flow->count; i++) {
    const ParspanOperation *own = &flow->nodes[(jump + flow->count - i) % flow->count].operation;
    if (takes_address(own) && own->writes & parspan_access_registers(load))
      return (uint64_t)own->access.offset;
  }
  return *is_relative || load->base != PARSPAN_NO_REGISTER ? 0 : (uint64_t)load->offset;
}

/* A table ends where its entries stop making sense, or where other data begin. */
static void add_cases(ParspanFlow *flow, const ParspanText *text, GArray *edges, uint32_t jump) {
  bool is_relative = false;
  uint64_t table = find_table(flow, jump, &is_relative);
  size_t width = is_relative ? sizeof(int32_t) : sizeof(uint64_t);
  uint64_t length = table ? MOST_CASES * width : 0;
  for (uint32_t i = 0; i < flow->count; i++)
    if ((uint64_t)flow->nodes[i].operation.access.offset > table)
      length = MIN(length, (uint64_t)flow->nodes[i].operation.access.offset - table);
  for (uint64_t at = 0; at < length; at += width) {
    size_t size = 0;
    uint64_t entry = 0;
    const uint8_t *bytes = text->read(text->data, table + at, &size);
    if (!bytes || size < width)
      return;
    memcpy(&entry, bytes, width);
    if (!add_edge(flow, edges, jump, is_relative ? table + (uint64_t)(int32_t)entry : entry))
      return;
  }
}

/* Padding that nothing reaches would look like a way into the loop that follows it. */
static GArray *find_edges(ParspanFlow *flow, const ParspanText *text) {
  GArray *edges = g_array_new(FALSE, FALSE, sizeof(Edge));
  for (uint32_t i = 0; i < flow->count; i++) {
    ParspanFlowNode *node = &flow->nodes[i];
    uint32_t target = parspan_flow_find_node(flow, jump_target(node));
    node->is_live |= node->operation.action != PARSPAN_DO_NOTHING || i == flow->entry;
    if (target != PARSPAN_NOWHERE)
      flow->nodes[target].is_live = true;
  }
  for (uint32_t i = 0, tables = 0; i < flow->count; i++) {
    const ParspanFlowNode *node = &flow->nodes[i];
    const ParspanOperation *own = &node->operation;
    if (node->is_live && own->action != PARSPAN_DO_JUMP && own->action != PARSPAN_DO_STOP &&
        node->import != PARSPAN_IMPORT_NO_RETURN)
      add_edge(flow, edges, i, own->address + own->length);
    if (jump_target(node))
      add_edge(flow, edges, i, own->target);
    bool is_indirect = own->action == PARSPAN_DO_JUMP && !own->target && !node->is_import;
    flow->has_indirect |= is_indirect;
    if (is_indirect && tables++ < MOST_TABLES)
      add_cases(flow, text, edges, i);
  }
  return edges;
}

static ParspanFlowEdges index_edges(const GArray *edges, uint32_t count, bool is_backward) {
  ParspanFlowEdges index = {g_new0(uint32_t, count + 1), g_new(uint32_t, edges->len + 1)};
  const Edge *all = (const Edge *)edges->data;
  for (guint i = 0; i < edges->len; i++)
    index.first[is_backward ? all[i].to : all[i].from]++;
  for (uint32_t i = 0; i < count; i++)
    index.first[i + 1] += index.first[i];
  for (guint i = edges->len; i-- > 0;)
    index.nodes[--index.first[is_backward ? all[i].to : all[i].from]] =
        is_backward ? all[i].from : all[i].to;
  return index;
}

ParspanFlow *parspan_flow_new(const ParspanText *text, uint64_t start) {
  GArray *nodes = g_array_new(FALSE, FALSE, sizeof(ParspanFlowNode));
  sweep(nodes, text, start);
  add_cold_parts(nodes, text, start);
  g_array_sort(nodes, compare_nodes);
  ParspanFlow *flow = g_new(ParspanFlow, 1);
  *flow = (ParspanFlow){.start = start, .count = nodes->len};
  flow->nodes = (ParspanFlowNode *)g_array_free(nodes, FALSE);
  flow->entry = parspan_flow_find_node(flow, start);
  g_autoptr(GArray) edges = find_edges(flow, text);
  flow->next = index_edges(edges, flow->count, false);
  flow->previous = index_edges(edges, flow->count, true);
  parspan_flow_nest(flow);
  return flow;
}

void parspan_flow_free(ParspanFlow *flow) {
  for (uint32_t i = 0; i < flow->n_loops; i++)
    g_clear_pointer(&flow->loops[i].cycle.addresses, g_array_unref);
  g_free(flow->loops);
  g_free(flow->next.first);
  g_free(flow->next.nodes);
  g_free(flow->previous.first);
  g_free(flow->previous.nodes);
  g_free(flow->order);
  g_free(flow->nodes);
  g_free(flow);
}
