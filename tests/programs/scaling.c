/* Programs whose work and span are known formulas of N, M and K in the environment, in ms. */
#include "burn.h"

#include <omp.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static int value(const char *name) {
  const char *text = getenv(name);
  return text ? (int)strtol(text, NULL, 10) : 0;
}

static void spawn(int count, double ms) {
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < count; i++) {
#pragma omp task // @spawned
    burn(ms);
  }
}

/* Work 2 M + K N^2 / 2, span 2 M + K N / 2. */
static void three(void) {
  burn(2 * value("M"));
  for (int step = 0; step < value("K"); step++)
    spawn(value("N"), value("N") / 2.0);
}

/* Work 60 + N^2 / 2, span max(60, N^2 / 2). */
static void overtaken(void) {
#pragma omp parallel
#pragma omp single
  {
#pragma omp task // @level
    burn(60);
#pragma omp task // @rising
    burn(value("N") * value("N") / 2.0);
  }
}

/* Work 120, span 120 / threads. */
static void shares(void) {
#pragma omp parallel
  burn(120.0 / omp_get_num_threads());
}

/* Work 20 N. At N = FAIL_AT it fails, and at N = STOP_AT it acts as Ctrl-C does. */
static void fragile(void) {
  spawn(value("N"), value("N") == value("FAIL_AT") ? 1 : 20);
  if (value("N") == value("STOP_AT")) {
    kill(getppid(), SIGINT);
    raise(SIGINT);
  }
  if (value("N") == value("FAIL_AT")) {
    fputs("out of widgets\n", stderr);
    exit(3);
  }
}

/* It touches N MiB. */
static void hungry(void) {
  size_t size = (size_t)value("N") << 20;
  volatile char *bytes = malloc(size + 1);
  for (size_t i = 0; bytes && i < size; i += 1024)
    bytes[i] = 1;
  spawn(2, 1);
  free((char *)bytes);
}

MAIN(CASE(hungry), CASE(three), CASE(overtaken), CASE(shares), CASE(fragile))
