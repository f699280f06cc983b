/* Empty tasks below a cut-off by an if clause, which the runtime runs as calls. */
#include <stdio.h>

static long fib(int n) { // NOLINT(misc-no-recursion)
  long a;
  long b;
  if (n < 2)
    return n;
#pragma omp task shared(a) if (n > 20)
  a = fib(n - 1);
#pragma omp task shared(b) if (n > 20)
  b = fib(n - 2);
#pragma omp taskwait
  return a + b;
}

int main(void) {
#pragma omp parallel
#pragma omp single
  printf("%ld\n", fib(30));
  return 0;
}
