/* Programs whose graphs look parallel, but that something else holds back. */
#include "burn.h"

#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <threads.h>
#include <unistd.h>

enum {
  COUNT = 20
};

static void library_routine(double ms) {
#pragma omp parallel
  burn(ms);
}

static void region_under_lock(void) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < COUNT; i++) {
#pragma omp critical
    {
#pragma omp parallel num_threads(1)
      burn(10);
    }
  }
}

static void task_under_lock(void) {
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < COUNT; i++) {
    omp_set_lock(&lock);
#pragma omp task
    burn(10);
#pragma omp taskwait
    omp_unset_lock(&lock);
  }
}

static void lock_for_each_phase(void) {
  omp_lock_t locks[4];
  for (int phase = 0; phase < 4; phase++) {
    omp_init_lock(&locks[phase]);
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < COUNT; i++) {
      omp_set_lock(&locks[phase]);
      burn(1.25);
      omp_unset_lock(&locks[phase]);
    }
  }
  burn(100);
}

static void c11_mutex(void) {
  mtx_t mutex;
  mtx_init(&mutex, mtx_plain);
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < COUNT; i++) {
    mtx_lock(&mutex);
    burn(10);
    mtx_unlock(&mutex);
  }
}

static void spin_on_test(void) {
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < COUNT; i++) {
    while (!omp_test_lock(&lock))
      ;
    burn(10);
    omp_unset_lock(&lock);
  }
}

static void plain_loop(void) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < COUNT; i++)
    burn(10);
}

static void two_threads_only(void) {
  omp_set_num_threads(2);
  plain_loop();
}

static void piece_for_each_thread(void) {
  int threads = omp_get_max_threads();
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < threads; i++)
    burn(100.0 / threads);
}

static void one_heavy_iteration(void) {
#pragma omp parallel
#pragma omp single
#pragma omp taskloop
  for (int i = 0; i < 1000; i++)
    burn(i == 500 ? 100 : 0.01);
}

static void routine_in_static_loop(void) {
#pragma omp parallel for schedule(static)
  for (int i = 0; i < 100; i++)
    library_routine(2);
}

static int c11_thread(void *unused) {
  plain_loop();
  return 7;
}

static void c11_threads(void) {
  thrd_t thread;
  int result = 0;
  if (thrd_create(&thread, c11_thread, NULL) != thrd_success ||
      thrd_join(thread, &result) != thrd_success || result != 7)
    abort();
  burn(50);
}

static void then_exec(void) {
  plain_loop();
  execl("/proc/self/exe", "limits", "plain_loop", NULL);
  abort();
}

static void take_lock(int signal) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  if (pthread_mutex_trylock(&mutex) == 0)
    pthread_mutex_unlock(&mutex);
}

static volatile int sink;

static void locks_in_handler(void) {
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = take_lock, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 500000; i++) {
#pragma omp task
    sink = i;
  }
  setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
}

static void tiny_holds(void) {
#pragma omp parallel
  {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < 500000; i++) {
      pthread_mutex_lock(&mutex);
      pthread_mutex_unlock(&mutex);
    }
  }
}

static void second_of_two(void) {
  static volatile int never;
#pragma omp parallel
  {
    if (never) {
#pragma omp single
      burn(1);
#pragma omp for schedule(dynamic)
      for (int i = 0; i < 2; i++)
        burn(1);
    }
#pragma omp single // @single_that_runs
    burn(20);
#pragma omp for schedule(dynamic) // @loop_that_runs
    for (int i = 0; i < 4; i++)
      burn(10);
  }
}

MAIN(CASE(region_under_lock), CASE(task_under_lock), CASE(lock_for_each_phase), CASE(c11_mutex),
     CASE(spin_on_test), CASE(plain_loop), CASE(two_threads_only), CASE(piece_for_each_thread),
     CASE(one_heavy_iteration), CASE(routine_in_static_loop), CASE(c11_threads), CASE(then_exec),
     CASE(locks_in_handler), CASE(tiny_holds), CASE(second_of_two))
