/* Asks the kernel how a thread spent a stretch of wall time: running, blocked or pre-empted. */
#pragma once

#include <stdint.h>

/* The kernel's totals for one thread when it was last asked. All zero at the thread's birth. */
typedef struct {
  uint64_t cpu_ns;
  uint64_t wall_ns; /* at that moment */
  uint64_t queued_ns;
  int64_t
      unplaced_ns;    /* of `queued_ns`, in no stretch yet; below 0, given out before it was read */
  uint64_t unread_ns; /* off the CPU since `queued_ns` was read */
  long sleeps;        /* less the recorder's own */
  uint64_t aside_ns;  /* the length of those */
} ParspanCpuTime;

typedef struct {
  uint64_t cpu_ns;
  uint64_t blocked_ns;
} ParspanStretch;

/* Splits the `wall_ns` since the last call. */
ParspanStretch parspan_cpu_time_advance(ParspanCpuTime *time, uint64_t wall_ns);
/* Leaves the CPU time since the last call out of the next stretch. */
void parspan_cpu_time_skip(ParspanCpuTime *time);
/* The same after a stretch long enough for the thread to have slept or lost its CPU. */
void parspan_cpu_time_restart(ParspanCpuTime *time);
/* The age of this process, never overstated: the kernel keeps it in hundredths of a second. */
uint64_t parspan_process_age_ns(void);
