/* What a model cannot be trusted for. */
#include "verbs/model/model.h"

#include <math.h>

/* A site is spoken of if it could move the program's figure by this share. */
#define MATTERS 0.10
#define POOR_ERROR 0.15
#define MOST_RIVALS 3

#define WARN(...) g_ptr_array_add(model->warnings, g_strdup_printf(__VA_ARGS__))
#define TIME(ns) (parspan_figure_estimate(ns).text)

static void warn_of_runs(ParspanModel *model) {
  const ParspanStudy *study = model->study;
  for (guint i = 0; i < study->failures->len; i++) {
    const ParspanObservation *run = study->failures->pdata[i];
    g_autofree char *setting = parspan_study_describe(study, &run->take.at);
    WARN("The run at %s failed, and is in no fit: %s", setting, run->failure);
  }
  guint missing = 0;
  for (guint i = 0; i < model->design->takes->len; i++)
    missing +=
        !parspan_study_has_tried(study, &g_array_index(model->design->takes, ParspanTake, i));
  if (missing)
    WARN("The folder lacks %u of the plan's runs. Give the full command again to make them.",
         missing);
}

static void warn_of_fit(ParspanModel *model, const ParspanCurve *curve) {
  const char *quantity = parspan_quantity_name(curve->quantity);
  const char *place = curve->site ? curve->site->description : "the program";
  if (curve->fit && curve->fit->steep)
    WARN("The %s of %s grows faster than any power that is tried, perhaps exponentially. Beyond "
         "the runs its formula is too low.",
         quantity, place);
  else if (curve->fit && curve->fit->has_jump)
    WARN("The %s of %s jumps in the largest runs, so its formula is a guess. Add larger values.",
         quantity, place);
  else if (curve->has_step)
    WARN("The %s of %s has time in the kernel that the smaller runs lack. That is taken for a step "
         "in its cost, and its formula holds after the step.",
         quantity, place);
  else if (curve->fit && curve->fit->is_bent)
    WARN("The %s of %s bends within the measured range, so its formula rests on the larger runs "
         "alone. Add larger values.",
         quantity, place);
  else if (!curve->site && curve->error > POOR_ERROR && curve->quantity <= PARSPAN_QUANTITY_SPAN)
    WARN("The formula for the %s misses the runs by %s. They are noisy, or rise in steps, as "
         "when the program rounds its size: try --repeat 3, or larger values.",
         quantity, parspan_figure_percent(curve->error).text);
}

static bool matters_at(const ParspanModel *model, const ParspanCurve *curve,
                       const ParspanSetting *at) {
  return parspan_curve_value(curve, at) >=
         MATTERS * parspan_curve_value(model->program[curve->quantity], at);
}

/* Serial code's two curves are the same, so only its span is spoken of. */
static bool is_twin(const ParspanCurve *curve) {
  return curve->site && curve->site->is_serial && curve->quantity == PARSPAN_QUANTITY_WORK;
}

static void warn_of_fits(ParspanModel *model) {
  const ParspanSetting *largest = &parspan_study_largest(model->study)->take.at;
  for (guint i = 0; i < model->curves->len; i++) {
    const ParspanCurve *curve = model->curves->pdata[i];
    bool matters = matters_at(model, curve, largest);
    for (guint j = 0; j < model->outlooks->len; j++)
      matters |= matters_at(model, curve, &g_array_index(model->outlooks, ParspanOutlook, j).at);
    if (!is_twin(curve) && (matters || (curve->fit && curve->fit->steep)))
      warn_of_fit(model, curve);
  }
}

static bool warn_of_rival(ParspanModel *model, const ParspanCurve *curve,
                          const ParspanOutlook *outlook, const char *setting) {
  const ParspanFormula *rival = curve->fit ? parspan_fit_rival(curve->fit, &outlook->at) : NULL;
  if (!rival || !curve->site || is_twin(curve))
    return false;
  double ns = parspan_curve_value(curve, &outlook->at);
  double rival_ns = fmax(parspan_formula_value(rival, &outlook->at), 0);
  if (fabs(rival_ns - ns) < MATTERS * outlook->estimates[curve->quantity].ns)
    return false;
  g_autofree char *own = parspan_curve_describe(curve, model);
  g_autofree char *other = parspan_formula_describe(rival, model->study->names);
  WARN("The data cannot tell %s from %s for the %s of %s. At %s they give %s and %s. Add larger "
       "values, or --repeat 3.",
       own, other, parspan_quantity_name(curve->quantity), curve->site->description, setting,
       TIME(ns), TIME(rival_ns));
  return true;
}

