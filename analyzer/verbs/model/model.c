/* Fits each site, and adds the sites up to the program. */
#include "verbs/model/model.h"

#include "profile/error.h"

#include <math.h>

#define LEAST_VALUES 3
/* What one interrupt, or a cold cache, adds to any cost. */
#define NOISE_NS 20000
/* This share of what looks like interrupts may be misjudged. */
#define NOISE_DOUBT 0.1
/* A chain below this, or with this share in interrupts, is at the noise floor. */
#define FLOOR_NS 300000
#define FLOOR_SHARE 0.5
/* Locks and blocking get a model if they take this long in some run. */
#define LEAST_LIMIT_NS 1e6
#define LIMIT_NOISE_NS 200000
/* Code that touches under this share of the growing memory does not depend on where that lives. */
#define LOCAL_SHARE 0.05

static double measured_of(const ParspanObservation *run, ParspanQuantity quantity) {
  const double values[] = {run->work_ns, run->span_ns, run->locked_ns, run->blocked_ns};
  return values[quantity];
}

static ParspanCurve *add_curve(ParspanModel *model, ParspanQuantity quantity,
                               const ParspanStudySite *site) {
  const GPtrArray *runs = model->study->runs;
  ParspanCurve *curve = g_new(ParspanCurve, 1);
  *curve = (ParspanCurve){.quantity = quantity,
                          .site = site,
                          .index = model->curves->len,
                          .measured_ns = g_new0(double, runs->len)};
  for (guint i = 0; !site && i < runs->len; i++)
    curve->measured_ns[i] = measured_of(runs->pdata[i], quantity);
  g_ptr_array_add(model->curves, curve);
  return curve;
}

/* `data` has a value and its noise for each run, and gets the settings. */
static ParspanEvidence evidence_of(const ParspanModel *model, ParspanDatum *data) {
  const ParspanStudy *study = model->study;
  for (guint i = 0; i < study->runs->len; i++)
    data[i].at = ((const ParspanObservation *)study->runs->pdata[i])->take.at;
  return (ParspanEvidence){.data = data,
                           .count = study->runs->len,
                           .n_parameters = study->n_parameters,
                           .effects = model->design->effects,
                           .counted = model->census.terms,
                           .has_counts = model->census.has_counts};
}

static void fit_curve(ParspanCurve *curve, const ParspanEvidence *evidence) {
  curve->fit = parspan_fit_new(evidence);
  curve->error =
      parspan_relative_error(curve->measured_ns, curve->fit->held_out_ns, evidence->count);
}

static void fit_site(ParspanModel *model, ParspanCurve *curve, uint32_t site, ParspanDatum *data) {
  const ParspanObservation *largest = parspan_study_largest(model->study);
  const ParspanMemory *memory = model->census.memory;
  const ParspanFit *count = curve->count ? parspan_count_fits_choose(curve->count) : NULL;
  double bytes = parspan_observation_read(largest, site)->bytes;
  bool is_local = memory && bytes > 0 &&
                  bytes < LOCAL_SHARE * parspan_formula_value(&memory->bytes, &largest->take.at);
  curve->has_step = parspan_study_level_kernel(model->study, site, data);
  ParspanEvidence evidence = evidence_of(model, data);
  evidence.own_count = count ? parspan_fit_formula(count) : NULL;
  evidence.has_counts &= curve->quantity != PARSPAN_QUANTITY_WORK || !parspan_pool_has(model, site);
  evidence.is_recursive = curve->site->is_recursive;
  evidence.memory = is_local ? NULL : memory;
  fit_curve(curve, &evidence);
  model->of_sites[curve->quantity][site] = curve;
}

static void add_work(ParspanModel *model, uint32_t site) {
  const ParspanStudy *study = model->study;
  ParspanCurve *curve = add_curve(model, PARSPAN_QUANTITY_WORK, study->sites->pdata[site]);
  g_autofree ParspanDatum *data = g_new(ParspanDatum, study->runs->len);
  bool is_pooled = parspan_pool_has(model, site);
  for (guint i = 0; i < study->runs->len; i++) {
    const ParspanReading *reading = parspan_observation_read(study->runs->pdata[i], site);
    curve->measured_ns[i] = reading->work_ns;
    data[i].ns = is_pooled ? parspan_pool_share_ns(model, site, i) : reading->work_ns;
    data[i].noise_ns = NOISE_NS + NOISE_DOUBT * reading->noise_ns;
  }
  curve->count = is_pooled ? NULL : &g_array_index(model->census.sites, ParspanCountFits, site);
  fit_site(model, curve, site, data);
}

/* The longest of many strands has caught the worst of many interrupts, which grows with their
 * number. So every run is given the largest one's interrupts, and only the rest can show growth. */
