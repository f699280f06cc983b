/* The tree of a flame graph: chains of sites, and under each its sampled functions. Recursion
 * appears once, so sites that recurse into one another stand side by side. */
#pragma once

#include "profiles/report.h"

/* Strings belong to the flame, and are the user's bytes: they need not be UTF-8. */
typedef struct {
  uint32_t parent;
  const char *name;     /* "task at sort.c:12", or a function's */
  const char *file;     /* or NULL */
  uint32_t line;        /* 0 for a function, and where it is not known */
  bool is_site;         /* and not a function, or the program */
  uint64_t work_ns;     /* its own: all nodes sum to the report's work, */
  uint64_t critical_ns; /* and to its span */
} ParspanFlameNode;

/* Node 0 is the program, and the others follow by size, so a parent comes before its children. */
typedef struct {
  PARSPAN_VECTOR(ParspanFlameNode) nodes;
  uint32_t n_merged; /* nodes whose time is now their nearest ancestor's own */
  GStringChunk *strings;
} ParspanFlame;

/* Keeps the `most_nodes`, at least 1, that have the largest shares of the work or of the span. */
ParspanFlame *parspan_flame_new(const ParspanReport *report, uint32_t most_nodes);
void parspan_flame_free(ParspanFlame *flame);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanFlame, parspan_flame_free)

/* What every export calls a site: "task at sort.c:12", "serial code before sort.c:9". */
char *parspan_row_title(const ParspanRow *row);
