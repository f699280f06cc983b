/* A scenario evaluated, and its work and span shared out among regions and sampled code. */
#pragma once

#include "whatif/scenario.h"

typedef struct {
  ParspanScenario *scenario;
  ParspanEvaluation *evaluation;
  ParspanEvaluation *blocking; /* with blocked time in the span; it may be the same one */
  uint64_t *mix_work_ns;
  uint64_t *mix_critical_ns;
  uint64_t *context_work_ns; /* 0 for context 0 */
  uint64_t *context_critical_ns;
} ParspanTrial;

/* Takes ownership of `scenario`. */
ParspanTrial *parspan_trial_new(ParspanScenario *scenario);
void parspan_trial_free(ParspanTrial *trial);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanTrial, parspan_trial_free)

/* An estimate from samples, with its variances. */
typedef struct {
  double work_ns;
  double critical_ns;
  double work_variance;
  double critical_variance;
  uint64_t hits;
} ParspanShare;

/* Sums by a key that each stack has. Stack 0 stands for time that was not sampled. */
ParspanShare *parspan_trial_share(const ParspanTrial *trial, const uint32_t *key_of_stack,
                                  uint32_t n_keys);

/* An ingredient's shares of its mix's work and span under the scenario. */
ParspanShare parspan_scenario_weigh(const ParspanScenario *scenario, uint32_t mix,
                                    const ParspanIngredient *ingredient);
