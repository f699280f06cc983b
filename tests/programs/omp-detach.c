/* Detached tasks, which complete when both the body has ended and the event is fulfilled. */
#include "omp-cases.h"

#include <pthread.h>

static int x;

static void follow(void) {
#pragma omp task depend(in : x)
  burn(20);
#pragma omp taskwait
}

IN_SINGLE(early) {
  omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(out : x)
  {
    omp_fulfill_event(event);
    burn(20);
  }
  spawn(20);
  follow();
}

IN_SINGLE(late) {
  omp_event_handle_t event = 0;
#pragma omp task detach(event) depend(out : x)
  burn(20);
#pragma omp task
  {
    burn(40);
    omp_fulfill_event(event);
  }
  follow();
}

static void *fulfil(void *event) {
  burn(40);
  omp_fulfill_event(*(omp_event_handle_t *)event);
  return NULL;
}

IN_SINGLE(foreign_thread) {
  omp_event_handle_t event = 0;
  pthread_t thread;
#pragma omp task detach(event) depend(out : x)
  burn(20);
  CHECK(pthread_create(&thread, NULL, fulfil, &event) == 0);
  follow();
  pthread_join(thread, NULL);
}

MAIN(CASE(early), CASE(late), CASE(foreign_thread))
