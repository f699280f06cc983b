/* Random logical programs: what they do, their true work and span, and runs of them. */
#pragma once

#include "script.h"

#define MAX_ACCESSES 3
#define MAX_SCOPES 3

typedef enum {
  OP_WORK,
  OP_SPAWN,
  OP_FULFIL, /* of the latest child, which is detached */
  OP_CALL,
  OP_TASKWAIT,
  OP_AWAIT_ACCESSES,
  OP_OPEN_SCOPE,
  OP_JOIN_SCOPE,
  OP_YIELD,
  OP_THREAD,
  OP_JOIN_THREAD, /* the latest */
  OP_REGION,      /* every member runs its body, which ends in a barrier */
  OP_SINGLE,
  OP_LOOP,
  OP_PIECE,
  OP_END_CONSTRUCT,
  OP_BARRIER,
  N_OPS
} OpKind;

typedef struct {
  OpKind kind;
  uint64_t work_ns;
  GArray *body;  /* Op */
  guint skip_to; /* where a member goes on if another has taken this single or piece */
  bool detached;
  guint n_accesses;
  struct {
    ParspanDependence type;
    uint64_t address;
  } accesses[MAX_ACCESSES];
} Op;

/* program.c. A program is the main thread's body. */
GArray *program_generate(GRand *random);
/* OpenMP's rule for whether one sibling must wait for another. */
bool ops_conflict(const Op *first, const Op *second);

typedef struct {
  uint64_t work_ns;
  uint64_t span_ns;
  uint64_t tasks;
} Truth;

/* oracle.c */
Truth program_truth(const GArray *program);

/* player.c: one random schedule. Each further thread's clock is off by up to `skew_ns`. */
void program_play(const GArray *program, Script *script, GRand *random, guint team_size,
                  uint64_t skew_ns);

static inline guint random_below(GRand *random, guint limit) {
  return (guint)g_rand_int_range(random, 0, (gint32)limit);
}
