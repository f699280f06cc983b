/* Takes the finding whose fix gains most, evaluates the graph again, and repeats. */
#include "findings/advice.h"

#include "findings/remedy.h"
#include "profile/progress.h"
#include "profiles/order.h"

#include <string.h>

#define STEP "Trying fixes"
#define MAX_STEPS 6U
/* Each candidate takes passes over the graph, so a huge one has fewer. */
#define MOST_CANDIDATES 4U
#define MOST_STRAND_PASSES 8000000U

static double parallelism_of(const ParspanOutcome *outcome) {
  return parspan_ratio(outcome->work_ns, outcome->span_ns);
}

static GPtrArray *find_limits(const ParspanReport *report, uint32_t cores, bool has_fix) {
  GPtrArray *limits = parspan_findings_new(report, cores);
  for (guint i = 0; i < limits->len;) {
    const ParspanFinding *finding = limits->pdata[i];
    if (finding->is_limit && !(finding->kind->is_last_resort && (has_fix || i > 0)))
      i++;
    else
      g_ptr_array_remove_index(limits, i);
  }
  return limits;
}

static const ParspanFinding *first_limit(const GPtrArray *limits, bool has_fix) {
  for (guint i = 0; i < limits->len; i++)
    if (((const ParspanFinding *)limits->pdata[i])->comes_first)
      return limits->pdata[i];
  return limits->len && !has_fix ? limits->pdata[0] : NULL;
}

/* One more fix, with the outcome of it and all those before it. */
typedef struct {
  ParspanRemedy remedy;
  ParspanOutcome *after;
  const ParspanKind *kind;
  char *place;
  double speedup;
} Candidate;

static void candidate_clear(Candidate *candidate) {
  parspan_remedy_clear(&candidate->remedy);
  g_clear_pointer(&candidate->after, parspan_outcome_free);
  g_clear_pointer(&candidate->place, g_free);
}

static bool coarsens_all(const ParspanChange *change) {
  return change->kind == PARSPAN_CHANGE_COARSEN &&
         strcmp(change->target->text, PARSPAN_ALL_SITES) == 0;
}

/* A factor of coarsening is for today's grain, but changes multiply. So one site's keeps only what
 * it adds to that for all sites. The result borrows the targets. `more` may be NULL. */
static GArray *combine(const GArray *changes, const GArray *more) {
  GArray *all = g_array_new(FALSE, FALSE, sizeof(ParspanChange));
  g_array_append_vals(all, changes->data, changes->len);
  if (more)
    g_array_append_vals(all, more->data, more->len);
  double everywhere = 1;
  for (guint i = 0; i < all->len; i++)
    if (coarsens_all(&g_array_index(all, ParspanChange, i)))
      everywhere = g_array_index(all, ParspanChange, i).factor;
  for (guint i = all->len; i-- > 0;) {
    ParspanChange *change = &g_array_index(all, ParspanChange, i);
    if (change->kind != PARSPAN_CHANGE_COARSEN || coarsens_all(change))
      continue;
    change->factor /= everywhere;
    if (change->factor <= 1)
      g_array_remove_index(all, i);
  }
  return all;
}

static bool was_tried(const GArray *changes, const ParspanRemedy *remedy) {
  const ParspanChange *own = &g_array_index(remedy->changes, ParspanChange, 0);
  for (guint i = 0; i < changes->len; i++) {
    const ParspanChange *other = &g_array_index(changes, ParspanChange, i);
    if (other->kind == own->kind && (strcmp(other->target->text, own->target->text) == 0 ||
                                     (coarsens_all(other) && other->factor >= own->factor)))
      return true;
  }
  return false;
}

/* Changes are made to the advice's own report, whichever rank they were found in. */
static void retarget(const ParspanRun *run, GArray *changes) {
  for (guint i = 0; i < changes->len; i++) {
    ParspanTarget **target = &g_array_index(changes, ParspanChange, i).target;
    g_autoptr(ParspanTarget) other = *target;
    *target = parspan_target_parse(run, other->text, NULL) ?: parspan_target_new_absent(run, other);
  }
}

