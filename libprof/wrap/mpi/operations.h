/* A transfer or a collective, as the events that start and finish it. */
#pragma once

#include "wrap/mpi/comms.h"

typedef struct ParspanMpiCall ParspanMpiCall;

/* The order is what the data needs, whatever the library's algorithm waits for. */
typedef enum {
  PARSPAN_MPI_SEND,
  PARSPAN_MPI_SYNCHRONOUS_SEND,
  PARSPAN_MPI_RECEIVE,
  PARSPAN_MPI_FROM_ALL,         /* the collectives, from here on */
  PARSPAN_MPI_FROM_BOTH_GROUPS, /* differs from that only on an intercommunicator */
  PARSPAN_MPI_FROM_ROOT,
  PARSPAN_MPI_TO_ROOT,
  PARSPAN_MPI_FROM_LOWER,
  PARSPAN_MPI_FROM_NEIGHBOURS,
} ParspanMpiShape;

typedef struct {
  ParspanMpiItem item;
  ParspanMpiComm *comm; /* a reference; NULL if it is not followed */
  ParspanMpiShape shape;
  int peer; /* or the root */
  int tag;
  uint32_t posted; /* receives before this one */
  uint64_t id;     /* of a collective */
  uint64_t starts;
  int completion; /* while a call ends: 1 + the index of its status, if it is complete */
  bool is_blocking;
  bool is_persistent;
  bool is_active;
} ParspanMpiOperation;

/* Gives a collective its place among its communicator's. */
void parspan_mpi_operation_number(ParspanMpiOperation *operation);
void parspan_mpi_operation_start(ParspanMpiCall *call, ParspanMpiOperation *operation);
/* `status` may be NULL. Does nothing unless the operation is active. */
void parspan_mpi_operation_finish(ParspanMpiCall *call, ParspanMpiOperation *operation,
                                  const int *status);
/* For a receive that was never started, whose message a probe has found and left. */
void parspan_mpi_operation_probe(ParspanMpiCall *call, ParspanMpiOperation *operation,
                                 const int *status);
bool parspan_mpi_operation_is_wild(const ParspanMpiOperation *operation);
