/* OpenMP in templates and lambdas, and the standard library's threads and locks. */
#include "omp-cases.h"

#include <mutex>
#include <stdexcept>
#include <thread>
#include <vector>

namespace shapes {
template <typename Item> __attribute__((noinline)) void visit(const std::vector<Item> &items) {
#pragma omp parallel for schedule(dynamic) // @iterators
  for (auto each = items.begin(); each < items.end(); ++each)
    burn(*each);
}
} // namespace shapes

static void iterators() {
  shapes::visit(std::vector<int>{20, 20, 20});
}

IN_SINGLE(lambdas) {
  std::vector<int> times{20, 20};
  auto start = [&times](size_t index) {
#pragma omp task firstprivate(times, index) // @lambda
    try {
      burn(times[index]);
      throw std::runtime_error("caught in the task");
    } catch (const std::runtime_error &) {
      burn(20);
    }
  };
  start(0);
  start(1);
#pragma omp taskwait
}

IN_SINGLE(falling_taskloop) {
  std::vector<int> times{20, 20, 20};
#pragma omp taskloop grainsize(1) firstprivate(times) // @falling
  for (int i = 2; i >= 0; i--)
    burn(times.at(i));
}

static void standard_threads() {
  std::mutex mutex;
  auto work = [&mutex] {
    std::lock_guard<std::mutex> guard(mutex); // @guard
    burn(30);
  };
  std::thread first(work);  // @first
  std::thread second(work); // @second
  first.join();
  second.join();
#pragma omp parallel
#pragma omp single
  burn(20);
}

MAIN(CASE(iterators), CASE(lambdas), CASE(falling_taskloop), CASE(standard_threads))
