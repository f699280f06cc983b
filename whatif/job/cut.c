#include "whatif/job/cut.h"

#include "profile/numbers.h"
#include "profile/timing.h"

#include <string.h>

enum {
  RECEIVES = 1,
  IS_FOLLOWED = 2,
};

typedef struct {
  ParspanCut *cut;
  PARSPAN_VECTOR(uint32_t) latest_arcs; /* by point: the last that was made from it */
} Cutter;

static void add_point(Cutter *cutter, uint32_t strand) {
  PARSPAN_VECTOR_PUSH(cutter->cut->firsts, strand);
  PARSPAN_VECTOR_PUSH(cutter->latest_arcs, PARSPAN_NOWHERE);
}

/* From the strand's end to the newest point. */
static void lead_in(Cutter *cutter, uint32_t strand) {
  ParspanCut *cut = cutter->cut;
  uint32_t *arc = &cutter->latest_arcs.at[cut->point_of[strand]];
  if (*arc == PARSPAN_NOWHERE || cut->arcs.at[*arc].to != cut->firsts.count - 1)
    *arc = PARSPAN_VECTOR_PUSH(cut->arcs, cut->point_of[strand], cut->firsts.count - 1);
  PARSPAN_VECTOR_PUSH(cut->ends, strand, *arc);
}

static void find_points(Cutter *cutter, uint8_t *flags) {
  ParspanCut *cut = cutter->cut;
  const ParspanGraph *graph = cut->graph;
  for (uint32_t strand = 1, edge = 0; strand < graph->strands.count; strand++) {
    uint32_t previous = graph->strands.at[strand].previous;
    uint32_t first_edge = edge;
    bool is_point = flags[strand] & RECEIVES;
    flags[previous] |= IS_FOLLOWED;
    for (; edge < graph->edges.count && graph->edges.at[edge].to == strand; edge++) {
      is_point |= cut->point_of[graph->edges.at[edge].from] != cut->point_of[previous];
      flags[graph->edges.at[edge].from] |= IS_FOLLOWED;
    }
    cut->point_of[strand] = is_point ? cut->firsts.count : cut->point_of[previous];
    if (!is_point)
      continue;
    add_point(cutter, strand);
    lead_in(cutter, previous);
    for (uint32_t i = first_edge; i < edge; i++)
      lead_in(cutter, graph->edges.at[i].from);
  }
}

ParspanCut *parspan_cut_new(const ParspanGraph *graph) {
  ParspanCut *cut = g_new(ParspanCut, 1);
  *cut = (ParspanCut){.graph = graph, .point_of = g_new0(uint32_t, graph->strands.count)};
  Cutter cutter = {.cut = cut};
  g_autofree uint8_t *flags = g_new0(uint8_t, graph->strands.count);
  /* What is left after a fold would be matched with the wrong messages. */
  cut->n_ports = graph->totals.is_folded ? 0 : graph->ports.count;
  for (uint32_t i = 0; i < cut->n_ports; i++)
    flags[graph->ports.at[i].strand] |=
        parspan_port_is_outgoing(&graph->ports.at[i]) ? 0 : RECEIVES;
  add_point(&cutter, 0);
  find_points(&cutter, flags);
  add_point(&cutter, PARSPAN_NOWHERE);
  for (uint32_t strand = 0; strand < graph->strands.count; strand++)
    if (!(flags[strand] & IS_FOLLOWED))
      lead_in(&cutter, strand);
  cut->n_own_arcs = cut->arcs.count;
  for (uint32_t i = 0; i < cut->n_ports; i++) {
    uint32_t strand = graph->ports.at[i].strand;
    if (!parspan_port_is_outgoing(&graph->ports.at[i]))
      continue;
    uint32_t arc = PARSPAN_VECTOR_PUSH(cut->arcs, cut->point_of[strand], PARSPAN_NOWHERE);
    PARSPAN_VECTOR_PUSH(cut->ends, strand, arc);
  }
  qsort(cut->ends.at, cut->ends.count, sizeof *cut->ends.at, parspan_ascending_u32);
  g_free(cutter.latest_arcs.at);
  return cut;
}

void parspan_cut_free(ParspanCut *cut) {
  g_free(cut->point_of);
  g_free(cut->firsts.at);
  g_free(cut->arcs.at);
  g_free(cut->ends.at);
  g_free(cut);
}

typedef struct {
  uint64_t start_ns;
  uint64_t work_ns; /* of its strands so far */
} PointTiming;

typedef struct {
  ParspanSweep sweep; /* first, since it is the costs' data too */
  const ParspanCut *cut;
  PointTiming *points;
  ParspanArcCost *costs;
  uint32_t next_end;
} Pricer;

/* A helper that sleeps until the process ends holds nothing up. */
static bool counts_blocking(const ParspanCut *cut, ParspanArcEnd end) {
  uint32_t final = cut->graph->totals.final_strand;
  return cut->arcs.at[end.arc].to != cut->firsts.count - 1 || !final || end.strand == final;
}

