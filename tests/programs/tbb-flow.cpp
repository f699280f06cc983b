/* Flow graphs. Their spans are what their messages impose, without their nodes' limits. */
#include "tbb-cases.h"

#include <string>

#include <tbb/flow_graph.h>

using namespace tbb::flow;
using Go = continue_msg;
using Pair = std::tuple<int, int>;

class Step {
  double ms;

public:
  explicit Step(double ms) : ms(ms) {}
  void operator()(Go) const noexcept {
    burn(ms);
  }
};

/* Takes as long as its message says. */
struct Take {
  int operator()(int ms) const noexcept {
    burn(ms);
    return ms;
  }
};

struct Fixed {
  double ms;
  template <typename Item> int operator()(const Item &) const noexcept {
    burn(ms);
    return 0;
  }
};

class Count { // @read
  int left;
  double ms;

public:
  Count(int left, double ms) : left(left), ms(ms) {}
  int operator()(tbb::flow_control &control) {
    left > 0 ? burn(ms) : control.stop();
    return left--;
  }
};

template <typename Last> static void diamond_to(graph &g, Last &bottom) {
  continue_node<Go> top(g, Step{20}), left(g, Step{60}), right(g, Step{20});
  continue_node<Go> other(g, Step{20}, node_priority_t(1));
  for (auto *middle : {&right, &left, &other}) {
    make_edge(top, *middle);
    make_edge(*middle, bottom);
  }
  top.try_put(Go());
  g.wait_for_all();
}

static void diamond() {
  graph g;
  continue_node<Go> bottom(g, Step{20});
  diamond_to(g, bottom);
}

static void diamond_lightweight() {
  graph g;
  continue_node<Go, lightweight> bottom(g, Step{20});
  diamond_to(g, bottom);
}

template <typename Policy> static void two_nodes(size_t limit) {
  graph g;
  auto spread = [](int i) { return burn(6), i; };
  function_node<int, int> pack(g, unlimited, spread);        // @pack
  function_node<int, int, Policy> store(g, limit, Fixed{4}); // @store
  make_edge(pack, store);
  for (int i = 0; i < 30; i++)
    pack.try_put(i);
  g.wait_for_all();
}

static void serial_node() {
  two_nodes<queueing>(serial);
}

static void three_at_once() {
  two_nodes<queueing>(3);
}

static void serial_lightweight() {
  two_nodes<queueing_lightweight>(serial);
}

static void unlimited_lightweight() {
  two_nodes<lightweight>(unlimited);
}

static void input_lightweight() {
  graph g;
  input_node<int> read(g, Count{3, 20});
  function_node<int, int, lightweight> use(g, unlimited, Fixed{20});
  make_edge(read, use);
  read.activate();
  g.wait_for_all();
}

static void input() {
  graph g;
  input_node<int> read(g, Count{3, 20});
  function_node<int, int> use(g, unlimited, Fixed{40});
  make_edge(read, use);
  read.activate();
  g.wait_for_all();
}

static void rejecting_node() {
  graph g;
  input_node<int> read(g, Count{3, 20});
  queue_node<int> queue(g);
  function_node<int, int, rejecting> use(g, serial, Fixed{40});
  make_edge(read, queue);
  make_edge(queue, use);
  read.activate();
  g.wait_for_all();
}

/* Each refusal makes the input node start two tasks. */
static void input_rejected() {
  graph g;
  input_node<int> read(g, Count{20, 4});
  function_node<int, int, rejecting> use(g, serial, Fixed{6});
  make_edge(read, use);
  read.activate();
  g.wait_for_all();
}

/* Samples give this to the lambda that it is inlined into. */
#define SPIN(ms)                                                                                   \
  for (double end = thread_ms() + (ms); thread_ms() < end;)                                        \
    for (int i = 0; i < 200000; i++)                                                               \
  __asm__ volatile("")

static void lambdas() {
  graph g;
  continue_node<Go> first(g, [](Go) { SPIN(90); }); // @longer
  continue_node<Go> second(g, [](Go) { SPIN(60); });
  make_edge(first, second);
  first.try_put(Go());
  g.wait_for_all();
}

