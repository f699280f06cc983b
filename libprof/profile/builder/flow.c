/* Flow graphs. A message is the strands that it follows, and a node's task follows its message
 * alone. A limit on concurrency adds no edges: like a lock, it is summed for a bound. */
#include "profile/builder/state.h"

#define DOUBTS                                                                                     \
  (1U << PARSPAN_MARK_ONE_ORDER | 1U << PARSPAN_MARK_LAST_ARRIVAL | 1U << PARSPAN_MARK_UNSEEN_PUT)

#define LONGEST_WAY_BACK 64

typedef struct Message {
  Gate *strands; /* which a fold renumbers */
  Baggage baggage;
  struct Message *next_free;
} Message;

/* The turns at one node or limiter. */
typedef struct {
  uint64_t held_ns;
  ParspanTurn turn;
} Limit;

typedef struct Flow {
  ParspanMap messages; /* that wait in a node, by key */
  Message *free_messages;
  GHashTable *limits;  /* by site and number */
  GHashTable *steered; /* limiters that other code than their messages' has counted down */
} Flow;

static Flow *flow_of(ParspanBuilder *builder) {
  if (!builder->flow) {
    builder->flow = g_new(Flow, 1);
    *builder->flow = (Flow){.limits = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                            .steered = g_hash_table_new(NULL, NULL)};
  }
  return builder->flow;
}

static Message *message_new(ParspanBuilder *builder) {
  Flow *flow = flow_of(builder);
  Message *message = flow->free_messages ?: g_new0(Message, 1);
  flow->free_messages = message->next_free;
  *message = (Message){.strands = parspan_gate_new(builder)};
  return message;
}

static void message_free(ParspanBuilder *builder, Message *message) {
  if (!message)
    return;
  parspan_gate_unref(builder, message->strands);
  message->next_free = builder->flow->free_messages;
  builder->flow->free_messages = message;
}

static Message *gathered_by(ParspanBuilder *builder, Stream *stream) {
  return stream->gathered = stream->gathered ?: message_new(builder);
}

static void add_cause(ParspanBuilder *builder, Message *message, uint32_t strand, Baggage baggage) {
  Baggage *own = &message->baggage;
  parspan_gate_add(builder, message->strands, strand);
  baggage.marks |= own->marks;
  if (!own->limiter || (baggage.limiter && baggage.age_ns > own->age_ns))
    *own = baggage;
  own->marks = baggage.marks;
}

static void file_message(ParspanBuilder *builder, uint64_t key, Message *message) {
  message_free(builder, parspan_map_put(&builder->flow->messages, key, message));
  parspan_schedule_wake(builder, key);
}

static Baggage baggage_of(const Task *task) {
  Baggage baggage = task->extras ? task->extras->baggage : (Baggage){0};
  baggage.age_ns += task->path_ns;
  return baggage;
}

static void hand_baggage(ParspanBuilder *builder, Task *task, Baggage baggage) {
  ParspanSiteFacts *facts = facts_of_node(builder, task->node);
  facts->marks |= baggage.marks;
  facts->estimated |= baggage.marks != 0;
  baggage.age_ns -= task->path_ns;
  if (baggage.marks || baggage.limiter)
    parspan_task_extras(task)->baggage = baggage;
}

bool parspan_follow_is_ready(ParspanBuilder *builder, Stream *stream, uint64_t *ready_ns) {
  uint64_t key = stream->event.operands[0];
  *ready_ns = UINT64_MAX;
  return !key || parspan_map_get(&flow_of(builder)->messages, key) || not_until(builder, key);
}

/* A message that is to be followed again gets a new key, so that each key has one reader. */
void parspan_on_follow(ParspanBuilder *builder, Stream *stream) {
  Message *gathered = gathered_by(builder, stream);
  uint64_t key = stream->event.operands[0];
  if (!key && stream->top) {
    add_cause(builder, gathered, stream->top->strand, baggage_of(stream->top));
    parspan_task_continue(builder, stream->top, stream->top->strand);
  }
  if (!key)
    return;
  Message *message = parspan_map_take(&builder->flow->messages, key) ?: message_new(builder);
  add_cause(builder, gathered, parspan_gate_collapse(builder, message->strands), message->baggage);
  if (stream->event.operands[1])
    file_message(builder, stream->event.operands[1], message);
  else
    message_free(builder, message);
}

static void pass_order(ParspanBuilder *builder, const Message *message, uint64_t key) {
  Message *order = message_new(builder);
  add_cause(builder, order, parspan_gate_collapse(builder, message->strands),
            (Baggage){.marks = message->baggage.marks});
  file_message(builder, key, order);
}

void parspan_on_pass(ParspanBuilder *builder, Stream *stream) {
  Message *message = gathered_by(builder, stream);
  uint64_t key = stream->event.operands[0];
  uint64_t how = stream->event.operands[1];
  if (how == PARSPAN_PASS_ORDER) {
    pass_order(builder, message, key);
    return;
  }
  stream->gathered = NULL;
  if (how == PARSPAN_PASS_HERE && stream->top) {
    parspan_task_join(builder, stream->top);
    parspan_gate_join(builder, message->strands);
    hand_baggage(builder, stream->top, message->baggage);
  }
  if (key)
    file_message(builder, key, message);
  else
    message_free(builder, message);
}

void parspan_on_doubt(ParspanBuilder *builder, Stream *stream) {
  uint64_t mark = stream->event.operands[0];
  if (mark < PARSPAN_N_MARKS && DOUBTS & 1U << mark)
    gathered_by(builder, stream)->baggage.marks |= 1U << mark;
  else
    builder->graph->totals.unknown_events++;
}

