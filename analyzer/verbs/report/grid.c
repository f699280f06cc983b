/* Evaluates the steps of the sliders beforehand, so that the page needs no model of its own. */
#include "verbs/report/overview.h"

#include "findings/findings.h"
#include "profile/progress.h"
#include "whatif/fixes.h"

#include <math.h>
#include <string.h>

#define MOST_TARGETS 3U
#define MOST_FACTORS 4U

/* The larger the graph, the fewer the outcomes: each costs an evaluation of the whole graph. */
typedef struct {
  uint32_t most_strands;
  bool has_every_combination;
  uint32_t most_targets;
  uint32_t n_factors;
  double factors[MOST_FACTORS];
} Extent;

static const Extent extents[] = {
    {.most_strands = 15000,
     .has_every_combination = true,
     .most_targets = 3,
     .n_factors = 4,
     .factors = {1, 4, 16, 64}},
    {.most_strands = 300000, .most_targets = 3, .n_factors = 4, .factors = {1, 4, 16, 64}},
    {.most_strands = 3000000, .most_targets = 3, .n_factors = 2, .factors = {1, 64}},
    {.most_strands = UINT32_MAX, .most_targets = 1, .n_factors = 2, .factors = {1, 64}},
};

typedef struct {
  const ParspanReport *report;
  char *const *source;
  const Extent *extent;
  const GArray *targets; /* ParspanChange */
} Grid;

/* Each is what holds the path once those before it are parallel. */
static GArray *find_targets(const ParspanReport *report, uint32_t most) {
  GArray *changes = parspan_changes_new();
  g_autoptr(ParspanTrial) trial = NULL;
  double goal_ns = (double)report->work_ns / (PARSPAN_AMPLE * PARSPAN_MANY_CORES);
  for (ParspanFix fix;
       parspan_fixes_find(trial ? trial : report->outcome->trial, 0, goal_ns, &fix, 1);) {
    fix.change.factor = PARSPAN_MANY_CORES;
    if (g_array_append_val(changes, fix.change)->len == most)
      break;
    g_clear_pointer(&trial, parspan_trial_free);
    trial = parspan_trial_new(parspan_scenario_new(report->run, changes, NULL));
  }
  return changes;
}

static void put_curve(ParspanItem *object, const ParspanOutcome *outcome, uint32_t most) {
  parspan_put_time(object, "span_ns", outcome->span_ns);
  parspan_put_ratio(object, "parallelism", parspan_ratio(outcome->work_ns, outcome->span_ns));
  ParspanItem *points = parspan_put_list(object, "points");
  for (uint32_t cores = 1; cores / 2 < most; cores *= 2) {
    ParspanForecast forecast = parspan_forecast(outcome, MIN(cores, most));
    ParspanItem *point = parspan_put_object(points, NULL);
    parspan_put_count(point, "cores", forecast.cores);
    parspan_put_ratio(point, "speedup", forecast.speedup);
    parspan_put_ratio(point, "least_speedup", forecast.least_speedup);
    parspan_put_ratio(point, "most_speedup", forecast.most_speedup);
  }
}

static void put_factors(ParspanItem *object, const double *factors, guint count) {
  ParspanItem *list = parspan_put_list(object, "factors");
  for (guint i = 0; i < count; i++)
    parspan_put_ratio(list, NULL, factors[i]);
}

/* The digits of `combination` are the sliders' steps. */
static void put_outcome(ParspanItem *list, const Grid *grid, uint32_t combination) {
  double factors[MOST_TARGETS];
  g_autoptr(GArray) changes = g_array_new(FALSE, FALSE, sizeof(ParspanChange));
  for (guint i = 0; i < grid->targets->len; i++, combination /= grid->extent->n_factors) {
    ParspanChange change = g_array_index(grid->targets, ParspanChange, i);
    change.factor = factors[i] = grid->extent->factors[combination % grid->extent->n_factors];
    g_array_append_vals(changes, &change, change.factor > 1);
  }
  if (changes->len > 1 && !grid->extent->has_every_combination)
    return;
  const ParspanOutcome *base = grid->report->outcome;
  g_autoptr(ParspanOutcome) changed = changes->len ? parspan_outcome_change(base, changes) : NULL;
  g_autofree char *command =
      changed ? parspan_changes_command("whatif", grid->source, changes) : NULL;
  ParspanItem *object = parspan_put_object(list, NULL);
  put_factors(object, factors, grid->targets->len);
  parspan_put_text(object, "command", command);
  put_curve(object, changed ? changed : base, grid->report->forecast.cores);
}

/* Today's program on each machine that comes with parspan, beside the report's own. */
static void put_machines(ParspanItem *list, const ParspanReport *report) {
  for (const ParspanKnownMachine *known = parspan_known_machines; known->name; known++) {
    ParspanMachine machine;
    if (strcmp(known->name, report->forecast.machine) == 0 ||
        !parspan_machine_find(&machine, known->name, NULL))
      continue;
    g_autoptr(ParspanOutcome) outcome = parspan_outcome_change(report->outcome, NULL);
    outcome->machine = &machine;
    ParspanItem *object = parspan_put_object(list, NULL);
    parspan_put_text(object, "name", known->name);
    put_curve(object, outcome, (uint32_t)machine.cores);
  }
}

void parspan_overview_put_grid(ParspanItem *object, const ParspanReport *report,
                               char *const *source) {
  const Extent *extent = extents;
  while (report->run->graph->strands.count > extent->most_strands)
    extent++;
  g_autoptr(GArray) targets =
      report->outcome->job ? parspan_changes_new() /* each step would read every rank again */
                           : find_targets(report, extent->most_targets);
  parspan_put_count(object, "recorded_cores", parspan_outcome_cores(report->outcome));
  parspan_put_flag(object, "is_of_job", report->outcome->job != NULL);
  parspan_put_flag(object, "simulated", !report->totals.is_folded);
  parspan_put_flag(object, "every_combination", extent->has_every_combination);
  put_factors(object, extent->factors, extent->n_factors);
  ParspanItem *names = parspan_put_list(object, "targets");
  for (guint i = 0; i < targets->len; i++)
    parspan_put_text(names, NULL, g_array_index(targets, ParspanChange, i).target->text);
  ParspanItem *machines = parspan_put_list(object, "machines");
  if (extent->most_targets > 1)
    put_machines(machines, report);
  ParspanItem *outcomes = parspan_put_list(object, "outcomes");
  Grid grid = {.report = report, .source = source, .extent = extent, .targets = targets};
  for (uint32_t i = 0, count = (uint32_t)pow(extent->n_factors, targets->len); i < count; i++) {
    put_outcome(outcomes, &grid, i);
    parspan_progress_report("Trying fixes", (i + 1.0) / count);
  }
}
