// Annotations and samples under oneTBB.
#include "tbb-cases.h"

#include <mutex>
#include <parspan.h>
#include <tbb/parallel_for.h>
#include <tbb/queuing_mutex.h>
#include <tbb/spin_mutex.h>

static void regions() {
  CHECK(fails([] {
    PARSPAN_SCOPE("throws");
    burn(20);
    throw Failure();
  }));
  tbb::task_group group;
  {
    PARSPAN_SCOPE("spawner");
    group.run([] {
      tbb::parallel_for(
          0, 8,
          [](int) {
            PARSPAN_SCOPE("body");
            burn(20);
          },
          tbb::simple_partitioner());
    });
  }
  group.run(Burn(50));
  group.wait();
}

static void spins() {
  tbb::spin_mutex mutex;
  tbb::parallel_for(
      0, 1000,
      [&](int) {
        tbb::spin_mutex::scoped_lock hold(mutex); // @spin
        burn(0.3);
      },
      tbb::simple_partitioner());
}

template <typename Mutex, typename Guard> static void guards() {
  Mutex mutex;
  tbb::parallel_for(
      0, 500,
      [&](int) {
        burn(0.7);
        Guard hold(mutex); // @guard
        burn(0.3);
      },
      tbb::simple_partitioner());
}

static void spin_guards() {
  guards<tbb::spin_mutex, tbb::spin_mutex::scoped_lock>();
}

static void queuing_guards() {
  guards<tbb::queuing_mutex, tbb::queuing_mutex::scoped_lock>();
}

static void standard_guards() {
  guards<tbb::spin_mutex, std::lock_guard<tbb::spin_mutex>>();
}

MAIN(CASE(regions), CASE(spins), CASE(spin_guards), CASE(queuing_guards), CASE(standard_guards))
