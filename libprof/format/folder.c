#include "format/folder.h"

#include "format/arch.h"
#include "format/records.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define OLD ".old"
#define OLDER ".old.replaced"
#define KEPT ".kept-XXXXXX"
#define DIGITS "0123456789"
#define CAPITALS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define MAX_RUN_DIGITS 9
#define LOCK_TRIES 1000
#define LOCK_PAUSE_NS 1000000

typedef struct {
  char text[PATH_MAX + NAME_MAX];
} Path;

/* One that is cut short is longer than PATH_MAX, so the kernel refuses it. */
static Path path_with(const char *path, const char *suffix) {
  Path joined;
  if (snprintf(joined.text, sizeof joined.text, "%s%s", path, suffix) < 0)
    joined.text[0] = '\0';
  return joined;
}

static bool is_dots(const char *name) {
  return strcmp(name, ".") == 0 || strcmp(name, "..") == 0;
}

/* "PID-N", or "PID-ERROR", and then a dot. */
static bool is_named_for_process(const char *name) {
  size_t pid = strspn(name, DIGITS);
  size_t rest = pid && name[pid] == '-' ? strspn(name + pid + 1, DIGITS CAPITALS) : 0;
  return rest && name[pid + 1 + rest] == '.';
}

bool parspan_folder_owns_name(const char *name) {
  static const char *const of_process[] = {"*" PARSPAN_PART_SUFFIX, "*" PARSPAN_SAMPLES_SUFFIX,
                                           "*" PARSPAN_SNAPSHOT_SUFFIX, NULL};
  static const char *const of_run[] = {PARSPAN_MARKER,
                                       "rank-[0-9]*" PARSPAN_ROSTER_SUFFIX,
                                       "ended-[0-9]*" PARSPAN_ROSTER_SUFFIX,
                                       "host-*" PARSPAN_ROSTER_SUFFIX,
                                       "made" PARSPAN_ROSTER_SUFFIX,
                                       "moved" PARSPAN_ROSTER_SUFFIX,
                                       "first" PARSPAN_ROSTER_SUFFIX,
                                       "last" PARSPAN_ROSTER_SUFFIX,
                                       NULL};
  for (const char *const *pattern = is_named_for_process(name) ? of_process : of_run; *pattern;
       pattern++)
    if (fnmatch(*pattern, name, 0) == 0)
      return true;
  return false;
}

unsigned parspan_folder_run_number(const char *name) {
  if (strncmp(name, PARSPAN_RUN_PREFIX, strlen(PARSPAN_RUN_PREFIX)) != 0)
    return 0;
  const char *digits = name + strlen(PARSPAN_RUN_PREFIX);
  size_t length = strspn(digits, DIGITS);
  if (digits[length] || length > MAX_RUN_DIGITS || *digits == '0')
    return 0;
  unsigned number = (unsigned)strtoul(digits, NULL, 10);
  return number >= 2 ? number : 0;
}

/* A link is not ours, whatever it leads to. */
static bool find_run(const char *path, const char *name, Path *run) {
  struct stat status;
  return parspan_folder_run_number(name) &&
         snprintf(run->text, sizeof run->text, "%s/%s", path, name) > 0 &&
         lstat(run->text, &status) == 0 && S_ISDIR(status.st_mode);
}

bool parspan_file_is_locked(int folder, const char *name) {
  int fd = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0)
    return false;
  bool locked = flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  close(fd);
  return locked;
}

/* Such a folder is there for a run, though it may hold only the user's files so far. */
static bool is_place_of_run(const char *path) {
  const char *slash = strrchr(path, '/');
  return slash && parspan_folder_run_number(slash + 1) &&
         parspan_folder_is_profile(path_with(path, "/..").text);
}

typedef struct {
  bool foreign; /* a recording there would take something else for a profile */
  bool live;
  bool marked;
} Survey;

// NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth
static Survey survey(const char *path) {
  DIR *folder = opendir(path);
  if (!folder)
    return (Survey){.foreign = lstat(path, &(struct stat){0}) == 0};
  Survey found = {.marked = parspan_folder_is_profile(path)};
  bool admits_users_files = found.marked || is_place_of_run(path);
  for (struct dirent *entry; (entry = readdir(folder));) {
    Path run;
    Survey inner = {.foreign = !admits_users_files && !is_dots(entry->d_name)};
    if (parspan_folder_owns_name(entry->d_name))
      inner = (Survey){.foreign = !found.marked,
                       .live = parspan_file_is_locked(dirfd(folder), entry->d_name)};
    else if (found.marked && parspan_folder_run_number(entry->d_name))
      inner = find_run(path, entry->d_name, &run) ? survey(run.text) : (Survey){.foreign = true};
    found.live |= inner.live;
    found.foreign |= inner.foreign;
  }
  closedir(folder);
  return found;
}

