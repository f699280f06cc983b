/* inoutset and omp_all_memory, by the calls that a compiler which knows them would make. */
#include "omp-cases.h"

#include <stdint.h>

enum {
  IN = 0x1,
  INOUT = 0x3,
  INOUTSET = 0x8,
  ALL_MEMORY = 0x80,
  TIED = 1
};

typedef struct {
  int32_t reserved[4];
  const char *source;
} Location;

typedef struct {
  const void *address;
  size_t length;
  uint8_t flags;
} Dependence;

typedef struct {
  void *runtime_part[5];
  double ms;
} Task;

int thread_number(const Location *) __asm__("__kmpc_global_thread_num");
Task *allocate(const Location *, int thread, int flags, size_t size, size_t shared_size,
               int (*body)(int, Task *)) __asm__("__kmpc_omp_task_alloc");
int submit(const Location *, int thread, Task *, int count, Dependence *, int more_count,
           Dependence *more) __asm__("__kmpc_omp_task_with_deps");

static const Location here = {{0, 2}, ";unknown;unknown;0;0;;"};
static int x, y;

static int run(int thread, Task *task) {
  burn(task->ms);
  return 0;
}

static void spawn_with(uint8_t flags, const void *address, double ms) {
  int thread = thread_number(&here);
  Task *task = allocate(&here, thread, TIED, sizeof *task, 0, run);
  task->ms = ms;
  submit(&here, thread, task, 1, &(Dependence){address, sizeof x, flags}, 0, NULL);
}

IN_SINGLE(inoutset) {
  spawn_with(IN, &x, 20);
  spawn_with(INOUTSET, &x, 20);
  spawn_with(INOUTSET, &x, 20);
  spawn_with(IN, &x, 20);
}

IN_SINGLE(all_memory) {
  spawn_with(IN, &x, 20);
  spawn_with(INOUT, &y, 20);
  spawn_with(ALL_MEMORY, NULL, 20);
  spawn_with(IN, &here, 20);
  spawn_with(IN, &x, 20);
}

MAIN(CASE(inoutset), CASE(all_memory))
