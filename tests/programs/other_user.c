/* Programs whose child gives up root. */
#include "burn.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

static void tasks(int count, double ms) {
#pragma omp parallel
#pragma omp single
  for (int i = 0; i < count; i++) {
#pragma omp task
    burn(ms);
  }
}

static void brief(void) {
  tasks(2, 1);
}

static void give_up_root(void) {
  if (setgid(NOBODY) != 0 || setuid(NOBODY) != 0)
    abort();
}

static void at_once(void) {
  give_up_root();
  brief();
}

static void midway(void) {
  brief();
  give_up_root();
  tasks(5000, 0);
}

static void then_execs(void) {
  give_up_root();
  execl("/bin/true", "true", NULL);
}

#define WITH_CHILD(run)                                                                            \
  static void child_##run(void) {                                                                  \
    tasks(4, 30);                                                                                  \
    if (fork() == 0) {                                                                             \
      run();                                                                                       \
      exit(0);                                                                                     \
    }                                                                                              \
    wait(NULL);                                                                                    \
  }

WITH_CHILD(at_once)
WITH_CHILD(midway)
WITH_CHILD(then_execs)
WITH_CHILD(give_up_root)

MAIN(CASE(brief), CASE(at_once), CASE(child_at_once), CASE(child_midway), CASE(child_then_execs),
     CASE(child_give_up_root))
