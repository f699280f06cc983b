#include "cli.h"

#include "format/names.h"

#include <string.h>
#include <sys/wait.h>

#define MAX_THREADS 32768
#define SIGNAL_STATUS_BASE 128

/* An option that was not given takes its variable's value. */
static char *or_variable(char *value, const char *variable) {
  const char *fallback = g_getenv(variable);
  return value || !fallback || !*fallback ? value : g_strdup(fallback);
}

static gboolean parse_values(ParspanLaunch *launch, const char *threads, const char *clock,
                             GError **error) {
  guint64 count = 0;
  if (threads && !g_ascii_string_to_unsigned(threads, 10, 1, MAX_THREADS, &count, NULL))
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "--threads takes a whole number from 1 to %d, not \"%s\".", MAX_THREADS,
                        threads);
  launch->threads = (uint32_t)count;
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

gboolean parspan_record_parse(GOptionContext *context, char **argv, ParspanLaunch *launch,
                              GError **error) {
  g_autofree char *threads = NULL;
  g_autofree char *clock = NULL;
  g_autofree char *sampler = NULL;
  g_autofree char *duration = NULL;
  gboolean no_sample = FALSE;
  const GOptionEntry entries[] = {
      {"output", 'o', 0, G_OPTION_ARG_FILENAME, &launch->profile,
       "The profile's folder (" PARSPAN_DEFAULT_PROFILE ")", "PROFILE"},
      {"threads", 0, 0, G_OPTION_ARG_FILENAME, &threads,
       "The number of threads, which may exceed the cores", "N"},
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
  threads = or_variable(threads, PARSPAN_ENV_THREADS);
  clock = or_variable(clock, PARSPAN_ENV_CLOCK);
  launch->runtime = or_variable(launch->runtime, PARSPAN_ENV_RUNTIME);
  launch->profile = or_variable(launch->profile, PARSPAN_ENV_OUTPUT);
  if (!launch->profile)
    launch->profile = g_strdup(PARSPAN_DEFAULT_PROFILE);
  launch->say = parspan_say;
  return parse_sampling(launch, sampler, no_sample, error) &&
         parse_duration(launch, duration, error) && parse_values(launch, threads, clock, error);
}

int parspan_record(const ParspanLaunch *launch, bool *recorded) {
  g_autoptr(GError) error = NULL;
  ParspanOutcome outcome = {0};
  *recorded = parspan_launch(launch, &outcome, &error);
  int status = *recorded ? EXIT_SUCCESS : parspan_complain(error);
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
