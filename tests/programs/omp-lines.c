/* Constructs in the places where a return address gives the wrong line. */
#include "omp-cases.h"

#define APART __attribute__((noinline)) static

APART void task_as_last_call(void) {
#pragma omp task // @tail_task
  burn(1);
}

APART void tasks_without_variables(void) {
#pragma omp task // @first_task
  burn(2);
#pragma omp task // @second_task
  burn(3);
#pragma omp taskwait
}

APART void taskloops(void) {
#pragma omp taskloop grainsize(1) // @taskloop
  for (int i = 0; i < 2; i++)
    burn(1);
#pragma omp taskloop grainsize(1) nogroup // @tail_taskloop
  for (int i = 0; i < 2; i++)
    burn(2);
}

APART void region_as_last_call(void) {
#pragma omp parallel // @tail_region
  {
#pragma omp for schedule(dynamic) // @loop
    for (int i = 0; i < 2; i++)
      burn(1);
#pragma omp sections // @sections
    {
#pragma omp section
      burn(1);
#pragma omp section
      burn(2);
    }
#pragma omp single // @single
    {
      task_as_last_call();
      tasks_without_variables();
      taskloops();
    }
  }
}

int main(void) {
  region_as_last_call();
#pragma omp parallel for schedule(dynamic) // @combined
  for (int i = 0; i < 2; i++)
    burn(1);
  return 0;
}
