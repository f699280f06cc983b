/* What each thread of a process ran when, reduced to a size that a viewer can hold. */
#pragma once

#include "profiles/report.h"

/* The stream of the critical path's track. No thread has it. */
#define PARSPAN_CRITICAL_STREAM UINT32_MAX
/* Likewise, for the path of a whole job. */
#define PARSPAN_JOB_STREAM (UINT32_MAX - 1)

/* Trace entries of one task with nothing between them, or else short ones of any tasks, merged. */
typedef struct {
  uint32_t track;
  uint32_t site; /* of its longest trace entry */
  bool is_merged;
  uint64_t start_ns;
  uint64_t end_ns;
  uint64_t busy_ns;     /* in its trace entries, and not between them */
  uint64_t critical_ns; /* on the critical path's track: what its strands add to the span */
} ParspanSlice;

/* A spawn, a join or a dependence, from the end of one trace entry to the start of another. */
typedef struct {
  ParspanTraceEntry from;
  ParspanTraceEntry to;
} ParspanArrow;

/* It outlives its report. Track 0 is the critical path. Times are since the process began. */
typedef struct {
  char *name;
  char *path; /* of its part */
  uint32_t rank;
  uint64_t birth_real_ns;
  GPtrArray *titles;      /* by site */
  GArray *streams;        /* uint32_t, by track */
  GArray *slices;         /* ParspanSlice: those of a track are in order, and do not overlap */
  GArray *arrows;         /* ParspanArrow */
  uint64_t grain_ns;      /* no merged slice is longer; 0 if none is merged */
  uint64_t n_lost_arrows; /* for want of room */
} ParspanTimeline;

/* The report must be of a timed run. There are at most `limit` arrows, and at most as many slices
 * unless there are more tracks than that. */
ParspanTimeline *parspan_timeline_new(const ParspanReport *report, uint32_t limit);
void parspan_timeline_free(ParspanTimeline *timeline);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanTimeline, parspan_timeline_free)

/* arrows.c: for a timeline that has its grain. */
void parspan_timeline_add_arrows(ParspanTimeline *timeline, const ParspanGraph *graph,
                                 uint32_t limit);
