#include "cli.h"

int parspan_cmd_run(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanLaunch) launch = {0};
  g_auto(ParspanOutput) output = {0};
  GOptionContext *context = g_option_context_new("-- PROGRAM ARGS...");
  g_option_context_set_summary(context, "Records a program, then reports. For example:\n"
                                        "  parspan run -- ./solver input.dat");
  parspan_output_add_options(&output, context, PARSPAN_OFFER_ALL_ROWS);
  if (!parspan_record_parse(context, argv, &launch, &error))
    return parspan_complain(error);
  launch.output_to_stderr = output.format != PARSPAN_FORMAT_TEXT;

  bool recorded;
  int status = parspan_record(&launch, &recorded);
  if (recorded && output.format == PARSPAN_FORMAT_TEXT)
    putchar('\n');
  if (recorded && !parspan_report_print(launch.profile, &output, &error)) {
    int failure = parspan_complain(error);
    return status ? status : failure;
  }
  return status;
}
