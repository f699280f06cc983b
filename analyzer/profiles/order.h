/* The order among a job's ranks: its span, its critical path, and the code that makes a rank late.
 */
#pragma once

#include "profiles/job.h"
#include "whatif/job/outcome.h"

/* One rank's time on the path at one site, or for serial code, in one function. A rank that was not
 * read again has one row, with no kind. */
typedef struct {
  uint32_t rank;
  const char *kind;
  const char *place; /* in words */
  const char *file;
  uint32_t line;
  const char *function;
  uint64_t critical_ns;
} ParspanJobPathRow;

/* The path, for as long as it stays on one rank. */
typedef struct {
  uint32_t member;
  uint64_t critical_ns;
  const char *place; /* of its longest strand, or NULL */
  uint64_t start_ns; /* these two are since its process began, and 0 unless the run was timed */
  uint64_t end_ns;
} ParspanRankStretch;

/* What the job waits for on the cores that it had, and the mean rank runs less of. */
typedef struct {
  uint32_t rank;
  ParspanSite site; /* it has no name if no samples show the code */
  ParspanRow row;
  const char *target; /* of --balance */
  uint64_t path_ns;   /* its work on that path, */
  uint64_t mean_ns;   /* and in the mean rank */
} ParspanLateCode;

struct ParspanJobOrder {
  ParspanJobGraph *graph; /* NULL if the ranks cannot be joined */
  GStringChunk *strings;
  GHashTable *code_ns; /* a double for each key of code, summed over the ranks */
  GHashTable *ranks;   /* that are members */
  GArray *folded;      /* uint32_t: ranks */
  char *unmatched_call;
  char *fixed_team; /* the first of any rank's that matters and sets its own size, in words; or NULL
                     */
  bool has_twins;   /* some rank has two processes that use MPI */
  bool is_too_large;

  ParspanBasis basis;
  char *gap; /* why the span is a lower bound, as a clause; or NULL */
  uint64_t span_ns;

  /* The rest is unset until it is traced. */
  uint32_t cores;        /* that each rank had */
  uint64_t ideal_ns;     /* on those, if messages take no time */
  uint64_t imbalance_ns; /* of that */
  GArray *rows;          /* ParspanJobPathRow, by critical time */
  GArray *stretches;     /* ParspanRankStretch, in order */
  GArray *leaders;       /* uint32_t: the members with most of the path */
  ParspanLateCode late;
};

ParspanJobOrder *parspan_job_order_new(void);
void parspan_job_order_free(ParspanJobOrder *order);

/* A copy that lives as long as the order, and is the same pointer for equal texts. NULL stays. */
static inline const char *parspan_job_order_keep(ParspanJobOrder *order, const char *text) {
  return text ? g_string_chunk_insert_const(order->strings, text) : NULL;
}

/* Adds a process, whose graph it does not keep. */
void parspan_job_order_add(ParspanJobOrder *order, const ParspanReport *process);
/* Once all are added. */
void parspan_job_order_finish(ParspanJobOrder *order, const ParspanJobReport *job);

/* The order of a report's job, if its ranks are joined. Otherwise NULL. */
static inline const ParspanJobOrder *parspan_report_order(const ParspanReport *report) {
  const ParspanJobReport *job = (report->base ? report->base : report)->job;
  return job && job->order->graph ? job->order : NULL;
}

/* The job's span under the report's changes. */
uint64_t parspan_report_job_span_ns(const ParspanReport *report);
/* A report on the rank that holds the job back on these cores, if that is not the report's own;
 * otherwise NULL. Its forecasts are the job's too, and `report` must outlive it. */
ParspanReport *parspan_report_read_holder(const ParspanReport *report, uint32_t cores);
/* Like parspan_target_parse(), but the code may be only in another rank. */
ParspanTarget *parspan_report_parse_target(const ParspanReport *report, const char *text,
                                           GError **error);

/* order-path.c: reads the ranks with most of the path again. */
void parspan_job_order_trace(ParspanJobOrder *order, const ParspanReport *report);

/* order-late.c */
typedef struct ParspanLateness ParspanLateness;

/* Adds the process's work in each of the user's functions and lines to `code_ns`. */
void parspan_job_order_add_code(ParspanJobOrder *order, const ParspanTrial *trial);
ParspanLateness *parspan_lateness_new(ParspanJobOrder *order);
/* Adds a member's work in a list of its arcs that lie on the path. */
void parspan_lateness_add(ParspanLateness *lateness, const ParspanCut *cut,
                          ParspanScenario *recorded, const GArray *arcs);
/* Fills in the order's late code, and frees `lateness`. `path_ns` is the whole path's work. */
void parspan_lateness_finish(ParspanLateness *lateness, double path_ns);
