/* Preloaded: a disk that is full once a file has DISK_BYTES, and that takes RENAME_MS to rename. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static long setting(const char *name, long usual) {
  const char *text = getenv(name);
  return text ? strtol(text, NULL, 10) : usual;
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset) {
  long room = setting("DISK_BYTES", offset + (long)size) - offset;
  if (room > 0)
    return syscall(SYS_pwrite64, fd, bytes, size < (size_t)room ? size : (size_t)room, offset);
  errno = ENOSPC;
  return -1;
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off_t offset)
    __attribute__((alias("pwrite")));

int rename(const char *from, const char *to) {
  usleep(1000 * setting("RENAME_MS", 0));
  return renameat(AT_FDCWD, from, AT_FDCWD, to);
}
