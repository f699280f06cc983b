/* What differs between the two families of MPI, and the local queries that we make. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A C handle: a pointer in Open MPI, and an int in MPICH. One that MPI writes must start as 0. */
typedef uintptr_t ParspanMpiHandle;

typedef enum {
  PARSPAN_MPI_COMM,
  PARSPAN_MPI_WINDOW,
  PARSPAN_MPI_REQUEST,
  PARSPAN_MPI_N_CLASSES
} ParspanMpiClass;

#define PARSPAN_MPI_ANY_TAG (-1)
#define PARSPAN_MPI_MAX_STATUS_INTS 6

/* A status is a row of ints, the same in C and in Fortran. */
typedef struct {
  size_t size;
  size_t source;
  size_t tag;
  size_t cancelled; /* in its lowest bit */
} ParspanMpiStatusLayout;

typedef struct {
  bool has_pointers;
  int proc_null, any_source, root;
  int cart, graph, dist_graph;
  ParspanMpiHandle world, self, null_comm;
  ParspanMpiHandle empty_request; /* Open MPI's */
  ParspanMpiStatusLayout status;
  uintptr_t ignored_status;
  /* The variables that hold Fortran's MPI_STATUS_IGNORE and MPI_STATUSES_IGNORE, or NULL. */
  const uintptr_t *ignored_in_fortran[2];
  const uintptr_t *ignored_in_f08[2];
  ParspanMpiHandle (*from_fortran[PARSPAN_MPI_N_CLASSES])(int);

  int (*Initialized)(int *);
  int (*Comm_get_parent)(ParspanMpiHandle *);
  int (*Comm_rank)(ParspanMpiHandle, int *);
  int (*Comm_test_inter)(ParspanMpiHandle, int *);
  int (*Comm_group)(ParspanMpiHandle, ParspanMpiHandle *);
  int (*Comm_remote_group)(ParspanMpiHandle, ParspanMpiHandle *);
  int (*Group_size)(ParspanMpiHandle, int *);
  int (*Group_translate_ranks)(ParspanMpiHandle, int, const int *, ParspanMpiHandle, int *);
  int (*Group_free)(ParspanMpiHandle *);
  int (*Topo_test)(ParspanMpiHandle, int *);
  int (*Cartdim_get)(ParspanMpiHandle, int *);
  int (*Cart_shift)(ParspanMpiHandle, int, int, int *, int *);
  int (*Graph_neighbors_count)(ParspanMpiHandle, int, int *);
  int (*Graph_neighbors)(ParspanMpiHandle, int, int, int *);
  int (*Dist_graph_neighbors_count)(ParspanMpiHandle, int *, int *, int *);
  int (*Dist_graph_neighbors)(ParspanMpiHandle, int, int *, int *, int, int *, int *);
} ParspanMpiAbi;

extern ParspanMpiAbi parspan_mpi;

/* Fills `parspan_mpi`. False unless the caller's MPI is of a known family and has started. */
bool parspan_mpi_recognise(const void *caller);

/* The index that mpi_f08 gives the first of a call's requests. */
int parspan_mpi_first_index_in_f08(const void *caller);

/* Both families give one handle to many operations that were complete from the start. */
static inline bool parspan_mpi_is_shared(ParspanMpiHandle request) {
  return parspan_mpi.has_pointers ? request == parspan_mpi.empty_request : request >> 30 == 1;
}
