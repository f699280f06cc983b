/* Files in a folder that GLib makes for each test and then removes. */
#pragma once

#include <glib.h>
#include <unistd.h>

/* Needs G_TEST_OPTION_ISOLATE_DIRS. Makes the test's folder the current one. */
static inline void enter_own_folder(void) {
  g_assert_no_errno(g_mkdir_with_parents(g_get_user_cache_dir(), 0700));
  g_assert_no_errno(chdir(g_get_user_cache_dir()));
}

static inline void put_file(const char *path, const char *text) {
  g_autofree char *folder = g_path_get_dirname(path);
  g_assert_no_errno(g_mkdir_with_parents(folder, 0700));
  g_assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}
