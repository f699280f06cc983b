#include "launcher/follow/liveness.h"

#include "format/arch.h"
#include "format/folder.h"
#include "format/writer.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool parspan_part_has_process(const char *path) {
  pid_t pid = (pid_t)strtol(basename(path), NULL, 10);
  return pid > 0 && getpgid(pid) >= 0;
}

static bool is_on_nfs(const char *path) {
  int fd = open(path, O_PATH | O_CLOEXEC);
  bool found = fd >= 0 && parspan_is_on_nfs(fd);
  if (fd >= 0)
    close(fd);
  return found;
}

bool parspan_liveness_check(ParspanLiveness *liveness, const char *path) {
  uint64_t now_ns = parspan_clock_ns(CLOCK_MONOTONIC);
  if (!liveness->next_try_ns)
    liveness->is_on_nfs = is_on_nfs(path);
  if (liveness->is_on_nfs && now_ns < liveness->next_try_ns && parspan_part_has_process(path))
    return true;
  liveness->next_try_ns = now_ns + PARSPAN_NS_PER_S;
  return parspan_file_is_locked(AT_FDCWD, path);
}
