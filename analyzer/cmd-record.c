#include "cli.h"

#include "format/names.h"

#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_THREADS 32768
#define MAX_REPEAT 1000
#define SIGNAL_STATUS_BASE 128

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

gboolean parspan_record_parse(GOptionContext *context, char **argv, ParspanLaunch *launch,
                              GError **error) {
  g_autofree char *threads = NULL;
  g_autofree char *repeat = NULL;
  g_autofree char *events = NULL;
  g_autofree char *clock = NULL;
  g_autofree char *sampler = NULL;
  g_autofree char *duration = NULL;
  gboolean no_sample = FALSE;
  const GOptionEntry entries[] = {
      {"output", 'o', 0, G_OPTION_ARG_FILENAME, &launch->profile,
       "The profile's folder (" PARSPAN_DEFAULT_PROFILE ")", "PROFILE"},
      {"threads", 0, 0, G_OPTION_ARG_FILENAME, &threads,
       "The number of threads, which may exceed the cores", "N"},
      {"repeat", 0, 0, G_OPTION_ARG_FILENAME, &repeat, "Record this many runs into the profile",
       "N"},
      {"events", 0, 0, G_OPTION_ARG_FILENAME, &events,
       "Count events in each strand: auto, or names such as page-faults", "LIST"},
      {"clock", 0, 0, G_OPTION_ARG_FILENAME, &clock, "auto (the default), cycles, cpu or wall",
       "CLOCK"},
      {"duration", 0, 0, G_OPTION_ARG_FILENAME, &duration,
       "Stop recording after this long, and let the program run on", "SECONDS"},
      {"sampler", 0, 0, G_OPTION_ARG_FILENAME, &sampler, "auto (the default), perf or timer",
       "SAMPLER"},
      {"no-sample", 0, 0, G_OPTION_ARG_NONE, &no_sample,
       "Take no samples, and so name no functions"},
      {"runtime", 0, 0, G_OPTION_ARG_FILENAME, &launch->runtime,
       "Run on this build of LLVM's libomp", "LIBRARY"},
      {"split-reductions", 0, 0, G_OPTION_ARG_NONE, &launch->split_reductions,
       "Split oneTBB's reductions and scans fully; sums may round differently"},
      {NULL},
  };
  g_option_context_add_main_entries(context, entries, NULL);
  launch->command = parspan_cli_parse(context, argv, true, error);
  if (!launch->command)
    return FALSE;
  clock = or_variable(clock, PARSPAN_ENV_CLOCK);
  launch->runtime = or_variable(launch->runtime, PARSPAN_ENV_RUNTIME);
  launch->profile = or_variable(launch->profile, PARSPAN_ENV_OUTPUT);
  if (!launch->profile)
    launch->profile = g_strdup(PARSPAN_DEFAULT_PROFILE);
  launch->say = parspan_say;
  launch->repeat = 1;
  launch->input_offset = lseek(STDIN_FILENO, 0, SEEK_CUR);
  return parse_sampling(launch, sampler, no_sample, error) &&
         parse_duration(launch, duration, error) &&
         parse_count("--threads", threads, PARSPAN_ENV_THREADS, MAX_THREADS, &launch->threads,
                     error) &&
         parse_count("--repeat", repeat, PARSPAN_ENV_REPEAT, MAX_REPEAT, &launch->repeat, error) &&
         parse_values(launch, clock, error) && parse_events(launch, events, error);
}

int parspan_record(const ParspanLaunch *launch, bool *recorded) {
  g_autoptr(GError) error = NULL;
  ParspanOutcome outcome;
  int status = parspan_launch(launch, &outcome, &error) ? EXIT_SUCCESS : parspan_complain(error);
  *recorded = outcome.runs > 0;
  if (status && *recorded && outcome.interrupt && !outcome.wait_status)
    return SIGNAL_STATUS_BASE + outcome.interrupt; /* the program's 0 would hide the missing runs */
  if (!outcome.ran)
    return status;
  return WIFSIGNALED(outcome.wait_status) ? SIGNAL_STATUS_BASE + WTERMSIG(outcome.wait_status)
                                          : WEXITSTATUS(outcome.wait_status);
}

int parspan_cmd_record(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanLaunch) launch = {0};
  GOptionContext *context = g_option_context_new("-- PROGRAM ARGS...");
  g_option_context_set_summary(context, "Runs a program and stores its profile. For example:\n"
                                        "  parspan record --threads 64 -- ./solver input.dat");
  if (!parspan_record_parse(context, argv, &launch, &error))
    return parspan_complain(error);
  bool recorded;
  return parspan_record(&launch, &recorded);
}
