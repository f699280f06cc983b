#include "command/cli.h"

#include "command/overwrite.h"
#include "format/names.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

void parspan_say(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *message = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_autofree char *safe = parspan_text_printable(message);
  fprintf(stderr, "parspan: %s\n", safe);
}

int parspan_complain(const GError *error) {
  parspan_say("%s", error->message);
  switch (error->domain == PARSPAN_ERROR ? error->code : PARSPAN_ERROR_FAILED) {
  case PARSPAN_ERROR_USAGE:
    return PARSPAN_EXIT_USAGE;
  case PARSPAN_ERROR_NOT_FOUND:
    return PARSPAN_EXIT_NOT_FOUND;
  case PARSPAN_ERROR_NOT_EXECUTABLE:
    return PARSPAN_EXIT_NOT_EXECUTABLE;
  default:
    return EXIT_FAILURE;
  }
}

GStrv parspan_cli_parse(GOptionContext *context, char **argv, bool takes_command, GError **error) {
  g_autofree char *name = g_strconcat("parspan ", argv[0], NULL);
  g_set_prgname(name);
  g_option_context_set_strict_posix(context, takes_command);
  /* The parser rearranges the list, but keeps its strings' bytes. */
  int argc = (int)g_strv_length(argv);
  g_autofree char **rest = g_memdup2(argv, ((size_t)argc + 1) * sizeof *argv);
  g_autoptr(GError) cause = NULL;
  gboolean parsed = g_option_context_parse(context, &argc, &rest, &cause);
  g_option_context_free(context);
  if (!parsed) {
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE, "%s. See `%s --help`.", cause->message,
                name);
    return NULL;
  }
  return g_strdupv(rest + (argc > 1 && strcmp(rest[1], "--") == 0 ? 2 : 1));
}

const char *parspan_usual_profile(void) {
  const char *usual = g_getenv(PARSPAN_ENV_OUTPUT);
  return usual && *usual ? usual : PARSPAN_DEFAULT_PROFILE;
}

bool parspan_number_parse(const char *text, double *number) {
  char *end;
  *number = g_ascii_strtod(text, &end);
  return end > text && !end[strspn(end, " \t")] && isfinite(*number);
}

GArray *parspan_counts_parse(const char *text, uint32_t most) {
  g_auto(GStrv) words = g_strsplit_set(text, ",; \t", -1);
  g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(uint32_t));
  for (char **word = words; *word; word++) {
    guint64 count = 0;
    if (**word && !g_ascii_string_to_unsigned(*word, 10, 1, most, &count, NULL))
      return NULL;
    if (count)
      g_array_append_vals(counts, &(uint32_t){(uint32_t)count}, 1);
  }
  return g_steal_pointer(&counts);
}

void parspan_output_clear(ParspanOutput *output) {
  g_free(output->path);
}

static gboolean parse_format(const char *option, const char *value, void *data, GError **error) {
  static const char *const names[] = {"text", "json", "csv", "html"};
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
    if (g_ascii_strcasecmp(value, names[i]) == 0) {
      ((ParspanOutput *)data)->format = (ParspanFormat)i;
      return TRUE;
    }
  }
  return parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "--format takes text, json, csv or html, not \"%s\"", value);
}

void parspan_output_add_options(ParspanOutput *output, GOptionContext *context, unsigned offers) {
  GOptionEntry entries[4] = {{"format", 0, G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK,
                              parse_format, "text (the default), json, csv or html", "FORMAT"}};
  size_t count = 1;
  if (offers & PARSPAN_OFFER_PATH)
    entries[count++] = (GOptionEntry){.long_name = "output",
                                      .short_name = 'o',
                                      .flags = 0,
                                      .arg = G_OPTION_ARG_FILENAME,
                                      .arg_data = &output->path,
                                      .description = "Write to this file",
                                      .arg_description = "FILE"};
  if (offers & PARSPAN_OFFER_ALL_ROWS)
    entries[count] = (GOptionEntry){.long_name = "all",
                                    .short_name = 0,
                                    .flags = 0,
                                    .arg = G_OPTION_ARG_NONE,
                                    .arg_data = &output->all_rows,
                                    .description = "Show every row of the text tables"};
  GOptionGroup *group = g_option_group_new("main", "", "", output, NULL);
  g_option_group_add_entries(group, offers & PARSPAN_OFFER_NO_FORMAT ? entries + 1 : entries);
  g_option_context_set_main_group(context, group);
}

static bool has_color(const ParspanOutput *output) {
  const char *no_color = g_getenv("NO_COLOR");
  return !output->path && isatty(STDOUT_FILENO) && !(no_color && *no_color) &&
         g_strcmp0(g_getenv("TERM"), "dumb") != 0;
}

gboolean parspan_output_write(const ParspanOutput *output, const char *text, GError **error) {
  if (!parspan_overwrite_check(output->path,
                               error)) /* a run may have made it since it was checked */
    return FALSE;
  FILE *file = output->path ? fopen(output->path, "we") : stdout;
  bool written = file && fputs(text, file) >= 0;
  if (file)
    written &= (file == stdout ? fflush(file) : fclose(file)) == 0;
  return written ||
         parspan_fail(error, PARSPAN_ERROR_FAILED, "cannot write to %s: %s. Choose another file.",
                      output->path ? output->path : "standard output", g_strerror(errno));
}

static void say_warnings(const ParspanDocument *document) {
  for (const ParspanItem *list = document->first; list; list = list->next)
    if (list->kind == PARSPAN_ITEM_WARNINGS)
      for (const ParspanItem *warning = list->first; warning; warning = warning->next)
        parspan_say("%s", warning->text);
}

gboolean parspan_output_print(const ParspanOutput *output, ParspanDocument *document,
                              GError **error) {
  g_autoptr(ParspanDocument) taken = document;
  g_autofree char *text =
      output->format == PARSPAN_FORMAT_JSON  ? parspan_document_to_json(taken)
      : output->format == PARSPAN_FORMAT_CSV ? parspan_document_to_csv(taken)
      : output->format == PARSPAN_FORMAT_HTML
          ? parspan_document_to_html(taken)
          : parspan_document_to_text(taken, has_color(output), output->all_rows);
  if (output->format == PARSPAN_FORMAT_CSV)
    say_warnings(taken);
  return parspan_output_write(output, text, error);
}
