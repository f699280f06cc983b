/* What the report's page shows beyond the report. `source` is the arguments that name the profile
 * and its phase in a command. */
#pragma once

#include "findings/diagnosis.h"
#include "profiles/document.h"

/* overview.c: the pictures under the headline. */
void parspan_overview_put_pictures(ParspanDocument *document, const ParspanReport *report,
                                   char *const *source);
/* grid.c: the speed-up curves for the sliders. */
void parspan_overview_put_grid(ParspanItem *object, const ParspanReport *report,
                               char *const *source);
/* listing.c: the source around the lines that matter. */
void parspan_overview_put_sources(ParspanDocument *document, const ParspanDiagnosis *diagnosis);
