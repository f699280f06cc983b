/* Known amounts of CPU time, and a main() that runs the case named by its argument. */
#pragma once

#include <stdio.h>
#include <string.h>
#include <time.h>

static inline double thread_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* Uses `ms` of this thread's CPU time, however busy the machine is. */
static inline void burn(double ms) {
  double end = thread_ms() + ms;
  while (thread_ms() < end)
    for (int i = 0; i < 20000; i++)
      __asm__ volatile("" ::: "memory");
}

typedef struct {
  const char *name;
  void (*run)(void);
} Case;

#define CASE(function)                                                                             \
  { #function, function }

#define MAIN(...)                                                                                  \
  int main(int argc, char **argv) {                                                                \
    const Case cases[] = {__VA_ARGS__};                                                            \
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {                        \
      if (strcmp(argv[1], cases[i].name) == 0) {                                                   \
        cases[i].run();                                                                            \
        return 0;                                                                                  \
      }                                                                                            \
    }                                                                                              \
    fputs("no such case\n", stderr);                                                               \
    return 64;                                                                                     \
  }
