#include "verbs/model/model.h"

#include "profile/command.h"

#include <math.h>

/* Whole nanoseconds while those fit, and null for no bound. */
static void add_number(JsonBuilder *json, const char *key, double number, bool is_whole) {
  if (!isfinite(number))
    parspan_json_text(json, key, NULL);
  else if (is_whole && number < PARSPAN_LONGEST_NS)
    parspan_json_count(json, key, (uint64_t)llround(number));
  else
    parspan_json_ratio(json, key, number);
}

static void add_whole(JsonBuilder *json, const char *key, double number) {
  add_number(json, key, number, true);
}

/* Opens an object that has the setting. */
static void begin_at(JsonBuilder *json, const ParspanStudy *study, const ParspanSetting *at) {
  json_builder_begin_object(json_builder_set_member_name(json_builder_begin_object(json), "at"));
  for (uint32_t p = 0; p < study->n_parameters; p++)
    parspan_json_ratio(json, study->names[p], at->of[p]);
  json_builder_end_object(json);
}

static void add_place(JsonBuilder *json, const ParspanStudySite *site) {
  parspan_json_text(json, "site", site ? site->description : NULL);
  parspan_json_text(json, "file", site ? site->file : NULL);
  parspan_json_known_count(json, "line", site ? site->line : 0);
  parspan_json_text(json, "function", site ? site->function : NULL);
  parspan_json_text(json, "kind", site ? site->kind : "program");
}

static void add_parameter(JsonBuilder *json, const ParspanModel *model, uint32_t p) {
  static const char *const roles[] = {"varied", "fixed", "dropped"};
  const ParspanParameter *parameter = &model->study->parameters[p];
  parspan_json_text(json_builder_begin_object(json), "name", parameter->name);
  parspan_json_begin_list(json, "values");
  for (guint level = 0; level < parameter->values->len; level++)
    parspan_json_add_ratio(json, parspan_parameter_value(parameter, level));
  json_builder_end_array(json);
  parspan_json_text(json, "role", roles[model->design->effects[p]]);
  parspan_json_known_count(json, "group", model->design->groups[p]);
  json_builder_end_object(json);
}

static void add_plan(JsonBuilder *json, const ParspanModel *model) {
  const ParspanDesign *design = model->design;
  json_builder_begin_object(json_builder_set_member_name(json, "plan"));
  add_whole(json, "runs", (double)design->takes->len * model->study->repeat);
  add_whole(json, "grid_runs", design->grid_runs);
  parspan_json_known_count(json, "cost_ns", (uint64_t)design->cost_ns);
  parspan_json_known_count(json, "grid_cost_ns", (uint64_t)design->grid_cost_ns);
  parspan_json_texts(json, "reasons", (char **)design->reasons->pdata, design->reasons->len);
  parspan_json_begin_list(json, "parameters");
  for (uint32_t p = 0; p < model->study->n_parameters; p++)
    add_parameter(json, model, p);
  json_builder_end_object(json_builder_end_array(json));
}