static Candidate try_loss(const ParspanAdvice *advice, const ParspanWaste *loss) {
  Candidate candidate = {.remedy = parspan_remedy_find(loss, advice->cores, true),
                         .kind = parspan_kind_of(loss)};
  const GArray *more = candidate.remedy.changes;
  if (!more->len || was_tried(advice->changes, &candidate.remedy))
    return candidate;
  if (loss->report == advice->holder)
    retarget(advice->report->run, candidate.remedy.changes);
  g_autoptr(GArray) all = combine(advice->changes, more);
  candidate.after = parspan_outcome_change(advice->report->outcome, all);
  g_autofree char *place = parspan_row_describe(loss->row);
  candidate.place = loss->n_others
                        ? g_strdup_printf("%s, and in %u more like it", place, loss->n_others)
                        : g_steal_pointer(&place);
  return candidate;
}

/* Its `after` is NULL if there is none. All are made first, so that a job is read once for them. */
static Candidate find_best(const ParspanAdvice *advice, const ParspanReport *latest) {
  g_autoptr(GArray) losses = parspan_losses_expect(latest, advice->cores);
  g_autoptr(GArray) others =
      advice->holder ? parspan_losses_expect(advice->holder, advice->cores) : NULL;
  if (others)
    g_array_prepend_vals(losses, others->data, MIN(others->len, MOST_CANDIDATES / 2));
  guint most = CLAMP(MOST_STRAND_PASSES / parspan_outcome_count_strands(latest->outcome), 1,
                     MOST_CANDIDATES);
  Candidate all[MOST_CANDIDATES];
  guint count = 0;
  for (guint i = 0; i < losses->len && count < most; i++) {
    all[count] = try_loss(advice, &g_array_index(losses, ParspanWaste, i));
    if (all[count].after)
      count++;
    else
      candidate_clear(&all[count]);
  }
  Candidate best = {0};
  for (Candidate *own = all; own < all + count; own++) {
    own->speedup = parspan_forecast_speedup(own->after, advice->cores);
    bool is_better = own->speedup > PARSPAN_TIE * best.speedup;
    candidate_clear(is_better ? &best : own);
    best = is_better ? *own : best;
  }
  return best;
}

static void add_step(ParspanAdvice *advice, Candidate *best) {
  GArray *more = best->remedy.changes;
  g_array_append_vals(advice->changes, more->data, more->len);
  g_array_set_clear_func(more, NULL);
  ParspanAdviceStep step = {.change = advice->changes->len - 1,
                            .property = best->kind->name,
                            .function = best->remedy.function,
                            .file = best->remedy.file,
                            .line = best->remedy.line,
                            .text = best->remedy.names_code
                                        ? g_strdup(best->remedy.advice)
                                        : g_strdup_printf("%s %s. %s", best->kind->problem,
                                                          best->place, best->remedy.advice),
                            .span_ns = best->after->span_ns,
                            .parallelism = parallelism_of(best->after),
                            .time_ns = parspan_forecast_time_ns(best->after, advice->cores),
                            .speedup = best->speedup};
  g_array_append_val(advice->steps, step);
  parspan_progress_report(STEP, (double)advice->steps->len / MAX_STEPS);
}

/* A step that gains nothing is taken if it may open the way, as with two paths of equal length. */
static void add_steps(ParspanAdvice *advice) {
  g_autoptr(ParspanReport) changed = NULL;
  double speedup = advice->speedup;
  for (guint idle_steps = 0; advice->steps->len < MAX_STEPS && idle_steps < 2;) {
    Candidate best = find_best(advice, changed ? changed : advice->report);
    bool goes_on = best.after && best.speedup * PARSPAN_TIE >= speedup;
    if (goes_on) {
      idle_steps = best.speedup >= PARSPAN_LEAST_GAIN * speedup ? 0 : idle_steps + 1;
      speedup = best.speedup;
      add_step(advice, &best);
      g_clear_pointer(&changed, parspan_report_free);
      changed = parspan_report_with(advice->report, g_steal_pointer(&best.after));
    }
    candidate_clear(&best);
    if (!goes_on)
      break;
  }
  parspan_progress_report(STEP, 1);
}

