/* The `report` analysis: its result as plain data, and the renderers of that data. */
#pragma once

#include "profile/builder/builder.h"
#include "profile/evaluate.h"

/* From most to least trustworthy. */
typedef enum {
  PARSPAN_BASIS_EXACT,
  PARSPAN_BASIS_ESTIMATED,
  PARSPAN_BASIS_AS_SCHEDULED,
  PARSPAN_BASIS_LOWER_BOUND,
} ParspanBasis;

typedef struct {
  const ParspanSite *site;
  const ParspanSite *before; /* for serial code: the site that ends it, or NULL */
  ParspanSiteCost cost;
  ParspanSiteFacts facts;
  ParspanBasis own_basis;
  ParspanBasis basis;     /* the least trustworthy of its own and its descendants' */
  uint64_t per_thread_ns; /* a region's work outside its constructs and tasks, over all threads */
  uint64_t blocked_ns;    /* on the critical path */
  uint64_t noise_ns;      /* critical time in strands that look like interrupts */
} ParspanRow;

/* Consecutive strands of the critical path that belong to one site. */
typedef struct {
  const ParspanRow *row;
  uint64_t start_ns; /* from the start of the path */
  uint64_t critical_ns;
} ParspanPathStretch;

typedef struct {
  uint64_t pid;
  GStrv command;
  uint64_t work_ns;
  uint64_t span_ns;
  uint64_t elapsed_ns;
  bool complete;
} ParspanProcessRow;

typedef struct {
  const char *path;
  bool observed;
  bool swapped; /* it stood in for libgomp */
} ParspanRuntimeRow;

typedef struct {
  ParspanPart *part;
  ParspanSites *sites;
  ParspanTotals totals;

  uint64_t work_ns;
  uint64_t span_ns;
  uint64_t serial_ns;
  uint64_t elapsed_ns;
  uint64_t blocked_ns;
  uint64_t blocked_span_ns; /* the span when blocked time counts */
  uint64_t locked_span_ns;  /* the least time that the locks allow */
  double ceiling; /* the most that any number of cores can gain, blocking and locks included */
  double granted_cpus;
  bool complete;
  ParspanBasis basis;

  ParspanRow *all_rows; /* by site */
  GPtrArray *rows;      /* ParspanRow with instances, by critical time and then work */
  GPtrArray *locks;     /* ParspanRow, by held time */
  GArray *path;         /* ParspanPathStretch: the longest, longest first */
  GArray *runtimes;     /* ParspanRuntimeRow */
  GArray *processes;    /* ParspanProcessRow, by work */

  char *verdict;
  char *next_command; /* the one that the verdict ends by recommending, or NULL */
  GPtrArray *warnings;
} ParspanReport;

/* Reports on the process with the most work. */
ParspanReport *parspan_report_profile(const char *folder, ParspanProgressFunc progress, void *data,
                                      GError **error);
/* Takes ownership of `part`. */
ParspanReport *parspan_report_part(ParspanPart *part, ParspanProgressFunc progress, void *data,
                                   GError **error);
void parspan_report_free(ParspanReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanReport, parspan_report_free)

const char *parspan_basis_name(ParspanBasis basis);
/* "file.c:12", or "module+0x1a2b" where there is no line. */
char *parspan_site_where(const ParspanSite *site);
/* "the task at file.c:12", "the serial code before file.c:9". */
char *parspan_row_describe(const ParspanRow *row);

char *parspan_report_to_text(const ParspanReport *report, bool color, bool all_rows);
char *parspan_report_to_json(const ParspanReport *report);
char *parspan_report_to_csv(const ParspanReport *report);
