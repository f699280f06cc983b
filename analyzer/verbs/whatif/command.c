#include "command/query.h"

#include "command/overwrite.h"
#include "profiles/order.h"
#include "verbs/whatif/whatif.h"

#include <string.h>

#define USUAL_CORES "2,4,16,64"

/* A target may hold any bytes, so its value follows the last equals sign. A path may too, so a
 * profile follows the last one that a folder follows. */
static const char *find_equals(ParspanChangeKind kind, const char *argument) {
  const char *last = strrchr(argument, '=');
  for (const char *equals = last; kind == PARSPAN_CHANGE_SWAP && equals;
       equals = memrchr(argument, '=', (size_t)(equals - argument)))
    if (g_file_test(equals + 1, G_FILE_TEST_IS_DIR))
      return equals;
  return last;
}

static gboolean parse_value(const char *argument, const char *equals, ParspanChange *change,
                            GError **error) {
  ParspanChangeKind kind = change->kind;
  const char *option = parspan_change_kind_name(kind);
  double *factor = &change->factor;
  if (kind == PARSPAN_CHANGE_SWAP)
    return (equals && *(change->profile = equals + 1)) ||
           parspan_fail(error, PARSPAN_ERROR_USAGE, "--swap takes TARGET=PROFILE, not \"%s\".",
                        argument);
  if (kind == PARSPAN_CHANGE_SCHEDULE)
    return (equals && g_ascii_strcasecmp(equals + 1, "dynamic") == 0) ||
           parspan_fail(error, PARSPAN_ERROR_USAGE, "--schedule takes TARGET=dynamic, not \"%s\".",
                        argument);
  if (!equals)
    return parspan_fail(error, PARSPAN_ERROR_USAGE, "--%s takes TARGET=FACTOR, such as \"%s=4\".",
                        option, argument);
  if (!parspan_number_parse(equals + 1, factor) || *factor <= 0)
    return parspan_fail(
        error, PARSPAN_ERROR_USAGE,
        "the factor of --%s must be a positive number, such as 4 or 1.5, not \"%s\".", option,
        equals + 1);
  return (*factor <= PARSPAN_MAX_FACTOR && *factor >= 1 / PARSPAN_MAX_FACTOR) ||
         parspan_fail(error, PARSPAN_ERROR_USAGE,
                      "the factor of --%s must lie between %g and %g, and %s does not.", option,
                      1 / PARSPAN_MAX_FACTOR, PARSPAN_MAX_FACTOR, equals + 1);
}

/* With no report, this only checks what needs no profile. */
static gboolean parse_changes(GStrv const arguments[PARSPAN_N_CHANGE_KINDS],
                              const ParspanReport *report, GArray *changes, GError **error) {
  guint count = 0;
  for (ParspanChangeKind kind = 0; kind < PARSPAN_N_CHANGE_KINDS; kind++) {
    for (char **argument = arguments[kind]; argument && *argument; argument++, count++) {
      ParspanChange change = {.kind = kind, .factor = 1, .width = 1};
      bool has_value = parspan_change_has_value(kind);
      const char *equals = has_value ? find_equals(kind, *argument) : strchr(*argument, '\0');
      if (has_value && !parse_value(*argument, equals, &change, error))
        return FALSE;
      g_autofree char *target = g_strndup(*argument, (gsize)(equals - *argument));
      if (report && !(change.target = parspan_report_parse_target(report, target, error)))
        return FALSE;
      if (report)
        g_array_append_val(changes, change);
    }
  }
  if (count == 0)
    return parspan_fail(error, PARSPAN_ERROR_USAGE,
                        "name a change, such as --parallelize, --speedup or --schedule. `parspan "
                        "whatif --help` lists them, and `parspan advise` suggests some.");
  return count <= PARSPAN_MAX_CHANGES ||
         parspan_fail(error, PARSPAN_ERROR_USAGE, "whatif takes up to %u changes, not %u.",
                      PARSPAN_MAX_CHANGES, count);
}

static gboolean measure_swaps(ParspanQuery *query, const ParspanReport *report, GArray *changes,
                              GPtrArray *warnings, GError **error) {
  for (guint i = 0; i < changes->len; i++) {
    ParspanChange *change = &g_array_index(changes, ParspanChange, i);
    if (change->kind != PARSPAN_CHANGE_SWAP)
      continue;
    g_autoptr(ParspanReport) other = parspan_query_read(query, change->profile, error);
    if (!other || !parspan_whatif_measure_swap(
                      change, &(ParspanNamedReport){.name = query->profiles[0], .report = report},
                      other, warnings, error))
      return FALSE;
  }
  return TRUE;
}

