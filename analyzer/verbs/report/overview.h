/* What the report's page shows beyond the report, as members of its document. */
#pragma once

#include "verbs/diagnose/diagnose.h"

/* The whole document. `source` is the arguments that name the profile and its phase in a command.
 */
char *parspan_overview_to_json(const ParspanReport *report, const ParspanDiagnosis *diagnosis,
                               char *const *source);

/* grid.c: the speed-up curves for the sliders. */
void parspan_overview_add_grid(JsonBuilder *json, const ParspanReport *report, char *const *source);
/* listing.c: the source around the lines that matter. */
void parspan_overview_add_sources(JsonBuilder *json, const ParspanReport *report);
