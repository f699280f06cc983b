/* What a class of node is, and where its parts lie. Its bases come from its type information. Its
 * members depend on the headers and the C++ library, so they are found in its first object. */
#include "flow.h"

#include <stdlib.h>
#include <string.h>

#define WORD sizeof(void *)
/* No member that we look for lies further from its node's start, or from the base before it. */
#define FURTHEST (64 * WORD)
/* The functions of a continue node's receiver, unless try_put_and_wait() has added to them. */
#define COUNTER_METHODS 11

static ParspanShape *shapes;

typedef struct {
  ParspanShape *shape;
  const char *object;
  size_t top; /* where its graph_node lies in the whole object */
} Survey;

/* 0 if it has no such base after its graph_node. */
static size_t find_base(const Survey *survey, const char *name) {
  size_t offset;
  return parspan_type_find(survey->shape->type, name, &offset) && offset > survey->top
             ? offset - survey->top
             : 0;
}

static const void *word_at(const Survey *survey, size_t offset) {
  const char *word = survey->object + offset;
  return word && parspan_is_readable(word, WORD) ? *(const void *const *)word : NULL;
}

static bool add_hook(const Survey *survey, size_t offset, ParspanHookKind kind, size_t port) {
  const void *const *real = offset ? word_at(survey, offset) : NULL;
  ParspanHook *hook = &survey->shape->hooks[survey->shape->n_hooks];
  if (!parspan_is_readable(real, sizeof hook->methods))
    return false;
  *hook = (ParspanHook){.real = real, .offset = offset, .port = (uint8_t)port};
  parspan_hook_fill(hook, kind);
  survey->shape->n_hooks++;
  return true;
}

static bool hook_base(const Survey *survey, const char *name, ParspanHookKind kind) {
  return add_hook(survey, find_base(survey, name), kind, 0);
}

static bool is_body(const void *object) {
  const TbbType *type = parspan_type_guess(object);
  return parspan_type_is(type, "function_body_leaf") || parspan_type_is(type, "input_body_leaf") ||
         parspan_type_is(type, "multifunction_body_leaf");
}

/* A node keeps its body, and then a copy for reset(). */
static size_t find_body(const Survey *survey) {
  for (size_t offset = sizeof(TbbNode); offset < FURTHEST; offset += WORD) {
    const void *body = word_at(survey, offset);
    const void *copy = word_at(survey, offset + WORD);
    if (body != copy && is_body(body) && is_body(copy) &&
        parspan_type_of(body) == parspan_type_of(copy))
      return offset;
  }
  return 0;
}

static bool survey_input(const Survey *survey) {
  survey->shape->body = find_body(survey);
  return survey->shape->body && hook_base(survey, "sender", PARSPAN_HOOK_SENDER);
}

static bool has_lightweight_policy(const Survey *survey, const char *base) {
  return strstr(parspan_type_find(survey->shape->type, base, NULL)->name, "11lightweight");
}

static bool survey_function(const Survey *survey) {
  ParspanShape *shape = survey->shape;
  shape->is_lightweight = has_lightweight_policy(survey, "function_input_base");
  shape->is_multiple = find_base(survey, "multifunction_input");
  shape->is_async = parspan_type_find(shape->type, "async_node", NULL);
  shape->receiver = find_base(survey, "function_input_base");
  shape->body = find_body(survey);
  return shape->body && add_hook(survey, shape->receiver, PARSPAN_HOOK_RECEIVER, 0);
}

/* The sender's table follows the receiver's, and starts with the way back to the object's top. */
static bool survey_continue(const Survey *survey) {
  ParspanShape *shape = survey->shape;
  shape->is_lightweight = has_lightweight_policy(survey, "continue_input");
  shape->receiver = find_base(survey, "continue_input");
  shape->body = find_body(survey);
  const intptr_t *methods = word_at(survey, shape->receiver);
  bool is_plain =
      parspan_is_readable(methods, (COUNTER_METHODS + 1) * WORD) &&
      methods[COUNTER_METHODS] == -(intptr_t)(survey->top + find_base(survey, "sender"));
  return shape->body && is_plain &&
         add_hook(survey, shape->receiver,
                  shape->is_lightweight ? PARSPAN_HOOK_COUNTER : PARSPAN_HOOK_RECEIVER, 0);
}

static bool hook_both_ends(const Survey *survey) {
  return hook_base(survey, "receiver", PARSPAN_HOOK_RECEIVER) &&
         hook_base(survey, "sender", PARSPAN_HOOK_SENDER);
}

/* The first member of that class from `offset` on and before `end`, or 0. */
static size_t find_member(const Survey *survey, const char *name, size_t offset, size_t end) {
  for (; offset < end; offset += WORD)
    if (parspan_type_is(parspan_type_guess(survey->object + offset), name))
      return offset;
  return 0;
}

static bool survey_limiter(const Survey *survey) {
  ParspanShape *shape = survey->shape;
  shape->threshold = find_base(survey, "sender") + WORD;
  size_t decrementer = find_member(survey, "threshold_regulator", shape->threshold, FURTHEST);
  if (decrementer &&
      parspan_type_find(parspan_type_of(survey->object + decrementer), "continue_receiver", NULL))
    shape->receiver = decrementer;
  return hook_both_ends(survey) && add_hook(survey, decrementer, PARSPAN_HOOK_DECREMENTER, 0);
}

static bool add_buffer(const Survey *survey, size_t offset) {
  survey->shape->buffers[survey->shape->n_buffers++] = offset;
  return offset;
}

static bool survey_buffer(const Survey *survey) {
  return add_buffer(survey, find_base(survey, "item_buffer")) && hook_both_ends(survey);
}

