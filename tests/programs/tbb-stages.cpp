/* A pipeline whose functors are not inlined, and whose middle stages have one type. */
#include "burn.h"

#include <tbb/parallel_pipeline.h>

static int left = 8;

struct Source { // @source
  __attribute__((noinline)) int operator()(tbb::flow_control &control) const {
    if (!left--)
      control.stop();
    return 0;
  }
};

class Step {
  int ms;

public:
  explicit Step(int each) : ms(each) {}
  __attribute__((noinline)) int operator()(int item) const {
    burn(ms);
    return item;
  }
};

struct Sink { // @sink
  __attribute__((noinline)) void operator()(int) const {
    burn(1);
  }
};

int main(int argc, char **) {
  auto serial = tbb::filter_mode::serial_in_order;
  auto third = argc > 1 ? tbb::filter_mode::parallel : serial;
  tbb::parallel_pipeline(2, tbb::make_filter<void, int>(serial, Source{}) &
                                tbb::make_filter<int, int>(tbb::filter_mode::parallel, Step{1}) &
                                tbb::make_filter<int, int>(third, Step{10}) &
                                tbb::make_filter<int, void>(serial, Sink{}));
}
