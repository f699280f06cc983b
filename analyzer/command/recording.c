#include "command/recording.h"

#include "format/names.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_REPEAT 1000
#define DEFAULT_MAX_SIZE "256M"

/* An option that was not given takes its variable's value. */
static char *or_variable(char *value, const char *variable) {
  const char *fallback = g_getenv(variable);
  return value || !fallback || !*fallback ? value : g_strdup(fallback);
}

/* Leaves `count` alone if neither the option nor its variable was given. */
static gboolean parse_count(const char *name, const char *option, const char *variable,
                            uint32_t most, uint32_t *count, GError **error) {
  g_autofree char *text = or_variable(g_strdup(option), variable);
  guint64 number = *count;
  if (text && !g_ascii_string_to_unsigned(text, 10, 1, most, &number, NULL))
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "%s takes a whole number from 1 to %u, not \"%s\".", name, most, text);
  *count = (uint32_t)number;
  return TRUE;
}

static gboolean parse_values(ParspanLaunch *launch, const char *clock, GError **error) {
  if (clock && !parspan_clock_parse(clock, &launch->clock))
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "--clock takes auto, cycles, cpu or wall, not \"%s\".", clock);
  if (!*launch->profile)
    return parspan_fail(error, PARSPAN_ERROR_USAGE, "-o takes a path, not an empty word.");
  return launch->command[0] ||
         parspan_fail(error, PARSPAN_ERROR_USAGE, "no program was named. Try `%s -- PROGRAM`.",
                      g_get_prgname());
}

/* Either option wins over both variables. */
static gboolean parse_sampling(ParspanLaunch *launch, const char *option, bool is_off,
                               GError **error) {
  static const char *const names[] = {[PARSPAN_SAMPLING_AUTO] = "auto",
                                      [PARSPAN_SAMPLING_PERF] = "perf",
                                      [PARSPAN_SAMPLING_TIMER] = "timer"};
  g_autofree char *name = or_variable(g_strdup(option), PARSPAN_ENV_SAMPLER);
  size_t found = 0;
  while (name && found < G_N_ELEMENTS(names) && g_ascii_strcasecmp(name, names[found]) != 0)
    found++;
  if (found == G_N_ELEMENTS(names))
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "--sampler takes auto, perf or timer, not \"%s\".", name);
  if (option && is_off)
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "--sampler and --no-sample contradict each other. Give one of them.");
  is_off |= !option && g_strcmp0(g_getenv(PARSPAN_ENV_NO_SAMPLE), "1") == 0;
  launch->sampling = is_off ? PARSPAN_SAMPLING_NONE : (ParspanSampling)found;
  return TRUE;
}

static gboolean parse_duration(ParspanLaunch *launch, const char *option, GError **error) {
  g_autofree char *text = or_variable(g_strdup(option), PARSPAN_ENV_DURATION);
  return !text || parspan_duration_parse(text, &launch->duration_ns) ||
         parspan_fail(
             error, PARSPAN_ERROR_USAGE,
             "--duration takes a positive number of seconds, such as 30 or 0.5, not \"%s\".", text);
}

static gboolean parse_max_size(ParspanLaunch *launch, const char *option, GError **error) {
  g_autofree char *text = or_variable(g_strdup(option), PARSPAN_ENV_MAX_SIZE);
  return parspan_size_parse(text ? text : DEFAULT_MAX_SIZE, &launch->max_size) ||
         parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "--max-size takes a size from 1M to 3G, such as 64M, not \"%s\".", text);
}

static void explain_events(const ParspanLaunch *launch) {
  const ParspanEventChoice *events = launch->events;
  for (size_t role = 0; role < PARSPAN_N_ROLES; role++)
    if (events->left_out[role])
      parspan_say("not counting %s.", events->left_out[role]);
  if (events->is_user_only)
    parspan_say("hardware events are counted outside the kernel only. To count inside it too, set "
                "kernel.perf_event_paranoid to 1.");
  if (events->shares->len > 1)
    parspan_say("the events do not fit the counters at once, so %u runs share them: %u in all.",
                events->shares->len, events->shares->len * launch->repeat);
}

static gboolean parse_events(ParspanLaunch *launch, const char *option, GError **error) {
  g_autofree char *list = or_variable(g_strdup(option), PARSPAN_ENV_EVENTS);
  if (!list)
    return TRUE;
  bool with_cycles = launch->clock == PARSPAN_CLOCK_AUTO || launch->clock == PARSPAN_CLOCK_CYCLES;
  launch->events = parspan_events_choose(list, with_cycles, error);
  if (launch->events)
    explain_events(launch);
  return launch->events != NULL;
}

void parspan_recording_clear(ParspanRecording *recording) {
  char *typed[] = {recording->repeat,  recording->events,   recording->clock,
                   recording->sampler, recording->duration, recording->max_size};
  for (size_t i = 0; i < G_N_ELEMENTS(typed); i++)
    g_free(typed[i]);
  parspan_launch_clear(&recording->launch);
}

