/* What each message and task follows. The schedule decides which task happens to hand a waiting
 * message on, so the innermost step tells whose message it really is. */
#include "flow.h"

#include <sched.h>

/* These make an edge's number, which no node has. */
#define EDGE_SCATTER 0x9e3779b1U
#define EDGE_BIT (1U << 31)
/* How often an input node's task yields to another that is not in the body. */
#define MOST_YIELDS 64
/* The events of a task or a put that passes about ten nodes. */
#define STEP_BYTES 512

static PARSPAN_THREAD_LOCAL ParspanStep *outside_tasks;

ParspanStep *parspan_step_current(void) {
  const ParspanTbbFrame *frame = parspan_tbb.frame;
  return !frame ? outside_tasks : frame->has_step ? frame->step : NULL;
}

static void set_current(ParspanTbbFrame *frame, ParspanStep *step) {
  *(frame ? &frame->step : &outside_tasks) = step;
  if (frame)
    frame->has_step = true;
}

/* Inside a step the thread may hold a node's lock. Others would spin while the recorder waits, and
 * that would count as their work. */
void parspan_step_enter(ParspanStep *step, ParspanNode *node, ParspanStepKind kind) {
  *step = (ParspanStep){
      .outer = parspan_step_current(), .frame = parspan_tbb.frame, .node = node, .kind = kind};
  set_current(step->frame, step);
  if (!step->outer && parspan_thread)
    parspan_stream_make_room(parspan_thread, STEP_BYTES);
}

static void begin_turn(ParspanThread *thread, ParspanStep *step) {
  step->limit = step->node->shape->kind == PARSPAN_NODE_FUNCTION
                    ? parspan_node_function(step->node)->limit
                    : 0;
  if (step->limit || step->edge)
    parspan_emit(thread, PARSPAN_EVENT_BEGIN_TURN);
}

/* The node may be gone by the end of its last task, so this reads nothing of the program's. */
static void end_turn(ParspanThread *thread, ParspanStep *step) {
  if (step->limit)
    parspan_emit2(thread, PARSPAN_EVENT_END_TURN, step->node->number, step->limit);
  if (step->edge)
    parspan_emit2(thread, PARSPAN_EVENT_END_TURN, step->edge, 1);
  step->limit = step->edge = 0;
}

/* A sender holds a lock while it puts, so each edge runs one lightweight body at a time. */
static uint32_t number_edge(const ParspanStep *step) {
  const ParspanStep *sender = step->outer;
  while (sender && sender->node == step->node)
    sender = sender->outer;
  return sender ? (sender->node->number * EDGE_SCATTER + step->node->number) | EDGE_BIT : 0;
}

void parspan_step_call(ParspanThread *thread, ParspanStep *step) {
  parspan_emit1(thread, PARSPAN_EVENT_CALL, step->node->site);
  parspan_emit_begin(thread, parspan_issue_id(thread));
  parspan_emit2(thread, PARSPAN_EVENT_PASS, 0, PARSPAN_PASS_HERE);
  step->is_call = true;
  step->edge = number_edge(step);
  begin_turn(thread, step);
}

/* An input node holds a mutex while it calls its body. That lies in the word before the body. */
static bool is_in_body(const ParspanNode *node) {
  return PARSPAN_PEEK(*(const uint8_t *)(node->object + node->shape->body - sizeof(void *)));
}

/* An input node may have several tasks at once, as when a rejecting node both fetches from it and
 * registers with it. So a task follows the latest call when it runs, and waits here for a call in
 * progress, as it would at the node's mutex. */
static void begin_input(ParspanThread *thread, ParspanStep *step) {
  ParspanNode *node = step->node;
  parspan_emit(thread, PARSPAN_EVENT_WAIT);
  for (int yields = 0; yields < MOST_YIELDS; yields += !is_in_body(node)) {
    if ((step->is_calling = !__atomic_test_and_set(&node->is_calling, __ATOMIC_ACQUIRE)))
      break;
    sched_yield();
  }
  parspan_emit(thread, PARSPAN_EVENT_RESUME);
  parspan_spin_lock(&node->lock);
  if (node->anchor) {
    parspan_message_share(thread, &node->anchor);
    parspan_emit2(thread, PARSPAN_EVENT_PASS, 0, PARSPAN_PASS_HERE);
  }
  parspan_spin_unlock(&node->lock);
}

