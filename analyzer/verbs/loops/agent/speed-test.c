/* A core's other hardware thread, which may be another guest's, takes half of its instruction
 * slots while it is busy. That slows some variants and not others. A run of no-ops shows it. */
#include "verbs/loops/agent/agent.h"

#include "format/arch.h"

#include <sys/param.h>

#define PATIENCE_NS 100000000U

static uint64_t waited_ns;

static uint64_t time_no_ops(void) {
  uint64_t start = __builtin_ia32_rdtsc();
  for (int i = 0; i < 64; i++)
    __asm__ volatile(".rept 64; nopl (%rax); .endr");
  return __builtin_ia32_rdtsc() - start;
}

uint64_t parspan_speed_test_take(uint64_t *least) {
  uint64_t first = time_no_ops();
  uint64_t second = time_no_ops();
  uint64_t counts = MIN(first, second);
  *least = *least ? MIN(*least, counts) : counts;
  return counts;
}

bool parspan_speed_test_is_patient(void) {
  return waited_ns < PATIENCE_NS;
}

void parspan_speed_test_await_core(uint64_t *least) {
  uint64_t start_ns = parspan_clock_ns(CLOCK_MONOTONIC_RAW) - waited_ns;
  while (parspan_speed_test_is_patient()) {
    uint64_t counts = parspan_speed_test_take(least);
    if (!parspan_speed_test_is_crowded(counts, *least))
      return;
    waited_ns = parspan_clock_ns(CLOCK_MONOTONIC_RAW) - start_ns;
  }
}
