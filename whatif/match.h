/* Tells which places in one build of a program are which in another. */
#pragma once

#include "whatif/trial.h"

#define PARSPAN_NO_MATCH UINT32_MAX

/* Strings are borrowed, and all but `kind` may be NULL. */
typedef struct {
  const char *kind;
  const char *file;
  const char *function;
  int64_t position; /* a line, or else an offset in the module that `file` then is */
  uint64_t count;
  double weight;
} ParspanLandmark;

/* For each of `new`, its index in `base`, or PARSPAN_NO_MATCH. Both are of ParspanLandmark. */
uint32_t *parspan_landmarks_match(const GArray *base, const GArray *new);

/* `kind` stands for the site's own, or for serial code for that of the site that ends it. */
ParspanLandmark parspan_site_landmark(const ParspanSites *sites, const ParspanSite *site,
                                      const char *kind, const ParspanSiteCost *cost);

/* One for each site, whose weight is its own work. They outlive the run. */
GArray *parspan_trial_landmarks(const ParspanTrial *trial);

/* Whether all the modules of one are among the other's, by their build IDs. */
bool parspan_parts_share_build(const ParspanPart *first, const ParspanPart *second);
