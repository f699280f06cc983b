/* Takes the fix that saves most, evaluates the graph again, and repeats. */
#include "findings/advice.h"

#include "profile/progress.h"

#include <string.h>

#define STEP "Trying fixes"
#define MAX_STEPS 6U

static double parallelism_of(const ParspanOutcome *outcome) {
  return parspan_ratio(outcome->work_ns, outcome->span_ns);
}

/* Whether a team's own code is shared among its threads, and is not mostly one thread's. */
static bool is_shared_out(const ParspanRow *row) {
  return row->own_basis == PARSPAN_BASIS_AS_SCHEDULED && row->facts.largest_team > 1 &&
         (double)row->cost.critical_ns < PARSPAN_ONE_THREADS_SHARE * (double)row->cost.own_work_ns;
}

/* Code that the program already divides among its threads needs no dividing. */
static bool *list_divided(const ParspanReport *report) {
  bool *is_divided = g_new0(bool, report->sites->count);
  for (uint32_t i = 0; i < report->sites->count; i++) {
    const ParspanRow *row = &report->outcome->all_rows[i];
    is_divided[i] = is_shared_out(row) ||
                    (row->own_basis == PARSPAN_BASIS_AS_SCHEDULED && report->next_command);
  }
  return is_divided;
}

/* Returns the time that a dynamic schedule would save in the most skewed static loop. */
static double find_skewed_loop(const ParspanReport *report, const bool *is_tried, uint32_t cores,
                               uint32_t *site) {
  const ParspanGraph *graph = report->run->graph;
  double most_ns = 0;
  for (uint32_t i = 0; i < graph->bindings.count; i++) {
    uint32_t own = graph->nodes.at[graph->bindings.at[i].node].site;
    const ParspanRow *row = &report->outcome->all_rows[own];
    bool is_loop = graph->bindings.at[i].parts || (is_shared_out(row) && !report->next_command);
    double skew = MIN(parspan_row_skew(row), cores);
    double saved_ns = (skew - 1) * (double)row->cost.own_work_ns / cores;
    if (is_loop && skew >= PARSPAN_SKEW_TO_RESCHEDULE && saved_ns > most_ns &&
        parspan_row_matters(report, row) && !(is_tried && is_tried[own])) {
      most_ns = saved_ns;
      *site = own;
    }
  }
  return most_ns;
}

static bool find_fix(const ParspanReport *base, const ParspanOutcome *outcome,
                     const bool *is_rescheduled, uint32_t cores, ParspanFix *fix) {
  double goal_span_ns = (double)outcome->work_ns / (PARSPAN_AMPLE * cores);
  g_autofree bool *is_divided = list_divided(base);
  bool is_found = (double)outcome->span_ns > goal_span_ns && parspan_report_saw_runtime(base) &&
                  parspan_fix_find(outcome->trial, is_divided, goal_span_ns, fix);
  uint32_t site = 0;
  double saved_ns = find_skewed_loop(base, is_rescheduled, cores, &site);
  ParspanTarget *loop = saved_ns > (is_found ? (double)fix->critical_ns : 0)
                            ? parspan_target_of_site(outcome->run, site, false)
                            : NULL;
  if (!loop)
    return is_found;
  if (is_found)
    parspan_target_free(fix->change.target);
  const ParspanSourceName *name = &base->sites->at[site].name;
  *fix = (ParspanFix){.change = {.kind = PARSPAN_CHANGE_SCHEDULE, .target = loop, .factor = 1},
                      .function = name->function,
                      .file = name->file,
                      .line = name->line,
                      .site = site};
  return true;
}

static char *name_fix(const ParspanReport *report, const ParspanFix *fix) {
  const ParspanTarget *target = fix->change.target;
  if (target->kind == PARSPAN_TARGET_SITE)
    return parspan_row_describe(&report->outcome->all_rows[fix->site]);
  if (target->kind == PARSPAN_TARGET_REGION)
    return g_strdup_printf("the region \"%s\"", target->text);
  g_autofree char *where =
      fix->line ? g_strdup_printf(", mostly at %s:%u,", basename(fix->file), fix->line)
                : g_strdup("");
  return g_strconcat(target->is_own ? "the own code of " : "", fix->function, where, NULL);
}

