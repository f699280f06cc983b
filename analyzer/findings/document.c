#include "findings/document.h"

#include <string.h>

#define SHOWN_FINDINGS 8U
#define FIRST_FINDINGS 3U

static const char *const part_names[PARSPAN_N_TIME_PARTS] = {
    "useful_work", "imbalance", "limited_parallelism", "synchronisation", "management",
    "no_cpu",      "recorder",  "unexplained"};

/* "Fixed, the program would be ..." */
static char *describe_gain(const ParspanDiagnosis *diagnosis, const ParspanProblem *problem) {
  uint32_t cores = parspan_outcome_cores(diagnosis->report->outcome);
  if (problem->many_cores_gain <= 0)
    return problem->gain >= PARSPAN_LEAST_GAIN && !problem->is_moot
               ? g_strdup_printf("Fixed, this run would be up to %s times as fast.",
                                 parspan_figure_ratio(problem->gain).text)
               : NULL;
  if (MAX(problem->many_cores_gain, problem->gain) < PARSPAN_LEAST_GAIN)
    return NULL;
  GString *text = g_string_new(NULL);
  g_string_printf(text, "Fixed, it would be %s times as fast as now on %u core%s",
                  parspan_figure_ratio(problem->many_cores_gain).text, diagnosis->cores,
                  parspan_plural(diagnosis->cores));
  if (cores == diagnosis->cores)
    g_string_append_c(text, '.');
  else if (problem->gain >= PARSPAN_LEAST_GAIN)
    g_string_append_printf(text, ", and %s times on %u.", parspan_figure_ratio(problem->gain).text,
                           cores);
  else if (problem->gain > 1 / PARSPAN_LEAST_GAIN)
    g_string_append_printf(text, ", and about the same on %u.", cores);
  else
    g_string_append_printf(text, ", but %s slower on %u.",
                           parspan_figure_percent(1 / problem->gain - 1).text, cores);
  return g_string_free(text, FALSE);
}

/* A fix that gains too little is not offered. */
static void put_problem_words(ParspanItem *card, const ParspanDiagnosis *diagnosis,
                              const ParspanProblem *problem) {
  const char *sentence = parspan_keep(card, parspan_problem_describe(problem));
  const char *gain = parspan_keep(card, describe_gain(diagnosis, problem));
  bool is_offered = gain || parspan_problem_is_notable(problem);
  const char *worst =
      problem->worst_process
          ? parspan_words(card, " It is worst in %s, at %s.", problem->worst_process,
                          parspan_figure_percent(problem->worst_severity).text)
          : "";
  ParspanItem *code = parspan_put_object(card, "code", .not_in = PARSPAN_IN_CSV);
  parspan_put_text(code, "file", problem->code.file);
  parspan_put_count(code, "line", parspan_unless_zero(problem->code.line));
  parspan_put_text(code, "function", problem->code.function);
  parspan_put_text(code, "text", problem->source);
  if (problem->source)
    parspan_put_line(card, problem->source,
                     .heading = parspan_words(card, "%s:%u |", basename(problem->code.file),
                                              problem->code.line));
  parspan_put_text(card, "problem", sentence);
  parspan_put_text(card, "advice", problem->advice);
  parspan_put_text(
      card, NULL,
      parspan_words(card, "%s%s %s", sentence, worst, is_offered ? problem->advice : ""),
      .heading = "");
  parspan_put_text(card, NULL, gain, .heading = gain ? "" : NULL);
  parspan_put_command(card, "command", problem->command,
                      .not_in = gain ? 0 : PARSPAN_IN_TEXT | PARSPAN_IN_PAGE);
}

