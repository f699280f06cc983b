/* A loop is a strongly connected set of instructions. Cutting the edges to its head leaves the
 * loops inside it, whether or not it has one way in. */
#include "verbs/loops/x86/flow.h"

#include "verbs/loops/plan.h"

#include <Zydis/Zydis.h>
#include <string.h>

#define MOST_NODES 200000U

typedef struct {
  uint64_t address;
  uint64_t target; /* of a direct jump, or 0 */
  uint8_t length;
  bool falls;
  bool is_padding;
  bool is_live; /* it is no padding, or something runs into it */
  bool is_indirect;
  uint32_t next[2];
  GArray *previous; /* uint32_t */
  uint32_t region;  /* the smallest loop that has been found around it; 0 is the function */
} Node;

typedef struct {
  uint32_t head;
  bool is_split; /* all the loops directly inside it have been found */
  uint32_t children;
  ParspanCycle cycle;
} Region;

struct ParspanFlow {
  GArray *nodes;
  GPtrArray *regions;
  uint64_t start;
  bool has_indirect;
};

#define NODE(flow, i) (&g_array_index((flow)->nodes, Node, i))

static Node describe(const ZydisDecodedInstruction *decoded, uint64_t address) {
  ZydisInstructionCategory category = decoded->meta.category;
  bool jumps = category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_COND_BR;
  bool is_direct = jumps && decoded->raw.imm[0].is_relative;
  return (Node){.address = address,
                .target = is_direct ? address + decoded->length + decoded->raw.imm[0].value.u : 0,
                .length = decoded->length,
                .falls = category != ZYDIS_CATEGORY_UNCOND_BR && category != ZYDIS_CATEGORY_RET &&
                         decoded->mnemonic != ZYDIS_MNEMONIC_UD2 &&
                         decoded->mnemonic != ZYDIS_MNEMONIC_INT3,
                .is_padding = decoded->mnemonic == ZYDIS_MNEMONIC_NOP,
                .is_indirect = jumps && !is_direct};
}

static void sweep(GArray *nodes, const ParspanText *text, uint64_t start) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecodedInstruction decoded;
  size_t size = 0;
  const uint8_t *code = text->read(text->data, start, &size);
  for (size_t at = 0;
       code && at < size && nodes->len < MOST_NODES &&
       text->find_start(text->data, start + at) == start &&
       ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code + at, size - at, &decoded));
       at += decoded.length) {
    Node node = describe(&decoded, start + at);
    g_array_append_val(nodes, node);
  }
}

static bool jumps_into(const GArray *nodes, guint first, uint64_t start, uint64_t end) {
  for (guint i = first; i < nodes->len; i++)
    if (g_array_index(nodes, Node, i).target > start && g_array_index(nodes, Node, i).target < end)
      return true;
  return false;
}

/* gcc moves unlikely blocks to a function of their own, which jumps back. */
static void add_cold_parts(ParspanFlow *flow, const ParspanText *text) {
  g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
  guint count = flow->nodes->len;
  uint64_t end = count ? NODE(flow, count - 1)->address + 1 : 0;
  for (guint i = 0; i < count; i++) {
    flow->has_indirect |= NODE(flow, i)->is_indirect;
    uint64_t target = NODE(flow, i)->target;
    uint64_t start = target ? text->find_start(text->data, target) : 0;
    guint first = flow->nodes->len;
    if (!start || start == flow->start || !g_hash_table_add(seen, GSIZE_TO_POINTER(start)))
      continue;
    sweep(flow->nodes, text, start);
    if (!jumps_into(flow->nodes, first, flow->start, end))
      g_array_set_size(flow->nodes, first);
  }
}

static int compare_nodes(const void *a, const void *b) {
  const Node *first = a;
  const Node *second = b;
  return (first->address >= second->address + second->length) -
         (second->address >= first->address + first->length);
}

static uint32_t find_node(const ParspanFlow *flow, uint64_t address) {
  guint index;
  return g_array_binary_search(flow->nodes, &(Node){.address = address, .length = 1}, compare_nodes,
                               &index)
             ? index
             : PARSPAN_NOWHERE;
}

static uint32_t find_start(const ParspanFlow *flow, uint64_t address) {
  uint32_t index = find_node(flow, address);
  return index != PARSPAN_NOWHERE && NODE(flow, index)->address == address ? index
                                                                           : PARSPAN_NOWHERE;
}

/* Padding that nothing reaches would look like a way into the loop that follows it. */
static void connect(ParspanFlow *flow) {
  for (guint i = 0; i < flow->nodes->len; i++) {
    Node *node = NODE(flow, i);
    node->previous = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    node->is_live |= !node->is_padding || node->address == flow->start;
    node->next[0] = node->falls ? find_start(flow, node->address + node->length) : PARSPAN_NOWHERE;
    node->next[1] = node->target ? find_start(flow, node->target) : PARSPAN_NOWHERE;
    if (node->next[1] != PARSPAN_NOWHERE)
      NODE(flow, node->next[1])->is_live = true;
  }
  for (uint32_t i = 0; i < flow->nodes->len; i++) {
    for (size_t way = 0; way < 2 && NODE(flow, i)->is_live; way++) {
      uint32_t next = NODE(flow, i)->next[way];
      if (next != PARSPAN_NOWHERE) {
        NODE(flow, next)->is_live = true;
        g_array_append_val(NODE(flow, next)->previous, i);
      }
    }
  }
}

static void free_region(void *data) {
  Region *region = data;
  g_clear_pointer(&region->cycle.addresses, g_array_unref);
  g_free(region);
}

