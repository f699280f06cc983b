/* A report as the items of a document, and the parts of it that other verbs have too. */
#pragma once

#include "profiles/report.h"
#include "render/document.h"

#define PARSPAN_REPORT_SCHEMA "parspan-report-1"
/* A site or a lock with less than this share of both the span and the work is left for --all. */
#define PARSPAN_MINOR_SHARE 0.001

/* The command, and the phase if the report is limited to one. */
void parspan_report_put_title(ParspanDocument *document, const char *lead,
                              const ParspanReport *report, bool names_rank);
/* The keys of a place in JSON. */
void parspan_row_put_place(ParspanItem *object, const ParspanRow *row);
/* A table's row that has those keys, and shows the place under `heading`. */
ParspanItem *parspan_row_put(ParspanItem *list, const ParspanRow *row, const char *record,
                             const char *heading);
/* `work_cycles` and `span_cycles`, if the clock counts those. No row stands for the program. */
void parspan_put_cycles(ParspanItem *object, const ParspanReport *report, const ParspanRow *row);

/* `all_rows` is whether the reader sees every site, which decides the marks in the legend. */
ParspanDocument *parspan_report_document(const ParspanReport *report, bool all_rows);
/* The whole report as a member of another document's JSON. */
void parspan_report_put(ParspanItem *parent, const char *key, const ParspanReport *report);

/* Its parts, in order, for a document that has more between them. */
ParspanDocument *parspan_report_begin_document(const ParspanReport *report);
void parspan_report_put_details(ParspanItem *item, const ParspanReport *report, bool all_rows);
void parspan_report_put_advice(ParspanItem *item, const ParspanReport *report);

/* The details: document-sites.c, document-code.c, document-run.c and document-job.c. */
void parspan_report_put_sites(ParspanItem *item, const ParspanReport *report, bool all_rows);
void parspan_report_put_code(ParspanItem *item, const ParspanReport *report, bool all_rows);
void parspan_report_put_run(ParspanItem *item, const ParspanReport *report, bool all_rows);
void parspan_report_put_job(ParspanItem *item, const ParspanReport *report);
/* For people; JSON has the same in `job`. */
void parspan_report_put_job_path(ParspanItem *item, const ParspanReport *report);
/* The speed-up, its range, and what it is for. */
void parspan_forecast_put(ParspanItem *object, const ParspanForecast *forecast);