static void add_chain(ParspanModel *model, uint32_t site) {
  const ParspanStudy *study = model->study;
  const ParspanReading *top = parspan_observation_read(parspan_study_largest(study), site);
  bool is_interrupts = top->noise_ns > FLOOR_SHARE * top->chain_ns;
  ParspanCurve *curve = add_curve(model, PARSPAN_QUANTITY_SPAN, study->sites->pdata[site]);
  g_autofree ParspanDatum *data = g_new(ParspanDatum, study->runs->len);
  for (guint i = 0; i < study->runs->len; i++) {
    const ParspanReading *reading = parspan_observation_read(study->runs->pdata[i], site);
    curve->measured_ns[i] = reading->chain_ns;
    data[i].ns = reading->chain_ns + (is_interrupts ? top->noise_ns - reading->noise_ns : 0);
    data[i].noise_ns = NOISE_NS + (is_interrupts ? NOISE_DOUBT * top->noise_ns : reading->noise_ns);
    if (top->has_found_loop && !reading->has_found_loop) /* it ran as one piece for all we know */
      data[i] = (ParspanDatum){.ns = fmin(data[i].ns, top->chain_ns),
                               .noise_ns = NOISE_NS + top->chain_ns};
  }
  fit_site(model, curve, site, data);
  curve->is_noise = is_interrupts || (top->chain_ns < FLOOR_NS &&
                                      parspan_formula_is_constant(parspan_fit_formula(curve->fit)));
  if (is_interrupts)
    curve->at_worst = (ParspanAddend){model->of_sites[PARSPAN_QUANTITY_WORK][site],
                                      top->chain_ns / fmax(top->work_ns, top->chain_ns)};
  curve->basis = curve->site->basis;
}

static void add_limit(ParspanModel *model, ParspanQuantity quantity) {
  const GPtrArray *runs = model->study->runs;
  g_autofree ParspanDatum *data = g_new(ParspanDatum, runs->len);
  bool matters = false;
  for (guint i = 0; i < runs->len; i++) {
    data[i].ns = measured_of(runs->pdata[i], quantity);
    data[i].noise_ns = LIMIT_NOISE_NS;
    const ParspanObservation *run = runs->pdata[i];
    matters |= (quantity == PARSPAN_QUANTITY_LOCKED ? run->held_ns : data[i].ns) >= LEAST_LIMIT_NS;
  }
  ParspanEvidence evidence = evidence_of(model, data);
  if (matters)
    fit_curve(model->program[quantity] = add_curve(model, quantity, NULL), &evidence);
}

static ParspanFit *fit_held(const ParspanModel *model) {
  const GPtrArray *runs = model->study->runs;
  g_autofree ParspanDatum *data = g_new(ParspanDatum, runs->len);
  for (guint i = 0; i < runs->len; i++)
    data[i] = (ParspanDatum){.ns = ((const ParspanObservation *)runs->pdata[i])->held_ns,
                             .noise_ns = NOISE_NS};
  ParspanEvidence evidence = evidence_of(model, data);
  return model->program[PARSPAN_QUANTITY_LOCKED] ? parspan_fit_new(&evidence) : NULL;
}

static GPtrArray *add_up_work(const ParspanModel *model) {
  GArray *sum = g_array_new(FALSE, FALSE, sizeof(ParspanAddend));
  for (uint32_t site = 0; site < model->study->sites->len; site++)
    g_array_append_vals(sum, &(ParspanAddend){model->of_sites[PARSPAN_QUANTITY_WORK][site], 1}, 1);
  GPtrArray *branches = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
  g_ptr_array_add(branches, sum);
  return branches;
}

static void find_error(ParspanCurve *curve, guint n_runs) {
  g_autofree double *held_out_ns = g_new0(double, n_runs);
  for (guint b = 0; b < curve->branches->len; b++) {
    const GArray *branch = curve->branches->pdata[b];
    for (guint run = 0; run < n_runs; run++) {
      double ns = 0;
      for (guint i = 0; i < branch->len; i++) {
        const ParspanAddend *addend = &g_array_index(branch, ParspanAddend, i);
        ns += addend->share * addend->curve->fit->held_out_ns[run];
      }
      held_out_ns[run] = fmax(held_out_ns[run], ns);
    }
  }
  curve->error = parspan_relative_error(curve->measured_ns, held_out_ns, n_runs);
}

static void add_up(ParspanModel *model, const GArray *settings) {
  const GPtrArray *runs = model->study->runs;
  ParspanCurve *work = model->program[PARSPAN_QUANTITY_WORK];
  ParspanCurve *span = model->program[PARSPAN_QUANTITY_SPAN];
  work->branches = add_up_work(model);
  span->branches = parspan_model_find_paths(model, settings);
  find_error(work, runs->len);
  find_error(span, runs->len);
  for (guint i = 0; i < runs->len; i++)
    span->basis = MAX(span->basis, ((const ParspanObservation *)runs->pdata[i])->basis);
}

static double weigh(const ParspanModel *model, uint32_t site, const ParspanSetting *at) {
  double weight = 0;
  for (ParspanQuantity q = PARSPAN_QUANTITY_WORK; q <= PARSPAN_QUANTITY_SPAN; q++)
    weight += parspan_curve_value(model->of_sites[q][site], at) /
              fmax(parspan_curve_value(model->program[q], at), 1);
  return weight;
}