ParspanFlow *parspan_flow_new(const ParspanText *text, uint64_t start) {
  ParspanFlow *flow = g_new(ParspanFlow, 1);
  *flow = (ParspanFlow){.nodes = g_array_new(FALSE, FALSE, sizeof(Node)),
                        .regions = g_ptr_array_new_with_free_func(free_region),
                        .start = start};
  g_ptr_array_add(flow->regions, g_memdup2(&(Region){.head = PARSPAN_NOWHERE}, sizeof(Region)));
  sweep(flow->nodes, text, start);
  add_cold_parts(flow, text);
  g_array_sort(flow->nodes, compare_nodes);
  connect(flow);
  return flow;
}

void parspan_flow_free(ParspanFlow *flow) {
  for (guint i = 0; i < flow->nodes->len; i++)
    g_array_unref(NODE(flow, i)->previous);
  g_array_unref(flow->nodes);
  g_ptr_array_unref(flow->regions);
  g_free(flow);
}

/* What can be reached from `from`, or can reach it, within its region and not by way of the head.
 */
static bool *reach(const ParspanFlow *flow, uint32_t from, bool is_backward) {
  uint32_t region = NODE(flow, from)->region;
  uint32_t head = ((const Region *)flow->regions->pdata[region])->head;
  bool *is_reached = g_new0(bool, flow->nodes->len);
  g_autoptr(GArray) queue = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  g_array_append_val(queue, from);
  for (guint i = 0; i < queue->len; i++) {
    const Node *node = NODE(flow, g_array_index(queue, uint32_t, i));
    for (guint j = 0; j < (is_backward ? node->previous->len : 2); j++) {
      uint32_t other = is_backward ? g_array_index(node->previous, uint32_t, j) : node->next[j];
      if (other == PARSPAN_NOWHERE || other == head || is_reached[other] ||
          NODE(flow, other)->region != region)
        continue;
      is_reached[other] = true;
      g_array_append_val(queue, other);
    }
  }
  return is_reached;
}

static bool is_entry(const ParspanFlow *flow, const Node *node) {
  for (guint i = 0; i < node->previous->len; i++)
    if (NODE(flow, g_array_index(node->previous, uint32_t, i))->region != node->region)
      return true;
  return node->address == flow->start;
}

static bool is_jumped_to(const ParspanFlow *flow, const Node *node) {
  for (guint i = 0; i < node->previous->len; i++)
    if (NODE(flow, g_array_index(node->previous, uint32_t, i))->target == node->address)
      return true;
  return node->address == flow->start;
}

/* The loop's own jumps count, since a second way in runs them where they are. A jump table's
 * targets are not known, so any instruction may be one. */
static bool is_patchable(const ParspanFlow *flow, uint32_t head) {
  uint64_t end = NODE(flow, head)->address + PARSPAN_JUMP_SIZE;
  for (uint32_t i = head; NODE(flow, i)->address + NODE(flow, i)->length < end; i++) {
    const Node *next = i + 1 < flow->nodes->len ? NODE(flow, i + 1) : NULL;
    if (!next || next->address != NODE(flow, i)->address + NODE(flow, i)->length ||
        flow->has_indirect || next->region != NODE(flow, head)->region || is_jumped_to(flow, next))
      return false;
  }
  return true;
}

static void choose_head(const ParspanFlow *flow, Region *region, const GArray *members) {
  region->head = g_array_index(members, uint32_t, 0);
  for (guint i = members->len; i-- > 0;)
    if (is_entry(flow, NODE(flow, g_array_index(members, uint32_t, i))))
      region->head = g_array_index(members, uint32_t, i);
  region->cycle.head = NODE(flow, region->head)->address;
  region->cycle.is_patchable = is_patchable(flow, region->head);
}

/* Makes a region of the loop that `from` is in, if there is one within its present region. */
static bool descend(ParspanFlow *flow, uint32_t from) {
  g_autofree bool *after = reach(flow, from, false);
  if (!after[from])
    return false;
  g_autofree bool *before = reach(flow, from, true);
  g_autoptr(GArray) members = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  Region *region = g_new0(Region, 1);
  region->cycle.addresses = g_array_new(FALSE, FALSE, sizeof(uint64_t));
  ((Region *)flow->regions->pdata[NODE(flow, from)->region])->children++;
  for (uint32_t i = 0; i < flow->nodes->len; i++) {
    if (after[i] && before[i]) {
      NODE(flow, i)->region = flow->regions->len;
      g_array_append_val(members, i);
      g_array_append_val(region->cycle.addresses, NODE(flow, i)->address);
    }
  }
  g_ptr_array_add(flow->regions, region);
  choose_head(flow, region, members);
  return true;
}

/* Every loop has a jump that goes backwards. */
static void split(ParspanFlow *flow, uint32_t index) {
  Region *region = flow->regions->pdata[index];
  for (uint32_t i = 0; !region->is_split && i < flow->nodes->len; i++)
    if (NODE(flow, i)->region == index && NODE(flow, i)->next[1] <= i)
      descend(flow, i);
  region->is_split = true;
}

const ParspanCycle *parspan_flow_find(ParspanFlow *flow, uint64_t address, bool *is_looping) {
  uint32_t node = find_node(flow, address);
  *is_looping = false;
  if (node == PARSPAN_NOWHERE)
    return NULL;
  uint32_t index;
  do
    split(flow, index = NODE(flow, node)->region);
  while (index != NODE(flow, node)->region);
  const Region *region = flow->regions->pdata[index];
  *is_looping = index != 0;
  return index && !region->children ? &region->cycle : NULL;
}
