/* Programs for advice.py. Each has one planted cause, which FAULT=0 fixes as its finding advises.
 * Both versions do the same work. */
#include "../tests/programs/burn.h"
#include "../tests/programs/properties.h"

#include <omp.h>
#include <unistd.h>

enum {
  ITEMS = 512,
  STEPS = 200000
};

static int is_faulty;

__attribute__((constructor)) static void read_fault(void) {
  is_faulty = fault() > 0;
}

__attribute__((noinline)) static void work(long steps) {
  double value = 1;
  for (long i = 0; i < steps; i++)
    value = value * 0.999 + 1;
  __asm__ volatile("" : : "g"(value));
}

static void work_in_parallel(int items) {
#pragma omp parallel for
  for (int i = 0; i < items; i++)
    work(STEPS);
}

static void triangle(void) {
  if (is_faulty) { // NOLINT(bugprone-branch-clone): the schedules differ
#pragma omp parallel for
    for (long i = 0; i < ITEMS; i++)
      work(i * 2 * STEPS / ITEMS);
  } else {
#pragma omp parallel for schedule(dynamic)
    for (long i = 0; i < ITEMS; i++)
      work(i * 2 * STEPS / ITEMS);
  }
}

static void heavy_start(void) {
  omp_set_schedule(is_faulty ? omp_sched_static : omp_sched_dynamic, 0);
#pragma omp parallel for schedule(runtime)
  for (int i = 0; i < ITEMS; i++)
    work(i < ITEMS / 4 ? 3 * STEPS : STEPS / 3);
}

static void three_iterations(void) {
  int parts = is_faulty ? 1 : 64;
#pragma omp parallel for
  for (int i = 0; i < 3 * parts; i++)
    work(192L * STEPS / parts);
}

static void serial_loop(void) {
  for (int i = 0; is_faulty && i < ITEMS / 2; i++)
    work(STEPS);
  work_in_parallel(is_faulty ? ITEMS / 2 : ITEMS);
}

static void loop_in_single(void) {
#pragma omp parallel
#pragma omp single
  for (int i = 0; is_faulty && i < ITEMS / 2; i++)
    work(STEPS);
  work_in_parallel(is_faulty ? ITEMS / 2 : ITEMS);
}

static void loop_in_master(void) {
#pragma omp parallel
#pragma omp master
  for (int i = 0; is_faulty && i < ITEMS / 2; i++)
    work(STEPS);
  work_in_parallel(is_faulty ? ITEMS / 2 : ITEMS);
}

static void forgotten_for(void) {
#pragma omp parallel
  for (int i = 0; is_faulty && i < ITEMS; i++)
    work(STEPS);
  work_in_parallel(is_faulty ? 0 : ITEMS);
}

static void long_critical(void) {
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < ITEMS; i++) {
    work(is_faulty ? STEPS / 5 : STEPS);
#pragma omp critical
    work(is_faulty ? 4 * STEPS / 5 : 0);
  }
}

static void long_lock(void) {
  omp_lock_t lock;
  omp_init_lock(&lock);
#pragma omp parallel for schedule(dynamic)
  for (int i = 0; i < ITEMS; i++) {
    work(is_faulty ? 0 : STEPS);
    omp_set_lock(&lock);
    work(is_faulty ? STEPS : 0);
    omp_unset_lock(&lock);
  }
}

static void shared_generator(void) {
#pragma omp parallel for
  for (unsigned i = 0; i < ITEMS; i++) {
    unsigned seed = i;
    for (int draw = 0; draw < 10000; draw++)
      work(8 + (is_faulty ? rand() : rand_r(&seed)) % 2); // NOLINT(cert-msc30-c,cert-msc50-cpp)
  }
}

static void sleep_first(void) {
  usleep(is_faulty ? 150000 : 0);
  work_in_parallel(ITEMS);
}

static void one_long_task(void) {
  int parts = is_faulty ? 1 : 64;
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < 64 + parts; i++) {
#pragma omp task
    work(i < 64 ? STEPS : 448L * STEPS / parts);
  }
}

static void tiny_tasks(void) {
  long steps = is_faulty ? 100 : 100 * 256;
#pragma omp parallel
#pragma omp single
  for (long i = 0; i < (long)ITEMS * STEPS / 2 / steps; i++) {
#pragma omp task
    work(steps);
  }
}

static void tiny_chunks(void) {
  int chunk = is_faulty ? 1 : 1024;
#pragma omp parallel for schedule(dynamic, chunk)
  for (int i = 0; i < ITEMS * (STEPS / 50); i++)
    work(24);
}

static void short_regions(void) {
  int items = is_faulty ? 16 : 16 * 256;
  for (int done = 0; done < ITEMS * (STEPS / 50); done += items) {
#pragma omp parallel for
    for (int i = 0; i < items; i++)
      work(50);
  }
}

MAIN(CASE(triangle), CASE(heavy_start), CASE(three_iterations), CASE(serial_loop),
     CASE(loop_in_single), CASE(loop_in_master), CASE(forgotten_for), CASE(long_critical),
     CASE(long_lock), CASE(shared_generator), CASE(sleep_first), CASE(one_long_task),
     CASE(tiny_tasks), CASE(tiny_chunks), CASE(short_regions))
