#include "format/missed.h"

#include "format/aside.h"

#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAMED(error) [error] = #error

/* What opening, growing, locking and mapping a file can fail with. */
static const char *const names[] = {
    NAMED(EACCES),     NAMED(EAGAIN),    NAMED(EBADF),    NAMED(EBUSY),   NAMED(EDQUOT),
    NAMED(EEXIST),     NAMED(EFBIG),     NAMED(EINTR),    NAMED(EINVAL),  NAMED(EIO),
    NAMED(EISDIR),     NAMED(ELIBACC),   NAMED(ELOOP),    NAMED(EMFILE),  NAMED(ENAMETOOLONG),
    NAMED(ENFILE),     NAMED(ENODEV),    NAMED(ENOENT),   NAMED(ENOLCK),  NAMED(ENOMEM),
    NAMED(ENOSPC),     NAMED(ENOSYS),    NAMED(ENOTCONN), NAMED(ENOTDIR), NAMED(ENXIO),
    NAMED(EOPNOTSUPP), NAMED(EOVERFLOW), NAMED(EPERM),    NAMED(EROFS),   NAMED(ESHUTDOWN),
    NAMED(ESTALE),     NAMED(ETIMEDOUT),
};
#define N_NAMES ((int)(sizeof names / sizeof *names))

const char *parspan_missed_name(int error) {
  return error > 0 && error < N_NAMES && names[error] ? names[error] : names[EIO];
}

socklen_t parspan_missed_address(const ParspanMissedKey *key, struct sockaddr_un *address) {
  static const char prefix[] = "\0parspan-";
  *address = (struct sockaddr_un){.sun_family = AF_UNIX};
  char *end = mempcpy(address->sun_path, prefix, sizeof prefix - 1);
  end = mempcpy(end, key->name, sizeof key->name);
  return (socklen_t)(end - (char *)address);
}

bool parspan_missed_mark(const char *folder, const char *suffix, int pid, int error) {
  char path[PATH_MAX];
  const char *name = parspan_missed_name(error);
  return snprintf(path, sizeof path, "%s/%d-%s%s", folder, pid, name, suffix) < PATH_MAX &&
         mknod(path, S_IFREG | 0666, 0) == 0;
}

int parspan_missed_cause(const char *name) {
  const char *dash = name + strspn(name, "0123456789");
  size_t length = *dash == '-' ? strcspn(dash + 1, ".") : 0;
  for (int error = 1; length && error < N_NAMES; error++) {
    const char *known = names[error];
    if (known && strlen(known) == length && memcmp(known, dash + 1, length) == 0)
      return error;
  }
  return 0;
}

const char *parspan_missed_remedy(int error) {
  switch (error) {
  case EACCES:
    return "If the process changed its user, run `parspan record` as that user.";
  case PARSPAN_MISSED_UNREADABLE:
    return "Install parspan where its user can read it, and run `parspan record` as that user.";
  case ENOENT:
  case EROFS:
    return "Choose a folder with -o that the process can write to, and keep it until the end.";
  case EMFILE:
    return "Raise the limit with `ulimit -n`.";
  default:
    return "Remove the cause and record again.";
  }
}

/* A full queue has said enough already. */
static int send_message(void *data) {
  const ParspanMissed *message = data;
  struct sockaddr_un address;
  socklen_t length = parspan_missed_address(&message->key, &address);
  int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (fd < 0)
    return errno;
  sendto(fd, message, sizeof *message, MSG_DONTWAIT | MSG_NOSIGNAL, (struct sockaddr *)&address,
         length);
  close(fd);
  return 0;
}

void parspan_missed_send(const ParspanMissedKey *key, int error) {
  parspan_aside(send_message, &(ParspanMissed){.key = *key, .pid = getpid(), .error = error});
}
