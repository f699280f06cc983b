/* The truth about a program, from its text alone: when each step would end on unlimited cores. */
#include "program.h"

typedef struct {
  Truth *truth;
  const GArray *body;
  uint64_t *ends_ns; /* by op: when the child that it spawned is complete */
  guint last_child;
  uint64_t now_ns;
  uint64_t phase_ns;
  uint64_t thread_ns;
  uint64_t scopes_ns[MAX_SCOPES + 1]; /* when everything spawned in each is complete */
  guint depth;
} Walk;

static void raise_to(uint64_t *ns, uint64_t least_ns) {
  *ns = MAX(*ns, least_ns);
}

/* When the step at `index` may go on: after every earlier child, or those that conflict. */
static uint64_t after_children(const Walk *walk, guint index) {
  const Op *ops = &g_array_index(walk->body, Op, 0);
  uint64_t ns = walk->now_ns;
  for (guint i = 0; i < index; i++)
    if (ops[index].kind == OP_TASKWAIT || ops_conflict(&ops[i], &ops[index]))
      raise_to(&ns, walk->ends_ns[i]);
  return ns;
}

/* NOLINTBEGIN(misc-no-recursion): programs are shallow. */
static uint64_t run(Truth *truth, const GArray *body, uint64_t start_ns, uint64_t *scope_ns);

static void step(Walk *walk, guint index) {
  const Op *op = &g_array_index(walk->body, Op, index);
  uint64_t *scope_ns = &walk->scopes_ns[walk->depth];
  walk->truth->tasks += op->kind == OP_SPAWN || op->kind == OP_CALL;
  switch (op->kind) {
  case OP_WORK:
    walk->truth->work_ns += op->work_ns;
    walk->now_ns += op->work_ns;
    break;
  case OP_SPAWN:
    walk->last_child = index;
    walk->ends_ns[index] = run(walk->truth, op->body, after_children(walk, index), scope_ns);
    break;
  case OP_FULFIL:
    raise_to(&walk->ends_ns[walk->last_child], walk->now_ns);
    break;
  case OP_CALL:
  case OP_REGION:
    walk->now_ns = run(walk->truth, op->body, walk->now_ns, scope_ns);
    break;
  case OP_TASKWAIT:
  case OP_AWAIT_ACCESSES:
    walk->now_ns = after_children(walk, index);
    break;
  case OP_OPEN_SCOPE:
    walk->scopes_ns[++walk->depth] = 0;
    break;
  case OP_JOIN_SCOPE:
    raise_to(&walk->now_ns, walk->scopes_ns[walk->depth--]);
    break;
  case OP_THREAD:
    walk->thread_ns = run(walk->truth, op->body, walk->now_ns, scope_ns);
    break;
  case OP_JOIN_THREAD:
    raise_to(&walk->now_ns, walk->thread_ns);
    break;
  case OP_SINGLE:
  case OP_PIECE:
    raise_to(scope_ns, walk->now_ns);
    walk->now_ns = walk->phase_ns;
    break;
  case OP_BARRIER:
    walk->phase_ns = walk->now_ns = MAX(walk->now_ns, *scope_ns);
    break;
  default:
    break;
  }
}

/* Gives the end of the body, and raises `*scope_ns` to the end of all that it started. */
static uint64_t run(Truth *truth, const GArray *body, uint64_t start_ns, uint64_t *scope_ns) {
  uint64_t *ends_ns = g_new0(uint64_t, body->len);
  Walk walk = {truth, body, ends_ns, .now_ns = start_ns, .phase_ns = start_ns};
  for (guint i = 0; i < body->len; i++)
    step(&walk, i);
  g_free(ends_ns);
  raise_to(scope_ns, MAX(walk.now_ns, walk.scopes_ns[0]));
  return walk.now_ns;
}
/* NOLINTEND(misc-no-recursion) */

Truth program_truth(const GArray *program) {
  Truth truth = {0};
  run(&truth, program, 0, &truth.span_ns);
  return truth;
}
