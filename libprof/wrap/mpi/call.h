/* One call of the program's to MPI: its arguments in any language, and its events. */
#pragma once

#include "wrap/mpi/bind.h"
#include "wrap/mpi/operations.h"

#define PARSPAN_MPI_MAX_WORDS 14
/* A call with more requests than this needs the heap. */
#define PARSPAN_MPI_FEW_REQUESTS 32

typedef uintptr_t ParspanMpiWord;

typedef enum {
  PARSPAN_MPI_C,
  PARSPAN_MPI_FORTRAN,
  PARSPAN_MPI_F08,
} ParspanMpiLanguage;

typedef enum {
  PARSPAN_MPI_WAITS,
  PARSPAN_MPI_POLLS,
  PARSPAN_MPI_WORKS,
  PARSPAN_MPI_PREPARES, /* works, and makes a persistent request */
} ParspanMpiKind;

/* What a family of calls does for the order among ranks. Either step may be NULL. `after` runs
 * even if the call has failed. */
typedef struct {
  void (*before)(ParspanMpiCall *call);
  void (*after)(ParspanMpiCall *call);
  bool only_receives; /* so `before` runs inside the wait, and its time is not the program's */
} ParspanMpiRole;

typedef struct {
  const ParspanMpiRole *role; /* or NULL */
  uint8_t kind;
  uint8_t count; /* of its arguments in C */
  uint8_t shape; /* the role says what these two mean */
  uint8_t comm;
} ParspanMpiSpec;

typedef struct {
  ParspanMpiEntry entry;
  ParspanMpiSpec spec;
  ParspanMpiLanguage language;
} ParspanMpiWrapper;

/* Left uninitialised, for speed. */
typedef struct {
  ParspanMpiOperation *requests[PARSPAN_MPI_FEW_REQUESTS];
  _Alignas(size_t) int statuses[PARSPAN_MPI_FEW_REQUESTS * PARSPAN_MPI_MAX_STATUS_INTS];
} ParspanMpiRoom;

struct ParspanMpiCall {
  const ParspanMpiSpec *spec;
  ParspanMpiLanguage language;
  ParspanMpiWord *words;
  const void *caller;
  const ParspanMpiRole *role; /* NULL if this call is not followed */
  ParspanThread *thread;      /* NULL if it is not recorded */
  uint32_t site;
  bool is_nested; /* in another call, as C's is in Fortran's */
  bool is_waiting;
  bool is_prompt; /* it has just logged an event */
  bool is_marked;
  bool has_failed;

  /* For its role. */
  ParspanMpiOperation operation;
  ParspanMpiOperation **requests; /* out of the table while the call lasts */
  int n_requests;
  const int *statuses; /* NULL if they cannot be read */
  void *heap[2];       /* freed when it ends */
  ParspanMpiRoom *room;
};

/* Between the Init and the Finalize of a library that we know. */
extern bool parspan_mpi_is_followed;

/* `words` has PARSPAN_MPI_MAX_WORDS. */
int parspan_mpi_call(ParspanMpiWrapper *wrapper, ParspanMpiWord *words, const void *caller);

/* After the real call, the first event ends the wait. `second` is only for tags that have two. */
void parspan_mpi_emit(ParspanMpiCall *call, ParspanTag tag, uint64_t first, uint64_t second);
/* Says that the call's order among ranks is not recorded. */
void parspan_mpi_mark(ParspanMpiCall *call);

/* Makes `statuses` readable after the call, whose last argument they are, even if the program
 * ignores them. */
void parspan_mpi_keep_statuses(ParspanMpiCall *call, int count);

static inline int parspan_mpi_last(const ParspanMpiCall *call) {
  return call->spec->count - 1;
}

static inline int *parspan_mpi_ints(const ParspanMpiCall *call, int argument) {
  return (int *)call->words[argument];
}

static inline int parspan_mpi_int(const ParspanMpiCall *call, int argument) {
  return call->language == PARSPAN_MPI_C ? (int)call->words[argument]
                                         : *parspan_mpi_ints(call, argument);
}

/* From an argument that points to handles. 0 if it is NULL. */
ParspanMpiHandle parspan_mpi_handle_at(const ParspanMpiCall *call, ParspanMpiClass class,
                                       int argument, int index);
/* From an argument that C passes by value. */
ParspanMpiHandle parspan_mpi_handle(const ParspanMpiCall *call, ParspanMpiClass class,
                                    int argument);
