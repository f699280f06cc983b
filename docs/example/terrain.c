/* The tutorial's program. It makes a landscape, lights it in parallel, and finds the exposure. */
#include <math.h>
#include <stdio.h>

enum {
  SIZE = 1024,
  BAND = 16,
  OCTAVES = 10,
  REACH = 150,
  PASSES = 8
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
    float beam = 1;
    for (int step = 1; step <= REACH; step++)
      beam = sqrtf(beam) / (1 + fabsf(height[y][(x + step) % SIZE]));
    light[y][x] = beam;
  }
}

/* Each pixel's exposure follows from the one before it. */
__attribute__((noinline)) static double expose(void) {
  double exposure = 1;
  for (int pass = 0; pass < PASSES; pass++)
    for (int y = 0; y < SIZE; y++)
      for (int x = 0; x < SIZE; x++)
        exposure = sqrt(exposure + light[y][x]);
  return exposure;
}

int main(void) {
  for (int first = 0; first < SIZE; first += BAND)
    make_band(first);

#pragma omp parallel for schedule(dynamic)
  for (int y = 0; y < SIZE; y++)
    light_row(y);

  printf("exposure %.4f\n", expose());
  return 0;
}
