#include "verbs/advise/advise.h"

#include "profiles/text.h"
#include "render/json.h"

#include <inttypes.h>
#include <string.h>

static void print_steps(ParspanPage *page, const ParspanAdvice *advice) {
  const ParspanReport *report = advice->report;
  parspan_page_heading(page, "Fixes, in order");
  parspan_page_print(page, "           span parallelism speed-up\n  now  %8s %11s %8s\n",
                     PARSPAN_TIME(report->span_ns), PARSPAN_RATIO(report->work_ns, report->span_ns),
                     parspan_figure_ratio(advice->speedup).text);
  for (guint i = 0; i < advice->steps->len; i++) {
    const ParspanAdviceStep *step = &g_array_index(advice->steps, ParspanAdviceStep, i);
    g_autofree char *lead = g_strdup_printf(
        "  %3u  %8s %11s %8s  ", i + 1, PARSPAN_TIME(step->span_ns),
        parspan_figure_ratio(step->parallelism).text, parspan_figure_ratio(step->speedup).text);
    parspan_text_wrap(page->out, lead, step->text);
  }
  parspan_page_paragraph(page, "To explore them:");
  parspan_page_command(page, advice->command);
}

static void print_limits(ParspanPage *page, const ParspanAdvice *advice) {
  guint shown = 0;
  for (guint i = 0; i < advice->limits->len; i++) {
    const char *text = g_array_index(advice->limits, ParspanLimit, i).text;
    if (strstr(advice->verdict, text))
      continue;
    if (shown++ == 0)
      parspan_page_heading(page, "Other limits");
    parspan_text_wrap(page->out, "  - ", text);
  }
}

char *parspan_advice_to_text(const ParspanAdvice *advice, bool color, bool all_rows) {
  ParspanPage page = parspan_page_begin(color, all_rows);
  g_autofree char *lead =
      g_strdup_printf("Advice for %u core%s on", advice->cores, parspan_plural(advice->cores));
  parspan_report_print_title(&page, lead, advice->report);
  parspan_page_paragraph(&page, advice->verdict);
  if (advice->steps->len)
    print_steps(&page, advice);
  else if (advice->command)
    parspan_page_command(&page, advice->command);
  print_limits(&page, advice);
  parspan_page_warnings(&page, advice->warnings);
  return parspan_page_end(&page);
}

static void add_step(JsonBuilder *json, const ParspanAdviceStep *step) {
  const ParspanFix *fix = &step->fix;
  parspan_json_text(json_builder_begin_object(json), "target", fix->change.target->text);
  parspan_json_text(json, "change", parspan_change_kind_name(fix->change.kind));
  parspan_json_text(json, "function", fix->function);
  parspan_json_text(json, "file", fix->file);
  parspan_json_known_count(json, "line", fix->line);
  parspan_json_ratio(json, "factor", fix->change.factor);
  parspan_json_count(json, "span_ns", step->span_ns);
  parspan_json_ratio(json, "parallelism", step->parallelism);
  parspan_json_count(json, "time_ns", step->time_ns);
  parspan_json_ratio(json, "speedup", step->speedup);
  parspan_json_text(json, "text", step->text);
  json_builder_end_object(json);
}

char *parspan_advice_to_json(const ParspanAdvice *advice) {
  const ParspanReport *report = advice->report;
  JsonBuilder *json = parspan_json_begin("parspan-advise-1", advice->warnings);
  parspan_json_text(json, "verdict", advice->verdict);
  parspan_json_count(json, "cores", advice->cores);
  parspan_json_ratio(json, "goal", advice->goal);
  parspan_json_flag(json, "reached", advice->is_reached);
  parspan_json_ratio(json, "parallelism", parspan_ratio(report->work_ns, report->span_ns));
  parspan_json_text(json, "basis", parspan_basis_name(report->basis));
  parspan_json_count(json, "time_ns", advice->time_ns);
  parspan_json_ratio(json, "speedup", advice->speedup);
  parspan_json_text(json, "command", advice->command);
  parspan_json_begin_list(json, "steps");
  for (guint i = 0; i < advice->steps->len; i++)
    add_step(json, &g_array_index(advice->steps, ParspanAdviceStep, i));
  json_builder_end_array(json);
  parspan_json_begin_list(json, "limits");
  for (guint i = 0; i < advice->limits->len; i++) {
    const ParspanLimit *limit = &g_array_index(advice->limits, ParspanLimit, i);
    parspan_json_text(json_builder_begin_object(json), "kind", limit->kind);
    parspan_json_text(json, "text", limit->text);
    json_builder_end_object(json);
  }
  json_builder_end_array(json);
  return parspan_json_end(json);
}

char *parspan_advice_to_csv(const ParspanAdvice *advice) {
  GString *csv = g_string_new(
      "record,kind,target,function,file,line,factor,span_ns,parallelism,speedup,text\n");
  for (guint i = 0; i < advice->steps->len; i++) {
    const ParspanAdviceStep *step = &g_array_index(advice->steps, ParspanAdviceStep, i);
    g_string_append_printf(csv, "step,%s,", parspan_change_kind_name(step->fix.change.kind));
    parspan_csv_text(csv, step->fix.change.target->text, ',');
    parspan_csv_text(csv, step->fix.function, ',');
    parspan_csv_text(csv, step->fix.file, ',');
    g_string_append_printf(csv, "%.0u,%g,%" PRIu64 ",%.4f,%.4f,", step->fix.line,
                           step->fix.change.factor, step->span_ns, step->parallelism,
                           step->speedup);
    parspan_csv_text(csv, step->text, '\n');
  }
  for (guint i = 0; i < advice->limits->len; i++) {
    const ParspanLimit *limit = &g_array_index(advice->limits, ParspanLimit, i);
    g_string_append_printf(csv, "limit,%s,,,,,,,,,", limit->kind);
    parspan_csv_text(csv, limit->text, '\n');
  }
  return g_string_free(csv, FALSE);
}
