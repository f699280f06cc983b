/* `report`, and `run`, which records first. */
#include "command/query.h"

#include "command/recording.h"
#include "format/names.h"
#include "verbs/advise/advise.h"
#include "verbs/diagnose/diagnose.h"
#include "verbs/report/overview.h"

#define CORES_HELP "The cores that the forecast is for (" PARSPAN_USUAL_CORES ")"
#define SHOWN_FINDINGS 6U
/* The advice evaluates the graph for each of its steps. */
#define MOST_ADVISED_STRANDS 1000000U

static void put_findings(ParspanItem *section, const ParspanDiagnosis *diagnosis) {
  parspan_put_sentence(section, NULL, diagnosis->verdict);
  ParspanItem *list = parspan_put_list(section, NULL, .heading = "");
  for (guint i = 0; i < MIN(diagnosis->findings->len, SHOWN_FINDINGS); i++) {
    const ParspanProblem *finding = diagnosis->findings->pdata[i];
    ParspanItem *row = parspan_put_object(list, NULL);
    parspan_put_share(row, NULL, finding->severity, .heading = "time lost", .is_hot = true);
    parspan_put_text(row, NULL, finding->property->name, .heading = "property");
    parspan_put_text(row, NULL, parspan_keep(row, parspan_problem_describe(finding)),
                     .heading = "problem", .remark = finding->property->advice);
    parspan_put_ratio(row, NULL, parspan_unless_zero(finding->gain), .heading = "gain");
    parspan_put_ratio(row, NULL, parspan_unless_zero(finding->many_cores_gain),
                      .heading = parspan_words(row, "on %u cores", diagnosis->cores));
  }
}

static void put_steps(ParspanItem *section, const ParspanAdvice *advice) {
  parspan_put_sentence(section, NULL, advice->verdict);
  ParspanItem *list = parspan_put_list(section, NULL, .heading = "");
  for (guint i = 0; i < advice->steps->len; i++) {
    const ParspanAdviceStep *step = &g_array_index(advice->steps, ParspanAdviceStep, i);
    ParspanItem *row = parspan_put_object(list, NULL);
    parspan_put_text(row, NULL, step->text, .heading = "fix");
    parspan_put_time(row, NULL, step->span_ns, .heading = "span");
    parspan_put_ratio(row, NULL, step->parallelism, .heading = "parallelism");
    parspan_put_ratio(row, NULL, step->speedup, .bar = step->speedup / advice->cores,
                      .heading = parspan_words(row, "on %u cores", advice->cores));
  }
  parspan_put_command(section, NULL, advice->command);
}

static ParspanDocument *make_page(const ParspanReport *report, ParspanDiagnosis *diagnosis,
                                  char *const *source) {
  ParspanDocument *document = parspan_report_begin_document(report);
  parspan_overview_put_pictures(document, report, source);
  parspan_report_put_details(document, report, true);
  parspan_overview_put_sources(document, report);
  parspan_diagnosis_finish(diagnosis, report, source);
  put_findings(parspan_put_object(document, NULL, .heading = "Findings"), diagnosis);
  if (report->run->graph->strands.count > MOST_ADVISED_STRANDS) {
    parspan_report_put_advice(document, report);
    return document;
  }
  g_autoptr(ParspanAdvice) advice = parspan_advice_new(report, diagnosis->cores, source);
  put_steps(parspan_put_object(document, NULL, .heading = "Advice"), advice);
  return document;
}

/* The page has a diagnosis too. */
static gboolean print_report(ParspanQuery *query, const char *profile, GError **error) {
  uint32_t cores = parspan_query_count_cores(query, error);
  if (!cores)
    return FALSE;
  query->request.watches = query->output.format == PARSPAN_FORMAT_HTML;
  g_autoptr(ParspanDiagnosis) diagnosis =
      query->request.watches ? parspan_diagnosis_new(cores) : NULL;
  g_autoptr(ParspanReader) reader = parspan_query_open(query, profile, error);
  for (const ParspanReport *process;
       reader && diagnosis && (process = parspan_reader_next_process(reader));)
    parspan_diagnosis_add(diagnosis, process);
  g_autoptr(ParspanReport) report = parspan_query_finish(query, reader, error);
  if (!report)
    return FALSE;
  g_auto(GStrv) source = parspan_query_source(query, profile);
  /* The text shows the forecast only when it is asked for. */
  if (query->cores || query->output.format == PARSPAN_FORMAT_JSON || diagnosis)
    report->forecast = parspan_forecast(report->outcome, cores);
  parspan_report_add_advice(report, cores, source);
  ParspanDocument *document = diagnosis ? make_page(report, diagnosis, source)
                                        : parspan_report_document(report, query->output.all_rows);
  return parspan_output_print(&query->output, document, error);
}

int parspan_cmd_report(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanQuery) query = {0};
  GOptionContext *context =
      parspan_query_add_options(&query, "[PROFILE]",
                                "Shows a profile's work, span and critical lines. For example:\n"
                                "  parspan report --format json " PARSPAN_DEFAULT_PROFILE,
                                PARSPAN_OFFER_PATH | PARSPAN_OFFER_ALL_ROWS, CORES_HELP);
  return parspan_query_parse(&query, context, argv, false, &error) &&
                 print_report(&query, query.profiles[0], &error)
             ? EXIT_SUCCESS
             : parspan_complain(error);
}

int parspan_cmd_run(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanRecording) recording = {0};
  g_auto(ParspanQuery) query = {0};
  GOptionContext *context =
      parspan_query_add_options(&query, "-- PROGRAM ARGS...",
                                "Records a program, then reports. For example:\n"
                                "  parspan run -- ./solver input.dat",
                                PARSPAN_OFFER_ALL_ROWS, CORES_HELP);
  if (!parspan_recording_parse(&recording, context, argv, &error) ||
      !parspan_query_choose(&query, &(ParspanRequest){0}, &error) ||
      !parspan_query_count_cores(&query, &error))
    return parspan_complain(error);
  recording.launch.output_to_stderr = query.output.format != PARSPAN_FORMAT_TEXT;

  bool recorded;
  int status = parspan_record(&recording.launch, &recorded);
  if (recorded && query.output.format == PARSPAN_FORMAT_TEXT)
    putchar('\n');
  if (recorded && !print_report(&query, recording.launch.profile, &error)) {
    int failure = parspan_complain(error);
    return status ? status : failure;
  }
  return status;
}
