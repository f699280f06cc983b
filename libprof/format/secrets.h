/* Keeps passwords and tokens out of the command lines that are stored. */
#pragma once

#include <stddef.h>

#define PARSPAN_MASK "***"
/* Enough for the masked form of `length` bytes. */
#define PARSPAN_MASKED_ROOM(length) (2 * (length) + sizeof PARSPAN_MASK)

/* Copies words that each end in a zero, as in /proc/PID/cmdline; the last may be cut off. The
 * values of options and variables that are named like secrets, and the credentials in URLs, become
 * PARSPAN_MASK. Returns the length of the copy, which is cut to `room`. */
size_t parspan_secrets_mask(const char *words, size_t length, char *masked, size_t room);
