/* The smallest events that a program can cause, in batches of some tens of microseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  /* Looks its entry points up in `scope`, as dlsym() takes it. Returns whether it has them all. */
  bool (*bind)(void *scope);
  /* Runs a batch, and returns its picoseconds for each event that reads the clock. */
  uint64_t (*time)(void);
} ParspanWorkload;

extern const ParspanWorkload parspan_workload_ticks, parspan_workload_locks,
    parspan_workload_counted_locks, parspan_workload_libomp, parspan_workload_libomp_calls,
    parspan_workload_libgomp, parspan_workload_libgomp_calls, parspan_workload_tbb;

/* basics.c */
uint64_t parspan_stopwatch_start(void);
uint64_t parspan_stopwatch_ps_each(uint64_t start_ns, uint64_t events);
