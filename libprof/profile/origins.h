/* What each sampled stack means to the user: a function, a line, and perhaps a lock that no event
 * shows. */
#pragma once

#include "profile/graph.h"
#include "profile/samples.h"

typedef enum {
  PARSPAN_HIDDEN_NONE,
  PARSPAN_HIDDEN_RAND,   /* one lock for the process */
  PARSPAN_HIDDEN_STDOUT, /* likewise */
  PARSPAN_HIDDEN_STREAM, /* one for each stream */
  PARSPAN_HIDDEN_MALLOC, /* one for each arena, and often none */
  PARSPAN_HIDDEN_SPIN,   /* one of oneTBB's mutexes, which only show while they are being taken */
  PARSPAN_N_HIDDEN
} ParspanHiddenLock;

/* A function, or a line. Strings belong to the part. */
typedef struct {
  const char *file;
  uint32_t line; /* 0 for a function */
  const char *function;
  const char *module;
} ParspanSpot;

/* Indices of spots, where 0 is none. */
typedef struct {
  uint32_t function; /* the running one, with whatever was inlined into it */
  uint32_t owner;    /* the nearest of the user's, which may have called a library */
  uint32_t owner_line;
  uint32_t line; /* the innermost of the user's, which may have been inlined into the owner */
  ParspanHiddenLock lock;
  bool is_waiting;    /* for that lock */
  bool is_spinning;   /* in a loop of the program's own */
  bool is_in_runtime; /* or in the loader or the recorder, on the owner's behalf */
} ParspanOrigin;

typedef struct {
  PARSPAN_VECTOR(ParspanSpot) spots;
  ParspanOrigin *by_stack;
  uint32_t n_stacks;
} ParspanOrigins;

/* `samples` may be NULL. */
ParspanOrigins *parspan_origins_new(const ParspanSamples *samples);
void parspan_origins_free(ParspanOrigins *origins);
