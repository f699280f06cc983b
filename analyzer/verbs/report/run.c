#include "command/query.h"
#include "command/recording.h"

int parspan_cmd_run(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanRecording) recording = {0};
  g_auto(ParspanQuery) query = {0};
  GOptionContext *context = parspan_query_add_options(
      &query, "-- PROGRAM ARGS...",
      "Records a program, then reports. For example:\n"
      "  parspan run -- ./solver input.dat",
      PARSPAN_OFFER_ALL_ROWS, "The cores that the forecast is for (" PARSPAN_USUAL_CORES ")");
  if (!parspan_recording_parse(&recording, context, argv, &error) ||
      !parspan_query_choose(&query, &(ParspanRequest){0}, &error) ||
      !parspan_query_count_cores(&query, &error))
    return parspan_complain(error);
  recording.launch.output_to_stderr = query.output.format != PARSPAN_FORMAT_TEXT;

  bool recorded;
  int status = parspan_record(&recording.launch, &recorded);
  if (recorded && query.output.format == PARSPAN_FORMAT_TEXT)
    putchar('\n');
  if (recorded && !parspan_report_print(&query, recording.launch.profile, &error)) {
    int failure = parspan_complain(error);
    return status ? status : failure;
  }
  return status;
}
