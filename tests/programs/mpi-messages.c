/* One case for each family of MPI's calls, on three ranks. Each checks what it receives. */
#include "burn.h"

#include <mpi.h>
#include <stdlib.h>

#define WORLD MPI_COMM_WORLD
#define SIZE 3
#define MANY 40
#define CHECK(condition) check(condition, __LINE__)

// The checker knows only MPI_Wait and MPI_Waitall, and no persistent request.
// NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker)

static int rank, next, previous;
static const int ones[SIZE] = {1, 1, 1}, places[SIZE] = {0, 1, 2};

static void check(int holds, int line) {
  if (!holds) {
    fprintf(stderr, "rank %d failed at line %d\n", rank, line);
    abort();
  }
}

static void finish(void) {
  MPI_Finalize();
}

static void start(void) {
  int level;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &level);
  CHECK(level == MPI_THREAD_MULTIPLE);
  MPI_Comm_rank(WORLD, &rank);
  next = (rank + 1) % SIZE;
  previous = (rank + SIZE - 1) % SIZE;
}

static void send_next(int tag) {
  MPI_Send(&rank, 1, MPI_INT, next, tag, WORLD);
}

static void post_any(int *got, MPI_Request *request) {
  MPI_Irecv(got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, request);
}

static void await(MPI_Request *request) {
  MPI_Wait(request, MPI_STATUS_IGNORE);
}

static void blocking(void) {
  static char buffer[1000];
  int got = -1;
  MPI_Status status;
  start();
  MPI_Buffer_attach(buffer, sizeof buffer);
  send_next(1);
  MPI_Bsend(&rank, 1, MPI_INT, next, 30000, WORLD);
  MPI_Recv(&got, 1, MPI_INT, previous, 30000, WORLD, MPI_STATUS_IGNORE);
  MPI_Recv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &status);
  CHECK(got == previous && status.MPI_SOURCE == previous && status.MPI_TAG == 1);
  MPI_Barrier(WORLD);
  MPI_Sendrecv(&rank, 1, MPI_INT, previous, 2, &got, 1, MPI_INT, MPI_ANY_SOURCE, 2, WORLD,
               MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(&got, 1, MPI_INT, next, 3, previous, MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
  MPI_Sendrecv_replace(&got, 1, MPI_INT, MPI_PROC_NULL, 4, MPI_PROC_NULL, MPI_ANY_TAG, WORLD,
                       &status);
  MPI_Sendrecv_replace(&got, 1, MPI_INT, 0, 5, 0, 5, MPI_COMM_SELF, &status);
  CHECK(got == rank);
  finish();
}

/* Returns how many of the requests it has completed. */
static int complete_some(int how, MPI_Request *requests) {
  int flag = 0, index, count = 1, indices[MANY];
  if (how == 0)
    return MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE), MANY;
  if (how == 1)
    return MPI_Testall(MANY, requests, &flag, MPI_STATUSES_IGNORE), flag ? MANY : 0;
  if (how == 2)
    return MPI_Testany(MANY, requests, &index, &flag, MPI_STATUS_IGNORE), flag;
  if (how == 3)
    MPI_Waitany(MANY, requests, &index, MPI_STATUS_IGNORE);
  else if (how == 4)
    MPI_Waitsome(MANY, requests, &count, indices, MPI_STATUSES_IGNORE);
  else
    MPI_Testsome(MANY, requests, &count, indices, MPI_STATUSES_IGNORE);
  return count;
}

static void completions(void) {
  int got[MANY / 2];
  MPI_Request requests[MANY];
  start();
  for (int how = 0; how < 6; how++) {
    for (int i = 0; i < MANY; i += 2) {
      post_any(&got[i / 2], &requests[i + 1]);
      MPI_Isend(&rank, 1, MPI_INT, next, i, WORLD, &requests[i]);
    }
    for (int left = MANY; left;)
      left -= complete_some(how, requests);
    CHECK(got[0] == previous && got[MANY / 2 - 1] == previous);
  }
  finish();
}

