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

MAIN(CASE(forgotten_for), CASE(own_limit), CASE(stages), CASE(unmatched), CASE(skewed), CASE(draws),
     CASE(sleeps))
