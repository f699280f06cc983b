/* Loops, reductions, scans, sorts and pipelines. */
#include "tbb-cases.h"

#include <algorithm>
#include <execution>
#include <list>
#include <string>
#include <vector>

#include <tbb/parallel_for.h>
#include <tbb/parallel_for_each.h>
#include <tbb/parallel_pipeline.h>
#include <tbb/parallel_reduce.h>
#include <tbb/parallel_scan.h>
#include <tbb/parallel_sort.h>

using Range = tbb::blocked_range<int>;
using tbb::filter_mode;

template <typename Partitioner> static void loop(int count, double ms, Partitioner &&partitioner) {
  std::atomic<int> sum{0};
  auto body = [&](int i) {
    burn(ms);
    sum += i;
  };
  tbb::parallel_for(0, count, body, partitioner);
  CHECK(sum == count * (count - 1) / 2);
}

static void for_simple() {
  loop(6, 20, tbb::simple_partitioner());
  burn(20);
}

static void for_auto() {
  loop(64, 2, tbb::auto_partitioner());
}

static void for_static() {
  loop(64, 2, tbb::static_partitioner());
}

static void for_affinity() {
  tbb::affinity_partitioner partitioner;
  loop(64, 1, partitioner);
  loop(64, 1, partitioner);
}

static void for_nested() {
  tbb::task_group_context context;
  auto outer = [&](int i) {
    auto inner = [i](int) { burn(i ? 40 : 20); };
    tbb::parallel_for(0, 2, inner, tbb::simple_partitioner(), context);
    burn(i ? 20 : 40);
  };
  tbb::parallel_for(0, 2, outer, tbb::simple_partitioner(), context);
}

static void for_adds_to_group() {
  tbb::task_group_context context;
  tbb::task_group group(context);
  auto body = [&](int) { group.run(Burn{40}); };
  tbb::parallel_for(0, 2, body, tbb::simple_partitioner(), context);
  burn(40);
  group.wait();
  burn(20);
}

static void for_throws() {
  auto body = [](int i) {
    if (i == 37) {
      burn(20);
      throw Failure();
    }
  };
  CHECK(fails([&] { tbb::parallel_for(0, 100, body, tbb::simple_partitioner()); }));
  burn(20);
}

static void print_concurrency() {
  printf("%d\n", tbb::this_task_arena::max_concurrency());
}

static void concurrency() {
  tbb::task_group group;
  tbb::task_handle handle = group.defer(print_concurrency);
  print_concurrency();
  group.run_and_wait(std::move(handle));
  tbb::parallel_for(0, 4, [](int) { print_concurrency(); });
  print_concurrency();
}

static void concurrency_in_copy() {
  struct Body {
    Body() = default;
    Body(const Body &) {
      print_concurrency();
    }
    void operator()(const Range &) const {}
  };
  tbb::parallel_for(Range(0, 1), Body());
}

template <typename Items> static void feed() {
  Items items{2, 0};
  std::atomic<int> calls{0};
  tbb::parallel_for_each(items, [&](int depth, tbb::feeder<int> &feeder) {
    burn(20);
    calls++;
    for (int i = 0; i < depth; i++)
      feeder.add(depth - 1);
  });
  CHECK(calls == 6);
  burn(20);
}

static void each_fed() {
  feed<std::vector<int>>();
}

static void each_fed_list() {
  feed<std::list<int>>();
}

static void each_list() {
  std::list<int> items{20, 20, 20, 20, 20, 40, 20};
  tbb::parallel_for_each(items, [](int ms) { burn(ms); });
  burn(20);
}

/* One leaf is long, so the longest path needs every join above it. */
static int reduce_leaf(const Range &range, int sum) {
  burn(range.begin() == 1 ? 40 : 20);
  return sum + range.begin();
}

static int costly_sum(int left, int right) {
  burn(20);
  return left + right;
}

static void reduce() {
  CHECK(tbb::parallel_reduce(Range(0, 4), 0, reduce_leaf, costly_sum, tbb::simple_partitioner()) ==
        6);
}

static void deterministic() {
  CHECK(tbb::parallel_deterministic_reduce(Range(0, 4), 0, reduce_leaf, costly_sum) == 6);
}

/* The join does not commute, and there are enough leaves for threads to race. */
static void reduce_in_order() {
  auto leaf = [](const Range &range, std::string text) {
    for (int i = range.begin(); i < range.end(); i++)
      text += static_cast<char>('a' + i % 26);
    return text;
  };
  Range range(0, 3000);
  std::string expected = leaf(range, "");
  std::plus<> join;
  CHECK(tbb::parallel_reduce(range, std::string(), leaf, join) == expected);
  CHECK(tbb::parallel_deterministic_reduce(range, std::string(), leaf, join) == expected);
}

static int throwing_leaf(const Range &range, int sum) {
  if (range.begin() == 5)
    throw Failure();
  return sum;
}

static void reduce_throws() {
  int (*sum)(int, int) = [](int left, int right) { return left + right; };
  CHECK(fails([=] {
    tbb::parallel_reduce(Range(0, 16), 0, throwing_leaf, sum, tbb::simple_partitioner());
  }));
  CHECK(fails([=] { tbb::parallel_deterministic_reduce(Range(0, 16), 0, throwing_leaf, sum); }));
}

static void float_sum() {
  auto leaf = [](const Range &range, float sum) {
    for (int i = range.begin(); i < range.end(); i++)
      sum += 1.0F / static_cast<float>(i);
    return sum;
  };
  printf("%a\n", tbb::parallel_deterministic_reduce(Range(1, 1000000), 0.0F, leaf, std::plus<>(),
                                                    tbb::static_partitioner()));
}

