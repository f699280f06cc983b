#include "command/recording.h"

#include "command/overwrite.h"
#include "format/names.h"
#include "verbs/model/arguments.h"
#include "verbs/model/experiment.h"
#include "verbs/model/exports.h"
#include "verbs/model/model.h"

#include <sys/ioctl.h>
#include <unistd.h>

typedef struct {
  ParspanQuery query;
  ParspanRecording recording;
  char *folder;
  char *threads;
  uint32_t cores;
  GStrv parameters;
  GStrv settings;
  ParspanOutput extrap_text;
  ParspanOutput extrap_lines;
} Options;

static void options_clear(Options *options) {
  parspan_query_clear(&options->query);
  parspan_recording_clear(&options->recording);
  g_free(options->folder);
  g_free(options->threads);
  g_strfreev(options->parameters);
  g_strfreev(options->settings);
  parspan_output_clear(&options->extrap_text);
  parspan_output_clear(&options->extrap_lines);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* One number is for every run, and a list is a parameter. */
static gboolean parse_threads(Options *options, ParspanStudy *study, GError **error) {
  bool is_parameter = parspan_study_find_parameter(study, PARSPAN_THREADS_PARAMETER) >= 0;
  const char *text =
      options->threads || is_parameter ? options->threads : g_getenv(PARSPAN_ENV_THREADS);
  if (!options->threads && (!text || !*text))
    return TRUE;
  g_autoptr(GArray) counts = parspan_counts_parse(text, PARSPAN_MAX_THREADS);
  if (counts && counts->len == 1 && !is_parameter) {
    options->recording.launch.threads = g_array_index(counts, uint32_t, 0);
    return TRUE;
  }
  g_autofree char *list = g_strconcat(PARSPAN_THREADS_PARAMETER "=", text, NULL);
  return parspan_study_parse_parameter(study, list, error);
}

static gboolean parse_recording(Options *options, ParspanStudy *study, GError **error) {
  const ParspanLaunch *launch = &options->recording.launch;
  if (parspan_launch_is_rank())
    return parspan_fail(
        error, PARSPAN_ERROR_USAGE,
        "model cannot be one rank of a job. Start the job from it: `parspan model -- mpirun ...`.");
  if (!parspan_recording_choose(&options->recording, error))
    return FALSE;
  study->repeat = launch->repeat;
  int waiting = 0;
  if (launch->input_offset < 0 && ioctl(STDIN_FILENO, FIONREAD, &waiting) == 0 && waiting > 0)
    parspan_say("standard input cannot be read twice, so each run gets only what the earlier ones "
                "left. If the program reads it, redirect it from a file.");
  return !launch->duration_ns ||
         parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "--duration would cut the larger runs short. Give smaller values instead.");
}

static gboolean parse_study(Options *options, ParspanStudy *study, char **command, GError **error) {
  ParspanLaunch *launch = &options->recording.launch;
  launch->command = g_strdupv(command);
  launch->profile = g_strdup(options->folder);
  study->command = g_strdupv(command);
  for (char **text = options->parameters; text && *text; text++)
    if (!parspan_study_parse_parameter(study, *text, error))
      return FALSE;
  if (!parse_threads(options, study, error))
    return FALSE;
  if (!study->n_parameters)
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "no parameter was named. Try `parspan model --param n=10,20,40,80,160 -- "
                        "PROGRAM {n}`.");
  return parse_recording(options, study, error) && parspan_study_check_command(study, error);
}

static gboolean check_export(const Options *options, const ParspanStudy *study, GError **error) {
  return !options->extrap_text.path || study->n_parameters <= PARSPAN_EXTRAP_TEXT_PARAMETERS ||
         parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "Extra-P's text format has at most %d parameters. Use --extrap-jsonl.",
                      PARSPAN_EXTRAP_TEXT_PARAMETERS);
}

static gboolean parse_settings(const Options *options, const ParspanStudy *study, GArray *settings,
                               GError **error) {
  for (char **text = options->settings; text && *text; text++) {
    ParspanSetting at;
    if (!parspan_study_parse_setting(study, *text, &at, error))
      return FALSE;
    g_array_append_val(settings, at);
  }
  return TRUE;
}

/* With no parameter, no option for recording and no `--`, the one word is a folder to fit again. */
static bool wants_runs(const Options *options, char **argv, char **words) {
  return options->parameters || options->threads ||
         parspan_recording_has_options(&options->recording) ||
         g_strv_length(words) > (options->folder ? 0 : 1) ||
         g_strv_contains((const char *const *)argv, "--");
}

static gboolean prepare(Options *options, ParspanExperiment *experiment, char **words,
                        GArray *settings, GError **error) {
  ParspanStudy *study = experiment->study;
  if (!options->folder)
    options->folder =
        g_strdup(words[0] && !experiment->launch ? words[0] : PARSPAN_DEFAULT_EXPERIMENT);
  if (!experiment->launch)
    return (experiment->journal = parspan_journal_open(options->folder, study, error)) &&
           check_export(options, study, error) && parse_settings(options, study, settings, error);
  return parse_study(options, study, words, error) && check_export(options, study, error) &&
         parse_settings(options, study, settings, error) &&
         (experiment->journal =
              parspan_journal_claim(options->folder, study, experiment->launch, error));
}

