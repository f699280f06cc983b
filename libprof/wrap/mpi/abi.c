#include "wrap/mpi/abi.h"

#include "wrap/mpi/bind.h"

#define MPICH_BYTE 0x4c00010d

ParspanMpiAbi parspan_mpi;

static const ParspanMpiAbi open_mpi = {
    .has_pointers = true,
    .proc_null = -2,
    .any_source = -1,
    .root = -4,
    .cart = 1,
    .graph = 2,
    .dist_graph = 3,
    .status = {.size = 6, .source = 0, .tag = 1, .cancelled = 3},
    .ignored_status = 0,
};

static const ParspanMpiAbi mpich = {
    .proc_null = -1,
    .any_source = -2,
    .root = -3,
    .cart = 2,
    .graph = 1,
    .dist_graph = 3,
    .world = 0x44000000,
    .self = 0x44000001,
    .null_comm = 0x04000000,
    .status = {.size = 5, .source = 2, .tag = 3, .cancelled = 1},
    .ignored_status = 1,
};

#define FIND(member, name)                                                                         \
  (parspan_mpi.member = (__typeof__(parspan_mpi.member))parspan_mpi_find(name, caller))
#define FIND_QUERY(name) FIND(name, "PMPI_" #name)

static bool find_queries(const void *caller) {
  return FIND_QUERY(Initialized) && FIND_QUERY(Comm_get_parent) && FIND_QUERY(Comm_rank) &&
         FIND_QUERY(Comm_test_inter) && FIND_QUERY(Comm_group) && FIND_QUERY(Comm_remote_group) &&
         FIND_QUERY(Group_size) && FIND_QUERY(Group_translate_ranks) && FIND_QUERY(Group_free) &&
         FIND_QUERY(Topo_test) && FIND_QUERY(Cartdim_get) && FIND_QUERY(Cart_shift) &&
         FIND_QUERY(Graph_neighbors_count) && FIND_QUERY(Graph_neighbors) &&
         FIND_QUERY(Dist_graph_neighbors_count) && FIND_QUERY(Dist_graph_neighbors);
}

static void find_ignored_statuses(const void *caller) {
  FIND(ignored_in_fortran[0], "MPI_F_STATUS_IGNORE");
  FIND(ignored_in_fortran[1], "MPI_F_STATUSES_IGNORE");
  if (!FIND(ignored_in_f08[0], "MPI_F08_STATUS_IGNORE") && parspan_mpi.has_pointers)
    parspan_mpi.ignored_in_f08[0] = parspan_mpi.ignored_in_fortran[0];
  if (!FIND(ignored_in_f08[1], "MPI_F08_STATUSES_IGNORE") && parspan_mpi.has_pointers)
    parspan_mpi.ignored_in_f08[1] = parspan_mpi.ignored_in_fortran[1];
}

static bool find_open_mpi_handles(const void *caller) {
  return FIND(world, "ompi_mpi_comm_world") && FIND(self, "ompi_mpi_comm_self") &&
         FIND(null_comm, "ompi_mpi_comm_null") && FIND(empty_request, "ompi_request_empty") &&
         FIND(from_fortran[PARSPAN_MPI_COMM], "PMPI_Comm_f2c") &&
         FIND(from_fortran[PARSPAN_MPI_WINDOW], "PMPI_Win_f2c") &&
         FIND(from_fortran[PARSPAN_MPI_REQUEST], "PMPI_Request_f2c") &&
         parspan_mpi.from_fortran[PARSPAN_MPI_COMM](0) == parspan_mpi.world;
}

/* Each family is known by a function that only it has. A library that translates
 * another ABI into one of these has queries of its own, in another module. */
bool parspan_mpi_recognise(const void *caller) {
  const void *of_open_mpi = parspan_mpi_find("ompi_mpi_init", caller);
  const void *of_mpich = parspan_mpi_find("MPIR_Dup_fn", caller);
  ParspanModule library;
  if (!of_open_mpi == !of_mpich ||
      !parspan_module_find(of_mpich ? of_mpich : of_open_mpi, &library))
    return false;
  parspan_mpi = of_mpich ? mpich : open_mpi;
  int has_started = 0;
  if (!find_queries(caller) ||
      !parspan_module_holds(&library, (const void *)parspan_mpi.Comm_rank) ||
      parspan_mpi.Initialized(&has_started) || !has_started)
    return false;
  find_ignored_statuses(caller);
  return of_mpich || find_open_mpi_handles(caller);
}

/* MPICH 4.0 counts from 0, against the standard. A receive from nobody shows which this does. */
static int try_first_index(const void *caller) {
  int (*receive)(void *, int, int, int, int, int, int *) =
      (__typeof__(receive))parspan_mpi_find("PMPI_Irecv", caller);
  void (*test_any)(int *, int *, int *, int *, int *, int *) =
      (__typeof__(test_any))parspan_mpi_find("pmpir_testany_f08_", caller);
  int count = 1, index = 1, request, flag, error, status[PARSPAN_MPI_MAX_STATUS_INTS];
  if (!parspan_mpi.has_pointers && receive && test_any &&
      !receive(NULL, 0, MPICH_BYTE, mpich.proc_null, 0, (int)mpich.self, &request))
    test_any(&count, &request, &index, &flag, status, &error);
  return index != 0;
}

int parspan_mpi_first_index_in_f08(const void *caller) {
  static int known = -1;
  if (__atomic_load_n(&known, __ATOMIC_RELAXED) < 0)
    __atomic_store_n(&known, try_first_index(caller), __ATOMIC_RELAXED);
  return __atomic_load_n(&known, __ATOMIC_RELAXED);
}
