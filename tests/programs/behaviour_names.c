/* A region whose file is named by the compiler's command line. */
#include "burn.h"

#ifndef SOURCE
#define SOURCE "behaviour_names.c"
#endif

void work(void);

int main(void) {
  work();
  return 0;
}

#line 100 SOURCE
__attribute__((noinline)) void work(void) {
#pragma omp parallel
  burn(10);
}
