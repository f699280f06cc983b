#include "whatif/job/outcome.h"

#include "profile/progress.h"

#include <string.h>

/* Another rank holds a job back if it adds this share of the job's time. */
#define HOLDING_SHARE 0.2

typedef struct {
  uint64_t own_ns;
  uint32_t cores;
  uint64_t ns;
} Answer;

static ParspanJobOutcome *job_outcome_new(ParspanJobGraph *graph, const ParspanOutcome *owner,
                                          uint32_t member) {
  ParspanJobOutcome *job = g_new(ParspanJobOutcome, 1);
  *job = (ParspanJobOutcome){.graph = graph,
                             .owner = owner,
                             .member = member,
                             .answers = g_array_new(FALSE, FALSE, sizeof(Answer)),
                             .slownesses = g_new(ParspanSlowness, graph->members.count)};
  for (uint32_t i = 0; i < graph->members.count; i++)
    job->slownesses[i] = graph->members.at[i].slowness;
  return job;
}

static void keep_own_costs(ParspanJobOutcome *job) {
  const ParspanMember *member = &job->graph->members.at[job->member];
  job->own_costs = g_memdup2(&job->costs[member->first_arc], member->n_arcs * sizeof *job->costs);
  for (uint32_t i = 0; job->parts && i < member->n_arcs; i++) {
    job->own_costs[i].span_ns += job->parts[member->first_arc + i].ns[0];
    job->own_costs[i].work_ns += job->parts[member->first_arc + i].ns[1];
  }
}

static ParspanJobOutcome *take_recorded_costs(ParspanJobOutcome *job) {
  job->costs = job->graph->costs.at;
  keep_own_costs(job);
  return job;
}

void parspan_outcome_join_job(ParspanOutcome *outcome, ParspanJobGraph *graph) {
  for (uint32_t i = 0; i < graph->members.count; i++)
    if (g_str_equal(graph->members.at[i].path, outcome->run->part->path))
      outcome->job = take_recorded_costs(job_outcome_new(graph, outcome, i));
}

ParspanJobOutcome *parspan_job_outcome_new(const ParspanOutcome *changed) {
  const ParspanJobOutcome *recorded = changed->base->job;
  ParspanJobOutcome *job = job_outcome_new(recorded->graph, changed, recorded->member);
  if (!changed->trial->scenario->n_changes)
    return take_recorded_costs(job);
  g_ptr_array_add(job->graph->unpriced, job);
  return job;
}

void parspan_job_outcome_free(ParspanJobOutcome *job) {
  if (!job->costs)
    g_ptr_array_remove(job->graph->unpriced, job);
  if (job->costs != job->graph->costs.at)
    g_free(job->costs);
  g_free(job->own_costs);
  g_free(job->slownesses);
  g_array_unref(job->answers);
  g_free(job);
}

static bool balances(const ParspanScenario *scenario) {
  for (uint32_t i = 0; i < scenario->n_changes; i++)
    if (scenario->changes[i].kind == PARSPAN_CHANGE_BALANCE)
      return true;
  return false;
}

/* The same changes to another rank, as far as it has their code. With `removes`, the code that is
 * to be balanced takes no time. */
static ParspanScenario *change_like(const ParspanScenario *model, const ParspanRun *run,
                                    bool removes) {
  g_autoptr(GArray) changes = parspan_changes_new();
  for (uint32_t i = 0; i < model->n_changes; i++) {
    ParspanChange change = model->changes[i];
    if (removes && change.kind == PARSPAN_CHANGE_BALANCE)
      change = (ParspanChange){.kind = PARSPAN_CHANGE_SPEEDUP, .factor = PARSPAN_MAX_FACTOR};
    if ((change.target = parspan_target_parse(run, model->targets[i], NULL)))
      g_array_append_val(changes, change);
  }
  return parspan_scenario_new(run, changes, NULL);
}

static void price_member(ParspanJobOutcome *job, const ParspanMember *member, const ParspanRun *run,
                         const ParspanCut *cut) {
  const ParspanScenario *model = job->owner->trial->scenario;
  ParspanArcCost *costs = &job->costs[member->first_arc];
  g_autoptr(ParspanOutcome) changed = parspan_outcome_under(NULL, change_like(model, run, false));
  job->slownesses[member - job->graph->members.at] = parspan_slowness_estimate(changed);
  parspan_cut_price(cut, changed->trial->scenario, costs);
  g_autoptr(ParspanScenario) without = job->parts ? change_like(model, run, true) : NULL;
  g_autofree ParspanArcCost *rests = job->parts ? g_new(ParspanArcCost, member->n_arcs) : NULL;
  if (rests)
    parspan_cut_price(cut, without, rests);
  for (uint32_t i = 0; rests && i < member->n_arcs; i++) {
    job->parts[member->first_arc + i] = (ParspanArcPart){
        {MAX(costs[i].span_ns - rests[i].span_ns, 0), MAX(costs[i].work_ns - rests[i].work_ns, 0)}};
    costs[i].span_ns = rests[i].span_ns;
    costs[i].work_ns = rests[i].work_ns;
  }
}

