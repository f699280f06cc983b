#include "launcher/follow/inbox.h"

#include "format/roster.h"

#include <string.h>
#include <unistd.h>

GStrv parspan_inbox_open(ParspanInbox *inbox, GStrv environment) {
  g_autofree char *key = g_strdup_printf("%08x%08x%08x%08x", g_random_int(), g_random_int(),
                                         g_random_int(), g_random_int());
  memcpy(&inbox->key, key, sizeof inbox->key);
  struct sockaddr_un address;
  socklen_t length = parspan_missed_address(&inbox->key, &address);
  inbox->fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  return inbox->fd >= 0 && bind(inbox->fd, (struct sockaddr *)&address, length) == 0
             ? g_environ_setenv(environment, PARSPAN_ENV_MISSED, key, TRUE)
             : g_environ_unsetenv(environment, PARSPAN_ENV_MISSED);
}

/* Once it is shut down, no sender can keep the queue from running out. */
void parspan_inbox_close(ParspanInbox *inbox, const char *profile, const char *keeper) {
  if (inbox->fd < 0)
    return;
  char suffix[NAME_MAX];
  parspan_roster_part_suffix(keeper, suffix);
  shutdown(inbox->fd, SHUT_RD);
  ParspanMissed message;
  for (ssize_t size; (size = recv(inbox->fd, &message, sizeof message, 0)) >= 0;)
    if (size == sizeof message && memcmp(&message.key, &inbox->key, sizeof inbox->key) == 0)
      parspan_missed_mark(profile, suffix, message.pid, message.error);
  close(inbox->fd);
  inbox->fd = -1;
}
