/* A pool ends its idle workers with SIGTERM, which leaves them no moment to record their end. So
 * the sender marks the worker's part, and the reader checks that no parallel work was cut off. */
#include "record/ending.h"

#include "format/aside.h"
#include "record/machine.h"
#include "record/process.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A shell or `timeout` that sends the signal cuts a program short. */
static bool runs_this_program(pid_t pid) {
  char path[PARSPAN_THREAD_PATH_SIZE];
  struct stat own, other;
  snprintf(path, sizeof path, "/proc/%d/exe", pid);
  return stat("/proc/self/exe", &own) == 0 && stat(path, &other) == 0 &&
         own.st_dev == other.st_dev && own.st_ino == other.st_ino;
}

static bool lacks_signal(const char *status, const char *label) {
  const char *mask = strstr(status, label);
  return mask && !(strtoull(mask + strlen(label), NULL, 16) >> (SIGTERM - 1) & 1);
}

/* One that lives on could later die of something else. */
static bool will_end(pid_t pid) {
  char path[PARSPAN_THREAD_PATH_SIZE];
  char status[4096];
  snprintf(path, sizeof path, "/proc/%d/status", pid);
  parspan_small_file_read(path, status, sizeof status);
  return lacks_signal(status, "\nSigIgn:") && lacks_signal(status, "\nSigCgt:");
}

static int mark_part(void *path) {
  int fd = open(path, O_RDWR | O_CLOEXEC);
  if (fd < 0)
    return errno;
  struct stat status;
  ParspanPartHeader *header =
      fstat(fd, &status) == 0 && status.st_size >= PARSPAN_BLOCK_SIZE
          ? mmap(NULL, PARSPAN_BLOCK_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)
          : MAP_FAILED;
  close(fd);
  if (header != MAP_FAILED) {
    parspan_exchange_of(header)->is_dismissed = 1;
    munmap(header, PARSPAN_BLOCK_SIZE);
  }
  return 0;
}

static __attribute__((noinline)) void dismiss(pid_t pid) {
  char path[PATH_MAX];
  if (parspan_process_find_part(pid, path) && runs_this_program(pid) && will_end(pid))
    parspan_aside(mark_part, path);
}

/* A handler's own stack may have no room for a path. */
void parspan_ending_dismiss(pid_t pid) {
  PARSPAN_VISIT();
  if (pid != getpid() && !parspan_is_on_signal_stack())
    dismiss(pid);
}
