/* Three ways for oneTBB's threads to slow each other, each with its fix:
 *   contention sharing|lock|allocator [fixed] */
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <string_view>

constexpr int blocks = 256;
constexpr int most_threads = 1024;

static unsigned mix(unsigned value, int rounds) {
  for (int i = 0; i < rounds; i++)
    value = value * 1664525U + (value >> 13) + 1013904223U;
  return value;
}

/* Each thread has a counter of its own, but without padding they lie in one cache line. */
static unsigned sharing(bool fixed) {
  alignas(256) static unsigned counters[most_threads * 64];
  tbb::parallel_for(0, blocks, [&](int) { // @sharing
    size_t thread = tbb::this_task_arena::current_thread_index() % most_threads;
    unsigned *own = &counters[thread * (fixed ? 64 : 1)];
    for (unsigned i = 0; i < 200000; i++)
      __atomic_fetch_add(own, i & 1, __ATOMIC_RELAXED); // @counter
  });
  return counters[0] > 0;
}

/* The whole computation stands under the lock, where only the sum needs to. */
static unsigned lock(bool fixed) {
  std::mutex mutex;
  unsigned sum = 0;
  tbb::parallel_for(0, blocks, [&](int block) {
    unsigned part = fixed ? mix(block, 400000) : 0;
    std::lock_guard<std::mutex> guard(mutex); // @lock
    sum += fixed ? part : mix(block, 400000);
  });
  return sum;
}

/* A buffer stays in the arena of the thread that made it, so each realloc() takes that one's lock.
 */
static unsigned allocator(bool fixed) {
  unsigned *buffers[blocks];
  for (unsigned *&buffer : buffers)
    buffer = static_cast<unsigned *>(std::malloc(fixed ? 8192 : 2048));
  std::atomic<unsigned> sum = 0;
  tbb::parallel_for(0, blocks, [&](int block) { // @allocating_loop
    unsigned *buffer = buffers[block];
    unsigned part = 0;
    for (unsigned i = 0; i < 12000; i++) {
      if (!fixed)
        buffer = static_cast<unsigned *>(std::realloc(buffer, 2048 << i % 3)); // @allocator
      part += buffer[i % 512] = mix(i, 20);
    }
    std::free(buffer);
    sum += part;
  });
  return sum;
}

int main(int argc, char **argv) {
  std::string_view name = argc > 1 ? argv[1] : "";
  auto *run = name == "sharing"     ? sharing
              : name == "lock"      ? lock
              : name == "allocator" ? allocator
                                    : nullptr;
  if (!run) {
    std::fputs("usage: contention sharing|lock|allocator [fixed]\n", stderr);
    return 2;
  }
  std::printf("%u\n", run(argc > 2));
  return 0;
}
