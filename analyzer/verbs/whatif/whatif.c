#include "verbs/whatif/whatif.h"

#include "findings/findings.h"
#include "profile/error.h"
#include "profile/progress.h"
#include "whatif/swap.h"

#define NO_GAIN 0.01
#define NOTABLE_DOUBT 0.1
#define FEW_SAMPLES 20U
/* Below this, a thread's bound code is the compiler's glue and no loop. */
#define LEAST_LOOP_SHARE 0.01

#define WARN(whatif, ...) g_ptr_array_add((whatif)->warnings, g_strdup_printf(__VA_ARGS__))

gboolean parspan_whatif_measure_swap(ParspanChange *swap, const ParspanNamedReport *before,
                                     const ParspanReport *other, GPtrArray *warnings,
                                     GError **error) {
  if (!parspan_report_check_comparable(
          before, &(ParspanNamedReport){.name = swap->profile, .report = other}, warnings, error))
    return FALSE;
  bool keeps_shape = before->report->totals.threads != other->totals.threads &&
                     (parspan_report_find_cap(before->report) || parspan_report_find_cap(other));
  if (parspan_swap_measure(swap, before->report->outcome, other->outcome, keeps_shape, error))
    return TRUE;
  g_prefix_error(error, "cannot swap from %s: ", swap->profile);
  return FALSE;
}

void parspan_whatif_free(ParspanWhatif *whatif) {
  g_clear_pointer(&whatif->after, parspan_report_free);
  g_array_unref(whatif->gains);
  g_ptr_array_unref(whatif->warnings);
  g_free(whatif->verdict);
  g_free(whatif);
}

/* The loop among those rescheduled whose excess could undo most of the gain, or 0. */
static uint32_t find_doubtful_loop(const ParspanWhatif *whatif, uint64_t after_ns) {
  const ParspanReport *before = whatif->before;
  const ParspanGraph *graph = before->run->graph;
  uint32_t worst = 0;
  double worst_ns = (1 + NOTABLE_DOUBT) * (double)after_ns;
  for (uint32_t i = 1; i < graph->strands.count; i++) {
    uint32_t site = parspan_graph_site_of(graph, i);
    double excess_ns = parspan_row_excess_ns(&before->outcome->all_rows[site]);
    if (excess_ns > worst_ns && parspan_graph_binding_of(graph, graph->strands.at[i].node) &&
        parspan_scenario_cost(whatif->after->outcome->trial->scenario, i).is_unbound) {
      worst = site;
      worst_ns = excess_ns;
    }
  }
  return worst;
}

static gboolean check_schedule(ParspanWhatif *whatif, const ParspanChange *change, GError **error) {
  const ParspanRun *run = whatif->before->run;
  if (run->part->is_folded)
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "--schedule needs each thread's share of the loop, and this profile was "
                        "folded. Record it with a larger --max-size, or a shorter run.");
  g_autoptr(GArray) alone =
      g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *change), change, 1);
  g_autoptr(ParspanScenario) scenario = parspan_scenario_new(run, alone, NULL);
  double counted_ns = 0;
  double assumed_ns = 0;
  for (uint32_t i = 1; i < run->graph->strands.count; i++) {
    ParspanCost cost = parspan_scenario_cost(scenario, i);
    *(cost.is_assumed ? &assumed_ns : &counted_ns) += cost.is_unbound ? cost.work_ns : 0;
  }
  bool is_hidden = assumed_ns > LEAST_LOOP_SHARE * (double)whatif->before->work_ns;
  if (is_hidden)
    WARN(whatif,
         "The iterations of \"%s\" could not be counted. Each thread's code there is taken to be a "
         "loop of %d equal, independent chunks.",
         change->target->text, PARSPAN_ASSUMED_CHUNKS);
  return is_hidden || counted_ns > 0 ||
         parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "\"%s\" holds no static loop. Name the line of one.", change->target->text);
}

/* Tasks and traffic are known by site, and the rest of those changes by sampled code too. */
static gboolean check_target(const ParspanReport *report, const ParspanChange *change,
                             GError **error) {
  if (change->kind == PARSPAN_CHANGE_BALANCE)
    return report->outcome->job ||
           parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "--balance needs a whole MPI job with its messages. Record every rank with "
                        "this version of parspan, and leave out --rank.");
  ParspanTargetKind kind = change->target->kind;
  bool needs_site =
      change->kind == PARSPAN_CHANGE_COARSEN || change->kind == PARSPAN_CHANGE_TRAFFIC;
  if (change->kind <= PARSPAN_CHANGE_SWAP || kind == PARSPAN_TARGET_SITE ||
      (!needs_site && kind != PARSPAN_TARGET_REGION))
    return TRUE;
  return parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "--%s cannot take \"%s\", which is a %s. Name the line of a pragma or of a "
                      "oneTBB call, or \"" PARSPAN_ALL_SITES "\".",
                      parspan_change_kind_name(change->kind), change->target->text,
                      parspan_target_kind_name(kind));
}

static void warn_of_few_samples(ParspanWhatif *whatif, const ParspanTarget *target) {
  uint64_t count = parspan_target_count_hits(whatif->before->run, target);
  if (count < FEW_SAMPLES)
    WARN(whatif, "\"%s\" has only %u sample%s, so its share of the time is rough.", target->text,
         (guint)count, parspan_plural(count));
}