static void warn_of_noise(ParspanModel *model, const ParspanOutlook *outlook, const char *setting) {
  double noise_ns = 0;
  for (guint i = 0; i < outlook->path->len; i++) {
    const ParspanAddend *addend = &g_array_index(outlook->path, ParspanAddend, i);
    if (addend->curve->is_noise)
      noise_ns += addend->share * parspan_curve_value(addend->curve, &outlook->at);
  }
  if (noise_ns >= MATTERS * outlook->estimates[PARSPAN_QUANTITY_SPAN].ns)
    WARN("At %s, %s of the span comes from chains at the noise floor, where growth cannot be told "
         "from interrupts. The real span may be longer or shorter. Add larger values, or --repeat "
         "3.",
         setting, TIME(noise_ns));
}

static void warn_of_locks(ParspanModel *model, const ParspanOutlook *outlook, const char *setting) {
  const ParspanEstimate *estimates = outlook->estimates;
  double busy_ns = estimates[PARSPAN_QUANTITY_WORK].ns + estimates[PARSPAN_QUANTITY_BLOCKED].ns;
  if (estimates[PARSPAN_QUANTITY_LOCKED].ns > (1 + MATTERS) * busy_ns)
    WARN("At %s the time under locks has outgrown the work's formula, so the work is probably over "
         "%s.",
         setting, TIME(estimates[PARSPAN_QUANTITY_LOCKED].ns));
}

static void warn_of_reach(ParspanModel *model, const ParspanOutlook *outlook) {
  const ParspanStudy *study = model->study;
  const ParspanCurve *work = model->program[PARSPAN_QUANTITY_WORK];
  ParspanSetting top = parspan_study_corner(study, true);
  for (uint32_t p = 0; p < study->n_parameters; p++) {
    if (outlook->at.of[p] <= top.of[p])
      continue;
    ParspanSetting low = top;
    low.of[p] = parspan_parameter_value(&study->parameters[p], 0);
    if (model->design->effects[p] == PARSPAN_EFFECT_NONE ||
        (!g_str_equal(study->names[p], PARSPAN_THREADS_PARAMETER) &&
         parspan_curve_value(work, &top) == parspan_curve_value(work, &low)))
      WARN("%s had no effect up to %g, which does not show that it has none at %g.",
           study->names[p], top.of[p], outlook->at.of[p]);
    if (g_str_equal(study->names[p], PARSPAN_THREADS_PARAMETER))
      WARN("No run shows how %g threads slow each other, through memory and locks.",
           outlook->at.of[p]);
  }
}

static void warn_of_outlook(ParspanModel *model, const ParspanOutlook *outlook) {
  g_autofree char *setting = parspan_study_describe(model->study, &outlook->at);
  for (guint i = 0, said = 0; i < model->curves->len && said < MOST_RIVALS; i++)
    said += warn_of_rival(model, model->curves->pdata[i], outlook, setting);
  warn_of_noise(model, outlook, setting);
  warn_of_locks(model, outlook, setting);
  warn_of_reach(model, outlook);
}

void parspan_model_warn(ParspanModel *model) {
  warn_of_runs(model);
  if (model->pool.kind)
    WARN("Work passes from one %s to another as the input grows. Those without an exact count are "
         "fitted as one, and share its work as they do in the largest run.",
         model->pool.kind);
  warn_of_fits(model);
  for (guint i = 0; i < model->outlooks->len; i++)
    warn_of_outlook(model, &g_array_index(model->outlooks, ParspanOutlook, i));
  const ParspanObservation *largest = parspan_study_largest(model->study);
  for (guint i = 0; i < largest->warnings->len; i++)
    WARN("In the largest run: %s", (const char *)largest->warnings->pdata[i]);
}
