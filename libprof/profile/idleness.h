/* Whose fault it was that threads stood idle in the recorded run. At each moment the idle threads
 * are blamed, in equal shares, on the code that the others were running. */
#pragma once

#include <stdint.h>

/* The number of threads is known only at the end, so a share is kept as two sums. */
typedef struct {
  double elapsed_ns; /* its share of the time */
  double busy_ns;    /* and of the threads that were not idle then */
} ParspanBlame;

static inline void parspan_blame_add(ParspanBlame *sum, ParspanBlame more, double share) {
  sum->elapsed_ns += more.elapsed_ns * share;
  sum->busy_ns += more.busy_ns * share;
}

static inline double parspan_blame_idle_ns(ParspanBlame blame, double threads) {
  double idle_ns = blame.elapsed_ns * threads - blame.busy_ns;
  return idle_ns > 0 ? idle_ns : 0;
}

typedef struct {
  ParspanBlame running;
  ParspanBlame brief;    /* the same, where it ran for only some microseconds */
  ParspanBlame creating; /* between one spawn and the next */
  ParspanBlame blocked;
  ParspanBlame
      gaps; /* when no thread ran the program's code: it was in the runtime, or in this wait */
  uint64_t blocked_ns;
  uint64_t parts;     /* of a worksharing construct, where they are known */
  uint64_t barriers;  /* of a region */
  uint32_t region;    /* the site around an explicit barrier */
  uint8_t is_ordered; /* its tasks have dependences, or its iterations wait for each other */
} ParspanSiteIdleness;

/* For serial code, which gets its site when it ends. */
static inline void parspan_site_idleness_move(ParspanSiteIdleness *from, ParspanSiteIdleness *to) {
  parspan_blame_add(&to->running, from->running, 1);
  parspan_blame_add(&to->brief, from->brief, 1);
  parspan_blame_add(&to->creating, from->creating, 1);
  parspan_blame_add(&to->blocked, from->blocked, 1);
  to->blocked_ns += from->blocked_ns;
  *from = (ParspanSiteIdleness){0};
}

/* The threads are the main one and those that take part in parallel constructs. */
typedef struct {
  ParspanBlame preempted;
  ParspanBlame paused;
  uint64_t preempted_ns;
  uint64_t outsiders_ns; /* the work of the other threads */
  uint64_t busiest_ns;   /* the most work of any one thread */
  uint32_t most_running;
} ParspanIdleness;
