/* The functions in our virtual tables. A message is filed before its put, so that it is there for
 * whichever thread hands it on. */
#include "flow.h"

#include <stdlib.h>
#include <string.h>

/* Places in the tables, after two destructors. */
enum {
  PUT = 2,
  START = 9, /* of a counter, when all have arrived */
  GET = 2,
  RESERVE = 3,
  RELEASE = 4,
  CONSUME = 5,
  COUNT_KEY = 2,
  NUMBER = 2,
};

/* A preview of the library adds overloads to a sender's table, so its functions get a third
 * argument through. */
typedef TbbTask *Put(void *part, const void *item);
typedef bool Fetch(void *part, void *item, void *more);

static const ParspanHook *hook_of(const void *part) {
  return (const ParspanHook *)(*(const char *const *)part - offsetof(ParspanHook, methods));
}

/* NULL if this thread is not recorded. A thread that the program did not start may put too. */
static ParspanNode *node_of(const void *part, const ParspanHook *hook) {
  return parspan_thread || parspan_thread_attach_root()
             ? parspan_node_find((const char *)part - hook->offset)
             : NULL;
}

static uint64_t send(ParspanThread *thread, const ParspanStep *step) {
  parspan_gather_sent(thread, step->outer, step->node);
  return parspan_message_pass(thread);
}

/* While no other put is on its way, the buffer itself says which number is next. */
static void file_item(ParspanThread *thread, ParspanStep *step, size_t port, uint64_t key) {
  const TbbItems *items = parspan_node_items(step->node, port);
  ParspanRing *ring = step->ring = &step->node->rings[port];
  size_t tail = PARSPAN_PEEK(items->tail);
  if (!ring->arriving++ || ring->tail < tail)
    ring->tail = tail;
  parspan_ring_put(thread, ring, ring->tail++, key, PARSPAN_PEEK(items->head));
}

static void arrive_in_buffer(ParspanThread *thread, ParspanStep *step, size_t port,
                             const void *item) {
  ParspanNode *node = step->node;
  uint64_t key = send(thread, step);
  parspan_spin_lock(&node->lock);
  if (node->shape->kind == PARSPAN_NODE_SEQUENCER) {
    step->item = item;
    step->sent = key;
    step->next_unnumbered = node->unnumbered;
    node->unnumbered = step;
  } else {
    file_item(thread, step, port, key);
  }
  parspan_spin_unlock(&node->lock);
}

/* After a reset or a cancellation, the node has fewer messages than we do. */
static void arrive_in_queue(ParspanThread *thread, ParspanStep *step) {
  ParspanNode *node = step->node;
  bool is_counter = node->shape->kind == PARSPAN_NODE_CONTINUE;
  const TbbFunction *function = parspan_node_function(node);
  step->sent = send(thread, step);
  parspan_spin_lock(&node->lock);
  ParspanRing *ring = step->ring = node->rings;
  if (!ring->arriving++ && !is_counter) {
    node->counted = PARSPAN_PEEK(function->queue->tail);
    while (!PARSPAN_PEEK(function->running) && ring->head < ring->tail)
      parspan_message_drop(thread, parspan_ring_pop(ring));
  }
  while (is_counter && ring->arriving == 1 &&
         ring->tail - ring->head > (size_t)PARSPAN_PEEK(parspan_node_counter(node)->arrived))
    parspan_message_drop(thread, parspan_ring_pop(ring));
  parspan_ring_push(thread, ring, step->sent);
  parspan_spin_unlock(&node->lock);
}

static void arrive(ParspanThread *thread, ParspanStep *step, size_t port, const void *item) {
  const ParspanNode *node = step->node;
  const TbbFunction *function =
      node->shape->kind == PARSPAN_NODE_FUNCTION ? parspan_node_function(node) : NULL;
  if (node->shape->n_buffers)
    arrive_in_buffer(thread, step, port, item);
  else if (function ? function->limit && function->queue
                    : node->shape->kind == PARSPAN_NODE_CONTINUE &&
                          PARSPAN_PEEK(parspan_node_counter(node)->predecessors) > 1)
    arrive_in_queue(thread, step);
  if (function && node->shape->is_lightweight && function->never_throws) {
    parspan_gather_sent(thread, step->outer, node);
    parspan_step_call(thread, step);
  }
}

/* A lightweight node gives the same answer whether its body has run or the message waits. */
static bool is_waiting(ParspanStep *step, const TbbTask *answer) {
  ParspanNode *node = step->node;
  if (answer != PARSPAN_ENQUEUED || !step->is_call)
    return answer == PARSPAN_ENQUEUED;
  parspan_spin_lock(&node->lock);
  bool has_grown = PARSPAN_PEEK(parspan_node_function(node)->queue->tail) > node->counted;
  node->counted += has_grown;
  parspan_spin_unlock(&node->lock);
  return has_grown;
}

PARSPAN_AFTER_LIBRARY static TbbTask *end_put(ParspanStep *step, TbbTask *answer) {
  parspan_flow_claim(answer);
  if (step->node->shape->kind == PARSPAN_NODE_FUNCTION && step->sent && parspan_thread &&
      !is_waiting(step, answer))
    parspan_step_withdraw(parspan_thread, step);
  return answer;
}

