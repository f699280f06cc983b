/* Preloaded, makes every file system act as NFS does in three ways. A file that is unlinked while
 * this process has it open stays under another name. The calls that would write a part's dirty
 * pages back are each noted in the file NFS_LOG. Past NFS_QUOTA bytes, only close() fails. */
#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier)
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MOST_DESCRIPTORS 64

int fstatfs64(int fd, struct statfs64 *system) {
  int result = (int)syscall(SYS_fstatfs, fd, system);
  system->f_type = NFS_SUPER_MAGIC;
  return result;
}

static void find_path(int fd, char path[PATH_MAX]) {
  char link[64];
  snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
  ssize_t length = readlink(link, path, PATH_MAX - 1);
  path[length > 0 ? length : 0] = 0;
}

static void note(const char *line) {
  int log = open(getenv("NFS_LOG") ?: "", O_WRONLY | O_APPEND | O_CREAT, 0666);
  if (write(log, line, strlen(line)) < 0)
    abort();
  syscall(SYS_close, log);
}

int flock(int fd, int operation) {
  char path[PATH_MAX];
  find_path(fd, path);
  if (strstr(path, ".part"))
    note("lock\n");
  return (int)syscall(SYS_flock, fd, operation);
}

int close(int fd) {
  char path[PATH_MAX];
  find_path(fd, path);
  const char *quota = getenv("NFS_QUOTA");
  int flushes = strstr(path, ".part") && (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
  int is_over = flushes && quota && lseek(fd, 0, SEEK_END) > strtol(quota, NULL, 10);
  if (flushes)
    note("close\n");
  if (is_over && ftruncate(fd, strtol(quota, NULL, 10)) != 0)
    abort();
  int result = (int)syscall(SYS_close, fd);
  if (strstr(path, "/.nfs"))
    unlink(path);
  errno = is_over ? EDQUOT : errno;
  return is_over ? -1 : result;
}

int unlinkat(int folder, const char *name, int flags) {
  struct stat file, open;
  for (int fd = 0; fd < MOST_DESCRIPTORS && fstatat(folder, name, &file, 0) == 0; fd++)
    if (fstat(fd, &open) == 0 && open.st_dev == file.st_dev && open.st_ino == file.st_ino)
      return renameat(folder, name, folder, ".nfs0001");
  return (int)syscall(SYS_unlinkat, folder, name, flags);
}

/* NFS refuses to move such a file. */
int renameat(int from_folder, const char *from, int to_folder, const char *to) {
  errno = EBUSY;
  return strncmp(from, ".nfs", 4) ? renameat2(from_folder, from, to_folder, to, 0) : -1;
}
