/* Known numbers of events, each kind in a region of its own. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "burn.h"

#include <errno.h>
#include <parspan.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* From counted_pmu.c, where that is preloaded. */
extern void simulate_events(long count) __attribute__((weak));

static void fault(size_t pages) {
  size_t size = pages * (size_t)getpagesize();
  volatile char *memory =
      mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void *)memory, size, MADV_NOHUGEPAGE);
  for (size_t at = 0; at < size; at += (size_t)getpagesize())
    memory[at] = 1;
  munmap((void *)memory, size);
}

/* To and fro between the first two CPUs that are allowed. */
static void migrate(int times) {
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  for (int cpu = 0, seen = 0; times > 0; cpu++) {
    if (!CPU_ISSET(cpu, &allowed))
      continue;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    sched_setaffinity(0, sizeof one, &one);
    times--;
    cpu = ++seen % 2 && CPU_COUNT(&allowed) > 1 ? cpu : -1;
  }
  sched_setaffinity(0, sizeof allowed, &allowed);
}

static void software(void) {
#pragma omp parallel
  {
    PARSPAN_BEGIN("faults");
    fault(1000);
    PARSPAN_END("faults");
    PARSPAN_BEGIN("sleeps");
    for (int i = 0; i < 100; i++)
      usleep(200);
    PARSPAN_END("sleeps");
    PARSPAN_BEGIN("moves");
    migrate(100);
    PARSPAN_END("moves");
  }
}

/* Enough events to fill many chunks, and one fault in each hundredth of them. */
static void tiny(void) {
#pragma omp parallel
  for (int i = 0; i < 100000; i++) {
    errno = EDOM;
    PARSPAN_BEGIN("quiet");
    PARSPAN_END("quiet");
    if (errno != EDOM)
      abort();
    if (i % 100 == 0) {
      PARSPAN_BEGIN("faults");
      fault(1);
      PARSPAN_END("faults");
    }
  }
}

static void spin(int steps) {
  for (int step = 0; step < steps; step++)
    __asm__ volatile("" ::: "memory");
}

/* The same work with and without events in it, in turns, since the machine's speed may change. */
static void brief(void) {
  void (*volatile work)(int) = spin;
#pragma omp parallel
  for (int turn = 0; turn < 200; turn++) {
    PARSPAN_BEGIN("whole");
    for (int i = 0; i < 200; i++)
      work(2000);
    PARSPAN_END("whole");
    for (int i = 0; i < 200; i++) {
      PARSPAN_BEGIN("cut");
      work(2000);
      PARSPAN_END("cut");
    }
  }
}

static void hardware(void) {
#pragma omp parallel
  for (int i = 0; i < 10; i++) {
    simulate_events(7);
    PARSPAN_BEGIN("busy");
    simulate_events(1000);
    PARSPAN_END("busy");
  }
}

MAIN(CASE(software), CASE(tiny), CASE(brief), CASE(hardware))
