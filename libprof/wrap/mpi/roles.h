/* The families of calls that order ranks. A spec's `comm` is the argument that has the
 * communicator, and its `shape` is a ParspanMpiShape unless it says otherwise here. */
#pragma once

#include "wrap/mpi/call.h"

/* transfers.c */
extern const ParspanMpiRole parspan_mpi_transfer; /* one send, receive or collective */
extern const ParspanMpiRole parspan_mpi_exchange; /* a send and a receive */
extern const ParspanMpiRole parspan_mpi_match;    /* a probe that takes its message */
extern const ParspanMpiRole parspan_mpi_probe;    /* one that leaves it */
extern const ParspanMpiRole parspan_mpi_fence;
extern const ParspanMpiRole parspan_mpi_unordered; /* always marked */
extern const ParspanMpiRole parspan_mpi_open_file; /* marked if ranks share the file */

/* Fills the call's operation. */
void parspan_mpi_prepare(ParspanMpiCall *call, ParspanMpiShape shape, ParspanMpiComm *comm);
ParspanMpiComm *parspan_mpi_find_comm(const ParspanMpiCall *call);
/* Finishes it, or leaves it to the request that is the call's last argument. */
void parspan_mpi_conclude(ParspanMpiCall *call);

/* requests.c. The shape of a completion is which of its requests it completes. */
enum {
  PARSPAN_MPI_ONE,
  PARSPAN_MPI_ONE_KEPT, /* which it takes by value, and leaves allocated */
  PARSPAN_MPI_ALL,
  PARSPAN_MPI_ANY,
  PARSPAN_MPI_SOME,
};
extern const ParspanMpiRole parspan_mpi_complete;
extern const ParspanMpiRole parspan_mpi_start;
extern const ParspanMpiRole parspan_mpi_cancel;
extern const ParspanMpiRole parspan_mpi_free_request;

/* Moves the call's operation to a request, if anything is left to do for it. */
void parspan_mpi_defer(ParspanMpiCall *call, ParspanMpiHandle request);

/* lifetimes.c. The shape of a copy or a free is a ParspanMpiClass. */
extern const ParspanMpiRole parspan_mpi_init;
extern const ParspanMpiRole parspan_mpi_finalize;
extern const ParspanMpiRole parspan_mpi_derive; /* all of the parent's ranks call it */
extern const ParspanMpiRole parspan_mpi_copy;   /* and its result has the parent's group */
extern const ParspanMpiRole parspan_mpi_gather_group;
extern const ParspanMpiRole parspan_mpi_join_groups;
extern const ParspanMpiRole parspan_mpi_free;
