/* A library with 120 ms of work and 30 ms of span in each call. */
#include "burn.h"

#include <omp.h>

int plugin_run(void) {
  int done = 0;
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 4; i++) {
#pragma omp task shared(done) // @task
    {
      burn(30);
#pragma omp atomic
      done++;
    }
  }
#ifdef NEEDS_LIBGOMP
  done += omp_get_supported_active_levels() < 0; /* libomp has it under another version */
#endif
  return done;
}

#ifdef IN_CONSTRUCTOR
__attribute__((constructor)) static void start(void) {
  plugin_run();
}
#endif

#ifdef WITH_MAIN
int main(void) {
  printf("%d\n", plugin_run());
  return 0;
}
#endif
