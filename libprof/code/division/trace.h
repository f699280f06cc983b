/* Follows the team's size and the thread's number through a function's registers and stack. */
#pragma once

#include "code/division/values.h"
#include "code/functions.h"

/* A place is a general register, a side of the last comparison, or a slot on the stack. */
enum {
  PARSPAN_PLACE_LEFT = PARSPAN_N_GENERAL,
  PARSPAN_PLACE_RIGHT,
  PARSPAN_FIRST_SLOT,
  PARSPAN_MOST_PLACES = 512,
};

/* A symbol's purpose is the place that changes round a loop, or this plus a place that paths merge
 * in, or one of execute.c's. */
#define PARSPAN_MERGED_AHEAD (2 * PARSPAN_MOST_PLACES)

#define PARSPAN_N_ARGUMENTS 6
#define PARSPAN_MOST_DIVISIONS 59

typedef struct {
  ParspanValue value : 31;
  bool is_narrow : 1; /* only its low four bytes hold it */
} ParspanHeld;

/* What is known before an instruction. */
typedef struct {
  bool is_reached;
  bool knows_itself; /* the thread may have used its number in a way that is not followed */
  bool is_guarded;   /* since the last barrier, a construct may have sent threads different ways */
  uint32_t solo;     /* 1 + the first node of code that only one thread runs, or 0 */
  uint32_t guard;    /* likewise, for the way on from the outermost test of a share's bounds */
  ParspanHeld at[PARSPAN_MOST_PLACES];
} ParspanState;

typedef struct {
  uint32_t base; /* a symbol */
  int32_t offset;
} ParspanStackSlot;

/* Where the work is divided by the team's size. */
typedef struct {
  uint32_t node;
  ParspanValue dividend;
  bool is_by_runtime;
  bool is_cyclic; /* known only for the runtime's */
} ParspanQuotient;

/* A branch's comparison, or for a copy its length and 0. */
typedef struct {
  ParspanValue left;
  ParspanValue right;
} ParspanSides;

typedef struct ParspanJoin ParspanJoin;

typedef struct {
  ParspanFunctions *functions;
  const ParspanFlow *flow;
  ParspanValues *values;
  ParspanJoin **joins; /* by node; NULL where it only follows the one above it */
  ParspanSides *sides; /* by node */
  GHashTable *places;  /* of slots */
  ParspanStackSlot slots[PARSPAN_MOST_PLACES];
  uint32_t n_places;
  ParspanQuotient quotients[PARSPAN_MOST_DIVISIONS];
  uint32_t n_quotients;
  bool asks_team;   /* it calls the runtime for the team's size, or for its share */
  bool has_changed; /* in this pass */
} ParspanTracer;

/* `arguments` is what parspan_state_describe_call() gave in the caller, or 0. Gives NULL for a
 * function that is too large or too tangled. */
ParspanTracer *parspan_tracer_new(ParspanFunctions *functions, const ParspanFlow *flow,
                                  uint32_t arguments);
void parspan_tracer_free(ParspanTracer *trace);
void parspan_tracer_find_state(ParspanTracer *trace, uint32_t node, ParspanState *state);

/* The guard of a node at which paths meet. */
uint32_t parspan_tracer_find_guard(const ParspanTracer *trace, uint32_t node);

/* The rest is in execute.c. */
void parspan_state_enter(ParspanTracer *trace, ParspanState *state, uint32_t arguments);
void parspan_state_execute(ParspanTracer *trace, ParspanState *state, uint32_t node);
/* For a branch that has been executed: the state on its way to `next`. */
void parspan_state_follow(const ParspanTracer *trace, ParspanState *state, uint32_t node,
                          uint32_t next);
/* Which of a call's arguments come from the team. */
uint32_t parspan_state_describe_call(ParspanTracer *trace, const ParspanState *state);
/* The symbol for this node and purpose, which gains these marks. */
uint32_t parspan_tracer_name(ParspanTracer *trace, uint32_t node, uint32_t purpose,
                             ParspanMarks marks, double rate);

static inline ParspanMarks parspan_quotient_mark(uint32_t index) {
  return PARSPAN_FROM_CALLERS_QUOTIENT << (1 + index);
}
