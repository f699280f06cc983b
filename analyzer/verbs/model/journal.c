#include "verbs/model/journal.h"

#include "format/names.h"
#include "launcher/topology.h"
#include "profile/command.h"
#include "profile/error.h"
#include "render/render.h"
#include "verbs/model/arguments.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <math.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define JOURNAL "parspan-experiment"
#define VERSION 1
#define USUAL_CACHE_BYTES (32 << 20)
/* Its groups. Texts are escaped, since a key file holds only UTF-8. */
#define EXPERIMENT "experiment"
#define RUNS "runs"
#define FILES "files"
#define ELSEWHERE "Choose another folder with -o, or remove this one."

static char *journal_path(const ParspanJournal *journal) {
  return g_build_filename(journal->folder, JOURNAL, NULL);
}

static void set_text(GKeyFile *keys, const char *group, const char *key, const char *text) {
  g_autofree char *escaped = g_strescape(text, NULL);
  g_key_file_set_string(keys, group, key, escaped);
}

/* Empty if it is missing. */
static char *get_text(GKeyFile *keys, const char *group, const char *key) {
  g_autofree char *escaped = g_key_file_get_string(keys, group, key, NULL);
  return g_strcompress(escaped ? escaped : "");
}

static ParspanJournal *journal_new(const char *folder) {
  ParspanJournal *journal = g_new(ParspanJournal, 1);
  *journal = (ParspanJournal){.folder = g_strdup(folder), .keys = g_key_file_new(), .lock_fd = -1};
  return journal;
}

void parspan_journal_free(ParspanJournal *journal) {
  g_autofree char *path = journal_path(journal);
  if (journal->is_new)
    g_unlink(path);
  if (journal->is_new && journal->made_folder)
    g_rmdir(journal->folder);
  if (journal->lock_fd >= 0)
    close(journal->lock_fd);
  g_key_file_unref(journal->keys);
  g_free(journal->folder);
  g_free(journal);
}

gboolean parspan_journal_save(const ParspanJournal *journal, GError **error) {
  g_autofree char *path = journal_path(journal);
  return g_key_file_save_to_file(journal->keys, path, error);
}

static bool load(ParspanJournal *journal) {
  g_autofree char *path = journal_path(journal);
  return g_file_test(path, G_FILE_TEST_IS_REGULAR) &&
         g_key_file_load_from_file(journal->keys, path, G_KEY_FILE_NONE, NULL) &&
         g_key_file_get_integer(journal->keys, EXPERIMENT, "version", NULL) == VERSION;
}

static gboolean lock(ParspanJournal *journal, GError **error) {
  journal->made_folder = g_mkdir(journal->folder, 0777) == 0;
  if (journal->made_folder || errno == EEXIST)
    journal->lock_fd = open(journal->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (journal->lock_fd < 0)
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "cannot keep the runs in %s: %s. Choose another folder with -o.",
                        journal->folder, g_strerror(errno));
  return flock(journal->lock_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK ||
         parspan_fail(error, PARSPAN_ERROR_FAILED,
                      "another `parspan model` is running in %s. Wait for it, or choose another "
                      "folder with -o.",
                      journal->folder);
}

static bool is_empty(const char *folder) {
  g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
  return entries && !g_dir_read_name(entries);
}

static char *describe_options(const ParspanLaunch *launch) {
  return g_strdup_printf("threads=%u repeat=%u clock=%s runtime=%s split-reductions=%d events=%d",
                         launch->threads, launch->repeat, parspan_clock_name(launch->clock),
                         launch->runtime ? launch->runtime : "usual", launch->split_reductions,
                         launch->events != NULL);
}

static char *describe_command(char *const *command) {
  g_auto(GStrv) masked = parspan_command_mask(command);
  return parspan_text_command(masked);
}

/* A journal from release 0.1 has the command with its secrets. */
static void mask_stored_command(ParspanJournal *journal) {
  g_autofree char *stored = get_text(journal->keys, EXPERIMENT, "command");
  g_auto(GStrv) words = NULL;
  if (!g_shell_parse_argv(stored, NULL, &words, NULL))
    return;
  g_autofree char *masked = describe_command(words);
  set_text(journal->keys, EXPERIMENT, "command", masked);
}

/* Runs that differ in any of these cannot stand in one fit. */
static gboolean settle_identity(ParspanJournal *journal, const ParspanStudy *study,
                                const ParspanLaunch *launch, GError **error) {
  static const char *const keys[] = {"command", "parameters", "options", "directory", "host"};
  g_autofree char *command = describe_command(study->command);
  g_autofree char *names = g_strjoinv(",", (char **)study->names);
  g_autofree char *options = describe_options(launch);
  g_autofree char *directory = g_get_current_dir();
  const char *texts[] = {command, names, options, directory, g_get_host_name()};
  bool has_runs = g_key_file_has_group(journal->keys, FILES);
  for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
    g_autofree char *stored = get_text(journal->keys, EXPERIMENT, keys[i]);
    if (has_runs && strcmp(stored, texts[i]) != 0)
      return parspan_fail(error, PARSPAN_ERROR_FAILED,
                          "%s holds another experiment, with the %s `%s` and not `%s`. " ELSEWHERE,
                          journal->folder, keys[i], stored, texts[i]);
    set_text(journal->keys, EXPERIMENT, keys[i], texts[i]);
  }
  return TRUE;
}

