/* A library with 120 ms of work and 30 ms of span in each call. */
#include "burn.h"

#include <omp.h>

#if defined(IS_LIBRARY)
void library_lock(void) {
#pragma omp critical
  burn(1);
}
#elif defined(CALLS_LIBRARY)
void library_lock(void);
#endif

#ifndef IS_LIBRARY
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
#ifdef COUNTS_THREADS /* by a call that is not wrapped, and so shows which runtime has the team */
  int threads = 0;
#pragma omp parallel reduction(+ : threads)
  threads += omp_get_num_threads();
  done = threads == 4 ? done : -threads;
#endif
#ifdef CALLS_LIBRARY
#pragma omp parallel
  if (omp_get_thread_num() == 1)
    library_lock();
#endif
  return done;
}
#endif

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
