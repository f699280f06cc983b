/* A hot loop to which things happen from outside. Usage: loop-events jump | loop-events PLUGIN
 * "jump" leaves it again and again from a signal's handler, while a second thread runs it too.
 * Built as the plug-in, it runs the loop as it is loaded, and nothing is looked up in it. */
#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/time.h>

enum {
  SIZE = 1000,
  ROUNDS = 25000
};

__attribute__((noinline)) static void divide(double *values) {
  for (long i = 0; i < SIZE; i++)
    values[i] = 3 / (values[i] + 1) / (values[i] + 2) / (values[i] + 3) / (values[i] + 4);
}

static void *work(void *unused) {
  double values[SIZE] = {0};
  for (long i = 0; i < ROUNDS; i++)
    divide(values);
  printf("%.6f\n", values[7]);
  return unused;
}

#ifdef PLUGIN
__attribute__((constructor)) static void start(void) {
#pragma omp parallel num_threads(2)
  work(NULL);
}
#else
static sigjmp_buf restart;
static volatile int is_ready, is_done;

static void on_alarm(int number) {
  siglongjmp(restart, 1);
}

static void set_alarm_mask(int how) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGALRM);
  pthread_sigmask(how, &set, NULL);
}

static void be_interrupted(void) {
  static double values[SIZE];
  signal(SIGALRM, on_alarm);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 5000}, {0, 5000}}, NULL);
  if (sigsetjmp(restart, 1))
    is_ready = 1;
  set_alarm_mask(SIG_UNBLOCK);
  while (!is_done)
    divide(values);
  set_alarm_mask(SIG_BLOCK);
}

int main(int argc, char **argv) {
  if (strcmp(argv[1], "jump") != 0)
    return !dlopen(argv[1], RTLD_NOW);
  set_alarm_mask(SIG_BLOCK);
#pragma omp parallel num_threads(2)
  if (omp_get_thread_num() == 0) {
    be_interrupted();
  } else {
    while (!is_ready)
      ;
    work(NULL);
    is_done = 1;
  }
}
#endif
