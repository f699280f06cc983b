/* Asks the forecast about each outlook, by growing the largest run's sites as their models do. */
#include "verbs/model/model.h"

#include "whatif/growth.h"

#include <math.h>

/* A site's work and chain that grow within this factor of each other keep their shape. */
#define SAME_SHAPE 1.15

static double end_of(const ParspanEstimate *estimate, ParspanGrowthEnd end) {
  const double ends[] = {estimate->lower_ns, estimate->ns, estimate->upper_ns};
  return ends[end];
}

static double times(double grown, double measured) {
  return measured > 0 ? CLAMP(grown / measured, 1 / PARSPAN_MAX_FACTOR, G_MAXUINT32) : 1;
}

static double growth_of(const ParspanFit *fit, const ParspanSetting *from, const ParspanSetting *to,
                        double otherwise) {
  return fit ? times(parspan_fit_value(fit, to), parspan_fit_value(fit, from)) : otherwise;
}

/* A count that has no formula grows with the work, so that each one stays as small as it was. */
static ParspanSiteGrowth grow_site(const ParspanModel *model, const ParspanOutlook *outlook,
                                   uint32_t site, ParspanGrowthEnd end) {
  const ParspanObservation *run = parspan_study_largest(model->study);
  const ParspanReading *reading = parspan_observation_read(run, site);
  const ParspanCountFits *count = &g_array_index(model->census.sites, ParspanCountFits, site);
  const ParspanCurve *blocked = model->program[PARSPAN_QUANTITY_BLOCKED];
  const ParspanSetting *from = &run->take.at;
  const ParspanEstimate *estimates = outlook->by_curve;
  double work = times(end_of(&estimates[model->of_sites[PARSPAN_QUANTITY_WORK][site]->index], end),
                      reading->work_ns);
  double chain = times(end_of(&estimates[model->of_sites[PARSPAN_QUANTITY_SPAN][site]->index], end),
                       reading->chain_ns);
  double starts = growth_of(count->instances, from, &outlook->at, work);
  return (ParspanSiteGrowth){.work = work,
                             .chain = fmax(work / chain, chain / work) < SAME_SHAPE ? work : chain,
                             .starts = starts,
                             .pieces = growth_of(count->iterations, from, &outlook->at, work),
                             .held = growth_of(model->held, from, &outlook->at, starts),
                             .blocked =
                                 growth_of(blocked ? blocked->fit : NULL, from, &outlook->at, 1),
                             .bytes = growth_of(model->census.resident, from, &outlook->at, 1),
                             .faults = growth_of(model->census.faults, from, &outlook->at, work)};
}

static ParspanForecast forecast_at(const ParspanModel *model, const ParspanOutlook *outlook,
                                   const ParspanReport *largest, uint32_t cores) {
  size_t n_sites = largest->run->graph->n_sites;
  g_autofree uint32_t *numbers = parspan_study_number_sites(model->study, largest);
  g_autofree ParspanSiteGrowth *all = g_new(ParspanSiteGrowth, PARSPAN_N_GROWTHS * n_sites);
  ParspanSiteGrowth *growths[PARSPAN_N_GROWTHS];
  for (ParspanGrowthEnd end = 0; end < PARSPAN_N_GROWTHS; end++) {
    growths[end] = all + end * n_sites;
    for (size_t site = 0; site < n_sites; site++)
      growths[end][site] = numbers[site] == PARSPAN_NO_MATCH
                               ? PARSPAN_NO_GROWTH
                               : grow_site(model, outlook, numbers[site], end);
  }
  return parspan_forecast_grown(largest->outcome, growths, cores);
}

/* NULL if it can have one. */
static const char *why_no_forecast(const ParspanModel *model, const ParspanOutlook *outlook,
                                   const ParspanReport *largest) {
  if (parspan_study_find_parameter(model->study, PARSPAN_THREADS_PARAMETER) >= 0)
    return "a forecast chooses the threads itself, so it needs runs with one number of them";
  if (largest->job)
    return "the models are of one rank, and not of the job";
  double most_ns = outlook->estimates[PARSPAN_QUANTITY_WORK].upper_ns;
  return isinf(most_ns)                 ? "the work has no upper bound"
         : most_ns < PARSPAN_LONGEST_NS ? NULL
                                        : "the work may take more than a century";
}

void parspan_model_forecast(ParspanModel *model, const ParspanReport *largest, uint32_t cores) {
  for (guint i = 0; i < model->outlooks->len; i++) {
    ParspanOutlook *outlook = &g_array_index(model->outlooks, ParspanOutlook, i);
    g_autofree char *setting = parspan_study_describe(model->study, &outlook->at);
    const char *reason = why_no_forecast(model, outlook, largest);
    if (reason)
      g_ptr_array_add(model->warnings,
                      g_strdup_printf("There is no speed-up for %s: %s.", setting, reason));
    else
      outlook->forecast = forecast_at(model, outlook, largest, cores);
  }
}