void parspan_recording_add_options(ParspanRecording *recording, GOptionContext *context) {
  const GOptionEntry entries[] = {
      {"repeat", 0, 0, G_OPTION_ARG_FILENAME, &recording->repeat,
       "Record this many runs into the profile", "N"},
      {"events", 0, 0, G_OPTION_ARG_FILENAME, &recording->events,
       "Count events in each strand: auto, or names such as page-faults", "LIST"},
      {"clock", 0, 0, G_OPTION_ARG_FILENAME, &recording->clock,
       "auto (the default), cycles, cpu or wall", "CLOCK"},
      {"duration", 0, 0, G_OPTION_ARG_FILENAME, &recording->duration,
       "Stop recording after this long, and let the program run on", "SECONDS"},
      {"max-size", 0, 0, G_OPTION_ARG_FILENAME, &recording->max_size,
       "Fold a process's profile to keep it within this size (" DEFAULT_MAX_SIZE ")", "SIZE"},
      {"sampler", 0, 0, G_OPTION_ARG_FILENAME, &recording->sampler,
       "auto (the default), perf or timer", "SAMPLER"},
      {"no-sample", 0, 0, G_OPTION_ARG_NONE, &recording->no_sample,
       "Take no samples, and so name no functions"},
      {"runtime", 0, 0, G_OPTION_ARG_FILENAME, &recording->launch.runtime,
       "Run on this build of LLVM's libomp", "LIBRARY"},
      {"split-reductions", 0, 0, G_OPTION_ARG_NONE, &recording->launch.split_reductions,
       "Split oneTBB's reductions and scans fully; sums may round differently"},
      {NULL},
  };
  g_option_context_add_main_entries(context, entries, NULL);
}

bool parspan_recording_has_options(const ParspanRecording *recording) {
  return recording->repeat || recording->events || recording->clock || recording->sampler ||
         recording->duration || recording->max_size || recording->no_sample ||
         recording->launch.runtime || recording->launch.split_reductions;
}

gboolean parspan_recording_choose(ParspanRecording *recording, GError **error) {
  ParspanLaunch *launch = &recording->launch;
  recording->clock = or_variable(recording->clock, PARSPAN_ENV_CLOCK);
  launch->runtime = or_variable(launch->runtime, PARSPAN_ENV_RUNTIME);
  if (!launch->profile)
    launch->profile = g_strdup(parspan_usual_profile());
  launch->say = parspan_say;
  launch->repeat = 1;
  launch->input_offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
  return parse_sampling(launch, recording->sampler, recording->no_sample, error) &&
         parse_duration(launch, recording->duration, error) &&
         parse_max_size(launch, recording->max_size, error) &&
         parse_count("--repeat", recording->repeat, PARSPAN_ENV_REPEAT, MAX_REPEAT, &launch->repeat,
                     error) &&
         parse_values(launch, recording->clock, error) &&
         parse_events(launch, recording->events, error);
}

gboolean parspan_recording_parse(ParspanRecording *recording, GOptionContext *context, char **argv,
                                 GError **error) {
  ParspanLaunch *launch = &recording->launch;
  g_autofree char *threads = NULL;
  const GOptionEntry entries[] = {
      {"output", 'o', 0, G_OPTION_ARG_FILENAME, &launch->profile,
       "The profile's folder (" PARSPAN_DEFAULT_PROFILE ")", "PROFILE"},
      {"threads", 0, 0, G_OPTION_ARG_FILENAME, &threads,
       "The number of threads, which may exceed the cores", "N"},
      {NULL},
  };
  g_option_context_add_main_entries(context, entries, NULL);
  parspan_recording_add_options(recording, context);
  launch->may_be_rank = true;
  launch->command = parspan_cli_parse(context, argv, true, error);
  return launch->command &&
         parse_count("--threads", threads, PARSPAN_ENV_THREADS, PARSPAN_MAX_THREADS,
                     &launch->threads, error) &&
         parspan_recording_choose(recording, error);
}

int parspan_outcome_status(const ParspanLaunchResult *outcome) {
  return WIFSIGNALED(outcome->wait_status) ? PARSPAN_EXIT_SIGNAL + WTERMSIG(outcome->wait_status)
                                           : WEXITSTATUS(outcome->wait_status);
}

int parspan_record(const ParspanLaunch *launch, bool *recorded) {
  g_autoptr(GError) error = NULL;
  ParspanLaunchResult outcome;
  int status = parspan_launch(launch, &outcome, &error) ? EXIT_SUCCESS : parspan_complain(error);
  *recorded = outcome.is_finished;
  if (status && *recorded && outcome.interrupt && !outcome.wait_status)
    return PARSPAN_EXIT_SIGNAL +
           outcome.interrupt; /* the program's 0 would hide the missing runs */
  return outcome.ran ? parspan_outcome_status(&outcome) : status;
}
