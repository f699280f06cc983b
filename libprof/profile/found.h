/* The records of sites that samples found in the machine code. The samples file has each without a
 * name. The launcher copies a process's own into its part, with their names. */
#pragma once

#include "profile/fields.h"

#define PARSPAN_FOUND_FIELDS 11

/* Returns how many it filled in. They point into `site`. */
size_t parspan_found_to_fields(const ParspanFoundSite *site, ParspanField *fields);
/* Both give back `records`. */
GByteArray *parspan_records_append_found(GByteArray *records, const ParspanFoundSite *site);
GByteArray *parspan_records_append_all_found(GByteArray *records, const ParspanPart *part);
/* A site that the part has already only gains its name. */
void parspan_part_read_found(ParspanPart *part, ParspanCursor *fields);

static inline ParspanSiteKind parspan_found_site_kind(const ParspanFoundSite *site) {
  return site->kind == PARSPAN_FOUND_LOOP ? PARSPAN_SITE_LOOP : PARSPAN_SITE_MASKED;
}