/* The arguments have been parsed. */
static gboolean check_output(const ParspanQuery *query, GStrv swaps, GError **error) {
  for (; swaps && *swaps; swaps++)
    if (!parspan_overwrite_check_profile(query->output.path,
                                         find_equals(PARSPAN_CHANGE_SWAP, *swaps) + 1, error))
      return FALSE;
  return TRUE;
}

static gboolean explore(ParspanQuery *query, GStrv arguments[PARSPAN_N_CHANGE_KINDS],
                        GError **error) {
  g_autoptr(GArray) cores = parspan_query_cores(query, USUAL_CORES, error);
  if (!cores || !parse_changes(arguments, NULL, NULL, error) ||
      !check_output(query, arguments[PARSPAN_CHANGE_SWAP], error))
    return FALSE;
  g_autoptr(ParspanReport) report = parspan_query_read(query, query->profiles[0], error);
  g_autoptr(GArray) changes = parspan_changes_new();
  if (!report || !parse_changes(arguments, report, changes, error) ||
      !measure_swaps(query, report, changes, report->warnings, error))
    return FALSE;
  g_autoptr(ParspanWhatif) whatif = parspan_whatif_new(report, changes, cores, error);
  if (!whatif)
    return FALSE;
  if (query->output.format == PARSPAN_FORMAT_JSON) { /* it has both reports whole */
    uint32_t most = query->machine_name ? (uint32_t)query->machine.cores : PARSPAN_MANY_CORES;
    report->forecast = parspan_forecast(report->outcome, most);
    whatif->after->forecast = parspan_forecast(whatif->after->outcome, most);
  }
  return parspan_output_print(&query->output, parspan_whatif_document(whatif), error);
}

int parspan_cmd_whatif(char **argv) {
  g_autoptr(GError) error = NULL;
  g_auto(ParspanQuery) query = {0};
  GStrv arguments[PARSPAN_N_CHANGE_KINDS] = {0};
  const GOptionEntry entries[] = {
      {"parallelize", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments[PARSPAN_CHANGE_PARALLELIZE],
       "Divide it into K parallel parts", "TARGET=K"},
      {"speedup", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments[PARSPAN_CHANGE_SPEEDUP],
       "Make it K times as fast", "TARGET=K"},
      {"schedule", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments[PARSPAN_CHANGE_SCHEDULE],
       "Make a static loop dynamic", "TARGET=dynamic"},
      {"swap", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments[PARSPAN_CHANGE_SWAP],
       "Take its costs from another profile", "TARGET=PROFILE"},
      {"coarsen", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments[PARSPAN_CHANGE_COARSEN],
       "Do the same work in K times fewer tasks, chunks or regions", "SITE=K"},
      {"less-traffic", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments[PARSPAN_CHANGE_TRAFFIC],
       "Move K times less data from and to memory", "SITE=K"},
      {"unshare", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments[PARSPAN_CHANGE_UNSHARE],
       "End the waiting for its lock, cache line or flag", "TARGET"},
      {"keep-memory", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments[PARSPAN_CHANGE_KEEP],
       "Keep the memory that it gives back and faults in again", "TARGET"},
      {"balance", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &arguments[PARSPAN_CHANGE_BALANCE],
       "Give every rank of a job as much of it", "TARGET"},
      {NULL},
  };
  GOptionContext *context = parspan_query_add_options(
      &query, "[PROFILE]",
      "Shows what a fix would gain. A TARGET is a region, a function or FILE:LINE. For example:\n"
      "  parspan whatif --parallelize load_input=8 --speedup solver.c:120=2",
      PARSPAN_OFFER_PATH | PARSPAN_OFFER_ALL_ROWS, "A list of core counts (" USUAL_CORES ")");
  g_option_context_add_main_entries(context, entries, NULL);
  gboolean done = parspan_query_parse(&query, context, argv, false, &error) &&
                  explore(&query, arguments, &error);
  for (size_t i = 0; i < PARSPAN_N_CHANGE_KINDS; i++)
    g_strfreev(arguments[i]);
  return done ? EXIT_SUCCESS : parspan_complain(error);
}