static void scan() {
  std::vector<int> sums(8);
  auto leaf = [&](const Range &range, int sum, bool is_final) {
    for (int i = range.begin(); i < range.end(); i++) {
      burn(20);
      sum += i;
      if (is_final)
        sums[i] = sum;
    }
    return sum;
  };
  std::plus<> join;
  CHECK(tbb::parallel_scan(Range(0, 8), 0, leaf, join, tbb::simple_partitioner()) == 28);
  CHECK(sums == std::vector<int>({0, 1, 3, 6, 10, 15, 21, 28}));
}

static std::vector<unsigned> shuffled() {
  std::vector<unsigned> numbers(1000000);
  for (unsigned i = 0; i < numbers.size(); i++)
    numbers[i] = i * 2654435761U;
  return numbers;
}

static void sort() {
  std::vector<unsigned> numbers = shuffled();
  tbb::parallel_sort(numbers);
  CHECK(std::is_sorted(numbers.begin(), numbers.end()));
}

static void standard_for_each() {
  std::vector<int> items(64);
  std::for_each(std::execution::par, items.begin(), items.end(), [](int &item) {
    burn(2);
    item++;
  });
  CHECK(std::reduce(std::execution::par, items.begin(), items.end()) == 64);
}

static void standard_sort() {
  std::vector<unsigned> numbers = shuffled();
  std::sort(std::execution::par, numbers.begin(), numbers.end());
  CHECK(std::is_sorted(numbers.begin(), numbers.end()));
}

/* Counts from 0, which travels as a null pointer. */
static tbb::filter<void, int> source(filter_mode mode, int count, double ms) {
  auto next = std::make_shared<std::atomic<int>>(0);
  return {mode, [=](tbb::flow_control &control) {
            int item = (*next)++;
            if (item < count)
              burn(ms);
            else
              control.stop();
            return item;
          }};
}

static void three_stages(size_t tokens, filter_mode first, int count, double first_ms) {
  int seen = 0;
  tbb::filter<int, int> middle(filter_mode::parallel, [](int item) {
    burn(20);
    return item;
  });
  tbb::filter<int, void> last(filter_mode::serial_in_order, [&](int item) {
    CHECK(item == seen || first == filter_mode::parallel);
    seen++;
  });
  tbb::parallel_pipeline(tokens, source(first, count, first_ms) & middle & last);
  CHECK(seen == count);
  burn(20);
}

static void pipeline() {
  three_stages(8, filter_mode::serial_in_order, 4, 20);
}

static void pipeline_parallel_input() {
  three_stages(8, filter_mode::parallel, 4, 20);
}

static void pipeline_few_tokens() {
  three_stages(2, filter_mode::serial_in_order, 6, 0);
}

static void pipeline_empty() {
  three_stages(2, filter_mode::serial_in_order, 0, 0);
}

static void one_stage(filter_mode mode) {
  std::atomic<int> calls{0};
  tbb::parallel_pipeline(8, tbb::filter<void, void>(mode, [&](tbb::flow_control &control) {
                           if (calls++ < 3)
                             burn(20);
                           else
                             control.stop();
                         }));
  burn(20);
}

static void pipeline_one_serial() {
  one_stage(filter_mode::serial_in_order);
}

static void pipeline_one_parallel() {
  one_stage(filter_mode::parallel);
}

static void pipeline_null_items() {
  int seen = 0;
  tbb::filter<int, int *> middle(filter_mode::parallel, [](int) { return nullptr; });
  tbb::filter<int *, void> last(filter_mode::serial_out_of_order, [&](const int *item) {
    burn(20);
    seen += !item;
  });
  tbb::parallel_pipeline(4, source(filter_mode::serial_in_order, 3, 0) & middle & last);
  CHECK(seen == 3);
}

/* Items that are under way when a stage throws must still be destroyed, and only once. */
static void pipeline_throws() {
  using Item = std::shared_ptr<int>;
  Item shared = std::make_shared<int>();
  int seen = 0;
  tbb::filter<int, Item> middle(filter_mode::parallel, [&](int) { return shared; });
  tbb::filter<Item, void> last(filter_mode::serial_in_order, [&](const Item &item) {
    CHECK(item == shared);
    burn(20);
    if (++seen == 2)
      throw Failure();
  });
  auto all = source(filter_mode::serial_in_order, 100, 0) & middle & last;
  CHECK(fails([&] { tbb::parallel_pipeline(4, all); }));
  CHECK(seen == 2 && shared.use_count() <= 5);
  burn(20);
}

static void pipeline_nested() {
  tbb::filter<int, void> last(filter_mode::parallel, [](int) {
    one_stage(filter_mode::serial_in_order);
    loop(2, 20, tbb::simple_partitioner());
  });
  tbb::parallel_pipeline(4, source(filter_mode::serial_in_order, 2, 0) & last);
}

MAIN(CASE(for_simple), CASE(for_auto), CASE(for_static), CASE(for_affinity), CASE(for_nested),
     CASE(for_adds_to_group), CASE(for_throws), CASE(concurrency), CASE(concurrency_in_copy),
     CASE(each_fed), CASE(each_fed_list), CASE(each_list), CASE(reduce), CASE(deterministic),
     CASE(reduce_in_order), CASE(reduce_throws), CASE(float_sum), CASE(scan), CASE(sort),
     CASE(standard_for_each), CASE(standard_sort), CASE(pipeline), CASE(pipeline_parallel_input),
     CASE(pipeline_few_tokens), CASE(pipeline_empty), CASE(pipeline_one_serial),
     CASE(pipeline_one_parallel), CASE(pipeline_null_items), CASE(pipeline_throws),
     CASE(pipeline_nested))
