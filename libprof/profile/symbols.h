/* Gives recorded addresses their files, lines and functions. */
#pragma once

#include "profile/part.h"

/* Names each site, and each code of the samples, that has no stored name. A module that has changed
 * since the run, and whose debug file cannot be found by build ID, is listed in the part's
 * `stale_modules`. */
void parspan_part_name_sites(ParspanPart *part);
