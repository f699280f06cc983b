/* Workloads for the benchmarks, from coarse to the finest that OpenMP can express. */
#include <omp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// NOLINTBEGIN(misc-no-recursion)
static long serial_fib(int n) {
  return n < 2 ? n : serial_fib(n - 1) + serial_fib(n - 2);
}

static long fib(int n, int cutoff) {
  long a;
  long b;
  if (n < 2)
    return n;
  if (n <= cutoff)
    return serial_fib(n);
#pragma omp task shared(a)
  a = fib(n - 1, cutoff);
#pragma omp task shared(b)
  b = fib(n - 2, cutoff);
#pragma omp taskwait
  return a + b;
}

// NOLINTEND(misc-no-recursion)

static long tasks(int n, int cutoff) {
  long result = 0;
#pragma omp parallel
#pragma omp single
  result = fib(n, cutoff);
  return result;
}

/* The critical path goes through every spawn. */
static long one_producer(void) {
  static long results[64];
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 10000000; i++) {
#pragma omp task
    __atomic_store_n(&results[i % 64], serial_fib(4 + i % 4), __ATOMIC_RELAXED);
  }
  return results[0];
}

static long tiny_tasks(long repetitions) {
  long sum = 0;
  for (long i = 0; i < repetitions; i++)
    sum += tasks(30, 0);
  return sum;
}

static long regions(void) {
  long sum = 0;
  for (int step = 0; step < 5000; step++) {
#pragma omp parallel for reduction(+ : sum)
    for (int i = 0; i < 64; i++)
      sum += serial_fib(14 + i % 2);
  }
  return sum;
}

static long locks(void) {
  long sum = 0;
#pragma omp parallel reduction(+ : sum)
  {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < 5000000; i++) {
      pthread_mutex_lock(&mutex);
      sum += serial_fib(i % 8);
      pthread_mutex_unlock(&mutex);
    }
  }
  return sum;
}

/* A lock for each of a million elements, as in a mesh. */
static long omp_locks(void) {
  enum {
    ELEMENTS = 1000000
  };
  static omp_lock_t each[ELEMENTS];
  long sum = 0;
  for (int i = 0; i < ELEMENTS; i++)
    omp_init_lock(&each[i]);
#pragma omp parallel reduction(+ : sum)
  for (int step = 0; step < 10; step++) {
#pragma omp for
    for (int i = 0; i < ELEMENTS; i++) {
      omp_set_lock(&each[i]);
      sum += serial_fib(i % 8);
      omp_unset_lock(&each[i]);
    }
  }
  return sum;
}

/* Only one thread enters this and the next, so that they are uncontended in any team. */
static long criticals(void) {
  long sum = 0;
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 10000000; i++) {
#pragma omp critical
    sum += serial_fib(i % 8);
  }
  return sum;
}

/* No instruction adds to a long double, so gcc's code takes the runtime's lock. clang's never does.
 */
static long atomics(void) {
#ifdef __clang__
  double sum = 0;
#else
  long double sum = 0;
#endif
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 10000000; i++) {
#pragma omp atomic
    sum += (int)serial_fib(i % 8);
  }
  return (long)sum;
}

int main(int argc, char **argv) {
  const char *name = argc > 1 ? argv[1] : "";
  if (strcmp(name, "coarse-tasks") == 0)
    printf("%ld\n", tasks(41, 26));
  else if (strcmp(name, "tiny-tasks") == 0)
    printf("%ld\n", tiny_tasks(argc > 2 ? strtol(argv[2], NULL, 10) : 1));
  else if (strcmp(name, "many-tasks") == 0)
    printf("%ld\n", tasks(33, 0));
  else if (strcmp(name, "one-producer") == 0)
    printf("%ld\n", one_producer());
  else if (strcmp(name, "regions") == 0)
    printf("%ld\n", regions());
  else if (strcmp(name, "locks") == 0)
    printf("%ld\n", locks());
  else if (strcmp(name, "omp-locks") == 0)
    printf("%ld\n", omp_locks());
  else if (strcmp(name, "criticals") == 0)
    printf("%ld\n", criticals());
  else if (strcmp(name, "atomics") == 0)
    printf("%ld\n", atomics());
  else
    return 2;
  return 0;
}
