#include "format/borrow.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define ALWAYS_ALLOWED 2U
#define SHARE_OF_LIMIT 32U
#define TRIES 5000
#define PAUSE_NS 200000

static unsigned borrowed;

static bool is_allowed(unsigned count) {
  struct rlimit limit;
  return count <= ALWAYS_ALLOWED ||
         (getrlimit(RLIMIT_NOFILE, &limit) == 0 && count <= limit.rlim_cur / SHARE_OF_LIMIT);
}

int parspan_borrow(const char *path, int flags) {
  for (int tries = 0;; tries++) {
    unsigned count = __atomic_add_fetch(&borrowed, 1, __ATOMIC_RELAXED);
    bool has_turn = is_allowed(count) || tries == TRIES;
    int fd = has_turn ? open(path, flags | O_CLOEXEC) : -1;
    if (fd >= 0)
      return fd;
    __atomic_sub_fetch(&borrowed, 1, __ATOMIC_RELAXED);
    if (has_turn && (errno != EMFILE || count == 1 || tries == TRIES))
      return -1;
    nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
  }
}

void parspan_give_back(int fd) {
  close(fd);
  __atomic_sub_fetch(&borrowed, 1, __ATOMIC_RELAXED);
}

void parspan_borrowed_forget(void) {
  borrowed = 0;
}
