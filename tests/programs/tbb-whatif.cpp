// Annotations and samples under oneTBB.
#include "tbb-cases.h"

#include <parspan.h>
#include <tbb/parallel_for.h>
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

MAIN(CASE(regions), CASE(spins))
