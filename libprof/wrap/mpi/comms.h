/* Communicators, and the groups of windows. All members work out the same identity for one without
 * talking to each other: it comes from its parent's, its place among the parent's collectives, and
 * its group. */
#pragma once

#include "wrap/mpi/table.h"

/* Ranks in the whole job. */
typedef struct {
  int count;
  int *at;
} ParspanMpiRanks;

typedef struct {
  ParspanMpiItem item;
  uint64_t id; /* 0 for MPI_COMM_WORLD */
  uint64_t collectives;
  unsigned references;
  int rank;
  bool is_inter;
  ParspanMpiRanks members;
  ParspanMpiRanks remote;                /* of an intercommunicator */
  ParspanMpiRanks sources, destinations; /* of a topology */
} ParspanMpiComm;

static inline uint64_t parspan_mpi_mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ hash >> 31) * UINT64_C(0xbf58476d1ce4e5b9) + value + 1;
  hash = (hash ^ hash >> 29) * UINT64_C(0x94d049bb133111eb);
  hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
  return hash ^ hash >> 30;
}

/* Those whom a rank in a call's arguments can name. */
static inline const ParspanMpiRanks *parspan_mpi_comm_peers(const ParspanMpiComm *comm) {
  return comm->is_inter ? &comm->remote : &comm->members;
}

/* Each of these returns a reference, or NULL: for a handle that we do not follow, a communicator
 * with members in another job, or want of memory. The last two leave the identity to the caller. */
ParspanMpiComm *parspan_mpi_comm_find(ParspanMpiClass class, ParspanMpiHandle handle);
ParspanMpiComm *parspan_mpi_comm_describe(ParspanMpiHandle handle);
ParspanMpiComm *parspan_mpi_comm_copy(const ParspanMpiComm *comm);

ParspanMpiComm *parspan_mpi_comm_ref(ParspanMpiComm *comm);
void parspan_mpi_comm_unref(ParspanMpiComm *comm);
/* Takes the reference. With NULL, it forgets the handle. */
void parspan_mpi_comm_bind(ParspanMpiClass class, ParspanMpiHandle handle, ParspanMpiComm *comm);

/* For a communicator that is made by its members alone: its identity comes from them, `salt`, and
 * how many such they have made. False if there are too many kinds to count. */
bool parspan_mpi_comm_identify(ParspanMpiComm *comm, uint64_t salt);
