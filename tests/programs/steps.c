/* Programs that repeat one step for RUN_MS of wall time, on one thread or more. */
#include "omp-cases.h"

#include <sys/mman.h>

#define PAGE 4096
#define PAGES 300

static double elapsed_ms(void) {
  static double start;
  start = start > 0 ? start : omp_get_wtime();
  return 1000 * (omp_get_wtime() - start);
}

static void add_up(long count) {
  volatile double sum = 0;
  for (long i = 0; i < count; i++)
    sum = sum + 1;
}

static int goes_on(void) {
  const char *run_ms = getenv("RUN_MS");
  return run_ms && elapsed_ms() < strtod(run_ms, NULL);
}

static int is_in_the_middle(void) {
  return elapsed_ms() > 500 && elapsed_ms() < 1000;
}

static void step(long count, char *memory) {
#pragma omp parallel
  {
    add_up(count);
    for (size_t page = 0; memory && page < PAGES; page++)
      memory[page * PAGE] = 1;
  }
}

static void steady(void) {
  puts("started");
  fflush(stdout);
  while (goes_on())
    step(10000, NULL);
}

static void has_a_heavy_phase(void) {
  while (goes_on())
    step(is_in_the_middle() ? 600000 : 100000, NULL);
}

static void varies_at_random(void) {
  for (unsigned state = 1; goes_on(); state = state * 1103515245 + 12345)
    step(10000L << (state >> 16) % 7, NULL);
}

static void loses_its_pages(void) {
  char *memory =
      mmap(NULL, (size_t)PAGES * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  while (goes_on()) {
    if (is_in_the_middle())
      madvise(memory, (size_t)PAGES * PAGE, MADV_DONTNEED);
    step(20000, memory);
  }
}

MAIN(CASE(steady), CASE(has_a_heavy_phase), CASE(varies_at_random), CASE(loses_its_pages))