static ParspanItem *put_problem(ParspanItem *list, const ParspanDiagnosis *diagnosis,
                                const ParspanProblem *problem, const char *heading) {
  ParspanItem *card = parspan_put_object(list, NULL, .heading = heading, .record = "finding");
  parspan_put_text(card, "property", problem->kind->name, .column = "name");
  parspan_put_text(card, "file", problem->name.file);
  parspan_put_count(card, "line", parspan_unless_zero(problem->name.line));
  parspan_put_text(card, "function", problem->name.function);
  parspan_put_text(card, "kind", problem->site_kind);
  parspan_put_count(card, "rank", parspan_known_if(problem->is_of_rank, problem->rank));
  parspan_put_text(card, "variable", problem->variable);
  parspan_put_share(card, "severity", problem->severity, .column = "share");
  parspan_put_ratio(card, "confidence", problem->confidence);
  parspan_put_time(card, "lost_ns", parspan_whole(problem->lost_ns), .column = "time_ns");
  parspan_put_text(card, "part", part_names[problem->kind->part]);
  put_problem_words(card, diagnosis, problem);
  parspan_put_ratio(card, "gain", parspan_unless_zero(problem->gain));
  parspan_put_ratio(card, "many_cores_gain", parspan_unless_zero(problem->many_cores_gain));
  parspan_put_text(card, "worst_process", problem->worst_process);
  return card;
}

void parspan_diagnosis_put_findings(ParspanItem *parent, const ParspanDiagnosis *diagnosis) {
  ParspanItem *list =
      parspan_put_list(parent, "findings", .most = SHOWN_FINDINGS,
                       .heading = "Findings, by the share of all threads' time that they lose");
  for (guint i = 0; i < diagnosis->problems->len; i++) {
    const ParspanProblem *problem = diagnosis->problems->pdata[i];
    put_problem(list, diagnosis, problem,
                parspan_words(list, "%s: %s lost, confidence %.1f", problem->kind->name,
                              parspan_figure_percent(problem->severity).text, problem->confidence));
  }
}

void parspan_diagnosis_put_obstacles(ParspanItem *parent, const ParspanDiagnosis *diagnosis,
                                     bool all_rows) {
  const GPtrArray *problems = diagnosis->by_gain;
  ParspanItem *list =
      parspan_put_list(parent, "findings", .heading = "What stops it", .most = FIRST_FINDINGS);
  for (guint i = 0; i < problems->len; i++) {
    const ParspanProblem *problem = problems->pdata[i];
    ParspanItem *card = put_problem(list, diagnosis, problem,
                                    parspan_words(list, "%u. %s", i + 1, problem->kind->name));
    if (!parspan_problem_is_notable(problem))
      card->not_in = PARSPAN_IN_PAGE | (all_rows ? 0 : PARSPAN_IN_TEXT);
  }
  if (!(problems->len && parspan_problem_is_notable(problems->pdata[0])) &&
      diagnosis->report->basis <= PARSPAN_BASIS_ESTIMATED && diagnosis->report->complete)
    parspan_put_sentence(parent, NULL,
                         parspan_keep(parent, parspan_advice_describe_none(diagnosis->cores)));
}

/* JSON has the figure as a member of an object, and the other formats as a row of a table. */
static ParspanItem *put_share_row(ParspanItem *table, const char *record, const char *name,
                                  double share) {
  ParspanItem *row = parspan_put_object(table, NULL, .record = record);
  /* These two have the threads that they held up as well, unlike the report's figures. */
  const char *words = name == part_names[PARSPAN_TIME_NO_CPU] ? "no CPU, or idle for that"
                      : name == part_names[PARSPAN_TIME_RECORDER]
                          ? "recorder, or idle for it"
                          : parspan_keep(table, g_strdelimit(g_strdup(name), "_", ' '));
  parspan_put_text(row, "name", name, .heading = "", .shown = words);
  parspan_put_share(row, "share", share, .heading = "", .bar = share);
  return row;
}

static void put_efficiency(ParspanItem *object, ParspanItem *table, const char *name,
                           double share) {
  parspan_put_share(object, name, share);
  put_share_row(table, "pop", name, share);
}

