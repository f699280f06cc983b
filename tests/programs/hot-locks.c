/* hot-locks KIND PATTERN: takes locks so often that most holds are only counted. It computes as
 * much under them as outside, and in the pattern "once", one hold is as long as all that together.
 */
#include <omp.h>
#include <pthread.h>
#include <string.h>

#define HOLDS 200000
#define STEPS 300

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static omp_lock_t locks[HOLDS];
static omp_nest_lock_t nest;
static char kind;

__attribute__((noinline)) static void compute(long steps) {
  static __thread unsigned long state;
  unsigned long value = state;
  for (long i = 0; i < steps; i++) {
    value = value * value + 1;
    __asm__ volatile("" : "+r"(value));
  }
  state = value;
}

static void hold(int index, long steps) {
  if (kind == 'm') {
    pthread_mutex_lock(&mutex);
    compute(steps);
    pthread_mutex_unlock(&mutex);
  } else if (kind == 'l') {
    omp_set_lock(&locks[index]);
    compute(steps);
    omp_unset_lock(&locks[index]);
  } else if (kind == 'n') {
    omp_set_nest_lock(&nest);
    omp_set_nest_lock(&nest);
    omp_unset_nest_lock(&nest);
    compute(steps);
    omp_unset_nest_lock(&nest);
  } else {
#pragma omp critical
    compute(steps);
  }
}

int main(int argc, char **argv) {
  kind = argv[1][0];
  int spread = strcmp(argv[2], "many") == 0 ? HOLDS : strcmp(argv[2], "four") == 0 ? 4 : 1;
  long rare_steps = strcmp(argv[2], "once") == 0 ? 2L * HOLDS * STEPS : STEPS;
  omp_init_nest_lock(&nest);
  for (int i = 0; i < spread; i++)
    omp_init_lock(&locks[i]);
#pragma omp parallel for
  for (int i = 0; i < HOLDS; i++) {
    hold(i % spread, i == HOLDS / 2 ? rare_steps : STEPS);
    compute(STEPS);
  }
}
