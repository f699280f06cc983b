/* A job's graph under one scenario. It belongs to the outcome of one member, whose forecast says
 * how fast parallel code runs on some number of cores. */
#pragma once

#include "whatif/job/path.h"
#include "whatif/outcome.h"

/* An outcome with changes needs every member read again. That is put off until one of its figures
 * is asked for, and then done for all of the graph's `unpriced` outcomes at once. */
struct ParspanJobOutcome {
  ParspanJobGraph *graph;
  const ParspanOutcome *owner;
  uint32_t member;             /* the owner's */
  ParspanArcCost *costs;       /* NULL until it is priced; the graph's own if nothing changes */
  ParspanArcCost *own_costs;   /* the member's, before any balancing */
  ParspanArcPart *parts;       /* while it is priced, if it balances */
  ParspanSlowness *slownesses; /* by member */
  uint64_t span_ns;            /* 0 until it is asked for */
  GArray *answers;             /* to earlier questions, each of which took a pass over the graph */
};

/* Makes a recorded outcome's forecasts those of its job, if it is a member. `graph` must outlive
 * it.
 */
void parspan_outcome_join_job(ParspanOutcome *outcome, ParspanJobGraph *graph);
/* For an outcome that was made from one in a job. */
ParspanJobOutcome *parspan_job_outcome_new(const ParspanOutcome *changed);
void parspan_job_outcome_free(ParspanJobOutcome *job);

uint64_t parspan_job_outcome_span_ns(ParspanJobOutcome *job);
/* The job's time if the member alone takes `own_ns` on these cores. Every rank has as many, and
 * messages take no time. 0 cores are unlimited. */
uint64_t parspan_job_outcome_time_ns(ParspanJobOutcome *job, uint64_t own_ns, uint32_t cores);
/* Roughly how much of that time is there because ranks have unequal work. */
double parspan_job_outcome_imbalance_ns(const ParspanJobOutcome *job, uint64_t own_ns,
                                        uint32_t cores);
/* The member that has far more of that time than the owner, or else the owner's. */
uint32_t parspan_job_outcome_find_holder(const ParspanJobOutcome *job, uint64_t own_ns,
                                         uint32_t cores);
