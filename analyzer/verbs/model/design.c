#include "verbs/model/design.h"

#include "render/render.h"

#include <math.h>

/* A parameter that repeats the work is fixed at this many repetitions, if it has such a value. */
#define ENOUGH_REPETITIONS 4

static guint middle_level(const ParspanParameter *parameter) {
  return parameter->values->len / 2;
}

ParspanTake parspan_design_pilot(const ParspanStudy *study, uint32_t parameter, int pilot) {
  const ParspanParameter *own = &study->parameters[parameter];
  guint last = own->values->len - 1;
  const guint levels[PARSPAN_N_PILOTS] = {0, middle_level(own), last, 0, last};
  ParspanTake take = {.at = parspan_study_corner(study, pilot >= PARSPAN_PILOT_BELOW_TOP)};
  take.at.of[parameter] = parspan_parameter_value(own, levels[pilot]);
  return take;
}

static void add_take(GArray *takes, ParspanTake take) {
  for (guint i = 0; i < takes->len; i++) {
    const ParspanTake *other = &g_array_index(takes, ParspanTake, i);
    if (other->take == take.take && parspan_setting_equal(&other->at, &take.at))
      return;
  }
  g_array_append_val(takes, take);
}

/* A product shows only where the other factor is large, so both corners are left. Each is run
 * twice, which shows the noise. */
GArray *parspan_design_pilots(const ParspanStudy *study) {
  GArray *takes = g_array_new(FALSE, FALSE, sizeof(ParspanTake));
  for (int pilot = 0; pilot < PARSPAN_N_PILOTS; pilot++)
    for (uint32_t p = 0; p < study->n_parameters; p++)
      add_take(takes, parspan_design_pilot(study, p, pilot));
  add_take(takes, (ParspanTake){parspan_study_corner(study, false), 1});
  add_take(takes, (ParspanTake){parspan_study_corner(study, true), 1});
  return takes;
}

static bool meets_group(const ParspanDesign *design, uint32_t parameter, uint32_t group) {
  for (uint32_t other = 0; other < parameter; other++)
    if (design->groups[other] == group && design->meets[parameter] >> other & 1)
      return true;
  return false;
}

/* Each joins the first group in which it meets nobody. Returns how many there are. */
static uint32_t form_groups(ParspanDesign *design, const ParspanStudy *study) {
  uint32_t count = 0;
  for (uint32_t p = 0; p < study->n_parameters; p++) {
    if (design->effects[p] != PARSPAN_EFFECT_ANY)
      continue;
    for (design->groups[p] = 1; meets_group(design, p, design->groups[p]);)
      design->groups[p]++;
    count = MAX(count, design->groups[p]);
  }
  return count;
}

static guint fixed_level(const ParspanDesign *design, const ParspanStudy *study, uint32_t p) {
  const ParspanParameter *parameter = &study->parameters[p];
  guint level = 0;
  while (design->effects[p] == PARSPAN_EFFECT_REPEATS && level < middle_level(parameter) &&
         parspan_parameter_value(parameter, level) < ENOUGH_REPETITIONS)
    level++;
  return level;
}

/* Raises one group through its values, or with 0 all groups at once. */
static void add_line(ParspanDesign *design, const ParspanStudy *study, uint32_t group) {
  bool moves[PARSPAN_MAX_PARAMETERS];
  guint steps = 0;
  for (uint32_t p = 0; p < study->n_parameters; p++) {
    moves[p] = design->groups[p] && (!group || design->groups[p] == group);
    steps = MAX(steps, moves[p] ? study->parameters[p].values->len : 0);
  }
  for (guint step = 0; step < steps; step++) {
    ParspanTake take = {0};
    for (uint32_t p = 0; p < study->n_parameters; p++) {
      guint last = study->parameters[p].values->len - 1;
      guint level = moves[p] ? (guint)lround((double)step * last / (steps - 1))
                             : fixed_level(design, study, p);
      take.at.of[p] = parspan_parameter_value(&study->parameters[p], level);
    }
    add_take(design->takes, take);
  }
}

static void explain(ParspanDesign *design, const ParspanStudy *study, uint32_t p) {
  const char *name = study->names[p];
  const char *word = study->parameters[p].words->pdata[fixed_level(design, study, p)];
  if (design->effects[p] == PARSPAN_EFFECT_REPEATS)
    g_ptr_array_add(design->reasons,
                    g_strdup_printf("%s only repeats the same work, so it is fixed at %s, and its "
                                    "iterations stand in for repetitions.",
                                    name, word));
  if (design->effects[p] == PARSPAN_EFFECT_NONE)
    g_ptr_array_add(design->reasons,
                    g_strdup_printf("%s changes no count and no cost, so it is dropped, and stays "
                                    "at %s.",
                                    name, word));
  for (uint32_t other = 0; other < p && design->groups[p]; other++) {
    const char *how =
        design->groups[other] == design->groups[p]
            ? "never meet in a site, so they vary together"
            : "may interact, so they are crossed: each varies alone, and both at once";
    if (design->groups[other] == design->groups[p] ||
        (design->groups[other] && design->meets[p] >> other & 1))
      g_ptr_array_add(design->reasons,
                      g_strdup_printf("%s and %s %s.", study->names[other], name, how));
  }
}

