/* The title of a result that is printed a line at a time. */
#pragma once

#include "profiles/report.h"
#include "render/json.h"
#include "render/page.h"

/* The command, and the phase if the report is limited to one. */
void parspan_report_print_title(ParspanPage *page, const char *lead, const ParspanReport *report);
/* For a result that covers every rank. */
void parspan_report_print_job_title(ParspanPage *page, const char *lead,
                                    const ParspanReport *report);
