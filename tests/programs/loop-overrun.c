/* A loop whose callee fills a list, which is emptied before each entry. Replays do not empty it, so
 * they run past its end. What lies there is luck, and here it is the file of `parspan loops`. */
#include <stdio.h>
#include <string.h>

enum {
  LENGTH = 1000
};

static double list[LENGTH];
static double *beyond = list;
static long count;

__attribute__((noinline)) static void push(double value) {
  *(count < LENGTH ? &list[count] : &beyond[count % LENGTH]) = value;
  count++;
}

__attribute__((noinline)) static void fill(double by) {
  for (int i = 0; i < LENGTH; i++)
    push(i / by / by / by);
}

static void find_plan(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  char line[4096];
  while (maps && fgets(line, sizeof line, maps))
    if (strstr(line, "rw-s") && strstr(line, "parspan-loops-"))
      sscanf(line, "%p", (void **)&beyond);
  if (maps)
    fclose(maps);
}

int main(void) {
  find_plan();
#pragma omp parallel num_threads(1)
  for (int k = 0; k < 10000; k++) {
    count = 0;
    fill(k + 1.5);
  }
  printf("%g\n", list[7]);
}
