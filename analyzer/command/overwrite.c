#include "command/overwrite.h"

#include "format/folder.h"
#include "profile/error.h"
#include "profile/samples.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MOST_LINKS 40
#define OF_PROFILE "a file of a profile"

static gboolean refuse(const char *path, const char *what, GError **error) {
  return parspan_fail(error, PARSPAN_ERROR_FAILED,
                      "cannot write to %s: it is %s, which would be lost. Choose another file.",
                      path, what);
}

/* Writing to a terminal, a pipe or /dev/null replaces nothing. */
static bool find_file(const char *path, struct stat *status) {
  return path && stat(path, status) == 0 && S_ISREG(status->st_mode);
}

static bool is_same_file(const char *path, const char *other) {
  struct stat first, second;
  return find_file(path, &first) && find_file(other, &second) && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

static char *follow_links(const char *path) {
  char *place = g_strdup(path);
  for (int links = 0; links < MOST_LINKS; links++) {
    g_autofree char *target = g_file_read_link(place, NULL);
    if (!target)
      break;
    g_autofree char *folder = g_path_get_dirname(place);
    g_free(place);
    place = g_build_filename(g_path_is_absolute(target) ? "" : folder, target, NULL);
  }
  return place;
}

/* As realpath(), but the path's last steps need not exist. */
static char *resolve(const char *path) {
  g_autofree char *start = follow_links(path);
  g_autoptr(GString) rest = g_string_new(".");
  g_autofree char *real = NULL;
  while (!(real = realpath(start, NULL)) && strcmp(start, ".") != 0 && strcmp(start, "/") != 0) {
    g_autofree char *whole = start;
    if (!g_str_has_suffix(whole, "/"))
      g_string_prepend(g_string_prepend_c(rest, '/'), basename(whole));
    start = g_path_get_dirname(whole);
  }
  return g_canonicalize_filename(rest->str, real);
}

bool parspan_paths_meet(const char *path, const char *other) {
  if (g_file_test(path, G_FILE_TEST_EXISTS))
    return is_same_file(path, other);
  g_autofree char *first = resolve(path);
  g_autofree char *second = resolve(other);
  return g_str_equal(first, second);
}

/* No output of ours starts in one of these ways. */
static const char *recognise(const char *path) {
  static const struct {
    const char *start;
    size_t size;
    const char *what;
  } kinds[] = {
      {"PARSPAN", sizeof "PARSPAN", OF_PROFILE},
      {"[experiment]\n", sizeof "[experiment]", "the journal of an experiment"},
      {ELFMAG, SELFMAG, "a program or a library"},
      {"#!", 2, "a script"},
  };
  char start[16];
  struct stat status;
  FILE *file = find_file(path, &status) && status.st_size ? fopen(path, "re") : NULL;
  size_t size = file ? fread(start, 1, sizeof start, file) : 0;
  if (file)
    fclose(file);
  for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
    if (size >= kinds[i].size && memcmp(start, kinds[i].start, kinds[i].size) == 0)
      return kinds[i].what;
  return NULL;
}

static bool is_reserved(const char *place) {
  return parspan_folder_owns_name(basename(place)) || parspan_folder_run_number(basename(place));
}

static gboolean refuse_name(const char *path, GError **error) {
  return parspan_fail(error, PARSPAN_ERROR_FAILED,
                      "cannot write to %s: a profile needs that name. Choose another file.", path);
}

gboolean parspan_overwrite_check(const char *path, GError **error) {
  if (!path)
    return TRUE;
  const char *what = recognise(path);
  if (what)
    return refuse(path, what, error);
  g_autofree char *place = resolve(path);
  g_autofree char *folder = g_path_get_dirname(place);
  return !is_reserved(place) || !parspan_folder_is_profile(folder) || refuse_name(path, error);
}

gboolean parspan_overwrite_check_input(const char *path, const char *input, const char *what,
                                       GError **error) {
  return !is_same_file(path, input) || refuse(path, what, error);
}

/* Finds hard links to the files that have no first bytes to be known by. */
static gboolean check_run(const char *path, const char *run, GError **error) {
  g_autoptr(GDir) listing = g_dir_open(run, 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *file = g_build_filename(run, name, NULL);
    if (parspan_folder_owns_name(name) && is_same_file(path, file))
      return refuse(path, OF_PROFILE, error);
  }
  return TRUE;
}

gboolean parspan_overwrite_check_profile(const char *path, const char *profile, GError **error) {
  if (!path)
    return TRUE;
  g_auto(GStrv) runs = parspan_profile_list_runs(profile);
  for (char **run = runs; *run; run++)
    if (!check_run(path, *run, error))
      return FALSE;
  g_autofree char *place = resolve(path);
  g_autofree char *folder = resolve(profile);
  g_autofree char *inside = g_strconcat(folder, "/", NULL);
  bool is_taken = g_str_has_prefix(place, inside) ? is_reserved(place) : g_str_equal(place, folder);
  return !is_taken || refuse_name(path, error);
}

gboolean parspan_overwrite_check_word(const char *path, const char *word, GError **error) {
  const char *equals = strchr(word, '=');
  return !(is_same_file(path, word) || (equals && is_same_file(path, equals + 1))) ||
         refuse(path, "a file that the program's command names", error);
}

gboolean parspan_overwrite_check_command(const char *path, char *const *command, GError **error) {
  g_autofree char *program = path && command[0] ? g_find_program_in_path(command[0]) : NULL;
  if (!parspan_overwrite_check_input(path, program, "the program", error) ||
      !parspan_overwrite_check_input(path, "/dev/stdin", "the program's standard input", error))
    return FALSE;
  for (char *const *word = command; *word; word++)
    if (!parspan_overwrite_check_word(path, *word, error))
      return FALSE;
  return TRUE;
}

static void add_source(GHashTable *sources, const ParspanSourceName *name) {
  if (name->file)
    g_hash_table_add(sources, name->file);
}

static GHashTable *list_sources(const ParspanPart *part) {
  GHashTable *sources = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < part->sites->len; i++)
    add_source(sources, &g_array_index(part->sites, ParspanRecordedSite, i).name);
  for (guint i = 0; part->samples && i < part->samples->codes->len; i++) {
    const GArray *names = g_array_index(part->samples->codes, ParspanCode, i).names;
    for (guint k = 0; names && k < names->len; k++)
      add_source(sources, &g_array_index(names, ParspanSourceName, k));
  }
  return sources;
}

/* An interpreter's first word that is no option. One without a dot is more likely a keyword, which
 * a report may well be named after. */
static const char *find_script(char *const *command) {
  for (char *const *word = command && *command ? command + 1 : NULL; word && *word; word++)
    if (**word != '-')
      return strchr(*word, '.') ? *word : NULL;
  return NULL;
}

gboolean parspan_overwrite_check_sources(const char *path, const ParspanPart *part,
                                         GError **error) {
  if (!find_file(path, &(struct stat){0}))
    return TRUE;
  g_autoptr(GHashTable) sources = list_sources(part);
  g_autofree const char **files = (const char **)g_hash_table_get_keys_as_array(sources, NULL);
  for (const char **file = files; *file; file++)
    if (!parspan_overwrite_check_input(path, *file, "a source file of the program", error))
      return FALSE;
  const char *script = find_script(part->command);
  return !script || parspan_overwrite_check_word(path, script, error);
}
