/* The graph in outline: a box for each of the sites that matter, and the order among them. */
#pragma once

#include "profiles/report.h"

/* A set of boxes is one word. */
#define PARSPAN_MOST_BOXES 64U

enum {
  PARSPAN_BOX_START,
  PARSPAN_BOX_END,
  PARSPAN_BOX_FIRST_SITE
};

/* A site's own strands, or those of the sites that recurse into one another. */
typedef struct {
  const ParspanRow *row; /* the one with the most work of its own */
  uint32_t n_sites;
  uint64_t instances;
  uint64_t work_ns;
  uint64_t critical_ns;
  uint32_t place; /* its first strand, or the last of the serial code at the end */
} ParspanBox;

/* How often one box's code follows another's, with only code that is left out between them. */
typedef struct {
  uint64_t count;
  uint64_t critical_count;
  bool is_shown;
} ParspanLink;

typedef struct {
  const ParspanReport *report;
  uint32_t n_boxes;
  ParspanBox boxes[PARSPAN_MOST_BOXES];
  ParspanBox rest;                                           /* the sites that are left out */
  ParspanLink links[PARSPAN_MOST_BOXES][PARSPAN_MOST_BOXES]; /* from, to */
  uint32_t n_hidden_links;
} ParspanOutline;

/* `limit` counts the boxes of sites. `report` must outlive it, and g_free() frees it. */
ParspanOutline *parspan_outline_new(const ParspanReport *report, uint32_t limit);

/* Whether `to` first ran after `from` did. */
static inline bool parspan_outline_is_forward(const ParspanOutline *outline, uint32_t from,
                                              uint32_t to) {
  return outline->boxes[from].place < outline->boxes[to].place;
}

/* dot.c */
char *parspan_outline_to_dot(const ParspanOutline *outline);