/* A member that has changed since it was read keeps its recorded costs. */
static void price_all_in(const ParspanJobOutcome *recorded, uint32_t index) {
  const ParspanMember *member = &recorded->graph->members.at[index];
  g_auto(ParspanMemberView) view = parspan_member_view(member, recorded->owner->run);
  for (guint i = 0; view.cut && i < recorded->graph->unpriced->len; i++)
    price_member(recorded->graph->unpriced->pdata[i], member, view.run, view.cut);
}

static void price_all(const ParspanJobOutcome *recorded) {
  ParspanJobGraph *graph = recorded->graph;
  for (guint i = 0; i < graph->unpriced->len; i++) {
    ParspanJobOutcome *job = graph->unpriced->pdata[i];
    job->costs = g_memdup2(recorded->costs, graph->n_member_arcs * sizeof *job->costs);
    if (balances(job->owner->trial->scenario))
      job->parts = g_new0(ParspanArcPart, graph->n_member_arcs);
  }
  for (uint32_t i = 0; i < graph->members.count; i++) {
    price_all_in(recorded, i);
    parspan_progress_report("Changing every rank", (i + 1.0) / graph->members.count);
  }
  for (guint i = 0; i < graph->unpriced->len; i++) {
    ParspanJobOutcome *job = graph->unpriced->pdata[i];
    keep_own_costs(job);
    if (job->parts)
      parspan_job_balance(graph, job->costs, job->parts);
    g_clear_pointer(&job->parts, g_free);
  }
  g_ptr_array_set_size(graph->unpriced, 0);
}

static const ParspanArcCost *costs_of(const ParspanJobOutcome *job) {
  if (!job->costs)
    price_all(job->owner->base->job);
  return job->costs;
}

uint64_t parspan_job_outcome_span_ns(ParspanJobOutcome *job) {
  if (!job->span_ns)
    job->span_ns =
        parspan_whole(parspan_job_longest_ns(job->graph, costs_of(job), (ParspanArcRate){0}, NULL));
  return job->span_ns;
}

/* By member. Each has its own estimate, plus what the owner's forecast adds to the owner's. */
static double *list_slowness(const ParspanJobOutcome *job, uint64_t own_ns, uint32_t cores) {
  costs_of(job);
  double own = parspan_slowness_from(job->owner, own_ns, cores);
  double own_estimate = parspan_slowness_on(&job->slownesses[job->member], cores);
  double *all = g_new(double, job->graph->members.count);
  for (uint32_t i = 0; i < job->graph->members.count; i++) {
    double estimate = parspan_slowness_on(&job->slownesses[i], cores);
    all[i] =
        estimate >= own_estimate ? estimate + own - own_estimate : estimate * own / own_estimate;
  }
  return all;
}

uint64_t parspan_job_outcome_time_ns(ParspanJobOutcome *job, uint64_t own_ns, uint32_t cores) {
  for (guint i = 0; i < job->answers->len; i++) {
    const Answer *answer = &g_array_index(job->answers, Answer, i);
    if (answer->own_ns == own_ns && answer->cores == cores)
      return answer->ns;
  }
  g_autofree double *slowness = list_slowness(job, own_ns, cores);
  ParspanArcRate rate = {.add_blocking = true, .slowness = slowness};
  double together_ns = parspan_job_longest_ns(job->graph, job->costs, rate, NULL);
  double alone_ns = parspan_member_longest_ns(job->graph, job->member, job->own_costs, rate);
  Answer answer = {own_ns, cores, parspan_whole((double)own_ns + together_ns - alone_ns)};
  g_array_append_val(job->answers, answer);
  return answer.ns;
}

double parspan_job_outcome_imbalance_ns(const ParspanJobOutcome *job, uint64_t own_ns,
                                        uint32_t cores) {
  g_autofree double *slowness = list_slowness(job, own_ns, cores);
  return parspan_job_imbalance_ns(job->graph, job->costs, (ParspanArcRate){true, slowness});
}

uint32_t parspan_job_outcome_find_holder(const ParspanJobOutcome *job, uint64_t own_ns,
                                         uint32_t cores) {
  g_autofree double *slowness = list_slowness(job, own_ns, cores);
  g_autofree double *member_ns = g_new0(double, job->graph->members.count);
  g_autoptr(GArray) path = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  ParspanArcRate rate = {.add_blocking = true, .slowness = slowness};
  double all_ns = parspan_job_longest_ns(job->graph, job->costs, rate, path);
  uint32_t most = job->member;
  for (guint i = 0; i < path->len; i++) {
    uint32_t arc = g_array_index(path, uint32_t, i);
    uint32_t member = parspan_job_graph_member_of(job->graph, arc);
    member_ns[member] += parspan_arc_ns(job->costs[arc], rate, member);
    most = member_ns[member] > member_ns[most] ? member : most;
  }
  /* Among like ranks, chance puts the path on one. */
  bool is_held = member_ns[most] - member_ns[job->member] > HOLDING_SHARE * all_ns &&
                 all_ns - parspan_member_longest_ns(job->graph, job->member, job->own_costs, rate) >
                     HOLDING_SHARE * all_ns;
  return is_held ? most : job->member;
}
