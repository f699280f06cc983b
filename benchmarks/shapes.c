/* Programs for prediction.py. With a second argument they sleep in place of computing, so that two
 * cores can stand in for many. Each prints the milliseconds of its region. */
#include <parspan.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static int sleeps;

static double clock_ms(clockid_t clock) {
  struct timespec now;
  clock_gettime(clock, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void work(int ms) {
  if (sleeps) {
    nanosleep(&(struct timespec){ms / 1000, ms % 1000 * 1000000L}, NULL);
    return;
  }
  for (double end = clock_ms(CLOCK_THREAD_CPUTIME_ID) + ms;
       clock_ms(CLOCK_THREAD_CPUTIME_ID) < end;)
    for (int i = 0; i < 20000; i++)
      __asm__ volatile("" ::: "memory");
}

/* Uneven, but the same in every run. */
static int length(unsigned i) {
  return 8 + (int)(i * 2654435761U >> 16) % 33;
}

static void tasks(void) {
  work(30);
#pragma omp parallel
#pragma omp single
  for (unsigned i = 0; i < 100; i++) {
#pragma omp task
    work(length(i));
  }
}

static void divide(int depth) { // NOLINT(misc-no-recursion)
  for (int half = 0; depth > 0 && half < 2; half++) {
#pragma omp task
    divide(depth - 1);
  }
#pragma omp taskwait
  work(depth ? 4 * depth : 20);
}

static void tree(void) {
#pragma omp parallel
#pragma omp single
  divide(6);
}

static void wavefront(void) {
  static char cells[11][11];
#pragma omp parallel
#pragma omp single
  for (unsigned i = 1; i <= 10; i++) {
    for (unsigned j = 1; j <= 10; j++) {
#pragma omp task depend(in : cells[i - 1][j], cells[i][j - 1]) depend(out : cells[i][j])
      work(length(10 * i + j) / 2 + cells[i][j]);
    }
  }
}

static void dynamic_loops(void) {
  for (unsigned round = 0; round < 2; round++) {
    work(15);
#pragma omp parallel for schedule(dynamic)
    for (unsigned i = 0; i < 48; i++)
      work(length(100 * round + i));
  }
}

static void static_loop(void) {
  work(20);
#pragma omp parallel for
  for (int i = 0; i < 150; i++)
    work(12);
}

static void skewed_loop(void) {
#pragma omp parallel for
  for (int i = 0; i < 128; i++)
    work(2 + i / 4);
}

static void locked_loop(void) {
#pragma omp parallel for schedule(dynamic)
  for (unsigned i = 0; i < 64; i++) {
    work(length(i));
#pragma omp critical
    work(4);
  }
}

int main(int argc, char **argv) {
  const struct {
    const char *name;
    void (*run)(void);
  } shapes[] = {{"tasks", tasks},           {"tree", tree},          {"wavefront", wavefront},
                {"dynamic", dynamic_loops}, {"static", static_loop}, {"skewed", skewed_loop},
                {"locked", locked_loop}};
  sleeps = argc > 2;
#pragma omp parallel /* starts the threads */
  __asm__ volatile("");
  for (size_t i = 0; argc > 1 && i < sizeof shapes / sizeof *shapes; i++) {
    if (strcmp(argv[1], shapes[i].name) == 0) {
      PARSPAN_SCOPE("shape");
      double start = clock_ms(CLOCK_MONOTONIC);
      shapes[i].run();
      printf("%f\n", clock_ms(CLOCK_MONOTONIC) - start);
      return 0;
    }
  }
  return 2;
}