static void add_failures(JsonBuilder *json, const ParspanStudy *study) {
  parspan_json_begin_list(json, "failures");
  for (guint i = 0; i < study->failures->len; i++) {
    const ParspanObservation *run = study->failures->pdata[i];
    begin_at(json, study, &run->take.at);
    parspan_json_text(json, "cause", run->failure);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_terms(JsonBuilder *json, const ParspanStudy *study, const ParspanTerm *terms,
                      const double *coefficients, uint32_t count) {
  parspan_json_begin_list(json, "terms");
  for (uint32_t i = 0; i < count; i++) {
    parspan_json_ratio(json_builder_begin_object(json), "coefficient_ns", coefficients[i]);
    parspan_json_begin_list(json, "factors");
    for (uint32_t p = 0; p < study->n_parameters; p++) {
      const ParspanShape *shape = &parspan_shapes[terms[i].shapes[p]];
      if (!terms[i].shapes[p])
        continue;
      parspan_json_text(json_builder_begin_object(json), "parameter", study->names[p]);
      parspan_json_ratio(json, "power", parspan_shape_power(shape));
      parspan_json_count(json, "log2_power", (uint64_t)shape->logs);
      json_builder_end_object(json);
    }
    json_builder_end_object(json_builder_end_array(json));
  }
  json_builder_end_array(json);
}

static void add_branch(JsonBuilder *json, const ParspanStudy *study, const GArray *branch) {
  g_auto(ParspanSum) sum = parspan_branch_sum(branch);
  add_terms(json_builder_begin_object(json), study, (ParspanTerm *)sum.terms->data,
            (double *)sum.coefficients->data, sum.terms->len);
  parspan_json_begin_list(json, "addends");
  for (guint i = 0; i < branch->len; i++) {
    const ParspanAddend *addend = &g_array_index(branch, ParspanAddend, i);
    parspan_json_count(json_builder_begin_object(json), "model", addend->curve->index);
    parspan_json_ratio(json, "share", addend->share);
    json_builder_end_object(json);
  }
  json_builder_end_object(json_builder_end_array(json));
}

static void add_function(JsonBuilder *json, const ParspanStudy *study, const ParspanCurve *curve) {
  if (curve->fit) {
    const ParspanFormula *formula = parspan_fit_formula(curve->fit);
    add_terms(json, study, formula->terms, formula->coefficients, formula->n_terms);
    parspan_json_ratio(json, "least_ns", curve->fit->least_ns);
    return;
  }
  parspan_json_begin_list(json, "branches");
  for (guint i = 0; i < curve->branches->len; i++)
    add_branch(json, study, curve->branches->pdata[i]);
  json_builder_end_array(json);
}

static void add_points(JsonBuilder *json, const ParspanStudy *study, const ParspanCurve *curve) {
  parspan_json_begin_list(json, "points");
  for (guint i = 0; i < study->runs->len; i++) {
    const ParspanSetting *at = &((const ParspanObservation *)study->runs->pdata[i])->take.at;
    begin_at(json, study, at);
    add_whole(json, "measured_ns", curve->measured_ns[i]);
    add_whole(json, "fitted_ns", parspan_curve_value(curve, at));
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

static void add_estimate(JsonBuilder *json, const char *name, const ParspanEstimate *estimate) {
  static const char *const suffixes[] = {"_ns", "_lower_ns", "_upper_ns"};
  const double values[] = {estimate->ns, estimate->lower_ns, estimate->upper_ns};
  for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
    g_autofree char *key = g_strconcat(name, suffixes[i], NULL);
    add_whole(json, key, values[i]);
  }
}

static void add_sweep(JsonBuilder *json, const ParspanStudy *study, const ParspanCurve *curve,
                      uint32_t p, const GArray *samples) {
  ParspanSetting top = parspan_study_corner(study, true);
  begin_at(json, study, &top);
  parspan_json_text(json, "parameter", study->names[p]);
  parspan_json_begin_list(json, "samples");
  for (guint i = 0; i < samples->len; i++) {
    const ParspanCurveSample *sample = &g_array_index(samples, ParspanCurveSample, i);
    parspan_json_ratio(json_builder_begin_object(json), "value", sample->value);
    add_estimate(json, "fitted", &sample->by_curve[curve->index]);
    json_builder_end_object(json);
  }
  json_builder_end_object(json_builder_end_array(json));
}

static void add_curve(JsonBuilder *json, const ParspanModel *model, const ParspanCurve *curve,
                      const GPtrArray *sweeps) {
  const ParspanStudy *study = model->study;
  g_autofree char *formula = parspan_curve_describe(curve, model);
  parspan_json_text(json_builder_begin_object(json), "metric",
                    parspan_quantity_name(curve->quantity));
  add_place(json, curve->site);
  parspan_json_text(json, "formula", formula);
  parspan_json_ratio(json, "error", curve->error);
  parspan_json_text(json, "basis", parspan_basis_name(curve->basis));
  parspan_json_flag(json, "noise_floor", curve->is_noise);
  add_function(json, study, curve);
  add_points(json, study, curve);
  parspan_json_begin_list(json, "sweeps");
  for (uint32_t p = 0; p < study->n_parameters; p++)
    add_sweep(json, study, curve, p, sweeps->pdata[p]);
  json_builder_end_object(json_builder_end_array(json));
}

static void add_curves(JsonBuilder *json, const ParspanModel *model) {
  g_autoptr(GPtrArray) sweeps = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
  for (uint32_t p = 0; p < model->study->n_parameters; p++)
    g_ptr_array_add(sweeps, parspan_model_sweep(model, p));
  parspan_json_begin_list(json, "models");
  for (guint i = 0; i < model->curves->len; i++)
    add_curve(json, model, model->curves->pdata[i], sweeps);
  json_builder_end_array(json);
}

static void add_outlook(JsonBuilder *json, const ParspanStudy *study,
                        const ParspanOutlook *outlook) {
  static const char *const trends[] = {"unclear", "grows", "falls"};
  begin_at(json, study, &outlook->at);
  for (ParspanQuantity q = 0; q < PARSPAN_N_QUANTITIES; q++)
    add_estimate(json, parspan_quantity_name(q), &outlook->estimates[q]);
  add_number(json, "parallelism", outlook->parallelism, false);
  add_number(json, "parallelism_lower", outlook->least_parallelism, false);
  add_number(json, "parallelism_upper", outlook->most_parallelism, false);
  add_number(json, "ceiling", outlook->ceiling, false);
  add_whole(json, "cores", outlook->cores);
  add_whole(json, "cores_lower", outlook->least_cores);
  parspan_json_text(json, "basis", parspan_basis_name(outlook->basis));
  parspan_json_text(json, "trend", trends[outlook->trend]);
  parspan_json_text(json, "verdict", outlook->verdict);
  parspan_json_begin_list(json, "sites");
  for (guint i = 0; i < outlook->sites->len; i++) {
    const ParspanOutlookSite *row = &g_array_index(outlook->sites, ParspanOutlookSite, i);
    add_place(json_builder_begin_object(json), row->site);
    add_whole(json, "work_ns", row->work_ns);
    add_whole(json, "critical_ns", row->critical_ns);
    parspan_json_text(json, "basis", parspan_basis_name(row->site->basis));
    json_builder_end_object(json);
  }
  json_builder_end_object(json_builder_end_array(json));
}

char *parspan_model_to_json(const ParspanModel *model) {
  const ParspanStudy *study = model->study;
  JsonBuilder *json = parspan_json_begin("parspan-model-1", model->warnings);
  g_auto(GStrv) command = parspan_command_mask(study->command);
  parspan_json_texts(json, "command", command, g_strv_length(command));
  add_whole(json, "runs", (double)study->runs->len * study->repeat);
  add_failures(json, study);
  add_plan(json, model);
  parspan_json_begin_list(json, "predictions");
  for (guint i = 0; i < model->outlooks->len; i++)
    add_outlook(json, study, &g_array_index(model->outlooks, ParspanOutlook, i));
  add_curves(json_builder_end_array(json), model);
  return parspan_json_end(json);
}
