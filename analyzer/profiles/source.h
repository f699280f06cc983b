/* The user's source text, where it is safe to show. */
#pragma once

#include "profile/part.h"

/* A file's lines, or NULL. Then `*problem` says why, unless that is NULL. */
GStrv parspan_source_read(const ParspanPart *part, const char *path, const char **problem);
/* One line without its indentation, or NULL. */
char *parspan_source_line(const ParspanPart *part, const char *path, uint32_t line);
/* The outermost loop around `line` that has no parallel construct in it, or 0. */
uint32_t parspan_source_find_loop(char *const *lines, uint32_t line);
/* The last line of the body of the loop that begins at line `loop`. */
uint32_t parspan_source_end_of_loop(char *const *lines, uint32_t loop);
/* Whether `line`, which may be NULL, is a READ, WRITE or PRINT. Samples show no name for those. */
bool parspan_source_is_fortran_io(const char *path, const char *line);
