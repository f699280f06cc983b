/* A merge sort that looks parallel: both halves are tasks. But each merge is serial. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  COUNT = 4000000,
  CUTOFF = 8192
};

static int compare(const void *a, const void *b) {
  uint32_t first = *(const uint32_t *)a;
  uint32_t second = *(const uint32_t *)b;
  return (first > second) - (first < second);
}

static void merge(uint32_t *keys, uint32_t *spare, size_t half, size_t count) {
  size_t left = 0;
  size_t right = half;
  for (size_t i = 0; i < count; i++)
    spare[i] =
        right == count || (left < half && keys[left] <= keys[right]) ? keys[left++] : keys[right++];
  memcpy(keys, spare, count * sizeof *keys);
}

static void sort(uint32_t *keys, uint32_t *spare, size_t count) { // NOLINT(misc-no-recursion)
  if (count <= CUTOFF) {
    qsort(keys, count, sizeof *keys, compare);
    return;
  }
  size_t half = count / 2;
#pragma omp task
  sort(keys, spare, half);
#pragma omp task
  sort(keys + half, spare + half, count - half);
#pragma omp taskwait
  merge(keys, spare, half, count);
}

int main(void) {
  static uint32_t keys[COUNT];
  static uint32_t spare[COUNT];
  uint64_t state = 1;
  for (size_t i = 0; i < COUNT; i++) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    keys[i] = (uint32_t)(state >> 32);
  }
#pragma omp parallel
#pragma omp single
  sort(keys, spare, COUNT);

  for (size_t i = 1; i < COUNT; i++)
    if (keys[i - 1] > keys[i])
      return EXIT_FAILURE;
  printf("sorted %d keys\n", COUNT);
  return EXIT_SUCCESS;
}
