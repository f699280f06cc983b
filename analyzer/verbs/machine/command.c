#include "command/query.h"

#include "command/overwrite.h"
#include "verbs/machine/measure.h"

#include <string.h>

static char *list_known(void) {
  GString *text = g_string_new(NULL);
  for (const ParspanKnownMachine *own = parspan_known_machines; own->name; own++)
    g_string_append_printf(text, "%-15s %s\n", own->name, own->summary);
  return g_string_free(text, FALSE);
}

static char *show(const char *name, GError **error) {
  ParspanMachine machine;
  for (const ParspanKnownMachine *own = parspan_known_machines; own->name; own++)
    if (g_ascii_strcasecmp(own->name, name) == 0)
      return g_strdup_printf("# %s\nname = %s\n%s", own->summary, own->name, own->text);
  return parspan_machine_find(&machine, name, error) ? parspan_machine_to_text(&machine) : NULL;
}

static char *measure(GError **error) {
  ParspanMachine machine = {0};
  g_autoptr(GArray) cpus = parspan_machine_read_topology(&machine, "");
  parspan_query_show_progress(0);
  if (!parspan_machine_measure(&machine, cpus, error))
    return NULL;
  g_autofree char *text = parspan_machine_to_text(&machine);
  return g_strconcat("# Measured by `parspan machine`. Give this file to --machine.\n", text, NULL);
}

int parspan_cmd_machine(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanOutput) output = {0};
  gboolean lists = FALSE;
  g_autofree char *shown = NULL;
  const GOptionEntry entries[] = {
      {"list", 0, 0, G_OPTION_ARG_NONE, &lists, "List the descriptions that come with parspan",
       NULL},
      {"show", 0, 0, G_OPTION_ARG_FILENAME, &shown, "Write one of them, with its sources", "NAME"},
      {NULL},
  };
  GOptionContext *context = g_option_context_new(NULL);
  g_option_context_set_summary(
      context, "Measures this machine, and writes its description for --machine. For example:\n"
               "  parspan machine -o node.machine");
  parspan_output_add_options(&output, context, PARSPAN_OFFER_PATH | PARSPAN_OFFER_NO_FORMAT);
  g_option_context_add_main_entries(context, entries, NULL);
  g_auto(GStrv) rest = parspan_cli_parse(context, argv, false, &error);
  if (!rest || !parspan_overwrite_check(output.path, &error))
    return parspan_complain(error);
  if (rest[0]) {
    parspan_say("machine takes no arguments, and was given \"%s\". To name a file, use -o.",
                rest[0]);
    return PARSPAN_EXIT_USAGE;
  }
  g_autofree char *text = lists ? list_known() : shown ? show(shown, &error) : measure(&error);
  return text && parspan_output_write(&output, text, &error) ? EXIT_SUCCESS
                                                             : parspan_complain(error);
}
