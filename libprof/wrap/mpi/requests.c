/* Operations that wait for a later call. That call takes them out of the table first, and puts back
 * those that live on: once MPI has freed a request, another thread may be given its handle. */
#include "wrap/mpi/roles.h"

#include <stdlib.h>

typedef ParspanMpiOperation Operation;

static ParspanMpiTable table;

/* A receive that is lost has still taken a message. */
static void discard(ParspanMpiCall *call, Operation *operation) {
  if (!operation)
    return;
  if (operation->is_active)
    parspan_mpi_mark(call);
  parspan_mpi_comm_unref(operation->comm);
  free(operation);
}

static void store(ParspanMpiCall *call, ParspanMpiHandle request, Operation *operation) {
  discard(call, parspan_mpi_table_put(&table, request, &operation->item));
}

/* A collective that MPI completes on the spot has no data, and waits for nobody. */
static void finish_at_once(ParspanMpiCall *call) {
  ParspanMpiShape shape = call->operation.shape;
  if (call->operation.is_active &&
      (shape == PARSPAN_MPI_RECEIVE || shape >= PARSPAN_MPI_FROM_LOWER))
    parspan_mpi_mark(call);
}

void parspan_mpi_defer(ParspanMpiCall *call, ParspanMpiHandle request) {
  if (parspan_mpi_is_shared(request)) {
    finish_at_once(call);
    return;
  }
  bool is_needed = call->operation.is_active || call->operation.is_persistent;
  Operation *operation = is_needed ? malloc(sizeof *operation) : NULL;
  if (operation) {
    *operation = call->operation;
    call->operation.comm = NULL;
    store(call, request, operation);
    return;
  }
  discard(call, parspan_mpi_table_take(&table, request));
  if (is_needed)
    parspan_mpi_mark(call);
}

static ParspanMpiHandle request_at(const ParspanMpiCall *call, int index) {
  if (call->spec->shape == PARSPAN_MPI_ONE_KEPT)
    return parspan_mpi_handle(call, PARSPAN_MPI_REQUEST, 0);
  return parspan_mpi_handle_at(call, PARSPAN_MPI_REQUEST, call->spec->shape >= PARSPAN_MPI_ALL,
                               index);
}

static void take_requests(ParspanMpiCall *call) {
  int count = call->spec->shape >= PARSPAN_MPI_ALL ? parspan_mpi_int(call, 0) : 1;
  call->requests = call->room->requests;
  if (count > PARSPAN_MPI_FEW_REQUESTS)
    call->requests = call->heap[0] = malloc((size_t)count * sizeof *call->requests);
  if (!call->requests)
    parspan_mpi_mark(call);
  count = call->requests && count > 0 ? count : 0;
  for (int i = 0; i < count; i++)
    call->requests[i] = parspan_mpi_table_take(&table, request_at(call, i));
  call->n_requests = count;
}

static void begin_completion(ParspanMpiCall *call) {
  take_requests(call);
  bool has_many = call->spec->shape == PARSPAN_MPI_ALL || call->spec->shape == PARSPAN_MPI_SOME;
  for (int i = 0; i < call->n_requests; i++) {
    const Operation *operation = call->requests[i];
    if (operation && operation->is_active && operation->shape == PARSPAN_MPI_RECEIVE) {
      parspan_mpi_keep_statuses(call, has_many ? call->n_requests : 1);
      return;
    }
  }
}

static void note_complete(ParspanMpiCall *call, int index, int status) {
  if (index >= 0 && index < call->n_requests && call->requests[index])
    call->requests[index]->completion = 1 + status;
}

static void note_listed(ParspanMpiCall *call, const int *indices, int count) {
  int first = call->language == PARSPAN_MPI_F08 ? parspan_mpi_first_index_in_f08(call->caller)
                                                : call->language == PARSPAN_MPI_FORTRAN;
  for (int i = 0; i < count; i++)
    note_complete(call, indices[i] - first, i);
}

static bool has_succeeded(const ParspanMpiCall *call) {
  return call->spec->kind == PARSPAN_MPI_WAITS ||
         *parspan_mpi_ints(call, parspan_mpi_last(call) - 1);
}

/* After an error we cannot tell which requests are left, and give up all that the call had. */
static void note_completions(ParspanMpiCall *call) {
  if (!call->has_failed && call->spec->shape == PARSPAN_MPI_SOME)
    note_listed(call, parspan_mpi_ints(call, 3), *parspan_mpi_ints(call, 2));
  else if (!call->has_failed && call->spec->shape == PARSPAN_MPI_ANY)
    note_listed(call, parspan_mpi_ints(call, 2), has_succeeded(call));
  else if (call->has_failed || has_succeeded(call))
    for (int i = 0; i < call->n_requests; i++)
      note_complete(call, i, i);
}

static void complete(ParspanMpiCall *call, Operation *operation) {
  size_t status = (size_t)(operation->completion - 1) * parspan_mpi.status.size;
  operation->completion = 0;
  operation->is_active &= !call->has_failed;
  parspan_mpi_operation_finish(call, operation, call->statuses ? call->statuses + status : NULL);
  if (operation->is_persistent || call->spec->shape == PARSPAN_MPI_ONE_KEPT)
    store(call, operation->item.handle, operation);
  else
    discard(call, operation);
}

/* The others go back first, since the first event ends the wait. */
static void end_completion(ParspanMpiCall *call) {
  if (call->n_requests)
    note_completions(call);
  for (int i = 0; i < call->n_requests; i++)
    if (call->requests[i] && !call->requests[i]->completion) {
      store(call, call->requests[i]->item.handle, call->requests[i]);
      call->requests[i] = NULL;
    }
  for (int i = 0; i < call->n_requests; i++)
    if (call->requests[i])
      complete(call, call->requests[i]);
}

const ParspanMpiRole parspan_mpi_complete = {begin_completion, end_completion, true};

/* A request that we do not know may be partitioned, or an extension's. */
static void begin_start(ParspanMpiCall *call) {
  take_requests(call);
  for (int i = 0; i < call->n_requests; i++)
    if (call->requests[i] && call->requests[i]->is_persistent)
      parspan_mpi_operation_start(call, call->requests[i]);
    else
      parspan_mpi_mark(call);
}

/* Open MPI may give a request a new handle as it starts it. */
static void end_start(ParspanMpiCall *call) {
  for (int i = 0; i < call->n_requests; i++)
    if (call->requests[i])
      store(call, request_at(call, i), call->requests[i]);
}

const ParspanMpiRole parspan_mpi_start = {begin_start, end_start};

static void *if_receive(void *item) {
  return ((const Operation *)item)->shape == PARSPAN_MPI_RECEIVE ? item : NULL;
}

/* A receive's status will say whether it was cancelled. A send has been logged already. */
static void begin_cancel(ParspanMpiCall *call) {
  if (!parspan_mpi_table_visit(&table, request_at(call, 0), if_receive))
    parspan_mpi_mark(call);
}

const ParspanMpiRole parspan_mpi_cancel = {begin_cancel, NULL};

static void begin_free_request(ParspanMpiCall *call) {
  discard(call, parspan_mpi_table_take(&table, request_at(call, 0)));
}

const ParspanMpiRole parspan_mpi_free_request = {begin_free_request, NULL};