/* Two tokens go round through a reserving join. */
static void tokens() {
  graph g;
  input_node<int> read(g, Count{10, 0});
  buffer_node<int> free(g);
  join_node<Pair, reserving> join(g);
  function_node<Pair, int> use(g, unlimited, Fixed{10});
  make_edge(read, input_port<0>(join));
  make_edge(free, input_port<1>(join));
  make_edge(join, use);
  make_edge(use, free);
  free.try_put(0), free.try_put(1);
  read.activate();
  g.wait_for_all();
}

/* Each message sends one out early, and another at its end. */
static void multifunction() {
  using Node = multifunction_node<int, Pair>;
  graph g;
  Node node(g, unlimited, [](int, Node::output_ports_type &ports) {
    burn(20);
    std::get<0>(ports).try_put(60);
    burn(40);
    std::get<1>(ports).try_put(0);
  });
  function_node<int, int> early(g, serial, Take()), late(g, serial, Take());
  make_edge(output_port<0>(node), early);
  make_edge(output_port<1>(node), late);
  node.try_put(0);
  node.try_put(0);
  g.wait_for_all();
}

/* Each item takes 80 ms in all, however the holder orders them. */
template <typename Holder> static void past() {
  graph g;
  function_node<int, int> first(g, unlimited, Take());
  Holder holder(g);
  function_node<int, int, rejecting> second(g, serial, [](int ms) { return burn(80 - ms), 0; });
  make_edge(first, holder);
  make_edge(holder, second);
  for (int ms : {20, 60, 40})
    first.try_put(ms);
  g.wait_for_all();
}

static void buffer() {
  past<buffer_node<int>>();
}

static void queue() {
  past<queue_node<int>>();
}

/* The short item has to wait for the long one. */
static void sequencer() {
  graph g;
  function_node<int, int> first(g, unlimited, Take());
  sequencer_node<int> order(g, [](int ms) { return size_t(ms == 20); }); // @order
  function_node<int, int> second(g, unlimited, [](int ms) { return burn(80 - ms), 0; });
  make_edge(first, order);
  make_edge(order, second);
  first.try_put(20);
  first.try_put(60);
  g.wait_for_all();
}

template <typename Join> static void join_in(graph &g, Join &join) {
  broadcast_node<int> start(g);
  function_node<int, int> left(g, unlimited, Fixed{60}), right(g, unlimited, Fixed{20});
  queue_node<int> lefts(g), rights(g);
  function_node<Pair, int> both(g, unlimited, Fixed{20});
  make_edge(start, left);
  make_edge(start, right);
  make_edge(left, lefts);
  make_edge(right, rights);
  make_edge(lefts, input_port<0>(join));
  make_edge(rights, input_port<1>(join));
  make_edge(join, both);
  start.try_put(0);
  g.wait_for_all();
}

static void join_queueing() {
  graph g;
  join_node<Pair> join(g);
  join_in(g, join);
}

static void join_reserving() {
  graph g;
  join_node<Pair, reserving> join(g);
  join_in(g, join);
}

/* Only a long item and its own partner lead to a short end. */
template <typename Key, typename Name> static void join_by(Name name) {
  graph g;
  function_node<int, int> left(g, unlimited, Take());
  function_node<int, int> right(g, unlimited, [](int ms) { return ms; });
  join_node<Pair, key_matching<Key>> join(g, name, name);
  function_node<Pair, int> both(g, unlimited,
                                [](Pair pair) { return burn(80 - std::get<0>(pair)), 0; });
  make_edge(left, input_port<0>(join));
  make_edge(right, input_port<1>(join));
  make_edge(join, both);
  for (int ms : {20, 60, 40})
    right.try_put(80 - ms), left.try_put(ms);
  g.wait_for_all();
}

static void join_by_number() {
  join_by<int>([](int ms) { return ms; });
}

static void join_by_text() {
  join_by<std::string>([](int ms) { return std::to_string(ms); });
}

