/* Generates programs whose structure is the same on every schedule. */
#include "program.h"

#define MAX_DEPTH 4

/* NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it. */
static void add_statements(GArray *body, GRand *random, guint depth, guint scopes, bool in_piece);

static void clear_op(void *op) {
  g_clear_pointer(&((Op *)op)->body, g_array_unref);
}

static GArray *body_new(void) {
  GArray *body = g_array_new(FALSE, FALSE, sizeof(Op));
  g_array_set_clear_func(body, clear_op);
  return body;
}

static guint add(GArray *body, Op op) {
  return g_array_append_vals(body, &op, 1)->len - 1;
}

/* Costs of many sizes, so that any strand may decide the span. */
static void add_work(GArray *body, GRand *random) {
  add(body, (Op){OP_WORK, .work_ns = 1 + random_below(random, 16U << random_below(random, 16))});
}

static Op with_accesses(Op op, GRand *random, guint count) {
  for (; op.n_accesses < count; op.n_accesses++) {
    bool all_memory = random_below(random, 16) == 0;
    op.accesses[op.n_accesses].type =
        all_memory ? PARSPAN_DEPEND_ALL : random_below(random, PARSPAN_DEPEND_ALL);
    op.accesses[op.n_accesses].address = 0x7f0000001000 + UINT64_C(8) * random_below(random, 3);
  }
  return op;
}

static GArray *task_body(GRand *random, guint depth) {
  GArray *body = body_new();
  add_statements(body, random, depth + 1, 0, false);
  return body;
}

static void add_spawn(GArray *body, GRand *random, guint depth, bool in_piece) {
  Op op = {OP_SPAWN, .body = task_body(random, depth), .detached = random_below(random, 8) == 0};
  add(body, with_accesses(op, random, in_piece ? 0 : random_below(random, MAX_ACCESSES + 1)));
  if (op.detached) {
    add_work(body, random);
    add(body, (Op){OP_FULFIL});
  }
}

static void add_claimed(GArray *body, GRand *random, guint depth, OpKind kind) {
  guint first = add(body, (Op){kind});
  add_statements(body, random, depth + 1, 0, kind == OP_PIECE);
  if (kind == OP_SINGLE)
    add(body, (Op){OP_END_CONSTRUCT});
  g_array_index(body, Op, first).skip_to = body->len;
}

/* Each phase is a single and then loops, any of which may be absent, and all `nowait`. */
static void add_region(GArray *outer, GRand *random, guint depth) {
  GArray *body = body_new();
  for (guint phases = 1 + random_below(random, 2); phases > 0; phases--) {
    if (random_below(random, 4))
      add_claimed(body, random, depth, OP_SINGLE);
    for (guint loops = random_below(random, 3); loops > 0; loops--) {
      add(body, (Op){OP_LOOP});
      for (guint pieces = random_below(random, 5); pieces > 0; pieces--)
        add_claimed(body, random, depth + 2, OP_PIECE);
      add(body, (Op){OP_END_CONSTRUCT});
    }
    add(body, (Op){OP_BARRIER});
  }
  add(outer, (Op){OP_REGION, .body = body});
}

/* The tasks of a thread's pieces are siblings, so a piece has no taskwait and no dependences. */
static void add_statements(GArray *body, GRand *random, guint depth, guint scopes, bool in_piece) {
  add_work(body, random);
  for (guint count = depth < MAX_DEPTH ? random_below(random, 14 / depth) : 0; count > 0; count--) {
    guint choice = random_below(random, 32);
    if (choice < 18) {
      add_spawn(body, random, depth, in_piece);
    } else if (choice < 20) {
      add(body, (Op){OP_CALL, .body = task_body(random, depth)});
    } else if (choice < 23 && scopes < MAX_SCOPES) {
      add(body, (Op){OP_OPEN_SCOPE});
      add_statements(body, random, depth + 1, scopes + 1, in_piece);
      add(body, (Op){OP_JOIN_SCOPE});
    } else if (choice < 24) {
      add_region(body, random, depth + 1);
    } else if (choice < 27 || in_piece) {
      add(body, (Op){OP_YIELD});
    } else if (choice < 30) {
      add(body, (Op){OP_TASKWAIT});
    } else {
      add(body, with_accesses((Op){OP_AWAIT_ACCESSES}, random, 1 + random_below(random, 2)));
    }
    if (random_below(random, 2))
      add_work(body, random);
  }
}

static GArray *thread_body(GRand *random, guint depth) {
  GArray *body = body_new();
  bool has_thread = depth < 2 && random_below(random, 4) == 0;
  add_work(body, random);
  if (has_thread)
    add(body, (Op){OP_THREAD, .body = thread_body(random, depth + 1)});
  for (guint regions = 1 + random_below(random, 2); regions > 0; regions--) {
    add_region(body, random, depth);
    add_work(body, random);
  }
  if (has_thread)
    add(body, (Op){OP_JOIN_THREAD});
  add_work(body, random);
  return body;
}
/* NOLINTEND(misc-no-recursion) */

GArray *program_generate(GRand *random) {
  return thread_body(random, 0);
}

bool ops_conflict(const Op *first, const Op *second) {
  for (guint i = 0; i < first->n_accesses; i++) {
    for (guint j = 0; j < second->n_accesses; j++) {
      ParspanDependence one = first->accesses[i].type;
      ParspanDependence other = second->accesses[j].type;
      if (one == PARSPAN_DEPEND_ALL || other == PARSPAN_DEPEND_ALL)
        return true;
      if (first->accesses[i].address == second->accesses[j].address &&
          (one != other || one == PARSPAN_DEPEND_OUT))
        return true;
    }
  }
  return false;
}
