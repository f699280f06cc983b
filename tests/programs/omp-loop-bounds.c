/* The wrappers cut loops into chunks themselves, so each loop here is compared with a plain one. */
#include "omp-cases.h"

#include <limits.h>
#include <stdint.h>

#define PRAGMA(text) _Pragma(#text)

/* Bounds are volatile so that the compiler keeps the index type. */
#define COMPARE(Index, from, test, to, step, ...)                                                  \
  {                                                                                                \
    volatile Index hidden[] = {from, to};                                                          \
    Index first = hidden[0], bound = hidden[1], last = 0, want_last = 0;                           \
    uint64_t sum = 0, want_sum = 0;                                                                \
    for (Index i = first; i test bound; i step)                                                    \
      want_sum += 3 * (uint64_t)(want_last = i) + 1;                                               \
    PRAGMA(omp __VA_ARGS__ reduction(+ : sum) lastprivate(last))                                   \
    for (Index i = first; i test bound; i step)                                                    \
      sum += 3 * (uint64_t)(last = i) + 1;                                                         \
    CHECK(sum == want_sum && (!want_sum || last == want_last));                                    \
  }

#define CASE_FOR(name, ...)                                                                        \
  static void name(void) {                                                                         \
    COMPARE(int, -7, <, 30, ++, __VA_ARGS__)                                                       \
    COMPARE(int, 30, >=, -7, -= 4, __VA_ARGS__)                                                    \
    COMPARE(int, 5, <, 5, ++, __VA_ARGS__)                                                         \
    COMPARE(int, 5, <=, 5, ++, __VA_ARGS__)                                                        \
    COMPARE(int, INT_MAX - 40, <, INT_MAX, ++, __VA_ARGS__)                                        \
    COMPARE(short, 100, >, -100, -= 7, __VA_ARGS__)                                                \
    COMPARE(unsigned, UINT_MAX - 100, <, UINT_MAX - 9, += 3, __VA_ARGS__)                          \
    COMPARE(size_t, 50, >, 0, --, __VA_ARGS__)                                                     \
    COMPARE(size_t, 3, >, 9, --, __VA_ARGS__)                                                      \
    COMPARE(long, -(1L << 40), <, 1L << 40, += 1L << 35, __VA_ARGS__)                              \
    COMPARE(long, LONG_MIN + 100, >, LONG_MIN + 9, -= 5, __VA_ARGS__)                              \
    COMPARE(uint64_t, INT64_MAX - 20, <, (uint64_t)INT64_MAX + 20, += 3, __VA_ARGS__)              \
    COMPARE(uint64_t, UINT64_MAX - 1, >, UINT64_MAX - 90, -= 7, __VA_ARGS__)                       \
  }

/* With nonmonotonic chunks, which libomp steals, clang 14 can lose a lastprivate value. */
CASE_FOR(dynamic, parallel for schedule(monotonic : dynamic))
CASE_FOR(dynamic_chunks, parallel for schedule(monotonic : dynamic, 3))
CASE_FOR(guided, parallel for schedule(guided, 2))
CASE_FOR(static_chunks, parallel for schedule(static, 3))
CASE_FOR(runtime, parallel for schedule(monotonic : runtime))

#define ORDERED_DOWNWARDS(...)                                                                     \
  {                                                                                                \
    volatile size_t count = 20;                                                                    \
    size_t next = count;                                                                           \
    PRAGMA(omp parallel for ordered schedule(__VA_ARGS__))                                         \
    for (size_t i = count; i > 0; i--) {                                                           \
      PRAGMA(omp ordered)                                                                          \
      CHECK(i == next--);                                                                          \
    }                                                                                              \
    CHECK(next == 0);                                                                              \
  }

static void ordered(void){ORDERED_DOWNWARDS(static) ORDERED_DOWNWARDS(static, 3)
                              ORDERED_DOWNWARDS(dynamic, 3) ORDERED_DOWNWARDS(guided)
                                  ORDERED_DOWNWARDS(runtime)}

CASE_FOR(compare_taskloops, taskloop)

    IN_SINGLE(taskloop) {
  compare_taskloops();
}

static void scan(void) {
  int sums[100];
  for (int round = 0; round < 3; round++) {
    int sum = 0;
#pragma omp parallel for reduction(inscan, + : sum)
    for (int i = 0; i < 100; i++) {
      sum += i;
#pragma omp scan inclusive(sum)
      sums[i] = sum;
    }
    CHECK(sums[10] == 55 && sums[99] == 4950);
  }
}

static int found;

/* Outside the region's own function, gcc asks the runtime for memory that the team shares. */
__attribute__((noinline)) static void find_last(void) {
#pragma omp for schedule(monotonic : dynamic) lastprivate(conditional : found)
  for (int i = 0; i < 100; i++)
    if (i % 7 == 3)
      found = i;
  CHECK(found == 94);
#pragma omp barrier
#pragma omp sections lastprivate(conditional : found)
  {
#pragma omp section
    found = 1;
#pragma omp section
    found = 2;
  }
  CHECK(found == 2);
}

static void conditional(void) {
  find_last();
#pragma omp parallel
  find_last();
}

MAIN(CASE(ordered), CASE(taskloop), CASE(scan), CASE(conditional), CASE(dynamic),
     CASE(dynamic_chunks), CASE(guided), CASE(static_chunks), CASE(runtime))