static char *describe_fix(const ParspanReport *report, const ParspanOutcome *outcome,
                          const ParspanFix *fix) {
  g_autofree char *name = name_fix(report, fix);
  if (fix->change.kind == PARSPAN_CHANGE_SCHEDULE) {
    g_autofree char *caveat = parspan_schedule_caveat(report, fix->site);
    return g_strdup_printf("Give %s a dynamic schedule: its threads' shares are unequal.%s", name,
                           caveat);
  }
  return g_strdup_printf(
      "Divide %s into %g parallel parts: it holds %s of the critical path.%s", name,
      fix->change.factor, PARSPAN_PERCENT(fix->critical_ns, outcome->span_ns),
      fix->lock == PARSPAN_HIDDEN_RAND
          ? " It calls rand(), which has one lock, so each part needs its own generator."
      : fix->lock ? " It uses stdio, which locks the stream, so each part needs its own buffer."
                  : "");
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

static char *describe_no_fix(const ParspanReport *report, uint32_t cores) {
  if (parallelism_of(report->outcome) >= PARSPAN_AMPLE * cores)
    return g_strdup_printf("The span needs no fix for %u core%s. Whether threads slow each other, "
                           "through memory or shared data, takes a second profile with %s "
                           "to tell: give both to `parspan diff` or `parspan predict`.",
                           cores, parspan_plural(cores),
                           parspan_outcome_cores(report->outcome) > 1 ? "--threads 1"
                                                                      : "more threads");
  return g_strdup_printf(
      "No code is worth dividing further: the span of %s is start-up, short strands, or code that "
      "is divided among the threads already. A larger input may have more parallelism.",
      PARSPAN_TIME(report->span_ns));
}

void parspan_report_add_advice(ParspanReport *report, uint32_t cores, char *const *source) {
  g_autoptr(GArray) changes = parspan_changes_new();
  ParspanFix fix;
  bool has_fix = find_fix(report, report->outcome, NULL, cores, &fix);
  if (has_fix)
    g_array_append_val(changes, fix.change);
  g_autoptr(GPtrArray) limits = find_limits(report, cores, has_fix);
  const ParspanFinding *limit = first_limit(limits, has_fix);
  report->advice = limit     ? parspan_finding_describe(limit, limit->advice)
                   : has_fix ? describe_fix(report, report->outcome, &fix)
                             : describe_no_fix(report, cores);
  if (limit && limit->kind->basis == PARSPAN_BASIS_AS_SCHEDULED)
    report->advice_command = g_strdup(report->next_command);
  else
    report->advice_command = parspan_changes_command(limit     ? "advise"
                                                     : has_fix ? "whatif"
                                                               : "predict",
                                                     source, limit ? NULL : changes);
}

static void add_step(ParspanAdvice *advice, const ParspanFix *fix, const ParspanOutcome *before,
                     const ParspanOutcome *after) {
  ParspanAdviceStep step = {.fix = *fix,
                            .text = describe_fix(advice->report, before, fix),
                            .span_ns = after->span_ns,
                            .parallelism = parallelism_of(after),
                            .time_ns = parspan_forecast_time_ns(after, advice->cores),
                            .speedup = parspan_forecast_speedup(after, advice->cores)};
  g_array_append_val(advice->steps, step);
  parspan_progress_report(STEP, (double)advice->steps->len / MAX_STEPS);
}

static void add_steps(ParspanAdvice *advice) {
  const ParspanReport *report = advice->report;
  const ParspanOutcome *latest = report->outcome;
  g_autoptr(ParspanOutcome) changed = NULL;
  g_autofree bool *is_rescheduled = g_new0(bool, report->sites->count);
  ParspanFix fix;
  while (advice->steps->len < MAX_STEPS &&
         find_fix(report, latest, is_rescheduled, advice->cores, &fix)) {
    bool is_schedule = fix.change.kind == PARSPAN_CHANGE_SCHEDULE;
    is_rescheduled[fix.site] |= is_schedule;
    g_array_append_val(advice->changes, fix.change);
    g_autoptr(ParspanOutcome) next = parspan_outcome_change(report->outcome, advice->changes);
    if (parspan_forecast_speedup(next, advice->cores) <
        parspan_forecast_speedup(latest, advice->cores) *
            (is_schedule ? PARSPAN_LEAST_GAIN : 1 / PARSPAN_LEAST_GAIN)) {
      g_array_set_size(advice->changes, advice->changes->len - 1);
      if (is_schedule)
        continue;
      break; /* its tasks would cost more than they save */
    }
    add_step(advice, &fix, latest, next);
    g_clear_pointer(&changed, parspan_outcome_free);
    latest = changed = g_steal_pointer(&next);
  }
  parspan_progress_report(STEP, 1);
}

/* A step that gains nothing stays if a later one needs it, as with two paths of equal length. */
static void drop_useless_steps(ParspanAdvice *advice) {
  ParspanAdviceStep last = {.parallelism = parallelism_of(advice->report->outcome),
                            .speedup = advice->speedup};
  guint kept = 0;
  g_autoptr(GPtrArray) limits = find_limits(advice->report, advice->cores, true);
  bool is_limited = first_limit(limits, true);
  double least_gain = is_limited ? PARSPAN_LEAST_GAIN_UNDER_LIMIT : PARSPAN_LEAST_GAIN;
  for (guint i = 0; i < advice->steps->len; i++) {
    const ParspanAdviceStep *step = &g_array_index(advice->steps, ParspanAdviceStep, i);
    bool is_too_serial = last.parallelism < advice->cores && !is_limited;
    if (step->speedup >= least_gain * last.speedup ||
        (is_too_serial && step->speedup >= last.speedup &&
         step->parallelism >= PARSPAN_LEAST_GAIN * last.parallelism)) {
      kept = i + 1;
      last = *step;
    }
  }
  g_array_set_size(advice->steps, kept);
  g_array_set_size(advice->changes, kept);
  advice->is_reached = last.parallelism >= advice->goal;
}

static char *describe_steps(const ParspanAdvice *advice) {
  guint count = advice->steps->len;
  const ParspanAdviceStep *last = &g_array_index(advice->steps, ParspanAdviceStep, count - 1);
  g_autofree char *widening =
      last->span_ns < advice->report->span_ns
          ? g_strdup_printf("the parallelism from %s to %s, and ",
                            parspan_figure_ratio(parallelism_of(advice->report->outcome)).text,
                            parspan_figure_ratio(last->parallelism).text)
          : g_strdup("");
  bool reschedules = false;
  for (guint i = 0; i < count; i++)
    reschedules |= g_array_index(advice->changes, ParspanChange, i).kind == PARSPAN_CHANGE_SCHEDULE;
  return g_strdup_printf(
      "%s %sthe predicted speed-up on %u core%s from %s to %s%s.%s",
      count == 1 ? "This fix takes" : "These fixes take", widening, advice->cores,
      parspan_plural(advice->cores), parspan_figure_ratio(advice->speedup).text,
      parspan_figure_ratio(last->speedup).text,
      reschedules ? ", if no single iteration is long" : "",
      last->parallelism < advice->cores
          ? " That is still too little to fill them: advise again once the fixes are made."
          : "");
}

static char *judge(const ParspanAdvice *advice) {
  const ParspanFinding *limit = advice->first_limit;
  if (!limit)
    return advice->steps->len ? describe_steps(advice)
                              : describe_no_fix(advice->report, advice->cores);
  g_autofree char *text = parspan_finding_describe(limit, limit->advice);
  return g_strconcat(limit->kind->is_of_span ? ""
                     : advice->steps->len    ? "The first limit is not the span. "
                                             : "Dividing more code would not help. ",
                     text, NULL);
}

static void clear_step(void *step) {
  g_free(((ParspanAdviceStep *)step)->text);
}

ParspanAdvice *parspan_advice_new(const ParspanReport *report, uint32_t cores,
                                  char *const *source) {
  ParspanAdvice *advice = g_new(ParspanAdvice, 1);
  *advice = (ParspanAdvice){.report = report,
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
  advice->command = advice->steps->len ? parspan_changes_command("whatif", source, advice->changes)
                                       : g_strdup(report->next_command);
  parspan_forecast_warn(report, true, advice->warnings);
  return advice;
}

void parspan_advice_free(ParspanAdvice *advice) {
  g_array_unref(advice->steps);
  g_array_unref(advice->changes);
  g_ptr_array_unref(advice->limits);
  g_ptr_array_unref(advice->warnings);
  g_free(advice->verdict);
  g_free(advice->command);
  g_free(advice);
}
