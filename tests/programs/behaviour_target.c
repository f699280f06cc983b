/* A target region, which needs an offloading runtime. */
#include "burn.h"

int main(void) {
  int answer = 0;
#pragma omp parallel
  burn(5);
#pragma omp target map(tofrom : answer)
  answer = 42;
  printf("%d\n", answer);
  return 0;
}
