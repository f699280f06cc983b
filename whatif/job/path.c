#include "whatif/job/path.h"

static void trace(const ParspanJobGraph *job, const uint32_t *latest_arcs, uint32_t end,
                  GArray *path) {
  for (uint32_t arc = latest_arcs[end]; arc; arc = latest_arcs[job->arcs.at[arc - 1].from])
    if (arc <= job->n_member_arcs)
      g_array_append_vals(path, &(uint32_t){arc - 1}, 1);
  uint32_t *arcs = (uint32_t *)path->data;
  for (guint i = 0; i < path->len / 2; i++) {
    uint32_t early = arcs[path->len - 1 - i];
    arcs[path->len - 1 - i] = arcs[i];
    arcs[i] = early;
  }
}

static float *time_arcs(const ParspanJobGraph *job, const ParspanArcCost *costs,
                        ParspanArcRate rate) {
  float *arc_ns = parspan_large_new0(job->arcs.count + 1, sizeof(float));
  for (uint32_t m = 0; m < job->members.count; m++) {
    const ParspanMember *member = &job->members.at[m];
    for (uint32_t i = member->first_arc; i < member->first_arc + member->n_arcs; i++)
      arc_ns[i] = (float)parspan_arc_ns(costs[i], rate, m);
  }
  return arc_ns;
}

double parspan_job_longest_ns(const ParspanJobGraph *job, const ParspanArcCost *costs,
                              ParspanArcRate rate, GArray *path) {
  uint32_t n_points = job->n_member_points + job->hubs.count;
  g_autofree double *times_ns = parspan_large_new0(n_points + 1, sizeof(double));
  g_autofree uint32_t *latest_arcs = path ? g_new0(uint32_t, n_points + 1) : NULL;
  g_autofree float *arc_ns = time_arcs(job, costs, rate);
  uint32_t end = 0;
  for (uint32_t i = 0; i < job->order.count; i++) {
    uint32_t index = job->order.at[i];
    ParspanArc arc = job->arcs.at[index];
    double ns = times_ns[arc.from] + arc_ns[index];
    if (ns <= times_ns[arc.to])
      continue;
    times_ns[arc.to] = ns;
    end = ns > times_ns[end] ? arc.to : end;
    if (path)
      latest_arcs[arc.to] = index + 1;
  }
  if (path)
    trace(job, latest_arcs, end, path);
  return times_ns[end];
}

double parspan_member_longest_ns(const ParspanJobGraph *job, uint32_t index,
                                 const ParspanArcCost *costs, ParspanArcRate rate) {
  const ParspanMember *member = &job->members.at[index];
  g_autofree double *times_ns = g_new0(double, member->n_points);
  for (uint32_t i = 0; i < member->n_own_arcs; i++) {
    ParspanArc arc = job->arcs.at[member->first_arc + i];
    double *to_ns = &times_ns[arc.to - member->first_point];
    *to_ns = MAX(*to_ns,
                 times_ns[arc.from - member->first_point] + parspan_arc_ns(costs[i], rate, index));
  }
  return times_ns[member->n_points - 1];
}
