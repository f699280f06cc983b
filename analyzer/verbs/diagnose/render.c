#include "verbs/diagnose/diagnose.h"

#include "profiles/text.h"

#include <inttypes.h>
#include <math.h>

#define SHOWN_FINDINGS 8U

const char *const parspan_time_part_names[] = {
    "useful_work", "imbalance", "limited_parallelism", "synchronisation", "management",
    "no_cpu",      "recorder",  "unexplained"};

typedef struct {
  const char *name;
  double value;
} Efficiency;

enum {
  N_EFFICIENCIES = 5
};

static void list_efficiencies(ParspanEfficiencies pop, Efficiency list[N_EFFICIENCIES]) {
  list[0] = (Efficiency){"parallel", pop.load_balance * pop.serialisation * pop.transfer};
  list[1] = (Efficiency){"load_balance", pop.load_balance};
  list[2] = (Efficiency){"communication", pop.serialisation * pop.transfer};
  list[3] = (Efficiency){"serialisation", pop.serialisation};
  list[4] = (Efficiency){"transfer", pop.transfer};
}

static void print_gain(ParspanPage *page, const ParspanDiagnosis *diagnosis,
                       const ParspanProblem *finding) {
  if (finding->gain > 0)
    parspan_page_print(page, "      Fixed, this run would be up to %sx as fast",
                       parspan_figure_ratio(finding->gain).text);
  if (finding->many_cores_gain > 0)
    parspan_page_print(page, ", and one on %u cores %sx", diagnosis->cores,
                       parspan_figure_ratio(finding->many_cores_gain).text);
  if (finding->gain > 0)
    parspan_page_print(page, ".\n");
  if (finding->command) {
    parspan_page_print(page, "    ");
    parspan_page_command(page, finding->command);
  }
}

static void print_findings(ParspanPage *page, const ParspanDiagnosis *diagnosis) {
  guint count =
      page->all_rows ? diagnosis->findings->len : MIN(diagnosis->findings->len, SHOWN_FINDINGS);
  if (count)
    parspan_page_heading(page, "Findings, by the share of all threads' time that they lose");
  for (guint i = 0; i < count; i++) {
    const ParspanProblem *finding = diagnosis->findings->pdata[i];
    g_autofree char *problem = parspan_problem_describe(finding);
    g_autofree char *worst =
        finding->worst_process
            ? g_strdup_printf(" It is worst in %s, at %s.", finding->worst_process,
                              parspan_figure_percent(finding->worst_severity).text)
            : g_strdup("");
    g_autofree char *text = g_strconcat(problem, worst, " ", finding->property->advice, NULL);
    parspan_page_print(page, "%s%5s %s%s%s, confidence %.1f\n", i ? "\n" : "",
                       parspan_figure_percent(finding->severity).text, page->bold,
                       finding->property->name, page->plain, finding->confidence);
    parspan_text_wrap(page->out, "      ", text);
    print_gain(page, diagnosis, finding);
  }
  parspan_page_more(page, diagnosis->findings->len - count);
}

static void print_parts(ParspanPage *page, const ParspanDiagnosis *diagnosis) {
  Efficiency pop[N_EFFICIENCIES];
  list_efficiencies(diagnosis->pop, pop);
  parspan_page_heading(page, "All threads' time                              POP efficiencies");
  for (int i = 0; i < PARSPAN_N_TIME_PARTS; i++) {
    g_autofree char *name = g_strdelimit(
        g_strdup(i == PARSPAN_TIME_NO_CPU ? "waiting for a CPU" : parspan_time_part_names[i]), "_",
        ' ');
    parspan_page_print(
        page, "  %-20s %5s %9s", name,
        parspan_figure_percent(diagnosis->parts_ns[i] / MAX(diagnosis->total_ns, 1)).text,
        PARSPAN_TIME(parspan_whole(diagnosis->parts_ns[i])));
    g_autofree char *efficiency =
        i < N_EFFICIENCIES ? g_strdelimit(g_strdup(pop[i].name), "_", ' ') : NULL;
    if (efficiency)
      parspan_page_print(page, "%*s%-*s %5s", 11 + (i + 1) / 2 * 2, "", 18 - (i + 1) / 2 * 2,
                         efficiency, parspan_figure_percent(pop[i].value).text);
    parspan_page_print(page, "\n");
  }
}

char *parspan_diagnosis_to_text(const ParspanDiagnosis *diagnosis, bool color, bool all_rows) {
  ParspanPage page = parspan_page_begin(color, all_rows);
  parspan_report_print_job_title(&page, "Diagnosis of", diagnosis->report);
  parspan_page_paragraph(&page, diagnosis->verdict);
  print_findings(&page, diagnosis);
  print_parts(&page, diagnosis);
  parspan_page_warnings(&page, diagnosis->warnings);
  return parspan_page_end(&page);
}

