/* Faults that leave no events, for two threads of OpenMP or, with -DUSE_TBB, of oneTBB. Each twin
 * is the same program with the usual cure. */
#include "burn.h"
#include "properties.h"

#include <atomic>
#include <cstdint>
#include <ctime>
#include <memory>
#include <vector>

#ifdef USE_TBB
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>
#define THREAD_NUMBER tbb::this_task_arena::current_thread_index()
#define PARALLEL_FOR(i, count, ...)                                                                \
  tbb::parallel_for(0, count, [&](int i) { __VA_ARGS__; }) // NOLINT(bugprone-macro-parentheses)
#else
#include <omp.h>
#define THREAD_NUMBER omp_get_thread_num()
#define PARALLEL_FOR(i, count, ...)                                                                \
  _Pragma("omp parallel for") for (int i = 0; i < (count); i++) { /* NOLINT */                     \
    __VA_ARGS__;                                                                                   \
  }
#endif

static const int BLOCKS = 2048;
static const int MOST_THREADS = 64;
static const bool IS_FAULTY = fault() > 0;

static uint64_t scramble(uint64_t value) {
  for (int i = 0; i < 4; i++)
    value = (value ^ value >> 29) * 0xbf58476d1ce4e5b9;
  __asm__ volatile("" : "+r"(value));
  return value;
}

static std::atomic<uint64_t> total;

static void count_block(uint64_t value) {
  uint64_t sum = 0;
  for (int i = 0; i < 20000; i++) {
    value = scramble(value + 1);
    if (IS_FAULTY)
      total.fetch_add(value & 1, std::memory_order_relaxed); // @true_sharing
    else
      sum += value & 1;
  }
  total += sum;
}

static void true_sharing() {
  PARALLEL_FOR(block, BLOCKS, count_block(block));
}

alignas(128) static std::atomic<uint64_t> slots[16 * MOST_THREADS];

static void fill_slot(std::atomic<uint64_t> &slot, uint64_t value) {
  for (int i = 0; i < 20000; i++) {
    value = scramble(value + 1);
    slot.fetch_add(value & 1, std::memory_order_relaxed); // @false_sharing
  }
}

static void false_sharing() {
  size_t stride = IS_FAULTY ? 1 : 16;
  PARALLEL_FOR(block, BLOCKS, fill_slot(slots[THREAD_NUMBER * stride], block));
}

static void use_setting(const std::shared_ptr<uint64_t> &setting, uint64_t value) {
  for (int i = 0; i < 10000; i++) {
    if (IS_FAULTY)
      value = scramble(value + *std::shared_ptr<uint64_t>(setting)); // @reference_count
    else
      value = scramble(value + *setting);
  }
}

static void reference_count() {
  auto setting = std::make_shared<uint64_t>(3);
  PARALLEL_FOR(block, BLOCKS, use_setting(setting, block));
}

static const int BINS = 256;
alignas(128) static std::atomic<uint64_t> bins[BINS];

static void sort_into_bins(uint64_t value) {
  uint64_t own[BINS] = {};
  for (int i = 0; i < 20000; i++) {
    value = scramble(value + 1);
    if (IS_FAULTY)
      bins[value >> 56].fetch_add(1, std::memory_order_relaxed); // @shared_table
    else
      own[value >> 56]++;
  }
  bins[0] += own[value >> 56];
}

static void shared_table() {
  PARALLEL_FOR(block, BLOCKS, sort_into_bins(block));
}

static void convert_dates(uint64_t value) {
  for (int i = 0; i < 2000; i++) {
    value = scramble(scramble(scramble(value + 1)));
    time_t when = static_cast<time_t>(value >> 33);
    struct tm fields = {};
    if (IS_FAULTY)
      gmtime_r(&when, &fields); // @library_lock
    else
      fields.tm_hour = static_cast<int>(when / 3600 % 24);
    value += fields.tm_hour;
  }
}

static void library_lock() {
  PARALLEL_FOR(block, BLOCKS, convert_dates(block));
}

static const size_t BUFFER_WORDS = size_t{5} << 20;

