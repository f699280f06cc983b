/* Cases for annotations, samples and predictions. */
#include "omp-cases.h"

#include <parspan.h>
#include <unistd.h>

#define OWN __attribute__((noinline, flatten)) static void

OWN load(void) {
  burn(160); // @load
}

OWN solve(void) {
  burn(120);
}

OWN piece(void) {
  burn(40);
}

static void stages(void) {
  char name[] = "a=b::<\"c\">\xff";
  PARSPAN_BEGIN(name);
  load();
  PARSPAN_END(name);
#pragma omp parallel
#pragma omp single
  {
    {
      PARSPAN_SCOPE("spawner");
#pragma omp task untied // @solve
      {
        PARSPAN_SCOPE("inner");
#pragma omp taskyield
        solve();
      }
    }
    for (int i = 0; i < 6; i++) {
#pragma omp task
      piece();
    }
  }
}

static void unmatched(void) {
  PARSPAN_END("never begun");
#pragma omp parallel
#pragma omp single
  {
#pragma omp task
    {
      PARSPAN_BEGIN("never ended");
      burn(30);
    }
    spawn(60);
  }
}

static void skewed(void) {
#pragma omp parallel for // @skewed
  for (int i = 0; i < 64; i++)
    burn(i < 48 ? 1 : 16);
}

static volatile long sink;

static void draws(void) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 1000; i++)
    for (int j = 0; j < 10000; j++)
      sink = rand(); // NOLINT(cert-msc30-c,cert-msc50-cpp) @rand
}

static void sleeps(void) {
  usleep(300000);
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 1000; i++)
    burn(0.2);
}

static void forgotten_for(void) {
#pragma omp parallel
  burn(10);
}

static void own_limit(void) {
  omp_set_num_threads(2);
#pragma omp parallel
  burn(100);
}

__attribute__((noinline)) static double divide(double x) {
  return 1 / (1 + 1 / (1 + 1 / (1 + 1 / (1 + x))));
}

static void loop_in_caller(void) {
  double x = (double)sink;
  for (int i = 0; i < 10000000; i++) // @calling_loop
    x = divide(x);
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 1000; i++)
    burn(0.2);
  sink = (int)x;
}

static int compare(const void *a, const void *b) {
  double x = *(const int *)a - *(const int *)b;
  for (int i = 0; i < 4; i++)
    x = 1 / (3 + x);
  return (int)x;
}

static void called_back(void) {
  static int keys[1000000];
  qsort(keys, sizeof keys / sizeof *keys, sizeof *keys, compare); // @qsort
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 1000; i++)
    burn(0.2);
}

static void regions_in_turn(void) {
  static double x[4000];
  for (int step = 0; step < 5000; step++) {
#pragma omp parallel for
    for (int i = 0; i < 4000; i++)
      x[i] = divide(x[i]);
#pragma omp parallel for
    for (int i = 0; i < 4000; i++)
      x[i] += divide(i);
  }
  sink = (int)x[0];
}

MAIN(CASE(called_back), CASE(regions_in_turn), CASE(loop_in_caller), CASE(forgotten_for),
     CASE(own_limit), CASE(stages), CASE(unmatched), CASE(skewed), CASE(draws), CASE(sleeps))