/* An input node's next call follows this one and all before, whichever task asks for it. */
static void note_input(ParspanThread *thread, ParspanStep *step) {
  ParspanNode *node = step->node;
  parspan_spin_lock(&node->lock);
  parspan_gather_here(thread);
  parspan_message_take(thread, node->anchor);
  node->anchor = parspan_message_pass(thread);
  parspan_spin_unlock(&node->lock);
  if (step->is_calling)
    __atomic_clear(&node->is_calling, __ATOMIC_RELEASE);
  step->is_calling = false;
}

static void end_arrival(ParspanThread *thread, ParspanStep *step) {
  ParspanNode *node = step->node;
  parspan_spin_lock(&node->lock);
  if (step->ring)
    step->ring->arriving--;
  ParspanStep **link = &node->unnumbered;
  while (*link && *link != step)
    link = &(*link)->next_unnumbered;
  if (*link) {
    *link = step->next_unnumbered;
    if (thread)
      parspan_message_drop(thread, step->sent);
  }
  parspan_spin_unlock(&node->lock);
}

PARSPAN_AFTER_LIBRARY void parspan_step_leave(ParspanStep *step) {
  ParspanThread *thread = parspan_thread;
  if (!step->node)
    return;
  set_current(step->frame, step->outer);
  if (step->ring || step->item)
    end_arrival(thread, step);
  if (!thread)
    return;
  if (step->is_calling) /* it had nothing to send, or nobody to send it to */
    note_input(thread, step);
  parspan_message_drop(thread, step->fetched);
  end_turn(thread, step);
  if (step->is_call)
    parspan_emit(thread, PARSPAN_EVENT_END);
}

void parspan_step_withdraw(ParspanThread *thread, ParspanStep *step) {
  if (!step->sent)
    return;
  parspan_spin_lock(&step->node->lock);
  parspan_message_drop(thread, parspan_ring_withdraw(step->ring, step->sent));
  parspan_spin_unlock(&step->node->lock);
  step->sent = 0;
}

/* A put that other nodes make unseen could have come at any time. The program's own usually come
 * from one loop. */
static void gather_unseen(ParspanThread *thread, ParspanNode *node, bool is_vouched) {
  parspan_message_share(thread, &node->anchor);
  if (!node->anchor)
    parspan_gather_here(thread);
  if (!is_vouched)
    parspan_gather_doubt(thread, node->is_bypassed || !node->anchor ? PARSPAN_MARK_LAST_ARRIVAL
                                                                    : PARSPAN_MARK_UNSEEN_PUT);
}

static void gather_item(ParspanThread *thread, ParspanNode *node, size_t port, size_t number) {
  uint64_t *key = parspan_ring_find(&node->rings[port], number);
  if (key)
    parspan_message_share(thread, key);
  else
    gather_unseen(thread, node, number < node->rings[port].vouched);
}

/* A sequencer's item also follows the one before it. */
static void gather_order(ParspanThread *thread, ParspanNode *node) {
  parspan_message_take(thread, node->order);
  node->order = parspan_tbb_new_key(thread);
  parspan_emit2(thread, PARSPAN_EVENT_PASS, node->order, PARSPAN_PASS_ORDER);
}

void parspan_gather_items(ParspanThread *thread, ParspanNode *node, const size_t *numbers) {
  parspan_spin_lock(&node->lock);
  for (size_t port = 0; port < node->shape->n_buffers; port++)
    gather_item(thread, node, port, numbers[port]);
  if (node->shape->kind == PARSPAN_NODE_SEQUENCER)
    gather_order(thread, node);
  if (node->shape->kind == PARSPAN_NODE_HEAP)
    parspan_gather_doubt(thread, PARSPAN_MARK_ONE_ORDER);
  parspan_spin_unlock(&node->lock);
}

/* A plain buffer gives its newest item, except to one who reserves it. A heap's items move, so
 * each is taken for the one that came to its place. */
