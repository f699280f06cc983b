/* Loops, sections, single and masked blocks, nested regions and teams. */
#include "omp-cases.h"

static void dynamic(void) {
#pragma omp parallel for schedule(dynamic, 2)
  for (int i = 0; i < 8; i++)
    burn(10);
}

static void runtime(void) {
  omp_set_schedule(omp_sched_dynamic, 2);
#pragma omp parallel for schedule(runtime)
  for (int i = 0; i < 8; i++)
    burn(10);
}

static void collapse(void) {
#pragma omp parallel for schedule(dynamic) collapse(2)
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 2; j++)
      burn(20);
}

static void two_loops(void) {
#pragma omp parallel
  for (int round = 0; round < 2; round++) {
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 2; i++)
      burn(20);
  }
}

static void nowait(void) {
#pragma omp parallel
  for (int round = 0; round < 2; round++) {
#pragma omp for schedule(dynamic) nowait
    for (int i = 0; i < 2; i++)
      burn(20);
  }
}

static void tasks_in_loop(void) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 2; i++) {
    spawn(20);
    spawn(20);
#pragma omp taskwait
    burn(20);
  }
}

#define PRAGMA(text) _Pragma(#text)

#define ORDERED(name, ...)                                                                         \
  static void name(void) {                                                                         \
    int next = 0;                                                                                  \
    PRAGMA(omp parallel for ordered schedule(__VA_ARGS__))                                         \
    for (int i = 0; i < 3; i++) {                                                                  \
      burn(20);                                                                                    \
      if (i == 1)                                                                                  \
        continue;                                                                                  \
      PRAGMA(omp ordered) {                                                                        \
        burn(20);                                                                                  \
        CHECK(next == i);                                                                          \
        next += 2;                                                                                 \
      }                                                                                            \
    }                                                                                              \
  }

ORDERED(ordered_dynamic, dynamic)
ORDERED(ordered_static, static, 1)

static void after_ordered(void) {
#pragma omp parallel for ordered schedule(dynamic)
  for (int i = 0; i < 3; i++) {
#pragma omp ordered
    burn(10);
    burn(20);
  }
}

static void doacross(void) {
  int cells[4] = {1};
#pragma omp parallel for ordered(1) schedule(dynamic)
  for (int i = 1; i < 4; i++) {
    burn(20);
#pragma omp ordered depend(sink : i - 1)
    burn(15);
    cells[i] = 2 * cells[i - 1];
#pragma omp ordered depend(source)
  }
  CHECK(cells[3] == 8);
}

static void wavefront(void) {
#pragma omp parallel for ordered(2) schedule(dynamic)
  for (int i = 0; i < 2; i++) {
    for (int j = 0; j < 2; j++) {
#pragma omp ordered depend(sink : i - 1, j) depend(sink : i, j - 1)
      burn(20);
#pragma omp ordered depend(source)
    }
  }
}

static void doacross_static(void) {
  int cells[40] = {0};
#pragma omp parallel for ordered(1)
  for (int i = 1; i < 40; i++) {
#pragma omp ordered depend(sink : i - 1)
    burn(1);
    cells[i] = cells[i - 1] + 1;
#pragma omp ordered depend(source)
  }
  CHECK(cells[39] == 39);
}

static void reduction(void) {
  long sum = 0;
  double most = 0;
#pragma omp parallel
  {
#pragma omp for schedule(dynamic) reduction(+ : sum) reduction(max : most)
    for (int i = 1; i <= 3; i++) {
      burn(20);
      sum += i;
      most = i > most ? i : most;
    }
#pragma omp single
    burn(20);
  }
  CHECK(sum == 6 && most == 3);
}

static void region_reduction(void) {
  int sum = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum)
  for (int i = 1; i <= 3; i++) {
    burn(20);
    sum += i;
  }
  CHECK(sum == 6);
  burn(20);
}

static void sections(void) {
#pragma omp parallel sections
  {
#pragma omp section
    burn(20);
#pragma omp section
    burn(20);
#pragma omp section
    burn(20);
  }
}

static void masked(void) {
#pragma omp parallel
  {
#pragma omp master
    burn(20);
#pragma omp barrier
#pragma omp masked filter(omp_get_num_threads() - 1)
    burn(20);
  }
}

static void single_nowait(void) {
#pragma omp parallel
  {
#pragma omp single nowait
    burn(20);
#pragma omp single nowait
    burn(20);
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 2; i++)
      burn(20);
  }
}

static void copyprivate(void) {
#pragma omp parallel
  {
    int value = 0;
#pragma omp single copyprivate(value)
    {
      burn(20);
      value = 7;
    }
    CHECK(value == 7);
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 2; i++)
      burn(20);
  }
}

#define EVEN_LOOP(name, ...)                                                                       \
  static void name(void) {                                                                         \
    PRAGMA(omp parallel for schedule(__VA_ARGS__))                                                 \
    for (int i = 0; i < 128; i++)                                                                  \
      burn(0.75);                                                                                  \
  }

EVEN_LOOP(even_static, static)
EVEN_LOOP(even_chunked, static, 4)
EVEN_LOOP(even_guided, guided)
EVEN_LOOP(even_runtime, runtime)

static void skewed_static(void) {
#pragma omp parallel for schedule(static)
  for (int i = 0; i < 20; i++)
    burn(i < 10 ? 1 : 6);
}

static void repeated(void) {
#pragma omp parallel // @repeated
  burn(20);
}

static void nest(void) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 2; i++) {
#pragma omp parallel for schedule(dynamic)
    for (int j = 0; j < 2; j++)
      burn(20);
  }
}

static void nested_active(void) {
  omp_set_max_active_levels(2);
  nest();
}

static void nested_inactive(void) {
  omp_set_max_active_levels(1);
  nest();
}

static void region_if_false(void) {
#pragma omp parallel for schedule(dynamic) if (0)
  for (int i = 0; i < 2; i++)
    burn(20);
}

static void region_of_one(void) {
#pragma omp parallel num_threads(1)
  {
    spawn(20);
    spawn(20);
  }
}

static void teams(void) {
#pragma omp teams num_teams(2)
  {
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < 2; i++)
      burn(20);
  }
  burn(20);
}

static void distribute(void) {
#pragma omp teams distribute num_teams(2)
  for (int i = 0; i < 2; i++)
    burn(20);
  burn(20);
}

static void distribute_loop(void) {
  int sum = 0;
#pragma omp teams distribute parallel for num_teams(2) schedule(dynamic) reduction(+ : sum)
  for (int i = 0; i < 4; i++) {
    burn(20);
    sum += i;
  }
  CHECK(sum == 6);
  burn(20);
}

MAIN(CASE(dynamic), CASE(runtime), CASE(collapse), CASE(two_loops), CASE(nowait),
     CASE(tasks_in_loop), CASE(ordered_dynamic), CASE(ordered_static), CASE(after_ordered),
     CASE(doacross), CASE(wavefront), CASE(doacross_static), CASE(reduction),
     CASE(region_reduction), CASE(sections), CASE(masked), CASE(single_nowait), CASE(copyprivate),
     CASE(even_static), CASE(even_chunked), CASE(even_guided), CASE(even_runtime),
     CASE(skewed_static), CASE(repeated), CASE(nested_active), CASE(nested_inactive),
     CASE(region_if_false), CASE(region_of_one), CASE(teams), CASE(distribute),
     CASE(distribute_loop))
