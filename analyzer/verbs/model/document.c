#include "verbs/model/model.h"

#include "profile/command.h"
#include "profiles/document.h"

#define SHOWN_SITES 5U
#define SHOWN_SHARE 0.01
#define MIB 1048576.0

#define TIME(ns) (parspan_figure_estimate(ns).text)
#define RATIO(ratio) (parspan_figure_bound(ratio).text)

static const char *const titles[] = {"Work", "Span", "Lock bound", "Blocked"};

static void put_setting(ParspanItem *row, const ParspanStudy *study, const ParspanSetting *at) {
  ParspanItem *values = parspan_put_object(row, "at");
  for (uint32_t p = 0; p < study->n_parameters; p++)
    parspan_put_ratio(values, study->names[p], at->of[p]);
}

/* Gives a new row of the list, which has the setting. */
static ParspanItem *put_row_at(ParspanItem *list, const ParspanStudy *study,
                               const ParspanSetting *at) {
  ParspanItem *row = parspan_put_object(list, NULL);
  put_setting(row, study, at);
  return row;
}

static void put_site(ParspanItem *row, const ParspanStudySite *site, bool is_caption) {
  static const ParspanStudySite program = {.kind = "program"};
  site = site ? site : &program;
  parspan_put_place(row, "site", site->description, .heading = is_caption ? "In" : "site",
                    .shown = site == &program ? "the program" : NULL, .remark = site->function,
                    .is_caption = is_caption);
  parspan_put_text(row, "file", site->file);
  parspan_put_count(row, "line", parspan_unless_zero(site->line));
  parspan_put_text(row, "function", site->function);
  parspan_put_text(row, "kind", site->kind);
}

static const char *remark_on(ParspanItem *item, ParspanBasis basis) {
  return basis ? parspan_words(item, "  (%s)", parspan_basis_name(basis)) : "";
}

static void put_parameter(ParspanItem *row, const ParspanModel *model, uint32_t p) {
  static const char *const roles[] = {"varied", "fixed", "dropped"};
  const ParspanParameter *parameter = &model->study->parameters[p];
  parspan_put_text(row, "name", parameter->name);
  ParspanItem *values = parspan_put_list(row, "values");
  for (guint level = 0; level < parameter->values->len; level++)
    parspan_put_ratio(values, NULL, parspan_parameter_value(parameter, level));
  parspan_put_text(row, "role", roles[model->design->effects[p]]);
  parspan_put_count(row, "group", parspan_unless_zero(model->design->groups[p]));
}

static void put_plan(ParspanItem *plan, const ParspanModel *model) {
  const ParspanDesign *design = model->design;
  parspan_put_line(plan, parspan_keep(plan, parspan_design_describe_cost(design, model->study)));
  parspan_put_count(plan, "runs", (double)design->takes->len * model->study->repeat);
  parspan_put_count(plan, "grid_runs", design->grid_runs);
  parspan_put_time(plan, "cost_ns", parspan_unless_zero(floor(design->cost_ns)));
  parspan_put_time(plan, "grid_cost_ns", parspan_unless_zero(floor(design->grid_cost_ns)));
  parspan_put_sentences(parspan_put_list(plan, "reasons", .heading = ""),
                        (char **)design->reasons->pdata, design->reasons->len);
  ParspanItem *parameters = parspan_put_list(plan, "parameters");
  for (uint32_t p = 0; p < model->study->n_parameters; p++)
    put_parameter(parspan_put_object(parameters, NULL), model, p);
}

static void put_runs(ParspanDocument *document, const ParspanStudy *study) {
  parspan_put_count(document, "runs", (double)study->runs->len * study->repeat);
  ParspanItem *failures =
      parspan_put_list(document, "failures", .heading = "Failed runs", .not_in = PARSPAN_IN_TEXT);
  for (guint i = 0; i < study->failures->len; i++) {
    const ParspanObservation *run = study->failures->pdata[i];
    ParspanItem *row = put_row_at(failures, study, &run->take.at);
    parspan_put_place(row, NULL, parspan_keep(row, parspan_study_describe(study, &run->take.at)),
                      .heading = "at");
    parspan_put_text(row, "cause", run->failure, .heading = "cause");
  }
}

