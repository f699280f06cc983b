/* Command lines as they may be stored and shown: with their secrets masked. */
#pragma once

#include <glib.h>

/* From words that each end in a zero. */
GStrv parspan_command_split_masked(const char *words, size_t length);
GStrv parspan_command_mask(char *const *command);
