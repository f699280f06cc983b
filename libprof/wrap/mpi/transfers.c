/* Sends, receives and collectives. MPI puts a source and tag, or a root, just before the
 * communicator, and a status or request last. */
#include "wrap/mpi/roles.h"

#define DESTINATION 3

ParspanMpiComm *parspan_mpi_find_comm(const ParspanMpiCall *call) {
  return parspan_mpi_comm_find(PARSPAN_MPI_COMM,
                               parspan_mpi_handle(call, PARSPAN_MPI_COMM, call->spec->comm));
}

void parspan_mpi_prepare(ParspanMpiCall *call, ParspanMpiShape shape, ParspanMpiComm *comm) {
  ParspanMpiOperation *operation = &call->operation;
  *operation = (ParspanMpiOperation){.comm = comm,
                                     .shape = shape,
                                     .is_blocking = call->spec->kind <= PARSPAN_MPI_POLLS,
                                     .is_persistent = call->spec->kind == PARSPAN_MPI_PREPARES};
  if (shape <= PARSPAN_MPI_RECEIVE) {
    int peer = shape == PARSPAN_MPI_RECEIVE ? call->spec->comm - 2 : DESTINATION;
    operation->peer = parspan_mpi_int(call, peer);
    operation->tag = parspan_mpi_int(call, peer + 1);
  } else if (comm) {
    parspan_mpi_operation_number(operation);
  }
  if (shape == PARSPAN_MPI_FROM_ROOT || shape == PARSPAN_MPI_TO_ROOT)
    operation->peer = parspan_mpi_int(call, call->spec->comm - 1);
}

void parspan_mpi_conclude(ParspanMpiCall *call) {
  if (call->has_failed)
    return;
  if (call->operation.is_blocking)
    parspan_mpi_operation_finish(call, &call->operation, call->statuses);
  else
    parspan_mpi_defer(call,
                      parspan_mpi_handle_at(call, PARSPAN_MPI_REQUEST, parspan_mpi_last(call), 0));
}

static void watch_wildcard(ParspanMpiCall *call) {
  const ParspanMpiOperation *operation = &call->operation;
  if (operation->shape == PARSPAN_MPI_RECEIVE && operation->is_blocking &&
      parspan_mpi_operation_is_wild(operation))
    parspan_mpi_keep_statuses(call, 1);
}

static void begin_transfer(ParspanMpiCall *call) {
  parspan_mpi_prepare(call, call->spec->shape, parspan_mpi_find_comm(call));
  watch_wildcard(call);
  if (!call->operation.is_persistent)
    parspan_mpi_operation_start(call, &call->operation);
}

const ParspanMpiRole parspan_mpi_transfer = {begin_transfer, parspan_mpi_conclude};

/* MPICH leaves the source and tag out of MPI_Isendrecv's status. */
static void begin_exchange(ParspanMpiCall *call) {
  ParspanMpiComm *comm = parspan_mpi_find_comm(call);
  parspan_mpi_prepare(call, PARSPAN_MPI_SEND, comm);
  parspan_mpi_operation_start(call, &call->operation);
  parspan_mpi_prepare(call, PARSPAN_MPI_RECEIVE, comm);
  watch_wildcard(call);
  if (!call->operation.is_blocking && parspan_mpi_operation_is_wild(&call->operation))
    parspan_mpi_mark(call);
  else
    parspan_mpi_operation_start(call, &call->operation);
}

const ParspanMpiRole parspan_mpi_exchange = {begin_exchange, parspan_mpi_conclude};

static void begin_match(ParspanMpiCall *call) {
  parspan_mpi_prepare(call, PARSPAN_MPI_RECEIVE, parspan_mpi_find_comm(call));
  watch_wildcard(call);
}

static bool has_found_message(const ParspanMpiCall *call) {
  return !call->has_failed &&
         (call->spec->kind == PARSPAN_MPI_WAITS || *parspan_mpi_ints(call, call->spec->comm + 1));
}

/* It is the probe that waits for the sender, so MPI_Mrecv has nothing to add. */
static void end_match(ParspanMpiCall *call) {
  if (!has_found_message(call))
    return;
  parspan_mpi_operation_start(call, &call->operation);
  parspan_mpi_conclude(call);
}

const ParspanMpiRole parspan_mpi_match = {begin_match, end_match, true};

static void end_probe(ParspanMpiCall *call) {
  if (has_found_message(call))
    parspan_mpi_operation_probe(call, &call->operation, call->statuses);
}

const ParspanMpiRole parspan_mpi_probe = {begin_match, end_probe, true};

static void begin_fence(ParspanMpiCall *call) {
  ParspanMpiHandle window = parspan_mpi_handle(call, PARSPAN_MPI_WINDOW, call->spec->comm);
  parspan_mpi_prepare(call, PARSPAN_MPI_FROM_ALL,
                      parspan_mpi_comm_find(PARSPAN_MPI_WINDOW, window));
  parspan_mpi_operation_start(call, &call->operation);
}

const ParspanMpiRole parspan_mpi_fence = {begin_fence, parspan_mpi_conclude};

const ParspanMpiRole parspan_mpi_unordered = {parspan_mpi_mark, NULL};

static void begin_open_file(ParspanMpiCall *call) {
  ParspanMpiComm *comm = parspan_mpi_find_comm(call);
  if (!comm || comm->members.count > 1)
    parspan_mpi_mark(call);
  parspan_mpi_comm_unref(comm);
}

const ParspanMpiRole parspan_mpi_open_file = {begin_open_file, NULL};