/* Rank 0 works, and the others poll for its messages. */
static void long_polls(void) {
  int got[MANY];
  MPI_Request requests[MANY];
  start();
  burn(rank ? 0 : 150);
  for (int i = 0; i < 2 * MANY && !rank; i++)
    MPI_Send(&rank, 1, MPI_INT, 1 + i % 2, 0, WORLD);
  for (int i = 0; i < MANY && rank; i++)
    post_any(&got[i], &requests[i]);
  for (int left = rank ? MANY : 0; left;)
    left -= complete_some(rank, requests);
  finish();
}

static void tests(void) {
  int got, flag;
  MPI_Request request;
  MPI_Status status;
  start();
  post_any(&got, &request);
  send_next(1);
  for (flag = 0; !flag;)
    MPI_Test(&request, &flag, &status);
  CHECK(status.MPI_TAG == 1 && request == MPI_REQUEST_NULL);
  post_any(&got, &request);
  send_next(2);
  for (flag = 0; !flag;)
    MPI_Request_get_status(request, &flag, MPI_STATUS_IGNORE);
  await(&request);
  await(&request);
  MPI_Irecv(&got, 1, MPI_INT, MPI_PROC_NULL, 0, WORLD, &request);
  await(&request);
  finish();
}

static void probes(void) {
  int got[3], flag = 0;
  MPI_Message message;
  MPI_Request request;
  start();
  for (int tag = 0; tag < 3; tag++)
    send_next(tag);
  MPI_Mprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &message, MPI_STATUS_IGNORE);
  MPI_Probe(previous, 1, WORLD, MPI_STATUS_IGNORE);
  MPI_Recv(&got[0], 1, MPI_INT, previous, 1, WORLD, MPI_STATUS_IGNORE);
  MPI_Mrecv(&got[1], 1, MPI_INT, &message, MPI_STATUS_IGNORE);
  while (!flag)
    MPI_Improbe(previous, MPI_ANY_TAG, WORLD, &flag, &message, MPI_STATUS_IGNORE);
  MPI_Imrecv(&got[2], 1, MPI_INT, &message, &request);
  await(&request);
  CHECK(got[0] + got[1] + got[2] == 3 * previous);
  finish();
}

/* A message is found twice while an earlier receive is under way, and then taken by a wildcard. */
static void repeated_probes(void) {
  int got[3], flag = 0;
  MPI_Request request;
  start();
  post_any(&got[0], &request);
  for (int i = 0; i < 3; i++)
    send_next(1);
  while (!flag)
    MPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &flag, MPI_STATUS_IGNORE);
  MPI_Probe(previous, 1, WORLD, MPI_STATUS_IGNORE);
  MPI_Probe(MPI_PROC_NULL, 1, WORLD, MPI_STATUS_IGNORE);
  await(&request);
  for (int i = 1; i < 3; i++)
    MPI_Recv(&got[i], 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, MPI_STATUS_IGNORE);
  CHECK(got[0] + got[1] + got[2] == 3 * previous);
  finish();
}

static void persistent(void) {
  int got = -1, none;
  MPI_Request requests[3];
  start();
  MPI_Recv_init(&got, 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &requests[0]);
  MPI_Send_init(&rank, 1, MPI_INT, next, 1, WORLD, &requests[1]);
  MPI_Recv_init(&none, 1, MPI_INT, MPI_PROC_NULL, 1, WORLD, &requests[2]);
  for (int i = 0; i < 3; i++) {
    MPI_Startall(2, requests);
    MPI_Start(&requests[2]);
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    await(&requests[0]);
  }
  for (int i = 0; i < 3; i++)
    MPI_Request_free(&requests[i]);
  CHECK(got == previous);
  finish();
}

static void cancelled_receive(void) {
  int got;
  MPI_Request request;
  start();
  MPI_Irecv(&got, 1, MPI_INT, previous, 1, WORLD, &request);
  MPI_Cancel(&request);
  await(&request);
  MPI_Barrier(WORLD);
  send_next(1);
  MPI_Recv(&got, 1, MPI_INT, previous, 1, WORLD, MPI_STATUS_IGNORE);
  finish();
}

