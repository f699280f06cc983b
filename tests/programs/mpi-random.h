/* What random_mpi.py's programs are made of. UNIT_MS is the CPU time of a unit of work. */
#pragma once

#include "burn.h"

#include <mpi.h>
#include <parspan.h>

#define RANKS 4
#define DATA 1, MPI_INT

static int rank, in[RANKS], out[64][RANKS];
static MPI_Comm comms[4];
static MPI_Request requests[64];
static MPI_Message message;

/* In the order of random_mpi.py's GROUPS. */
static void start(void) {
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  comms[0] = MPI_COMM_WORLD;
  MPI_Comm_dup(comms[0], &comms[1]);
  MPI_Comm_split(comms[1], rank == 2, -rank, &comms[2]);
  MPI_Comm_split(comms[0], rank % 2, rank, &comms[3]);
}

/* Its span is `units`. The region shows where it stands among the rank's events. */
static void work(int units, int tasks) {
  PARSPAN_BEGIN("work");
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < tasks; i++) {
#pragma omp task
    burn(units * UNIT_MS);
  }
  PARSPAN_END("work");
}

static void poll_until_done(MPI_Request *request) {
  for (int flag = 0; !flag;)
    MPI_Test(request, &flag, MPI_STATUS_IGNORE);
}
