#include "whatif/swap.h"

#include "profile/error.h"
#include "whatif/match.h"

/* Parallelism that differs by less than this is the same, measured twice. */
#define SAME_SHAPE 1.15

typedef struct {
  ParspanSweep with;
  ParspanSweep without;
} Difference;

static void target_costs(const ParspanGraph *graph, void *data, uint32_t first, uint32_t count,
                         uint64_t *work_ns, uint64_t *span_ns) {
  Difference *difference = data;
  g_autofree uint64_t *rest_ns = g_new(uint64_t, 2 * (size_t)count);
  parspan_scenario_costs(graph, &difference->with, first, count, work_ns, span_ns);
  parspan_scenario_costs(graph, &difference->without, first, count, rest_ns, rest_ns + count);
  for (uint32_t i = 0; i < count; i++) {
    work_ns[i] -= MIN(rest_ns[i], work_ns[i]);
    span_ns[i] -= MIN(rest_ns[count + i], span_ns[i]);
  }
}

/* The graph, if nothing but the target took any time. */
static ParspanEvaluation *evaluate_alone(const ParspanRun *run, ParspanTarget *target) {
  g_autoptr(GArray) gone = g_array_new(FALSE, FALSE, sizeof(ParspanChange));
  g_array_append_vals(
      gone,
      &(ParspanChange){.kind = PARSPAN_CHANGE_SPEEDUP, .target = target, .factor = G_MAXFLOAT}, 1);
  g_autoptr(ParspanScenario) with = parspan_scenario_new(run, NULL, NULL);
  g_autoptr(ParspanScenario) without = parspan_scenario_new(run, gone, NULL);
  return parspan_evaluate(run->skeleton, target_costs,
                          &(Difference){{.scenario = with}, {.scenario = without}}, 0);
}

/* A site may have moved to another line. */
static ParspanTarget *find_sites(const ParspanTarget *target, const ParspanOutcome *own,
                                 const ParspanOutcome *other, GError **error) {
  g_autoptr(GArray) ours = parspan_trial_landmarks(own->trial);
  g_autoptr(GArray) theirs = parspan_trial_landmarks(other->trial);
  g_autofree uint32_t *partners = parspan_landmarks_match(ours, theirs);
  g_autoptr(ParspanTarget) found = g_new(ParspanTarget, 1);
  *found = (ParspanTarget){.text = NULL,
                           .kind = target->kind,
                           .is_own = target->is_own,
                           .covers = g_new(bool, theirs->len)};
  bool has_any = false;
  for (guint i = 0; i < theirs->len; i++)
    has_any |= found->covers[i] = partners[i] != PARSPAN_NO_MATCH && target->covers[partners[i]];
  if (has_any)
    return g_steal_pointer(&found);
  g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE,
              "it has no site that matches \"%s\". Name a function or a region that both have.",
              target->text);
  return NULL;
}

static ParspanTarget *find_target(const ParspanTarget *target, const ParspanOutcome *own,
                                  const ParspanOutcome *other, GError **error) {
  if (target->kind == PARSPAN_TARGET_SITE)
    return find_sites(target, own, other, error);
  if (target->kind == PARSPAN_TARGET_LINE &&
      !parspan_parts_share_build(own->run->part, other->run->part)) {
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE,
                "it is of another build, where \"%s\" may be other code. Name a function, a region "
                "or a site.",
                target->text);
    return NULL;
  }
  g_autoptr(ParspanTarget) found = parspan_target_parse(other->run, target->text, error);
  if (!found || found->kind == target->kind)
    return g_steal_pointer(&found);
  g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE,
              "there \"%s\" is a %s, not a %s. Name what both have, as with function:NAME.",
              target->text, parspan_target_kind_name(found->kind),
              parspan_target_kind_name(target->kind));
  return NULL;
}

static double parallelism_of(const ParspanEvaluation *evaluation) {
  return (double)MAX(evaluation->work_ns, 1) / (double)MAX(evaluation->span_ns, 1);
}

gboolean parspan_swap_measure(ParspanChange *swap, const ParspanOutcome *own,
                              const ParspanOutcome *other, bool keeps_shape, GError **error) {
  g_autoptr(ParspanTarget) found = find_target(swap->target, own, other, error);
  if (!found)
    return FALSE;
  g_autoptr(ParspanEvaluation) ours = evaluate_alone(own->run, swap->target);
  g_autoptr(ParspanEvaluation) theirs = evaluate_alone(other->run, found);
  if (!ours->work_ns)
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "\"%s\" took no time in the first profile, so nothing there can take its "
                        "costs. Name the code around it.",
                        swap->target->text);
  swap->factor = CLAMP((double)ours->work_ns / (double)MAX(theirs->work_ns, 1),
                       1 / PARSPAN_MAX_FACTOR, PARSPAN_MAX_FACTOR);
  double width = parallelism_of(theirs) / parallelism_of(ours);
  swap->width = keeps_shape || (width < SAME_SHAPE && width > 1 / SAME_SHAPE) ? 1 : width;
  return TRUE;
}
