#include "wrap/mpi/call.h"
#include "wrap/mpi/probes.h"

#define KEY_BITS 56
/* Set in the keys and labels that are hashes. The others are MPI_COMM_WORLD's, and small. */
#define HASHED_KEY (UINT64_C(1) << (KEY_BITS - 1))
#define HASHED_LABEL (UINT32_C(1) << 31)

typedef ParspanMpiOperation Operation;

static uint32_t n_posted;

static uint64_t hash_to_key(uint64_t hash) {
  return hash % HASHED_KEY + HASHED_KEY;
}

/* A collective has two keys, one for each group of an intercommunicator. A persistent one has its
 * own series, since ranks may start those in any order. */
void parspan_mpi_operation_number(Operation *operation) {
  ParspanMpiComm *comm = operation->comm;
  uint64_t step = 2 * __atomic_fetch_add(&comm->collectives, 1, __ATOMIC_RELAXED);
  operation->id = comm->id ? hash_to_key(2 * comm->id + step) : step;
}

static uint64_t key_of(const Operation *operation) {
  return operation->is_persistent
             ? hash_to_key(2 * (parspan_mpi_mix(operation->id, UINT64_MAX) + operation->starts))
             : operation->id;
}

/* Collectives that count as messages have a channel that no tag can give. */
static uint32_t label_of(const Operation *operation, int tag) {
  if (operation->shape >= PARSPAN_MPI_FROM_ALL) {
    uint64_t series = operation->is_persistent ? operation->id + 1 : 0;
    return (uint32_t)parspan_mpi_mix(operation->comm->id, ~series) | HASHED_LABEL;
  }
  return operation->comm->id
             ? (uint32_t)parspan_mpi_mix(operation->comm->id, (uint64_t)tag) | HASHED_LABEL
             : (uint32_t)tag;
}

static void send_to(ParspanMpiCall *call, const Operation *operation, const int *ranks, int count) {
  uint32_t label = label_of(operation, operation->tag);
  for (int i = 0; i < count; i++)
    parspan_mpi_emit(call, PARSPAN_EVENT_SEND, parspan_channel((uint32_t)ranks[i], label), 0);
}

static void receive_from(ParspanMpiCall *call, const Operation *operation, const int *ranks,
                         int count) {
  uint32_t label = label_of(operation, 0);
  for (int i = 0; i < count; i++)
    parspan_mpi_emit(call, PARSPAN_EVENT_RECEIVED, parspan_channel((uint32_t)ranks[i], label),
                     operation->posted);
}

/* NULL for MPI_PROC_NULL, and for what MPI will refuse. */
static const int *find_peer(const Operation *operation, int peer, int tag) {
  const ParspanMpiRanks *peers = parspan_mpi_comm_peers(operation->comm);
  return peer >= 0 && peer < peers->count && tag >= 0 ? &peers->at[peer] : NULL;
}

static void start_send(ParspanMpiCall *call, const Operation *operation) {
  const int *peer = find_peer(operation, operation->peer, operation->tag);
  if (peer)
    send_to(call, operation, peer, 1);
  if (peer && operation->shape == PARSPAN_MPI_SYNCHRONOUS_SEND)
    parspan_mpi_mark(call);
}

bool parspan_mpi_operation_is_wild(const Operation *operation) {
  return operation->peer == parspan_mpi.any_source || operation->tag == PARSPAN_MPI_ANY_TAG;
}

/* False if there is no message. It marks the call if there is one whose sender is not known. */
static bool find_channel(ParspanMpiCall *call, const Operation *operation, const int *status,
                         uint64_t *channel) {
  const ParspanMpiStatusLayout *layout = &parspan_mpi.status;
  if (operation->peer == parspan_mpi.proc_null)
    return false;
  bool reads_status = status && parspan_mpi_operation_is_wild(operation);
  int tag = reads_status ? status[layout->tag] : operation->tag;
  const int *peer =
      operation->comm
          ? find_peer(operation, reads_status ? status[layout->source] : operation->peer, tag)
          : NULL;
  if (peer)
    *channel = parspan_channel((uint32_t)*peer, label_of(operation, tag));
  else
    parspan_mpi_mark(call);
  return peer;
}

static uint32_t post(void) {
  return __atomic_fetch_add(&n_posted, 1, __ATOMIC_RELAXED);
}

void parspan_mpi_operation_probe(ParspanMpiCall *call, Operation *operation, const int *status) {
  uint64_t channel;
  if (find_channel(call, operation, status, &channel))
    parspan_mpi_probe_log(call, channel, post());
}

/* One that names its sender and tag is the first to ask for a probed message, and so gets it. */
static void start_receive(ParspanMpiCall *call, Operation *operation) {
  uint64_t channel;
  if (parspan_mpi_has_probed() && !parspan_mpi_operation_is_wild(operation) &&
      find_channel(call, operation, NULL, &channel))
    operation->is_active = !parspan_mpi_probe_claim(call, channel, operation->posted);
}

