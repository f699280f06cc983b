/* An outcome on some number of cores. Every verb's times, speed-ups and gains come from here. */
#pragma once

#include "whatif/outcome.h"

/* A span that owes less to how this run divided its work counts as the program's own. */
#define PARSPAN_CAPPED_SHARE 0.10
/* What it owes, as a share of the least time on those cores. */
double parspan_forecast_capped_share(const ParspanOutcome *outcome, uint32_t cores);

/* Speed-ups are over the program as it was recorded, on one core with one thread. */
typedef struct {
  const char *machine;
  uint32_t cores;
  bool is_of_job;      /* whose ranks each have those cores */
  uint32_t best_cores; /* the fewest that come within 5% of the best time on up to `cores` */
  uint64_t one_core_ns;
  uint64_t time_ns;
  uint64_t shortest_ns; /* the range that the true time usually lies in */
  uint64_t longest_ns;
  double speedup;
  double least_speedup;
  double most_speedup;
  double ceiling; /* on any number of cores, over this outcome's own time on one */
} ParspanForecast;

ParspanForecast parspan_forecast(const ParspanOutcome *outcome, uint32_t cores);

/* These give one of its figures, for less work. */
uint64_t parspan_forecast_time_ns(const ParspanOutcome *outcome, uint32_t cores);
double parspan_forecast_speedup(const ParspanOutcome *outcome, uint32_t cores);
/* How many times as fast a changed outcome is as the recorded one, both on these cores. */
double parspan_forecast_gain(const ParspanOutcome *changed, uint32_t cores);
/* For a rank, the time if it waited for no other. */
uint64_t parspan_forecast_own_ns(const ParspanOutcome *outcome, uint32_t cores);
/* Likewise, if the runtime cost nothing, and no thread slowed another. */
uint64_t parspan_forecast_ideal_ns(const ParspanOutcome *outcome, uint32_t cores);
/* A rank's own time without a simulation: its span, and its other work divided evenly. */
uint64_t parspan_forecast_rough_ns(const ParspanOutcome *outcome, uint32_t cores);
