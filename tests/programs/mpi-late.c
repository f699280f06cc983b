/* Rank 1 runs code that rank 0 lacks before each collective. Without an argument, rank 0 has the
 * most work all the same, since it goes on alone after the last. */
#include "burn.h"

#include <mpi.h>

__attribute__((noinline)) static void refine(void) {
  burn(30); // @refine
  __asm__ volatile("");
}

int main(int argc, char **argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < 8; step++) {
    if (rank == 1)
      refine();
    MPI_Barrier(MPI_COMM_WORLD);
  }
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < (rank == 0 && argc == 1 ? 300 : 0); i++)
    burn(1);
  return MPI_Finalize();
}
