#include "wrap/mpi/comms.h"

#include <stdlib.h>
#include <string.h>

#define MAX_TALLIES 65536U

typedef struct {
  ParspanMpiItem item;
  uint64_t count;
} Tally;

static ParspanMpiTable tables[PARSPAN_MPI_WINDOW + 1];
static ParspanMpiTable tallies;
static unsigned n_tallies;

ParspanMpiComm *parspan_mpi_comm_ref(ParspanMpiComm *comm) {
  __atomic_add_fetch(&comm->references, 1, __ATOMIC_RELAXED);
  return comm;
}

void parspan_mpi_comm_unref(ParspanMpiComm *comm) {
  if (!comm || __atomic_sub_fetch(&comm->references, 1, __ATOMIC_ACQ_REL))
    return;
  free(comm->members.at);
  free(comm->remote.at);
  free(comm->sources.at);
  free(comm->destinations.at);
  free(comm);
}

static void *ref_item(void *item) {
  return parspan_mpi_comm_ref(item);
}

ParspanMpiComm *parspan_mpi_comm_find(ParspanMpiClass class, ParspanMpiHandle handle) {
  return parspan_mpi_table_visit(&tables[class], handle, ref_item);
}

void parspan_mpi_comm_bind(ParspanMpiClass class, ParspanMpiHandle handle, ParspanMpiComm *comm) {
  parspan_mpi_comm_unref(comm ? parspan_mpi_table_put(&tables[class], handle, &comm->item)
                              : parspan_mpi_table_take(&tables[class], handle));
}

static bool make_room(ParspanMpiRanks *ranks, int count) {
  *ranks = (ParspanMpiRanks){.count = count, .at = calloc((size_t)count + 1, sizeof(int))};
  return ranks->at;
}

static bool translate(ParspanMpiHandle group, ParspanMpiRanks *ranks) {
  ParspanMpiHandle world = 0;
  ParspanMpiRanks own;
  if (!make_room(&own, ranks->count))
    return false;
  for (int i = 0; i < own.count; i++)
    own.at[i] = i;
  parspan_mpi.Comm_group(parspan_mpi.world, &world);
  if (group == world) /* Open MPI would take quadratic time */
    memcpy(ranks->at, own.at, (size_t)own.count * sizeof(int));
  else
    parspan_mpi.Group_translate_ranks(group, own.count, own.at, world, ranks->at);
  parspan_mpi.Group_free(&world);
  free(own.at);
  for (int i = 0; i < ranks->count; i++)
    if (ranks->at[i] < 0)
      return false;
  return true;
}

static bool list_group(int (*query)(ParspanMpiHandle, ParspanMpiHandle *), ParspanMpiHandle handle,
                       ParspanMpiRanks *ranks) {
  ParspanMpiHandle group = 0;
  int count = 0;
  if (query(handle, &group))
    return false;
  parspan_mpi.Group_size(group, &count);
  bool is_listed = make_room(ranks, count) && translate(group, ranks);
  parspan_mpi.Group_free(&group);
  return is_listed;
}

static bool copy_ranks(ParspanMpiRanks *copy, const ParspanMpiRanks *ranks) {
  if (!ranks->count)
    return true;
  return make_room(copy, ranks->count) &&
         memcpy(copy->at, ranks->at, (size_t)ranks->count * sizeof(int));
}

static bool list_cart(ParspanMpiHandle handle, ParspanMpiComm *comm) {
  int dimensions = 0;
  if (parspan_mpi.Cartdim_get(handle, &dimensions) || !make_room(&comm->sources, 2 * dimensions))
    return false;
  for (int i = 0; i < dimensions; i++)
    parspan_mpi.Cart_shift(handle, i, 1, &comm->sources.at[i], &comm->sources.at[dimensions + i]);
  return copy_ranks(&comm->destinations, &comm->sources);
}

static bool list_graph(ParspanMpiHandle handle, ParspanMpiComm *comm) {
  int count = 0;
  return !parspan_mpi.Graph_neighbors_count(handle, comm->rank, &count) &&
         make_room(&comm->sources, count) &&
         (!count || !parspan_mpi.Graph_neighbors(handle, comm->rank, count, comm->sources.at)) &&
         copy_ranks(&comm->destinations, &comm->sources);
}

