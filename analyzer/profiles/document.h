/* The parts of a document that several verbs have. */
#pragma once

#include "profiles/report.h"
#include "render/document.h"

/* The command, and the phase if the report is limited to one. */
void parspan_report_put_title(ParspanDocument *document, const char *lead,
                              const ParspanReport *report, bool names_rank);
/* The keys of a place in JSON. */
void parspan_row_put_place(ParspanItem *object, const ParspanRow *row);
