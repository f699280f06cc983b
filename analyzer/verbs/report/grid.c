/* Evaluates the steps of the sliders beforehand, so that the page needs no model of its own. */
#include "verbs/report/overview.h"

#include "profile/progress.h"
#include "profiles/judge.h"
#include "whatif/fixes.h"

#include <math.h>

#define MOST_TARGETS 3U
#define MOST_FACTORS 4U

/* The larger the graph, the fewer the outcomes: each of these takes a few seconds at most. */
typedef struct {
  uint32_t most_strands;
  bool has_every_combination;
  uint32_t most_targets;
  uint32_t n_factors;
  double factors[MOST_FACTORS];
} Extent;

static const Extent extents[] = {
    {15000, true, 3, 4, {1, 4, 16, 64}},
    {3000000, false, 3, 4, {1, 4, 16, 64}},
    {UINT32_MAX, false, 1, 2, {1, 64}},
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
  g_autofree bool *ignored = g_new0(bool, report->sites->count);
  g_autoptr(ParspanTrial) trial = NULL;
  double goal_ns = (double)report->work_ns / (PARSPAN_AMPLE * PARSPAN_MANY_CORES);
  for (ParspanFix fix;
       parspan_fix_find(trial ? trial : report->outcome->trial, ignored, goal_ns, &fix);) {
    fix.change.factor = PARSPAN_MANY_CORES;
    if (g_array_append_val(changes, fix.change)->len == most)
      break;
    g_clear_pointer(&trial, parspan_trial_free);
    trial = parspan_trial_new(parspan_scenario_new(report->run, changes, NULL));
  }
  return changes;
}

static void add_curve(JsonBuilder *json, const ParspanOutcome *outcome) {
  parspan_json_begin_list(json, "points");
  for (uint32_t cores = 1; cores <= PARSPAN_MANY_CORES; cores *= 2) {
    ParspanForecast forecast = parspan_forecast(outcome, cores);
    parspan_json_count(json_builder_begin_object(json), "cores", cores);
    parspan_json_ratio(json, "speedup", forecast.speedup);
    parspan_json_ratio(json, "least_speedup", forecast.least_speedup);
    parspan_json_ratio(json, "most_speedup", forecast.most_speedup);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
}

/* The digits of `combination` are the sliders' steps. */
static void add_outcome(JsonBuilder *json, const Grid *grid, uint32_t combination) {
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
  const ParspanOutcome *outcome = changed ? changed : base;
  g_autofree char *command =
      changed ? parspan_changes_command("whatif", grid->source, changes) : NULL;
  parspan_json_begin_list(json_builder_begin_object(json), "factors");
  for (guint i = 0; i < grid->targets->len; i++)
    parspan_json_add_ratio(json, factors[i]);
  parspan_json_text(json_builder_end_array(json), "command", command);
  parspan_json_count(json, "span_ns", outcome->span_ns);
  parspan_json_ratio(json, "parallelism", parspan_ratio(outcome->work_ns, outcome->span_ns));
  add_curve(json, outcome);
  json_builder_end_object(json);
}

void parspan_overview_add_grid(JsonBuilder *json, const ParspanReport *report,
                               char *const *source) {
  const Extent *extent = extents;
  while (report->run->graph->strands.count > extent->most_strands)
    extent++;
  g_autoptr(GArray) targets = find_targets(report, extent->most_targets);
  json_builder_begin_object(json_builder_set_member_name(json, "whatif"));
  parspan_json_flag(json, "simulated", !report->totals.is_folded);
  parspan_json_flag(json, "every_combination", extent->has_every_combination);
  parspan_json_begin_list(json, "targets");
  for (guint i = 0; i < targets->len; i++)
    parspan_json_add_text(json, g_array_index(targets, ParspanChange, i).target->text);
  parspan_json_begin_list(json_builder_end_array(json), "factors");
  for (uint32_t i = 0; i < extent->n_factors; i++)
    parspan_json_add_ratio(json, extent->factors[i]);
  parspan_json_begin_list(json_builder_end_array(json), "outcomes");
  Grid grid = {.report = report, .source = source, .extent = extent, .targets = targets};
  for (uint32_t i = 0, count = (uint32_t)pow(extent->n_factors, targets->len); i < count; i++) {
    add_outcome(json, &grid, i);
    parspan_progress_report("Trying fixes", (i + 1.0) / count);
  }
  json_builder_end_object(json_builder_end_array(json));
}