static void add_gain(JsonBuilder *json, const char *key, double gain) {
  if (gain > 0)
    parspan_json_ratio(json, key, gain);
  else
    parspan_json_text(json, key, NULL);
}

static void add_finding(JsonBuilder *json, const ParspanProblem *finding) {
  g_autofree char *problem = parspan_problem_describe(finding);
  parspan_json_text(json_builder_begin_object(json), "property", finding->property->name);
  parspan_json_text(json, "file", finding->name.file);
  parspan_json_known_count(json, "line", finding->name.line);
  parspan_json_text(json, "function", finding->name.function);
  parspan_json_text(json, "kind", finding->kind);
  parspan_json_ratio(json, "severity", finding->severity);
  parspan_json_ratio(json, "confidence", finding->confidence);
  parspan_json_count(json, "lost_ns", parspan_whole(finding->lost_ns));
  parspan_json_text(json, "part", parspan_time_part_names[finding->property->part]);
  parspan_json_text(json, "problem", problem);
  parspan_json_text(json, "advice", finding->property->advice);
  add_gain(json, "gain", finding->gain);
  add_gain(json, "many_cores_gain", finding->many_cores_gain);
  parspan_json_text(json, "command", finding->command);
  parspan_json_text(json, "worst_process", finding->worst_process);
  json_builder_end_object(json);
}

char *parspan_diagnosis_to_json(const ParspanDiagnosis *diagnosis) {
  JsonBuilder *json = parspan_json_begin("parspan-diagnose-1", diagnosis->warnings);
  parspan_json_text(json, "verdict", diagnosis->verdict);
  parspan_json_flag(json, "complete", diagnosis->report->complete);
  parspan_json_count(json, "threads", diagnosis->threads);
  parspan_json_count(json, "cores", diagnosis->cores);
  parspan_json_count(json, "elapsed_ns", diagnosis->elapsed_ns);
  parspan_json_count(json, "total_ns", parspan_whole(diagnosis->total_ns));
  json_builder_begin_object(json_builder_set_member_name(json, "time"));
  for (int i = 0; i < PARSPAN_N_TIME_PARTS; i++) {
    g_autofree char *key = g_strconcat(parspan_time_part_names[i], "_ns", NULL);
    parspan_json_count(json, key, parspan_whole(diagnosis->parts_ns[i]));
  }
  json_builder_begin_object(json_builder_set_member_name(json_builder_end_object(json), "pop"));
  Efficiency pop[N_EFFICIENCIES];
  list_efficiencies(diagnosis->pop, pop);
  for (int i = 0; i < N_EFFICIENCIES; i++)
    parspan_json_ratio(json, pop[i].name, pop[i].value);
  parspan_json_begin_list(json_builder_end_object(json), "findings");
  for (guint i = 0; i < diagnosis->findings->len; i++)
    add_finding(json, diagnosis->findings->pdata[i]);
  json_builder_end_array(json);
  return parspan_json_end(json);
}

char *parspan_diagnosis_to_csv(const ParspanDiagnosis *diagnosis) {
  GString *csv =
      g_string_new("record,name,file,line,function,share,time_ns,confidence,gain,advice\n");
  for (guint i = 0; i < diagnosis->findings->len; i++) {
    const ParspanProblem *finding = diagnosis->findings->pdata[i];
    g_string_append_printf(csv, "finding,%s,", finding->property->name);
    parspan_csv_text(csv, finding->name.file, ',');
    g_string_append_printf(csv, "%.0u,", finding->name.line);
    parspan_csv_text(csv, finding->name.function, ',');
    g_string_append_printf(csv, "%.4f,%.0f,%.2f,", finding->severity, finding->lost_ns,
                           finding->confidence);
    if (finding->gain > 0)
      g_string_append_printf(csv, "%.4f", finding->gain);
    parspan_csv_text(g_string_append_c(csv, ','), finding->property->advice, '\n');
  }
  for (int i = 0; i < PARSPAN_N_TIME_PARTS; i++)
    g_string_append_printf(csv, "time,%s,,,,%.4f,%.0f,,,\n", parspan_time_part_names[i],
                           diagnosis->parts_ns[i] / MAX(diagnosis->total_ns, 1),
                           diagnosis->parts_ns[i]);
  Efficiency pop[N_EFFICIENCIES];
  list_efficiencies(diagnosis->pop, pop);
  for (int i = 0; i < N_EFFICIENCIES; i++)
    g_string_append_printf(csv, "pop,%s,,,,%.4f,,,,\n", pop[i].name, pop[i].value);
  return g_string_free(csv, FALSE);
}
