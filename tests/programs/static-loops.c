/* Code that a team divides, or does not, with no call to the runtime that says so. */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each case takes about this many steps, or a fifth of a second. */
#define STEPS 100000000L

static volatile int one = 1;
static volatile double sink;
static double results[4096];

static inline __attribute__((always_inline)) double spin(double x, long steps) {
  while (steps-- > 0)
    x = x * 1.0000001 + 1e-9;
  return x;
}

__attribute__((noinline)) static double spin_apart(double x, long steps) {
  return spin(x, steps);
}

static void few(void) {
  int n = 24 * one;
#pragma omp parallel for // @few
  for (int i = 0; i < n; i++)
    results[i] = spin(i, STEPS / 24);
}

static void constant(void) {
#pragma omp parallel for // @constant
  for (int i = 0; i < 25; i++)
    results[i] = spin_apart(i, STEPS / 25);
}

static void steps(void) {
  long n = 80L * one;
#pragma omp parallel
  for (int step = 0; step < 50; step++) {
#pragma omp for // @steps
    for (long i = 0; i < n; i++)
      results[i] = spin_apart((double)(i + step), STEPS / 4000);
  }
}

static void downwards(void) {
  int n = 90 * one;
#pragma omp parallel for // @downwards
  for (int i = n; i > 0; i -= 3)
    results[i] = spin_apart(i, STEPS / 30);
}

static void collapsed(void) {
  int n = 6 * one;
#pragma omp parallel for collapse(2) // @collapsed
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n + 1; j++)
      results[i * 8 + j] = spin_apart(j, STEPS / 42);
}

static void chunked(void) {
  int n = 120 * one;
#pragma omp parallel for schedule(static, 4) // @chunked
  for (int i = 0; i < n; i++)
    results[i] = spin_apart(i, STEPS / 120);
}

static void cases(void) {
  int n = 36 * one;
#pragma omp parallel for // @cases
  for (int i = 0; i < n; i++) {
    switch (i % 6 * one) {
    case 0:
      results[i] = spin_apart(1, STEPS / 36);
      break;
    case 1:
      results[i] = 2 * spin_apart(i, STEPS / 36);
      break;
    case 2:
      results[i] = 3 + spin_apart(2, STEPS / 36);
      break;
    case 3:
      results[i] = 5 / spin_apart(3, STEPS / 36);
      break;
    case 4:
      results[i] -= spin_apart(4, STEPS / 36);
      break;
    default:
      results[i] *= spin_apart(5, STEPS / 36);
    }
  }
}

static void two_in_a_row(void) {
  int n = 20 * one;
#pragma omp parallel
  {
#pragma omp for nowait // @first
    for (int i = 0; i < n; i++)
      results[i] = spin_apart(i, STEPS / 40);
#pragma omp for nowait // @second
    for (int i = 0; i < 3 * n; i++)
      results[n + i] = spin_apart(i, STEPS / 120);
  }
}

__attribute__((noinline)) static void orphan(int n) {
#pragma omp for // @orphaned
  for (int i = 0; i < n; i++)
    results[i] = spin_apart(i, STEPS / 28);
}

static void orphaned(void) {
#pragma omp parallel
  orphan(28 * one);
}

static void after_single(void) {
  int n = 32 * one;
#pragma omp parallel
  {
#pragma omp single nowait
    sink = 1;
#pragma omp for // @after_single
    for (int i = 0; i < n; i++)
      results[i] = spin_apart(i, STEPS / 32);
  }
}

static void inner_region(void) {
  int n = 26 * one;
#pragma omp parallel for // @inner_region
  for (int i = 0; i < n; i++) {
#pragma omp parallel for
    for (int j = 0; j < 100 * one; j++)
      results[i * 100 + j] = spin_apart(j, STEPS / 2600);
  }
}

/* The loop's bounds lie beyond the part of the stack that a sample copies. */
static void large_frame(void) {
  int n = 22 * one;
#pragma omp parallel for // @large_frame
  for (int i = 0; i < n; i++) {
    volatile double scratch[4096 * one];
    scratch[i] = spin_apart(i, STEPS / 11);
    results[i] = scratch[i];
  }
}

static void fill(void) {
  long n = 8000000L * one;
  char *bytes = malloc((size_t)n);
  for (int step = 0; step < 600; step++) {
#pragma omp parallel for firstprivate(bytes) // @fill
    for (long i = 0; i < n; i++)
      bytes[i] = 0;
    sink = bytes[step];
  }
  free(bytes);
}

static void by_hand(void) {
  int n = 48 * one;
#pragma omp parallel
  {
    int size = (n + omp_get_num_threads() - 1) / omp_get_num_threads();
    int first = size * omp_get_thread_num();
    int end = first + size < n ? first + size : n;
    for (int i = first; i < end; i++) // @by_hand
      results[i] = spin_apart(i, STEPS / 48);
  }
}

