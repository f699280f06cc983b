#include "whatif/growth.h"

/* With the work of one list of growths, and the chains of another. */
static ParspanForecast forecast_with(const ParspanOutcome *recorded, const ParspanSiteGrowth *works,
                                     const ParspanSiteGrowth *chains, uint32_t cores) {
  uint32_t n_sites = recorded->run->graph->n_sites;
  g_autofree ParspanSiteGrowth *growths = g_memdup2(works, n_sites * sizeof *works);
  for (uint32_t i = 0; i < n_sites; i++) {
    growths[i].chain = chains[i].chain;
    if (recorded->all_rows[i].site->kind == PARSPAN_SITE_SERIAL)
      growths[i].work = growths[i].chain;
  }
  g_autoptr(ParspanOutcome) outcome =
      parspan_outcome_under(NULL, parspan_scenario_new_grown(recorded->run, growths));
  outcome->machine = recorded->machine;
  return parspan_forecast(outcome, cores);
}

ParspanForecast parspan_forecast_grown(const ParspanOutcome *recorded,
                                       ParspanSiteGrowth *const growths[PARSPAN_N_GROWTHS],
                                       uint32_t cores) {
  const ParspanSiteGrowth *likely = growths[PARSPAN_GROWTH_LIKELY];
  const ParspanSiteGrowth *ends[] = {growths[PARSPAN_GROWTH_LEAST], growths[PARSPAN_GROWTH_MOST]};
  ParspanForecast forecast = forecast_with(recorded, likely, likely, cores);
  for (int i = 0; i < 4; i++) {
    ParspanForecast corner = forecast_with(recorded, ends[i / 2], ends[i % 2], cores);
    forecast.shortest_ns = MIN(forecast.shortest_ns, corner.shortest_ns);
    forecast.longest_ns = MAX(forecast.longest_ns, corner.longest_ns);
    forecast.least_speedup = MIN(forecast.least_speedup, corner.least_speedup);
    forecast.most_speedup = MAX(forecast.most_speedup, corner.most_speedup);
  }
  return forecast;
}
