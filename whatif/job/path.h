/* Longest paths through a job's graph, and the balance among its ranks. */
#pragma once

#include "whatif/job/graph.h"

/* What counts towards an arc's time besides its span. All zero, nothing does. */
typedef struct {
  bool add_blocking;
  const double *slowness; /* by member, or NULL: the share of its work that is not on its span */
} ParspanArcRate;

static inline double parspan_arc_ns(ParspanArcCost cost, ParspanArcRate rate, uint32_t member) {
  return (double)cost.span_ns + (rate.add_blocking ? cost.blocked_ns : 0) +
         (rate.slowness ? rate.slowness[member] * MAX(cost.work_ns - cost.span_ns, 0) : 0);
}

/* `path`, unless it is NULL, gets the members' arcs on it as uint32_t, in order. */
double parspan_job_longest_ns(const ParspanJobGraph *job, const ParspanArcCost *costs,
                              ParspanArcRate rate, GArray *path);
/* The same for a member that waits for no other. `costs` are its own. */
double parspan_member_longest_ns(const ParspanJobGraph *job, uint32_t index,
                                 const ParspanArcCost *costs, ParspanArcRate rate);

/* balance.c. A step runs from one collective that all ranks wait in to the next. */

/* The sum over the steps of the slowest member's time beyond the mean. */
double parspan_job_imbalance_ns(const ParspanJobGraph *job, const ParspanArcCost *costs,
                                ParspanArcRate rate);

/* An arc's span and work in the code that is to be balanced. */
typedef struct {
  float ns[2];
} ParspanArcPart;

/* `costs` lack the parts. In each step, every member gets the mean of those. */
void parspan_job_balance(const ParspanJobGraph *job, ParspanArcCost *costs,
                         const ParspanArcPart *parts);
