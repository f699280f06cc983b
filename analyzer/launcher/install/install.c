#include "launcher/install/install.h"

#include "config.h"
#include "profile/error.h"

#include <string.h>

char *parspan_install_find(const char *library, GError **error) {
  g_autofree char *self = g_file_read_link("/proc/self/exe", error);
  if (!self)
    return NULL;
  g_autofree char *folder = g_path_get_dirname(self);
  g_autofree char *installed =
      g_build_filename(folder, PARSPAN_LIBRARIES_FROM_BIN, basename(library), NULL);
  g_autofree char *built = g_build_filename(folder, "..", library, NULL);
  if (g_file_test(installed, G_FILE_TEST_EXISTS))
    return g_canonicalize_filename(installed, NULL);
  if (g_file_test(built, G_FILE_TEST_EXISTS))
    return g_canonicalize_filename(built, NULL);
  g_set_error(error, PARSPAN_ERROR, PARSPAN_ERROR_FAILED,
              "%s is missing. Run `meson install` again, and move its folders only together.",
              installed);
  return NULL;
}

/* An empty entry in a search path would mean the current directory. */
GStrv parspan_environment_add(GStrv environment, const char *name, const char *entry, bool first) {
  const char *old = g_environ_getenv(environment, name);
  g_autofree char *list = old && *old
                              ? g_strjoin(":", first ? entry : old, first ? old : entry, NULL)
                              : g_strdup(entry);
  return g_environ_setenv(environment, name, list, TRUE);
}

/* The loader splits LD_PRELOAD at spaces, so such a library goes by its bare name. */
GStrv parspan_environment_add_preload(GStrv environment, const char *path) {
  bool has_space = strchr(path, ' ');
  g_autofree char *folder = g_path_get_dirname(path);
  if (has_space)
    environment = parspan_environment_add(environment, "LD_LIBRARY_PATH", folder, false);
  return parspan_environment_add(environment, "LD_PRELOAD", has_space ? basename(path) : path,
                                 false);
}

gboolean parspan_environment_load(GStrv *environment, const char *library, GError **error) {
  g_autofree char *path = parspan_install_find(library, error);
  if (!path)
    return FALSE;
  if (strchr(path, ':'))
    return parspan_fail(error, PARSPAN_ERROR_FAILED,
                        "the loader cannot take %s, whose path has a colon. Install it elsewhere.",
                        path);
  *environment = parspan_environment_add_preload(*environment, path);
  return TRUE;
}

gboolean parspan_environment_preload(GStrv *environment, GError **error) {
  return parspan_environment_load(environment, PARSPAN_LIBRARY_WRAP, error) &&
         parspan_environment_load(environment, PARSPAN_LIBRARY_OMPT, error) &&
         parspan_environment_load(environment, PARSPAN_LIBRARY_SHIM, error);
}
