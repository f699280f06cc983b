#include "verbs/model/exports.h"

#include "command/overwrite.h"

#include <string.h>

static gboolean check_folder(const char *folder, const char *path, GError **error) {
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  for (const char *name; listing && (name = g_dir_read_name(listing));) {
    g_autofree char *entry = g_build_filename(folder, name, NULL);
    if (g_file_test(entry, G_FILE_TEST_IS_DIR) &&
        !parspan_overwrite_check_profile(path, entry, error))
      return FALSE;
    if (strchr(name, '=') && g_str_has_suffix(name, ".log") &&
        !parspan_overwrite_check_input(path, entry, "the output of a run", error))
      return FALSE;
  }
  return parspan_overwrite_check_profile(path, folder, error);
}

/* With each value of each parameter from `first` on that the word has. */
// NOLINTNEXTLINE(misc-no-recursion): the number of parameters bounds the depth
static gboolean check_word(const ParspanStudy *study, uint32_t first, const char *word,
                           const char *path, GError **error) {
  if (first == study->n_parameters)
    return parspan_overwrite_check_word(path, word, error);
  const GPtrArray *values = study->parameters[first].words;
  g_autofree char *placeholder = g_strconcat("{", study->names[first], "}", NULL);
  for (guint i = 0; i < (strstr(word, placeholder) ? values->len : 1); i++) {
    g_autoptr(GString) filled = g_string_new(word);
    g_string_replace(filled, placeholder, values->pdata[i], 0);
    if (!check_word(study, first + 1, filled->str, path, error))
      return FALSE;
  }
  return TRUE;
}

gboolean parspan_study_check_export(const ParspanStudy *study, const char *folder, const char *path,
                                    GError **error) {
  if (!path)
    return TRUE;
  if (!parspan_overwrite_check(path, error) || !check_folder(folder, path, error) ||
      !parspan_overwrite_check_command(path, study->command, error))
    return FALSE;
  bool exists = g_file_test(path, G_FILE_TEST_IS_REGULAR);
  for (char **word = study->command; exists && *word; word++)
    if (!check_word(study, 0, *word, path, error))
      return FALSE;
  return TRUE;
}

gboolean parspan_study_check_sources(const ParspanStudy *study, const char *path, GError **error) {
  for (guint i = 0; i < study->sites->len; i++) {
    const ParspanStudySite *site = study->sites->pdata[i];
    if (!parspan_overwrite_check_input(path, site->file, "a source file of the program", error))
      return FALSE;
  }
  return TRUE;
}
