/* What an output file must not replace. Each check passes if `path` is NULL. */
#pragma once

#include "profile/part.h"

/* Whether writing to both would leave only the second text. Neither is NULL. */
bool parspan_paths_meet(const char *path, const char *other);

/* Any profile's files and any program, as far as the path and the file's first bytes tell. */
gboolean parspan_overwrite_check(const char *path, GError **error);
/* `input` under any of its names. `what` completes "it is ...". */
gboolean parspan_overwrite_check_input(const char *path, const char *input, const char *what,
                                       GError **error);
/* A profile that is to be read or recorded, and so may not exist yet. */
gboolean parspan_overwrite_check_profile(const char *path, const char *profile, GError **error);
/* The file that a word of a command names, alone or as in --input=FILE. */
gboolean parspan_overwrite_check_word(const char *path, const char *word, GError **error);
/* A program that is to be run, the files that its arguments name, and its standard input. */
gboolean parspan_overwrite_check_command(const char *path, char *const *command, GError **error);
/* The sources of a recorded process, and the script that it ran. */
gboolean parspan_overwrite_check_sources(const char *path, const ParspanPart *part, GError **error);
