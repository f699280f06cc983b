/* The forecast for a larger input than any that was run: a recorded graph with each site grown. */
#pragma once

#include "whatif/forecast.h"

/* A figure at the least, likeliest and most that it may be. */
typedef enum {
  PARSPAN_GROWTH_LEAST,
  PARSPAN_GROWTH_LIKELY,
  PARSPAN_GROWTH_MOST,
  PARSPAN_N_GROWTHS,
} ParspanGrowthEnd;

/* Each of `growths` has one for each of the run's sites. The forecast's ranges cover the least and
 * the most work, each with the shortest and the longest chains. `recorded` must be of no job. */
ParspanForecast parspan_forecast_grown(const ParspanOutcome *recorded,
                                       ParspanSiteGrowth *const growths[PARSPAN_N_GROWTHS],
                                       uint32_t cores);
