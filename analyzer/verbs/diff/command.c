#include "command/query.h"
#include "command/recording.h"

#include "command/overwrite.h"
#include "verbs/diff/diff.h"

#include <string.h>

#define MOST_THREAD_COUNTS 64U

typedef struct {
  ParspanQuery query;
  ParspanRecording recording;
  char *threads;
  GStrv gates;
} Options;

static gboolean parse_gate(const char *text, ParspanGate *gate, GError **error) {
  g_auto(GStrv) halves = g_strsplit(text, "=", 2);
  char *limit = halves[0] && halves[1] ? g_strstrip(halves[1]) : NULL;
  gate->metric = 0;
  while (limit && gate->metric < PARSPAN_N_SHOWN_METRICS &&
         g_ascii_strcasecmp(g_strdelimit(g_strstrip(halves[0]), "_", '-'),
                            parspan_metric_name(gate->metric)) != 0)
    gate->metric++;
  if (!limit || gate->metric == PARSPAN_N_SHOWN_METRICS)
    return parspan_fail(
        error, PARSPAN_ERROR_USAGE,
        "--fail-over takes work, span, tasks, overhead, lock-wait, locked or elapsed and a "
        "limit, such as span=10%%, not \"%s\".",
        text);
  bool has_sign = g_str_has_suffix(limit, "%");
  limit[strlen(limit) - has_sign] = '\0';
  if (!has_sign || !parspan_number_parse(limit, &gate->share) || gate->share < 0)
    return parspan_fail(
        error, PARSPAN_ERROR_USAGE,
        "the limit in \"%s\" must be a percentage with its sign, such as 5%% or 2.5%%.", text);
  gate->share /= 100;
  return TRUE;
}

static gboolean parse_gates(char **texts, GArray *gates, GError **error) {
  for (; texts && *texts; texts++) {
    ParspanGate gate = {0};
    if (!parse_gate(*texts, &gate, error))
      return FALSE;
    g_array_append_val(gates, gate);
  }
  return TRUE;
}

/* `rank` is NULL for the process with the most work. */
static ParspanMeasure *read_profile(ParspanQuery *query, const char *profile, const uint32_t *rank,
                                    GError **error) {
  g_autoptr(ParspanMeasure) measure = parspan_measure_new(profile);
  query->request = (ParspanRequest){.has_rank = rank != NULL, .rank = rank ? *rank : 0};
  g_autoptr(ParspanReader) reader = parspan_query_open(query, profile, error);
  for (const ParspanReport *run; reader && (run = parspan_reader_next_run(reader));)
    parspan_measure_add_run(measure, run);
  measure->report = parspan_query_finish(query, reader, error);
  return measure->report ? g_steal_pointer(&measure) : NULL;
}

static gboolean add_profile(ParspanDiff *diff, ParspanQuery *query, const char *profile,
                            GError **error) {
  ParspanMeasure *measure = read_profile(query, profile, NULL, error);
  return measure && parspan_diff_add(diff, measure, error);
}

static gboolean turn_to_rank(ParspanQuery *query, ParspanMeasure **measure, uint32_t rank,
                             GError **error) {
  const ParspanJob *place = &(*measure)->report->part->job;
  if (place->size && place->rank == rank)
    return TRUE;
  g_autofree char *profile = g_strdup((*measure)->profile);
  parspan_measure_free(*measure);
  *measure = read_profile(query, profile, &rank, error);
  return *measure != NULL;
}

/* Of two jobs, the rank that added most work is the one to look into. */
static gboolean add_pair(ParspanDiff *diff, ParspanQuery *query, char **profiles, GError **error) {
  g_autoptr(ParspanMeasure) base = read_profile(query, profiles[0], NULL, error);
  g_autoptr(ParspanMeasure) new = base ? read_profile(query, profiles[1], NULL, error) : NULL;
  if (!new)
    return FALSE;
  g_autoptr(GArray) ranks = parspan_ranks_pair(base, new);
  const ParspanRankDelta *most = (const ParspanRankDelta *)ranks->data;
  if (ranks->len && !query->rank &&
      !(turn_to_rank(query, &base, most->rank, error) &&
        turn_to_rank(query, &new, most->rank, error)))
    return FALSE;
  return parspan_diff_add(diff, g_steal_pointer(&base), error) &&
         parspan_diff_add(diff, g_steal_pointer(&new), error);
}

static gboolean add_stored(ParspanDiff *diff, Options *options, char **profiles, GError **error) {
  if (g_strv_length(profiles) != 2)
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "diff takes two profiles, BASE and NEW, or --threads 1,N -- PROGRAM.");
  if (parspan_recording_has_options(&options->recording))
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "these profiles are recorded already. Give options such as --repeat and "
                        "--events to `parspan record`, or to `parspan diff --threads`.");
  return parspan_query_check_output(&options->query, profiles, error) &&
         add_pair(diff, &options->query, profiles, error);
}

