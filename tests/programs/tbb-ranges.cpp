/* Loops that a partitioner divides by the number of threads. The tests hold what each can gain. */
#include "tbb-cases.h"

#include <algorithm>
#include <array>
#include <deque>
#include <execution>
#include <functional>
#include <vector>

#include <tbb/blocked_range2d.h>
#include <tbb/blocked_range3d.h>
#include <tbb/parallel_for.h>
#include <tbb/parallel_reduce.h>
#include <tbb/parallel_sort.h>

using Range = tbb::blocked_range<int>;

/* One burn for the whole of a call, whose time then follows its size closely. */
template <typename Range, typename Partitioner = tbb::auto_partitioner>
static void even(const Range &range, double ms, Partitioner &&partitioner = {}) {
  auto body = [ms](const Range &piece) { burn(ms * static_cast<double>(piece.size())); };
  tbb::parallel_for(range, body, partitioner);
}

template <typename Partitioner = tbb::auto_partitioner>
static void uneven(int count, const std::function<double(int)> &ms_of,
                   Partitioner &&partitioner = {}) {
  auto body = [&](const Range &piece) {
    double ms = 0;
    for (int i = piece.begin(); i < piece.end(); i++)
      ms += ms_of(i);
    if (ms > 0)
      burn(ms);
  };
  tbb::parallel_for(Range(0, count), body, partitioner);
}

static void flat() {
  even(tbb::blocked_range<size_t>(0, 100000), 0.003);
}

static void few() {
  std::atomic<int> sum{0};
  tbb::parallel_for(-24, 24, 2, [&](int i) {
    burn(10);
    sum += i;
  });
  CHECK(sum == -24);
}

static void eighty() {
  even(tbb::blocked_range<short>(-40, 40), 4);
}

static void coarse() {
  even(Range(0, 1600, 100), 0.15);
}

static void static_flat() {
  even(Range(0, 6400), 0.05, tbb::static_partitioner());
}

static void static_few() {
  even(Range(0, 24), 10, tbb::static_partitioner());
}

static void affinity() {
  tbb::affinity_partitioner partitioner;
  even(Range(0, 6400), 0.025, partitioner);
  even(Range(0, 6400), 0.025, partitioner);
}

static void triangle() {
  uneven(10000, [](int i) { return 6e-6 * i; });
}

static void static_triangle() {
  uneven(
      10000, [](int i) { return 6e-6 * i; }, tbb::static_partitioner());
}

static void heavy_stretch() {
  uneven(10000, [](int i) { return i / 1000 == 3 ? 0.2 : 0.01; });
}

static void two_huge() {
  uneven(10000, [](int i) { return i == 0 || i == 7000 ? 50 : 0.02; });
}

static void only_huge() {
  uneven(10000, [](int i) { return i % 1000 == 500 ? 20 : 0; });
}

static void plane() {
  using Plane = tbb::blocked_range2d<int, long>;
  tbb::parallel_for(Plane(0, 4, 1, 0, 80, 10), [](const Plane &piece) {
    burn(0.8 * static_cast<double>(piece.rows().size() * piece.cols().size()));
  });
}

static void cube() {
  using Cube = tbb::blocked_range3d<char, int, size_t>;
  tbb::parallel_for(Cube(0, 2, 0, 3, 0, 4), [](const Cube &piece) {
    burn(10 *
         static_cast<double>(piece.pages().size() * piece.rows().size() * piece.cols().size()));
  });
}

static void pointers() {
  std::array<double, 24> items{};
  even(tbb::blocked_range<const double *>(items.begin(), items.end()), 10);
}

template <typename Items> static void each(size_t count, double ms) {
  Items items(count);
  std::for_each(std::execution::par, items.begin(), items.end(), [ms](auto &) { burn(ms); });
}

static void few_objects() {
  each<std::vector<std::array<char, 4096>>>(24, 10);
}

static void many_objects() {
  each<std::vector<std::array<double, 5>>>(1001, 0.3);
}

static void scattered_items() {
  each<std::deque<int>>(64, 2);
}

static void transform_and_reduce() {
  std::vector<int> items(640, 1);
  std::transform(std::execution::par, items.begin(), items.end(), items.begin(), [](int item) {
    burn(0.25);
    return 2 * item;
  });
  auto triple = [](int item) {
    burn(0.25);
    return 3 * item;
  };
  CHECK(std::transform_reduce(std::execution::par, items.begin(), items.end(), 0, std::plus<>(),
                              triple) == 6 * 640);
}

static void sum(double join_ms) {
  auto leaf = [](const Range &piece, size_t count) {
    burn(0.05 * static_cast<double>(piece.size()));
    return count + piece.size();
  };
  auto join = [=](size_t left, size_t right) {
    burn(join_ms);
    return left + right;
  };
  CHECK(tbb::parallel_reduce(Range(0, 6400), size_t{0}, leaf, join) == 6400);
}

static void reduce() {
  sum(0);
}

static void costly_joins() {
  sum(5);
}

static void nested() {
  tbb::parallel_for(0, 8, [](int) { even(Range(0, 4), 8); });
}

static void many_nested() {
  tbb::parallel_for(0, 1024, [](int) { even(Range(0, 2), 0.1); });
}

static void polls() {
  tbb::parallel_for(0, 8, [](int) {
    for (int i = 0; i < 30 && !tbb::is_current_task_group_canceling(); i++)
      burn(1);
  });
}

static void cancels() {
  tbb::task_group_context context;
  auto body = [&](const Range &) {
    burn(100);
    context.cancel_group_execution();
  };
  tbb::parallel_for(Range(0, 100000), body, context);
}

static void throws() {
  auto body = [](const Range &) {
    burn(100);
    throw Failure();
  };
  CHECK(fails([&] { tbb::parallel_for(Range(0, 100000), body); }));
}

static void own_range() {
  struct Own : Range {
    using Range::Range;
  };
  even(Own(0, 6400), 0.02);
}

static void small_arena() {
  tbb::task_arena(1).execute([] { even(Range(0, 6400), 0.02); });
}

static void sort() {
  std::vector<unsigned> numbers(2000000);
  unsigned state = 1;
  for (unsigned &number : numbers)
    number = state = state * 1664525U + 1013904223U;
  tbb::parallel_sort(numbers);
  CHECK(std::is_sorted(numbers.begin(), numbers.end()));
}

MAIN(CASE(flat), CASE(few), CASE(eighty), CASE(coarse), CASE(static_flat), CASE(static_few),
     CASE(affinity), CASE(triangle), CASE(static_triangle), CASE(heavy_stretch), CASE(two_huge),
     CASE(only_huge), CASE(plane), CASE(cube), CASE(pointers), CASE(few_objects),
     CASE(many_objects), CASE(scattered_items), CASE(transform_and_reduce), CASE(reduce),
     CASE(costly_joins), CASE(nested), CASE(many_nested), CASE(polls), CASE(cancels), CASE(throws),
     CASE(own_range), CASE(small_arena), CASE(sort))
