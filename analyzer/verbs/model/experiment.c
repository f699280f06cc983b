#include "verbs/model/experiment.h"

#include "verbs/model/arguments.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#define LOG ".log"
#define TAIL_BYTES 600
#define TAIL_LINES 3
/* If this many fail before any has worked, the command is at fault and not the setting. */
#define HOPELESS 3

ParspanReport *parspan_experiment_read(const ParspanExperiment *experiment, const ParspanTake *take,
                                       GError **error) {
  g_autofree char *path = parspan_journal_path(experiment->journal, experiment->study, take, "");
  g_autoptr(ParspanReport) report = parspan_query_read(experiment->query, path, error);
  if (!report || report->complete)
    return g_steal_pointer(&report);
  g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
              "its profile is incomplete. `parspan report %s` says why.", path);
  return NULL;
}

static gboolean watch_modules(ParspanJournal *journal, const ParspanReport *report,
                              GError **error) {
  g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
  for (uint32_t i = 0; i < report->sites->count; i++) {
    const char *module = report->sites->at[i].module;
    if (module && g_hash_table_add(seen, (char *)module) &&
        !parspan_journal_watch(journal, module, error))
      return FALSE;
  }
  return TRUE;
}

/* The program may be behind `env` or a script. Other files may be its output. */
static gboolean watch_command(ParspanJournal *journal, char **command, GError **error) {
  for (char **word = command; *word; word++) {
    g_autofree char *path =
        word == command || strchr(*word, '/') ? g_find_program_in_path(*word) : NULL;
    if (path && !parspan_journal_watch(journal, path, error))
      return FALSE;
  }
  return TRUE;
}

gboolean parspan_experiment_load(ParspanExperiment *experiment, GError **error) {
  ParspanStudy *study = experiment->study;
  g_autoptr(GArray) takes = parspan_journal_list(experiment->journal, study);
  if (takes->len)
    parspan_say("reading %u stored run%s from %s", takes->len, parspan_plural(takes->len),
                experiment->journal->folder);
  for (guint i = 0; i < takes->len; i++) {
    const ParspanTake *take = &g_array_index(takes, ParspanTake, i);
    g_autoptr(GError) cause = NULL;
    g_autofree char *failure = parspan_journal_failure(experiment->journal, study, take);
    g_autoptr(ParspanReport) report =
        failure ? NULL : parspan_experiment_read(experiment, take, &cause);
    if (g_error_matches(cause, PARSPAN_ERROR, PARSPAN_ERROR_USAGE)) {
      g_propagate_error(error, g_steal_pointer(&cause));
      return FALSE;
    }
    if (report)
      parspan_study_observe(study, take, report);
    else if (!experiment->launch)
      parspan_study_add(study, take, g_strdup(failure ? failure : cause->message));
  }
  return TRUE;
}

/* The last lines, on one. */
static char *tail_of(const char *path) {
  g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, NULL);
  size_t size = file ? g_mapped_file_get_length(file) : 0;
  size_t kept = MIN(size, TAIL_BYTES);
  g_autofree char *text =
      g_utf8_make_valid(kept ? g_mapped_file_get_contents(file) + size - kept : "", (gssize)kept);
  g_auto(GStrv) lines = g_strsplit(g_strstrip(text), "\n", -1);
  guint count = g_strv_length(lines);
  return g_strjoinv(" | ", lines + count - MIN(count, TAIL_LINES));
}

static gboolean enter_failure(ParspanExperiment *experiment, const ParspanTake *take,
                              const GError *cause, GError **error) {
  ParspanStudy *study = experiment->study;
  g_autofree char *log = parspan_journal_path(experiment->journal, study, take, LOG);
  g_autofree char *tail = tail_of(log);
  g_autofree char *setting = parspan_study_describe(study, &take->at);
  char *failure =
      *tail ? g_strdup_printf("%s Its output is in %s, and ends: %s", cause->message, log, tail)
            : g_strdup_printf("%s It printed nothing.", cause->message);
  parspan_say("the run at %s failed: %s", setting, failure);
  parspan_study_add(study, take, failure);
  return parspan_journal_enter(experiment->journal, study, take, failure, error) &&
         (study->runs->len || study->failures->len < HOPELESS ||
          parspan_fail(error, PARSPAN_ERROR_FAILED,
                       "stopped, since the first %d runs failed. Check the command.", HOPELESS));
}

