/* `report`, and `run`, which records first. */
#include "command/query.h"

#include "command/recording.h"
#include "findings/document.h"
#include "format/names.h"
#include "verbs/report/overview.h"

#include <glib/gstdio.h>

/* Watching this many bytes of events takes about a fifth of a second. */
#define MOST_WATCHED_BYTES (UINT64_C(6) << 20)
#define CORES_HELP "The cores that the forecast is for (" PARSPAN_USUAL_CORES ")"
/* The advice evaluates the graph for each of its steps. */
#define MOST_ADVISED_STRANDS 1000000U

static void put_page_advice(ParspanDocument *document, const ParspanReport *report, uint32_t cores,
                            char *const *source) {
  g_autoptr(ParspanAdvice) advice =
      parspan_outcome_count_strands(report->outcome) <= MOST_ADVISED_STRANDS
          ? parspan_advice_new(report, cores, source)
          : NULL;
  if (!advice || advice->steps->len < 2)
    return;
  ParspanItem *section = parspan_put_object(document, NULL, .heading = "Advice");
  parspan_put_sentence(section, NULL, advice->verdict);
  parspan_advice_put_steps(section, advice);
}

static ParspanDocument *make_document(const ParspanOutput *output, const ParspanReport *report,
                                      const ParspanDiagnosis *diagnosis, char *const *source) {
  bool is_page = output->format == PARSPAN_FORMAT_HTML;
  bool all_rows = output->format != PARSPAN_FORMAT_TEXT || output->all_rows;
  ParspanDocument *document = parspan_report_begin_document(report);
  parspan_diagnosis_put_obstacles(parspan_put_object(document, NULL, .not_in = PARSPAN_IN_CSV),
                                  diagnosis, all_rows);
  if (is_page)
    parspan_overview_put_pictures(document, report, source);
  parspan_report_put_details(document, report, all_rows);
  if (is_page) {
    parspan_overview_put_sources(document, diagnosis);
    put_page_advice(document, report, diagnosis->cores, source);
  }
  parspan_report_put_advice(document, report);
  return document;
}

static uint64_t measure_parts(const char *profile) {
  g_autoptr(GPtrArray) paths = parspan_profile_list(profile, NULL);
  uint64_t bytes = 0;
  GStatBuf status;
  for (guint i = 0; paths && i < paths->len; i++)
    bytes += g_stat(paths->pdata[i], &status) == 0 ? (uint64_t)status.st_size : 0;
  return bytes;
}

/* The findings about the recorded run need a watched read, which is three times as slow. So the
 * text of a large profile has only those that the forecast expects, and the table has none. */
static gboolean print_report(ParspanQuery *query, const char *profile, GError **error) {
  uint32_t cores = parspan_query_count_cores(query, error);
  if (!cores)
    return FALSE;
  ParspanFormat format = query->output.format;
  query->request.watches =
      format != PARSPAN_FORMAT_CSV &&
      (format != PARSPAN_FORMAT_TEXT || measure_parts(profile) <= MOST_WATCHED_BYTES);
  g_autoptr(ParspanDiagnosis) diagnosis = parspan_diagnosis_new(cores);
  g_autoptr(ParspanReader) reader = parspan_query_open(query, profile, error);
  for (const ParspanReport *process;
       reader && query->request.watches && (process = parspan_reader_next_process(reader));)
    parspan_diagnosis_add(diagnosis, process);
  g_autoptr(ParspanReport) report = parspan_query_finish(query, reader, error);
  if (!report)
    return FALSE;
  g_auto(GStrv) source = parspan_query_source(query, profile);
  parspan_report_add_forecast(report, cores);
  parspan_diagnosis_finish(diagnosis, report, source);
  parspan_report_add_advice(report, diagnosis, source);
  return parspan_output_print(&query->output,
                              make_document(&query->output, report, diagnosis, source), error);
}

int parspan_cmd_report(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanQuery) query = {0};
  GOptionContext *context =
      parspan_query_add_options(&query, "[PROFILE]",
                                "Shows how a program will scale, and what stops it. For example:\n"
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
      !parspan_query_find_machine(&query, &error) || !parspan_query_count_cores(&query, &error))
    return parspan_complain(error);
  recording.launch.output_to_stderr = query.output.format != PARSPAN_FORMAT_TEXT;
  recording.launch.wants_report = true;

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
