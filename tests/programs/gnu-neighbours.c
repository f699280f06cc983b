/* Programs in which something other than one libgomp has OpenMP's routines, or calls them. */
#include <stdio.h>
#include <stdlib.h>

#if defined(STUBS) /* as a library's serial build has them */
void omp_set_num_threads(int count) {
  printf("%d threads\n", count);
}

void omp_set_lock(int *lock) {
  *lock += 1;
}

int omp_test_lock(int *lock) {
  return *lock += 10;
}

void omp_unset_lock(int *lock) {
  *lock += 100;
}
#elif defined(CALLS_STUBS)
void omp_set_num_threads(int count);
void omp_set_lock(int *lock);
int omp_test_lock(int *lock);
void omp_unset_lock(int *lock);

int plugin_run(void) {
  int lock = 0;
  omp_set_num_threads(3);
  omp_set_lock(&lock);
  int tested = omp_test_lock(&lock);
  omp_unset_lock(&lock);
  return lock + tested;
}
#elif defined(CALLS_ROUTINES)
#include <omp.h>

int plugin_run(void) {
  int count = 0;
  omp_lock_t lock;
  omp_init_lock(&lock);
  omp_set_num_threads(3);
#pragma omp parallel
  {
    omp_set_lock(&lock);
    count++;
    omp_unset_lock(&lock);
  }
  omp_destroy_lock(&lock);
  return count;
}
#elif defined(HAS_TARGET)
int plugin_run(void) {
  int answer = 0;
#pragma omp target enter data map(to : answer)
#pragma omp target map(tofrom : answer)
  answer = 42;
#pragma omp target update from(answer)
  return answer;
}
#elif defined(HAS_ALLOCATOR)
void *libc_malloc(size_t size) __asm__("__libc_malloc");
void libc_free(void *block) __asm__("__libc_free");

static long blocks;

void *malloc(size_t size) {
#pragma omp critical
  blocks++;
  return libc_malloc(size);
}

void free(void *block) {
#pragma omp critical
  blocks--;
  libc_free(block);
}

int plugin_run(void) {
  return 1;
}
#endif

#ifdef WITH_MAIN
int plugin_run(void);

int main(void) {
  int count = 0;
#pragma omp parallel reduction(+ : count)
  count++;
  printf("%d %d\n", count, plugin_run());
  return 0;
}
#endif
