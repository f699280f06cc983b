/* Task groups, parallel_invoke, arenas, and tasks that leave their thread. */
#include "tbb-cases.h"

#include <array>

#include <tbb/parallel_invoke.h>
#include <tbb/task.h>

// NOLINTNEXTLINE(misc-no-recursion)
static void tree(int depth) {
  if (depth == 0) {
    burn(20);
    return;
  }
  tbb::task_group group;
  group.run([=] { tree(depth - 1); });
  tree(depth - 1);
  group.wait();
}

static void recursive() {
  tree(3);
  burn(20);
}

static void interleave(tbb::task_group &slow, tbb::task_group &quick) {
  slow.run(Burn{60});
  quick.run(Burn{20});
  quick.wait();
  burn(20);
  slow.wait();
  burn(20);
}

static void interleaved() {
  tbb::task_group slow, quick;
  interleave(slow, quick);
}

static void shared_context() {
  tbb::task_group_context context;
  tbb::task_group slow(context), quick(context);
  interleave(slow, quick);
}

static void deferred() {
  tbb::task_group slow, quick;
  tbb::task_handle first = slow.defer(Burn{60});
  tbb::task_handle second = quick.defer(Burn{20});
  tbb::task_handle dropped = quick.defer(Burn{500});
  dropped = {};
  slow.run(std::move(first));
  quick.run(std::move(second));
  quick.wait();
  burn(20);
  slow.wait();
  burn(20);
}

static void run_and_wait() {
  tbb::task_group group;
  group.run(Burn{20});
  group.run_and_wait(Burn{40});
  group.run(Burn{40});
  group.run_and_wait(group.defer(Burn{20}));
}

static void adds_to_own_group() {
  tbb::task_group group;
  group.run([&] {
    burn(20);
    group.run(Burn{40});
    burn(20);
  });
  group.wait();
  burn(20);
}

static void adds_to_other_group() {
  tbb::task_group_context context;
  tbb::task_group own(context), other(context);
  own.run([&] {
    burn(20);
    other.run(Burn{60});
  });
  own.wait();
  burn(40);
  other.wait();
  burn(20);
}

static void two_waiters() {
  tbb::task_group awaited, waiters;
  awaited.run(Burn{40});
  for (double ms : {20, 60, 20})
    waiters.run([&awaited, ms] {
      awaited.wait();
      burn(ms);
    });
  waiters.wait();
}

/* The groups of one thread's tasks have the same address, one after the other. */
static void empty_groups() {
  tbb::task_group outer;
  for (int i = 0; i < 4; i++)
    outer.run([i] {
      tbb::task_group inner;
      if (i % 2)
        inner.run(Burn{40});
      inner.wait();
      burn(i % 2 ? 0 : 40);
    });
  outer.wait();
}

template <size_t size> static void run_sized(tbb::task_group &group, const void *filling) {
  std::array<const void *, size> words;
  words.fill(filling);
  group.run([words, filling] {
    CHECK(words.front() == filling && words.back() == filling);
    burn(20);
  });
  group.wait();
}

/* What a task captures must not be taken for its own counter. */
static void misleading_captures() {
  tbb::task_group_context context;
  tbb::task_group group(context), other(context);
  other.run(Burn{20});
  run_sized<1>(group, &other);
  run_sized<5>(group, nullptr);
  run_sized<40>(group, &context);
  group.run([a = &other, b = &other, c = &context] { burn(a == b && c ? 20 : 0); });
  group.wait();
  burn(20);
  other.wait();
}

static long fibonacci(int n) { // NOLINT(misc-no-recursion)
  if (n < 2)
    return n;
  long first = 0;
  tbb::task_group group;
  group.run([&] { first = fibonacci(n - 1); });
  long second = fibonacci(n - 2);
  group.wait();
  return first + second;
}

static void tiny_tasks() {
  CHECK(fibonacci(23) == 28657);
}

/* Each function takes its turn as the long one. */
template <size_t... index> static void invoke_each(std::index_sequence<index...>) {
  for (size_t longest = 0; longest < sizeof...(index); longest++)
    tbb::parallel_invoke(Burn{index == longest ? 20.0 : 0.0}...);
}

template <size_t... index> static void invoke_all(std::index_sequence<index...>) {
  tbb::parallel_invoke(Burn{20.0 + 0 * index}...);
}

static void invoke_joins_all() {
  invoke_each(std::make_index_sequence<2>());
  invoke_each(std::make_index_sequence<7>());
}

static void invoke_2_to_7() {
  invoke_all(std::make_index_sequence<2>());
  invoke_all(std::make_index_sequence<3>());
  invoke_all(std::make_index_sequence<4>());
  invoke_all(std::make_index_sequence<5>());
  invoke_all(std::make_index_sequence<6>());
  invoke_all(std::make_index_sequence<7>());
}

