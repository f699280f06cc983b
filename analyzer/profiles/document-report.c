/* A report's headline, and the order of its parts. */
#include "profiles/document.h"

#include "profiles/order.h"

#define CSV_HEADER                                                                                 \
  "record,file,line,function,kind,place,count,work_ns,span_ns,parallelism,critical_ns,basis,"      \
  "held_ns,wait_ns"
/* The page shows a ceiling that is below this share of the parallelism. */
#define NOTABLE_CEILING 0.9
#define CURVE_POINTS 8

void parspan_forecast_put(ParspanItem *object, const ParspanForecast *forecast) {
  parspan_put_text(object, "machine", forecast->machine);
  parspan_put_count(object, "cores", forecast->cores);
  parspan_put_ratio(object, "speedup", forecast->speedup, .heading = "Speed-up", .is_bold = true,
                    .remark = parspan_words(
                        object, "%son %u core%s of %s, and likely from %s to %s",
                        forecast->is_of_job ? "each rank " : "", forecast->cores,
                        parspan_plural(forecast->cores), parspan_forecast_machine_words(forecast),
                        parspan_figure_ratio(forecast->least_speedup).text,
                        parspan_figure_ratio(forecast->most_speedup).text));
  parspan_put_ratio(object, "lower", forecast->least_speedup);
  parspan_put_ratio(object, "upper", forecast->most_speedup);
  parspan_put_time(object, "one_core_ns", forecast->one_core_ns);
  parspan_put_count(object, "best_cores", forecast->best_cores);
}

/* Two lines of text, which have room for the last few powers of two. */
static void put_curve(ParspanItem *item, const ParspanReport *report) {
  uint32_t most = report->forecast.cores;
  g_autoptr(GString) cores = g_string_new("Cores      ");
  g_autoptr(GString) speedups = g_string_new("Speed-up   ");
  for (uint32_t count = 2; count / 2 < most; count *= 2) {
    uint32_t own = MIN(count, most);
    if (count < most >> CURVE_POINTS)
      continue;
    g_string_append_printf(cores, "%7u", own);
    g_string_append_printf(
        speedups, "%7s", parspan_figure_ratio(parspan_forecast_speedup(report->outcome, own)).text);
  }
  ParspanItem *section = parspan_put_object(item, NULL, .heading = "", .not_in = ~PARSPAN_IN_TEXT);
  parspan_put_line(section, cores->str);
  parspan_put_line(section, speedups->str);
}

static void put_parallelism(ParspanItem *figures, const ParspanReport *report) {
  static const char *const meanings[] = {
      [PARSPAN_BASIS_EXACT] = "work / span",
      [PARSPAN_BASIS_ESTIMATED] = "work / span, where loops' spans are estimated",
      [PARSPAN_BASIS_AS_SCHEDULED] = "work / span, as scheduled: it follows the number of threads",
      [PARSPAN_BASIS_LOWER_BOUND] = "work / span, at most: the span is a lower bound",
  };
  double parallelism = parspan_ratio(report->work_ns, report->span_ns);
  double ceiling = parspan_outcome_ceiling(report->outcome);
  parspan_put_ratio(figures, "parallelism", parallelism, .heading = "Parallelism", .is_bold = true,
                    .remark = meanings[report->basis]);
  parspan_put_text(figures, "basis", parspan_basis_name(report->basis));
  parspan_put_ratio(figures, "speedup_ceiling", ceiling, .not_in = PARSPAN_IN_TEXT,
                    .heading = ceiling < NOTABLE_CEILING * parallelism ? "Ceiling" : NULL,
                    .remark = "with locks and blocking");
}

static void put_headline(ParspanItem *item, const ParspanReport *report) {
  ParspanItem *figures = parspan_put_object(item, NULL, .heading = "", .record = "program");
  parspan_put_count(figures, NULL, 1, .column = "count");
  parspan_put_time(figures, NULL, 0, .column = "critical_ns");
  if (report->forecast.cores)
    parspan_forecast_put(parspan_put_object(figures, "forecast"), &report->forecast);
  if (parspan_report_order(report))
    parspan_put_time(figures, NULL, parspan_report_job_span_ns(report), .heading = "Job's span",
                     .is_bold = true,
                     .remark = parspan_report_order(report)->basis == PARSPAN_BASIS_LOWER_BOUND
                                   ? "at least: the chain across the ranks lacks some links"
                                   : "the longest chain across all ranks");
  parspan_put_time(figures, "work_ns", report->work_ns, .heading = "Work", .is_bold = true,
                   .remark = report->job ? "this rank's own code, over all threads"
                                         : "the program's own code, over all threads");
  parspan_put_time(figures, "span_ns", report->span_ns, .heading = "Span", .is_bold = true,
                   .remark = "its longest chain that must run in order");
  parspan_put_cycles(figures, report, NULL);
  put_parallelism(figures, report);
  if (report->forecast.cores > 2)
    put_curve(item, report);
  parspan_put_verdict(item, "verdict", report->verdict);
  /* It repeats the program's command, which may be of any length, so the text cuts it. */
  parspan_put_command(item, "next_command", report->next_command, .not_in = PARSPAN_IN_TEXT);
  if (report->next_command)
    parspan_put_line(item, report->next_command, .heading = " ", .not_in = PARSPAN_IN_PAGE);
}

ParspanDocument *parspan_report_begin_document(const ParspanReport *report) {
  ParspanDocument *document = parspan_document_new(PARSPAN_REPORT_SCHEMA, CSV_HEADER);
  parspan_report_put_title(document, "Profile of", report, true);
  put_headline(document, report);
  return document;
}

void parspan_report_put_details(ParspanItem *item, const ParspanReport *report, bool all_rows) {
  parspan_report_put_job_path(item, report);
  parspan_report_put_sites(item, report, all_rows);
  parspan_report_put_code(item, report, all_rows);
  parspan_report_put_run(item, report, all_rows);
  parspan_report_put_job(item, report);
  g_autoptr(GPtrArray) warnings = g_ptr_array_new();
  g_ptr_array_extend(warnings, report->warnings, NULL, NULL);
  if (all_rows)
    g_ptr_array_extend(warnings, report->notes, NULL, NULL);
  parspan_put_warnings(item, warnings);
  if (!all_rows)
    parspan_put_sentence(
        item, NULL,
        "`parspan report --all` adds the locks, functions and lines, and more about this run.");
}

void parspan_report_put_advice(ParspanItem *item, const ParspanReport *report) {
  parspan_put_text(item, "advice", report->advice);
  parspan_put_text(item, "advice_command", report->advice_command);
}

ParspanDocument *parspan_report_document(const ParspanReport *report, bool all_rows) {
  ParspanDocument *document = parspan_report_begin_document(report);
  parspan_report_put_details(document, report, all_rows);
  parspan_report_put_advice(document, report);
  return document;
}

void parspan_report_put(ParspanItem *parent, const char *key, const ParspanReport *report) {
  ParspanItem *object = parspan_put_object(parent, key, .not_in = ~PARSPAN_IN_JSON);
  parspan_put_text(object, "schema", PARSPAN_REPORT_SCHEMA);
  put_headline(object, report);
  parspan_report_put_details(object, report, true);
  parspan_report_put_advice(object, report);
}
