#include "command/query.h"
#include "command/recording.h"

#include "command/overwrite.h"
#include "verbs/loops/input.h"
#include "verbs/loops/loops.h"

#include <sys/wait.h>
#include <unistd.h>

#define USUAL_COUNT 10

typedef struct {
  ParspanQuery query;
  ParspanRecording recording;
  char *profile;
  char *threads;
  char *count;
  uint32_t most;
  uint32_t cores;
  ParspanLaunchResult outcome; /* of the first run, whose results are the user's */
} Options;

static gboolean parse_count(const char *option, const char *text, uint32_t most, uint32_t *count,
                            GError **error) {
  g_autoptr(GArray) counts = text ? parspan_counts_parse(text, most) : NULL;
  if (text && (!counts || counts->len != 1))
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "%s takes a whole number from 1 to %u, not \"%s\".", option, most, text);
  *count = text ? g_array_index(counts, uint32_t, 0) : *count;
  return TRUE;
}

static gboolean choose_cores(Options *options, GError **error) {
  if (parspan_query_find_machine(&options->query, error))
    options->cores = parspan_query_count_cores(&options->query, error);
  return options->cores > 0;
}

static gboolean parse(Options *options, GOptionContext *context, char **argv, GError **error) {
  ParspanLaunch *launch = &options->recording.launch;
  launch->command = parspan_cli_parse(context, argv, true, error);
  launch->output_to_stderr = options->query.output.format != PARSPAN_FORMAT_TEXT;
  if (launch->command && options->profile && parspan_recording_has_options(&options->recording))
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "with --profile nothing is recorded. Give options such as --clock to "
                        "`parspan record`.");
  if (launch->command && parspan_launch_is_rank())
    return parspan_fail(
        error, PARSPAN_ERROR_USAGE,
        "loops cannot be one rank of a job. Start the job from it: `parspan loops -- mpirun ...`.");
  return launch->command &&
         parse_count("--count", options->count, PARSPAN_MAX_LOOPS, &options->most, error) &&
         parse_count("--threads", options->threads, PARSPAN_MAX_THREADS, &launch->threads, error) &&
         choose_cores(options, error) &&
         parspan_query_choose(&options->query, &(ParspanRequest){0}, error) &&
         parspan_recording_choose(&options->recording, error);
}

static gboolean check_end(const ParspanLaunch *launch, const ParspanLaunchResult *outcome,
                          GError **error) {
  if (parspan_outcome_check(launch, outcome, error))
    return TRUE;
  g_prefix_error(error, "no loops are analysed: ");
  return FALSE;
}

/* A program that failed may have left its files in any state. */
static gboolean check_first_end(const ParspanLaunch *launch, const ParspanLaunchResult *outcome,
                                GError **error) {
  int status = parspan_outcome_status(outcome);
  if (outcome->interrupt || !status)
    return check_end(launch, outcome, error);
  g_autofree char *command = parspan_text_command((char *[]){"--profile", launch->profile, NULL});
  return parspan_fail(
      error, PARSPAN_ERROR_FAILED,
      "no loops are analysed: %s %s %d, so it is not run again. Fix that, or add "
      "`%s` to time its loops all the same.",
      launch->command[0],
      WIFSIGNALED(outcome->wait_status) ? "was killed by signal" : "ended with status",
      WIFSIGNALED(outcome->wait_status) ? WTERMSIG(outcome->wait_status) : status, command);
}

static gboolean record(Options *options, GError **error) {
  ParspanLaunch *launch = &options->recording.launch;
  ParspanInput input;
  parspan_say("%s runs twice: first to find its loops, recorded to %s, and then to time them. "
              "--profile takes the place of the first run.",
              launch->command[0], launch->profile);
  if (!parspan_input_keep(&input, error))
    return FALSE;
  gboolean is_recorded = parspan_launch(launch, &options->outcome, error);
  if (input.relay)
    launch->input_offset = 0;
  parspan_input_rewind(&input);
  return is_recorded && check_first_end(launch, &options->outcome, error);
}