static void collectives(void) {
  start();
  int one = rank, all[SIZE], other[SIZE];
  MPI_Bcast(&one, 1, MPI_INT, 2, WORLD);
  MPI_Gather(&rank, 1, MPI_INT, all, 1, MPI_INT, 1, WORLD);
  MPI_Scatterv(all, ones, places, MPI_INT, &one, 1, MPI_INT, 1, WORLD);
  MPI_Gatherv(&one, 1, MPI_INT, all, ones, places, MPI_INT, 0, WORLD);
  MPI_Scatter(all, 1, MPI_INT, &one, 1, MPI_INT, 0, WORLD);
  MPI_Allgather(&one, 1, MPI_INT, all, 1, MPI_INT, WORLD);
  MPI_Allgatherv(&one, 1, MPI_INT, all, ones, places, MPI_INT, WORLD);
  MPI_Alltoall(all, 1, MPI_INT, other, 1, MPI_INT, WORLD);
  MPI_Alltoallv(other, ones, places, MPI_INT, all, ones, places, MPI_INT, WORLD);
  MPI_Reduce_scatter(all, &one, ones, MPI_INT, MPI_SUM, WORLD);
  MPI_Reduce_scatter_block(all, &one, 1, MPI_INT, MPI_SUM, WORLD);
  MPI_Reduce(&one, all, 1, MPI_INT, MPI_SUM, 2, WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &one, 1, MPI_INT, MPI_SUM, WORLD);
  MPI_Barrier(MPI_COMM_SELF);
  CHECK(one == 9);
  finish();
}

static void started_collectives(void) {
  MPI_Request requests[6];
  start();
  int one = rank, sum = 0, all[SIZE], first = rank;
  MPI_Ibcast(&one, 1, MPI_INT, 2, WORLD, &requests[0]);
  MPI_Ireduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 1, WORLD, &requests[1]);
  MPI_Iallgatherv(&rank, 1, MPI_INT, all, ones, places, MPI_INT, WORLD, &requests[2]);
  MPI_Ibarrier(WORLD, &requests[3]);
  MPI_Ibcast(&first, 1, MPI_INT, 0, WORLD, &requests[4]);
  MPI_Ibarrier(MPI_COMM_SELF, &requests[5]);
  if (rank == 1)
    await(&requests[3]);
  MPI_Waitall(6, requests, MPI_STATUSES_IGNORE);
  CHECK(one == 2 && first == 0 && all[1] == 1 && (rank != 1 || sum == 3));
  finish();
}

static void scans(void) {
  int sum, before;
  MPI_Request request;
  start();
  MPI_Iexscan(&rank, &before, 1, MPI_INT, MPI_SUM, WORLD, &request);
  MPI_Scan(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD);
  await(&request);
  CHECK(!rank || sum == before + rank);
  finish();
}

/* A line has 4 edges, this graph has 4, and a ring that goes one way has 3. */
static void neighbours(void) {
  int got[2] = {-1, -1};
  MPI_Comm line, copy, star, ring;
  MPI_Request request;
  start();
  MPI_Cart_create(WORLD, 1, (int[]){SIZE}, (int[]){0}, 0, &line);
  MPI_Comm_dup(line, &copy);
  MPI_Neighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, copy);
  MPI_Graph_create(WORLD, SIZE, (int[]){2, 3, 4}, (int[]){1, 2, 0, 0}, 0, &star);
  MPI_Neighbor_alltoall(ones, 1, MPI_INT, got, 1, MPI_INT, star);
  MPI_Dist_graph_create_adjacent(WORLD, 1, &previous, ones, 1, &next, ones, MPI_INFO_NULL, 0,
                                 &ring);
  MPI_Ineighbor_allgather(&rank, 1, MPI_INT, got, 1, MPI_INT, ring, &request);
  await(&request);
  CHECK(got[0] == previous);
  finish();
}