static void put_terms(ParspanItem *object, const ParspanStudy *study, const GArray *sum) {
  ParspanItem *list = parspan_put_list(object, "terms");
  for (guint i = 0; i < sum->len; i++) {
    const ParspanSummand *summand = &g_array_index(sum, ParspanSummand, i);
    ParspanItem *term = parspan_put_object(list, NULL);
    parspan_put_ratio(term, "coefficient_ns", summand->ns);
    parspan_put_ratio(term, "miss_coefficient_ns", summand->miss_ns);
    ParspanItem *factors = parspan_put_list(term, "factors");
    for (uint32_t p = 0; p < study->n_parameters; p++) {
      const ParspanShape *shape = &parspan_shapes[summand->term.shapes[p]];
      if (!summand->term.shapes[p])
        continue;
      ParspanItem *factor = parspan_put_object(factors, NULL);
      parspan_put_text(factor, "parameter", study->names[p]);
      parspan_put_ratio(factor, "power", parspan_shape_power(shape));
      parspan_put_count(factor, "log2_power", shape->logs);
    }
  }
}

static void put_branch(ParspanItem *object, const ParspanStudy *study, const GArray *branch) {
  g_autoptr(GArray) sum = parspan_branch_sum(branch);
  put_terms(object, study, sum);
  ParspanItem *addends = parspan_put_list(object, "addends");
  for (guint i = 0; i < branch->len; i++) {
    const ParspanAddend *addend = &g_array_index(branch, ParspanAddend, i);
    ParspanItem *row = parspan_put_object(addends, NULL);
    parspan_put_count(row, "model", addend->curve->index);
    parspan_put_share(row, "share", addend->share);
  }
}

static void put_function(ParspanItem *row, const ParspanStudy *study, const ParspanCurve *curve) {
  if (curve->fit) {
    g_autoptr(GArray) sum = parspan_sum_add(parspan_sum_new(), parspan_fit_formula(curve->fit), 1);
    put_terms(row, study, sum);
    parspan_put_ratio(row, "least_ns", curve->fit->least_ns);
    return;
  }
  ParspanItem *branches = parspan_put_list(row, "branches");
  for (guint i = 0; i < curve->branches->len; i++)
    put_branch(parspan_put_object(branches, NULL), study, curve->branches->pdata[i]);
}

static void put_miss(ParspanItem *row, const ParspanModel *model, const ParspanSetting *at) {
  parspan_put_ratio(row, "miss", parspan_memory_miss(model->census.memory, at));
}

static void put_points(ParspanItem *list, const ParspanModel *model, const ParspanCurve *curve) {
  const ParspanStudy *study = model->study;
  for (guint i = 0; i < study->runs->len; i++) {
    const ParspanSetting *at = &((const ParspanObservation *)study->runs->pdata[i])->take.at;
    ParspanItem *point = put_row_at(list, study, at);
    parspan_put_time(point, "measured_ns", curve->measured_ns[i]);
    parspan_put_time(point, "fitted_ns", parspan_curve_value(curve, at));
    put_miss(point, model, at);
  }
}

/* Gives the item of its middle. */
static ParspanItem *put_estimate(ParspanItem *row, const char *name, ParspanEstimate estimate) {
  ParspanItem *middle = parspan_put_time(row, parspan_words(row, "%s_ns", name), estimate.ns,
                                         .shown = TIME(estimate.ns));
  parspan_put_time(row, parspan_words(row, "%s_lower_ns", name), estimate.lower_ns);
  parspan_put_time(row, parspan_words(row, "%s_upper_ns", name), estimate.upper_ns);
  return middle;
}

