#include "format/roster.h"

#include "format/records.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define RANK_PREFIX "rank-"
#define RANK_FILE RANK_PREFIX "%u"
#define HOST_FILE "host-%s"
#define ENDED_PREFIX "ended-"
#define FIRST_FILE "first"
#define LAST_FILE "last"
/* What the first rank did, for the last to undo. */
#define MADE_FILE "made"
#define MOVED_FILE "moved"
#define TURN_SUFFIX ".claim"
#define PAUSE_MS 10

typedef struct {
  char text[PATH_MAX + NAME_MAX];
} Path;

__attribute__((format(printf, 2, 3))) static Path file_of(const ParspanRosterEntry *roster_entry,
                                                          const char *format, ...) {
  char name[NAME_MAX - sizeof PARSPAN_ROSTER_SUFFIX];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(name, sizeof name, format, arguments);
  va_end(arguments);
  Path path;
  snprintf(path.text, sizeof path.text, "%s/%s" PARSPAN_ROSTER_SUFFIX, roster_entry->path, name);
  return path;
}

static int create(Path path) {
  return open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

static bool touch(Path path) {
  int fd = create(path);
  return fd >= 0 && close(fd) == 0;
}

static bool exists(Path path) {
  return access(path.text, F_OK) == 0;
}

typedef struct {
  uint32_t joined;
  uint32_t ended;
  bool has_part;
  bool has_live_keeper;
} Census;

static bool starts_with(const char *name, const char *prefix) {
  return strncmp(name, prefix, strlen(prefix)) == 0;
}

static Census take_census(const char *path, bool tries_locks) {
  Census census = {0};
  DIR *folder = opendir(path);
  for (struct dirent *entry; folder && (entry = readdir(folder));) {
    const char *suffix = strrchr(entry->d_name, '.');
    if (!parspan_folder_owns_name(entry->d_name))
      continue;
    bool is_keeper = starts_with(entry->d_name, RANK_PREFIX);
    census.joined += is_keeper;
    census.ended += starts_with(entry->d_name, ENDED_PREFIX);
    census.has_part |= suffix && strcmp(suffix, PARSPAN_PART_SUFFIX) == 0;
    if (is_keeper && tries_locks && !census.has_live_keeper)
      census.has_live_keeper = parspan_file_is_locked(dirfd(folder), entry->d_name);
  }
  if (folder)
    closedir(folder);
  return census;
}

void parspan_roster_keeper(const ParspanRosterEntry *roster_entry, char keeper[PATH_MAX]) {
  snprintf(keeper, PATH_MAX, "%.*s", PATH_MAX - 1,
           file_of(roster_entry, RANK_FILE, roster_entry->rank.rank).text);
}

void parspan_roster_part_suffix(const char *keeper, char suffix[NAME_MAX]) {
  const char *name = basename(keeper);
  const char *end = strstr(name, PARSPAN_ROSTER_SUFFIX);
  snprintf(suffix, NAME_MAX, "%s%.*s" PARSPAN_PART_SUFFIX, end ? "." : "",
           end ? (int)(end - name) : 0, name);
}

/* An empty file is one that a rank has only just made. */
static bool host_had_other_job(const ParspanRosterEntry *roster_entry) {
  char stored[PARSPAN_RUN_ID_SIZE] = "";
  int fd = open(file_of(roster_entry, HOST_FILE, roster_entry->host).text,
                O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (fd < 0)
    return false;
  bool differs =
      read(fd, stored, sizeof stored - 1) > 0 && strcmp(stored, roster_entry->local_id) != 0;
  close(fd);
  return differs;
}

static void note_host(const ParspanRosterEntry *roster_entry) {
  int fd = *roster_entry->local_id || roster_entry->is_unnumbered
               ? create(file_of(roster_entry, HOST_FILE, roster_entry->host))
               : -1;
  if (fd >= 0) {
    dprintf(fd, "%s", roster_entry->local_id);
    close(fd);
  }
}

/* With neither numbers nor an ID, a job is an earlier one if its ranks have all left, or if those
 * on this host were killed. A rank notes its host only once it holds its lock. */
static bool is_over(const ParspanRosterEntry *roster_entry) {
  bool was_here = exists(file_of(roster_entry, HOST_FILE, roster_entry->host));
  Census census = take_census(roster_entry->path, true);
  return !census.has_live_keeper && (was_here || (census.joined && census.ended == census.joined));
}

static int create_keeper(ParspanRosterEntry *roster_entry) {
  if (roster_entry->is_unnumbered)
    roster_entry->rank.rank = take_census(roster_entry->path, false).joined;
  for (;; roster_entry->rank.rank++) {
    int fd = create(file_of(roster_entry, RANK_FILE, roster_entry->rank.rank));
    if (fd >= 0 || errno != EEXIST || !roster_entry->is_unnumbered)
      return fd;
  }
}

/* Gives PARSPAN_CLAIM_BUSY if the folder is not this job's. One in which this rank's roster entry
 * is taken is an earlier job's, whatever its ID. */
static ParspanClaimStatus take_roster_entry(ParspanRosterEntry *roster_entry, int *keeper_fd) {
  if (!parspan_folder_belongs_to(roster_entry->path, roster_entry->run_id) ||
      host_had_other_job(roster_entry) || (roster_entry->is_unnumbered && is_over(roster_entry)))
    return PARSPAN_CLAIM_BUSY;
  *keeper_fd = create_keeper(roster_entry);
  if (*keeper_fd < 0)
    return errno == EEXIST || errno == ENOENT || errno == ESTALE ? PARSPAN_CLAIM_BUSY
                                                                 : PARSPAN_CLAIM_FAILED;
  flock(*keeper_fd, LOCK_EX);
  note_host(roster_entry);
  return PARSPAN_CLAIM_NEW;
}

/* Other ranks may join as soon as the marker is written, so nothing is undone after that. */
static ParspanClaimStatus found(ParspanRosterEntry *roster_entry, int *keeper_fd) {
  ParspanClaim claim;
  ParspanClaimStatus status =
      parspan_folder_replace(roster_entry->path, roster_entry->run_id, &claim);
  if (status != PARSPAN_CLAIM_NEW)
    return status;
  close(claim.marker_fd);
  if (claim.made_folder)
    touch(file_of(roster_entry, MADE_FILE));
  if (claim.moved_previous)
    touch(file_of(roster_entry, MOVED_FILE));
  return take_roster_entry(roster_entry, keeper_fd);
}

static ParspanClaimStatus use_turn(ParspanRosterEntry *roster_entry, const char *turn,
                                   int *keeper_fd) {
  ParspanClaimStatus status = take_roster_entry(roster_entry, keeper_fd);
  if (status == PARSPAN_CLAIM_BUSY)
    status = found(roster_entry, keeper_fd);
  int error = errno;
  rmdir(turn);
  errno = error;
  return status;
}

typedef struct {
  struct timespec made;
  unsigned waited_ms;
} Wait;

/* Hosts' clocks differ, so a turn's age is how long it has been seen to last. */
static void wait_for_turn(const ParspanRosterEntry *roster_entry, const char *turn, Wait *wait) {
  struct stat status;
  if (lstat(turn, &status) == 0 && memcmp(&status.st_ctim, &wait->made, sizeof wait->made) != 0)
    *wait = (Wait){.made = status.st_ctim};
  else if (wait->waited_ms >= roster_entry->patience_ms)
    rmdir(turn);
  wait->waited_ms += PAUSE_MS;
  nanosleep(&(struct timespec){.tv_nsec = PAUSE_MS * 1000000L}, NULL);
}

/* Only the rank that makes the folder PATH.claim may replace the profile. */
ParspanClaimStatus parspan_roster_join(ParspanRosterEntry *roster_entry, int *keeper_fd) {
  Path turn;
  snprintf(turn.text, sizeof turn.text, "%s" TURN_SUFFIX, roster_entry->path);
  for (Wait wait = {0}; wait.waited_ms <= 2 * roster_entry->patience_ms + PAUSE_MS;) {
    ParspanClaimStatus status = take_roster_entry(roster_entry, keeper_fd);
    if (status != PARSPAN_CLAIM_BUSY)
      return status;
    if (mkdir(turn.text, 0777) == 0)
      return use_turn(roster_entry, turn.text, keeper_fd);
    if (errno != EEXIST)
      return PARSPAN_CLAIM_FAILED;
    wait_for_turn(roster_entry, turn.text, &wait);
  }
  return PARSPAN_CLAIM_FOREIGN_TURN;
}

bool parspan_roster_has_left(const ParspanRosterEntry *roster_entry) {
  return parspan_folder_belongs_to(roster_entry->path, roster_entry->run_id) &&
         exists(file_of(roster_entry, ENDED_PREFIX "%u", roster_entry->rank.rank));
}

static ParspanLeaving leave_last(const ParspanRosterEntry *roster_entry, ParspanClaim claim,
                                 bool has_recorded) {
  claim.marker_fd = create(file_of(roster_entry, LAST_FILE));
  if (claim.marker_fd < 0)
    return PARSPAN_LEFT_QUIETLY;
  flock(claim.marker_fd, LOCK_EX);
  bool has_part = has_recorded || take_census(roster_entry->path, false).has_part;
  claim.made_folder = exists(file_of(roster_entry, MADE_FILE));
  parspan_folder_settle(roster_entry->path, &claim, has_part);
  return has_part ? PARSPAN_LEFT_LAST : PARSPAN_LEFT_QUIETLY;
}

/* The job may be killed before its last rank leaves, so any rank that has recorded something drops
 * the profile before the previous one. Nothing is open once it has left, since the last rank may
 * then remove the folder, and NFS keeps a file that is open. */
ParspanLeaving parspan_roster_leave(const ParspanRosterEntry *roster_entry, int keeper_fd,
                                    bool has_recorded) {
  ParspanClaim claim = {.moved_previous = exists(file_of(roster_entry, MOVED_FILE)),
                        .marker_fd = -1};
  if (has_recorded)
    parspan_folder_settle(roster_entry->path, &claim, true);
  bool is_late = exists(file_of(roster_entry, LAST_FILE));
  bool is_first = touch(file_of(roster_entry, FIRST_FILE));
  close(keeper_fd);
  touch(file_of(roster_entry, ENDED_PREFIX "%u", roster_entry->rank.rank));
  if (is_late)
    return PARSPAN_LEFT_LATE;
  Census census = take_census(roster_entry->path, false);
  if (census.ended >= (roster_entry->rank.size ? roster_entry->rank.size : census.joined))
    return leave_last(roster_entry, claim, has_recorded);
  return is_first ? PARSPAN_LEFT_FIRST : PARSPAN_LEFT_QUIETLY;
}
