/* The calls that start and end MPI, and that make and free communicators and windows. */
#include "wrap/mpi/roles.h"

static bool has_started;
static unsigned n_joining;

static void begin_barrier(ParspanMpiCall *call, ParspanMpiComm *comm) {
  parspan_mpi_prepare(call, PARSPAN_MPI_FROM_BOTH_GROUPS, comm);
  parspan_mpi_operation_start(call, &call->operation);
}

/* For a call whose ranks are known only once it has returned. Waiting is not in the span, so it
 * makes no difference that the arrival is logged after it. */
static void bind_and_meet(ParspanMpiCall *call, ParspanMpiHandle handle, ParspanMpiComm *comm) {
  parspan_mpi_comm_bind(PARSPAN_MPI_COMM, handle, comm);
  begin_barrier(call, comm ? parspan_mpi_comm_ref(comm) : NULL);
  parspan_mpi_operation_finish(call, &call->operation, NULL);
}

static bool is_spawned(void) {
  ParspanMpiHandle parent = 0;
  return parspan_mpi.Comm_get_parent(&parent) || parent != parspan_mpi.null_comm;
}

/* A spawned job's ranks have the same numbers as its parent's. With no communicator to follow,
 * each of its calls is marked. So is a second MPI in one process. */
static void end_init(ParspanMpiCall *call) {
  if (__atomic_exchange_n(&has_started, true, __ATOMIC_RELAXED)) {
    if (__atomic_exchange_n(&parspan_mpi_is_followed, false, __ATOMIC_RELAXED))
      parspan_mpi_mark(call);
    return;
  }
  if (!parspan_mpi_recognise(call->caller)) {
    __atomic_store_n(&has_started, false, __ATOMIC_RELAXED); /* it may have been a stub */
    return;
  }
  parspan_notice(PARSPAN_NOTICE_MESSAGES, 0, NULL);
  ParspanMpiComm *world = is_spawned() ? NULL : parspan_mpi_comm_describe(parspan_mpi.world);
  ParspanMpiComm *self = world ? parspan_mpi_comm_describe(parspan_mpi.self) : NULL;
  if (world)
    parspan_process_set_rank((uint32_t)world->rank, (uint32_t)world->members.count);
  if (self)
    self->id = parspan_mpi_mix(UINT64_MAX, (uint64_t)world->rank);
  parspan_mpi_comm_bind(PARSPAN_MPI_COMM, parspan_mpi.self, self);
  parspan_mpi_comm_bind(PARSPAN_MPI_COMM, parspan_mpi.world, world);
  __atomic_store_n(&parspan_mpi_is_followed, true, __ATOMIC_RELEASE);
}

const ParspanMpiRole parspan_mpi_init = {NULL, end_init};

static void begin_finalize(ParspanMpiCall *call) {
  __atomic_store_n(&parspan_mpi_is_followed, false, __ATOMIC_RELAXED);
}

const ParspanMpiRole parspan_mpi_finalize = {begin_finalize, NULL};

static void begin_making(ParspanMpiCall *call) {
  begin_barrier(call, parspan_mpi_find_comm(call));
}

/* It is the last argument, or stands before the request. */
static ParspanMpiHandle find_result(const ParspanMpiCall *call, ParspanMpiClass class) {
  return parspan_mpi_handle_at(call, class,
                               parspan_mpi_last(call) - (call->spec->kind != PARSPAN_MPI_WAITS), 0);
}

/* One call may make many communicators, but they have no rank in common. */
static void bind_child(ParspanMpiCall *call, ParspanMpiClass class, ParspanMpiComm *child) {
  if (child) {
    int lowest = child->is_inter && child->remote.at[0] < child->members.at[0]
                     ? child->remote.at[0]
                     : child->members.at[0];
    child->id = parspan_mpi_mix(call->operation.id, (uint64_t)lowest);
  }
  parspan_mpi_comm_bind(class, find_result(call, class), child);
}

static bool has_made_comm(const ParspanMpiCall *call) {
  return !call->has_failed && find_result(call, PARSPAN_MPI_COMM) != parspan_mpi.null_comm;
}

static void end_derive(ParspanMpiCall *call) {
  if (has_made_comm(call))
    bind_child(call, PARSPAN_MPI_COMM,
               call->operation.comm ? parspan_mpi_comm_describe(find_result(call, PARSPAN_MPI_COMM))
                                    : NULL);
  parspan_mpi_conclude(call);
}

const ParspanMpiRole parspan_mpi_derive = {begin_making, end_derive};

/* It asks MPI nothing, since MPI_Comm_idup's result cannot be used yet. */
static void end_copy(ParspanMpiCall *call) {
  const ParspanMpiComm *parent = call->operation.comm;
  if (!call->has_failed)
    bind_child(call, call->spec->shape, parent ? parspan_mpi_comm_copy(parent) : NULL);
  parspan_mpi_conclude(call);
}

const ParspanMpiRole parspan_mpi_copy = {begin_making, end_copy};

static void bind_by_members(ParspanMpiCall *call, bool is_followed, uint64_t salt) {
  ParspanMpiHandle handle = find_result(call, PARSPAN_MPI_COMM);
  ParspanMpiComm *comm = is_followed ? parspan_mpi_comm_describe(handle) : NULL;
  if (comm && !parspan_mpi_comm_identify(comm, salt)) {
    parspan_mpi_comm_unref(comm);
    comm = NULL;
  }
  bind_and_meet(call, handle, comm);
}

static void end_gather_group(ParspanMpiCall *call) {
  if (!has_made_comm(call))
    return;
  ParspanMpiComm *parent = parspan_mpi_find_comm(call);
  uint64_t tag = (uint64_t)parspan_mpi_int(call, 2);
  bind_by_members(call, parent, parent ? parspan_mpi_mix(parent->id, tag) : 0);
  parspan_mpi_comm_unref(parent);
}

const ParspanMpiRole parspan_mpi_gather_group = {NULL, end_gather_group};

/* Only the leaders need agree on the tag, so it cannot tell apart the calls of two threads. */
static void begin_join_groups(ParspanMpiCall *call) {
  if (__atomic_fetch_add(&n_joining, 1, __ATOMIC_RELAXED))
    parspan_mpi_mark(call);
}

static void end_join_groups(ParspanMpiCall *call) {
  if (has_made_comm(call)) {
    ParspanMpiComm *local = parspan_mpi_find_comm(call);
    bind_by_members(call, local, 0);
    parspan_mpi_comm_unref(local);
  }
  __atomic_sub_fetch(&n_joining, 1, __ATOMIC_RELAXED);
}

const ParspanMpiRole parspan_mpi_join_groups = {begin_join_groups, end_join_groups};

/* No rank leaves MPI_Win_free before all have entered it. */
static void begin_free(ParspanMpiCall *call) {
  ParspanMpiClass class = call->spec->shape;
  ParspanMpiHandle handle = parspan_mpi_handle_at(call, class, 0, 0);
  if (class == PARSPAN_MPI_WINDOW && !call->is_nested)
    begin_barrier(call, parspan_mpi_comm_find(class, handle));
  parspan_mpi_comm_bind(class, handle, NULL);
}

static void end_free(ParspanMpiCall *call) {
  if (!call->has_failed)
    parspan_mpi_operation_finish(call, &call->operation, NULL);
}

const ParspanMpiRole parspan_mpi_free = {begin_free, end_free};
