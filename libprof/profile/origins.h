/* What each sampled stack means to the user: a function, a line, and perhaps a lock that no event
 * shows. */
#pragma once

#include "profile/graph.h"
#include "profile/samples.h"

typedef enum {
  PARSPAN_HIDDEN_NONE,
  PARSPAN_HIDDEN_RAND,    /* one lock for the process */
  PARSPAN_HIDDEN_STDOUT,  /* likewise */
  PARSPAN_HIDDEN_LIBRARY, /* any other of the C library's, known by the waiting for it */
  PARSPAN_HIDDEN_STREAM,  /* one for each stream */
  PARSPAN_HIDDEN_MALLOC,  /* one for each arena, and often none */
  PARSPAN_HIDDEN_SPIN,    /* one of oneTBB's mutexes */
  PARSPAN_N_HIDDEN
} ParspanHiddenLock;

typedef enum {
  PARSPAN_STALL_NONE,
  PARSPAN_STALL_TRUE_SHARING,
  PARSPAN_STALL_FALSE_SHARING,
  PARSPAN_STALL_SPIN,
  PARSPAN_STALL_PAGES, /* faulting, mapping and unmapping them. It is work, unlike the others. */
} ParspanStallKind;

/* Something that threads queue for, and that only samples show. */
typedef struct {
  ParspanStallKind kind;
  const char *variable; /* these three are as in a ParspanSharing */
  uint32_t lines;
  uint32_t sharers;
} ParspanStall;

/* A function, or a line. Strings belong to the part. */
typedef struct {
  const char *file;
  uint32_t line; /* 0 for a function */
  const char *function;
  const char *module;
} ParspanSpot;

/* The spots of one of the user's functions, which may have been inlined, and of its line or 0. */
typedef struct {
  uint32_t function;
  uint32_t line;
} ParspanInlineLevel;

/* Indices of spots, where 0 is none. */
typedef struct {
  uint32_t function; /* the running one, with whatever was inlined into it */
  uint32_t owner;    /* the nearest of the user's, which may have called a library */
  uint32_t owner_line;
  uint32_t line; /* the innermost of the user's, which may have been inlined into the owner */
  uint32_t first_level; /* from that line's function out to the owner */
  uint32_t n_levels;
  uint32_t guard; /* the line that took a oneTBB mutex which it holds */
  ParspanHiddenLock lock;
  bool is_waiting;  /* for that lock */
  bool is_spinning; /* in a loop of the program's own */
  bool is_atomic;   /* it waits at an atomic instruction, contended or not */
  bool maps;        /* it is in a function that maps or unmaps memory */
  uint32_t entry;   /* the function of the C library's that the owner called */
  uint32_t stall;   /* an index of the stalls, or 0 */
  float stalled;    /* the share of its time that goes to that */
  ParspanThreadMode mode;
  bool is_in_runtime;  /* or in the loader or the recorder, on the owner's behalf */
  bool is_in_recorder; /* or in what that has called */
  bool is_in_stream;   /* one of C++'s */
} ParspanOrigin;

typedef struct {
  PARSPAN_VECTOR(ParspanSpot) spots;
  PARSPAN_VECTOR(ParspanStall) stalls;
  PARSPAN_VECTOR(ParspanInlineLevel) levels;
  ParspanOrigin *by_stack;
  uint32_t n_stacks;
} ParspanOrigins;

/* `samples` may be NULL. */
ParspanOrigins *parspan_origins_new(const ParspanSamples *samples);
void parspan_origins_free(ParspanOrigins *origins);
/* The innermost function that is in its owner's file, and so is no helper from a header. */
ParspanInlineLevel parspan_origins_own_level(const ParspanOrigins *origins, uint32_t stack);
/* The nearest stack above `stack` that is not at its owner's line. Without a line, it is `stack`.
 */
uint32_t parspan_origins_find_caller(const ParspanOrigins *origins, const ParspanSamples *samples,
                                     uint32_t stack);
/* A lock that a library takes gets the user's line that most of its samples were called from. */
void parspan_origins_name_locks(const ParspanOrigins *origins, const ParspanSamples *samples,
                                const ParspanGraph *graph, ParspanSites *sites);

/* The user's nearest line, or else the best name that there is for its place. */
static inline uint32_t parspan_origin_place(const ParspanOrigin *origin) {
  return origin->line ? origin->line : origin->owner ? origin->owner : origin->function;
}