static void fill_part(uint64_t *buffer, size_t part) {
  for (size_t i = part * BUFFER_WORDS / BLOCKS; i < (part + 1) * BUFFER_WORDS / BLOCKS; i++)
    buffer[i] = scramble(i); // @page_faults
}

/* malloc() maps each block of over 32 MiB anew. */
static void page_faults() {
  std::unique_ptr<uint64_t[]> buffer;
  for (int step = 0; step < 30; step++) {
    if (IS_FAULTY || !buffer)
      buffer.reset(new uint64_t[BUFFER_WORDS]);
    PARALLEL_FOR(part, BLOCKS, fill_part(buffer.get(), part));
  }
}

static void take_turn(int block, std::atomic<int> &turn) {
  while (IS_FAULTY && turn.load(std::memory_order_acquire) != block) // @spin_waiting
    ;
  for (int i = 0; i < 20000; i++)
    scramble(i);
  turn++;
}

/* Each block waits for the one before it. */
static void spin_waiting() {
  std::atomic<int> turn{0};
  PARALLEL_FOR(block, BLOCKS, take_turn(block, turn));
}

static void add_arrays(double *sums, const double *terms, size_t count) {
  for (size_t i = 0; i < count; i++)
    sums[i] += terms[i];
}

/* The twin adds to each block many times while that is in a cache. */
static void memory_bandwidth() {
  const size_t length = 12288;
  const int passes = 60;
  std::vector<double> sums(length * BLOCKS);
  std::vector<double> terms(length * BLOCKS, 1);
  auto add_block = [&](size_t block) {
    for (int i = 0; i < (IS_FAULTY ? 1 : passes); i++)
      add_arrays(&sums[block * length], &terms[block * length], length);
  };
  for (int pass = 0; pass < (IS_FAULTY ? passes : 1); pass++)
    PARALLEL_FOR(block, BLOCKS, add_block(block)); // @memory_bandwidth
}

#ifndef USE_TBB
static const int CELLS = 1 << 17;
static double cells[CELLS];

static void large_reduction() {
  for (int step = 0; step < 300 && IS_FAULTY; step++) {
#pragma omp parallel for reduction(+ : cells[:CELLS]) // @large_reduction
    for (int i = 0; i < CELLS; i++)
      cells[i] += static_cast<double>(scramble(scramble(i)) & 1);
  }
  for (int step = 0; step < 300 && !IS_FAULTY; step++)
    PARALLEL_FOR(i, CELLS, cells[i] += static_cast<double>(scramble(scramble(i)) & 1));
}

static const int DEALT = 4096;
alignas(128) static volatile int dealt[DEALT];

template <int CHUNK> static void deal() {
#pragma omp parallel
  for (int step = 0; step < 100000; step++) {
#pragma omp for schedule(static, CHUNK) nowait
    for (int i = 0; i < DEALT; i++)
      dealt[i] = dealt[i] + (i ^ step); // @interleaved_array
  }
}

/* The twin deals them in blocks of whole lines. */
static void interleaved_array() {
  IS_FAULTY ? deal<1>() : deal<64>();
}

/* Each thread stores to half of every row. The twin's threads have rows of their own. */
static void stored_columns() {
  alignas(64) static volatile float table[512][16];
#pragma omp parallel num_threads(2)
  {
    int rank = omp_get_thread_num();
    int first_row = IS_FAULTY ? 0 : 256 * rank, rows = IS_FAULTY ? 512 : 256;
    int first_column = IS_FAULTY ? 8 * rank : 0, columns = IS_FAULTY ? 8 : 16;
    for (int step = 0; step < 60000; step++)
      for (int column = first_column; column < first_column + columns; column++)
        for (int row = first_row; row < first_row + rows; row++)
          table[row][column] = table[row][column] + 1;
  }
}
#define OF_OPENMP CASE(large_reduction), CASE(interleaved_array), CASE(stored_columns)
#else
#define OF_OPENMP
#endif

MAIN(CASE(true_sharing), CASE(false_sharing), CASE(reference_count), CASE(shared_table),
     CASE(library_lock), CASE(page_faults), CASE(spin_waiting), CASE(memory_bandwidth), OF_OPENMP)