static int by_weight(const void *a, const void *b, void *data) {
  double first = ((double *)data)[(*(ParspanCurve *const *)a)->index];
  double second = ((double *)data)[(*(ParspanCurve *const *)b)->index];
  return (first < second) - (first > second);
}

/* The sort is stable, so a site's two curves stay together. */
static void sort_curves(ParspanModel *model, const ParspanSetting *at) {
  g_autofree double *weights = g_new(double, model->curves->len);
  for (guint i = 0; i < model->curves->len; i++)
    weights[i] = INFINITY;
  for (uint32_t site = 0; site < model->study->sites->len; site++)
    weights[model->of_sites[PARSPAN_QUANTITY_WORK][site]->index] =
        weights[model->of_sites[PARSPAN_QUANTITY_SPAN][site]->index] = weigh(model, site, at);
  g_ptr_array_sort_with_data(model->curves, by_weight, weights);
  for (guint i = 0; i < model->curves->len; i++)
    ((ParspanCurve *)model->curves->pdata[i])->index = i;
}

static gboolean check_values(const ParspanStudy *study, uint32_t p, GError **error) {
  const ParspanParameter *parameter = &study->parameters[p];
  guint count = 0;
  for (guint level = 0; level < parameter->values->len; level++) {
    bool is_measured = false;
    for (guint i = 0; i < study->runs->len; i++)
      is_measured |= ((const ParspanObservation *)study->runs->pdata[i])->take.at.of[p] ==
                     parspan_parameter_value(parameter, level);
    count += is_measured;
  }
  return count >= LEAST_VALUES ||
         parspan_fail(
             error, PARSPAN_ERROR_FAILED,
             "nothing is fitted: %s has whole runs at %u of its values, and a fit needs "
             "%d. Give the full command again to make the runs that failed or are missing.",
             parameter->name, count, LEAST_VALUES);
}

static void clear_outlook(void *data) {
  ParspanOutlook *outlook = data;
  g_array_unref(outlook->sites);
  g_free(outlook->by_curve);
  g_free(outlook->verdict);
}

static void fit_all(ParspanModel *model, const GArray *settings) {
  guint n_sites = model->study->sites->len;
  for (ParspanQuantity q = PARSPAN_QUANTITY_WORK; q <= PARSPAN_QUANTITY_SPAN; q++) {
    model->program[q] = add_curve(model, q, NULL);
    model->of_sites[q] = g_new(ParspanCurve *, n_sites);
  }
  add_limit(model, PARSPAN_QUANTITY_LOCKED);
  add_limit(model, PARSPAN_QUANTITY_BLOCKED);
  model->held = fit_held(model);
  parspan_pool_find(model);
  for (uint32_t site = 0; site < n_sites; site++) {
    add_work(model, site);
    add_chain(model, site);
  }
  add_up(model, settings);
}

/* With no setting to answer for, the formulas still have to hold well beyond the runs. */
static GArray *list_far_settings(const ParspanStudy *study) {
  GArray *settings = g_array_new(FALSE, FALSE, sizeof(ParspanSetting));
  for (uint32_t p = 0; p < study->n_parameters; p++) {
    ParspanSetting far = parspan_study_corner(study, true);
    far.of[p] *= far.of[p] / parspan_parameter_value(&study->parameters[p], 0);
    g_array_append_val(settings, far);
  }
  return settings;
}

ParspanModel *parspan_model_new(const ParspanStudy *study, const ParspanDesign *design,
                                const GArray *settings, GError **error) {
  for (uint32_t p = 0; p < study->n_parameters; p++)
    if (!check_values(study, p, error))
      return NULL;
  if (!parspan_solver_load(error))
    return NULL;
  ParspanModel *model = g_new(ParspanModel, 1);
  *model =
      (ParspanModel){.study = study,
                     .design = design,
                     .census = parspan_census_fit(study, design),
                     .curves = g_ptr_array_new_with_free_func((GDestroyNotify)parspan_curve_free),
                     .outlooks = g_array_new(FALSE, FALSE, sizeof(ParspanOutlook)),
                     .warnings = g_ptr_array_new_with_free_func(g_free)};
  g_array_set_clear_func(model->outlooks, clear_outlook);
  const ParspanSetting *asked = (const ParspanSetting *)settings->data;
  g_autoptr(GArray) far = list_far_settings(study);
  fit_all(model, settings->len ? settings : far);
  sort_curves(model, settings->len ? asked : &parspan_study_largest(study)->take.at);
  for (guint i = 0; i < settings->len; i++) {
    ParspanOutlook outlook = parspan_model_look(model, &asked[i]);
    g_array_append_val(model->outlooks, outlook);
  }
  parspan_model_warn(model);
  return model;
}

void parspan_model_free(ParspanModel *model) {
  g_array_unref(model->outlooks);
  g_ptr_array_unref(model->curves);
  g_free((void *)model->of_sites[PARSPAN_QUANTITY_WORK]);
  g_free((void *)model->of_sites[PARSPAN_QUANTITY_SPAN]);
  parspan_census_clear(&model->census);
  g_free(model->pool.work_ns);
  g_clear_pointer(&model->held, parspan_fit_free);
  g_ptr_array_unref(model->warnings);
  g_free(model);
}
