/* Runs that outgrow a small --max-size. */
#include "omp-cases.h"

#include <parspan.h>
#include <pthread.h>
#include <unistd.h>

static long fibonacci(int n) { // NOLINT(misc-no-recursion)
  long first;
  long second;
  if (n < 2)
    return n;
#pragma omp task shared(first) // @first
  first = fibonacci(n - 1);
#pragma omp task shared(second)
  second = fibonacci(n - 2);
#pragma omp taskwait
  return first + second;
}

__attribute__((noinline)) static void long_task(void) {
  burn(200);
}

IN_SINGLE(tiny_tasks) {
#pragma omp task // @long
  long_task();
  PARSPAN_BEGIN("tiny");
  CHECK(fibonacci(27) == 196418);
  PARSPAN_END("tiny");
#pragma omp taskwait
  burn(100);
}

static void many_regions(void) {
  long sum = 0;
  for (int i = 0; i < 100000; i++) {
#pragma omp parallel for reduction(+ : sum) // @region
    for (int j = 0; j < 8; j++)
      sum += j;
  }
  CHECK(sum == 2800000);
  burn(100);
}

static void *some_tasks(void *unused) {
#pragma omp parallel num_threads(1)
  CHECK(fibonacci(12) == 144);
  return NULL;
}

static void many_threads(void) {
  for (int i = 0; i < 1000; i++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, some_tasks, NULL) == 0 && pthread_join(thread, NULL) == 0);
  }
}

static void big_team(void) {
#pragma omp parallel
  for (int i = 0; i < 2000; i++) {
#pragma omp task if (0)
    __asm__ volatile("");
  }
}

/* Says when it has outgrown the bound, and goes on once its input ends. */
static void pauses(void) {
  tiny_tasks();
  puts("ready");
  fflush(stdout);
  (void)getchar();
  tiny_tasks();
  puts("done");
}

static void is_killed(void) {
  tiny_tasks();
  abort();
}

MAIN(CASE(tiny_tasks), CASE(many_regions), CASE(many_threads), CASE(big_team), CASE(pauses),
     CASE(is_killed))
