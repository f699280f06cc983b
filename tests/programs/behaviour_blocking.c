/* Programs whose elapsed time is not explained by their CPU time. */
#include "burn.h"

#include <pthread.h>
#include <unistd.h>

static void sleep_ms(int ms) {
  usleep(1000U * (unsigned)ms);
}

static void eight_tasks(void) {
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 8; i++) {
#pragma omp task
    burn(30);
  }
}

static void serial_sleep(void) {
  sleep_ms(300);
  eight_tasks();
}

static void reads_input(void) {
  eight_tasks();
  getchar();
}

/* The sleeper uses less CPU time than its sibling, and yet ends last. */
static void long_sleep_beside_work(void) {
#pragma omp parallel
#pragma omp single
  {
#pragma omp task // @sleeper
    sleep_ms(300);
#pragma omp task
    burn(60);
  }
}

static void short_sleep_beside_work(void) {
#pragma omp parallel
#pragma omp single
  {
#pragma omp task
    sleep_ms(40);
#pragma omp task
    burn(300);
  }
}

static void *doze(void *unused) {
  for (;;)
    sleep_ms(10);
  return NULL;
}

static void background_sleeper(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, doze, NULL);
  eight_tasks();
}

MAIN(CASE(eight_tasks), CASE(serial_sleep), CASE(reads_input), CASE(long_sleep_beside_work),
     CASE(short_sleep_beside_work), CASE(background_sleeper))
