/* The performance properties in oneTBB's terms, for two threads. */
#include "properties.h"
#include "tbb-cases.h"

#include <mutex>

#include <tbb/parallel_for.h>
#include <tbb/parallel_pipeline.h>

static void balanced(double ms) {
  tbb::parallel_for(
      0, 100, [=](int) { burn(ms / 50); }, tbb::simple_partitioner());
}

static void imbalance_in_loop() {
  auto body = [](int i) { burn(RUN_MS / 10 * (i < 10 ? 1 + fault() : 1 - fault())); };
  tbb::parallel_for(0, 20, body, tbb::static_partitioner()); // @imbalance_in_loop
}

static void serial_stretch() {
  burn(RUN_MS * fault());
  balanced(RUN_MS * (1 - fault()));
}

static void too_few_tasks() {
  tbb::task_group group;
  group.run(Burn(RUN_MS * fault())); // @too_few_tasks
  group.wait();
  balanced(RUN_MS * (1 - fault()));
}

static void slow_task_creation() {
  tbb::task_group group;
  for (int i = 0; i < 100; i++) {
    burn(RUN_MS / 50 * fault());
    group.run(Burn(RUN_MS / 50 * (1 - fault()) * (1 - fault()))); // @slow_task_creation
  }
  group.wait();
}

static void tasks_too_fine() {
  int count = static_cast<int>(1000000 * fault() * fault());
  auto body = [](int) { __asm__ volatile(""); };
  tbb::parallel_for(0, count, body, tbb::simple_partitioner()); // @tasks_too_fine
  balanced(RUN_MS * (1 - fault()));
}

static void lock_contention() {
  std::mutex mutex;
  auto body = [&](int) {
    burn(RUN_MS / 30 * (1 - fault()) / 2);
    std::lock_guard<std::mutex> guard(mutex); // @lock_contention
    burn(RUN_MS / 30 * fault());
  };
  tbb::parallel_for(0, 60, body, tbb::simple_partitioner());
}

static void serial_pipeline_stage() {
  int left = 100;
  auto read = [&](tbb::flow_control &control) {
    if (left-- == 0)
      control.stop();
    return left;
  };
  auto compute = [](int item) {
    burn(RUN_MS / 50 * (1 - fault()) * (1 - fault()));
    return item;
  };
  auto write = [](int) { burn(RUN_MS / 50 * fault()); }; // @serial_pipeline_stage
  tbb::parallel_pipeline(8,
                         tbb::make_filter<void, int>(tbb::filter_mode::serial_in_order, read) &
                             tbb::make_filter<int, int>(tbb::filter_mode::parallel, compute) &
                             tbb::make_filter<int, void>(tbb::filter_mode::serial_in_order, write));
}

MAIN(CASE(imbalance_in_loop), CASE(serial_stretch), CASE(too_few_tasks), CASE(slow_task_creation),
     CASE(tasks_too_fine), CASE(lock_contention), CASE(serial_pipeline_stage))