/* A folder from release 0.1 does not say, and is taken to be from this machine. */
static double find_cache_bytes(const ParspanJournal *journal) {
  double bytes = g_key_file_get_double(journal->keys, EXPERIMENT, "cache_bytes", NULL);
  if (bytes >= 1 && isfinite(bytes))
    return bytes;
  ParspanMachine machine = {0};
  g_array_unref(parspan_machine_read_topology(&machine, ""));
  return machine.l3_mib > 0 ? parspan_machine_cache_bytes(&machine, 1) : USUAL_CACHE_BYTES;
}

static void store_study(ParspanJournal *journal, ParspanStudy *study) {
  study->cache_bytes = find_cache_bytes(journal);
  g_key_file_set_double(journal->keys, EXPERIMENT, "cache_bytes", study->cache_bytes);
  g_autoptr(GString) values = g_string_new(NULL);
  for (uint32_t p = 0; p < study->n_parameters; p++) {
    g_autofree char *text = parspan_parameter_describe(&study->parameters[p]);
    g_string_append_printf(values, "%s%s", p ? " " : "", text);
  }
  g_key_file_set_integer(journal->keys, EXPERIMENT, "version", VERSION);
  g_key_file_set_integer(journal->keys, EXPERIMENT, "repeat", (int)study->repeat);
  set_text(journal->keys, EXPERIMENT, "values", values->str);
}

gboolean parspan_journal_watch(ParspanJournal *journal, const char *path, GError **error) {
  g_autofree char *key = g_uri_escape_string(path, "/", FALSE);
  g_autofree char *stored = g_key_file_get_string(journal->keys, FILES, key, NULL);
  g_autoptr(GMappedFile) file =
      g_file_test(path, G_FILE_TEST_IS_REGULAR) ? g_mapped_file_new(path, FALSE, NULL) : NULL;
  g_autoptr(GBytes) bytes = file ? g_mapped_file_get_bytes(file) : NULL;
  g_autofree char *sum = bytes ? g_compute_checksum_for_bytes(G_CHECKSUM_MD5, bytes) : NULL;
  if (stored && sum && strcmp(stored, sum) != 0)
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "%s has changed since the runs in %s were made, so new ones would not "
                        "match them. " ELSEWHERE,
                        path, journal->folder);
  if (sum)
    g_key_file_set_string(journal->keys, FILES, key, sum);
  return TRUE;
}

static gboolean check_files(ParspanJournal *journal, GError **error) {
  g_auto(GStrv) keys = g_key_file_get_keys(journal->keys, FILES, NULL, NULL);
  for (char **key = keys; key && *key; key++) {
    g_autofree char *path = g_uri_unescape_string(*key, NULL);
    if (path && !parspan_journal_watch(journal, path, error))
      return FALSE;
  }
  return TRUE;
}

