/* An entry point that no libgomp has yet, and a program that calls it. */
#include <stdio.h>

int GOMP_speculate(int guess);

#ifdef IS_LIBRARY
int GOMP_speculate(int guess) {
  return guess + 1;
}
#else
int main(void) {
#pragma omp parallel
#pragma omp single
  printf("%d\n", GOMP_speculate(41));
  return 0;
}
#endif
