/* The graph's edges, as arrows between the trace entries of a timeline. */
#include "verbs/export/timeline.h"

#include "render/render.h"

/* A thread that goes on within this long needs no arrow to show it. */
#define AT_ONCE_NS 5000

/* Trace entries count from 1. A strand without any has as its last the latest one that leads to it.
 */
typedef struct {
  uint32_t first;
  uint32_t last;
} Ends;

typedef struct {
  ParspanTimeline *timeline;
  const ParspanGraph *graph;
  Ends *ends; /* by strand */
  uint32_t limit;
} Archer;

static uint64_t weight_ns(const ParspanArrow *arrow) {
  return MAX(arrow->from.end_ns - arrow->from.start_ns, arrow->to.end_ns - arrow->to.start_ns);
}

static bool crosses(const ParspanArrow *arrow) {
  return arrow->from.stream != arrow->to.stream;
}

static int by_interest(const void *a, const void *b) {
  int order = crosses(b) - crosses(a);
  return order ? order : parspan_descending(weight_ns(a), weight_ns(b));
}

static void keep_best(Archer *archer) {
  GArray *arrows = archer->timeline->arrows;
  if (arrows->len <= archer->limit)
    return;
  g_array_sort(arrows, by_interest);
  archer->timeline->n_lost_arrows += arrows->len - archer->limit;
  g_array_set_size(arrows, archer->limit);
}

static bool is_plain_to_see(const ParspanGraph *graph, const ParspanArrow *arrow) {
  return arrow->to.start_ns <= arrow->from.end_ns + AT_ONCE_NS ||
         graph->strands.at[arrow->from.strand].node == graph->strands.at[arrow->to.strand].node;
}

/* A `minor` edge is drawn only if it crosses to another thread. */
static void add_edge(Archer *archer, uint32_t from, uint32_t to, bool is_minor) {
  const ParspanTraceEntry *trace_entries = archer->graph->trace_entries.at;
  uint32_t source = archer->ends[from].last;
  Ends *target = &archer->ends[to];
  if (!target->first)
    target->last = MAX(target->last, source);
  if (!target->first || !source)
    return;
  ParspanArrow arrow = {trace_entries[source - 1], trace_entries[target->first - 1]};
  if (weight_ns(&arrow) <= archer->timeline->grain_ns || arrow.from.end_ns > arrow.to.start_ns ||
      (!crosses(&arrow) && (is_minor || is_plain_to_see(archer->graph, &arrow))))
    return;
  if (g_array_append_val(archer->timeline->arrows, arrow)->len / 2 > archer->limit)
    keep_best(archer);
}

void parspan_timeline_add_arrows(ParspanTimeline *timeline, const ParspanGraph *graph,
                                 uint32_t limit) {
  g_autofree Ends *ends = parspan_large_new0(graph->strands.count, sizeof *ends);
  for (uint32_t i = 0; i < graph->trace_entries.count; i++) {
    Ends *own = &ends[graph->trace_entries.at[i].strand];
    *own = (Ends){own->first ? own->first : i + 1, i + 1};
  }
  Archer archer = {.timeline = timeline, .graph = graph, .ends = ends, .limit = limit};
  for (uint32_t strand = 1, edge = 0; strand < graph->strands.count; strand++) {
    bool is_join = edge < graph->edges.count && graph->edges.at[edge].to == strand;
    add_edge(&archer, graph->strands.at[strand].previous, strand, is_join);
    for (; edge < graph->edges.count && graph->edges.at[edge].to == strand; edge++)
      add_edge(&archer, graph->edges.at[edge].from, strand, false);
  }
  keep_best(&archer);
}
