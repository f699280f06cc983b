#include "verbs/export/timeline.h"

#include "profiles/flame.h"

/* A task that is away for longer than a spawn takes has been waiting, which must show. */
#define LONGEST_SEAM_NS 2000
#define FINEST_GRAIN_NS 1000

/* A track's latest slice. */
typedef struct {
  uint32_t slice; /* counting from 1 */
  uint32_t node;
  uint64_t longest_ns;
} Track;

typedef struct {
  const ParspanGraph *graph;
  const ParspanEvaluation *evaluation;
  ParspanTimeline *timeline;
  GHashTable *track_numbers; /* by stream */
  PARSPAN_VECTOR(Track) tracks;
  uint32_t steps_left; /* of the path, which is stored backwards */
  uint64_t owed_ns;    /* span of the latest strand on the path that is in no slice yet */
} Cutter;

static uint32_t track_of(Cutter *cutter, uint32_t stream) {
  void *key = GUINT_TO_POINTER(stream);
  uint32_t track = GPOINTER_TO_UINT(g_hash_table_lookup(cutter->track_numbers, key));
  if (!track) {
    track = PARSPAN_VECTOR_PUSH(cutter->tracks, 0);
    g_array_append_val(cutter->timeline->streams, stream);
    g_hash_table_insert(cutter->track_numbers, key, GUINT_TO_POINTER(track));
  }
  return track;
}

/* The slice that the trace entry belongs in. Threads' clocks may disagree a little, so on the
 * critical path's track a trace entry may seem to begin before the last has ended. */
static ParspanSlice *slice_for(Cutter *cutter, uint32_t number,
                               const ParspanTraceEntry *trace_entry) {
  GArray *slices = cutter->timeline->slices;
  Track *track = &cutter->tracks.at[number];
  uint32_t node = cutter->graph->strands.at[trace_entry->strand].node;
  ParspanSlice *last = track->slice ? &g_array_index(slices, ParspanSlice, track->slice - 1) : NULL;
  if (last && !last->is_merged && node == track->node &&
      trace_entry->start_ns <= last->end_ns + LONGEST_SEAM_NS)
    return last;
  if (last && trace_entry->end_ns <= last->start_ns + cutter->timeline->grain_ns) {
    last->is_merged = true;
    return last;
  }
  uint64_t start_ns = MAX(trace_entry->start_ns, last ? last->end_ns : 0);
  ParspanSlice slice = {.track = number, .start_ns = start_ns, .end_ns = start_ns};
  *track = (Track){.slice = g_array_append_val(slices, slice)->len, .node = node};
  return &g_array_index(slices, ParspanSlice, track->slice - 1);
}

static ParspanSlice *add_trace_entry(Cutter *cutter, uint32_t number,
                                     const ParspanTraceEntry *trace_entry) {
  ParspanSlice *slice = slice_for(cutter, number, trace_entry);
  Track *track = &cutter->tracks.at[number];
  uint64_t start_ns = MAX(trace_entry->start_ns, slice->end_ns);
  slice->end_ns = MAX(trace_entry->end_ns, start_ns);
  slice->busy_ns += slice->end_ns - start_ns;
  if (slice->end_ns - start_ns >= track->longest_ns) {
    track->longest_ns = slice->end_ns - start_ns;
    slice->site = parspan_graph_site_of(cutter->graph, trace_entry->strand);
  }
  return slice;
}

/* A step that has no trace entry, such as a lead-in, counts with the next one that has. */
static uint64_t take_steps(Cutter *cutter, uint32_t strand) {
  const ParspanShortStep *path = cutter->evaluation->path.at;
  uint64_t span_ns = 0;
  for (; cutter->steps_left && path[cutter->steps_left - 1].strand <= strand; cutter->steps_left--)
    span_ns += parspan_path_step(cutter->evaluation, cutter->steps_left - 1).span_ns;
  return span_ns;
}

static void settle(Cutter *cutter) {
  uint32_t last = cutter->tracks.at[0].slice;
  if (last) {
    g_array_index(cutter->timeline->slices, ParspanSlice, last - 1).critical_ns += cutter->owed_ns;
    cutter->owed_ns = 0;
  }
}

