/* The `report` analysis: its result as plain data, and the renderers of that data. */
#pragma once

#include "render/json.h"
#include "whatif/trial.h"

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
  ParspanBasis basis;       /* the least trustworthy of its own and its descendants' */
  uint64_t per_thread_ns;   /* a region's work outside its constructs and tasks, over all threads */
  uint64_t blocked_ns;      /* on the critical path */
  uint64_t noise_ns;        /* critical time in strands that look like interrupts */
  ParspanHiddenLock hidden; /* for a lock that only samples show */
} ParspanRow;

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
  ParspanJob job;
  uint64_t mpi_wait_ns;
  uint64_t locked_ns;
  ParspanTaskUsage usage;
  int launch_status;
  bool has_died;
  bool saw_mpi;
} ParspanProcessRow;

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

typedef struct ParspanReport {
  const struct ParspanReport *base; /* the recorded one, if this has other costs */
  ParspanRun *run;                  /* the base's, if there is one */
  ParspanTrial *trial;
  struct ParspanReport *foreseen; /* of the request's scenario, unfinished until it is taken */
  const ParspanPart *part;
  const ParspanSites *sites;
  ParspanTotals totals;

  uint64_t work_ns;
  uint64_t span_ns;
  uint64_t serial_ns;
  uint64_t elapsed_ns;
  uint64_t blocked_ns;
  uint64_t blocked_span_ns; /* the span when blocked time counts */
  uint64_t core_blocked_ns; /* in all but the program's own threads, where it is not work */
  uint64_t locked_ns;       /* in which parallel code takes turns */
  uint64_t locked_span_ns;  /* the least time that the locks allow */
  uint64_t mpi_wait_ns;     /* in none of the totals */
  double ceiling; /* the most that any number of cores can gain, blocking and locks included */
  double granted_cpus;
  bool complete;
  ParspanBasis basis;
  ParspanSpread spread;

  ParspanRow *all_rows;    /* by site */
  GPtrArray *rows;         /* ParspanRow with instances, by critical time and then work */
  GPtrArray *locks;        /* ParspanRow, by held time */
  GPtrArray *hidden_locks; /* owns those that only samples show */
  GPtrArray *mpi_calls;    /* ParspanRow, by waiting */
  const ParspanRow *top_lock;
  GArray *regions;   /* ParspanRegionRow, by critical time and then work */
  GArray *functions; /* ParspanCodeRow, likewise */
  GArray *lines;
  ParspanCodeRow unsampled;
  GArray *path;          /* ParspanPathStretch: the longest, longest first */
  GArray *runtimes;      /* ParspanRuntimeRow */
  GArray *processes;     /* ParspanProcessRow, by work */
  ParspanJobReport *job; /* NULL unless some of those are ranks */

  char *verdict;
  char *next_command; /* the one that the verdict ends by recommending, or NULL */
  char *advice;       /* NULL until parspan_report_add_advice() */
  char *advice_command;
  GPtrArray *warnings;
} ParspanReport;

/* What is asked of a profile. All zero is the whole run, quietly. */
typedef struct {
  const char *region;
  uint64_t since_ns;
  uint64_t until_ns;
  bool watches;  /* keeps the ledgers and the pace */
  bool times;    /* keeps the stints too, if it watches */
  bool has_rank; /* report on `rank`, and not on the process with the most work */
  uint32_t rank;
  ParspanProgressFunc progress;
  void *progress_data;
  /* Gives a scenario to evaluate beside the recorded costs, on another thread, or NULL. */
  ParspanScenario *(*foresee)(const ParspanRun *run, void *data);
  void *foresee_data;
  /* Sees each run's report, as it was recorded. */
  void (*visit)(const ParspanReport *report, void *data);
  void *visit_data;
  /* Sees each process's report once, in the run that is reported. */
  void (*visit_process)(const ParspanReport *report, void *data);
  void *visit_process_data;
  /* May change the costs of each process's run, before it is evaluated. The process that is
   * reported on may be read twice. */
  void (*adjust)(ParspanRun *run, void *data);
  void *adjust_data;
} ParspanRequest;

/* Whether `part` is of the chosen rank, if there is one. */
static inline bool parspan_request_admits(const ParspanRequest *request, const ParspanPart *part) {
  return !request->has_rank || (part->job.size && part->job.rank == request->rank);
}

/* Takes ownership of `part`. */
ParspanRun *parspan_request_run(const ParspanRequest *request, ParspanPart *part, GError **error);

/* Reports on the process with the most work, in one run or in the middle one of several. */
ParspanReport *parspan_report_run(const char *folder, const ParspanRequest *request,
                                  GError **error);
ParspanReport *parspan_report_profile(const char *folder, const ParspanRequest *request,
                                      GError **error);
/* Takes ownership of `part`, which has the request's region. */
ParspanReport *parspan_report_part(ParspanPart *part, const ParspanRequest *request,
                                   GError **error);
/* The same run under the trial's costs. Takes ownership of `trial`; `base` must outlive it. */
ParspanReport *parspan_report_trial(const ParspanReport *base, ParspanTrial *trial);
/* Likewise, for a new scenario. */
ParspanReport *parspan_report_change(const ParspanReport *base, const GArray *changes,
                                     const double *inflation);
/* Likewise, for the request's, if `base` has it foreseen. */
ParspanReport *parspan_report_take_foreseen(ParspanReport *base);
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

/* kinship.c: fails if their figures cannot be compared, and warns of what else differs. */
gboolean parspan_report_check_kinship(const ParspanNamedReport *first,
                                      const ParspanNamedReport *second, GPtrArray *warnings,
                                      GError **error);
const char *parspan_report_program(const ParspanReport *report);

/* "file.c:12"; for a function, its file or module. */
char *parspan_spot_where(const ParspanSpot *spot);
const char *parspan_row_kind_name(const ParspanRow *row);
const char *parspan_basis_name(ParspanBasis basis);
/* "the task at file.c:12", "the serial code before file.c:9". */
char *parspan_row_describe(const ParspanRow *row);

char *parspan_report_to_text(const ParspanReport *report, bool color, bool all_rows);
char *parspan_report_to_json(const ParspanReport *report);
void parspan_report_add_json(JsonBuilder *json, const char *key, const ParspanReport *report);
/* Opens an object that has the row's place. */
void parspan_row_begin_json(JsonBuilder *json, const ParspanRow *row);
char *parspan_report_to_csv(const ParspanReport *report);
