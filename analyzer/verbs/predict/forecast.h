/* A report's time on some number of cores. */
#pragma once

#include "profiles/report.h"
#include "whatif/simulate.h"

/* The work, the runtime's overhead, and the blocking that keeps a core from other work. */
uint64_t parspan_forecast_one_core_ns(const ParspanReport *report);
/* What the work, the span and the locks allow. */
uint64_t parspan_forecast_least_ns(const ParspanReport *report, uint32_t cores);
/* Simulated; or with no `layout`, from the bounds alone, which takes no time. */
uint64_t parspan_forecast_ns(const ParspanReport *report, const ParspanLayout *layout,
                             uint32_t cores);

typedef struct {
  uint32_t cores;
  uint64_t time_ns;
  uint64_t lower_ns;
  uint64_t upper_ns;
  double speedup;
  bool is_ceiling; /* no profile shows how the work grows on this many cores */
} ParspanPoint;

/* Fills in its time and bounds. `worst` has the costs for the upper one, and that burdened span. */
void parspan_forecast_point(ParspanPoint *point, const ParspanLayout *layout,
                            const ParspanReport *likely, const ParspanReport *worst,
                            uint64_t burdened_ns);

/* NULL for a graph that would take longer to simulate than it took to build. */
ParspanLayout *parspan_forecast_layout_if_quick(const ParspanReport *report, const GArray *changes);

/* How many of the recorded run's threads could make progress at once. */
uint32_t parspan_forecast_recorded_cores(const ParspanReport *report);
/* Adds what any forecast from this report alone leaves out. */
void parspan_forecast_warn(const ParspanReport *report, bool is_alone, GPtrArray *warnings);
