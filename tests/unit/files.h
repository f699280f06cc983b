/* Tests that run in an empty folder of their own. */
#pragma once

#include <ftw.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

static inline int remove_entry(const char *path, const struct stat *status, int type,
                               struct FTW *place) {
  return remove(path);
}

static inline void run_in_own_folder(const void *test) {
  g_autofree char *before = g_get_current_dir();
  g_autofree char *folder = g_dir_make_tmp("parspan-test-XXXXXX", NULL);
  g_assert_nonnull(folder);
  g_assert_no_errno(chdir(folder));
  ((GTestFunc)test)();
  g_assert_no_errno(chdir(before));
  g_assert_no_errno(nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS));
}

/* GLib's own G_TEST_OPTION_ISOLATE_DIRS leaks, which the sanitizer would report. */
static inline void add_test_with_folder(const char *path, GTestFunc test) {
  g_test_add_data_func(path, (const void *)test, run_in_own_folder);
}

static inline void put_file(const char *path, const char *text) {
  g_autofree char *folder = g_path_get_dirname(path);
  g_assert_no_errno(g_mkdir_with_parents(folder, 0700));
  g_assert_true(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
}
