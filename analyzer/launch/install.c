#include "launch/install.h"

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