void parspan_node_peek(const ParspanNode *node, bool is_reserving, size_t *numbers) {
  ParspanNodeKind kind = node->shape->kind;
  bool is_newest = kind == PARSPAN_NODE_HEAP || (kind == PARSPAN_NODE_BUFFER && !is_reserving);
  for (size_t port = 0; port < node->shape->n_buffers; port++) {
    const TbbItems *items = parspan_node_items(node, port);
    numbers[port] = is_newest ? PARSPAN_PEEK(items->tail) - 1 : PARSPAN_PEEK(items->head);
  }
}

/* A node's first message shows that its body has returned, unless the body sends its own. */
static void end_body(ParspanThread *thread, ParspanStep *step) {
  if (step->has_sent || step->node->shape->is_multiple)
    return;
  step->has_sent = true;
  end_turn(thread, step);
  if (step->node->shape->kind == PARSPAN_NODE_INPUT && step->kind == PARSPAN_STEP_BODY)
    note_input(thread, step);
}

static bool runs_body(const ParspanStep *step) {
  return step->kind == PARSPAN_STEP_BODY || step->is_call;
}

static bool fetches(const ParspanNode *node) {
  return node->shape->kind == PARSPAN_NODE_LIMITER ||
         node->shape->kind == PARSPAN_NODE_RESERVING_JOIN;
}

static void gather_held(ParspanThread *thread, ParspanStep *from) {
  size_t numbers[PARSPAN_MOST_PORTS] = {0};
  if (from && from->node->shape->n_buffers) {
    parspan_node_peek(from->node, false, numbers);
    parspan_gather_items(thread, from->node, numbers);
  } else if (from && from->fetched) {
    parspan_message_share(thread, &from->fetched);
  } else {
    if (from && runs_body(from))
      end_body(thread, from);
    parspan_gather_here(thread);
    if (from && fetches(from->node)) /* and did so unseen */
      parspan_gather_doubt(thread, PARSPAN_MARK_LAST_ARRIVAL);
  }
}

/* A limiter hands on what it has fetched, or else what is being put to it. */
void parspan_gather_sent(ParspanThread *thread, ParspanStep *from, const ParspanNode *to) {
  ParspanStep *source = from;
  while (source && source->node->shape->kind == PARSPAN_NODE_LIMITER &&
         source->kind == PARSPAN_STEP_PUT)
    source = source->outer;
  gather_held(thread, source);
  if (from && to && from->node->shape->kind == PARSPAN_NODE_LIMITER)
    parspan_emit2(thread, PARSPAN_EVENT_ADMIT, to->site, from->node->number);
}

/* Gathers the arrivals that start a continue node. `is_seen` says whether the last one was. */
static void gather_arrivals(ParspanThread *thread, ParspanNode *node, ParspanStep *from,
                            bool is_seen) {
  int missing = PARSPAN_PEEK(parspan_node_counter(node)->predecessors);
  if (missing <= 1 || !is_seen) {
    parspan_gather_sent(thread, from, node);
    missing--;
  }
  parspan_spin_lock(&node->lock);
  for (uint64_t key; missing > 0 && (key = parspan_ring_pop(node->rings)); missing--)
    parspan_message_take(thread, key);
  if (missing > 0)
    parspan_message_share(thread, &node->anchor);
  if (missing > 0 && (size_t)missing > node->rings->vouched) {
    parspan_gather_here(thread);
    parspan_gather_doubt(thread, PARSPAN_MARK_LAST_ARRIVAL);
  }
  node->rings->vouched = 0;
  parspan_spin_unlock(&node->lock);
}

/* A task that no seen put has made shows when the unseen ones had come. */
static void note_unseen_put(ParspanThread *thread, ParspanNode *node, ParspanStep *step) {
  if (!node->anchor)
    return;
  parspan_gather_sent(thread, step, node);
  uint64_t key = parspan_message_pass(thread);
  parspan_spin_lock(&node->lock);
  node->is_bypassed |= step != NULL;
  parspan_message_drop(thread, node->anchor);
  node->anchor = key;
  for (size_t i = 0; i < node->shape->n_buffers; i++)
    node->rings[i].vouched = PARSPAN_PEEK(parspan_node_items(node, i)->tail);
  parspan_spin_unlock(&node->lock);
}

