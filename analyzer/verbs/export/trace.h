/* The timelines of a profile's processes, and what they leave out. */
#pragma once

#include "profiles/order.h"
#include "verbs/export/timeline.h"

/* The job's path on one rank. */
typedef struct {
  const ParspanRankStretch *stretch;
  guint timeline;
} ParspanTracedStretch;

typedef struct {
  const ParspanRequest *request;
  uint32_t limit;       /* for each process */
  GPtrArray *timelines; /* ParspanTimeline, by rank and then by birth */
  GArray *job_path;     /* ParspanTracedStretch, in order */
  GPtrArray *warnings;
} ParspanTrace;

/* Sets `request` to keep what a trace needs. */
ParspanTrace *parspan_trace_new(ParspanRequest *request, uint32_t limit);
/* Passes over a process that is not of the chosen rank. */
void parspan_trace_add(ParspanTrace *trace, const ParspanReport *report);
/* After all processes. `order` must outlive the trace's use. */
void parspan_trace_add_job(ParspanTrace *trace, const ParspanJobOrder *order);
void parspan_trace_free(ParspanTrace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanTrace, parspan_trace_free)

/* perfetto.c: Chrome's trace format. */
char *parspan_trace_to_perfetto(const ParspanTrace *trace, const GPtrArray *warnings);
