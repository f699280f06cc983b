#include "command/cli.h"

#include "command/overwrite.h"
#include "verbs/doctor/doctor.h"

int parspan_cmd_doctor(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanOutput) output = {0};
  GOptionContext *context = g_option_context_new(NULL);
  g_option_context_set_summary(context, "Shows what this machine can measure, and how to get more. "
                                        "For example:\n  parspan doctor --format json");
  parspan_output_add_options(&output, context, PARSPAN_OFFER_PATH);
  g_auto(GStrv) rest = parspan_cli_parse(context, argv, false, &error);
  if (!rest || !parspan_overwrite_check(output.path, &error))
    return parspan_complain(error);
  if (rest[0]) {
    parspan_say("doctor takes no arguments, and was given \"%s\".", rest[0]);
    return PARSPAN_EXIT_USAGE;
  }
  g_autoptr(GArray) checks = parspan_doctor_examine();
  if (!parspan_output_print(&output, parspan_doctor_document(checks), &error))
    return parspan_complain(error);
  for (guint i = 0; i < checks->len; i++)
    if (g_array_index(checks, ParspanCheck, i).health == PARSPAN_HEALTH_BROKEN)
      return EXIT_FAILURE;
  return EXIT_SUCCESS;
}