static void finish_receive(ParspanMpiCall *call, const Operation *operation, const int *status) {
  uint64_t channel;
  bool is_cancelled = status && status[parspan_mpi.status.cancelled] & 1;
  if (!is_cancelled && find_channel(call, operation, status, &channel) &&
      !(parspan_mpi_has_probed() && parspan_mpi_probe_claim(call, channel, operation->posted)))
    parspan_mpi_emit(call, PARSPAN_EVENT_RECEIVED, channel, operation->posted);
}

/* A blocking scan is a chain: a rank hears from the one below it, and at once tells the one above.
 * Any other may finish long after its part is sent, so it tells all above it as it starts. */
static void start_scan(ParspanMpiCall *call, const Operation *operation) {
  const ParspanMpiComm *comm = operation->comm;
  if (!operation->is_blocking)
    send_to(call, operation, &comm->members.at[comm->rank + 1],
            comm->members.count - comm->rank - 1);
}

static void finish_scan(ParspanMpiCall *call, const Operation *operation) {
  const ParspanMpiComm *comm = operation->comm;
  int first = operation->is_blocking && comm->rank ? comm->rank - 1 : 0;
  receive_from(call, operation, &comm->members.at[first], comm->rank - first);
  if (operation->is_blocking && comm->rank + 1 < comm->members.count)
    send_to(call, operation, &comm->members.at[comm->rank + 1], 1);
}

static bool is_root(const Operation *operation) {
  return operation->peer == (operation->comm->is_inter ? parspan_mpi.root : operation->comm->rank);
}

static bool is_leaf(const Operation *operation) {
  return operation->peer >= 0 && !is_root(operation);
}

/* In a collective from all, each group of an intercommunicator waits only for the other. */
static uint64_t key_of_group(const Operation *operation, bool is_own) {
  const ParspanMpiComm *comm = operation->comm;
  bool is_second = operation->shape == PARSPAN_MPI_FROM_ALL && comm->is_inter &&
                   (comm->members.at[0] > comm->remote.at[0]) == is_own;
  return key_of(operation) + is_second;
}

static bool arrives(const Operation *operation) {
  if (operation->shape == PARSPAN_MPI_FROM_ROOT)
    return is_root(operation);
  return operation->shape != PARSPAN_MPI_TO_ROOT || !operation->comm->is_inter ||
         is_leaf(operation);
}

/* 0 if this rank waits for nobody. */
static int count_awaited(const Operation *operation) {
  const ParspanMpiComm *comm = operation->comm;
  if (operation->shape == PARSPAN_MPI_FROM_ROOT)
    return is_leaf(operation);
  if (operation->shape == PARSPAN_MPI_FROM_BOTH_GROUPS)
    return comm->members.count + comm->remote.count;
  return operation->shape == PARSPAN_MPI_FROM_ALL || is_root(operation)
             ? parspan_mpi_comm_peers(comm)->count
             : 0;
}

static bool is_alone(const ParspanMpiComm *comm) {
  return comm->members.count + comm->remote.count == 1;
}

void parspan_mpi_operation_start(ParspanMpiCall *call, Operation *operation) {
  const ParspanMpiComm *comm = operation->comm;
  ParspanMpiShape shape = operation->shape;
  if (!comm) {
    parspan_mpi_mark(call);
    return;
  }
  operation->starts++;
  operation->is_active =
      shape >= PARSPAN_MPI_FROM_ALL
          ? !is_alone(comm)
          : shape == PARSPAN_MPI_RECEIVE && operation->peer != parspan_mpi.proc_null;
  if (shape == PARSPAN_MPI_RECEIVE || shape >= PARSPAN_MPI_FROM_LOWER)
    operation->posted = post();
  if (shape < PARSPAN_MPI_RECEIVE)
    start_send(call, operation);
  else if (!operation->is_active)
    return;
  else if (shape == PARSPAN_MPI_RECEIVE)
    start_receive(call, operation);
  else if (shape == PARSPAN_MPI_FROM_LOWER)
    start_scan(call, operation);
  else if (shape == PARSPAN_MPI_FROM_NEIGHBOURS)
    send_to(call, operation, comm->destinations.at, comm->destinations.count);
  else if (arrives(operation))
    parspan_mpi_emit(call, PARSPAN_EVENT_ARRIVE, key_of_group(operation, true), 0);
}

void parspan_mpi_operation_finish(ParspanMpiCall *call, Operation *operation, const int *status) {
  if (!operation->is_active)
    return;
  operation->is_active = false;
  if (operation->shape == PARSPAN_MPI_RECEIVE)
    finish_receive(call, operation, status);
  else if (operation->shape == PARSPAN_MPI_FROM_LOWER)
    finish_scan(call, operation);
  else if (operation->shape == PARSPAN_MPI_FROM_NEIGHBOURS)
    receive_from(call, operation, operation->comm->sources.at, operation->comm->sources.count);
  else if (count_awaited(operation))
    parspan_mpi_emit(call, PARSPAN_EVENT_DEPART, key_of_group(operation, false),
                     (uint64_t)count_awaited(operation));
}
