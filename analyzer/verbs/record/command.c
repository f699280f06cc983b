#include "command/recording.h"

int parspan_cmd_record(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanRecording) recording = {0};
  GOptionContext *context = g_option_context_new("-- PROGRAM ARGS...");
  g_option_context_set_summary(context, "Runs a program and stores its profile. For example:\n"
                                        "  parspan record --threads 64 -- ./solver input.dat");
  if (!parspan_recording_parse(&recording, context, argv, &error))
    return parspan_complain(error);
  bool recorded;
  return parspan_record(&recording.launch, &recorded);
}
