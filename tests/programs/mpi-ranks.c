/* Hybrid programs in which rank 1 has three times the work, and the others wait for it. */
#include "burn.h"

#include <mpi.h>
#include <signal.h>

static int rank;

static void start(void) {
  int level;
  MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
}

static void compute(void) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < (rank == 1 ? 15 : 5); i++)
    burn(10);
}

static void barrier(void) {
  start();
  compute();
  MPI_Barrier(MPI_COMM_WORLD); // @barrier
  MPI_Finalize();
}

static void polls(void) {
  start();
  compute();
  MPI_Request request;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int done = 0; !done;)
    MPI_Test(&request, &done, MPI_STATUS_IGNORE); // @test
  MPI_Finalize();
}

/* MPI_Sendrecv has twelve arguments, half of them on the stack. */
static void in_task(void) {
  start();
  compute();
  int other = -1;
#pragma omp parallel
#pragma omp single
#pragma omp task shared(other)
  MPI_Sendrecv(&rank, 1, MPI_INT, !rank, 7, &other, 1, MPI_INT, !rank, 7, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
  printf("%d got %d\n", rank, other);
  MPI_Finalize();
}

static void dies(void) {
  start();
  compute();
  if (rank == 1)
    raise(SIGKILL);
  MPI_Finalize();
}

static void serial_master(void) {
  start();
  if (rank)
    compute();
  MPI_Finalize();
}

MAIN(CASE(barrier), CASE(polls), CASE(in_task), CASE(dies), CASE(serial_master))
