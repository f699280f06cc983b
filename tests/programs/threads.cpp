// The C++ library's ways to hand over. Each case has 100 ms of work in one chain, unless it says
// so.
#include "burn.h"

#include <atomic>
#include <condition_variable>
#include <future>
#include <thread>
#include <vector>
#if __cplusplus >= 202002L
#include <barrier>
#include <latch>
#include <semaphore>
#endif

// The second starts first, so that it has to sleep.
template <typename Give, typename Take> static void hand_over(Give give, Take take) {
  std::thread second([&] {
    take();
    burn(50);
  });
  burn(50);
  give();
  second.join();
}

static void future() {
  std::promise<void> promise;
  std::future<void> future = promise.get_future();
  hand_over([&] { promise.set_value(); }, [&] { future.get(); });
}

static void async() {
  std::shared_future<void> first = std::async(std::launch::async, burn, 50);
  std::async(std::launch::async, [&] {
    first.wait_for(std::chrono::seconds(60));
    burn(50);
  }).get();
}

static void condition() {
  std::mutex mutex;
  std::condition_variable_any changed;
  bool is_ready = false;
  hand_over(
      [&] {
        std::lock_guard<std::mutex> hold(mutex);
        is_ready = true;
        changed.notify_one();
      },
      [&] {
        std::unique_lock<std::mutex> hold(mutex);
        changed.wait(hold, [&] { return is_ready; });
      });
}

// Both wait for one initialisation, which is no hand-over.
static void static_variable() {
  std::vector<std::thread> threads;
  while (threads.size() < 2)
    threads.emplace_back([] { // @emplace
      static const double start_ms = (burn(20), thread_ms());
      burn(start_ms);
    });
  for (std::thread &thread : threads)
    thread.join();
}

#if __cplusplus >= 202002L
static void latch() {
  std::latch latch(1);
  hand_over([&] { latch.count_down(); }, [&] { latch.wait(); });
}

static void semaphore() {
  std::binary_semaphore semaphore(0);
  hand_over([&] { semaphore.release(); }, [&] { semaphore.acquire(); });
}

static void atomic() {
  std::atomic<long> flag(0);
  hand_over(
      [&] {
        flag = 1;
        flag.notify_one();
      },
      [&] { flag.wait(0); });
}

// 150 ms of work, and 30 ms on the path in each round.
static void barrier() {
  std::barrier<> barrier(3);
  std::vector<std::jthread> threads;
  for (int me = 0; me < 3; me++)
    threads.emplace_back([&, me] {
      for (int round = 0; round < 3; round++) {
        burn(round == me ? 30 : 10);
        barrier.arrive_and_wait();
      }
    });
}

// 144 ms of work, and 60 ms on the path. With few CPUs, the longest is seldom the last to arrive.
static void crowded_barrier() {
  std::barrier<> barrier(8);
  std::vector<std::jthread> threads;
  for (int me = 0; me < 8; me++)
    threads.emplace_back([&, me] {
      for (int round = 0; round < 40; round++) {
        burn(round % 8 == me ? 1.5 : 0.3);
        barrier.arrive_and_wait();
      }
    });
}

static void turns() {
  std::binary_semaphore mine(1), yours(0);
  auto play = [](std::binary_semaphore &own, std::binary_semaphore &other) {
    for (int i = 0; i < 50; i++) {
      own.acquire();
      burn(1);
      other.release();
    }
  };
  std::jthread second([&] { play(yours, mine); });
  play(mine, yours);
}

// The other threads come for their turns only after those were given.
static void late_takers() {
  std::counting_semaphore<> go(0);
  burn(20);
  std::thread([] {}).join();
  go.release(4);
  std::vector<std::jthread> threads;
  while (threads.size() < 4)
    threads.emplace_back([&] { go.acquire(), burn(20); });
}

MAIN(CASE(future), CASE(async), CASE(condition), CASE(static_variable), CASE(latch),
     CASE(semaphore), CASE(atomic), CASE(barrier), CASE(crowded_barrier), CASE(turns),
     CASE(late_takers))
#else
MAIN(CASE(future), CASE(async), CASE(condition), CASE(static_variable))
#endif
