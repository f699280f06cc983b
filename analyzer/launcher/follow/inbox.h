/* The launcher's end of format/missed.h. */
#pragma once

#include "format/missed.h"

#include <glib.h>

typedef struct {
  int fd; /* -1 if there is no socket */
  ParspanMissedKey key;
} ParspanInbox;

/* Takes an environment, and returns it with the inbox's key. */
GStrv parspan_inbox_open(ParspanInbox *inbox, GStrv environment);
/* Leaves an empty part in the profile for each process that has written. */
void parspan_inbox_close(ParspanInbox *inbox, const char *profile, const char *keeper);
