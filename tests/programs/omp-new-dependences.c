/* inoutset and omp_all_memory. For clang, by the calls that one which knows them would make. */
#include "omp-cases.h"

#include <stdint.h>

static int x, y, z;

#ifndef __clang__
#define PRAGMA(text) _Pragma(#text)
#define IN(variable) PRAGMA(omp task depend(in : variable)) burn(20)
#define INOUT(variable) PRAGMA(omp task depend(inout : variable)) burn(20)
#define INOUTSET(variable) PRAGMA(omp task depend(inoutset : variable)) burn(20)
#define ALL_MEMORY() PRAGMA(omp task depend(inout : omp_all_memory)) burn(20)
#else
#define IN(variable) spawn_with(0x1, &variable, 20)
#define INOUT(variable) spawn_with(0x3, &variable, 20)
#define INOUTSET(variable) spawn_with(0x8, &variable, 20)
#define ALL_MEMORY() spawn_with(0x80, NULL, 20)
#define TIED 1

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
#endif

IN_SINGLE(inoutset) {
  IN(x);
  INOUTSET(x);
  INOUTSET(x);
  IN(x);
}

IN_SINGLE(all_memory) {
  IN(x);
  INOUT(y);
  ALL_MEMORY();
  IN(z);
  IN(x);
}

MAIN(CASE(inoutset), CASE(all_memory))
