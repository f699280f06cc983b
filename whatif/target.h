/* The code that a user names: a region, a function, a line or a site. */
#pragma once

#include "profile/run.h"

#define PARSPAN_ALL_SITES "all"

typedef enum {
  PARSPAN_TARGET_REGION,
  PARSPAN_TARGET_FUNCTION,
  PARSPAN_TARGET_LINE,
  PARSPAN_TARGET_SITE,
} ParspanTargetKind;

typedef struct {
  char *text;
  ParspanTargetKind kind;
  bool is_own;  /* without the user's functions that it calls, or a site's descendants */
  bool is_node; /* of a flow graph */
  bool *covers; /* by context, by stack or by site, as its kind says */
  bool *locks;  /* by site: those that it names; or NULL */
} ParspanTarget;

ParspanTarget *parspan_target_parse(const ParspanRun *run, const char *text, GError **error);
/* For code that another rank has, and this one lacks. */
ParspanTarget *parspan_target_new_absent(const ParspanRun *run, const ParspanTarget *other);
void parspan_target_free(ParspanTarget *target);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanTarget, parspan_target_free)

const char *parspan_target_kind_name(ParspanTargetKind kind);
/* The shortest text that names just this function's or site's own code, or NULL. */
ParspanTarget *parspan_target_of_function(const ParspanRun *run, const ParspanSpot *function);
ParspanTarget *parspan_target_of_site(const ParspanRun *run, uint32_t site, bool is_own);
ParspanTarget *parspan_target_of_function_in(const ParspanRun *run, const ParspanSpot *function,
                                             uint32_t site);
/* Whatever is at the line of a lock or of sampled code, or NULL. */
ParspanTarget *parspan_target_of_place(const ParspanRun *run, const ParspanSite *place);
/* The samples in a function or a line. */
uint64_t parspan_target_count_hits(const ParspanRun *run, const ParspanTarget *target);

/* 0 if the part has no region of that name. */
uint32_t parspan_region_find(const ParspanPart *part, const char *name);

/* suggest.c: "a", "b" or "c": those of `names` that are most like `text`; NULL if it is empty. */
char *parspan_names_nearest(GPtrArray *names, const char *text);
/* The same for all of them, up to a limit. */
char *parspan_names_list(GPtrArray *names);
