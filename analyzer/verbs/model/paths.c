/* The span is a maximum over paths, and so has no one formula. A site's chain does: it is the same
 * whether or not the path goes through it. So chains are fitted, and a path is a share of each. */
#include "verbs/model/model.h"

#include <math.h>

/* A path is kept if it is longer than the others by this factor, where the model is asked. */
#define LEAD 1.02
/* A smaller run's own path is needed if the others miss its span by this factor. */
#define MISS 1.15

/* The run's critical path, or else the longest one that has a site's whole chain. */
static GArray *path_of(const ParspanModel *model, const ParspanObservation *run,
                       const GArray *through) {
  GArray *path = g_array_new(FALSE, FALSE, sizeof(ParspanAddend));
  for (uint32_t site = 0; site < run->readings->len; site++) {
    const ParspanReading *reading = parspan_observation_read(run, site);
    double ns = !through              ? reading->critical_ns
                : site < through->len ? g_array_index(through, double, site)
                                      : 0;
    ParspanAddend addend = {model->of_sites[PARSPAN_QUANTITY_SPAN][site],
                            ns < reading->chain_ns ? ns / reading->chain_ns : 1};
    if (ns > 0)
      g_array_append_val(path, addend);
  }
  return path;
}

typedef struct {
  const ParspanModel *model;
  GPtrArray *estimates; /* for each setting, those of every curve */
  GPtrArray *paths;
} Race;

/* One that leads only at its upper bound still widens the interval. */
static bool leads(const Race *race, const GArray *path) {
  for (guint s = 0; s < race->estimates->len; s++) {
    ParspanEstimate own = parspan_branch_estimate(path, race->estimates->pdata[s]);
    ParspanEstimate longest = parspan_branches_estimate(race->paths, race->estimates->pdata[s]);
    if (own.ns > LEAD * longest.ns || own.upper_ns > LEAD * longest.upper_ns)
      return true;
  }
  return false;
}

/* Each site's chain, from the run in which that is longest. */
static void enter_rivals(Race *race) {
  const ParspanStudy *study = race->model->study;
  for (uint32_t site = 0; site < study->sites->len; site++) {
    const ParspanObservation *best = parspan_study_largest(study);
    for (guint i = 0; i < study->runs->len; i++)
      if (parspan_observation_read(study->runs->pdata[i], site)->chain_ns >
          MISS * parspan_observation_read(best, site)->chain_ns)
        best = study->runs->pdata[i];
    g_autoptr(GArray) path =
        path_of(race->model, best, parspan_observation_read(best, site)->through);
    if (leads(race, path))
      g_ptr_array_add(race->paths, g_steal_pointer(&path));
  }
}

static void enter_missed(Race *race) {
  const GPtrArray *runs = race->model->study->runs;
  for (guint i = 0; i < runs->len; i++) {
    const ParspanObservation *run = runs->pdata[i];
    g_autoptr(GArray) path = path_of(race->model, run, NULL);
    double ns = parspan_curve_value(&(ParspanCurve){.branches = race->paths}, &run->take.at);
    if (fmin(run->span_ns, parspan_branch_value(path, &run->take.at)) > MISS * ns)
      g_ptr_array_add(race->paths, g_steal_pointer(&path));
  }
}

GPtrArray *parspan_model_find_paths(const ParspanModel *model, const GArray *settings) {
  g_autoptr(GPtrArray) estimates = g_ptr_array_new_with_free_func(g_free);
  for (guint s = 0; s < settings->len; s++)
    g_ptr_array_add(estimates,
                    parspan_model_estimate(model, &g_array_index(settings, ParspanSetting, s)));
  Race race = {.model = model,
               .estimates = estimates,
               .paths = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref)};
  g_ptr_array_add(race.paths, path_of(model, parspan_study_largest(model->study), NULL));
  enter_missed(&race);
  enter_rivals(&race);
  return race.paths;
}
