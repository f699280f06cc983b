/* Ranks share one folder with no help from flock(), as on different hosts. */
#include "files.h"

#include "format/roster.h"

#include <sys/wait.h>

#define MANY 48

/* Takes the place of the C library's. */
int flock(int fd, int operation);
int flock(int fd, int operation) {
  return 0;
}

static ParspanRosterEntry roster_entry_of(uint32_t rank, uint32_t size, const char *local_id) {
  return (ParspanRosterEntry){"out", {rank, size}, "job", "node", local_id, 30000, false};
}

/* Records a part whose name starts with `job`, unless that is NULL. Returns whether it was last. */
static bool run_rank(ParspanRosterEntry roster_entry, const char *job) {
  int fd;
  g_assert_cmpint(parspan_roster_join(&roster_entry, &fd), ==, PARSPAN_CLAIM_NEW);
  g_autofree char *part =
      job ? g_strdup_printf("out/%s%u.part", job, roster_entry.rank.rank) : NULL;
  if (part)
    put_file(part, "");
  return parspan_roster_leave(&roster_entry, fd, part) == PARSPAN_LEFT_LAST;
}

static guint count_in(const char *folder, const char *prefix) {
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  guint count = 0;
  for (const char *name; listing && (name = g_dir_read_name(listing));)
    count += g_str_has_prefix(name, prefix);
  return count;
}

static guint run_at_once(const char *job) {
  for (uint32_t rank = 0; rank < MANY; rank++)
    if (fork() == 0)
      _exit(run_rank(roster_entry_of(rank, MANY, ""), job));
  guint last = 0;
  for (int status; wait(&status) > 0; last += WEXITSTATUS(status))
    g_assert_true(WIFEXITED(status));
  return last;
}

static void test_jobs_with_one_id(void) {
  const char *const jobs[] = {"1-", "2-", "3-", "4-"};
  for (size_t i = 0; i < G_N_ELEMENTS(jobs); i++) {
    g_assert_cmpuint(run_at_once(jobs[i]), ==, 1);
    g_assert_cmpuint(count_in("out", jobs[i]), ==, MANY);
    g_assert_cmpuint(count_in(".", "out"), ==, i ? 2 : 1);
    if (i)
      g_assert_cmpuint(count_in("out.old", jobs[i - 1]), ==, MANY);
  }
}

static void test_late_and_failing_ranks(void) {
  g_assert_false(run_rank(roster_entry_of(2, 3, ""), NULL));
  g_assert_false(run_rank(roster_entry_of(0, 3, ""), "1-"));
  g_assert_true(run_rank(roster_entry_of(1, 3, ""), NULL));
  g_assert_cmpuint(count_in("out", "1-"), ==, 1);
  g_assert_cmpuint(count_in(".", "out"), ==, 1);
}

static void test_empty_job_changes_nothing(void) {
  run_at_once(NULL);
  g_assert_cmpuint(count_in(".", "out"), ==, 0);
  run_at_once("1-");
  run_at_once("2-");
  g_assert_cmpuint(run_at_once(NULL), ==, 0);
  g_assert_cmpuint(count_in("out", "2-"), ==, MANY);
  g_assert_cmpuint(count_in("out.old", "1-"), ==, MANY);
}

static void test_free_roster_entry_of_earlier_job(void) {
  run_rank(roster_entry_of(0, 2, "100"), "1-");
  run_rank(roster_entry_of(1, 2, "200"), "2-");
  run_rank(roster_entry_of(0, 2, "200"), "2-");
  g_assert_cmpuint(count_in("out", "2-"), ==, 2);
  g_assert_cmpuint(count_in("out.old", "1-"), ==, 1);
}

static void test_abandoned_turn(void) {
  ParspanRosterEntry roster_entry = roster_entry_of(0, 1, "");
  roster_entry.patience_ms = 20;
  put_file("out.claim/notes", "");
  g_assert_cmpint(parspan_roster_join(&roster_entry, &(int){0}), ==, PARSPAN_CLAIM_FOREIGN_TURN);
  g_assert_no_errno(unlink("out.claim/notes"));
  g_assert_true(run_rank(roster_entry, "1-"));
}

static void test_users_files_stay(void) {
  run_at_once("1-");
  put_file("out/ended-early.txt", "");
  put_file("out/film.part", "");
  g_assert_cmpuint(run_at_once("2-"), ==, 1);
  g_assert_cmpuint(run_at_once("3-"), ==, 1);
  g_assert_cmpuint(run_at_once(NULL), ==, 0);
  g_assert_cmpuint(count_in("out", "3-"), ==, MANY);
  g_assert_cmpuint(count_in("out", "ended-early") + count_in("out", "film"), ==, 2);
  g_assert_cmpuint(count_in(".", "out"), ==, 2);
}

static void test_foreign_folder(void) {
  ParspanRosterEntry roster_entry = roster_entry_of(0, 2, "");
  put_file("out/notes", "");
  g_assert_cmpint(parspan_roster_join(&roster_entry, &(int){0}), ==, PARSPAN_CLAIM_FOREIGN);
  g_assert_cmpuint(count_in(".", "out"), ==, 1);
}

static int join_unnumbered(ParspanRosterEntry *roster_entry, const char *host) {
  *roster_entry = roster_entry_of(0, 0, "");
  roster_entry->host = host;
  roster_entry->is_unnumbered = true;
  int fd;
  g_assert_cmpint(parspan_roster_join(roster_entry, &fd), ==, PARSPAN_CLAIM_NEW);
  return fd;
}

static void test_unnumbered_ranks_on_two_hosts(void) {
  for (guint job = 0; job < 2; job++) {
    ParspanRosterEntry first, second;
    int fds[] = {join_unnumbered(&first, job ? "c" : "a"), join_unnumbered(&second, "b")};
    g_assert_cmpuint(first.rank.rank + second.rank.rank, ==, 1);
    g_assert_cmpint(parspan_roster_leave(&first, fds[0], true), ==, PARSPAN_LEFT_FIRST);
    g_assert_cmpint(parspan_roster_leave(&second, fds[1], true), ==, PARSPAN_LEFT_LAST);
    g_assert_cmpuint(count_in(".", "out"), ==, job + 1);
  }
}

static void test_unnumbered_job_after_a_killed_one(void) {
  ParspanRosterEntry roster_entry;
  close(join_unnumbered(&roster_entry, "a"));
  put_file("out/1-0.part", "");
  int fd = join_unnumbered(&roster_entry, "a");
  g_assert_cmpint(parspan_roster_leave(&roster_entry, fd, true), ==, PARSPAN_LEFT_LAST);
  g_assert_cmpuint(count_in("out.old", "1-"), ==, 1);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add_test_with_folder("/roster/jobs-with-one-id", test_jobs_with_one_id);
  add_test_with_folder("/roster/late-and-failing-ranks", test_late_and_failing_ranks);
  add_test_with_folder("/roster/empty-job-changes-nothing", test_empty_job_changes_nothing);
  add_test_with_folder("/roster/free-seat-of-earlier-job", test_free_roster_entry_of_earlier_job);
  add_test_with_folder("/roster/abandoned-turn", test_abandoned_turn);
  add_test_with_folder("/roster/users-files-stay", test_users_files_stay);
  add_test_with_folder("/roster/foreign-folder", test_foreign_folder);
  add_test_with_folder("/roster/unnumbered-on-two-hosts", test_unnumbered_ranks_on_two_hosts);
  add_test_with_folder("/roster/unnumbered-after-a-kill", test_unnumbered_job_after_a_killed_one);
  return g_test_run();
}