/* Each member sends one message. The communicator is freed while they are under way. */
static void use(MPI_Comm *comm) {
  int own, size, got;
  MPI_Request request;
  if (*comm == MPI_COMM_NULL)
    return;
  MPI_Comm_rank(*comm, &own);
  MPI_Comm_size(*comm, &size);
  MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, 0, *comm, &request);
  MPI_Barrier(*comm);
  MPI_Send(&own, 1, MPI_INT, (own + 1) % size, 0, *comm);
  MPI_Comm_free(comm);
  await(&request);
  CHECK((got + 1) % size == own);
}

static void communicators(void) {
  MPI_Comm reversed, comm;
  MPI_Request request;
  start();
  MPI_Comm_split(WORLD, 0, -rank, &reversed);
  MPI_Comm_split(reversed, rank % 2, 0, &comm);
  use(&comm);
  MPI_Comm_idup(reversed, &comm, &request);
  await(&request);
  use(&comm);
  MPI_Comm_split_type(reversed, rank ? MPI_COMM_TYPE_SHARED : MPI_UNDEFINED, 0, MPI_INFO_NULL,
                      &comm);
  use(&comm);
  use(&reversed);
  finish();
}

static void groups(void) {
  MPI_Group all, pair;
  MPI_Comm comm;
  start();
  MPI_Comm_group(WORLD, &all);
  MPI_Group_incl(all, 2, (int[]){2, 0}, &pair);
  for (int i = 0; i < 2 && rank != 1; i++) {
    MPI_Comm_create_group(WORLD, pair, 7, &comm);
    use(&comm);
  }
  MPI_Comm_create(WORLD, pair, &comm);
  use(&comm);
  finish();
}

/* Ranks 0 and 2 face rank 1. */
static void intercommunicators(void) {
  MPI_Comm half, inter, copy, merged;
  start();
  int got = rank, root = rank == 1 ? 1 : rank == 2 ? MPI_ROOT : MPI_PROC_NULL;
  MPI_Comm_split(WORLD, rank % 2, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 9, &inter);
  MPI_Comm_dup(inter, &copy);
  if (rank)
    MPI_Sendrecv_replace(&got, 1, MPI_INT, rank % 2, 0, MPI_ANY_SOURCE, 0, copy, MPI_STATUS_IGNORE);
  MPI_Bcast(&got, 1, MPI_INT, root, copy);
  MPI_Reduce(&rank, &got, 1, MPI_INT, MPI_SUM, root, inter);
  MPI_Allreduce(&rank, &got, 1, MPI_INT, MPI_SUM, inter);
  CHECK(got == 1 + rank % 2);
  MPI_Intercomm_merge(inter, rank % 2, &merged);
  use(&merged);
  finish();
}

static MPI_Win open_window(int **cell) {
  MPI_Win window;
  start();
  MPI_Win_allocate(16, sizeof(int), MPI_INFO_NULL, WORLD, cell, &window);
  return window;
}

static void fences(void) {
  int *cell;
  MPI_Win window = open_window(&cell);
  MPI_Win_fence(0, window);
  MPI_Put(&rank, 1, MPI_INT, next, 0, 1, MPI_INT, window);
  MPI_Win_fence(0, window);
  CHECK(*cell == previous);
  MPI_Win_free(&window);
  finish();
}

static void threads(void) {
  start();
#pragma omp parallel for num_threads(3)
  for (int tag = 0; tag < 3; tag++) {
    int got[MANY];
    MPI_Request requests[MANY];
    for (int round = 0; round < 5; round++) {
      for (int i = 0; i < MANY; i++) {
        MPI_Irecv(&got[i], 1, MPI_INT, MPI_ANY_SOURCE, tag, WORLD, &requests[i]);
        send_next(tag);
      }
      MPI_Waitall(MANY, requests, MPI_STATUSES_IGNORE);
      CHECK(got[MANY - 1] == previous);
    }
  }
  finish();
}

