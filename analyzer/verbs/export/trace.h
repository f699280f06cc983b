/* The timelines of a profile's processes, and what they leave out. */
#pragma once

#include "verbs/export/timeline.h"

typedef struct {
  const ParspanRequest *request;
  uint32_t limit;       /* for each process */
  GPtrArray *timelines; /* ParspanTimeline, by rank and then by birth */
  GPtrArray *warnings;
} ParspanTrace;

/* Sets `request` to fill the trace as a profile is read: with every process, or with its rank. */
ParspanTrace *parspan_trace_new(ParspanRequest *request, uint32_t limit);
void parspan_trace_free(ParspanTrace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ParspanTrace, parspan_trace_free)

/* perfetto.c: Chrome's trace format. */
char *parspan_trace_to_perfetto(const ParspanTrace *trace, const GPtrArray *warnings);
