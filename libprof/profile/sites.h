/* The sites that results speak of. Recorded ones with the same kind and line become one, since
 * inlining, unrolling and tail calls give a single pragma several addresses. */
#pragma once

#include "profile/part.h"

/* Strings belong to the part. */
typedef struct {
  ParspanSiteKind kind;
  ParspanSourceName name;
  const char *module;
  uint64_t offset;
  bool by_gcc;
  bool is_found; /* by samples: it has no events */
  bool is_parallel_stage;
  bool shares_place; /* it is a stage, and only its number tells it from another site */
  uint32_t stage;    /* its number in its pipeline, from 1; or 0 */
  uint32_t before;   /* for serial code: the site that ends it, or 0 */
} ParspanSite;

enum {
  PARSPAN_SITE_INDEX_UNKNOWN,
  PARSPAN_SITE_INDEX_FOREIGN_THREAD, /* one whose creation was not seen */
  PARSPAN_SITE_INDEX_FIRST_RECORDED,
};

typedef struct {
  uint32_t site; /* 0 if it has events of its own */
  uint8_t kind;  /* ParspanFoundKind, or 0 */
  uint8_t flags;
} ParspanFound;

/* The second half of `at` is the serial code before each site of the first half. */
typedef struct {
  ParspanSite *at;
  uint32_t count;
  uint32_t *by_number; /* the index of each recorded site; an internal one has the unknown site's */
  uint32_t n_numbers;
  ParspanFound *found; /* by number */
  uint32_t n_found;
} ParspanSites;

ParspanSites *parspan_sites_new(const ParspanPart *part);
void parspan_sites_free(ParspanSites *sites);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanSites, parspan_sites_free)

/* "file.c:12", or "module+0x1a2b" where there is no line. A stage that shares that adds its
 * number, as in "file.c:12#2". */
char *parspan_site_where(const ParspanSite *site);
/* Text that the same site has in any run of the same build. */
char *parspan_sites_identify(const ParspanSites *sites, uint32_t site);

static inline uint32_t parspan_sites_find(const ParspanSites *sites, uint64_t number) {
  return number < sites->n_numbers ? sites->by_number[number] : PARSPAN_SITE_INDEX_UNKNOWN;
}

/* With the unknown site, this is the serial code at the end of the program. */
static inline uint32_t parspan_sites_serial_before(const ParspanSites *sites, uint32_t site) {
  return sites->count / 2 + site;
}