/* `sweeps` has the samples along each parameter. */
static void put_sweeps(ParspanItem *list, const ParspanModel *model, const ParspanCurve *curve,
                       GArray *const *sweeps) {
  const ParspanStudy *study = model->study;
  ParspanSetting top = parspan_study_corner(study, true);
  for (uint32_t p = 0; p < study->n_parameters; p++) {
    ParspanItem *sweep = put_row_at(list, study, &top);
    parspan_put_text(sweep, "parameter", study->names[p]);
    ParspanItem *samples = parspan_put_list(sweep, "samples");
    for (guint i = 0; i < sweeps[p]->len; i++) {
      const ParspanCurveSample *sample = &g_array_index(sweeps[p], ParspanCurveSample, i);
      ParspanItem *row = parspan_put_object(samples, NULL);
      parspan_put_ratio(row, "value", sample->value);
      put_estimate(row, "fitted", sample->by_curve[curve->index]);
      parspan_put_ratio(row, "miss", sample->miss);
    }
  }
}

static void put_formula(ParspanItem *row, const ParspanModel *model, const ParspanCurve *curve,
                        ParspanBasis basis) {
  g_autofree char *formula = parspan_curve_describe(curve, model);
  const ParspanFit *count = curve->count ? parspan_count_fits_choose(curve->count) : NULL;
  const char *counted =
      count ? parspan_keep(row, parspan_count_describe(count, model->study->names)) : NULL;
  const char *unit = !count ? NULL : count == curve->count->iterations ? "iterations" : "instances";
  put_site(row, curve->site, true);
  parspan_put_text(row, "metric", parspan_quantity_name(curve->quantity), .heading = "",
                   .shown = titles[curve->quantity]);
  parspan_put_ratio(row, "error", curve->error, .heading = "error",
                    .shown = curve->is_noise ? "" : parspan_figure_percent(curve->error).text);
  parspan_put_text(row, "formula", formula, .heading = "formula",
                   .shown =
                       parspan_words(row, "%s%s%s%s", formula, remark_on(row, basis),
                                     curve->is_noise ? "  (noise floor)" : "",
                                     count ? parspan_words(row, "  (%s: %s)", unit, counted) : ""));
  parspan_put_text(row, "counted", unit);
  parspan_put_text(row, "count_formula", counted);
  parspan_put_text(row, "basis", parspan_basis_name(basis));
  parspan_put_flag(row, "noise_floor", curve->is_noise);
}

/* They are the CSV's records only where there is no prediction. */
static void put_curves(ParspanItem *list, const ParspanModel *model) {
  const ParspanStudy *study = model->study;
  g_autoptr(GPtrArray) sweeps = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
  for (uint32_t p = 0; p < study->n_parameters; p++)
    g_ptr_array_add(sweeps, parspan_model_sweep(model, p));
  list->most = model->curves->len - 2 * (study->sites->len - MIN(study->sites->len, SHOWN_SITES));
  for (guint i = 0; i < model->curves->len; i++) {
    const ParspanCurve *curve = model->curves->pdata[i];
    ParspanItem *row = parspan_put_object(list, NULL, .record = model->outlooks->len ? NULL : "");
    put_formula(row, model, curve, curve->basis);
    put_function(row, study, curve);
    put_points(parspan_put_list(row, "points"), model, curve);
    put_sweeps(parspan_put_list(row, "sweeps"), model, curve, (GArray **)sweeps->pdata);
  }
}

static void put_records(ParspanItem *list, const ParspanModel *model,
                        const ParspanOutlook *outlook) {
  for (guint i = 0; i < model->curves->len; i++) {
    const ParspanCurve *curve = model->curves->pdata[i];
    bool is_program_span = curve == model->program[PARSPAN_QUANTITY_SPAN];
    ParspanItem *row = parspan_put_object(list, NULL, .record = "");
    put_formula(row, model, curve, is_program_span ? outlook->basis : curve->basis);
    parspan_put_time(row, "predicted_ns", outlook->by_curve[curve->index].ns);
    parspan_put_time(row, "lower_ns", outlook->by_curve[curve->index].lower_ns);
    parspan_put_time(row, "upper_ns", outlook->by_curve[curve->index].upper_ns);
  }
}