static TbbTask *put(void *part, const void *item) {
  const ParspanHook *hook = hook_of(part);
  ParspanNode *node = node_of(part, hook);
  if (!node)
    return ((Put *)hook->real[PUT])(part, item);
  PARSPAN_STEP step;
  parspan_step_enter(&step, node, PARSPAN_STEP_PUT);
  arrive(parspan_thread, &step, hook->port, item);
  return end_put(&step, ((Put *)hook->real[PUT])(part, item));
}

/* The last arrival at a lightweight continue node runs its body. */
static TbbTask *start(void *part) {
  const ParspanHook *hook = hook_of(part);
  ParspanNode *node = node_of(part, hook);
  PARSPAN_STEP step = {0};
  if (node) {
    parspan_gather_cause(parspan_thread, node, PARSPAN_DUTY_BODY);
    parspan_step_enter(&step, node, PARSPAN_STEP_BODY);
    parspan_step_call(parspan_thread, &step);
  }
  TbbTask *answer = ((TbbTask * (*)(void *)) hook->real[START])(part);
  parspan_flow_claim(answer);
  return answer;
}

/* A counter that has several predecessors counts one message out for all of them together. */
static TbbTask *decrement(void *part, const void *item) {
  const ParspanHook *hook = hook_of(part);
  ParspanNode *node = node_of(part, hook);
  if (!node)
    return ((Put *)hook->real[PUT])(part, item);
  int needed = node->shape->receiver ? PARSPAN_PEEK(parspan_node_counter(node)->predecessors) : 1;
  size_t threshold = *(const size_t *)(node->object + node->shape->threshold);
  parspan_gather_sent(parspan_thread, parspan_step_current(), NULL);
  parspan_emit2(parspan_thread, PARSPAN_EVENT_RELEASE, node->number,
                threshold * (size_t)(needed > 1 ? needed : 1));
  PARSPAN_STEP step;
  parspan_step_enter(&step, node, PARSPAN_STEP_FORWARD);
  return end_put(&step, ((Put *)hook->real[PUT])(part, item));
}

static uint64_t hash_key(const ParspanShape *shape, const void *key) {
  uint64_t hash = 0;
  if (!shape->key_is_text) {
    memcpy(&hash, key, shape->key_bytes);
    return hash;
  }
  const struct {
    const unsigned char *at;
    size_t length;
  } *text = key;
  hash = UINT64_C(0xcbf29ce484222325);
  for (size_t i = 0; i < text->length; i++)
    hash = (hash ^ text->at[i]) * UINT64_C(0x100000001b3);
  return hash;
}

/* A port of a matching join has accepted an item. */
static TbbTask *count_key(void *part, const void *key) {
  const ParspanHook *hook = hook_of(part);
  ParspanNode *node = node_of(part, hook);
  if (!node)
    return ((Put *)hook->real[COUNT_KEY])(part, key);
  PARSPAN_STEP step;
  parspan_step_enter(&step, node, PARSPAN_STEP_PUT);
  parspan_gather_sent(parspan_thread, step.outer, node);
  parspan_spin_lock(&node->lock);
  uint64_t tuple = parspan_match_add(parspan_thread, node, hash_key(node->shape, key));
  if (tuple)
    file_item(parspan_thread, &step, 0, tuple);
  parspan_spin_unlock(&node->lock);
  return end_put(&step, ((Put *)hook->real[COUNT_KEY])(part, key));
}

/* Any thread that is in the sequencer may number an item. One that no put of ours has announced
 * is this thread's own. */
PARSPAN_AFTER_LIBRARY static void file_numbered(ParspanNode *node, const void *item,
                                                size_t number) {
  ParspanThread *thread = parspan_thread;
  size_t head = PARSPAN_PEEK(parspan_node_items(node, 0)->head);
  if (!thread || number < head)
    return;
  parspan_spin_lock(&node->lock);
  ParspanStep *step = node->unnumbered;
  while (step && !(step->item == item && step->sent))
    step = step->next_unnumbered;
  if (!step)
    parspan_gather_here(thread);
  parspan_ring_put(thread, node->rings, number, step ? step->sent : parspan_message_pass(thread),
                   head);
  if (step)
    step->sent = 0;
  parspan_spin_unlock(&node->lock);
}

static size_t number_item(void *function, const void *item) {
  const ParspanHook *hook = hook_of(function);
  size_t number = ((size_t(*)(void *, const void *))hook->real[NUMBER])(function, item);
  file_numbered(parspan_node_find((const void *)hook->offset), item, number);
  return number;
}

/* A node that fetches keeps what it got for its next task or message. Other code goes on from it.
 */
