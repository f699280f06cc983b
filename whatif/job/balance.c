#include "whatif/job/path.h"

#include <string.h>

enum {
  SPAN,
  WORK
};

typedef struct {
  uint32_t *of_point;
  uint32_t count;
} Steps;

static Steps find_steps(const ParspanJobGraph *job) {
  Steps steps = {.of_point = g_new0(uint32_t, job->n_member_points + 1), .count = 1};
  g_autofree uint32_t *of_hub = g_new0(uint32_t, job->hubs.count + 1);
  for (uint32_t i = 0; i < job->hubs.count; i++)
    if (MIN(job->hubs.at[i].arrivals, job->hubs.at[i].departures) >= job->members.count)
      of_hub[i] = steps.count++;
  for (uint32_t i = job->n_member_arcs; i < job->arcs.count; i++) {
    uint32_t *step = &steps.of_point[job->arcs.at[i].to];
    *step = MAX(*step, of_hub[job->arcs.at[i].from - job->n_member_points]);
  }
  for (uint32_t m = 0; m < job->members.count; m++) {
    uint32_t *own = &steps.of_point[job->members.at[m].first_point];
    for (uint32_t i = 1; i < job->members.at[m].n_points; i++)
      own[i] = own[i] ? own[i] : own[i - 1];
  }
  return steps;
}

double parspan_job_imbalance_ns(const ParspanJobGraph *job, const ParspanArcCost *costs,
                                ParspanArcRate rate) {
  Steps steps = find_steps(job);
  g_autofree double *own_ns = g_new0(double, steps.count);
  g_autofree double *most_ns = g_new0(double, steps.count);
  double ns = 0;
  for (uint32_t m = 0; m < job->members.count; m++) {
    const ParspanMember *member = &job->members.at[m];
    for (uint32_t i = member->first_arc; i < member->first_arc + member->n_own_arcs; i++)
      own_ns[steps.of_point[job->arcs.at[i].from]] += parspan_arc_ns(costs[i], rate, m);
    for (uint32_t step = 0; step < steps.count; step++) {
      ns += MAX(own_ns[step] - most_ns[step], 0) - own_ns[step] / job->members.count;
      most_ns[step] = MAX(most_ns[step], own_ns[step]);
      own_ns[step] = 0;
    }
  }
  g_free(steps.of_point);
  return MAX(ns, 0);
}

typedef struct {
  double mean_ns[2]; /* of the parts, over all members */
  double part_ns[2]; /* these two are one member's */
  double rest_ns;
} StepSums;

static void sum_member(const ParspanJobGraph *job, const ParspanMember *member, const Steps *steps,
                       const ParspanArcCost *costs, const ParspanArcPart *parts, StepSums *sums) {
  for (uint32_t step = 0; step < steps->count; step++)
    sums[step].part_ns[SPAN] = sums[step].part_ns[WORK] = sums[step].rest_ns = 0;
  for (uint32_t i = member->first_arc; i < member->first_arc + member->n_own_arcs; i++) {
    StepSums *sum = &sums[steps->of_point[job->arcs.at[i].from]];
    sum->part_ns[SPAN] += parts[i].ns[SPAN];
    sum->part_ns[WORK] += parts[i].ns[WORK];
    sum->rest_ns += costs[i].work_ns + 1;
  }
}

/* A member that has none of the code in a step gets its share beside its other work. */
static float share_ns(const StepSums *sum, ParspanArcCost cost, ParspanArcPart part, int which) {
  double share = sum->part_ns[which] > 0 ? part.ns[which] / sum->part_ns[which]
                                         : (cost.work_ns + 1) / MAX(sum->rest_ns, 1);
  return (float)(MIN(share, 1) * sum->mean_ns[which]);
}

void parspan_job_balance(const ParspanJobGraph *job, ParspanArcCost *costs,
                         const ParspanArcPart *parts) {
  Steps steps = find_steps(job);
  g_autofree StepSums *sums = g_new0(StepSums, steps.count);
  for (uint32_t m = 0; m < job->members.count; m++) {
    sum_member(job, &job->members.at[m], &steps, costs, parts, sums);
    for (uint32_t step = 0; step < steps.count; step++)
      for (int which = SPAN; which <= WORK; which++)
        sums[step].mean_ns[which] += sums[step].part_ns[which] / job->members.count;
  }
  for (uint32_t m = 0; m < job->members.count; m++) {
    const ParspanMember *member = &job->members.at[m];
    sum_member(job, member, &steps, costs, parts, sums);
    for (uint32_t i = member->first_arc; i < member->first_arc + member->n_arcs; i++) {
      const StepSums *sum = &sums[steps.of_point[job->arcs.at[i].from]];
      costs[i].span_ns += share_ns(sum, costs[i], parts[i], SPAN);
      costs[i].work_ns += share_ns(sum, costs[i], parts[i], WORK);
    }
  }
  g_free(steps.of_point);
}
