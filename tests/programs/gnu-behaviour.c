/* Each case prints what libgomp decides, or uses what only libgomp has. */
#include "omp-cases.h"

#include <stdint.h>
#include <sys/wait.h>
#include <unistd.h>

#ifndef __clang__ /* which lints this file, and knows only some of its clauses */
static void schedule(void) {
  omp_sched_t kind;
  int chunk;
#pragma omp parallel
  burn(1);
  omp_get_schedule(&kind, &chunk);
  printf("%d %d\n", kind, chunk);
}

static void many_teams(void) {
  int count = 0;
#pragma omp teams num_teams(8) reduction(+ : count)
  count++;
  printf("%d\n", count);
}

#define PRAGMA(text) _Pragma(#text)
/* Sums the iterations with which tasks begin. */
#define TASKLOOP(Index, from, test, step, ...)                                                     \
  {                                                                                                \
    long firsts = 0;                                                                               \
    int is_first = 1;                                                                              \
    PRAGMA(omp taskloop __VA_ARGS__ firstprivate(is_first) reduction(+ : firsts))                  \
    for (Index i = from; test; i += step)                                                          \
      firsts += (long)i % 1000 * is_first, is_first = 0;                                           \
    printf("%ld\n", firsts);                                                                       \
  }

IN_SINGLE(taskloops) {
  volatile unsigned long long top = (1ULL << 63) + 50;
  for (int size = 1; size < 40; size += 3) {
    TASKLOOP(int, 0, i < 100, 1, grainsize(strict : size))
    TASKLOOP(int, 100, i > -7, -3, grainsize(size))
    TASKLOOP(unsigned, 100, i > 4, -2, num_tasks(size))
    TASKLOOP(unsigned long long, top - 100, i < top, 3, num_tasks(strict : size))
    TASKLOOP(unsigned long long, top, i > top - 100, -1, grainsize(size))
    TASKLOOP(int, size, i < 20, 1, untied)
  }
}

IN_SINGLE(undeferred_array) {
  volatile int length = 100;
  int cells[length], sum = 0;
  _Alignas(256) int aligned[2] = {5, 6};
  for (int i = 0; i < length; i++)
    cells[i] = 1;
  for (int i = 1; i <= 4; i++) {
#pragma omp task firstprivate(cells, aligned) shared(sum) if (i > 2)
    {
      cells[0] += i + aligned[1] + (int)((uintptr_t)aligned % 256);
#pragma omp atomic
      sum += cells[0];
    }
  }
#pragma omp taskwait
  printf("%d %d\n", sum, cells[0]);
}

static void allocator(void) {
  int sum = 0, cell = 3;
#pragma omp parallel num_threads(2) firstprivate(cell) allocate(omp_default_mem_alloc : cell) reduction(+ : sum)
  {
    int *block = omp_alloc(400, omp_default_mem_alloc);
    sum += block[0] = cell;
    omp_free(block, omp_default_mem_alloc);
  }
  printf("%d\n", sum);
}

/* In a team of one, libgomp runs the last task first and drops the others. */
static void dropped_tasks(void) {
  int ran = 0;
#pragma omp parallel num_threads(1) if (0)
  for (int round = 0; round < 2; round++) {
#pragma omp taskgroup
    for (int i = 0; i < 10; i++) {
#pragma omp task shared(ran)
      {
        ran++;
#pragma omp cancel taskgroup
      }
    }
  }
  printf("%d\n", ran);
}

/* The first task cancels the others, which wait for it. */
IN_SINGLE(dropped_successors) {
  int ran = 0;
#pragma omp taskgroup
  {
#pragma omp task depend(out : ran)
    {
      burn(5);
#pragma omp cancel taskgroup
    }
    for (int i = 0; i < 10; i++) {
#pragma omp task depend(inout : ran) shared(ran)
      ran++;
    }
#pragma omp taskwait depend(in : ran)
#pragma omp taskloop nogroup num_tasks(5) shared(ran)
    for (int i = 0; i < 10; i++)
      ran++;
  }
  printf("%d\n", ran);
}

static void nested_lock(void) {
  omp_nest_lock_t lock;
  omp_init_nest_lock(&lock);
  omp_set_nest_lock(&lock);
  omp_set_nest_lock(&lock);
  printf("%d\n", omp_test_nest_lock(&lock));
  for (int held = 3; held > 0; held--) {
    omp_unset_nest_lock(&lock);
#pragma omp parallel num_threads(1)
    printf("%d\n", omp_test_nest_lock(&lock));
  }
}

/* Run under a stack limit of 128 MiB. */
static void large_stack(void) {
#pragma omp parallel
  {
    volatile char frame[100 << 20];
    for (long i = sizeof frame - 1; i >= 0; i -= 4096)
      frame[i] = 1;
  }
  puts("fits");
}

