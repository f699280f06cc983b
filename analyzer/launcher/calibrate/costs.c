/* Runs the probe, and turns its figures into a cost for each kind of event. */
#include "launcher/calibrate/calibrate.h"

#include "format/folder.h"
#include "format/names.h"
#include "launcher/install/install.h"
#include "profile/fields.h"

#include <glib/gstdio.h>
#include <string.h>

/* The events that each of the probe's workloads stands for. Each list ends at the first 0, which
 * by itself is any event without a cost of its own. */
static const struct {
  const char *name;
  uint8_t tags[6];
} workloads[] = {
    {"tick", {0}},
    {"lock", {PARSPAN_EVENT_LOCK, PARSPAN_EVENT_LOCK_SHARED, PARSPAN_EVENT_UNLOCK}},
    {"counted", {PARSPAN_RECORD_HOLDS}},
    {"calls", {PARSPAN_EVENT_CALL}},
    {"libgomp", {PARSPAN_EVENT_SPAWN, PARSPAN_EVENT_END, PARSPAN_EVENT_WAIT}},
    {"libomp",
     {PARSPAN_EVENT_SPAWN, PARSPAN_EVENT_SPAWN_SIBLING, PARSPAN_EVENT_END,
      PARSPAN_EVENT_JOIN_CHILDREN}},
    {"tbb",
     {PARSPAN_EVENT_SPAWN_GROUP, PARSPAN_EVENT_SPAWN_PART, PARSPAN_EVENT_SUSPEND,
      PARSPAN_EVENT_END}},
};

/* An event that both runtimes cause gets the lower cost. */
static void assign(ParspanOwnCosts *costs, const uint8_t *tag, ParspanEventCost cost) {
  do {
    if (!costs->of[*tag].ps || cost.ps < costs->of[*tag].ps)
      costs->of[*tag] = cost;
  } while (*++tag);
  costs->are_known = true;
}

static void parse_line(ParspanOwnCosts *costs, const char *line) {
  g_auto(GStrv) words = g_strsplit(line, " ", -1);
  guint64 ps;
  guint64 share;
  if (g_strv_length(words) != 3 ||
      !g_ascii_string_to_unsigned(words[1], 10, 1, PARSPAN_MAX_COST_PS, &ps, NULL) ||
      !g_ascii_string_to_unsigned(words[2], 10, 1, 1000, &share, NULL))
    return;
  for (size_t i = 0; i < G_N_ELEMENTS(workloads); i++)
    if (strcmp(words[0], workloads[i].name) == 0)
      assign(costs, workloads[i].tags, (ParspanEventCost){(uint32_t)ps, (uint32_t)share});
}

ParspanOwnCosts parspan_costs_parse(const char *lines) {
  ParspanOwnCosts costs = {0};
  g_auto(GStrv) each = g_strsplit(lines, "\n", -1);
  for (char **line = each; *line; line++)
    parse_line(&costs, *line);
  return costs;
}

/* None of the user's settings, which could start threads or send the events elsewhere. */
static GStrv probe_environment(const char *folder, const char *run_id, ParspanClock clock) {
  const char *const settings[][2] = {
      {"LD_LIBRARY_PATH", g_getenv("LD_LIBRARY_PATH")},
      {PARSPAN_ENV_OUTPUT, folder},
      {PARSPAN_ENV_RUN_ID, run_id},
      {PARSPAN_ENV_CLOCK, parspan_clock_name(clock)},
      {"OMP_NUM_THREADS", "1"},
      {"KMP_AFFINITY", "disabled"},
  };
  g_auto(GStrv) environment = NULL;
  for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
    if (settings[i][1])
      environment = g_environ_setenv(environment, settings[i][0], settings[i][1], TRUE);
  return parspan_environment_preload(&environment, NULL) ? g_steal_pointer(&environment) : NULL;
}

/* The probe's own events go to a profile that is thrown away. */
static char *run_probe(const char **argv, const char *folder, ParspanClock clock) {
  char run_id[PARSPAN_RUN_ID_SIZE];
  parspan_run_id_generate(run_id);
  g_auto(GStrv) environment = probe_environment(folder, run_id, clock);
  /* The wrappers reach a runtime sooner if the process starts with it, as most programs do. */
  for (const char **runtime = argv + 1; environment && *runtime; runtime++)
    if (**runtime && !strchr(*runtime, ':'))
      environment = parspan_environment_add_preload(environment, *runtime);
  ParspanClaim claim;
  if (!environment || parspan_folder_claim(folder, run_id, &claim) != PARSPAN_CLAIM_NEW)
    return NULL;
  char *output = NULL;
  g_spawn_sync(NULL, (char **)argv, environment,
               G_SPAWN_STDERR_TO_DEV_NULL | G_SPAWN_LEAVE_DESCRIPTORS_OPEN, NULL, NULL, &output,
               NULL, NULL, NULL);
  parspan_folder_settle(folder, &claim, false);
  return output;
}

ParspanOwnCosts parspan_costs_measure(const char *openmp, const char *libtbb, ParspanClock clock) {
  g_autofree char *probe = parspan_install_find(PARSPAN_PROGRAM_PROBE, NULL);
  g_autofree char *scratch = probe ? g_dir_make_tmp("parspan-XXXXXX", NULL) : NULL;
  if (!scratch)
    return (ParspanOwnCosts){0};
  g_autofree char *folder = g_build_filename(scratch, "probe", NULL);
  g_autofree char *output = run_probe((const char *[]){probe, openmp, libtbb, NULL}, folder, clock);
  g_rmdir(scratch);
  return parspan_costs_parse(output ? output : "");
}

void parspan_costs_append(const ParspanOwnCosts *costs, GByteArray *facts) {
  for (size_t tag = 0; tag < G_N_ELEMENTS(costs->of); tag++)
    if (costs->of[tag].ps)
      parspan_records_append(facts, PARSPAN_RECORD_COST,
                             PARSPAN_FIELDS(PARSPAN_NUMBER(tag), PARSPAN_NUMBER(costs->of[tag].ps),
                                            PARSPAN_NUMBER(costs->of[tag].share)));
}
