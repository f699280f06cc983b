#include "findings/document.h"

#define SHOWN_FINDINGS 8U

static const char *const part_names[PARSPAN_N_TIME_PARTS] = {
    "useful_work", "imbalance", "limited_parallelism", "synchronisation", "management",
    "no_cpu",      "recorder",  "unexplained"};

static void put_problem_words(ParspanItem *card, const ParspanProblem *problem, uint32_t cores) {
  const char *sentence = parspan_keep(card, parspan_problem_describe(problem));
  const char *worst =
      problem->worst_process
          ? parspan_words(card, " It is worst in %s, at %s.", problem->worst_process,
                          parspan_figure_percent(problem->worst_severity).text)
          : "";
  const char *more = problem->many_cores_gain > 0
                         ? parspan_words(card, ", and one on %u cores %sx", cores,
                                         parspan_figure_ratio(problem->many_cores_gain).text)
                         : "";
  parspan_put_text(card, "problem", sentence);
  parspan_put_text(card, "advice", problem->advice);
  parspan_put_text(card, NULL, parspan_words(card, "%s%s %s", sentence, worst, problem->advice),
                   .heading = "");
  if (problem->gain > 0)
    parspan_put_line(card, parspan_words(card, "Fixed, this run would be up to %sx as fast%s.",
                                         parspan_figure_ratio(problem->gain).text, more));
}

static void put_problem(ParspanItem *list, const ParspanProblem *problem, uint32_t cores) {
  const char *heading =
      parspan_words(list, "%s: %s lost, confidence %.1f", problem->kind->name,
                    parspan_figure_percent(problem->severity).text, problem->confidence);
  ParspanItem *card = parspan_put_object(list, NULL, .heading = heading, .record = "finding");
  bool has_rank = problem->worst_process && problem->worst_job.size > 1;
  parspan_put_text(card, "property", problem->kind->name, .column = "name");
  parspan_put_text(card, "file", problem->name.file);
  parspan_put_count(card, "line", parspan_unless_zero(problem->name.line));
  parspan_put_text(card, "function", problem->name.function);
  parspan_put_text(card, "kind", problem->site_kind);
  parspan_put_count(card, "rank", parspan_known_if(has_rank, problem->worst_job.rank));
  parspan_put_text(card, "variable", NULL);
  parspan_put_share(card, "severity", problem->severity, .column = "share");
  parspan_put_ratio(card, "confidence", problem->confidence);
  parspan_put_time(card, "lost_ns", parspan_whole(problem->lost_ns), .column = "time_ns");
  parspan_put_text(card, "part", part_names[problem->kind->part]);
  put_problem_words(card, problem, cores);
  parspan_put_ratio(card, "gain", parspan_unless_zero(problem->gain));
  parspan_put_ratio(card, "many_cores_gain", parspan_unless_zero(problem->many_cores_gain));
  parspan_put_command(card, "command", problem->command);
  parspan_put_text(card, "worst_process", problem->worst_process);
}

/* A fix with no forecast counts by its gain in the recorded run, unless only that run's machine was
 * short of CPUs. */
static double expected_gain(const ParspanProblem *problem) {
  if (problem->many_cores_gain > 0)
    return problem->many_cores_gain;
  return problem->kind->part == PARSPAN_TIME_NO_CPU ? 1 : MAX(problem->gain, 1);
}

static int by_gain(const void *a, const void *b) {
  double first = expected_gain(*(ParspanProblem *const *)a);
  double second = expected_gain(*(ParspanProblem *const *)b);
  return (first < second) - (first > second);
}

void parspan_diagnosis_put_findings(ParspanItem *parent, const ParspanDiagnosis *diagnosis,
                                    ParspanProblemOrder order) {
  g_autoptr(GPtrArray) problems = g_ptr_array_new();
  g_ptr_array_extend(problems, diagnosis->problems, NULL, NULL);
  if (order == PARSPAN_BY_GAIN)
    g_ptr_array_sort(problems, by_gain);
  const char *heading =
      order == PARSPAN_BY_GAIN
          ? parspan_words(parent, "Findings, by their gain on %u cores", diagnosis->cores)
          : "Findings, by the share of all threads' time that they lose";
  ParspanItem *list =
      parspan_put_list(parent, "findings", .heading = heading, .most = SHOWN_FINDINGS);
  for (guint i = 0; i < problems->len; i++)
    put_problem(list, problems->pdata[i], diagnosis->cores);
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
  const ParspanFix *fix = &step->fix;
  ParspanItem *row = parspan_put_object(list, NULL, .record = "step");
  parspan_put_text(row, "target", fix->change.target->text);
  parspan_put_text(row, "change", parspan_change_kind_name(fix->change.kind), .column = "kind");
  parspan_put_text(row, "function", fix->function);
  parspan_put_text(row, "file", fix->file);
  parspan_put_count(row, "line", parspan_unless_zero(fix->line));
  parspan_put_ratio(row, "factor", fix->change.factor);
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
