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

#define RANK_FILE "rank-%u"
#define HOST_FILE "host-%s"
#define ENDED_PREFIX "ended-"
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
  int fd =
      *roster_entry->local_id ? create(file_of(roster_entry, HOST_FILE, roster_entry->host)) : -1;
  if (fd >= 0) {
    dprintf(fd, "%s", roster_entry->local_id);
    close(fd);
  }
}

/* Gives PARSPAN_CLAIM_BUSY if the folder is not this job's. One in which this rank's roster entry
 * is taken is an earlier job's, whatever its ID. */
static ParspanClaimStatus take_roster_entry(const ParspanRosterEntry *roster_entry,
                                            int *keeper_fd) {
  if (!parspan_folder_belongs_to(roster_entry->path, roster_entry->run_id) ||
      host_had_other_job(roster_entry))
    return PARSPAN_CLAIM_BUSY;
  *keeper_fd = create(file_of(roster_entry, RANK_FILE, roster_entry->rank.rank));
  if (*keeper_fd < 0)
    return errno == EEXIST || errno == ENOENT || errno == ESTALE ? PARSPAN_CLAIM_BUSY
                                                                 : PARSPAN_CLAIM_FAILED;
  flock(*keeper_fd, LOCK_EX);
  note_host(roster_entry);
  return PARSPAN_CLAIM_NEW;
}

/* Other ranks may join as soon as the marker is written, so nothing is undone after that. */
static ParspanClaimStatus found(const ParspanRosterEntry *roster_entry, int *keeper_fd) {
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

static ParspanClaimStatus use_turn(const ParspanRosterEntry *roster_entry, const char *turn,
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
ParspanClaimStatus parspan_roster_join(const ParspanRosterEntry *roster_entry, int *keeper_fd) {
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

typedef struct {
  uint32_t ended;
  bool has_part;
} Census;

static Census take_census(const char *path) {
  Census census = {0};
  DIR *folder = opendir(path);
  for (struct dirent *entry; folder && (entry = readdir(folder));) {
    const char *suffix = strrchr(entry->d_name, '.');
    if (!parspan_folder_owns_name(entry->d_name))
      continue;
    census.ended += strncmp(entry->d_name, ENDED_PREFIX, strlen(ENDED_PREFIX)) == 0;
    census.has_part |= suffix && strcmp(suffix, PARSPAN_PART_SUFFIX) == 0;
  }
  if (folder)
    closedir(folder);
  return census;
}

/* The job may be killed before its last rank leaves, so any rank that has recorded something drops
 * the profile before the previous one. */
bool parspan_roster_leave(const ParspanRosterEntry *roster_entry, int keeper_fd,
                          bool has_recorded) {
  bool moved_previous = access(file_of(roster_entry, MOVED_FILE).text, F_OK) == 0;
  if (has_recorded)
    parspan_folder_settle(
        roster_entry->path,
        &(ParspanClaim){.made_folder = false, .moved_previous = moved_previous, .marker_fd = -1},
        true);
  touch(file_of(roster_entry, ENDED_PREFIX "%u", roster_entry->rank.rank));
  if (take_census(roster_entry->path).ended < roster_entry->rank.size ||
      !touch(file_of(roster_entry, LAST_FILE))) {
    close(keeper_fd);
    return false;
  }
  bool has_part = has_recorded || take_census(roster_entry->path).has_part;
  ParspanClaim claim = {.made_folder = access(file_of(roster_entry, MADE_FILE).text, F_OK) == 0,
                        .moved_previous = moved_previous,
                        .marker_fd = keeper_fd};
  parspan_folder_settle(roster_entry->path, &claim, has_part);
  return has_part;
}