static void gather_waiting(ParspanThread *thread, ParspanNode *node) {
  parspan_spin_lock(&node->lock);
  uint64_t key = parspan_ring_pop(node->rings);
  parspan_message_take(thread, key);
  if (!key)
    gather_unseen(thread, node, false);
  parspan_spin_unlock(&node->lock);
}

/* A node's own task, or its lightweight body, starts the next message that has waited. */
static void gather_for_function(ParspanThread *thread, ParspanNode *node, ParspanStep *step) {
  bool is_own = step && step->node == node;
  bool is_new = is_own && step->kind == PARSPAN_STEP_PUT && !step->is_call;
  if (is_own && step->kind == PARSPAN_STEP_PUT)
    parspan_step_withdraw(thread, step);
  if (is_new) {
    parspan_gather_sent(thread, step->outer, node);
  } else if (is_own && parspan_node_function(node)->limit) {
    if (runs_body(step))
      end_body(thread, step);
    gather_waiting(thread, node);
  } else {
    note_unseen_put(thread, node, step);
    parspan_gather_sent(thread, step, node);
  }
}

/* The next call also waits for any lightweight bodies that this one's message has run. */
static void gather_for_input(ParspanThread *thread, ParspanNode *node, ParspanStep *step) {
  if (step && step->kind == PARSPAN_STEP_GET)
    step = step->outer ? step->outer : step;
  if (step && step->node == node && runs_body(step))
    note_input(thread, step);
  parspan_spin_lock(&node->lock);
  parspan_message_share(thread, &node->anchor);
  if (!node->anchor || !step)
    parspan_gather_here(thread);
  parspan_spin_unlock(&node->lock);
}

/* Whether the newest item in one of its buffers has no message. */
static bool holds_unseen(ParspanNode *node) {
  bool is_unseen = false;
  parspan_spin_lock(&node->lock);
  for (size_t i = 0; i < node->shape->n_buffers; i++) {
    size_t tail = PARSPAN_PEEK(parspan_node_items(node, i)->tail);
    is_unseen |= tail > node->rings[i].vouched && !parspan_ring_find(&node->rings[i], tail - 1);
  }
  parspan_spin_unlock(&node->lock);
  return is_unseen;
}

void parspan_gather_cause(ParspanThread *thread, ParspanNode *node, ParspanDuty duty) {
  ParspanStep *step = parspan_step_current();
  bool is_own = step && step->node == node;
  bool is_put = is_own && step->kind == PARSPAN_STEP_PUT;
  if (duty == PARSPAN_DUTY_FORWARD) {
    if (!is_own && holds_unseen(node))
      note_unseen_put(thread, node, step);
  } else if (node->shape->kind == PARSPAN_NODE_FUNCTION) {
    gather_for_function(thread, node, step);
  } else if (node->shape->kind == PARSPAN_NODE_CONTINUE) {
    gather_arrivals(thread, node, is_put ? step->outer : step, is_put);
  } else {
    gather_for_input(thread, node, step);
  }
  if (PARSPAN_PEEK(node->is_doubtful))
    parspan_gather_doubt(thread, PARSPAN_MARK_LAST_ARRIVAL);
}

/* The task that it returns is claimed while the step still says whose that is. */
TbbTask *parspan_flow_execute(TbbTask *task, TbbExecution *execution) {
  const ParspanTaskClass *class = parspan_tbb.frame->class;
  ParspanNode *node = parspan_thread ? parspan_node_of_task(task, class) : NULL;
  if (!node)
    return task->methods->execute(task, execution);
  PARSPAN_STEP step;
  parspan_step_enter(&step, node,
                     class->duty == PARSPAN_DUTY_BODY ? PARSPAN_STEP_BODY : PARSPAN_STEP_FORWARD);
  if (step.kind == PARSPAN_STEP_BODY && node->shape->kind == PARSPAN_NODE_INPUT)
    begin_input(parspan_thread, &step);
  else if (step.kind == PARSPAN_STEP_BODY)
    begin_turn(parspan_thread, &step);
  TbbTask *next = task->methods->execute(task, execution);
  parspan_flow_claim(next);
  return next;
}