// NOLINTNEXTLINE(misc-no-recursion): likewise
static void remove_our_files(const char *path) {
  DIR *folder = opendir(path);
  if (!folder)
    return;
  for (struct dirent *entry; (entry = readdir(folder));) {
    Path run;
    if (parspan_folder_owns_name(entry->d_name)) {
      unlinkat(dirfd(folder), entry->d_name, 0);
    } else if (find_run(path, entry->d_name, &run)) {
      remove_our_files(run.text);
      rmdir(run.text);
    }
  }
  closedir(folder);
}

/* NFS has no RENAME_NOREPLACE. Claims take turns, so a look first is enough. */
static void move_unless_taken(int folder, const char *name, const char *to) {
  if (lstat(to, &(struct stat){0}) != 0)
    renameat(folder, name, AT_FDCWD, to);
}

/* Profiles change places by whole folders, and this gives the user's files their paths back.
 * Whatever cannot be moved stays where it is. */
// NOLINTNEXTLINE(misc-no-recursion): likewise
static void carry_users_files(const char *from, const char *to) {
  DIR *folder = opendir(from);
  if (!folder)
    return;
  for (struct dirent *entry; (entry = readdir(folder));) {
    Path run, target;
    if (is_dots(entry->d_name) || parspan_folder_owns_name(entry->d_name) ||
        snprintf(target.text, sizeof target.text, "%s/%s", to, entry->d_name) >= PATH_MAX)
      continue;
    if (find_run(from, entry->d_name, &run)) {
      mkdir(target.text, 0777);
      carry_users_files(run.text, target.text);
      rmdir(run.text);
      rmdir(target.text);
    } else {
      move_unless_taken(dirfd(folder), entry->d_name, target.text);
    }
  }
  closedir(folder);
}

/* Files of the user's that are still in it get a folder that no recording touches. */
static void drop_older(const char *path) {
  Path older = path_with(path, OLDER);
  if (!parspan_folder_is_profile(older.text))
    return;
  remove_our_files(older.text);
  if (remove(older.text) == 0 || errno == ENOENT)
    return;
  Path kept = path_with(path, KEPT);
  if (mkdtemp(kept.text) && rename(older.text, kept.text) != 0)
    rmdir(kept.text);
}

bool parspan_folder_belongs_to(const char *path, const char *run_id) {
  char stored[PARSPAN_RUN_ID_SIZE] = "";
  int fd = open(path_with(path, "/" PARSPAN_MARKER).text, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0)
    return false;
  bool same =
      read(fd, stored, sizeof stored - 1) > 0 && strncmp(stored, run_id, sizeof stored - 1) == 0;
  close(fd);
  return same;
}

static bool move_previous(const char *path) {
  Path old = path_with(path, OLD);
  Path older = path_with(path, OLDER);
  drop_older(path);
  if (rename(old.text, older.text) != 0 && errno != ENOENT)
    return false;
  if (rename(path, old.text) == 0)
    return true;
  int error = errno;
  rename(older.text, old.text);
  errno = error;
  return false;
}

static void restore_previous(const char *path, bool was_carried) {
  Path old = path_with(path, OLD);
  Path older = path_with(path, OLDER);
  if (was_carried) {
    carry_users_files(old.text, older.text);
    carry_users_files(path, old.text);
  }
  if (rename(old.text, path) == 0)
    rename(older.text, old.text);
}

static void release(ParspanClaim *claim) {
  if (claim->marker_fd >= 0)
    close(claim->marker_fd);
  claim->marker_fd = -1;
}

/* A folder that now holds the user's files stays marked, or the next claim would refuse it. */
static void undo(const char *path, ParspanClaim *claim, bool was_carried) {
  bool was_marked = claim->marker_fd >= 0;
  if (was_marked)
    remove_our_files(path);
  release(claim); /* until then, NFS keeps the file in the folder under another name */
  if (claim->made_folder)
    rmdir(path);
  if (claim->moved_previous)
    restore_previous(path, was_carried);
  if (was_marked && survey(path).foreign)
    mknod(path_with(path, "/" PARSPAN_MARKER).text, S_IFREG | 0666, 0);
}