static void compare_runs(ParspanLoops *loops, const ParspanLaunchResult *outcome) {
  const ParspanPart *part = loops->report->part;
  if (part->launched && part->launch_status != outcome->wait_status)
    g_ptr_array_add(loops->warnings,
                    g_strdup("The program ended with another status than when it was recorded, so "
                             "the two runs may have done different work."));
}

/* Standard output gets the program's results once. */
static gboolean time_loops(Options *options, ParspanLoops *loops, GError **error) {
  ParspanLaunch launch = options->recording.launch;
  uint32_t count = parspan_loops_count_planned(loops);
  if (!count && !options->profile) {
    parspan_say("no loop can be varied, so there is no second run.");
    return TRUE;
  }
  launch.output_to_stderr |= !options->profile;
  launch.threads = launch.threads ? launch.threads : loops->report->part->launch_threads;
  parspan_say("running %s%s to time %u loop%s%s", launch.command[0],
              options->profile ? "" : " again", count, parspan_plural(count),
              options->profile ? "" : ", with its output on standard error");
  ParspanLaunchResult outcome = {0};
  gboolean has_run = parspan_loops_run(loops, &launch, &outcome, error);
  if (options->profile || outcome.interrupt)
    options->outcome = outcome;
  if (!has_run)
    return FALSE;
  compare_runs(loops, &outcome);
  return !outcome.interrupt || check_end(&launch, &outcome, error);
}

static gboolean analyse(Options *options, GError **error) {
  const ParspanLaunch *launch = &options->recording.launch;
  char *profile = options->profile ? options->profile : launch->profile;
  if (!parspan_query_check_output(&options->query, (char *[]){profile, NULL}, error) ||
      !parspan_overwrite_check_command(options->query.output.path, launch->command, error) ||
      (!options->profile && !record(options, error)))
    return FALSE;
  ParspanReport *report = parspan_query_read(&options->query, profile, error);
  g_autoptr(ParspanLoops) loops = report ? parspan_loops_new(report, options->most, error) : NULL;
  if (!loops || !time_loops(options, loops, error))
    return FALSE;
  parspan_loops_finish(loops, options->cores);
  if (!launch->output_to_stderr && !options->query.output.path)
    putchar('\n');
  return parspan_output_print(&options->query.output, parspan_loops_document(loops), error);
}

int parspan_cmd_loops(char **argv) {
  g_autoptr(GError) error = NULL;
  Options options = {.most = USUAL_COUNT};
  const GOptionEntry entries[] = {
      {"profile", 0, 0, G_OPTION_ARG_FILENAME, &options.profile,
       "Find the loops in this profile, and run the program once", "PROFILE"},
      {"count", 0, 0, G_OPTION_ARG_FILENAME, &options.count,
       "Analyse up to this many loops (" G_STRINGIFY(USUAL_COUNT) ")", "N"},
      {"threads", 0, 0, G_OPTION_ARG_FILENAME, &options.threads, "The number of threads", "N"},
      {NULL},
  };
  GOptionContext *context = parspan_query_add_options(
      &options.query, "-- PROGRAM ARGS...",
      "Says what holds each hot loop back, and what is to be gained, by timing variants of its\n"
      "machine code. The program runs twice, or once with --profile. For example:\n"
      "  parspan loops -- ./solver input.dat\n"
      "  parspan loops --profile parspan.data -- ./solver input.dat",
      PARSPAN_OFFER_PATH | PARSPAN_OFFER_ALL_ROWS,
      "Say how many of N cores a loop that waits for memory can use (" PARSPAN_USUAL_CORES ")");
  g_option_context_add_main_entries(context, entries, NULL);
  parspan_recording_add_options(&options.recording, context);
  int status = parse(&options, context, argv, &error) && analyse(&options, &error)
                   ? EXIT_SUCCESS
                   : parspan_complain(error);
  parspan_query_clear(&options.query);
  parspan_recording_clear(&options.recording);
  g_free(options.profile);
  g_free(options.threads);
  g_free(options.count);
  return options.outcome.wait_status ? parspan_outcome_status(&options.outcome) : status;
}
