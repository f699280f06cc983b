/* Finds OpenMP directives in source text. gcc gives the calls that start a loop, a single or
 * sections no line of their own, so they carry that of some statement before them. */
#pragma once

#include "format/records.h"

#include <glib.h>
#include <stdbool.h>

/* Lines count from 1. `lines` is a whole file's. */
bool parspan_pragma_is_at(char *const *lines, uint32_t line, ParspanSiteKind kind);
/* The directive whose statement is on `line`, or else the first after it in the same region.
 * Returns 0 if there is none, and says whether it is the only one. */
uint32_t parspan_pragma_find_below(char *const *lines, uint32_t line, ParspanSiteKind kind,
                                   bool *is_alone);
/* The last directive that starts on or before `line` in the same function, or 0. */
uint32_t parspan_pragma_find_above(char *const *lines, uint32_t line, ParspanSiteKind kind);
/* The directive whose loop or block has `line`, if it is one for which gcc calls nothing; else 0.
 * The code is in a function that starts at `first_line`. A region below that has its own. */
uint32_t parspan_pragma_find_silent(char *const *lines, uint32_t line, ParspanSiteKind kind,
                                    uint32_t first_line);