void parspan_diagnosis_put_time(ParspanItem *parent, const ParspanDiagnosis *diagnosis) {
  ParspanItem *object = parspan_put_object(parent, "time");
  ParspanItem *table = parspan_put_list(parent, NULL, .heading = "All threads' time");
  for (int i = 0; i < PARSPAN_N_TIME_PARTS; i++) {
    uint64_t ns = parspan_whole(diagnosis->parts_ns[i]);
    double share = diagnosis->parts_ns[i] / MAX(diagnosis->total_ns, 1);
    parspan_put_time(object, parspan_words(object, "%s_ns", part_names[i]), ns);
    parspan_put_time(put_share_row(table, "time", part_names[i], share), "time_ns", ns,
                     .heading = "");
  }
  ParspanEfficiencies pop = diagnosis->pop;
  object = parspan_put_object(parent, "pop");
  table = parspan_put_list(parent, NULL, .heading = "POP efficiencies");
  put_efficiency(object, table, "parallel", pop.load_balance * pop.serialisation * pop.transfer);
  put_efficiency(object, table, "load_balance", pop.load_balance);
  put_efficiency(object, table, "communication", pop.serialisation * pop.transfer);
  put_efficiency(object, table, "serialisation", pop.serialisation);
  put_efficiency(object, table, "transfer", pop.transfer);
}

static void put_figures(ParspanItem *row, const char *label, const ParspanAdviceStep *step,
                        uint32_t cores) {
  parspan_put_text(row, NULL, label, .heading = "");
  parspan_put_time(row, "span_ns", step->span_ns, .heading = "span");
  parspan_put_ratio(row, "parallelism", step->parallelism, .heading = "parallelism");
  parspan_put_time(row, "time_ns", step->time_ns);
  parspan_put_ratio(row, "speedup", step->speedup, .heading = "speed-up",
                    .bar = step->speedup / cores);
  parspan_put_text(row, "text", step->text, .heading = "");
}

static void put_step(ParspanItem *list, const ParspanAdvice *advice, guint index) {
  const ParspanAdviceStep *step = &g_array_index(advice->steps, ParspanAdviceStep, index);
  const ParspanChange *change = &g_array_index(advice->changes, ParspanChange, step->change);
  ParspanItem *row = parspan_put_object(list, NULL, .record = "step");
  parspan_put_text(row, "property", step->property);
  parspan_put_text(row, "target", change->target->text);
  parspan_put_text(row, "change", parspan_change_kind_name(change->kind), .column = "kind");
  parspan_put_text(row, "function", step->function);
  parspan_put_text(row, "file", step->file);
  parspan_put_count(row, "line", parspan_unless_zero(step->line));
  parspan_put_ratio(row, "factor", change->factor);
  put_figures(row, parspan_words(row, "%u", index + 1), step, advice->cores);
}

static void put_limits(ParspanItem *parent, const ParspanAdvice *advice) {
  ParspanItem *list = parspan_put_list(parent, "limits", .heading = "Other limits");
  for (guint i = 0; i < advice->limits->len; i++) {
    const ParspanFinding *limit = advice->limits->pdata[i];
    unsigned not_in = limit == advice->first_limit ? PARSPAN_IN_TEXT | PARSPAN_IN_PAGE : 0;
    ParspanItem *row = parspan_put_object(list, NULL, .record = "limit", .not_in = not_in);
    parspan_put_text(row, "kind", limit->kind->limit);
    parspan_put_sentence(row, "text",
                         parspan_keep(row, parspan_finding_describe(limit, limit->advice)));
  }
}

void parspan_advice_put_steps(ParspanItem *parent, const ParspanAdvice *advice) {
  const ParspanReport *report = advice->report;
  ParspanItem *list = parspan_put_list(parent, "steps", .heading = "Fixes, in order");
  ParspanAdviceStep now = {.text = "",
                           .span_ns = report->span_ns,
                           .parallelism = parspan_ratio(report->work_ns, report->span_ns),
                           .speedup = advice->speedup};
  if (advice->steps->len)
    put_figures(parspan_put_object(list, NULL, .not_in = PARSPAN_IN_JSON), "now", &now,
                advice->cores);
  for (guint i = 0; i < advice->steps->len; i++)
    put_step(list, advice, i);
  ParspanItem *next =
      parspan_put_object(parent, NULL, .heading = advice->steps->len ? "To explore them" : NULL);
  parspan_put_command(next, "command", advice->command);
  put_limits(parent, advice);
}
