#include "whatif/job/slowness.h"

#include "whatif/forecast.h"

#include <math.h>

/* A rank with less parallel work than this share says little about how fast that runs. */
#define TELLING_SHARE 0.02
#define UNLIMITED (PARSPAN_SLOWNESS_POINTS - 1)

G_STATIC_ASSERT(1U << (UNLIMITED - 1) == PARSPAN_MAX_CORES);

double parspan_slowness_from(const ParspanOutcome *outcome, uint64_t own_ns, uint32_t cores) {
  double prior_ns = TELLING_SHARE * (double)outcome->work_ns + 1;
  double rest_ns = (double)(outcome->work_ns - MIN(outcome->span_ns, outcome->work_ns));
  double taken_ns = (double)(own_ns - MIN(outcome->blocked_span_ns, own_ns));
  return (taken_ns + (cores ? prior_ns / cores : 0)) / (rest_ns + prior_ns);
}

ParspanSlowness parspan_slowness_estimate(const ParspanOutcome *outcome) {
  ParspanSlowness slowness;
  for (int i = 0; i < UNLIMITED; i++)
    slowness.on[i] =
        (float)parspan_slowness_from(outcome, parspan_forecast_rough_ns(outcome, 1U << i), 1U << i);
  slowness.on[UNLIMITED] =
      (float)parspan_slowness_from(outcome, parspan_outcome_least_ns(outcome), 0);
  return slowness;
}

double parspan_slowness_on(const ParspanSlowness *slowness, uint32_t cores) {
  if (!cores)
    return slowness->on[UNLIMITED];
  double place = log2(MIN(cores, PARSPAN_MAX_CORES));
  int below = (int)place;
  return pow(slowness->on[below], 1 - (place - below)) *
         pow(slowness->on[below + 1], place - below);
}
