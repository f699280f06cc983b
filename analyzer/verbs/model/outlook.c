/* What the models say of one setting: its figures, the sites that dominate, and a verdict. */
#include "verbs/model/model.h"

#include <math.h>

/* A site's basis becomes the prediction's from this share of the work or the span. */
#define BASIS_SHARE 0.10
/* Locks or blocking are named if they lower the ceiling by this factor. */
#define LIMITING 1.1
/* P cores take at most (W - S) / P + S, so up to 1 + (W / S - 1) / 4 they are 80% busy. */
#define CORES_SHARE 0.25
#define NS_PER_HOUR 3.6e12

#define RATIO(ratio) (parspan_figure_bound(ratio).text)

ParspanFigure parspan_figure_estimate(double ns) {
  ParspanFigure figure = {"unbounded"};
  if (ns < 10 * NS_PER_HOUR)
    return parspan_figure_time((uint64_t)llround(ns));
  if (isfinite(ns))
    g_snprintf(figure.text, sizeof figure.text, "%.3g h", ns / NS_PER_HOUR);
  return figure;
}

ParspanFigure parspan_figure_bound(double ratio) {
  return isinf(ratio) ? (ParspanFigure){"unbounded"} : parspan_figure_ratio(ratio);
}

static double ceiling_of(double work_ns, double span_ns, double locked_ns, double blocked_ns) {
  return parspan_speedup_bound(work_ns + blocked_ns, fmax(span_ns + blocked_ns, locked_ns));
}

static double cores_of(double ceiling) {
  return floor(1 + CORES_SHARE * (ceiling - 1));
}

static void find_figures(const ParspanModel *model, ParspanOutlook *outlook) {
  outlook->by_curve = parspan_model_estimate(model, &outlook->at);
  for (ParspanQuantity q = 0; q < PARSPAN_N_QUANTITIES; q++)
    if (model->program[q])
      outlook->estimates[q] = outlook->by_curve[model->program[q]->index];
  const ParspanEstimate *work = &outlook->estimates[PARSPAN_QUANTITY_WORK];
  const ParspanEstimate *span = &outlook->estimates[PARSPAN_QUANTITY_SPAN];
  const ParspanEstimate *locked = &outlook->estimates[PARSPAN_QUANTITY_LOCKED];
  const ParspanEstimate *blocked = &outlook->estimates[PARSPAN_QUANTITY_BLOCKED];
  outlook->parallelism = parspan_speedup_bound(work->ns, span->ns);
  outlook->least_parallelism = parspan_speedup_bound(work->lower_ns, span->upper_ns);
  outlook->most_parallelism = parspan_speedup_bound(work->upper_ns, span->lower_ns);
  outlook->ceiling = ceiling_of(work->ns, span->ns, locked->ns, blocked->ns);
  outlook->cores = cores_of(outlook->ceiling);
  outlook->least_cores =
      cores_of(ceiling_of(work->lower_ns, span->upper_ns, locked->upper_ns, blocked->upper_ns));
}

static const GArray *leading_path(const ParspanCurve *span, const ParspanSetting *at) {
  const GArray *longest = span->branches->pdata[0];
  for (guint i = 1; i < span->branches->len; i++)
    if (parspan_branch_value(span->branches->pdata[i], at) > parspan_branch_value(longest, at))
      longest = span->branches->pdata[i];
  return longest;
}

static double share_of(const ParspanOutlookSite *site, const ParspanOutlook *outlook) {
  return fmax(site->work_ns / fmax(outlook->estimates[PARSPAN_QUANTITY_WORK].ns, 1),
              site->critical_ns / fmax(outlook->estimates[PARSPAN_QUANTITY_SPAN].ns, 1));
}

static int by_share(const void *a, const void *b, void *outlook) {
  double first = share_of(a, outlook);
  double second = share_of(b, outlook);
  return (first < second) - (first > second);
}

static void list_sites(const ParspanModel *model, ParspanOutlook *outlook) {
  double fitted_ns = fmax(parspan_branch_value(outlook->path, &outlook->at), 1);
  double scale = outlook->estimates[PARSPAN_QUANTITY_SPAN].ns / fitted_ns;
  outlook->sites = g_array_new(FALSE, FALSE, sizeof(ParspanOutlookSite));
  for (uint32_t site = 0; site < model->study->sites->len; site++) {
    const ParspanCurve *work = model->of_sites[PARSPAN_QUANTITY_WORK][site];
    ParspanOutlookSite row = {.site = work->site,
                              .work_ns = parspan_curve_value(work, &outlook->at)};
    for (guint i = 0; i < outlook->path->len; i++) {
      const ParspanAddend *addend = &g_array_index(outlook->path, ParspanAddend, i);
      if (addend->curve->site == row.site)
        row.critical_ns = scale * addend->share * parspan_curve_value(addend->curve, &outlook->at);
    }
    if (share_of(&row, outlook) >= BASIS_SHARE)
      outlook->basis = MAX(outlook->basis, row.site->basis);
    g_array_append_val(outlook->sites, row);
  }
  g_array_sort_with_data(outlook->sites, by_share, outlook);
}

