/* Evaluates a model, and writes it out. */
#include "verbs/model/model.h"

#include <math.h>

/* A term or a branch is written if it adds this share somewhere. */
#define SHOWN_SHARE 0.02

const char *parspan_quantity_name(ParspanQuantity quantity) {
  static const char *const names[] = {"work", "span", "locked", "blocked"};
  return names[quantity];
}

void parspan_curve_free(ParspanCurve *curve) {
  g_clear_pointer(&curve->fit, parspan_fit_free);
  g_clear_pointer(&curve->branches, g_ptr_array_unref);
  g_free(curve->measured_ns);
  g_free(curve);
}

double parspan_branch_value(const GArray *branch, const ParspanSetting *at) {
  double ns = 0;
  for (guint i = 0; i < branch->len; i++) {
    const ParspanAddend *addend = &g_array_index(branch, ParspanAddend, i);
    ns += addend->share * parspan_fit_value(addend->curve->fit, at);
  }
  return ns;
}

double parspan_curve_value(const ParspanCurve *curve, const ParspanSetting *at) {
  double ns = curve->fit ? parspan_fit_value(curve->fit, at) : 0;
  for (guint i = 0; curve->branches && i < curve->branches->len; i++)
    ns = fmax(ns, parspan_branch_value(curve->branches->pdata[i], at));
  return ns;
}

static ParspanEstimate estimate_fitted(const ParspanCurve *curve, const ParspanSetting *at) {
  ParspanEstimate estimate = parspan_fit_estimate(curve->fit, at);
  const ParspanAddend *worst = &curve->at_worst;
  if (worst->curve)
    estimate.upper_ns =
        fmax(estimate.upper_ns, worst->share * parspan_curve_value(worst->curve, at));
  return estimate;
}

/* The bounds are added as they are: a slow run is slow in every site, so errors do not cancel. */
ParspanEstimate parspan_branch_estimate(const GArray *branch, const ParspanEstimate *estimates) {
  ParspanEstimate sum = {0};
  for (guint i = 0; i < branch->len; i++) {
    const ParspanAddend *addend = &g_array_index(branch, ParspanAddend, i);
    const ParspanEstimate *own = &estimates[addend->curve->index];
    sum.ns += addend->share * own->ns;
    sum.lower_ns += addend->share * own->lower_ns;
    sum.upper_ns += addend->share * own->upper_ns;
  }
  return sum;
}

ParspanEstimate parspan_branches_estimate(const GPtrArray *branches,
                                          const ParspanEstimate *estimates) {
  ParspanEstimate most = {0};
  for (guint i = 0; branches && i < branches->len; i++) {
    ParspanEstimate own = parspan_branch_estimate(branches->pdata[i], estimates);
    most = (ParspanEstimate){.ns = fmax(most.ns, own.ns),
                             .lower_ns = fmax(most.lower_ns, own.lower_ns),
                             .upper_ns = fmax(most.upper_ns, own.upper_ns)};
  }
  return most;
}

ParspanEstimate *parspan_model_estimate(const ParspanModel *model, const ParspanSetting *at) {
  ParspanEstimate *estimates = g_new0(ParspanEstimate, model->curves->len);
  for (guint i = 0; i < model->curves->len; i++) {
    const ParspanCurve *curve = model->curves->pdata[i];
    if (curve->fit)
      estimates[i] = estimate_fitted(curve, at);
  }
  for (ParspanQuantity q = PARSPAN_QUANTITY_WORK; q <= PARSPAN_QUANTITY_SPAN; q++)
    estimates[model->program[q]->index] =
        parspan_branches_estimate(model->program[q]->branches, estimates);
  ParspanEstimate *work = &estimates[model->program[PARSPAN_QUANTITY_WORK]->index];
  ParspanEstimate *span = &estimates[model->program[PARSPAN_QUANTITY_SPAN]->index];
  work->ns = fmax(work->ns, span->ns);
  work->lower_ns = fmax(work->lower_ns, span->lower_ns);
  work->upper_ns = fmax(work->upper_ns, span->ns);
  span->upper_ns = fmin(span->upper_ns, work->upper_ns);
  return estimates;
}

GArray *parspan_branch_sum(const GArray *branch) {
  GArray *sum = parspan_sum_new();
  for (guint i = 0; i < branch->len; i++) {
    const ParspanAddend *addend = &g_array_index(branch, ParspanAddend, i);
    parspan_sum_add(sum, parspan_fit_formula(addend->curve->fit), addend->share);
  }
  return sum;
}

/* The runs' settings, then the outlooks', then NULL. */
static const ParspanSetting *setting_of(const ParspanModel *model, guint index) {
  const GPtrArray *runs = model->study->runs;
  if (index < runs->len)
    return &((const ParspanObservation *)runs->pdata[index])->take.at;
  index -= runs->len;
  return index < model->outlooks->len ? &g_array_index(model->outlooks, ParspanOutlook, index).at
                                      : NULL;
}

static bool matters(const ParspanSummand *summand, const GArray *branch,
                    const ParspanModel *model) {
  const ParspanSetting *at;
  for (guint i = 0; (at = setting_of(model, i)); i++) {
    double ns = summand->ns + summand->miss_ns * parspan_memory_miss(model->census.memory, at);
    if (fabs(ns * parspan_term_value(&summand->term, at)) >
        SHOWN_SHARE * parspan_branch_value(branch, at))
      return true;
  }
  return false;
}

static char *describe_branch(const GArray *branch, const ParspanModel *model) {
  g_autoptr(GArray) sum = parspan_branch_sum(branch);
  for (guint j = sum->len; j-- > 0;)
    if (!matters(&g_array_index(sum, ParspanSummand, j), branch, model))
      g_array_remove_index(sum, j);
  return parspan_sum_describe(sum, model->study->names, NULL);
}

static bool leads_somewhere(const ParspanCurve *curve, guint branch, const ParspanModel *model) {
  const ParspanSetting *at;
  for (guint i = 0; (at = setting_of(model, i)); i++) {
    double ns = parspan_branch_value(curve->branches->pdata[branch], at);
    if (ns >= parspan_curve_value(curve, at) &&
        ns > (1 + SHOWN_SHARE) * parspan_branch_value(curve->branches->pdata[0], at))
      return true;
  }
  return false;
}

char *parspan_curve_describe(const ParspanCurve *curve, const ParspanModel *model) {
  g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
  if (curve->fit)
    g_ptr_array_add(texts,
                    parspan_formula_describe(parspan_fit_formula(curve->fit), model->study->names));
  if (curve->fit && curve->fit->is_bent)
    g_ptr_array_add(texts, g_strdup(parspan_figure_estimate(curve->fit->least_ns).text));
  for (guint i = 0; curve->branches && i < curve->branches->len; i++)
    if (i == 0 || leads_somewhere(curve, i, model))
      g_ptr_array_add(texts, describe_branch(curve->branches->pdata[i], model));
  g_ptr_array_add(texts, NULL);
  g_autofree char *joined = g_strjoinv(", ", (char **)texts->pdata);
  return texts->len > 2 ? g_strdup_printf("max(%s)", joined) : g_steal_pointer(&joined);
}