static void hand_to(ParspanThread *thread, ParspanStep *fetcher) {
  ParspanNode *node = fetcher ? fetcher->node : NULL;
  ParspanNodeKind kind = node ? node->shape->kind : PARSPAN_NODE_UNKNOWN;
  if (kind == PARSPAN_NODE_FUNCTION && !parspan_node_function(node)->queue) {
    uint64_t key = parspan_message_pass(thread);
    parspan_spin_lock(&node->lock);
    parspan_ring_push(thread, node->rings, key);
    parspan_spin_unlock(&node->lock);
  } else if (kind == PARSPAN_NODE_LIMITER || kind == PARSPAN_NODE_RESERVING_JOIN) {
    if (kind == PARSPAN_NODE_RESERVING_JOIN)
      parspan_gather_doubt(thread, PARSPAN_MARK_ONE_ORDER);
    parspan_message_take(thread, fetcher->fetched);
    fetcher->fetched = parspan_message_pass(thread);
  } else {
    parspan_emit2(thread, PARSPAN_EVENT_PASS, 0, PARSPAN_PASS_HERE);
  }
}

PARSPAN_AFTER_LIBRARY static void end_fetch(ParspanStep *step, const size_t *numbers) {
  ParspanThread *thread = parspan_thread;
  ParspanNode *node = step->node;
  if (!thread)
    return;
  if (node->shape->n_buffers) {
    parspan_gather_items(thread, node, numbers);
  } else if (step->fetched) {
    parspan_message_share(thread, &step->fetched);
  } else if (node->shape->kind == PARSPAN_NODE_INPUT && node->anchor) {
    parspan_spin_lock(&node->lock);
    parspan_message_share(thread, &node->anchor);
    parspan_spin_unlock(&node->lock);
  } else {
    parspan_gather_here(thread);
    parspan_gather_doubt(thread, PARSPAN_MARK_LAST_ARRIVAL);
  }
  hand_to(thread, step->outer);
}

static bool fetch(void *part, void *item, void *more, size_t method) {
  const ParspanHook *hook = hook_of(part);
  ParspanNode *node = node_of(part, hook);
  if (!node)
    return ((Fetch *)hook->real[method])(part, item, more);
  size_t numbers[PARSPAN_MOST_PORTS];
  parspan_node_peek(node, method == RESERVE, numbers);
  PARSPAN_STEP step;
  parspan_step_enter(&step, node, PARSPAN_STEP_GET);
  bool has_item = ((Fetch *)hook->real[method])(part, item, more);
  if (has_item)
    end_fetch(&step, numbers);
  return has_item;
}

static bool get(void *part, void *item, void *more) {
  return fetch(part, item, more, GET);
}

static bool reserve(void *part, void *item, void *more) {
  return fetch(part, item, more, RESERVE);
}

/* The fetcher is done with what it had reserved, unless it has yet to give that to its own caller.
 */
static bool settle(void *part, void *item, void *more, size_t method) {
  const ParspanHook *hook = hook_of(part);
  ParspanNode *node = node_of(part, hook);
  PARSPAN_STEP step = {0};
  if (node)
    parspan_step_enter(&step, node, PARSPAN_STEP_GET);
  if (step.outer && (method == RELEASE || step.outer->kind != PARSPAN_STEP_GET)) {
    parspan_message_drop(parspan_thread, step.outer->fetched);
    step.outer->fetched = 0;
  }
  return ((Fetch *)hook->real[method])(part, item, more);
}

static bool release(void *part, void *item, void *more) {
  return settle(part, item, more, RELEASE);
}

static bool consume(void *part, void *item, void *more) {
  return settle(part, item, more, CONSUME);
}

static void copy_table(ParspanHook *hook) {
  hook->head = *tbb_table_head(hook->real);
  memcpy((void *)hook->methods, (const void *)hook->real, sizeof hook->methods);
}

void parspan_hook_fill(ParspanHook *hook, ParspanHookKind kind) {
  copy_table(hook);
  if (kind == PARSPAN_HOOK_SENDER) {
    hook->methods[GET] = (const void *)get;
    hook->methods[RESERVE] = (const void *)reserve;
    hook->methods[RELEASE] = (const void *)release;
    hook->methods[CONSUME] = (const void *)consume;
    return;
  }
  hook->methods[PUT] = (const void *)(kind == PARSPAN_HOOK_MATCHER       ? count_key
                                      : kind == PARSPAN_HOOK_DECREMENTER ? decrement
                                                                         : put);
  if (kind == PARSPAN_HOOK_COUNTER)
    hook->methods[START] = (const void *)start;
}

/* That function is an object of its own, so its hook has the node's address for an offset. */
void parspan_hook_numbering(ParspanNode *node) {
  const void *const **function = *(const void *const ***)(node->object + node->shape->body);
  node->numbering = node->numbering ?: malloc(sizeof *node->numbering);
  if (!node->numbering ||
      !parspan_type_is(parspan_type_guess((const void *)function), "function_body_leaf") ||
      *function == node->numbering->methods ||
      !parspan_is_readable((const void *)*function, sizeof node->numbering->methods))
    return;
  *node->numbering = (ParspanHook){.real = *function, .offset = (uintptr_t)node->object};
  copy_table(node->numbering);
  node->numbering->methods[NUMBER] = (const void *)number_item;
  __atomic_store_n(function, node->numbering->methods, __ATOMIC_RELEASE);
}
