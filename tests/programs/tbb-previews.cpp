/* Previews in oneTBB from 2022.3, whose order cannot be followed. */
#define TBB_PREVIEW_TASK_GROUP_EXTENSIONS 1
#define TBB_PREVIEW_FLOW_GRAPH_TRY_PUT_AND_WAIT 1
#include "tbb-cases.h"

#include <tbb/flow_graph.h>

#if __TBB_PREVIEW_FLOW_GRAPH_TRY_PUT_AND_WAIT
/* The second task is submitted when the first has ended, so nothing has to hand it on. */
static void ordered() {
  tbb::task_group group;
  tbb::task_handle first = group.defer(Burn(20));
  tbb::task_handle second = group.defer(Burn(20));
  tbb::task_group::set_task_order(first, second);
  group.run(std::move(first));
  std::this_thread::sleep_for(std::chrono::milliseconds(60));
  group.run(std::move(second));
  group.wait();
}

static void tracked() {
  using namespace tbb::flow;
  graph g;
  function_node<int, int> first(g, serial, [](int ms) { return burn(ms), ms; });
  queue_node<int> queue(g);
  function_node<int> second(g, serial, [](int ms) { burn(ms); });
  make_edge(first, queue);
  make_edge(queue, second);
  first.try_put(20);
  CHECK(first.try_put_and_wait(20));
  g.wait_for_all();
}

/* The tracked message waits in the node, so only the library's own code spawns its task. */
static void tracked_in_busy_node() {
  using namespace tbb::flow;
  graph g;
  function_node<int> node(g, serial, [](int ms) { burn(ms); });
  node.try_put(50);
  CHECK(node.try_put_and_wait(20));
  g.wait_for_all();
}

MAIN(CASE(ordered), CASE(tracked), CASE(tracked_in_busy_node))
#endif
