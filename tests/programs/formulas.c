/* A function, and a region for each argument, with names that a spreadsheet would compute. */
#include <parspan.h>

static volatile double sum = 1;

__attribute__((noinline)) static void work(void) __asm__("\"=1+1\"");

static void work(void) {
  for (int i = 0; i < 1000000; i++)
    sum = sum / 3 + 1;
}

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    PARSPAN_BEGIN(argv[i]);
#pragma omp parallel
#pragma omp single
    work();
    PARSPAN_END(argv[i]);
  }
  return 0;
}