static void invoke_nested() {
  tbb::task_group_context context;
  auto inner = [&] {
    tbb::parallel_invoke(Burn{20}, Burn{0}, Burn{0}, Burn{40}, context);
    burn(20);
  };
  tbb::parallel_invoke(inner, Burn{40}, inner, context);
  burn(20);
}

static void fork_and_join() {
  tbb::task_group group;
  group.run(Burn{40});
  burn(20);
  group.wait();
}

static void arenas() {
  tbb::task_arena first(2), second(1);
  tbb::task_group group;
  first.execute([&] {
    group.run(Burn{60});
    second.execute(fork_and_join);
  });
  CHECK(first.execute([&] { return group.wait(); }) == tbb::complete);
  CHECK(fails([&] { second.execute([] { throw Failure(); }); }));
  burn(20);
}

static void full_arena() {
  tbb::task_arena arena(1);
  std::array<std::thread, 3> threads;
  for (std::thread &thread : threads)
    thread = std::thread([&] {
      arena.execute(fork_and_join);
      CHECK(fails([&] { arena.execute([] { throw Failure(); }); }));
      burn(20);
    });
  for (std::thread &thread : threads)
    thread.join();
}

static void enqueued() {
  std::atomic<bool> done{false};
  tbb::task_arena arena(2);
  arena.enqueue([&] {
    burn(40);
    done = true;
  });
  while (!done)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  burn(20);
}

static void enqueued_handle() {
  tbb::task_arena arena(2);
  tbb::task_group group;
  arena.enqueue(group.defer(Burn{40}));
  burn(20);
  arena.execute([&] { group.wait(); });
  burn(20);
}

static void isolated() {
  tbb::task_group group;
  for (int i = 0; i < 2; i++)
    group.run([] {
      tbb::this_task_arena::isolate(fork_and_join);
      burn(20);
    });
  group.wait();
}

static void suspended() {
  tbb::task_group group;
  std::thread resumer;
  group.run([&] {
    burn(20);
    tbb::task::suspend([&](tbb::task::suspend_point point) {
      resumer = std::thread([point] {
        burn(40);
        tbb::task::resume(point);
      });
    });
    burn(20);
  });
  group.run(Burn{20});
  group.wait();
  resumer.join();
}

static void resumed_by_task() {
  tbb::task_group group;
  tbb::task::suspend([&](tbb::task::suspend_point point) {
    group.run([point] {
      burn(40);
      tbb::task::resume(point);
    });
    burn(20);
  });
  burn(20);
  group.wait();
}

static void many_suspensions() {
  std::atomic<int> count{0};
  tbb::task_group group;
  for (int i = 0; i < 200; i++)
    group.run([&] {
      tbb::task_group inner;
      inner.run([&] {
        tbb::task::suspend([&](tbb::task::suspend_point point) {
          if (count++ % 2)
            tbb::task::resume(point);
          else
            group.run([point] { tbb::task::resume(point); });
        });
      });
      inner.wait();
    });
  group.wait();
  CHECK(count == 200);
}

static void cancelled() {
  tbb::task_group group;
  group.run([&] {
    burn(40);
    group.cancel();
    for (int i = 0; i < 4; i++)
      group.run(Burn{500});
  });
  CHECK(group.wait() == tbb::canceled);
  burn(20);
}

static void thrown() {
  auto thrower = [] {
    burn(20);
    throw Failure();
  };
  tbb::task_group group;
  group.run(thrower);
  CHECK(fails([&] { group.wait(); }));
  CHECK(fails([&] { group.run_and_wait(thrower); }));
  CHECK(fails([&] { tbb::parallel_invoke(thrower, Burn{0}, Burn{0}, Burn{0}); }));
  CHECK(fails([&] { tbb::parallel_invoke(Burn{0}, thrower); }));
  fork_and_join();
}

static void user_threads() {
  std::thread first(fork_and_join), second(fork_and_join);
  fork_and_join();
  first.join();
  second.join();
  burn(20);
}

MAIN(CASE(recursive), CASE(interleaved), CASE(shared_context), CASE(deferred), CASE(run_and_wait),
     CASE(adds_to_own_group), CASE(adds_to_other_group), CASE(two_waiters), CASE(empty_groups),
     CASE(misleading_captures), CASE(tiny_tasks), CASE(invoke_joins_all), CASE(invoke_2_to_7),
     CASE(invoke_nested), CASE(arenas), CASE(full_arena), CASE(enqueued), CASE(enqueued_handle),
     CASE(isolated), CASE(suspended), CASE(resumed_by_task), CASE(many_suspensions),
     CASE(cancelled), CASE(thrown), CASE(user_threads))