/* Four at a time, each for 10 ms, and then serial code. */
static void limiter() {
  graph g;
  function_node<int, int> make(g, unlimited, [](int i) { return i; });
  queue_node<int> queue(g);
  limiter_node<int> gate(g, 4);
  function_node<int, int> first(g, unlimited, Fixed{4}); // @limited
  function_node<int> second(g, unlimited, Fixed{6});
  make_edge(make, queue);
  make_edge(queue, gate);
  make_edge(gate, first);
  make_edge(first, second);
  make_edge(second, gate.decrementer());
  for (int i = 0; i < 24; i++)
    make.try_put(i);
  g.wait_for_all();
  burn(60);
}

/* The second run must not follow the messages that the first one left behind. */
static void reset_after_throw() {
  graph g;
  bool throws = true;
  function_node<int, int> first(g, unlimited, [](int ms) { return ms; });
  function_node<int, int> second(g, serial, [&](int ms) {
    if (throws)
      throw Failure();
    return burn(ms), 0;
  });
  make_edge(first, second);
  for (int i = 0; i < 4; i++)
    first.try_put(0);
  CHECK(fails([&] { g.wait_for_all(); }));
  g.reset();
  throws = false;
  burn(20);
  for (int i = 0; i < 3; i++)
    first.try_put(20);
  g.wait_for_all();
}

/* Each graph lies where the last one did. */
static void again() {
  for (int i = 0; i < 2; i++)
    join_queueing();
}

static void fed_directly() {
  graph g;
  function_node<int, int> only(g, serial, Take());
  for (int i = 0; i < 5; i++)
    only.try_put(20);
  g.wait_for_all();
}

struct Foreign : graph_node {
  using graph_node::graph_node;
  void reset_node(reset_flags) override {}
};

static void unknown_node() {
  graph g;
  Foreign foreign(g);
  function_node<int, int> only(g, unlimited, Take());
  only.try_put(40);
  g.wait_for_all();
}

/* Nothing shows what its thread waits for. */
static void async() {
  graph g;
  std::thread helper;
  using Node = async_node<int, int>;
  Node away(g, unlimited, [&](int ms, Node::gateway_type &gateway) {
    gateway.reserve_wait();
    helper = std::thread([&gateway, ms] {
      gateway.try_put(ms);
      gateway.release_wait();
    });
  });
  function_node<int, int> first(g, unlimited, Take()), last(g, unlimited, Take());
  make_edge(first, away);
  make_edge(away, last);
  first.try_put(20);
  g.wait_for_all();
  helper.join();
}

/* With a message that is local to the file, a compiler may call the one serial node directly. */
static void hidden_puts() {
  struct Item {};
  using Node = multifunction_node<int, std::tuple<Item>>;
  graph g;
  Node first(g, unlimited, [](int, Node::output_ports_type &ports) {
    for (int i = 0; i < 3; i++) {
      burn(20);
      std::get<0>(ports).try_put(Item());
    }
  });
  function_node<Item, int> second(g, serial, Fixed{40});
  make_edge(output_port<0>(first), second);
  first.try_put(0);
  g.wait_for_all();
}

static void many_messages() {
  graph g;
  auto spin = [](int i) { return burn(0.005), i; };
  input_node<int> read(g, Count{20000, 0});
  function_node<int, int> use(g, serial, spin); // @many
  make_edge(read, use);
  read.activate();
  g.wait_for_all();
}

MAIN(CASE(many_messages), CASE(unlimited_lightweight), CASE(input_lightweight), CASE(async),
     CASE(hidden_puts), CASE(diamond), CASE(diamond_lightweight), CASE(serial_node),
     CASE(three_at_once), CASE(serial_lightweight), CASE(input), CASE(rejecting_node),
     CASE(multifunction), CASE(buffer), CASE(queue), CASE(sequencer), CASE(join_queueing),
     CASE(join_reserving), CASE(join_by_number), CASE(join_by_text), CASE(limiter),
     CASE(reset_after_throw), CASE(again), CASE(fed_directly), CASE(unknown_node),
     CASE(input_rejected), CASE(tokens), CASE(lambdas))
