/* Locks of every kind, and the program's own threads. */
#include "omp-cases.h"

#include <pthread.h>
#include <stdbool.h>

/* Each of the team's threads calls `hold` at about the same time. */
static void contend(void (*hold)(void)) {
#pragma omp parallel
  {
#pragma omp barrier
    hold();
  }
}

static omp_lock_t plain;
static omp_nest_lock_t nested;
static pthread_mutex_t posix = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;

static void hold_critical(void) {
#pragma omp critical // @critical
  burn(30);
}

static void hold_named(void) {
#pragma omp critical(name) // @named_critical
  burn(30);
}

static void hold_lock(void) {
  omp_set_lock(&plain); // @lock
  burn(30);
  omp_unset_lock(&plain);
}

static void hold_nested(void) {
  omp_set_nest_lock(&nested); // @nest_lock
  omp_set_nest_lock(&nested);
  CHECK(omp_test_nest_lock(&nested) == 3);
  burn(10);
  omp_unset_nest_lock(&nested);
  omp_unset_nest_lock(&nested);
  burn(20);
  omp_unset_nest_lock(&nested);
}

static void hold_mutex(void) {
  pthread_mutex_lock(&posix); // @mutex
  burn(30);
  pthread_mutex_unlock(&posix);
}

static void hold_for_writing(void) {
  pthread_rwlock_wrlock(&shared); // @write_lock
  burn(30);
  pthread_rwlock_unlock(&shared);
}

static void hold_for_reading(void) {
  pthread_rwlock_rdlock(&shared); // @read_lock
  burn(30);
  pthread_rwlock_unlock(&shared);
}

#define CONTENDED(name, hold)                                                                      \
  static void name(void) {                                                                         \
    omp_init_lock(&plain);                                                                         \
    omp_init_nest_lock(&nested);                                                                   \
    contend(hold);                                                                                 \
  }

CONTENDED(critical, hold_critical)
CONTENDED(named_critical, hold_named)
CONTENDED(lock, hold_lock)
CONTENDED(nest_lock, hold_nested)
CONTENDED(mutex, hold_mutex)
CONTENDED(write_lock, hold_for_writing)
CONTENDED(read_lock, hold_for_reading)

/* The work after a failed test is not a wait, even where the runtime announces one. */
static void test_lock(void) {
  omp_init_lock(&plain);
#pragma omp parallel num_threads(2)
  {
    bool holds = omp_get_thread_num() == 0 && omp_test_lock(&plain); // @test_lock
#pragma omp barrier
    CHECK(holds || !omp_test_lock(&plain));
    burn(20);
    if (!holds)
      hold_critical();
#pragma omp barrier
    if (holds)
      omp_unset_lock(&plain);
  }
}

static void run_threads(void *(*routine)(void *), void (*meanwhile)(void)) {
  pthread_t threads[2];
  for (int i = 0; i < 2; i++)
    CHECK(pthread_create(&threads[i], NULL, routine, NULL) == 0); // @create
  meanwhile();
  for (int i = 0; i < 2; i++)
    CHECK(pthread_join(threads[i], NULL) == 0);
}

static void *two_tasks(void *unused) {
#pragma omp parallel
#pragma omp single
  {
    spawn(20);
    spawn(20);
  }
  return NULL;
}

static void nothing(void) {}

static void threads_with_regions(void) {
  burn(20);
  run_threads(two_tasks, nothing);
  burn(20);
}

static _Atomic int released;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static void *sleep_then_work(void *unused) {
  pthread_mutex_lock(&posix);
  while (!released)
    pthread_cond_wait(&changed, &posix);
  pthread_mutex_unlock(&posix);
  burn(20);
  return NULL;
}

static void *spin_then_work(void *unused) {
  while (!released)
    continue;
  burn(20);
  return NULL;
}

static void work_then_release(void) {
#pragma omp parallel
#pragma omp single
  burn(30);
  pthread_mutex_lock(&posix);
  released = 1;
  pthread_cond_broadcast(&changed);
  pthread_mutex_unlock(&posix);
}

static void sleeping_pool(void) {
  run_threads(sleep_then_work, work_then_release);
}

static void spinning_pool(void) {
  run_threads(spin_then_work, work_then_release);
}

MAIN(CASE(critical), CASE(named_critical), CASE(lock), CASE(nest_lock), CASE(mutex),
     CASE(write_lock), CASE(read_lock), CASE(test_lock), CASE(threads_with_regions),
     CASE(sleeping_pool), CASE(spinning_pool))