static bool list_dist_graph(ParspanMpiHandle handle, ParspanMpiComm *comm) {
  int in = 0, out = 0, is_weighted = 0;
  ParspanMpiRanks weights = {0};
  bool is_listed = !parspan_mpi.Dist_graph_neighbors_count(handle, &in, &out, &is_weighted) &&
                   make_room(&comm->sources, in) && make_room(&comm->destinations, out) &&
                   make_room(&weights, in + out) &&
                   !parspan_mpi.Dist_graph_neighbors(handle, in, comm->sources.at, weights.at, out,
                                                     comm->destinations.at, weights.at + in);
  free(weights.at);
  return is_listed;
}

/* Leaves out MPI_PROC_NULL. */
static void place_in_job(ParspanMpiRanks *ranks, const ParspanMpiRanks *members) {
  int kept = 0;
  for (int i = 0; i < ranks->count; i++)
    if (ranks->at[i] >= 0 && ranks->at[i] < members->count)
      ranks->at[kept++] = members->at[ranks->at[i]];
  ranks->count = kept;
}

static bool list_neighbours(ParspanMpiHandle handle, ParspanMpiComm *comm) {
  int topology = 0;
  if (parspan_mpi.Topo_test(handle, &topology) ||
      (topology == parspan_mpi.cart && !list_cart(handle, comm)) ||
      (topology == parspan_mpi.graph && !list_graph(handle, comm)) ||
      (topology == parspan_mpi.dist_graph && !list_dist_graph(handle, comm)))
    return false;
  place_in_job(&comm->sources, &comm->members);
  place_in_job(&comm->destinations, &comm->members);
  return true;
}

ParspanMpiComm *parspan_mpi_comm_describe(ParspanMpiHandle handle) {
  ParspanMpiComm *comm = malloc(sizeof *comm);
  int is_inter = 0;
  if (!comm)
    return NULL;
  parspan_mpi.Comm_test_inter(handle, &is_inter);
  *comm = (ParspanMpiComm){.references = 1, .is_inter = is_inter};
  parspan_mpi.Comm_rank(handle, &comm->rank);
  if (list_group(parspan_mpi.Comm_group, handle, &comm->members) &&
      (is_inter ? list_group(parspan_mpi.Comm_remote_group, handle, &comm->remote)
                : list_neighbours(handle, comm)))
    return comm;
  parspan_mpi_comm_unref(comm);
  return NULL;
}

ParspanMpiComm *parspan_mpi_comm_copy(const ParspanMpiComm *comm) {
  ParspanMpiComm *copy = malloc(sizeof *copy);
  if (!copy)
    return NULL;
  *copy = (ParspanMpiComm){.references = 1, .rank = comm->rank, .is_inter = comm->is_inter};
  if (copy_ranks(&copy->members, &comm->members) && copy_ranks(&copy->remote, &comm->remote) &&
      copy_ranks(&copy->sources, &comm->sources) &&
      copy_ranks(&copy->destinations, &comm->destinations))
    return copy;
  parspan_mpi_comm_unref(copy);
  return NULL;
}

static uint64_t hash_ranks(const ParspanMpiRanks *ranks) {
  uint64_t hash = 0;
  for (int i = 0; i < ranks->count; i++)
    hash = parspan_mpi_mix(hash, (uint64_t)ranks->at[i]);
  return hash;
}

static Tally *new_tally(void) {
  return __atomic_load_n(&n_tallies, __ATOMIC_RELAXED) < MAX_TALLIES &&
                 __atomic_add_fetch(&n_tallies, 1, __ATOMIC_RELAXED)
             ? calloc(1, sizeof(Tally))
             : NULL;
}

bool parspan_mpi_comm_identify(ParspanMpiComm *comm, uint64_t salt) {
  uint64_t kind = parspan_mpi_mix(hash_ranks(&comm->members) + hash_ranks(&comm->remote), salt);
  Tally *tally = parspan_mpi_table_take(&tallies, kind);
  tally = tally ? tally : new_tally();
  if (!tally)
    return false;
  comm->id = parspan_mpi_mix(kind, tally->count++);
  free(parspan_mpi_table_put(&tallies, kind, &tally->item));
  return true;
}