static ParspanClaimStatus mark(const char *path, const char *run_id, ParspanClaim *claim) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < PARSPAN_RUN_ID_SIZE) {
    errno = EFBIG; /* the write would raise SIGXFSZ */
    return PARSPAN_CLAIM_FAILED;
  }
  claim->made_folder = mkdir(path, 0777) == 0;
  if (!claim->made_folder && errno != EEXIST)
    return PARSPAN_CLAIM_FAILED;
  claim->marker_fd =
      open(path_with(path, "/" PARSPAN_MARKER).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (claim->marker_fd < 0)
    return errno == EEXIST ? PARSPAN_CLAIM_BUSY : PARSPAN_CLAIM_FAILED;
  flock(claim->marker_fd, LOCK_EX);
  return write(claim->marker_fd, run_id, strlen(run_id)) < 0 ? PARSPAN_CLAIM_FAILED
                                                             : PARSPAN_CLAIM_NEW;
}

void parspan_run_id_generate(char id[PARSPAN_RUN_ID_SIZE]) {
  snprintf(id, PARSPAN_RUN_ID_SIZE, "%" PRIx64 "-%d", parspan_clock_ns(CLOCK_REALTIME), getpid());
}

bool parspan_folder_is_profile(const char *path) {
  return access(path_with(path, "/" PARSPAN_MARKER).text, F_OK) == 0;
}

/* Claims take turns, or one could move aside the folder that another has just made. The program may
 * hold this lock for its own ends, so the wait is bounded. */
static void lock_parent(int fd) {
  for (int tries = 0;
       tries < LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK; tries++)
    nanosleep(&(struct timespec){.tv_nsec = LOCK_PAUSE_NS}, NULL);
}

ParspanClaimStatus parspan_folder_replace(const char *path, const char *run_id,
                                          ParspanClaim *claim) {
  *claim = (ParspanClaim){.marker_fd = -1};
  Survey current = survey(path);
  if (current.live)
    return PARSPAN_CLAIM_BUSY;
  if (current.foreign)
    return PARSPAN_CLAIM_FOREIGN;
  if (current.marked) {
    if (survey(path_with(path, OLD).text).foreign)
      return PARSPAN_CLAIM_FOREIGN_OLD;
    if (!move_previous(path))
      return PARSPAN_CLAIM_FAILED;
    claim->moved_previous = true;
  }
  ParspanClaimStatus status = mark(path, run_id, claim);
  if (status == PARSPAN_CLAIM_FAILED) {
    int error = errno;
    undo(path, claim, false);
    errno = error;
  } else if (claim->moved_previous) {
    carry_users_files(path_with(path, OLD).text, path);
    carry_users_files(path_with(path, OLDER).text, path_with(path, OLD).text);
  }
  return status;
}

ParspanClaimStatus parspan_folder_claim(const char *path, const char *run_id, ParspanClaim *claim) {
  *claim = (ParspanClaim){.marker_fd = -1};
  if (parspan_folder_belongs_to(path, run_id))
    return PARSPAN_CLAIM_SHARED;
  Path copy = path_with(path, "");
  int parent = open(dirname(copy.text), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (parent < 0) /* a folder that cannot be listed may still be written to */
    return errno == EACCES ? parspan_folder_replace(path, run_id, claim) : PARSPAN_CLAIM_FAILED;
  lock_parent(parent);
  ParspanClaimStatus status = parspan_folder_belongs_to(path, run_id)
                                  ? PARSPAN_CLAIM_SHARED
                                  : parspan_folder_replace(path, run_id, claim);
  int error = errno;
  close(parent);
  errno = error;
  return status;
}

void parspan_folder_settle(const char *path, ParspanClaim *claim, bool keep) {
  if (!keep) {
    undo(path, claim, true);
  } else if (claim->moved_previous) {
    drop_older(path);
    rmdir(path_with(path, OLDER).text);
  }
  release(claim);
}

const char *parspan_claim_explain(ParspanClaimStatus status, int error) {
  switch (status) {
  case PARSPAN_CLAIM_BUSY:
    return "another recording is still writing to it";
  case PARSPAN_CLAIM_FOREIGN:
    return "it holds something other than a profile";
  case PARSPAN_CLAIM_FOREIGN_OLD:
    return "its profile cannot be kept, since the same path with " OLD " holds something else";
  case PARSPAN_CLAIM_FOREIGN_TURN:
    return "the ranks take turns by making the same path with .claim, which holds something else";
  default:
    return strerror(error);
  }
}