static void add_gains(ParspanWhatif *whatif, const GArray *cores) {
  const ParspanOutcome *before = whatif->before->outcome;
  const ParspanOutcome *after = whatif->after->outcome;
  for (guint i = 0; i < cores->len; i++) {
    uint32_t count = g_array_index(cores, uint32_t, i);
    ParspanGain gain = {.cores = count,
                        .before_ns = parspan_forecast_time_ns(before, count),
                        .after_ns = parspan_forecast_time_ns(after, count),
                        .before_speedup = parspan_forecast_speedup(before, count),
                        .after_speedup = parspan_forecast_speedup(after, count),
                        .gain = parspan_forecast_gain(after, count)};
    g_array_append_val(whatif->gains, gain);
    parspan_progress_report("Simulating", (i + 1.0) / cores->len);
  }
  double gain = parspan_forecast_gain(after, parspan_outcome_cores(before));
  whatif->after->elapsed_ns =
      gain > 0 ? parspan_whole((double)whatif->before->elapsed_ns / gain) : 0;
}

static char *describe_next(const ParspanReport *after) {
  if (after->outcome->job)
    return g_strdup_printf("That is the whole job, with those cores for each rank. The work, the "
                           "span and the tables are those of rank %u alone, before any balancing.",
                           after->part->job.rank);
  if (parspan_report_is_lock_bound(after)) {
    g_autofree char *lock = parspan_row_describe(after->outcome->top_lock);
    return g_strdup_printf("The limit is then %s.", lock);
  }
  if (parspan_report_blocks(after, 0.5))
    return g_strdup_printf("The limit is then %s of sleep or I/O.",
                           PARSPAN_TIME(after->outcome->blocked_ns));
  if (!after->outcome->rows->len)
    return g_strdup("");
  const ParspanRow *row = after->outcome->rows->pdata[0];
  const ParspanCodeRow *function =
      after->functions->len ? &g_array_index(after->functions, ParspanCodeRow, 0) : NULL;
  if (function && function->spot->file && 2 * function->critical_ns >= row->cost.critical_ns)
    return g_strdup_printf("Then %s of the critical path is in %s.",
                           PARSPAN_PERCENT(function->critical_ns, after->span_ns),
                           function->spot->function);
  g_autofree char *place = parspan_row_describe(row);
  return g_strdup_printf("Then %s of the critical path is %s.",
                         PARSPAN_PERCENT(row->cost.critical_ns, after->span_ns), place);
}

static char *judge(const ParspanWhatif *whatif) {
  const ParspanGain *most = &g_array_index(whatif->gains, ParspanGain, 0);
  for (guint i = 1; i < whatif->gains->len; i++)
    if (g_array_index(whatif->gains, ParspanGain, i).cores > most->cores)
      most = &g_array_index(whatif->gains, ParspanGain, i);
  double gain = most->gain;
  bool reschedules = false;
  for (guint i = 0; i < whatif->changes->len; i++)
    reschedules |= g_array_index(whatif->changes, ParspanChange, i).kind == PARSPAN_CHANGE_SCHEDULE;
  uint32_t loop = reschedules ? find_doubtful_loop(whatif, most->after_ns) : 0;
  g_autofree char *next =
      loop ? parspan_schedule_caveat(whatif->before, loop) : describe_next(whatif->after);
  if (ABS(gain - 1) < NO_GAIN)
    return g_strdup_printf("On %u core%s this gains nothing. %s", most->cores,
                           parspan_plural(most->cores), next);
  return g_strdup_printf(
      "On %u core%s the program would be %s times as %s as it would be now. %s", most->cores,
      parspan_plural(most->cores),
      parspan_figure_ratio(gain > 1 ? gain : parspan_ratio(most->after_ns, most->before_ns)).text,
      gain > 1 ? "fast" : "slow", next);
}

ParspanWhatif *parspan_whatif_new(const ParspanReport *before, const GArray *changes,
                                  const GArray *cores, GError **error) {
  g_autoptr(ParspanWhatif) whatif = g_new(ParspanWhatif, 1);
  *whatif = (ParspanWhatif){.before = before,
                            .changes = changes,
                            .is_simulated = !before->totals.is_folded,
                            .gains = g_array_new(FALSE, FALSE, sizeof(ParspanGain)),
                            .warnings = g_ptr_array_new_with_free_func(g_free)};
  for (guint i = 0; i < changes->len; i++) {
    const ParspanChange *change = &g_array_index(changes, ParspanChange, i);
    if (change->kind == PARSPAN_CHANGE_SCHEDULE && !check_schedule(whatif, change, error))
      return NULL;
    if (!check_target(before, change, error))
      return NULL;
    if (change->kind != PARSPAN_CHANGE_UNSHARE && !before->outcome->job &&
        (change->target->kind == PARSPAN_TARGET_FUNCTION ||
         change->target->kind == PARSPAN_TARGET_LINE))
      warn_of_few_samples(whatif, change->target);
  }
  whatif->after = parspan_report_judge(parspan_report_change(before, changes));
  add_gains(whatif, cores);
  whatif->verdict = judge(whatif);
  parspan_forecast_warn(before, whatif->warnings);
  return g_steal_pointer(&whatif);
}