/* The elapsed time as a product of powers, through both corners. */
typedef struct {
  ParspanSetting bottom;
  double bottom_ns;
  double powers[PARSPAN_MAX_PARAMETERS];
} RunTimes;

static double log_elapsed(const ParspanStudy *study, uint32_t parameter, int pilot) {
  ParspanTake take = parspan_design_pilot(study, parameter, pilot);
  const ParspanObservation *run = parspan_study_find(study, &take);
  return run ? log(MAX(run->elapsed_ns, 1)) : NAN;
}

/* The mean of a parameter's effects at the two corners. */
static RunTimes find_run_times(const ParspanStudy *study) {
  ParspanSetting top = parspan_study_corner(study, true);
  RunTimes run_times = {.bottom = parspan_study_corner(study, false),
                        .bottom_ns = exp(log_elapsed(study, 0, PARSPAN_PILOT_BOTTOM))};
  for (uint32_t p = 0; p < study->n_parameters; p++)
    run_times.powers[p] =
        (log_elapsed(study, p, PARSPAN_PILOT_HIGH) - log_elapsed(study, p, PARSPAN_PILOT_BOTTOM) +
         log_elapsed(study, p, PARSPAN_PILOT_TOP) -
         log_elapsed(study, p, PARSPAN_PILOT_BELOW_TOP)) /
        (2 * log(top.of[p] / run_times.bottom.of[p]));
  return run_times;
}

static double run_times_factor(const RunTimes *run_times, uint32_t parameter, double value) {
  return pow(value / run_times->bottom.of[parameter], run_times->powers[parameter]);
}

static void find_costs(ParspanDesign *design, const ParspanStudy *study) {
  RunTimes run_times = find_run_times(study);
  design->grid_runs = study->repeat;
  design->grid_cost_ns = run_times.bottom_ns * study->repeat;
  for (uint32_t p = 0; p < study->n_parameters; p++) {
    const ParspanParameter *parameter = &study->parameters[p];
    double sum = 0;
    for (guint level = 0; level < parameter->values->len; level++)
      sum += run_times_factor(&run_times, p, parspan_parameter_value(parameter, level));
    design->grid_runs *= parameter->values->len;
    design->grid_cost_ns *= sum;
  }
  for (guint i = 0; i < design->takes->len; i++) {
    double ns = run_times.bottom_ns * study->repeat;
    for (uint32_t p = 0; p < study->n_parameters; p++)
      ns *= run_times_factor(&run_times, p, g_array_index(design->takes, ParspanTake, i).at.of[p]);
    design->cost_ns += ns;
  }
  if (!(design->grid_cost_ns < PARSPAN_LONGEST_NS))
    design->cost_ns = design->grid_cost_ns = 0;
}

ParspanDesign *parspan_design_new(const ParspanStudy *study) {
  ParspanDesign *design = g_new0(ParspanDesign, 1);
  design->takes = parspan_design_pilots(study);
  design->reasons = g_ptr_array_new_with_free_func(g_free);
  parspan_design_infer(design, study);
  uint32_t n_groups = form_groups(design, study);
  for (uint32_t group = 1; group <= n_groups; group++)
    add_line(design, study, group);
  add_line(design, study, 0);
  for (uint32_t p = 0; p < study->n_parameters; p++)
    explain(design, study, p);
  find_costs(design, study);
  return design;
}

void parspan_design_free(ParspanDesign *design) {
  g_array_unref(design->takes);
  g_ptr_array_unref(design->reasons);
  g_free(design);
}

static char *describe_time(double ns) {
  return ns > 0 ? g_strconcat(" in about ", PARSPAN_TIME((uint64_t)ns), NULL) : g_strdup("");
}

char *parspan_design_describe_cost(const ParspanDesign *design, const ParspanStudy *study) {
  uint32_t runs = design->takes->len * study->repeat;
  g_autofree char *own = describe_time(design->cost_ns);
  g_autofree char *grid = describe_time(design->grid_cost_ns);
  return runs < design->grid_runs ? g_strdup_printf("%u runs%s, where the full grid has %.0f%s",
                                                    runs, own, design->grid_runs, grid)
                                  : g_strdup_printf("%u runs%s", runs, own);
}
