/* The depend clauses that both compilers know. */
#include "omp-cases.h"

static int x, y;

static void reads(const int *variable, double ms) {
#pragma omp task depend(in : variable[0])
  burn(ms);
}

static void writes(int *variable, double ms) {
#pragma omp task depend(out : variable[0])
  burn(ms);
}

IN_SINGLE(diamond) {
  writes(&x, 20);
  reads(&x, 20);
  reads(&x, 20);
#pragma omp task depend(inout : x)
  burn(20);
  writes(&y, 20);
}

IN_SINGLE(same_address_twice) {
  reads(&x, 20);
#pragma omp task depend(in : x) depend(out : x)
  burn(20);
  reads(&x, 20);
}

IN_SINGLE(only_siblings) {
  for (int i = 0; i < 2; i++) {
#pragma omp task
    {
      writes(&x, 20);
      writes(&x, 20);
    }
  }
}

IN_SINGLE(mutexinoutset) {
  writes(&x, 20);
  for (int i = 0; i < 3; i++) {
#pragma omp task depend(mutexinoutset : x) // @mutexinoutset
    {
      burn(20);
      x++;
    }
  }
#pragma omp task depend(in : x)
  {
    CHECK(x == 3);
    burn(20);
  }
}

IN_SINGLE(depobj) {
  omp_depend_t object;
#pragma omp depobj(object) depend(inout : x)
#pragma omp task depend(depobj : object)
  burn(20);
#pragma omp depobj(object) update(in)
  for (int i = 0; i < 2; i++) {
#pragma omp task depend(depobj : object)
    burn(20);
  }
#pragma omp taskwait
#pragma omp depobj(object) destroy
}

IN_SINGLE(taskwait_depend) {
  writes(&x, 20);
  writes(&y, 50);
#pragma omp taskwait depend(in : x)
  burn(40);
}

IN_SINGLE(if_false) {
  writes(&x, 20);
  writes(&y, 50);
#pragma omp task if (0) depend(in : x) // @if_false
  burn(20);
  burn(20);
}

IN_SINGLE(if_false_mutexinoutset) {
  writes(&x, 20);
  writes(&y, 30);
#pragma omp task if (0) depend(mutexinoutset : x)
  burn(20);
  reads(&x, 20);
}

/* A thread that waits for a dependence runs a task that waits for another. */
IN_SINGLE(nested_waits) {
  for (int i = 0; i < 3; i++) {
#pragma omp task depend(in : x)
    {
      writes(&y, 20);
#pragma omp taskwait depend(in : y)
    }
  }
#pragma omp taskwait depend(inout : x)
  burn(20);
}

MAIN(CASE(diamond), CASE(same_address_twice), CASE(only_siblings), CASE(mutexinoutset),
     CASE(depobj), CASE(taskwait_depend), CASE(if_false), CASE(if_false_mutexinoutset),
     CASE(nested_waits))
