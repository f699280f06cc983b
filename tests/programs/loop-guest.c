/* A program that would notice a second process, a lost signal or a lost input around its hot loop.
 * Usage: loop-guest STATUS [PLUGIN]   It reads the number of rounds, and writes guest.out. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

enum {
  SIZE = 1000
};

typedef void Kernel(double *values, long count);

__attribute__((noinline)) void divide(double *values, long count) {
  static __thread __attribute__((tls_model("initial-exec"))) volatile double addend = 1;
  for (long i = 0; i < count; i++)
    values[i] = 3 / values[i] / (values[i] + 1) + 1 / values[i] / (values[i] + 2) + addend;
}

static volatile sig_atomic_t surprises;

static void on_signal(int number) {
  surprises++;
}

static void on_fork(void) {
  surprises++;
}

static double run(Kernel *kernel, long rounds) {
  double values[SIZE];
  for (int i = 0; i < SIZE; i++)
    values[i] = i + 1;
  sigset_t trap;
  sigemptyset(&trap);
  sigaddset(&trap, SIGTRAP);
  pthread_sigmask(SIG_BLOCK, &trap, NULL);
  errno = EDOM;
  double sum = 0;
  for (long i = 0; i < rounds; i++) {
    kernel(values, SIZE);
    sum += values[i % SIZE]++;
  }
  surprises += errno != EDOM;
  return sum;
}

int main(int argc, char **argv) {
  char line[32] = "";
  long rounds = fgets(line, sizeof line, stdin) ? atol(line) : 0;
  Kernel *kernel = argc > 2 ? (Kernel *)dlsym(dlopen(argv[2], RTLD_NOW), "divide") : divide;
  signal(SIGCHLD, on_signal);
  signal(SIGSEGV, on_signal);
  pthread_atfork(on_fork, NULL, NULL);
  FILE *file = fopen("guest.out", "w");
  fputs("buffered\n", file);
  double sum = 0;
#pragma omp parallel num_threads(2) reduction(+ : sum)
  sum += run(kernel, rounds);
  fprintf(file, "%.17g\n", sum);
  printf("%.17g %d %d\n", sum, surprises, wait(NULL));
  if (atoi(argv[1]) < 0)
    raise(SIGKILL);
  return atoi(argv[1]);
}
