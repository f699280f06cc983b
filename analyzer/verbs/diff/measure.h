/* A profile's figures, run by run, in a form that outlives the runs' graphs. */
#pragma once

#include "profiles/report.h"
#include "whatif/match.h"
#include "whatif/series.h"

typedef enum {
  PARSPAN_TABLE_SITES,
  PARSPAN_TABLE_LOCKS,
  PARSPAN_TABLE_REGIONS,
  PARSPAN_TABLE_FUNCTIONS,
  PARSPAN_N_TABLES
} ParspanTable;

typedef enum {
  PARSPAN_METRIC_WORK, /* a site's or a function's own, with its stalls; a lock's time held */
  PARSPAN_METRIC_SPAN, /* of all but the program, its time on the critical path */
  PARSPAN_METRIC_TASKS,
  PARSPAN_METRIC_OVERHEAD,
  PARSPAN_METRIC_LOCK_WAIT,
  PARSPAN_METRIC_ELAPSED, /* only the program has it */
  PARSPAN_METRIC_LOCKED,  /* likewise: the time in which parallel code takes turns */
  PARSPAN_N_SHOWN_METRICS,
  PARSPAN_METRIC_COUNT = PARSPAN_N_SHOWN_METRICS,
  PARSPAN_METRIC_LOCK_CODE, /* work that samples show in the C library's or oneTBB's locking code */
  PARSPAN_METRIC_ERROR,     /* of sampled work */
  PARSPAN_METRIC_CPU_WAIT,
  PARSPAN_METRIC_KERNEL,
  PARSPAN_METRIC_STALLS,      /* of the work, what samples show on contended lines, */
  PARSPAN_METRIC_SPIN,        /* in spin loops, */
  PARSPAN_METRIC_PAGES,       /* and in faulting, mapping and unmapping pages */
  PARSPAN_METRIC_MPI_WAIT,    /* only a rank has it */
  PARSPAN_METRIC_JOB_SPAN,    /* only the program has it, if its ranks are joined */
  PARSPAN_METRIC_WORK_CYCLES, /* the program and its sites have these two, if it `has_cycles` */
  PARSPAN_METRIC_SPAN_CYCLES,
  PARSPAN_N_METRICS
} ParspanMetric;

static inline bool parspan_metric_is_cycles(ParspanMetric metric) {
  return metric == PARSPAN_METRIC_WORK_CYCLES || metric == PARSPAN_METRIC_SPAN_CYCLES;
}

static inline bool parspan_metric_is_time(ParspanMetric metric) {
  return metric != PARSPAN_METRIC_TASKS && !parspan_metric_is_cycles(metric);
}

/* A sampled line in a site's own strands. */
typedef struct {
  ParspanSpot spot;
  double work_ns; /* summed over the runs */
} ParspanSubjectLine;

/* The program, or one of its sites, locks, regions or functions. */
typedef struct {
  ParspanLandmark landmark;
  ParspanSite site; /* a region or a function has its name as this one's function */
  ParspanSite before;
  ParspanRow row; /* only its place */
  GArray *series[PARSPAN_N_METRICS];
  GArray *counts; /* double: by event, summed over the runs that counted it */
  GHashTable *lines;
} ParspanSubject;

typedef struct {
  const char *name;
  ParspanEventRole role;
  uint32_t runs; /* in which it was counted nearly all the time */
} ParspanMeasuredEvent;

typedef struct {
  char *profile;
  ParspanReport *report; /* whoever reads the profile sets it */
  uint32_t runs;
  bool has_cycles; /* in every run, and for nearly all of it */
  ParspanSubject *program;
  GPtrArray *tables[PARSPAN_N_TABLES];
  GHashTable *ranks; /* ParspanSubject, by number */
  GArray *events;    /* ParspanMeasuredEvent */
  GHashTable *known;
  GStringChunk *strings;
} ParspanMeasure;

ParspanMeasure *parspan_measure_new(const char *profile);
void parspan_measure_free(ParspanMeasure *measure);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanMeasure, parspan_measure_free)

/* Takes a run as it was recorded. */
void parspan_measure_add_run(ParspanMeasure *measure, const ParspanReport *report);

/* 1 if it is no job. */
uint32_t parspan_measure_job_size(const ParspanMeasure *measure);

/* The median over the runs. `subject` may be NULL, for one that is not there. */
static inline double parspan_subject_value(const ParspanSubject *subject, ParspanMetric metric) {
  return subject ? parspan_series_median(subject->series[metric]) : 0;
}

/* Its cycles in a nanosecond, or 0 if that is not known. */
static inline double parspan_subject_ghz(const ParspanSubject *subject) {
  double work_ns = parspan_subject_value(subject, PARSPAN_METRIC_WORK);
  return work_ns > 0 ? parspan_subject_value(subject, PARSPAN_METRIC_WORK_CYCLES) / work_ns : 0;
}

/* The mean count of the measure's event with this index. */
double parspan_subject_count(const ParspanMeasure *measure, const ParspanSubject *subject,
                             guint event);
