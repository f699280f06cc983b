/* An MPI of no known family, if built with LIBRARY, and a program that uses it. Its handles would
 * be bad pointers. */
#include <stdio.h>

int MPI_Init(int *argc, char ***argv);
int MPI_Recv(int *data, int count, long type, int source, int tag, long comm, long status);

#ifdef LIBRARY
int MPI_Init(int *argc, char ***argv) {
  return 0;
}

int MPI_Recv(int *data, int count, long type, int source, int tag, long comm, long status) {
  *data = (int)(type + comm + status);
  return 0;
}
#else
int main(void) {
  int got = 0;
  MPI_Init(NULL, NULL);
#pragma omp parallel num_threads(1)
  MPI_Recv(&got, 1, 40, -1, -1, 2, 0); // @receive
  printf("%d\n", got);
}
#endif
