/* The tutorial's program. It makes a landscape, lights it in parallel, and sums the light. */
#include <math.h>
#include <stdio.h>

enum {
  SIZE = 1024,
  BAND = 16,
  OCTAVES = 10,
  REACH = 800
};

static float height[SIZE][SIZE];
static float light[SIZE][SIZE];

static float noise(int x, int y) {
  float sum = 0;
  for (int octave = 1; octave <= OCTAVES; octave++)
    sum += sinf((float)(x * octave) / 97) * cosf((float)(y * octave) / 89) / (float)octave;
  return sum;
}

__attribute__((noinline)) static void make_band(int first) {
  for (int y = first; y < first + BAND; y++)
    for (int x = 0; x < SIZE; x++)
      height[y][x] = noise(x, y);
}

__attribute__((noinline)) static void light_row(int y) {
  for (int x = 0; x < SIZE; x++) {
    float steepest = 0;
    for (int step = 1; step <= REACH; step++) {
      float slope = (height[y][(x + step) % SIZE] - height[y][x]) / (float)step;
      steepest = slope > steepest ? slope : steepest;
    }
    light[y][x] = 1 / (1 + steepest);
  }
}

int main(void) {
  for (int first = 0; first < SIZE; first += BAND)
    make_band(first);

#pragma omp parallel for schedule(dynamic)
  for (int y = 0; y < SIZE; y++)
    light_row(y);

  double sum = 0;
  for (int y = 0; y < SIZE; y++)
    sum += light[y][y];
  printf("mean light %.4f\n", sum / SIZE);
  return 0;
}
