#include "format/folder.h"

#include "format/arch.h"
#include "format/records.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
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
#define MAX_RUN_DIGITS 9
#define LOCK_TRIES 1000
#define LOCK_PAUSE_NS 1000000

typedef struct {
  char text[PATH_MAX + NAME_MAX];
} Path;

static Path path_with(const char *path, const char *suffix) {
  Path joined;
  snprintf(joined.text, sizeof joined.text, "%s%s", path, suffix);
  return joined;
}

static bool is_ours(const char *name) {
  const char *suffix = strrchr(name, '.');
  return strcmp(name, PARSPAN_MARKER) == 0 ||
         (suffix && (strcmp(suffix, PARSPAN_PART_SUFFIX) == 0 ||
                     strcmp(suffix, PARSPAN_SAMPLES_SUFFIX) == 0 ||
                     strcmp(suffix, PARSPAN_ROSTER_SUFFIX) == 0 ||
                     strcmp(suffix, PARSPAN_SNAPSHOT_SUFFIX) == 0));
}

unsigned parspan_folder_run_number(const char *name) {
  if (strncmp(name, PARSPAN_RUN_PREFIX, strlen(PARSPAN_RUN_PREFIX)) != 0)
    return 0;
  const char *digits = name + strlen(PARSPAN_RUN_PREFIX);
  size_t length = strspn(digits, "0123456789");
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

typedef struct {
  bool exists;
  bool foreign; /* replacing it would lose something that is not a profile */
  bool live;
  bool marked;
} Survey;

// NOLINTNEXTLINE(misc-no-recursion): PATH_MAX bounds the depth
static Survey survey(const char *path) {
  struct stat status;
  Survey found = {.exists = lstat(path, &status) == 0};
  DIR *folder = opendir(path);
  if (!folder) {
    found.foreign = found.exists;
    return found;
  }
  bool empty = true;
  for (struct dirent *entry; (entry = readdir(folder));) {
    if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
      continue;
    empty = false;
    found.marked |= strcmp(entry->d_name, PARSPAN_MARKER) == 0;
    Path run;
    Survey inner = {.foreign = true};
    if (is_ours(entry->d_name))
      inner = (Survey){.live = parspan_file_is_locked(dirfd(folder), entry->d_name)};
    else if (find_run(path, entry->d_name, &run))
      inner = survey(run.text);
    found.live |= inner.live;
    found.foreign |= inner.foreign;
  }
  closedir(folder);
  found.foreign |= !empty && !found.marked;
  return found;
}

// NOLINTNEXTLINE(misc-no-recursion): likewise
static void remove_our_files(const char *path) {
  DIR *folder = opendir(path);
  if (!folder)
    return;
  for (struct dirent *entry; (entry = readdir(folder));) {
    Path run;
    if (is_ours(entry->d_name)) {
      unlinkat(dirfd(folder), entry->d_name, 0);
    } else if (find_run(path, entry->d_name, &run)) {
      remove_our_files(run.text);
      rmdir(run.text);
    }
  }
  closedir(folder);
}

static void remove_profile(const char *path) {
  if (!parspan_folder_is_profile(path))
    return;
  remove_our_files(path);
  remove(path);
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
  remove_profile(older.text);
  if (rename(old.text, older.text) != 0 && errno != ENOENT)
    return false;
  if (rename(path, old.text) == 0)
    return true;
  int error = errno;
  rename(older.text, old.text);
  errno = error;
  return false;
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
    parspan_folder_settle(path, claim, false);
    errno = error;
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
  if (!keep && claim->marker_fd >= 0)
    remove_our_files(path);
  if (!keep && claim->made_folder)
    rmdir(path);
  if (claim->moved_previous) {
    Path old = path_with(path, OLD);
    Path older = path_with(path, OLDER);
    if (keep) {
      remove_profile(older.text);
      rmdir(older.text);
    } else if (rename(old.text, path) == 0) {
      rename(older.text, old.text);
    }
  }
  if (claim->marker_fd >= 0)
    close(claim->marker_fd);
  claim->marker_fd = -1;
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