static void aim(ParspanExperiment *experiment, const ParspanTake *take) {
  ParspanLaunch *launch = experiment->launch;
  int threads = parspan_study_find_parameter(experiment->study, PARSPAN_THREADS_PARAMETER);
  g_strfreev(launch->command);
  g_free(launch->profile);
  launch->command = parspan_study_command_at(experiment->study, &take->at);
  launch->profile = parspan_journal_path(experiment->journal, experiment->study, take, "");
  launch->threads = threads < 0 ? launch->threads : (uint32_t)take->at.of[threads];
}

/* A run that fails sets `cause`. This fails only if the experiment cannot go on. */
static gboolean record(ParspanExperiment *experiment, const ParspanTake *take, GError **cause,
                       GError **error) {
  ParspanLaunch *launch = experiment->launch;
  g_autofree char *log = parspan_journal_path(experiment->journal, experiment->study, take, LOG);
  launch->log_fd = open(log, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0666);
  if (launch->log_fd < 0)
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "cannot write to %s: %s. Choose another folder with -o.", log,
                        g_strerror(errno));
  ParspanLaunchResult outcome;
  if (parspan_launch(launch, &outcome, cause))
    parspan_outcome_check(launch, &outcome, cause);
  close(launch->log_fd);
  experiment->journal->is_new &= !outcome.ran;
  experiment->interrupt = outcome.interrupt;
  if (outcome.interrupt)
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "interrupted. The finished runs are in %s, and the same command resumes.",
                        experiment->journal->folder);
  if (outcome.ran)
    return TRUE;
  g_unlink(log);
  g_propagate_error(error, g_steal_pointer(cause));
  return FALSE;
}

/* The run is entered before it is read, which may take a while and be interrupted. */
static gboolean make_run(ParspanExperiment *experiment, const ParspanTake *take, GError **error) {
  ParspanJournal *journal = experiment->journal;
  g_autoptr(GError) cause = NULL;
  aim(experiment, take);
  if ((experiment->study->runs->len &&
       !watch_command(journal, experiment->launch->command, error)) ||
      !record(experiment, take, &cause, error))
    return FALSE;
  if (cause)
    return enter_failure(experiment, take, cause, error);
  if (!watch_command(journal, experiment->launch->command, error) ||
      !parspan_journal_enter(journal, experiment->study, take, NULL, error))
    return FALSE;
  g_autoptr(ParspanReport) report = parspan_experiment_read(experiment, take, &cause);
  if (g_error_matches(cause, PARSPAN_ERROR, PARSPAN_ERROR_USAGE)) {
    g_propagate_error(error, g_steal_pointer(&cause));
    return FALSE;
  }
  if (!report)
    return enter_failure(experiment, take, cause, error);
  if (!watch_modules(journal, report, error)) {
    parspan_journal_enter(journal, experiment->study, take, "the program had been rebuilt.", NULL);
    return FALSE;
  }
  parspan_study_observe(experiment->study, take, report);
  return parspan_journal_save(journal, error);
}

static gboolean make_runs(ParspanExperiment *experiment, const char *noun, const GArray *takes,
                          GError **error) {
  for (guint i = 0; i < takes->len; i++) {
    const ParspanTake *take = &g_array_index(takes, ParspanTake, i);
    if (parspan_study_has_tried(experiment->study, take))
      continue;
    g_autofree char *setting = parspan_study_describe(experiment->study, &take->at);
    parspan_say("%s %u of %u: %s%s", noun, i + 1, takes->len, setting, take->take ? " again" : "");
    if (!make_run(experiment, take, error))
      return FALSE;
  }
  return TRUE;
}

ParspanDesign *parspan_experiment_conduct(ParspanExperiment *experiment, GError **error) {
  g_autoptr(GArray) pilots = parspan_design_pilots(experiment->study);
  if (!make_runs(experiment, "probe", pilots, error))
    return NULL;
  g_autoptr(ParspanDesign) design = parspan_design_new(experiment->study);
  g_autofree char *cost = parspan_design_describe_cost(design, experiment->study);
  parspan_say("the plan has %s", cost);
  return make_runs(experiment, "setting", design->takes, error) ? g_steal_pointer(&design) : NULL;
}
