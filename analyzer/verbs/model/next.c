/* Chooses the one further run that would narrow a prediction's intervals most. A run settles most
 * where the plausible formulas disagree most, so it is the one whose own intervals are widest. */
#include "verbs/model/model.h"

#include <math.h>

/* It may take this share of the predicted run's work. Otherwise that run itself would always win.
 */
#define BUDGET (1.0 / 3)
#define STEPS 8

static bool is_geometric(const ParspanParameter *parameter) {
  double ratio = parspan_parameter_value(parameter, 1) / parspan_parameter_value(parameter, 0);
  for (guint i = 2; i < parameter->values->len; i++)
    if (fabs(parspan_parameter_value(parameter, i) / parspan_parameter_value(parameter, i - 1) -
             ratio) > 1e-9)
      return false;
  return true;
}

/* A share of the way from the greatest value to the goal. It goes on as the values did, since a
 * program may take only powers of two, or multiples of ten. */
static double step_towards(const ParspanParameter *parameter, double goal, double share) {
  double last = parspan_parameter_value(parameter, parameter->values->len - 1);
  double before = parspan_parameter_value(parameter, parameter->values->len - 2);
  double reach = pow(fmax(goal / last, 1), share);
  return is_geometric(parameter)
             ? last * pow(last / before, floor(log(reach) / log(last / before) + 1e-9))
             : last + (last - before) * floor(last * (reach - 1) / (last - before) + 1e-9);
}

static double width_of(const ParspanEstimate *estimate) {
  return log(fmax(estimate->upper_ns, 1) / fmax(estimate->lower_ns, 1));
}

static void try_setting(const ParspanModel *model, ParspanOutlook *outlook,
                        const ParspanSetting *at, double *widest) {
  ParspanSetting top = parspan_study_corner(model->study, true);
  if (parspan_setting_equal(at, &top))
    return;
  g_autofree ParspanEstimate *estimates = parspan_model_estimate(model, at);
  const ParspanEstimate *work = &estimates[model->program[PARSPAN_QUANTITY_WORK]->index];
  double width =
      width_of(work) + width_of(&estimates[model->program[PARSPAN_QUANTITY_SPAN]->index]);
  if (width <= *widest || work->ns > BUDGET * outlook->estimates[PARSPAN_QUANTITY_WORK].ns)
    return;
  *widest = width;
  outlook->has_next = true;
  outlook->next = *at;
  outlook->next_work_ns = work->ns;
}

/* Each parameter moves alone, and then all together. */
void parspan_model_choose_next(const ParspanModel *model, ParspanOutlook *outlook) {
  const ParspanStudy *study = model->study;
  double widest = 0;
  for (int step = 1; step <= STEPS; step++) {
    ParspanSetting together = parspan_study_corner(study, true);
    for (uint32_t p = 0; p < study->n_parameters; p++) {
      ParspanSetting alone = parspan_study_corner(study, true);
      alone.of[p] = together.of[p] =
          step_towards(&study->parameters[p], outlook->at.of[p], (double)step / STEPS);
      try_setting(model, outlook, &alone, &widest);
    }
    try_setting(model, outlook, &together, &widest);
  }
}
