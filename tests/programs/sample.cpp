// The program behind tests/profiles: a little of everything that a profile can hold.
#include "burn.h"

#include <mutex>
#include <oneapi/tbb.h>
#include <thread>
#include <unistd.h>

static void with_openmp() {
  char cell = 0;
  std::mutex mutex;
#pragma omp parallel
  {
#pragma omp single
    {
#pragma omp task depend(out : cell)
      burn(4);
#pragma omp task depend(in : cell) untied
      burn(3);
#pragma omp taskloop grainsize(1)
      for (int i = 0; i < 4; i++)
        burn(1);
    }
#pragma omp for schedule(static) nowait
    for (int i = 0; i < 8; i++) {
      std::lock_guard<std::mutex> hold(mutex);
      burn(1);
    }
#pragma omp for schedule(dynamic) ordered
    for (int i = 0; i < 4; i++) {
      burn(1);
#pragma omp ordered
      burn(1);
    }
  }
}

static void with_tbb() {
  tbb::task_group group;
  group.run([] { burn(2); });
  tbb::parallel_for(0, 8, [](int) { burn(1); });
  group.wait();
  int next = 0;
  auto source = [&](tbb::flow_control &flow) {
    if (next == 4)
      flow.stop();
    return next++;
  };
  tbb::parallel_pipeline(
      4, tbb::make_filter<void, int>(tbb::filter_mode::serial_in_order, source) &
             tbb::make_filter<int, void>(tbb::filter_mode::parallel, [](int) { burn(1); }));
}

int main() {
  usleep(10000);
  std::thread(with_openmp).join();
  with_tbb();
}
