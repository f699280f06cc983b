/* The `report` analysis: its result as plain data. */
#pragma once

#include "render/render.h"
#include "whatif/forecast.h"

typedef struct {
  const char *name;
  uint64_t count;
  uint64_t work_ns;
  uint64_t critical_ns;
  ParspanTaskUsage usage;
} ParspanRegionRow;

/* A sampled function or line, or one of a function's callers. */
typedef struct {
  const ParspanSpot *spot;
  uint64_t work_ns;
  uint64_t critical_ns;
  uint64_t work_error_ns;
  uint64_t critical_error_ns;
  uint64_t samples;
  uint64_t total_work_ns; /* of a function, with what it calls */
  uint64_t total_critical_ns;
  GArray *callers; /* ParspanCodeRow, or NULL */
} ParspanCodeRow;

typedef struct {
  uint64_t pid;
  GStrv command;
  uint64_t work_ns;
  uint64_t span_ns;
  uint64_t elapsed_ns;
  bool complete;
  ParspanJob job;
  uint64_t mpi_wait_ns;
  uint64_t locked_ns;
  ParspanTaskUsage usage;
  int launch_status;
  bool has_died;
  bool saw_mpi;
} ParspanProcessRow;

static inline int parspan_process_by_work(const void *a, const void *b) {
  return parspan_descending(((const ParspanProcessRow *)a)->work_ns,
                            ((const ParspanProcessRow *)b)->work_ns);
}

typedef struct ParspanJobReport ParspanJobReport;

typedef struct {
  const char *path;
  bool observed;
  bool swapped; /* in a profile of format 1.1 or before, it stood in for libgomp */
} ParspanRuntimeRow;

typedef struct {
  uint64_t least_ns;
  uint64_t most_ns;
} ParspanRange;

/* Over the runs of a profile, each as it was recorded. All zero if it has one. */
typedef struct {
  uint32_t runs;
  uint64_t interrupts_ns; /* taken out of the run that is reported */
  ParspanRange work;
  ParspanRange span;
  ParspanRange elapsed;
} ParspanSpread;

/* The work, span and totals are the outcome's. */
typedef struct ParspanReport {
  const struct ParspanReport *base; /* the recorded one, if this has other costs */
  ParspanRun *run;                  /* the base's, if there is one */
  const ParspanPart *part;
  const ParspanSites *sites;
  ParspanOutcome *outcome;
  ParspanEvaluation *cycles; /* the outcome with cycles for costs; NULL if none were counted */
  ParspanForecast forecast;  /* all zero, unless a verb fills it in */
  ParspanTotals totals;

  uint64_t work_ns;
  uint64_t span_ns;
  uint64_t elapsed_ns;
  uint64_t mpi_wait_ns; /* in none of the totals */
  bool complete;
  ParspanSpread spread;

  GPtrArray *mpi_calls; /* ParspanRow, by waiting */
  GArray *regions;      /* ParspanRegionRow, by critical time and then work */
  GArray *functions;    /* ParspanCodeRow, likewise */
  GArray *lines;
  ParspanCodeRow unsampled;
  GArray *runtimes;      /* ParspanRuntimeRow */
  GArray *processes;     /* ParspanProcessRow, by work */
  ParspanJobReport *job; /* NULL unless some of those are ranks */

  ParspanBasis basis; /* this and the next two are unset until parspan_report_judge() */
  char *verdict;
  char *next_command; /* the one that the verdict ends by recommending, or NULL */
  char *advice;       /* NULL until parspan_report_add_advice() */
  char *advice_command;
  GPtrArray *warnings;
  GPtrArray *notes; /* warnings that the verdict has given, or that change no figure much */
} ParspanReport;

/* What is asked of a profile. All zero is the whole run. */
typedef struct {
  const char *region;
  uint64_t since_ns;
  uint64_t until_ns;
  bool watches;  /* keeps the idleness and the time bins */
  bool times;    /* keeps the trace entries too, if it watches */
  bool has_rank; /* report on `rank`, and not on the process with the most work */
  uint32_t rank;
} ParspanRequest;

/* Whether `part` is of the chosen rank, if there is one. */
static inline bool parspan_request_admits(const ParspanRequest *request, const ParspanPart *part) {
  return !request->has_rank || (part->job.size && part->job.rank == request->rank);
}

/* Takes ownership of `part`, which has the request's region. */
ParspanRun *parspan_request_run(const ParspanRequest *request, ParspanPart *part, GError **error);

/* Takes ownership of `run`. */
ParspanReport *parspan_report_new(ParspanRun *run);
/* The same run under a list of ParspanChange. `base` must outlive it. */
ParspanReport *parspan_report_change(const ParspanReport *base, const GArray *changes);
/* Likewise, and takes ownership of an outcome that was made from the base's. */
ParspanReport *parspan_report_with(const ParspanReport *base, ParspanOutcome *outcome);
void parspan_report_free(ParspanReport *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanReport, parspan_report_free)

static inline bool parspan_report_has_phase(const ParspanReport *report) {
  const ParspanPhase *phase = &report->run->phase;
  return phase->region || phase->since_ns || phase->until_ns;
}

typedef struct {
  const char *name; /* of its profile */
  const ParspanReport *report;
} ParspanNamedReport;

/* "On 64 cores of the default server ...", as whole sentences. */
char *parspan_forecast_describe(const ParspanForecast *forecast);
/* "the default server", or a machine's name. */
const char *parspan_forecast_machine_words(const ParspanForecast *forecast);

/* comparable.c: fails if their figures cannot be compared, and warns of what else differs. */
gboolean parspan_report_check_comparable(const ParspanNamedReport *first,
                                         const ParspanNamedReport *second, GPtrArray *warnings,
                                         GError **error);
const char *parspan_report_program(const ParspanReport *report);

/* code.c: the regions, functions and lines. */
void parspan_report_add_code(ParspanReport *report);
/* warn-*.c */
void parspan_report_warn_of_code(ParspanReport *report);
void parspan_report_warn_of_recording(ParspanReport *report);
void parspan_report_warn(ParspanReport *report, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* "file.c:12"; for a function, its file or module. */
char *parspan_spot_where(const ParspanSpot *spot);
const char *parspan_row_kind_name(const ParspanRow *row);
const char *parspan_basis_name(ParspanBasis basis);
/* Whether the recorded run's threads waited long for a CPU. */
bool parspan_report_is_starved(const ParspanReport *report);
/* Whether they did so though they had one each, so that other programs took them. */
bool parspan_report_had_busy_machine(const ParspanReport *report);
/* "the task at file.c:12", "the serial code before file.c:9". */
char *parspan_row_describe(const ParspanRow *row);