static void drop_useless_steps(ParspanAdvice *advice) {
  ParspanAdviceStep last = {.parallelism = parallelism_of(advice->report->outcome),
                            .speedup = advice->speedup};
  guint kept = 0;
  for (guint i = 0; i < advice->steps->len; i++) {
    const ParspanAdviceStep *step = &g_array_index(advice->steps, ParspanAdviceStep, i);
    if (step->speedup >= PARSPAN_LEAST_GAIN * last.speedup) {
      kept = i + 1;
      last = *step;
    }
  }
  g_array_set_size(advice->steps, kept);
  g_array_set_size(advice->changes, kept ? last.change + 1 : 0);
  advice->is_reached = last.parallelism >= advice->goal;
}

static char *describe_steps(const ParspanAdvice *advice) {
  guint count = advice->steps->len;
  const ParspanAdviceStep *last = &g_array_index(advice->steps, ParspanAdviceStep, count - 1);
  g_autofree char *widening =
      last->span_ns < advice->report->span_ns &&
              last->parallelism > parallelism_of(advice->report->outcome)
          ? g_strdup_printf("the parallelism from %s to %s, and ",
                            parspan_figure_ratio(parallelism_of(advice->report->outcome)).text,
                            parspan_figure_ratio(last->parallelism).text)
          : g_strdup("");
  return g_strdup_printf(
      "%s %sthe speed-up on %u core%s from %s to %s, over today's program on one.",
      count == 1 ? "This fix takes" : "These fixes take", widening, advice->cores,
      parspan_plural(advice->cores), parspan_figure_ratio(advice->speedup).text,
      parspan_figure_ratio(last->speedup).text);
}

static char *judge(const ParspanAdvice *advice) {
  const ParspanFinding *limit = advice->first_limit;
  if (limit)
    return parspan_finding_describe(limit, limit->advice);
  return advice->steps->len ? describe_steps(advice) : parspan_advice_describe_none(advice->cores);
}

static void clear_step(void *step) {
  g_free(((ParspanAdviceStep *)step)->text);
}

ParspanAdvice *parspan_advice_new(const ParspanReport *report, uint32_t cores,
                                  char *const *source) {
  ParspanAdvice *advice = g_new(ParspanAdvice, 1);
  *advice = (ParspanAdvice){.report = report,
                            .holder = parspan_report_read_holder(report, cores),
                            .cores = cores,
                            .goal = PARSPAN_AMPLE * cores,
                            .time_ns = parspan_forecast_time_ns(report->outcome, cores),
                            .speedup = parspan_forecast_speedup(report->outcome, cores),
                            .changes = parspan_changes_new(),
                            .steps = g_array_new(FALSE, FALSE, sizeof(ParspanAdviceStep)),
                            .warnings = g_ptr_array_new_with_free_func(g_free)};
  g_array_set_clear_func(advice->steps, clear_step);
  add_steps(advice);
  drop_useless_steps(advice);
  advice->limits = find_limits(report, cores, advice->steps->len);
  advice->first_limit = first_limit(advice->limits, advice->steps->len);
  advice->verdict = judge(advice);
  g_autoptr(GArray) all = combine(advice->changes, NULL);
  advice->command = advice->steps->len ? parspan_changes_command("whatif", source, all)
                                       : g_strdup(report->next_command);
  parspan_forecast_warn(report, advice->warnings);
  return advice;
}

void parspan_advice_free(ParspanAdvice *advice) {
  g_clear_pointer(&advice->holder, parspan_report_free);
  g_array_unref(advice->steps);
  g_array_unref(advice->changes);
  g_ptr_array_unref(advice->limits);
  g_ptr_array_unref(advice->warnings);
  g_free(advice->verdict);
  g_free(advice->command);
  g_free(advice);
}
