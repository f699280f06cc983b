/* The user's source text, where it is safe to show. */
#pragma once

#include "profile/part.h"

/* A file's lines, or NULL. Then `*problem` says why, unless that is NULL. */
GStrv parspan_source_read(const ParspanPart *part, const char *path, const char **problem);
/* One line without its indentation, or NULL. */
char *parspan_source_line(const ParspanPart *part, const char *path, uint32_t line);
/* Where the lambda around `line` begins, or 0. A line that opens a lambda is the lambda's only if a
 * task runs it, and not where the line hands it to one of the standard algorithms. */
uint32_t parspan_source_find_lambda(char *const *lines, uint32_t line, bool is_of_task);
/* The outermost loop around `line` that is serial and has no parallel construct in it, or 0. It
 * stays within a lambda, which may run anywhere. `constructs` is NULL, or has a flag for each of
 * `lines` that is known to start parallel work. */
uint32_t parspan_source_find_loop(char *const *lines, const bool *constructs, uint32_t line,
                                  bool is_of_task);
/* The last line of the body of the loop that begins at line `loop`. */
uint32_t parspan_source_end_of_loop(char *const *lines, uint32_t loop);
/* Whether `line`, which may be NULL, is a READ, WRITE or PRINT. Samples show no name for those. */
bool parspan_source_is_fortran_io(const char *path, const char *line);
