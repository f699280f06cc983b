#include "command/query.h"

#include "command/overwrite.h"
#include "format/names.h"
#include "profile/progress.h"

#include <string.h>
#include <unistd.h>

#define QUIET_US (G_USEC_PER_SEC / 2)
#define CLEAR_LINE "\r\033[K"
#define MOST_SECONDS 1e9
#define MOST_CORE_COUNTS 256U

void parspan_query_clear(ParspanQuery *query) {
  parspan_output_clear(&query->output);
  g_free(query->region);
  g_free(query->since);
  g_free(query->until);
  g_free(query->rank);
  g_free(query->cores);
  g_free(query->machine_name);
  g_strfreev(query->profiles);
}

GOptionContext *parspan_query_add_options(ParspanQuery *query, const char *usage,
                                          const char *summary, unsigned offers,
                                          const char *cores_help) {
  const GOptionEntry entries[] = {
      {"region", 0, 0, G_OPTION_ARG_FILENAME, &query->region, "Count only this annotated region",
       "NAME"},
      {"since", 0, 0, G_OPTION_ARG_FILENAME, &query->since,
       "Count from this long after the process began", "SECONDS"},
      {"until", 0, 0, G_OPTION_ARG_FILENAME, &query->until, "Count up to this long after it began",
       "SECONDS"},
      {"rank", 0, 0, G_OPTION_ARG_FILENAME, &query->rank,
       "Look at this rank of a job, and not at the busiest", "N"},
      /* A verb with no forecast has its list end here. */
      {cores_help ? "cores" : NULL, 0, 0, G_OPTION_ARG_FILENAME, &query->cores, cores_help, "N"},
      {"machine", 0, 0, G_OPTION_ARG_FILENAME, &query->machine_name,
       "Forecast for this machine: see `parspan machine`", "NAME|FILE"},
      {NULL},
  };
  GOptionContext *context = g_option_context_new(usage);
  g_option_context_set_summary(context, summary);
  parspan_output_add_options(&query->output, context, offers);
  g_option_context_add_main_entries(context, entries, NULL);
  return context;
}

gboolean parspan_query_find_machine(ParspanQuery *query, GError **error) {
  return !query->machine_name || parspan_machine_find(&query->machine, query->machine_name, error);
}

gboolean parspan_query_parse(ParspanQuery *query, GOptionContext *context, char **argv,
                             bool takes_several, GError **error) {
  query->profiles = parspan_cli_parse(context, argv, false, error);
  if (!query->profiles)
    return FALSE;
  guint count = g_strv_length(query->profiles);
  if (count == 0) {
    g_strfreev(query->profiles);
    query->profiles = g_strdupv((char *[]){(char *)parspan_usual_profile(), NULL});
  }
  if (!takes_several && count > 1)
    return parspan_fail(error, PARSPAN_ERROR_USAGE, "%s reads one profile, not %u.", argv[0],
                        count);
  return parspan_query_find_machine(query, error) &&
         parspan_query_check_output(query, query->profiles, error);
}

gboolean parspan_query_check_output(const ParspanQuery *query, char *const *profiles,
                                    GError **error) {
  for (; *profiles; profiles++)
    if (!parspan_overwrite_check_profile(query->output.path, *profiles, error))
      return FALSE;
  return parspan_overwrite_check(query->output.path, error);
}

static gboolean parse_seconds(const char *option, const char *text, uint64_t *ns, GError **error) {
  double seconds = 0;
  if (text && !(parspan_number_parse(text, &seconds) && seconds >= 0 && seconds <= MOST_SECONDS))
    return parspan_fail(error, PARSPAN_ERROR_USAGE, "%s takes seconds, such as 0.5, not \"%s\".",
                        option, text);
  *ns = (uint64_t)(seconds * 1e9 + 0.5);
  return TRUE;
}

static gboolean parse_rank(const char *text, ParspanRequest *request, GError **error) {
  guint64 rank = request->rank;
  if (text && !g_ascii_string_to_unsigned(text, 10, 0, PARSPAN_MAX_RANKS, &rank, NULL))
    return parspan_fail(error, PARSPAN_ERROR_USAGE, "--rank takes a rank's number, not \"%s\".",
                        text);
  request->has_rank |= text != NULL;
  request->rank = (uint32_t)rank;
  return TRUE;
}

gboolean parspan_query_choose(const ParspanQuery *query, ParspanRequest *request, GError **error) {
  request->region = query->region;
  if (!parse_rank(query->rank, request, error) ||
      !parse_seconds("--since", query->since, &request->since_ns, error) ||
      !parse_seconds("--until", query->until, &request->until_ns, error))
    return FALSE;
  return !query->until || request->until_ns > request->since_ns ||
         parspan_fail(error, PARSPAN_ERROR_USAGE, "--until must be later than %s.",
                      query->since ? "--since" : "0");
}

