/* For the ways to end a program that run no destructor. All of these are safe in a signal handler
 * and after vfork(), and preserve errno. */
#pragma once

#include "record/guest.h"

#include <sys/types.h>

/* The process is about to exit. */
PARSPAN_EXPORT void parspan_ending_now(void);
/* It is about to try something that returns only if it fails, so recording goes on. Returns whether
 * an end was recorded, which the caller must then revoke if it lives. */
PARSPAN_EXPORT bool parspan_ending_announce(void);
PARSPAN_EXPORT void parspan_ending_revoke(void);
/* Before exec(): tells the launcher if the next program will be unable to load the recorder. */
PARSPAN_EXPORT void parspan_ending_check_successor(void);

/* dismissal.c: this process is about to send SIGTERM to another. */
PARSPAN_EXPORT void parspan_ending_dismiss(pid_t pid);