static GArray *parse_threads(const char *text, GError **error) {
  g_autoptr(GArray) counts = parspan_counts_parse(text, PARSPAN_MAX_THREADS);
  bool is_valid = counts && counts->len >= 2 && counts->len <= MOST_THREAD_COUNTS;
  for (guint i = 1; is_valid && i < counts->len; i++)
    is_valid = g_array_index(counts, uint32_t, i) > g_array_index(counts, uint32_t, i - 1);
  if (is_valid)
    return g_steal_pointer(&counts);
  g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE,
              "--threads takes 2 to %u rising numbers of threads, such as 1,2,4, not \"%s\".",
              MOST_THREAD_COUNTS, text);
  return NULL;
}

static GStrv name_profiles(const char *profile, const GArray *counts) {
  int length = (int)strlen(profile);
  while (length > 1 && profile[length - 1] == '/')
    length--;
  GStrv profiles = g_new0(char *, counts->len + 1);
  for (guint i = 0; i < counts->len; i++)
    profiles[i] =
        g_strdup_printf("%.*s-threads-%u", length, profile, g_array_index(counts, uint32_t, i));
  return profiles;
}

/* A run that failed did other work than one that did not. */
static gboolean record_with(ParspanLaunch *launch, const char *profile, uint32_t threads,
                            GError **error) {
  g_free(launch->profile);
  launch->profile = g_strdup(profile);
  launch->threads = threads;
  parspan_say("recording %u thread%s to %s", threads, parspan_plural(threads), launch->profile);
  ParspanLaunchResult outcome;
  return parspan_launch(launch, &outcome, error) &&
         (parspan_outcome_check(launch, &outcome, error) ||
          (g_prefix_error(error, "nothing is compared: "), FALSE));
}

static gboolean add_recorded(ParspanDiff *diff, Options *options, char **command, GError **error) {
  ParspanLaunch *launch = &options->recording.launch;
  launch->command = g_strdupv(command);
  launch->output_to_stderr = options->query.output.format != PARSPAN_FORMAT_TEXT;
  if (!command[0])
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "no program was named. Try `parspan diff --threads 1,N -- PROGRAM`.");
  g_autoptr(GArray) counts = parse_threads(options->threads, error);
  if (!counts || !parspan_recording_choose(&options->recording, error))
    return FALSE;
  g_auto(GStrv) profiles = name_profiles(launch->profile, counts);
  if (!parspan_query_check_output(&options->query, profiles, error) ||
      !parspan_overwrite_check_command(options->query.output.path, command, error))
    return FALSE;
  for (guint i = 0; i < counts->len; i++)
    if (!record_with(launch, profiles[i], g_array_index(counts, uint32_t, i), error) ||
        !add_profile(diff, &options->query, launch->profile, error))
      return FALSE;
  if (!launch->output_to_stderr && !options->query.output.path)
    putchar('\n');
  return TRUE;
}

static int judge(const ParspanDiff *diff) {
  int status = EXIT_SUCCESS;
  for (guint i = 0; i < diff->gates->len; i++) {
    const ParspanGate *gate = &g_array_index(diff->gates, ParspanGate, i);
    g_autofree char *text = parspan_gate_describe(diff, gate);
    parspan_say("%s", text);
    status = gate->has_failed ? PARSPAN_EXIT_OVER_LIMIT : status;
  }
  return status;
}

static int compare(Options *options, GOptionContext *context, char **argv) {
  g_autoptr(GError) error = NULL;
  g_autoptr(ParspanDiff) diff = parspan_diff_new();
  g_auto(GStrv) words = parspan_cli_parse(context, argv, false, &error);
  bool is_done = words && parse_gates(options->gates, diff->gates, &error) &&
                 parspan_query_choose(&options->query, &(ParspanRequest){0}, &error) &&
                 (options->threads ? add_recorded : add_stored)(diff, options, words, &error) &&
                 parspan_diff_finish(diff, &error) &&
                 parspan_output_print(&options->query.output, parspan_diff_document(diff), &error);
  return is_done ? judge(diff) : parspan_complain(error);
}

int parspan_cmd_diff(char **argv) {
  Options options = {0};
  const GOptionEntry entries[] = {
      {"fail-over", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.gates,
       "Exit with status 3 if work, span or the like grew by more", "METRIC=P%"},
      {"threads", 0, 0, G_OPTION_ARG_FILENAME, &options.threads,
       "Record the program with each of these, and compare", "1,N,..."},
      {NULL},
  };
  GOptionContext *context = parspan_query_add_options(
      &options.query, "BASE NEW | --threads 1,N -- PROGRAM ARGS...",
      "Shows what got slower between two runs, where and why. For example:\n"
      "  parspan diff --threads 1,8 --repeat 3 -- ./solver input.dat\n"
      "  parspan diff yesterday today --fail-over span=10%",
      PARSPAN_OFFER_PATH | PARSPAN_OFFER_ALL_ROWS, NULL);
  g_option_context_add_main_entries(context, entries, NULL);
  parspan_recording_add_options(&options.recording, context);
  int status = compare(&options, context, argv);
  parspan_query_clear(&options.query);
  parspan_recording_clear(&options.recording);
  g_free(options.threads);
  g_strfreev(options.gates);
  return status;
}
