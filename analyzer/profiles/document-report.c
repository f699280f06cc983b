/* A report's headline, and the order of its parts. */
#include "profiles/document.h"

#define CSV_HEADER                                                                                 \
  "record,file,line,function,kind,place,count,work_ns,span_ns,parallelism,critical_ns,basis,"      \
  "held_ns,wait_ns"
/* The page shows a ceiling that is below this share of the parallelism. */
#define NOTABLE_CEILING 0.9

static void put_forecast(ParspanItem *object, const ParspanForecast *forecast) {
  parspan_put_text(object, "machine", forecast->machine);
  parspan_put_count(object, "cores", forecast->cores);
  parspan_put_ratio(object, "speedup", forecast->speedup, .heading = "Speed-up", .is_bold = true,
                    .remark = parspan_words(object, "forecast for %u core%s, from %s to %s",
                                            forecast->cores, parspan_plural(forecast->cores),
                                            parspan_figure_ratio(forecast->least_speedup).text,
                                            parspan_figure_ratio(forecast->most_speedup).text));
  parspan_put_ratio(object, "lower", forecast->least_speedup);
  parspan_put_ratio(object, "upper", forecast->most_speedup);
  parspan_put_time(object, "one_core_ns", forecast->one_core_ns);
  parspan_put_count(object, "best_cores", forecast->best_cores);
}

static void put_parallelism(ParspanItem *figures, const ParspanReport *report) {
  static const char *const meanings[] = {
      [PARSPAN_BASIS_EXACT] = "work / span",
      [PARSPAN_BASIS_ESTIMATED] = "work / span, where the span is an estimate",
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
  parspan_put_time(figures, "work_ns", report->work_ns, .heading = "Work", .is_bold = true,
                   .remark = "the program's own code, over all threads");
  parspan_put_time(figures, "span_ns", report->span_ns, .heading = "Span", .is_bold = true,
                   .remark = "its longest chain that must run in order");
  parspan_put_cycles(figures, report->part, report->work_ns, report->span_ns);
  put_parallelism(figures, report);
  if (report->forecast.cores)
    put_forecast(parspan_put_object(figures, "forecast"), &report->forecast);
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
  parspan_report_put_sites(item, report, all_rows);
  parspan_report_put_code(item, report);
  parspan_report_put_run(item, report);
  parspan_report_put_job(item, report);
  parspan_put_warnings(item, report->warnings);
}

void parspan_report_put_advice(ParspanItem *item, const ParspanReport *report) {
  ParspanItem *section = parspan_put_object(item, NULL, .heading = "Advice");
  parspan_put_text(section, "advice", report->advice, .heading = report->advice ? "" : NULL);
  parspan_put_command(section, "advice_command", report->advice_command);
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