static gboolean check_files(const Options *options, const ParspanStudy *study, GError **error) {
  const char *text = options->extrap_text.path;
  const char *lines = options->extrap_lines.path;
  if (text && lines && parspan_paths_meet(text, lines))
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "--extrap-text and --extrap-jsonl both name %s. Give each its own file.",
                        text);
  return parspan_study_check_export(study, options->folder, text, error) &&
         parspan_study_check_export(study, options->folder, lines, error);
}

static gboolean export(const ParspanOutput *output, char *(*render)(const ParspanStudy *),
                       const ParspanStudy *study, GError **error) {
  if (!parspan_study_check_sources(study, output->path, error))
    return FALSE;
  g_autofree char *text = output->path ? render(study) : NULL;
  return !text || parspan_output_write(output, text, error);
}

static gboolean forecast(const Options *options, const ParspanExperiment *experiment,
                         ParspanModel *model, GError **error) {
  if (!model->outlooks->len)
    return TRUE;
  g_autoptr(ParspanReport) largest =
      parspan_experiment_read(experiment, &parspan_study_largest(model->study)->take, error);
  if (largest)
    parspan_model_forecast(model, largest, options->cores);
  return largest != NULL;
}

static gboolean fit(const Options *options, ParspanExperiment *experiment, const GArray *settings,
                    GError **error) {
  const ParspanStudy *study = experiment->study;
  g_autoptr(ParspanDesign) design = experiment->launch
                                        ? parspan_experiment_conduct(experiment, error)
                                        : parspan_design_new(study);
  g_autoptr(ParspanModel) model = design ? parspan_model_new(study, design, settings, error) : NULL;
  return model && forecast(options, experiment, model, error) &&
         parspan_output_print(&options->query.output, parspan_model_document(model), error) &&
         export(&options->extrap_text, parspan_study_to_extrap_text, study, error) &&
         export(&options->extrap_lines, parspan_study_to_extrap_lines, study, error);
}

static int run(Options *options, GOptionContext *context, char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(GStrv) words = parspan_cli_parse(context, argv, false, &error);
  if (!words)
    return parspan_complain(error);
  g_autoptr(ParspanStudy) study = parspan_study_new();
  g_autoptr(GArray) settings = g_array_new(FALSE, FALSE, sizeof(ParspanSetting));
  ParspanExperiment experiment = {
      .study = study,
      .journal = NULL,
      .query = &options->query,
      .launch = wants_runs(options, argv, words) ? &options->recording.launch : NULL};
  bool is_done = parspan_query_choose(&options->query, &(ParspanRequest){0}, &error) &&
                 parspan_query_find_machine(&options->query, &error) &&
                 (options->cores = parspan_query_count_cores(&options->query, &error)) &&
                 prepare(options, &experiment, words, settings, &error) &&
                 check_files(options, study, &error) &&
                 parspan_experiment_load(&experiment, &error) &&
                 fit(options, &experiment, settings, &error);
  g_clear_pointer(&experiment.journal, parspan_journal_free);
  int status = is_done ? EXIT_SUCCESS : parspan_complain(error);
  return experiment.interrupt ? PARSPAN_EXIT_SIGNAL + experiment.interrupt : status;
}

int parspan_cmd_model(char **argv) {
  g_auto(Options) options = {0};
  const GOptionEntry entries[] = {
      {"param", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.parameters,
       "A parameter and four or more values, for {NAME} in the command", "NAME=V,V,..."},
      {"at", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options.settings, "Predict at these values",
       "NAME=V,NAME=V"},
      {"output", 'o', 0, G_OPTION_ARG_FILENAME, &options.folder,
       "The folder for the runs (" PARSPAN_DEFAULT_EXPERIMENT ")", "FOLDER"},
      {"threads", 0, 0, G_OPTION_ARG_FILENAME, &options.threads,
       "The number of threads; a list makes it the parameter `threads`", "N"},
      {"extrap-text", 0, 0, G_OPTION_ARG_FILENAME, &options.extrap_text.path,
       "Write the measurements in Extra-P's text format", "FILE"},
      {"extrap-jsonl", 0, 0, G_OPTION_ARG_FILENAME, &options.extrap_lines.path,
       "Write them in Extra-P's JSON Lines format", "FILE"},
      {NULL},
  };
  GOptionContext *context = parspan_query_add_options(
      &options.query, "--param NAME=V,V,... -- PROGRAM {NAME}... | [FOLDER]",
      "Runs a program at a few small sizes, and predicts its work, span and speed-up at large "
      "ones.\n"
      "The same command resumes, and a folder alone is fitted again. For example:\n"
      "  parspan model --param n=100,200,400,800,1600 --at n=50000 -- ./solver {n}\n"
      "  parspan model " PARSPAN_DEFAULT_EXPERIMENT " --at n=1e6",
      PARSPAN_OFFER_ALL_ROWS, "The cores that the speed-up is for (" PARSPAN_USUAL_CORES ")");
  g_option_context_add_main_entries(context, entries, NULL);
  parspan_recording_add_options(&options.recording, context);
  g_auto(GStrv) mended = parspan_arguments_mend(argv);
  return run(&options, context, mended);
}
