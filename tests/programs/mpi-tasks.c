/* A rank that makes no call to MPI, and as many empty tasks as its argument says. */
#include <stdlib.h>

int main(int argc, char **argv) {
  long count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
#pragma omp parallel
#pragma omp single
  for (long i = 0; i < count; i++) {
#pragma omp task
    __asm__ volatile("");
  }
  return 0;
}
