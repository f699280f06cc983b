/* One use of each construct, on a tagged line. */
#include "tbb-cases.h"

#include <algorithm>
#include <execution>
#include <vector>

#include <tbb/parallel_for.h>
#include <tbb/parallel_for_each.h>
#include <tbb/parallel_invoke.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/parallel_reduce.h>
#include <tbb/parallel_scan.h>
#include <tbb/parallel_sort.h>

using Range = tbb::blocked_range<int>;

#define APART __attribute__((noinline)) static

APART void last_call(tbb::task_group &group) {
  group.run([] { burn(2); }); // @tail_task
}

APART void last_loop() {
  tbb::parallel_for(0, 2, [](int) { burn(2); }); // @tail_loop
}

APART void groups() {
  tbb::task_group group;
  group.run([] { burn(2); }); // @run
  group.run(Burn{2});         // @functor
  group.run(Burn{2});         // @same_functor
  last_call(group);
  group.run_and_wait([] { burn(2); });                    // @run_and_wait
  tbb::parallel_invoke([] { burn(2); }, [] { burn(2); }); // @invoke
  burn(1);
}

APART void loops() {
  std::vector<int> items(2000);
  auto sum = [](const Range &, int) { return burn(2), 0; };
  auto prefix = [](const Range &, int, bool) { return burn(2), 0; };
  auto item = [](int) { burn(0.001); };
  tbb::parallel_for(0, 2, [](int) { burn(2); });                          // @for
  tbb::parallel_for_each(items, item);                                    // @for_each
  tbb::parallel_reduce(Range(0, 2), 0, sum, std::plus<>());               // @reduce
  tbb::parallel_deterministic_reduce(Range(0, 2), 0, sum, std::plus<>()); // @deterministic
  tbb::parallel_scan(Range(0, 2), 0, prefix, std::plus<>());              // @scan
  std::for_each(std::execution::par, items.begin(), items.end(), item);   // @standard
  tbb::parallel_sort(items);                                              // @sort
  tbb::parallel_sort(items);                                              // @second_sort
  last_loop();
  burn(1);
}

APART void stages() {
  int left = 3;
  auto first = [&](tbb::flow_control &control) { left-- ? burn(2) : control.stop(); }; // @stage
  tbb::filter<void, void> filter(tbb::filter_mode::serial_in_order, first);
  tbb::parallel_pipeline(2, filter); // @pipeline
  burn(1);
}

int main() {
  groups();
  loops();
  stages();
}
