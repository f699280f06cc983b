/* One small program for each performance property, for two threads. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include "properties.h"
#include "omp-cases.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <unistd.h>

static void balanced(double ms) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 100; i++)
    burn(ms / 50);
}

static void uneven(int i) {
  burn(RUN_MS * (i ? 1 + fault() : 1 - fault()));
}

static void imbalance_in_loop(void) {
#pragma omp parallel for schedule(static) // @imbalance_in_loop
  for (int i = 0; i < 20; i++)
    burn(RUN_MS / 10 * (i < 10 ? 1 + fault() : 1 - fault()));
}

static void imbalance_in_region(void) {
#pragma omp parallel // @imbalance_in_region
  uneven(omp_get_thread_num());
}

static void wait_at_barrier(void) {
#pragma omp parallel
  {
    uneven(omp_get_thread_num());
#pragma omp barrier // @wait_at_barrier
    burn(10);
  }
}

static void insufficient_work_in_loop(void) {
#pragma omp parallel for schedule(dynamic, 8) // @insufficient_work_in_loop
  for (int i = 0; i < 8; i++)
    burn(RUN_MS / 8 * fault());
  balanced(RUN_MS * (1 - fault()));
}

static void imbalance_in_sections(void) {
#pragma omp parallel sections // @imbalance_in_sections
  {
#pragma omp section
    uneven(0);
#pragma omp section
    uneven(1);
  }
}

static void not_enough_sections(void) {
#pragma omp parallel sections // @not_enough_sections
  {
#pragma omp section
    burn(RUN_MS * fault());
  }
  balanced(RUN_MS * (1 - fault()));
}

static void uneven_section_distribution(void) {
#pragma omp parallel sections // @uneven_section_distribution
  {
#pragma omp section
    burn(RUN_MS * fault() / 2);
#pragma omp section
    burn(RUN_MS * fault() / 2);
#pragma omp section
    burn(RUN_MS * fault() / 2);
  }
  balanced(RUN_MS * (1 - fault()));
}

static void unparallelized_in_single(void) {
#pragma omp parallel
#pragma omp single // @unparallelized_in_single
  burn(RUN_MS * fault());
  balanced(RUN_MS * (1 - fault()));
}

static void unparallelized_in_master(void) {
#pragma omp parallel
#pragma omp master // @unparallelized_in_master
  burn(RUN_MS * fault());
  balanced(RUN_MS * (1 - fault()));
}

static void serial_stretch(void) {
  burn(RUN_MS * fault());
#pragma omp parallel // @serial_stretch
  burn(RUN_MS * (1 - fault()));
}

static void team_too_small(void) {
#pragma omp parallel num_threads(1) // @team_too_small
  burn(RUN_MS * fault());
  balanced(RUN_MS * (1 - fault()));
}

static void critical_contention(void) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 60; i++) {
    burn(RUN_MS / 30 * (1 - fault()) / 2);
#pragma omp critical // @critical_contention
    burn(RUN_MS / 30 * fault());
  }
}

static void lock_contention(void) {
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < 60; i++) {
    burn(RUN_MS / 30 * (1 - fault()) / 2);
    omp_set_lock(&lock); // @lock_contention
    burn(RUN_MS / 30 * fault());
    omp_unset_lock(&lock);
  }
}

/* No instruction adds to a long double atomically, so gcc's code takes the runtime's lock. */
static void frequent_atomic(void) {
  long double sum = 0;
  long count = (long)(400000 * fault());
#pragma omp parallel for
  for (long i = 0; i < count; i++) {
#pragma omp atomic
    sum += 1; // @frequent_atomic
  }
  CHECK(sum == count);
  balanced(RUN_MS * (1 - fault()));
}

static void hidden_lock_contention(void) {
  long count = (long)(4000000 * fault());
#pragma omp parallel for
  for (long i = 0; i < count; i++)
    (void)rand(); // NOLINT(cert-msc30-c,cert-msc50-cpp) @hidden_lock_contention
  balanced(RUN_MS * (1 - fault()));
}

static void blocking_on_critical_path(void) {
#pragma omp parallel
#pragma omp single // @blocking_on_critical_path
  usleep((useconds_t)(1000 * RUN_MS * fault()));
  balanced(RUN_MS * (1 - fault()));
}