/* Without --cores, a named machine's list goes on to all of its own. */
static gboolean fit_to_machine(const ParspanQuery *query, GArray *cores, GError **error) {
  uint32_t most = (uint32_t)query->machine.cores;
  guint kept = 0;
  for (guint i = 0; i < cores->len; i++) {
    uint32_t count = g_array_index(cores, uint32_t, i);
    if (query->cores && count > most)
      return parspan_fail(
          error, PARSPAN_ERROR_USAGE,
          "%s has %u core%s, not %u. Ask for fewer with --cores, or choose another --machine.",
          query->machine.name, most, parspan_plural(most), count);
    kept += cores->len > 1 && count < most;
  }
  if (!query->cores)
    g_array_append_val(g_array_set_size(cores, kept), most);
  return TRUE;
}

GArray *parspan_query_cores(const ParspanQuery *query, const char *usual, GError **error) {
  g_autoptr(GArray) cores =
      parspan_counts_parse(query->cores ? query->cores : usual, PARSPAN_MAX_CORES);
  guint most = strchr(usual, ',') ? MOST_CORE_COUNTS : 1;
  if (cores && cores->len >= 1 && cores->len <= most)
    return !query->machine_name || fit_to_machine(query, cores, error) ? g_steal_pointer(&cores)
                                                                       : NULL;
  g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE,
              "--cores takes %s from 1 to %u, not \"%s\".",
              most > 1 ? "a list of up to 256 whole numbers" : "one whole number",
              PARSPAN_MAX_CORES, query->cores);
  return NULL;
}

uint32_t parspan_query_count_cores(const ParspanQuery *query, GError **error) {
  g_autoptr(GArray) cores = parspan_query_cores(query, PARSPAN_USUAL_CORES, error);
  return cores ? g_array_index(cores, uint32_t, 0) : 0;
}

static gint64 quiet_until_us;

/* A step that ends leaves the line of a longer one around it. */
static void show_progress(const char *step, double fraction) {
  static const char *shown;
  if (fraction < 1 && g_get_monotonic_time() >= quiet_until_us) {
    shown = step;
    fprintf(stderr, CLEAR_LINE "%s: %.0f%%", step, 100 * fraction);
  } else if (g_strcmp0(shown, step) == 0) {
    shown = NULL;
    fputs(CLEAR_LINE, stderr);
  }
}

void parspan_query_show_progress(gint64 after_us) {
  quiet_until_us = g_get_monotonic_time() + after_us;
  parspan_progress_listen(isatty(STDERR_FILENO) ? show_progress : NULL);
}

ParspanReader *parspan_query_open(const ParspanQuery *query, const char *profile, GError **error) {
  ParspanRequest request = query->request;
  if (!parspan_query_choose(query, &request, error))
    return NULL;
  parspan_query_show_progress(QUIET_US);
  return parspan_reader_new(profile, &request);
}

ParspanReport *parspan_query_finish(const ParspanQuery *query, ParspanReader *reader,
                                    GError **error) {
  g_autoptr(ParspanReport) report = reader ? parspan_reader_finish(reader, error) : NULL;
  if (report && query->machine_name)
    report->outcome->machine = &query->machine;
  return report && parspan_overwrite_check_sources(query->output.path, report->part, error)
             ? parspan_report_judge(g_steal_pointer(&report))
             : NULL;
}

ParspanReport *parspan_query_read(const ParspanQuery *query, const char *profile, GError **error) {
  g_autoptr(ParspanReader) reader = parspan_query_open(query, profile, error);
  return parspan_query_finish(query, reader, error);
}

GStrv parspan_query_source(const ParspanQuery *query, const char *profile) {
  const char *const options[][2] = {{"--region", query->region},        {"--since", query->since},
                                    {"--until", query->until},          {"--rank", query->rank},
                                    {"--machine", query->machine_name}, {"--cores", query->cores}};
  GPtrArray *words = g_ptr_array_new();
  for (size_t i = 0; i < G_N_ELEMENTS(options); i++) {
    if (options[i][1]) {
      g_ptr_array_add(words, g_strdup(options[i][0]));
      g_ptr_array_add(words, g_strdup(options[i][1]));
    }
  }
  g_autofree char *path = g_strconcat(*profile == '-' ? "./" : "", profile, NULL);
  if (strcmp(profile, parspan_usual_profile()) != 0)
    g_ptr_array_add(words, g_strdup(path));
  g_ptr_array_add(words, NULL);
  return (GStrv)g_ptr_array_free(words, FALSE);
}
