/* Tasks get their own copies of objects, whether or not they are deferred. */
#include "burn.h"

#include <atomic>
#include <vector>

static std::atomic<int> copies, alive;

class Dear {
  std::vector<int> cells{1, 2, 3};

public:
  Dear() {
    alive++;
  }
  Dear(const Dear &other) : cells(other.cells) {
    burn(10);
    copies++;
    alive++;
  }
  ~Dear() {
    alive--;
  }
  int &operator[](int index) {
    return cells[index];
  }
};

int main() {
  std::atomic<int> sum{0};
#pragma omp parallel
#pragma omp single
  {
    Dear dear;
    for (int i = 0; i < 3; i++) {
#pragma omp task firstprivate(dear) if (i != 0)
      {
        burn(20);
        sum += dear[0] += i;
      }
    }
#pragma omp taskwait
#pragma omp taskloop firstprivate(dear) num_tasks(2)
    for (int i = 0; i < 2; i++) {
      burn(20);
      sum += dear[i]++;
    }
  }
  printf("%d %d %d\n", sum.load(), copies.load(), alive.load());
}