static void put_memory(ParspanItem *card, const ParspanModel *model,
                       const ParspanOutlook *outlook) {
  const ParspanMemory *memory = model->census.memory;
  parspan_put_count(card, "memory_bytes", round(outlook->memory.ns),
                    .heading = memory ? "Memory" : NULL,
                    .shown = parspan_words(card, "%s MiB", RATIO(outlook->memory.ns / MIB)),
                    .remark = parspan_words(card, "%s to %s MiB, where the cache has %.0f MiB",
                                            RATIO(outlook->memory.lower_ns / MIB),
                                            RATIO(outlook->memory.upper_ns / MIB),
                                            model->study->cache_bytes / MIB));
  parspan_put_count(card, "memory_lower_bytes", round(outlook->memory.lower_ns));
  parspan_put_count(card, "memory_upper_bytes", round(outlook->memory.upper_ns));
  put_miss(card, model, &outlook->at);
}

static void put_forecast(ParspanItem *card, const ParspanForecast *forecast) {
  if (!forecast->cores) {
    parspan_put_text(card, "forecast", NULL);
    return;
  }
  ParspanItem *object = parspan_put_object(card, "forecast");
  parspan_forecast_put(object, forecast);
  ParspanEstimate time = {(double)forecast->time_ns, (double)forecast->shortest_ns,
                          (double)forecast->longest_ns};
  ParspanItem *figure = put_estimate(object, "time", time);
  figure->heading = "Time";
  figure->remark = parspan_words(object, "there, and likely from %s to %s", TIME(time.lower_ns),
                                 TIME(time.upper_ns));
}

static void put_next(ParspanItem *card, const ParspanStudy *study, const ParspanOutlook *outlook) {
  if (!outlook->has_next) {
    parspan_put_text(card, "next_run", NULL);
    return;
  }
  ParspanItem *next = parspan_put_object(card, "next_run");
  put_setting(next, study, &outlook->next);
  parspan_put_time(next, "work_ns", outlook->next_work_ns);
  g_autofree char *setting = parspan_study_describe(study, &outlook->next);
  parspan_put_sentence(
      card, NULL,
      parspan_words(
          card,
          "A run at %s, with about %s of work, would narrow the intervals most. Add it to --param "
          "and give the command again: the runs so far are kept.",
          setting, TIME(outlook->next_work_ns)));
}

static void put_figures(ParspanItem *card, const ParspanModel *model,
                        const ParspanOutlook *outlook) {
  const char *basis = remark_on(card, outlook->basis);
  for (ParspanQuantity q = 0; q < PARSPAN_N_QUANTITIES; q++) {
    ParspanEstimate estimate = outlook->estimates[q];
    ParspanItem *figure = put_estimate(card, parspan_quantity_name(q), estimate);
    figure->heading = model->program[q] ? titles[q] : NULL;
    figure->remark =
        parspan_words(card, "%s to %s%s", TIME(estimate.lower_ns), TIME(estimate.upper_ns),
                      q == PARSPAN_QUANTITY_SPAN ? basis : "");
  }
  parspan_put_ratio(card, "parallelism", outlook->parallelism, .heading = "Parallelism",
                    .shown = RATIO(outlook->parallelism), .is_bold = true,
                    .remark = parspan_words(card, "%s to %s%s", RATIO(outlook->least_parallelism),
                                            RATIO(outlook->most_parallelism), basis));
  parspan_put_ratio(card, "parallelism_lower", outlook->least_parallelism);
  parspan_put_ratio(card, "parallelism_upper", outlook->most_parallelism);
  parspan_put_ratio(card, "ceiling", outlook->ceiling);
  parspan_put_count(card, "cores", outlook->cores, .heading = "Cores",
                    .remark =
                        parspan_words(card, "at least %.0f; its structure keeps them 80%% busy",
                                      outlook->least_cores));
  parspan_put_count(card, "cores_lower", outlook->least_cores);
  put_memory(card, model, outlook);
  put_forecast(card, &outlook->forecast);
  parspan_put_line(card, "The ranges of the work and the span are 95% intervals.");
}

