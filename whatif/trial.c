#include "whatif/trial.h"

/* A path that sleeps may be short in CPU time, so it is looked for with blocking counted. It ends
 * with the main thread: a helper that sleeps through the run holds nothing up. */
static ParspanEvaluation *evaluate_blocking(const ParspanTrial *trial) {
  const ParspanGraph *graph = trial->scenario->run->graph;
  if (!parspan_graph_blocks(graph))
    return trial->evaluation;
  return parspan_evaluate(trial->scenario->run->skeleton, parspan_scenario_costs,
                          &(ParspanSweep){.scenario = trial->scenario, .add_blocking = true},
                          graph->totals.final_strand);
}

ParspanTrial *parspan_trial_new(ParspanScenario *scenario) {
  const ParspanRun *run = scenario->run;
  const ParspanGraph *graph = run->graph;
  ParspanTrial *trial = g_new(ParspanTrial, 1);
  *trial = (ParspanTrial){.scenario = scenario,
                          .mix_work_ns = g_new0(uint64_t, run->mixes->mixes.count),
                          .mix_critical_ns = g_new0(uint64_t, run->mixes->mixes.count),
                          .context_work_ns = g_new0(uint64_t, graph->contexts.count),
                          .context_critical_ns = g_new0(uint64_t, graph->contexts.count)};
  ParspanSweep sweep = {.scenario = trial->scenario,
                        .add_blocking = false,
                        .mix_work_ns = trial->mix_work_ns,
                        .context_work_ns = trial->context_work_ns};
  trial->evaluation = parspan_evaluate(run->skeleton, parspan_scenario_costs, &sweep, 0);
  trial->blocking = evaluate_blocking(trial);
  for (uint32_t i = 0; i < trial->evaluation->path.count; i++) {
    ParspanStep step = parspan_path_step(trial->evaluation, i);
    uint32_t strand = parspan_graph_source_of(graph, step.strand);
    trial->mix_critical_ns[parspan_mixes_find(run->mixes, graph, strand)] += step.span_ns;
    trial->context_critical_ns[parspan_graph_context_of(graph, strand)] += step.span_ns;
  }
  return trial;
}

void parspan_trial_free(ParspanTrial *trial) {
  parspan_scenario_free(trial->scenario);
  if (trial->blocking != trial->evaluation)
    parspan_evaluation_free(trial->blocking);
  parspan_evaluation_free(trial->evaluation);
  g_free(trial->mix_work_ns);
  g_free(trial->mix_critical_ns);
  g_free(trial->context_work_ns);
  g_free(trial->context_critical_ns);
  g_free(trial);
}

ParspanShare parspan_scenario_weigh(const ParspanScenario *scenario, uint32_t mix,
                                    const ParspanIngredient *ingredient) {
  const ParspanMixEffect *whole = &scenario->mix_effects[mix];
  ParspanEffect effect = parspan_scenario_effect_of_stack(scenario, ingredient->stack);
  double kept = parspan_scenario_kept(scenario, mix, ingredient);
  double work = kept * ingredient->share / effect.speedup;
  if (kept <= 0 || whole->work <= 0)
    return (ParspanShare){0};
  return (ParspanShare){.work_ns = work / whole->work,
                        .critical_ns = work / effect.width / (whole->serial + whole->spread),
                        .hits = ingredient->hits};
}

/* Each mix is a binomial sample. One more hit and one more miss keep a share of 0 or 1 from looking
 * certain. */
static void add_to_share(ParspanShare *share, const ParspanShare *part, const ParspanMix *mix,
                         double work_ns, double critical_ns) {
  double likelihood = ((double)part->hits + 1) / ((double)mix->hits + 2);
  double variance = likelihood * (1 - likelihood) / mix->hits;
  share->work_ns += part->work_ns * work_ns;
  share->critical_ns += part->critical_ns * critical_ns;
  share->work_variance += variance * work_ns * work_ns;
  share->critical_variance += variance * critical_ns * critical_ns;
  share->hits += part->hits;
}

ParspanShare *parspan_trial_share(const ParspanTrial *trial, const uint32_t *key_of_stack,
                                  uint32_t n_keys) {
  const ParspanMixes *mixes = trial->scenario->run->mixes;
  ParspanShare *shares = g_new0(ParspanShare, n_keys);
  g_autofree ParspanShare *parts = g_new0(ParspanShare, n_keys);
  for (uint32_t m = 0; m < mixes->mixes.count; m++) {
    const ParspanMix *mix = &mixes->mixes.at[m];
    ParspanShare rest = {.work_ns = 1, .critical_ns = 1};
    for (uint32_t i = mix->first_ingredient; i < mix->first_ingredient + mix->n_ingredients; i++) {
      ParspanShare weight = parspan_scenario_weigh(trial->scenario, m, &mixes->ingredients.at[i]);
      ParspanShare *part = &parts[key_of_stack[mixes->ingredients.at[i].stack]];
      *part = (ParspanShare){.work_ns = part->work_ns + weight.work_ns,
                             .critical_ns = part->critical_ns + weight.critical_ns,
                             .hits = part->hits + weight.hits};
      rest = (ParspanShare){.work_ns = rest.work_ns - weight.work_ns,
                            .critical_ns = rest.critical_ns - weight.critical_ns};
    }
    for (uint32_t i = mix->first_ingredient; i < mix->first_ingredient + mix->n_ingredients; i++) {
      uint32_t key = key_of_stack[mixes->ingredients.at[i].stack];
      if (parts[key].hits)
        add_to_share(&shares[key], &parts[key], mix, (double)trial->mix_work_ns[m],
                     (double)trial->mix_critical_ns[m]);
      parts[key] = (ParspanShare){0};
    }
    shares[key_of_stack[0]].work_ns += MAX(rest.work_ns, 0) * (double)trial->mix_work_ns[m];
    shares[key_of_stack[0]].critical_ns +=
        MAX(rest.critical_ns, 0) * (double)trial->mix_critical_ns[m];
  }
  return shares;
}