/* A buffer ends with a pointer to itself, and the sequencer's function comes next. */
static bool survey_sequencer(const Survey *survey) {
  for (size_t offset = find_base(survey, "sender"); offset < FURTHEST; offset += WORD) {
    if (word_at(survey, offset) == survey->object && is_body(word_at(survey, offset + WORD))) {
      survey->shape->body = offset + WORD;
      return survey_buffer(survey);
    }
  }
  return false;
}

static bool survey_sender(const Survey *survey) {
  return hook_base(survey, "sender", PARSPAN_HOOK_SENDER);
}

/* A join's ports lie before its sender. Returns how many there are, or 0 if too many. */
static uint8_t find_ports(const Survey *survey, const char *name, size_t offset, size_t *ports) {
  size_t end = find_base(survey, "sender");
  uint8_t count = 0;
  for (; (offset = find_member(survey, name, offset, end)); offset += WORD) {
    if (count == PARSPAN_MOST_PORTS)
      return 0;
    ports[count++] = offset;
  }
  return survey->shape->n_ports = count;
}

static bool survey_queueing_join(const Survey *survey) {
  size_t ports[PARSPAN_MOST_PORTS];
  uint8_t count = find_ports(survey, "queueing_port", sizeof(TbbNode), ports);
  for (size_t i = 0; i < count; i++)
    if (!add_buffer(survey, ports[i] + WORD) ||
        !add_hook(survey, ports[i], PARSPAN_HOOK_RECEIVER, i))
      return false;
  return count && survey_sender(survey);
}

/* `mangled` starts with the key's type, which may be a reference. */
static void read_key(ParspanShape *shape, const char *mangled) {
  static const char *const by_size[] = {"abch", "st", "ij", "lmxyP"};
  static const char text[] = "NSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE";
  mangled += strspn(mangled, "RK");
  shape->key_is_text = strncmp(mangled, text, strlen(text)) == 0;
  for (size_t i = 0; i < sizeof by_size / sizeof *by_size; i++)
    if (*mangled && strchr(by_size[i], *mangled))
      shape->key_bytes = (uint8_t)(1U << i);
}

static bool survey_matching_join(const Survey *survey) {
  static const char base[] = "matching_forwarding_base";
  size_t ports[PARSPAN_MOST_PORTS];
  size_t tuples = find_base(survey, "item_buffer");
  read_key(survey->shape,
           strstr(parspan_type_find(survey->shape->type, base, NULL)->name, base) + sizeof base);
  return (survey->shape->key_bytes || survey->shape->key_is_text) && add_buffer(survey, tuples) &&
         find_ports(survey, "key_matching_port", tuples, ports) &&
         hook_base(survey, base, PARSPAN_HOOK_MATCHER) && survey_sender(survey);
}

/* A derived class comes before its base. */
static const struct {
  const char *base;
  ParspanNodeKind kind;
  bool (*survey)(const Survey *survey);
} kinds[] = {
    {"input_node", PARSPAN_NODE_INPUT, survey_input},
    {"function_input_base", PARSPAN_NODE_FUNCTION, survey_function},
    {"continue_input", PARSPAN_NODE_CONTINUE, survey_continue},
    {"limiter_node", PARSPAN_NODE_LIMITER, survey_limiter},
    {"sequencer_node", PARSPAN_NODE_SEQUENCER, survey_sequencer},
    {"queue_node", PARSPAN_NODE_QUEUE, survey_buffer},
    {"priority_queue_node", PARSPAN_NODE_HEAP, survey_buffer},
    {"buffer_node", PARSPAN_NODE_BUFFER, survey_buffer},
    {"reserving_forwarding_base", PARSPAN_NODE_RESERVING_JOIN, survey_sender},
    {"queueing_forwarding_base", PARSPAN_NODE_QUEUEING_JOIN, survey_queueing_join},
    {"matching_forwarding_base", PARSPAN_NODE_MATCHING_JOIN, survey_matching_join},
    {"overwrite_node", PARSPAN_NODE_VALUE, survey_sender},
    {"broadcast_node", PARSPAN_NODE_PLAIN},
    {"split_node", PARSPAN_NODE_PLAIN},
    {"indexer_node_base", PARSPAN_NODE_PLAIN},
    {"composite_node", PARSPAN_NODE_PLAIN},
};

static void survey(ParspanShape *shape, const TbbNode *object) {
  Survey own = {.shape = shape,
                .object = (const char *)object,
                .top = (size_t)-tbb_table_head(shape->methods)->offset_to_top};
  for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
    if (!parspan_type_find(shape->type, kinds[i].base, NULL))
      continue;
    if (!kinds[i].survey || kinds[i].survey(&own))
      shape->kind = kinds[i].kind;
    else
      shape->n_hooks = 0;
    return;
  }
}

/* Two threads may each add one for a class, which does no harm. */
const ParspanShape *parspan_shape_of(const TbbNode *object) {
  const void *const *methods = PARSPAN_PEEK(object->methods);
  const TbbType *type = tbb_table_head(methods)->type;
  ParspanShape *shape = __atomic_load_n(&shapes, __ATOMIC_ACQUIRE);
  while (shape && (shape->methods != methods || shape->type != type))
    shape = shape->next;
  if (shape || parspan_type_is(type, "graph_node"))
    return shape;
  PARSPAN_VISIT();
  if (!(shape = calloc(1, sizeof *shape)))
    return NULL;
  shape->methods = methods;
  shape->type = type;
  survey(shape, object);
  while (!__atomic_compare_exchange_n(&shapes, &shape->next, shape, true, __ATOMIC_RELEASE,
                                      __ATOMIC_RELAXED))
    continue;
  return shape;
}
