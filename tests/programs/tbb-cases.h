/* What the programs for oneTBB's constructs share. The tests hold each case's work and span. */
#pragma once

#include "burn.h"

#include <atomic>
#include <cstdlib>
#include <stdexcept>
#include <thread>

#include <tbb/global_control.h>
#include <tbb/task_arena.h>
#include <tbb/task_group.h>

#define CHECK(condition)                                                                           \
  do {                                                                                             \
    if (!(condition)) {                                                                            \
      fprintf(stderr, "%s:%d: not true: %s\n", __FILE__, __LINE__, #condition);                    \
      _Exit(1);                                                                                    \
    }                                                                                              \
  } while (0)

class Burn {
public:
  explicit Burn(double ms) : ms(ms) {}
  void operator()() const {
    burn(ms);
  }

private:
  double ms;
};

struct Failure : std::exception {};

template <typename Function> bool fails(const Function &function) {
  try {
    function();
  } catch (const Failure &) {
    return true;
  }
  return false;
}

/* Left alone, oneTBB starts no more threads than there are CPUs. ARENA_THREADS makes it. */
inline void run_case(void (*function)()) {
  const char *threads = getenv("ARENA_THREADS");
  if (!threads) {
    function();
    return;
  }
  tbb::global_control limit(tbb::global_control::max_allowed_parallelism, atoi(threads));
  tbb::task_arena(atoi(threads)).execute(function);
}

#undef CASE
#define CASE(function)                                                                             \
  {                                                                                                \
#function, [] { run_case(function); }                                                          \
  }
