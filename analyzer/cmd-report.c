#include "cli.h"

#include "format/names.h"
#include "report/report.h"

#include <unistd.h>

#define QUIET_US (G_USEC_PER_SEC / 2)
#define CLEAR_LINE "\r\033[K"

typedef struct {
  gint64 start_us;
  bool shown;
} Progress;

static void show_progress(double fraction, void *data) {
  Progress *progress = data;
  if (g_get_monotonic_time() - progress->start_us < QUIET_US)
    return;
  progress->shown = true;
  fprintf(stderr, CLEAR_LINE "Analysing: %.0f%%", 100 * fraction);
}

static char *render(const ParspanReport *report, const ParspanOutput *output) {
  switch (output->format) {
  case PARSPAN_FORMAT_JSON:
    return parspan_report_to_json(report);
  case PARSPAN_FORMAT_CSV:
    for (guint i = 0; i < report->warnings->len; i++) /* a table has no place for them */
      parspan_say("%s", (const char *)report->warnings->pdata[i]);
    return parspan_report_to_csv(report);
  default:
    return parspan_report_to_text(report, parspan_output_has_color(output), output->all_rows);
  }
}

gboolean parspan_report_print(const char *profile, const ParspanOutput *output, GError **error) {
  Progress progress = {g_get_monotonic_time()};
  g_autoptr(ParspanReport) report = parspan_report_profile(
      profile, isatty(STDERR_FILENO) ? show_progress : NULL, &progress, error);
  if (progress.shown)
    fputs(CLEAR_LINE, stderr);
  if (!report)
    return FALSE;
  g_autofree char *text = render(report, output);
  return parspan_output_write(output, text, error);
}

int parspan_cmd_report(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanOutput) output = {0};
  GOptionContext *context = g_option_context_new("[PROFILE]");
  g_option_context_set_summary(context,
                               "Shows a profile's work, span and critical lines. For example:\n"
                               "  parspan report --format json " PARSPAN_DEFAULT_PROFILE);
  parspan_output_add_options(&output, context, PARSPAN_OFFER_PATH | PARSPAN_OFFER_ALL_ROWS);
  g_auto(GStrv) profiles = parspan_cli_parse(context, argv, false, &error);
  if (!profiles)
    return parspan_complain(error);
  if (g_strv_length(profiles) > 1) {
    parspan_say("report reads one profile, not %u.", g_strv_length(profiles));
    return PARSPAN_EXIT_USAGE;
  }
  const char *usual = g_getenv(PARSPAN_ENV_OUTPUT);
  usual = usual && *usual ? usual : PARSPAN_DEFAULT_PROFILE;
  return parspan_report_print(profiles[0] ? profiles[0] : usual, &output, &error)
             ? EXIT_SUCCESS
             : parspan_complain(error);
}
