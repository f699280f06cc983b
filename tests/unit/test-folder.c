/* Claiming a profile's folder never loses the previous profile, or anything that is not ours. */
#include "files.h"

#include "format/folder.h"
#include "format/writer.h"
#include "profile/part.h"

#include <errno.h>
#include <glob.h>

static void assert_file(const char *path, const char *expected) {
  g_autofree char *text = NULL;
  g_file_get_contents(path, &text, NULL, NULL);
  g_assert_cmpstr(text, ==, expected);
}

static void record(const char *run_id, bool keep) {
  ParspanClaim claim;
  g_assert_cmpint(parspan_folder_claim("out", run_id, &claim), ==, PARSPAN_CLAIM_NEW);
  assert_file("out/1-0.part", NULL);
  put_file("out/1-0.part", run_id);
  parspan_folder_settle("out", &claim, keep);
}

static ParspanClaimStatus try_claim(const char *path, const char *run_id) {
  ParspanClaim claim;
  return parspan_folder_claim(path, run_id, &claim);
}

static void test_keeps_one_previous(void) {
  record("first", true);
  record("second", true);
  record("third", true);
  g_assert_true(parspan_folder_is_profile("out"));
  assert_file("out/1-0.part", "third");
  assert_file("out.old/1-0.part", "second");
  g_assert_false(g_file_test("out.old.replaced", G_FILE_TEST_EXISTS));
}

static void test_failed_run_changes_nothing(void) {
  record("failed", false);
  g_assert_false(g_file_test("out", G_FILE_TEST_EXISTS));
  record("first", true);
  record("second", true);
  record("failed", false);
  assert_file("out/1-0.part", "second");
  assert_file("out.old/1-0.part", "first");
}

static void test_users_empty_folder_stays(void) {
  g_assert_no_errno(g_mkdir_with_parents("out", 0700));
  record("failed", false);
  g_assert_no_errno(rmdir("out"));
}

static void test_shared_and_busy(void) {
  ParspanClaim claim;
  g_assert_cmpint(parspan_folder_claim("out", "run", &claim), ==, PARSPAN_CLAIM_NEW);
  g_assert_cmpint(try_claim("out", "run"), ==, PARSPAN_CLAIM_SHARED);
  g_assert_cmpint(try_claim("out", "run2"), ==, PARSPAN_CLAIM_BUSY);
  ParspanWriter writer;
  g_assert_cmpint(parspan_writer_create(&writer, "out", PARSPAN_PART_SUFFIX), ==, 0);
  parspan_folder_settle("out", &claim, true);
  g_assert_cmpint(try_claim("out", "run2"), ==, PARSPAN_CLAIM_BUSY);
  parspan_writer_close(&writer);
  record("run2", true);
}

static void test_foreign(void) {
  put_file("file", "text");
  put_file("downloads/film.part", "text");
  g_assert_no_errno(symlink("nowhere", "link"));
  record("first", true);
  put_file("out/run-2/1-0.part", "text");
  static const char *const paths[] = {"file", "downloads", "link", "out"};
  for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
    g_assert_cmpint(try_claim(paths[i], "second"), ==, PARSPAN_CLAIM_FOREIGN);
  assert_file("downloads/film.part", "text");
  assert_file("out/1-0.part", "first");
}

static void test_users_files_keep_their_paths(void) {
  static const char *const paths[] = {"out/notes",     "out/stacks.fold", "out/film.part",
                                      "out/batch.job", "out/a/1-0.part",  "out/run-2/notes",
                                      "out.old/notes", "out/2-x.samples", "out.old/run-2/notes"};
  record("first", true);
  record("second", true);
  for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
    put_file(paths[i], paths[i]);
  static const char *const runs[] = {"third", "failed", "fourth", "fifth", "failed"};
  for (size_t run = 0; run < G_N_ELEMENTS(runs); run++) {
    record(runs[run], !g_str_equal(runs[run], "failed"));
    for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
      assert_file(paths[i], paths[i]);
  }
  assert_file("out/1-0.part", "fifth");
  assert_file("out.old/1-0.part", "fourth");
}

static void test_file_saved_during_a_failed_run(void) {
  ParspanClaim claim;
  g_assert_cmpint(parspan_folder_claim("out", "failed", &claim), ==, PARSPAN_CLAIM_NEW);
  put_file("out/log", "text");
  parspan_folder_settle("out", &claim, false);
  record("first", true);
  assert_file("out/log", "text");
}

static void test_files_that_a_killed_claim_left(void) {
  record("first", true);
  put_file("out.old.replaced/" PARSPAN_MARKER, "");
  put_file("out.old.replaced/notes", "text");
  record("second", true);
  glob_t kept;
  g_assert_cmpint(glob("out.kept-*/notes", 0, NULL, &kept), ==, 0);
  assert_file(kept.gl_pathv[0], "text");
  globfree(&kept);
}

static void test_foreign_old(void) {
  record("first", true);
  put_file("out.old/notes.txt", "text");
  g_assert_cmpint(try_claim("out", "second"), ==, PARSPAN_CLAIM_FOREIGN_OLD);
  assert_file("out/1-0.part", "first");
  assert_file("out.old/notes.txt", "text");
}

static void test_missing_parent(void) {
  ParspanClaimStatus status = try_claim("missing/out", "run");
  int error = errno;
  g_assert_cmpint(status, ==, PARSPAN_CLAIM_FAILED);
  g_assert_cmpint(error, ==, ENOENT);
}

static void test_runs_in_numeric_order(void) {
  g_autofree char *folder = g_dir_make_tmp("parspan-runs-XXXXXX", NULL);
  const char *names[] = {"", "/run-10", "/run-2", "/run-02", "/run-1", "/run-3x", "/run-9"};
  ParspanClaim claims[G_N_ELEMENTS(names)];
  char *paths[G_N_ELEMENTS(names)];
  for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
    paths[i] = g_strconcat(folder, names[i], NULL);
    g_assert_cmpint(parspan_folder_claim(paths[i], "id", &claims[i]), ==, PARSPAN_CLAIM_NEW);
  }
  g_auto(GStrv) runs = parspan_profile_list_runs(folder);
  g_assert_cmpstrv(runs, ((char *[]){paths[0], paths[2], paths[6], paths[1], NULL}));
  for (size_t i = G_N_ELEMENTS(names); i-- > 0; g_free(paths[i]))
    parspan_folder_settle(paths[i], &claims[i], false);
  g_assert_no_errno(rmdir(folder));
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add_test_with_folder("/folder/keeps-one-previous", test_keeps_one_previous);
  add_test_with_folder("/folder/failed-run-changes-nothing", test_failed_run_changes_nothing);
  add_test_with_folder("/folder/users-empty-folder-stays", test_users_empty_folder_stays);
  add_test_with_folder("/folder/shared-and-busy", test_shared_and_busy);
  add_test_with_folder("/folder/foreign", test_foreign);
  add_test_with_folder("/folder/users-files-keep-their-paths", test_users_files_keep_their_paths);
  add_test_with_folder("/folder/file-saved-during-a-failed-run",
                       test_file_saved_during_a_failed_run);
  add_test_with_folder("/folder/files-that-a-killed-claim-left",
                       test_files_that_a_killed_claim_left);
  add_test_with_folder("/folder/foreign-old", test_foreign_old);
  add_test_with_folder("/folder/missing-parent", test_missing_parent);
  g_test_add_func("/folder/runs-in-numeric-order", test_runs_in_numeric_order);
  return g_test_run();
}