static void by_turns(void) {
  int n = 48 * one;
#pragma omp parallel
  {
    int threads = omp_get_num_threads();
    for (int i = omp_get_thread_num(); i < n; i += threads) // @by_turns
      results[i] = spin_apart(i, STEPS / 48);
  }
}

__attribute__((noinline)) static void share(int thread, int threads) {
  int n = 48 * one;
  int end = n * (thread + 1) / threads;
  for (int i = n * thread / threads; i < end; i++) // @in_callee
    results[i] = spin_apart(i, STEPS / 48);
}

static void in_callee(void) {
#pragma omp parallel
  share(omp_get_thread_num(), omp_get_num_threads());
}

static void master(void) {
#pragma omp parallel
  {
#pragma omp master // @master
    sink = spin_apart(one, STEPS / 4);
#pragma omp barrier
#pragma omp for
    for (int i = 0; i < 4096; i++)
      results[i] = spin_apart(i, STEPS / 4 * 3 / 4096);
  }
}

static void last_thread(void) {
#pragma omp parallel
  if (omp_get_thread_num() == omp_get_num_threads() - 1)
    sink = spin_apart(one, STEPS / 2); // @last_thread
}

static void repeated(void) {
  double sum = 0;
#pragma omp parallel reduction(+ : sum) // @repeated
  for (int i = 0; i < 100; i++)
    sum += spin_apart(i, STEPS / 200);
  sink = sum;
}

static void queue(void) {
  int next = 0;
#pragma omp parallel // @queue
  for (int i; (i = __atomic_fetch_add(&next, 1, __ATOMIC_RELAXED)) < 100;)
    results[i] = spin_apart(i, STEPS / 100);
}

static void from_table(void) {
  static volatile int bounds[] = {0, 50, 100, 100};
#pragma omp parallel num_threads(2) // @from_table
  for (int i = bounds[omp_get_thread_num()]; i < bounds[omp_get_thread_num() + 1]; i++)
    results[i] = spin_apart(i, STEPS / 100);
}

static void spins(void) {
  static volatile int turn;
#pragma omp parallel num_threads(2)
  {
    int thread = omp_get_thread_num();
    while (turn != thread) // @spins
      ;
    results[thread] = spin_apart(thread, STEPS / 2);
    turn = thread + 1;
  }
}

static void flat(void) {
  int n = 4096 * one;
#pragma omp parallel for // @flat
  for (int i = 0; i < n; i++)
    results[i] = spin_apart(i, 2 * STEPS / 4096);
}

static void triangle(void) {
  int n = 4096 * one;
#pragma omp parallel for // @triangle
  for (int i = 0; i < n; i++)
    results[i] = spin_apart(i, 4 * STEPS * i / 4096 / 4096);
}

/* Each of two threads gets one, so they finish together. */
static void two_huge(void) {
  int n = 4096 * one;
#pragma omp parallel for // @two_huge
  for (int i = 0; i < n; i++)
    results[i] = spin_apart(i, i % 2048 == 700 ? STEPS / 2 : STEPS / 4096);
}

static void many_regions(void) {
  for (int step = 0; step < 100000; step++) {
#pragma omp parallel for
    for (int i = 0; i < 16 * one; i++)
      results[i] = spin(i, 100);
  }
}

int size = 12;
double *cells[144];

__attribute__((weak)) void spin_once(const double *cell) {
  sink = spin(cell ? *cell : 1, STEPS / 500);
}

/* At -O2 the loop's test comes first, just after the single's code, and has that code's line. */
static void test_at_top(void) {
  int step;
#pragma omp parallel private(step)
  for (step = 0; step < size; step++) {
#pragma omp single
    spin_once(cells[step * size + step]);
#pragma omp for // @test_at_top
    for (int i = step + 1; i < size; i++)
      if (cells[i * size + step] == NULL)
        for (int j = step + 1; j < size; j++)
          if (cells[step * size + j] == NULL)
            spin_once(cells[i * size + j]);
  }
}

#define CASE(name)                                                                                 \
  { #name, name }

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } all[] = {CASE(few),        CASE(constant),     CASE(steps),        CASE(downwards),
             CASE(collapsed),  CASE(chunked),      CASE(cases),        CASE(two_in_a_row),
             CASE(orphaned),   CASE(after_single), CASE(inner_region), CASE(large_frame),
             CASE(fill),       CASE(by_hand),      CASE(by_turns),     CASE(in_callee),
             CASE(master),     CASE(last_thread),  CASE(repeated),     CASE(queue),
             CASE(from_table), CASE(spins),        CASE(flat),         CASE(triangle),
             CASE(two_huge),   CASE(many_regions), CASE(test_at_top)};
  for (int argument = 1; argument < argc; argument++)
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
      if (strcmp(argv[argument], all[i].name) == 0)
        all[i].run();
  double sum = 0;
  for (size_t i = 0; i < sizeof results / sizeof *results; i++)
    sum += results[i];
  printf("%g\n", sum);
}
