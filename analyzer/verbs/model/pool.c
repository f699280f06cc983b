/* A program may choose its routines by the size, as a fast Fourier transform does. Work then passes
 * between sites, so that no formula fits one of them, though one fits their sum. */
#include "verbs/model/model.h"

/* A site shows this if a larger run leaves it under this share of the work that it had, and it had
 * that share of its run's. */
#define LEFT_SHARE 0.2
#define LEAST_SHARE 0.01

static bool is_below(const ParspanSetting *low, const ParspanSetting *high) {
  for (size_t p = 0; p < PARSPAN_MAX_PARAMETERS; p++)
    if (low->of[p] > high->of[p])
      return false;
  return !parspan_setting_equal(low, high);
}

/* Its count must fall too, since a slow run has the same counts as a quick one. */
static bool loses_work(const ParspanObservation *small, const ParspanObservation *large,
                       uint32_t site) {
  const ParspanReading *before = parspan_observation_read(small, site);
  const ParspanReading *after = parspan_observation_read(large, site);
  return is_below(&small->take.at, &large->take.at) && large->work_ns > small->work_ns &&
         before->work_ns > LEAST_SHARE * small->work_ns && after->count < before->count &&
         after->work_ns < LEFT_SHARE * before->work_ns;
}

/* The kind of the first site that does, or NULL. */
static const char *find_passing_kind(const ParspanStudy *study) {
  const GPtrArray *runs = study->runs;
  for (uint32_t site = 0; site < study->sites->len; site++)
    for (guint i = 0; i < runs->len * runs->len; i++)
      if (loses_work(runs->pdata[i / runs->len], runs->pdata[i % runs->len], site))
        return ((const ParspanStudySite *)study->sites->pdata[site])->kind;
  return NULL;
}

/* A site whose work is mostly one chain follows that chain, which is fitted alone. */
bool parspan_pool_has(const ParspanModel *model, uint32_t site) {
  const ParspanStudySite *own = model->study->sites->pdata[site];
  const ParspanReading *top = parspan_observation_read(parspan_study_largest(model->study), site);
  const ParspanCountFits *count = &g_array_index(model->census.sites, ParspanCountFits, site);
  return model->pool.kind && !g_strcmp0(own->kind, model->pool.kind) && !own->is_serial &&
         2 * top->chain_ns <= top->work_ns && !parspan_count_fits_are_exact(count);
}

void parspan_pool_find(ParspanModel *model) {
  const ParspanStudy *study = model->study;
  model->pool.kind = find_passing_kind(study);
  model->pool.work_ns = g_new0(double, study->runs->len);
  for (uint32_t site = 0; site < study->sites->len; site++) {
    if (!parspan_pool_has(model, site))
      continue;
    for (guint i = 0; i < study->runs->len; i++)
      model->pool.work_ns[i] += parspan_observation_read(study->runs->pdata[i], site)->work_ns;
  }
}

double parspan_pool_share_ns(const ParspanModel *model, uint32_t site, guint run) {
  const ParspanObservation *largest = parspan_study_largest(model->study);
  return parspan_observation_read(largest, site)->work_ns * model->pool.work_ns[run] /
         MAX(model->pool.work_ns[parspan_study_largest_index(model->study)], 1);
}
