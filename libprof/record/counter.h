/* A thread's hardware counter, read from user space through a perf_event page. */
#pragma once

#include "format/countable.h"

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct {
  const volatile struct perf_event_mmap_page *page; /* NULL: this thread has no counter */
  uint64_t count;
  uint64_t missed_ns;
  bool running;
} ParspanCounter;

typedef uint64_t (*ParspanReadPmc)(uint32_t index);

/* Gives the count since the last call, or false where the counter was off for any of that time:
 * multiplexed, displaced by another user, or on a hybrid processor's other kind of core. */
static inline bool parspan_counter_advance(ParspanCounter *counter, ParspanReadPmc read_pmc,
                                           uint64_t *count) {
  const volatile struct perf_event_mmap_page *page = counter->page;
  if (!page)
    return false;
  ParspanCounter now = {.page = page};
  uint32_t sequence;
  do {
    sequence = page->lock;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    uint32_t index = page->index;
    unsigned spare_bits = (64U - page->pmc_width) & 63U;
    now.running = page->cap_user_rdpmc && index != 0;
    now.missed_ns = page->time_enabled - page->time_running;
    now.count = (uint64_t)page->offset;
    if (now.running) /* the register is narrower than 64 bits, and signed */
      now.count += (uint64_t)((int64_t)(read_pmc(index - 1) << spare_bits) >> spare_bits);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
  } while (page->lock != sequence);

  bool whole = counter->running && now.running && now.missed_ns == counter->missed_ns &&
               now.count >= counter->count;
  *count = now.count - counter->count;
  *counter = now;
  return whole;
}

/* These return 0 or an errno value, and keep no descriptor. The second counts cycles. */
int parspan_counter_open_event(ParspanCounter *counter, const ParspanCountable *event);
int parspan_counter_open(ParspanCounter *counter, bool with_kernel);
void parspan_counter_close(ParspanCounter *counter);

typedef struct {
  const char *unusable; /* why cycles cannot be counted, or NULL */
  const char *inferior; /* why `auto` passes them over, or NULL */
  bool with_kernel;
} ParspanCounterAssessment;

ParspanCounterAssessment parspan_counter_assess(void);
/* The start-up check of an open counter. Returns why it fails, or NULL. */
const char *parspan_counter_check(ParspanCounter *counter, ParspanReadPmc read_pmc);
