/* Three ways for OpenMP threads to slow each other, each with its fix:
 *   contention sharing|lock|allocator [fixed] */
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BLOCKS 256
#define MOST_THREADS 1024

static unsigned mix(unsigned value, int rounds) {
  for (int i = 0; i < rounds; i++)
    value = value * 1664525U + (value >> 13) + 1013904223U;
  return value;
}

/* Each thread has a counter of its own, but without padding they lie in one cache line. */
static unsigned sharing(int fixed) {
  static unsigned counters[MOST_THREADS * 64] __attribute__((aligned(256)));
#pragma omp parallel for schedule(dynamic) // @sharing
  for (int block = 0; block < BLOCKS; block++) {
    unsigned *own = &counters[(size_t)(omp_get_thread_num() % MOST_THREADS) * (fixed ? 64 : 1)];
    for (unsigned i = 0; i < 200000; i++)
      __atomic_fetch_add(own, i & 1, __ATOMIC_RELAXED); // @counter
  }
  return counters[0] > 0;
}

/* The whole computation stands under the lock, where only the sum needs to. */
static unsigned lock(int fixed) {
  unsigned sum = 0;
#pragma omp parallel for schedule(dynamic)
  for (int block = 0; block < BLOCKS; block++) {
    unsigned part = fixed ? mix(block, 400000) : 0;
#pragma omp critical // @lock
    sum += fixed ? part : mix(block, 400000);
  }
  return sum;
}

/* A buffer stays in the arena of the thread that made it, so each realloc() takes that one's lock.
 */
static unsigned allocator(int fixed) {
  unsigned *buffers[BLOCKS];
  for (int block = 0; block < BLOCKS; block++)
    buffers[block] = malloc(fixed ? 8192 : 2048);
  unsigned sum = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : sum) // @allocating_loop
  for (int block = 0; block < BLOCKS; block++) {
    for (unsigned i = 0; i < 12000; i++) {
      if (!fixed)
        buffers[block] = realloc(buffers[block], 2048 << i % 3); // @allocator
      sum += buffers[block][i % 512] = mix(i, 20);
    }
    free(buffers[block]);
  }
  return sum;
}

int main(int argc, char **argv) {
  const char *name = argc > 1 ? argv[1] : "";
  unsigned (*run)(int) = strcmp(name, "sharing") == 0     ? sharing
                         : strcmp(name, "lock") == 0      ? lock
                         : strcmp(name, "allocator") == 0 ? allocator
                                                          : NULL;
  if (!run) {
    fputs("usage: contention sharing|lock|allocator [fixed]\n", stderr);
    return 2;
  }
  printf("%u\n", run(argc > 2));
  return 0;
}
