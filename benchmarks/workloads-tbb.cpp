// The finest tasks that oneTBB can express, for overhead.py: tiny-tbb-tasks [REPETITIONS].
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <cstdio>
#include <cstdlib>

// NOLINTBEGIN(misc-no-recursion)
static long fib(int n) {
  if (n < 2)
    return n;
  long a = 0;
  tbb::task_group group;
  group.run([&] { a = fib(n - 1); });
  long b = fib(n - 2);
  group.wait();
  return a + b;
}

// NOLINTEND(misc-no-recursion)

static int number(const char *text) {
  return text ? static_cast<int>(std::strtol(text, nullptr, 10)) : 1;
}

int main(int argc, char **argv) {
  int threads = number(std::getenv("OMP_NUM_THREADS"));
  tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
  tbb::task_arena arena(threads);
  for (int left = number(argc > 2 ? argv[2] : nullptr); left > 0; left--)
    std::printf("%ld\n", arena.execute([] { return fib(31); }));
}