static void scope(void) {
  int sum = 0;
#pragma omp parallel
#pragma omp scope reduction(task, + : sum)
#pragma omp single nowait
  for (int i = 1; i <= 3; i++) {
#pragma omp task in_reduction(+ : sum)
    {
      burn(20);
      sum += i;
    }
  }
  printf("%d\n", sum);
}

/* A target region is outside the team that meets it, so its own region is not a nested one. */
IN_SINGLE(target) {
  int sum = 0, cells[3] = {1, 2, 3};
#pragma omp target parallel for schedule(dynamic) reduction(+ : sum) firstprivate(cells)
  for (int i = 0; i < 3; i++) {
    burn(20);
    sum += cells[i];
  }
  printf("%d\n", sum);
}

IN_SINGLE(target_tasks) {
  int x = 1, y = 0, cells[2] = {2, 3};
#pragma omp target nowait depend(out : x) map(x) firstprivate(cells)
  {
    burn(20);
    x *= cells[1];
  }
  cells[1] = 0;
#pragma omp target update nowait to(x) depend(in : x) depend(out : y)
  spawn(20);
#pragma omp target depend(in : y) map(x)
  {
    burn(20);
    x++;
  }
  printf("%d\n", x);
}

/* More than libgomp queues, so it makes the creator wait for each task's predecessor. */
IN_SINGLE(throttled_chains) {
  int chains[2] = {0};
  for (int i = 0; i < 800; i++) {
#pragma omp task depend(inout : chains[i / 400]) shared(chains)
    {
      burn(0.2);
      chains[i / 400]++;
    }
  }
#pragma omp taskwait
  printf("%d\n", chains[0] + chains[1]);
}

/* Each event's handle is likely to be the last one's again. */
IN_SINGLE(many_events) {
  int count = 0;
  for (int i = 0; i < 20000; i++) {
    omp_event_handle_t event;
#pragma omp task detach(event) shared(count)
    {
#pragma omp atomic
      count++;
      omp_fulfill_event(event);
    }
  }
#pragma omp taskwait
  printf("%d\n", count);
}

#if __GNUC__ >= 13
IN_SINGLE(taskwait_nowait) {
  int x = 0, y = 0;
#pragma omp task depend(out : x) shared(x)
  burn(20), x = 1;
#pragma omp taskwait depend(in : x) depend(out : y) nowait
#pragma omp task depend(in : y) shared(x, y)
  burn(20), y = x;
  burn(20);
#pragma omp taskwait
  printf("%d\n", y);
}
#else
static void taskwait_nowait(void) {}
#endif

/* As gcc 4.8 compiles a parallel loop. */
void GOMP_parallel_loop_dynamic_start(void (*)(void *), void *, unsigned, long, long, long, long);
_Bool GOMP_loop_dynamic_next(long *, long *);
void GOMP_loop_end_nowait(void);
void GOMP_parallel_end(void);

static void old_body(void *sum) {
  for (long first, end; GOMP_loop_dynamic_next(&first, &end);) {
    burn(20);
    __atomic_add_fetch((long *)sum, first, __ATOMIC_RELAXED);
  }
  GOMP_loop_end_nowait();
}

static void old_loop(void) {
  long sum = 0;
  GOMP_parallel_loop_dynamic_start(old_body, &sum, 0, 0, 3, 1, 1);
  old_body(&sum);
  GOMP_parallel_end();
  printf("%ld\n", sum);
}

/* Each child runs a loop of its own, then the rest of its parent's. */
static void fork_in_loop(void) {
  int sum = 0;
  omp_set_schedule(omp_sched_static, 1);
#pragma omp parallel for schedule(runtime) reduction(+ : sum)
  for (int i = 0; i < 10; i++) {
    if ((i == 2 || i == 5) && fork() == 0) {
#pragma omp parallel for schedule(runtime) reduction(+ : sum)
      for (int j = 0; j < 3; j++)
        sum += 100;
    }
    wait(NULL);
    sum += i;
  }
  printf("%d\n", sum);
}

/* libgomp ends the threads that a smaller team does not need. */
static void changing_teams(void) {
  int count = 0;
  for (int i = 0; i < 2000; i++) {
#pragma omp parallel num_threads(2 + i % 2) reduction(+ : count)
    count++;
  }
  printf("%d\n", count);
}

MAIN(CASE(schedule), CASE(many_teams), CASE(taskloops), CASE(undeferred_array), CASE(allocator),
     CASE(dropped_tasks), CASE(dropped_successors), CASE(nested_lock), CASE(large_stack),
     CASE(scope), CASE(target), CASE(target_tasks), CASE(throttled_chains), CASE(many_events),
     CASE(taskwait_nowait), CASE(old_loop), CASE(fork_in_loop), CASE(changing_teams))
#endif