static void *sleep_and_post(void *done) {
  usleep((useconds_t)(1000 * RUN_MS * fault()));
  sem_post(done);
  return NULL;
}

static void wait_for_thread(void) {
  sem_t done;
  pthread_t thread;
  balanced(RUN_MS * (1 - fault()));
  CHECK(sem_init(&done, 0, 0) == 0 && pthread_create(&thread, NULL, sleep_and_post, &done) == 0);
  sem_wait(&done); // @wait_for_thread
  pthread_join(thread, NULL);
}

static void regions_too_short(void) {
  for (int i = 0; i < 40000 * fault(); i++) {
#pragma omp parallel // @regions_too_short
    __asm__ volatile("");
  }
  balanced(RUN_MS * (1 - fault()));
}

static void split(int depth) { // NOLINT(misc-no-recursion)
  for (int i = 0; depth && i < 2; i++) {
#pragma omp task // @tasks_too_fine
    split(depth - 1);
  }
#pragma omp taskwait
}

static void tasks_too_fine(void) {
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 20 * fault(); i++)
    split(13);
  balanced(RUN_MS * (1 - fault()));
}

static void too_few_tasks(void) {
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 2; i++) {
#pragma omp task // @too_few_tasks
    uneven(i);
  }
}

static void slow_task_creation(void) {
#pragma omp parallel
#pragma omp single // @slow_task_creation
  for (int i = 0; i < 100; i++) {
    burn(RUN_MS / 50 * fault());
    spawn(RUN_MS / 50 * (1 - fault()) * (1 - fault()));
  }
}

static void long_dependence_chain(void) {
  char chains[2];
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 40; i++) {
#pragma omp task depend(inout : chains[i < 40 * fault() ? 0 : i % 2]) // @long_dependence_chain
    burn(RUN_MS / 20);
  }
  (void)chains;
}

static void pin(int cpu) {
  cpu_set_t allowed;
  cpu_set_t one;
  CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
  for (int i = 0; i < CPU_SETSIZE; i++) {
    CPU_ZERO(&one);
    CPU_SET(i, &one);
    if (CPU_ISSET(i, &allowed) && cpu-- == 0)
      CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
  }
}

static void threads_share_a_core(void) {
  balanced(RUN_MS * (1 - fault()));
#pragma omp parallel
  pin(fault() > 0 ? 0 : omp_get_thread_num());
  balanced(RUN_MS * fault());
}

static void too_many_threads(void) {
  balanced(RUN_MS * (1 - fault()));
#pragma omp parallel num_threads(fault() > 0 ? 2 * omp_get_num_procs() : 2)
  burn(RUN_MS * fault());
}

static void *own_team(void *unused) {
  balanced(RUN_MS * fault());
  return NULL;
}

static void competing_thread_pools(void) {
  pthread_t threads[64];
  int count = fault() > 0 ? omp_get_num_procs() / 2 % 64 : 0;
  balanced(RUN_MS * (1 - fault()));
  for (int i = 0; i < count; i++)
    CHECK(pthread_create(&threads[i], NULL, own_team, NULL) == 0);
  own_team(NULL);
  for (int i = 0; i < count; i++)
    pthread_join(threads[i], NULL);
}

MAIN(CASE(imbalance_in_loop), CASE(imbalance_in_region), CASE(wait_at_barrier),
     CASE(insufficient_work_in_loop), CASE(imbalance_in_sections), CASE(not_enough_sections),
     CASE(uneven_section_distribution), CASE(unparallelized_in_single),
     CASE(unparallelized_in_master), CASE(serial_stretch), CASE(team_too_small),
     CASE(critical_contention), CASE(lock_contention), CASE(frequent_atomic),
     CASE(hidden_lock_contention), CASE(blocking_on_critical_path), CASE(wait_for_thread),
     CASE(regions_too_short), CASE(tasks_too_fine), CASE(too_few_tasks), CASE(slow_task_creation),
     CASE(long_dependence_chain), CASE(threads_share_a_core), CASE(too_many_threads),
     CASE(competing_thread_pools))
