/* Tasks, their waits, taskloops and cancellation. */
#include "omp-cases.h"

IN_SINGLE(if_false) {
  spawn(20);
#pragma omp task if (0)
  {
    spawn(40);
    burn(20);
  }
  burn(40);
}

IN_SINGLE(final) {
#pragma omp task final(1)
  {
    spawn(20);
    spawn(20);
  }
  burn(30);
}

IN_SINGLE(taskwait_skips_grandchildren) {
#pragma omp task
  {
    spawn(50);
    burn(20);
  }
#pragma omp taskwait
  burn(40);
}

IN_SINGLE(taskgroup) {
  spawn(50);
#pragma omp taskgroup
  {
#pragma omp task
    spawn(20);
  }
  burn(40);
}

static void barrier(void) {
#pragma omp parallel
  {
#pragma omp master
    {
      spawn(20);
      spawn(20);
    }
#pragma omp barrier
#pragma omp master
    spawn(20);
  }
}

/* libomp runs a task at once when 256 are queued. */
IN_SINGLE(throttled) {
  for (int i = 0; i < 1000; i++)
    spawn(i % 250 == 249 ? 20 : 0);
}

IN_SINGLE(untied) {
#pragma omp task untied
  {
    spawn(20);
    spawn(20);
#pragma omp taskwait
    burn(20);
    spawn(20);
  }
  burn(30);
}

IN_SINGLE(untied_if_false) {
#pragma omp task untied if (0)
  {
    spawn(20);
    burn(20);
  }
  burn(20);
}

static long fibonacci(int n) {
  long a = 0;
  long b = 0;
  if (n < 2)
    return n;
#pragma omp task untied shared(a)
  a = fibonacci(n - 1); // NOLINT(misc-no-recursion)
#pragma omp task untied shared(b)
  b = fibonacci(n - 2);
#pragma omp taskwait
  return a + b;
}

IN_SINGLE(untied_stress) {
  CHECK(fibonacci(23) == 28657);
}

IN_SINGLE(taskyield) {
  for (int i = 0; i < 2; i++) {
#pragma omp task
    {
      spawn(20);
      burn(20);
#pragma omp taskyield
      burn(20);
    }
  }
}

IN_SINGLE(task_reduction) {
  int sum = 0;
#pragma omp taskgroup task_reduction(+ : sum)
  for (int i = 1; i <= 3; i++) {
#pragma omp task in_reduction(+ : sum)
    {
      burn(20);
      sum += i;
    }
  }
  CHECK(sum == 6);
  burn(20);
}

static void region_task_reduction(void) {
  int sum = 0;
#pragma omp parallel reduction(task, + : sum)
#pragma omp single
  for (int i = 1; i <= 3; i++) {
#pragma omp task in_reduction(+ : sum)
    {
      burn(20);
      sum += i;
    }
  }
  CHECK(sum == 6);
}

static void loop_task_reduction(void) {
  int sum = 0;
#pragma omp parallel
  {
#pragma omp for schedule(dynamic) reduction(task, + : sum)
    for (int i = 1; i <= 3; i++) {
#pragma omp task in_reduction(+ : sum)
      {
        burn(20);
        sum += i;
      }
    }
#pragma omp single
    burn(20);
  }
  CHECK(sum == 6);
}

IN_SINGLE(taskloop_grainsize) {
  int sum = 0;
#pragma omp taskloop grainsize(2) reduction(+ : sum)
  for (int i = 0; i < 6; i++) {
    burn(10);
    sum += i;
  }
  CHECK(sum == 15);
  burn(20);
}

/* So many tasks that libomp makes them by recursive halving. */
IN_SINGLE(taskloop_splitters) {
#pragma omp taskloop num_tasks(200)
  for (int i = 0; i < 200; i++)
    burn(i % 50 == 0 ? 20 : 0);
  burn(20);
}

IN_SINGLE(taskloop_nogroup) {
#pragma omp taskloop num_tasks(200) nogroup
  for (int i = 0; i < 200; i++)
    burn(i % 100 == 0 ? 20 : 0);
  burn(20);
#pragma omp taskwait
  burn(20);
}

IN_SINGLE(taskloop_if_false) {
#pragma omp taskloop num_tasks(3) if (0)
  for (int i = 0; i < 3; i++)
    burn(20);
}

IN_SINGLE(taskloop_with_children) {
#pragma omp taskloop grainsize(1)
  for (int i = 0; i < 2; i++) {
    spawn(20);
    burn(20);
  }
  burn(20);
}

IN_SINGLE(taskloop_unsized) {
#pragma omp taskloop
  for (int i = 0; i < 400; i++)
    burn(0.25);
}

/* The later tasks wait for the one that cancels, so none of them ever runs. */
IN_SINGLE(cancel_taskgroup) {
  int gate = 0;
#pragma omp taskgroup
  {
#pragma omp task depend(out : gate)
    {
      burn(20);
#pragma omp cancel taskgroup
    }
    for (int i = 0; i < 4; i++) {
#pragma omp task depend(in : gate) untied
      burn(20);
    }
  }
  spawn(20);
  burn(20);
}

static void cancel_loop(void) {
#pragma omp parallel
  {
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 100; i++) {
      if (i == 0) {
        burn(20);
#pragma omp cancel for
      }
#pragma omp cancellation point for
    }
#pragma omp for schedule(dynamic)
    for (int i = 0; i < 2; i++)
      burn(20);
  }
}

static void cancel_region(void) {
#pragma omp parallel
  {
    if (omp_get_thread_num() == 0) {
      burn(20);
#pragma omp cancel parallel
    }
#pragma omp barrier
    burn(40);
  }
  barrier();
}

MAIN(CASE(if_false), CASE(final), CASE(taskwait_skips_grandchildren), CASE(taskgroup),
     CASE(barrier), CASE(throttled), CASE(untied), CASE(untied_if_false), CASE(untied_stress),
     CASE(taskyield), CASE(task_reduction), CASE(region_task_reduction), CASE(loop_task_reduction),
     CASE(taskloop_grainsize), CASE(taskloop_splitters), CASE(taskloop_nogroup),
     CASE(taskloop_if_false), CASE(taskloop_with_children), CASE(taskloop_unsized),
     CASE(cancel_taskgroup), CASE(cancel_loop), CASE(cancel_region))