/* A strand's span fills its trace entries in turn, and the last takes what is left. */
static void add_critical_trace_entry(Cutter *cutter, const ParspanTraceEntry *trace_entry) {
  uint64_t span_ns = take_steps(cutter, trace_entry->strand);
  if (span_ns)
    settle(cutter);
  cutter->owed_ns += span_ns;
  uint64_t paid_ns = MIN(cutter->owed_ns, trace_entry->end_ns - trace_entry->start_ns);
  add_trace_entry(cutter, 0, trace_entry)->critical_ns += paid_ns;
  cutter->owed_ns -= paid_ns;
}

/* Cuts the slices anew at the timeline's grain. Gives up once there are more than `limit`. */
static bool cut(Cutter *cutter, const bool *is_critical, uint32_t limit) {
  const ParspanGraph *graph = cutter->graph;
  GArray *slices = g_array_set_size(cutter->timeline->slices, 0);
  for (uint32_t i = 0; i < cutter->tracks.count; i++)
    cutter->tracks.at[i] = (Track){0};
  cutter->steps_left = cutter->evaluation->path.count;
  cutter->owed_ns = 0;
  for (uint32_t i = 0; i < graph->trace_entries.count && slices->len <= limit; i++) {
    const ParspanTraceEntry *trace_entry = &graph->trace_entries.at[i];
    add_trace_entry(cutter, track_of(cutter, trace_entry->stream), trace_entry);
    if (is_critical[trace_entry->strand])
      add_critical_trace_entry(cutter, trace_entry);
  }
  cutter->owed_ns += take_steps(cutter, UINT32_MAX);
  settle(cutter);
  return slices->len <= limit;
}

/* Doubles the grain until the slices fit, or until it is as long as the run. */
static void add_slices(ParspanTimeline *timeline, const ParspanReport *report, uint32_t limit) {
  const ParspanEvaluation *evaluation = report->outcome->trial->evaluation;
  g_autoptr(GHashTable) track_numbers = g_hash_table_new(NULL, NULL);
  Cutter cutter = {.graph = report->run->graph,
                   .evaluation = evaluation,
                   .timeline = timeline,
                   .track_numbers = track_numbers};
  PARSPAN_VECTOR_PUSH(cutter.tracks, 0);
  g_array_append_vals(timeline->streams, &(uint32_t){PARSPAN_CRITICAL_STREAM}, 1);
  g_autofree bool *is_critical = g_new0(bool, cutter.graph->strands.count);
  for (uint32_t i = 0; i < evaluation->path.count; i++)
    is_critical[evaluation->path.at[i].strand] = true;
  while (
      !cut(&cutter, is_critical, timeline->grain_ns > report->totals.run_ns ? UINT32_MAX : limit))
    timeline->grain_ns = MAX(2 * timeline->grain_ns, FINEST_GRAIN_NS);
  g_free(cutter.tracks.at);
}

ParspanTimeline *parspan_timeline_new(const ParspanReport *report, uint32_t limit) {
  g_autofree char *process = parspan_part_describe(report->part);
  ParspanTimeline *timeline = g_new(ParspanTimeline, 1);
  *timeline = (ParspanTimeline){
      .name = g_strdup_printf("%s, %s", parspan_report_program(report), process),
      .path = g_strdup(report->part->path),
      .rank = report->part->job.rank,
      .birth_real_ns = MIN(report->part->job.birth_real_ns, (uint64_t)PARSPAN_LONGEST_NS),
      .titles = g_ptr_array_new_with_free_func(g_free),
      .streams = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
      .slices = g_array_new(FALSE, FALSE, sizeof(ParspanSlice)),
      .arrows = g_array_new(FALSE, FALSE, sizeof(ParspanArrow)),
  };
  for (uint32_t i = 0; i < report->run->graph->n_sites; i++)
    g_ptr_array_add(timeline->titles, parspan_row_title(&report->outcome->all_rows[i]));
  add_slices(timeline, report, limit);
  parspan_timeline_add_arrows(timeline, report->run->graph, limit);
  return timeline;
}

void parspan_timeline_free(ParspanTimeline *timeline) {
  g_free(timeline->name);
  g_free(timeline->path);
  g_ptr_array_unref(timeline->titles);
  g_array_unref(timeline->streams);
  g_array_unref(timeline->slices);
  g_array_unref(timeline->arrows);
  g_free(timeline);
}