ParspanJournal *parspan_journal_claim(const char *folder, ParspanStudy *study,
                                      const ParspanLaunch *launch, GError **error) {
  g_autoptr(ParspanJournal) journal = journal_new(folder);
  if (!lock(journal, error))
    return NULL;
  journal->is_new = is_empty(folder);
  if (!journal->is_new && !load(journal)) {
    g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
                "cannot keep the runs in %s: it holds something else. Choose another folder with "
                "-o.",
                folder);
    return NULL;
  }
  mask_stored_command(journal);
  if (!settle_identity(journal, study, launch, error) || !check_files(journal, error))
    return NULL;
  store_study(journal, study);
  return parspan_journal_save(journal, error) ? g_steal_pointer(&journal) : NULL;
}

static bool read_study(const ParspanJournal *journal, ParspanStudy *study) {
  g_autofree char *command = get_text(journal->keys, EXPERIMENT, "command");
  g_autofree char *values = get_text(journal->keys, EXPERIMENT, "values");
  g_auto(GStrv) parameters = g_strsplit(values, " ", -1);
  int repeat = g_key_file_get_integer(journal->keys, EXPERIMENT, "repeat", NULL);
  study->repeat = (uint32_t)repeat;
  study->cache_bytes = find_cache_bytes(journal);
  for (char **text = parameters; *text; text++)
    if (!parspan_study_parse_parameter(study, *text, NULL))
      return false;
  return repeat > 0 && study->n_parameters &&
         g_shell_parse_argv(command, NULL, &study->command, NULL);
}

ParspanJournal *parspan_journal_open(const char *folder, ParspanStudy *study, GError **error) {
  g_autoptr(ParspanJournal) journal = journal_new(folder);
  if (load(journal) && read_study(journal, study))
    return g_steal_pointer(&journal);
  g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_USAGE,
              "%s holds no experiment that can be read. To make one: `parspan model --param "
              "n=V,V,... -- PROGRAM {n}`.",
              folder);
  return NULL;
}

/* "n=8,m=20", or "n=8,m=20-again". A key has colons for the equals signs. */
static char *name_of(const ParspanStudy *study, const ParspanTake *take, bool is_key) {
  g_autofree char *setting = parspan_study_describe(study, &take->at);
  return g_strconcat(is_key ? g_strdelimit(setting, "=", ':') : setting, take->take ? "-again" : "",
                     NULL);
}

char *parspan_journal_path(const ParspanJournal *journal, const ParspanStudy *study,
                           const ParspanTake *take, const char *suffix) {
  g_autofree char *name = name_of(study, take, false);
  g_autofree char *file = g_strconcat(name, suffix, NULL);
  return g_build_filename(journal->folder, file, NULL);
}

static bool parse_key(const ParspanStudy *study, const char *key, ParspanTake *take) {
  g_autoptr(GString) setting = g_string_new(key);
  take->take = g_string_replace(setting, "-again", "", 1);
  if (!parspan_study_parse_setting(study, g_strdelimit(setting->str, ":", '='), &take->at, NULL))
    return false;
  for (uint32_t p = 0; p < study->n_parameters; p++)
    if (!parspan_parameter_word(&study->parameters[p], take->at.of[p]))
      return false;
  return true;
}

GArray *parspan_journal_list(const ParspanJournal *journal, const ParspanStudy *study) {
  GArray *takes = g_array_new(FALSE, FALSE, sizeof(ParspanTake));
  g_auto(GStrv) keys = g_key_file_get_keys(journal->keys, RUNS, NULL, NULL);
  ParspanTake take;
  for (char **key = keys; key && *key; key++)
    if (parse_key(study, *key, &take))
      g_array_append_val(takes, take);
  return takes;
}

char *parspan_journal_failure(const ParspanJournal *journal, const ParspanStudy *study,
                              const ParspanTake *take) {
  g_autofree char *key = name_of(study, take, true);
  g_autofree char *failure = get_text(journal->keys, RUNS, key);
  return *failure ? g_steal_pointer(&failure) : NULL;
}

gboolean parspan_journal_enter(ParspanJournal *journal, const ParspanStudy *study,
                               const ParspanTake *take, const char *failure, GError **error) {
  g_autofree char *key = name_of(study, take, true);
  set_text(journal->keys, RUNS, key, failure ? failure : "");
  journal->is_new = false;
  return parspan_journal_save(journal, error);
}
