/* How a process that gets no part keeps the profile from passing for complete. It leaves an empty
 * part whose name gives the cause. If it cannot, as after a change of user, it asks the launcher
 * to, through a socket that has no file and so no permissions. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

/* From the launcher to the recorder: a ParspanMissedKey. */
#define PARSPAN_ENV_MISSED "PARSPAN_MISSED"
/* The cause where a process may not even read the recorder. */
#define PARSPAN_MISSED_UNREADABLE ELIBACC

/* Two random words of hexadecimal digits. Any user can list the sockets' names, but only the
 * launcher's descendants know the proof. */
typedef struct {
  char name[16];
  char proof[16];
} ParspanMissedKey;

typedef struct {
  ParspanMissedKey key;
  int32_t pid;
  int32_t error;
} ParspanMissed;

/* Returns the address's length. */
socklen_t parspan_missed_address(const ParspanMissedKey *key, struct sockaddr_un *address);
/* Makes the empty part, which takes no descriptor and no block. */
bool parspan_missed_mark(const char *folder, const char *suffix, int pid, int error);
/* A cause as a part's file name gives it. One that has no name here becomes EIO. */
const char *parspan_missed_name(int error);
/* The cause that a part's file name gives, or 0. */
int parspan_missed_cause(const char *name);
/* What to do about a process that got no part, or no more chunks, for this cause. */
const char *parspan_missed_remedy(int error);
/* Tells the launcher of this process, without waiting. Safe after vfork(). */
void parspan_missed_send(const ParspanMissedKey *key, int error);