static void mpi_4(void) {
  start();
#if MPI_VERSION >= 4
  int got, sum, one = rank;
  MPI_Request requests[2];
  MPI_Send_c(&rank, 1, MPI_INT, next, 0, WORLD);
  MPI_Recv(&got, 1, MPI_INT, previous, 0, WORLD, MPI_STATUS_IGNORE);
  MPI_Isendrecv(&rank, 1, MPI_INT, next, 1, &got, 1, MPI_INT, previous, 1, WORLD, requests);
  await(requests);
  MPI_Allreduce_init(&rank, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Bcast_init_c(&one, 1, MPI_INT, 1, WORLD, MPI_INFO_NULL, &requests[1]);
  for (int i = 0; i < 2; i++) {
    MPI_Startall(2, requests);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  }
  CHECK(got == previous && sum == 3 && one == 1);
  MPI_Request_free(&requests[0]);
  MPI_Request_free(&requests[1]);
#endif
  finish();
}

static void synchronous(void) {
  int got;
  MPI_Request request;
  start();
  post_any(&got, &request);
  MPI_Ssend(&rank, 1, MPI_INT, next, 0, WORLD); // @synchronous
  await(&request);
  finish();
}

static void passive_target(void) {
  int *cell;
  MPI_Win window = open_window(&cell);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, next, 0, window); // @passive_target
  MPI_Win_unlock(next, window);
  MPI_Win_free(&window);
  finish();
}

static void active_target(void) {
  int *cell;
  MPI_Group all;
  MPI_Win window = open_window(&cell);
  MPI_Comm_group(WORLD, &all);
  MPI_Win_post(all, 0, window); // @active_target
  MPI_Win_start(all, 0, window);
  MPI_Win_complete(window);
  MPI_Win_wait(window);
  MPI_Win_free(&window);
  finish();
}

static void unseen_communicator(void) {
  MPI_Comm comm;
  start();
  MPI_Comm_dup(WORLD, &comm);
  MPI_Comm_free(&comm);
  PMPI_Comm_dup(WORLD, &comm);
  MPI_Barrier(comm); // @unseen_communicator
  finish();
}

static void freed_receive(void) {
  static int got;
  MPI_Request request;
  start();
  post_any(&got, &request);
  MPI_Request_free(&request); // @freed_receive
  send_next(0);
  MPI_Barrier(WORLD);
  finish();
}

static void shared_file(void) {
  MPI_File file;
  int mode = MPI_MODE_CREATE | MPI_MODE_WRONLY | MPI_MODE_DELETE_ON_CLOSE;
  start();
  CHECK(!MPI_File_open(WORLD, "shared", mode, MPI_INFO_NULL, &file)); // @shared_file
  MPI_File_close(&file);
  finish();
}

static void errors(void) {
  int got, class;
  start();
  MPI_Comm_set_errhandler(WORLD, MPI_ERRORS_RETURN);
  MPI_Error_class(MPI_Send(&rank, 1, MPI_INT, 1000000, 0, WORLD), &class); // @errors
  CHECK(class == MPI_ERR_RANK);
  CHECK(MPI_Irecv(&got, 1, MPI_INT, previous, -5, WORLD, &(MPI_Request){0}));
  CHECK(MPI_Waitall(1, NULL, MPI_STATUSES_IGNORE) && MPI_Barrier(MPI_COMM_NULL));
  CHECK(MPI_Bcast(&got, 1, MPI_INT, SIZE, WORLD));
  finish();
}

// NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker)

MAIN(CASE(blocking), CASE(completions), CASE(long_polls), CASE(tests), CASE(probes),
     CASE(repeated_probes), CASE(persistent), CASE(cancelled_receive), CASE(collectives),
     CASE(started_collectives), CASE(scans), CASE(neighbours), CASE(communicators), CASE(groups),
     CASE(intercommunicators), CASE(fences), CASE(threads), CASE(mpi_4), CASE(synchronous),
     CASE(passive_target), CASE(active_target), CASE(unseen_communicator), CASE(freed_receive),
     CASE(shared_file), CASE(errors))