static void say_trend(GString *verdict, const ParspanOutlook *outlook, double measured) {
  static const char *const trends[] = {"The data cannot tell whether the parallelism grows",
                                       "The parallelism grows", "The parallelism falls"};
  static const char *const bases[] = {
      "", " The span assumes that each loop's iterations are about equal.",
      (" The span is as these runs divided the work among their threads, so the program may have "
       "more: --threads 64 lifts that cap."),
      " The span is only a lower bound, so this parallelism may be far too high."};
  g_string_append_printf(verdict, "%s: it is %s in the largest run, and from %s to %s here.%s",
                         trends[outlook->trend], RATIO(measured), RATIO(outlook->least_parallelism),
                         RATIO(outlook->most_parallelism), bases[outlook->basis]);
}

static const ParspanStudySite *most_critical(const ParspanStudy *study,
                                             const ParspanObservation *run) {
  uint32_t top = 0;
  for (uint32_t site = 1; site < run->readings->len; site++)
    if (parspan_observation_read(run, site)->critical_ns >
        parspan_observation_read(run, top)->critical_ns)
      top = site;
  return study->sites->pdata[top];
}

static void say_leader(GString *verdict, const ParspanStudy *study, const ParspanOutlook *outlook) {
  const ParspanOutlookSite *sites = (const ParspanOutlookSite *)outlook->sites->data;
  const ParspanOutlookSite *top = sites;
  for (guint i = 1; i < outlook->sites->len; i++)
    top = sites[i].critical_ns > top->critical_ns ? &sites[i] : top;
  double share = top->critical_ns / fmax(outlook->estimates[PARSPAN_QUANTITY_SPAN].ns, 1);
  const ParspanStudySite *before = most_critical(study, parspan_study_largest(study));
  g_string_append_printf(verdict, " %s of the critical path is %s%s%s.",
                         parspan_figure_percent(share).text, top->site->description,
                         before == top->site ? "" : ", which takes over from ",
                         before == top->site ? "" : before->description);
}

static void say_limit(GString *verdict, const ParspanOutlook *outlook) {
  const ParspanEstimate *estimates = outlook->estimates;
  bool is_locked = estimates[PARSPAN_QUANTITY_LOCKED].ns >
                   estimates[PARSPAN_QUANTITY_SPAN].ns + estimates[PARSPAN_QUANTITY_BLOCKED].ns;
  if (outlook->ceiling * LIMITING < outlook->parallelism)
    g_string_append_printf(verdict,
                           "%s this program here, so no number of cores can make it more than %s "
                           "times as fast as one. ",
                           is_locked ? "Locks limit" : "Sleep or I/O limits",
                           RATIO(outlook->ceiling));
}

static char *judge(const ParspanModel *model, const ParspanOutlook *outlook, double measured) {
  if (isinf(outlook->estimates[PARSPAN_QUANTITY_WORK].upper_ns))
    return g_strdup("These figures cannot be trusted: the program grows faster than any formula of "
                    "this kind, so it will take longer, perhaps by far.");
  GString *verdict = g_string_new(NULL);
  say_limit(verdict, outlook);
  say_trend(verdict, outlook, measured);
  if (outlook->sites->len)
    say_leader(verdict, model->study, outlook);
  const char *doubt = parspan_study_largest(model->study)->doubt;
  if (doubt)
    g_string_append_printf(verdict, " It may gain much less, as the largest run shows: %s.", doubt);
  return g_string_free(verdict, FALSE);
}

ParspanOutlook parspan_model_look(const ParspanModel *model, const ParspanSetting *at) {
  const ParspanCurve *span = model->program[PARSPAN_QUANTITY_SPAN];
  const ParspanObservation *largest = parspan_study_largest(model->study);
  double measured = parspan_speedup_bound(largest->work_ns, largest->span_ns);
  ParspanOutlook outlook = {.at = *at, .basis = span->basis, .path = leading_path(span, at)};
  find_figures(model, &outlook);
  list_sites(model, &outlook);
  parspan_model_choose_next(model, &outlook);
  outlook.memory = model->census.resident ? parspan_fit_estimate(model->census.resident, at)
                                          : (ParspanEstimate){NAN, NAN, NAN};
  outlook.trend = outlook.least_parallelism > measured  ? PARSPAN_TREND_GROWS
                  : outlook.most_parallelism < measured ? PARSPAN_TREND_FALLS
                                                        : PARSPAN_TREND_UNCLEAR;
  outlook.verdict = judge(model, &outlook, measured);
  return outlook;
}