static void put_sites(ParspanItem *list, const ParspanOutlook *outlook) {
  double work_ns = fmax(outlook->estimates[PARSPAN_QUANTITY_WORK].ns, 1);
  double span_ns = fmax(outlook->estimates[PARSPAN_QUANTITY_SPAN].ns, 1);
  for (guint i = 0; i < outlook->sites->len; i++) {
    const ParspanOutlookSite *site = &g_array_index(outlook->sites, ParspanOutlookSite, i);
    double share = fmax(site->work_ns / work_ns, site->critical_ns / span_ns);
    ParspanItem *row = parspan_put_object(list, NULL, .is_minor = share < SHOWN_SHARE);
    put_site(row, site->site, false);
    parspan_put_time(row, "work_ns", site->work_ns, .heading = "work", .whole = work_ns,
                     .shown = TIME(site->work_ns));
    parspan_put_time(row, "critical_ns", site->critical_ns, .heading = "critical", .whole = span_ns,
                     .shown = TIME(site->critical_ns), .is_hot = true);
    parspan_put_text(row, "basis", parspan_basis_name(site->site->basis),
                     .heading = "span in the recorded runs", .not_in = PARSPAN_IN_TEXT);
  }
}

static void put_outlook(ParspanItem *list, const ParspanModel *model,
                        const ParspanOutlook *outlook) {
  static const char *const trends[] = {"unclear", "grows", "falls"};
  g_autofree char *setting = parspan_study_describe(model->study, &outlook->at);
  ParspanItem *card = put_row_at(list, model->study, &outlook->at);
  card->heading = parspan_words(card, "At %s", setting);
  put_figures(card, model, outlook);
  parspan_put_text(card, "basis", parspan_basis_name(outlook->basis));
  parspan_put_text(card, "trend", trends[outlook->trend]);
  parspan_put_verdict(card, "verdict", outlook->verdict);
  put_next(card, model->study, outlook);
  put_sites(parspan_put_list(card, "sites", .heading = "", .most = SHOWN_SITES), outlook);
  parspan_put_text(card, NULL, setting, .column = "at");
  put_records(parspan_put_list(card, NULL), model, outlook);
}

static void explain_miss(ParspanDocument *document, const ParspanModel *model) {
  const ParspanSetting *top = &parspan_study_largest(model->study)->take.at;
  bool has_miss = false;
  for (guint i = 0; i < model->curves->len; i++) {
    const ParspanFit *fit = ((const ParspanCurve *)model->curves->pdata[i])->fit;
    const ParspanFormula *formula = fit ? parspan_fit_formula(fit) : NULL;
    has_miss |= formula && formula->penalty > 0 && !parspan_formula_is_constant(formula);
  }
  if (has_miss)
    parspan_put_sentence(
        document, NULL,
        parspan_words(
            document,
            "In the formulas, miss goes from 0 while the program's data fits in the cache "
            "to 1 far beyond that. It is %.2f in the largest run.",
            parspan_memory_miss(model->census.memory, top)));
}

ParspanDocument *parspan_model_document(const ParspanModel *model) {
  ParspanDocument *document = parspan_document_new(
      "parspan-model-1",
      "at,metric,kind,file,line,function,basis,formula,error,predicted_ns,lower_ns,upper_ns");
  g_auto(GStrv) command = parspan_command_mask(model->study->command);
  parspan_put_title(document, "Models of", command);
  parspan_put_sentences(parspan_put_list(document, "command"), command, g_strv_length(command));
  ParspanItem *predictions = parspan_put_list(document, "predictions", .heading = "");
  for (guint i = 0; i < model->outlooks->len; i++)
    put_outlook(predictions, model, &g_array_index(model->outlooks, ParspanOutlook, i));
  put_plan(parspan_put_object(document, "plan", .heading = "Plan"), model);
  put_runs(document, model->study);
  put_curves(parspan_put_list(document, "models", .heading = "Models"), model);
  explain_miss(document, model);
  if (!model->outlooks->len)
    parspan_put_sentence(document, NULL,
                         "Add --at NAME=VALUE to predict. The runs are not made again.");
  parspan_put_picture(document, "fitCharts", .heading = "Fits");
  parspan_put_warnings(document, model->warnings);
  return document;
}