static bool is_node(const ParspanBuilder *builder, uint32_t node) {
  return builder->sites->at[builder->graph->nodes.at[node].site].kind == PARSPAN_SITE_NODE;
}

/* A graph's nodes stand side by side, so that no row has the work of those that it feeds. */
uint32_t parspan_flow_branch(ParspanBuilder *builder, Task *sender, uint32_t site) {
  if (sender->is_main)
    return parspan_task_branch(builder, sender, site);
  uint32_t parent = sender->node;
  while (parent && is_node(builder, parent))
    parent = builder->graph->nodes.at[parent].parent;
  return parent;
}

void parspan_flow_deliver(ParspanBuilder *builder, Stream *stream) {
  Message *message = g_steal_pointer(&stream->gathered);
  if (message->strands->first_cell)
    stream->fresh->strand = parspan_gate_collapse(builder, message->strands);
  hand_baggage(builder, stream->fresh, message->baggage);
  message_free(builder, message);
}

/* Each site keeps the node or limiter that needs the longest for its turns. */
static ParspanTurn add_turn(ParspanBuilder *builder, const Stream *stream, uint32_t site,
                            uint64_t held_ns) {
  void *key = as_key(stream->event.operands[0] << 32 | site);
  uint32_t width = (uint32_t)CLAMP(stream->event.operands[1], 1, UINT32_MAX);
  Limit *limit = g_hash_table_lookup(flow_of(builder)->limits, key);
  if (!limit) {
    g_hash_table_insert(builder->flow->limits, key, limit = g_new0(Limit, 1));
    limit->turn = (ParspanTurn){.lock = builder->graph->n_locks++, .limit = width, .site = site};
  }
  limit->held_ns += held_ns;
  ParspanSiteFacts *facts = &builder->graph->facts[site];
  if (limit->held_ns / width > facts->held_ns) {
    facts->held_ns = limit->held_ns / width;
    facts->largest_team = width;
    facts->marks &= ~(1U << PARSPAN_MARK_LIMITER);
    facts->marks |= (stream->event.tag == PARSPAN_EVENT_RELEASE) << PARSPAN_MARK_LIMITER;
  }
  return limit->turn;
}

void parspan_on_begin_turn(ParspanBuilder *builder, Stream *stream) {
  parspan_task_extras(stream->top)->turn_path_ns = stream->top->path_ns;
}

/* A turn is the task's own time, and the span of the tasks that it waits for meanwhile. */
void parspan_on_end_turn(ParspanBuilder *builder, Stream *stream) {
  Task *task = stream->top;
  uint32_t site = builder->graph->nodes.at[task->node].site;
  if (!is_node(builder, task->node))
    return;
  ParspanTurn turn =
      add_turn(builder, stream, site, task->path_ns - parspan_task_extras(task)->turn_path_ns);
  PARSPAN_VECTOR_PUSH(builder->graph->turns, task->node, turn.lock, turn.limit, site);
}

void parspan_on_admit(ParspanBuilder *builder, Stream *stream) {
  Baggage *baggage = &gathered_by(builder, stream)->baggage;
  if (g_hash_table_contains(builder->flow->steered, as_key(stream->event.operands[1])))
    baggage->marks |= 1U << PARSPAN_MARK_LAST_ARRIVAL;
  *baggage = (Baggage){.marks = baggage->marks,
                       .limiter = (uint32_t)stream->event.operands[1],
                       .site = site_operand(builder, stream)};
}

/* The tasks that led here from the limiter, as far back as a join, each take one of its places. */
static void add_turns_back(ParspanBuilder *builder, uint32_t strand, ParspanTurn turn) {
  ParspanGraph *graph = builder->graph;
  for (uint32_t tasks = 0; strand && tasks < LONGEST_WAY_BACK;
       strand = graph->strands.at[strand].previous) {
    uint32_t node = graph->strands.at[strand].node;
    if (node == turn.node)
      continue;
    if (!is_node(builder, node) || graph->nodes.at[turn.node].site == turn.site)
      return;
    turn.node = node;
    PARSPAN_VECTOR_PUSH(graph->turns, node, turn.lock, turn.limit, turn.site);
    tasks++;
  }
}

/* Code that no admitted message led to may count one out at any time, which is not modelled. */
void parspan_on_release(ParspanBuilder *builder, Stream *stream) {
  Message *message = gathered_by(builder, stream);
  const Baggage *baggage = &message->baggage;
  if (baggage->limiter && baggage->limiter == stream->event.operands[0])
    add_turns_back(builder, parspan_gate_collapse(builder, message->strands),
                   add_turn(builder, stream, baggage->site, baggage->age_ns));
  else
    g_hash_table_add(builder->flow->steered, as_key(stream->event.operands[0]));
  message_free(builder, g_steal_pointer(&stream->gathered));
}

static void drop_gathered(void *number, void *stream, void *builder) {
  message_free(builder, g_steal_pointer(&((Stream *)stream)->gathered));
}

static void free_messages(ParspanBuilder *builder, Flow *flow) {
  for (size_t i = 0; i < flow->messages.n_slots; i++)
    message_free(builder, flow->messages.slots[i].value);
  g_free(flow->messages.slots);
  for (Message *message; (message = flow->free_messages); g_free(message))
    flow->free_messages = message->next_free;
}

void parspan_flow_close(ParspanBuilder *builder) {
  if (!builder->flow)
    return;
  g_hash_table_foreach(builder->streams, drop_gathered, builder);
  free_messages(builder, builder->flow);
  g_hash_table_unref(builder->flow->limits);
  g_hash_table_unref(builder->flow->steered);
  g_clear_pointer(&builder->flow, g_free);
}