static void price_end(const Pricer *pricer, ParspanArcEnd end, const PointTiming *point,
                      uint64_t finish_ns) {
  ParspanArcCost *cost = &pricer->costs[end.arc];
  float ns = (float)(finish_ns - point->start_ns);
  cost->work_ns = (float)point->work_ns;
  if (!pricer->sweep.add_blocking)
    cost->span_ns = MAX(cost->span_ns, ns);
  else if (counts_blocking(pricer->cut, end))
    cost->blocked_ns = MAX(cost->blocked_ns, ns - cost->span_ns);
}

static void price_block(void *data, uint32_t first, uint32_t count, const uint64_t *work_ns,
                        const uint64_t *span_ns, const uint64_t *finish_ns) {
  Pricer *pricer = data;
  const ParspanCut *cut = pricer->cut;
  for (uint32_t i = 0, strand = first; i < count; i++, strand++) {
    PointTiming *point = &pricer->points[cut->point_of[strand]];
    if (cut->firsts.at[cut->point_of[strand]] == strand)
      *point = (PointTiming){.start_ns = finish_ns[i] - span_ns[i]};
    point->work_ns += work_ns[i];
    while (pricer->next_end < cut->ends.count && cut->ends.at[pricer->next_end].strand == strand)
      price_end(pricer, cut->ends.at[pricer->next_end++], point, finish_ns[i]);
  }
}

void parspan_cut_price(const ParspanCut *cut, const ParspanScenario *scenario,
                       ParspanArcCost *costs) {
  g_autofree PointTiming *points = g_new0(PointTiming, cut->firsts.count);
  memset(costs, 0, cut->arcs.count * sizeof *costs);
  for (int blocks = 0; blocks <= parspan_graph_blocks(cut->graph); blocks++)
    parspan_timing_walk(scenario->run->skeleton, parspan_scenario_costs, price_block,
                        &(Pricer){.sweep = {.scenario = scenario, .add_blocking = blocks},
                                  .cut = cut,
                                  .points = points,
                                  .costs = costs});
}

/* By point: 1 + the place in `arcs` of the one that leaves it, or 0. */
static uint32_t *index_points(const ParspanCut *cut, const GArray *arcs) {
  uint32_t *places = g_new0(uint32_t, cut->firsts.count);
  for (guint i = 0; i < arcs->len; i++)
    places[cut->arcs.at[g_array_index(arcs, uint32_t, i)].from] = i + 1;
  return places;
}

/* By place in `arcs`: the end that finishes last, or without `timing`, the last of them. */
static uint32_t *find_lasts(const ParspanCut *cut, const GArray *arcs, const uint32_t *places,
                            const ParspanTiming *timing) {
  uint32_t *lasts = g_new0(uint32_t, arcs->len + 1);
  for (uint32_t i = 0; i < cut->ends.count; i++) {
    ParspanArcEnd end = cut->ends.at[i];
    uint32_t place = places[cut->point_of[end.strand]];
    if (place && g_array_index(arcs, uint32_t, place - 1) == end.arc &&
        (!timing || !lasts[place - 1] ||
         parspan_timing_finish_ns(timing, end.strand) >
             parspan_timing_finish_ns(timing, lasts[place - 1])))
      lasts[place - 1] = end.strand;
  }
  return lasts;
}

static uint32_t count_edges_until(const ParspanGraph *graph, uint32_t strand) {
  return graph->edges.count ? parspan_vector_seek(&graph->edges.at->to, graph->edges.count,
                                                  sizeof *graph->edges.at, strand + 1)
                            : 0;
}

void parspan_cut_trace(const ParspanCut *cut, const ParspanScenario *scenario, const GArray *arcs,
                       ParspanArcStrandFunc visit, void *data) {
  g_autoptr(ParspanTiming) timing = parspan_timing_new(
      scenario->run->skeleton, parspan_scenario_costs, &(ParspanSweep){.scenario = scenario}, true);
  g_autofree uint32_t *places = index_points(cut, arcs);
  g_autofree uint32_t *lasts = find_lasts(cut, arcs, places, timing);
  for (uint32_t i = 0; i < arcs->len; i++) {
    uint32_t edge = count_edges_until(cut->graph, lasts[i]);
    uint32_t point = cut->point_of[lasts[i]];
    for (uint32_t strand = lasts[i], before; strand && cut->point_of[strand] == point;
         strand = before) {
      before = parspan_timing_before(timing, strand, &edge);
      visit(data, i, strand,
            parspan_timing_finish_ns(timing, strand) - parspan_timing_finish_ns(timing, before));
    }
  }
}

void parspan_cut_cover(const ParspanCut *cut, const ParspanScenario *scenario, const GArray *arcs,
                       ParspanArcStrandFunc visit, void *data) {
  g_autofree uint32_t *places = index_points(cut, arcs);
  g_autofree uint32_t *lasts = find_lasts(cut, arcs, places, NULL);
  for (uint32_t strand = 1; strand < cut->graph->strands.count; strand++) {
    uint32_t place = places[cut->point_of[strand]];
    if (place && strand <= lasts[place - 1])
      visit(data, place - 1, strand,
            parspan_whole(parspan_scenario_cost(scenario, strand).work_ns));
  }
}
