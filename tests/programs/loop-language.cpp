// A loop that waits for the divider, in oneTBB's tasks.
#include <cstdio>
#include <tbb/parallel_for.h>
#include <vector>

static void relax(std::vector<float> &values) {
  for (float &value : values)
    value = 3 / value + 1 / (value + 1) + 2 / (value + 2);
}

int main() {
  std::vector<std::vector<float>> rows(64, std::vector<float>(1000, 2));
  tbb::parallel_for(size_t{0}, rows.size(), [&](size_t row) {
    for (int round = 0; round < 1500; round++)
      relax(rows[row]);
  });
  std::printf("%.9g\n", rows[5][7]);
}
