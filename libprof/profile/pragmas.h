/* Finds OpenMP directives in source text. gcc gives the calls that start a loop, a single or
 * sections no line of their own, so they carry that of some statement before them. */
#pragma once

#include "format/records.h"

#include <glib.h>
#include <stdbool.h>

typedef struct {
  GStrv lines;
  guint count;
} ParspanSourceText;

/* Rewrites each line that is a macro for a directive, to judge by its name, as that directive. */
void parspan_pragmas_expand(GStrv lines);

ParspanSourceText *parspan_source_text_new(const char *text);
/* NULL is allowed. */
void parspan_source_text_free(ParspanSourceText *source);

/* Lines count from 1. */
bool parspan_pragma_is_at(const ParspanSourceText *source, uint32_t line, ParspanSiteKind kind);
/* The directive whose statement is on `line`, or else the first after it in the same region.
 * Returns 0 if there is none, and says whether it is the only one. */
uint32_t parspan_pragma_find_below(const ParspanSourceText *source, uint32_t line,
                                   ParspanSiteKind kind, bool *is_alone);
/* The last directive that starts on or before `line` in the same function, or 0. */
uint32_t parspan_pragma_find_above(const ParspanSourceText *source, uint32_t line,
                                   ParspanSiteKind kind);
/* The directive whose loop or block has `line`, if it is one for which gcc calls nothing; else 0.
 * The code is in a function that starts at `first_line`. A region below that has its own. */
uint32_t parspan_pragma_find_silent(const ParspanSourceText *source, uint32_t line,
                                    ParspanSiteKind kind, uint32_t first_line);
